/* SPDX-License-Identifier: MIT */
/* Retention and shared directories, where a test has to set the clock or the order of events. */
#include "base/clock.h"
#include "stored_hosts.h"

#include <sys/syscall.h>

#define HOUR_S 3600
#define HOUR_NS (HOUR_S * NS_PER_S)
#define SOURCE .source = "kafka://unused/topic"
#define MOST_ROUNDS 1000

static time_t wall_clock_step, time_passed;

/* It takes the place of the C library's, so that hours can pass and the wall clock can be set. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
	int result = (int)syscall(SYS_clock_gettime, clock, time);

	time->tv_sec += time_passed + (clock == CLOCK_REALTIME ? wall_clock_step : 0);
	return result;
}

/* Enough time passes for a survey to be due. */
static void maintain(struct storage *maintained)
{
	time_passed += 3;
	maintained->calls->maintain(maintained);
}

static void maintain_until(struct storage *maintained, const char *pattern, size_t files)
{
	for (unsigned int round = 0; usage_of(pattern).files != files; round++) {
		assert_true(round < MOST_ROUNDS);
		usleep(20000);
		maintain(maintained);
	}
}

static struct fastpkt_collector_host describe(const char *id)
{
	struct fastpkt_collector_host host = { 0 };

	snprintf(host.id, sizeof(host.id), "%s", id);
	storage->calls->describe_host(storage, &host);
	return host;
}

static void store_and_leave(const char *id, uint64_t end)
{
	struct host host = connect_host(id);

	store_until(&host, end);
	disconnect(&host);
}

static int try_open(struct storage *other, const char *id)
{
	struct host_progress progress = { 0 };
	struct host_store *store;
	int result = other->calls->open_host_store(other, id, &store, &progress, &error);

	if (!result)
		other->calls->close_host_store(store, &progress);
	return result;
}

/* The hook notes its file, and then hangs as long as the file "hold" exists. */
static void write_hook(void)
{
	run_shell("touch hold; printf '#!/bin/sh\\necho $1 >> hooked\\n"
		  "while test -e hold; do sleep 0.02; done\\n' > hook; chmod +x hook");
}

/* Another process stores packets in a shared directory, and is killed. */
static void store_and_die(uint64_t end, const char *hook)
{
	pid_t child = fork();
	struct host host;
	int status;

	if (!child) {
		OPEN_STORAGE(SOURCE, .file_bytes = FILE_BYTES, .hook = hook);
		host = connect_host(HOST_ID);
		store_until(&host, end);
		raise(SIGKILL);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFSIGNALED(status));
}

TEST(a_step_of_the_clock_neither_hastens_nor_delays_the_age_limit)
{
	for (int step = -100 * HOUR_S; step <= 100 * HOUR_S; step += 200 * HOUR_S) {
		OPEN_STORAGE(.max_age_ns = HOUR_NS);
		store_and_leave(HOST_ID, 10);
		wall_clock_step = step;
		time_passed += HOUR_S - 600;
		maintain(storage);
		expect_packets(FILES, 0, 10);
		time_passed += 600;
		maintain(storage);
		assert_int_equal(usage_of(FILES).files, 0);
		storage->calls->close(storage);
		wall_clock_step = 0;
		assert_int_equal(remove_tree("store"), 0);
	}
}

TEST(a_clock_that_jumps_ahead_does_not_age_the_files_of_other_collectors)
{
	OPEN_STORAGE(SOURCE, .max_age_ns = HOUR_NS);
	store_and_die(25, NULL);
	wall_clock_step = (time_t)100 * HOUR_S;
	assert_int_equal(try_open(storage, HOST_ID), 0);
	maintain(storage);
	expect_packets(FILES, 0, 25);
	time_passed += HOUR_S;
	maintain_until(storage, FILES, 0);
	storage->calls->close(storage);
}

TEST(the_figures_follow_what_users_do_to_the_files)
{
	struct fastpkt_collector_stats stats = { 0 };
	struct host host;

	OPEN_STORAGE(.file_bytes = FILE_BYTES);
	host = connect_host(HOST_ID);
	store_until(&host, 5);
	assert_int_equal(describe(HOST_ID).oldest_packet_ns, FIRST_TIME_NS);
	store_until(&host, 100);
	assert_int_equal(describe(HOST_ID).disk_bytes, usage_of(FILES).bytes);
	disconnect(&host);
	run_shell("cd store/host; mv $(ls | head -1) ../../oldest; gzip *.pcapng");
	maintain(storage);
	assert_int_equal(describe(HOST_ID).disk_bytes, usage_of(FILES ".gz").bytes);
	assert_int_equal(describe(HOST_ID).oldest_packet_ns,
			 FIRST_TIME_NS + 1001 * read_file("oldest", 0));
	maintain(storage);
	run_shell("truncate -s 5 store/host/*.gz");
	time_passed += 10;
	maintain(storage);
	storage->calls->describe(storage, &stats);
	assert_int_equal(stats.disk_bytes, usage_of(FILES ".gz").bytes);
	assert_true(stats.has_free_bytes && stats.free_bytes);
	run_shell("mv store/host away");
	maintain(storage);
	assert_int_equal(describe(HOST_ID).disk_bytes, 0);
	assert_int_equal(describe(HOST_ID).oldest_packet_ns, 0);
	assert_int_equal(describe(HOST_ID).deleted_files, 0);
	storage->calls->close(storage);
}

static void add_up_notice(void *context, const char *message)
{
	struct usage *logged = context;
	const char *bytes = strstr(message, " with ");

	assert_non_null(bytes);
	logged[0].files += strtoul(message + strlen("deleted "), NULL, 10);
	logged[0].bytes += strtol(bytes + strlen(" with "), NULL, 10);
	logged[1].files++;
}

TEST(the_notices_are_few_at_a_time_and_add_up_to_all_deletions)
{
	struct usage logged[2] = { 0 }, stored;
	char id[FASTPKT_ID_SIZE];

	OPEN_STORAGE(.max_age_ns = HOUR_NS, .notifier = { add_up_notice, logged });
	for (unsigned int i = 0; i < 50; i++) {
		snprintf(id, sizeof(id), "host%u", i);
		store_and_leave(id, 1 + i);
	}
	stored = usage_of(ALL_FILES);
	time_passed += HOUR_S;
	maintain_until(storage, ALL_FILES, 0);
	assert_in_range(logged[1].files, 1, 49);
	storage->calls->close(storage);
	assert_int_equal(logged[0].files, stored.files);
	assert_int_equal(logged[0].bytes, stored.bytes);
}

TEST(one_collector_at_a_time_has_a_host_of_a_shared_directory)
{
	struct storage *first;
	struct host host;

	OPEN_STORAGE(SOURCE);
	first = storage;
	host = connect_host(HOST_ID);
	store_until(&host, 10);
	assert_int_equal(try_append(&host, 3000), 0);
	OPEN_STORAGE(SOURCE, .max_disk_bytes = FILE_BYTES, .max_age_ns = 1);
	assert_int_equal(progress_found.packets, 10);
	maintain(storage);
	assert_int_equal(try_open(storage, HOST_ID), -EWOULDBLOCK);
	assert_int_equal(try_open(storage, "other"), 0);
	commit(&host);
	assert_int_equal(disconnect(&host), 3000);
	expect_packets(FILES, 0, 3000);
	host = connect_host(HOST_ID);
	assert_int_equal(host.progress.packets, 3000);
	assert_int_equal(try_open(first, HOST_ID), -EWOULDBLOCK);
	disconnect(&host);
	first->calls->close(first);
	storage->calls->close(storage);
}

TEST(a_collector_whose_lock_file_was_deleted_leaves_the_host_to_its_new_writer)
{
	struct storage *first;
	struct host old, new;

	OPEN_STORAGE(SOURCE);
	first = storage;
	old = connect_host(HOST_ID);
	store_until(&old, 10);
	assert_int_equal(unlink("store/.lock"), 0);
	OPEN_STORAGE(SOURCE);
	new = connect_host(HOST_ID);
	store_until(&new, 20);
	maintain(first);
	assert_int_equal(first->calls->commit(old.store, &old.progress, &error), -ESTALE);
	disconnect(&old);
	store_until(&new, 30);
	assert_int_equal(disconnect(&new), 30);
	expect_packets(FILES, 0, 30);
	first->calls->close(first);
	storage->calls->close(storage);
}

TEST(the_file_that_a_killed_collector_left_open_gets_its_hook_before_it_expires)
{
	write_hook();
	OPEN_STORAGE(SOURCE, .max_age_ns = HOUR_NS, .hook = "./hook");
	store_and_die(5, NULL);
	maintain(storage);
	time_passed += HOUR_S;
	maintain_until(storage, "hooked", 1);
	maintain(storage);
	expect_packets(FILES, 0, 5);
	assert_int_equal(unlink("hold"), 0);
	maintain_until(storage, FILES, 0);
	assert_int_equal(try_open(storage, HOST_ID), 0);
	assert_int_equal(usage_of("store/host/gaps.log").files, 0);
	storage->calls->close(storage);
}

TEST(a_hook_that_outlives_its_collector_keeps_its_file_but_not_the_host)
{
	write_hook();
	store_and_die(25, "./hook");
	assert_int_equal(usage_of(FILES).files, 2);
	OPEN_STORAGE(SOURCE, .max_age_ns = HOUR_NS);
	assert_int_equal(try_open(storage, HOST_ID), 0);
	time_passed += HOUR_S;
	maintain_until(storage, FILES, 1);
	maintain(storage);
	run_shell("until test -s hooked; do sleep 0.02; done; test -e $(cat hooked); rm hold");
	maintain_until(storage, FILES, 0);
	storage->calls->close(storage);
}

TEST(two_collectors_share_one_limit_and_delete_for_an_excess_once)
{
	const off_t limit = (off_t)10 * FILE_BYTES;
	struct storage *both[2];
	struct host hosts[2];

	for (size_t i = 0; i < 2; i++) {
		OPEN_STORAGE(SOURCE, .max_disk_bytes = (uint64_t)limit, .file_bytes = FILE_BYTES);
		both[i] = storage;
		hosts[i] = connect_host(i ? "noisy" : "quiet");
	}
	store_until(&hosts[0], 50);
	for (uint64_t round = 1; round <= 8; round++) {
		store_until(&hosts[1], 100 + 50 * round);
		for (size_t i = round; i < round + 2; i++) {
			maintain(both[i % 2]);
			assert_in_range(usage_of(ALL_FILES).bytes,
					limit - FILE_BYTES - LARGEST_BLOCK, limit);
		}
	}
	expect_packets("store/quiet/*.pcapng", 0, 50);
	for (size_t i = 0; i < 2; i++) {
		disconnect(&hosts[i]);
		both[i]->calls->close(both[i]);
	}
}

/* File times are the kernel's, so each test starts with the true time. */
static int set_up(void **state)
{
	wall_clock_step = time_passed = 0;
	return enter_empty_folder(state);
}

#define WITH_TRUE_TIME(test) cmocka_unit_test_setup_teardown(test, set_up, leave_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_TRUE_TIME(a_step_of_the_clock_neither_hastens_nor_delays_the_age_limit),
		WITH_TRUE_TIME(a_clock_that_jumps_ahead_does_not_age_the_files_of_other_collectors),
		WITH_TRUE_TIME(the_figures_follow_what_users_do_to_the_files),
		WITH_TRUE_TIME(the_notices_are_few_at_a_time_and_add_up_to_all_deletions),
		WITH_TRUE_TIME(one_collector_at_a_time_has_a_host_of_a_shared_directory),
		WITH_TRUE_TIME(
			a_collector_whose_lock_file_was_deleted_leaves_the_host_to_its_new_writer),
		WITH_TRUE_TIME(
			the_file_that_a_killed_collector_left_open_gets_its_hook_before_it_expires),
		WITH_TRUE_TIME(a_hook_that_outlives_its_collector_keeps_its_file_but_not_the_host),
		WITH_TRUE_TIME(two_collectors_share_one_limit_and_delete_for_an_excess_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
