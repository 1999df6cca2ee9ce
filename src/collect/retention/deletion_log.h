/* SPDX-License-Identifier: MIT */
/* The notices about deleted files. Deletions that have to wait for their turn are added up. */
#pragma once

#include "collect/retention/disk_limits.h"

/* Zeroed, it is ready. Only one thread at a time may use it. */
struct deletion_log {
	size_t next_host;
	uint64_t paid_until_ns; /* Each notice moves it on. */
	uint64_t silent_hosts_due_ns;
};

/* Sends the notices that are due, or at the collector's end all that are left. */
void fastpkt_deletion_log_write(struct deletion_log *log, struct disk_usage *usage,
				const struct disk_limits *limits, bool is_final);
