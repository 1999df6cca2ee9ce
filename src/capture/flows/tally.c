/* SPDX-License-Identifier: MIT */
#include "tally.h"

#include <stdlib.h>

#define SLOTS_PER_ENTRY 2
#define FIRST_SLOTS 1024U
#define GROWTH 4
#define PREFETCH_DISTANCE 16
#define BYTES_PER_ENTRY                                                                            \
	(sizeof(struct tally_entry) + SLOTS_PER_ENTRY * sizeof(struct tally_slot) +                \
	 sizeof(struct rank))

/* The kernel provides the pages only once they are written to. */
bool fastpkt_tally_open(struct tally *tally, uint64_t max_bytes, bool by_packets)
{
	uint32_t capacity = (uint32_t)(max_bytes / BYTES_PER_ENTRY);

	*tally = (struct tally){
		.entries = calloc(capacity, sizeof(*tally->entries)),
		.slots = calloc(capacity, SLOTS_PER_ENTRY * sizeof(*tally->slots)),
		.ranks = calloc(capacity, sizeof(*tally->ranks)),
		.capacity = capacity,
		.slot_count = MIN(FIRST_SLOTS, SLOTS_PER_ENTRY * capacity),
		.by_packets = by_packets,
	};
	return tally->entries && tally->slots && tally->ranks;
}

void fastpkt_tally_close(struct tally *tally)
{
	free(tally->entries);
	free(tally->slots);
	free(tally->ranks);
}

ALWAYS_INLINE struct tally_slot *home_of(const struct tally *tally, uint32_t hash)
{
	return &tally->slots[(uint64_t)hash * tally->slot_count >> 32];
}

ALWAYS_INLINE struct tally_slot *slot_after(const struct tally *tally, struct tally_slot *slot)
{
	return slot + 1 == tally->slots + tally->slot_count ? tally->slots : slot + 1;
}

ALWAYS_INLINE void index_entry(struct tally *tally, uint32_t index)
{
	uint32_t hash = tally->entries[index].hash;
	struct tally_slot *slot = home_of(tally, hash);

	while (slot->number)
		slot = slot_after(tally, slot);
	*slot = (struct tally_slot){ hash, index + 1 };
}

static void rebuild_index(struct tally *tally)
{
	memset(tally->slots, 0, tally->slot_count * sizeof(*tally->slots));
	for (uint32_t i = 0; i < tally->count; i++) {
		if (i + PREFETCH_DISTANCE < tally->count)
			__builtin_prefetch(
				home_of(tally, tally->entries[i + PREFETCH_DISTANCE].hash));
		index_entry(tally, i);
	}
}

static struct amount bound_of(const struct tally_entry *entry)
{
	struct amount amount = amount_of(entry);

	return (struct amount){ amount.packets + entry->missed.packets,
				amount.bytes + entry->missed.bytes };
}

static void forget(struct tally *tally, const struct tally_entry *entry)
{
	struct amount amount = amount_of(entry), bound = bound_of(entry);

	tally->forgotten++;
	tally->forgotten_amount.packets += amount.packets;
	tally->forgotten_amount.bytes += amount.bytes;
	tally->floor.packets = MAX(tally->floor.packets, bound.packets);
	tally->floor.bytes = MAX(tally->floor.bytes, bound.bytes);
}

static void purge(struct tally *tally)
{
	uint32_t kept = 0;
	uint64_t median;

	for (uint32_t i = 0; i < tally->count; i++)
		tally->ranks[i].weight = weight_of(tally, bound_of(&tally->entries[i]));
	median = fastpkt_ranks_select(tally->ranks, tally->count, tally->count / 2);
	for (uint32_t i = 0; i < tally->count; i++) {
		if (weight_of(tally, bound_of(&tally->entries[i])) > median)
			tally->entries[kept++] = tally->entries[i];
		else
			forget(tally, &tally->entries[i]);
	}
	tally->count = kept;
}

NEVER_INLINE static void make_room(struct tally *tally)
{
	if (tally->count == tally->capacity)
		purge(tally);
	else
		tally->slot_count = (uint32_t)MIN((uint64_t)tally->slot_count * GROWTH,
						  SLOTS_PER_ENTRY * tally->capacity);
	rebuild_index(tally);
}

static struct tally_entry *begin_entry(struct tally *tally, const struct sighting *sighting)
{
	struct tally_entry *entry;

	if (unlikely(tally->count * SLOTS_PER_ENTRY >= tally->slot_count))
		make_room(tally);
	/* Field by field: to clear the whole, gcc would use the slow "rep stos". */
	entry = &tally->entries[tally->count];
	entry->key = sighting->key;
	entry->hash = sighting->hash;
	entry->tcp_flags = 0;
	entry->first_side = sighting->side;
	entry->sent[0] = entry->sent[1] = (struct amount){ 0 };
	entry->first_ns = entry->last_ns = sighting->time_ns;
	entry->missed = tally->floor;
	index_entry(tally, tally->count++);
	return entry;
}

ALWAYS_INLINE struct tally_entry *find_or_begin(struct tally *tally,
						const struct sighting *sighting)
{
	for (struct tally_slot *slot = home_of(tally, sighting->hash); slot->number;
	     slot = slot_after(tally, slot))
		if (slot->hash == sighting->hash &&
		    keys_are_equal(&tally->entries[slot->number - 1].key, &sighting->key))
			return &tally->entries[slot->number - 1];
	return begin_entry(tally, sighting);
}

/* A large tally is not in the cache, so the misses of a whole batch are made to overlap. */
static void prefetch(const struct tally *tally, const struct sighting *sightings,
		     unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		__builtin_prefetch(home_of(tally, sightings[i].hash));
	for (unsigned int i = 0; i < count; i++) {
		const struct tally_slot *slot = home_of(tally, sightings[i].hash);

		if (!slot->number || slot->hash != sightings[i].hash)
			continue;
		__builtin_prefetch(&tally->entries[slot->number - 1].key);
		__builtin_prefetch(&tally->entries[slot->number - 1].last_ns);
	}
}

void fastpkt_tally_add(struct tally *tally, const struct sighting *sightings, unsigned int count)
{
	if (tally->slot_count > FIRST_SLOTS * GROWTH)
		prefetch(tally, sightings, count);
	for (const struct sighting *sighting = sightings; sighting < sightings + count;
	     sighting++) {
		struct tally_entry *entry = find_or_begin(tally, sighting);

		entry->sent[sighting->side].packets++;
		entry->sent[sighting->side].bytes += sighting->len;
		entry->tcp_flags |= sighting->tcp_flags;
		entry->last_ns = MAX(entry->last_ns, sighting->time_ns);
		if (unlikely(sighting->time_ns < entry->first_ns)) {
			entry->first_ns = sighting->time_ns;
			entry->first_side = sighting->side;
		}
	}
}

uint32_t fastpkt_tally_rank(struct tally *tally, uint64_t limit)
{
	uint32_t wanted = limit && limit < tally->count ? (uint32_t)limit : tally->count;

	for (uint32_t i = 0; i < tally->count; i++)
		tally->ranks[i] =
			(struct rank){ weight_of(tally, amount_of(&tally->entries[i])), i };
	fastpkt_ranks_sort_top(tally->ranks, tally->count, wanted);
	return wanted;
}
