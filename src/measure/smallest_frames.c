/* SPDX-License-Identifier: MIT */
/*
 * Verifying 64-byte frames of UDP over untagged IPv4. They leave the least time, so they get loops
 * with no call. Whatever these loops leave is judged by verifier.c.
 */
#include "measure/tracks.h"

enum {
	AT_IP = ETHERNET_LEN,
	AT_UDP = AT_IP + IPV4_LEN,
	AT_PAYLOAD = AT_UDP + UDP_LEN,
	PAYLOAD_LEN = MIN_FRAME_LEN - AT_PAYLOAD,
};

/* It takes three loads. find_udp() would agree. */
ALWAYS_INLINE bool is_smallest(const struct fastpkt_frame *frame)
{
	const uint32_t type_and_version = TYPE_IPV4 << 16 | IPV4_WITHOUT_OPTIONS << 8;
	const uint32_t fragment_and_protocol = (uint32_t)IPV4_IS_FRAGMENT << 16 | 0xff;
	const uint8_t *data = frame->data;

	return frame->len == MIN_FRAME_LEN &&
	       (load32(data + ETHERNET_TYPE) & htobe32(~0xffU)) == htobe32(type_and_version) &&
	       (load32(data + AT_IP + IPV4_FRAGMENT) & htobe32(fragment_and_protocol)) ==
		       htobe32(NEXT_UDP) &&
	       load16(data + AT_UDP + UDP_TOTAL_LEN) == htobe16(MIN_FRAME_LEN - AT_UDP);
}

const struct fastpkt_frame *fastpkt_take_smallest_portably(struct verifier *verifier,
							   const struct fastpkt_frame *frame,
							   const struct fastpkt_frame *end)
{
	for (; frame < end; frame++) {
		if (likely(end - frame > PREFETCH_DISTANCE))
			__builtin_prefetch(frame[PREFETCH_DISTANCE].data);
		if (unlikely(!is_smallest(frame) ||
			     !take_usual(verifier, frame->data + AT_UDP, PAYLOAD_LEN)))
			break;
	}
	return frame;
}

#ifdef __x86_64__
#include <immintrin.h>

#define WITH_AVX2 __attribute__((target("avx2,bmi2")))

/* One vector holds a frame's headers from the EtherType on. */
#define ONE_BYTE(at, value) [(at)-ETHERNET_TYPE] = (value)
#define TWO_BYTES(at, value) ONE_BYTE(at, (value) >> 8), ONE_BYTE((at) + 1, (value)&0xff)

/* Outside a function with AVX, gcc gives __m256i an alignment of only 16 bytes. */
static const _Alignas(sizeof(__m256i)) uint8_t header_values[sizeof(__m256i)] = {
	TWO_BYTES(ETHERNET_TYPE, TYPE_IPV4),
	ONE_BYTE(AT_IP, IPV4_WITHOUT_OPTIONS),
	TWO_BYTES(AT_IP + IPV4_TOTAL_LEN, MIN_FRAME_LEN - AT_IP),
	ONE_BYTE(AT_IP + IPV4_PROTOCOL, NEXT_UDP),
	TWO_BYTES(AT_UDP + UDP_TOTAL_LEN, MIN_FRAME_LEN - AT_UDP),
};

static const _Alignas(sizeof(__m256i)) uint8_t header_mask[sizeof(__m256i)] = {
	TWO_BYTES(ETHERNET_TYPE, UINT16_MAX),
	ONE_BYTE(AT_IP, UINT8_MAX),
	TWO_BYTES(AT_IP + IPV4_TOTAL_LEN, UINT16_MAX),
	TWO_BYTES(AT_IP + IPV4_FRAGMENT, IPV4_IS_FRAGMENT),
	ONE_BYTE(AT_IP + IPV4_PROTOCOL, UINT8_MAX),
	TWO_BYTES(AT_UDP + UDP_TOTAL_LEN, UINT16_MAX),
};

WITH_AVX2 ALWAYS_INLINE bool has_smallest_headers(const uint8_t *data)
{
	__m256i headers = _mm256_loadu_si256((const __m256i *)(data + ETHERNET_TYPE));

	return _mm256_testz_si256(headers ^ *(const __m256i *)header_values,
				  *(const __m256i *)header_mask);
}

/* No tunnel has room for a packet here, so stream_stamp_find() would find this stamp. */
_Static_assert((int)PAYLOAD_LEN == STREAM_STAMP_LEN, "a stream stamp fills the payload");

ALWAYS_INLINE bool take_stream_stamp(struct verifier *verifier, const uint8_t *stamp)
{
	uint64_t sequence = stream_stamp_sequence(stamp);
	struct track *track = verifier->hints[stream_stamp_id(stamp) % HINTS];
	uint64_t hash = track->hash_base + stream_stamp_hash(0, sequence, 0);

	if (unlikely(stream_signature_of(stamp) != track->stream_signature) ||
	    unlikely(load_le32(stamp + STREAM_STAMP_CHECK) != (uint32_t)(hash >> 32)) ||
	    !is_next_in_block(track, sequence))
		return false;
	advance_track(track, sequence);
	return true;
}

WITH_AVX2 ALWAYS_INLINE bool take_one(struct verifier *verifier, const struct fastpkt_frame *frame,
				      bool has_stream_stamp)
{
	if (unlikely(frame->len != MIN_FRAME_LEN) || unlikely(!has_smallest_headers(frame->data)))
		return false;
	return has_stream_stamp ? take_stream_stamp(verifier, frame->data + AT_PAYLOAD)
				: take_usual(verifier, frame->data + AT_UDP, PAYLOAD_LEN);
}

WITH_AVX2 ALWAYS_INLINE const struct fastpkt_frame *take_run(struct verifier *verifier,
							     const struct fastpkt_frame *frame,
							     const struct fastpkt_frame *end,
							     bool has_stream_stamp)
{
	const struct fastpkt_frame *last_ahead = end - MIN(end - frame, PREFETCH_DISTANCE);

	for (; frame < last_ahead; frame++) {
		__builtin_prefetch(frame[PREFETCH_DISTANCE].data);
		if (unlikely(!take_one(verifier, frame, has_stream_stamp)))
			return frame;
	}
	while (frame < end && likely(take_one(verifier, frame, has_stream_stamp)))
		frame++;
	return frame;
}

WITH_AVX2 static const struct fastpkt_frame *take_with_avx2(struct verifier *verifier,
							    const struct fastpkt_frame *frame,
							    const struct fastpkt_frame *end)
{
	return take_run(verifier, take_run(verifier, frame, end, false), end, true);
}
#endif

take_smallest_fn *fastpkt_fastest_take_smallest(void)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
		return take_with_avx2;
#endif
	return fastpkt_take_smallest_portably;
}
