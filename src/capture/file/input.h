/* SPDX-License-Identifier: MIT */
/* A file or pipe, compressed or not, seen through a window of contiguous bytes. */
#pragma once

#include "format.h"

struct packed_input;

struct input {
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

/* Of the data that is being decompressed now. */
enum codec fastpkt_input_codec(const struct input *input);

/* Whether the input has ended in the middle of a gzip member or a frame. */
bool fastpkt_input_is_cut(const struct input *input);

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
