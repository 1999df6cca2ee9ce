/* SPDX-License-Identifier: MIT */
#include "traffic/ledger.h"
#include "traffic/stream_table.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define BUCKETS (2 * LEDGER_BLOCKS)
#define BUCKET_SPREAD 0x9e3779b1U

struct stream {
	uint64_t serial; /* unlike an id or a slot, never used twice */
	uint64_t lowest;
	uint64_t end; /* one above the highest */
	uint64_t arrived;
	uint64_t window_start; /* blocks below this one may have left the window */
	uint64_t mark;	       /* end, as of the last settling */
	uint64_t arrived_below_mark;
	uint64_t overdue;
};

struct block {
	struct block *next_in_bucket;
	struct stream *stream;
	uint64_t serial; /* of its stream; 0 if unused */
	uint64_t number;
	uint64_t bits[BLOCK_WORDS];
};

struct ledger {
	pthread_mutex_t lock;
	struct ledger_totals totals; /* without the streams that still have a slot */
	uint64_t touches_at_settling;
	uint32_t oldest_block;
	struct stream_table table;
	struct stream streams[FASTPKT_MAX_STREAMS];
	struct block *buckets[BUCKETS];
	struct block blocks[LEDGER_BLOCKS];
};

struct ledger *fastpkt_ledger_open(void)
{
	struct ledger *ledger = fastpkt_alloc_lines(sizeof(*ledger));

	if (ledger)
		pthread_mutex_init(&ledger->lock, NULL);
	return ledger;
}

void fastpkt_ledger_close(struct ledger *ledger)
{
	if (ledger)
		pthread_mutex_destroy(&ledger->lock);
	free(ledger);
}

static void add_stream(struct ledger_totals *totals, const struct stream *stream, uint64_t overdue)
{
	/* Only duplicates from beyond the window make more arrive than were sent. */
	uint64_t excess = subtract_or_zero(stream->arrived, stream->end);
	uint64_t missing = subtract_or_zero(stream->end, stream->arrived);

	totals->arrived += stream->arrived - excess;
	totals->duplicated += excess;
	totals->missing += missing;
	totals->overdue += MIN(overdue, missing);
	totals->at_start += MIN(stream->lowest, missing);
}

static struct stream *find_stream(struct ledger *ledger, uint32_t id)
{
	struct stream_table *table = &ledger->table;
	uint32_t slot = stream_find(table, id);

	if (slot == NO_SLOT) {
		slot = stream_spare_slot(table);
		if (table->touched[slot] > ledger->touches_at_settling)
			ledger->totals.overflowed = true;
		add_stream(&ledger->totals, &ledger->streams[slot], UINT64_MAX);
		ledger->streams[slot] =
			(struct stream){ .serial = ++ledger->totals.streams, .lowest = UINT64_MAX };
	}
	stream_assign(table, slot, id);
	return &ledger->streams[slot];
}

static struct block **bucket_of(struct ledger *ledger, uint64_t serial, uint64_t number)
{
	return &ledger->buckets[(serial * BUCKET_SPREAD + number) % ARRAY_SIZE(ledger->buckets)];
}

static void retire(struct ledger *ledger, struct block *block)
{
	struct block **link = bucket_of(ledger, block->serial, block->number);
	struct stream *stream = block->stream;

	while (*link != block)
		link = &(*link)->next_in_bucket;
	*link = block->next_in_bucket;
	if (stream->serial == block->serial)
		stream->window_start = MAX(stream->window_start, block->number + 1);
}

static bool is_newest_of_its_stream(const struct block *block)
{
	return block->serial && block->stream->serial == block->serial &&
	       (block->stream->end - 1) / BLOCK_FRAMES == block->number;
}

/* NULL if the block has left the window. */
static struct block *find_block(struct ledger *ledger, struct stream *stream, uint64_t number)
{
	struct block **bucket = bucket_of(ledger, stream->serial, number);
	struct block *block;

	for (block = *bucket; block; block = block->next_in_bucket)
		if (block->serial == stream->serial && block->number == number)
			return block;
	if (number < stream->window_start)
		return NULL;

	/* A slow stream stays in one block while a fast one goes through the whole window. */
	do
		block = &ledger->blocks[ledger->oldest_block++ % LEDGER_BLOCKS];
	while (is_newest_of_its_stream(block));
	if (block->serial)
		retire(ledger, block);
	*block = (struct block){ *bucket, stream, stream->serial, number, { 0 } };
	*bucket = block;
	return block;
}

static uint64_t count_bits(uint64_t word)
{
	/* A stream on one queue fills whole words, and baseline x86-64 counts bits in a call. */
	return word == UINT64_MAX ? 64 : (uint64_t)__builtin_popcountll(word);
}

/* fresh is not 0, and its bit 0 stands for sequence number first. */
static void note_arrivals(struct stream *stream, uint64_t first, uint64_t fresh)
{
	uint64_t count = count_bits(fresh);
	uint64_t below_mark = subtract_or_zero(stream->mark, first);

	stream->arrived += count;
	stream->lowest = MIN(stream->lowest, first + (uint64_t)__builtin_ctzll(fresh));
	stream->end = MAX(stream->end, first + 64 - (uint64_t)__builtin_clzll(fresh));
	if (below_mark >= 64)
		stream->arrived_below_mark += count;
	else if (below_mark)
		stream->arrived_below_mark += count_bits(fresh & ((1ULL << below_mark) - 1));
}

uint64_t fastpkt_ledger_record(struct ledger *ledger, uint32_t stream_id, uint64_t number,
			       const uint64_t bits[BLOCK_WORDS])
{
	uint64_t duplicates = 0;
	struct stream *stream;
	struct block *block;

	pthread_mutex_lock(&ledger->lock);
	stream = find_stream(ledger, stream_id);
	block = find_block(ledger, stream, number);
	for (uint64_t i = 0; i < BLOCK_WORDS; i++) {
		uint64_t again = block ? bits[i] & block->bits[i] : 0;

		if (again)
			duplicates += count_bits(again);
		if (bits[i] == again)
			continue;
		note_arrivals(stream, number * BLOCK_FRAMES + i * 64, bits[i] & ~again);
		if (block)
			block->bits[i] |= bits[i];
		else
			ledger->totals.beyond_window += count_bits(bits[i]);
	}
	ledger->totals.duplicated += duplicates;
	pthread_mutex_unlock(&ledger->lock);
	return duplicates;
}

void fastpkt_ledger_settle(struct ledger *ledger)
{
	pthread_mutex_lock(&ledger->lock);
	for (uint32_t slot = 0; slot < ledger->table.used; slot++) {
		struct stream *stream = &ledger->streams[slot];

		stream->overdue = subtract_or_zero(stream->mark, stream->arrived_below_mark);
		stream->mark = stream->end;
		stream->arrived_below_mark = stream->arrived;
	}
	ledger->touches_at_settling = ledger->table.touches;
	pthread_mutex_unlock(&ledger->lock);
}

struct ledger_totals fastpkt_ledger_totals(struct ledger *ledger)
{
	struct ledger_totals totals;

	pthread_mutex_lock(&ledger->lock);
	totals = ledger->totals;
	for (uint32_t slot = 0; slot < ledger->table.used; slot++)
		add_stream(&totals, &ledger->streams[slot], ledger->streams[slot].overdue);
	pthread_mutex_unlock(&ledger->lock);
	return totals;
}
