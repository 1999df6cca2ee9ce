/* SPDX-License-Identifier: MIT */
/*
 * Writing to one host's folder. The journal names a file before it is made, and gives its length
 * only once that much is on the disk, in a file that still has its name.
 */
#include "capture/file/encoder.h"
#include "capture/file/named.h"
#include "capture/store/file_time.h"
#include "capture/store/index.h"
#include "collect/file_store.h"
#include "collect/gap_log.h"
#include "collect/recovery.h"
#include "collect/rescue.h"
#include "collect/restored.h"
#include "ship/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The disk starts on this much while more is still coming, so that a commit has less to wait for.
 */
#define WRITE_BEHIND_BYTES (1U << 20)

/* A search has to read all of an open file that is newer than its last record in the index. */
#define INDEX_STEP_BYTES (UINT64_C(4) << 20)

/* A search reads a smaller file as quickly as it would read the file's record. */
#define LEAST_INDEXED_BYTES (UINT64_C(16) << 10)

/* A compressor that has read to a file's end deletes the file well within this time. */
#define COMPRESSOR_WAIT_NS (2 * NS_PER_S)
#define COMPRESSOR_POLL_NS (5 * NS_PER_MS)

struct host_store {
	struct file_store *file_store;
	struct host_folder folder;
	bool journal_is_uncertain; /* a write to the journal failed, so only reading it tells what
				      it has */
	uint64_t log_bytes;	   /* as last seen */
	struct clock_offset clock_offset;
	bool is_locked;
	uint64_t lock_generation;

	/* The capture file, if output.fd is open. */
	char name[CAPTURE_NAME_SIZE];
	char path[PATH_MAX];
	uint8_t origin[STORED_ORIGIN_SIZE];
	uint64_t verified; /* its length when it was last seen to be intact */
	uint64_t due_ns;
	uint64_t accounted; /* of its bytes, those that the files know of */
	uint64_t written_behind;
	struct outline outline;
	uint64_t indexed; /* its length at its last record in the index */
	bool is_done;
	char interface[FASTPKT_NAME_SIZE];
	struct fastpkt_recorder_options format;
	struct archive unlimited; /* the output's own; the limit is kept over all hosts */
	struct output output;
	struct encoder encoder;
};

static int fail(const struct host_store *store, int result, const char *doing,
		struct fastpkt_error *error)
{
	const char *remedy = "Free some space, and check the disk and its permissions";

	if (result == -EWOULDBLOCK)
		return FAIL(error, result, "another collector is writing to %.200s/%s",
			    store->file_store->path, store->folder.id);
	if (result == -EBADMSG)
		remedy = "It is damaged: delete " JOURNAL_NAME
			 " there, and it is made again from the files";
	if (result == -EPROTONOSUPPORT)
		remedy = "A later version wrote it, so use that";
	return FAIL(error, result, "cannot %s in %.200s/%s: %s. %s", doing, store->file_store->path,
		    store->folder.id, fastpkt_strerror(result), remedy);
}

static void free_host_store(struct host_store *store)
{
	fastpkt_host_folder_close(&store->folder);
	fastpkt_output_free(&store->output);
	if (store->is_locked)
		fastpkt_unlock(&store->file_store->locks, LOCK_WRITING, store->folder.id);
	free(store);
}

/* Returns a new descriptor of the directory, or a negative errno. */
static int lock_host(struct host_store *store)
{
	struct directory_locks *locks = &store->file_store->locks;
	int parent = fastpkt_locks_directory(locks), result;

	if (parent < 0)
		return parent;
	store->lock_generation = counter_read(&locks->generation);
	result = fastpkt_lock(locks, LOCK_WRITING, store->folder.id);
	store->is_locked = !result;
	if (!result)
		return parent;
	close(parent);
	return result;
}

static int open_folder(struct host_store *store)
{
	int parent = lock_host(store), result;

	if (parent < 0)
		return parent;
	result = fastpkt_host_folder_open(&store->folder, parent);
	close(parent);
	return result;
}

/*
 * The progress is for a folder that has no state, and is NULL at the collector's start. Leaves in
 * path the file that was open, or "".
 */
static int open_repaired(struct file_store *file_store, const char *id,
			 const struct host_progress *progress, struct host_store **opened,
			 struct fastpkt_error *error)
{
	struct host_store *store = calloc(1, sizeof(*store));
	int result;

	if (!store)
		return FAIL_NO_MEMORY(error);
	store->file_store = file_store;
	store->output.fd = -1;
	store->folder = (struct host_folder){ file_store->path,
					      &file_store->retention.notifier,
					      file_store->retention.hook != NULL,
					      .is_starting = !progress,
					      .fd = -1,
					      .journal.fd = -1 };
	if (progress)
		store->folder.journal.durable.progress = *progress;
	snprintf(store->folder.id, sizeof(store->folder.id), "%s", id);
	result = open_folder(store);
	if (!result && progress && progress->run_count)
		store->folder.journal.durable.log_bytes = fastpkt_gap_log_size(store->folder.fd);
	if (!result)
		result = fastpkt_journal_open(&store->folder.journal, store->folder.fd);
	if (!result)
		result = fastpkt_recover(&store->folder, NULL, store->path);
	if (!result && store->folder.is_starting)
		result = fastpkt_withdraw_restored_losses(&store->folder);
	if (result) {
		fail(store, result, "take up the state", error);
		free_host_store(store);
		return result;
	}
	store->log_bytes = store->folder.journal.durable.log_bytes;
	*opened = store;
	return 0;
}

int fastpkt_host_store_repair(struct file_store *file_store, const char *id,
			      struct host_progress *progress, char repaired[PATH_MAX],
			      struct fastpkt_error *error)
{
	struct host_store *store;
	int result = open_repaired(file_store, id, NULL, &store, error);

	if (result)
		return result;
	*progress = store->folder.journal.durable.progress;
	memcpy(repaired, store->path, PATH_MAX);
	free_host_store(store);
	return 0;
}

/* The file is open for reading too, so that its packets can be saved if it loses its name. */
static int create_file(void *context, const char *path, int flags)
{
	int fd = open(path, (flags & ~O_ACCMODE) | O_RDWR | O_EXCL, 0666);

	return fd < 0 ? last_error() : fd;
}

static int open_host_store(struct storage *storage, const char *id, struct host_store **opened,
			   struct host_progress *progress, struct fastpkt_error *error)
{
	struct host_store *store;
	int result = open_repaired((struct file_store *)storage, id, progress, &store, error);

	if (result)
		return result;
	if (store->path[0])
		fastpkt_file_store_note_closed(store->file_store, store->path, 0);
	/* libpcap refuses a file whose interfaces differ in their snaplen. */
	store->format.snaplen = FASTPKT_MAX_SNAPLEN;
	store->format.open_file = create_file;
	store->encoder = (struct encoder){ &store->output,
					   &store->format,
					   .pcapng = true,
					   .host = store->folder.id,
					   .section_option_code = ORIGIN_OPTION,
					   .section_option_size = sizeof(store->origin),
					   .section_option = store->origin };
	fastpkt_archive_init(&store->unlimited, &store->format);
	result = fastpkt_output_init(&store->output, CODEC_NONE, &store->unlimited, error);
	if (result) {
		free_host_store(store);
		return result;
	}
	*progress = store->folder.journal.durable.progress;
	*opened = store;
	return 0;
}

/* Names rise even if the clock is set back, so none comes back when an old file is unpacked. */
static int begin_file(struct host_store *store, const struct fastpkt_batch_info *batch,
		      struct fastpkt_error *error)
{
	struct checkpoint named = store->folder.journal.durable;
	const struct host_progress *progress = &named.progress;
	int result = fastpkt_file_store_admit_file(store->file_store, error);

	if (result)
		return result;
	named.file_us = MAX(file_time_now(), named.file_us + 1);
	named.file_open = true;
	named.file_bytes = 0;
	named.origin =
		(struct file_origin){ origin_host(store->folder.id), batch->run,
				      progress->runs[0].next, progress->packets, progress->bytes };
	result = fastpkt_journal_write(&store->folder.journal, &named);
	if (result)
		return fail(store, result, "write the state", error);
	fastpkt_host_folder_path(&store->folder, capture_name(named.file_us, store->name),
				 store->path);
	origin_store(&named.origin, store->origin);
	store->due_ns = clock_deadline(clock_now(), store->file_store->period_ns);
	store->written_behind = store->verified = store->indexed = 0;
	fastpkt_outline_begin(&store->outline);
	store->outline.summary.host = named.origin.host;
	store->outline.summary.run = named.origin.run;
	store->outline.summary.first_number = named.origin.first;
	store->is_done = false;
	memcpy(store->interface, batch->interface, sizeof(store->interface));
	store->format.interface = store->interface[0] ? store->interface : NULL;
	fastpkt_encoder_reset(&store->encoder);
	return fastpkt_output_open(&store->output, store->path, error);
}

/* Both look the whole path up, so they also notice a folder that has moved. */
static enum file_state state_of_file(struct host_store *store)
{
	const struct output *output = &store->output;
	enum file_state state;

	if (output->fd < 0)
		return FILE_INTACT;
	state = fastpkt_file_state(output->fd, AT_FDCWD, store->path, output->stored);
	if (state == FILE_INTACT)
		store->verified = output->stored;
	return state;
}

static enum file_state state_of_journal(const struct host_store *store)
{
	char path[PATH_MAX];

	return fastpkt_file_state(store->folder.journal.fd, AT_FDCWD,
				  fastpkt_host_folder_path(&store->folder, JOURNAL_NAME, path),
				  JOURNAL_BYTES);
}

static bool is_disturbed(struct host_store *store)
{
	return state_of_file(store) != FILE_INTACT || state_of_journal(store) != FILE_INTACT ||
	       store->lock_generation != counter_read(&store->file_store->locks.generation);
}

static bool has_compressed_copy(const struct host_store *store)
{
	static const char *const endings[] = { ".gz", ".zst", ".xz", ".bz2", ".lz4" };
	char name[CAPTURE_NAME_SIZE + sizeof(".zst")];

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		snprintf(name, sizeof(name), "%s%s", store->name, endings[i]);
		if (!faccessat(store->folder.fd, name, F_OK, 0))
			return true;
	}
	return false;
}

static bool is_being_compressed(struct host_store *store)
{
	return store->output.fd >= 0 && has_compressed_copy(store) &&
	       state_of_file(store) == FILE_INTACT;
}

/*
 * For a file that is about to be closed. A compressor may have seen the file's end before the last
 * packets were written. Once it has deleted the file, only the open descriptor can save them.
 */
static void await_compressor(struct host_store *store)
{
	uint64_t deadline = clock_deadline(clock_now(), COMPRESSOR_WAIT_NS);

	if (!is_being_compressed(store))
		return;
	fastpkt_host_folder_notify(
		&store->folder, store->name,
		"has a compressed copy although it is still open: that copy may lack the last packets");
	while (is_being_compressed(store))
		if (clock_pause(COMPRESSOR_POLL_NS, deadline) == -ETIMEDOUT)
			return;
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
	return result && state_of_journal(store) != FILE_INTACT ? fail_as_disturbed(error) : result;
}

/* Takes out what was not committed, even if it has been appended to a truncated file. */
static int cut_back(const struct host_store *store)
{
	const struct output *output = &store->output;
	uint64_t keep = store->folder.journal.durable.file_bytes, size;
	struct stat status;

	if (fstat(output->fd, &status))
		return last_error();
	size = (uint64_t)status.st_size;
	if (size < output->stored && lseek(output->fd, 0, SEEK_CUR) == status.st_size)
		keep = MIN(keep, subtract_or_zero(size, output->stored - store->verified));
	return size > keep && (ftruncate(output->fd, (off_t)keep) || fsync(output->fd))
		       ? last_error()
		       : 0;
}

/* A hook's process may have a copy of the descriptor for a moment, and would keep the lock. */
static void release_file(struct host_store *store, const char *path)
{
	if (store->output.fd >= 0) {
		flock(store->output.fd, LOCK_UN);
		close(store->output.fd);
	}
	store->output.fd = -1;
	fastpkt_file_store_note_closed(store->file_store, path && *path ? path : NULL,
				       store->accounted);
	store->accounted = 0;
}

/* The outline describes the file only while all that was appended is committed. */
static void index_file(struct host_store *store, bool is_final)
{
	uint64_t size = store->folder.journal.durable.file_bytes;
	char path[PATH_MAX];
	struct outline outline;

	if (store->output.fd < 0 || size != output_size(&store->output) ||
	    size < (is_final ? LEAST_INDEXED_BYTES : store->indexed + INDEX_STEP_BYTES))
		return;
	outline = store->outline;
	outline.summary.evidence = is_final ? EVIDENCE_WHOLE : EVIDENCE_PREFIX;
	if (!is_final)
		fastpkt_outline_add_unknown(&outline, size, ANY_TIME);
	fastpkt_index_save_own(fastpkt_host_folder_path(&store->folder, "", path), store->name,
			       store->output.fd, size, &outline);
	store->indexed = size;
}

/* Goes back to the last commit, and notes the file as closed. */
static int end_file(struct host_store *store)
{
	struct checkpoint closed = store->folder.journal.durable;
	int result = cut_back(store);

	if (!result && !closed.file_bytes &&
	    ((unlinkat(store->folder.fd, store->name, 0) && errno != ENOENT) ||
	     fsync(store->folder.fd)))
		result = last_error();
	closed.file_open = false;
	if (!result)
		result = fastpkt_journal_write(&store->folder.journal, &closed);
	if (!result)
		index_file(store, true);
	release_file(store, !result && closed.file_bytes ? store->path : NULL);
	return result;
}

/* Makes the folder and its state again where they belong, from what this host store knows. */
static int restore_journal(struct host_store *store, enum file_state state)
{
	struct host_folder *folder = &store->folder;
	char path[PATH_MAX];
	bool has_folder = fastpkt_folder_is_at(folder->fd, AT_FDCWD,
					       fastpkt_host_folder_path(folder, "", path));
	int result;

	fastpkt_host_folder_notify(folder, has_folder ? JOURNAL_NAME : "",
				   "%s while it was in use: it is made again",
				   fastpkt_file_state_text(state));
	fastpkt_host_folder_close(folder);
	result = open_folder(store);
	if (!result && !has_folder)
		folder->journal.durable.log_bytes = fastpkt_gap_log_size(folder->fd);
	return result ? result : fastpkt_journal_create(&folder->journal, folder->fd);
}

/* A file that was moved has all that was committed, and is now its user's. */
static int hand_over(struct host_store *store)
{
	struct checkpoint closed = store->folder.journal.durable;

	closed.file_open = false;
	closed.file_bytes = 0;
	return fastpkt_journal_write(&store->folder.journal, &closed);
}

/* After another program has deleted, moved or changed the open file or the state. */
static void repair(struct host_store *store)
{
	enum file_state file = state_of_file(store), journal = state_of_journal(store);
	char closed[PATH_MAX] = "";
	struct rescued_file rescued = { 0 };
	int result = store->output.fd < 0 ? 0 : cut_back(store), cause;

	if (file != FILE_INTACT)
		fastpkt_host_folder_notify(
			&store->folder, store->name,
			"%s while it was open: a new file is begun. `flock -ns FILE COMMAND` passes over the open file",
			fastpkt_file_state_text(file));
	if (!result && file == FILE_MOVED)
		result = hand_over(store);
	if (!result && journal != FILE_INTACT)
		result = restore_journal(store, journal);
	cause = !result && file == FILE_DELETED
			? fastpkt_rescue(&store->folder, store->output.fd, &rescued)
			: 0;
	if (cause)
		fastpkt_host_folder_notify(&store->folder, store->name, "cannot be saved: %s",
					   fastpkt_strerror(cause));
	store->folder.journal.was_missing = false;
	if (!result)
		result = fastpkt_recover(&store->folder, rescued.path[0] ? &rescued.origin : NULL,
					 closed);
	if (result)
		fastpkt_host_folder_notify(
			&store->folder, "",
			"cannot be put in order, and may lack acknowledged packets: %s",
			fastpkt_strerror(result));
	release_file(store, closed);
	if (rescued.path[0])
		fastpkt_file_store_note_closed(store->file_store, rescued.path, 0);
}

static void account(struct host_store *store)
{
	const struct output *output = &store->output;
	uint64_t size = output->fd < 0 ? 0 : output_size(output);

	store->is_done |=
		fastpkt_file_store_grow(store->file_store, (int64_t)(size - store->accounted));
	store->accounted = size;
	if (output->fd >= 0 && output->stored - store->written_behind >= WRITE_BEHIND_BYTES) {
		sync_file_range(output->fd, (off_t)store->written_behind, 0, SYNC_FILE_RANGE_WRITE);
		store->written_behind = output->stored;
	}
}

static int append(struct host_store *store, const struct fastpkt_batch_info *batch,
		  const struct fastpkt_packet *packets, unsigned int count,
		  struct fastpkt_error *error)
{
	int result = store->output.fd < 0 ? begin_file(store, batch, error) : 0;
	unsigned int taken = 0;

	/* Another run may have another link type, which tcpdump does not take in one file. */
	store->is_done |= batch->run != store->folder.journal.durable.origin.run;
	while (!result && taken < count && !store->is_done) {
		uint64_t offset = output_size(&store->output);
		uint32_t links = store->encoder.link_count;
		unsigned int first = taken;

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
	if (store->output.stored != store->verified && state_of_file(store) != FILE_INTACT)
		return fail_as_disturbed(error);
	account(store);
	return (int)taken;
}

static int end_log_change(struct host_store *store, int result, struct fastpkt_error *error)
{
	store->log_bytes = fastpkt_gap_log_size(store->folder.fd);
	return result ? explain(store, fail(store, result, "write " LOG_NAME, error), error) : 0;
}

static int note_gap(struct host_store *store, const struct gap *gap, struct fastpkt_error *error)
{
	/* Another folder may have these packets, so the next file's header tells where they end. */
	store->is_done |= gap->cause != FASTPKT_GAP_DROPPED && gap->cause != FASTPKT_GAP_DIED;
	return end_log_change(store, fastpkt_gap_log_add(store->folder.fd, gap), error);
}

static int note_end(struct host_store *store, uint64_t run, uint64_t packets,
		    struct fastpkt_error *error)
{
	int result = fastpkt_ended_log_add(store->folder.fd, run, packets);

	return result ? explain(store, fail(store, result, "write " ENDED_LOG_NAME, error), error)
		      : 0;
}

static void note_clock(struct host_store *store, struct clock_offset offset)
{
	store->clock_offset = offset;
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
	return fdatasync(store->output.fd) || (is_new && fsync(store->folder.fd)) ? last_error()
										  : 0;
}

static int commit(struct host_store *store, const struct host_progress *progress,
		  struct fastpkt_error *error)
{
	struct journal *journal = &store->folder.journal;
	struct checkpoint next = journal->durable;
	int result = is_disturbed(store) ? fail_as_disturbed(error)
					 : fastpkt_output_flush(&store->output, error);

	if (result)
		return result;
	next.progress = *progress;
	result = sync_data(store, &next);
	if (!result && is_disturbed(store))
		return fail_as_disturbed(error);
	if (!result && memcmp(&next, &journal->durable, sizeof(next)) != 0) {
		result = fastpkt_journal_write(journal, &next);
		store->journal_is_uncertain = result;
	}
	account(store);
	if (!result && store->output.fd >= 0 && (store->is_done || clock_now() >= store->due_ns)) {
		await_compressor(store);
		result = is_disturbed(store) ? -ESTALE : end_file(store);
	}
	if (!result)
		index_file(store, false);
	if (result == -ESTALE)
		return fail_as_disturbed(error);
	return result ? fail(store, result, "make the packets durable", error) : 0;
}

static const char *open_file(const struct host_store *store)
{
	return store->output.fd < 0 ? NULL : store->name;
}

/* If the lock file has been replaced, another collector may have taken the host since. */
static bool keeps_host(struct host_store *store)
{
	int parent;

	if (!store->file_store->locks.is_shared)
		return true;
	parent = lock_host(store);
	if (parent >= 0)
		close(parent);
	return parent >= 0;
}

static void close_host_store(struct host_store *store, struct host_progress *progress)
{
	await_compressor(store);
	if (store->journal_is_uncertain || !keeps_host(store))
		release_file(store, NULL);
	else if (is_disturbed(store))
		repair(store);
	else if (store->output.fd >= 0)
		end_file(store);
	*progress = store->folder.journal.durable.progress;
	free_host_store(store);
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
	.is_disturbed = is_disturbed,
	.open_file = open_file,
	.close_host_store = close_host_store,
	.maintain = fastpkt_file_store_maintain,
	.finish = fastpkt_file_store_finish,
	.close = fastpkt_file_store_close,
};
