/* SPDX-License-Identifier: MIT */
/* Running the hook on each closed file. Nothing but the collector's end ever waits for a hook. */
#pragma once

#include "capture/file/archive.h"
#include "collect/retention/disk_usage.h"

TAILQ_HEAD(hook_jobs, hook_job);

struct hook_queue {
	const char *program;
	struct disk_usage *usage;

	pthread_mutex_t lock; /* for all below. It is taken before the usage's lock. */
	struct hook_jobs running, waiting;
	unsigned int running_count;
	uint64_t backlog_notice_due_ns;
	uint64_t end_notice_due_ns;
};

void fastpkt_hooks_init(struct hook_queue *hooks, struct disk_usage *usage);

/* Leaves the hooks running, and names each file whose hook has not been started. */
void fastpkt_hooks_free(struct hook_queue *hooks);

/* For a capture that is CAPTURE_HOOKED and locked. The hook's end undoes both. */
void fastpkt_hooks_add(struct hook_queue *hooks, struct host_account *account,
		       const struct kept_capture *capture);

/* Collects the hooks that have ended, and starts the next. Returns whether no more may start. */
bool fastpkt_hooks_reap(struct hook_queue *hooks);

/* Waits for all hooks. Returns 0 or -EINTR. */
int fastpkt_hooks_await(struct hook_queue *hooks);
