/* SPDX-License-Identifier: MIT */
/* The checksum of a zstd frame. libzstd gives it only by ending the frame for good. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define XXH64_LANES 4
#define XXH64_STRIPE (XXH64_LANES * sizeof(uint64_t))

struct xxh64 {
	uint64_t lanes[XXH64_LANES];
	uint64_t size;
	uint8_t rest[XXH64_STRIPE]; /* the last size % XXH64_STRIPE bytes */
};

void fastpkt_xxh64_begin(struct xxh64 *hash);
void fastpkt_xxh64_add(struct xxh64 *hash, const uint8_t *bytes, size_t size);

/* The hash of the bytes so far, with the seed 0. More may be added afterwards. */
uint64_t fastpkt_xxh64_value(const struct xxh64 *hash);
