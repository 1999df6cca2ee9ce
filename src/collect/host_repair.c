/* SPDX-License-Identifier: MIT */
#include "collect/host_repair.h"
#include "collect/gap_log.h"
#include "collect/recovery.h"
#include "collect/rescue.h"
#include "collect/restored.h"
#include "ship/folder.h"

#include <fcntl.h>
#include <unistd.h>

/* Returns a new descriptor of the directory, or a negative errno. */
static int lock_host(struct host_store *store)
{
	struct directory_locks *locks = &store->file_store->locks;
	int parent = fastpkt_locks_directory(locks), result;

	if (parent < 0)
		return parent;
	store->lock_generation = counter_read(&locks->generation);
	result = fastpkt_lock(locks, LOCK_WRITING, store->folder.id);
	store->is_locked = !result;
	if (!result)
		return parent;
	close(parent);
	return result;
}

static int open_folder(struct host_store *store)
{
	int parent = lock_host(store), result;

	if (parent < 0)
		return parent;
	result = fastpkt_host_folder_open(&store->folder, parent);
	close(parent);
	return result;
}

bool fastpkt_host_is_still_ours(struct host_store *store)
{
	int parent;

	if (!store->file_store->locks.is_shared)
		return true;
	parent = lock_host(store);
	if (parent >= 0)
		close(parent);
	return parent >= 0;
}

static void free_host_store(struct host_store *store)
{
	fastpkt_host_folder_close(&store->folder);
	fastpkt_output_free(&store->output);
	if (store->is_locked)
		fastpkt_unlock(&store->file_store->locks, LOCK_WRITING, store->folder.id);
	free(store);
}

/* No collector deletes the newest file until it has been checked, and its hook has locked it. */
static int recover_folder(struct host_store *store, bool remembers)
{
	const struct directory_locks *locks = &store->file_store->locks;
	struct host_folder *folder = &store->folder;
	int result = open_folder(store) ?: fastpkt_lock(locks, LOCK_REPAIRING, folder->id);

	if (result)
		return result;
	if (remembers)
		folder->journal.durable.log_bytes = fastpkt_gap_log_size(folder->fd);
	result = fastpkt_journal_open(&folder->journal, folder->fd);
	if (!result)
		result = fastpkt_recover(folder, NULL, store->path);
	if (!result && folder->is_starting)
		result = fastpkt_withdraw_restored_losses(folder);
	if (!result && store->path[0])
		fastpkt_file_store_note_closed(store->file_store, store->account,
					       capture_path_time(store->path), UNKNOWN_WRITE);
	fastpkt_unlock(locks, LOCK_REPAIRING, folder->id);
	return result;
}

/* Needs the account's repair_lock. The progress is NULL for the checks of a collector's start. */
static int open_recovered(struct file_store *file_store, struct host_account *account,
			  const struct host_progress *progress, struct host_store **opened,
			  struct fastpkt_error *error)
{
	struct host_store *store = calloc(1, sizeof(*store));
	int result;

	if (!store)
		return FAIL_NO_MEMORY(error);
	store->file_store = file_store;
	store->account = account;
	store->output.fd = -1;
	store->written_ns = UNKNOWN_WRITE;
	store->folder = (struct host_folder){ file_store->path,
					      &file_store->notifier,
					      file_store->hook != NULL,
					      .is_starting = !progress,
					      .fd = -1,
					      .journal.fd = -1 };
	if (progress)
		store->folder.journal.durable.progress = *progress;
	memcpy(store->folder.id, account->id, sizeof(store->folder.id));
	result = recover_folder(store, progress && progress->run_count);
	if (result) {
		fastpkt_host_fail(store, result, "take up the state", error);
		free_host_store(store);
		return result;
	}
	store->log_bytes = store->folder.journal.durable.log_bytes;
	*opened = store;
	return 0;
}

int fastpkt_host_take(struct file_store *file_store, struct host_account *account,
		      const struct host_progress *progress, struct host_store **taken,
		      struct fastpkt_error *error)
{
	int result;

	pthread_mutex_lock(&account->repair_lock);
	result = open_recovered(file_store, account, progress, taken, error);
	account->has_writer |= !result;
	pthread_mutex_unlock(&account->repair_lock);
	return result;
}

void fastpkt_host_release(struct host_store *store)
{
	struct host_account *account = store->account;

	pthread_mutex_lock(&account->repair_lock);
	free_host_store(store);
	account->has_writer = false;
	pthread_mutex_unlock(&account->repair_lock);
}

int fastpkt_host_recover(struct file_store *file_store, struct host_account *account,
			 struct host_progress *progress, struct fastpkt_error *error)
{
	struct host_store *store;
	int result;

	pthread_mutex_lock(&account->repair_lock);
	result = account->has_writer ? -EWOULDBLOCK
				     : open_recovered(file_store, account, NULL, &store, error);
	if (!result) {
		*progress = store->folder.journal.durable.progress;
		free_host_store(store);
	}
	pthread_mutex_unlock(&account->repair_lock);
	return result;
}

/* Makes the folder and its state again where they belong, from what this host store knows. */
static int restore_journal(struct host_store *store, enum file_state state)
{
	struct host_folder *folder = &store->folder;
	char path[PATH_MAX];
	bool has_folder = fastpkt_folder_is_at(folder->fd, AT_FDCWD,
					       fastpkt_host_folder_path(folder, "", path));
	int result;

	fastpkt_host_folder_notify(folder, has_folder ? JOURNAL_NAME : "",
				   "%s while it was in use: it is made again",
				   fastpkt_file_state_text(state));
	fastpkt_host_folder_close(folder);
	result = open_folder(store);
	if (!result && !has_folder)
		folder->journal.durable.log_bytes = fastpkt_gap_log_size(folder->fd);
	return result ? result : fastpkt_journal_create(&folder->journal, folder->fd);
}

/* A file that was moved has all that was committed, and is now its user's. */
static int hand_over(struct host_store *store)
{
	struct checkpoint closed = store->folder.journal.durable;

	closed.file_open = false;
	closed.file_bytes = 0;
	return fastpkt_journal_write(&store->folder.journal, &closed);
}

void fastpkt_host_repair(struct host_store *store)
{
	enum file_state file = fastpkt_host_file_state(store),
			journal = fastpkt_host_journal_state(store);
	char closed[PATH_MAX] = "";
	struct rescued_file rescued = { 0 };
	int result = store->output.fd < 0 ? 0 : fastpkt_host_file_cut_back(store), cause;

	if (file != FILE_INTACT)
		fastpkt_host_folder_notify(
			&store->folder, store->name,
			"%s while it was open: a new file is begun. `flock -ns FILE COMMAND` passes over the open file",
			fastpkt_file_state_text(file));
	if (!result && file == FILE_MOVED)
		result = hand_over(store);
	if (!result && journal != FILE_INTACT)
		result = restore_journal(store, journal);
	cause = !result && file == FILE_DELETED
			? fastpkt_rescue(&store->folder, store->output.fd, &rescued)
			: 0;
	if (cause)
		fastpkt_host_folder_notify(&store->folder, store->name, "cannot be saved: %s",
					   fastpkt_strerror(cause));
	store->folder.journal.was_missing = false;
	if (!result)
		result = fastpkt_recover(&store->folder, rescued.path[0] ? &rescued.origin : NULL,
					 closed);
	if (result)
		fastpkt_host_folder_notify(
			&store->folder, "",
			"cannot be put in order, and may lack acknowledged packets: %s",
			fastpkt_strerror(result));
	fastpkt_host_file_release(store, closed);
	if (rescued.path[0])
		fastpkt_file_store_note_closed(store->file_store, store->account,
					       capture_path_time(rescued.path), store->written_ns);
}
