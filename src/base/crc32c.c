/* SPDX-License-Identifier: MIT */
#include "base/crc32c.h"
#include "base/byte_order.h"

#if defined(__x86_64__)
#include <nmmintrin.h>
#define WITH_INSTRUCTION __attribute__((target("sse4.2")))
#define HAS_INSTRUCTION __builtin_cpu_supports("sse4.2")
#define STEP_WORD _mm_crc32_u64
#elif defined(__aarch64__)
#include <arm_acle.h>
#include <sys/auxv.h>
#define WITH_INSTRUCTION __attribute__((target("+crc")))
#define HAS_INSTRUCTION (getauxval(AT_HWCAP) & HWCAP_CRC32)
#define STEP_WORD(crc, word) __crc32cd((uint32_t)(crc), word)
#endif

/* Polynomials are bit-reversed: the top bit is 1, and the next is x. */
#define POLYNOMIAL 0x82f63b78U
#define ONE 0x80000000U

/* Below this, joining three lanes costs more than they gain. */
#define LEAST_FOR_LANES 8192

static uint32_t times_x(uint32_t value)
{
	return value >> 1 ^ (value & 1 ? POLYNOMIAL : 0);
}

static uint32_t step_bytes(uint32_t crc, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		crc ^= bytes[i];
		for (int bit = 0; bit < 8; bit++)
			crc = times_x(crc);
	}
	return crc;
}

uint32_t fastpkt_crc32c_plain(const uint8_t *bytes, size_t size)
{
	return ~step_bytes(UINT32_MAX, bytes, size);
}

#ifdef HAS_INSTRUCTION
static uint32_t multiply(uint32_t a, uint32_t b)
{
	uint32_t product = 0;

	for (; a; a <<= 1, b = times_x(b))
		product ^= a & ONE ? b : 0;
	return product;
}

/* What this many bytes of zeros multiply a CRC by. */
static uint32_t shift_by(size_t size)
{
	uint32_t factor = ONE;

	for (uint32_t square = ONE >> 8; size; size >>= 1, square = multiply(square, square))
		if (size & 1)
			factor = multiply(factor, square);
	return factor;
}

/* The instruction takes three cycles, and can start in each. */
WITH_INSTRUCTION static uint32_t crc_in_lanes(const uint8_t *bytes, size_t size)
{
	size_t lane = size < LEAST_FOR_LANES ? 0 : size / 24 * 8, at;
	uint64_t a = UINT32_MAX, b = 0, c = 0;

#pragma GCC unroll 8
	for (at = 0; at < lane; at += 8) {
		a = STEP_WORD(a, load_le64(bytes + at));
		b = STEP_WORD(b, load_le64(bytes + lane + at));
		c = STEP_WORD(c, load_le64(bytes + 2 * lane + at));
	}
	if (lane) {
		uint32_t shift = shift_by(lane);

		a = multiply(multiply((uint32_t)a, shift) ^ (uint32_t)b, shift) ^ c;
	}
	for (at = 3 * lane; at + 8 <= size; at += 8)
		a = STEP_WORD(a, load_le64(bytes + at));
	return ~step_bytes((uint32_t)a, bytes + at, size - at);
}
#endif

uint32_t fastpkt_crc32c(const uint8_t *bytes, size_t size)
{
#ifdef HAS_INSTRUCTION
	if (HAS_INSTRUCTION)
		return crc_in_lanes(bytes, size);
#endif
	return fastpkt_crc32c_plain(bytes, size);
}
