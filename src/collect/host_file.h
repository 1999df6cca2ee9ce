/* SPDX-License-Identifier: MIT */
/* A host store, and the capture file that it has open. */
#pragma once

#include "capture/file/encoder.h"
#include "capture/file/named.h"
#include "capture/store/file_time.h"
#include "capture/store/outline.h"
#include "collect/file_labels.h"
#include "collect/file_store.h"
#include "collect/host_folder.h"

struct host_store {
	struct file_store *file_store;
	struct host_account *account;
	struct host_folder folder;
	/* A write to the journal has failed, so only reading it tells what it has. */
	bool journal_is_uncertain;
	uint64_t log_bytes; /* as last seen */
	struct file_labels labels;
	bool is_locked;
	uint64_t lock_generation;

	/* The capture file, if output.fd is open. */
	char name[CAPTURE_NAME_SIZE];
	char path[PATH_MAX];
	uint8_t origin[STORED_ORIGIN_SIZE];
	uint64_t verified; /* its length when it was last seen to be intact */
	uint64_t due_ns;
	int64_t written_ns; /* its last write, on CLOCK_BOOTTIME */
	uint64_t written_behind;
	struct outline outline;
	uint64_t indexed; /* its length at its last record in the index */
	bool is_done;
	char interface[FASTPKT_NAME_SIZE];
	struct fastpkt_recorder_options format;
	struct archive unlimited; /* the output's own; the limit is kept over all hosts */
	struct output output;
	struct encoder encoder;
};

/* Fails with a message of the form "cannot DOING in the folder", and its remedy. */
int fastpkt_host_fail(const struct host_store *store, int result, const char *doing,
		      struct fastpkt_error *error);

/* Both look the whole path up, so they also notice a folder that has moved. */
enum file_state fastpkt_host_file_state(struct host_store *store);
enum file_state fastpkt_host_journal_state(const struct host_store *store);

/* Whether another program has touched the open file, the state or the locks. */
bool fastpkt_host_is_disturbed(struct host_store *store);

/* Prepares the store for writing. */
int fastpkt_host_file_init(struct host_store *store, struct fastpkt_error *error);

int fastpkt_host_file_begin(struct host_store *store, const struct fastpkt_batch_info *batch,
			    uint64_t first_packet_ns, struct fastpkt_error *error);

/* Tells the file store of the file's size, and lets the disk start on what has been written. */
void fastpkt_host_file_account(struct host_store *store);
void fastpkt_host_file_index(struct host_store *store, bool is_final);

/* For a file that is about to be closed. */
void fastpkt_host_file_await_compressor(struct host_store *store);

/* Takes out what was not committed, even if it has been appended to a truncated file. */
int fastpkt_host_file_cut_back(const struct host_store *store);

/* Goes back to the last commit, and notes the file as closed. */
int fastpkt_host_file_end(struct host_store *store);

/* Only gives up the descriptor. The path is that of a file that now counts as closed, or "". */
void fastpkt_host_file_release(struct host_store *store, const char *path);

/* The time in the name at the end of a path, or 0 for "". */
static inline uint64_t capture_path_time(const char *path)
{
	return *path ? capture_file_time(strrchr(path, '/') + 1) : 0;
}
