/* SPDX-License-Identifier: MIT */
#include "write_queue.h"
#include "base/worker_pool.h"

#include <stdlib.h>
#include <unistd.h>

/* A direct write costs nearly the same CPU time whatever its size. */
#define LARGEST_CHUNK ((size_t)4 << 20)
/* A flush waits for the last chunks, and gzip takes long over each. */
#define LARGEST_GZIP_CHUNK ((size_t)1 << 20)
#define SMALLEST_CHUNK ((size_t)256 << 10)
#define USUAL_CHUNKS 8U
#define LEAST_CHUNKS 2U
#define MAX_DELETED_FILES 64U

struct write_queue {
	struct worker_pool pool;
	struct file_writer *writer;
	bool is_running;
	size_t count, free_count;
	struct chunk *chunks, **free;

	pthread_mutex_t lock; /* for all below */
	pthread_cond_t has_work, has_result;
	struct chunk **ring;
	uint64_t taken, finished, submitted; /* in rising order */
	bool has_halted, is_paused;
	enum file_state state;
	int deleted_files[MAX_DELETED_FILES];
	unsigned int deleted_count;
	bool is_closing; /* one that is no longer in that list */
};

static struct chunk **slot(const struct write_queue *queue, uint64_t number)
{
	return &queue->ring[number % queue->count];
}

/* The lock is held before and after. */
static void close_deleted_file(struct write_queue *queue)
{
	int fd = queue->deleted_files[--queue->deleted_count];

	queue->is_closing = true;
	pthread_mutex_unlock(&queue->lock);
	close(fd);
	pthread_mutex_lock(&queue->lock);
	queue->is_closing = false;
	pthread_cond_signal(&queue->has_result);
}

static void write_chunks(void *argument)
{
	struct write_queue *queue = argument;

	pthread_mutex_lock(&queue->lock);
	while (!flag_is_raised(&queue->pool.stop)) {
		struct chunk *chunk = *slot(queue, queue->finished);
		enum file_state state = FILE_INTACT;

		if (queue->deleted_count) {
			close_deleted_file(queue);
			continue;
		}
		if (queue->has_halted || queue->is_paused || queue->finished == queue->submitted) {
			pthread_cond_wait(&queue->has_work, &queue->lock);
			continue;
		}
		pthread_mutex_unlock(&queue->lock);
		if (chunk->records.size)
			state = fastpkt_writer_put(queue->writer, chunk, true);
		pthread_mutex_lock(&queue->lock);
		queue->state = state;
		queue->has_halted = state != FILE_INTACT || chunk->outcome.code;
		queue->is_paused = chunk->ends_file;
		counter_add(&queue->finished, 1);
		pthread_cond_signal(&queue->has_result);
	}
	pthread_mutex_unlock(&queue->lock);
}

/* A page costs nothing until it is used, and a disk that keeps up leaves most chunks unused. */
static bool make_chunks(struct write_queue *queue, uint64_t bytes)
{
	size_t size = queue->writer->codec == CODEC_GZIP ? LARGEST_GZIP_CHUNK : LARGEST_CHUNK,
	       count;

	while (size > SMALLEST_CHUNK && size > bytes / USUAL_CHUNKS)
		size /= 2;
	count = MAX(bytes / size, LEAST_CHUNKS);
	queue->chunks = calloc(count, sizeof(*queue->chunks));
	queue->free = calloc(count, sizeof(struct chunk *));
	queue->ring = calloc(count, sizeof(struct chunk *));
	if (!queue->chunks || !queue->free || !queue->ring)
		return false;
	for (; queue->count < count; queue->count++) {
		if (!fastpkt_chunk_resize(&queue->chunks[queue->count], size - CHUNK_SLACK))
			return false;
		fastpkt_write_queue_give_back(queue, &queue->chunks[queue->count]);
	}
	return true;
}

int fastpkt_write_queue_open(struct file_writer *writer, uint64_t bytes, struct write_queue **queue,
			     struct fastpkt_error *error)
{
	struct write_queue *opened = malloc(sizeof(*opened));
	int code;

	if (!opened)
		return FAIL_NO_MEMORY(error);
	*opened = (struct write_queue){ .writer = writer,
					.lock = PTHREAD_MUTEX_INITIALIZER,
					.has_work = PTHREAD_COND_INITIALIZER,
					.has_result = PTHREAD_COND_INITIALIZER };
	code = fastpkt_pool_open(&opened->pool, error);
	if (!code && !make_chunks(opened, bytes))
		code = FAIL(error, -ENOMEM,
			    "no memory for the write buffer: free some, or choose a smaller one");
	if (code)
		fastpkt_write_queue_close(opened);
	else
		*queue = opened;
	return code;
}

void fastpkt_write_queue_close(struct write_queue *queue)
{
	if (!queue)
		return;
	pthread_mutex_lock(&queue->lock);
	flag_raise(&queue->pool.stop);
	pthread_cond_signal(&queue->has_work);
	pthread_mutex_unlock(&queue->lock);
	fastpkt_pool_close(&queue->pool);
	while (queue->deleted_count)
		close(queue->deleted_files[--queue->deleted_count]);
	for (size_t i = 0; i < queue->count; i++)
		fastpkt_chunk_free(&queue->chunks[i]);
	free(queue->chunks);
	free(queue->free);
	free(queue->ring);
	free(queue);
}

int fastpkt_write_queue_start(struct write_queue *queue, struct fastpkt_error *error)
{
	const struct worker_task task = { "fastpkt-writer", write_chunks, queue, ANY_CPU };
	int code = queue->is_running ? 0 : fastpkt_pool_spawn(&queue->pool, task, error);

	queue->is_running = !code;
	return code;
}

struct chunk *fastpkt_write_queue_borrow(struct write_queue *queue)
{
	return queue->free[--queue->free_count];
}

void fastpkt_write_queue_give_back(struct write_queue *queue, struct chunk *chunk)
{
	queue->free[queue->free_count++] = chunk;
}

bool fastpkt_write_queue_has_free(const struct write_queue *queue)
{
	return queue->free_count;
}

void fastpkt_write_queue_submit(struct write_queue *queue, struct chunk *chunk)
{
	pthread_mutex_lock(&queue->lock);
	*slot(queue, queue->submitted++) = chunk;
	pthread_mutex_unlock(&queue->lock);
}

void fastpkt_write_queue_wake(struct write_queue *queue)
{
	pthread_cond_signal(&queue->has_work);
}

struct chunk *fastpkt_write_queue_take(struct write_queue *queue, bool wait, enum file_state *state)
{
	struct chunk *chunk = NULL;

	*state = FILE_INTACT;
	pthread_mutex_lock(&queue->lock);
	if (wait)
		pthread_cond_signal(&queue->has_work);
	while (wait && !queue->has_halted && queue->taken == queue->finished &&
	       queue->taken != queue->submitted)
		pthread_cond_wait(&queue->has_result, &queue->lock);
	if (queue->has_halted && queue->taken == queue->finished)
		counter_add(&queue->finished, 1);
	if (queue->taken != queue->finished)
		chunk = *slot(queue, queue->taken++);
	if (queue->has_halted && queue->taken == queue->finished) {
		*state = queue->state;
		queue->state = FILE_INTACT;
	}
	queue->has_halted &= queue->taken != queue->submitted;
	pthread_mutex_unlock(&queue->lock);
	return chunk;
}

void fastpkt_write_queue_resume(struct write_queue *queue, bool halts)
{
	pthread_mutex_lock(&queue->lock);
	queue->is_paused = false;
	queue->has_halted |= halts && queue->taken != queue->submitted;
	pthread_mutex_unlock(&queue->lock);
	fastpkt_write_queue_wake(queue);
}

void fastpkt_write_queue_dispose(struct write_queue *queue, int fd)
{
	bool is_taken;

	pthread_mutex_lock(&queue->lock);
	is_taken = queue->is_running && queue->deleted_count < MAX_DELETED_FILES;
	if (is_taken)
		queue->deleted_files[queue->deleted_count++] = fd;
	pthread_mutex_unlock(&queue->lock);
	if (is_taken)
		fastpkt_write_queue_wake(queue);
	else
		close(fd);
}

bool fastpkt_write_queue_is_disposing(struct write_queue *queue, bool wait)
{
	bool is_disposing;

	pthread_mutex_lock(&queue->lock);
	while ((is_disposing = queue->deleted_count || queue->is_closing) && wait)
		pthread_cond_wait(&queue->has_result, &queue->lock);
	pthread_mutex_unlock(&queue->lock);
	return is_disposing;
}

bool fastpkt_write_queue_has_news(const struct write_queue *queue)
{
	return counter_read(&queue->finished) != queue->taken;
}
