/* SPDX-License-Identifier: MIT */
/* The kinds of compression that capture files are read and written with. */
#pragma once

#include "base/base.h"

enum codec {
	CODEC_NONE,
	CODEC_GZIP,
	CODEC_ZSTD,
	CODEC_LZ4,
};

#define LAST_CODEC CODEC_LZ4

#define GZIP_WINDOW (15 + 16) /* zlib's largest window, in gzip's wrapping */

/* This is also the name of the codec's program. */
const char *fastpkt_codec_name(enum codec codec);

/* With its dot. It is empty for CODEC_NONE. */
const char *fastpkt_codec_ending(enum codec codec);

/* Enough for fastpkt_codec_by_contents() to recognise every codec. */
#define CODEC_MAGIC_BYTES 4U

/* A skippable frame counts as zstd, although lz4 has the same ones. */
enum codec fastpkt_codec_by_contents(const uint8_t *bytes, size_t size);

static inline bool is_skippable_magic(uint32_t magic)
{
	return (magic & ~0xfU) == 0x184d2a50U;
}

/* Chooses by the ending of the name's first *length bytes, and takes that off *length. */
enum codec fastpkt_codec_by_ending(const char *name, size_t *length);
