/* SPDX-License-Identifier: MIT */
/* One folder's files, and what is known about each. */
#pragma once

#include "base/array.h"
#include "outline.h"

#include <limits.h>
#include <sys/stat.h>

/* What tells one state of a file from any other. */
struct identity {
	uint64_t inode, size, modified_ns, changed_ns;
};

enum file_role {
	ROLE_CAPTURE,
	ROLE_IGNORED, /* it is empty, or no capture */
	ROLE_COPY,    /* another file has the same packets */
};

struct stored_file {
	char *name;
	struct folder *folder;
	dev_t device;
	struct identity identity;
	struct summary summary;
	/* The index record that the summary came from, if index_offset is not NOT_INDEXED. */
	uint64_t index_offset;
	bool is_in_cache;
	bool is_stream; /* it is a pipe, which can be read only once */
	bool has_collectors_name;
	uint8_t role;
	/* What the merge has found. */
	bool is_read;
	bool has_holes;
	bool has_unnumbered_packets;
	bool may_repeat_packets;
	bool has_failed;
	uint64_t failed_at; /* the first number that it could not read, if the file has numbers */
	size_t failure_gap; /* the index of the catalog's gap for that, or NO_GAP */
	struct fastpkt_reader *stream_reader;
};

#define NOT_INDEXED UINT64_MAX
#define NO_GAP SIZE_MAX

struct folder {
	char *path;	  /* it is empty, or ends in a slash */
	char *cache_path; /* of the index that stands in for the folder's own, or NULL */
	char *host;	  /* the id that the folder is named for, if it is a collector's */
	char *log_path;	  /* of its gap log, likewise */
	struct identity gap_log, ended_log; /* as the search began */
	dev_t device;
	ino_t inode;
	uid_t owner;
	gid_t group;
	struct array files; /* of struct stored_file, sorted by name */
	size_t input;	    /* which of the search's paths it belongs to */
	bool is_listed;	    /* otherwise it has only a file that was named */
	bool has_state;	    /* of a collector */
	bool keeps_index;
};

static inline struct identity identity_of(const struct stat *status)
{
	return (struct identity){
		status->st_ino, (uint64_t)status->st_size,
		(uint64_t)status->st_mtim.tv_sec * NS_PER_S + (uint64_t)status->st_mtim.tv_nsec,
		(uint64_t)status->st_ctim.tv_sec * NS_PER_S + (uint64_t)status->st_ctim.tv_nsec
	};
}

static inline bool identities_match(const struct identity *a, const struct identity *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static inline struct stored_file *folder_file(const struct folder *folder, size_t index)
{
	return (struct stored_file *)folder->files.items + index;
}

/*
 * Whether the file is one that a collector wrote for the run in its header. The name counts too,
 * because a program that does not know the header's options may copy them into a filtered file.
 */
static inline bool file_names_run(const struct stored_file *file)
{
	return file->role == ROLE_CAPTURE && file->has_collectors_name && file->summary.host;
}

/* Whether the file says which numbers its packets have in their run. */
static inline bool file_is_numbered(const struct stored_file *file)
{
	return file_names_run(file) && file->summary.numbering.state != NUMBERING_NONE;
}

/* The host's nearest file with packets after this one, or for a step of -1 before it, or NULL. */
struct stored_file *fastpkt_folder_neighbour(const struct stored_file *file, int step);
bool fastpkt_is_hosts_file(const struct stored_file *file);

/* The length of a name without a compressor's ending. */
size_t fastpkt_stem_length(const char *name);

/* These return 0 or a negative errno. Free the folder even if they fail. */
int fastpkt_folder_init(struct folder *folder, const char *path);
int fastpkt_folder_add(struct folder *folder, const char *name, const struct stat *status);

/* Adds all regular files. If subfolders is not NULL, it receives names that the caller frees. */
int fastpkt_folder_list(struct folder *folder, struct array *subfolders);
void fastpkt_folder_free(struct folder *folder);

/* The index of the first file that has the name's stem, or else of some other file or the end. */
size_t fastpkt_folder_find(const struct folder *folder, const char *name);
bool fastpkt_folder_has_stem_at(const struct folder *folder, size_t index, const char *name);

const char *fastpkt_folder_path(const struct folder *folder, const char *name, char path[PATH_MAX]);
