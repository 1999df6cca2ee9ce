/* SPDX-License-Identifier: MIT */
/* The sender's state. sender_open.c sets it up; sender.c runs it; sender_stats.c reports. */
#pragma once

#include "advise/placement.h"
#include "send/plan.h"
#include "send/send_loop.h"
#include "xsk/lending.h"

struct fastpkt_sender {
	struct run run;
	struct placement placement;
	struct plan plan;		   /* its pointers last only while opening */
	struct link_monitor *link;	   /* the port's, or the sender's own with another method */
	struct fastpkt_port *port;	   /* NULL with another method than AF_XDP */
	struct fastpkt_port *link_as_port; /* then fastpkt_sender_port() gives this */
	bool owns_port;
	unsigned int port_uses; /* enum port_use: what the port has lent to this sender */
	struct fastpkt_port_stats at_open; /* the port's figures before this sender */
	uint32_t loop_count;
	uint32_t sending;	   /* the first loops send; any others only take echoes */
	struct round_trips *trips; /* or NULL */
	struct send_loop *loops[FASTPKT_MAX_QUEUES];
	struct scheduler *schedulers[FASTPKT_MAX_QUEUES]; /* if the plan is scheduled */
	bool stream_drops_unknown;
	bool kernel_split_gso; /* at the opening: the device was given only single frames */
	bool sent_is_estimate;
	uint64_t budget; /* of frames, which the schedulers share */
};

extern const struct run_tasks fastpkt_sender_tasks;

/* Sends each frame with this many more bytes, of any value. They count for the MTU alone. */
int fastpkt_sender_open_padding(uint32_t padding, const struct fastpkt_sender_options *options,
				struct fastpkt_sender **sender, struct fastpkt_error *error);

/* What the library's own users of a sender add to its options. */
struct sender_terms {
	uint32_t padding;
	struct tester_terms tester;
	struct core_share cores; /* unless the options name CPUs; zeros for all */
};

/* port may be NULL. */
int fastpkt_sender_open_for_tester(struct fastpkt_port *port, struct sender_terms terms,
				   const struct fastpkt_sender_options *options,
				   struct fastpkt_sender **sender, struct fastpkt_error *error);

/* Borrows the first sender's port, for another run of its plan. */
int fastpkt_sender_open_again(const struct fastpkt_sender *first,
			      const struct plan_changes *changes, struct fastpkt_sender **sender,
			      struct fastpkt_error *error);

/* Before the start: after a longer hold-up than this, the sender does not make up for the rest. */
void fastpkt_sender_limit_lag(struct fastpkt_sender *sender, double max_lag_ns);

/* Once the loops have ended: gives each frame that was not sent to its stream. */
void fastpkt_sender_settle_streams(struct fastpkt_sender *sender);

/* Opens, borrows or only watches what the plan calls for. Disconnect whatever the result. */
int fastpkt_sender_connect(struct fastpkt_sender *sender, struct fastpkt_error *error);
void fastpkt_sender_disconnect(struct fastpkt_sender *sender);

/* Lets other senders borrow the port of a sender that has ended, or that will never start. */
void fastpkt_sender_release_port(struct fastpkt_sender *sender);

/* For a queue's index, or FASTPKT_ALL_QUEUES. Thread-safe. */
static inline struct tx_counts sender_count(const struct fastpkt_sender *sender, unsigned int index)
{
	struct queue_span span = queue_span_of(sender->loop_count, index);
	struct tx_counts sum = { 0 };

	for (unsigned int i = span.first; i < span.end; i++) {
		const struct tx_backend *backend = sender->loops[i]->backend;
		struct tx_counts counts = backend->method->count(backend);

		sum.offered += counts.offered;
		sum.sent += counts.sent;
		sum.dropped += counts.dropped;
		sum.dropped_len += counts.dropped_len;
	}
	return sum;
}
