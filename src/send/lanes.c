/* SPDX-License-Identifier: MIT */
#include "send/lanes.h"

/*
 * Up to this many lanes, every stream is on every queue. Beyond it, the streams get lanes by their
 * share of the frames, which keeps the memory here and at the receiver within twice this many.
 */
#define LANE_BUDGET FASTPKT_MAX_STREAMS

struct assignment {
	const struct plan *plan;
	struct scheduler **schedulers;
	uint32_t queues;
	double loads[FASTPKT_MAX_QUEUES]; /* in frames per second */
};

/* A stream without a rate counts as much as all those that have one. */
static double load_of(const struct plan *plan, const struct planned_stream *stream)
{
	const struct timetable *table = &stream->timetable;

	if (table->pps > 0)
		return MAX(table->pps, table->last_pps);
	return MAX(fastpkt_line_rate_pps(plan->peak_bps, FASTPKT_MIN_FRAME_SIZE), 1);
}

static uint32_t least_loaded(const struct assignment *assignment, const bool *taken)
{
	uint32_t best = 0;

	for (uint32_t queue = 1; queue < assignment->queues; queue++)
		if (taken[best] ||
		    (!taken[queue] && assignment->loads[queue] < assignment->loads[best]))
			best = queue;
	return best;
}

/* With a single stream, the run's count is that stream's own. */
static bool streams_share_count(const struct plan *plan)
{
	return plan->options.count && plan->stream_count > 1;
}

static bool is_ended_by_own_count(const struct plan *plan, const struct planned_stream *stream)
{
	const struct timetable *table = &stream->timetable;

	if (table->count == UINT64_MAX || streams_share_count(plan))
		return false;
	return stream->build.as_flow || isinf(table->end_ns) ||
	       timetable_end_ns(table) < table->end_ns;
}

/*
 * If the number of frames is known, the queues together send the frames that one queue would.
 * Otherwise each starts with its own share of the flows, so that they load all flows equally
 * whenever the run ends.
 */
static uint64_t flows_before_part(const struct plan *plan, const struct planned_stream *stream,
				  uint32_t part, uint32_t parts)
{
	const struct timetable *table = &stream->timetable;
	uint64_t shared = table->count, before = 0;

	if (!is_ended_by_own_count(plan, stream))
		shared = MIN(shared, MIN(stream->flows, UINT64_MAX - 1));
	for (uint32_t earlier = 0; earlier < part; earlier++)
		before += share_of_part(shared, table->burst, earlier, parts);
	return before;
}

int fastpkt_part_builder(const struct plan *plan, struct stream_part part,
			 struct fastpkt_builder **builder, struct fastpkt_error *error)
{
	struct builder_options build = part.stream->build;
	int result;

	build.stamp_id = plan_stamp_id(part.stream, part.queue);
	build.skip += flows_before_part(plan, part.stream, part.part, part.parts);
	result = fastpkt_planned_builder(part.stream, &build, builder, error);
	if (result || !plan_groups_flows(plan))
		return result;
	return fastpkt_builder_group_flows(
		builder, fastpkt_plan_grouping(plan, part.stream, part.part, part.parts), error);
}

static int assign_stream(struct assignment *assignment, uint32_t index, uint32_t parts,
			 struct fastpkt_error *error)
{
	const struct planned_stream *stream = &assignment->plan->streams[index];
	struct lane_record record = { .timetable = stream->timetable,
				      .stream = index,
				      .parts = parts };
	bool taken[FASTPKT_MAX_QUEUES] = { false };

	for (; record.part < parts; record.part++) {
		uint32_t queue = least_loaded(assignment, taken);
		struct fastpkt_builder *builder;
		int result = fastpkt_part_builder(
			assignment->plan, (struct stream_part){ stream, record.part, parts, queue },
			&builder, error);

		if (result)
			return result;
		fastpkt_scheduler_add(assignment->schedulers[queue], builder, &record);
		taken[queue] = true;
		assignment->loads[queue] += load_of(assignment->plan, stream) / parts;
	}
	return 0;
}

int fastpkt_lanes_assign(const struct plan *plan, uint32_t queues, struct scheduler **schedulers,
			 uint64_t *budget, struct fastpkt_error *error)
{
	struct assignment assignment = { plan, schedulers, queues, { 0 } };
	bool shares_count = streams_share_count(plan);
	double total_load = 0;
	int result = 0;

	*budget = plan->options.count;
	for (uint32_t queue = 0; queue < queues; queue++) {
		schedulers[queue] =
			fastpkt_scheduler_open(plan->stream_count, shares_count ? budget : NULL);
		if (!schedulers[queue])
			return FAIL_NO_MEMORY(error);
	}
	for (uint32_t i = 0; i < plan->stream_count; i++)
		total_load += load_of(plan, &plan->streams[i]);
	for (uint32_t i = 0; !result && i < plan->stream_count; i++) {
		double lanes =
			ceil(load_of(plan, &plan->streams[i]) / total_load * LANE_BUDGET - 1e-9);
		bool on_all = plan->stream_count * queues <= LANE_BUDGET || lanes >= queues;

		result = assign_stream(&assignment, i, on_all ? queues : (uint32_t)MAX(lanes, 1),
				       error);
	}
	for (uint32_t queue = 0; !result && queue < queues; queue++)
		result = fastpkt_scheduler_begin(schedulers[queue], error);
	return result;
}
