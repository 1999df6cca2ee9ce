/* SPDX-License-Identifier: MIT */
/* A folder that one process has for itself, and writing that lasts. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

/* Makes it if need be, and locks it until the descriptor that it returns is closed. */
int fastpkt_folder_claim(const char *path, const char *what, struct fastpkt_error *error);

/* Returns 0 or a negative errno. */
int fastpkt_write_at(int fd, const void *bytes, size_t size, uint64_t offset);
