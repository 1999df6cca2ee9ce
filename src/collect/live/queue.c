/* SPDX-License-Identifier: MIT */
#include "collect/live/queue.h"

/* What a chunk costs beside its records: its head, its place in the heap, and malloc's own. */
#define CHUNK_OVERHEAD (sizeof(struct chunk) + 2 * sizeof(struct heap_entry) + 16)

struct heap_entry {
	uint64_t time_ns; /* of the chunk's next record */
	struct chunk *chunk;
};

static uint64_t cost_of(size_t size)
{
	return size + CHUNK_OVERHEAD;
}

/*
 * A host may hold as much as then remains free. However many hosts are too fast for the reader,
 * some room is therefore left for a host that holds little.
 */
struct chunk *fastpkt_live_queue_allocate(struct live_queue *queue, struct live_host *host,
					  size_t size)
{
	const struct heap_entry spare = { 0 };
	uint64_t cost = cost_of(size);
	struct chunk *chunk;

	if (host->queued_bytes + cost > subtract_or_zero(queue->limit_bytes, queue->bytes + cost))
		return NULL;
	/* The heap grows now, so that adding the chunk cannot fail. */
	if (!ARRAY_APPEND(&queue->heap, spare))
		return NULL;
	queue->heap.count--;
	chunk = malloc(sizeof(*chunk) + size);
	if (!chunk)
		return NULL;
	*chunk = (struct chunk){ .host = host, .arrival = queue->arrivals++, .size = size };
	host->queued_bytes += cost;
	queue->bytes += cost;
	return chunk;
}

static void free_chunk(struct live_queue *queue, struct chunk *chunk)
{
	chunk->host->queued_bytes -= cost_of(chunk->size);
	queue->bytes -= cost_of(chunk->size);
	free(chunk);
}

static struct live_record *next_record(struct chunk *chunk)
{
	return chunk_record(chunk, chunk->taken);
}

/* Returns whether the chunk has another record. */
static bool skip_record(struct chunk *chunk)
{
	chunk->taken += live_record_size(next_record(chunk)->caplen);
	return chunk->taken < chunk->size;
}

static bool is_before(struct heap_entry a, struct heap_entry b)
{
	return a.time_ns != b.time_ns ? a.time_ns < b.time_ns : a.chunk->arrival < b.chunk->arrival;
}

static void heap_add(struct array *heap, struct heap_entry entry)
{
	struct heap_entry *entries = heap->items;
	size_t at = heap->count++;

	for (; at && is_before(entry, entries[(at - 1) / 2]); at = (at - 1) / 2)
		entries[at] = entries[(at - 1) / 2];
	entries[at] = entry;
}

static void heap_replace_first(struct array *heap, struct heap_entry entry)
{
	struct heap_entry *entries = heap->items;
	size_t at = 0;

	for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
		child += child + 1 < heap->count && is_before(entries[child + 1], entries[child]);
		if (!is_before(entries[child], entry))
			break;
		entries[at] = entries[child];
	}
	entries[at] = entry;
}

static void wait_for_turn(struct live_queue *queue, struct live_host *host)
{
	host->next_in_turn = NULL;
	*(queue->first_in_turn ? &queue->last_in_turn->next_in_turn : &queue->first_in_turn) = host;
	queue->last_in_turn = host;
}

void fastpkt_live_queue_add(struct live_queue *queue, struct chunk *chunk, bool is_sorted)
{
	struct live_host *host = chunk->host;

	if (is_sorted) {
		heap_add(&queue->heap, (struct heap_entry){ next_record(chunk)->time_ns, chunk });
		queue->sorted_bytes += cost_of(chunk->size);
		host->sorted_chunks++;
		return;
	}
	if (!host->first_unsorted && !host->sorted_chunks)
		wait_for_turn(queue, host);
	*(host->first_unsorted ? &host->last_unsorted->next : &host->first_unsorted) = chunk;
	host->last_unsorted = chunk;
}

const struct live_record *fastpkt_live_queue_sorted(const struct live_queue *queue)
{
	const struct heap_entry *entries = queue->heap.items;

	return queue->heap.count ? next_record(entries[0].chunk) : NULL;
}

const struct live_record *fastpkt_live_queue_unsorted(const struct live_queue *queue)
{
	return queue->first_in_turn ? next_record(queue->first_in_turn->first_unsorted) : NULL;
}

void fastpkt_live_queue_remove_sorted(struct live_queue *queue)
{
	struct heap_entry *entries = queue->heap.items;
	struct chunk *chunk = entries[0].chunk;
	struct live_host *host = chunk->host;

	if (skip_record(chunk)) {
		heap_replace_first(&queue->heap,
				   (struct heap_entry){ next_record(chunk)->time_ns, chunk });
		return;
	}
	queue->heap.count--;
	heap_replace_first(&queue->heap, entries[queue->heap.count]);
	queue->sorted_bytes -= cost_of(chunk->size);
	free_chunk(queue, chunk);
	if (!--host->sorted_chunks && host->first_unsorted)
		wait_for_turn(queue, host);
}

void fastpkt_live_queue_remove_unsorted(struct live_queue *queue)
{
	struct live_host *host = queue->first_in_turn;
	struct chunk *chunk = host->first_unsorted;

	if (skip_record(chunk))
		return;
	host->first_unsorted = chunk->next;
	free_chunk(queue, chunk);
	if (!host->first_unsorted)
		queue->first_in_turn = host->next_in_turn;
}

void fastpkt_live_queue_pass_turn(struct live_queue *queue)
{
	struct live_host *host = queue->first_in_turn;

	if (!host)
		return;
	queue->first_in_turn = host->next_in_turn;
	wait_for_turn(queue, host);
}

void fastpkt_live_queue_release(struct live_queue *queue)
{
	free(queue->heap.items);
}
