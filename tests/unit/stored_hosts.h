/* SPDX-License-Identifier: MIT */
/* Storing numbered packets through storage.h, as the collector does, and reading them with libpcap.
 */
#pragma once

#include "collect/storage.h"
#include "on_disk.h"

#include <limits.h>
#include <pcap/pcap.h>
#include <spawn.h>
#include <sys/wait.h>

#define FILES "store/" HOST_ID "/*.pcapng"
#define ALL_FILES "store/*/*.pcapng"
#define BURST 16
#define FILE_BYTES 10000
#define LARGEST_BLOCK (LONGEST_PACKET + 32)

struct host {
	struct host_store *store;
	struct host_progress progress;
	struct fastpkt_batch_info batch;
};

static struct storage *storage;
static struct fastpkt_error error;
static unsigned int hosts_found;
static struct host_progress progress_found;

static inline int note_host(void *context, const char *id, const struct host_progress *progress,
			    struct fastpkt_error *unused)
{
	hosts_found++;
	progress_found = *progress;
	return 0;
}

static inline void open_storage(struct fastpkt_collector_options options)
{
	options.directory = "store";
	hosts_found = 0;
	if (fastpkt_file_store_open(&options, note_host, NULL, &storage, &error))
		fail_msg("%s", error.message);
}

#define OPEN_STORAGE(...)                                                                          \
	open_storage((struct fastpkt_collector_options){                                           \
		.struct_size = sizeof(struct fastpkt_collector_options), __VA_ARGS__ })

static inline void commit(struct host *host)
{
	if (storage->calls->commit(host->store, &host->progress, &error))
		fail_msg("%s", error.message);
}

/* A change of the run has a commit after it, as in the collector. */
static inline void begin_run(struct host *host, uint64_t run)
{
	const struct run_progress *known = fastpkt_progress_find(&host->progress, run);

	host->batch.run = run;
	host->batch.first = known ? known->next : 0;
	assert_int_equal(fastpkt_progress_admit(&host->progress, &host->batch).gap_count, 0);
	commit(host);
}

static inline struct host connect_host(const char *id)
{
	struct host host = { .batch.struct_size = sizeof(host.batch) };

	if (storage->calls->open_host_store(storage, id, &host.store, &host.progress, &error))
		fail_msg("%s", error.message);
	begin_run(&host, 1);
	return host;
}

/* Returns the number of packets that the store says it has kept. */
static inline uint64_t disconnect(struct host *host)
{
	storage->calls->close_host_store(host->store, &host->progress);
	return host->progress.packets;
}

/* Appends the host's next packets up to this number. It commits only when the store asks. */
static inline int try_append(struct host *host, uint64_t end)
{
	static uint8_t data[BURST][LONGEST_PACKET];
	struct fastpkt_packet packets[BURST];

	while (host->progress.packets < end) {
		unsigned int count = (unsigned int)MIN(BURST, end - host->progress.packets);
		int taken;

		for (unsigned int i = 0; i < count; i++)
			packets[i] = numbered_packet(host->progress.packets + i, data[i]);
		taken = storage->calls->append(host->store, &host->batch, packets, count, &error);
		if (taken < 0)
			return taken;
		fastpkt_progress_store(&host->progress, packets, (unsigned int)taken);
		if ((unsigned int)taken < count)
			commit(host);
	}
	return 0;
}

static inline void store_until(struct host *host, uint64_t end)
{
	assert_int_equal(try_append(host, end), 0);
	commit(host);
}

/* The file must be whole, and hold consecutive packets. Returns the number after its last one. */
static inline uint64_t read_file(const char *path, uint64_t number)
{
	char problem[PCAP_ERRBUF_SIZE];
	pcap_t *file =
		pcap_open_offline_with_tstamp_precision(path, PCAP_TSTAMP_PRECISION_NANO, problem);
	uint8_t data[LONGEST_PACKET];
	struct pcap_pkthdr *header;
	const uint8_t *bytes;
	int result;

	if (!file)
		fail_msg("%s: %s", path, problem);
	assert_int_equal(pcap_datalink(file), DLT_EN10MB);
	while ((result = pcap_next_ex(file, &header, &bytes)) == 1) {
		struct fastpkt_packet expected = numbered_packet(number++, data);

		assert_int_equal(header->ts.tv_sec * 1000000000 + header->ts.tv_usec,
				 expected.time_ns);
		assert_int_equal(header->caplen, expected.caplen);
		assert_int_equal(header->len, expected.len);
		assert_memory_equal(bytes, data, expected.caplen);
	}
	assert_int_equal(result, PCAP_ERROR_BREAK);
	pcap_close(file);
	return number;
}

/* In the order of their names, the files hold exactly these packets. */
static inline void expect_packets(const char *pattern, uint64_t first, uint64_t end)
{
	glob_t found = { 0 };

	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		first = read_file(found.gl_pathv[i], first);
	globfree(&found);
	assert_int_equal(first, end);
}

/* The path lasts until the next call. */
static inline const char *open_path(const struct host *host)
{
	const char *name = storage->calls->open_file(host->store);
	static char path[PATH_MAX];

	assert_non_null(name);
	snprintf(path, sizeof(path), "store/" HOST_ID "/%s", name);
	return path;
}

static inline void run_shell(const char *command)
{
	const char *arguments[] = { "sh", "-ec", command, NULL };
	pid_t shell;
	int status;

	assert_int_equal(posix_spawnp(&shell, "sh", NULL, NULL, (char **)arguments, environ), 0);
	assert_true(waitpid(shell, &status, 0) == shell && status == 0);
}
