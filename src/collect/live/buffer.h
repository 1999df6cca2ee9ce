/* SPDX-License-Identifier: MIT */
/* The blocks that are on their way from the queue to the reader. Each call takes the lock itself.
 */
#pragma once

#include "collect/live/blocks.h"
#include "collect/live/state.h"

/* Statistics, sorted packets and unsorted packets each get this much of a buffer, and one block. */
#define SHARE_BYTES (32U << 10)
#define SMALLEST_BLOCK 32U
#define BUFFER_BYTES (3 * (SHARE_BYTES + LIVE_BLOCK_ROOM) + 2 * FASTPKT_MAX_SNAPLEN)
#define BUFFER_ENTRIES (3 * (SHARE_BYTES / SMALLEST_BLOCK + 1))

struct live_buffer {
	struct live_state *state;
	struct live_section section;
	uint64_t position_ns; /* the latest timestamp among the packets that were in order */
	bool ignores_delay;   /* until no sorted packet is left */
	struct live_interface *for_statistics;

	size_t size, sent;
	size_t entry_count;
	struct buffer_entry {
		size_t end;
		struct live_interface *interface; /* NULL unless the block is a packet */
		uint64_t missed_before;
		bool is_out_of_order;
	} entries[BUFFER_ENTRIES];
	uint8_t bytes[BUFFER_BYTES];
};

/* For a new reader. The buffer must be empty. */
void fastpkt_live_buffer_begin(struct live_buffer *buffer);

/* Fills an empty buffer with what is due, if anything is. */
void fastpkt_live_buffer_fill(struct live_buffer *buffer);

/* The next fills have statistics: of the interfaces with new misses, or of all. */
void fastpkt_live_buffer_want_statistics(struct live_buffer *buffer, bool of_all);

/*
 * Empties the buffer, and counts its packets. Those that were not sent are missed for this cause.
 * Returns how many bytes of an incomplete block were sent.
 */
size_t fastpkt_live_buffer_settle(struct live_buffer *buffer, enum miss_cause cause);

/* Empties the queue, and admits no more packets until the next reader begins. */
void fastpkt_live_buffer_discard_queue(struct live_buffer *buffer, enum miss_cause cause);
