/* SPDX-License-Identifier: MIT */
/*
 * When a topic gains partitions, a sender may move to another one at its next start, while its
 * older messages are still unread. Its new partition is then held back until the group's offsets
 * have passed what the other partitions held at that time.
 *
 * Two partitions can wait for each other. So each commits its rank, and the lower rank goes first.
 */
#pragma once

#include "collect/kafka/bookmark.h"
#include "collect/kafka/partition.h"

/* Returns 0 if the message may be stored. Otherwise it begins a hold, and gives -EINPROGRESS. */
int fastpkt_hold_check(struct reader *reader, const struct place *place, int32_t awaited);

/* Asks the brokers, and ends the hold if it can. */
void fastpkt_hold_review(struct reader *reader);

/* Why the directory may lack a host's messages of another partition, after a hold for it. */
enum fastpkt_gap_cause fastpkt_hold_cause(const struct reader *reader, int32_t partition,
					  const struct host_progress *progress);

void fastpkt_hold_forget(struct hold *hold);
