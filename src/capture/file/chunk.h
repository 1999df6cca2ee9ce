/* SPDX-License-Identifier: MIT */
/* A buffer of whole records, which is written to a file in one piece. */
#pragma once

#include "base/base.h"

/* The coarsest alignment for direct writes that is supported. */
#define MAX_ALIGNMENT 4096U
/* Less than this is not worth a wait for the disk, nor any padding. */
#define LEAST_DIRECT_BYTES ((size_t)32 << 10)
/* A chunk's memory beyond its capacity: to move its start, and to pad its end. */
#define CHUNK_SLACK ((size_t)3 * MAX_ALIGNMENT)

enum record_kind {
	RECORD_OTHER,
	RECORD_PACKET,
	RECORD_HEADER,	    /* later records need it, and none of those before it */
	RECORD_DESCRIPTION, /* later records need it as well, as they need an interface */
};

#define RECORD_KIND_BITS 2
#define RECORD_KIND_MASK ((1U << RECORD_KIND_BITS) - 1)

struct records {
	uint8_t *bytes;
	size_t size;
	/* For each record: where it ends, and below that its kind. */
	uint32_t *marks;
	size_t count;
	uint64_t packets;
};

/* What came of writing a chunk. */
struct outcome {
	bool is_known;
	bool is_torn; /* The write failed, and its last record could not be cut off. */
	int code;
	uint64_t packets; /* that the file keeps */
	uint64_t stored;  /* the bytes of the file afterwards */
};

struct chunk {
	struct records records;
	uint8_t *memory;
	size_t capacity;
	struct outcome outcome;
	bool ends_file; /* The chunks that are queued behind it are for the next file. */
};

/* Discards the content. If there is no memory, it returns false and changes nothing. */
bool fastpkt_chunk_resize(struct chunk *chunk, size_t capacity);
void fastpkt_chunk_free(struct chunk *chunk);

/*
 * The records are to be written at this offset of a file. These give the least and the greatest
 * number of them after which the file's size is a multiple of the alignment, a power of two. Both
 * give 0 if no record ends there.
 */
size_t fastpkt_records_first_aligned(const struct records *records, uint64_t offset,
				     uint32_t alignment);
size_t fastpkt_records_last_aligned(const struct records *records, uint64_t offset,
				    uint32_t alignment);

/* Moves all but the first `kept` records to `rest`, which is empty and has room for them. */
void fastpkt_records_split(struct records *records, size_t kept, struct records *rest);

/* The bytes that the first `count` records take. */
static inline size_t records_size(const struct records *records, size_t count)
{
	return count ? records->marks[count - 1] >> RECORD_KIND_BITS : 0;
}

static inline enum record_kind records_kind(const struct records *records, size_t index)
{
	return records->marks[index] & RECORD_KIND_MASK;
}

static inline uint8_t *records_end(const struct records *records)
{
	return records->bytes + records->size;
}

/* Adds the record that has been stored from records_end() up to `end`. */
static inline void records_add(struct records *records, const uint8_t *end, enum record_kind kind)
{
	records->size = (size_t)(end - records->bytes);
	records->marks[records->count++] = (uint32_t)records->size << RECORD_KIND_BITS | kind;
	records->packets += kind == RECORD_PACKET;
}
