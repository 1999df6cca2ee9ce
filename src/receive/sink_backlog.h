/* SPDX-License-Identifier: MIT */
/*
 * How far a receiving thread fell behind, which tells what RX ring would have lost nothing.
 *
 * A backlog begins when the thread finds its ring half full, and ends when the thread has emptied
 * the ring. To hold it, the ring would have needed its own size plus the frames dropped meanwhile.
 */
#pragma once

#include "advise/findings.h"
#include "receive/receive_loop.h"

/* A queue's totals at one moment. */
struct backlog_mark {
	uint64_t ns;
	uint64_t read;
	uint64_t dropped;
};

/* Only the loop's thread uses it until the run has ended. */
struct backlog_watch {
	_Alignas(CACHE_LINE) bool is_behind;
	bool ring_was_emptied; /* at latest; the backlog ends unless it is full again at once */
	struct burst_observer next;    /* the observer that the loop had before */
	struct backlog_mark at_start;  /* of the run */
	uint64_t dropped_before;       /* by the end of the previous backlog */
	struct backlog_mark beginning; /* of this backlog; a stall's drops come before it */
	struct backlog_mark latest;
	uint64_t most_dropped;	    /* in any one backlog */
	struct ring_overload worst; /* the backlog with the most frames that kept overflowing */
};

/* Makes the watch the loop's observer. The queue had dropped this many frames before the run. */
void fastpkt_backlog_watch(struct backlog_watch *watch, struct receive_loop *loop,
			   uint64_t dropped);

/* After the run: adds what this queue's watch has seen to the evidence of the other queues. */
void fastpkt_backlog_add_evidence(const struct backlog_watch *watch,
				  const struct fastpkt_queue *queue,
				  struct ring_evidence *evidence);
