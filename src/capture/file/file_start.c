/* SPDX-License-Identifier: MIT */
#include "file_start.h"
#include "capture/compression/decompressor.h"

#define LEAST_HEADER_BYTES 10U
#define GZIP_START_BYTES 2048U
/* An lz4 frame's header, its first block's size, a token, and some bytes of a length. */
#define LZ4_FIRST_LITERAL_WITHIN 32U

/* A pcap header's fourth word is 0. A record has the packet's length there. */
static bool is_pcap_start(const uint8_t *bytes, bool swapped)
{
	return is_pcap_magic(load_ordered32(bytes, swapped)) &&
	       load_ordered16(bytes + 4, swapped) == PCAP_MAJOR &&
	       load_ordered16(bytes + 6, swapped) <= PCAP_MINOR &&
	       !load_ordered32(bytes + 12, swapped);
}

static bool is_pcapng_start(const uint8_t *bytes, bool swapped)
{
	return load_ordered32(bytes, swapped) == BLOCK_SECTION &&
	       load_ordered32(bytes + BLOCK_HEAD, swapped) == PCAPNG_MAGIC;
}

bool fastpkt_is_file_start(const uint8_t bytes[static FILE_START_BYTES])
{
	return is_pcap_start(bytes, false) || is_pcap_start(bytes, true) ||
	       is_pcapng_start(bytes, false) || is_pcapng_start(bytes, true);
}

/* A block may have 4 MiB, but it begins with the file's first bytes as they are. */
static bool is_lz4_file_start(const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at < LZ4_FIRST_LITERAL_WITHIN && at + sizeof(uint32_t) <= size; at++)
		if (is_capture_magic(bytes + at))
			return true;
	return false;
}

/* Packets often carry compressed data, so what it unpacks to decides. */
bool fastpkt_is_compressed_file_start(const uint8_t *bytes, size_t size)
{
	enum codec codec = fastpkt_codec_by_contents(bytes, size);
	struct decompressor decompressor = {
		.next = bytes,
		.left = MIN(size, codec == CODEC_GZIP ? GZIP_START_BYTES : COMPRESSED_START_BYTES),
	};
	uint8_t start[FILE_START_BYTES];
	size_t made;

	if (!codec || size < LEAST_HEADER_BYTES)
		return false;
	if (codec == CODEC_LZ4)
		return is_lz4_file_start(bytes, size);
	made = fastpkt_decompressor_run(&decompressor, start, sizeof(start));
	fastpkt_decompressor_free(&decompressor);
	if (made == sizeof(start))
		return fastpkt_is_file_start(start);
	return !decompressor.fault && decompressor.place == IN_FRAME;
}
