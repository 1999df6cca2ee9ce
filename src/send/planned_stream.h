/* SPDX-License-Identifier: MIT */
/* One stream of a sender, with all that is known of it before the first frame. */
#pragma once

#include "frame/builder.h"
#include "nic/fib.h"
#include "send/timetable.h"

#include <fastpkt/sender.h>

struct planned_stream {
	struct fastpkt_stream given; /* and the MAC address of the route */
	char name[FASTPKT_STREAM_NAME_SIZE];
	struct builder_options build;
	struct fastpkt_address own_address; /* on the route: the default source of a tunnel */
	struct fastpkt_address destination; /* that chooses the next hop; may be zeros */
	struct fastpkt_address next_hop;    /* zeros if its MAC address was given */

	/* From a builder. */
	uint32_t frame_size;
	uint32_t tags_len;
	double mean_size;
	uint64_t flows;
	bool is_padded;			  /* the largest frame has bytes behind its packet */
	struct route_key lowest, highest; /* of the first IP header; zeros if there is none */
	bool varies_destination_bytes;	  /* by one of the user's own fields */
	bool varies_dscp;		  /* likewise */
	/* Nothing but the first IP header's destination decides where the frames end up. */
	bool is_routed_by_destination;

	struct timetable timetable;
};

/* options take the place of the stream's own. */
int fastpkt_planned_builder(const struct planned_stream *stream,
			    const struct builder_options *options, struct fastpkt_builder **builder,
			    struct fastpkt_error *error);

/* Has a builder judge the stream, and notes what its frames are like. */
int fastpkt_planned_measure(struct planned_stream *stream, struct fastpkt_error *error);

/* Whether the stream could be a fastpkt_flow as far as its receiver can tell. */
bool fastpkt_planned_is_plain_udp(const struct planned_stream *stream);

/* The figures that do not change during the run. */
struct fastpkt_stream_stats fastpkt_planned_stats(const struct planned_stream *stream);

/* The bytes of a frame that do not count towards the MTU. As for the kernel, one tag is among them.
 */
static inline uint32_t planned_framing(const struct planned_stream *stream)
{
	return ETHERNET_LEN + MIN(stream->tags_len, VLAN_TAG_LEN) + FASTPKT_FCS_SIZE;
}

static inline bool planned_has_one_destination(const struct planned_stream *stream)
{
	return !memcmp(stream->lowest.destination.bytes, stream->highest.destination.bytes,
		       sizeof(stream->lowest.destination.bytes));
}
