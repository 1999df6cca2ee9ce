/* SPDX-License-Identifier: MIT */
/* Unaligned loads and stores, and ones' complement sums. */
#pragma once

#include "base/base.h"

#include <endian.h>
#include <string.h>

#define DEFINE_ACCESSORS(bits)                                                                     \
	ALWAYS_INLINE uint##bits##_t load##bits(const uint8_t *at)                                 \
	{                                                                                          \
		uint##bits##_t value;                                                              \
		memcpy(&value, at, sizeof(value));                                                 \
		return value;                                                                      \
	}                                                                                          \
	ALWAYS_INLINE void store##bits(uint8_t *at, uint##bits##_t value)                          \
	{                                                                                          \
		memcpy(at, &value, sizeof(value));                                                 \
	}

DEFINE_ACCESSORS(16)
DEFINE_ACCESSORS(32)
DEFINE_ACCESSORS(64)

/*
 * A ones' complement sum does not depend on byte order, so words are added as they lie in memory
 * and the result is stored the same way. A sum is 0 only if all its words are.
 */
ALWAYS_INLINE uint16_t sum_add16(uint16_t a, uint16_t b)
{
	uint16_t sum;
	bool carry = __builtin_add_overflow(a, b, &sum);

	return (uint16_t)(sum + carry);
}

ALWAYS_INLINE uint32_t sum_add32(uint32_t a, uint32_t b)
{
	uint32_t sum;
	bool carry = __builtin_add_overflow(a, b, &sum);

	return sum + carry;
}

ALWAYS_INLINE uint32_t rotate_left32(uint32_t value, unsigned int bits)
{
	return value << (bits & 31) | value >> (-bits & 31);
}

ALWAYS_INLINE uint16_t sum_fold32(uint32_t sum)
{
	return (uint16_t)((sum + rotate_left32(sum, 16)) >> 16);
}

ALWAYS_INLINE uint32_t sum_fold64(uint64_t sum)
{
	return sum_add32((uint32_t)sum, (uint32_t)(sum >> 32));
}

uint16_t fastpkt_sum(const uint8_t *data, size_t len);
