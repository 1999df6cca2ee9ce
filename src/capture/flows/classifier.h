/* SPDX-License-Identifier: MIT */
/* Which conversation a packet belongs to. */
#pragma once

#include "host_names.h"
#include "key.h"

#include <fastpkt/packet.h>

#define FRAGMENT_SETS 1024
#define FRAGMENT_WAYS 8

/* The conversation that a first fragment showed, for the later fragments of its datagram. */
struct first_fragment {
	struct flow_key datagram;
	struct flow_key conversation;
	uint64_t time_ns;
};

struct classifier {
	struct hash_secret secret;
	bool enter_tunnels;
	pthread_mutex_t fragment_lock;
	struct first_fragment fragments[FRAGMENT_SETS][FRAGMENT_WAYS]; /* the latest first */
	struct host_names hosts;
};

/* Sets all but the hash and the side. The key's first end is the packet's sender. Thread-safe. */
void fastpkt_classify(struct classifier *classifier, const struct fastpkt_packet *packet,
		      struct sighting *sighting);
