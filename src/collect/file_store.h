/* SPDX-License-Identifier: MIT */
/*
 * Storage in pcapng files. The file store is the whole directory, and a host store one folder in
 * it. This is what the file store does for each host's writer.
 */
#pragma once

#include "collect/retention/deletion_log.h"
#include "collect/retention/hook_queue.h"
#include "collect/storage.h"

/* For a file whose last write this collector has not seen. */
#define UNKNOWN_WRITE INT64_MIN

/* It belongs to the thread that maintains the file store. */
struct upkeep {
	uint64_t survey_due_ns;
	uint64_t excess_notice_due_ns, turn_notice_due_ns;
	size_t next_oldest_host;
	struct deletion_log log;
	bool has_awaited_hooks;
};

struct file_store {
	struct storage storage;
	char *path, *hook;
	struct fastpkt_notifier notifier;
	uint64_t file_bytes;
	bool adapts_file_size; /* to each host's share of the limit, since none was given */
	uint64_t period_ns;
	struct disk_limits limits;

	struct directory_locks locks;
	struct disk_usage usage;
	struct hook_queue hooks;
	struct upkeep upkeep;
	uint64_t free_bytes, free_bytes_expiry_ns; /* counters, which any thread reads */
};

/* Fails with -EBUSY while the hook is so far behind that no new file may be begun. */
int fastpkt_file_store_admit_file(struct file_store *file_store, struct host_account *account,
				  struct fastpkt_error *error);

/* Call it before the file is made. Returns 0 or a negative errno. */
int fastpkt_file_store_note_open(struct file_store *file_store, struct host_account *account,
				 uint64_t us, uint64_t first_packet_ns);

/* Accounts for the open file's size. Returns whether a limit needs that file to be closed. */
bool fastpkt_file_store_note_size(struct file_store *file_store, struct host_account *account,
				  uint64_t bytes);

/*
 * The host has no open file any more. Unless us is 0, the file with that name is now closed, and
 * gets its hook. written_ns is on CLOCK_BOOTTIME.
 */
void fastpkt_file_store_note_closed(struct file_store *file_store, struct host_account *account,
				    uint64_t us, int64_t written_ns);
