/* SPDX-License-Identifier: MIT */
#include "measure/tracks.h"

#include <stdlib.h>

#define BODY_PREFETCH_DISTANCE 2
#define SLOTS_PER_FLUSH 32

struct verifier *fastpkt_verifier_open(struct loss_tracker *loss_tracker)
{
	struct verifier *verifier = fastpkt_alloc_lines(sizeof(*verifier));

	if (!verifier)
		return NULL;
	verifier->loss_tracker = loss_tracker;
	verifier->take_smallest = fastpkt_fastest_take_smallest();
	for (size_t i = 0; i < HINTS; i++)
		verifier->hints[i] = &verifier->tracks[NO_SLOT];
	stamp_write_pattern(verifier->pattern, sizeof(verifier->pattern));
	return verifier;
}

void fastpkt_verifier_close(struct verifier *verifier)
{
	free(verifier);
}

static void flush_track(struct verifier *verifier, uint32_t slot)
{
	struct track *track = &verifier->tracks[slot];
	uint64_t news[BLOCK_WORDS], first_word = track->flush_from / 64;
	size_t words;

	if (track->flush_from == track->end)
		return;
	words = (track->end - 1) / 64 + 1 - first_word;
	memcpy(news, &track->seen[first_word % BLOCK_WORDS], words * sizeof(*news));
	news[0] &= UINT64_MAX << track->flush_from % 64;
	track->flush_from = track->end;
	sequence_touch(&verifier->table, slot);
	fastpkt_loss_tracker_record(verifier->loss_tracker, verifier->table.entries[slot].key,
				    first_word, news, words);
}

void fastpkt_verifier_flush(struct verifier *verifier)
{
	for (uint32_t slot = 1; slot <= verifier->table.used; slot++)
		flush_track(verifier, slot);
}

bool fastpkt_verifier_flush_some(struct verifier *verifier)
{
	uint32_t last = MIN(verifier->last_flushed + SLOTS_PER_FLUSH, verifier->table.used);

	while (verifier->last_flushed < last)
		flush_track(verifier, ++verifier->last_flushed);
	if (last < verifier->table.used)
		return false;
	verifier->last_flushed = NO_SLOT;
	return true;
}

static uint32_t find_slot(struct verifier *verifier, uint64_t key)
{
	uint32_t slot = sequence_find(&verifier->table, key);

	if (slot != NO_SLOT)
		return slot;
	slot = sequence_spare_slot(&verifier->table);
	flush_track(verifier, slot);
	verifier->tracks[slot] = (struct track){ 0 };
	sequence_assign(&verifier->table, slot, key);
	return slot;
}

static struct verifier_counters *counters_of(struct verifier *verifier, uint64_t key)
{
	return &verifier->streams[stream_of_key(key)];
}

/* A frame below its track's highest has been overtaken, unless it has been here before. */
static void note_late(struct verifier *verifier, uint32_t slot, uint64_t sequence)
{
	uint64_t key = verifier->table.entries[slot].key, bit = bit_of(sequence);
	struct verifier_counters *counters = counters_of(verifier, key);
	struct track *track = &verifier->tracks[slot];

	if (sequence < track->block_end - BLOCK_FRAMES) {
		if (!fastpkt_loss_tracker_record(verifier->loss_tracker, key, sequence / 64, &bit,
						 1))
			counter_add(&counters->reordered, 1);
	} else if (*word_of(track->seen, sequence) & bit) {
		counter_add(&counters->duplicated, 1);
	} else {
		*word_of(track->seen, sequence) |= bit;
		/* From flush_from on, the frame that overtook this one makes a flush due. */
		if (sequence < track->flush_from)
			fastpkt_loss_tracker_record(verifier->loss_tracker, key, sequence / 64,
						    &bit, 1);
		counter_add(&counters->reordered, 1);
	}
}

/* Returns the sequence's track. */
static struct track *note_arrival(struct verifier *verifier, uint64_t key, uint64_t sequence)
{
	uint32_t slot = find_slot(verifier, key);
	struct track *track = &verifier->tracks[slot];

	verifier->hints[key % HINTS] = track;
	if (sequence < track->end) {
		note_late(verifier, slot, sequence);
		return track;
	}
	if (sequence >= track->block_end) {
		flush_track(verifier, slot);
		*track = (struct track){ .block_end = (sequence / BLOCK_FRAMES + 1) * BLOCK_FRAMES,
					 .flush_from = sequence };
	}
	advance_track(track, sequence);
	return track;
}

/* For a stream's frame whose number cannot be trusted. */
static void note_unnumbered(struct verifier *verifier, uint64_t key)
{
	counter_add(&counters_of(verifier, key)->unnumbered, 1);
	counter_add(&counters_of(verifier, key)->corrupt, 1);
}

/* A frame is too short for the hardware to see it as a stream and run ahead. */
ALWAYS_INLINE void prefetch_body(const struct fastpkt_frame *frame)
{
	for (size_t at = CACHE_LINE; at < frame->len; at += CACHE_LINE)
		__builtin_prefetch(frame->data + at);
}

ALWAYS_INLINE uint64_t key_of(const uint8_t *stamp)
{
	return KEY_OF_STREAM_STAMP | stream_stamp_id(stamp);
}

static NEVER_INLINE bool digest_matches(const uint8_t *body, size_t len)
{
	if (len < STREAM_STAMP_DIGEST_LEN)
		return false;
	len -= STREAM_STAMP_DIGEST_LEN;
	return stream_stamp_digest(body, len) == load_le32(body + len);
}

/* The bytes before a stream stamp, as far as it vouches for them. */
ALWAYS_INLINE bool body_is_intact(const struct verifier *verifier, const uint8_t *frame,
				  const uint8_t *stamp)
{
	uint16_t extent = stream_stamp_extent(stamp);
	size_t len = (size_t)(extent & STREAM_EXTENT_LEN_MASK) - STREAM_STAMP_LEN;

	if (extent == STREAM_STAMP_LEN)
		return true;
	if (unlikely(len > (size_t)(stamp - frame)))
		return false;
	if (extent & STREAM_EXTENT_HAS_DIGEST)
		return digest_matches(stamp - len, len);
	return len <= sizeof(verifier->pattern) && !memcmp(stamp - len, verifier->pattern, len);
}

/* Takes intact frames with stream stamps while they are in order. Returns where it stopped. */
static NEVER_INLINE const struct fastpkt_frame *take_streams(struct verifier *verifier,
							     const struct fastpkt_frame *frame,
							     const struct fastpkt_frame *end)
{
	for (; frame < end; frame++) {
		const uint8_t *stamp;
		struct track *track;
		uint64_t sequence;

		if (likely(end - frame > PREFETCH_DISTANCE)) {
			const struct fastpkt_frame *ahead = frame + PREFETCH_DISTANCE;

			__builtin_prefetch(ahead->data);
			__builtin_prefetch(ahead->data + ahead->len - 1);
			if (frame[BODY_PREFETCH_DISTANCE].len > 2 * CACHE_LINE)
				prefetch_body(frame + BODY_PREFETCH_DISTANCE);
		}
		stamp = stream_stamp_find(frame->data, frame->data + frame->len);
		if (unlikely(!stamp || !stream_stamp_is_sound(stamp)))
			break;
		track = &verifier->tracks[sequence_find(&verifier->table, key_of(stamp))];
		sequence = stream_stamp_sequence(stamp);
		if (unlikely(!is_next_in_block(track, sequence) ||
			     !body_is_intact(verifier, frame->data, stamp)))
			break;
		advance_track(track, sequence);
	}
	return frame;
}

/* For a stream stamp that is sound. */
static void note_stream_frame(struct verifier *verifier, const uint8_t *frame, const uint8_t *stamp)
{
	struct track *track;

	if (!stream_stamp_has_magic(stamp) || !body_is_intact(verifier, frame, stamp))
		counter_add(&counters_of(verifier, key_of(stamp))->corrupt, 1);
	track = note_arrival(verifier, key_of(stamp), stream_stamp_sequence(stamp));
	if (stream_stamp_has_magic(stamp) && stream_stamp_extent(stamp) == STREAM_STAMP_LEN) {
		track->stream_signature = stream_signature_of(stamp);
		track->hash_base = stream_stamp_hash(stream_stamp_id(stamp), 0, STREAM_STAMP_LEN);
	}
}

/* A damaged id may look like another stream's, but the check still fits the true one. */
static uint64_t key_that_fits_check(const struct verifier *verifier, const uint8_t *stamp)
{
	for (uint32_t slot = 1; slot <= verifier->table.used; slot++) {
		uint64_t key = verifier->table.entries[slot].key;

		if (key & KEY_OF_STREAM_STAMP && stream_stamp_check_for(stamp, (uint32_t)key) ==
							 load_le32(stamp + STREAM_STAMP_CHECK))
			return key;
	}
	return 0;
}

/* The sequence that a damaged stream stamp belongs to, or 0 if it may be no stamp at all. */
static uint64_t key_of_damaged(const struct verifier *verifier, const uint8_t *frame,
			       const uint8_t *stamp)
{
	bool has_magic = stream_stamp_has_magic(stamp);
	uint64_t key = has_magic ? key_that_fits_check(verifier, stamp) : 0;

	if (key)
		return key;
	/* The id of a sequence's first frame is not known yet, so what surrounds it must tell. */
	if (sequence_find(&verifier->table, key_of(stamp)) != NO_SLOT ||
	    (has_magic && body_is_intact(verifier, frame, stamp)))
		return key_of(stamp);
	return 0;
}

/* Returns false unless the UDP payload is a plain stamp with the right check. */
static bool take_plain(struct verifier *verifier, const uint8_t *udp, uint32_t len)
{
	const uint8_t *payload = udp + UDP_LEN;
	uint64_t sequence = stamp_sequence(payload);
	uint32_t id = stamp_stream(payload);
	struct track *track;

	if (!id || !check_matches(payload, len, stamp_hash(id, sequence, len)))
		return false;
	if (!pattern_is_intact(verifier, payload, len))
		counter_add(&counters_of(verifier, id)->corrupt, 1);
	track = note_arrival(verifier, id, sequence);
	track->plain_signature = plain_signature_of(udp);
	track->hash_base = stamp_hash(id, 0, len);
	return true;
}

/* Its id or its pattern shows whether a UDP payload ever was a plain stamp. */
static bool is_damaged_plain(const struct verifier *verifier, const uint8_t *payload, uint32_t len)
{
	uint32_t id = len >= sizeof(id) ? stamp_stream(payload) : 0;

	return (id && sequence_find(&verifier->table, id) != NO_SLOT) ||
	       (len >= FASTPKT_STAMP_SIZE + sizeof(uint32_t) &&
		pattern_is_intact(verifier, payload, len));
}

/* The length that a UDP header claims for its payload. The frame's own may include padding. */
ALWAYS_INLINE uint32_t payload_len_of(const uint8_t *udp)
{
	return load_be16(udp + UDP_TOTAL_LEN) - (uint32_t)UDP_LEN;
}

ALWAYS_INLINE uint32_t bytes_behind(const struct fastpkt_frame *frame, const uint8_t *udp)
{
	return frame->len - (uint32_t)(udp + UDP_LEN - frame->data);
}

/* Returns false unless the frame is of a stream, and its stream stamp is damaged. */
static bool take_damaged(struct verifier *verifier, const uint8_t *frame, const uint8_t *stamp)
{
	uint64_t key;

	/* The check does not cover the magic number. Alone, it is too short to vouch for a new id.
	 */
	if (stream_stamp_is_sound(stamp) && body_is_intact(verifier, frame, stamp)) {
		note_stream_frame(verifier, frame, stamp);
		return true;
	}
	key = key_of_damaged(verifier, frame, stamp);
	if (key)
		note_unnumbered(verifier, key);
	return key;
}

/* Judges any frame. Returns the next one to judge, after any that follow a stream stamp in order.
 */
static NEVER_INLINE const struct fastpkt_frame *check_unusual(struct verifier *verifier,
							      const struct fastpkt_frame *frame,
							      const struct fastpkt_frame *end)
{
	const uint8_t *data = frame->data, *udp = find_udp(data, data + frame->len);
	const uint8_t *stamp = stream_stamp_locate(data, data + frame->len, false);
	uint32_t len = udp ? payload_len_of(udp) : 0, present = udp ? bytes_behind(frame, udp) : 0;

	/* The stream stamp goes first, because its magic number makes a chance match far rarer. */
	if (stamp && stream_stamp_has_magic(stamp) && stream_stamp_is_sound(stamp)) {
		note_stream_frame(verifier, data, stamp);
		return take_streams(verifier, frame + 1, end);
	}
	if ((len <= present && len >= FASTPKT_STAMP_SIZE && take_plain(verifier, udp, len)) ||
	    (stamp && take_damaged(verifier, data, stamp)))
		return frame + 1;
	if (udp && is_damaged_plain(verifier, udp + UDP_LEN, MIN(len, present)))
		note_unnumbered(verifier, 0);
	else
		counter_add(&verifier->unstamped, 1);
	return frame + 1;
}

ALWAYS_INLINE bool take_any_usual(struct verifier *verifier, const struct fastpkt_frame *frame)
{
	const uint8_t *udp = find_udp(frame->data, frame->data + frame->len);
	uint32_t len = udp ? payload_len_of(udp) : 0;

	return len >= FASTPKT_STAMP_SIZE && len <= bytes_behind(frame, udp) &&
	       take_usual(verifier, udp, len);
}

/* For the rest of a burst, from a frame that take_smallest() has left. */
static NEVER_INLINE void check_rest(struct verifier *verifier, const struct fastpkt_frame *frame,
				    const struct fastpkt_frame *end)
{
	do {
		if (end - frame > BODY_PREFETCH_DISTANCE)
			prefetch_body(frame + BODY_PREFETCH_DISTANCE);
		frame = take_any_usual(verifier, frame) ? frame + 1
							: check_unusual(verifier, frame, end);
		if (frame < end && frame->len == MIN_FRAME_LEN)
			frame = verifier->take_smallest(verifier, frame, end);
	} while (frame < end);
}

void fastpkt_verifier_check(struct verifier *verifier, const struct fastpkt_frame *frames,
			    unsigned int count)
{
	const struct fastpkt_frame *end = frames + count;

	for (size_t i = 0; i < MIN(count, PREFETCH_DISTANCE); i++)
		__builtin_prefetch(frames[i].data);
	frames = verifier->take_smallest(verifier, frames, end);
	if (frames < end)
		check_rest(verifier, frames, end);
}

void fastpkt_verifier_add_stream(const struct verifier *verifier, uint32_t index,
				 struct verifier_counters *sum)
{
	const struct verifier_counters *counters = &verifier->streams[index];

	sum->reordered += counter_read(&counters->reordered);
	sum->duplicated += counter_read(&counters->duplicated);
	sum->unnumbered += counter_read(&counters->unnumbered);
	sum->corrupt += counter_read(&counters->corrupt);
}

void fastpkt_verifier_add_counters(const struct verifier *verifier, struct verifier_counters *sum)
{
	uint64_t unstamped = counter_read(&verifier->unstamped);

	for (uint32_t index = 0; index < FASTPKT_MAX_STREAMS; index++)
		fastpkt_verifier_add_stream(verifier, index, sum);
	sum->unstamped += unstamped;
	sum->corrupt += unstamped;
}
