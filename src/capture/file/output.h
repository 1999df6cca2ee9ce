/* SPDX-License-Identifier: MIT */
/* One file or pipe being written, gzipped or not, which only ever keeps whole records. */
#pragma once

#include "archive.h"
#include "format.h"

struct deflater;

struct output {
	uint8_t *buffer;
	size_t used, capacity;
	/* For each buffered record: where it ends, times two, plus one if it is a packet. */
	uint32_t *marks;
	size_t records;
	uint64_t packets; /* buffered */

	uint64_t flushed;	/* bytes of this file, before compression */
	uint64_t stored;	/* and after */
	uint64_t written, lost; /* packets, over all files */
	struct archive *archive;
	struct deflater *deflater;
	const char *name;
	off_t base; /* standard output may hold something already */
	int fd;
	bool regular;
	bool broken;
};

/* Free it even if this fails. */
int fastpkt_output_init(struct output *output, bool gzip, struct archive *archive,
			struct fastpkt_error *error);
void fastpkt_output_free(struct output *output);

/* The path must last until the file is closed. NULL is standard output. */
int fastpkt_output_open(struct output *output, const char *path, struct fastpkt_error *error);
int fastpkt_output_flush(struct output *output, struct fastpkt_error *error);
int fastpkt_output_close(struct output *output, struct fastpkt_error *error);
int fastpkt_output_make_room(struct output *output, size_t size, struct fastpkt_error *error);

/* Makes room for one record at output_next(). */
static inline int output_reserve(struct output *output, size_t size, struct fastpkt_error *error)
{
	if (likely(size <= output->capacity - output->used))
		return 0;
	return fastpkt_output_make_room(output, size, error);
}

static inline uint8_t *output_next(const struct output *output)
{
	return output->buffer + output->used;
}

static inline void output_commit(struct output *output, const uint8_t *end, bool is_packet)
{
	output->used = (size_t)(end - output->buffer);
	output->marks[output->records++] = (uint32_t)output->used << 1 | is_packet;
	output->packets += is_packet;
}

static inline uint64_t output_size(const struct output *output)
{
	return output->flushed + output->used;
}
