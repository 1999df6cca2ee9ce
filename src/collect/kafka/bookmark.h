/* SPDX-License-Identifier: MIT */
/* What a host's last stored message tells about the next one that is read for that host. */
#pragma once

#include "collect/host_progress.h"
#include "ship/kafka_message.h"

/* The words of a host's bookmark, or the same facts of a message that has just been read. */
struct place {
	uint64_t log;	  /* that of the partition's position */
	uint64_t next;	  /* the message's offset + 1; 0 in a bookmark before the first message */
	uint64_t time_ms; /* the message's timestamp in Kafka */
	uint64_t source;  /* see place_source(); 0 for no bookmark */
};

_Static_assert(sizeof(struct place) == sizeof(struct bookmark), "a bookmark holds a place");

static inline uint64_t place_source(uint32_t topic_checksum, int32_t partition)
{
	return (uint64_t)topic_checksum << 32 | ((uint32_t)partition + 1);
}

static inline int32_t place_partition(const struct place *place)
{
	return (int32_t)((uint32_t)place->source - 1);
}

static inline struct place bookmark_of(const struct host_progress *progress)
{
	const uint64_t *words = progress->bookmark.words;

	return (struct place){ words[0], words[1], words[2], words[3] };
}

static inline void bookmark_set(struct host_progress *progress, const struct place *place)
{
	progress->bookmark =
		(struct bookmark){ { place->log, place->next, place->time_ms, place->source } };
}

/* The offset after the host's last stored message in this log, or 0. */
static inline uint64_t bookmark_next_in(const struct host_progress *progress, uint64_t log)
{
	struct place bookmark = bookmark_of(progress);

	return bookmark.log == log ? bookmark.next : 0;
}

/* Whether the host's last stored message is in another partition of the same topic. */
static inline bool bookmark_is_in_sibling(const struct place *bookmark, const struct place *place)
{
	return bookmark->next && bookmark->source != place->source &&
	       bookmark->source >> 32 == place->source >> 32;
}

/*
 * Whether the message must not reach the intake, because the directory has taken it before.
 * read_end is the position's next offset, up to which the log is known to be the same.
 */
bool fastpkt_bookmark_is_repeat(const struct host_progress *progress,
				const struct kafka_message *message, const struct place *place,
				uint64_t read_end);

/*
 * Whether the message shows where its sender is now. One that does not, such as a batch that the
 * sender repeats, leaves open what a jump has taken.
 */
bool fastpkt_bookmark_is_at_front(const struct host_progress *progress,
				  const struct kafka_message *message);

/* Whether storing the message would give up packets that another partition may still hold. */
bool fastpkt_bookmark_may_overtake(const struct host_progress *progress,
				   const struct kafka_message *message, const struct place *place);
