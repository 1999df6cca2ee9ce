/* SPDX-License-Identifier: MIT */
/*
 * A folder is listed without the lock, while its host's writer and the deleting threads go on. What
 * they change meanwhile is marked as fresh, and overrules the listing.
 */
#include "collect/retention/survey.h"
#include "base/clock.h"
#include "collect/host_folder.h"
#include "collect/id_hash.h"
#include "collect/retention/listing.h"

#include <fcntl.h>

/* A second change may leave a folder's time as it is, if the file system's clock is coarse. */
#define CONFIRMATION_NS (2 * NS_PER_S)
#define RECENT_NS (60 * NS_PER_S)

/* Only a thorough survey notices a file that was changed in place. */
#define LEAST_THOROUGH_PERIOD_NS (10 * NS_PER_S)
#define THOROUGH_NS_PER_FILE (300 * NS_PER_US)
#define THOROUGH_NS_PER_HOST (3 * NS_PER_MS)

static bool append_copy(struct array *captures, struct kept_capture capture)
{
	if (capture.other_names && !(capture.other_names = strdup(capture.other_names)))
		return false;
	if (ARRAY_APPEND(captures, capture))
		return true;
	free(capture.other_names);
	return false;
}

static bool copy_known(struct disk_usage *usage, struct host_account *account,
		       struct listing *listing)
{
	bool has_memory = true;

	pthread_mutex_lock(&usage->lock);
	listing->open_us = account->open_us;
	for (size_t i = account->first; has_memory && i < account->captures.count; i++) {
		struct kept_capture *capture = capture_at(account, i);

		capture->is_fresh = false;
		if (capture_counts(capture))
			has_memory = append_copy(&listing->known, *capture);
	}
	pthread_mutex_unlock(&usage->lock);
	return has_memory;
}

static bool overrules_listing(const struct kept_capture *capture)
{
	return capture->is_fresh || capture->state == CAPTURE_HOOKED ||
	       capture->state == CAPTURE_GOING;
}

/* The array has room for it. */
static void move_capture(struct array *merged, struct kept_capture *capture)
{
	capture->is_fresh = false;
	if (capture->state == CAPTURE_GONE)
		return;
	((struct kept_capture *)merged->items)[merged->count++] = *capture;
	capture->other_names = NULL;
}

static void merge(struct disk_usage *usage, struct host_account *account, struct listing *listing)
{
	struct kept_capture *found = listing->found.items;
	size_t known_count = account->captures.count, found_count = listing->found.count;
	struct array merged = { .room = known_count - account->first + found_count + 1 };

	merged.items = reallocarray(NULL, merged.room, sizeof(*found));
	account->needs_survey |= !merged.items;
	if (!merged.items)
		return;
	for (size_t i = account->first, j = 0; i < known_count || j < found_count;) {
		uint64_t us = MIN(i < known_count ? capture_at(account, i)->us : UINT64_MAX,
				  j < found_count ? found[j].us : UINT64_MAX);
		struct kept_capture *old = i < known_count && capture_at(account, i)->us == us
						   ? capture_at(account, i++)
						   : NULL;
		struct kept_capture *new = j < found_count &&found[j].us == us ? &found[j++] : NULL;

		if (old && overrules_listing(old)) {
			move_capture(&merged, old);
		} else if (new &&us != account->open_us) {
			if (old && old->state == CAPTURE_UNDELETABLE && !listing->is_thorough)
				new->state = CAPTURE_UNDELETABLE;
			move_capture(&merged, new);
		}
	}
	merged.room = merged.count + 1;
	merged.items = reallocarray(merged.items, merged.room, sizeof(*found)) ?: merged.items;
	fastpkt_usage_replace(usage, account, merged);
}

/* Each host has a period of its own, so that the thorough surveys do not all come at once. */
static uint64_t thorough_period(const struct disk_usage *usage, const struct host_account *account)
{
	uint64_t period =
		MAX(LEAST_THOROUGH_PERIOD_NS, usage->closed_count * THOROUGH_NS_PER_FILE +
						      usage->accounts.count * THOROUGH_NS_PER_HOST);

	return period - hash_of_id(account->id) % (period / 2);
}

static void list_folder(struct disk_usage *usage, struct host_account *account, bool is_thorough)
{
	struct listing listing = { usage, account, .is_thorough = is_thorough };
	int result = copy_known(usage, account, &listing) ? fastpkt_host_listing_read(&listing)
							  : -ENOMEM;

	pthread_mutex_lock(&usage->lock);
	if (!result)
		merge(usage, account, &listing);
	else
		account->needs_survey = true;
	if (is_thorough)
		account->sighting.thorough_due_ns = clock_now() + thorough_period(usage, account);
	/* A thorough survey also reads the oldest packet again, in case that has failed. */
	if (is_thorough && !account->oldest_packet_ns)
		account->oldest_us = 0;
	pthread_mutex_unlock(&usage->lock);
	if (result && is_thorough)
		fastpkt_notify(usage->notifier,
			       "cannot list %.200s: %s. Its files count as they were last seen",
			       account->folder, fastpkt_strerror(result));
	fastpkt_host_listing_free(&listing);
}

static bool has_changed(struct host_account *account)
{
	struct folder_sighting *seen = &account->sighting;
	struct statx status;
	uint64_t modified_ns;

	if (!fastpkt_status_now(account->folder, 0, &status))
		status = (struct statx){ 0 };
	modified_ns = modification_ns(&status);
	if (status.stx_ino != seen->inode || modified_ns != seen->modified_ns) {
		bool is_recent = account->was_surveyed ||
				 modified_ns + RECENT_NS > clock_read(CLOCK_REALTIME);

		seen->inode = status.stx_ino;
		seen->modified_ns = modified_ns;
		seen->confirmation_due_ns = is_recent ? clock_now() + CONFIRMATION_NS : NO_DEADLINE;
		return true;
	}
	if (clock_now() < seen->confirmation_due_ns)
		return false;
	seen->confirmation_due_ns = NO_DEADLINE;
	return true;
}

/* Another collector may be writing this file, which does not change the folder's time. */
static void measure_newest(struct disk_usage *usage, struct host_account *account)
{
	struct kept_capture capture = { 0 }, *newest;
	struct capture_size size;

	pthread_mutex_lock(&usage->lock);
	newest = account->open_us ? NULL : fastpkt_account_newest(account);
	if (newest && newest->forms == FORM_PLAIN && !newest->other_names)
		capture = *newest;
	pthread_mutex_unlock(&usage->lock);
	size = fastpkt_capture_measure(&capture, account->folder);
	if (size.bytes <= capture.bytes)
		return;
	capture.bytes = size.bytes;
	capture.written_ns = fastpkt_usage_last_write(usage, &capture, &size, 0);
	pthread_mutex_lock(&usage->lock);
	newest = fastpkt_account_find(account, capture.us);
	if (newest && newest->state == CAPTURE_DELETABLE && capture.state == CAPTURE_DELETABLE)
		fastpkt_usage_put(usage, account, capture);
	pthread_mutex_unlock(&usage->lock);
}

static void retry_busy_captures(struct disk_usage *usage, struct host_account *account)
{
	for (size_t i = account->first; account->has_busy_captures && i < account->captures.count;
	     i++)
		if (capture_at(account, i)->state == CAPTURE_BUSY)
			fastpkt_usage_set_state(usage, account, capture_at(account, i),
						CAPTURE_DELETABLE);
	account->has_busy_captures = false;
}

static void survey_host(struct disk_usage *usage, struct host_account *account, bool only_if_new)
{
	bool is_thorough, is_needed;

	pthread_mutex_lock(&usage->lock);
	if (account->is_being_surveyed || (only_if_new && account->was_surveyed)) {
		pthread_mutex_unlock(&usage->lock);
		return;
	}
	retry_busy_captures(usage, account);
	is_thorough =
		account->needs_thorough_survey || clock_now() >= account->sighting.thorough_due_ns;
	is_needed = is_thorough || account->needs_survey;
	account->needs_survey = account->needs_thorough_survey = false;
	account->is_being_surveyed = true;
	pthread_mutex_unlock(&usage->lock);

	if (has_changed(account) || is_needed)
		list_folder(usage, account, is_thorough);
	else if (usage->locks->is_shared)
		measure_newest(usage, account);

	pthread_mutex_lock(&usage->lock);
	account->is_being_surveyed = false;
	account->was_surveyed = true;
	pthread_mutex_unlock(&usage->lock);
}

void fastpkt_survey_new_host(struct disk_usage *usage, struct host_account *account)
{
	survey_host(usage, account, true);
}

static bool is_host_folder(const struct disk_usage *usage, const char *name)
{
	return fastpkt_id_is_valid(name, strlen(name)) &&
	       fastpkt_host_folder_owner(usage->directory, name) == OWNER_NAMED_HOST;
}

static void find_hosts_of_other_collectors(struct disk_usage *usage)
{
	DIR *directory = opendir(usage->directory);

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (!fastpkt_usage_find(usage, entry->d_name) &&
		    is_host_folder(usage, entry->d_name))
			fastpkt_usage_account(usage, entry->d_name);
	closedir(directory);
}

void fastpkt_survey_all(struct disk_usage *usage)
{
	struct host_account *account;

	if (usage->locks->is_shared)
		find_hosts_of_other_collectors(usage);
	for (size_t i = 0; (account = fastpkt_usage_account_at(usage, i)); i++)
		survey_host(usage, account, false);
}
