/* SPDX-License-Identifier: MIT */
#include "ship/compress.h"

#include <lz4.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* Lower levels leave out entropy coding, and their batches are larger than zlib's. */
#define ZSTD_BATCH_LEVEL 1
/* The table of matches then fits in the first-level cache. */
#define ZSTD_HASH_BITS 13

/* zlib takes its memory from the caller's workspace. */
struct arena {
	uint8_t *next;
	uint8_t *end;
};

static void *take(void *opaque, unsigned int items, unsigned int size)
{
	struct arena *arena = opaque;
	size_t bytes = roundup((size_t)items * size, _Alignof(max_align_t));

	if (bytes > (size_t)(arena->end - arena->next))
		return NULL;
	arena->next += bytes;
	return arena->next - bytes;
}

static void give_back(void *opaque, void *memory)
{
}

/* These three return the size of what they made, or 0 unless that is less than they were given. */
static size_t pack_zlib(void *workspace, const uint8_t *records, uint32_t size, uint8_t *packed)
{
	struct arena arena = { workspace, (uint8_t *)workspace + FASTPKT_BATCH_WORKSPACE_SIZE };
	z_stream stream = { .next_in = records,
			    .avail_in = size,
			    .next_out = packed,
			    .avail_out = size - 1,
			    .zalloc = take,
			    .zfree = give_back,
			    .opaque = &arena };

	if (deflateInit(&stream, Z_BEST_SPEED) != Z_OK ||
	    deflate(&stream, Z_FINISH) != Z_STREAM_END)
		return 0;
	return stream.total_out;
}

static size_t pack_zstd(ZSTD_CCtx *context, const uint8_t *records, uint32_t size, uint8_t *packed)
{
	size_t made;

	/* A batch that did not shrink has left its frame unfinished. */
	ZSTD_CCtx_reset(context, ZSTD_reset_session_only);
	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, ZSTD_BATCH_LEVEL);
	ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, ZSTD_HASH_BITS);
	made = ZSTD_compress2(context, packed, size - 1, records, size);
	return ZSTD_isError(made) ? 0 : made;
}

static size_t pack_lz4(const uint8_t *records, uint32_t size, uint8_t *packed)
{
	return (size_t)LZ4_compress_default((const char *)records, (char *)packed, (int)size,
					    (int)size - 1);
}

static size_t pack_records(struct batch_compressor *compressor, enum fastpkt_batch_codec codec,
			   const uint8_t *records, uint32_t size, uint8_t *packed)
{
	switch (codec) {
	case FASTPKT_BATCH_ZLIB:
		if (!compressor->zlib_workspace)
			compressor->zlib_workspace = malloc(FASTPKT_BATCH_WORKSPACE_SIZE);
		return compressor->zlib_workspace
			       ? pack_zlib(compressor->zlib_workspace, records, size, packed)
			       : 0;
	case FASTPKT_BATCH_ZSTD:
		if (!compressor->zstd)
			compressor->zstd = ZSTD_createCCtx();
		return compressor->zstd ? pack_zstd(compressor->zstd, records, size, packed) : 0;
	case FASTPKT_BATCH_LZ4:
		return pack_lz4(records, size, packed);
	default:
		return 0;
	}
}

size_t fastpkt_batch_pack(struct batch_compressor *compressor, enum fastpkt_batch_codec codec,
			  const uint8_t *batch, uint8_t *packed)
{
	uint32_t records = load_le32(batch + AT_RECORDS_SIZE);
	uint32_t header = load_le32(batch + AT_SIZE) - records;
	bool names_codec = codec != FASTPKT_BATCH_ZLIB;
	size_t size;

	if (!records || batch[AT_FLAGS] & FASTPKT_BATCH_COMPRESSED)
		return 0;
	size = pack_records(compressor, codec, batch + header, records, packed + header);
	if (!size)
		return 0;
	memcpy(packed, batch, header);
	packed[AT_FLAGS] |= FASTPKT_BATCH_COMPRESSED;
	packed[AT_CODEC] = names_codec ? (uint8_t)codec : 0;
	return fastpkt_message_seal(names_codec ? &fastpkt_batch_framing : &fastpkt_stream_framing,
				    packed, KIND_BATCH, header + size);
}

size_t fastpkt_batch_compress(const void *batch, void *packed, void *workspace)
{
	struct batch_compressor compressor = { .zlib_workspace = workspace };

	return fastpkt_batch_pack(&compressor, FASTPKT_BATCH_ZLIB, batch, packed);
}

void fastpkt_batch_compressor_free(struct batch_compressor *compressor)
{
	ZSTD_freeCCtx(compressor->zstd);
	free(compressor->zlib_workspace);
}

static int unpack_zlib(const uint8_t *packed, uint32_t packed_size, uint32_t size, void *workspace)
{
	struct arena arena = { (uint8_t *)workspace + FASTPKT_MAX_BATCH_SIZE,
			       (uint8_t *)workspace + FASTPKT_BATCH_WORKSPACE_SIZE };
	z_stream stream = { .next_in = packed,
			    .avail_in = packed_size,
			    .next_out = workspace,
			    .avail_out = size,
			    .zalloc = take,
			    .zfree = give_back,
			    .opaque = &arena };

	if (inflateInit(&stream) != Z_OK || inflate(&stream, Z_FINISH) != Z_STREAM_END)
		return -EBADMSG;
	return stream.avail_in || stream.avail_out ? -EBADMSG : 0;
}

/* libzstd allocates its own state, which is larger than the rest of the workspace. */
static int unpack_zstd(const uint8_t *packed, uint32_t packed_size, uint32_t size, void *workspace)
{
	size_t made;

	/* The magic number keeps a sender away from libzstd's decoders for obsolete formats. */
	if (packed_size < sizeof(uint32_t) || load_le32(packed) != ZSTD_MAGICNUMBER ||
	    ZSTD_findFrameCompressedSize(packed, packed_size) != packed_size)
		return -EBADMSG;
	made = ZSTD_decompress(workspace, size, packed, packed_size);
	if (ZSTD_getErrorCode(made) == ZSTD_error_memory_allocation)
		return -ENOMEM;
	return made == size ? 0 : -EBADMSG;
}

static int unpack_lz4(const uint8_t *packed, uint32_t packed_size, uint32_t size, void *workspace)
{
	int made;

	/* liblz4 skips a match with the offset 0, which must not show what was there before. */
	memset(workspace, 0, size);
	made = LZ4_decompress_safe((const char *)packed, workspace, (int)packed_size, (int)size);
	return made == (int)size ? 0 : -EBADMSG;
}

int fastpkt_batch_unpack(const uint8_t *batch, void *workspace, struct fastpkt_error *error)
{
	uint32_t header = (uint32_t)AT_NAMES + batch[AT_ID_LEN] + batch[AT_INTERFACE_LEN];
	uint32_t stored = load_le32(batch + AT_SIZE) - header;
	uint32_t size = load_le32(batch + AT_RECORDS_SIZE);
	int result;

	switch (batch[AT_CODEC] ?: FASTPKT_BATCH_ZLIB) {
	case FASTPKT_BATCH_ZLIB:
		result = unpack_zlib(batch + header, stored, size, workspace);
		break;
	case FASTPKT_BATCH_ZSTD:
		result = unpack_zstd(batch + header, stored, size, workspace);
		break;
	case FASTPKT_BATCH_LZ4:
		result = unpack_lz4(batch + header, stored, size, workspace);
		break;
	default:
		return FAIL(error, -EPROTONOSUPPORT,
			    "a batch has codec %u, which libfastpkt %s does not know: upgrade it",
			    batch[AT_CODEC], FASTPKT_VERSION);
	}
	if (result == -ENOMEM)
		return FAIL_NO_MEMORY(error);
	return result ? FAIL(error, result, "a batch's records are not what its header says") : 0;
}
