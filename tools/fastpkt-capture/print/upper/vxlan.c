/* SPDX-License-Identifier: MIT */
/* VXLAN (RFC 7348). The inner frame gets a line of its own. */
#include "upper.h"

#define HEADER_LEN 8
#define FLAG_HAS_VNI 0x08

static bool print_header(struct line *line, struct span packet)
{
	uint8_t flags = span_u8(packet, 0);

	if (!packet.captured)
		return false;
	line_text(line, flags & FLAG_HAS_VNI ? ", flags [I]" : ", flags [invalid]");
	line_hex_field(line, " (0x", flags, 2);
	line_text(line, "), ");
	if (!span_has(packet, 4, 3))
		return false;
	line_field(line, "vni ", span_u32(packet, 3) & 0xffffff);
	line_text(line, "\n");
	return span_has(packet, 0, HEADER_LEN);
}

void print_vxlan(struct printing *printing, struct span packet)
{
	line_text(&printing->line, "VXLAN");
	if (packet.len < HEADER_LEN)
		line_text(&printing->line, " (invalid)");
	else if (print_header(&printing->line, packet))
		print_ethernet(printing, span_after(packet, HEADER_LEN));
	else
		print_cut(printing, "vxlan");
}
