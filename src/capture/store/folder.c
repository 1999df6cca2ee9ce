/* SPDX-License-Identifier: MIT */
#include "folder.h"
#include "capture/file/names.h"
#include "file_time.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

size_t fastpkt_stem_length(const char *name)
{
	const char *dot = strrchr(name, '.'), *ending;

	for (size_t i = 0; dot && (ending = fastpkt_compression_ending(i)); i++)
		if (dot[1] == ending[1] && !strcmp(dot, ending))
			return (size_t)(dot - name);
	return strlen(name);
}

/* Numbers count by their value, so a ring's files sort in the order of their slots. */
static int compare_stems(const char *left, const char *right)
{
	char a[NAME_MAX + 1], b[NAME_MAX + 1];

	*(char *)mempcpy(a, left, MIN(fastpkt_stem_length(left), NAME_MAX)) = '\0';
	*(char *)mempcpy(b, right, MIN(fastpkt_stem_length(right), NAME_MAX)) = '\0';
	return strverscmp(a, b);
}

static int by_name(const void *left, const void *right)
{
	const char *a = *(const char *const *)left, *b = *(const char *const *)right;

	return compare_stems(a, b) ?: strcmp(a, b);
}

size_t fastpkt_folder_find(const struct folder *folder, const char *name)
{
	size_t low = 0, high = folder->files.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_stems(folder_file(folder, middle)->name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool fastpkt_folder_has_stem_at(const struct folder *folder, size_t index, const char *name)
{
	return index < folder->files.count &&
	       !compare_stems(folder_file(folder, index)->name, name);
}

const char *fastpkt_folder_path(const struct folder *folder, const char *name, char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s%s", folder->path, name);
	return path;
}

bool fastpkt_is_hosts_file(const struct stored_file *file)
{
	return file->role == ROLE_CAPTURE && file->summary.packets && file->has_collectors_name;
}

struct stored_file *fastpkt_folder_neighbour(const struct stored_file *file, int step)
{
	const struct folder *folder = file->folder;

	for (size_t i = (size_t)(file - folder_file(folder, 0) + step); i < folder->files.count;
	     i += (size_t)step)
		if (fastpkt_is_hosts_file(folder_file(folder, i)))
			return folder_file(folder, i);
	return NULL;
}

int fastpkt_folder_init(struct folder *folder, const char *path)
{
	size_t length = strlen(path);
	struct stat status;

	*folder = (struct folder){ 0 };
	if (length + NAME_MAX + sizeof("/.zst") > PATH_MAX)
		return -ENAMETOOLONG;
	if (asprintf(&folder->path, "%s%s", path, !length || path[length - 1] == '/' ? "" : "/") <
	    0) {
		folder->path = NULL;
		return -ENOMEM;
	}
	if (stat(length ? path : ".", &status))
		return length ? last_error() : 0;
	folder->device = status.st_dev;
	folder->inode = status.st_ino;
	folder->owner = status.st_uid;
	folder->group = status.st_gid;
	return 0;
}

int fastpkt_folder_add(struct folder *folder, const char *name, const struct stat *status)
{
	struct stored_file file = {
		.name = strdup(name),
		.folder = folder,
		.device = status->st_dev,
		.identity = identity_of(status),
		.summary.period = ANY_TIME,
		.index_offset = NOT_INDEXED,
		.is_stream = !S_ISREG(status->st_mode),
		.has_collectors_name = capture_file_time(name) != 0,
	};

	if (file.name && ARRAY_APPEND(&folder->files, file))
		return 0;
	free(file.name);
	return -ENOMEM;
}

static int append_copy(struct array *names, const char *name)
{
	char *copy = strdup(name);

	if (copy && ARRAY_APPEND(names, copy))
		return 0;
	free(copy);
	return -ENOMEM;
}

static int read_names(DIR *listing, struct array *names)
{
	const struct dirent *entry;

	rewinddir(listing);
	for (errno = 0; (entry = readdir(listing)); errno = 0)
		if (entry->d_name[0] != '.' && append_copy(names, entry->d_name))
			return -ENOMEM;
	return -errno;
}

/* A compressor deletes a file only when its copy is whole. That copy may be newer than the list. */
static int add_successor(struct folder *folder, int fd, const char *gone)
{
	char name[NAME_MAX + sizeof(".zst")];
	const char *ending;
	struct stat status;

	for (size_t i = 0; (ending = fastpkt_compression_ending(i)); i++) {
		snprintf(name, sizeof(name), "%s%s", gone, ending);
		if (!fstatat(fd, name, &status, 0) && S_ISREG(status.st_mode))
			return fastpkt_folder_add(folder, name, &status);
	}
	return 0;
}

static int add_entry(struct folder *folder, int fd, const char *name, struct array *subfolders)
{
	size_t count = folder->files.count;
	struct stat status;

	if (count && !strcmp(folder_file(folder, count - 1)->name, name))
		return 0;
	if (fstatat(fd, name, &status, 0)) {
		if (errno == ENOENT && fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW))
			return add_successor(folder, fd, name);
		/* What cannot be examined may be a capture, so the search has to try it and tell.
		 */
		status = (struct stat){ .st_mode = S_IFREG, .st_size = 1 };
	}
	if (S_ISDIR(status.st_mode))
		return subfolders ? append_copy(subfolders, name) : 0;
	return S_ISREG(status.st_mode) ? fastpkt_folder_add(folder, name, &status) : 0;
}

/* One pass can miss both names of a file that is compressed meanwhile. Two passes cannot. */
int fastpkt_folder_list(struct folder *folder, struct array *subfolders)
{
	DIR *listing = opendir(*folder->path ? folder->path : ".");
	struct array names = { 0 };
	char **name;
	int result;

	if (!listing)
		return last_error();
	result = read_names(listing, &names);
	if (!result)
		result = read_names(listing, &names);
	if (names.count)
		qsort(names.items, names.count, sizeof(*name), by_name);
	ARRAY_FOR_EACH(name, &names)
		if (!result && (!name_index || strcmp(name[-1], *name) != 0))
			result = add_entry(folder, dirfd(listing), *name, subfolders);
	ARRAY_FOR_EACH(name, &names)
		free(*name);
	free(names.items);
	closedir(listing);
	folder->is_listed = !result;
	return result;
}

void fastpkt_folder_free(struct folder *folder)
{
	struct stored_file *file;

	ARRAY_FOR_EACH(file, &folder->files) {
		fastpkt_reader_close(file->stream_reader);
		free(file->name);
	}
	free(folder->files.items);
	free(folder->path);
	free(folder->cache_path);
	free(folder->host);
	free(folder->log_path);
}
