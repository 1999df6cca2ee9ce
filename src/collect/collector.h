/* SPDX-License-Identifier: MIT */
/* A collector's state: its storage, its hosts, and the transport that brings their batches. */
#pragma once

#include "base/run.h"
#include "collect/intake.h"

#include <pthread.h>

struct host {
	struct fastpkt_collector_host shown;
	struct host_progress progress; /* as last committed, for when its state is deleted */
	void *owner;		       /* what in the transport stores this host now, or NULL */
	bool is_unassigned; /* this collector does not read the host now, and another may */
};

struct fastpkt_collector {
	struct fastpkt_notifier notifier;
	struct storage *storage;
	struct transport *transport;
	struct packet_tap tap; /* It is set before the start, if at all. */
	struct run run;	       /* Its supervisor runs the transport, which may add workers. */

	pthread_mutex_t lock; /* for all below */
	uint32_t host_count;
	struct host *hosts[FASTPKT_MAX_HOSTS];
};

/* Under the lock. Adds it if need be; NULL if there is no room. */
struct host *fastpkt_collector_find(struct fastpkt_collector *collector, const char *id);
void fastpkt_host_show_progress(struct host *host, const struct host_progress *progress);
