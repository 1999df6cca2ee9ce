/* SPDX-License-Identifier: MIT */
/* The partitions that the group has given to this collector. Only the supervisor calls these. */
#pragma once

#include "collect/kafka/consumer.h"

/* Serves a rebalance, as librdkafka's callback. A failure ends the collector's run. */
void fastpkt_assignment_change(struct consumer *consumer, rd_kafka_resp_err_t event,
			       rd_kafka_topic_partition_list_t *partitions);

/* Commits the offsets that the readers have made durable since the last call. */
void fastpkt_assignment_commit(struct consumer *consumer);

/* Ends the readers of these partitions, or all for NULL, and commits their last offsets. */
void fastpkt_assignment_give_up(struct consumer *consumer,
				const rd_kafka_topic_partition_list_t *partitions);

/* Asks where the partitions end, and shows the lag. Fails with -EAGAIN. */
int fastpkt_assignment_measure(struct consumer *consumer);
