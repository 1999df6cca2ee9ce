/* SPDX-License-Identifier: MIT */
#include "collect/live/destination.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_FLAGS (O_WRONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY)
/* Linux lets anyone enlarge a pipe to this size, unless fs.pipe-max-size was lowered. */
#define LARGE_BUFFER_BYTES (1 << 20)

static int fail_to(const char *action, const struct destination *destination,
		   struct fastpkt_error *error)
{
	int code = last_error();

	return FAIL(error, code, "cannot %s %.200s for the live stream: %s", action,
		    destination->name, fastpkt_strerror(code));
}

/* Empties the file only once it is sure that no reader or recorder has it. */
static int claim_file(const struct destination *destination, struct fastpkt_error *error)
{
	if (flock(destination->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return FAIL(
			error, -EBUSY,
			"%.200s is being read, or written by another capture: choose another name",
			destination->name);
	return ftruncate(destination->fd, 0) ? fail_to("empty", destination, error) : 0;
}

static int examine(struct destination *destination, bool is_standard, struct fastpkt_error *error)
{
	struct stat status;

	if (fstat(destination->fd, &status))
		return fail_to("examine", destination, error);
	if ((fcntl(destination->fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return FAIL(error, -EBADF,
			    "standard output is not open for writing: send it to a pipe or a file");
	if (isatty(destination->fd))
		return FAIL(error, -EINVAL,
			    "%.200s is a terminal: send the live stream to a pipe or a file",
			    destination->name);
	if (!S_ISREG(status.st_mode)) {
		destination->kind =
			S_ISSOCK(status.st_mode) ? DESTINATION_SOCKET : DESTINATION_PIPE;
		return 0;
	}
	destination->kind = DESTINATION_FILE;
	return is_standard ? 0 : claim_file(destination, error);
}

int fastpkt_destination_open(struct destination *destination, const char *path,
			     struct fastpkt_error *error)
{
	bool is_standard = !strcmp(path, "-");
	struct stat status;

	*destination = (struct destination){ .name = strdup(is_standard ? "standard output" : path),
					     .fd = -1 };
	if (!destination->name)
		return FAIL_NO_MEMORY(error);
	if (!is_standard && !stat(path, &status) && S_ISFIFO(status.st_mode)) {
		destination->kind = DESTINATION_FIFO;
		destination->fd = open(path, OPEN_FLAGS);
		return destination->fd >= 0 || errno == ENXIO ? 0
							      : fail_to("open", destination, error);
	}
	destination->fd = is_standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
				      : open(path, OPEN_FLAGS | O_CREAT, 0666);
	return destination->fd < 0 ? fail_to("open", destination, error)
				   : examine(destination, is_standard, error);
}

bool fastpkt_destination_reopen(struct destination *destination)
{
	struct stat status;

	if (destination->kind != DESTINATION_FIFO)
		return false;
	destination->fd = open(destination->name, OPEN_FLAGS);
	if (destination->fd >= 0 && (fstat(destination->fd, &status) || !S_ISFIFO(status.st_mode)))
		fastpkt_destination_close(destination);
	return destination->fd >= 0;
}

/*
 * Other processes share the flags of standard output, so it cannot be made non-blocking. But a pipe
 * that has any room takes PIPE_BUF bytes without waiting.
 */
static ssize_t write_to_pipe(int fd, const uint8_t *bytes, size_t size)
{
	struct pollfd writable = { fd, POLLOUT, 0 };

	return poll(&writable, 1, 0) > 0 ? write(fd, bytes, MIN(size, PIPE_BUF)) : 0;
}

ssize_t fastpkt_destination_write(struct destination *destination, const uint8_t *bytes,
				  size_t size)
{
	ssize_t written;

	if (destination->kind == DESTINATION_PIPE)
		written = write_to_pipe(destination->fd, bytes, size);
	else if (destination->kind == DESTINATION_SOCKET)
		written = send(destination->fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
	else
		written = write(destination->fd, bytes, size);
	if (written >= 0)
		return written;
	return errno == EAGAIN || errno == EINTR ? 0 : last_error();
}

void fastpkt_destination_make_room(struct destination *destination)
{
	int size = LARGE_BUFFER_BYTES;

	if (destination->kind == DESTINATION_SOCKET) {
		size = INT_MAX / 2; /* The kernel lowers this to its limit. */
		setsockopt(destination->fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
		return;
	}
	if (fcntl(destination->fd, F_GETPIPE_SZ) >= size)
		size += fcntl(destination->fd, F_GETPIPE_SZ);
	fcntl(destination->fd, F_SETPIPE_SZ, size);
}

void fastpkt_destination_take_back(struct destination *destination, size_t size)
{
	off_t end = lseek(destination->fd, 0, SEEK_CUR) - (off_t)size;

	if (destination->kind == DESTINATION_FILE && size && end >= 0 &&
	    !ftruncate(destination->fd, end))
		lseek(destination->fd, end, SEEK_SET);
}

void fastpkt_destination_close(struct destination *destination)
{
	if (destination->fd >= 0)
		close(destination->fd);
	destination->fd = -1;
}

void fastpkt_destination_release(struct destination *destination)
{
	fastpkt_destination_close(destination);
	free(destination->name);
}
