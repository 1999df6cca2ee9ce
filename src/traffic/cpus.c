/* SPDX-License-Identifier: MIT */
#include "traffic/cpus.h"

static int take_asked(struct cpu_list *list, const cpu_set_t *allowed, const uint32_t *asked,
		      uint32_t asked_count, struct fastpkt_error *error)
{
	if (!asked || asked_count > ARRAY_SIZE(list->cpus))
		return FAIL(error, -EINVAL, "cpu_count is %u: give that many cpus, at most %d",
			    asked_count, CPU_SETSIZE);
	for (; list->count < asked_count; list->count++) {
		uint32_t cpu = asked[list->count];

		if (cpu >= CPU_SETSIZE || !CPU_ISSET(cpu, allowed))
			return FAIL(error, -ERANGE,
				    "CPU %u is not one of the %d that this process may use: "
				    "`taskset -cp $$` lists them",
				    cpu, CPU_COUNT(allowed));
		list->cpus[list->count] = cpu;
	}
	return 0;
}

int fastpkt_cpus_choose(struct cpu_list *list, const uint32_t *asked, uint32_t asked_count,
			bool highest_first, struct fastpkt_error *error)
{
	cpu_set_t allowed;

	list->count = 0;
	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return FAIL(error, -ERANGE,
			    "this machine has more than %d CPUs: boot with nr_cpus=%d", CPU_SETSIZE,
			    CPU_SETSIZE);
	if (asked_count)
		return take_asked(list, &allowed, asked, asked_count, error);
	for (uint32_t i = 0; i < CPU_SETSIZE; i++) {
		uint32_t cpu = highest_first ? CPU_SETSIZE - 1 - i : i;

		if (CPU_ISSET(cpu, &allowed))
			list->cpus[list->count++] = cpu;
	}
	return 0;
}
