/* SPDX-License-Identifier: MIT */
/* Opening the directory, and taking stock of what earlier runs left in it. */
#include "capture/file/hook.h"
#include "collect/file_store.h"
#include "collect/host_folder.h"
#include "ship/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_FILE_BYTES 100000000
#define DEFAULT_PERIOD_NS (3600 * NS_PER_S)
#define LEAST_FILES 8

/* Ours, also with the ending that a hook gave it. */
#define FILE_PATTERN "[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]T*Z.pcapng*"

struct old_file {
	char *path;
	bool was_open; /* so its hook has not run */
};

struct inventory {
	struct file_store *file_store;
	host_visitor *visit;
	void *context;
	struct old_file *old;
	size_t count;
	size_t room;
};

static bool note_old_file(struct inventory *inventory, const char *id, const char *name,
			  const char *repaired)
{
	char *path;

	if (inventory->count == inventory->room) {
		struct old_file *more =
			reallocarray(inventory->old, 2 * inventory->room + 1, sizeof(*more));

		if (!more)
			return false;
		inventory->old = more;
		inventory->room = 2 * inventory->room + 1;
	}
	if (asprintf(&path, "%s/%s/%s", inventory->file_store->path, id, name) < 0)
		return false;
	inventory->old[inventory->count++] = (struct old_file){ path, !strcmp(path, repaired) };
	return true;
}

/* A folder without a state may be where a user keeps closed files, which are not ours to delete. */
static bool has_own_files(const struct file_store *file_store, const char *id)
{
	int folder = openat(file_store->locks.directory, id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct scan newest = { .origin_only = true };
	struct capture_list list;

	if (folder < 0)
		return false;
	if (!fastpkt_capture_list(folder, &list) && list.count &&
	    !fastpkt_scan_at(folder, list.entries[list.count - 1]->d_name, &newest) &&
	    !newest.origin.host)
		fastpkt_notify(&file_store->retention.notifier,
			       "%.200s/%s has capture files but no " JOURNAL_NAME
			       ": it is left alone until a sender with that id connects",
			       file_store->path, id);
	fastpkt_capture_list_free(&list);
	close(folder);
	return newest.origin.host == origin_host(id);
}

static int inventory_host(struct inventory *inventory, const char *id, struct fastpkt_error *error)
{
	char path[PATH_MAX], repaired[PATH_MAX];
	struct host_progress progress;
	int result;
	DIR *listing;

	snprintf(path, sizeof(path), "%s/%s/" JOURNAL_NAME, inventory->file_store->path, id);
	if (!fastpkt_id_is_valid(id, strlen(id)) ||
	    (access(path, F_OK) && !has_own_files(inventory->file_store, id)))
		return 0;
	result = fastpkt_host_store_repair(inventory->file_store, id, &progress, repaired, error);
	if (result == -EWOULDBLOCK) {
		struct checkpoint state = { 0 };

		fastpkt_host_state_peek(inventory->file_store->path, id, &state);
		return inventory->visit(inventory->context, id, &state.progress, error);
	}
	if (!result)
		result = inventory->visit(inventory->context, id, &progress, error);
	*strrchr(path, '/') = '\0';
	listing = result ? NULL : opendir(path);
	for (const struct dirent *entry; listing && !result && (entry = readdir(listing));)
		if (!fnmatch(FILE_PATTERN, entry->d_name, 0) &&
		    !note_old_file(inventory, id, entry->d_name, repaired))
			result = FAIL_NO_MEMORY(error);
	if (listing)
		closedir(listing);
	return result;
}

static int by_age(const void *left, const void *right)
{
	return strcmp(strrchr(((const struct old_file *)left)->path, '/'),
		      strrchr(((const struct old_file *)right)->path, '/'));
}

static void archive_old_files(struct inventory *inventory, bool wanted)
{
	struct file_store *file_store = inventory->file_store;
	const char *hook = file_store->retention.hook;

	if (inventory->count)
		qsort(inventory->old, inventory->count, sizeof(*inventory->old), by_age);
	for (size_t i = 0; i < inventory->count; i++) {
		file_store->retention.hook = inventory->old[i].was_open ? hook : NULL;
		if (wanted)
			fastpkt_archive_add(&file_store->archive, inventory->old[i].path, NULL);
		file_store->retention.hook = hook;
		free(inventory->old[i].path);
	}
	free(inventory->old);
	if (wanted)
		fastpkt_file_store_grow(file_store, 0);
}

static int inventory_hosts(struct file_store *file_store, host_visitor *visit, void *context,
			   struct fastpkt_error *error)
{
	struct inventory inventory = { .file_store = file_store,
				       .visit = visit,
				       .context = context };
	struct dirent **entries = NULL;
	int count = scandirat(file_store->locks.directory, ".", &entries, NULL, versionsort);
	int result = count < 0 ? last_error() : 0;

	if (result)
		return FAIL(error, result, "cannot list '%.200s': %s. Give it to this user",
			    file_store->path, fastpkt_strerror(result));
	for (int i = 0; i < count; i++) {
		if (!result)
			result = inventory_host(&inventory, entries[i]->d_name, error);
		free(entries[i]);
	}
	free(entries);
	archive_old_files(&inventory, !result);
	return result;
}

static void take_options(struct file_store *file_store,
			 const struct fastpkt_collector_options *options)
{
	file_store->path = strdup(options->directory);
	file_store->file_bytes = options->file_bytes ? options->file_bytes : DEFAULT_FILE_BYTES;
	if (options->max_disk_bytes && !options->file_bytes)
		file_store->file_bytes =
			MIN(file_store->file_bytes, options->max_disk_bytes / LEAST_FILES);
	file_store->period_ns = options->period_ns ? options->period_ns : DEFAULT_PERIOD_NS;
	file_store->retention.hook = options->hook ? strdup(options->hook) : NULL;
	file_store->retention.max_disk_bytes = options->max_disk_bytes;
	file_store->retention.notifier = options->notifier;
}

int fastpkt_file_store_open(const struct fastpkt_collector_options *options, host_visitor *visit,
			    void *context, struct storage **storage, struct fastpkt_error *error)
{
	struct file_store *file_store = calloc(1, sizeof(*file_store));
	int result;

	*storage = (struct storage *)file_store;
	if (!file_store)
		return FAIL_NO_MEMORY(error);
	file_store->storage.calls = &fastpkt_file_calls;
	pthread_mutex_init(&file_store->lock, NULL);
	fastpkt_archive_init(&file_store->archive, &file_store->retention);
	file_store->archive.never_waits = true;
	take_options(file_store, options);
	if (!file_store->path || !options->hook != !file_store->retention.hook)
		return FAIL_NO_MEMORY(error);
	if (strlen(file_store->path) > PATH_MAX / 2 ||
	    (options->max_disk_bytes && file_store->file_bytes > options->max_disk_bytes))
		return FAIL(
			error, -EINVAL,
			"give a directory name of at most %d bytes, and a file size within the limit on disk use",
			PATH_MAX / 2);
	result = options->hook ? fastpkt_hook_check(options->hook, error) : 0;
	if (result)
		return result;
	file_store->locks =
		(struct directory_locks){ file_store->path, &file_store->retention.notifier,
					  .is_shared = options->source };
	return fastpkt_locks_open(&file_store->locks, error)
		       ?: inventory_hosts(file_store, visit, context, error);
}
