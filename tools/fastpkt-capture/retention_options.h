/* SPDX-License-Identifier: MIT */
/* The options for a rotation that is left running. */
#pragma once

#include <fastpkt/recorder.h>
#include <stdbool.h>

/* clang-format off */
#define RETENTION_OPTIONS(recorder) \
	{ "numbered", 0, OPTION_FLAG, &(recorder)->numbered_names, \
	  .help = "number rotated files before the ending, in order" }, \
	{ "max-disk", 0, OPTION_SIZE, &(recorder)->max_disk_bytes, "SIZE", \
	  .help = "delete this capture's oldest files, also those of\n" \
		  "earlier runs, to stay within SIZE;\n" \
		  "-z needs room beyond that for its output", \
	  .max = 1 }, \
	{ "max-age", 0, OPTION_DURATION, &(recorder)->max_age_ns, "TIME", \
	  .help = "delete this capture's files when they are this old" }
/* clang-format on */

static inline bool retention_is_asked_for(const struct fastpkt_recorder_options *recorder)
{
	return recorder->max_disk_bytes || recorder->max_age_ns || recorder->numbered_names;
}

/*
 * A conversion that is run again replaces its result, as in the first release, unless it has one of
 * the later options. Other command lines are tcpdump's, and start at the first name.
 */
static inline bool retention_resumes(const struct fastpkt_recorder_options *recorder, bool is_live)
{
	if (recorder->max_age_ns || recorder->numbered_names)
		return true;
	return is_live &&
	       (recorder->max_disk_bytes || (recorder->file_bytes && recorder->file_count));
}
