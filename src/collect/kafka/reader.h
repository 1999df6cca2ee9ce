/* SPDX-License-Identifier: MIT */
/* The thread that stores one partition. Only the supervisor calls these. */
#pragma once

#include "collect/kafka/partition.h"

/* Comes before the partition is assigned. Close *reader whatever the result, unless it is NULL. */
int fastpkt_partition_open(struct consumer *consumer, int32_t partition, struct reader **reader,
			   struct fastpkt_error *error);
int fastpkt_partition_start(struct reader *reader, struct fastpkt_error *error);

/* The thread then makes all durable, closes its hosts, and leaves its last offset to commit. */
void fastpkt_partition_stop(struct reader *reader);
void fastpkt_partition_join(struct reader *reader);
void fastpkt_partition_close(struct reader *reader);
