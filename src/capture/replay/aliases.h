/* SPDX-License-Identifier: MIT */
/* A new source address for each pair of a capture's addresses. */
#pragma once

#include <fastpkt/address.h>
#include <stdint.h>

struct aliases;

/* Both are sound and of one family; sources may be no address. NULL without memory. free() it. */
struct aliases *fastpkt_aliases_open(const struct fastpkt_prefix *sources,
				     const struct fastpkt_address *destination);

/* ends is an IP header's source and destination, and is given their replacements. */
void fastpkt_aliases_replace(struct aliases *aliases, uint8_t *ends);
