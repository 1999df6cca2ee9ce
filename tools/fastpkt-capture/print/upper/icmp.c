/* SPDX-License-Identifier: MIT */
#include "../protocols.h"

void print_icmp(struct printing *printing, struct span packet)
{
	line_field(&printing->line, "ICMP, length ", packet.len);
}
