/* SPDX-License-Identifier: MIT */
/* Questions to the brokers, for any thread. Each has a timeout, and fails with -EAGAIN. */
#pragma once

#include "collect/kafka/consumer.h"
#include "collect/kafka/position.h"

#define REQUEST_TIMEOUT_MS 1500

/* Lists so many of the topic's partitions. Free it with topic_partition_list_destroy(). */
rd_kafka_topic_partition_list_t *fastpkt_kafka_list(const struct consumer *consumer, int32_t first,
						    int32_t count);

/* which is RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END. The first fills the list's offsets. */
int fastpkt_kafka_ask_limits(const struct consumer *consumer, rd_kafka_topic_partition_list_t *list,
			     int64_t which);
int fastpkt_kafka_ask_limit(const struct consumer *consumer, int32_t partition, int64_t which,
			    uint64_t *offset);

int fastpkt_kafka_ask_group(struct consumer *consumer, int32_t first, int32_t count,
			    struct group_offset *offsets);
int fastpkt_kafka_commit(struct consumer *consumer, const rd_kafka_topic_partition_list_t *list);
int fastpkt_kafka_seek(const struct consumer *consumer, int32_t partition, uint64_t offset);

/* Keeps an error of the group or of a partition for the supervisor to report. */
void fastpkt_kafka_note_refusal(struct consumer *consumer, rd_kafka_resp_err_t code,
				const char *detail);
