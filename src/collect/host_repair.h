/* SPDX-License-Identifier: MIT */
/* Taking a host's folder over, and putting it in order after a crash or a disturbance. */
#pragma once

#include "collect/host_file.h"

/*
 * Locks the host, and brings its state and its files to agree. The progress is for a folder that
 * has no state. Fails with -EWOULDBLOCK if another collector has the host.
 */
int fastpkt_host_take(struct file_store *file_store, struct host_account *account,
		      const struct host_progress *progress, struct host_store **taken,
		      struct fastpkt_error *error);
void fastpkt_host_release(struct host_store *store);

/* Both at once, with the more thorough checks of a collector's start. Gives the progress. */
int fastpkt_host_recover(struct file_store *file_store, struct host_account *account,
			 struct host_progress *progress, struct fastpkt_error *error);

/* If the lock file has been replaced, another collector may have taken the host since. */
bool fastpkt_host_is_still_ours(struct host_store *store);

/* After another program has deleted, moved or changed the open file or the state. */
void fastpkt_host_repair(struct host_store *store);
