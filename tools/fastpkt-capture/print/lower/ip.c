/* SPDX-License-Identifier: MIT */
/* What IPv4 and IPv6 share: addresses, the choice of the next printer, and IPsec's headers. */
#include "lower.h"

#include <netinet/in.h>

enum {
	AH_RESERVED = 2,
	AH_SPI = 4,
	AH_SEQUENCE = 8,
	AH_FIXED_LEN = 12,
	ESP_HEADER_LEN = 8,
};

LINE_INLINE void print_address(struct printing *printing, const uint8_t *address)
{
	if (printing->ip.version == 4)
		line_ipv4(&printing->line, address);
	else
		line_ipv6(&printing->line, address);
}

void print_ip_addresses(struct printing *printing)
{
	print_address(printing, printing->ip.source);
	line_text(&printing->line, " > ");
	print_address(printing, printing->ip.destination);
	line_text(&printing->line, ": ");
}

void print_ports(struct printing *printing, struct span segment)
{
	struct line *line = &printing->line;

	printing->source_port = span_u16(segment, 0);
	printing->destination_port = span_u16(segment, 2);
	if (printing->ip.awaits_ports) {
		print_address(printing, printing->ip.source);
		line_field(line, ".", printing->source_port);
		line_text(line, " > ");
		print_address(printing, printing->ip.destination);
		line_field(line, ".", printing->destination_port);
	} else {
		line_number(line, printing->source_port);
		line_field(line, " > ", printing->destination_port);
	}
	line_text(line, ": ");
}

static void print_other(struct line *line, uint8_t protocol, uint32_t len)
{
	const char *name = ip_protocol_name(protocol);

	if (protocol == IPPROTO_NONE) {
		line_text(line, "no next header");
	} else if (name && protocol != IPPROTO_HOPOPTS && protocol != IPPROTO_ROUTING &&
		   protocol != IPPROTO_FRAGMENT) {
		line_text(line, name);
		line_field(line, ", length ", len);
	} else {
		line_field(line, " ip-proto-", protocol);
		line_field(line, " ", len);
	}
}

void print_ip_payload(struct printing *printing, uint8_t protocol, struct span payload)
{
	print_fn *print = printer_of_ip_protocol(protocol);

	if (protocol == IPPROTO_ICMP && printing->ip.version == 6)
		line_text(&printing->line, "[ICMP requires IPv4] (invalid)");
	else if (protocol == IPPROTO_ICMPV6 && printing->ip.version == 4)
		line_text(&printing->line, "[ICMPv6 requires IPv6] (invalid)");
	else if (print)
		print(printing, payload);
	else
		print_other(&printing->line, protocol, payload.len);
}

void print_esp(struct printing *printing, struct span packet)
{
	struct line *line = &printing->line;

	if (packet.captured <= ESP_HEADER_LEN) {
		print_short(printing, "esp");
		return;
	}
	line_text(line, "ESP(spi=0x");
	line_hex(line, span_u32(packet, 0), 8);
	line_text(line, ",seq=0x");
	line_hex(line, span_u32(packet, 4), 1);
	line_field(line, "), length ", packet.len);
}

void print_ah(struct printing *printing, struct span packet)
{
	uint32_t words = span_u8(packet, 1), len = (words + 2) * 4;
	struct line *line = &printing->line;

	if (!span_has(packet, 0, MAX(len, AH_FIXED_LEN))) {
		print_cut(printing, "ah");
		return;
	}
	line_text(line, "AH(");
	if (printing->options->verbosity)
		line_format(line, "length=%u(%u-bytes),", words, len);
	if (span_u16(packet, AH_RESERVED))
		line_format(line, "reserved=0x%x[MustBeZero],", span_u16(packet, AH_RESERVED));
	line_format(line, "spi=0x%08x,seq=0x%x,icv=0x", span_u32(packet, AH_SPI),
		    span_u32(packet, AH_SEQUENCE));
	line_hex_bytes(line, packet.data + AH_FIXED_LEN, len - MIN(len, AH_FIXED_LEN));
	line_text(line, "): ");
	if (!enter_nested(printing))
		return;
	if (printing->ip.version == 6)
		print_ipv6_chain(printing, packet.data[0], span_after(packet, len), packet.len);
	else
		print_ip_payload(printing, packet.data[0], span_after(packet, len));
	printing->nesting--;
}
