/* SPDX-License-Identifier: MIT */
/* Where a reader goes on in its partition, and what the directory jumps over to get there. */
#pragma once

#include "collect/kafka/partition.h"

/*
 * All that was read is durable, or has been undone. Fails with -EAGAIN if the brokers give no
 * answer, and with the errors of the disk.
 */
int fastpkt_partition_locate(struct reader *reader, struct fastpkt_error *error);

/* Saves the reader's position. It fails with -ESTALE if the reader has to be located again. */
int fastpkt_partition_save(struct reader *reader, struct fastpkt_error *error);
