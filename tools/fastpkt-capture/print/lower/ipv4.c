/* SPDX-License-Identifier: MIT */
/* The IPv4 header (RFC 791). */
#include "lower.h"

#include <netinet/ip.h>

#define FIELD(name) offsetof(struct iphdr, name)
#define FIXED_LEN ((uint32_t)sizeof(struct iphdr))

static void print_fields(struct line *line, struct span packet)
{
	static const char *const congestion[] = { "", ",ECT(1)", ",ECT(0)", ",CE" };
	static const char *const flags[] = { "none", "+",	"DF",	    "+, DF",
					     "rsvd", "+, rsvd", "DF, rsvd", "+, DF, rsvd" };
	uint8_t tos = packet.data[FIELD(tos)], protocol = packet.data[FIELD(protocol)];
	uint16_t fragment = span_u16(packet, FIELD(frag_off));

	line_text(line, "(tos 0x");
	line_hex(line, tos, 1);
	if (IPTOS_ECN(tos))
		line_text(line, congestion[IPTOS_ECN(tos)]);
	if (packet.data[FIELD(ttl)])
		line_field(line, ", ttl ", packet.data[FIELD(ttl)]);
	line_field(line, ", id ", span_u16(packet, FIELD(id)));
	line_field(line, ", offset ", (fragment & IP_OFFMASK) * 8U);
	line_text(line, ", flags [");
	line_text(line, flags[fragment >> 13]);
	line_text(line, "], proto ");
	line_text(line, name_or(ip_protocol_name(protocol), "unknown"));
	line_field(line, " (", protocol);
	line_field(line, "), length ", span_u16(packet, FIELD(tot_len)));
}

/* Returns false if the text has ended. */
static bool print_details(struct printing *printing, struct span header)
{
	struct span options = span_after(header, FIXED_LEN);
	struct line *line = &printing->line;
	bool is_whole = true;

	print_fields(line, header);
	if (options.len) {
		line_text(line, ", options (");
		is_whole = print_ipv4_options(printing, options);
		if (printing->is_cut)
			return false;
		line_text(line, is_whole ? ")" : " [truncated-option])");
		printing->ip.final_destination =
			ipv4_final_destination(options, printing->ip.destination);
	}
	if (!printing->options->skip_checksums && header.captured == header.len) {
		uint16_t stored = span_u16(header, FIELD(check)), error = checksum_error(header);

		if (error) {
			line_text(line, ", bad cksum ");
			line_hex(line, stored, 1);
			line_text(line, " (->");
			line_hex(line, corrected_checksum(stored, error), 1);
			line_text(line, ")!");
		}
	}
	line_text(line, ")\n    ");
	if (!is_whole) {
		print_ip_addresses(printing);
		print_short(printing, "ip");
	}
	return is_whole;
}

/* Returns false, with a remark, unless the fixed header is whole and its lengths are possible. */
static bool check_header(struct printing *printing, struct span packet, uint32_t header_len,
			 uint32_t len)
{
	struct line *line = &printing->line;

	if (!span_has(packet, 0, FIXED_LEN)) {
		print_short(printing, "ip");
		return false;
	}
	if (header_len < FIXED_LEN) {
		line_field(line, "bad-hlen ", header_len);
		return false;
	}
	if (len > packet.len)
		line_format(line, "truncated-ip - %u bytes missing! ", len - packet.len);
	if (len < header_len)
		line_field(line, "bad-len ", len);
	return len >= header_len;
}

static void print_datagram(struct printing *printing, struct span packet, bool is_held)
{
	uint32_t header_len = (packet.data[0] & 0x0fU) * 4, len = span_u16(packet, FIELD(tot_len));
	uint16_t fragment = span_u16(packet, FIELD(frag_off));
	uint8_t protocol = span_u8(packet, FIELD(protocol));

	/* Linux leaves the length at 0 in an aggregate that is too long for the field (BIG TCP). */
	if (!len && packet.len > UINT16_MAX)
		len = packet.len;
	if (!check_header(printing, packet, header_len, len))
		return;
	packet = span_first(packet, len);
	printing->ip = (struct ip_context){
		.source = packet.data + FIELD(saddr),
		.destination = packet.data + FIELD(daddr),
		.final_destination = packet.data + FIELD(daddr),
		.version = 4,
		.hop_limit = packet.data[FIELD(ttl)],
		.awaits_ports = protocol == IPPROTO_TCP || protocol == IPPROTO_UDP,
		.is_fragment = fragment & IP_MF,
	};
	if (printing->options->verbosity &&
	    !print_details(printing, span_first(packet, header_len)))
		return;
	if (fragment & IP_OFFMASK || is_held) {
		print_ip_addresses(printing);
		line_field(&printing->line, "ip-proto-", protocol);
	} else if (packet.captured < header_len) {
		line_format(&printing->line, " [remaining caplen(%u) < header length(%u)]",
			    packet.captured, header_len);
		print_cut(printing, "ip");
	} else {
		if (!printing->ip.awaits_ports)
			print_ip_addresses(printing);
		print_ip_payload(printing, protocol, span_after(packet, header_len));
	}
}

void print_ipv4(struct printing *printing, struct span packet)
{
	struct ip_context outer = printing->ip;
	unsigned int version = span_u8(packet, 0) >> 4;

	if (!packet.captured) {
		print_cut(printing, "ip");
	} else if (version != 4) {
		line_field(&printing->line, "IP", version);
		if (version == 6)
			line_text(&printing->line, ", wrong link-layer encapsulation");
		line_text(&printing->line, " (invalid)");
	} else if (enter_nested(printing)) {
		if (!printing->options->link_header)
			line_text(&printing->line, "IP ");
		print_datagram(printing, reassembled_or(printing, packet),
			       printing->is_held && !outer.version);
		printing->ip = outer;
		printing->nesting--;
	}
}
