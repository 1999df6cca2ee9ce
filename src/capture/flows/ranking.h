/* SPDX-License-Identifier: MIT */
/* Selecting and sorting by weight. Neither allocates, and no input makes either slow. */
#pragma once

#include <stdint.h>

struct rank {
	uint64_t weight;
	uint32_t index; /* Of two equal weights, the lower index ranks higher. */
};

/* The weight that would be at this place in rising order. It scrambles the ranks. */
uint64_t fastpkt_ranks_select(struct rank *ranks, uint32_t count, uint32_t place);

/* Puts the limit highest ranks at the front, the highest first. limit is at most count. */
void fastpkt_ranks_sort_top(struct rank *ranks, uint32_t count, uint32_t limit);
