/* SPDX-License-Identifier: MIT */
/* A shipper's collectors in their order, what is known of each, and which one is in use. */
#pragma once

#include "channel/endpoint.h"
#include "ship/transport.h"

/* How long a collector may keep a sender waiting while there is another one to try. */
#define FAILOVER_NS (5 * NS_PER_S)

struct known_collector {
	char *address; /* as it was given */
	struct endpoint endpoint;

	/* These are the sending thread's. */
	bool has_reported_names, has_reported_codec;

	/* These are atomic. */
	int reported_code; /* of its latest failure, or 0 */
	bool has_reported_age;
	uint64_t probation_ns; /* how long it must answer probes before the sender goes back */
};

struct collector_list {
	struct fastpkt_shipper *shipper;
	uint32_t count;
	struct known_collector list[FASTPKT_MAX_COLLECTORS];

	/* These indices are atomic, and are count for none. */
	uint32_t in_use;    /* it takes packets now */
	uint32_t recovered; /* it comes before that one, and has passed its probation */
};

/* Takes the addresses from the shipper's options. Close the list whatever the result. */
int fastpkt_collectors_open(struct collector_list *collectors, struct fastpkt_shipper *shipper,
			    struct fastpkt_error *error);
void fastpkt_collectors_close(struct collector_list *collectors);

/* Tells the user, unless its last failure had the same code. The sequel ends the sentence. */
void fastpkt_collectors_report_failure(struct collector_list *collectors,
				       struct known_collector *collector,
				       const struct fastpkt_error *cause, const char *sequel);

/* Tells the user, once, what a collector of the first release cannot do as one of several. */
void fastpkt_collectors_report_age(struct collector_list *collectors,
				   struct known_collector *collector);

/* The flags for a hello or a probe. */
uint64_t fastpkt_collectors_hello_flags(const struct collector_list *collectors);
