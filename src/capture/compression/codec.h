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

#define GZIP_WINDOW (15 + 16) /* zlib's largest window, in gzip's wrapping */

/* This is also the name of the codec's program. */
const char *fastpkt_codec_name(enum codec codec);

/* Chooses by the ending of the name's first *length bytes, and takes that off *length. */
enum codec fastpkt_codec_by_ending(const char *name, size_t *length);
