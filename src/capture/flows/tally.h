/* SPDX-License-Identifier: MIT */
/*
 * Counters by key, for a bounded number of keys.
 *
 * An entry's bound is its weight plus the most that it may have missed. A full tally forgets every
 * entry whose bound is at most the median. No absent key can have more than the highest bound ever
 * forgotten, so that is what a new entry may have missed. Each purge raises that floor at the
 * expense of half of the entries, so the floor stays below 2 * total weight / capacity. A purge
 * frees half of the room, which makes the mean cost of a packet constant, whatever the traffic is.
 */
#pragma once

#include "key.h"
#include "ranking.h"

struct amount {
	uint64_t packets;
	uint64_t bytes;
};

struct tally_entry {
	struct flow_key key;
	uint32_t hash;
	uint16_t tcp_flags;
	uint8_t first_side; /* the sender of the earliest packet */
	struct amount sent[2];
	uint64_t first_ns;
	uint64_t last_ns;
	struct amount missed;
};

struct tally_slot {
	uint32_t hash;
	uint32_t number; /* of the entry, counted from 1; 0 in a free slot */
};

struct tally {
	struct tally_entry *entries; /* in the order in which they began */
	struct tally_slot *slots;    /* an index with linear probing, never more than half full */
	struct rank *ranks;	     /* room for sorting */
	uint32_t count;
	uint32_t capacity;
	uint32_t slot_count; /* It grows with the entries, so that a small tally stays in the cache.
			      */
	bool by_packets;
	uint64_t forgotten;
	struct amount forgotten_amount;
	struct amount floor;
};

/* Returns false without memory. Close the tally in either case. */
bool fastpkt_tally_open(struct tally *tally, uint64_t max_bytes, bool by_packets);
void fastpkt_tally_close(struct tally *tally);
void fastpkt_tally_add(struct tally *tally, const struct sighting *sightings, unsigned int count);

/* Puts the heaviest entries into ranks, the heaviest first. Returns how many there are. */
uint32_t fastpkt_tally_rank(struct tally *tally, uint64_t limit);

static inline struct amount amount_of(const struct tally_entry *entry)
{
	return (struct amount){ entry->sent[0].packets + entry->sent[1].packets,
				entry->sent[0].bytes + entry->sent[1].bytes };
}

static inline uint64_t weight_of(const struct tally *tally, struct amount amount)
{
	return tally->by_packets ? amount.packets : amount.bytes;
}
