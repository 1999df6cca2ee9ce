/* SPDX-License-Identifier: MIT */
#include "ship/folder.h"
#include "base/clock.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A process that was just killed keeps its lock until its last write has returned. */
#define LOCK_WAIT_NS (3 * NS_PER_S)
#define LOCK_PAUSE_NS (10 * NS_PER_MS)

static int make_durably(const char *path)
{
	char parent[PATH_MAX];
	int fd;

	if (mkdir(path, 0750))
		return errno == EEXIST ? 0 : last_error();
	/* The new name is in the parent, which need not be readable. */
	snprintf(parent, sizeof(parent), "%s/..", path);
	fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0) {
		fsync(fd);
		close(fd);
	}
	return 0;
}

static int lock_folder(const char *path, const char *what, int operation,
		       struct fastpkt_error *error)
{
	uint64_t deadline = clock_now() + LOCK_WAIT_NS;
	int result = make_durably(path);
	int fd = result ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (!result && (fd < 0 || faccessat(fd, ".", W_OK | X_OK, AT_EACCESS)))
		result = last_error();
	while (!result && flock(fd, operation | LOCK_NB))
		result = errno == EWOULDBLOCK ? clock_pause(LOCK_PAUSE_NS, deadline) : last_error();
	if (!result)
		return fd;
	if (fd >= 0)
		close(fd);
	if (result == -ETIMEDOUT || result == -EINTR)
		return FAIL(error, result == -EINTR ? result : -EBUSY,
			    "another process is using the %s '%.200s': give each its own", what,
			    path);
	return FAIL(
		error, result,
		"cannot use '%.200s' as the %s: %s. Name a folder that this user can write or make",
		path, what, fastpkt_strerror(result));
}

int fastpkt_folder_claim(const char *path, const char *what, struct fastpkt_error *error)
{
	return lock_folder(path, what, LOCK_EX, error);
}

int fastpkt_folder_share(const char *path, const char *what, struct fastpkt_error *error)
{
	return lock_folder(path, what, LOCK_SH, error);
}

bool fastpkt_folder_is_at(int folder, int parent, const char *path)
{
	struct stat opened, named;

	/* A path that this user may not search proves nothing. */
	if (fstatat(parent, path, &named, 0))
		return errno == EACCES;
	return !fstat(folder, &opened) && opened.st_dev == named.st_dev &&
	       opened.st_ino == named.st_ino;
}

FILE *fastpkt_stream_at(int folder, const char *name, bool writes)
{
	int fd = openat(folder, name,
			(writes ? O_WRONLY | O_CREAT | O_TRUNC : O_RDONLY) | O_CLOEXEC, 0666);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, writes ? "w" : "r");

	if (fd >= 0 && !stream)
		close(fd);
	return stream;
}

int fastpkt_write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = pwrite(fd, (const uint8_t *)bytes + done, size - done,
					 (off_t)(offset + done));

		if (written <= 0)
			return last_error();
		done += (size_t)written;
	}
	return 0;
}
