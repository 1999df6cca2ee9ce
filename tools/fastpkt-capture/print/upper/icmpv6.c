/* SPDX-License-Identifier: MIT */
#include "../protocols.h"

void print_icmpv6(struct printing *printing, struct span packet)
{
	line_field(&printing->line, "ICMP6, length ", packet.len);
}
