/* SPDX-License-Identifier: MIT */
#include "collect/file_store_upkeep.h"
#include "collect/host_repair.h"
#include "collect/retention/oldest_packet.h"
#include "collect/retention/survey.h"

#include <sys/statvfs.h>

#define NOTICE_PERIOD_NS (60 * NS_PER_S)

/* The pause after a survey is this many times as long as the survey was. */
#define SURVEY_PAUSES 20
#define SHARED_SURVEY_PAUSES 5 /* There the limits wait for the survey. */
#define LEAST_SURVEY_PAUSE_NS NS_PER_S

/* These keep a large backlog from delaying the hooks, the notices and the collector's end. */
#define DELETING_NS NS_PER_S
#define READING_NS (100 * NS_PER_MS)

/* A collector that has the directory to itself meets its limits on size before it listens. */
#define FIRST_DELETING_NS (3600 * NS_PER_S)

/* If the disk has not answered for this long, its free room is unknown. */
#define FREE_BYTES_LIFE_NS (60 * NS_PER_S)

static bool has_limit(const struct disk_limits *limits)
{
	return limits->total_bytes || limits->host_bytes || limits->age_ns;
}

static void survey(struct file_store *file_store)
{
	uint64_t began = clock_now(), cost;

	fastpkt_survey_all(&file_store->usage);
	cost = clock_now() - began;
	file_store->upkeep.survey_due_ns =
		clock_now() + (file_store->locks.is_shared && has_limit(&file_store->limits)
				       ? SHARED_SURVEY_PAUSES * cost
				       : MAX(SURVEY_PAUSES * cost, LEAST_SURVEY_PAUSE_NS));
}

static void await_turn(struct file_store *file_store)
{
	struct upkeep *upkeep = &file_store->upkeep;

	if (!upkeep->turn_notice_due_ns)
		upkeep->turn_notice_due_ns = clock_now() + NOTICE_PERIOD_NS;
	if (clock_now() < upkeep->turn_notice_due_ns)
		return;
	upkeep->turn_notice_due_ns = 0;
	fastpkt_notify(
		&file_store->notifier,
		"for a minute, another collector has had the turn to delete files in %.200s, so this one's limits have not been applied. Check whether a collector hangs",
		file_store->path);
}

/* Measuring and deleting are one step under the lock, so no excess is deleted for twice. */
static void apply_limits(struct file_store *file_store, const struct disk_limits *limits,
			 uint64_t longest_ns)
{
	const struct directory_locks *locks = &file_store->locks;
	bool is_due = clock_now() >= file_store->upkeep.survey_due_ns, has_turn;
	uint64_t deadline;

	if (locks->is_shared && !is_due)
		return;
	has_turn = has_limit(limits) && !fastpkt_lock(locks, LOCK_DELETING, "");
	if (is_due)
		survey(file_store);
	if (!has_turn) {
		if (has_limit(limits))
			await_turn(file_store);
		return;
	}
	deadline = clock_now() + longest_ns;
	fastpkt_limits_enforce(&file_store->usage, limits, deadline);
	fastpkt_unlock(locks, LOCK_DELETING, "");
	file_store->upkeep.turn_notice_due_ns = 0;
	if (locks->is_shared && clock_now() >= deadline)
		file_store->upkeep.survey_due_ns = 0;
}

static void notify_of_excess(struct file_store *file_store)
{
	const char *limit;

	if (clock_now() < file_store->upkeep.excess_notice_due_ns)
		return;
	limit = fastpkt_limits_held_by_hook(&file_store->usage, &file_store->limits);
	if (!limit)
		return;
	file_store->upkeep.excess_notice_due_ns = clock_now() + NOTICE_PERIOD_NS;
	fastpkt_notify(
		&file_store->notifier,
		"the files exceed the limit on %s, because the hook %.200s has not finished with them: they are deleted once it has",
		limit, file_store->hook);
}

/* If a host never comes back, nothing else closes the file that a killed collector left open. */
static void recover_abandoned_files(struct file_store *file_store)
{
	struct disk_usage *usage = &file_store->usage;
	struct host_progress progress;
	bool is_needed;

	pthread_mutex_lock(&usage->lock);
	is_needed = usage->needs_recovery;
	usage->needs_recovery = false;
	for (size_t i = 0; is_needed && i < usage->accounts.count; i++) {
		struct host_account *account = account_at(usage, i);

		if (!account->needs_recovery)
			continue;
		account->needs_recovery = false;
		pthread_mutex_unlock(&usage->lock);
		fastpkt_host_recover(file_store, account, &progress, NULL);
		pthread_mutex_lock(&usage->lock);
	}
	pthread_mutex_unlock(&usage->lock);
}

static void take_figures(struct file_store *file_store)
{
	struct statvfs disk;
	bool is_known = !statvfs(file_store->path, &disk);

	if (is_known)
		counter_set(&file_store->free_bytes, (uint64_t)disk.f_bavail * disk.f_frsize);
	counter_set(&file_store->free_bytes_expiry_ns,
		    is_known ? clock_now() + FREE_BYTES_LIFE_NS : 0);
	fastpkt_oldest_packets_read(&file_store->usage, &file_store->upkeep.next_oldest_host,
				    clock_now() + READING_NS);
}

static void log_deletions(struct file_store *file_store, bool is_final)
{
	fastpkt_deletion_log_write(&file_store->upkeep.log, &file_store->usage, &file_store->limits,
				   is_final);
}

void fastpkt_file_store_begin_upkeep(struct file_store *file_store)
{
	struct disk_limits sizes = file_store->limits;

	sizes.age_ns = 0;
	apply_limits(file_store, &sizes,
		     file_store->locks.is_shared ? DELETING_NS : FIRST_DELETING_NS);
	file_store->usage.watches_others = file_store->locks.is_shared;
	file_store->upkeep.survey_due_ns = 0;
	take_figures(file_store);
}

void fastpkt_file_store_maintain(struct storage *storage)
{
	struct file_store *file_store = (struct file_store *)storage;

	fastpkt_locks_maintain(&file_store->locks);
	fastpkt_hooks_reap(&file_store->hooks);
	apply_limits(file_store, &file_store->limits, DELETING_NS);
	recover_abandoned_files(file_store);
	notify_of_excess(file_store);
	log_deletions(file_store, false);
	take_figures(file_store);
}

void fastpkt_file_store_describe_host(struct storage *storage, struct fastpkt_collector_host *host)
{
	struct disk_usage *usage = &((struct file_store *)storage)->usage;
	const struct host_account *account = fastpkt_usage_find(usage, host->id);

	if (!account)
		return;
	pthread_mutex_lock(&usage->lock);
	host->disk_bytes = account->bytes;
	host->oldest_packet_ns = fastpkt_oldest_packet(account);
	host->deleted_files = account->deleted_files;
	host->deleted_bytes = account->deleted_bytes;
	pthread_mutex_unlock(&usage->lock);
}

void fastpkt_file_store_describe(struct storage *storage, struct fastpkt_collector_stats *stats)
{
	struct file_store *file_store = (struct file_store *)storage;

	pthread_mutex_lock(&file_store->usage.lock);
	stats->disk_bytes = file_store->usage.bytes;
	pthread_mutex_unlock(&file_store->usage.lock);
	stats->has_free_bytes = clock_now() < counter_read(&file_store->free_bytes_expiry_ns);
	stats->free_bytes = stats->has_free_bytes ? counter_read(&file_store->free_bytes) : 0;
}

int fastpkt_file_store_finish(struct storage *storage, struct fastpkt_error *error)
{
	struct file_store *file_store = (struct file_store *)storage;
	int result = fastpkt_hooks_await(&file_store->hooks);

	file_store->upkeep.has_awaited_hooks = true;
	file_store->upkeep.survey_due_ns = 0;
	apply_limits(file_store, &file_store->limits, DELETING_NS);
	log_deletions(file_store, true);
	take_figures(file_store);
	if (!result)
		return 0;
	return FAIL(
		error, result,
		"a signal ended the wait for the hook %.200s, which is left running: check its files",
		file_store->hook);
}

void fastpkt_file_store_close(struct storage *storage)
{
	struct file_store *file_store = (struct file_store *)storage;

	if (!file_store->upkeep.has_awaited_hooks)
		fastpkt_hooks_await(&file_store->hooks);
	log_deletions(file_store, true);
	fastpkt_hooks_free(&file_store->hooks);
	fastpkt_usage_free(&file_store->usage);
	fastpkt_locks_close(&file_store->locks);
	free(file_store->hook);
	free(file_store->path);
	free(file_store);
}
