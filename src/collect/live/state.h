/* SPDX-License-Identifier: MIT */
/* What the collector's threads, which bring the packets, share with the thread that writes them. */
#pragma once

#include "collect/live/queue.h"

#include <pthread.h>

struct live_state {
	struct fastpkt_live_stream_options options; /* with the defaults filled in */
	struct fastpkt_notifier notifier;
	int wake_fd; /* an eventfd on which the writer sleeps */

	/* It guards all below, and is never held during a write or a notice. */
	pthread_mutex_t lock;
	struct live_hosts hosts;
	struct live_queue queue;
	bool has_reader;
	uint64_t asleep_until_ns; /* since 1970, or 0 unless the writer waits for packets */
};

/* When the next sorted packet is to be written, in nanoseconds since 1970. */
static inline uint64_t live_sorted_due_ns(const struct live_state *state)
{
	const struct live_record *record = fastpkt_live_queue_sorted(&state->queue);

	if (!record)
		return UINT64_MAX;
	/* A shorter delay is better than a loss, unless the order is what counts. */
	if (!state->options.strict_order &&
	    state->queue.sorted_bytes > state->queue.limit_bytes / 4)
		return 0;
	return record->time_ns + state->options.delay_ns;
}

static inline uint64_t live_due_ns(const struct live_state *state)
{
	return state->queue.first_in_turn ? 0 : live_sorted_due_ns(state);
}
