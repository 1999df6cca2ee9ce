/* SPDX-License-Identifier: MIT */
/* A sender's options, checked and completed: all that is known before any socket is opened. */
#pragma once

#include "frame/flow_groups.h"
#include "send/method/tx_backend.h"
#include "send/planned_stream.h"

/* An id has a token above the stream's index. Each queue takes the next token, and none is 0. */
#define FIRST_TOKENS ((1U << (32 - STREAM_ID_INDEX_BITS)) - FASTPKT_MAX_QUEUES)

/* What a tester adds to the options of its senders. Its frames always have stream stamps. */
struct tester_terms {
	uint32_t first_id;
	bool sends_answers; /* to the other end's streams */
	/* A server that has accepted the connection has agreed to frames, even beyond a gateway. */
	struct fastpkt_address server;
};

struct plan {
	struct fastpkt_sender_options options;
	struct fastpkt_port_options port;
	struct fastpkt_frame_source source; /* zeros if there is none */
	/* The caller's flow, or else what the methods that use IP sockets need of the first stream.
	 */
	struct fastpkt_flow flow;
	struct description *flow_as_stream; /* or NULL */
	struct planned_stream *streams;	    /* with a source, at most one, for its route */
	uint32_t stream_count;
	const struct send_method *method;
	struct fastpkt_route route; /* of the first stream */
	uint32_t device; /* the index of the interface that the route names, maybe a VLAN on nic */
	struct fastpkt_address next_hop; /* zeros if its MAC address was given */
	struct fastpkt_nic_info nic;
	uint32_t frame_size;	   /* the largest; with a source, the largest that the MTU admits */
	double mean_frame_size;	   /* 0 with a source */
	uint32_t padding;	   /* sent behind each frame */
	struct tester_terms terms; /* zeros unless the sender is a tester's */
	/*
	 * Whether the run needs a scheduler. If not, it has a source or one even stream, whose
	 * count and duration are those of the options.
	 */
	bool is_scheduled;
	double target_pps; /* of all streams, when they send the most; 0 if one is unlimited */
	double target_bps; /* in place of that for a source, whose sizes are not known */
	double peak_bps;   /* on the wire, of the streams that have a rate */
};

/*
 * Copies the caller's structs and judges them, without touching the network. With a borrowed port,
 * the options that only matter for opening one are left out. Release the plan whatever the result.
 */
int fastpkt_plan_read(struct plan *plan, const struct fastpkt_sender_options *options,
		      const struct fastpkt_port *borrowed, struct fastpkt_error *error);

/* The same for a tester. */
int fastpkt_plan_read_stamped(struct plan *plan, const struct fastpkt_sender_options *options,
			      const struct fastpkt_port *borrowed, struct tester_terms terms,
			      struct fastpkt_error *error);

/* Finds the way, and settles what depends on the interface. */
int fastpkt_plan_complete(struct plan *plan, struct fastpkt_error *error);

/* What sets one run of a complete plan apart from another. */
struct plan_changes {
	double pps;
	uint64_t count;
	uint64_t duration_ns;
	const struct fastpkt_range *size; /* for every stream, or NULL; it must outlast the plan */
};

/* Makes a complete plan with new stamps, and without asking for routes. first must outlast it. */
int fastpkt_plan_repeat(struct plan *plan, const struct plan *first,
			const struct plan_changes *changes, struct fastpkt_error *error);

void fastpkt_plan_release(struct plan *plan);

/* The steps of the calls above. */
int fastpkt_plan_check_method(const struct plan *plan, struct fastpkt_error *error);
int fastpkt_plan_routes(struct plan *plan, struct fastpkt_error *error);
int fastpkt_plan_rates(struct plan *plan, struct fastpkt_error *error);

/* With fewer frames in a call than this, packet-gso is not clearly faster than AF_XDP's copy mode.
 */
#define GSO_FRAMES_THAT_GAIN 12

/* What packet-gso cannot do for this stream, to follow "cannot"; or NULL. */
const char *fastpkt_gso_obstacle(const struct planned_stream *stream);

/* With packet-gso, for the part of a stream that one queue sends. */
struct flow_grouping fastpkt_plan_grouping(const struct plan *plan,
					   const struct planned_stream *stream, uint32_t part,
					   uint32_t parts);

/* Whether packet-gso could send the traffic of a complete plan, with enough frames in a call. */
bool fastpkt_plan_gains_by_gso(const struct plan *plan, uint32_t queues);

static inline bool plan_groups_flows(const struct plan *plan)
{
	return plan->options.method == FASTPKT_METHOD_PACKET_GSO;
}

/* The streams whose frames are sent. */
static inline uint32_t plan_stream_count(const struct plan *plan)
{
	return plan->source.fill ? 0 : plan->stream_count;
}

/* Puts the stream's name before the message of a failure, if it has one. Returns result. */
static inline int plan_blame(const struct plan *plan, const struct planned_stream *stream,
			     int result, struct fastpkt_error *error)
{
	struct fastpkt_error cause;

	if (!result || !error || (plan->stream_count == 1 && !stream->given.name))
		return result;
	cause = *error;
	return FAIL_BECAUSE(error, result, message_reason(cause.message), "stream '%s': %s",
			    stream->name, cause.message);
}

/* The id with which a queue stamps a stream's frames. */
static inline uint32_t plan_stamp_id(const struct planned_stream *stream, uint32_t queue)
{
	uint32_t first = stream->build.stamp_id;

	if (stream->build.stamp_format == STAMP_OF_UDP)
		return (uint32_t)((first - UINT64_C(1) + queue) % UINT32_MAX) + 1;
	return first + (queue << STREAM_ID_INDEX_BITS);
}
