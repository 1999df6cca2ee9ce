/* SPDX-License-Identifier: MIT */
#include "codec.h"

#include <string.h>

static const struct {
	const char *name;
	const char *ending;
} codecs[] = {
	[CODEC_NONE] = { "none", "" },
	[CODEC_GZIP] = { "gzip", ".gz" },
	[CODEC_ZSTD] = { "zstd", ".zst" },
	[CODEC_LZ4] = { "lz4", ".lz4" },
};

const char *fastpkt_codec_name(enum codec codec)
{
	return codecs[codec].name;
}

enum codec fastpkt_codec_by_ending(const char *name, size_t *length)
{
	for (size_t codec = CODEC_GZIP; codec < ARRAY_SIZE(codecs); codec++) {
		size_t size = strlen(codecs[codec].ending);

		if (*length >= size &&
		    !strncasecmp(name + *length - size, codecs[codec].ending, size)) {
			*length -= size;
			return (enum codec)codec;
		}
	}
	return CODEC_NONE;
}
