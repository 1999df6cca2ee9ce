/* SPDX-License-Identifier: MIT */
/* Which files the limits on age and on size delete. All of these take the usage's lock. */
#pragma once

#include "collect/retention/disk_usage.h"

/* 0 is no limit. */
struct disk_limits {
	uint64_t total_bytes, host_bytes, age_ns;
};

/*
 * For the writer of a host, which has just added this many bytes. It deletes no more than makes up
 * for them, so no writer pays for a large excess that it did not cause.
 */
void fastpkt_limits_make_room(struct disk_usage *usage, const struct disk_limits *limits,
			      struct host_account *account, uint64_t bytes);

/* Applies the limits to all hosts, until the deadline. */
void fastpkt_limits_enforce(struct disk_usage *usage, const struct disk_limits *limits,
			    uint64_t deadline);

/* Whether the host's open file has to be closed, so that it can be deleted in its turn. */
bool fastpkt_limits_need_closing(struct disk_usage *usage, const struct disk_limits *limits,
				 const struct host_account *account, bool adapts_file_size);

/* What a limit is on, "disk use" or "age", if any host's files exceed it for the hook's sake. */
const char *fastpkt_limits_held_by_hook(struct disk_usage *usage, const struct disk_limits *limits);

/* Whether files that wait for the hook keep the total, or this host, above its limit. */
bool fastpkt_limits_wait_for_hook(struct disk_usage *usage, const struct disk_limits *limits,
				  const struct host_account *account);
