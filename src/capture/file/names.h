/* SPDX-License-Identifier: MIT */
/* The names of rotated files, which are tcpdump's. */
#pragma once

#include "base/base.h"

#include <fastpkt/recorder.h>
#include <limits.h>

/* -C with -W. */
static inline bool names_form_ring(const struct fastpkt_recorder_options *options)
{
	return options->file_bytes && options->file_count;
}

/* -G, unless -W 1 makes it a mere timer. */
static inline bool names_follow_time(const struct fastpkt_recorder_options *options)
{
	return options->period_ns && (options->file_bytes || options->file_count != 1);
}

/* Of a period's file with this index. */
int fastpkt_names_make(const struct fastpkt_recorder_options *options, uint64_t period_start_ns,
		       uint64_t index, char path[static PATH_MAX], struct fastpkt_error *error);

/* Refuses a pattern that gives successive periods one name. */
int fastpkt_names_check(const struct fastpkt_recorder_options *options, uint64_t start_ns,
			struct fastpkt_error *error);

/*
 * Readies a path for a rotated file: makes and tests its directory, and if a file is in the way,
 * changes the path or sets *overwrites.
 */
int fastpkt_names_prepare(const struct fastpkt_recorder_options *options, uint64_t period_start_ns,
			  char path[static PATH_MAX], bool *overwrites,
			  struct fastpkt_error *error);

/* Adds .1, .2 or the like, whichever no file has yet. It goes before .zst or .lz4. */
int fastpkt_names_choose_unused(char path[static PATH_MAX], struct fastpkt_error *error);

void fastpkt_names_directory(const char *path, char directory[static PATH_MAX]);
