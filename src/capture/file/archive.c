/* SPDX-License-Identifier: MIT */
/* A file is deleted only while it is still the one that was noted. */
#include "archive.h"
#include "base/clock.h"
#include "format.h"
#include "hook.h"
#include "names.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A wait for a hook is mentioned once it has lasted about a second. */
#define QUIET_STEP_MS 5
#define QUIET_STEPS 200U
#define LONG_STEP_MS 50
#define EAGER_STEPS 10U /* these take 1 ms, because a live capture is held up */

static bool has_limit(const struct fastpkt_recorder_options *options)
{
	return options->max_disk_bytes || options->max_age_ns;
}

static bool needs_history(const struct fastpkt_recorder_options *options)
{
	return has_limit(options) || names_form_ring(options);
}

static bool is_in_use(const struct kept_file *file)
{
	return file->stage != STAGE_DONE || file->is_deferred;
}

static void forget(struct archive *archive, struct kept_file *file)
{
	archive->bytes -= fastpkt_kept_bytes(file);
	fastpkt_ledger_note_gone(archive->ledger, file);
	TAILQ_REMOVE(&archive->files, file, queue);
	fastpkt_kept_free(file);
}

static void delete_file(struct archive *archive, struct kept_file *file)
{
	for (unsigned int i = 0; i < file->form_count; i++) {
		const struct form *form = &file->forms[i];
		int pin = -1;
		int code = fastpkt_identity_unlink(form->path, archive->trusted, &form->identity,
						   archive->dispose ? &pin : NULL);

		if (pin >= 0 && archive->dispose)
			archive->dispose(archive->owner, pin);
		if (code)
			fastpkt_notify(&archive->options->notifier,
				       "cannot delete %s: %s; delete it by hand", form->path,
				       fastpkt_strerror(code));
	}
	forget(archive, file);
}

static void note_hook_results(struct archive *archive, struct kept_file *file)
{
	archive->bytes -= fastpkt_kept_bytes(file);
	fastpkt_kept_after_hook(file, archive->trusted);
	archive->bytes += fastpkt_kept_bytes(file);
	fastpkt_ledger_note(archive->ledger, file);
}

/* As fastpkt_hook_reap(). The file may be gone afterwards. */
static int reap(struct archive *archive, unsigned int index, bool wait)
{
	const struct fastpkt_recorder_options *options = archive->options;
	struct kept_file *file = archive->running[index];
	int code =
		fastpkt_hook_reap(file->hook, wait, options->hook, file->name, &options->notifier);

	if (code <= 0)
		return code;
	file->hook = 0;
	archive->running_count--;
	for (unsigned int i = index; i < archive->running_count; i++)
		archive->running[i] = archive->running[i + 1];
	if (needs_history(options))
		note_hook_results(archive, file);
	if (!needs_history(options) || !file->form_count)
		forget(archive, file);
	return 1;
}

/* If the caller gives up, the archive waits for no hook again until its end. */
static void await_hook(struct archive *archive, const struct kept_file *file)
{
	const struct fastpkt_recorder_options *options = archive->options;
	uint64_t began_ns = clock_now();
	unsigned int index = 0;

	while (archive->running[index] != file)
		index++;
	for (unsigned int step = 0; step < QUIET_STEPS; step++) {
		if (reap(archive, index, false) > 0)
			return;
		poll(NULL, 0, step < EAGER_STEPS ? 1 : QUIET_STEP_MS);
	}
	fastpkt_notify(&options->notifier, "waiting for %s to finish with %s", options->hook,
		       file->name);
	while (reap(archive, index, false) <= 0) {
		if (options->keep_waiting &&
		    !options->keep_waiting(options->context, clock_now() - began_ns)) {
			archive->never_waits = true;
			return;
		}
		poll(NULL, 0, LONG_STEP_MS);
	}
}

static void start_hook(struct archive *archive, struct kept_file *file)
{
	const struct fastpkt_recorder_options *options = archive->options;

	/* The ledger learns of the hook first, because a kill can come at any time. */
	fastpkt_kept_before_hook(file);
	fastpkt_ledger_note(archive->ledger, file);
	file->hook = fastpkt_hook_start(options->hook, file->name, &options->notifier);
	if (!file->hook) {
		note_hook_results(archive, file);
		return;
	}
	archive->running[archive->running_count++] = file;
	if (archive->ledger) {
		file->hook_pid = (uint64_t)file->hook;
		file->hook_start = fastpkt_hook_start_time(file->hook);
		fastpkt_ledger_note(archive->ledger, file);
	}
}

static void start_deferred_hooks(struct archive *archive)
{
	struct kept_file *file = TAILQ_FIRST(&archive->deferred), *next;

	for (; file && archive->running_count < MAX_RUNNING_HOOKS; file = next) {
		next = TAILQ_NEXT(file, deferral);
		TAILQ_REMOVE(&archive->deferred, file, deferral);
		file->is_deferred = false;
		start_hook(archive, file);
		if (!file->hook && !needs_history(archive->options))
			forget(archive, file);
	}
}

static int reap_all(struct archive *archive, bool wait)
{
	for (unsigned int i = 0; i < archive->running_count;) {
		int code = reap(archive, i, wait);

		if (code < 0)
			return code;
		start_deferred_hooks(archive);
		i += !code;
	}
	return 0;
}

int fastpkt_archive_reap(struct archive *archive, bool wait)
{
	const struct fastpkt_recorder_options *options = archive->options;

	while (wait && archive->quiet_steps < QUIET_STEPS && !reap_all(archive, false) &&
	       archive->running_count) {
		if (++archive->quiet_steps == QUIET_STEPS)
			fastpkt_notify(&options->notifier, "waiting for %s to finish with %s%s",
				       options->hook, archive->running[0]->name,
				       archive->running_count > 1 ? " and later files" : "");
		else if (poll(NULL, 0, QUIET_STEP_MS))
			return -EINTR;
	}
	return reap_all(archive, wait);
}

static struct kept_file *append(struct archive *archive, const char *path)
{
	struct kept_file *file = fastpkt_kept_new(path);

	if (file)
		TAILQ_INSERT_TAIL(&archive->files, file, queue);
	return file;
}

void fastpkt_archive_disown_open(struct archive *archive)
{
	if (archive->open_file)
		forget(archive, archive->open_file);
	archive->open_file = NULL;
}

int fastpkt_archive_note_open(struct archive *archive, const char *path, uint64_t slot,
			      struct fastpkt_error *error)
{
	struct kept_file *file;

	if (!archive->ledger)
		return 0;
	fastpkt_archive_disown_open(archive);
	file = archive->open_file = append(archive, path);
	if (!file)
		return FAIL_NO_MEMORY(error);
	file->stage = STAGE_OPEN;
	file->slot = slot;
	file->time_ns = (int64_t)clock_read(CLOCK_BOOTTIME);
	if (!fastpkt_identity_read(path, archive->trusted, &file->original))
		fastpkt_notify(&archive->options->notifier,
			       "%.200s lies behind a symbolic link, so no limit counts or deletes "
			       "it: put a directory in place of the link",
			       path);
	fastpkt_ledger_note(archive->ledger, file);
	return 0;
}

void fastpkt_archive_note_first_packet(struct archive *archive, uint64_t mark)
{
	struct kept_file *file = archive->open_file;

	if (!file || file->first_packet != NO_PACKET || mark == NO_PACKET)
		return;
	file->first_packet = mark;
	fastpkt_ledger_note(archive->ledger, file);
}

int fastpkt_archive_add(struct archive *archive, const char *path, struct fastpkt_error *error)
{
	struct kept_file *file = archive->open_file ?: append(archive, path);

	if (!file)
		return FAIL_NO_MEMORY(error);
	archive->open_file = NULL;
	file->time_ns = (int64_t)clock_read(CLOCK_BOOTTIME);
	fastpkt_kept_note_closed(file, archive->trusted);
	archive->bytes += fastpkt_kept_bytes(file);
	fastpkt_ledger_note(archive->ledger, file);
	if (!archive->options->hook) {
		if (!needs_history(archive->options))
			forget(archive, file);
		return 0;
	}
	reap_all(archive, false);
	if (archive->running_count == MAX_RUNNING_HOOKS && !archive->never_waits)
		await_hook(archive, archive->running[0]);
	file->is_deferred = true;
	TAILQ_INSERT_TAIL(&archive->deferred, file, deferral);
	start_deferred_hooks(archive);
	return 0;
}

static bool delete_finished_files(struct archive *archive, uint64_t open_bytes)
{
	struct kept_file *file = TAILQ_FIRST(&archive->files), *next;
	bool is_held = false;

	for (; archive->bytes + open_bytes > archive->options->max_disk_bytes; file = next) {
		next = file ? TAILQ_NEXT(file, queue) : NULL;
		/* With no file open, the newest is the last one, and stays. */
		if (!file || (!open_bytes && (!next || next == archive->open_file)))
			return !is_held;
		if (!is_in_use(file))
			delete_file(archive, file);
		else if (!file->hook && !file->is_deferred)
			continue; /* It is open, or has an earlier run's hook, which cannot be
				     waited for. */
		else if (archive->never_waits)
			is_held = true;
		else
			return false;
	}
	return true;
}

bool fastpkt_archive_make_room(struct archive *archive, uint64_t open_bytes)
{
	uint64_t limit = archive->options->max_disk_bytes;

	if (!limit || archive->bytes + open_bytes <= limit)
		return true;
	reap_all(archive, false);
	while (!delete_finished_files(archive, open_bytes)) {
		if (archive->never_waits)
			return false;
		await_hook(archive, archive->running[0]);
	}
	return true;
}

static bool has_reached_age(const struct kept_file *file, int64_t now, uint64_t age_ns)
{
	return file->time_ns <= now && (uint64_t)now - (uint64_t)file->time_ns >= age_ns;
}

static void delete_old_files(struct archive *archive)
{
	struct kept_file *file = TAILQ_FIRST(&archive->files), *next;
	int64_t now = (int64_t)clock_read(CLOCK_BOOTTIME);

	for (; file && has_reached_age(file, now, archive->options->max_age_ns); file = next) {
		next = TAILQ_NEXT(file, queue);
		if (!is_in_use(file))
			delete_file(archive, file);
	}
}

void fastpkt_archive_clear_slot(struct archive *archive, uint64_t slot, uint64_t least_age_ns)
{
	int64_t now = (int64_t)clock_read(CLOCK_BOOTTIME);
	struct kept_file *file, *next;

	for (file = TAILQ_FIRST(&archive->files); file; file = next) {
		next = TAILQ_NEXT(file, queue);
		if (file->slot == slot && !is_in_use(file) &&
		    has_reached_age(file, now, least_age_ns))
			delete_file(archive, file);
	}
}

/* Returns whether another file has taken one of its names. The file may be gone afterwards. */
static bool verify_earlier_file(struct archive *archive, struct kept_file *file)
{
	bool has_stranger;

	if (file->stage == STAGE_OPEN)
		fastpkt_notify(
			&archive->options->notifier,
			"the last run ended without closing %.200s, so its last packets may be "
			"missing",
			file->name);
	archive->bytes -= fastpkt_kept_bytes(file);
	has_stranger = fastpkt_kept_verify(file, archive->trusted);
	archive->bytes += fastpkt_kept_bytes(file);
	if (file->stage == STAGE_HOOK)
		archive->has_earlier_hooks = true;
	else if (file->form_count)
		fastpkt_ledger_note(archive->ledger, file);
	else
		forget(archive, file);
	return has_stranger;
}

static void verify_earlier_files(struct archive *archive, bool only_with_hooks)
{
	struct kept_file *file, *next;
	size_t strangers = 0;

	archive->has_earlier_hooks = false;
	for (file = TAILQ_FIRST(&archive->files); file; file = next) {
		next = TAILQ_NEXT(file, queue);
		if (!only_with_hooks || (file->stage == STAGE_HOOK && !file->hook))
			strangers += verify_earlier_file(archive, file);
	}
	if (strangers)
		fastpkt_notify(&archive->options->notifier,
			       "files of earlier runs have been changed or replaced (%zu in all): "
			       "the limits no longer count or delete them",
			       strangers);
}

void fastpkt_archive_maintain(struct archive *archive)
{
	reap_all(archive, false);
	if (archive->has_earlier_hooks)
		verify_earlier_files(archive, true);
	if (archive->options->max_age_ns)
		delete_old_files(archive);
	fastpkt_ledger_maintain(archive->ledger);
}

int fastpkt_archive_resume(struct archive *archive, struct fastpkt_error *error)
{
	const struct fastpkt_recorder_options *options = archive->options;
	int code = fastpkt_ledger_open(options, &archive->files, &archive->ledger, error);
	const struct kept_file *file;

	if (code)
		return code;
	archive->trusted = fastpkt_names_root_length(options);
	TAILQ_FOREACH(file, &archive->files, queue)
	archive->bytes += fastpkt_kept_bytes(file);
	verify_earlier_files(archive, false);
	/* On a full disk, this makes room for the ledger. */
	fastpkt_archive_make_room(archive, 0);
	fastpkt_archive_maintain(archive);
	return 0;
}

static struct kept_file *find(struct archive *archive, const char *name)
{
	struct kept_file *file = TAILQ_FIRST(&archive->files);

	while (file && strcmp(file->name, name) != 0)
		file = TAILQ_NEXT(file, queue);
	return file;
}

static bool hook_needs(const struct archive *archive, const char *name)
{
	const struct kept_file *file = TAILQ_FIRST(&archive->files);

	while (file && (strcmp(file->name, name) != 0 || !(file->hook || file->is_deferred)))
		file = TAILQ_NEXT(file, queue);
	return file;
}

bool fastpkt_archive_release(struct archive *archive, const char *path, bool discard)
{
	struct kept_file *file;

	/* A compressor that ended later would delete the new file. */
	for (unsigned int i = archive->running_count; !archive->never_waits && i--;)
		if (!strcmp(archive->running[i]->name, path))
			await_hook(archive, archive->running[i]);
	if (archive->never_waits && hook_needs(archive, path))
		return false;
	file = discard ? find(archive, path) : NULL;
	if (file)
		delete_file(archive, file);
	return true;
}

/* A reader locks its file, which may even be this run's own input. */
static void delete_unless_locked(const struct fastpkt_notifier *notifier, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		fastpkt_notify(notifier, "%s is in use, so the ring does not replace it", path);
	else if (unlink(path))
		fastpkt_notify(notifier, "cannot delete %s: %s; delete it by hand", path,
			       fastpkt_strerror(last_error()));
	else
		fastpkt_notify(notifier, "replacing %s: to keep old files, use a new name", path);
	if (fd >= 0)
		close(fd);
}

void fastpkt_archive_claim_slot(struct archive *archive, const char *name)
{
	char path[PATH_MAX];
	struct stat status;

	for (unsigned int i = 0; archive->options->hook && i < HOOK_ENDINGS; i++)
		if (fastpkt_names_with_ending(name, i, path) && !lstat(path, &status) &&
		    S_ISREG(status.st_mode))
			delete_unless_locked(&archive->options->notifier, path);
}

void fastpkt_archive_end_ring(struct archive *archive)
{
	struct kept_file *file, *next;

	if (has_limit(archive->options))
		return;
	for (file = TAILQ_FIRST(&archive->files); file; file = next) {
		next = TAILQ_NEXT(file, queue);
		if (!file->hook && !file->is_deferred)
			forget(archive, file);
	}
}

void fastpkt_archive_init(struct archive *archive, const struct fastpkt_recorder_options *options)
{
	archive->options = options;
	archive->trusted = TRUST_ALL_LINKS;
	TAILQ_INIT(&archive->files);
	TAILQ_INIT(&archive->deferred);
}

void fastpkt_archive_free(struct archive *archive)
{
	struct kept_file *file, *next;

	/* The files stay in the ledger, for the next run. */
	fastpkt_ledger_close(archive->ledger);
	archive->ledger = NULL;
	for (file = TAILQ_FIRST(&archive->files); file; file = next) {
		next = TAILQ_NEXT(file, queue);
		if (file->is_deferred)
			fastpkt_notify(&archive->options->notifier,
				       "%s was not run on %s: run it by hand",
				       archive->options->hook, file->name);
		forget(archive, file);
	}
}
