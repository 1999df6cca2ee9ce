/* SPDX-License-Identifier: MIT */
/* Storage in pcapng files. The file store is the whole directory, and a host store one folder in
 * it. */
#pragma once

#include "capture/file/archive.h"
#include "collect/directory_locks.h"
#include "collect/storage.h"

#include <limits.h>
#include <pthread.h>

struct file_store {
	struct storage storage;
	char *path;
	uint64_t file_bytes;
	uint64_t period_ns;
	struct directory_locks locks;

	pthread_mutex_t lock;			   /* for all below */
	struct fastpkt_recorder_options retention; /* what the archive goes by */
	struct archive archive;
	uint64_t open_bytes;
	uint64_t excess_notice_due_ns, backlog_notice_due_ns;
	bool has_awaited_hooks;
};

/* Accounts for a change in an open file's size. Returns whether only open files are left to delete.
 */
bool fastpkt_file_store_grow(struct file_store *file_store, int64_t bytes);

/* A file of this many open bytes has been closed; path is NULL if it is gone. */
void fastpkt_file_store_note_closed(struct file_store *file_store, const char *path,
				    uint64_t open_bytes);

/* Fails with -EBUSY while the hook is so far behind that no new file may be begun. */
int fastpkt_file_store_admit_file(struct file_store *file_store, struct fastpkt_error *error);

/* Brings a host's state and its files to agree. Gives the file that was open, or "". */
int fastpkt_host_store_repair(struct file_store *file_store, const char *id,
			      struct host_progress *progress, char repaired[PATH_MAX],
			      struct fastpkt_error *error);

extern const struct storage_calls fastpkt_file_calls;
void fastpkt_file_store_maintain(struct storage *storage);
int fastpkt_file_store_finish(struct storage *storage, struct fastpkt_error *error);
void fastpkt_file_store_close(struct storage *storage);
