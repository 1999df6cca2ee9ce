/* SPDX-License-Identifier: MIT */
/* Recognising the start of a capture file in the middle of another one. */
#pragma once

#include "format.h"

/* Whether a pcap or pcapng file begins with these bytes. */
#define FILE_START_BYTES 16U
bool fastpkt_is_file_start(const uint8_t bytes[static FILE_START_BYTES]);

/*
 * Whether a compressed one does. Sound data that is too short to tell counts as one. Telling takes
 * zstd's first block, which is the most that any codec needs.
 */
#define COMPRESSED_START_BYTES ((size_t)129 << 10)
bool fastpkt_is_compressed_file_start(const uint8_t *bytes, size_t size);
