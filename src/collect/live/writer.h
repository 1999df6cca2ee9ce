/* SPDX-License-Identifier: MIT */
/* The thread that writes a live stream, and follows its readers as they come and go. */
#pragma once

#include "base/worker_pool.h"
#include "collect/live/buffer.h"
#include "collect/live/destination.h"

struct live_writer {
	struct live_state *state;
	struct worker_pool pool;
	struct destination destination;
	struct fastpkt_error failure; /* of a write, other than for a reader that has gone */
	uint64_t boot_time_ns;	      /* It falls when the clock is set back. */
	struct live_buffer buffer;
};

/* The work of the pool's thread. Once the pool's stop is raised, it ends the stream. */
void fastpkt_live_writer_run(void *self);
