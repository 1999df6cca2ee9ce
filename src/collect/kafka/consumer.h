/* SPDX-License-Identifier: MIT */
/*
 * The state of the Kafka transport. The collector's supervisor is the member of the group: it
 * serves rebalances, commits offsets and watches the brokers. Each assigned partition has a reader
 * with its own thread and its own queue, so a partition that has to wait holds up nothing else.
 */
#pragma once

#include "base/array.h"
#include "collect/kafka/sync_pool.h"
#include "collect/transport.h"
#include "kafka/trouble.h"

struct trouble_notice {
	int code; /* of the trouble that was reported last, or 0 */
	uint64_t due_ns;
};

struct health {
	struct kafka_trouble trouble; /* the latest with a broker or the topic */
	uint64_t failing_ns;	      /* since when the checks fail, or 0 */
	uint64_t outside_ns; /* since when the checks pass without a place in the group, or 0 */
	struct trouble_notice notice, refusal_notice, group_notice;
};

struct consumer {
	struct transport transport;
	struct fastpkt_collector *collector;
	struct kafka kafka;
	char *source, *group, *directory;
	uint32_t topic_checksum;
	uint64_t host_limit; /* how many hosts the limit on open files has room for */
	rd_kafka_t *client;
	struct sync_pool syncs;

	/* The supervisor's own. */
	rd_kafka_topic_t *topic;
	struct array readers; /* of struct reader * */
	bool is_member;	      /* It has its share of the partitions, even if that is none. */
	struct health health;

	/* These are read and written atomically. */
	uint64_t partition_count;
	uint64_t disruptions;	  /* After each, a partition's log may be another one. */
	uint64_t open_host_count; /* of all readers */
	bool has_reported_crowding;
	bool is_established; /* The set-up has worked once, so no error is fatal any more. */

	pthread_mutex_t lock; /* for all below, and for each reader's shared part */
	struct fastpkt_collector_stats stats;
	uint64_t measured_ns; /* when the lag was last asked for */
	uint64_t skip_notice_due_ns, version_notice_due_ns;
	struct fastpkt_error refusal; /* the latest error in reading, until it is reported */
};

static inline const struct fastpkt_notifier *consumer_notifier(const struct consumer *consumer)
{
	return &consumer->collector->notifier;
}

static inline void consumer_note_disruption(struct consumer *consumer)
{
	__atomic_fetch_add(&consumer->disruptions, 1, __ATOMIC_RELEASE);
}

static inline void consumer_note_established(struct consumer *consumer)
{
	__atomic_store_n(&consumer->is_established, true, __ATOMIC_RELAXED);
}
