/* SPDX-License-Identifier: MIT */
/* The builder's state: template.c sets it up, patch.c runs it. */
#pragma once

#include "base/base.h"

#include <fastpkt/flow.h>

/*
 * A port steps with every frame. Alone that would tie it to the fields before it, so it takes one
 * more step each time it has come round together with them.
 */
struct port_cycle {
	uint32_t first;
	uint32_t count;
	uint32_t index;
	uint64_t period;
	uint64_t until_extra_step;
};

/* The last four bytes of a source address, and both ports, as they stand in a frame. */
struct tuple {
	uint32_t source;
	uint32_t ports;
};

/* If there are any, these take the place of the stepping. */
struct tuple_cycle {
	struct tuple *tuples;
	uint32_t count;
	uint32_t index;
};

struct fastpkt_builder {
	uint32_t len;
	uint32_t source_offset; /* of the source address's last four bytes */
	uint32_t payload_len;
	uint32_t stream_id;
	bool ipv4;
	bool icmp;
	bool ports_vary;

	/* Sums over the template, in which every field that changes is zero. */
	uint16_t ip_sum;
	uint16_t transport_sum;

	uint32_t source_first; /* host order */
	uint32_t source_mask;
	uint32_t source_index;
	uint64_t sequence;
	struct port_cycle destination_port;
	struct port_cycle source_port;
	struct tuple_cycle spread;

	uint8_t template[];
};

/* For a sound flow that has an RSS model. Free cycle->tuples whatever the result. */
int fastpkt_spread(const struct fastpkt_flow *flow, struct tuple_cycle *cycle,
		   struct fastpkt_error *error);
