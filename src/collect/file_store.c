/* SPDX-License-Identifier: MIT */
/* What all hosts share: the directory, and the limit on its disk use. */
#include "collect/file_store.h"
#include "ship/folder.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define NOTICE_PERIOD_NS (60 * NS_PER_S)

static bool take_notice_turn(uint64_t *due_ns)
{
	if (clock_now() < *due_ns)
		return false;
	*due_ns = clock_now() + NOTICE_PERIOD_NS;
	return true;
}

/* The lock is held, so this never waits for a hook. Returns false if hooks keep it over the limit.
 */
static bool enforce_limit(struct file_store *file_store)
{
	const struct fastpkt_recorder_options *retention = &file_store->retention;
	bool has_room;

	fastpkt_archive_reap(&file_store->archive, false);
	has_room = fastpkt_archive_make_room(&file_store->archive, file_store->open_bytes);
	if (!has_room && take_notice_turn(&file_store->excess_notice_due_ns))
		fastpkt_notify(
			&retention->notifier,
			"the files exceed the limit on disk use, because the hook %.200s has not finished with them: they are deleted once it has",
			retention->hook);
	if (!TAILQ_EMPTY(&file_store->archive.deferred) &&
	    take_notice_turn(&file_store->backlog_notice_due_ns))
		fastpkt_notify(
			&retention->notifier,
			"the hook %.200s is still running on %u files: later files wait for their turn",
			retention->hook, MAX_RUNNING_HOOKS);
	return has_room;
}

/* Without this refusal, a hook that hangs would let the files fill the disk. */
int fastpkt_file_store_admit_file(struct file_store *file_store, struct fastpkt_error *error)
{
	bool is_stuck;

	pthread_mutex_lock(&file_store->lock);
	is_stuck = !enforce_limit(file_store) &&
		   file_store->archive.running_count == MAX_RUNNING_HOOKS;
	pthread_mutex_unlock(&file_store->lock);
	if (!is_stuck)
		return 0;
	return FAIL(
		error, -EBUSY,
		"the hook %.200s is still running on %u files, so none can be deleted to meet the limit on disk use. Check the hook",
		file_store->retention.hook, MAX_RUNNING_HOOKS);
}

void fastpkt_file_store_maintain(struct storage *storage)
{
	struct file_store *file_store = (struct file_store *)storage;

	fastpkt_locks_maintain(&file_store->locks);
	/* New senders must not wait while another thread deletes a large file. */
	if (pthread_mutex_trylock(&file_store->lock))
		return;
	enforce_limit(file_store);
	pthread_mutex_unlock(&file_store->lock);
}

bool fastpkt_file_store_grow(struct file_store *file_store, int64_t bytes)
{
	uint64_t limit = file_store->retention.max_disk_bytes;
	bool over;

	pthread_mutex_lock(&file_store->lock);
	file_store->open_bytes += (uint64_t)bytes;
	enforce_limit(file_store);
	over = limit && file_store->open_bytes > limit;
	pthread_mutex_unlock(&file_store->lock);
	return over;
}

void fastpkt_file_store_note_closed(struct file_store *file_store, const char *path,
				    uint64_t open_bytes)
{
	pthread_mutex_lock(&file_store->lock);
	file_store->open_bytes -= open_bytes;
	if (path)
		fastpkt_archive_add(&file_store->archive, path, NULL);
	enforce_limit(file_store);
	pthread_mutex_unlock(&file_store->lock);
}

int fastpkt_file_store_finish(struct storage *storage, struct fastpkt_error *error)
{
	struct file_store *file_store = (struct file_store *)storage;
	int result = fastpkt_archive_reap(&file_store->archive, true);

	file_store->has_awaited_hooks = true;
	fastpkt_archive_make_room(&file_store->archive, 0);
	if (!result)
		return 0;
	return FAIL(
		error, result,
		"a signal ended the wait for the hook %.200s, which is left running: check its files",
		file_store->retention.hook);
}

void fastpkt_file_store_close(struct storage *storage)
{
	struct file_store *file_store = (struct file_store *)storage;

	if (!file_store->has_awaited_hooks)
		fastpkt_archive_reap(&file_store->archive, true);
	fastpkt_archive_free(&file_store->archive);
	fastpkt_locks_close(&file_store->locks);
	pthread_mutex_destroy(&file_store->lock);
	free((char *)file_store->retention.hook);
	free(file_store->path);
	free(file_store);
}
