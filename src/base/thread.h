/* SPDX-License-Identifier: MIT */
/* Starting a thread of the library's. Signals are left to the application's threads. */
#pragma once

#include "base/base.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

/* On any CPU if cpus is NULL. */
static inline int thread_spawn(pthread_t *thread, const cpu_set_t *cpus, void *(*run)(void *),
			       void *argument, struct fastpkt_error *error)
{
	pthread_attr_t attributes;
	sigset_t all;
	int result;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	result = pthread_attr_setsigmask_np(&attributes, &all);
	if (!result && cpus)
		result = pthread_attr_setaffinity_np(&attributes, sizeof(*cpus), cpus);
	if (!result)
		result = pthread_create(thread, &attributes, run, argument);
	pthread_attr_destroy(&attributes);
	if (result)
		return FAIL(error, -result, "cannot start a thread: %s. Check `ulimit -u`",
			    fastpkt_strerror(-result));
	return 0;
}
