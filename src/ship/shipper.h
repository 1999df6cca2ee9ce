/* SPDX-License-Identifier: MIT */
/* A shipper's state. shipper.c makes and keeps the batches, and a transport takes them away. */
#pragma once

#include "base/worker_pool.h"
#include "ship/backlog.h"
#include "ship/exclusion.h"
#include "ship/transport.h"

#include <fastpkt/shipper.h>

struct fastpkt_shipper {
	struct fastpkt_shipper_options options; /* of the strings, collector and spool last */
	struct ship_transport *transport;
	uint32_t fallback_count;
	struct backlog backlog;
	struct worker_pool pool;
	bool is_running;
	int wake_fd;  /* there is a new batch */
	int spill_fd; /* memory is more than half full */
	uint32_t stops;
	uint64_t ends_ns; /* when the duration is over */

	pthread_mutex_t lock;		/* for all below */
	pthread_cond_t changed;		/* the backlog has shrunk, or there is a failure */
	struct batch_names names;	/* of the live interfaces that have had a packet */
	struct fastpkt_batch_info info; /* of the batch that is being filled */
	struct fastpkt_batch_cursor cursor;
	uint64_t first_packet_ns; /* when it got one */
	uint64_t numbered;	  /* the run's packets so far, lost ones too */
	uint64_t announced;	  /* how many of them the backlog's batches tell of */
	struct fastpkt_shipper_stats stats;
	struct fastpkt_error failure;
	bool have_all_collectors_failed; /* since one last took packets */
	bool spool_refuses;		 /* the last batch that it was given */
	uint64_t stall_budget_ns; /* a writer's waits for the spool are paid off at this time */
	struct exclusion exclusion;
	uint8_t filling[FASTPKT_MAX_BATCH_SIZE];
};
