/* SPDX-License-Identifier: MIT */
/* Key files. docs/stream-format.md specifies them. */
#pragma once

#include "base/base.h"

#define KEY_SIZE 32
#define MAX_FILE_KEYS 8

/* In the order of the file. Wipe it after use. */
struct key_list {
	uint32_t count;
	uint8_t keys[MAX_FILE_KEYS][KEY_SIZE];
};

/* Writes a new key to a file that only its owner can read. An existing file is never replaced. */
int fastpkt_security_create_key(const char *path, struct fastpkt_error *error);

/* Reads on from the descriptor's position. Blank text gives no keys, and any other -ENOKEY. */
int fastpkt_key_file_read(int fd, struct key_list *list);

/* Reads at least one key, and warns if anyone may read it. Returns the open descriptor. */
int fastpkt_key_file_open(const char *path, struct key_list *list,
			  const struct fastpkt_notifier *notifier, struct fastpkt_error *error);

/* Why reading has failed with this errno, as a clause. */
const char *fastpkt_key_file_fault(int result);
