/* SPDX-License-Identifier: MIT */
/* The files of a capture: their hooks, their age, and the disk that they take. */
#pragma once

#include "ledger.h"

#include <fastpkt/recorder.h>
#include <sys/queue.h>

#define MAX_RUNNING_HOOKS 32U

struct archive {
	const struct fastpkt_recorder_options *options;
	struct kept_files files;     /* oldest first */
	uint64_t bytes;		     /* of the closed ones */
	struct ledger *ledger;	     /* NULL unless the files of earlier runs count too */
	struct kept_file *open_file; /* With a ledger, it is the last in the list. */
	size_t trusted;		     /* the part of each path that may hold symbolic links */
	bool has_earlier_hooks;	     /* A hook of an earlier run may still be running. */
	/* If set, it closes the last descriptor of each deleted file, which can take long. */
	void (*dispose)(void *owner, int fd);
	void *owner;
	struct kept_file *running[MAX_RUNNING_HOOKS]; /* likewise */
	unsigned int running_count;
	/* The caller has given up a wait, so from now on only the end may wait for a hook. */
	bool never_waits;
	struct kept_files deferred; /* their hooks start once fewer are running */
	unsigned int quiet_steps;   /* of the wait for the last hooks */
};

void fastpkt_archive_init(struct archive *archive, const struct fastpkt_recorder_options *options);
void fastpkt_archive_free(struct archive *archive);

/* Opens the ledger, takes over the files of earlier runs, and applies the limits to them. */
int fastpkt_archive_resume(struct archive *archive, struct fastpkt_error *error);

/* These three keep the ledger, if there is one, informed about the open file. */
int fastpkt_archive_note_open(struct archive *archive, const char *path, uint64_t slot,
			      struct fastpkt_error *error);
void fastpkt_archive_note_first_packet(struct archive *archive, uint64_t mark);
void fastpkt_archive_disown_open(struct archive *archive);

/* Call it about once a second. It collects hooks, and deletes the files that are too old. */
void fastpkt_archive_maintain(struct archive *archive);

/*
 * Deletes the files that were made for this slot, and were closed at least this long ago. A file
 * that a hook still needs stays.
 */
void fastpkt_archive_clear_slot(struct archive *archive, uint64_t slot, uint64_t least_age_ns);

/* Takes a file that has just been closed, and starts the hook on it. */
int fastpkt_archive_add(struct archive *archive, const char *path, struct fastpkt_error *error);

/* Collects the hooks that have ended. With wait, that is all of them, or it gives -EINTR. */
int fastpkt_archive_reap(struct archive *archive, bool wait);

/*
 * Deletes the oldest files until the open one can have this size within the limit, if any. With
 * never_waits, it passes over files that the hook still needs, and returns false if that leaves
 * the limit exceeded.
 */
bool fastpkt_archive_make_room(struct archive *archive, uint64_t open_bytes);

/*
 * A name is about to be used again. Waits for its hook, and with discard, deletes what the file
 * became. Returns false if the wait was given up, so that the hook still needs the name.
 */
bool fastpkt_archive_release(struct archive *archive, const char *path, bool discard);

/*
 * A ring has opened this name for the first time. If there is a hook, deletes the compressed files
 * that an earlier run left under the name, because a compressor would refuse to overwrite them.
 */
void fastpkt_archive_claim_slot(struct archive *archive, const char *name);

/* No earlier name will come round in a ring again. */
void fastpkt_archive_end_ring(struct archive *archive);
