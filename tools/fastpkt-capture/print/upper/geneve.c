/* SPDX-License-Identifier: MIT */
/* Geneve (RFC 8926), with its options. */
#include "upper.h"

#include <linux/if_ether.h>

#define HEADER_LEN 8
#define OPTION_HEADER_LEN 4
#define TYPE_CRITICAL 0x80
#define FIRST_VENDOR_CLASS 0x100
#define FIRST_EXPERIMENTAL_CLASS 0xfff0

static const char *class_name(uint16_t class)
{
	static const char *const vendors[] = { "Linux", "Open vSwitch",
					       "Open Virtual Networking (OVN)",
					       "In-band Network Telemetry (INT)", "VMware" };

	if (class < FIRST_VENDOR_CLASS)
		return "Standard";
	if (NAME_IN(vendors, class - FIRST_VENDOR_CLASS))
		return vendors[class - FIRST_VENDOR_CLASS];
	return class < FIRST_EXPERIMENTAL_CLASS ? "Unknown" : "Experimental";
}

/* The options were captured whole, and their length is a multiple of four. */
static void print_options(struct line *line, struct span options, uint32_t verbosity)
{
	while (options.len) {
		uint32_t len = OPTION_HEADER_LEN + (span_u8(options, 3) & 0x1fU) * 4;
		uint8_t type = span_u8(options, 2);

		line_text(line, "class ");
		line_text(line, class_name(span_u16(options, 0)));
		line_hex_field(line, " (0x", span_u16(options, 0), 1);
		line_hex_field(line, ") type 0x", type, 1);
		line_field(line, type & TYPE_CRITICAL ? "(C) len " : " len ", len);
		if (len > options.len) {
			line_text(line, " [bad length]");
			return;
		}
		for (uint32_t at = OPTION_HEADER_LEN; verbosity > 1 && at < len; at += 4)
			line_hex_field(line, at == OPTION_HEADER_LEN ? " data " : " ",
				       span_u32(options, at), 8);
		options = span_after(options, len);
		if (options.len)
			line_text(line, ", ");
	}
}

static void print_fixed_part(struct printing *printing, struct span packet)
{
	/* clang-format off */
	static const struct flag_name flags[] = {
		{ 0x80, "O" }, { 0x40, "C" }, { 0x20, "R1" }, { 0x10, "R2" }, { 8, "R3" },
		{ 4, "R4" }, { 2, "R5" }, { 1, "R6" }, { 0 },
	};
	/* clang-format on */
	struct line *line = &printing->line;

	line_text(line, ", Flags [");
	line_flags(line, flags, packet.data[1], "");
	line_hex_field(line, "], vni 0x", span_u32(packet, 4) >> 8, 1);
	if (packet.data[7])
		line_hex_field(line, ", rsvd 0x", packet.data[7], 1);
	if (printing->options->link_header)
		line_carried_type(line, span_u16(packet, 2));
}

static void print_behind_fixed_part(struct printing *printing, struct span packet)
{
	struct span options = span_part(packet, HEADER_LEN, (packet.data[0] & 0x3fU) * 4);
	uint32_t verbosity = printing->options->verbosity;
	uint16_t type = span_u16(packet, 2);
	print_fn *print = type == ETH_P_TEB ? print_ethernet : printer_of_ether_type(type);
	struct line *line = &printing->line;

	if (packet.len < HEADER_LEN + options.len) {
		line_format(line, " truncated-geneve - %u bytes missing",
			    HEADER_LEN + options.len - packet.len);
		return;
	}
	if (options.captured < options.len) {
		print_cut(printing, "geneve");
		return;
	}
	if (options.len && verbosity) {
		line_text(line, ", options [");
		print_options(line, options, verbosity);
		line_text(line, "]");
	} else if (options.len) {
		line_field(line, ", options [", options.len);
		line_text(line, " bytes]");
	}
	line_text(line, verbosity ? "\n\t" : ": ");
	if (print)
		print(printing, span_after(packet, HEADER_LEN + options.len));
	else
		line_hex_field(line, "geneve-proto-0x", type, 1);
}

void print_geneve(struct printing *printing, struct span packet)
{
	line_text(&printing->line, "Geneve");
	if (packet.len < HEADER_LEN) {
		line_format(&printing->line, " [length %u < %d] (invalid)", packet.len, HEADER_LEN);
	} else if (!span_has(packet, 0, HEADER_LEN)) {
		print_cut(printing, "geneve");
	} else if (packet.data[0] >> 6) {
		line_field(&printing->line, " ERROR: unknown-version ", packet.data[0] >> 6);
	} else {
		print_fixed_part(printing, packet);
		print_behind_fixed_part(printing, packet);
	}
}
