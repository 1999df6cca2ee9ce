/* SPDX-License-Identifier: MIT */
/* The state of one assigned partition's reader. */
#pragma once

#include "base/byte_order.h"
#include "base/crc32c.h"
#include "collect/kafka/end_history.h"
#include "collect/kafka/open_hosts.h"
#include "collect/kafka/position.h"

#define ALL_PARTITIONS (-1)

/* What a reader knows of the other partitions, for holding its own back. See hold.h. */
struct hold {
	uint64_t rank; /* 0 unless the partition is held back now */
	int32_t awaited;
	uint64_t offset; /* of the message that was last held back */
	int32_t count;
	uint64_t covered_end; /* the ends were asked for after all messages before this offset */
	uint64_t *ends;
	struct group_offset *group;
};

struct reader {
	struct consumer *consumer;
	struct position_name name;
	uint64_t source; /* as in a bookmark */
	rd_kafka_queue_t *queue;
	struct worker_pool thread;
	struct open_hosts hosts;
	struct hold hold;
	void *workspace; /* for decompressing */

	struct position position;
	struct group_offset read;    /* after the last message that was taken */
	struct group_offset durable; /* the same, at the last commit */
	uint64_t counted_end;	     /* the messages before it are in the counts */
	uint64_t disruptions;	     /* the consumer's count when the reader was last located */
	bool is_located;
	bool doubts_log;	       /* so it has to be located again */
	uint64_t located_end;	       /* where the partition ended at that time */
	uint64_t hole_start, hole_end; /* the offsets that librdkafka last left out */
	bool has_holes;		       /* in its log, as the markers of transactions leave them */
	rd_kafka_message_t *message;   /* the next one, while it cannot be taken */
	uint64_t caught_up_ns;	       /* when there was last nothing to read */
	uint64_t commit_due_ns, sweep_due_ns;
	bool has_nudged; /* librdkafka, since the last message */

	/* While the partition cannot go on. */
	uint64_t paused_ns, paused_offset;
	bool has_reported_pause;

	/* Under the consumer's lock. */
	struct {
		struct group_offset offset; /* to be committed */
		struct end_history ends;
	} shared;

	/* The supervisor's own. */
	struct group_offset committed;
};

static inline bool reader_is_stopping(const struct reader *reader)
{
	return flag_is_raised(&reader->thread.stop);
}

static inline uint64_t message_time_ms(const struct reader *reader,
				       const rd_kafka_message_t *message)
{
	int64_t time_ms = reader->consumer->kafka.rd.message_timestamp(message, NULL);

	return time_ms < 0 ? 0 : (uint64_t)time_ms;
}

/* The start of a batch or a heartbeat holds the checksum of all of it. */
static inline struct anchor anchor_of(const struct reader *reader,
				      const rd_kafka_message_t *message)
{
	uint64_t checksum =
		message->len ? fastpkt_crc32c(message->payload, MIN(message->len, (size_t)AT_NAMES))
			     : 0;

	return (struct anchor){ (uint64_t)message->offset + 1,
				checksum << 32 ^ message_time_ms(reader, message) };
}
