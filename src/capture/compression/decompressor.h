/* SPDX-License-Identifier: MIT */
/*
 * Decompresses any sequence of gzip members, zstd frames, lz4 frames and skippable frames, which
 * zeros may pad. "Frame" stands for all of these. It does no I/O, and takes its input in any
 * pieces.
 */
#pragma once

#include "codec.h"

/* The largest window of zstd: 128 MiB, which is what the zstd program accepts by default. */
#define MAX_WINDOW_BITS 27

/* The end of a frame with a checksum has fewer zeros than this, and a crash leaves more. */
#define FEW_ZEROS 32U

#define SKIPPABLE_HEADER_BYTES 8U

enum frame_place {
	BETWEEN_FRAMES,
	IN_FRAME_START, /* too little has come to tell what kind of frame it is */
	IN_FRAME,
	IN_SKIPPABLE_FRAME,
};

enum frame_fault {
	FRAME_IS_SOUND,
	FRAME_IS_DAMAGED,
	FRAME_IS_UNKNOWN, /* `start` has the bytes that begin no frame */
	FRAME_WINDOW_TOO_LARGE,
	FRAME_NEEDS_DICTIONARY,
	FRAME_NEEDS_MEMORY,
};

/* It starts as zeros. */
struct decompressor {
	/* The input that is yet to be taken, which the caller sets. */
	const uint8_t *next;
	size_t left;

	uint64_t taken;
	enum codec codec; /* of the latest frame that was not skippable */
	enum frame_place place;
	enum frame_fault fault; /* nothing is taken after one */
	const char *reason;	/* for FRAME_IS_DAMAGED, in the library's words */
	uint8_t start[SKIPPABLE_HEADER_BYTES];
	size_t start_size;

	size_t wanted;	      /* by zstd or lz4 for its next step, or by a skippable frame */
	bool may_have_output; /* the last step filled its room */
	struct z_stream_s *gzip;
	struct ZSTD_DCtx_s *zstd;
	struct LZ4F_dctx_s *lz4;
};

void fastpkt_decompressor_free(struct decompressor *decompressor);

/*
 * Returns how many bytes it wrote. Unless they fill the room or there is a fault, all the input has
 * been taken. Every block before a fault is written.
 */
size_t fastpkt_decompressor_run(struct decompressor *decompressor, uint8_t *to, size_t room);

/*
 * For input that ends inside a frame, apart from so many zeros. Returns how many of those belong to
 * the frame. Others are what a crash leaves, and would decompress to packets that never existed.
 */
uint64_t fastpkt_decompressor_own_zeros(struct decompressor *decompressor, uint64_t zeros);
