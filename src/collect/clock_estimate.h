/* SPDX-License-Identifier: MIT */
/* How far a sender's clock is from the collector's, judged by the times in its messages. */
#pragma once

#include "base/base.h"

/* Heartbeats wait behind batches, so the least delayed of the last ones tells the offset. */
#define CLOCK_SAMPLES 30

struct clock_estimate {
	uint64_t sample_count;
	int64_t offsets[CLOCK_SAMPLES];
	bool has_warned;
};

/* fd is the sender's TCP connection. A message that may have been held up for long is ignored. */
void fastpkt_clock_estimate_add_hello(struct clock_estimate *estimate, int fd, uint64_t sender_ns);
void fastpkt_clock_estimate_add_heartbeat(struct clock_estimate *estimate, uint64_t sender_ns,
					  uint64_t lag_ns);

/* It is positive if the sender's clock is ahead, and 0 without a sample. */
int64_t fastpkt_clock_estimate_offset(const struct clock_estimate *estimate, uint64_t one_way_ns);

/* The least time that a message takes over this connection. */
uint64_t fastpkt_tcp_one_way_ns(int fd);

/* Warns of a large offset once, and again only after the clock has been nearly right. */
void fastpkt_clock_estimate_warn(struct clock_estimate *estimate, int64_t offset, const char *id,
				 const struct fastpkt_notifier *notifier);
