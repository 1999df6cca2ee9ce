/* SPDX-License-Identifier: MIT */
#include "collect/retention/disk_limits.h"
#include "base/clock.h"
#include "collect/retention/deletion.h"

/* A host that is held to its share loses one file at a time, so the share needs several files. */
#define FILES_PER_SHARE 4
#define LEAST_ADAPTED_FILE_BYTES 65536

static uint64_t equal_share(const struct disk_usage *usage, const struct disk_limits *limits)
{
	return limits->total_bytes / MAX(usage->hosts_with_files, 1);
}

static bool exceeds_total(const struct disk_usage *usage, const struct disk_limits *limits)
{
	return limits->total_bytes && usage->bytes > limits->total_bytes;
}

static bool exceeds_host(const struct host_account *account, const struct disk_limits *limits)
{
	return limits->host_bytes && account->bytes > limits->host_bytes;
}

/* A file may be as large as a limit and one packet more. It stays until there is a newer one. */
static bool can_shrink_host(const struct host_account *account, const struct disk_limits *limits)
{
	return exceeds_host(account, limits) && account->deletable_count &&
	       has_several_files(account);
}

/*
 * A host's only file is the last resort, for a limit that is too small for one file of each host.
 * It waits for any host beyond its share whose files are still open or with the hook.
 */
static struct host_account *choose_only_file(const struct disk_usage *usage, uint64_t share)
{
	struct host_account **account, *largest = NULL;

	ARRAY_FOR_EACH(account, &usage->accounts) {
		if ((*account)->bytes <= share)
			continue;
		if (has_several_files(*account))
			return NULL;
		if (!largest || (*account)->bytes > largest->bytes)
			largest = *account;
	}
	return largest && largest->deletable_count && usage->hosts_with_files > 1 ? largest : NULL;
}

/* The host that has to give up a file for the total, or NULL. */
static struct host_account *choose_host(const struct disk_usage *usage,
					const struct disk_limits *limits)
{
	struct host_account *largest = fastpkt_usage_largest(usage);
	uint64_t share = equal_share(usage, limits);

	if (!exceeds_total(usage, limits))
		return NULL;
	return largest && largest->bytes > share ? largest : choose_only_file(usage, share);
}

/* The account has a deletable file. */
static uint64_t delete_oldest(struct disk_usage *usage, struct host_account *account,
			      enum disk_limit limit)
{
	size_t index = account->first;

	while (capture_at(account, index)->state != CAPTURE_DELETABLE)
		index++;
	return fastpkt_delete_capture(usage, account, capture_at(account, index), limit);
}

void fastpkt_limits_make_room(struct disk_usage *usage, const struct disk_limits *limits,
			      struct host_account *account, uint64_t bytes)
{
	struct host_account *chosen;
	uint64_t freed = 0;

	pthread_mutex_lock(&usage->lock);
	while (freed < bytes && can_shrink_host(account, limits))
		freed += delete_oldest(usage, account, LIMIT_HOST);
	while (freed < bytes && (chosen = choose_host(usage, limits)))
		freed += delete_oldest(usage, chosen, LIMIT_TOTAL);
	pthread_mutex_unlock(&usage->lock);
}

/* A file that was last written at this time or earlier has expired. */
static int64_t expiry_of(uint64_t age_ns)
{
	return (int64_t)clock_read(CLOCK_BOOTTIME) - (int64_t)MIN(age_ns, INT64_MAX);
}

/* Any file may be the next to expire, since a file that was copied back counts as new. */
static void delete_expired(struct disk_usage *usage, struct host_account *account, int64_t expired,
			   uint64_t deadline)
{
	size_t index = account->first;

	if (account->earliest_write_ns > expired)
		return;
	while (index < account->captures.count) {
		struct kept_capture *capture = capture_at(account, index++);
		uint64_t us = capture->us;

		if (capture->state != CAPTURE_DELETABLE || capture->written_ns > expired)
			continue;
		if (clock_now() >= deadline)
			return;
		fastpkt_delete_capture(usage, account, capture, LIMIT_AGE);
		index = fastpkt_account_search(account, us + 1);
	}
	account->earliest_write_ns = INT64_MAX;
	for (size_t i = account->first; i < account->captures.count; i++)
		if (capture_at(account, i)->state == CAPTURE_DELETABLE)
			account->earliest_write_ns =
				MIN(account->earliest_write_ns, capture_at(account, i)->written_ns);
}

/* The total comes last, because what the other limits delete may be enough for it. */
void fastpkt_limits_enforce(struct disk_usage *usage, const struct disk_limits *limits,
			    uint64_t deadline)
{
	int64_t expired = expiry_of(limits->age_ns);
	struct host_account *account;

	pthread_mutex_lock(&usage->lock);
	for (size_t i = 0; (limits->age_ns || limits->host_bytes) && i < usage->accounts.count;
	     i++) {
		account = account_at(usage, i);
		if (limits->age_ns)
			delete_expired(usage, account, expired, deadline);
		while (can_shrink_host(account, limits) && clock_now() < deadline)
			delete_oldest(usage, account, LIMIT_HOST);
	}
	while ((account = choose_host(usage, limits)) && clock_now() < deadline)
		delete_oldest(usage, account, LIMIT_TOTAL);
	pthread_mutex_unlock(&usage->lock);
}

bool fastpkt_limits_need_closing(struct disk_usage *usage, const struct disk_limits *limits,
				 const struct host_account *account, bool adapts_file_size)
{
	uint64_t share;
	bool is_needed;

	if (!limits->total_bytes)
		return false;
	pthread_mutex_lock(&usage->lock);
	share = equal_share(usage, limits);
	is_needed = (adapts_file_size && account->open_bytes >= MAX(share / FILES_PER_SHARE,
								    LEAST_ADAPTED_FILE_BYTES)) ||
		    (exceeds_total(usage, limits) && account->open_bytes > share &&
		     !account->deletable_count);
	pthread_mutex_unlock(&usage->lock);
	return is_needed;
}

static bool total_waits_for_hook(const struct disk_usage *usage, const struct disk_limits *limits)
{
	return usage->hooked_count && exceeds_total(usage, limits) && !choose_host(usage, limits);
}

static bool host_waits_for_hook(const struct host_account *account,
				const struct disk_limits *limits)
{
	return account->hooked_count && exceeds_host(account, limits) && !account->deletable_count;
}

static bool age_waits_for_hook(const struct host_account *account, int64_t expired)
{
	size_t unseen = account->hooked_count;

	for (size_t i = account->captures.count; unseen; i--) {
		const struct kept_capture *capture = capture_at(account, i - 1);

		if (capture->state != CAPTURE_HOOKED)
			continue;
		if (capture->written_ns <= expired)
			return true;
		unseen--;
	}
	return false;
}

const char *fastpkt_limits_held_by_hook(struct disk_usage *usage, const struct disk_limits *limits)
{
	int64_t expired = expiry_of(limits->age_ns);
	const char *held;

	pthread_mutex_lock(&usage->lock);
	held = total_waits_for_hook(usage, limits) ? "disk use" : NULL;
	for (size_t i = 0; !held && usage->hooked_count && i < usage->accounts.count; i++) {
		if (host_waits_for_hook(account_at(usage, i), limits))
			held = "disk use";
		else if (limits->age_ns && age_waits_for_hook(account_at(usage, i), expired))
			held = "age";
	}
	pthread_mutex_unlock(&usage->lock);
	return held;
}

bool fastpkt_limits_wait_for_hook(struct disk_usage *usage, const struct disk_limits *limits,
				  const struct host_account *account)
{
	bool waits;

	pthread_mutex_lock(&usage->lock);
	waits = total_waits_for_hook(usage, limits) || host_waits_for_hook(account, limits);
	pthread_mutex_unlock(&usage->lock);
	return waits;
}
