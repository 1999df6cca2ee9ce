/* SPDX-License-Identifier: MIT */
/* A folder that one process has for itself, and writing that lasts. */
#pragma once

#include "base/base.h"

#include <stdio.h>
#include <sys/types.h>

/* Makes it if need be, and locks it until the descriptor that it returns is closed. */
int fastpkt_folder_claim(const char *path, const char *what, struct fastpkt_error *error);

/* The same, but the lock keeps out only those who claim the folder for themselves. */
int fastpkt_folder_share(const char *path, const char *what, struct fastpkt_error *error);

/* Whether this path, relative to the parent as in openat(2), still leads to the open folder. */
bool fastpkt_folder_is_at(int folder, int parent, const char *path);

/* Opens a file of the folder for reading, or makes it anew for writing. Fails as fopen(3) does. */
FILE *fastpkt_stream_at(int folder, const char *name, bool writes);

/* Returns 0 or a negative errno. */
int fastpkt_write_at(int fd, const void *bytes, size_t size, uint64_t offset);
