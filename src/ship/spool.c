/* SPDX-License-Identifier: MIT */
#include "ship/spool.h"
#include "base/crc32c.h"
#include "capture/file/named.h"
#include "ship/folder.h"
#include "ship/segment.h"
#include "ship/spool_inspect.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEGMENT_BYTES (16U << 20)
#define LEAST_SEGMENTS 8

/* Each batch also takes a little memory, which this bounds. */
#define LEAST_CHARGE 1024

/* Kept for empty batches, so that a full spool can still tell of runs that die. */
#define RESERVE_BYTES (UINT64_C(128) * LEAST_CHARGE)

static int is_segment(const struct dirent *entry)
{
	return strspn(entry->d_name, "0123456789abcdef") == SEGMENT_DIGITS &&
	       !strcmp(entry->d_name + SEGMENT_DIGITS, SEGMENT_ENDING);
}

static int by_name(const struct dirent **left, const struct dirent **right)
{
	return strcmp((*left)->d_name, (*right)->d_name);
}

static struct spool_place add_batch(struct spool *spool, struct segment *segment, uint32_t size)
{
	segment->size += size;
	segment->batches++;
	segment->charge += MAX(size, LEAST_CHARGE);
	spool->used += MAX(size, LEAST_CHARGE);
	return (struct spool_place){ segment, segment->size - size };
}

static void retire(struct spool *spool, struct segment *segment)
{
	char name[SEGMENT_NAME_SIZE];

	if (!segment->keep)
		unlinkat(spool->folder, segment_name(segment, name), 0);
	if (segment == spool->writing)
		segment_stop_writing(spool);
	if (segment == spool->reading)
		segment_stop_reading(spool);
	TAILQ_REMOVE(&spool->segments, segment, others);
	spool->used -= segment->charge;
	free(segment);
}

struct scan {
	const char *id;
	spool_visitor *visit;
	void *context;
	uint8_t *buffer;
};

/* Returns the size of the whole batch that starts there, or 0 if none does. */
static int read_header(int fd, uint64_t offset, uint64_t end, struct fastpkt_batch_info *info)
{
	uint8_t header[MAX_BATCH_HEADER];
	ssize_t got = pread(fd, header, sizeof(header), (off_t)offset);
	int size = got < FASTPKT_BATCH_PREFIX_SIZE ? 0 : fastpkt_batch_size(header, NULL);

	if (got < 0)
		return last_error();
	/* Batches are compressed only as they are sent, so a spool has none of a later version. */
	if (size == -EPROTONOSUPPORT || (size > 0 && header[AT_VERSION] > STREAM_VERSION))
		return -EPROTONOSUPPORT;
	return size > 0 && offset + (uint64_t)size <= end &&
			       fastpkt_batch_header(header, (size_t)MIN(got, size), info, NULL) > 0
		       ? size
		       : 0;
}

/* Whatever its version. The buffer has room for the largest batch. */
static bool is_sound(int fd, uint64_t offset, uint8_t *buffer)
{
	ssize_t got = pread(fd, buffer, FASTPKT_MAX_BATCH_SIZE, (off_t)offset);
	uint32_t size = got < FASTPKT_BATCH_PREFIX_SIZE ? 0 : load_le32(buffer + AT_SIZE);

	return size >= FASTPKT_BATCH_PREFIX_SIZE && size <= got &&
	       load_le32(buffer + AT_CHECKSUM) == fastpkt_crc32c(buffer + AT_SIZE, size - AT_SIZE);
}

static bool is_boundary(int fd, uint64_t offset, uint64_t end)
{
	char magic[AT_CHECKSUM];

	return offset == end || (pread(fd, magic, sizeof(magic), (off_t)offset) == sizeof(magic) &&
				 !memcmp(magic, STREAM_MAGIC, sizeof(magic)));
}

/* Damage costs the batch that it is in: the next one is found by its magic number. */
static uint64_t find_next_batch(int fd, uint64_t offset, uint64_t end)
{
	char bytes[4096];
	ssize_t got;

	for (; (got = pread(fd, bytes, sizeof(bytes), (off_t)offset)) >= AT_CHECKSUM;
	     offset += (uint64_t)got - (AT_CHECKSUM - 1)) {
		const char *magic = memmem(bytes, (size_t)got, STREAM_MAGIC, AT_CHECKSUM);

		if (magic)
			return offset + (uint64_t)(magic - bytes);
	}
	return end;
}

static int scan_batches(struct spool *spool, struct segment *segment, int fd, uint32_t end,
			const struct scan *scan, struct fastpkt_error *error)
{
	bool damaged = false;
	int result = 0;

	while (!result && segment->size < end) {
		struct fastpkt_batch_info info = { 0 };
		int size = read_header(fd, segment->size, end, &info);
		bool foreign = size > 0 && strcmp(info.id, scan->id) != 0;

		/* Reading every batch would delay the start, so only odd ones are checked now. */
		if ((foreign || size == -EPROTONOSUPPORT ||
		     (size > 0 && !is_boundary(fd, segment->size + (uint64_t)size, end))) &&
		    !is_sound(fd, segment->size, scan->buffer))
			size = 0;
		if (size && foreign && !segment->size)
			return FAIL(
				error, -EEXIST,
				"the spool '%.200s' holds packets of the id '%s': use that id until "
				"they are sent, or another folder",
				spool->path, info.id);
		if (size < 0 && (size != -EPROTONOSUPPORT || !segment->size))
			return FAIL(error, size, "cannot read the spool '%.200s': %s", spool->path,
				    size == -EPROTONOSUPPORT
					    ? "a later version wrote it, so use that"
					    : fastpkt_strerror(size));
		damaged |= size <= 0 || foreign;
		if (size <= 0 || foreign)
			segment->size = (uint32_t)find_next_batch(fd, segment->size + 1ULL, end);
		else
			result = scan->visit(scan->context, &info, (uint32_t)size,
					     add_batch(spool, segment, (uint32_t)size));
	}
	if (damaged)
		fastpkt_notify(
			spool->notifier,
			"a file in the spool has a torn or damaged batch, which will show as a gap");
	return result ? FAIL_NO_MEMORY(error) : 0;
}

static int scan_segment(struct spool *spool, const char *name, const struct scan *scan,
			struct fastpkt_error *error)
{
	struct segment *segment = calloc(1, sizeof(*segment));
	int fd = openat(spool->folder, name, O_RDONLY | O_CLOEXEC);
	struct stat status;
	int result;

	if (!segment || fd < 0 || fstat(fd, &status)) {
		result = last_error();
		fastpkt_error_set(
			error, result,
			"cannot read %s in the spool '%.200s': %s. Give its files to this user",
			name, spool->path, fastpkt_strerror(result));
		free(segment);
	} else {
		segment->number = strtoull(name, NULL, 16);
		spool->next_number = segment->number + 1;
		TAILQ_INSERT_TAIL(&spool->segments, segment, others);
		result = scan_batches(spool, segment, fd, (uint32_t)MIN(status.st_size, INT32_MAX),
				      scan, error);
		segment->keep = result;
		if (!segment->batches)
			retire(spool, segment);
	}
	if (fd >= 0)
		close(fd);
	return result;
}

int fastpkt_spool_open(struct spool *spool, const char *id, spool_visitor *visit, void *context,
		       const struct fastpkt_notifier *notifier, struct fastpkt_error *error)
{
	struct scan scan = { id, visit, context, NULL };
	struct dirent **entries = NULL;
	int count, result = fastpkt_folder_claim(spool->path, "spool", error);

	if (result < 0)
		return result;
	spool->folder = result;
	spool->notifier = notifier;
	TAILQ_INIT(&spool->segments);
	result = fastpkt_notes_open(&spool->notes, spool->folder);
	count = result ? 0 : scandirat(spool->folder, ".", &entries, is_segment, by_name);
	if (count < 0)
		result = last_error();
	if (result)
		return FAIL(
			error, result,
			"cannot use the spool '%.200s': %s. Give it to this user, with some free space",
			spool->path, fastpkt_strerror(result));
	scan.buffer = malloc(FASTPKT_MAX_BATCH_SIZE);
	if (!scan.buffer)
		result = FAIL_NO_MEMORY(error);
	for (int i = 0; i < count; i++) {
		if (!result)
			result = scan_segment(spool, entries[i]->d_name, &scan, error);
		free(entries[i]);
	}
	free(entries);
	free(scan.buffer);
	return result;
}

void fastpkt_spool_close(struct spool *spool)
{
	fastpkt_notes_close(&spool->notes);
	if (spool->folder >= 0)
		close(spool->folder);
}

static int start_writing(struct spool *spool)
{
	struct segment *segment = calloc(1, sizeof(*segment));
	char name[SEGMENT_NAME_SIZE];
	int result;

	if (!segment)
		return -ENOMEM;
	do {
		segment->number = spool->next_number++;
		spool->write_fd = openat(spool->folder, segment_name(segment, name),
					 O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	} while (spool->write_fd < 0 && errno == EEXIST);
	if (spool->write_fd < 0) {
		result = last_error();
		free(segment);
		return result;
	}
	TAILQ_INSERT_TAIL(&spool->segments, segment, others);
	spool->has_new_names = true;
	spool->writing = segment;
	return 0;
}

/* Returns -ESTALE, with the batch taken out again, if the next run would not find it there. */
static int write_batch(struct spool *spool, const uint8_t *batch, uint32_t size)
{
	const struct segment *segment = spool->writing;
	int result = fastpkt_write_at(spool->write_fd, batch, size, segment->size);
	char path[PATH_MAX], name[SEGMENT_NAME_SIZE];
	off_t end;

	snprintf(path, sizeof(path), "%s/%s", spool->path, segment_name(segment, name));
	if (!result && fastpkt_file_state(spool->write_fd, AT_FDCWD, path,
					  (uint64_t)segment->size + size) == FILE_INTACT)
		return 0;
	/* The batch is at the file's end, wherever another program has put that. */
	end = lseek(spool->write_fd, 0, SEEK_END) - (result ? 0 : (off_t)size);
	if (ftruncate(spool->write_fd, MIN(MAX(end, 0), (off_t)segment->size)))
		segment_stop_writing(spool);
	return result ? result : -ESTALE;
}

static int append_once(struct spool *spool, const uint8_t *batch, uint32_t size,
		       struct spool_place *place)
{
	int result = spool->writing ? 0 : start_writing(spool);
	struct segment *segment = spool->writing;

	if (!segment)
		return result;
	result = write_batch(spool, batch, size);
	if (!result) {
		*place = add_batch(spool, segment, size);
		segment->unsynced = true;
	} else if (!segment->batches) {
		retire(spool, segment);
	}
	return result;
}

int fastpkt_spool_append(struct spool *spool, const uint8_t *batch, uint32_t size,
			 struct spool_place *place)
{
	uint64_t reserve = load_le32(batch + AT_COUNT) ? RESERVE_BYTES : 0;
	int result;

	if (spool->used + MAX(size, LEAST_CHARGE) + reserve > spool->limit)
		return -EDQUOT;
	/* Room comes back only a file at a time. */
	if (spool->writing &&
	    spool->writing->charge >= MIN(SEGMENT_BYTES, spool->limit / LEAST_SEGMENTS))
		segment_stop_writing(spool);
	result = append_once(spool, batch, size, place);
	if (result != -ESTALE && result != -ENOENT)
		return result;
	fastpkt_spool_inspect(spool);
	result = append_once(spool, batch, size, place);
	return result == -ESTALE ? -ENOENT : result;
}

int fastpkt_spool_take_unsynced(struct spool *spool, struct spool_sync *pass)
{
	char name[SEGMENT_NAME_SIZE];
	struct segment *segment;
	int fd;

	if (!pass->end_number)
		pass->end_number = spool->next_number + 1;
	TAILQ_FOREACH(segment, &spool->segments, others)
	{
		if (!segment->unsynced || segment->number < pass->next_number ||
		    segment->number >= pass->end_number)
			continue;
		pass->next_number = segment->number + 1;
		segment->unsynced = false;
		fd = openat(spool->folder, segment_name(segment, name), O_RDONLY | O_CLOEXEC);
		if (fd >= 0)
			return fd;
	}
	if (spool->has_new_names && !pass->has_passed_folder) {
		pass->has_passed_folder = true;
		spool->has_new_names = false;
		return openat(spool->folder, ".", O_RDONLY | O_CLOEXEC);
	}
	fd = spool->notes.unsynced ? fcntl(spool->notes.run_fd, F_DUPFD_CLOEXEC, 0) : -1;
	spool->notes.unsynced = false;
	return fd;
}

int fastpkt_spool_load(struct spool *spool, struct spool_place place, uint8_t *batch, uint32_t size)
{
	char name[SEGMENT_NAME_SIZE];
	ssize_t got;

	if (spool->reading != place.segment) {
		int fd = openat(spool->folder, segment_name(place.segment, name),
				O_RDONLY | O_CLOEXEC);

		if (fd < 0)
			return last_error();
		if (spool->reading)
			close(spool->read_fd);
		spool->reading = place.segment;
		spool->read_fd = fd;
	}
	got = pread(spool->read_fd, batch, size, place.offset);
	if (got < 0)
		return last_error();
	return got == size && load_le32(batch + AT_SIZE) == size &&
			       fastpkt_message_check(&fastpkt_stream_framing, batch, NULL) > 0
		       ? 0
		       : -EBADMSG;
}

void fastpkt_spool_release(struct spool *spool, struct spool_place place, bool keep)
{
	place.segment->keep |= keep;
	if (!--place.segment->batches)
		retire(spool, place.segment);
}
