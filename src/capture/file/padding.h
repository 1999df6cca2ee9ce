/* SPDX-License-Identifier: MIT */
/* Bytes that readers pass over, with which a file can end where a direct write has to end. */
#pragma once

#include "capture/compression/codec.h"
#include "chunk.h"

/* The most that fastpkt_pad_compressed() stores. */
#define MAX_COMPRESSED_PADDING ((size_t)9 * MAX_ALIGNMENT)

/*
 * The records will be written at this offset. Lengthens the last one, which is a packet block of
 * the encoder's own in this host's byte order, until it ends at a multiple of the alignment.
 */
void fastpkt_pad_pcapng(struct records *records, uint64_t offset, uint32_t alignment);

/*
 * Stores bytes that may follow a compressor's chunk and that decompress to nothing. Returns their
 * number, which makes `size` a multiple of the alignment.
 */
size_t fastpkt_pad_compressed(enum codec codec, uint8_t *at, uint64_t size, uint32_t alignment);
