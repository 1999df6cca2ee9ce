/* SPDX-License-Identifier: MIT */
/*
 * A folder's index: the outlines of its files, appended one after the other by collectors and by
 * searches. A record counts only while its file is provably unchanged. The index is only an aid,
 * so a failure to read or to write it is not an error.
 */
#pragma once

#include "folder.h"

#define INDEX_NAME ".fastpkt-index"

/* Gives each of the folder's files the best summary that the index and the cache have for it. */
void fastpkt_index_load(struct folder *folder);

/* Fetches the whole outline that the file's summary came from. Returns false if that has gone. */
bool fastpkt_index_fetch(const struct stored_file *file, struct outline *outline);

/* For a search, which began to read the file at read_ns. */
void fastpkt_index_save(struct stored_file *file, const struct outline *outline, uint64_t read_ns);

/* For a collector, which has written `size` bytes of the file, and never uses a name twice. */
void fastpkt_index_save_own(const char *folder_path, const char *name, int fd, uint64_t size,
			    const struct outline *outline);
