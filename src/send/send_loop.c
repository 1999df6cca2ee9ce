/* SPDX-License-Identifier: MIT */
#include "send/send_loop.h"
#include "xsk/queue.h"

/* Waking from a sleep is late by about this much, so the last stretch is spun. */
#define SPIN_NS (30 * NS_PER_US)

/* A source's own times are the point of it, and one wake-up in a hundred can take milliseconds. */
#define TIMED_SPIN_NS (5 * NS_PER_MS)

/* A ring that takes nothing for this long is slow or stopped, and not worth spinning on. */
#define BLOCKED_SPIN_NS NS_PER_MS
#define BLOCKED_PAUSE_NS (200 * NS_PER_US)

/* A queue that waits for a slow stream looks this often whether the others have sent the count. */
#define BUDGET_CHECK_NS (10 * NS_PER_MS)

#define DRAIN_PAUSE_NS (20 * NS_PER_US)

static int offer(struct send_loop *loop, struct fastpkt_frame *frames, unsigned int count)
{
	int result;

	if (loop->sizes_vary) {
		uint64_t len = 0;

		for (unsigned int i = 0; i < count; i++)
			len += frames[i].len;
		counter_add(&loop->offered_len, len);
	}
	for (unsigned int i = 0; loop->padding && i < count; i++)
		frames[i].len += loop->padding;
	result = loop->backend->method->send(loop->backend, frames, count);
	fastpkt_pacer_spend(&loop->pacer, count);
	loop->remaining -= count;
	/* While the link is down the frames wait in the ring. */
	return result && result != -ENETDOWN ? result : (int)count;
}

static unsigned int alloc_from_backend(void *context, struct fastpkt_frame *frames,
				       unsigned int count)
{
	struct tx_backend *backend = context;

	return backend->method->alloc(backend, frames, count);
}

static int step_from_source(struct send_loop *loop, uint64_t elapsed_ns, unsigned int count)
{
	int result = fastpkt_source_reader_fetch(
		loop->reader, (struct buffer_supply){ alloc_from_backend, loop->backend }, count);
	bool paced = loop->pacer.interval_ns > 0;
	struct fastpkt_frame *frames;

	if (loop->reader->ended)
		loop->remaining = 0;
	if (result)
		return result;
	/* While the source has nothing, frames in flight must still leave and be counted. */
	if (!source_reader_has_frames(loop->reader) && backend_pending(loop->backend))
		loop->backend->method->push(loop->backend);
	count = fastpkt_source_reader_take(loop->reader, paced ? UINT64_MAX : elapsed_ns,
					   fastpkt_pacer_allow(&loop->pacer, elapsed_ns, count),
					   &frames);
	return count ? offer(loop, frames, count) : 0;
}

/* Jumbo frames that arrive are joined in the buffers that are sent from. */
static void build_and_depart(struct send_loop *loop, unsigned int count)
{
	if (loop->probe->queue->layout.segmented)
		fastpkt_builder_prepare(loop->builder, loop->frames, count);
	fastpkt_builder_patch(loop->builder, loop->frames, count);
	fastpkt_departures_note(&loop->probe->departures[0], count, clock_now());
}

static void note_departures(struct send_loop *loop, unsigned int count)
{
	const struct scheduler *scheduler = loop->scheduler;
	uint64_t now = clock_now();

	for (uint64_t place = scheduler->offered - count; place < scheduler->offered; place++) {
		uint32_t stream = scheduler->records[scheduler_lane_of(scheduler, place)].stream;

		fastpkt_departures_note(&loop->probe->departures[stream], 1, now);
	}
}

static void sample_departures(struct send_loop *loop, unsigned int count)
{
	const struct scheduler *scheduler = loop->scheduler;
	uint64_t now = 0;

	for (uint64_t place = scheduler->offered - count; place < scheduler->offered; place++)
		departure_sampler_note(
			loop->sampler,
			scheduler->records[scheduler_lane_of(scheduler, place)].stream, 1, &now);
}

static int step_by_schedule(struct send_loop *loop, uint64_t elapsed_ns)
{
	unsigned int count = fastpkt_scheduler_pick(loop->scheduler, elapsed_ns, loop->batch);

	if (count)
		count = loop->backend->method->alloc(loop->backend, loop->frames, count);
	if (!count) {
		if (fastpkt_scheduler_next_ns(loop->scheduler) == UINT64_MAX)
			loop->remaining = 0;
		return 0;
	}
	if (loop->groups_streams)
		fastpkt_scheduler_group(loop->scheduler, count);
	fastpkt_scheduler_write(loop->scheduler, loop->frames, count);
	if (loop->probe)
		note_departures(loop, count);
	else if (loop->sampler)
		sample_departures(loop, count);
	return offer(loop, loop->frames, count);
}

int fastpkt_send_loop_step(struct send_loop *loop, uint64_t elapsed_ns)
{
	unsigned int count = (unsigned int)MIN(loop->batch, loop->remaining);

	if (loop->reader)
		return step_from_source(loop, elapsed_ns, count);
	if (loop->scheduler)
		return step_by_schedule(loop, elapsed_ns);
	count = fastpkt_pacer_allow(&loop->pacer, elapsed_ns, count);
	if (count)
		count = loop->backend->method->alloc(loop->backend, loop->frames, count);
	if (!count)
		return 0;
	if (loop->probe)
		build_and_depart(loop, count);
	else
		fastpkt_builder_patch(loop->builder, loop->frames, count);
	if (loop->sampler)
		departure_sampler_note(loop->sampler, 0, count, &(uint64_t){ 0 });
	return offer(loop, loop->frames, count);
}

/* From the start. */
static uint64_t next_frame_ns(const struct send_loop *loop)
{
	/* Another queue may use up the run's count meanwhile. */
	if (loop->scheduler)
		return fastpkt_scheduler_next_ns(loop->scheduler) % UINT64_MAX;
	return loop->reader && loop->pacer.interval_ns == 0 ? source_reader_next_ns(loop->reader)
							    : fastpkt_pacer_next(&loop->pacer);
}

/* When a loop that has sent its last frame has had all its time. */
static uint64_t finish_ns(const struct send_loop *loop, uint64_t start_ns, uint64_t last_sent_ns)
{
	return loop->scheduler ? start_ns + (uint64_t)loop->scheduler->finish_ns
			       : last_sent_ns + loop->tail_ns;
}

static uint64_t spin_ns(const struct send_loop *loop)
{
	return loop->reader && loop->pacer.interval_ns == 0 && loop->reader->ns_per_byte == 0
		       ? TIMED_SPIN_NS
		       : SPIN_NS;
}

/* Returns by the given time, or sooner; the caller comes back. */
static void idle_until(struct send_loop *loop, uint64_t now, uint64_t until,
		       const struct flag *halt)
{
	if (backend_pending(loop->backend))
		loop->backend->method->push(loop->backend);
	if (!loop->shares_cpu && until < now + 2 * spin_ns(loop)) {
		cpu_relax();
		return;
	}
	until -= loop->shares_cpu ? 0 : spin_ns(loop);
	if (backend_pending(loop->backend))
		flag_wait(halt, MIN(until, now + PUSH_PAUSE_NS));
	else
		flag_wait_or_input(halt, loop->probe ? loop->probe->queue->fd : -1, until);
}

static int send_all(struct send_loop *loop, uint64_t start_ns, const struct flag *halt)
{
	uint64_t deadline = clock_deadline(start_ns, loop->duration_ns);
	uint64_t last_sent_ns = start_ns;

	while (!flag_is_raised(halt)) {
		uint64_t now, next;
		int result;

		if (loop->probe)
			fastpkt_probe_collect(loop->probe);
		now = clock_now();
		if (now >= deadline)
			break;
		result = fastpkt_send_loop_step(loop, now - start_ns);
		if (result < 0)
			return result;
		if (result) {
			last_sent_ns = now;
			continue;
		}
		next = loop->remaining ? start_ns + next_frame_ns(loop)
				       : finish_ns(loop, start_ns, last_sent_ns);
		if (loop->scheduler && loop->scheduler->budget)
			next = MIN(next, now + BUDGET_CHECK_NS);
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

/* The frames have left by then but for a few, however long their completions take. */
static bool late_driver_has_all(const struct fastpkt_queue *queue)
{
	return queue && queue->completes_late &&
	       queue_kernel_position(queue) == queue->tx.cached_prod;
}

/*
 * A run that is only waiting for its last frames goes on until the supervisor finds it stalled.
 * Returns when the last frame left.
 */
static uint64_t drain(struct send_loop *loop, const struct flag *halt)
{
	const struct fastpkt_queue *queue = loop->backend->queue;
	uint64_t timeout_ns = queue_drain_timeout_ms(queue) * NS_PER_MS;
	uint64_t pending = backend_pending(loop->backend), progress_ns = clock_now();
	uint64_t handed_over_ns = NO_DEADLINE;
	uint32_t position = queue_early_progress(queue);

	while (pending && loop->backend->method->push(loop->backend) != -ENXIO) {
		uint64_t left = backend_pending(loop->backend), now = clock_now();

		if (loop->probe)
			fastpkt_probe_collect(loop->probe);
		if (left < pending || position != queue_early_progress(queue))
			progress_ns = now;
		if (late_driver_has_all(queue))
			handed_over_ns = MIN(handed_over_ns, now);
		position = queue_early_progress(queue);
		pending = left;
		if (now - progress_ns > timeout_ns && (loop->remaining || flag_is_raised(halt)))
			break;
		if (pending)
			clock_pause(DRAIN_PAUSE_NS, NO_DEADLINE);
	}
	return MIN(handed_over_ns, clock_now());
}

int fastpkt_send_loop_run(struct send_loop *loop, uint64_t start_ns, const struct flag *halt)
{
	int result = send_all(loop, start_ns, halt);
	uint64_t end_ns = clock_now();
	uint64_t pending = backend_pending(loop->backend);
	uint64_t drained_ns = drain(loop, halt);

	/* Waiting in vain is no part of the run. */
	if (backend_pending(loop->backend) < pending)
		end_ns = drained_ns;
	counter_set(&loop->end_ns, end_ns);
	return result;
}
