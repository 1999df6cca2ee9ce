/* SPDX-License-Identifier: MIT */
/* The program that is run on each closed file. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

int fastpkt_hook_check(const char *hook, struct fastpkt_error *error);

/* Returns the process, or 0 after telling the notifier why there is none. */
pid_t fastpkt_hook_start(const char *hook, const char *path,
			 const struct fastpkt_notifier *notifier);

/* The same, but the process inherits this descriptor, unless it is -1. */
pid_t fastpkt_hook_start_with(const char *hook, const char *path, int inherited,
			      const struct fastpkt_notifier *notifier);

/* When the process began, in the kernel's ticks since the boot. It is 0 once it has ended. */
uint64_t fastpkt_hook_start_time(pid_t pid);

/* Returns 1 once it has ended, and reports a failure; 0 while it runs; or -EINTR. */
int fastpkt_hook_reap(pid_t pid, bool wait, const char *hook, const char *path,
		      const struct fastpkt_notifier *notifier);
