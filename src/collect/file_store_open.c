/* SPDX-License-Identifier: MIT */
/* Opening the directory, and taking stock of what earlier runs left in it. */
#include "capture/file/hook.h"
#include "collect/file_store_upkeep.h"
#include "collect/host_repair.h"
#include "collect/host_store.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_FILE_BYTES 100000000
#define DEFAULT_PERIOD_NS (3600 * NS_PER_S)

/* By default, each limit has room for this many files. */
#define LEAST_FILES 8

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
		fastpkt_notify(&file_store->notifier,
			       "%.200s/%s has capture files but no " JOURNAL_NAME
			       ": it is left alone until a sender with that id connects",
			       file_store->path, id);
	fastpkt_capture_list_free(&list);
	close(folder);
	return newest.origin.host == origin_host(id);
}

/* A limit would delete a user's backup, and would count the files behind a link twice. */
static bool is_copy_or_link(const struct file_store *file_store, const char *id)
{
	if (fastpkt_host_folder_owner(file_store->path, id) != OWNER_OTHER_HOST)
		return false;
	fastpkt_notify(
		&file_store->notifier,
		"%.200s/%s has the " JOURNAL_NAME
		" of a host with another id: it is left alone, and counts against no limit, until a sender with its id connects",
		file_store->path, id);
	return true;
}

static int recall_host(struct file_store *file_store, const char *id, host_visitor *visit,
		       void *context, struct fastpkt_error *error)
{
	struct checkpoint state = { 0 };
	struct host_account *account;
	char path[PATH_MAX];
	int result;

	snprintf(path, sizeof(path), "%s/%s/" JOURNAL_NAME, file_store->path, id);
	if (!fastpkt_id_is_valid(id, strlen(id)) ||
	    (access(path, F_OK) ? !has_own_files(file_store, id) : is_copy_or_link(file_store, id)))
		return 0;
	account = fastpkt_usage_account(&file_store->usage, id);
	if (!account)
		return FAIL_NO_MEMORY(error);
	result = fastpkt_host_recover(file_store, account, &state.progress, error);
	if (result == -EWOULDBLOCK)
		fastpkt_host_state_peek(file_store->path, id, &state);
	else if (result)
		return result;
	return visit(context, id, &state.progress, error);
}

static int recall_hosts(struct file_store *file_store, host_visitor *visit, void *context,
			struct fastpkt_error *error)
{
	struct dirent **entries = NULL;
	int count = scandirat(file_store->locks.directory, ".", &entries, NULL, versionsort);
	int result = count < 0 ? last_error() : 0;

	if (result)
		return FAIL(error, result, "cannot list '%.200s': %s. Give it to this user",
			    file_store->path, fastpkt_strerror(result));
	for (int i = 0; i < count; i++) {
		if (!result)
			result = recall_host(file_store, entries[i]->d_name, visit, context, error);
		free(entries[i]);
	}
	free(entries);
	return result;
}

static uint64_t within_limit(uint64_t usual, uint64_t limit)
{
	return limit ? MIN(usual, MAX(limit / LEAST_FILES, 1)) : usual;
}

static void take_options(struct file_store *file_store,
			 const struct fastpkt_collector_options *options)
{
	const struct disk_limits limits = { options->max_disk_bytes, options->max_host_disk_bytes,
					    options->max_age_ns };

	file_store->path = strdup(options->directory);
	file_store->hook = options->hook ? strdup(options->hook) : NULL;
	file_store->notifier = options->notifier;
	file_store->limits = limits;
	file_store->adapts_file_size = !options->file_bytes;
	file_store->file_bytes =
		options->file_bytes
			?: within_limit(within_limit(DEFAULT_FILE_BYTES, limits.total_bytes),
					limits.host_bytes);
	file_store->period_ns =
		options->period_ns ?: within_limit(DEFAULT_PERIOD_NS, limits.age_ns);
	file_store->usage.directory = file_store->path;
	file_store->usage.locks = &file_store->locks;
	file_store->usage.notifier = &file_store->notifier;
	file_store->usage.has_hook = file_store->hook;
	file_store->hooks.program = file_store->hook;
}

static bool exceeds(uint64_t value, uint64_t limit)
{
	return limit && value > limit;
}

static int check_options(const struct file_store *file_store, struct fastpkt_error *error)
{
	const struct disk_limits *limits = &file_store->limits;

	if (strlen(file_store->path) > PATH_MAX / 2)
		return FAIL(error, -EINVAL, "give a directory name of at most %d bytes",
			    PATH_MAX / 2);
	if (exceeds(file_store->file_bytes, limits->total_bytes) ||
	    exceeds(file_store->file_bytes, limits->host_bytes))
		return FAIL(error, -EINVAL,
			    "one file would exceed a limit on disk use: give a smaller file size");
	if (exceeds(file_store->period_ns, limits->age_ns))
		return FAIL(
			error, -EINVAL,
			"a file would stay open for longer than the limit on age, and only closed files are deleted: give a shorter period");
	return file_store->hook ? fastpkt_hook_check(file_store->hook, error) : 0;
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
	fastpkt_usage_init(&file_store->usage);
	fastpkt_hooks_init(&file_store->hooks, &file_store->usage);
	take_options(file_store, options);
	if (!file_store->path || !options->hook != !file_store->hook)
		return FAIL_NO_MEMORY(error);
	result = check_options(file_store, error);
	if (result)
		return result;
	file_store->locks = (struct directory_locks){ file_store->path, &file_store->notifier,
						      .is_shared = options->source };
	result = fastpkt_locks_open(&file_store->locks, error);
	if (!result)
		result = recall_hosts(file_store, visit, context, error);
	if (!result)
		fastpkt_file_store_begin_upkeep(file_store);
	return result;
}
