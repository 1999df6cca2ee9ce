/* SPDX-License-Identifier: MIT */
/*
 * One host's folder. The journal names a file before it is made, and gives its length only once
 * that much is on the disk. So whatever a crash leaves beyond the journal's lengths is cut off.
 */
#include "base/clock.h"
#include "capture/file/encoder.h"
#include "stream/files.h"
#include "stream/folder.h"
#include "stream/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAMP_SIZE 32
#define US_PER_S 1000000

/* The disk starts on this much while more is still coming, so that a commit has less to wait for.
 */
#define WRITE_BEHIND_BYTES (1U << 20)

struct shelf {
	struct files *files;
	char id[FASTPKT_ID_SIZE];
	int folder;
	struct journal journal;
	bool is_in_doubt; /* a write to it failed, so only reading it again tells what to cut */
	int log_fd;
	uint64_t log_bytes;

	/* The capture file, if output.fd is open. */
	char path[PATH_MAX];
	uint64_t run;
	uint64_t due_ns;
	uint64_t accounted; /* of its bytes, those that the files know of */
	uint64_t written_behind;
	bool is_done;
	char interface[FASTPKT_NAME_SIZE];
	struct fastpkt_recorder_options format;
	struct archive unlimited; /* the output's own; the limit is kept over all hosts */
	struct output output;
	struct encoder encoder;
};

static int fail(const struct shelf *shelf, int result, const char *doing,
		struct fastpkt_error *error)
{
	const char *remedy = "Free some space, and check the disk and its permissions";

	if (result == -EBADMSG)
		remedy = "It is damaged: delete " JOURNAL_NAME
			 " there, at the risk of a few duplicates";
	if (result == -EPROTONOSUPPORT)
		remedy = "A later version wrote it, so use that";
	return FAIL(error, result, "cannot %s in %.200s/%s: %s. %s", doing, shelf->files->path,
		    shelf->id, fastpkt_strerror(result), remedy);
}

static const char *stamp_of(uint64_t us, char stamp[STAMP_SIZE])
{
	time_t seconds = (time_t)(us / US_PER_S);
	struct tm time = { 0 };
	size_t len;

	gmtime_r(&seconds, &time);
	len = strftime(stamp, STAMP_SIZE, "%Y%m%dT%H%M%S", &time);
	snprintf(stamp + len, STAMP_SIZE - len, ".%06uZ", (unsigned int)(us % US_PER_S));
	return stamp;
}

static void name_file(struct shelf *shelf, uint64_t us)
{
	char stamp[STAMP_SIZE];

	snprintf(shelf->path, sizeof(shelf->path), "%s/%s/%s.pcapng", shelf->files->path, shelf->id,
		 stamp_of(us, stamp));
}

/* A file that its user has taken away is no fault. */
static int cut_to(int folder, const char *path, uint64_t size)
{
	struct stat status;
	int fd, result = 0;

	if (!size)
		return unlinkat(folder, path, 0) && errno != ENOENT ? last_error() : 0;
	fd = openat(folder, path, O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? 0 : last_error();
	if (fstat(fd, &status) ||
	    ((uint64_t)status.st_size > size && (ftruncate(fd, (off_t)size) || fsync(fd))))
		result = last_error();
	close(fd);
	return result;
}

/* Goes back to the last commit, and notes the file as closed. Leaves path "" if none remains. */
static int roll_back(struct shelf *shelf)
{
	struct checkpoint closed = shelf->journal.durable;
	int result = cut_to(shelf->folder, LOG_NAME, closed.log_bytes);

	shelf->path[0] = '\0';
	if (result || !closed.file_open)
		return result;
	name_file(shelf, closed.file_us);
	result = cut_to(AT_FDCWD, shelf->path, closed.file_bytes);
	if (!result && !closed.file_bytes && fsync(shelf->folder))
		result = last_error();
	closed.file_open = false;
	if (!result)
		result = fastpkt_journal_write(&shelf->journal, &closed);
	if (result || !closed.file_bytes)
		shelf->path[0] = '\0';
	return result;
}

static void free_shelf(struct shelf *shelf)
{
	const int fds[] = { shelf->output.fd, shelf->log_fd, shelf->journal.fd, shelf->folder };

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	fastpkt_output_free(&shelf->output);
	free(shelf);
}

static int open_folder(struct shelf *shelf)
{
	int parent = shelf->files->folder;

	if (mkdirat(parent, shelf->id, 0750) ? errno != EEXIST : fsync(parent) != 0)
		return last_error();
	shelf->folder = openat(parent, shelf->id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return shelf->folder < 0 ? last_error()
				 : fastpkt_journal_open(&shelf->journal, shelf->folder);
}

static int open_repaired(struct files *files, const char *id, struct shelf **opened,
			 struct fastpkt_error *error)
{
	struct shelf *shelf = calloc(1, sizeof(*shelf));
	int result;

	if (!shelf)
		return FAIL_NO_MEMORY(error);
	shelf->files = files;
	shelf->output.fd = shelf->log_fd = shelf->journal.fd = shelf->folder = -1;
	snprintf(shelf->id, sizeof(shelf->id), "%s", id);
	result = open_folder(shelf);
	if (!result)
		result = roll_back(shelf);
	if (result) {
		fail(shelf, result, "take up the state", error);
		free_shelf(shelf);
		return result;
	}
	shelf->log_bytes = shelf->journal.durable.log_bytes;
	*opened = shelf;
	return 0;
}

int fastpkt_shelf_repair(struct files *files, const char *id, struct progress *progress,
			 char repaired[PATH_MAX], struct fastpkt_error *error)
{
	struct shelf *shelf;
	int result = open_repaired(files, id, &shelf, error);

	if (result)
		return result;
	*progress = shelf->journal.durable.progress;
	memcpy(repaired, shelf->path, PATH_MAX);
	free_shelf(shelf);
	return 0;
}

static int open_shelf(struct storage *storage, const char *id, struct shelf **opened,
		      struct progress *progress, struct fastpkt_error *error)
{
	struct shelf *shelf;
	int result = open_repaired((struct files *)storage, id, &shelf, error);

	if (result)
		return result;
	if (shelf->path[0])
		fastpkt_files_retire(shelf->files, shelf->path, 0);
	/* libpcap refuses a file whose interfaces differ in their snaplen. */
	shelf->format.snaplen = FASTPKT_MAX_SNAPLEN;
	shelf->encoder = (struct encoder){ &shelf->output, &shelf->format, .pcapng = true };
	fastpkt_archive_init(&shelf->unlimited, &shelf->format);
	result = fastpkt_output_init(&shelf->output, false, &shelf->unlimited, error);
	if (result) {
		free_shelf(shelf);
		return result;
	}
	*progress = shelf->journal.durable.progress;
	*opened = shelf;
	return 0;
}

/* Names rise even if the clock is set back. */
static int begin_file(struct shelf *shelf, const struct fastpkt_batch_info *batch,
		      struct fastpkt_error *error)
{
	struct checkpoint named = shelf->journal.durable;
	int result;

	named.file_us = MAX(clock_read(CLOCK_REALTIME) / NS_PER_US, named.file_us + 1);
	named.file_open = true;
	named.file_bytes = 0;
	result = fastpkt_journal_write(&shelf->journal, &named);
	if (result)
		return fail(shelf, result, "write the state", error);
	name_file(shelf, named.file_us);
	shelf->run = batch->run;
	shelf->due_ns = clock_deadline(clock_now(), shelf->files->period_ns);
	shelf->written_behind = 0;
	shelf->is_done = false;
	memcpy(shelf->interface, batch->interface, sizeof(shelf->interface));
	shelf->format.interface = shelf->interface[0] ? shelf->interface : NULL;
	fastpkt_encoder_reset(&shelf->encoder);
	result = fastpkt_output_open(&shelf->output, shelf->path, error);
	/* The journal keeps writers away, and a reader is welcome to what is there so far. */
	if (!result)
		flock(shelf->output.fd, LOCK_UN);
	return result;
}

static int end_file(struct shelf *shelf)
{
	int result;

	close(shelf->output.fd);
	shelf->output.fd = -1;
	result = roll_back(shelf);
	fastpkt_files_retire(shelf->files, shelf->path[0] ? shelf->path : NULL, shelf->accounted);
	shelf->accounted = 0;
	return result;
}

static void account(struct shelf *shelf)
{
	const struct output *output = &shelf->output;
	uint64_t size = output->fd < 0 ? 0 : output_size(output);

	shelf->is_done |= fastpkt_files_grow(shelf->files, (int64_t)(size - shelf->accounted));
	shelf->accounted = size;
	if (output->fd >= 0 && output->stored - shelf->written_behind >= WRITE_BEHIND_BYTES) {
		sync_file_range(output->fd, (off_t)shelf->written_behind, 0, SYNC_FILE_RANGE_WRITE);
		shelf->written_behind = output->stored;
	}
}

static int append(struct shelf *shelf, const struct fastpkt_batch_info *batch,
		  const struct fastpkt_packet *packets, unsigned int count,
		  struct fastpkt_error *error)
{
	int result = shelf->output.fd < 0 ? begin_file(shelf, batch, error) : 0;
	unsigned int taken = 0;

	/* Another run may have another link type, which tcpdump does not take in one file. */
	shelf->is_done |= batch->run != shelf->run;
	while (!result && taken < count && !shelf->is_done) {
		result = fastpkt_encoder_record(&shelf->encoder, &packets[taken++], error);
		if (!result)
			taken += fastpkt_encoder_follow(&shelf->encoder, packets + taken,
							count - taken, shelf->files->file_bytes);
		shelf->is_done = output_size(&shelf->output) >= shelf->files->file_bytes;
	}
	if (result)
		return result;
	account(shelf);
	return (int)taken;
}

static int note_gap(struct shelf *shelf, const struct gap *gap, struct fastpkt_error *error)
{
	char line[160], stamp[STAMP_SIZE];
	int len = snprintf(line, sizeof(line), "%s\t%016" PRIx64 "\t%" PRIu64 "\t%" PRIu64 "\t%s\n",
			   stamp_of(clock_read(CLOCK_REALTIME) / NS_PER_US, stamp), gap->run,
			   gap->first, gap->count, gap->open_ended ? "died" : "dropped");
	struct stat status;
	int result = 0;

	if (shelf->log_fd < 0) {
		shelf->log_fd =
			openat(shelf->folder, LOG_NAME, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
		if (shelf->log_fd < 0 || fstat(shelf->log_fd, &status))
			return fail(shelf, last_error(), "open " LOG_NAME, error);
		/* Its user may have emptied it. */
		shelf->log_bytes = (uint64_t)status.st_size;
	}
	result = fastpkt_write_at(shelf->log_fd, line, (size_t)len, shelf->log_bytes);
	shelf->log_bytes += (uint64_t)len;
	return result ? fail(shelf, result, "write " LOG_NAME, error) : 0;
}

static int sync_data(struct shelf *shelf, struct checkpoint *next)
{
	bool has_new_names = shelf->log_fd >= 0;

	if (shelf->log_fd >= 0) {
		if (fdatasync(shelf->log_fd))
			return last_error();
		close(shelf->log_fd);
		shelf->log_fd = -1;
		next->log_bytes = shelf->log_bytes;
	}
	if (shelf->output.fd >= 0 && shelf->output.stored != next->file_bytes) {
		if (fdatasync(shelf->output.fd))
			return last_error();
		has_new_names |= !next->file_bytes;
		next->file_bytes = shelf->output.stored;
	}
	return has_new_names && fsync(shelf->folder) ? last_error() : 0;
}

static int commit(struct shelf *shelf, const struct progress *progress, struct fastpkt_error *error)
{
	struct checkpoint next = shelf->journal.durable;
	int result = fastpkt_output_flush(&shelf->output, error);

	if (result)
		return result;
	next.progress = *progress;
	result = sync_data(shelf, &next);
	if (!result && memcmp(&next, &shelf->journal.durable, sizeof(next)) != 0) {
		result = fastpkt_journal_write(&shelf->journal, &next);
		shelf->is_in_doubt = result;
	}
	account(shelf);
	if (!result && shelf->output.fd >= 0 && (shelf->is_done || clock_now() >= shelf->due_ns))
		result = end_file(shelf);
	return result ? fail(shelf, result, "make the packets durable", error) : 0;
}

static void close_shelf(struct shelf *shelf)
{
	if (shelf->is_in_doubt)
		fastpkt_files_retire(shelf->files, NULL, shelf->accounted);
	else if (shelf->output.fd >= 0)
		end_file(shelf);
	else
		roll_back(shelf);
	free_shelf(shelf);
}

const struct storage_calls fastpkt_file_calls = { open_shelf, append,	   note_gap,
						  commit,     close_shelf, fastpkt_files_close };
