/* SPDX-License-Identifier: MIT */
/* From one Kafka message to its host's intake. */
#pragma once

#include "collect/kafka/partition.h"

/*
 * Returns 0 once the message is stored, passed over as a repeat, or skipped. It has to come again
 * after any failure. -EINPROGRESS means that it waits for a hold, for another reader, or until
 * its own reader is located again.
 */
int fastpkt_partition_take(struct reader *reader, const rd_kafka_message_t *message,
			   struct fastpkt_error *error);

/* Logs the rest of each unfinished run whose host has sent nothing since the latest jump. */
int fastpkt_partition_sweep(struct reader *reader, struct fastpkt_error *error);
