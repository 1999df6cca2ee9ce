/* SPDX-License-Identifier: MIT */
/* The 64-bit FNV-1a hash of a host's id. The lock file depends on it, so it must never change. */
#pragma once

#include <stdint.h>

#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

static inline uint64_t hash_of_id(const char *id)
{
	uint64_t hash = FNV_BASIS;

	for (; *id; id++)
		hash = (hash ^ (uint8_t)*id) * FNV_PRIME;
	return hash;
}
