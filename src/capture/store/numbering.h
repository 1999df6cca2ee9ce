/* SPDX-License-Identifier: MIT */
/* Counting through a collector's file, so that each packet gets its number in its run. */
#pragma once

#include "capture/file/block.h"

/* No run has so many packets, so a count that leads further is damaged. */
#define NUMBER_LIMIT (UINT64_C(1) << 62)

enum numbering_state {
	NUMBERING_NONE,	  /* the file does not promise that it marks its holes */
	NUMBERING_BROKEN, /* at `next`, an unknown number of packets was taken out or put in */
	NUMBERING_GIVEN,  /* the coming packet has the number `next`, whatever its drop count is */
	NUMBERING_COUNTING, /* the latest packet has the number before `next` */
};

/* The index stores this struct as it is. */
struct numbering {
	uint64_t next;
	uint32_t holes; /* the drop counts and the damaged stretches so far */
	uint32_t state;
};

/* Takes consecutive packets, the first of which has this drop count. */
static inline void numbering_take_packets(struct numbering *numbering, uint64_t count,
					  uint64_t dropped_before)
{
	if (numbering->state < NUMBERING_GIVEN)
		return;
	if (unlikely(dropped_before)) {
		numbering->holes++;
		if (dropped_before >= subtract_or_zero(NUMBER_LIMIT, numbering->next)) {
			numbering->state = NUMBERING_BROKEN;
			return;
		}
		numbering->next += numbering->state == NUMBERING_COUNTING ? dropped_before : 0;
	}
	numbering->next += count;
	numbering->state = NUMBERING_COUNTING;
}

static inline void numbering_break(struct numbering *numbering)
{
	if (numbering->state < NUMBERING_GIVEN)
		return;
	numbering->holes++;
	numbering->state = NUMBERING_BROKEN;
}

/* Takes a block that is no packet, and that begins at this offset in the file. */
void fastpkt_numbering_take_block(struct numbering *numbering, const struct block *block,
				  uint64_t offset);

/* A filler's body may begin with the number of the packet that follows, and a checksum of that. */
#define FILLER_NUMBER_SIZE 16U

void fastpkt_numbering_store_in_filler(uint8_t body[FILLER_NUMBER_SIZE], uint64_t number);
