/* SPDX-License-Identifier: MIT */
/*
 * The locks by which collectors keep out of each other's way. Each is one byte of the file
 * DIR/.lock, so one descriptor holds any number of them, and they end with their process. A
 * collector's own locks never conflict with each other.
 */
#pragma once

#include "base/base.h"

#include <pthread.h>

#define LOCK_FILE_NAME ".lock"

struct directory_locks {
	const char *path;
	const struct fastpkt_notifier *notifier;
	bool is_shared;
	int fd;		     /* of the lock file, or of the directory if that has none */
	uint64_t generation; /* It rises when all locks are lost, because their file has gone. */

	pthread_mutex_t renewal; /* for the directory, and for replacing the lock file */
	int directory;
};

enum lock_kind {
	LOCK_DELETING,	/* A collector measures the directory, and deletes what is too much. */
	LOCK_WRITING,	/* A collector has this host. */
	LOCK_REPAIRING, /* A collector repairs this host's newest file, or deletes it. */
};

/* Set path, notifier and is_shared first. Close the locks whatever the result. */
int fastpkt_locks_open(struct directory_locks *locks, struct fastpkt_error *error);
void fastpkt_locks_close(struct directory_locks *locks);

/* A new descriptor of the directory, which is made again if it has gone. Or a negative errno. */
int fastpkt_locks_directory(struct directory_locks *locks);

/* Makes the lock file of a shared directory again, if only that file has gone. */
void fastpkt_locks_maintain(struct directory_locks *locks);

/*
 * Returns 0, -EWOULDBLOCK or another negative errno, and never waits. In a directory that is not
 * shared, these do nothing. LOCK_DELETING has the id "".
 */
int fastpkt_lock(const struct directory_locks *locks, enum lock_kind kind, const char *id);
void fastpkt_unlock(const struct directory_locks *locks, enum lock_kind kind, const char *id);

/* Keeps other collectors from deleting a capture file, which need not exist yet. */
int fastpkt_lock_file(const struct directory_locks *locks, const char *id, uint64_t us);
void fastpkt_unlock_file(const struct directory_locks *locks, const char *id, uint64_t us);

/*
 * The same lock on a descriptor of its own, or -1. A hook inherits that descriptor, so the file
 * stays locked if the hook outlives its collector. This works in any directory.
 */
int fastpkt_lock_file_for_hook(const struct directory_locks *locks, const char *id, uint64_t us);
void fastpkt_unlock_file_for_hook(int fd);

/* Whether another collector, or any collector's hook, has locked the file. */
bool fastpkt_file_is_locked(const struct directory_locks *locks, const char *id, uint64_t us);
