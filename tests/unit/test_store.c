/* SPDX-License-Identifier: MIT */
/* The windows that typed times give, the outline of a file, and the store's own calls. */
#include "capture/store/window.h"

#include <fastpkt/recorder.h>
#include <fastpkt/store.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

/* In 2026 it goes from 02:00 to 03:00 on 29 March, and from 03:00 to 02:00 on 25 October. */
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"

/* Of a time in 2026 and in UTC, such as "10-25 00:30". */
static uint64_t utc(const char *text)
{
	struct tm clock = { .tm_year = 126 };

	assert_non_null(strptime(text, "%m-%d %H:%M", &clock));
	return (uint64_t)timegm(&clock) * NS_PER_S;
}

static int choose(const char *from, const char *to, uint64_t now_ns, struct period extent,
		  struct period *window)
{
	struct typed_time start, end;

	return fastpkt_window_parse(from, now_ns, &start, NULL)
		       ?: fastpkt_window_parse(to, now_ns, &end, NULL)
		       ?: fastpkt_window_choose(&start, &end, now_ns, extent, window, NULL);
}

static void test_windows(void **state)
{
	/* All but the two typed times are in UTC. */
	static const struct example {
		const char *from, *to, *now, *oldest, *newest, *start, *end;
	} examples[] = {
		/* Today, also if the store has been quiet since before that time. */
		{ "10:02", "10:05", "12-09 12:00", "12-01 00:00", "12-09 12:00", "12-09 09:02",
		  "12-09 09:05" },
		{ "10:02", "10:05", "12-09 12:00", "12-01 00:00", "12-09 05:00", "12-09 09:02",
		  "12-09 09:05" },
		/* Yesterday, because that time is still to come. */
		{ "23:50", "0:10", "12-09 08:00", "12-01 00:00", "12-09 08:00", "12-08 22:50",
		  "12-08 23:10" },
		/* An old store, and times just before and just after all of its packets. */
		{ "10:02", "10:05", "12-09 12:00", "11-01 00:00", "11-05 07:00", "11-04 09:02",
		  "11-04 09:05" },
		{ "10:02", "10:05", "12-09 12:00", "11-05 09:03", "11-05 09:04", "11-05 09:02",
		  "11-05 09:05" },
		{ "10:02", "10:05", "12-09 12:00", "11-05 08:00", "11-05 09:00", "11-05 09:02",
		  "11-05 09:05" },
		/* One host's clock is weeks ahead. */
		{ "10:02", "10:05", "12-09 12:00", "12-01 00:00", "12-31 00:00", "12-09 09:02",
		  "12-09 09:05" },
		/* A date at one end gives the day of the other. */
		{ "23:00", "2026-07-02 01:00", "12-09 12:00", "12-01 00:00", "12-09 12:00",
		  "07-01 21:00", "07-01 23:00" },
		{ "2026-07-02", "01:00", "12-09 12:00", "12-01 00:00", "12-09 12:00", "07-01 22:00",
		  "07-01 23:00" },
		/* The hour that comes twice is searched both times, and the one that is skipped is
		   empty. */
		{ "02:10", "02:20", "10-25 12:00", "10-01 00:00", "10-25 12:00", "10-25 00:10",
		  "10-25 01:20" },
		{ "01:50", "03:10", "03-29 12:00", "03-01 00:00", "03-29 12:00", "03-29 00:50",
		  "03-29 01:10" },
		{ "-1h30m", "now", "12-09 12:00", "12-01 00:00", "12-02 00:00", "12-09 10:30",
		  "12-09 12:00" },
		{ "2026-06-30t23:59:60z", "2026-07-01 00:00 -0130", "12-09 12:00", "12-01 00:00",
		  "12-02 00:00", "07-01 00:00", "07-01 01:30" },
	};

	for (const struct example *each = examples; each < examples + ARRAY_SIZE(examples);
	     each++) {
		struct period extent = { utc(each->oldest), utc(each->newest) }, window = { 0 };

		assert_int_equal(choose(each->from, each->to, utc(each->now), extent, &window), 0);
		assert_int_equal(window.earliest_ns, utc(each->start));
		assert_int_equal(window.latest_ns + 1, utc(each->end));
	}
}

static void test_bad_times(void **state)
{
	static const char *const texts[] = {
		"",
		"1",
		"10",
		"24:00",
		"10:60",
		"10:2",
		"10:02x",
		"10:02:03.",
		"10:02Z",
		"-",
		"-x",
		"@",
		"@1e9",
		"@99999999999999999999999",
		"2026-02-29",
		"2026-00-01",
		"2026-12-00",
		"2026-12-01T",
		"2026-12-01 10:02+1",
		"9999-01-01",
		"2026-03-29 02:30",
	};
	struct period window;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_int_equal(choose(texts[i], NULL, utc("12-09 12:00"), NO_TIME, &window),
				 -EINVAL);
}

/* However long the file, each packet's segment covers its time and knows its place. */
static void test_outline_of_a_long_file(void **state)
{
	enum {
		PACKETS = 5000,
		SPACING = 100000,
		DESCRIBED = 1234
	};
	struct outline outline;

	fastpkt_outline_begin(&outline);
	for (uint64_t i = 0; i < PACKETS; i++)
		fastpkt_outline_add_packets(&outline, i * SPACING,
					    &(struct fastpkt_packet){ .time_ns = i }, 1,
					    i == DESCRIBED);
	assert_in_range(outline.summary.segment_count, MAX_SEGMENTS / 2, MAX_SEGMENTS - 1);
	for (uint64_t i = 0; i < PACKETS; i++) {
		uint64_t selected = fastpkt_outline_select(&outline, (struct period){ i, i });
		const struct segment *segment;

		assert_int_equal(__builtin_popcountll(selected), 1);
		segment = &outline.segments[__builtin_ctzll(selected)];
		assert_int_equal(segment->offset, segment->period.earliest_ns * SPACING);
		assert_int_equal(segment->packets_before, segment->period.earliest_ns);
		if (i == DESCRIBED)
			assert_int_equal(selected, outline.summary.context_segments);
	}
}

static void record(const char *path, const char *interface, uint64_t first_ns)
{
	static const uint8_t frame[60];
	const struct fastpkt_recorder_options options = { sizeof(options), .path = path,
							  .interface = interface, .link_type = 1 };
	struct fastpkt_packet packet = { frame, .caplen = 60, .len = 60, .link_type = 1 };
	struct fastpkt_recorder *recorder;

	assert_int_equal(fastpkt_recorder_open(&options, &recorder, NULL), 0);
	for (packet.time_ns = first_ns; packet.time_ns < 10; packet.time_ns += 2)
		assert_int_equal(fastpkt_recorder_write(recorder, &packet, 1, NULL), 0);
	assert_int_equal(fastpkt_recorder_finish(recorder, NULL), 0);
	fastpkt_recorder_close(recorder);
}

static void test_store(void **state)
{
	char folder[] = "/tmp/fastpkt-store-XXXXXX", names[2][64];
	const char *paths[] = { mkdtemp(folder) }, *interfaces[] = { "even", "odd" };
	struct fastpkt_store_options options = { sizeof(options), paths, 1, .from_ns = 3,
						 .to_ns = 8 };
	struct fastpkt_gap gap = { .struct_size = sizeof(gap) };
	struct fastpkt_packet packet;
	struct fastpkt_store *store;
	uint64_t next_ns = 3;

	for (unsigned int i = 0; i < 2; i++) {
		snprintf(names[i], sizeof(names[i]), "%s/%u.pcapng", folder, i);
		record(names[i], interfaces[i], i);
	}
	assert_int_equal(fastpkt_store_open(&options, &store, NULL), 0);
	while (fastpkt_store_next(store, &packet, NULL) > 0) {
		if (!packet.data)
			continue;
		assert_string_equal(fastpkt_packet_interface(&packet), interfaces[next_ns % 2]);
		assert_null(fastpkt_packet_host(&packet));
		assert_int_equal(packet.time_ns, next_ns++);
	}
	assert_int_equal(next_ns, 8);
	assert_int_equal(fastpkt_store_next(store, &packet, NULL), 0);
	assert_int_equal(fastpkt_store_next_gap(store, &gap, NULL), 0);
	assert_true(fastpkt_store_contains(store, names[1]) && !fastpkt_store_contains(store, "/"));
	fastpkt_store_close(store);

	options.from = "10:02";
	assert_int_equal(fastpkt_store_open(&options, &store, NULL), -EINVAL);
	assert_false(unlink(names[0]) || unlink(names[1]) || rmdir(folder));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_windows),
		cmocka_unit_test(test_bad_times),
		cmocka_unit_test(test_outline_of_a_long_file),
		cmocka_unit_test(test_store),
	};

	setenv("TZ", BERLIN, 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
