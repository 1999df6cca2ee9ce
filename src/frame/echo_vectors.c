/* SPDX-License-Identifier: MIT */
/* Echoing the commonest frames with vector instructions. The results equal fastpkt_echo()'s. */
#include "frame/echo.h"

#ifdef __x86_64__
#include <immintrin.h>

#define WITH_AVX2 __attribute__((target("avx2")))

enum {
	AT_IP = ETHERNET_LEN,
	AT_UDP = AT_IP + IPV4_LEN,
	AT_SOURCE = AT_IP + IPV4_SOURCE,
	AT_DESTINATION = AT_SOURCE + IPV4_ADDRESS_LEN,
};

/* A frame is usual if each of its first bytes, under the mask, is at most span above lowest. */
static const struct {
	/* Outside a function with AVX, gcc gives __m256i an alignment of only 16 bytes. */
	_Alignas(sizeof(__m256i)) uint8_t mask[sizeof(__m256i)];
	uint8_t lowest[sizeof(__m256i)];
	uint8_t span[sizeof(__m256i)];
} usual = {
	.mask = { [0] = MAC_IS_GROUP,
		  [MAC_LEN] = MAC_IS_GROUP,
		  [ETHERNET_TYPE] = UINT8_MAX,
		  [ETHERNET_TYPE + 1] = UINT8_MAX,
		  [AT_IP] = UINT8_MAX,
		  [AT_IP + IPV4_FRAGMENT] = IPV4_IS_FRAGMENT >> 8,
		  [AT_IP + IPV4_FRAGMENT + 1] = UINT8_MAX,
		  [AT_IP + IPV4_TTL] = UINT8_MAX,
		  [AT_IP + IPV4_PROTOCOL] = UINT8_MAX,
		  [AT_SOURCE] = UINT8_MAX,
		  [AT_DESTINATION] = UINT8_MAX },
	.lowest = { [ETHERNET_TYPE] = TYPE_IPV4 >> 8,
		    [AT_IP] = IPV4_WITHOUT_OPTIONS,
		    [AT_IP + IPV4_TTL] = 2,
		    [AT_IP + IPV4_PROTOCOL] = NEXT_UDP,
		    [AT_SOURCE] = 1 },
	.span = { [AT_IP + IPV4_TTL] = UINT8_MAX - 2,
		  [AT_SOURCE] = IPV4_FIRST_GROUP - 2,
		  [AT_DESTINATION] = IPV4_FIRST_GROUP - 1 },
};

WITH_AVX2 ALWAYS_INLINE bool has_usual_headers(const uint8_t *frame)
{
	__m256i bytes = _mm256_loadu_si256((const __m256i *)frame) & *(const __m256i *)usual.mask;
	__m256i excess = _mm256_subs_epu8(_mm256_sub_epi8(bytes, *(const __m256i *)usual.lowest),
					  *(const __m256i *)usual.span);

	return _mm256_testz_si256(excess, excess);
}

/*
 * An unfinished checksum equals the pseudo-header's sum, modulo 65,535. So adding its complement
 * gives a multiple of 65,535, which the compiler tests with one multiplication.
 */
ALWAYS_INLINE bool checksum_may_be_unfinished(const uint8_t *frame)
{
	uint64_t sum = (uint64_t)load32(frame + AT_SOURCE) + load32(frame + AT_DESTINATION) +
		       (load32(frame + AT_UDP + UDP_TOTAL_LEN) ^ 0xffff0000) + htobe16(NEXT_UDP);

	return sum % UINT16_MAX == 0;
}

/* The 16 bytes from the TTL on are the TTL, the protocol, the checksum, addresses and ports. */
WITH_AVX2 ALWAYS_INLINE void turn(uint8_t *frame)
{
	const __m128i swap_macs =
		_mm_setr_epi8(6, 7, 8, 9, 10, 11, 0, 1, 2, 3, 4, 5, 12, 13, 14, 15);
	const __m128i swap_ends =
		_mm_setr_epi8(0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 14, 15, 12, 13);
	/* As the TTL falls by one, the checksum's first byte rises by one (RFC 1624). */
	const __m128i one_hop = _mm_setr_epi16(-1, 1, 0, 0, 0, 0, 0, 0);
	const __m128i highest_without_carry = _mm_setr_epi16(-1, -3, -1, -1, -1, -1, -1, -1);
	__m128i *macs = (__m128i *)frame, *ends = (__m128i *)(frame + AT_IP + IPV4_TTL);
	__m128i words = _mm_shuffle_epi8(_mm_loadu_si128(ends), swap_ends);
	__m128i carry = _mm_min_epu16(_mm_subs_epu16(words, highest_without_carry), one_hop);

	_mm_storeu_si128(macs, _mm_shuffle_epi8(_mm_loadu_si128(macs), swap_macs));
	_mm_storeu_si128(ends, _mm_add_epi16(_mm_add_epi16(words, one_hop), carry));
}

WITH_AVX2 ALWAYS_INLINE bool echo_if_usual(const struct fastpkt_frame *frame, uint32_t len_span)
{
	if (unlikely(frame->len - MIN_FRAME_LEN > len_span || !has_usual_headers(frame->data) ||
		     checksum_may_be_unfinished(frame->data)))
		return false;
	turn(frame->data);
	return true;
}

/* Frames a chunk apart share one set of the L1 cache, where a prefetch evicts pending writes. */
WITH_AVX2 static size_t echo_with_avx2(const struct fastpkt_frame *frames, size_t count,
				       uint32_t len_span)
{
	size_t done = 0;

	while (done < count && likely(echo_if_usual(&frames[done], len_span)))
		done++;
	return done;
}
#endif

unsigned int fastpkt_echo_usual(const struct fastpkt_frame *frames, unsigned int count,
				uint32_t max_len)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2") && max_len >= MIN_FRAME_LEN)
		return (unsigned int)echo_with_avx2(frames, count, max_len - MIN_FRAME_LEN);
#endif
	return 0;
}
