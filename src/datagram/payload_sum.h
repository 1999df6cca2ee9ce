/* SPDX-License-Identifier: MIT */
/* The ones' complement sum of a payload, 64 bits at a time. */
#pragma once

#include "frame/sums.h"

/* From this length on, vector instructions are worth a call. */
#define LONG_PAYLOAD 96U

ALWAYS_INLINE uint64_t sum_add64(uint64_t a, uint64_t b)
{
	uint64_t sum;
	bool carry = __builtin_add_overflow(a, b, &sum);

	return sum + carry;
}

ALWAYS_INLINE uint16_t sum_fold(uint64_t sum)
{
	return sum_fold32(sum_fold64(sum));
}

/* Whether words that include their checksum add up. The compiler needs one multiplication. */
ALWAYS_INLINE bool sum_is_zero(uint64_t sum)
{
	return sum % UINT16_MAX == 0;
}

/*
 * Adds the bytes to sum. The last bytes are read as the end of a whole word, so the 8 bytes before
 * data must be readable. A UDP header is there.
 */
ALWAYS_INLINE uint64_t short_payload_sum(uint64_t sum, const uint8_t *data, size_t len)
{
	const uint8_t *words_end = data + (len & -sizeof(sum));
	uint64_t tail = load_le64(data + len - sizeof(sum)) >> 8 >> ((len * 8 ^ 56) & 63);

	for (ptrdiff_t at = data - words_end; at; at += (ptrdiff_t)sizeof(sum))
		sum = sum_add64(sum, load64(words_end + at));
	return sum_add64(sum, htole64(tail));
}

/* These do the same for up to 64 KiB. The first uses the best instructions of this CPU. */
uint64_t fastpkt_long_payload_sum(uint64_t sum, const uint8_t *data, size_t len);
uint64_t fastpkt_long_payload_sum_portably(uint64_t sum, const uint8_t *data, size_t len);

ALWAYS_INLINE uint64_t payload_sum(uint64_t sum, const uint8_t *data, size_t len)
{
	return len < LONG_PAYLOAD ? short_payload_sum(sum, data, len)
				  : fastpkt_long_payload_sum(sum, data, len);
}
