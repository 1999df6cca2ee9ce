/* SPDX-License-Identifier: MIT */
/* Which captured packets belong to a stream of this host, and so must not be shipped. */
#pragma once

#include "ship/local_senders.h"
#include "ship/source_ports.h"

#include <fastpkt/packet.h>
#include <limits.h>
#include <pthread.h>
#include <sys/socket.h>

/* The destinations that are remembered. The one that was added longest ago makes room. */
#define MAX_EXCLUDED_DESTINATIONS 512

struct excluded_destination {
	struct destination destination;
	uint64_t last_added; /* the value of addresses_seen then */
	int announcement;    /* or negative */
	bool is_in_expression;
};

struct exclusion {
	const struct fastpkt_notifier *notifier;
	pthread_mutex_t *lock; /* the shipper's, for all below */
	uint64_t run;
	const struct source_ports *source_ports; /* or NULL */
	char *expression;			 /* for a capture's filter, or NULL */
	uint64_t addresses_seen;		 /* repeats too */
	uint32_t count;
	struct excluded_destination destinations[MAX_EXCLUDED_DESTINATIONS];
	uint8_t ports[(UINT16_MAX + 1) /
		      CHAR_BIT]; /* a bit for each that was ever a destination's */
	struct local_senders local_senders;
	bool has_seen_tcp; /* since the neighbours were last looked for */
	bool has_reported_failure;
};

/* From now on, TCP to and from this address and port is a stream. Other senders are told so. */
void fastpkt_exclusion_add(struct exclusion *exclusion, const struct sockaddr *address);

/* The same for a place that this sender does not connect to, so other senders are not told. */
void fastpkt_exclusion_add_unused(struct exclusion *exclusion, const struct sockaddr *address);

/* Makes the expression from the source ports, and from as many destinations as a filter can hold.
 */
int fastpkt_exclusion_write(struct exclusion *exclusion, struct fastpkt_error *error);

/* Looks for this host's other senders, and tells of new ones. One thread at a time calls it. */
void fastpkt_exclusion_refresh(struct exclusion *exclusion);

/* Under the lock. */
bool fastpkt_exclusion_matches(struct exclusion *exclusion, const struct fastpkt_packet *packet);

void fastpkt_exclusion_free(struct exclusion *exclusion);
