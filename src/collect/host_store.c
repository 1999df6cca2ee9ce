/* SPDX-License-Identifier: MIT */
/*
 * Writing to one host's folder. The journal names a file before it is made, and gives its length
 * only once that much is on the disk, in a file that still has its name.
 */
#include "collect/host_store.h"
#include "collect/file_store_upkeep.h"
#include "collect/gap_log.h"
#include "collect/host_repair.h"
#include "collect/retention/survey.h"

#include <unistd.h>

static int open_host_store(struct storage *storage, const char *id, struct host_store **opened,
			   struct host_progress *progress, struct fastpkt_error *error)
{
	struct file_store *file_store = (struct file_store *)storage;
	struct host_account *account = fastpkt_usage_account(&file_store->usage, id);
	struct host_store *store;
	int result;

	if (!account)
		return FAIL_NO_MEMORY(error);
	result = fastpkt_host_take(file_store, account, progress, &store, error);
	fastpkt_survey_new_host(&file_store->usage, account);
	if (result)
		return result;
	result = fastpkt_host_file_init(store, error);
	if (result) {
		fastpkt_host_release(store);
		return result;
	}
	*progress = store->folder.journal.durable.progress;
	*opened = store;
	return 0;
}

static int fail_as_disturbed(struct fastpkt_error *error)
{
	return FAIL(
		error, -ESTALE,
		"another program has changed its files, so it has to repeat what was not acknowledged");
}

/* A write may have failed just because the folder has gone. */
static int explain(struct host_store *store, int result, struct fastpkt_error *error)
{
	return result && fastpkt_host_journal_state(store) != FILE_INTACT ? fail_as_disturbed(error)
									  : result;
}

static int append(struct host_store *store, const struct fastpkt_batch_info *batch,
		  const struct fastpkt_packet *packets, unsigned int count,
		  struct fastpkt_error *error)
{
	int result =
		store->output.fd < 0
			? fastpkt_host_file_begin(store, batch, count ? packets->time_ns : 0, error)
			: 0;
	unsigned int taken = 0;

	/* Another run may have another link type, which tcpdump does not take in one file. */
	store->is_done |= batch->run != store->folder.journal.durable.origin.run;
	while (!result && taken < count && !store->is_done) {
		uint64_t offset = output_size(&store->output);
		uint32_t links = store->encoder.link_count;
		unsigned int first = taken;

		fastpkt_labels_mark_hole(&store->labels, &store->encoder, &store->outline);
		result = fastpkt_encoder_record(&store->encoder, &packets[taken++], error);
		if (!result)
			taken += fastpkt_encoder_follow(&store->encoder, packets + taken,
							count - taken,
							store->file_store->file_bytes);
		fastpkt_outline_add_packets(&store->outline, offset, packets + first, taken - first,
					    store->encoder.link_count != links);
		store->is_done = output_size(&store->output) >= store->file_store->file_bytes;
	}
	if (result)
		return explain(store, result, error);
	if (store->output.stored != store->verified &&
	    fastpkt_host_file_state(store) != FILE_INTACT)
		return fail_as_disturbed(error);
	fastpkt_host_file_account(store);
	return (int)taken;
}

static int end_log_change(struct host_store *store, int result, struct fastpkt_error *error)
{
	store->log_bytes = fastpkt_gap_log_size(store->folder.fd);
	return result ? explain(store, fastpkt_host_fail(store, result, "write " LOG_NAME, error),
				error)
		      : 0;
}

static int note_gap(struct host_store *store, const struct gap *gap, struct fastpkt_error *error)
{
	store->is_done |= fastpkt_labels_note_gap(&store->labels, gap);
	return end_log_change(store, fastpkt_gap_log_add(store->folder.fd, gap), error);
}

static int note_end(struct host_store *store, uint64_t run, uint64_t packets,
		    struct fastpkt_error *error)
{
	int result = fastpkt_ended_log_add(store->folder.fd, run, packets);

	return result ? explain(store,
				fastpkt_host_fail(store, result, "write " ENDED_LOG_NAME, error),
				error)
		      : 0;
}

static void note_clock(struct host_store *store, struct clock_offset offset)
{
	store->is_done |= fastpkt_labels_note_clock(&store->labels, offset);
}

static int revoke_death(struct host_store *store, uint64_t run, struct fastpkt_error *error)
{
	return end_log_change(store, fastpkt_gap_log_remove_death(store->folder.fd, run), error);
}

static int revoke_loss(struct host_store *store, uint64_t run, uint64_t first,
		       struct fastpkt_error *error)
{
	const struct gap_range range = { run, first, first + 1 };

	return end_log_change(store, fastpkt_gap_log_remove_losses(store->folder.fd, &range),
			      error);
}

static int sync_data(struct host_store *store, struct checkpoint *next)
{
	bool is_new = !next->file_bytes;

	next->log_bytes = fastpkt_gap_log_size(store->folder.fd);
	if (next->log_bytes < store->log_bytes)
		fastpkt_host_folder_notify(
			&store->folder, LOG_NAME,
			"was deleted, moved or truncated: it starts anew, and the counts of gaps stay as they are");
	store->log_bytes = next->log_bytes;
	if (store->output.fd < 0 || store->output.stored == next->file_bytes)
		return 0;
	next->file_bytes = store->output.stored;
	store->written_ns = (int64_t)clock_read(CLOCK_BOOTTIME);
	return fdatasync(store->output.fd) || (is_new && fsync(store->folder.fd)) ? last_error()
										  : 0;
}

static int commit(struct host_store *store, const struct host_progress *progress,
		  struct fastpkt_error *error)
{
	struct journal *journal = &store->folder.journal;
	struct checkpoint next = journal->durable;
	int result = fastpkt_host_is_disturbed(store) ? fail_as_disturbed(error)
						      : fastpkt_output_flush(&store->output, error);

	if (result)
		return result;
	next.progress = *progress;
	result = sync_data(store, &next);
	if (!result && fastpkt_host_is_disturbed(store))
		return fail_as_disturbed(error);
	if (!result && memcmp(&next, &journal->durable, sizeof(next)) != 0) {
		result = fastpkt_journal_write(journal, &next);
		store->journal_is_uncertain = result;
	}
	fastpkt_host_file_account(store);
	if (!result && store->output.fd >= 0 && (store->is_done || clock_now() >= store->due_ns)) {
		fastpkt_host_file_await_compressor(store);
		result = fastpkt_host_is_disturbed(store) ? -ESTALE : fastpkt_host_file_end(store);
	}
	if (!result)
		fastpkt_host_file_index(store, false);
	if (result == -ESTALE)
		return fail_as_disturbed(error);
	return result ? fastpkt_host_fail(store, result, "make the packets durable", error) : 0;
}

static const char *open_file(const struct host_store *store)
{
	return store->output.fd < 0 ? NULL : store->name;
}

static void close_host_store(struct host_store *store, struct host_progress *progress)
{
	fastpkt_host_file_await_compressor(store);
	if (!store->journal_is_uncertain && fastpkt_host_is_still_ours(store)) {
		if (fastpkt_host_is_disturbed(store))
			fastpkt_host_repair(store);
		else if (store->output.fd >= 0)
			fastpkt_host_file_end(store);
	}
	/* This file could not be made, or is left for the next recovery. */
	if (store->account->open_us)
		fastpkt_host_file_release(store, "");
	*progress = store->folder.journal.durable.progress;
	fastpkt_host_release(store);
}

const struct storage_calls fastpkt_file_calls = {
	.open_host_store = open_host_store,
	.append = append,
	.note_gap = note_gap,
	.note_end = note_end,
	.note_clock = note_clock,
	.revoke_death = revoke_death,
	.revoke_loss = revoke_loss,
	.commit = commit,
	.is_disturbed = fastpkt_host_is_disturbed,
	.open_file = open_file,
	.close_host_store = close_host_store,
	.describe_host = fastpkt_file_store_describe_host,
	.describe = fastpkt_file_store_describe,
	.maintain = fastpkt_file_store_maintain,
	.finish = fastpkt_file_store_finish,
	.close = fastpkt_file_store_close,
};
