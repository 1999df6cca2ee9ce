/* SPDX-License-Identifier: MIT */
/* Compressing a batch's records, and agreeing on a codec. docs/stream-format.md specifies both. */
#pragma once

#include "ship/protocol.h"

#define CODEC_BIT(codec) (UINT64_C(1) << (codec))

/* What a collector announces in its welcome. */
#define READABLE_CODECS                                                                            \
	(CODEC_BIT(FASTPKT_BATCH_ZLIB) | CODEC_BIT(FASTPKT_BATCH_ZSTD) |                           \
	 CODEC_BIT(FASTPKT_BATCH_LZ4))

/* It starts as zeros, and keeps its memory from one batch to the next. */
struct batch_compressor {
	struct ZSTD_CCtx_s *zstd;
	void *zlib_workspace;
};

void fastpkt_batch_compressor_free(struct batch_compressor *compressor);

/*
 * As fastpkt_batch_compress(), with any codec. It also returns 0 for FASTPKT_BATCH_UNCOMPRESSED,
 * and when there is no memory.
 */
size_t fastpkt_batch_pack(struct batch_compressor *compressor, enum fastpkt_batch_codec codec,
			  const uint8_t *batch, uint8_t *packed);

/*
 * Unpacks the records of a compressed batch into the start of the workspace. Fails with -EBADMSG
 * unless they have the size that the header gives, with -EPROTONOSUPPORT, or with -ENOMEM.
 */
int fastpkt_batch_unpack(const uint8_t *batch, void *workspace, struct fastpkt_error *error);
