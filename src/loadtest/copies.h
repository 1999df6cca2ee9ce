/* SPDX-License-Identifier: MIT */
/*
 * Where the kernel puts a program's code changes its cost by several nanoseconds, for as long as it
 * is loaded. So test runs go round many copies of each program, which share its maps.
 */
#pragma once

#include "loadtest/fixtures.h"
#include "loadtest/object.h"
#include "loadtest/rounds.h"

/* A prime, so that no copy keeps meeting one size or one place in the order. */
#define MAX_COPIES 31

struct copies {
	uint32_t counts[RUNNERS];
	int fds[RUNNERS][MAX_COPIES];
	struct tail_calls tail_calls;
};

/* Makes as many as load in a short time, maybe none. The baseline may have no program. */
void fastpkt_copies_load(struct copies *copies, const struct object *tested,
			 const struct object *baseline, const struct fixtures *fixtures);
void fastpkt_copies_close(struct copies *copies);

static inline int copies_pick(const struct copies *copies, enum runner runner, uint64_t turn,
			      int original_fd)
{
	return copies->counts[runner] ? copies->fds[runner][turn % copies->counts[runner]]
				      : original_fd;
}
