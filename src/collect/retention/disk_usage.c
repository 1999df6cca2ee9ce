/* SPDX-License-Identifier: MIT */
#include "collect/retention/disk_usage.h"
#include "base/clock.h"
#include "collect/id_hash.h"

#include <stdio.h>

static struct host_account **heap_at(const struct disk_usage *usage, size_t rank)
{
	return (struct host_account **)usage->heap.items + rank;
}

static uint64_t weight_at(const struct disk_usage *usage, size_t rank)
{
	const struct host_account *account =
		rank < usage->heap.count ? *heap_at(usage, rank) : NULL;

	return account && account->deletable_count && has_several_files(account)
		       ? account->bytes + 1
		       : 0;
}

static void swap_ranks(struct disk_usage *usage, struct host_account *account, size_t rank)
{
	struct host_account *other = *heap_at(usage, rank);

	other->rank = account->rank;
	*heap_at(usage, other->rank) = other;
	account->rank = rank;
	*heap_at(usage, rank) = account;
}

static void restore_heap(struct disk_usage *usage, struct host_account *account)
{
	uint64_t weight = weight_at(usage, account->rank);

	while (account->rank && weight_at(usage, (account->rank - 1) / 2) < weight)
		swap_ranks(usage, account, (account->rank - 1) / 2);
	for (;;) {
		size_t child = 2 * account->rank + 1;

		child += weight_at(usage, child + 1) > weight_at(usage, child);
		if (weight_at(usage, child) <= weight)
			return;
		swap_ranks(usage, account, child);
	}
}

static void update_total(struct disk_usage *usage, struct host_account *account)
{
	uint64_t bytes = account->closed_bytes + account->open_bytes;

	usage->bytes += bytes - account->bytes;
	usage->hosts_with_files += (size_t)(bytes > 0) - (account->bytes > 0);
	account->bytes = bytes;
	restore_heap(usage, account);
}

/* The sign is 1 to count the capture, and -1 to take it out of the counts. */
static void count(struct disk_usage *usage, struct host_account *account,
		  const struct kept_capture *capture, int sign)
{
	if (!capture_counts(capture))
		return;
	account->closed_bytes += (uint64_t)sign * capture->bytes;
	account->closed_count += (size_t)sign;
	usage->closed_count += (size_t)sign;
	if (capture->state == CAPTURE_HOOKED) {
		account->hooked_count += (size_t)sign;
		usage->hooked_count += (size_t)sign;
	}
	if (capture->state == CAPTURE_DELETABLE) {
		account->deletable_count += (size_t)sign;
		account->earliest_write_ns = MIN(account->earliest_write_ns, capture->written_ns);
	}
	account->has_busy_captures |= capture->state == CAPTURE_BUSY;
}

/* A survey that is under way has to learn what has gone. Its end removes the rest. */
static void drop_leading_gone(struct host_account *account)
{
	while (!account->is_being_surveyed && account->first < account->captures.count &&
	       capture_at(account, account->first)->state == CAPTURE_GONE) {
		struct kept_capture *gone = capture_at(account, account->first++);

		free(gone->other_names);
		gone->other_names = NULL;
	}
}

size_t fastpkt_account_search(const struct host_account *account, uint64_t us)
{
	size_t low = account->first, high = account->captures.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (capture_at(account, middle)->us < us)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct kept_capture *fastpkt_account_find(const struct host_account *account, uint64_t us)
{
	size_t index = fastpkt_account_search(account, us);

	return index < account->captures.count && capture_at(account, index)->us == us
		       ? capture_at(account, index)
		       : NULL;
}

struct kept_capture *fastpkt_account_oldest(const struct host_account *account)
{
	for (size_t i = account->first; i < account->captures.count; i++)
		if (capture_counts(capture_at(account, i)))
			return capture_at(account, i);
	return NULL;
}

struct kept_capture *fastpkt_account_newest(const struct host_account *account)
{
	for (size_t i = account->captures.count; i > account->first; i--)
		if (capture_counts(capture_at(account, i - 1)))
			return capture_at(account, i - 1);
	return NULL;
}

struct host_account *fastpkt_usage_largest(const struct disk_usage *usage)
{
	return weight_at(usage, 0) ? *heap_at(usage, 0) : NULL;
}

void fastpkt_usage_set_open_bytes(struct disk_usage *usage, struct host_account *account,
				  uint64_t bytes)
{
	account->open_bytes = bytes;
	update_total(usage, account);
}

static struct kept_capture *insert(struct host_account *account, uint64_t us)
{
	const struct kept_capture room = { us, .state = CAPTURE_GONE };
	size_t index = fastpkt_account_search(account, us), later = account->captures.count - index;

	if (!ARRAY_APPEND(&account->captures, room))
		return NULL;
	memmove(capture_at(account, index + 1), capture_at(account, index), later * sizeof(room));
	*capture_at(account, index) = room;
	return capture_at(account, index);
}

void fastpkt_usage_put(struct disk_usage *usage, struct host_account *account,
		       struct kept_capture capture)
{
	struct kept_capture *place =
		fastpkt_account_find(account, capture.us) ?: insert(account, capture.us);

	/* Without memory, a later survey finds the file. */
	if (!place) {
		account->needs_survey = true;
		free(capture.other_names);
		return;
	}
	count(usage, account, place, -1);
	free(place->other_names);
	*place = capture;
	place->is_fresh = account->is_being_surveyed;
	count(usage, account, place, 1);
	drop_leading_gone(account);
	update_total(usage, account);
}

void fastpkt_usage_set_state(struct disk_usage *usage, struct host_account *account,
			     struct kept_capture *capture, enum capture_state state)
{
	count(usage, account, capture, -1);
	capture->state = (uint8_t)state;
	capture->is_fresh = account->is_being_surveyed;
	count(usage, account, capture, 1);
	drop_leading_gone(account);
	update_total(usage, account);
}

void fastpkt_usage_replace(struct disk_usage *usage, struct host_account *account,
			   struct array captures)
{
	struct kept_capture *capture;

	ARRAY_FOR_EACH(capture, &account->captures)
		count(usage, account, capture, -1);
	fastpkt_captures_free(&account->captures);
	account->captures = captures;
	account->first = 0;
	account->earliest_write_ns = INT64_MAX;
	ARRAY_FOR_EACH(capture, &account->captures)
		count(usage, account, capture, 1);
	update_total(usage, account);
}

void fastpkt_captures_free(struct array *captures)
{
	struct kept_capture *capture;

	ARRAY_FOR_EACH(capture, captures)
		free(capture->other_names);
	free(captures->items);
	*captures = (struct array){ 0 };
}

static struct host_account **bucket_of(struct disk_usage *usage, const char *id)
{
	return &usage->buckets[hash_of_id(id) % ACCOUNT_BUCKETS];
}

static struct host_account *look_up(struct disk_usage *usage, const char *id)
{
	struct host_account *account = *bucket_of(usage, id);

	while (account && strcmp(account->id, id) != 0)
		account = account->next_in_bucket;
	return account;
}

static struct host_account *add_account(struct disk_usage *usage, const char *id)
{
	struct host_account *account = calloc(1, sizeof(*account));

	if (!account || asprintf(&account->folder, "%s/%s", usage->directory, id) < 0) {
		free(account);
		return NULL;
	}
	account->rank = usage->accounts.count;
	if (!array_append(&usage->heap, &account, sizeof(void *)) ||
	    !array_append(&usage->accounts, &account, sizeof(void *))) {
		usage->heap.count = usage->accounts.count;
		free(account->folder);
		free(account);
		return NULL;
	}
	snprintf(account->id, sizeof(account->id), "%s", id);
	pthread_mutex_init(&account->repair_lock, NULL);
	account->earliest_write_ns = INT64_MAX;
	account->next_in_bucket = *bucket_of(usage, id);
	*bucket_of(usage, id) = account;
	return account;
}

struct host_account *fastpkt_usage_find(struct disk_usage *usage, const char *id)
{
	struct host_account *account;

	pthread_mutex_lock(&usage->lock);
	account = look_up(usage, id);
	pthread_mutex_unlock(&usage->lock);
	return account;
}

struct host_account *fastpkt_usage_account(struct disk_usage *usage, const char *id)
{
	struct host_account *account;

	pthread_mutex_lock(&usage->lock);
	account = look_up(usage, id) ?: add_account(usage, id);
	pthread_mutex_unlock(&usage->lock);
	return account;
}

struct host_account *fastpkt_usage_account_at(struct disk_usage *usage, size_t index)
{
	struct host_account *account = NULL;

	pthread_mutex_lock(&usage->lock);
	if (index < usage->accounts.count)
		account = account_at(usage, index);
	pthread_mutex_unlock(&usage->lock);
	return account;
}

int64_t fastpkt_usage_last_write(const struct disk_usage *usage, const struct kept_capture *capture,
				 const struct capture_size *size, uint64_t closed_by_ns)
{
	return usage->watches_others ? (int64_t)clock_read(CLOCK_BOOTTIME)
				     : fastpkt_capture_last_write(capture, size, closed_by_ns);
}

void fastpkt_usage_init(struct disk_usage *usage)
{
	pthread_mutex_init(&usage->lock, NULL);
}

void fastpkt_usage_free(struct disk_usage *usage)
{
	struct host_account **account;

	ARRAY_FOR_EACH(account, &usage->accounts) {
		fastpkt_captures_free(&(*account)->captures);
		pthread_mutex_destroy(&(*account)->repair_lock);
		free((*account)->folder);
		free(*account);
	}
	free(usage->accounts.items);
	free(usage->heap.items);
	pthread_mutex_destroy(&usage->lock);
}
