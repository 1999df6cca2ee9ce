/* SPDX-License-Identifier: MIT */
/* Rotations that are left running: restarts, ages, and a stop of the writing child. */
#include "capture/file/write_process.h"
#include "recording.h"

#include <pthread.h>

#define ONE_FILE ((uint64_t)HEADER + RECORD)
#define RING(...) OPTIONS(.file_bytes = 1, .resume = 1, __VA_ARGS__)
#define HOUR_NS (3600 * NS_PER_S)
#define PIPE_WRITE (1U << 17)

static const char *ledger_path(void)
{
	static char path[TEXT_SIZE];
	glob_t found;

	assert_int_equal(glob(".fastpkt-ring-*", 0, NULL, &found), 0);
	assert_int_equal(found.gl_pathc, 1);
	snprintf(path, sizeof(path), "%s", found.gl_pathv[0]);
	globfree(&found);
	return path;
}

static void stop(void)
{
	fastpkt_recorder_close(recorder);
	recorder = NULL;
}

static void append_to_ledger(const char *text)
{
	FILE *file = fopen(ledger_path(), "ae");

	assert_non_null(file);
	fputs(text, file);
	assert_int_equal(fclose(file), 0);
}

/* Makes the last run one of another boot, whose wall clock was this far behind the present one. */
static void pretend_reboot(int64_t hours)
{
	char line[TEXT_SIZE];

	stop();
	snprintf(line, sizeof(line), "clock another-boot %lld %lld\n",
		 (long long)clock_read(CLOCK_BOOTTIME),
		 (long long)clock_read(CLOCK_REALTIME) - hours * (long long)HOUR_NS);
	append_to_ledger(line);
}

TEST(without_resume_a_limit_leaves_earlier_runs_alone)
{
	record(RING(.path = "f", .max_disk_bytes = 3 * ONE_FILE), 9);
	record(OPTIONS(.path = "f", .file_bytes = 1, .max_disk_bytes = ONE_FILE), 2);
	expect_files("*", "f1 f6 f7 f8");
	record(OPTIONS(.path = "g", .file_bytes = 1, .max_disk_bytes = ONE_FILE), 2);
	assert_non_null(ledger_path());
}

TEST(numbered_names_keep_their_ending)
{
	static const char *const names[][2] = {
		{ "a.pcapng.gz", "a-0000000000.pcapng.gz" },
		{ "b.PCAP", "b-0000000000.PCAP" },
		{ "c0.100", "c0.100-0000000000" },
		{ "d.zst", "d-0000000000.zst" },
		{ "./e", "./e-0000000000" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		record(RING(.path = names[i][0], .numbered_names = 1), 1);
		assert_int_equal(count_packets(names[i][1], NULL), 1);
	}
	record(RING(.path = "b.PCAP", .numbered_names = 1), 1);
	expect_files("b*", "b-0000000000.PCAP b-0000000001.PCAP");
}

TEST(a_ring_goes_on_after_its_newest_file_and_around_a_strangers)
{
	struct fastpkt_packet last = { 0 };

	make_file("f1", "another's");
	record(RING(.path = "f", .file_count = 3, .max_disk_bytes = 9 * ONE_FILE), 4);
	record(RING(.path = "f", .file_count = 3, .max_disk_bytes = 9 * ONE_FILE), 2);
	expect_files("*", "f0 f1 f1.1 f2");
	assert_int_equal(size_of("f1"), strlen("another's"));
	count_packets("f0", &last);
	assert_int_equal(last.time_ns, 3);
	count_packets("f2", &last);
	assert_int_equal(last.time_ns, 1);
}

TEST(the_time_that_the_machine_was_off_counts_if_it_is_believable)
{
	/* The time since this boot always counts. */
	uint64_t age = clock_read(CLOCK_BOOTTIME) + 10 * HOUR_NS;
	const struct fastpkt_recorder_options *options = RING(.path = "f", .max_age_ns = 3 * age);

	record(options, 1);
	pretend_reboot(-100000);
	record(options, 1);
	pretend_reboot(100000);
	record(options, 1);
	expect_files("*", "f f1 f2");
	assert_contains(heard, "does not count");
	pretend_reboot((int64_t)(4 * age / HOUR_NS));
	record(options, 1);
	expect_files("*", "f3");
}

TEST(a_ledger_is_locked_versioned_and_survives_damage)
{
	const struct fastpkt_recorder_options *options =
		RING(.path = "odd %\n", .max_disk_bytes = 2 * ONE_FILE);
	struct fastpkt_recorder *second;

	record(options, 2);
	assert_int_equal(fastpkt_recorder_open(options, &second, &error), -EBUSY);
	stop();
	append_to_ledger("nonsense\nfile 9 d 0 0 0 0 0 0 1 1 1 1 =../x\nfile 10 d 0");
	record(options, 2);
	assert_contains(heard, "2 damaged lines");
	expect_files("*", "odd %\n2 odd %\n3");
	make_file(ledger_path(), "fastpkt-ring 2 = =f\n");
	assert_int_equal(try_open(options), -EPROTO);
	assert_false(rename(ledger_path(), "moved") || try_open(options));
	stop();
	assert_false(link(ledger_path(), "linked"));
	assert_int_equal(try_open(options), -EPERM);
}

TEST(a_ledger_does_not_grow_with_the_files_that_are_gone)
{
	record(RING(.path = "f", .max_disk_bytes = 2 * ONE_FILE), 1000);
	assert_in_range(size_of(ledger_path()), 100, 100000);
	record(RING(.path = "f", .max_disk_bytes = 2 * ONE_FILE), 1);
	expect_files("*", "f1000 f999");
}

static ssize_t written_by_child;
static pid_t writing_thread;

static void *write_through_child(void *fd)
{
	struct write_process process = { 0 };

	__atomic_store_n(&writing_thread, gettid(), __ATOMIC_RELEASE);
	written_by_child = fastpkt_write_despite_kill(&process, *(int *)fd, frame, PIPE_WRITE, 0);
	close(*(int *)fd);
	return NULL;
}

static pid_t child_of(pid_t thread)
{
	char text[TEXT_SIZE] = "";
	FILE *file;

	snprintf(text, sizeof(text), "/proc/self/task/%d/children", thread);
	file = fopen(text, "re");
	if (!file || !fgets(text, sizeof(text), file))
		text[0] = '\0';
	if (file)
		fclose(file);
	return (pid_t)strtol(text, NULL, 10);
}

/* That is the state of a child which a SIGSTOP has caught as it left the process group. */
TEST(a_writing_child_that_is_stopped_alone_is_continued)
{
	ssize_t size, total = 1;
	char bytes[TEXT_SIZE];
	pthread_t thread;
	int ends[2];
	pid_t child;

	assert_int_equal(pipe(ends), 0);
	assert_int_equal(pthread_create(&thread, NULL, write_through_child, &ends[1]), 0);
	assert_int_equal(read(ends[0], bytes, 1), 1);
	child = child_of(__atomic_load_n(&writing_thread, __ATOMIC_ACQUIRE));
	/* An emulator has no such child. */
	if (child)
		assert_int_equal(kill(child, SIGSTOP), 0);
	alarm(20);
	while ((size = read(ends[0], bytes, sizeof(bytes))) > 0)
		total += size;
	pthread_join(thread, NULL);
	alarm(0);
	close(ends[0]);
	assert_int_equal(written_by_child, total);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(without_resume_a_limit_leaves_earlier_runs_alone),
		IN_FOLDER(numbered_names_keep_their_ending),
		IN_FOLDER(a_ring_goes_on_after_its_newest_file_and_around_a_strangers),
		IN_FOLDER(the_time_that_the_machine_was_off_counts_if_it_is_believable),
		IN_FOLDER(a_ledger_is_locked_versioned_and_survives_damage),
		IN_FOLDER(a_ledger_does_not_grow_with_the_files_that_are_gone),
		IN_FOLDER(a_writing_child_that_is_stopped_alone_is_continued),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
