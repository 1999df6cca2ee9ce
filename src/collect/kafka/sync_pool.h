/* SPDX-License-Identifier: MIT */
/* Threads that wait for the disk side by side, since each host's commit takes two syncs. */
#pragma once

#include "base/worker_pool.h"

#include <sys/queue.h>

struct sync_pool {
	struct worker_pool threads;
	pthread_mutex_t lock; /* for all below */
	pthread_cond_t has_work, has_finished;
	TAILQ_HEAD(, sync_job) jobs;
};

/* Close the pool whatever the result. */
int fastpkt_sync_pool_open(struct sync_pool *pool, struct fastpkt_error *error);
void fastpkt_sync_pool_close(struct sync_pool *pool);

/* Calls work once for each index below count, and waits for all. Several threads may call this. */
void fastpkt_sync_pool_run(struct sync_pool *pool, void (*work)(void *context, size_t index),
			   void *context, size_t count);
