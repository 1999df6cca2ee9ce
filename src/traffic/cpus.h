/* SPDX-License-Identifier: MIT */
/* Which CPU each queue's thread runs on. */
#pragma once

#include "base/base.h"

#include <sched.h>

struct cpu_list {
	uint32_t count;
	uint32_t cpus[CPU_SETSIZE];
};

/*
 * The CPUs that were asked for, or else all that this thread may use. A sender and a sink on one
 * machine start from opposite ends, so that they keep out of each other's way.
 */
int fastpkt_cpus_choose(struct cpu_list *list, const uint32_t *asked, uint32_t asked_count,
			bool highest_first, struct fastpkt_error *error);

static inline uint32_t cpu_of_queue(const struct cpu_list *list, unsigned int index)
{
	return list->cpus[index % list->count];
}
