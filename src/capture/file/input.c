/* SPDX-License-Identifier: MIT */
#include "input.h"
#include "capture/compression/decompressor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define WINDOW_BYTES ((size_t)256 << 10)

/*
 * Zeros are valid compressed data, and decompress to packets that never existed. So the zeros at
 * the end of each read are held back until another byte shows that they are no zero-filled tail.
 */
struct packed_input {
	struct decompressor decompressor;
	/* What the decompressor has yet to be given, in this order. */
	uint64_t zeros_due;
	size_t bytes_due;
	uint64_t zeros_held;
	bool has_settled_zeros; /* those of the held zeros that end the last frame were given */
	uint8_t zeros[4096];
	uint8_t bytes[WINDOW_BYTES];
};

int fastpkt_input_yield(const struct input *input, struct fastpkt_error *error)
{
	if (input->timeout_ms < 0)
		return 0;
	return FAIL(error, -EAGAIN, "%s has nothing new yet: try again", input->name);
}

/* One read, so that a pipe's bytes are passed on as they come. */
static ssize_t read_some(struct input *input, uint8_t *to, size_t room, struct fastpkt_error *error)
{
	struct pollfd readable = { .fd = input->fd, .events = POLLIN };
	ssize_t got;
	int code;

	if (input->source.fetch) {
		got = input->source.fetch(input->source.context, to, room, error);
		input->has_ended = !got;
		return got;
	}
	/* Unlike read(), poll() ends at any signal, and at a time. */
	do {
		got = poll(&readable, 1, input->timeout_ms);
		if (!got)
			return fastpkt_input_yield(input, error);
		if (got > 0)
			got = read(input->fd, to, room);
	} while (got < 0 && errno == EAGAIN);
	input->has_ended = !got;
	if (got >= 0)
		return got;
	code = last_error();
	if (code == -EINTR)
		return FAIL(error, code, "a signal came while waiting for %s", input->name);
	return FAIL(error, code, "cannot read %s: %s; name a readable capture file", input->name,
		    fastpkt_strerror(code));
}

/* As read_some(). A read of a regular file that comes up short has reached the file's end. */
static ssize_t read_noting_end(struct input *input, uint8_t *to, size_t room,
			       struct fastpkt_error *error)
{
	struct stat before;
	bool is_regular = input->fd >= 0 && !fstat(input->fd, &before) && S_ISREG(before.st_mode);
	ssize_t got = read_some(input, to, room, error);

	input->was_at_file_end = is_regular && got >= 0 && (size_t)got < room &&
				 lseek(input->fd, 0, SEEK_CUR) >= before.st_size;
	return got;
}

static void note_packed(struct packed_input *packed, size_t size)
{
	size_t end = size;

	while (end && !packed->bytes[end - 1])
		end--;
	if (end) {
		packed->zeros_due = packed->zeros_held;
		packed->bytes_due = end;
		packed->zeros_held = 0;
		packed->has_settled_zeros = false;
	}
	packed->zeros_held += size - end;
}

/* Returns whether anything was due. */
static bool feed(struct packed_input *packed)
{
	struct decompressor *decompressor = &packed->decompressor;

	if (packed->zeros_due) {
		decompressor->next = packed->zeros;
		decompressor->left = (size_t)MIN(packed->zeros_due, sizeof(packed->zeros));
		packed->zeros_due -= decompressor->left;
	} else {
		decompressor->next = packed->bytes;
		decompressor->left = packed->bytes_due;
		packed->bytes_due = 0;
	}
	return decompressor->left;
}

static bool release_zeros(struct packed_input *packed, uint64_t count)
{
	packed->zeros_due = count;
	packed->zeros_held -= count;
	return count;
}

/* At the end of the input. Returns whether there is more to decompress. */
static bool settle_zeros(struct packed_input *packed)
{
	if (packed->has_settled_zeros || !packed->zeros_held)
		return false;
	packed->has_settled_zeros = true;
	return release_zeros(
		packed, fastpkt_decompressor_own_zeros(&packed->decompressor, packed->zeros_held));
}

/* A block of zstd or lz4 gives nothing without its last bytes, and a pipe's writer may pause. */
static bool release_zeros_of_idle_pipe(struct input *input)
{
	struct packed_input *packed = input->packed;
	struct pollfd readable = { .fd = input->fd, .events = POLLIN };

	return !input->source.fetch && packed->zeros_held && packed->zeros_held <= FEW_ZEROS &&
	       fastpkt_input_codec(input) != CODEC_GZIP && !poll(&readable, 1, 0) &&
	       release_zeros(packed, packed->zeros_held);
}

/* Returns 1 if it is worth decompressing again, 0 at the end, or an error. */
static int fetch_packed(struct input *input, struct fastpkt_error *error)
{
	struct packed_input *packed = input->packed;
	ssize_t got = 0;

	if (feed(packed) || release_zeros_of_idle_pipe(input))
		return 1;
	/* A recorder overwrites the trailer of zstd and lz4, so what it adds does not follow on. */
	if (input->was_at_file_end && fastpkt_input_codec(input) != CODEC_GZIP)
		input->has_ended = true;
	else
		got = read_noting_end(input, packed->bytes, sizeof(packed->bytes), error);
	if (got <= 0)
		return got ? (int)got : settle_zeros(packed);
	note_packed(packed, (size_t)got);
	return packed->bytes_due ? 1 : fastpkt_input_yield(input, error) ?: 1;
}

static int report_plain_sequel(const struct input *input, struct fastpkt_error *error)
{
	const struct decompressor *decompressor = &input->packed->decompressor;

	if (fastpkt_input_codec(input) == CODEC_GZIP)
		return FAIL(
			error, -EBADMSG,
			"%s has an uncompressed capture file joined to its gzip data, at uncompressed offset %" PRIu64
			": to read both, pipe the file through `gzip -dcf`",
			input->name, input->offset + input_held(input));
	return FAIL(error, -EBADMSG,
		    "%s has an uncompressed capture file joined to its %s data: to read that file, "
		    "pipe the whole through `tail -c +%" PRIu64 "`",
		    input->name, fastpkt_codec_name(fastpkt_input_codec(input)),
		    decompressor->taken - decompressor->start_size + 1);
}

static int report_fault(const struct input *input, struct fastpkt_error *error)
{
	const struct decompressor *decompressor = &input->packed->decompressor;
	bool is_unknown = decompressor->fault == FRAME_IS_UNKNOWN;

	if (decompressor->fault == FRAME_NEEDS_MEMORY)
		return FAIL_NO_MEMORY(error);
	if (decompressor->fault == FRAME_WINDOW_TOO_LARGE)
		return FAIL(error, -EMSGSIZE,
			    "%s has zstd data with a window above the limit of %u MiB: pipe it in "
			    "through `zstd -dc --long=31`",
			    input->name, 1U << (MAX_WINDOW_BITS - 20));
	if (decompressor->fault == FRAME_NEEDS_DICTIONARY)
		return FAIL(error, -EPROTONOSUPPORT,
			    "%s has zstd data that needs a dictionary: pipe it in through "
			    "`zstd -dc -D DICTIONARY`",
			    input->name);
	if (is_unknown && is_capture_magic(decompressor->start))
		return report_plain_sequel(input, error);
	return FAIL(error, -EBADMSG,
		    "%s has damaged %s data (%s) by uncompressed offset %" PRIu64
		    ": packets before that may be wrong too, so get a fresh copy",
		    input->name, fastpkt_codec_name(fastpkt_input_codec(input)),
		    is_unknown ? "other bytes follow its end" : decompressor->reason,
		    input->offset + input_held(input));
}

static ssize_t decompress_some(struct input *input, uint8_t *to, size_t room,
			       struct fastpkt_error *error)
{
	struct decompressor *decompressor = &input->packed->decompressor;

	for (;;) {
		size_t made = fastpkt_decompressor_run(decompressor, to, room);
		int code;

		if (made)
			return (ssize_t)made;
		/* Zeros that did not fit the frame after all leave it truncated. */
		if (decompressor->fault == FRAME_IS_DAMAGED && input->packed->has_settled_zeros)
			return 0;
		if (decompressor->fault)
			return report_fault(input, error);
		code = fetch_packed(input, error);
		if (code <= 0)
			return code;
	}
}

static int make_room(struct input *input, size_t size, struct fastpkt_error *error)
{
	size_t capacity = roundup(size, WINDOW_BYTES);
	uint8_t *larger;

	if (input->start) {
		memmove(input->buffer, input_bytes(input), input_held(input));
		input->end -= input->start;
		input->start = 0;
	}
	if (size <= input->capacity)
		return 0;
	larger = realloc(input->buffer, capacity);
	if (!larger)
		return FAIL_NO_MEMORY(error);
	input->buffer = larger;
	input->capacity = capacity;
	return 0;
}

int fastpkt_input_fill(struct input *input, size_t size, struct fastpkt_error *error)
{
	int code = make_room(input, size, error);

	if (code)
		return code;
	while (input->end < size) {
		uint8_t *to = input->buffer + input->end;
		size_t room = input->capacity - input->end;
		ssize_t got = input->packed ? decompress_some(input, to, room, error)
					    : read_some(input, to, room, error);

		if (got <= 0)
			return (int)got;
		input->end += (size_t)got;
	}
	return 1;
}

void fastpkt_input_restart(struct input *input, uint64_t offset)
{
	input->start = input->end = 0;
	input->offset = offset;
	input->has_ended = false;
}

enum codec fastpkt_input_codec(const struct input *input)
{
	if (!input->packed)
		return CODEC_NONE;
	return input->packed->decompressor.codec ?: input->first_codec;
}

bool fastpkt_input_is_cut(const struct input *input)
{
	return input->packed && input->packed->decompressor.place != BETWEEN_FRAMES;
}

bool fastpkt_input_has_trailing_bytes(const struct input *input)
{
	return input->packed && input->packed->decompressor.fault == FRAME_IS_UNKNOWN;
}

bool fastpkt_input_ends_in_zeros(const struct input *input)
{
	return input->packed && input->packed->zeros_held > FEW_ZEROS;
}

void fastpkt_input_look_ahead(struct input *input, size_t size)
{
	int timeout_ms = input->timeout_ms;

	input->timeout_ms = 0;
	input_need(input, size, NULL);
	input->timeout_ms = timeout_ms;
}

/* Reads the first bytes, and hands them to a decompressor if they turn out to be compressed. */
static int recognise_codec(struct input *input, struct fastpkt_error *error)
{
	int code = make_room(input, WINDOW_BYTES, error);

	if (code)
		return code;
	while (input->end < CODEC_MAGIC_BYTES && !input->has_ended) {
		ssize_t got = read_noting_end(input, input->buffer + input->end,
					      WINDOW_BYTES - input->end, error);

		if (got < 0)
			return (int)got;
		input->end += (size_t)got;
	}
	input->first_codec = fastpkt_codec_by_contents(input->buffer, input->end);
	if (!input->first_codec)
		return 0;
	input->packed = calloc(1, sizeof(*input->packed));
	if (!input->packed)
		return FAIL_NO_MEMORY(error);
	memcpy(input->packed->bytes, input->buffer, input->end);
	note_packed(input->packed, input->end);
	input->end = 0;
	return 0;
}

int fastpkt_input_adopt(struct input *input, int fd, const char *name, struct fastpkt_error *error)
{
	input->fd = fd;
	input->timeout_ms = -1;
	input->name = strdup(name);
	return input->name ? recognise_codec(input, error) : FAIL_NO_MEMORY(error);
}

int fastpkt_input_open(struct input *input, const char *path, struct fastpkt_error *error)
{
	bool standard = !strcmp(path, "-");
	int code;

	input->fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			     : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (input->fd < 0) {
		code = last_error();
		if (code == -EINTR)
			return FAIL(error, code,
				    "a signal came while waiting for a program to write %s", path);
		return FAIL(error, code, "cannot open %s: %s; name a readable capture file", path,
			    fastpkt_strerror(code));
	}
	/* Keeps recorders off the file. It fails on one that is being recorded, which is fine. */
	input->has_lock = !flock(input->fd, LOCK_SH | LOCK_NB);
	return fastpkt_input_adopt(input, input->fd, standard ? "standard input" : path, error);
}

void fastpkt_input_close(struct input *input)
{
	if (input->packed)
		fastpkt_decompressor_free(&input->packed->decompressor);
	if (input->has_lock)
		flock(input->fd, LOCK_UN); /* standard input outlives the reader */
	if (input->fd >= 0)
		close(input->fd);
	free(input->packed);
	free(input->buffer);
	free(input->name);
}
