/* SPDX-License-Identifier: MIT */
/* Finding the collector's own files in one host's folder, with their sizes and their ages. */
#pragma once

#include "collect/retention/disk_usage.h"

/* Both arrays hold struct kept_capture, sorted by name. */
struct listing {
	const struct disk_usage *usage;
	const struct host_account *account;
	bool is_thorough; /* Otherwise a known file is taken to have kept its size. */
	uint64_t open_us; /* This file is left out. */
	struct array known;

	struct array found;
};

/* A folder that has gone is empty. Returns 0 or a negative errno. */
int fastpkt_host_listing_read(struct listing *listing);
void fastpkt_host_listing_free(struct listing *listing);
