/* SPDX-License-Identifier: MIT */
/* What a live stream knows of each host and each interface, and what became of their packets. */
#pragma once

#include "ship/protocol.h"

#include <fastpkt/live_stream.h>

#define HOST_BUCKETS 4096
/* A host's further interfaces share one that has no name. */
#define MAX_HOST_INTERFACES 128

enum miss_cause {
	MISS_OVERFLOW,
	MISS_NO_READER,
	MISS_LINK_TYPE,
	MISS_ORDER,
	MISS_UPSTREAM,
	MISS_CAUSES,
};

struct live_counts {
	uint64_t written, out_of_order, waiting;
	uint64_t missed[MISS_CAUSES];
};

struct live_interface {
	struct live_host *host;
	struct live_interface *next; /* of the same host */
	char name[FASTPKT_NAME_SIZE];
	uint32_t number; /* at the sender, if there is no name */
	uint32_t link_type;
	struct live_counts counts;
	/* Misses that no packet carries yet: after the waiting packets, and before them. */
	uint64_t missed_at_tail, missed_at_head;
	uint64_t section; /* the last one that has described it, counted from 1 */
	uint32_t id;	  /* in that section */
	bool needs_statistics;
	struct live_interface *next_for_statistics;
};

struct live_host {
	char id[FASTPKT_ID_SIZE];
	struct live_host *next, *next_in_bucket;
	struct live_counts counts;
	struct seen_run {
		uint64_t id, next;
	} runs[REMEMBERED_RUNS]; /* the latest first */
	uint32_t run_count;
	uint32_t interface_count;
	struct live_interface *interfaces;
	struct live_interface shared_interface; /* the last of that list */

	/* The host's part of the queue. */
	uint64_t queued_bytes;
	uint64_t sorted_chunks;
	struct chunk *first_unsorted, *last_unsorted;
	struct live_host *next_in_turn;

	/* For notices. */
	struct live_counts noticed;
	uint64_t quiet_until_ns;
	uint32_t other_link_type;
};

/* Zeros are an empty table. Hosts and interfaces stay where they are until it is released. */
struct live_hosts {
	struct live_host *first;
	struct live_host *buckets[HOST_BUCKETS];
	struct live_counts counts;
	struct live_interface *for_statistics; /* those whose misses the reader has not been told */
};

struct live_host *fastpkt_live_hosts_find(const struct live_hosts *hosts, const char *id);

/* link_type is that of the shared interface. Returns NULL if memory ran out. */
struct live_host *fastpkt_live_hosts_add(struct live_hosts *hosts, const char *id,
					 uint32_t link_type);
void fastpkt_live_hosts_release(struct live_hosts *hosts);

/*
 * Notes that these packets of a run have been seen. Returns the number of the first packet that had
 * not been seen before, which is `first` for a new run.
 */
uint64_t fastpkt_live_host_advance(struct live_host *host, uint64_t run, uint64_t first,
				   uint64_t count);

/* Adds the interface if it is new, or else falls back on the shared one. */
struct live_interface *fastpkt_live_host_interface(struct live_host *host,
						   const struct fastpkt_batch_info *batch,
						   const struct fastpkt_packet *packet);

void fastpkt_live_hosts_want_statistics(struct live_hosts *hosts, struct live_interface *interface);

/* These count for the interface, for its host and for the whole stream. */
void fastpkt_live_count_missed(struct live_hosts *hosts, struct live_interface *interface,
			       enum miss_cause cause, uint64_t packets);
void fastpkt_live_count_written(struct live_hosts *hosts, struct live_interface *interface,
				bool is_out_of_order);

static inline void live_count_waiting(struct live_hosts *hosts, struct live_host *host,
				      int64_t change)
{
	hosts->counts.waiting += (uint64_t)change;
	host->counts.waiting += (uint64_t)change;
}

static inline uint64_t live_counts_missed(const struct live_counts *counts)
{
	uint64_t sum = 0;

	for (int cause = 0; cause < MISS_CAUSES; cause++)
		sum = saturating_sum(sum, counts->missed[cause]);
	return sum;
}
