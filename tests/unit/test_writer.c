/* SPDX-License-Identifier: MIT */
/* A recorder with a writer thread, compared with one that has none. */
#include "recording.h"

#include <pthread.h>

#define BURST 200U
#define BURSTS 60U /* of 9 MB together */
#define FEEDERS 3U
#define LONGEST 1500U
#define SMALL_BUFFER (1U << 20)
#define THREADED(...)                                                                              \
	OPTIONS(.interface = "test0", .writer_thread = 1, .direct_io = 1,                          \
		.write_buffer_bytes = SMALL_BUFFER, __VA_ARGS__)

static const char *const names[] = { "f.pcap", "f.pcapng", "f.pcap.gz", "f.pcapng.zst",
				     "f.pcap.lz4" };

/* Its time is its number, from which all else follows. */
static struct fastpkt_packet numbered(uint64_t number)
{
	uint32_t mixed = (uint32_t)(number * 0x9e3779b97f4a7c15U >> 40);

	return (struct fastpkt_packet){ .data = frame + mixed % 100000,
					.time_ns = number,
					.caplen = 1 + mixed % LONGEST,
					.len = LONGEST,
					.link_type = FASTPKT_LINK_ETHERNET,
					.direction = (uint8_t)(number % 3),
					.queue = (uint16_t)(number % 2) };
}

static int write_bursts(uint64_t first, unsigned int bursts)
{
	struct fastpkt_packet packets[BURST];
	int code = 0;

	for (unsigned int burst = 0; burst < bursts; burst++) {
		for (unsigned int i = 0; i < BURST; i++)
			packets[i] = numbered(first++);
		code = fastpkt_recorder_write(recorder, packets, BURST, NULL);
	}
	return code;
}

/* Packets from each second on must follow next[that second] without a gap. Returns how many. */
static uint64_t expect_sequences(const char *path, uint64_t *next)
{
	struct fastpkt_reader *reader;
	struct fastpkt_packet packet;
	uint64_t count = 0;
	int code;

	assert_int_equal(fastpkt_reader_open(path, &reader, NULL), 0);
	while ((code = fastpkt_reader_next(reader, &packet, NULL)) > 0) {
		struct fastpkt_packet wanted = numbered(packet.time_ns);

		if (!packet.data)
			continue;
		assert_int_equal(packet.time_ns % NS_PER_S, next[packet.time_ns / NS_PER_S]++);
		assert_int_equal(packet.caplen, wanted.caplen);
		assert_true(!memcmp(packet.data, wanted.data, wanted.caplen));
		if (strstr(path, "pcapng"))
			assert_true(packet.direction == wanted.direction &&
				    packet.queue == wanted.queue);
		count++;
	}
	assert_int_equal(code, 0);
	fastpkt_reader_close(reader);
	return count;
}

static void *feed(void *first)
{
	write_bursts(*(uint64_t *)first, BURSTS / FEEDERS);
	return NULL;
}

static void feed_at_once(void)
{
	pthread_t threads[FEEDERS];
	uint64_t firsts[FEEDERS];

	for (unsigned int i = 0; i < FEEDERS; i++) {
		firsts[i] = i * NS_PER_S;
		assert_int_equal(pthread_create(&threads[i], NULL, feed, &firsts[i]), 0);
	}
	for (unsigned int i = 0; i < FEEDERS; i++)
		pthread_join(threads[i], NULL);
	finish();
	assert_int_equal(stats().written, BURSTS * BURST);
}

static void each_thread_keeps_its_order(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		uint64_t next[FEEDERS] = { 0 };

		start(THREADED(.path = names[i]));
		feed_at_once();
		assert_int_equal(expect_sequences(names[i], next), BURSTS * BURST);
	}
}

static void files_end_after_the_record_that_passes_their_size(void **state)
{
	uint64_t next[FEEDERS] = { 0 }, total = 0;
	char path[16] = "f";

	start(THREADED(.path = path, .file_bytes = 1000000));
	feed_at_once();
	for (unsigned int i = 1; i <= stats().files; i++) {
		if (i < stats().files)
			assert_in_range(size_of(path), 1000001, 1000000 + 16 + LONGEST);
		total += expect_sequences(path, next);
		snprintf(path, sizeof(path), "f%u", i);
	}
	assert_int_equal(total, BURSTS * BURST);
}

static unsigned int writer_threads(void)
{
	unsigned int count = 0;
	glob_t found = { 0 };

	glob("/proc/self/task/*/comm", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		FILE *file = fopen(found.gl_pathv[i], "re");
		char name[32];

		count += file && fgets(name, sizeof(name), file) &&
			 !strcmp(name, "fastpkt-writer\n");
		if (file)
			fclose(file);
	}
	globfree(&found);
	return count;
}

static void pcap_is_the_same_with_a_thread_which_only_a_write_starts(void **state)
{
	uint64_t next = 0;

	start(OPTIONS(.path = "plain", .interface = "test0"));
	assert_int_equal(write_bursts(0, BURSTS), 0);
	assert_int_equal(writer_threads(), 0);
	start(THREADED(.path = "threaded"));
	assert_int_equal(writer_threads(), 0);
	assert_int_equal(write_bursts(0, BURSTS), 0);
	assert_int_equal(writer_threads(), 1);
	assert_int_equal(fastpkt_recorder_flush(recorder, NULL), 0);
	assert_int_equal(stats().written, BURSTS * BURST);
	assert_int_equal(size_of("threaded"), size_of("plain"));
	finish();
	assert_int_equal(expect_sequences("threaded", &next), BURSTS * BURST);
}

static int open_on_the_test_thread(void *context, const char *path, int flags)
{
	return pthread_equal(pthread_self(), *(pthread_t *)context) ? open(path, flags, 0600)
								    : -EPERM;
}

static void queued_packets_go_to_the_file_that_replaces_a_lost_one(void **state)
{
	pthread_t self = pthread_self();

	for (size_t i = 0; i < 2 * ARRAY_SIZE(names); i++) {
		const char *path = names[i / 2];
		uint64_t next = (uint64_t)BURSTS / 4 * BURST;

		start(THREADED(.path = path, .open_file = open_on_the_test_thread,
			       .context = &self));
		assert_int_equal(write_bursts(0, BURSTS / 4), 0);
		assert_int_equal(fastpkt_recorder_flush(recorder, NULL), 0);
		assert_int_equal(i % 2 ? unlink(path) : truncate(path, 0), 0);
		assert_int_equal(write_bursts(next, BURSTS / 4), 0);
		finish();
		assert_int_equal(stats().orphaned, next);
		assert_int_equal(stats().written, next);
		assert_int_equal(stats().files, 2);
		assert_int_equal(expect_sequences(path, &next), BURSTS / 4 * BURST);
	}
}

static void a_failed_write_leaves_whole_records_and_exact_counts(void **state)
{
	struct rlimit before, limit;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &before);
	limit = (struct rlimit){ 700001, before.rlim_max };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		uint64_t next = 0;
		int code;

		start(THREADED(.path = names[i]));
		setrlimit(RLIMIT_FSIZE, &limit);
		write_bursts(0, BURSTS);
		code = fastpkt_recorder_finish(recorder, NULL);
		setrlimit(RLIMIT_FSIZE, &before);
		assert_int_equal(code, -EFBIG);
		assert_in_range(stats().written, 1, BURSTS * BURST - 1);
		assert_int_equal(stats().written + stats().lost, BURSTS * BURST);
		assert_int_equal(expect_sequences(names[i], &next), stats().written);
	}
}

static void a_packet_may_be_larger_than_a_chunk(void **state)
{
	struct fastpkt_packet longest = packet_at(0), last;

	longest.caplen = longest.len = sizeof(frame);
	start(THREADED(.path = "f"));
	for (unsigned int i = 0; i < 8; i++) {
		assert_int_equal(write_bursts(0, 1), 0);
		assert_int_equal(fastpkt_recorder_write(recorder, &longest, 1, NULL), 0);
	}
	finish();
	assert_int_equal(count_packets("f", &last), 8 * (BURST + 1));
	assert_int_equal(last.caplen, sizeof(frame));
}

static void options_for_the_thread_need_the_thread(void **state)
{
	assert_int_equal(try_open(OPTIONS(.path = "f", .direct_io = 1)), -EINVAL);
	assert_int_equal(try_open(OPTIONS(.path = "f", .write_buffer_bytes = 1)), -EINVAL);
	assert_int_equal(try_open(OPTIONS(.path = "f", .writer_thread = 1,
					  .write_buffer_bytes = FASTPKT_MAX_WRITE_BUFFER + 1)),
			 -EINVAL);
	expect_files("*", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(pcap_is_the_same_with_a_thread_which_only_a_write_starts),
		IN_FOLDER(each_thread_keeps_its_order),
		IN_FOLDER(files_end_after_the_record_that_passes_their_size),
		IN_FOLDER(queued_packets_go_to_the_file_that_replaces_a_lost_one),
		IN_FOLDER(a_failed_write_leaves_whole_records_and_exact_counts),
		IN_FOLDER(a_packet_may_be_larger_than_a_chunk),
		IN_FOLDER(options_for_the_thread_need_the_thread),
	};
	unsigned int seed = 1;

	for (size_t i = 0; i < sizeof(frame); i++)
		frame[i] = (uint8_t)rand_r(&seed);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
