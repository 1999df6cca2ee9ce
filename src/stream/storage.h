/* SPDX-License-Identifier: MIT */
/*
 * All that the collector knows of where packets go. A shelf is one host's part, and one thread at a
 * time uses it. Different shelves are used at once.
 */
#pragma once

#include "stream/progress.h"

#include <fastpkt/collector.h>

struct shelf;

struct storage {
	const struct storage_calls *calls;
};

/* Told of each host that has a shelf already. Returns 0 or a negative errno. */
typedef int host_visitor(void *context, const char *id, const struct progress *progress,
			 struct fastpkt_error *error);

/* After a failure the shelf is only closed. */
struct storage_calls {
	/* Gives the progress of the last commit. */
	int (*open_shelf)(struct storage *storage, const char *id, struct shelf **shelf,
			  struct progress *progress, struct fastpkt_error *error);
	/* Returns how many it took. If that is not all, it needs a commit before it takes more. */
	int (*append)(struct shelf *shelf, const struct fastpkt_batch_info *batch,
		      const struct fastpkt_packet *packets, unsigned int count,
		      struct fastpkt_error *error);
	int (*note_gap)(struct shelf *shelf, const struct gap *gap, struct fastpkt_error *error);
	/*
	 * Makes the progress durable together with all since the last commit: after a crash there
	 * is either both or neither. It is also called each second with nothing new.
	 */
	int (*commit)(struct shelf *shelf, const struct progress *progress,
		      struct fastpkt_error *error);
	/* What was not committed is undone. */
	void (*close_shelf)(struct shelf *shelf);
	void (*close)(struct storage *storage);
};

/* pcapng files. The options' strings are copied. Close *storage whatever the result, unless NULL.
 */
int fastpkt_files_open(const struct fastpkt_collector_options *options, host_visitor *visit,
		       void *context, struct storage **storage, struct fastpkt_error *error);
