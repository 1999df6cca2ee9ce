/* SPDX-License-Identifier: MIT */
/* The fixed header of IPv6 (RFC 8200). */
#include "lower.h"

#include <netinet/ip6.h>

#define FIELD(name) offsetof(struct ip6_hdr, name)
#define FIXED_LEN ((uint32_t)sizeof(struct ip6_hdr))

static void print_fields(struct line *line, struct span packet)
{
	uint32_t class = span_u32(packet, 0) >> 20 & UINT8_MAX,
		 label = span_u32(packet, 0) & 0xfffff;
	uint8_t next = packet.data[FIELD(ip6_nxt)];

	line_text(line, "(");
	if (class) {
		line_text(line, "class 0x");
		line_hex(line, class, 2);
		line_text(line, ", ");
	}
	if (label) {
		line_text(line, "flowlabel 0x");
		line_hex(line, label, 5);
		line_text(line, ", ");
	}
	line_field(line, "hlim ", packet.data[FIELD(ip6_hlim)]);
	line_text(line, ", next-header ");
	line_text(line, name_or(ip_protocol_name(next), "unknown"));
	line_field(line, " (", next);
	line_field(line, ") payload length: ", span_u16(packet, FIELD(ip6_plen)));
	line_text(line, ") ");
}

static void print_datagram(struct printing *printing, struct span packet)
{
	struct span rest = span_after(packet, FIXED_LEN);
	uint32_t len = span_u16(packet, FIELD(ip6_plen));
	uint8_t next = packet.data[FIELD(ip6_nxt)];

	if (len > rest.len)
		line_format(&printing->line, "truncated-ip6 - %u bytes missing!", len - rest.len);
	if (printing->options->verbosity)
		print_fields(&printing->line, packet);
	printing->ip = (struct ip_context){
		.source = packet.data + FIELD(ip6_src),
		.destination = packet.data + FIELD(ip6_dst),
		.final_destination = packet.data + FIELD(ip6_dst),
		.version = 6,
		.hop_limit = packet.data[FIELD(ip6_hlim)],
		.awaits_ports = next == IPPROTO_TCP || next == IPPROTO_UDP,
	};
	if (!printing->ip.awaits_ports)
		print_ip_addresses(printing);
	/* A length of 0 is a jumbogram's, or that of an aggregate of Linux's BIG TCP. */
	if (len || (next != IPPROTO_HOPOPTS && rest.len <= UINT16_MAX))
		rest = span_first(rest, len);
	print_ipv6_chain(printing, next, rest, len);
}

void print_ipv6(struct printing *printing, struct span packet)
{
	struct ip_context outer = printing->ip;

	if (!span_has(packet, 0, FIXED_LEN)) {
		print_short(printing, "ip6");
		return;
	}
	if (!printing->options->link_header)
		line_text(&printing->line, "IP6 ");
	if (packet.data[0] >> 4 != 6) {
		line_format(&printing->line, "version error: %u != 6", packet.data[0] >> 4);
	} else if (enter_nested(printing)) {
		print_datagram(printing, reassembled_or(printing, packet));
		printing->ip = outer;
		printing->nesting--;
	}
}
