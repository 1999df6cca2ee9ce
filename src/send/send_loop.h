/* SPDX-License-Identifier: MIT */
/* What one sending thread does. */
#pragma once

#include "base/flag.h"
#include "measure/round_trips.h"
#include "measure/time_samples.h"
#include "send/method/tx_backend.h"
#include "send/pacer.h"
#include "send/scheduler.h"
#include "send/source_reader.h"

#include <fastpkt/sender.h>

#define DEFAULT_BATCH 128

struct send_loop {
	struct tx_backend *backend;
	struct fastpkt_builder *builder;   /* this makes the frames, */
	struct scheduler *scheduler;	   /* or this, */
	struct source_reader *reader;	   /* or this */
	struct probe *probe;		   /* if echoes are timed */
	struct departure_sampler *sampler; /* if a tester times frames */
	struct pacer pacer;
	uint64_t remaining;
	uint64_t duration_ns;
	uint64_t tail_ns; /* N paced frames take N intervals, so one follows the last frame */
	uint32_t batch;
	uint32_t padding;
	bool shares_cpu; /* with another loop, which spinning would hold up */
	bool sizes_vary;
	bool groups_streams; /* within a burst, so that a stream's frames can share a call */
	/* These two are read by any thread. */
	uint64_t offered_len; /* if sizes vary */
	uint64_t end_ns;      /* 0 until the loop has ended */
	_Alignas(CACHE_LINE) struct fastpkt_frame frames[FASTPKT_MAX_BURST];
};

/* One burst. Returns how many frames it offered, or a negative errno. */
int fastpkt_send_loop_step(struct send_loop *loop, uint64_t elapsed_ns);

/* Sends until the count, the duration or halt, then drains. Returns 0 or a negative errno. */
int fastpkt_send_loop_run(struct send_loop *loop, uint64_t start_ns, const struct flag *halt);
