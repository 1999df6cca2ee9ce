/* SPDX-License-Identifier: MIT */
#include "decompressor.h"
#include "base/byte_order.h"

#include <lz4frame.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define ZSTD_BLOCK_HEADER 3U
#define LZ4_BLOCK_HEADER 4U
#define LZ4_CHECKSUM_BYTES 4U

struct room {
	uint8_t *next;
	size_t left;
};

static void take(struct decompressor *decompressor, size_t size)
{
	decompressor->next += size;
	decompressor->left -= size;
	decompressor->taken += size;
}

static void note_damage(struct decompressor *decompressor, const char *reason)
{
	decompressor->fault = FRAME_IS_DAMAGED;
	decompressor->reason = reason;
}

/* The three step functions return how many of the bytes they took. */
static size_t step_gzip(struct decompressor *decompressor, const uint8_t *bytes, size_t size,
			struct room *room)
{
	z_stream *stream = decompressor->gzip;
	int status;

	stream->next_in = bytes;
	stream->avail_in = (uInt)size;
	stream->next_out = room->next;
	stream->avail_out = (uInt)room->left;
	status = inflate(stream, Z_SYNC_FLUSH);
	*room = (struct room){ stream->next_out, stream->avail_out };
	if (status == Z_STREAM_END)
		decompressor->place = BETWEEN_FRAMES;
	else if (status == Z_MEM_ERROR)
		decompressor->fault = FRAME_NEEDS_MEMORY;
	else if (status != Z_OK && status != Z_BUF_ERROR)
		note_damage(decompressor, stream->msg ? stream->msg : "cannot inflate");
	return size - stream->avail_in;
}

static void note_progress(struct decompressor *decompressor, size_t wanted, struct room *room,
			  size_t made)
{
	room->next += made;
	room->left -= made;
	decompressor->wanted = wanted;
	if (!wanted)
		decompressor->place = BETWEEN_FRAMES;
}

static size_t step_zstd(struct decompressor *decompressor, const uint8_t *bytes, size_t size,
			struct room *room)
{
	ZSTD_inBuffer in = { bytes, size, 0 };
	ZSTD_outBuffer out = { room->next, room->left, 0 };
	size_t result = ZSTD_decompressStream(decompressor->zstd, &out, &in);

	switch (ZSTD_getErrorCode(result)) {
	case ZSTD_error_no_error:
		note_progress(decompressor, result, room, out.pos);
		break;
	case ZSTD_error_frameParameter_windowTooLarge:
		decompressor->fault = FRAME_WINDOW_TOO_LARGE;
		break;
	case ZSTD_error_dictionary_wrong:
		decompressor->fault = FRAME_NEEDS_DICTIONARY;
		break;
	case ZSTD_error_memory_allocation:
		decompressor->fault = FRAME_NEEDS_MEMORY;
		break;
	default:
		note_damage(decompressor, ZSTD_getErrorName(result));
	}
	return in.pos;
}

static size_t step_lz4(struct decompressor *decompressor, const uint8_t *bytes, size_t size,
		       struct room *room)
{
	size_t made = room->left;
	size_t result = LZ4F_decompress(decompressor->lz4, room->next, &made, bytes, &size, NULL);

	if (!LZ4F_isError(result))
		note_progress(decompressor, result, room, made);
	else if (strstr(LZ4F_getErrorName(result), "allocation"))
		decompressor->fault = FRAME_NEEDS_MEMORY;
	else
		note_damage(decompressor, LZ4F_getErrorName(result));
	return size;
}

static size_t step(struct decompressor *decompressor, const uint8_t *bytes, size_t size,
		   struct room *room)
{
	if (decompressor->codec == CODEC_GZIP)
		return step_gzip(decompressor, bytes, size, room);
	if (decompressor->codec == CODEC_ZSTD)
		return step_zstd(decompressor, bytes, size, room);
	return step_lz4(decompressor, bytes, size, room);
}

static bool prepare_gzip(struct decompressor *decompressor)
{
	if (decompressor->gzip)
		return inflateReset(decompressor->gzip) == Z_OK;
	decompressor->gzip = calloc(1, sizeof(*decompressor->gzip));
	return decompressor->gzip && inflateInit2(decompressor->gzip, GZIP_WINDOW) == Z_OK;
}

static bool prepare_zstd(struct decompressor *decompressor)
{
	if (decompressor->zstd)
		return true;
	decompressor->zstd = ZSTD_createDCtx();
	return decompressor->zstd &&
	       !ZSTD_isError(ZSTD_DCtx_setParameter(decompressor->zstd, ZSTD_d_windowLogMax,
						    MAX_WINDOW_BITS));
}

static bool prepare(struct decompressor *decompressor)
{
	if (decompressor->codec == CODEC_GZIP)
		return prepare_gzip(decompressor);
	if (decompressor->codec == CODEC_ZSTD)
		return prepare_zstd(decompressor);
	return decompressor->lz4 ||
	       !LZ4F_isError(LZ4F_createDecompressionContext(&decompressor->lz4, LZ4F_VERSION));
}

static void enter_frame(struct decompressor *decompressor, enum codec codec, struct room *room)
{
	decompressor->codec = codec;
	decompressor->place = IN_FRAME;
	if (prepare(decompressor))
		step(decompressor, decompressor->start, decompressor->start_size, room);
	else
		decompressor->fault = FRAME_NEEDS_MEMORY;
}

static void take_start_byte(struct decompressor *decompressor, struct room *room)
{
	const uint8_t *start = decompressor->start;
	size_t size = ++decompressor->start_size;
	enum codec codec;

	decompressor->start[size - 1] = *decompressor->next;
	take(decompressor, 1);
	codec = fastpkt_codec_by_contents(start, size);
	if (size == SKIPPABLE_HEADER_BYTES) {
		decompressor->wanted = load_le32(start + CODEC_MAGIC_BYTES);
		decompressor->place = decompressor->wanted ? IN_SKIPPABLE_FRAME : BETWEEN_FRAMES;
	} else if (size >= CODEC_MAGIC_BYTES && is_skippable_magic(load_le32(start))) {
		return;
	} else if (codec) {
		enter_frame(decompressor, codec, room);
	} else if (size == CODEC_MAGIC_BYTES) {
		decompressor->fault = FRAME_IS_UNKNOWN;
	}
}

static void skip_padding(struct decompressor *decompressor)
{
	while (decompressor->left && !*decompressor->next)
		take(decompressor, 1);
	if (decompressor->left) {
		decompressor->place = IN_FRAME_START;
		decompressor->start_size = 0;
	}
}

static void skip_frame(struct decompressor *decompressor)
{
	size_t size = MIN(decompressor->wanted, decompressor->left);

	take(decompressor, size);
	decompressor->wanted -= size;
	if (!decompressor->wanted)
		decompressor->place = BETWEEN_FRAMES;
}

/* What zstd and lz4 want includes the next block's header, if there is one. */
static size_t rest_of_block(const struct decompressor *decompressor)
{
	return subtract_or_zero(decompressor->wanted, decompressor->codec == CODEC_ZSTD
							      ? ZSTD_BLOCK_HEADER
							      : LZ4_BLOCK_HEADER);
}

/*
 * A call to libzstd or liblz4 that fails does not say what it wrote before that. So a call gets no
 * more than the rest of one block, without the next header, and nothing while output is pending.
 */
static size_t next_portion(const struct decompressor *decompressor)
{
	if (decompressor->codec == CODEC_GZIP)
		return decompressor->left;
	if (decompressor->may_have_output)
		return 0;
	return MIN(decompressor->left, rest_of_block(decompressor) ?: decompressor->wanted);
}

static void continue_frame(struct decompressor *decompressor, struct room *room)
{
	take(decompressor,
	     step(decompressor, decompressor->next, next_portion(decompressor), room));
	decompressor->may_have_output = !room->left && decompressor->place == IN_FRAME;
}

size_t fastpkt_decompressor_run(struct decompressor *decompressor, uint8_t *to, size_t size)
{
	struct room room = { to, size };

	while (room.left && !decompressor->fault &&
	       (decompressor->left || decompressor->may_have_output)) {
		if (decompressor->place == IN_FRAME)
			continue_frame(decompressor, &room);
		else if (decompressor->place == BETWEEN_FRAMES)
			skip_padding(decompressor);
		else if (decompressor->place == IN_FRAME_START)
			take_start_byte(decompressor, &room);
		else
			skip_frame(decompressor);
	}
	return size - room.left;
}

/* The zeros count only if they complete the member's checksum, and give no more data. */
static uint64_t own_zeros_of_gzip(z_stream *stream, uint64_t zeros)
{
	static const uint8_t trailer[FEW_ZEROS];
	z_stream trial;
	uint8_t none;
	int status;

	if (inflateCopy(&trial, stream) != Z_OK)
		return 0;
	trial.next_in = trailer;
	trial.avail_in = (uInt)MIN(zeros, sizeof(trailer));
	trial.next_out = &none;
	trial.avail_out = 0;
	status = inflate(&trial, Z_SYNC_FLUSH);
	inflateEnd(&trial);
	return status == Z_STREAM_END ? (uint64_t)(trial.next_in - trailer) : 0;
}

static bool has_block_checksums(const struct decompressor *decompressor)
{
	LZ4F_frameInfo_t frame;
	size_t none = 0;

	return decompressor->codec == CODEC_LZ4 &&
	       !LZ4F_isError(LZ4F_getFrameInfo(decompressor->lz4, &frame, NULL, &none)) &&
	       frame.blockChecksumFlag;
}

static uint64_t own_zeros_of_block(const struct decompressor *decompressor, uint64_t zeros)
{
	size_t wanted = decompressor->wanted, rest = rest_of_block(decompressor);

	/* Zeros do no harm in a header or a checksum. */
	if (!rest)
		return MIN(zeros, wanted);
	if (has_block_checksums(decompressor))
		return rest < LZ4_CHECKSUM_BYTES ? MIN(zeros, wanted) : 0;
	/* A block may end in a packet's own zeros. Then the file ends just where it should. */
	return zeros == wanted || (zeros >= rest && zeros <= MIN(wanted, FEW_ZEROS)) ? zeros : 0;
}

uint64_t fastpkt_decompressor_own_zeros(struct decompressor *decompressor, uint64_t zeros)
{
	if (decompressor->place == IN_SKIPPABLE_FRAME)
		return MIN(zeros, decompressor->wanted);
	if (decompressor->place == IN_FRAME_START)
		return decompressor->start_size >= CODEC_MAGIC_BYTES ? zeros : 0;
	if (decompressor->place != IN_FRAME)
		return 0;
	if (decompressor->codec == CODEC_GZIP)
		return own_zeros_of_gzip(decompressor->gzip, zeros);
	return own_zeros_of_block(decompressor, zeros);
}

void fastpkt_decompressor_free(struct decompressor *decompressor)
{
	if (decompressor->gzip)
		inflateEnd(decompressor->gzip);
	free(decompressor->gzip);
	ZSTD_freeDCtx(decompressor->zstd);
	LZ4F_freeDecompressionContext(decompressor->lz4);
}
