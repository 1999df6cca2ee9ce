/* SPDX-License-Identifier: MIT */
#include "file_identity.h"

#include <fastpkt/reader.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DIRECTORY_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

/* Returns the directory that holds the path's last part, or -1 with errno. */
static int open_parent(const char *path, size_t trusted, const char **name)
{
	const char *slash = strrchr(path, '/');
	size_t length = MIN(trusted, slash ? (size_t)(slash - path) + 1 : 0);
	char part[PATH_MAX];
	int directory;

	snprintf(part, sizeof(part), "%.*s.", (int)length, path);
	directory = open(part, DIRECTORY_FLAGS);
	for (*name = path + length; directory >= 0 && (slash = strchr(*name, '/'));
	     *name = slash + 1) {
		int parent = directory;

		if (slash == *name)
			continue;
		snprintf(part, sizeof(part), "%.*s", (int)(slash - *name), *name);
		directory = openat(parent, part, DIRECTORY_FLAGS | O_NOFOLLOW);
		close(parent);
	}
	return directory;
}

static uint64_t ns_of(struct statx_timestamp time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + time.tv_nsec;
}

static bool read_at(int directory, const char *name, struct file_identity *identity)
{
	struct statx status;

	if (statx(directory, name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &status) ||
	    !S_ISREG(status.stx_mode))
		return false;
	*identity = (struct file_identity){
		.inode = status.stx_ino,
		.born_ns = status.stx_mask & STATX_BTIME ? ns_of(status.stx_btime) : 0,
		.size = status.stx_size,
		.modified_ns = ns_of(status.stx_mtime),
	};
	return true;
}

bool fastpkt_identity_read(const char *path, size_t trusted, struct file_identity *identity)
{
	const char *name;
	int directory;
	bool found;

	if (trusted == TRUST_ALL_LINKS)
		return read_at(AT_FDCWD, path, identity);
	directory = open_parent(path, trusted, &name);
	if (directory < 0)
		return false;
	found = read_at(directory, name, identity);
	close(directory);
	return found;
}

int fastpkt_identity_unlink(const char *path, size_t trusted, const struct file_identity *identity,
			    int *pin)
{
	const char *name = path;
	int directory = trusted == TRUST_ALL_LINKS ? AT_FDCWD : open_parent(path, trusted, &name);
	struct file_identity found;
	int code = 0;

	if (pin)
		*pin = -1;
	if (directory == -1)
		return errno == ENOENT || errno == ENOTDIR ? 0 : last_error();
	if (read_at(directory, name, &found) && is_same_file(&found, identity)) {
		if (pin)
			*pin = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		code = unlinkat(directory, name, 0) ? last_error() : 0;
	}
	if (directory >= 0)
		close(directory);
	return code;
}

static uint64_t read_first_packet(int fd)
{
	char link[sizeof("/proc/self/fd/-2147483648")];
	struct fastpkt_reader *reader;
	struct fastpkt_packet packet;
	int code;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (fastpkt_reader_open(link, &reader, NULL))
		return UNKNOWN_PACKET;
	do
		code = fastpkt_reader_next(reader, &packet, NULL);
	while (code > 0 && !packet.data);
	fastpkt_reader_close(reader);
	return code > 0 ? packet_mark(packet.time_ns) : NO_PACKET;
}

uint64_t fastpkt_identity_first_packet(const char *path, size_t trusted)
{
	const char *name;
	int directory = open_parent(path, trusted, &name), fd;
	uint64_t mark = UNKNOWN_PACKET;
	struct stat status;

	if (directory < 0)
		return mark;
	fd = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	close(directory);
	if (fd < 0)
		return mark;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		mark = status.st_size ? read_first_packet(fd) : NO_PACKET;
	close(fd);
	return mark;
}
