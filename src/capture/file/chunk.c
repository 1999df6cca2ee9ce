/* SPDX-License-Identifier: MIT */
#include "chunk.h"
#include "format.h"

#include <stdlib.h>
#include <sys/mman.h>

#define LEAST_RECORD (BLOCK_HEAD + BLOCK_TAIL)
#define HUGE_PAGE ((size_t)2 << 20)

/* A direct write pins each page, so huge pages halve its CPU time. */
static uint8_t *allocate(size_t size)
{
	size_t page = size >= HUGE_PAGE ? HUGE_PAGE : MAX_ALIGNMENT;
	uint8_t *memory = aligned_alloc(page, roundup(size, page));

	if (memory && page == HUGE_PAGE)
		madvise(memory, size, MADV_HUGEPAGE);
	return memory;
}

bool fastpkt_chunk_resize(struct chunk *chunk, size_t capacity)
{
	uint8_t *memory = allocate(capacity + CHUNK_SLACK);
	uint32_t *marks = malloc(capacity / LEAST_RECORD * sizeof(*marks));

	if (!memory || !marks) {
		free(memory);
		free(marks);
		return false;
	}
	fastpkt_chunk_free(chunk);
	*chunk = (struct chunk){ .records = { .bytes = memory, .marks = marks },
				 .memory = memory,
				 .capacity = capacity };
	return true;
}

void fastpkt_chunk_free(struct chunk *chunk)
{
	free(chunk->memory);
	free(chunk->records.marks);
}

static bool ends_aligned(const struct records *records, size_t count, uint64_t offset,
			 uint32_t alignment)
{
	return !((offset + records_size(records, count)) & (alignment - 1));
}

size_t fastpkt_records_first_aligned(const struct records *records, uint64_t offset,
				     uint32_t alignment)
{
	for (size_t count = 0; count <= records->count; count++)
		if (ends_aligned(records, count, offset, alignment))
			return count;
	return 0;
}

size_t fastpkt_records_last_aligned(const struct records *records, uint64_t offset,
				    uint32_t alignment)
{
	size_t count = records->count;

	while (count && !ends_aligned(records, count, offset, alignment))
		count--;
	return count;
}

void fastpkt_records_split(struct records *records, size_t kept, struct records *rest)
{
	size_t size = records_size(records, kept);

	memcpy(rest->bytes, records->bytes + size, records->size - size);
	for (size_t i = kept; i < records->count; i++)
		records_add(rest, rest->bytes + (records_size(records, i + 1) - size),
			    records_kind(records, i));
	records->size = size;
	records->count = kept;
	records->packets -= rest->packets;
}
