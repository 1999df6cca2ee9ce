/* SPDX-License-Identifier: MIT */
/*
 * The bytes that a file had when it was listed. Reading takes no lock, because a lock would keep a
 * ring from reusing the file. It checks after each read that the file is still the same instead.
 */
#pragma once

#include "folder.h"

#define GUARD_BYTES 2048U

struct snapshot {
	char *path; /* of the file, or of the compressed copy that has replaced it */
	int fd;
	bool keeps_descriptor; /* otherwise the file is opened for each read */
	bool is_successor;
	bool has_guard;
	dev_t device;
	struct identity identity; /* when it was opened */
	uint64_t position, size;
	size_t read_size;
	uint64_t *bytes_read;	    /* a counter */
	uint8_t guard[GUARD_BYTES]; /* the file's first bytes */
};

/* Close it even if this fails. */
int fastpkt_snapshot_open(struct snapshot *snapshot, const struct stored_file *file,
			  uint64_t *bytes_read, struct fastpkt_error *error);
int fastpkt_snapshot_start_reader(struct snapshot *snapshot, struct fastpkt_reader **reader,
				  struct fastpkt_error *error);

/* Makes the reader of an uncompressed file go on at the record with this offset. */
void fastpkt_snapshot_seek(struct snapshot *snapshot, struct fastpkt_reader *reader,
			   uint64_t offset);

/* Whether the file has changed since it was listed. */
bool fastpkt_snapshot_has_changed(const struct snapshot *snapshot, const struct stored_file *file);

/* Whether any process has an exclusive flock(2) on the file. */
bool fastpkt_is_locked_for_writing(dev_t device, uint64_t inode);

/* Whether a writer still has the file, so that half a record at its end is no damage. */
bool fastpkt_snapshot_is_being_written(const struct snapshot *snapshot,
				       const struct stored_file *file);

int fastpkt_snapshot_fail_as_replaced(const struct snapshot *snapshot, struct fastpkt_error *error);
void fastpkt_snapshot_close(struct snapshot *snapshot);
