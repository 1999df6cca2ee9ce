/* SPDX-License-Identifier: MIT */
#include "collect/host_folder.h"
#include "capture/store/file_time.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

int fastpkt_host_folder_open(struct host_folder *folder, int parent)
{
	if (mkdirat(parent, folder->id, 0750) ? errno != EEXIST : fsync(parent) != 0)
		return last_error();
	folder->fd = openat(parent, folder->id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return folder->fd < 0 ? last_error() : 0;
}

void fastpkt_host_folder_close(struct host_folder *folder)
{
	if (folder->journal.fd >= 0)
		close(folder->journal.fd);
	if (folder->fd >= 0)
		close(folder->fd);
	folder->fd = folder->journal.fd = -1;
}

static int peek(const char *directory, const char *id, bool makes_durable, struct checkpoint *state)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s/" JOURNAL_NAME, directory, id);
	return fastpkt_journal_peek(path, makes_durable, state);
}

int fastpkt_host_state_peek(const char *directory, const char *id, struct checkpoint *state)
{
	return peek(directory, id, true, state);
}

enum folder_owner fastpkt_host_folder_owner(const char *directory, const char *id)
{
	struct checkpoint state = { 0 };

	if (peek(directory, id, false, &state) || !state.origin.host)
		return OWNER_UNKNOWN;
	return state.origin.host == origin_host(id) ? OWNER_NAMED_HOST : OWNER_OTHER_HOST;
}

const char *fastpkt_host_folder_path(const struct host_folder *folder, const char *name,
				     char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/%s/%s", folder->directory, folder->id, name);
	return path;
}

void fastpkt_host_folder_notify(const struct host_folder *folder, const char *name,
				const char *format, ...)
{
	char text[FASTPKT_MESSAGE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	fastpkt_notify(folder->notifier, "%.150s/%s/%s %s", folder->directory, folder->id, name,
		       text);
}

static int is_capture(const struct dirent *entry)
{
	return capture_file_time(entry->d_name) != 0;
}

static int by_name(const struct dirent **left, const struct dirent **right)
{
	return strcmp((*left)->d_name, (*right)->d_name);
}

int fastpkt_capture_list(int folder, struct capture_list *list)
{
	int count = scandirat(folder, ".", &list->entries, is_capture, by_name);

	if (count < 0) {
		*list = (struct capture_list){ 0 };
		return last_error();
	}
	list->count = (size_t)count;
	return 0;
}

void fastpkt_capture_list_free(struct capture_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->entries[i]);
	free(list->entries);
}

/* The index of the first name that does not sort before this one. */
static size_t find_name(const struct capture_list *list, const char *name)
{
	size_t low = 0, high = list->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(list->entries[middle]->d_name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_form_of(const struct capture_list *list, size_t index, uint64_t us)
{
	return index < list->count && capture_file_time(list->entries[index]->d_name) == us;
}

static size_t first_form_of(const struct capture_list *list, uint64_t us)
{
	char own[CAPTURE_NAME_SIZE];

	return find_name(list, capture_name(us, own));
}

static bool is_listed(const struct capture_list *list, const char *name)
{
	uint64_t us = capture_file_time(name);

	for (size_t i = first_form_of(list, us); is_form_of(list, i, us); i++)
		if (!strcmp(list->entries[i]->d_name, name))
			return true;
	return false;
}

/* Replaces a name that has gone with a new name of the same file. Gives -ENOENT if it has none. */
static int follow_file(int folder, struct capture_list *list, size_t index)
{
	struct dirent *gone = list->entries[index];
	uint64_t us = capture_file_time(gone->d_name);
	struct capture_list now;
	int result = fastpkt_capture_list(folder, &now) ?: -ENOENT;

	for (size_t i = first_form_of(&now, us); result && is_form_of(&now, i, us); i++) {
		if (is_listed(list, now.entries[i]->d_name))
			continue;
		list->entries[index] = now.entries[i];
		now.entries[i] = gone;
		result = 0;
	}
	fastpkt_capture_list_free(&now);
	return result;
}

/* A compressor deletes a file only when its copy is whole, so that copy is as good as the file. */
static int scan_listed(int folder, struct capture_list *list, size_t index, struct scan *scan)
{
	int result = fastpkt_scan_at(folder, list->entries[index]->d_name, scan);

	if (result != -ENOENT)
		return result;
	scan->mends = false;
	return follow_file(folder, list, index)
		       ?: fastpkt_scan_at(folder, list->entries[index]->d_name, scan);
}

struct file_origin fastpkt_host_folder_origin(const struct host_folder *folder,
					      struct capture_list *list, size_t index)
{
	uint64_t us = capture_file_time(list->entries[index]->d_name);
	struct scan scan = { .origin_only = true };
	int result = -ENOENT;

	for (; result == -ENOENT && is_form_of(list, index, us); index++)
		result = scan_listed(folder->fd, list, index, &scan);
	if (result || scan.origin.host != origin_host(folder->id))
		return (struct file_origin){ 0 };
	return scan.origin;
}

int fastpkt_find_surviving_copy(int folder, struct capture_list *list, uint64_t us,
				const struct scan *model, struct surviving_copy *copy)
{
	char own[CAPTURE_NAME_SIZE];

	*copy = (struct surviving_copy){ 0 };
	capture_name(us, own);
	for (size_t i = first_form_of(list, us); is_form_of(list, i, us); i++) {
		struct scan scan = *model;
		const char *name;
		bool is_original;
		int result;

		scan.mends &= !strcmp(list->entries[i]->d_name, own);
		result = scan_listed(folder, list, i, &scan);
		name = list->entries[i]->d_name;
		is_original = !strcmp(name, own);
		if (result == -ENOENT)
			continue;
		if (result && result != -EACCES)
			return result;
		if (result || (scan.is_foreign && !is_original)) {
			copy->unreadable = name;
		} else if (!copy->name ||
			   (scan.has_header &&
			    (!copy->scan.has_header || scan.packets > copy->scan.packets))) {
			*copy = (struct surviving_copy){ scan, name, copy->unreadable,
							 is_original };
		}
	}
	return 0;
}
