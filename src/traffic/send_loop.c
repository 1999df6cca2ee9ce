/* SPDX-License-Identifier: MIT */
#include "traffic/send_loop.h"

/* Waking from a sleep is late by about this much, so the last stretch is spun. */
#define SPIN_NS (30 * NS_PER_US)

/* With frames in flight, how long the loop goes without pushing them. */
#define PUSH_PAUSE_NS NS_PER_MS

/* A ring that takes nothing for this long is slow or stopped, and not worth spinning on. */
#define BLOCKED_SPIN_NS NS_PER_MS
#define BLOCKED_PAUSE_NS (200 * NS_PER_US)

/* After halt, a drain ends once this long has passed without a completion. */
#define DRAIN_PATIENCE_MS 500

void fastpkt_send_loop_prepare(struct send_loop *loop)
{
	struct fastpkt_queue *queue = loop->queue;

	for (uint32_t i = 0; i < queue->free_count; i++) {
		struct fastpkt_frame frame = { queue->area.base + queue->free_buffers[i],
					       queue->layout.max_tx_len };

		fastpkt_builder_prepare(loop->builder, &frame, 1);
	}
}

int fastpkt_send_loop_step(struct send_loop *loop, uint64_t elapsed_ns)
{
	unsigned int count = (unsigned int)MIN(loop->batch, loop->remaining);
	int result;

	count = fastpkt_pacer_allow(&loop->pacer, elapsed_ns, count);
	if (count)
		count = fastpkt_queue_alloc(loop->queue, loop->frames, count);
	if (!count)
		return 0;
	fastpkt_builder_patch(loop->builder, loop->frames, count);
	result = fastpkt_queue_send_unchecked(loop->queue, loop->frames, count);
	fastpkt_pacer_spend(&loop->pacer, count);
	loop->remaining -= count;
	/* While the link is down the frames wait in the ring. */
	return result && result != -ENETDOWN ? result : (int)count;
}

/* Returns by the given time, or sooner; the caller comes back. */
static void idle_until(struct send_loop *loop, uint64_t now, uint64_t until,
		       const struct flag *halt)
{
	if (queue_pending(loop->queue))
		fastpkt_queue_push(loop->queue);
	if (!loop->shares_cpu && until < now + 2 * SPIN_NS) {
		cpu_relax();
		return;
	}
	until -= loop->shares_cpu ? 0 : SPIN_NS;
	flag_wait(halt, queue_pending(loop->queue) ? MIN(until, now + PUSH_PAUSE_NS) : until);
}

static int send_all(struct send_loop *loop, uint64_t start_ns, const struct flag *halt)
{
	uint64_t deadline = clock_deadline(start_ns, loop->duration_ns);
	uint64_t last_sent_ns = start_ns;

	while (!flag_is_raised(halt)) {
		uint64_t now = clock_now(), next;
		int result;

		if (now >= deadline)
			break;
		result = fastpkt_send_loop_step(loop, now - start_ns);
		if (result < 0)
			return result;
		if (result) {
			last_sent_ns = now;
			continue;
		}
		next = loop->remaining ? start_ns + fastpkt_pacer_next(&loop->pacer)
				       : last_sent_ns + loop->tail_ns;
		if (next > now)
			idle_until(loop, now, MIN(next, deadline), halt);
		else if (!loop->remaining)
			break;
		else if (now - last_sent_ns > BLOCKED_SPIN_NS)
			flag_wait(halt, now + BLOCKED_PAUSE_NS);
		else
			cpu_relax();
	}
	return 0;
}

/* A run that is only waiting for its last frames goes on until the overseer finds it stalled. */
static void drain(struct send_loop *loop, const struct flag *halt)
{
	uint64_t pending;

	do
		pending = queue_pending(loop->queue);
	while (fastpkt_queue_drain(loop->queue, DRAIN_PATIENCE_MS) == -ETIMEDOUT &&
	       (queue_pending(loop->queue) < pending ||
		(!loop->remaining && !flag_is_raised(halt))));
}

int fastpkt_send_loop_run(struct send_loop *loop, uint64_t start_ns, const struct flag *halt)
{
	int result = send_all(loop, start_ns, halt);
	uint64_t end_ns = clock_now();
	uint64_t pending = queue_pending(loop->queue);

	drain(loop, halt);
	/* Waiting in vain is no part of the run. */
	if (queue_pending(loop->queue) < pending)
		end_ns = clock_now();
	counter_set(&loop->end_ns, end_ns);
	return result;
}
