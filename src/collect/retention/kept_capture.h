/* SPDX-License-Identifier: MIT */
/* One closed capture file of a host, under all the names that compressors and hooks gave it. */
#pragma once

#include "base/base.h"

#include <limits.h>
#include <sys/stat.h>

#define FORM_PLAIN 1U /* Each further bit stands for one compressor's ending. */

enum capture_state {
	CAPTURE_DELETABLE,
	CAPTURE_HOOKED,	     /* This collector's hook has not finished with it. */
	CAPTURE_BUSY,	     /* Another process needs it. The next survey tries again. */
	CAPTURE_UNDELETABLE, /* The next thorough survey tries again. */
	CAPTURE_GOING,	     /* A thread is deleting it, so it counts no more. */
	CAPTURE_GONE,
};

struct kept_capture {
	uint64_t us; /* the time in its name */
	uint64_t bytes;
	/* Its last write, on CLOCK_BOOTTIME, which nobody can set. It may be before the boot. */
	int64_t written_ns;
	char *other_names; /* NULL, or the names that no form describes, each ended by a slash */
	uint16_t forms;
	uint8_t state;
	bool is_fresh; /* It has changed during a survey, whose findings are therefore older. */
};

/* The form that a name of this file has, or 0 if it has none. */
unsigned int fastpkt_capture_form(const char *name, uint64_t us);

/* Returns false if memory ran out. */
bool fastpkt_capture_add_name(struct kept_capture *capture, const char *name);

/* Gives the paths in turn, the plain one first. Start with a cursor of 0. */
bool fastpkt_capture_next_path(const struct kept_capture *capture, const char *folder,
			       size_t *cursor, char path[PATH_MAX]);

/* For a file that another program may have compressed since it was last seen. */
void fastpkt_capture_assume_any_form(struct kept_capture *capture);

/* What the disk says about the regular files among a capture's names. */
struct capture_size {
	unsigned int files;
	uint64_t bytes, plain_bytes;
	uint64_t modified_ns; /* of the first of them */
};

struct capture_size fastpkt_capture_measure(const struct kept_capture *capture, const char *folder);

/* Gives the size and the modification time, past any cache of a network file system. */
bool fastpkt_status_now(const char *path, int flags, struct statx *status);

static inline uint64_t modification_ns(const struct statx *status)
{
	return (uint64_t)MAX(status->stx_mtime.tv_sec, 0) * NS_PER_S + status->stx_mtime.tv_nsec;
}

/*
 * Works out written_ns for a file that this collector did not see being written. closed_by_ns is a
 * time since 1970 by which the file had been closed, or 0.
 */
int64_t fastpkt_capture_last_write(const struct kept_capture *capture,
				   const struct capture_size *size, uint64_t closed_by_ns);
