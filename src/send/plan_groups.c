/* SPDX-License-Identifier: MIT */
/* How many frames in a row have one flow with packet-gso, so that they can share a call. */
#include "send/method/gso_call.h"
#include "send/plan.h"
#include "send/send_loop.h"

static uint32_t batch_of(const struct plan *plan)
{
	return plan->options.batch ?: DEFAULT_BATCH;
}

/* An unlimited stream is taken to have an equal share of a count that the streams share. */
static double share_of_count(const struct plan *plan, const struct timetable *table)
{
	double share = plan->target_pps > 0 ? MAX(table->pps, table->last_pps) / plan->target_pps
					    : 1.0 / plan->stream_count;

	return (double)plan->options.count * share;
}

static uint64_t expected_frames(const struct plan *plan, const struct timetable *table)
{
	double frames = INFINITY;

	if (table->pps > 0 && !isinf(table->end_ns))
		frames = timetable_frames_until(table, table->end_ns);
	if (plan->options.count && plan->stream_count > 1)
		frames = MIN(frames, share_of_count(plan, table));
	return frames < (double)table->count ? (uint64_t)ceil(frames) : table->count;
}

/* A frame never waits for others, so a group is of no use beyond what can be due at once. */
static uint32_t most_frames(const struct plan *plan, const struct planned_stream *stream,
			    uint32_t parts)
{
	const struct timetable *table = &stream->timetable;
	double due = MAX(table->pps, table->last_pps) / parts * BURST_NS / NS_PER_S;
	uint32_t most =
		MIN(gso_frames_that_fit(stream->frame_size - FASTPKT_FCS_SIZE), batch_of(plan));

	return table->pps > 0 ? (uint32_t)MIN(MAX(due, table->burst), most) : most;
}

struct flow_grouping fastpkt_plan_grouping(const struct plan *plan,
					   const struct planned_stream *stream, uint32_t part,
					   uint32_t parts)
{
	const struct timetable *table = &stream->timetable;

	return (struct flow_grouping){
		most_frames(plan, stream, parts),
		share_of_part(expected_frames(plan, table), table->burst, part, parts),
	};
}

bool fastpkt_plan_gains_by_gso(const struct plan *plan, uint32_t queues)
{
	if (plan->options.source || plan->options.latency ||
	    batch_of(plan) / plan->stream_count < GSO_FRAMES_THAT_GAIN)
		return false;
	for (uint32_t i = 0; i < plan->stream_count; i++) {
		const struct planned_stream *stream = &plan->streams[i];
		struct flow_grouping grouping = fastpkt_plan_grouping(plan, stream, 0, queues);

		if (fastpkt_gso_obstacle(stream) || stream->mean_size != stream->frame_size ||
		    stream->is_padded ||
		    fastpkt_first_group_size(grouping, stream->flows) < GSO_FRAMES_THAT_GAIN)
			return false;
	}
	return true;
}
