/* SPDX-License-Identifier: MIT */
#include "codec.h"
#include "base/byte_order.h"

#include <string.h>

static const struct {
	const char *name;
	const char *ending;
	const char *magic;
} codecs[] = {
	[CODEC_NONE] = { "none", "", "" },
	[CODEC_GZIP] = { "gzip", ".gz", "\x1f\x8b" },
	[CODEC_ZSTD] = { "zstd", ".zst", "\x28\xb5\x2f\xfd" },
	[CODEC_LZ4] = { "lz4", ".lz4", "\x04\x22\x4d\x18" },
};

const char *fastpkt_codec_name(enum codec codec)
{
	return codecs[codec].name;
}

const char *fastpkt_codec_ending(enum codec codec)
{
	return codecs[codec].ending;
}

enum codec fastpkt_codec_by_contents(const uint8_t *bytes, size_t size)
{
	for (size_t codec = CODEC_GZIP; codec < ARRAY_SIZE(codecs); codec++) {
		size_t length = strlen(codecs[codec].magic);

		if (size >= length && !memcmp(bytes, codecs[codec].magic, length))
			return (enum codec)codec;
	}
	return size >= CODEC_MAGIC_BYTES && is_skippable_magic(load_le32(bytes)) ? CODEC_ZSTD
										 : CODEC_NONE;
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
