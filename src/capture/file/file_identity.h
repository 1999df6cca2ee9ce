/* SPDX-License-Identifier: MIT */
/* What tells a file from any other that has had its name, and ways to reach it without links. */
#pragma once

#include "base/base.h"

/* The whole directory of a path may be reached through symbolic links. */
#define TRUST_ALL_LINKS SIZE_MAX

/* It has no device number, because that can change when the machine restarts. */
struct file_identity {
	uint64_t inode;
	uint64_t born_ns; /* 0 if the file system does not say */
	uint64_t size, modified_ns;
};

/* Each of these follows symbolic links only in the first `trusted` bytes of the path. */

/* Returns false unless the path leads to a regular file. */
bool fastpkt_identity_read(const char *path, size_t trusted, struct file_identity *identity);

/*
 * Deletes the file if it still has this identity. Returns 0, also if it has not, or a negative
 * errno. If `pin` is not NULL, it gets -1 or a descriptor, whose closing frees the disk space.
 */
int fastpkt_identity_unlink(const char *path, size_t trusted, const struct file_identity *identity,
			    int *pin);

/* Gives packet_mark() of a capture file's first packet, or one of the two values below. */
uint64_t fastpkt_identity_first_packet(const char *path, size_t trusted);

#define NO_PACKET 0
#define UNKNOWN_PACKET UINT64_MAX

/* Every format keeps a timestamp's microseconds. */
static inline uint64_t packet_mark(uint64_t time_ns)
{
	return time_ns / NS_PER_US + 1;
}

static inline bool is_same_inode(const struct file_identity *a, const struct file_identity *b)
{
	return a->inode == b->inode && a->born_ns == b->born_ns;
}

static inline bool is_same_file(const struct file_identity *a, const struct file_identity *b)
{
	return is_same_inode(a, b) && a->size == b->size && a->modified_ns == b->modified_ns;
}
