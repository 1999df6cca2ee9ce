/* SPDX-License-Identifier: MIT */
/* All the folders and files of a search, and what the parts of the search share. */
#pragma once

#include "folder.h"

#include <fastpkt/store.h>

/* A file that no collector wrote, and a sender whose packets it has given. */
struct exported_host {
	struct stored_file *file;
	uint64_t host; /* as in struct file_origin */
};

struct catalog {
	struct array folders;	     /* of pointers to struct folder */
	struct array gaps;	     /* of struct fastpkt_gap, each with its own copy of the path */
	struct array exported_hosts; /* of struct exported_host */
	struct period window;
	struct fastpkt_store_info info;
	struct fastpkt_notifier notifier;
	bool reported_first_release;
};

/* The cause of a gap that has turned out to be none. It is taken out when the gaps are sorted. */
#define GAP_WITHDRAWN UINT32_MAX

#define CATALOG_FOR_EACH_FILE(file, folder, catalog)                                               \
	ARRAY_FOR_EACH(folder, &(catalog)->folders)                                                \
		ARRAY_FOR_EACH(file, &(*(folder))->files)

/* Finds the files, and gives them what the indexes know. */
int fastpkt_catalog_fill(struct catalog *catalog, const struct fastpkt_store_options *options,
			 struct fastpkt_error *error);
void fastpkt_catalog_free(struct catalog *catalog);

/* Keeps a copy of the gap if it touches the window. Returns 0 or -ENOMEM. */
int fastpkt_catalog_add_gap(struct catalog *catalog, const struct fastpkt_gap *gap);

/* Tells of a file or folder that may have packets of the period. Returns 0 or -ENOMEM. */
int fastpkt_catalog_note_failure(struct catalog *catalog, const char *path, const char *host,
				 struct period period, const struct fastpkt_error *cause);

/* The sender of a collector's file by the name of its folder, or NULL. */
const char *fastpkt_catalog_host_of(const struct stored_file *file);

bool fastpkt_catalog_contains(const struct catalog *catalog, const struct stat *status);

/* For the functions that qsort(3) calls. */
static inline int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}
