/* SPDX-License-Identifier: MIT */
/*
 * A round gives each flow one group of frames. The builder's own walk chooses the flows, and each
 * choice is then repeated in the picks, from which the builder fills its columns.
 */
#include "frame/flow_groups.h"

#include <stdlib.h>

struct round {
	uint64_t flows_left;
	uint64_t larger_left; /* so many of those come first, and get one frame more */
	uint32_t group_size;
};

struct field_indexes {
	uint32_t of_flows[LOOKAHEAD];
	uint32_t of_frames[LOOKAHEAD];
};

struct grouped_builder {
	struct fastpkt_builder builder; /* first, so that closing it frees the rest */
	look_ahead_fn *look_ahead;	/* the builder's own */
	struct flow_grouping grouping;	/* expected counts down */
	struct round round;
	uint32_t flow; /* the place of the current one in of_flows */
	uint32_t left_in_group;
	struct field_indexes fields[];
};

static uint64_t divide_up(uint64_t total, uint64_t parts)
{
	return total / parts + (total % parts != 0);
}

/* The rounds are of about one size, because a last round of tiny groups would be a slow one. */
static struct round plan_round(struct flow_grouping grouping, uint64_t flows)
{
	uint64_t frames_each, rounds;

	if (!grouping.expected || grouping.expected == UINT64_MAX)
		return (struct round){ flows, 0, grouping.most_frames };
	frames_each = divide_up(grouping.expected, flows);
	rounds = divide_up(frames_each, grouping.most_frames);
	if (rounds > 1)
		return (struct round){ flows, 0, (uint32_t)divide_up(frames_each, rounds) };
	return (struct round){ MIN(flows, grouping.expected), grouping.expected % flows,
			       (uint32_t)(grouping.expected / flows) };
}

/* Looks ahead only for the flows' sake, so the sizes must not move on. */
static void choose_flows(struct grouped_builder *self)
{
	struct fastpkt_builder *builder = &self->builder;
	struct size_cycle sizes = builder->sizes;

	builder->sizes.count = 1;
	self->look_ahead(builder);
	builder->sizes = sizes;
	for (uint32_t i = 0; i < builder->flows.field_count; i++)
		memcpy(self->fields[i].of_flows, builder->flows.fields[i].indexes,
		       sizeof(self->fields[i].of_flows));
}

static void begin_group(struct grouped_builder *self)
{
	struct round *round = &self->round;

	self->flow = (self->flow + 1) % LOOKAHEAD;
	if (!self->flow)
		choose_flows(self);
	if (!round->flows_left)
		*round = plan_round(self->grouping, self->builder.flows.count);
	self->left_in_group = round->group_size + (round->larger_left > 0);
	round->larger_left -= round->larger_left > 0;
	round->flows_left--;
	if (self->grouping.expected && self->grouping.expected != UINT64_MAX)
		self->grouping.expected -= self->left_in_group;
}

static void repeat_flows(struct grouped_builder *self)
{
	for (size_t from = 0, count; from < LOOKAHEAD; from += count) {
		if (!self->left_in_group)
			begin_group(self);
		count = MIN(self->left_in_group, LOOKAHEAD - from);
		self->left_in_group -= (uint32_t)count;
		for (uint32_t field = 0; field < self->builder.flows.field_count; field++) {
			uint32_t index = self->fields[field].of_flows[self->flow];

			for (size_t i = from; i < from + count; i++)
				self->fields[field].of_frames[i] = index;
		}
	}
}

static void look_ahead_in_groups(struct fastpkt_builder *builder)
{
	struct grouped_builder *self = (struct grouped_builder *)builder;
	uint32_t *own_picks[MAX_VARYING_FIELDS] = { NULL };
	struct flow_walk walk;

	repeat_flows(self);
	walk = builder->flows;
	for (uint32_t i = 0; i < walk.field_count; i++) {
		own_picks[i] = walk.fields[i].picks;
		walk.fields[i].picks = self->fields[i].of_frames;
	}
	builder->flows.count = LOOKAHEAD;
	builder->flows.pick = 0;
	self->look_ahead(builder);
	for (uint32_t i = 0; i < walk.field_count; i++)
		walk.fields[i].picks = own_picks[i];
	builder->flows.count = walk.count;
	builder->flows.pick = walk.pick;
}

int fastpkt_builder_group_flows(struct fastpkt_builder **builder, struct flow_grouping grouping,
				struct fastpkt_error *error)
{
	struct fastpkt_builder *plain = *builder;
	struct grouped_builder *self;

	if (grouping.most_frames <= 1 || !plain->flows.field_count)
		return 0;
	self = fastpkt_alloc_lines(sizeof(*self) +
				   plain->flows.field_count * sizeof(*self->fields));
	*builder = (struct fastpkt_builder *)self;
	if (!self) {
		fastpkt_builder_close(plain);
		return FAIL_NO_MEMORY(error);
	}
	self->builder = *plain;
	self->look_ahead = plain->look_ahead;
	self->builder.look_ahead = look_ahead_in_groups;
	self->grouping = grouping;
	self->flow = LOOKAHEAD - 1;
	free(plain);
	return 0;
}

uint64_t fastpkt_flows_reached(struct flow_grouping grouping, uint64_t flows, uint64_t frames)
{
	struct round round = plan_round(grouping, flows);
	uint64_t in_larger = MIN(frames, round.larger_left * (round.group_size + 1));

	return MIN(flows, divide_up(in_larger, round.group_size + 1) +
				  divide_up(frames - in_larger, MAX(round.group_size, 1)));
}

uint32_t fastpkt_first_group_size(struct flow_grouping grouping, uint64_t flows)
{
	return MAX(plan_round(grouping, flows).group_size, 1);
}
