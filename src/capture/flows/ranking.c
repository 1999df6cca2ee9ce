/* SPDX-License-Identifier: MIT */
#include "ranking.h"

#include <stdbool.h>

#define DIGIT_BITS 8
#define DIGITS (1 << DIGIT_BITS)

/* From the highest digit down, it keeps only the weights that share the digits of the result. */
uint64_t fastpkt_ranks_select(struct rank *ranks, uint32_t count, uint32_t place)
{
	uint64_t differing = 0;

	for (uint32_t i = 0; i < count; i++)
		differing |= ranks[i].weight ^ ranks[0].weight;
	for (int shift = 64 - DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
		uint32_t histogram[DIGITS] = { 0 }, digit = 0, kept = 0;

		if (!(differing >> shift & (DIGITS - 1)))
			continue;
		for (uint32_t i = 0; i < count; i++)
			histogram[ranks[i].weight >> shift & (DIGITS - 1)]++;
		for (; place >= histogram[digit]; digit++)
			place -= histogram[digit];
		for (uint32_t i = 0; i < count; i++)
			if ((ranks[i].weight >> shift & (DIGITS - 1)) == digit)
				ranks[kept++] = ranks[i];
		count = kept;
	}
	return ranks[0].weight;
}

static inline bool is_lower(struct rank a, struct rank b)
{
	return a.weight < b.weight || (a.weight == b.weight && a.index > b.index);
}

/* Puts rank into a heap whose root is its lowest, in place of the one at hole. */
static void sift_down(struct rank *heap, uint32_t count, uint32_t hole, struct rank rank)
{
	for (uint32_t child; (child = 2 * hole + 1) < count; hole = child) {
		child += child + 1 < count && is_lower(heap[child + 1], heap[child]);
		if (!is_lower(heap[child], rank))
			break;
		heap[hole] = heap[child];
	}
	heap[hole] = rank;
}

void fastpkt_ranks_sort_top(struct rank *ranks, uint32_t count, uint32_t limit)
{
	for (uint32_t i = limit / 2; i--;)
		sift_down(ranks, limit, i, ranks[i]);
	for (uint32_t i = limit; i < count; i++)
		if (is_lower(ranks[0], ranks[i]))
			sift_down(ranks, limit, 0, ranks[i]);
	for (uint32_t end = limit; end-- > 1;) {
		struct rank last = ranks[end];

		ranks[end] = ranks[0];
		sift_down(ranks, end, 0, last);
	}
}
