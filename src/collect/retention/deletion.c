/* SPDX-License-Identifier: MIT */
#include "collect/retention/deletion.h"
#include "base/clock.h"
#include "collect/host_folder.h"

#include <fcntl.h>
#include <unistd.h>

#define FAILURE_NOTICE_PERIOD_NS (60 * NS_PER_S)

struct deletion {
	struct disk_usage *usage;
	struct host_account *account;
	struct kept_capture capture; /* a copy, since the account's array may move */
	bool was_deleted, has_grown, was_left_open;
	uint64_t freed_bytes;
	int failure;
	char failed_path[PATH_MAX];
};

static enum capture_state unlink_names(struct deletion *deletion)
{
	char path[PATH_MAX];
	struct stat status;

	for (size_t cursor = 0; fastpkt_capture_next_path(
		     &deletion->capture, deletion->account->folder, &cursor, path);) {
		int result = lstat(path, &status) ? last_error() : 0;

		if (!result && !S_ISREG(status.st_mode))
			continue;
		if (!result && unlink(path))
			result = last_error();
		if (!result) {
			deletion->was_deleted = true;
			deletion->freed_bytes += (uint64_t)status.st_size;
		} else if (result != -ENOENT && result != -ENOTDIR) {
			deletion->failure = result;
			memcpy(deletion->failed_path, path, strlen(path) + 1);
		}
	}
	return deletion->failure ? CAPTURE_UNDELETABLE : CAPTURE_GONE;
}

static enum capture_state delete_unlocked(struct deletion *deletion)
{
	struct kept_capture *capture = &deletion->capture;
	struct capture_size size = fastpkt_capture_measure(capture, deletion->account->folder);

	/* Then it is younger than the account says. */
	deletion->has_grown = size.plain_bytes > capture->bytes;
	if (deletion->has_grown)
		return CAPTURE_BUSY;
	if (!size.files)
		fastpkt_capture_assume_any_form(capture);
	return unlink_names(deletion);
}

/* A recovery would log the packets as lost if it missed a file that it was about to read. */
static enum capture_state delete_newest(struct deletion *deletion)
{
	const struct disk_usage *usage = deletion->usage;
	struct host_account *account = deletion->account;
	enum capture_state result = CAPTURE_BUSY;
	struct checkpoint state;

	if (pthread_mutex_trylock(&account->repair_lock))
		return result;
	if (!fastpkt_lock(usage->locks, LOCK_REPAIRING, account->id)) {
		deletion->was_left_open =
			!fastpkt_host_state_peek(usage->directory, account->id, &state) &&
			state.file_open && state.file_us == deletion->capture.us;
		/* A recovery may have ended, and begun the hook, since the first look. */
		if (!deletion->was_left_open &&
		    !fastpkt_file_is_locked(usage->locks, account->id, deletion->capture.us))
			result = delete_unlocked(deletion);
		fastpkt_unlock(usage->locks, LOCK_REPAIRING, account->id);
	}
	pthread_mutex_unlock(&account->repair_lock);
	return result;
}

static void count_deletion(const struct deletion *deletion, enum disk_limit limit)
{
	struct host_account *account = deletion->account;
	struct deletions *unlogged = &account->unlogged[limit];
	uint64_t us = deletion->capture.us;

	deletion->usage->unlogged_count++;
	account->deleted_files++;
	account->deleted_bytes += deletion->freed_bytes;
	unlogged->first_us = unlogged->files ? MIN(unlogged->first_us, us) : us;
	unlogged->last_us = MAX(unlogged->last_us, us);
	unlogged->files++;
	unlogged->bytes += deletion->freed_bytes;
}

static void report_failure(const struct deletion *deletion)
{
	struct disk_usage *usage = deletion->usage;

	if (!deletion->failure || clock_now() < usage->failure_notice_due_ns)
		return;
	usage->failure_notice_due_ns = clock_now() + FAILURE_NOTICE_PERIOD_NS;
	pthread_mutex_unlock(&usage->lock);
	fastpkt_notify(
		usage->notifier,
		"cannot delete %.200s: %s; delete it by hand. Until then it counts against the limits",
		deletion->failed_path, fastpkt_strerror(deletion->failure));
	pthread_mutex_lock(&usage->lock);
}

uint64_t fastpkt_delete_capture(struct disk_usage *usage, struct host_account *account,
				struct kept_capture *capture, enum disk_limit limit)
{
	struct deletion deletion = { usage, account, .capture = *capture };
	bool is_newest = !account->open_us && capture == fastpkt_account_newest(account);
	enum capture_state state = CAPTURE_BUSY;

	deletion.capture.other_names = capture->other_names ? strdup(capture->other_names) : NULL;
	fastpkt_usage_set_state(usage, account, capture, CAPTURE_GOING);
	pthread_mutex_unlock(&usage->lock);
	if (!fastpkt_file_is_locked(usage->locks, account->id, deletion.capture.us))
		state = is_newest ? delete_newest(&deletion) : delete_unlocked(&deletion);
	free(deletion.capture.other_names);
	pthread_mutex_lock(&usage->lock);

	/* A recovery may have given the file to the hook meanwhile. */
	capture = fastpkt_account_find(account, deletion.capture.us);
	if (capture && capture->state == CAPTURE_GOING)
		fastpkt_usage_set_state(usage, account, capture, state);
	account->needs_thorough_survey |= deletion.has_grown && !is_newest;
	account->needs_survey |= deletion.has_grown;
	account->needs_recovery |= deletion.was_left_open;
	usage->needs_recovery |= deletion.was_left_open;
	if (deletion.was_deleted)
		count_deletion(&deletion, limit);
	report_failure(&deletion);
	return state == CAPTURE_GONE ? deletion.capture.bytes : 0;
}
