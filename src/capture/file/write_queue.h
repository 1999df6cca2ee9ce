/* SPDX-License-Identifier: MIT */
/*
 * A fixed number of chunks, and the thread that writes them. At a failure or a lost file it halts,
 * and leaves the remaining chunks to the queue's owner. After a file's last chunk it pauses, until
 * the owner has opened the next file. So every callback, file name and counter stays with the
 * owner, which is one thread at a time.
 *
 * The file writer is the thread's while a chunk is queued and the thread has not halted or paused.
 */
#pragma once

#include "file_writer.h"

struct write_queue;

/* Divides about this much memory into chunks. The thread is not started yet. */
int fastpkt_write_queue_open(struct file_writer *writer, uint64_t bytes, struct write_queue **queue,
			     struct fastpkt_error *error);

/* Frees all chunks, of which none may be queued. Takes NULL. */
void fastpkt_write_queue_close(struct write_queue *queue);

/* Starts the thread, unless it is running. It inherits the caller's capabilities. */
int fastpkt_write_queue_start(struct write_queue *queue, struct fastpkt_error *error);

/* The chunk that was given back last, whose pages are warm. There must be a free one. */
struct chunk *fastpkt_write_queue_borrow(struct write_queue *queue);
void fastpkt_write_queue_give_back(struct write_queue *queue, struct chunk *chunk);
bool fastpkt_write_queue_has_free(const struct write_queue *queue);

/* The thread may sleep on until fastpkt_write_queue_wake(), or until the chunk is waited for. */
void fastpkt_write_queue_submit(struct write_queue *queue, struct chunk *chunk);

/* Thread-safe. */
void fastpkt_write_queue_wake(struct write_queue *queue);

/*
 * Takes the oldest chunk off the queue, if the thread is done with it or has halted. Otherwise it
 * waits for that, or returns NULL. *state is not FILE_INTACT if the thread found the file lost
 * when it was about to write this chunk.
 */
struct chunk *fastpkt_write_queue_take(struct write_queue *queue, bool wait,
				       enum file_state *state);

/* Call this after taking a chunk that ends a file. With `halts`, the thread writes no later one. */
void fastpkt_write_queue_resume(struct write_queue *queue, bool halts);

/*
 * Takes the last descriptor of a deleted file. Closing it frees the file's space, which can take
 * seconds. The thread does that before its next write.
 */
void fastpkt_write_queue_dispose(struct write_queue *queue, int fd);

/* Whether such a descriptor is still open. With wait, that is waited for, so the result is false.
 */
bool fastpkt_write_queue_is_disposing(struct write_queue *queue, bool wait);

/* Whether fastpkt_write_queue_take() would give a chunk at once. This takes no lock. */
bool fastpkt_write_queue_has_news(const struct write_queue *queue);
