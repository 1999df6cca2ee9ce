/* SPDX-License-Identifier: MIT */
#include "collect/retention/hook_queue.h"
#include "capture/file/hook.h"
#include "capture/store/file_time.h"

#include <unistd.h>

#define BACKLOG_NOTICE_PERIOD_NS (60 * NS_PER_S)
#define QUIET_WAIT_NS NS_PER_S
#define QUIET_PAUSE_NS (5 * NS_PER_MS)

struct hook_job {
	TAILQ_ENTRY(hook_job) queue;
	struct host_account *account;
	struct kept_capture capture; /* as it was closed */
	struct kept_file *file;
	int lock;
};

/* The capture is what the hook has left of the file. A survey finds any further endings. */
static void release_capture(struct hook_queue *hooks, struct host_account *account,
			    struct kept_capture capture)
{
	struct disk_usage *usage = hooks->usage;

	fastpkt_unlock_file(usage->locks, account->id, capture.us);
	capture.state = capture.forms || capture.other_names ? CAPTURE_DELETABLE : CAPTURE_GONE;
	pthread_mutex_lock(&usage->lock);
	fastpkt_usage_put(usage, account, capture);
	account->needs_survey = true;
	pthread_mutex_unlock(&usage->lock);
}

static void end_job(struct hook_queue *hooks, struct hook_job *job)
{
	struct kept_capture capture = { job->capture.us, .written_ns = job->capture.written_ns };
	struct kept_file *file = job->file;

	fastpkt_kept_after_hook(file, TRUST_ALL_LINKS);
	for (unsigned int i = 0; i < file->form_count; i++)
		if (fastpkt_capture_add_name(&capture, strrchr(file->forms[i].path, '/') + 1))
			capture.bytes += file->forms[i].identity.size;
	fastpkt_unlock_file_for_hook(job->lock);
	release_capture(hooks, job->account, capture);
	fastpkt_kept_free(file);
	free(job);
}

static void start_waiting_jobs(struct hook_queue *hooks)
{
	struct hook_job *job = TAILQ_FIRST(&hooks->waiting), *next;

	for (; job && hooks->running_count < MAX_RUNNING_HOOKS; job = next) {
		struct kept_file *file = job->file;

		next = TAILQ_NEXT(job, queue);
		TAILQ_REMOVE(&hooks->waiting, job, queue);
		fastpkt_kept_note_closed(file, TRUST_ALL_LINKS);
		fastpkt_kept_before_hook(file);
		job->lock = fastpkt_lock_file_for_hook(hooks->usage->locks, job->account->id,
						       job->capture.us);
		file->hook = fastpkt_hook_start_with(hooks->program, file->name, job->lock,
						     hooks->usage->notifier);
		if (!file->hook) {
			end_job(hooks, job);
			continue;
		}
		TAILQ_INSERT_TAIL(&hooks->running, job, queue);
		hooks->running_count++;
	}
}

/* Returns as fastpkt_hook_reap() does. */
static int reap_job(struct hook_queue *hooks, struct hook_job *job, bool wait)
{
	int result = fastpkt_hook_reap(job->file->hook, wait, hooks->program, job->file->name,
				       hooks->usage->notifier);

	if (result > 0) {
		TAILQ_REMOVE(&hooks->running, job, queue);
		hooks->running_count--;
		end_job(hooks, job);
	}
	return result;
}

static void advance(struct hook_queue *hooks)
{
	for (struct hook_job *job = TAILQ_FIRST(&hooks->running), *next; job; job = next) {
		next = TAILQ_NEXT(job, queue);
		reap_job(hooks, job, false);
	}
	start_waiting_jobs(hooks);
	if (TAILQ_EMPTY(&hooks->waiting) || clock_now() < hooks->backlog_notice_due_ns)
		return;
	hooks->backlog_notice_due_ns = clock_now() + BACKLOG_NOTICE_PERIOD_NS;
	fastpkt_notify(
		hooks->usage->notifier,
		"the hook %.200s is still running on %u files: later files wait for their turn",
		hooks->program, MAX_RUNNING_HOOKS);
}

static void notify_not_run(const struct hook_queue *hooks, const char *path)
{
	fastpkt_notify(hooks->usage->notifier, "%s was not run on %s: run it by hand",
		       hooks->program, path);
}

void fastpkt_hooks_add(struct hook_queue *hooks, struct host_account *account,
		       const struct kept_capture *capture)
{
	struct hook_job *job = malloc(sizeof(*job));
	char path[PATH_MAX];
	size_t cursor = 0;

	fastpkt_capture_next_path(capture, account->folder, &cursor, path);
	if (job)
		*job = (struct hook_job){ .account = account,
					  .capture = *capture,
					  .file = fastpkt_kept_new(path),
					  .lock = -1 };
	if (!job || !job->file) {
		free(job);
		notify_not_run(hooks, path);
		release_capture(hooks, account, *capture);
		return;
	}
	pthread_mutex_lock(&hooks->lock);
	TAILQ_INSERT_TAIL(&hooks->waiting, job, queue);
	advance(hooks);
	pthread_mutex_unlock(&hooks->lock);
}

bool fastpkt_hooks_reap(struct hook_queue *hooks)
{
	bool is_full;

	if (!hooks->program)
		return false;
	pthread_mutex_lock(&hooks->lock);
	advance(hooks);
	is_full = hooks->running_count == MAX_RUNNING_HOOKS;
	pthread_mutex_unlock(&hooks->lock);
	return is_full;
}

/* No other thread uses the queue any more. */
int fastpkt_hooks_await(struct hook_queue *hooks)
{
	if (!hooks->end_notice_due_ns)
		hooks->end_notice_due_ns = clock_now() + QUIET_WAIT_NS;
	for (advance(hooks); hooks->running_count; advance(hooks)) {
		struct hook_job *oldest = TAILQ_FIRST(&hooks->running);
		int result = hooks->end_notice_due_ns == NO_DEADLINE
				     ? reap_job(hooks, oldest, true)
				     : clock_pause(QUIET_PAUSE_NS, hooks->end_notice_due_ns);

		if (result == -EINTR)
			return result;
		if (result != -ETIMEDOUT)
			continue;
		hooks->end_notice_due_ns = NO_DEADLINE;
		fastpkt_notify(hooks->usage->notifier, "waiting for %s to finish with %s%s",
			       hooks->program, oldest->file->name,
			       hooks->running_count > 1 ? " and later files" : "");
	}
	return 0;
}

void fastpkt_hooks_init(struct hook_queue *hooks, struct disk_usage *usage)
{
	hooks->usage = usage;
	pthread_mutex_init(&hooks->lock, NULL);
	TAILQ_INIT(&hooks->running);
	TAILQ_INIT(&hooks->waiting);
}

/* A running hook has its own copy of the lock's descriptor, so its file stays locked. */
void fastpkt_hooks_free(struct hook_queue *hooks)
{
	TAILQ_CONCAT(&hooks->running, &hooks->waiting, queue);
	for (struct hook_job *job = TAILQ_FIRST(&hooks->running), *next; job; job = next) {
		next = TAILQ_NEXT(job, queue);
		if (!job->file->hook)
			notify_not_run(hooks, job->file->name);
		if (job->lock >= 0)
			close(job->lock);
		fastpkt_kept_free(job->file);
		free(job);
	}
	pthread_mutex_destroy(&hooks->lock);
}
