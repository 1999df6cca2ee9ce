/* SPDX-License-Identifier: MIT */
/* Round trips through an echo server. */
#ifndef FASTPKT_LATENCY_H
#define FASTPKT_LATENCY_H

#include <fastpkt/sender.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An echo counts only if its queue has sent fewer frames than this since. */
#define FASTPKT_LATENCY_WINDOW (1U << 20)

/*
 * A round trip runs on CLOCK_MONOTONIC, from just before a frame's burst enters the TX ring until
 * this host's XDP program sees the echo. Once the run has ended, sent = received + lost.
 */
struct fastpkt_latency_stats {
	size_t struct_size;
	uint64_t received;
	uint64_t lost;	       /* 0 until the run has ended */
	uint64_t dropped_here; /* of lost: came back, and were dropped by this host */
	uint64_t late;	       /* of lost: came back beyond the window */
	uint64_t corrupt;      /* of lost: came back with a damaged stamp */
	uint64_t duplicated;
	uint64_t min_ns; /* these are exact; all are 0 until an echo has come */
	uint64_t max_ns;
	double mean_ns;
	uint32_t cut_short; /* a stop ended the wait: some of the lost may have been under way */
	uint32_t reserved;
};

/* These are thread-safe. For a sender opened without latency, the first fails with -EINVAL. */
int fastpkt_sender_latency(struct fastpkt_sender *sender, struct fastpkt_latency_stats *stats);

/* The time that this percentage of the round trips kept to, within 0.4%; 0 if there is none. */
uint64_t fastpkt_sender_rtt_percentile(struct fastpkt_sender *sender, double percent);

/* How many round trips took less than this. The limit is taken as up to 0.8% lower. */
uint64_t fastpkt_sender_rtt_count_below(struct fastpkt_sender *sender, uint64_t ns);

#ifdef __cplusplus
}
#endif

#endif
