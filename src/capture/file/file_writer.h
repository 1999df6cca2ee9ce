/* SPDX-License-Identifier: MIT */
/*
 * Puts chunks into the open file or pipe, compressed or not, so that it only keeps whole records.
 * Any thread may do that, one at a time.
 */
#pragma once

#include "capture/compression/compressor.h"
#include "chunk.h"
#include "descriptor.h"
#include "named.h"

#include <sys/types.h>

struct file_writer {
	struct descriptor descriptor;
	off_t base;	 /* standard output may hold something already */
	uint64_t stored; /* behind the base, and without the trailer */
	bool regular;
	bool has_name; /* A memfd has none from the start. */
	bool has_known_size;
	bool was_truncated; /* during a write that has hidden it */

	enum codec codec;
	struct compressor *compressor;
	struct trailer trailer;
	/* The file always ends in the trailer, which each write replaces. A pipe gets it last. */
	bool rewrites_trailer;
	/* With rewrites_trailer, it begins with the bytes of the file's last, incomplete block. */
	uint8_t *packed;
	size_t packed_capacity;
};

/* Free it even if this returns false, for lack of memory. */
bool fastpkt_writer_init(struct file_writer *writer, enum codec codec);
void fastpkt_writer_free(struct file_writer *writer);

/* The descriptor and the facts about it are set, and the file has nothing of ours. */
void fastpkt_writer_begin(struct file_writer *writer);

/* With a name, a file that has been renamed is FILE_MOVED, and otherwise intact. */
enum file_state fastpkt_writer_state(const struct file_writer *writer, const char *name);

/*
 * Writes the chunk, and sets its outcome. With `checks`, it writes nothing to a file that is no
 * longer intact, and returns that file's state. Another file has to be begun after that.
 */
enum file_state fastpkt_writer_put(struct file_writer *writer, struct chunk *chunk, bool checks);

/* Writes what a compressed pipe still lacks. Returns 0 or a negative errno. */
int fastpkt_writer_end(struct file_writer *writer);
