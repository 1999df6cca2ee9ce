/* SPDX-License-Identifier: MIT */
/* From a file's timestamps to a time that never goes back. In whole nanoseconds: nothing drifts. */
#pragma once

#include "base/base.h"

/* A longer step back is not reordering, but a clock that was set or another file's beginning. */
#define CLOCK_STEP_NS NS_PER_S

struct timeline {
	uint64_t now_ns; /* from the first frame of the first pass */
	uint64_t pass_start_ns;
	uint64_t stamps;     /* in this pass */
	uint64_t last_stamp; /* the one that now_ns stands for */
	uint64_t peak_stamp; /* the highest that a step went back from */
};

static inline void timeline_advance(struct timeline *line, uint64_t span_ns)
{
	line->now_ns += MIN(span_ns, UINT64_MAX - line->now_ns);
}

static inline void timeline_follow(struct timeline *line, uint64_t stamp)
{
	uint64_t from = line->stamps++ ? line->last_stamp : stamp;

	if (stamp < from) {
		if (from - stamp <= CLOCK_STEP_NS)
			return;
		line->peak_stamp = MAX(line->peak_stamp, from);
	} else if (stamp - from > CLOCK_STEP_NS &&
		   subtract_or_zero(line->peak_stamp, stamp) <= CLOCK_STEP_NS) {
		/* Coming back from a stray timestamp takes no time. */
		from = MAX(from, line->peak_stamp);
	}
	timeline_advance(line, subtract_or_zero(stamp, from));
	line->last_stamp = stamp;
}

/* The next pass follows after the mean gap, so that looping keeps the file's rate. */
static inline void timeline_next_pass(struct timeline *line)
{
	if (line->stamps > 1)
		timeline_advance(line, (line->now_ns - line->pass_start_ns) / (line->stamps - 1));
	*line = (struct timeline){ .now_ns = line->now_ns, .pass_start_ns = line->now_ns };
}
