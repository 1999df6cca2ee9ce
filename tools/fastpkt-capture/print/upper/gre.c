/* SPDX-License-Identifier: MIT */
#include "../protocols.h"

void print_gre(struct printing *printing, struct span packet)
{
	line_field(&printing->line, "GRE, length ", packet.len);
}
