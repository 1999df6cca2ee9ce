/* SPDX-License-Identifier: MIT */
/* A verifier's state, which its portable code and its vector code share. */
#pragma once

#include "frame/stamp.h"
#include "measure/sequence_table.h"
#include "measure/verifier.h"

/* Frames a chunk apart share one set of the L1 cache, so looking further ahead would evict. */
#define PREFETCH_DISTANCE 6

#define HINTS 4096

/* One sequence on this queue, and the block that holds its highest number. */
struct track {
	/*
	 * What an earlier stamp of this block had, so that the next one needs no working out. The
	 * signature of the other kind of stamp is 0.
	 */
	_Alignas(CACHE_LINE) uint64_t plain_signature;
	uint64_t stream_signature;
	uint64_t hash_base;

	uint64_t end; /* one above the highest */
	uint64_t block_end;
	uint64_t flush_from; /* the loss tracker has the part of seen below this number */
	uint64_t seen[BLOCK_WORDS];
};

/* Takes 64-byte frames while they are intact and in order. Returns where it stopped. */
typedef const struct fastpkt_frame *take_smallest_fn(struct verifier *verifier,
						     const struct fastpkt_frame *frame,
						     const struct fastpkt_frame *end);

struct verifier {
	uint64_t unstamped;
	_Alignas(CACHE_LINE) uint8_t pattern[STAMP_MAX_PATTERN_LEN];
	take_smallest_fn *take_smallest;
	struct loss_tracker *loss_tracker;
	uint32_t last_flushed; /* a slot, while a flush in steps is under way */
	/* By the low bits of a stamp's id: where it was last found. That saves the hash. */
	struct track *hints[HINTS];
	struct sequence_table table;
	struct verifier_counters streams[FASTPKT_MAX_STREAMS];
	struct track tracks[SEQUENCE_SLOTS];
};

take_smallest_fn fastpkt_take_smallest_portably;

/* The vector code if this CPU can run it, and otherwise the portable code. */
take_smallest_fn *fastpkt_fastest_take_smallest(void);

ALWAYS_INLINE uint64_t *word_of(uint64_t bits[BLOCK_WORDS], uint64_t sequence)
{
	return &bits[sequence / 64 % BLOCK_WORDS];
}

ALWAYS_INLINE uint64_t bit_of(uint64_t sequence)
{
	return 1ULL << sequence % 64;
}

/* No number fits the track of NO_SLOT, because its block is empty. */
ALWAYS_INLINE bool is_next_in_block(const struct track *track, uint64_t sequence)
{
	return likely(sequence >= track->end) && likely(sequence < track->block_end);
}

ALWAYS_INLINE void advance_track(struct track *track, uint64_t sequence)
{
	track->end = sequence + 1;
	*word_of(track->seen, sequence) |= bit_of(sequence);
}

/* The UDP length and the id, without the checksum that lies between them. */
ALWAYS_INLINE uint64_t plain_signature_of(const uint8_t *udp)
{
	return load64(udp + UDP_TOTAL_LEN) & htobe64(0xffff0000ffffffffULL);
}

/* The magic number, the id and the extent. */
ALWAYS_INLINE uint64_t stream_signature_of(const uint8_t *stamp)
{
	return load64(stamp);
}

/* memcmp() picks the CPU's widest vectors; the commonest frame is not worth the call. */
ALWAYS_INLINE bool pattern_is_intact(const struct verifier *verifier, const uint8_t *payload,
				     size_t payload_len)
{
	size_t len = payload_len - FASTPKT_STAMP_SIZE;

	if (len == sizeof(uint32_t))
		return load32(payload + STAMP_HEAD_LEN) == load32(verifier->pattern);
	return len <= sizeof(verifier->pattern) &&
	       !memcmp(payload + STAMP_HEAD_LEN, verifier->pattern, len);
}

ALWAYS_INLINE bool check_matches(const uint8_t *payload, size_t payload_len, uint64_t hash)
{
	return load32(payload + payload_len - STAMP_CHECK_LEN) == stamp_check(hash);
}

/*
 * Takes an intact frame with a plain stamp, if it is in order and like its sequence's last.
 * Its payload must be present, and long enough for a stamp.
 */
ALWAYS_INLINE bool take_usual(struct verifier *verifier, const uint8_t *udp, size_t payload_len)
{
	const uint8_t *payload = udp + UDP_LEN;
	uint64_t sequence = stamp_sequence(payload);
	struct track *track = verifier->hints[stamp_stream(payload) % HINTS];

	if (unlikely(plain_signature_of(udp) != track->plain_signature) ||
	    unlikely(!check_matches(payload, payload_len,
				    track->hash_base + stamp_hash(0, sequence, 0))) ||
	    !is_next_in_block(track, sequence) ||
	    unlikely(!pattern_is_intact(verifier, payload, payload_len)))
		return false;
	advance_track(track, sequence);
	return true;
}
