/* SPDX-License-Identifier: MIT */
#include "index.h"
#include "base/clock.h"
#include "base/crc32c.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/*
 * This is "FIX2", whose digit is the format's version. Raise it with any change to struct record or
 * to the structs in it. A host of the other byte order sees another number too.
 */
#define RECORD_MAGIC 0x32584946U

/* The index is rewritten once it has this many more useless records than useful ones. */
#define SPARE_RECORDS 64U

/* A collector looks for useless records each time that the index has grown by this much. */
#define REVIEW_BYTES (UINT64_C(256) << 10)

/* A file's times move in steps, so they may not show a change that closely follows another. */
#define SETTLING_NS (20 * NS_PER_MS)

struct record {
	uint32_t checksum; /* of all that follows */
	uint32_t magic;
	uint32_t size;
	uint32_t is_from_writer;
	struct identity identity;
	struct summary summary;
	/* The segments, and then the file's name with its terminator. */
	uint8_t rest[MAX_SEGMENTS * sizeof(struct segment) + NAME_MAX + 1];
};

#define RECORD_HEAD offsetof(struct record, rest)

_Static_assert(RECORD_HEAD == 168 && sizeof(struct segment) == 48,
	       "a new layout needs a new RECORD_MAGIC");

static size_t segments_size(const struct summary *summary)
{
	return summary->segment_count * sizeof(struct segment);
}

static const char *name_of(const struct record *record)
{
	return (const char *)record->rest + segments_size(&record->summary);
}

static uint32_t checksum_of(const struct record *record)
{
	return fastpkt_crc32c((const uint8_t *)record + sizeof(record->checksum),
			      record->size - sizeof(record->checksum));
}

static bool read_record(FILE *index, struct record *record)
{
	const struct summary *summary = &record->summary;

	return fread(record, RECORD_HEAD, 1, index) && record->magic == RECORD_MAGIC &&
	       summary->evidence <= EVIDENCE_WHOLE && summary->segment_count <= MAX_SEGMENTS &&
	       record->size > RECORD_HEAD + segments_size(summary) &&
	       record->size <= RECORD_HEAD + segments_size(summary) + NAME_MAX + 1 &&
	       fread(record->rest, record->size - RECORD_HEAD, 1, index) &&
	       !record->rest[record->size - RECORD_HEAD - 1] &&
	       record->checksum == checksum_of(record);
}

/* Where one of a folder's two indexes lies, as openat(2) takes it. */
struct place {
	int directory;
	const char *path; /* NULL if there is no such place */
	bool is_cache;
};

/*
 * The folder's owner may have put a link in its place since it was listed. Root would then create a
 * file in a directory of that user's choice, and give it to that user.
 */
static struct place open_place(const struct folder *folder, bool cached)
{
	struct stat status;
	int fd;

	if (cached)
		return (struct place){ AT_FDCWD, folder->cache_path, true };
	fd = open(*folder->path ? folder->path : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) || status.st_dev != folder->device ||
	    status.st_ino != folder->inode || status.st_uid != folder->owner)
		return (struct place){ .directory = fd };
	return (struct place){ .directory = fd, .path = INDEX_NAME };
}

static void close_place(struct place place)
{
	if (place.directory >= 0)
		close(place.directory);
}

/* A stranger's index could hide packets, and a link could lead root's writes to any file. */
static int open_index(const struct folder *folder, struct place place, int flags)
{
	struct stat status;
	int fd;

	if (!place.path)
		return -ENOTDIR;
	fd = openat(place.directory, place.path,
		    flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return last_error();
	if (!fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
	    (!status.st_uid || status.st_uid == geteuid() || status.st_uid == folder->owner))
		return fd;
	close(fd);
	return -EPERM;
}

static FILE *read_index(const struct folder *folder, bool cached)
{
	struct place place = open_place(folder, cached);
	int fd = open_index(folder, place, O_RDONLY);
	FILE *index = fd < 0 ? NULL : fdopen(fd, "r");

	close_place(place);
	if (fd >= 0 && !index)
		close(fd);
	return index;
}

/* What root makes in a folder goes to the folder's owner, whose collector appends to it. */
static int create_file(const struct folder *folder, struct place place, const char *path)
{
	int fd = openat(place.directory, path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC,
			0644);

	if (fd < 0)
		return last_error();
	if (place.is_cache || geteuid() || !folder->owner ||
	    !fchown(fd, folder->owner, folder->group))
		return fd;
	close(fd);
	unlinkat(place.directory, path, 0);
	return -EPERM;
}

static bool describes(const struct record *record, const struct stored_file *file)
{
	const struct identity *then = &record->identity, *now = &file->identity;

	/* A compressor gives its finished copy the time of the original. */
	if (strcmp(name_of(record), file->name) != 0)
		return record->is_from_writer && record->summary.evidence == EVIDENCE_WHOLE &&
		       then->modified_ns == now->modified_ns;
	if (record->summary.evidence == EVIDENCE_PREFIX)
		return then->inode == now->inode && then->size <= now->size;
	return identities_match(then, now);
}

/* Later records replace earlier ones, unless they know less. */
static void apply(struct folder *folder, const struct record *record, uint64_t offset, bool cached)
{
	const char *name = name_of(record);

	for (size_t i = fastpkt_folder_find(folder, name);
	     fastpkt_folder_has_stem_at(folder, i, name); i++) {
		struct stored_file *file = folder_file(folder, i);

		if (describes(record, file) && record->summary.evidence >= file->summary.evidence) {
			file->summary = record->summary;
			file->index_offset = offset;
			file->is_in_cache = cached;
		}
	}
}

/* A collector's record is of use to a compressed copy that is not finished yet. */
static bool is_useful(const struct folder *folder, const struct record *record, uint64_t offset,
		      bool cached)
{
	const char *name = name_of(record);

	for (size_t i = fastpkt_folder_find(folder, name);
	     fastpkt_folder_has_stem_at(folder, i, name); i++) {
		const struct stored_file *file = folder_file(folder, i);

		if ((file->index_offset == offset && file->is_in_cache == cached) ||
		    (record->is_from_writer && record->summary.evidence == EVIDENCE_WHOLE))
			return true;
	}
	return false;
}

/* A record that another process appends meanwhile may be lost, and is then made again. */
static bool rewrite(const struct folder *folder, FILE *index, struct place place)
{
	char draft[PATH_MAX + sizeof(".ffffffffffffffff")];
	struct record record;
	bool is_done = true;
	int fd;

	snprintf(draft, sizeof(draft), "%s.%" PRIx64, place.path, clock_now());
	fd = create_file(folder, place, draft);
	if (fd < 0)
		return false;
	rewind(index);
	for (uint64_t at = 0; is_done && read_record(index, &record); at += record.size)
		if (is_useful(folder, &record, at, place.is_cache))
			is_done = write(fd, &record, record.size) == (ssize_t)record.size;
	is_done = !close(fd) && is_done &&
		  !renameat(place.directory, draft, place.directory, place.path);
	if (!is_done)
		unlinkat(place.directory, draft, 0);
	return is_done;
}

/* Returns whether it has rewritten the index, which moves the records. */
static bool load(struct folder *folder, bool cached, bool tidies)
{
	FILE *index = read_index(folder, cached);
	uint64_t offset = 0, records = 0;
	struct record record;
	struct stat status;
	bool is_untidy, is_rewritten = false;

	if (!index)
		return false;
	for (; read_record(index, &record); offset += record.size, records++)
		apply(folder, &record, offset, cached);
	is_untidy = records > 2 * folder->files.count + SPARE_RECORDS ||
		    (!fstat(fileno(index), &status) && (uint64_t)status.st_size > offset);
	if (is_untidy && tidies) {
		struct place place = open_place(folder, cached);

		is_rewritten = place.path && rewrite(folder, index, place);
		close_place(place);
	}
	fclose(index);
	return is_rewritten;
}

/* The folder's owner would neither trust another user's index nor be able to add to it. */
static bool may_write_into(const struct folder *folder)
{
	return !geteuid() || geteuid() == folder->owner;
}

void fastpkt_index_load(struct folder *folder)
{
	if (load(folder, false, folder->is_listed && may_write_into(folder)))
		load(folder, false, false);
	if (load(folder, true, folder->is_listed))
		load(folder, true, false);
}

bool fastpkt_index_fetch(const struct stored_file *file, struct outline *outline)
{
	FILE *index = file->index_offset == NOT_INDEXED
			      ? NULL
			      : read_index(file->folder, file->is_in_cache);
	struct record record;
	bool is_found;

	if (!index)
		return false;
	is_found = !fseeko(index, (off_t)file->index_offset, SEEK_SET) &&
		   read_record(index, &record) && record.summary.segment_count &&
		   fastpkt_folder_has_stem_at(file->folder,
					      (size_t)(file - folder_file(file->folder, 0)),
					      name_of(&record)) &&
		   describes(&record, file);
	fclose(index);
	if (!is_found)
		return false;
	outline->summary = record.summary;
	memcpy(outline->segments, record.rest, segments_size(&record.summary));
	return true;
}

static void make_record(struct record *record, const char *name, const struct identity *identity,
			const struct outline *outline, bool is_from_writer)
{
	uint8_t *at = mempcpy(record->rest, outline->segments, segments_size(&outline->summary));

	at = mempcpy(at, name, strnlen(name, NAME_MAX));
	*at++ = '\0';
	record->magic = RECORD_MAGIC;
	record->size = (uint32_t)(at - (uint8_t *)record);
	record->is_from_writer = is_from_writer;
	record->identity = *identity;
	record->summary = outline->summary;
	record->checksum = checksum_of(record);
}

static void make_cache_folders(const char *cache_path)
{
	char path[PATH_MAX];

	for (const char *at = cache_path + 1; (at = strchr(at, '/')); at++) {
		snprintf(path, sizeof(path), "%.*s", (int)(at - cache_path), cache_path);
		mkdir(path, 0700);
	}
}

/* Returns the record's offset, or NOT_INDEXED. */
static uint64_t append(const struct folder *folder, const struct record *record, bool cached)
{
	struct place place = open_place(folder, cached);
	int fd = open_index(folder, place, O_WRONLY | O_APPEND);
	off_t end = -1;

	if (fd == -ENOENT && place.path && cached)
		make_cache_folders(place.path);
	if (fd == -ENOENT && place.path)
		fd = create_file(folder, place, place.path);
	close_place(place);
	if (fd < 0)
		return NOT_INDEXED;
	if (write(fd, record, record->size) == (ssize_t)record->size)
		end = lseek(fd, 0, SEEK_CUR);
	close(fd);
	return end < 0 ? NOT_INDEXED : (uint64_t)end - record->size;
}

void fastpkt_index_save(struct stored_file *file, const struct outline *outline, uint64_t read_ns)
{
	const struct folder *folder = file->folder;
	struct record record;

	file->index_offset = NOT_INDEXED;
	if (!folder->keeps_index ||
	    subtract_or_zero(read_ns, file->identity.changed_ns) < SETTLING_NS)
		return;
	make_record(&record, file->name, &file->identity, outline, false);
	file->is_in_cache = false;
	if (may_write_into(folder))
		file->index_offset = append(folder, &record, false);
	if (file->index_offset != NOT_INDEXED || !folder->cache_path)
		return;
	file->is_in_cache = true;
	file->index_offset = append(folder, &record, true);
}

void fastpkt_index_save_own(const char *folder_path, const char *name, int fd, uint64_t size,
			    const struct outline *outline)
{
	struct identity identity;
	struct folder folder;
	struct record record;
	struct stat status;
	uint64_t offset;

	if (!fastpkt_folder_init(&folder, folder_path) && !fstat(fd, &status) &&
	    (uint64_t)status.st_size == size) {
		identity = identity_of(&status);
		make_record(&record, name, &identity, outline, true);
		offset = append(&folder, &record, false);
		if (offset != NOT_INDEXED && offset % REVIEW_BYTES + record.size >= REVIEW_BYTES &&
		    !fastpkt_folder_list(&folder, NULL))
			load(&folder, false, true);
	}
	fastpkt_folder_free(&folder);
}
