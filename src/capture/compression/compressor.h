/* SPDX-License-Identifier: MIT */
/*
 * Compresses a file's records, one buffer at a time, so that the file can end after any buffer.
 *
 * Each buffer gives a chunk and a trailer. The chunks so far, followed by the last chunk's trailer,
 * are a complete file. With gzip each chunk is a member, and the trailer is empty. With zstd and
 * lz4 the whole file is one frame, because Wireshark 4.0 misreads a file of several frames.
 *
 * A compressor shares nothing with others. Any thread may use it, one at a time.
 */
#pragma once

#include "codec.h"

#define MAX_TRAILER_BYTES 8

struct trailer {
	uint8_t bytes[MAX_TRAILER_BYTES];
	size_t size;
};

struct compressor;

/* The codec is not CODEC_NONE. Returns NULL if there is no memory. */
struct compressor *fastpkt_compressor_new(enum codec codec);
void fastpkt_compressor_free(struct compressor *compressor);

/* The next chunk begins a new file. */
void fastpkt_compressor_restart(struct compressor *compressor);

/* The most bytes that a buffer of this size gives with any codec, including the trailer. */
size_t fastpkt_compressor_bound(size_t size);

/*
 * Writes the chunk and then its trailer to `packed`, which has fastpkt_compressor_bound(size)
 * bytes. Returns the size of the chunk alone, or -ENOMEM. A chunk may refer to those before it, so
 * restart after one that failed or was not stored.
 */
ssize_t fastpkt_compressor_pack(struct compressor *compressor, const uint8_t *records, size_t size,
				uint8_t *packed, struct trailer *trailer);
