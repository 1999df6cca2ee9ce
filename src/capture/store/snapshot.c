/* SPDX-License-Identifier: MIT */
#include "snapshot.h"
#include "base/clock.h"
#include "capture/file/names.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Reads start small, because many files are opened only for their first packet. */
#define FIRST_READ_BYTES ((size_t)2 * GUARD_BYTES)
#define LARGEST_READ_BYTES ((size_t)64 << 10)

#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

static int open_any_form(char path[PATH_MAX], bool *is_successor)
{
	char *end = path + strlen(path);
	int fd = open(path, OPEN_FLAGS);
	const char *ending;

	for (size_t i = 0; fd < 0 && errno == ENOENT && (ending = fastpkt_compression_ending(i));
	     i++) {
		snprintf(end, PATH_MAX - (size_t)(end - path), "%s", ending);
		fd = open(path, OPEN_FLAGS);
		*is_successor = true;
	}
	if (fd >= 0)
		return fd;
	*end = '\0';
	return last_error();
}

static int fail_to_read(const char *path, int code, struct fastpkt_error *error)
{
	if (code == -ENOENT)
		return FAIL(error, -ESTALE,
			    "%s is gone: it was deleted or moved before the search could read it",
			    path);
	return FAIL(error, code, "cannot read %s: %s", path, fastpkt_strerror(code));
}

int fastpkt_snapshot_fail_as_replaced(const struct snapshot *snapshot, struct fastpkt_error *error)
{
	return FAIL(error, -ESTALE,
		    "%s was overwritten or truncated before the search had read it: a ring with "
		    "more files keeps its packets for longer",
		    snapshot->path);
}

int fastpkt_snapshot_open(struct snapshot *snapshot, const struct stored_file *file,
			  uint64_t *bytes_read, struct fastpkt_error *error)
{
	char path[PATH_MAX];
	struct stat status;

	*snapshot = (struct snapshot){ .keeps_descriptor = true, .read_size = FIRST_READ_BYTES };
	snapshot->bytes_read = bytes_read;
	fastpkt_folder_path(file->folder, file->name, path);
	snapshot->fd = open_any_form(path, &snapshot->is_successor);
	if (snapshot->fd < 0)
		return fail_to_read(path, snapshot->fd, error);
	snapshot->path = strdup(path);
	if (!snapshot->path)
		return FAIL_NO_MEMORY(error);
	if (fstat(snapshot->fd, &status) || !S_ISREG(status.st_mode))
		return fastpkt_snapshot_fail_as_replaced(snapshot, error);
	snapshot->device = status.st_dev;
	snapshot->identity = identity_of(&status);
	snapshot->size = snapshot->is_successor ? snapshot->identity.size : file->identity.size;
	return 0;
}

/* A ring empties a file before it writes to it, so what was read before this check is sound. */
static bool is_same_file(const struct snapshot *snapshot)
{
	uint8_t head[GUARD_BYTES];

	return !snapshot->has_guard ||
	       (pread(snapshot->fd, head, sizeof(head), 0) == sizeof(head) &&
		!memcmp(head, snapshot->guard, sizeof(head)));
}

static void drop_descriptor(struct snapshot *snapshot)
{
	if (snapshot->fd >= 0)
		close(snapshot->fd);
	snapshot->fd = -1;
}

static ssize_t fetch(void *context, uint8_t *to, size_t room, struct fastpkt_error *error)
{
	struct snapshot *snapshot = context;
	uint64_t left = subtract_or_zero(snapshot->size, snapshot->position);
	size_t size = (size_t)MIN(MIN(room, snapshot->read_size), left);
	ssize_t got;

	if (!size)
		return 0;
	if (snapshot->fd < 0)
		snapshot->fd = open(snapshot->path, OPEN_FLAGS);
	got = snapshot->fd < 0 ? -1 : pread(snapshot->fd, to, size, (off_t)snapshot->position);
	if (got < 0)
		return fail_to_read(snapshot->path, last_error(), error);
	if (!got || !is_same_file(snapshot))
		return fastpkt_snapshot_fail_as_replaced(snapshot, error);
	if (!snapshot->position && (size_t)got == FIRST_READ_BYTES) {
		memcpy(snapshot->guard, to, GUARD_BYTES);
		snapshot->has_guard = true;
	}
	if (!snapshot->keeps_descriptor)
		drop_descriptor(snapshot);
	snapshot->position += (uint64_t)got;
	snapshot->read_size = MIN(2 * snapshot->read_size, LARGEST_READ_BYTES);
	*snapshot->bytes_read += (uint64_t)got;
	return got;
}

int fastpkt_snapshot_start_reader(struct snapshot *snapshot, struct fastpkt_reader **reader,
				  struct fastpkt_error *error)
{
	const struct byte_source source = { fetch, snapshot };

	return fastpkt_reader_open_source(&source, snapshot->path, reader, error);
}

void fastpkt_snapshot_seek(struct snapshot *snapshot, struct fastpkt_reader *reader,
			   uint64_t offset)
{
	fastpkt_input_restart(&reader->input, offset);
	snapshot->position = offset;
}

bool fastpkt_snapshot_has_changed(const struct snapshot *snapshot, const struct stored_file *file)
{
	struct identity now;
	struct stat status;

	if (snapshot->is_successor || stat(snapshot->path, &status))
		return true;
	now = identity_of(&status);
	return !identities_match(&now, &file->identity);
}

/* Trying the lock instead would, for that moment, make a recorder's own attempt fail. */
bool fastpkt_is_locked_for_writing(dev_t device, uint64_t inode)
{
	FILE *locks = fopen("/proc/locks", "re");
	char line[160], file[64];
	bool is_locked = false;

	if (!locks)
		return false;
	snprintf(file, sizeof(file), " %02x:%02x:%" PRIu64 " ", major(device), minor(device),
		 inode);
	while (!is_locked && fgets(line, sizeof(line), locks))
		is_locked =
			strstr(line, " FLOCK ") && strstr(line, " WRITE ") && strstr(line, file);
	fclose(locks);
	return is_locked;
}

bool fastpkt_snapshot_is_being_written(const struct snapshot *snapshot,
				       const struct stored_file *file)
{
	return !snapshot->is_successor &&
	       (fastpkt_is_locked_for_writing(snapshot->device, snapshot->identity.inode) ||
		fastpkt_snapshot_has_changed(snapshot, file));
}

void fastpkt_snapshot_close(struct snapshot *snapshot)
{
	drop_descriptor(snapshot);
	free(snapshot->path);
	snapshot->path = NULL;
}
