/* SPDX-License-Identifier: MIT */
/* The sink's state. sink.c opens and runs it; sink_stats.c gives its figures. */
#pragma once

#include "advise/placement.h"
#include "receive/receive_loop.h"
#include "receive/reflector.h"
#include "receive/sink_backlog.h"
#include "receive/verdict.h"
#include "xsk/lending.h"

#include <fastpkt/sink.h>

struct fastpkt_sink {
	struct quota quota;
	struct run run;
	struct placement placement;
	struct fastpkt_sink_options options; /* its pointers last only while opening */
	struct fastpkt_port *port;
	struct fastpkt_port *output; /* if it echoes or forwards; it may be the port itself */
	bool owns_ports;
	unsigned int port_uses; /* enum port_use: what each port has lent to this sink */
	unsigned int output_uses;
	/* A borrowed port's figures before this sink, or zeros. */
	struct fastpkt_port_stats at_open;
	struct fastpkt_port_stats output_at_open;
	struct fastpkt_port_stats queues_at_open[FASTPKT_MAX_QUEUES];
	struct reflector *reflector;	   /* if it reflects */
	struct loss_tracker *loss_tracker; /* if it verifies */
	struct queue_merge merge;	   /* likewise */
	struct expected_stream *expected;  /* as many as options.expected_stream_count */
	uint64_t end_ns;
	bool cut_short;	       /* frames were still coming at the end */
	uint32_t thread_count; /* loop i belongs to thread i modulo this */
	uint32_t loop_count;
	struct receive_loop *loops[FASTPKT_MAX_QUEUES];
	struct backlog_watch backlogs[FASTPKT_MAX_QUEUES]; /* one for each loop */
};

/* Opens the ports, or borrows sink->port if that is set. Disconnect whatever the result. */
int fastpkt_sink_connect(struct fastpkt_sink *sink, struct fastpkt_error *error);
void fastpkt_sink_disconnect(struct fastpkt_sink *sink);

/* What the output has done with this sink's frames. */
struct fastpkt_port_stats fastpkt_sink_count_output(const struct fastpkt_sink *sink);

/* For a queue's index, or FASTPKT_ALL_QUEUES. */
struct receive_counters fastpkt_sink_count_frames(struct fastpkt_sink *sink, unsigned int index);
