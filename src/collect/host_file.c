/* SPDX-License-Identifier: MIT */
#include "collect/host_file.h"
#include "capture/store/index.h"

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

int fastpkt_host_fail(const struct host_store *store, int result, const char *doing,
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

/* The file is open for reading too, so that its packets can be saved if it loses its name. */
static int create_file(void *context, const char *path, int flags)
{
	int fd = open(path, (flags & ~O_ACCMODE) | O_RDWR | O_EXCL, 0666);

	return fd < 0 ? last_error() : fd;
}

int fastpkt_host_file_init(struct host_store *store, struct fastpkt_error *error)
{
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
	return fastpkt_output_init(&store->output, CODEC_NONE, &store->unlimited, error);
}

/* Names rise even if the clock is set back, so none comes back when an old file is unpacked. */
int fastpkt_host_file_begin(struct host_store *store, const struct fastpkt_batch_info *batch,
			    uint64_t first_packet_ns, struct fastpkt_error *error)
{
	struct checkpoint named = store->folder.journal.durable;
	const struct host_progress *progress = &named.progress;
	int result = fastpkt_file_store_admit_file(store->file_store, store->account, error);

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
		return fastpkt_host_fail(store, result, "write the state", error);
	fastpkt_host_folder_path(&store->folder, capture_name(named.file_us, store->name),
				 store->path);
	origin_store(&named.origin, store->origin);
	store->due_ns = clock_deadline(clock_now(), store->file_store->period_ns);
	store->written_behind = store->verified = store->indexed = 0;
	fastpkt_outline_begin(&store->outline);
	store->outline.summary.host = named.origin.host;
	store->outline.summary.run = named.origin.run;
	store->outline.summary.first_number = named.origin.first;
	fastpkt_labels_begin_file(&store->labels, &store->encoder, &store->outline);
	store->is_done = false;
	memcpy(store->interface, batch->interface, sizeof(store->interface));
	store->format.interface = store->interface[0] ? store->interface : NULL;
	fastpkt_encoder_reset(&store->encoder);
	result = fastpkt_file_store_note_open(store->file_store, store->account, named.file_us,
					      first_packet_ns);
	if (result)
		return fastpkt_host_fail(store, result, "lock a new file", error);
	return fastpkt_output_open(&store->output, store->path, error);
}

enum file_state fastpkt_host_file_state(struct host_store *store)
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

enum file_state fastpkt_host_journal_state(const struct host_store *store)
{
	char path[PATH_MAX];

	return fastpkt_file_state(store->folder.journal.fd, AT_FDCWD,
				  fastpkt_host_folder_path(&store->folder, JOURNAL_NAME, path),
				  JOURNAL_BYTES);
}

bool fastpkt_host_is_disturbed(struct host_store *store)
{
	return fastpkt_host_file_state(store) != FILE_INTACT ||
	       fastpkt_host_journal_state(store) != FILE_INTACT ||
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
	       fastpkt_host_file_state(store) == FILE_INTACT;
}

/*
 * For a file that is about to be closed. A compressor may have seen the file's end before the last
 * packets were written. Once it has deleted the file, only the open descriptor can save them.
 */
void fastpkt_host_file_await_compressor(struct host_store *store)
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

int fastpkt_host_file_cut_back(const struct host_store *store)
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
void fastpkt_host_file_release(struct host_store *store, const char *path)
{
	if (store->output.fd >= 0) {
		flock(store->output.fd, LOCK_UN);
		close(store->output.fd);
	}
	store->output.fd = -1;
	fastpkt_file_store_note_closed(store->file_store, store->account, capture_path_time(path),
				       store->written_ns);
}

/* The outline describes the file only while all that was appended is committed. */
void fastpkt_host_file_index(struct host_store *store, bool is_final)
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

int fastpkt_host_file_end(struct host_store *store)
{
	struct checkpoint closed = store->folder.journal.durable;
	int result = fastpkt_host_file_cut_back(store);

	if (!result && !closed.file_bytes &&
	    ((unlinkat(store->folder.fd, store->name, 0) && errno != ENOENT) ||
	     fsync(store->folder.fd)))
		result = last_error();
	closed.file_open = false;
	if (!result)
		result = fastpkt_journal_write(&store->folder.journal, &closed);
	if (!result)
		fastpkt_host_file_index(store, true);
	fastpkt_host_file_release(store, !result && closed.file_bytes ? store->path : "");
	return result;
}

void fastpkt_host_file_account(struct host_store *store)
{
	const struct output *output = &store->output;
	uint64_t size = output->fd < 0 ? 0 : output_size(output);

	store->is_done |= fastpkt_file_store_note_size(store->file_store, store->account, size);
	if (output->fd >= 0 && output->stored - store->written_behind >= WRITE_BEHIND_BYTES) {
		sync_file_range(output->fd, (off_t)store->written_behind, 0, SYNC_FILE_RANGE_WRITE);
		store->written_behind = output->stored;
	}
}
