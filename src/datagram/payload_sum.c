/* SPDX-License-Identifier: MIT */
#include "datagram/payload_sum.h"

/*
 * Vectors have no carry flag. So each lane keeps the sum of its words, which wraps, and the sum of
 * their upper halves, which does not. The difference is the sum of the lower halves.
 */
#define DEFINE_VECTOR_SUM(name, vector_size_in_bytes)                                              \
	uint64_t name(uint64_t sum, const uint8_t *data, size_t len)                               \
	{                                                                                          \
		typedef uint64_t lanes __attribute__((vector_size(vector_size_in_bytes)));         \
		lanes whole = { 0 }, upper = { 0 }, first, second;                                 \
		uint64_t halves = 0;                                                               \
                                                                                                   \
		for (; len >= 2 * sizeof(lanes); len -= 2 * sizeof(lanes)) {                       \
			memcpy(&first, data, sizeof(lanes));                                       \
			memcpy(&second, data + sizeof(lanes), sizeof(lanes));                      \
			data += 2 * sizeof(lanes);                                                 \
			whole += first + second;                                                   \
			upper += (first >> 32) + (second >> 32);                                   \
		}                                                                                  \
		whole += upper - (upper << 32);                                                    \
		for (size_t i = 0; i < sizeof(lanes) / sizeof(halves); i++)                        \
			halves += whole[i];                                                        \
		return short_payload_sum(sum_add64(sum, halves), data, len);                       \
	}

DEFINE_VECTOR_SUM(fastpkt_long_payload_sum_portably, 16)

#ifdef __x86_64__
__attribute__((target("avx2"))) static DEFINE_VECTOR_SUM(sum_with_avx2, 32)
#endif

	uint64_t fastpkt_long_payload_sum(uint64_t sum, const uint8_t *data, size_t len)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2"))
		return sum_with_avx2(sum, data, len);
#endif
	return fastpkt_long_payload_sum_portably(sum, data, len);
}
