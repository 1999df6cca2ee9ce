/* SPDX-License-Identifier: MIT */
/* The names of rotated files, which are tcpdump's unless they are numbered. */
#pragma once

#include "base/base.h"

#include <fastpkt/recorder.h>
#include <limits.h>

/* How many endings of compressors a hook's result is looked for with. */
#define HOOK_ENDINGS 8U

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

/* Whether a file with this period's name was written too recently for the name to come round. */
bool fastpkt_names_is_recent(uint64_t modified_ns, uint64_t period_start_ns, uint64_t period_ns);

/* Adds .1, .2 or the like, whichever no file has yet. A numbered name gets _1 or _2. */
int fastpkt_names_choose_unused(const struct fastpkt_recorder_options *options,
				char path[static PATH_MAX], struct fastpkt_error *error);

void fastpkt_names_directory(const char *path, char directory[static PATH_MAX]);

/* Adds one of the HOOK_ENDINGS. Returns false if the result is too long. */
bool fastpkt_names_with_ending(const char *name, unsigned int ending, char path[static PATH_MAX]);

/* A bit for each of the HOOK_ENDINGS with which the name exists. */
unsigned int fastpkt_names_endings_in_use(const char *name);

/* Whether anything has this name, with or without a compressor's ending. */
bool fastpkt_names_is_taken(const char *name);

/* The length of the directories that all names begin with, including the last slash. */
size_t fastpkt_names_root_length(const struct fastpkt_recorder_options *options);

/* Ledgers store these hashes, so the function must never change. Start with 0. */
uint64_t fastpkt_names_hash(uint64_t hash, const char *text);

/* Sends a notice if files exist that look like this capture's. */
void fastpkt_names_report_matches(const struct fastpkt_recorder_options *options);

/* The endings that compressors add, in turn, and then NULL. */
const char *fastpkt_compression_ending(size_t index);
