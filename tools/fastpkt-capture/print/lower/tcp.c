/* SPDX-License-Identifier: MIT */
/* The TCP header (RFC 9293). */
#include "connections.h"
#include "lower.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#define FIELD(name) offsetof(struct tcphdr, name)
#define FIXED_LEN ((uint32_t)sizeof(struct tcphdr))
#define PORTS_LEN 4
#define DATA_OFFSET 12
#define MAX_RESET_TEXT 30

static void print_flags(struct line *line, unsigned int flags)
{
	char *at = put(line_reserve(line), "Flags [");

	if (!flags)
		at = put(at, "none");
	for (; flags; flags &= flags - 1)
		*at++ = "FSRP.UEW"[__builtin_ctz(flags)];
	line->at = put(at, "]");
}

static void print_checksum(struct printing *printing, struct span segment)
{
	uint16_t error = transport_checksum_error(printing, IPPROTO_TCP, segment);
	uint16_t stored = span_u16(segment, FIELD(th_sum));
	struct line *line = &printing->line;

	line_text(line, ", cksum 0x");
	line_hex(line, stored, 4);
	if (error) {
		line_text(line, " (incorrect -> 0x");
		line_hex(line, corrected_checksum(stored, error), 4);
		line_text(line, ")");
	} else {
		line_text(line, " (correct)");
	}
}

/*
 * Makes the numbers relative, and returns the base of the acknowledgement. The first segment with
 * ACK keeps its absolute numbers, and so does each SYN.
 */
static uint32_t make_relative(struct printing *printing, uint8_t flags, uint32_t *sequence,
			      uint32_t *acknowledgement)
{
	struct sequence_bases bases = { *sequence, *acknowledgement - 1 };

	if (!printing->connections || !(flags & TH_ACK))
		return 0;
	if (connections_find(printing, flags & TH_SYN, &bases)) {
		*sequence -= bases.sequence;
		*acknowledgement -= bases.acknowledgement;
	}
	return bases.acknowledgement;
}

/* Some systems explain a reset in its data, as RFC 1122 allows. */
static void print_reset_text(struct line *line, struct span data)
{
	line_text(line, data.captured == data.len ? " [RST" : " [!RST");
	line_text(line, data.len > MAX_RESET_TEXT ? "+ " : " ");
	line_escaped(line, data.data, MIN(data.captured, MAX_RESET_TEXT));
	line_text(line, "]");
}

static void print_data(struct printing *printing, struct span segment, uint32_t header_len)
{
	struct span data = span_after(segment, header_len);
	print_fn *print;

	line_field(&printing->line, ", length ", data.len);
	if (!data.len)
		return;
	if (segment.captured < header_len) {
		line_format(&printing->line, " [remaining caplen(%u) < header length(%u)]",
			    segment.captured, header_len);
		print_cut(printing, "tcp");
		return;
	}
	if (segment.data[FIELD(th_flags)] & TH_RST && printing->options->verbosity) {
		print_reset_text(&printing->line, data);
		return;
	}
	print = printer_of_tcp_ports(printing->source_port, printing->destination_port);
	printing->over_tcp = true;
	if (print)
		print(printing, data);
}

static void print_too_long(struct line *line, uint32_t header_len, uint32_t len)
{
	line_format(line, " [bad hdr length %u - too long, > %u]", header_len, len);
}

static void print_segment(struct printing *printing, struct span segment, uint32_t header_len)
{
	uint32_t sequence = span_u32(segment, FIELD(th_seq));
	uint32_t acknowledgement = span_u32(segment, FIELD(th_ack));
	uint8_t flags = segment.data[FIELD(th_flags)];
	uint32_t base = make_relative(printing, flags, &sequence, &acknowledgement);
	struct span data = span_after(segment, header_len);
	struct line *line = &printing->line;

	print_flags(line, flags);
	if (header_len > segment.len) {
		print_too_long(line, header_len, segment.len);
		return;
	}
	if (verifies_checksums(printing) && segment.captured == segment.len)
		print_checksum(printing, segment);
	if (data.len || flags & (TH_SYN | TH_FIN | TH_RST) || printing->options->verbosity > 1)
		line_field(line, ", seq ", sequence);
	if (data.len)
		line_field(line, ":", sequence + data.len);
	if (flags & TH_ACK)
		line_field(line, ", ack ", acknowledgement);
	line_field(line, ", win ", span_u16(segment, FIELD(th_win)));
	if (flags & TH_URG)
		line_field(line, ", urg ", span_u16(segment, FIELD(th_urp)));
	if (header_len == FIXED_LEN ||
	    print_tcp_options(printing, span_after(span_first(segment, header_len), FIXED_LEN),
			      base))
		print_data(printing, segment, header_len);
}

void print_tcp(struct printing *printing, struct span packet)
{
	uint32_t header_len = (span_u8(packet, DATA_OFFSET) >> 4) * 4U;
	struct line *line = &printing->line;

	if (!span_has(packet, 0, PORTS_LEN)) {
		/* The remark brings its own space. */
		if (printing->ip.awaits_ports) {
			print_ip_addresses(printing);
			line->at--;
		}
		print_short(printing, "tcp");
		return;
	}
	print_ports(printing, packet);
	if (!span_has(packet, 0, FIXED_LEN)) {
		print_short(printing, "tcp");
	} else if (header_len < FIXED_LEN) {
		line_format(line, " tcp %u [bad hdr length %u - too short, < %u]",
			    packet.len - header_len, header_len, FIXED_LEN);
	} else if (printing->options->quiet) {
		line_field(line, "tcp ", packet.len - header_len);
		if (header_len > packet.len)
			print_too_long(line, header_len, packet.len);
	} else {
		print_segment(printing, packet, header_len);
	}
}
