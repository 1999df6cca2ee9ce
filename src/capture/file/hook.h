/* SPDX-License-Identifier: MIT */
/* The program that is run on each closed file. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

int fastpkt_hook_check(const char *hook, struct fastpkt_error *error);

/* Returns the process, or 0 after telling the notifier why there is none. */
pid_t fastpkt_hook_start(const char *hook, const char *path,
			 const struct fastpkt_notifier *notifier);

/* Returns 1 once it has ended, and reports a failure; 0 while it runs; or -EINTR. */
int fastpkt_hook_reap(pid_t pid, bool wait, const char *hook, const char *path,
		      const struct fastpkt_notifier *notifier);
