/* SPDX-License-Identifier: MIT */
/*
 * One host while a transport is storing it: its intake, its open host store, and what the collector
 * shows of it. One thread at a time uses a writer, and a host has at most one.
 */
#pragma once

#include "collect/clock_estimate.h"
#include "collect/collector.h"

struct host_writer {
	struct fastpkt_collector *collector;
	struct host *host;
	struct intake intake;
	struct clock_estimate clock;
	bool has_uncommitted_batches;
	/* The transport keeps these up to date. */
	struct control heartbeat; /* the latest */
	uint64_t heard_at_ns;	  /* since 1970 */
	uint64_t one_way_ns;	  /* the least time that a heartbeat takes to get here */
	bool is_connected;
};

/* Set collector and host first. Close the writer whatever the result. */
int fastpkt_host_writer_open(struct host_writer *writer, struct fastpkt_error *error);

/* After one of these has failed, or a call on the intake, only the close is left. */
int fastpkt_host_writer_batch(struct host_writer *writer, const uint8_t *batch,
			      struct fastpkt_error *error);
int fastpkt_host_writer_commit(struct host_writer *writer, struct fastpkt_error *error);

/* Comes before calls on the intake whose changes must last until the next commit. */
int fastpkt_host_writer_begin(struct host_writer *writer, struct fastpkt_error *error);

/* Shows what is known of the sender, and passes its clock's offset on to the storage. */
void fastpkt_host_writer_show(struct host_writer *writer);

/* Packets that were not committed are undone. */
void fastpkt_host_writer_close(struct host_writer *writer);
