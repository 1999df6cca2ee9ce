/* SPDX-License-Identifier: MIT */
#include "collect/kafka/sync_pool.h"

#define SYNC_THREADS 16

struct sync_job {
	TAILQ_ENTRY(sync_job) others;
	void (*work)(void *context, size_t index);
	void *context;
	size_t count, begun, finished;
};

/* The lock is held before and after. */
static void take_turn(struct sync_pool *pool, struct sync_job *job)
{
	size_t index = job->begun++;

	if (job->begun == job->count)
		TAILQ_REMOVE(&pool->jobs, job, others);
	pthread_mutex_unlock(&pool->lock);
	job->work(job->context, index);
	pthread_mutex_lock(&pool->lock);
	if (++job->finished == job->count)
		pthread_cond_broadcast(&pool->has_finished);
}

static void serve(void *self)
{
	struct sync_pool *pool = self;

	pthread_mutex_lock(&pool->lock);
	while (!flag_is_raised(&pool->threads.stop)) {
		if (TAILQ_EMPTY(&pool->jobs))
			pthread_cond_wait(&pool->has_work, &pool->lock);
		else
			take_turn(pool, TAILQ_FIRST(&pool->jobs));
	}
	pthread_mutex_unlock(&pool->lock);
}

void fastpkt_sync_pool_run(struct sync_pool *pool, void (*work)(void *context, size_t index),
			   void *context, size_t count)
{
	struct sync_job job = { .work = work, .context = context, .count = count };

	if (!count)
		return;
	pthread_mutex_lock(&pool->lock);
	TAILQ_INSERT_TAIL(&pool->jobs, &job, others);
	for (size_t i = 1; i < MIN(count, SYNC_THREADS + 1); i++)
		pthread_cond_signal(&pool->has_work);
	while (job.begun < count)
		take_turn(pool, &job);
	while (job.finished < count)
		pthread_cond_wait(&pool->has_finished, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
}

int fastpkt_sync_pool_open(struct sync_pool *pool, struct fastpkt_error *error)
{
	const struct worker_task task = { "fastpkt-sync", serve, pool, ANY_CPU };
	int result;

	*pool = (struct sync_pool){ .lock = PTHREAD_MUTEX_INITIALIZER,
				    .has_work = PTHREAD_COND_INITIALIZER,
				    .has_finished = PTHREAD_COND_INITIALIZER };
	TAILQ_INIT(&pool->jobs);
	result = fastpkt_pool_open(&pool->threads, error);
	for (int i = 0; !result && i < SYNC_THREADS; i++)
		result = fastpkt_pool_spawn(&pool->threads, task, error);
	return result;
}

void fastpkt_sync_pool_close(struct sync_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	flag_raise(&pool->threads.stop);
	pthread_cond_broadcast(&pool->has_work);
	pthread_mutex_unlock(&pool->lock);
	fastpkt_pool_close(&pool->threads);
}
