/* SPDX-License-Identifier: MIT */
/* ICMP for IPv4, with the packet that an error is about, and RFC 4884's extensions behind it. */
#include "upper.h"

#include <netinet/in.h>
#include <netinet/ip_icmp.h>

#define HEADER_LEN 8
#define EXTENSION_VERSION 2
#define OBJECT_HEADER_LEN 4

enum {
	AT_QUOTED_WORDS = 5,
	AT_QUOTED_LEN = HEADER_LEN + 2,
	AT_QUOTED_PROTOCOL = HEADER_LEN + 9,
	AT_QUOTED_DESTINATION = HEADER_LEN + 16,
	AT_EXTENSION = HEADER_LEN + 128,
};
enum {
	OBJECT_MPLS = 1,
	OBJECT_INTERFACE = 2
};

static bool print_unreachable(struct line *line, struct span packet, uint8_t code)
{
	/* The text before and behind the address that was not reached. */
	static const char *const texts[][2] = {
		[ICMP_NET_UNREACH] = { "net ", " unreachable" },
		[ICMP_HOST_UNREACH] = { "host ", " unreachable" },
		[ICMP_PROT_UNREACH] = { "", " protocol " },
		[ICMP_PORT_UNREACH] = { "", "" },
		[ICMP_FRAG_NEEDED] = { "", " unreachable - need to frag" },
		[ICMP_SR_FAILED] = { "", " unreachable - source route failed" },
		[ICMP_NET_UNKNOWN] = { "net ", " unreachable - unknown" },
		[ICMP_HOST_UNKNOWN] = { "host ", " unreachable - unknown" },
		[ICMP_HOST_ISOLATED] = { "", " unreachable - source host isolated" },
		[ICMP_NET_ANO] = { "net ", " unreachable - admin prohibited" },
		[ICMP_HOST_ANO] = { "host ", " unreachable - admin prohibited" },
		[ICMP_NET_UNR_TOS] = { "net ", " unreachable - tos prohibited" },
		[ICMP_HOST_UNR_TOS] = { "host ", " unreachable - tos prohibited" },
		[ICMP_PKT_FILTERED] = { "host ", " unreachable - admin prohibited filter" },
		[ICMP_PREC_VIOLATION] = { "host ", " unreachable - host precedence violation" },
		[ICMP_PREC_CUTOFF] = { "host ", " unreachable - precedence cutoff" },
		[NR_ICMP_UNREACH + 1] = { "", " unreachable - #" },
	};
	const char *const *text = texts[MIN(code, NR_ICMP_UNREACH + 1)];
	uint32_t at_port = HEADER_LEN + (span_u8(packet, HEADER_LEN) & 0xfU) * 4 + 2;
	uint8_t protocol = span_u8(packet, AT_QUOTED_PROTOCOL);

	if (!span_has(packet, AT_QUOTED_DESTINATION, IPV4_LEN) ||
	    (code == ICMP_PORT_UNREACH && !span_has(packet, at_port, 2)))
		return false;
	line_text(line, text[0]);
	line_ipv4(line, packet.data + AT_QUOTED_DESTINATION);
	line_text(line, text[1]);
	if (code == ICMP_PROT_UNREACH) {
		line_number(line, protocol);
		line_text(line, " unreachable");
	} else if (code == ICMP_PORT_UNREACH) {
		line_transport_name(line, protocol);
		line_field(line, " port ", span_u16(packet, at_port));
		line_text(line, " unreachable");
	} else if (code == ICMP_FRAG_NEEDED && span_u16(packet, 6)) {
		line_field(line, " (mtu ", span_u16(packet, 6));
		line_text(line, ")");
	} else if (code > NR_ICMP_UNREACH) {
		line_number(line, code);
	}
	return true;
}

static bool print_redirect(struct line *line, struct span packet, uint8_t code)
{
	if (!span_has(packet, AT_QUOTED_DESTINATION, IPV4_LEN))
		return false;
	if (code > ICMP_REDIR_HOSTTOS)
		line_format(line, "redirect-#%u ", code);
	else
		line_text(line, code >= ICMP_REDIR_NETTOS ? "redirect-tos " : "redirect ");
	line_ipv4(line, packet.data + AT_QUOTED_DESTINATION);
	line_text(line, " to ");
	if (code <= ICMP_REDIR_HOSTTOS)
		line_text(line, code % 2 ? "host " : "net ");
	line_ipv4(line, packet.data + 4);
	return true;
}

static bool print_router_advertisement(struct line *line, struct span packet)
{
	const uint32_t entry_words = 2, entry_len = 4 * entry_words;
	uint32_t count = span_u8(packet, 4), words = span_u8(packet, 5), life = span_u16(packet, 6);

	if (!span_has(packet, 0, HEADER_LEN + (words == entry_words ? count * entry_len : 0)))
		return false;
	line_text(line, "router advertisement lifetime ");
	if (life < 60)
		line_number(line, life);
	else if (life < 3600)
		line_format(line, "%u:%02u", life / 60, life % 60);
	else
		line_format(line, "%u:%02u:%02u", life / 3600, life / 60 % 60, life % 60);
	line_format(line, " %u:", count);
	if (words != entry_words) {
		line_format(line, " [size %u]", words);
		return true;
	}
	for (uint32_t at = HEADER_LEN; count--; at += entry_len) {
		line_text(line, " {");
		line_ipv4(line, packet.data + at);
		line_field(line, " ", span_u32(packet, at + IPV4_LEN));
		line_text(line, "}");
	}
	return true;
}

static bool print_timestamps(struct line *line, struct span packet, bool is_reply)
{
	static const char *const labels[] = { ": org", ", recv", ", xmit" };
	uint32_t count = is_reply ? 3 : 0;

	if (!span_has(packet, 0, HEADER_LEN + 4 * count))
		return false;
	line_field(line, is_reply ? "time stamp reply id " : "time stamp query id ",
		   span_u16(packet, 4));
	line_field(line, " seq ", span_u16(packet, 6));
	for (uint32_t i = 0; i < count; i++) {
		uint32_t ms = span_u32(packet, HEADER_LEN + 4 * i);

		line_format(line, "%s %02u:%02u:%02u.%03u", labels[i], ms / 3600000,
			    ms / 60000 % 60, ms / 1000 % 60, ms % 1000);
	}
	return true;
}

static bool print_summary(struct line *line, struct span packet)
{
	static const char *const names[] = {
		[ICMP_SOURCE_QUENCH] = "source quench",
		[ICMP_ROUTERSOLICIT] = "router solicitation",
		[ICMP_INFO_REQUEST] = "information request",
		[ICMP_INFO_REPLY] = "information reply",
		[ICMP_ADDRESS] = "address mask request",
	};
	static const char *const exceeded[] = { "time exceeded in-transit",
						"ip reassembly time exceeded" };
	uint8_t type = span_u8(packet, 0), code = span_u8(packet, 1);

	switch (type) {
	case ICMP_ECHO:
	case ICMP_ECHOREPLY:
		line_text(line, type == ICMP_ECHO ? "echo request" : "echo reply");
		line_field(line, ", id ", span_u16(packet, 4));
		line_field(line, ", seq ", span_u16(packet, 6));
		return span_has(packet, 0, HEADER_LEN);
	case ICMP_DEST_UNREACH:
		return print_unreachable(line, packet, code);
	case ICMP_REDIRECT:
		return print_redirect(line, packet, code);
	case ICMP_ROUTERADVERT:
		return print_router_advertisement(line, packet);
	case ICMP_TIME_EXCEEDED:
		line_name(line, NAME_IN(exceeded, code), "time exceeded-#", code);
		return span_has(packet, AT_QUOTED_DESTINATION, IPV4_LEN);
	case ICMP_PARAMETERPROB:
		line_text(line, "parameter problem - ");
		line_field(line, code ? "code " : "octet ", code ? code : span_u8(packet, 4));
		return code || span_has(packet, 4, 1);
	case ICMP_TIMESTAMP:
	case ICMP_TIMESTAMPREPLY:
		return print_timestamps(line, packet, type == ICMP_TIMESTAMPREPLY);
	case ICMP_ADDRESSREPLY:
		line_hex_field(line, "address mask is 0x", span_u32(packet, HEADER_LEN), 8);
		return span_has(packet, HEADER_LEN, 4);
	default:
		line_name(line, NAME_IN(names, type), "type-#", type);
		return span_has(packet, 0, 2);
	}
}

static bool print_object(struct line *line, struct span object)
{
	static const char *const names[] = {
		[OBJECT_MPLS] = "MPLS Stack Entry", [OBJECT_INTERFACE] = "Interface Identification"
	};
	uint8_t class = span_u8(object, 2), type = span_u8(object, 3);
	uint32_t entry = span_u32(object, OBJECT_HEADER_LEN);

	line_format(line, "\n\t  %s Object (%u), Class-Type: %u, length %u",
		    NAME_IN(names, class) ? names[class] : "unknown", class, type, object.len);
	if (class != OBJECT_MPLS || type != 1) {
		line_hex_rows(line, "\n\t    ", span_after(object, OBJECT_HEADER_LEN));
		return true;
	}
	if (!span_has(object, OBJECT_HEADER_LEN, 4))
		return false;
	line_format(line, "\n\t    label %u, tc %u%s, ttl %u", entry >> 12, entry >> 9 & 7,
		    entry & 0x100 ? ", [S]" : "", entry & 0xff);
	return true;
}

static bool print_extension(struct line *line, struct span packet)
{
	struct span rest = span_after(packet, AT_EXTENSION);
	bool is_whole = rest.captured == rest.len, is_correct = is_whole && !checksum_error(rest);

	if (!span_has(rest, 0, OBJECT_HEADER_LEN + 1))
		return false;
	/* Older routers state no length, so only the checksum tells an extension from payload. */
	if (!packet.data[AT_QUOTED_WORDS] && is_whole && !is_correct)
		return true;
	line_field(line, "\n\tICMP Multi-Part extension v", rest.data[0] >> 4);
	if (rest.data[0] >> 4 != EXTENSION_VERSION) {
		line_text(line, " packet not supported");
		return true;
	}
	if (is_whole)
		line_format(line, ", checksum 0x%04x (%scorrect), length %u", span_u16(rest, 2),
			    is_correct ? "" : "in", rest.len);
	for (rest = span_after(rest, OBJECT_HEADER_LEN); rest.len > OBJECT_HEADER_LEN;
	     rest = span_after(rest, span_u16(rest, 0))) {
		if (!span_has(rest, 0, OBJECT_HEADER_LEN))
			return false;
		if (!print_object(line, span_first(rest, span_u16(rest, 0))))
			return false;
		if (!rest.data[2] || span_u16(rest, 0) < OBJECT_HEADER_LEN)
			break;
	}
	return true;
}

static bool print_details(struct printing *printing, struct span packet)
{
	uint8_t type = packet.data[0];
	bool may_extend = type == ICMP_DEST_UNREACH || type == ICMP_TIME_EXCEEDED ||
			  type == ICMP_PARAMETERPROB;

	if (!printing->ip.is_fragment && packet.captured == packet.len && span_has(packet, 2, 2) &&
	    checksum_error(packet))
		line_format(&printing->line, " (wrong icmp cksum %x (->%x)!)", span_u16(packet, 2),
			    corrected_checksum(span_u16(packet, 2), checksum_error(packet)));
	if (!may_extend && type != ICMP_SOURCE_QUENCH && type != ICMP_REDIRECT)
		return true;
	line_text(&printing->line, "\n\t");
	if (!span_has(packet, AT_QUOTED_LEN, 2))
		return false;
	print_ipv4(printing, span_part(packet, HEADER_LEN, span_u16(packet, AT_QUOTED_LEN)));
	return !may_extend || packet.len <= AT_EXTENSION ||
	       print_extension(&printing->line, packet);
}

void print_icmp(struct printing *printing, struct span packet)
{
	struct line *line = &printing->line;
	ptrdiff_t before = line->at - line->start;
	uint8_t type = span_u8(packet, 0);

	line_text(line, "ICMP ");
	if (!print_summary(line, packet)) {
		/* A summary is printed whole or not at all. */
		line->at = line->start + before;
		print_cut_or_short(printing, "icmp",
				   span_has(packet, 0, 2) && (type == ICMP_TIME_EXCEEDED ||
							      type == ICMP_ROUTERADVERT ||
							      type == ICMP_TIMESTAMPREPLY));
		return;
	}
	line_field(line, ", length ", packet.len);
	if (printing->options->verbosity && !print_details(printing, packet))
		print_cut_or_short(printing, "icmp", span_has(packet, AT_QUOTED_LEN, 2));
}
