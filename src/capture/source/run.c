/* SPDX-License-Identifier: MIT */
/* Runs a capture: its workers, their handler, and an end that empties the ring. */
#include "capture/source/source.h"

#include <string.h>

/* Reading a driver's counters may take a call to the NIC's firmware. */
#define TICKS_PER_LINK_CHECK 10

/* After the stop: how often the ring is looked at, and how many looks may find no change. */
#define DRAIN_STEP_MS 5
#define DRAIN_TIMEOUT_STEPS 400

struct capture_worker {
	struct fastpkt_capture *capture;
	unsigned int number;
};

void fastpkt_capture_stop(struct fastpkt_capture *capture)
{
	flag_raise(&capture->pool.stop);
}

/* The functions from here to deliver_in_parallel() are called under the lock. */
static void end_at_once(struct fastpkt_capture *capture)
{
	capture->over = true;
	flag_raise(&capture->pool.stop);
}

static void count_by_member(struct fastpkt_capture *capture, const struct fastpkt_packet *packets,
			    unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		capture->members[packets[i].interface]->captured++;
		capture->members[packets[i].interface]->bytes += packets[i].len;
	}
}

/* Counts as many packets as are still wanted, and returns how many that is. */
static unsigned int admit(struct fastpkt_capture *capture, const struct fastpkt_packet *packets,
			  unsigned int count)
{
	uint64_t limit = capture->options.count ? capture->options.count : UINT64_MAX;
	uint64_t captured = capture->captured, bytes = capture->bytes;
	unsigned int taken = 0;

	for (; taken < count && captured < limit; taken++) {
		captured += packets[taken].data != NULL;
		bytes += packets[taken].len;
	}
	capture->captured = captured;
	capture->bytes = bytes;
	if (capture->member_count)
		count_by_member(capture, packets, taken);
	if (captured == limit)
		end_at_once(capture);
	return taken;
}

static void call_handler(struct fastpkt_capture *capture, const struct fastpkt_packet *packets,
			 unsigned int count)
{
	if (!capture->over &&
	    capture->handler(capture->context, 0, packets, admit(capture, packets, count)))
		end_at_once(capture);
}

/* No call of the handler has a drop between its packets. */
static void deliver(struct fastpkt_capture *capture, const struct fastpkt_packet *packets,
		    unsigned int count)
{
	while (count && !capture->over) {
		uint64_t room = loss_marks_pass(&capture->losses, capture->captured);
		unsigned int part = (unsigned int)MIN(count, room);

		call_handler(capture, packets, part);
		packets += part;
		count -= part;
	}
}

static void mark_losses(struct fastpkt_capture *capture)
{
	struct source_counts counts = capture->source->count(capture);

	loss_marks_add(&capture->losses, counts.arrived, counts.drop_ring + counts.drop_oversize);
	/* A mark may count packets that the filter has refused since, so an empty ring passes all.
	 */
	loss_marks_pass(&capture->losses,
			counts.arrived > capture->captured ? capture->captured : UINT64_MAX);
}

static void tick(struct fastpkt_capture *capture, unsigned int number)
{
	struct fastpkt_error failure;

	if (number % TICKS_PER_LINK_CHECK == 0 &&
	    fastpkt_capture_watch_links(capture, false, &failure))
		fastpkt_pool_fail(&capture->pool, &failure);
	if (!capture->source->passed_drops)
		mark_losses(capture);
	call_handler(capture, NULL, 0);
}

/* Once the run is to end: how many packets are still to be waited for. */
static uint64_t outstanding(struct fastpkt_capture *capture)
{
	if (!capture->source->shut)
		return 0;
	if (!capture->shut && !capture->source->passed_drops)
		mark_losses(capture);
	if (!capture->shut)
		capture->source->shut(capture);
	capture->shut = true;
	return capture->over ? 0
			     : subtract_or_zero(capture->source->count(capture).arrived,
						capture->captured);
}

static void deliver_in_parallel(struct fastpkt_capture *capture, unsigned int worker,
				const struct fastpkt_packet *packets, unsigned int count)
{
	pthread_rwlock_rdlock(&capture->calls);
	pthread_mutex_lock(&capture->lock);
	count = capture->over ? 0 : admit(capture, packets, count);
	pthread_mutex_unlock(&capture->lock);
	if (count && capture->handler(capture->context, worker, packets, count)) {
		pthread_mutex_lock(&capture->lock);
		end_at_once(capture);
		pthread_mutex_unlock(&capture->lock);
	}
	pthread_rwlock_unlock(&capture->calls);
}

static void tick_alone(struct fastpkt_capture *capture, unsigned int number)
{
	pthread_rwlock_wrlock(&capture->calls);
	pthread_mutex_lock(&capture->lock);
	tick(capture, number);
	pthread_mutex_unlock(&capture->lock);
	pthread_rwlock_unlock(&capture->calls);
}

/* Returns how many packets it read. */
static unsigned int read_worker(struct fastpkt_capture *capture, unsigned int worker)
{
	struct fastpkt_packet packets[CAPTURE_BATCH];
	struct fastpkt_error failure;
	bool takes_turns = capture->source->workers_take_turns;
	int count;

	if (takes_turns)
		pthread_mutex_lock(&capture->lock);
	count = capture->source->read(capture, worker, packets, &failure);
	if (!count && !takes_turns)
		return 0;
	if (count > 0 && capture->is_parallel) {
		deliver_in_parallel(capture, worker, packets, (unsigned int)count);
		return (unsigned int)count;
	}
	if (!takes_turns)
		pthread_mutex_lock(&capture->lock);
	if (count > 0)
		deliver(capture, packets, (unsigned int)count);
	if (count < 0 && count != -ENODATA)
		fastpkt_pool_fail(&capture->pool, &failure);
	if (count < 0)
		end_at_once(capture);
	pthread_mutex_unlock(&capture->lock);
	return (unsigned int)MAX(count, 0);
}

/* The kernel hands over its last, partly filled block only when that times out. */
static void drain(struct fastpkt_capture *capture, unsigned int worker)
{
	uint64_t before = 0, left;

	/* In steps, not time: a wait for the lock says nothing about the ring. */
	for (unsigned int steps = 0; steps < DRAIN_TIMEOUT_STEPS; before = left) {
		pthread_mutex_lock(&capture->lock);
		left = outstanding(capture);
		pthread_mutex_unlock(&capture->lock);
		if (!left)
			return;
		steps = left == before ? steps + 1 : 0;
		if (!read_worker(capture, worker) && left == before)
			capture->source->wait(capture, worker, DRAIN_STEP_MS);
	}
}

static void run_worker(void *argument)
{
	const struct capture_worker *worker = argument;
	struct fastpkt_capture *capture = worker->capture;
	uint64_t deadline = clock_deadline(capture->start_ns, capture->options.duration_ns);
	uint64_t tick_ns = worker->number ? NO_DEADLINE : capture->start_ns + TICK_MS * NS_PER_MS;
	unsigned int ticks = 0;

	while (!flag_is_raised(&capture->pool.stop)) {
		bool idle = !read_worker(capture, worker->number);
		/* Files and libpcap give single packets, and the fine clock is dear. */
		uint64_t now = clock_read(idle ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE);

		if (now >= deadline)
			flag_raise(&capture->pool.stop);
		if (now >= tick_ns) {
			tick_alone(capture, ++ticks);
			tick_ns = now + TICK_MS * NS_PER_MS;
		} else if (idle && capture->source->wait) {
			uint64_t left = subtract_or_zero(MIN(tick_ns, deadline), now);

			capture->source->wait(capture, worker->number,
					      (int)MIN(left / NS_PER_MS + 1, TICK_MS));
		}
	}
	drain(capture, worker->number);
}

static void start_other_workers(struct fastpkt_capture *capture, struct capture_worker *workers)
{
	struct fastpkt_error failure;
	int result = 0;

	for (unsigned int i = 1; i < capture->info.threads && !result; i++) {
		const struct worker_task task = { "fastpkt-capture", run_worker, &workers[i],
						  ANY_CPU };

		workers[i] = (struct capture_worker){ .capture = capture, .number = i };
		result = fastpkt_pool_spawn(&capture->pool, task, &failure);
	}
	if (result)
		fastpkt_pool_fail(&capture->pool, &failure);
}

static int run(struct fastpkt_capture *capture, fastpkt_capture_parallel_handler *handler,
	       void *context, bool is_parallel, struct fastpkt_error *error)
{
	struct capture_worker workers[FASTPKT_MAX_CAPTURE_THREADS] = { { .capture = capture } };

	if (capture->start_ns)
		return FAIL(error, -EALREADY, "this capture has run before: open a new one");
	flag_claim(&capture->pool.stop);
	/* Busy workers must not keep the tick waiting. */
	capture->calls = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
	capture->is_parallel = is_parallel;
	capture->handler = handler;
	capture->context = context;
	capture->start_ns = clock_now();
	start_other_workers(capture, workers);
	run_worker(&workers[0]);
	fastpkt_pool_join(&capture->pool);
	fastpkt_capture_watch_links(capture, true, NULL);
	capture->end_ns = clock_now();
	return fastpkt_pool_result(&capture->pool, error);
}

struct serial_handler {
	fastpkt_capture_handler *handle;
	void *context;
};

static int call_serial_handler(void *context, unsigned int thread,
			       const struct fastpkt_packet *packets, unsigned int count)
{
	const struct serial_handler *serial = context;

	return serial->handle(serial->context, packets, count);
}

int fastpkt_capture_run(struct fastpkt_capture *capture, fastpkt_capture_handler *handler,
			void *context, struct fastpkt_error *error)
{
	struct serial_handler serial = { handler, context };

	return run(capture, call_serial_handler, &serial, false, error);
}

/* Workers that take turns read one ordered stream, and calls that overlap would reorder it. */
int fastpkt_capture_run_parallel(struct fastpkt_capture *capture,
				 fastpkt_capture_parallel_handler *handler, void *context,
				 struct fastpkt_error *error)
{
	return run(capture, handler, context,
		   capture->info.threads > 1 && !capture->source->workers_take_turns, error);
}

uint64_t fastpkt_capture_drops_before(struct fastpkt_capture *capture)
{
	struct source_counts counts;

	if (!capture->end_ns)
		return capture->source->passed_drops ? capture->source->passed_drops(capture)
						     : capture->losses.passed;
	counts = capture->source->count(capture);
	return counts.drop_ring + counts.drop_oversize;
}
