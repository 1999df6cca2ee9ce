/* SPDX-License-Identifier: MIT */
#include "catalog.h"
#include "file_origin.h"
#include "gap_line.h"
#include "index.h"

#include <stdio.h>
#include <unistd.h>

/* A smaller folder is read in no time, so a search leaves nothing in it. */
#define LEAST_INDEXED_BYTES (UINT64_C(1) << 20)

int fastpkt_catalog_add_gap(struct catalog *catalog, const struct fastpkt_gap *gap)
{
	struct fastpkt_gap copy = *gap;

	if (!periods_overlap((struct period){ gap->from_ns, gap->to_ns }, catalog->window))
		return 0;
	copy.struct_size = sizeof(copy);
	copy.path = strdup(gap->path);
	if (copy.path && ARRAY_APPEND(&catalog->gaps, copy))
		return 0;
	free((char *)copy.path);
	return -ENOMEM;
}

int fastpkt_catalog_note_failure(struct catalog *catalog, const char *path, const char *host,
				 struct period period, const struct fastpkt_error *cause)
{
	const struct fastpkt_gap gap = { .host = host,
					 .path = path,
					 .from_ns = period.earliest_ns,
					 .to_ns = period.latest_ns,
					 .cause = FASTPKT_GAP_UNREADABLE,
					 .packets_incomplete = true };

	if (cause->code == -ENOMEM)
		return -ENOMEM;
	if (!periods_overlap(period, catalog->window))
		return 0;
	fastpkt_notify(&catalog->notifier, "%s", cause->message);
	catalog->info.files_failed++;
	return fastpkt_catalog_add_gap(catalog, &gap);
}

/* Files of the first release do not say whose they are, so their folder has to be a collector's. */
const char *fastpkt_catalog_host_of(const struct stored_file *file)
{
	const struct folder *folder = file->folder;

	if (!folder->host || !file->has_collectors_name)
		return NULL;
	if (file->summary.host ? file->summary.host == origin_host(folder->host)
			       : folder->has_state)
		return folder->host;
	return NULL;
}

static bool has_entry(const struct folder *folder, const char *name)
{
	char path[PATH_MAX];

	return !access(fastpkt_folder_path(folder, name, path), F_OK);
}

static int recognise_host(struct folder *folder)
{
	bool has_log = has_entry(folder, LOG_NAME) || has_entry(folder, ENDED_LOG_NAME),
	     has_captures = false;
	const struct stored_file *file;
	char path[PATH_MAX];

	folder->has_state = has_log || has_entry(folder, JOURNAL_NAME);
	ARRAY_FOR_EACH(file, &folder->files)
		has_captures = has_captures || file->has_collectors_name;
	if (!(has_captures || (has_log && folder->is_listed)) ||
	    !realpath(*folder->path ? folder->path : ".", path))
		return 0;
	folder->host = strdup(strrchr(path, '/') + 1);
	for (char *at = folder->host; at && *at; at++)
		if (*at < ' ' || *at > '~')
			*at = '?';
	if (has_log)
		folder->log_path = strdup(fastpkt_folder_path(folder, LOG_NAME, path));
	return !folder->host || (has_log && !folder->log_path) ? -ENOMEM : 0;
}

static int consult_index(struct folder *folder, const struct fastpkt_store_options *options)
{
	const struct stored_file *file;
	uint64_t bytes = 0;

	if (options->no_index)
		return 0;
	if (options->cache_directory &&
	    asprintf(&folder->cache_path, "%s/%jx-%jx.index", options->cache_directory,
		     (uintmax_t)folder->device, (uintmax_t)folder->inode) < 0) {
		folder->cache_path = NULL;
		return -ENOMEM;
	}
	ARRAY_FOR_EACH(file, &folder->files)
		bytes += file->identity.size;
	folder->keeps_index = folder->is_listed && bytes >= LEAST_INDEXED_BYTES;
	fastpkt_index_load(folder);
	return 0;
}

static int add_folder(struct catalog *catalog, const char *path, size_t input,
		      struct folder **added)
{
	struct folder *folder = calloc(1, sizeof(*folder));
	int result;

	if (!folder || !array_append(&catalog->folders, &folder, sizeof(struct folder *))) {
		free(folder);
		return -ENOMEM;
	}
	result = fastpkt_folder_init(folder, path);
	folder->input = input;
	*added = folder;
	return result;
}

static bool is_listed_already(const struct catalog *catalog, const struct folder *folder)
{
	struct folder **other;

	ARRAY_FOR_EACH(other, &catalog->folders)
		if ((*other)->is_listed && (*other)->device == folder->device &&
		    (*other)->inode == folder->inode)
			return true;
	return false;
}

/* Adds the paths of the folders in it to the queue. */
static int list_folder(struct catalog *catalog, const char *path, size_t input, struct array *queue)
{
	struct array subfolders = { 0 };
	char **name, buffer[PATH_MAX];
	struct folder *folder;
	int result = add_folder(catalog, path, input, &folder);

	if (result || is_listed_already(catalog, folder))
		return result;
	result = fastpkt_folder_list(folder, &subfolders);
	ARRAY_FOR_EACH(name, &subfolders) {
		if (!result && strcmp(*name, "lost+found") != 0) {
			char *next = strdup(fastpkt_folder_path(folder, *name, buffer));

			if (!next || !ARRAY_APPEND(queue, next)) {
				free(next);
				result = -ENOMEM;
			}
		}
		free(*name);
	}
	free(subfolders.items);
	return result;
}

static int explain(int result, const char *path, struct fastpkt_error *error)
{
	if (result == -ENOMEM)
		return FAIL_NO_MEMORY(error);
	return FAIL(error, result, "cannot open %s: %s; name a readable capture file or folder",
		    path, fastpkt_strerror(result));
}

static int add_tree(struct catalog *catalog, const char *root, size_t input)
{
	struct array queue = { 0 };
	int result = list_folder(catalog, root, input, &queue);

	for (size_t i = 0; i < queue.count; i++) {
		char *path = ((char **)queue.items)[i];
		int code = result ? 0 : list_folder(catalog, path, input, &queue);
		struct fastpkt_error cause;

		if (code && code != -ENOENT) {
			fastpkt_error_set(&cause, code, "cannot list %s: %s", path,
					  fastpkt_strerror(code));
			result =
				fastpkt_catalog_note_failure(catalog, path, NULL, ANY_TIME, &cause);
		}
		free(path);
	}
	free(queue.items);
	return result;
}

static int add_named_file(struct catalog *catalog, const char *path, size_t input,
			  const struct stat *status)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	char parent[PATH_MAX];
	struct folder *folder;

	snprintf(parent, sizeof(parent), "%.*s", (int)(name - path), path);
	return add_folder(catalog, parent, input, &folder)
		       ?: fastpkt_folder_add(folder, name, status);
}

static int add_path(struct catalog *catalog, const char *path, size_t input)
{
	struct stat status;

	if (!strcmp(path, "-")) {
		if (fstat(STDIN_FILENO, &status))
			return last_error();
		status.st_mode = S_IFIFO;
	} else if (stat(path, &status)) {
		return last_error();
	}
	return S_ISDIR(status.st_mode) ? add_tree(catalog, path, input)
				       : add_named_file(catalog, path, input, &status);
}

int fastpkt_catalog_fill(struct catalog *catalog, const struct fastpkt_store_options *options,
			 struct fastpkt_error *error)
{
	struct folder **folder;

	for (size_t i = 0; i < options->path_count; i++) {
		int result = add_path(catalog, options->paths[i], i);

		if (result)
			return explain(result, options->paths[i], error);
	}
	ARRAY_FOR_EACH(folder, &catalog->folders) {
		if ((*folder)->path && (recognise_host(*folder) || consult_index(*folder, options)))
			return FAIL_NO_MEMORY(error);
		catalog->info.hosts += (*folder)->host != NULL;
	}
	return 0;
}

bool fastpkt_catalog_contains(const struct catalog *catalog, const struct stat *status)
{
	const struct folder model = { .device = status->st_dev, .inode = status->st_ino };
	const struct stored_file *file;
	struct folder **folder;

	if (S_ISDIR(status->st_mode))
		return is_listed_already(catalog, &model);
	CATALOG_FOR_EACH_FILE(file, folder, catalog)
		if (file->role != ROLE_IGNORED && file->device == status->st_dev &&
		    file->identity.inode == status->st_ino)
			return true;
	return false;
}

void fastpkt_catalog_free(struct catalog *catalog)
{
	struct fastpkt_gap *gap;
	struct folder **folder;

	ARRAY_FOR_EACH(folder, &catalog->folders) {
		fastpkt_folder_free(*folder);
		free(*folder);
	}
	ARRAY_FOR_EACH(gap, &catalog->gaps)
		free((char *)gap->path);
	free(catalog->folders.items);
	free(catalog->gaps.items);
	free(catalog->exported_hosts.items);
}
