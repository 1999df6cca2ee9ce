/* SPDX-License-Identifier: MIT */
/* Shares a plan's streams out among its queues. */
#pragma once

#include "send/plan.h"
#include "send/scheduler.h"

/* Each queue sends one part of a stream. */
struct stream_part {
	const struct planned_stream *stream;
	uint32_t part, parts;
	uint32_t queue;
};

int fastpkt_part_builder(const struct plan *plan, struct stream_part part,
			 struct fastpkt_builder **builder, struct fastpkt_error *error);

/*
 * Makes a scheduler for each queue. Close them whatever the result. budget is theirs to count the
 * run's frames in, and must outlast them.
 */
int fastpkt_lanes_assign(const struct plan *plan, uint32_t queues, struct scheduler **schedulers,
			 uint64_t *budget, struct fastpkt_error *error);
