/* SPDX-License-Identifier: MIT */
/* UDP (RFC 768). */
#include "lower.h"

#include <netinet/in.h>

enum {
	PORTS_LEN = 4,
	LENGTH = 4,
	CHECKSUM = 6,
	HEADER_LEN = 8,
};

static void print_checksum(struct printing *printing, struct span datagram)
{
	uint16_t stored = span_u16(datagram, CHECKSUM), error;
	struct line *line = &printing->line;

	if (!stored && printing->ip.version == 4) {
		line_text(line, "[no cksum] ");
		return;
	}
	if (datagram.captured < datagram.len)
		return;
	error = transport_checksum_error(printing, IPPROTO_UDP, datagram);
	if (!error) {
		line_text(line, "[udp sum ok] ");
		return;
	}
	line_text(line, "[bad udp cksum 0x");
	line_hex(line, stored, 4);
	line_text(line, " -> 0x");
	line_hex(line, corrected_checksum(stored, error), 4);
	line_text(line, "!] ");
}

static void print_payload(struct printing *printing, struct span payload, uint32_t stated_len)
{
	print_fn *print = NULL;

	if (!printing->options->quiet)
		print = printer_of_udp_ports(printing->source_port, printing->destination_port);
	if (print) {
		printing->over_tcp = false;
		print(printing, payload);
	} else if (stated_len > payload.len && !printing->ip.is_fragment) {
		line_format(&printing->line, "UDP, bad length %u > %u", stated_len, payload.len);
	} else {
		line_field(&printing->line, "UDP, length ", stated_len);
	}
}

void print_udp(struct printing *printing, struct span packet)
{
	uint32_t len = span_u16(packet, LENGTH);
	struct line *line = &printing->line;

	if (!span_has(packet, 0, PORTS_LEN)) {
		if (printing->ip.awaits_ports)
			print_ip_addresses(printing);
		print_short(printing, "udp");
		return;
	}
	print_ports(printing, packet);
	/* RFC 2675 leaves the length at 0 in a jumbogram. */
	if (!len && packet.len > UINT16_MAX)
		len = packet.len;
	if (packet.len < HEADER_LEN) {
		line_field(line, "truncated-udp ", packet.len);
	} else if (len < HEADER_LEN && span_has(packet, LENGTH, 2)) {
		line_field(line, "truncated-udplength ", len);
	} else if (!span_has(packet, 0, HEADER_LEN)) {
		print_short(printing, "udp");
	} else {
		packet = span_first(packet, MIN(len, packet.len));
		/* The checksum is optional in IPv4, where it takes -vv. */
		if (verifies_checksums(printing) &&
		    (printing->ip.version == 6 || printing->options->verbosity > 1))
			print_checksum(printing, packet);
		print_payload(printing, span_after(packet, HEADER_LEN), len - HEADER_LEN);
	}
}
