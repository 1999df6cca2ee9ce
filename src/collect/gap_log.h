/* SPDX-License-Identifier: MIT */
/* A host's logs of gaps. Each call takes the host's folder, and returns 0 or a negative errno. */
#pragma once

#include "capture/store/gap_line.h"
#include "collect/host_progress.h"

#define MOST_LOG_FIELD_BYTES 384

/* Adds a line with the time and these fields to any log. The line is durable when this returns. */
int fastpkt_log_add(int folder, const char *name, const char *fields);
int fastpkt_gap_log_add(int folder, const struct gap *gap);

/* Notes in ended.log, as durably, that the run has ended. */
int fastpkt_ended_log_add(int folder, uint64_t run, uint64_t packets);

/* Takes out the lines that say that this run died, or that its rest is missing. */
int fastpkt_gap_log_remove_death(int folder, uint64_t run);

/* The gaps of a run that start at a number from first on, and before end. */
struct gap_range {
	uint64_t run, first, end;
};

struct gap_totals {
	uint64_t dropped, lost; /* packets */
	uint64_t losses;	/* lines */
	uint64_t end_of_losses; /* the number after the last lost packet, or 0 */
};

int fastpkt_gap_log_sum(int folder, const struct gap_range *range, struct gap_totals *totals);
int fastpkt_gap_log_remove_losses(int folder, const struct gap_range *range);

/* Calls visit for each line that starts at or after the offset. A missing log has no lines. */
typedef void gap_visitor(void *context, const struct gap *gap);
int fastpkt_gap_log_read(int folder, uint64_t offset, gap_visitor *visit, void *context);

/* Advances *number over so many stored packets of the run, and over the drops between them. */
int fastpkt_gap_log_advance(int folder, uint64_t run, uint64_t packets, uint64_t *number);

/* Returns 0 for a missing log. */
uint64_t fastpkt_gap_log_size(int folder);
