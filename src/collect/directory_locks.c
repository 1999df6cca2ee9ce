/* SPDX-License-Identifier: MIT */
/*
 * The first release knows only flock(2) on the directory, so every collector takes that lock too.
 * NFS does not pass a directory's locks on to the server, but it does pass on those of a file.
 *
 * Locks are always released by a call. A hook's process has a copy of each descriptor for a moment,
 * so closing a descriptor would not be enough.
 */
#include "collect/directory_locks.h"
#include "base/clock.h"
#include "collect/id_hash.h"
#include "ship/folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* docs/stream-format.md specifies these offsets. */
#define MEMBER_BYTE 0
#define REGION_BYTES (UINT64_C(1) << 60)
#define FILES_REGION 4

/* A process that was just killed keeps its locks until its last write has returned. */
#define MEMBER_WAIT_NS (3 * NS_PER_S)
#define MEMBER_PAUSE_NS (10 * NS_PER_MS)

static uint64_t byte_of_kind(enum lock_kind kind, const char *id)
{
	return kind == LOCK_DELETING ? 1 : kind * REGION_BYTES + hash_of_id(id) % REGION_BYTES;
}

static uint64_t byte_of_file(const char *id, uint64_t us)
{
	return FILES_REGION * REGION_BYTES + (hash_of_id(id) + us) % REGION_BYTES;
}

static int set_lock(int fd, short type, uint64_t byte)
{
	struct flock lock = { .l_type = type, .l_start = (off_t)byte, .l_len = 1 };

	if (!fcntl(fd, F_OFD_SETLK, &lock))
		return 0;
	return errno == EACCES ? -EWOULDBLOCK : last_error();
}

static void release_all(int fd)
{
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
	close(fd);
}

static int fail_as_taken(const struct directory_locks *locks, struct fastpkt_error *error)
{
	return FAIL(
		error, -EBUSY,
		"another process is using the collector's directory '%.200s': give each its own. Collectors can share a directory only if all of them read from Kafka",
		locks->path);
}

/* Version 1 of the lock file is empty. A later version that locks differently will write to it. */
static int join(const struct directory_locks *locks, int fd, struct fastpkt_error *error)
{
	uint64_t deadline = clock_now() + MEMBER_WAIT_NS;
	struct stat status;
	int result;

	do
		result = set_lock(fd, locks->is_shared ? F_RDLCK : F_WRLCK, MEMBER_BYTE);
	while (result == -EWOULDBLOCK && !clock_pause(MEMBER_PAUSE_NS, deadline));
	if (result == -EWOULDBLOCK)
		return fail_as_taken(locks, error);
	if (result)
		return FAIL(error, result,
			    "cannot lock %.200s/" LOCK_FILE_NAME
			    ": %s. Use a file system that has locks",
			    locks->path, fastpkt_strerror(result));
	if (!fstat(fd, &status) && status.st_size)
		return FAIL(
			error, -EPROTONOSUPPORT,
			"%.200s/" LOCK_FILE_NAME
			" is not empty, so a later version or another program wrote it: use that version, or stop all collectors and delete the file",
			locks->path);
	return 0;
}

/* Returns the descriptor that is to hold the locks, or a negative errno. */
static int open_lock_file(const struct directory_locks *locks, int directory,
			  struct fastpkt_error *error)
{
	int flags = O_RDWR | O_NOFOLLOW | O_CLOEXEC | (locks->is_shared ? O_CREAT : 0);
	int fd = openat(directory, LOCK_FILE_NAME, flags, 0660), result;
	bool has_lock_file = fd >= 0;

	if (fd < 0 && errno == ENOENT && !locks->is_shared)
		fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0) {
		result = last_error();
		return FAIL(error, result,
			    "cannot open %.200s/" LOCK_FILE_NAME ": %s. Let this user write to it",
			    locks->path, fastpkt_strerror(result));
	}
	result = has_lock_file ? join(locks, fd, error) : 0;
	if (result) {
		release_all(fd);
		return result;
	}
	return fd;
}

/* The descriptor keeps its number, because other threads may be using it. */
static int renew_lock_file(struct directory_locks *locks, int directory,
			   struct fastpkt_error *error)
{
	int fd = open_lock_file(locks, directory, error), result;

	if (fd < 0)
		return fd;
	if (locks->fd < 0) {
		locks->fd = fd;
		return 0;
	}
	result = dup3(fd, locks->fd, O_CLOEXEC) < 0 ? last_error() : 0;
	close(fd);
	if (locks->is_shared)
		counter_add(&locks->generation, 1);
	return result;
}

static int claim_directory(struct directory_locks *locks, struct fastpkt_error *error)
{
	const char *what = "collector's directory";
	int directory = locks->is_shared ? fastpkt_folder_share(locks->path, what, error)
					 : fastpkt_folder_claim(locks->path, what, error);
	int result;

	if (directory < 0)
		return directory == -EBUSY ? fail_as_taken(locks, error) : directory;
	result = renew_lock_file(locks, directory, error);
	if (result) {
		close(directory);
		return result;
	}
	if (locks->directory >= 0)
		close(locks->directory);
	locks->directory = directory;
	return 0;
}

int fastpkt_locks_open(struct directory_locks *locks, struct fastpkt_error *error)
{
	locks->fd = locks->directory = -1;
	pthread_mutex_init(&locks->renewal, NULL);
	return claim_directory(locks, error);
}

void fastpkt_locks_close(struct directory_locks *locks)
{
	if (!locks->path)
		return;
	if (locks->fd >= 0)
		release_all(locks->fd);
	if (locks->directory >= 0)
		close(locks->directory);
	pthread_mutex_destroy(&locks->renewal);
}

static int check_lock_file(struct directory_locks *locks)
{
	int result;

	if (!locks->is_shared || fastpkt_folder_is_at(locks->fd, locks->directory, LOCK_FILE_NAME))
		return 0;
	result = renew_lock_file(locks, locks->directory, NULL);
	if (!result)
		fastpkt_notify(
			locks->notifier,
			"%.200s/" LOCK_FILE_NAME
			" was deleted or moved: it is made again. Leave it in place, because it keeps the collectors apart",
			locks->path);
	return result;
}

int fastpkt_locks_directory(struct directory_locks *locks)
{
	int result;

	pthread_mutex_lock(&locks->renewal);
	if (fastpkt_folder_is_at(locks->directory, AT_FDCWD, locks->path)) {
		result = check_lock_file(locks);
	} else {
		result = claim_directory(locks, NULL);
		if (!result)
			fastpkt_notify(
				locks->notifier,
				"the directory '%.200s' was deleted or moved: it is made again",
				locks->path);
	}
	if (!result) {
		result = fcntl(locks->directory, F_DUPFD_CLOEXEC, 0);
		result = result < 0 ? last_error() : result;
	}
	pthread_mutex_unlock(&locks->renewal);
	return result;
}

void fastpkt_locks_maintain(struct directory_locks *locks)
{
	int directory;

	if (!locks->is_shared || access(locks->path, F_OK))
		return;
	directory = fastpkt_locks_directory(locks);
	if (directory >= 0)
		close(directory);
}

int fastpkt_lock(const struct directory_locks *locks, enum lock_kind kind, const char *id)
{
	return locks->is_shared ? set_lock(locks->fd, F_WRLCK, byte_of_kind(kind, id)) : 0;
}

void fastpkt_unlock(const struct directory_locks *locks, enum lock_kind kind, const char *id)
{
	if (locks->is_shared)
		set_lock(locks->fd, F_UNLCK, byte_of_kind(kind, id));
}

int fastpkt_lock_file(const struct directory_locks *locks, const char *id, uint64_t us)
{
	return locks->is_shared ? set_lock(locks->fd, F_RDLCK, byte_of_file(id, us)) : 0;
}

void fastpkt_unlock_file(const struct directory_locks *locks, const char *id, uint64_t us)
{
	if (locks->is_shared)
		set_lock(locks->fd, F_UNLCK, byte_of_file(id, us));
}

int fastpkt_lock_file_for_hook(const struct directory_locks *locks, const char *id, uint64_t us)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/" LOCK_FILE_NAME, locks->path);
	fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		fd = open(locks->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || !set_lock(fd, F_RDLCK, byte_of_file(id, us)))
		return fd;
	close(fd);
	return -1;
}

void fastpkt_unlock_file_for_hook(int fd)
{
	if (fd >= 0)
		release_all(fd);
}

bool fastpkt_file_is_locked(const struct directory_locks *locks, const char *id, uint64_t us)
{
	struct flock lock = { .l_type = F_WRLCK,
			      .l_start = (off_t)byte_of_file(id, us),
			      .l_len = 1 };

	/* Where collectors depend on the locks, a question without an answer means yes. */
	return fcntl(locks->fd, F_OFD_GETLK, &lock) ? locks->is_shared : lock.l_type != F_UNLCK;
}
