/* SPDX-License-Identifier: MIT */
/* What a recorder knows, for the files that make it up. */
#pragma once

#include "encoder.h"
#include "omissions.h"

#include <limits.h>
#include <pthread.h>

struct fastpkt_recorder {
	struct fastpkt_recorder_options options; /* owns its strings */
	_Alignas(CACHE_LINE)
		pthread_mutex_t lock; /* With a writer thread, it guards all that changes. */
	struct output output;
	struct encoder encoder;
	struct archive archive;
	struct fastpkt_recorder_drops drops;
	struct omissions omissions;
	bool drops_known;
	bool reported_size;
	bool has_packets; /* the open file */
	bool done;	  /* it takes no more */

	uint64_t size_limit;
	uint64_t start_ns, period_start_ns, flushed_ns;
	uint64_t periods;	  /* that have ended */
	uint64_t index;		  /* of the open file in its period, not wrapped */
	uint64_t first_index;	  /* at which this run entered the period's ring */
	uint64_t named_period_ns; /* the start of the period that the open file is named after */
	uint64_t slot;		  /* the hash of the name that the open file was meant to get */
	uint64_t first_packet_ns; /* when the file got its first packet, on CLOCK_BOOTTIME */
	uint64_t files;
	uint64_t orphaned;
	uint64_t repeated_before; /* the encoder's count, when the open file was begun */
	int failure;		  /* once set, every call gives it */
	struct fastpkt_error cause;
	char path[PATH_MAX];
};

/* Whether this run has yet to use the name of the ring that the index stands for. */
static inline bool is_in_first_lap(const struct fastpkt_recorder *recorder)
{
	return recorder->index - recorder->first_index < recorder->options.file_count;
}
