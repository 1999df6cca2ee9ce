/* SPDX-License-Identifier: MIT */
/*
 * All that the collector knows of where packets go. A host store is one host's part, and one thread
 * at a time uses it. Different host stores are used at once.
 */
#pragma once

#include "collect/host_progress.h"

#include <fastpkt/collector.h>

struct host_store;

struct storage {
	const struct storage_calls *calls;
};

/* Told of each host that has a host store already. Returns 0 or a negative errno. */
typedef int host_visitor(void *context, const char *id, const struct host_progress *progress,
			 struct fastpkt_error *error);

/* How far a sender's clock is ahead of the collector's. */
struct clock_offset {
	int64_t ns;
	bool is_known;
};

/*
 * After a failure the host store is only closed. -ESTALE means that another program has disturbed
 * it: closing repairs that, and what was not committed has to come again.
 */
struct storage_calls {
	/*
	 * Gives the progress of the last commit. On entry, *progress is what the caller remembers.
	 * Fails with -EWOULDBLOCK while another collector that shares the storage has this host.
	 */
	int (*open_host_store)(struct storage *storage, const char *id, struct host_store **store,
			       struct host_progress *progress, struct fastpkt_error *error);
	/* Returns how many it took. If that is not all, it needs a commit before it takes more. */
	int (*append)(struct host_store *store, const struct fastpkt_batch_info *batch,
		      const struct fastpkt_packet *packets, unsigned int count,
		      struct fastpkt_error *error);
	/* A commit comes before a gap is noted, and another before any more packets. */
	int (*note_gap)(struct host_store *store, const struct gap *gap,
			struct fastpkt_error *error);
	/* The run has ended after so many packets, which other collectors may need to know. */
	int (*note_end)(struct host_store *store, uint64_t run, uint64_t packets,
			struct fastpkt_error *error);
	/* The offset holds for the packets that are appended from now on. */
	void (*note_clock)(struct host_store *store, struct clock_offset offset);
	/* Takes back each gap that reaches to the run's end, whatever its cause. */
	int (*revoke_death)(struct host_store *store, uint64_t run, struct fastpkt_error *error);
	/* Takes back the run's loss that starts at this number. */
	int (*revoke_loss)(struct host_store *store, uint64_t run, uint64_t first,
			   struct fastpkt_error *error);
	/*
	 * Makes the progress durable together with all since the last commit. After a crash, the
	 * progress counts whatever is there. It is also called each second with nothing new.
	 */
	int (*commit)(struct host_store *store, const struct host_progress *progress,
		      struct fastpkt_error *error);
	/* Whether the next commit would fail with -ESTALE. */
	bool (*is_disturbed)(struct host_store *store);
	/* The name of the file that is being written, within the host's folder, or NULL. */
	const char *(*open_file)(const struct host_store *store);
	/* Packets that were not committed are undone. Gives the progress that remains. */
	void (*close_host_store)(struct host_store *store, struct host_progress *progress);
	/* These fill in the figures about the disk. Any thread calls them, and they do not wait. */
	void (*describe_host)(struct storage *storage, struct fastpkt_collector_host *host);
	void (*describe)(struct storage *storage, struct fastpkt_collector_stats *stats);
	/* Is called several times a second, also while no host is connected. */
	void (*maintain)(struct storage *storage);
	/* Waits for the hooks, or gives -EINTR. No other thread uses the storage any more. */
	int (*finish)(struct storage *storage, struct fastpkt_error *error);
	void (*close)(struct storage *storage);
};

/* pcapng files. The options' strings are copied. Close *storage whatever the result, unless NULL.
 */
int fastpkt_file_store_open(const struct fastpkt_collector_options *options, host_visitor *visit,
			    void *context, struct storage **storage, struct fastpkt_error *error);
