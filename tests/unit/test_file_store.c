/* SPDX-License-Identifier: MIT */
/* The file store, used through storage.h as the collector uses it. libpcap reads its files. */
#include "stored_hosts.h"

/* So many packets overflow the store's buffer, and reach the file without a commit. */
#define MANY 3000

TEST(committed_packets_are_readable_at_once_and_each_restart_goes_on_after_them)
{
	struct host host = { 0 };

	for (uint64_t end = 50; end <= 150; end += 50) {
		OPEN_STORAGE();
		assert_int_equal(hosts_found, end > 50);
		if (hosts_found)
			assert_memory_equal(&progress_found, &host.progress, sizeof(host.progress));
		host = connect_host(HOST_ID);
		assert_int_equal(host.progress.packets, end - 50);
		store_until(&host, end);
		expect_packets(FILES, 0, end);
		assert_int_equal(disconnect(&host), end);
		storage->calls->close(storage);
	}
	expect_packets(FILES, 0, 150);
}

TEST(packets_that_were_not_committed_are_undone)
{
	OPEN_STORAGE();
	/* In the first round the whole file goes, and in the second round only its end. */
	for (uint64_t committed = 0; committed <= 10; committed += 10) {
		struct host host = connect_host(HOST_ID);
		struct usage before;

		store_until(&host, committed);
		before = usage_of(FILES);
		assert_int_equal(try_append(&host, MANY), 0);
		assert_true(usage_of(FILES).bytes > before.bytes + FILE_BYTES);
		assert_int_equal(disconnect(&host), committed);
		assert_int_equal(usage_of(FILES).files, before.files);
		expect_packets(FILES, 0, committed);
	}
	storage->calls->close(storage);
}

TEST(after_a_crash_with_a_torn_tail_the_progress_counts_what_the_files_hold)
{
	struct host host;
	int status;

	if (!fork()) {
		/* A failed assertion must end the child, which would otherwise run the other tests.
		 */
		setenv("CMOCKA_TEST_ABORT", "1", true);
		OPEN_STORAGE();
		host = connect_host(HOST_ID);
		store_until(&host, 10);
		_exit(try_append(&host, MANY) ||
		      truncate(open_path(&host), size_of(open_path(&host)) - 5));
	}
	assert_true(wait(&status) > 0 && status == 0);
	OPEN_STORAGE();
	assert_int_equal(hosts_found, 1);
	assert_in_range(progress_found.packets, 10, MANY - 1);
	expect_packets(FILES, 0, progress_found.packets);
	host = connect_host(HOST_ID);
	store_until(&host, MANY);
	assert_int_equal(disconnect(&host), MANY);
	expect_packets(FILES, 0, MANY);
	storage->calls->close(storage);
}

TEST(a_failed_write_commits_nothing_and_leaves_a_whole_file)
{
	struct host host;
	rlim_t before;
	int result;

	OPEN_STORAGE();
	host = connect_host(HOST_ID);
	store_until(&host, 30);
	assert_int_equal(try_append(&host, 60), 0);
	before = limit_file_size((rlim_t)size_of(open_path(&host)) + 3000);
	result = storage->calls->commit(host.store, &host.progress, NULL);
	limit_file_size(before);
	assert_int_equal(result, -EFBIG);
	assert_int_equal(disconnect(&host), 30);
	expect_packets(FILES, 0, 30);
	storage->calls->close(storage);
}

TEST(a_file_ends_with_the_packet_that_reaches_its_size)
{
	struct host host;
	glob_t found;

	OPEN_STORAGE(.file_bytes = FILE_BYTES);
	host = connect_host(HOST_ID);
	store_until(&host, 100);
	assert_int_equal(disconnect(&host), 100);
	expect_packets(FILES, 0, 100);
	assert_int_equal(glob(FILES, 0, NULL, &found), 0);
	assert_int_equal(found.gl_pathc, 6);
	for (size_t i = 0; i < found.gl_pathc - 1; i++)
		assert_in_range(size_of(found.gl_pathv[i]), FILE_BYTES, FILE_BYTES + LARGEST_BLOCK);
	globfree(&found);
	storage->calls->close(storage);
}

TEST(a_file_ends_at_the_first_commit_after_its_period)
{
	struct host host;

	OPEN_STORAGE(.period_ns = 1);
	host = connect_host(HOST_ID);
	store_until(&host, 5);
	assert_null(storage->calls->open_file(host.store));
	commit(&host);
	store_until(&host, 10);
	assert_int_equal(disconnect(&host), 10);
	assert_int_equal(usage_of(FILES).files, 2);
	expect_packets(FILES, 0, 10);
	storage->calls->close(storage);
}

TEST(each_run_has_its_own_file)
{
	struct host host;

	OPEN_STORAGE();
	host = connect_host(HOST_ID);
	store_until(&host, 5);
	host.progress.runs[0].flags = RUN_ENDED;
	begin_run(&host, 2);
	store_until(&host, 12);
	expect_packets(open_path(&host), 5, 12);
	assert_int_equal(disconnect(&host), 12);
	expect_packets(FILES, 0, 12);
	storage->calls->close(storage);
}

TEST(the_disk_limit_leaves_each_host_its_share_and_deletes_no_other_files)
{
	const off_t limit = (off_t)8 * FILE_BYTES;
	struct host host;

	OPEN_STORAGE(.max_disk_bytes = (uint64_t)limit);
	host = connect_host("older");
	store_until(&host, 100);
	disconnect(&host);
	expect_packets(ALL_FILES, 0, 100);
	close(creat("store/older/kept.pcapng.txt", 0600));
	/* The limit also covers the files that an earlier run of the collector left. */
	storage->calls->close(storage);
	OPEN_STORAGE(.max_disk_bytes = (uint64_t)limit);
	host = connect_host(HOST_ID);
	for (uint64_t end = 60; end <= 200; end += 10) {
		store_until(&host, end);
		assert_in_range(usage_of(ALL_FILES).bytes, limit - FILE_BYTES - LARGEST_BLOCK,
				limit);
	}
	assert_int_equal(disconnect(&host), 200);
	assert_in_range(usage_of(FILES).bytes, limit / 2 - FILE_BYTES - LARGEST_BLOCK, limit);
	assert_in_range(usage_of("store/older/*.pcapng").bytes,
			limit / 2 - FILE_BYTES - LARGEST_BLOCK, limit);
	assert_int_equal(access("store/older/kept.pcapng.txt", F_OK), 0);
	storage->calls->close(storage);
}

TEST(what_was_committed_outlasts_the_deletion_of_the_open_file_or_of_its_folder)
{
	for (int whole_folder = 0; whole_folder < 2; whole_folder++) {
		struct host host;

		OPEN_STORAGE();
		host = connect_host(HOST_ID);
		store_until(&host, 10);
		assert_int_equal(try_append(&host, 20), 0);
		assert_false(storage->calls->is_disturbed(host.store));
		assert_int_equal(remove_tree(whole_folder ? "store" : open_path(&host)), 0);
		assert_true(storage->calls->is_disturbed(host.store));
		assert_int_equal(storage->calls->commit(host.store, &host.progress, NULL), -ESTALE);
		assert_int_equal(disconnect(&host), 10);
		expect_packets(FILES, 0, 10);

		host = connect_host(HOST_ID);
		store_until(&host, 20);
		assert_int_equal(disconnect(&host), 20);
		assert_int_equal(host.progress.gaps, 0);
		expect_packets(FILES, 0, 20);
		storage->calls->close(storage);
		assert_int_equal(remove_tree("store"), 0);
	}
}

/* Stands for another program, which acts just when the store gives a certain notice. */
struct interference {
	const char *notice;
	const char *command;
	unsigned int runs;
};

static void interfere(void *self, const char *message)
{
	struct interference *interference = self;

	if (!strstr(message, interference->notice))
		return;
	run_shell(interference->command);
	interference->runs++;
}

/*
 * The recovery lists the folder, then reports a gap log that has shrunk, and then reads the files.
 * This host has a log with one gap, so that a test can act on that report.
 */
static struct host connect_host_with_log(void)
{
	struct host host = connect_host(HOST_ID);
	const struct gap gap = { .run = 7, .count = 1 };

	assert_int_equal(storage->calls->note_gap(host.store, &gap, &error), 0);
	commit(&host);
	return host;
}

#define AFTER_LISTING "is shorter than it was"
#define AFTER_RESCUE "packets of the deleted file"
#define GAP_LOG "store/" HOST_ID "/gaps.log"

TEST(rescued_packets_are_no_gap_whatever_becomes_of_their_new_file)
{
	struct interference cases[] = {
		{ AFTER_LISTING, .command = "gzip " FILES },
		{ AFTER_LISTING, .command = "mv " FILES " store" },
		{ AFTER_RESCUE, .command = "mv " FILES " store" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct host host;

		OPEN_STORAGE(.notifier = { interfere, &cases[i] });
		host = connect_host_with_log();
		store_until(&host, 10);
		run_shell("gzip -k " FILES);
		store_until(&host, 15);
		run_shell("rm " FILES " " GAP_LOG);
		assert_int_equal(disconnect(&host), 15);
		assert_int_equal(cases[i].runs, 1);

		host = connect_host(HOST_ID);
		store_until(&host, 20);
		assert_int_equal(disconnect(&host), 20);
		assert_int_equal(host.progress.gaps, 0);
		storage->calls->close(storage);
		run_shell("gunzip " FILES ".gz; find store -maxdepth 1 -name '*.pcapng' "
			  "-exec mv {} store/" HOST_ID " ';'");
		expect_packets(FILES, 0, 20);
		assert_int_equal(remove_tree("store"), 0);
	}
}

TEST(files_that_are_compressed_during_a_recovery_are_counted)
{
	/* In the second round, gzip has begun its copies when the folder is listed. */
	for (int has_begun = 0; has_begun < 2; has_begun++) {
		struct interference gzip = { AFTER_LISTING, .command = "gzip -f " FILES };
		struct host host;

		OPEN_STORAGE(.file_bytes = FILE_BYTES);
		host = connect_host_with_log();
		store_until(&host, 5);
		run_shell("cp store/" HOST_ID "/.state older");
		store_until(&host, 50);
		disconnect(&host);
		storage->calls->close(storage);
		run_shell("mv older store/" HOST_ID "/.state; rm " GAP_LOG);
		if (has_begun)
			run_shell("for file in " FILES "; do touch $file.gz; done");

		OPEN_STORAGE(.notifier = { interfere, &gzip });
		assert_int_equal(gzip.runs, 1);
		assert_int_equal(progress_found.packets, 50);
		assert_int_equal(progress_found.runs[0].next, 50);
		assert_int_equal(progress_found.gaps, 0);
		storage->calls->close(storage);
		assert_int_equal(remove_tree("store"), 0);
	}
}

#define BEFORE_CLOSING "has a compressed copy"

TEST(packets_that_gzip_has_missed_are_saved_although_their_file_was_to_be_closed)
{
	for (int rotates = 0; rotates < 2; rotates++) {
		struct interference gzip_ends = { BEFORE_CLOSING, .command = "rm " FILES };
		uint64_t stored;
		struct host host;

		OPEN_STORAGE(.file_bytes = FILE_BYTES, .notifier = { interfere, &gzip_ends });
		host = connect_host(HOST_ID);
		store_until(&host, 5);
		run_shell("gzip -k " FILES);
		store_until(&host, 10);
		while (rotates && size_of(open_path(&host)) < FILE_BYTES) {
			assert_int_equal(try_append(&host, host.progress.packets + 1), 0);
			if (storage->calls->commit(host.store, &host.progress, NULL) == -ESTALE)
				break;
		}
		stored = host.progress.packets;
		assert_int_equal(disconnect(&host), stored);
		assert_int_equal(gzip_ends.runs, 1);
		assert_int_equal(host.progress.gaps, 0);
		storage->calls->close(storage);
		run_shell("gunzip " FILES ".gz");
		expect_packets(FILES, 0, stored);
		assert_int_equal(remove_tree("store"), 0);
	}
}

TEST(a_compressor_that_keeps_the_file_only_delays_its_closing)
{
	struct host host;

	OPEN_STORAGE();
	host = connect_host(HOST_ID);
	store_until(&host, 5);
	run_shell("gzip -k " FILES);
	store_until(&host, 10);
	assert_int_equal(disconnect(&host), 10);
	expect_packets(FILES, 0, 10);
	storage->calls->close(storage);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(
			committed_packets_are_readable_at_once_and_each_restart_goes_on_after_them),
		IN_FOLDER(packets_that_were_not_committed_are_undone),
		IN_FOLDER(after_a_crash_with_a_torn_tail_the_progress_counts_what_the_files_hold),
		IN_FOLDER(a_failed_write_commits_nothing_and_leaves_a_whole_file),
		IN_FOLDER(a_file_ends_with_the_packet_that_reaches_its_size),
		IN_FOLDER(a_file_ends_at_the_first_commit_after_its_period),
		IN_FOLDER(each_run_has_its_own_file),
		IN_FOLDER(the_disk_limit_leaves_each_host_its_share_and_deletes_no_other_files),
		IN_FOLDER(
			what_was_committed_outlasts_the_deletion_of_the_open_file_or_of_its_folder),
		IN_FOLDER(rescued_packets_are_no_gap_whatever_becomes_of_their_new_file),
		IN_FOLDER(files_that_are_compressed_during_a_recovery_are_counted),
		IN_FOLDER(
			packets_that_gzip_has_missed_are_saved_although_their_file_was_to_be_closed),
		IN_FOLDER(a_compressor_that_keeps_the_file_only_delays_its_closing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
