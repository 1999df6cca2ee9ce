/* SPDX-License-Identifier: MIT */
/* Gives several frames in a row the same flow, so that they can share one set of headers. */
#pragma once

#include "frame/builder.h"

struct flow_grouping {
	uint32_t most_frames; /* of one flow in a row */
	uint64_t expected;    /* frames in all, or UINT64_MAX if that is not known */
};

/*
 * Changes a builder that has made no frame yet. The flows keep their order. Among the expected
 * frames each flow has as many as it would have had without groups, for which the groups are made
 * smaller where that is needed. The builder moves, and is closed if the call fails.
 */
int fastpkt_builder_group_flows(struct fastpkt_builder **builder, struct flow_grouping grouping,
				struct fastpkt_error *error);

/* How many of the flows have had a frame, once the builder has made so many frames. */
uint64_t fastpkt_flows_reached(struct flow_grouping grouping, uint64_t flows, uint64_t frames);

/* The frames that each flow gets in the first round. */
uint32_t fastpkt_first_group_size(struct flow_grouping grouping, uint64_t flows);
