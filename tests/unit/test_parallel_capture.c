/* SPDX-License-Identifier: MIT */
/* Which calls of a handler overlap, with a source whose threads never run out of packets. */
#include "capture/source/source.h"
#include "unit.h"

#include <stdatomic.h>

#define THREADS 3U
#define TICKS 2U
#define PATIENCE_NS (20 * NS_PER_S)

struct observer {
	_Atomic unsigned int inside, overlap, ticks, other_thread;
	_Atomic uint64_t packets;
	_Atomic bool is_disordered, has_crowded_tick;
	uint64_t next[THREADS];
};

static uint64_t read_so_far[THREADS];

static int read_endlessly(struct fastpkt_capture *capture, unsigned int worker,
			  struct fastpkt_packet packets[CAPTURE_BATCH], struct fastpkt_error *error)
{
	for (unsigned int i = 0; i < CAPTURE_BATCH; i++)
		packets[i] = (struct fastpkt_packet){ .data = (const uint8_t *)"",
						      .time_ns = read_so_far[worker]++,
						      .queue = (uint16_t)worker };
	return CAPTURE_BATCH;
}

static uint64_t no_drops(const struct fastpkt_capture *capture)
{
	return 0;
}

static int observe(void *context, unsigned int thread, const struct fastpkt_packet *packets,
		   unsigned int count)
{
	struct observer *observer = context;
	unsigned int inside = ++observer->inside;

	if (inside > 1)
		observer->overlap = inside;
	if (thread)
		observer->other_thread = thread;
	for (unsigned int i = 0; i < count; i++)
		if (packets[i].time_ns != observer->next[packets[i].queue]++)
			observer->is_disordered = true;
	observer->packets += count;
	poll(NULL, 0, 1);
	if (!count && (inside > 1 || observer->inside > 1))
		observer->has_crowded_tick = true;
	observer->inside--;
	return !count && ++observer->ticks == TICKS;
}

static int observe_serially(void *context, const struct fastpkt_packet *packets, unsigned int count)
{
	return observe(context, 0, packets, count);
}

static void run(struct observer *observer, bool in_parallel, bool take_turns, uint64_t count)
{
	const struct source source = { .read = read_endlessly,
				       .passed_drops = no_drops,
				       .workers_take_turns = take_turns };
	struct fastpkt_capture capture = {
		.options = { .path = "memory", .count = count, .duration_ns = PATIENCE_NS },
		.info.threads = THREADS,
		.source = &source,
		.lock = PTHREAD_MUTEX_INITIALIZER
	};

	memset(read_so_far, 0, sizeof(read_so_far));
	assert_int_equal(fastpkt_pool_open(&capture.pool, NULL), 0);
	assert_int_equal(in_parallel
				 ? fastpkt_capture_run_parallel(&capture, observe, observer, NULL)
				 : fastpkt_capture_run(&capture, observe_serially, observer, NULL),
			 0);
	fastpkt_pool_close(&capture.pool);
	assert_int_equal(observer->packets, capture.captured);
	assert_false(observer->is_disordered || observer->has_crowded_tick);
}

static void calls_overlap_but_a_tick_runs_alone(void **state)
{
	struct observer observer = { 0 };

	run(&observer, true, false, 0);
	assert_in_range(observer.overlap, 2, THREADS);
	assert_in_range(observer.other_thread, 1, THREADS - 1);
	assert_int_equal(observer.ticks, TICKS);
}

static void the_count_is_exact(void **state)
{
	struct observer observer = { .ticks = TICKS };

	run(&observer, true, false, 10007);
	assert_int_equal(observer.packets, 10007);
}

static void one_ordered_stream_and_the_serial_handler_get_no_overlap(void **state)
{
	struct observer ordered = { .ticks = TICKS }, serial = { .ticks = TICKS };

	run(&ordered, true, true, 10007);
	run(&serial, false, false, 10007);
	assert_int_equal(ordered.overlap + ordered.other_thread + serial.overlap, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(calls_overlap_but_a_tick_runs_alone),
		cmocka_unit_test(the_count_is_exact),
		cmocka_unit_test(one_ordered_stream_and_the_serial_handler_get_no_overlap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
