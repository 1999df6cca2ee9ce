/* SPDX-License-Identifier: MIT */
#include "compressor.h"
#include "base/byte_order.h"

#include <lz4frame.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#define GZIP_MEMORY_LEVEL 8
#define ZSTD_FILE_LEVEL 1
/* The frame's layout is in RFC 8878, section 3.1.1. */
#define ZSTD_DESCRIPTOR_AT 4
#define ZSTD_HAS_CHECKSUM 0x04U
#define ZSTD_EMPTY_LAST_BLOCK 1U
#define ZSTD_BLOCK_HEADER 3U
#define ZSTD_CHECKSUM_BYTES 4U
#define LZ4_END_MARK_BYTES 4U
/* Every codec stores what it cannot compress, and adds far less than this. */
#define GROWTH_DIVISOR 128U
#define FRAMING_BYTES 256U

struct compressor {
	enum codec codec;
	bool has_begun;
	z_stream gzip;
	ZSTD_CCtx *zstd;
	/* libzstd gives a frame's checksum only by ending the frame for good. */
	XXH64_state_t *zstd_checksum;
	LZ4F_cctx *lz4;
};

/* Checksums of blocks need no place in the trailer, and find damage where it is. */
static const LZ4F_preferences_t lz4_preferences = {
	.frameInfo = { .blockSizeID = LZ4F_max256KB,
		       .blockMode = LZ4F_blockIndependent,
		       .blockChecksumFlag = LZ4F_blockChecksumEnabled },
	.autoFlush = 1,
};

static bool set_up(struct compressor *compressor)
{
	switch (compressor->codec) {
	case CODEC_ZSTD:
		compressor->zstd = ZSTD_createCCtx();
		compressor->zstd_checksum = XXH64_createState();
		return compressor->zstd && compressor->zstd_checksum &&
		       !ZSTD_isError(ZSTD_CCtx_setParameter(
			       compressor->zstd, ZSTD_c_compressionLevel, ZSTD_FILE_LEVEL));
	case CODEC_LZ4:
		return !LZ4F_isError(LZ4F_createCompressionContext(&compressor->lz4, LZ4F_VERSION));
	default:
		return deflateInit2(&compressor->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW,
				    GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK;
	}
}

struct compressor *fastpkt_compressor_new(enum codec codec)
{
	struct compressor *compressor = calloc(1, sizeof(*compressor));

	if (!compressor)
		return NULL;
	compressor->codec = codec;
	if (set_up(compressor))
		return compressor;
	fastpkt_compressor_free(compressor);
	return NULL;
}

void fastpkt_compressor_free(struct compressor *compressor)
{
	if (!compressor)
		return;
	deflateEnd(&compressor->gzip);
	ZSTD_freeCCtx(compressor->zstd);
	XXH64_freeState(compressor->zstd_checksum);
	LZ4F_freeCompressionContext(compressor->lz4);
	free(compressor);
}

void fastpkt_compressor_restart(struct compressor *compressor)
{
	compressor->has_begun = false;
}

size_t fastpkt_compressor_bound(size_t size)
{
	return size + size / GROWTH_DIVISOR + FRAMING_BYTES;
}

static size_t chunk_room(size_t size)
{
	return fastpkt_compressor_bound(size) - MAX_TRAILER_BYTES;
}

static ssize_t pack_gzip(z_stream *stream, const uint8_t *records, size_t size, uint8_t *packed)
{
	deflateReset(stream);
	stream->next_in = records;
	stream->avail_in = (uInt)size;
	stream->next_out = packed;
	stream->avail_out = (uInt)chunk_room(size);
	return deflate(stream, Z_FINISH) == Z_STREAM_END ? stream->next_out - packed : -ENOMEM;
}

static ssize_t pack_zstd(struct compressor *compressor, const uint8_t *records, size_t size,
			 uint8_t *packed, struct trailer *trailer)
{
	ZSTD_inBuffer in = { records, size, 0 };
	ZSTD_outBuffer out = { packed, chunk_room(size), 0 };

	if (!compressor->has_begun) {
		ZSTD_CCtx_reset(compressor->zstd, ZSTD_reset_session_only);
		XXH64_reset(compressor->zstd_checksum, 0);
	}
	if (ZSTD_compressStream2(compressor->zstd, &out, &in, ZSTD_e_flush))
		return -ENOMEM;
	if (!compressor->has_begun)
		packed[ZSTD_DESCRIPTOR_AT] |= ZSTD_HAS_CHECKSUM;
	XXH64_update(compressor->zstd_checksum, records, size);
	trailer->bytes[0] = ZSTD_EMPTY_LAST_BLOCK;
	store_le32(trailer->bytes + ZSTD_BLOCK_HEADER,
		   (uint32_t)XXH64_digest(compressor->zstd_checksum));
	trailer->size = ZSTD_BLOCK_HEADER + ZSTD_CHECKSUM_BYTES;
	return (ssize_t)out.pos;
}

static ssize_t pack_lz4(struct compressor *compressor, const uint8_t *records, size_t size,
			uint8_t *packed, struct trailer *trailer)
{
	size_t room = chunk_room(size), header = 0, blocks;

	if (!compressor->has_begun)
		header = LZ4F_compressBegin(compressor->lz4, packed, room, &lz4_preferences);
	if (LZ4F_isError(header))
		return -ENOMEM;
	blocks = LZ4F_compressUpdate(compressor->lz4, packed + header, room - header, records, size,
				     NULL);
	trailer->size = LZ4_END_MARK_BYTES;
	return LZ4F_isError(blocks) ? -ENOMEM : (ssize_t)(header + blocks);
}

ssize_t fastpkt_compressor_pack(struct compressor *compressor, const uint8_t *records, size_t size,
				uint8_t *packed, struct trailer *trailer)
{
	struct trailer next = { 0 };
	ssize_t chunk;

	/* Without a byte to flush, libzstd would not even begin its frame. */
	if (!size && !compressor->has_begun)
		chunk = 0;
	else if (compressor->codec == CODEC_ZSTD)
		chunk = pack_zstd(compressor, records, size, packed, &next);
	else if (compressor->codec == CODEC_LZ4)
		chunk = pack_lz4(compressor, records, size, packed, &next);
	else
		chunk = pack_gzip(&compressor->gzip, records, size, packed);
	if (chunk < 0)
		return chunk;
	compressor->has_begun |= chunk > 0;
	memcpy(packed + chunk, next.bytes, next.size);
	*trailer = next;
	return chunk;
}
