/* SPDX-License-Identifier: MIT */
/* A file or pipe, compressed or not, seen through a window of contiguous bytes. */
#pragma once

#include "format.h"

#include <sys/types.h>

struct packed_input;

/* Stands in for a descriptor. fetch never waits, and gives a size, 0 at the end, or an error. */
struct byte_source {
	ssize_t (*fetch)(void *context, uint8_t *to, size_t room, struct fastpkt_error *error);
	void *context;
};

struct input {
	struct byte_source source; /* if it has a fetch, fd is -1 */
	uint8_t *buffer;
	size_t capacity;
	size_t start, end;	     /* of what has been read and not yet taken */
	uint64_t offset;	     /* of start, in the uncompressed file */
	struct packed_input *packed; /* NULL unless the file is compressed */
	enum codec first_codec;
	char *name;
	int fd;
	int timeout_ms;
	bool has_lock;
	bool has_ended;	      /* the last read found the end */
	bool was_at_file_end; /* it stopped short at the end of a regular file */
};

/* Close it even if this fails. */
int fastpkt_input_open(struct input *input, const char *path, struct fastpkt_error *error);

/* The same for a descriptor, which it takes over and does not lock. */
int fastpkt_input_adopt(struct input *input, int fd, const char *name, struct fastpkt_error *error);
int fastpkt_input_fill(struct input *input, size_t size, struct fastpkt_error *error);
void fastpkt_input_close(struct input *input);

/* For uncompressed input from a source, which the caller moves to this offset. */
void fastpkt_input_restart(struct input *input, uint64_t offset);

/* Of the data that is being decompressed now. */
enum codec fastpkt_input_codec(const struct input *input);

/* Whether the input has ended in the middle of a gzip member or a frame. */
bool fastpkt_input_is_cut(const struct input *input);

/* Whether it has failed because what follows a whole member or frame is not another one. */
bool fastpkt_input_has_trailing_bytes(const struct input *input);

/* Whether the compressed data has ended in more zeros than a trailer has. */
bool fastpkt_input_ends_in_zeros(const struct input *input);

/* Tries to hold size bytes without waiting for a pipe. An error is left to the next fill. */
void fastpkt_input_look_ahead(struct input *input, size_t size);

/* Between long stretches without a record: gives -EAGAIN if the caller has set a timeout. */
int fastpkt_input_yield(const struct input *input, struct fastpkt_error *error);

static inline const uint8_t *input_bytes(const struct input *input)
{
	return input->buffer + input->start;
}

static inline size_t input_held(const struct input *input)
{
	return input->end - input->start;
}

/* Returns 1 once it holds size bytes, 0 if the input ends first, or an error. Bytes may move. */
static inline int input_need(struct input *input, size_t size, struct fastpkt_error *error)
{
	return likely(input_held(input) >= size) ? 1 : fastpkt_input_fill(input, size, error);
}

static inline void input_take(struct input *input, size_t size)
{
	input->start += size;
	input->offset += size;
}
