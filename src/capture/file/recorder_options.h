/* SPDX-License-Identifier: MIT */
/* Checking and keeping the options of a recorder. */
#pragma once

#include "endings.h"
#include "names.h"

#include <string.h>

/* Copies the caller's options with their strings, and fills in the defaults. */
int fastpkt_recorder_options_read(struct fastpkt_recorder_options *ours,
				  const struct fastpkt_recorder_options *theirs,
				  struct fastpkt_error *error);
void fastpkt_recorder_options_free(struct fastpkt_recorder_options *options);

/* Sends a notice for each option that has no effect, or less than its user may think. */
void fastpkt_recorder_options_warn(const struct fastpkt_recorder_options *options,
				   const struct file_kind *kind);

static inline bool is_standard_output(const struct fastpkt_recorder_options *options)
{
	return !strcmp(options->path, "-");
}

static inline bool rotates(const struct fastpkt_recorder_options *options)
{
	return options->file_bytes || names_follow_time(options) || options->max_disk_bytes ||
	       options->max_age_ns;
}

static inline bool keeps_ledger(const struct fastpkt_recorder_options *options)
{
	return options->resume && (options->max_disk_bytes || options->max_age_ns);
}

/* A ring without a ledger cannot tell whose its files are, and reuses them as tcpdump does. */
static inline bool never_overwrites(const struct fastpkt_recorder_options *options)
{
	return keeps_ledger(options) ||
	       (options->resume && rotates(options) && !names_form_ring(options));
}
