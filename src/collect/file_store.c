/* SPDX-License-Identifier: MIT */
#include "collect/file_store.h"

/*
 * A writer deletes what its own growth displaces, so the limits hold at any rate. In a shared
 * directory, only a collector that has just measured all the others' files may delete.
 */
static void make_room(struct file_store *file_store, struct host_account *account, uint64_t bytes)
{
	const struct disk_limits *limits = &file_store->limits;

	if (file_store->locks.is_shared || !bytes || !(limits->total_bytes || limits->host_bytes))
		return;
	if (file_store->hook && fastpkt_limits_wait_for_hook(&file_store->usage, limits, account))
		fastpkt_hooks_reap(&file_store->hooks);
	fastpkt_limits_make_room(&file_store->usage, limits, account, bytes);
}

/* Without this refusal, a hook that hangs would let the files fill the disk. */
int fastpkt_file_store_admit_file(struct file_store *file_store, struct host_account *account,
				  struct fastpkt_error *error)
{
	if (!fastpkt_hooks_reap(&file_store->hooks) ||
	    !fastpkt_limits_wait_for_hook(&file_store->usage, &file_store->limits, account))
		return 0;
	return FAIL(
		error, -EBUSY,
		"the hook %.200s is still running on %u files, so none can be deleted to meet the limit on disk use. Check the hook",
		file_store->hook, MAX_RUNNING_HOOKS);
}

int fastpkt_file_store_note_open(struct file_store *file_store, struct host_account *account,
				 uint64_t us, uint64_t first_packet_ns)
{
	int result = fastpkt_lock_file(&file_store->locks, account->id, us);

	if (result)
		return result;
	pthread_mutex_lock(&file_store->usage.lock);
	account->open_us = us;
	account->open_packet_ns = first_packet_ns;
	pthread_mutex_unlock(&file_store->usage.lock);
	return 0;
}

bool fastpkt_file_store_note_size(struct file_store *file_store, struct host_account *account,
				  uint64_t bytes)
{
	struct disk_usage *usage = &file_store->usage;
	uint64_t growth;

	pthread_mutex_lock(&usage->lock);
	growth = subtract_or_zero(bytes, account->open_bytes);
	fastpkt_usage_set_open_bytes(usage, account, bytes);
	pthread_mutex_unlock(&usage->lock);
	make_room(file_store, account, growth);
	return fastpkt_limits_need_closing(usage, &file_store->limits, account,
					   file_store->adapts_file_size);
}

/* Puts the closed file, if any, in place of the open one in one step. Returns the open one's name.
 */
static uint64_t replace_open_file(struct disk_usage *usage, struct host_account *account,
				  const struct kept_capture *closed)
{
	uint64_t open_us;

	pthread_mutex_lock(&usage->lock);
	open_us = account->open_us;
	account->open_us = 0;
	fastpkt_usage_set_open_bytes(usage, account, 0);
	if (closed && !account->closed_count && closed->us == open_us) {
		account->oldest_us = open_us;
		account->oldest_packet_ns = account->open_packet_ns;
	}
	if (closed)
		fastpkt_usage_put(usage, account, *closed);
	else
		account->needs_survey = true;
	pthread_mutex_unlock(&usage->lock);
	return open_us;
}

/* A recovery may have cut the file's end off, which does not make its packets any younger. */
static int64_t last_write_of_recovered(struct disk_usage *usage, const struct host_account *account,
				       const struct kept_capture *capture,
				       const struct capture_size *size)
{
	int64_t written_ns = fastpkt_usage_last_write(usage, capture, size, 0);
	const struct kept_capture *known;

	pthread_mutex_lock(&usage->lock);
	known = fastpkt_account_find(account, capture->us);
	if (known && known->bytes >= size->bytes)
		written_ns = known->written_ns;
	pthread_mutex_unlock(&usage->lock);
	return written_ns;
}

void fastpkt_file_store_note_closed(struct file_store *file_store, struct host_account *account,
				    uint64_t us, int64_t written_ns)
{
	struct kept_capture capture = { us, .written_ns = written_ns,
					.forms = us ? FORM_PLAIN : 0 };
	const struct capture_size size = fastpkt_capture_measure(&capture, account->folder);
	bool gets_hook = us && file_store->hook;
	uint64_t open_us;

	capture.bytes = size.bytes;
	if (written_ns == UNKNOWN_WRITE)
		capture.written_ns =
			last_write_of_recovered(&file_store->usage, account, &capture, &size);
	if (gets_hook) {
		capture.state = CAPTURE_HOOKED;
		fastpkt_lock_file(&file_store->locks, account->id, us);
	}
	open_us = replace_open_file(&file_store->usage, account, us ? &capture : NULL);
	if (open_us && !(gets_hook && open_us == us))
		fastpkt_unlock_file(&file_store->locks, account->id, open_us);
	if (gets_hook)
		fastpkt_hooks_add(&file_store->hooks, account, &capture);
	/* At the start, the accounts are not complete yet. */
	if (open_us)
		make_room(file_store, account, capture.bytes);
}
