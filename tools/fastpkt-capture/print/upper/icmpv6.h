/* SPDX-License-Identifier: MIT */
/* The groups of ICMPv6 messages that have a file of their own. Each call gets the whole message. */
#pragma once

#include "upper.h"

#define ICMPV6_HEADER_LEN 8

/* Router and neighbour solicitations and advertisements, and redirects. */
bool print_discovery(struct line *line, struct span packet, uint32_t verbosity);

bool print_listener_query(struct line *line, struct span packet, uint32_t verbosity);
bool print_listener_report_v2(struct line *line, struct span packet, uint32_t verbosity);
void print_listener_v1(struct line *line, struct span packet);

static inline bool print_ipv6_field(struct line *line, const char *label, struct span packet,
				    uint32_t at)
{
	if (!span_has(packet, at, IPV6_LEN))
		return false;
	line_text(line, label);
	line_ipv6(line, packet.data + at);
	return true;
}
