/* SPDX-License-Identifier: MIT */
/*
 * The packets that wait to be written, in chunks of one host each.
 *
 * Sorted chunks hold packets that came in time, and a heap merges them by their timestamps. Any
 * other chunk waits in its host's own list, and the hosts with such a list take turns. So a host
 * that sends old packets as fast as it can delays nobody else's. A host's packets never overtake
 * each other between the two: its list waits for its sorted chunks, and takes all that follows.
 */
#pragma once

#include "base/array.h"
#include "collect/live/live_hosts.h"

struct live_record {
	struct live_interface *interface;
	uint64_t time_ns;
	uint64_t missed_before; /* on that interface, since its previous record */
	uint32_t caplen, len;
	uint16_t queue;
	uint8_t direction;
	uint8_t data[];
};

struct chunk {
	struct live_host *host;
	struct chunk *next; /* in the host's list */
	uint64_t arrival;   /* a count that keeps packets with equal timestamps in their order */
	size_t size;	    /* of the records */
	size_t taken;
	uint64_t records[];
};

/* Zeros and a limit are an empty queue. */
struct live_queue {
	uint64_t limit_bytes, bytes, sorted_bytes;
	uint64_t arrivals;
	struct array heap; /* of struct heap_entry */
	struct live_host *first_in_turn, *last_in_turn;
};

static inline size_t live_record_size(uint32_t caplen)
{
	return roundup(offsetof(struct live_record, data) + caplen, sizeof(uint64_t));
}

static inline struct live_record *chunk_record(struct chunk *chunk, size_t offset)
{
	return (struct live_record *)(chunk->records + offset / sizeof(uint64_t));
}

/* Returns a chunk for the caller to fill and add, or NULL if the host has no room for it. */
struct chunk *fastpkt_live_queue_allocate(struct live_queue *queue, struct live_host *host,
					  size_t size);

/* The records of a sorted chunk must be in time order. */
void fastpkt_live_queue_add(struct live_queue *queue, struct chunk *chunk, bool is_sorted);

/* These return the next record of their kind, or NULL. It is valid until it is removed. */
const struct live_record *fastpkt_live_queue_sorted(const struct live_queue *queue);
const struct live_record *fastpkt_live_queue_unsorted(const struct live_queue *queue);
void fastpkt_live_queue_remove_sorted(struct live_queue *queue);
void fastpkt_live_queue_remove_unsorted(struct live_queue *queue);

/* Lets the next host give the unsorted records. */
void fastpkt_live_queue_pass_turn(struct live_queue *queue);

/* The queue must be empty. */
void fastpkt_live_queue_release(struct live_queue *queue);
