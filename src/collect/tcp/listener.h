/* SPDX-License-Identifier: MIT */
/* The TCP transport. listener.c accepts connections, and session.c serves each on a thread. */
#pragma once

#include "channel/channel.h"
#include "channel/endpoint.h"
#include "collect/tcp/keyring.h"
#include "collect/transport.h"

#include <sys/queue.h>

struct connection {
	TAILQ_ENTRY(connection) others;
	struct listener *listener;
	int fd;
	char peer[FASTPKT_ENDPOINT_SIZE];
	/* These are under the collector's lock. */
	bool is_known; /* it has shown the key, and said who it is */
	bool is_evicted;
	uint64_t run;
	uint64_t last_received_ns;
};

/* The latest test of whether the disk takes data, which probes ask for. */
struct disk_trial {
	uint64_t began_ns;
	bool is_running, has_failed;
};

struct listener {
	struct transport transport;
	struct fastpkt_collector *collector;
	struct security security; /* without a key: each connection chooses one from the keyring */
	struct keyring *keyring;  /* NULL: plain TCP */
	char *directory;
	const char *typed; /* the caller's text of the endpoint, which lasts until the begin */
	struct endpoint endpoint;
	int fd;
	char address[FASTPKT_ENDPOINT_SIZE];

	/* These are under the collector's lock. */
	pthread_cond_t released;	      /* a host has lost its owner */
	TAILQ_HEAD(, connection) connections; /* oldest first */
	uint64_t last_refusal_ns;	      /* when a stranger was last told of */
	struct disk_trial disk_trial;
};

/* Anyone can connect, so this tells of one a second at most. */
void fastpkt_listener_report_refusal(struct listener *listener, const char *peer,
				     const char *cause);
