/* SPDX-License-Identifier: MIT */
#include "collect/retention/deletion_log.h"
#include "capture/store/file_time.h"

#include <inttypes.h>

#define NOTICE_COST_NS (200 * NS_PER_MS)
#define BURST_NS (20 * NOTICE_COST_NS)

#define NS_PER_DAY (86400 * NS_PER_S)
#define SILENT_DAYS 7
#define SILENT_PART 4 /* Silent hosts are mentioned once they have a quarter of the limit. */

static const char *const limit_names[LIMIT_COUNT] = {
	[LIMIT_AGE] = "the limit on age",
	[LIMIT_HOST] = "the limit on each host's disk use",
	[LIMIT_TOTAL] = "the limit on all hosts' disk use",
};

static void notify_deletions(const struct disk_usage *usage, const char *id,
			     const struct deletions *deleted, enum disk_limit limit)
{
	char first[CAPTURE_NAME_SIZE], last[CAPTURE_NAME_SIZE];
	bool is_one = deleted->files == 1;

	fastpkt_notify(usage->notifier,
		       "deleted %" PRIu64 " file%s of %s with %" PRIu64 " bytes to meet %s: %s%s%s",
		       deleted->files, is_one ? "" : "s", id, deleted->bytes, limit_names[limit],
		       capture_name(deleted->first_us, first), is_one ? "" : " to ",
		       is_one ? "" : capture_name(deleted->last_us, last));
}

/* A host that has not written for long keeps its equal share, which its owner may not expect. */
static void mention_silent_hosts(struct deletion_log *log, struct disk_usage *usage,
				 const struct disk_limits *limits)
{
	int64_t long_ago =
		(int64_t)clock_read(CLOCK_BOOTTIME) - (int64_t)(SILENT_DAYS * NS_PER_DAY);
	const struct host_account *account;
	uint64_t hosts = 0, bytes = 0;

	if (clock_now() < log->silent_hosts_due_ns)
		return;
	log->silent_hosts_due_ns = clock_now() + NS_PER_DAY;
	for (size_t i = 0; (account = fastpkt_usage_account_at(usage, i)); i++) {
		const struct kept_capture *newest;

		pthread_mutex_lock(&usage->lock);
		newest = account->open_us ? NULL : fastpkt_account_newest(account);
		if (newest && newest->written_ns < long_ago) {
			hosts++;
			bytes += account->bytes;
		}
		pthread_mutex_unlock(&usage->lock);
	}
	if (!limits->age_ns && bytes > limits->total_bytes / SILENT_PART)
		fastpkt_notify(
			usage->notifier,
			"%" PRIu64
			" bytes of the disk are the share of hosts that have stored nothing for %d days (%" PRIu64
			" host%s). To free that room, set a limit on age, or delete their directories",
			bytes, SILENT_DAYS, hosts, hosts == 1 ? "" : "s");
}

/* Gives the next host that has unlogged deletions, and moves those to the caller. Or gives NULL. */
static const struct host_account *take_next(struct deletion_log *log, struct disk_usage *usage,
					    struct deletions deleted[LIMIT_COUNT])
{
	struct host_account *account = NULL;
	size_t files = 0;

	pthread_mutex_lock(&usage->lock);
	while (usage->unlogged_count && !files) {
		account = account_at(usage, log->next_host);
		log->next_host = (log->next_host + 1) % usage->accounts.count;
		for (enum disk_limit limit = 0; limit < LIMIT_COUNT; limit++) {
			deleted[limit] = account->unlogged[limit];
			account->unlogged[limit] = (struct deletions){ 0 };
			files += deleted[limit].files;
		}
	}
	usage->unlogged_count -= files;
	pthread_mutex_unlock(&usage->lock);
	return account;
}

void fastpkt_deletion_log_write(struct deletion_log *log, struct disk_usage *usage,
				const struct disk_limits *limits, bool is_final)
{
	struct deletions deleted[LIMIT_COUNT];
	const struct host_account *account;
	uint64_t now = clock_now();

	log->paid_until_ns = MAX(log->paid_until_ns, now);
	while ((is_final || log->paid_until_ns < now + BURST_NS) &&
	       (account = take_next(log, usage, deleted))) {
		for (enum disk_limit limit = 0; limit < LIMIT_COUNT; limit++) {
			if (!deleted[limit].files)
				continue;
			notify_deletions(usage, account->id, &deleted[limit], limit);
			log->paid_until_ns += NOTICE_COST_NS;
		}
		if (deleted[LIMIT_TOTAL].files)
			mention_silent_hosts(log, usage, limits);
	}
}
