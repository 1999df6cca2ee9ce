/* SPDX-License-Identifier: MIT */
/* From a sender's options to a loop for each of its queues. */
#include "send/device_counts.h"
#include "send/lanes.h"

#include <stdlib.h>

static int use_source(struct send_loop *loop, const struct plan *plan, struct fastpkt_error *error)
{
	loop->reader = fastpkt_source_reader_open(
		&plan->source, plan->frame_size - FASTPKT_FCS_SIZE, plan->target_bps);
	return loop->reader ? 0 : FAIL_NO_MEMORY(error);
}

static int use_stream(struct send_loop *loop, const struct plan *plan, uint32_t index,
		      uint32_t queues, struct fastpkt_error *error)
{
	int result = fastpkt_part_builder(
		plan, (struct stream_part){ plan->streams, index, queues, index }, &loop->builder,
		error);

	if (result)
		return result;
	if (plan_groups_flows(plan) && !plan->options.batch) {
		/* A batch that ended amid a group would split that group's call in two. */
		loop->batch -= loop->batch %
			       fastpkt_first_group_size(
				       fastpkt_plan_grouping(plan, plan->streams, index, queues),
				       plan->streams->flows);
	}
	loop->backend->method->prepare(loop->backend, loop->builder);
	return loop->probe ? fastpkt_departures_open(loop->probe->departures, 1, error) : 0;
}

/* One stream or a source, at an even pace. */
static int open_paced(struct fastpkt_sender *sender, uint32_t index, struct fastpkt_error *error)
{
	const struct plan *plan = &sender->plan;
	struct send_loop *loop = sender->loops[index];
	uint64_t count = plan->options.count, queues = sender->sending;

	loop->pacer = fastpkt_pacer_make(plan->target_pps, index, sender->sending);
	loop->remaining = count ? count / queues + (index < count % queues) : UINT64_MAX;
	loop->duration_ns = plan->options.duration_ns;
	loop->tail_ns = (uint64_t)(loop->pacer.interval_ns / (double)queues);
	return plan->source.fill ? use_source(loop, plan, error)
				 : use_stream(loop, plan, index, sender->sending, error);
}

/* A lane without a rate may take all of its queue. */
static double share_of_lane(const struct scheduler *scheduler, const struct lane_record *lane)
{
	double pps = 0, unlimited = 0;

	for (uint32_t i = 0; i < scheduler->lane_count; i++) {
		const struct lane_record *each = &scheduler->records[i];

		pps += MAX(each->timetable.pps, each->timetable.last_pps) / each->parts;
		unlimited += each->timetable.pps == 0;
	}
	return lane->timetable.pps > 0
		       ? MAX(lane->timetable.pps, lane->timetable.last_pps) / lane->parts / pps
		       : 1 / unlimited;
}

static int open_scheduled(struct send_loop *loop, struct scheduler *scheduler,
			  struct fastpkt_error *error)
{
	double end_ns = 0;
	int result = 0;

	for (uint32_t i = 0; !result && i < scheduler->lane_count; i++) {
		const struct lane_record *lane = &scheduler->records[i];

		end_ns = MAX(end_ns, lane->timetable.end_ns);
		if (loop->probe)
			result = fastpkt_departures_open(&loop->probe->departures[lane->stream],
							 share_of_lane(scheduler, lane), error);
	}
	loop->scheduler = scheduler;
	loop->remaining = UINT64_MAX;
	/* The lanes end by themselves, after their last frames, unless the ring takes none. */
	loop->duration_ns = isinf(end_ns) ? 0 : (uint64_t)(end_ns + MAX_LAG_NS);
	return result;
}

static bool sizes_vary(const struct plan *plan)
{
	for (uint32_t i = 0; i < plan_stream_count(plan); i++)
		if (plan->streams[i].mean_size != plan->frame_size)
			return true;
	return plan->source.fill;
}

static int open_loops(struct fastpkt_sender *sender, struct fastpkt_error *error)
{
	const struct plan *plan = &sender->plan;
	struct tx_request request = {
		.nic = &sender->link->nic.info,
		.flow = &plan->flow,
		.batch = plan->options.batch ? plan->options.batch : DEFAULT_BATCH,
		.max_len = plan->frame_size - FASTPKT_FCS_SIZE,
		.method = plan->options.method,
		.calls = plan->method,
		.device = plan->device,
		.next_hop = plan->next_hop,
	};
	int result = 0;

	for (uint32_t i = 0; !result && i < sender->loop_count; i++) {
		struct send_loop *loop = sender->loops[i] = fastpkt_alloc_lines(sizeof(*loop));
		struct scheduler *scheduler = sender->schedulers[i];

		if (!loop)
			return FAIL_NO_MEMORY(error);
		request.queue = sender->port ? port_sending_queue(sender->port, i) : NULL;
		request.drop_observer =
			(struct drop_observer){ scheduler ? fastpkt_scheduler_note_drop : NULL,
						scheduler };
		loop->batch = request.batch;
		loop->padding = plan->padding;
		loop->probe = sender->trips ? sender->trips->probes[i] : NULL;
		loop->sizes_vary = sizes_vary(plan);
		loop->groups_streams = plan_groups_flows(plan) && plan->stream_count > 1;
		loop->shares_cpu = i < sender->sending && queue_shares_cpu(&sender->placement, i);
		result = plan->method->open(&request, &loop->backend, error);
		if (!result && i < sender->sending)
			result = scheduler ? open_scheduled(loop, scheduler, error)
					   : open_paced(sender, i, error);
	}
	return result;
}

/* For a complete plan. */
static int set_up(struct fastpkt_sender *sender, struct fastpkt_error *error)
{
	const struct plan *plan = &sender->plan;
	int result = fastpkt_sender_connect(sender, error);

	if (!result)
		result = fastpkt_source_prepare(plan, error);
	if (!result && plan->options.latency)
		result = fastpkt_trips_open(&sender->trips, sender->port, plan->stream_count,
					    plan->streams->build.stamp_format,
					    plan->streams->build.stamp_id, error);
	if (!result && plan->is_scheduled)
		result = fastpkt_lanes_assign(plan, sender->sending, sender->schedulers,
					      &sender->budget, error);
	sender->kernel_split_gso = !result && fastpkt_kernel_splits_gso(sender);
	return result ? result : open_loops(sender, error);
}

static int create(struct fastpkt_port *borrowed, struct fastpkt_sender **sender,
		  struct fastpkt_error *error)
{
	*sender = calloc(1, sizeof(**sender));
	if (!*sender)
		return FAIL_NO_MEMORY(error);
	(*sender)->port = borrowed;
	return fastpkt_run_open(&(*sender)->run, &fastpkt_sender_tasks, *sender, error);
}

static int list_cpus(struct fastpkt_sender *sender, struct fastpkt_error *error)
{
	const struct fastpkt_sender_options *options = &sender->plan.options;

	return fastpkt_placement_list(&sender->placement, options->cpus, options->cpu_count, false,
				      error);
}

static int finish_opening(struct fastpkt_sender *sender, int result, struct fastpkt_sender **opened,
			  struct fastpkt_error *error)
{
	result = result ?: set_up(sender, error);
	*opened = result ? NULL : sender;
	if (result)
		fastpkt_sender_close(sender);
	return result;
}

static int open_sender(struct fastpkt_port *borrowed, struct sender_terms terms,
		       const struct fastpkt_sender_options *options, struct fastpkt_sender **opened,
		       struct fastpkt_error *error)
{
	struct fastpkt_sender *sender;
	int result = create(borrowed, &sender, error);

	result = result
			 ?: fastpkt_plan_read_stamped(&sender->plan, options, borrowed,
						      terms.tester, error);
	if (!result) {
		sender->plan.padding = terms.padding;
		result = list_cpus(sender, error) ?: fastpkt_plan_complete(&sender->plan, error);
	}
	if (!result && terms.cores.parts > 1 && !sender->placement.asked)
		fastpkt_placement_keep_share(&sender->placement, sender->plan.nic.numa_node,
					     terms.cores);
	return finish_opening(sender, result, opened, error);
}

int fastpkt_sender_open_again(const struct fastpkt_sender *first,
			      const struct plan_changes *changes, struct fastpkt_sender **opened,
			      struct fastpkt_error *error)
{
	struct fastpkt_sender *sender;
	int result = create(first->port, &sender, error);

	result = result ?: fastpkt_plan_repeat(&sender->plan, &first->plan, changes, error);
	if (!result) {
		sender->plan.port.queues = first->sending;
		result = list_cpus(sender, error);
	}
	return finish_opening(sender, result, opened, error);
}

int fastpkt_sender_open(const struct fastpkt_sender_options *options,
			struct fastpkt_sender **opened, struct fastpkt_error *error)
{
	return open_sender(NULL, (struct sender_terms){ 0 }, options, opened, error);
}

int fastpkt_sender_open_on(struct fastpkt_port *port, const struct fastpkt_sender_options *options,
			   struct fastpkt_sender **opened, struct fastpkt_error *error)
{
	return open_sender(port, (struct sender_terms){ 0 }, options, opened, error);
}

int fastpkt_sender_open_padding(uint32_t padding, const struct fastpkt_sender_options *options,
				struct fastpkt_sender **opened, struct fastpkt_error *error)
{
	return open_sender(NULL, (struct sender_terms){ .padding = padding }, options, opened,
			   error);
}

int fastpkt_sender_open_for_tester(struct fastpkt_port *port, struct sender_terms terms,
				   const struct fastpkt_sender_options *options,
				   struct fastpkt_sender **opened, struct fastpkt_error *error)
{
	return open_sender(port, terms, options, opened, error);
}

void fastpkt_sender_close(struct fastpkt_sender *sender)
{
	if (!sender || run_is_inherited(&sender->run))
		return;
	fastpkt_run_close(&sender->run);
	for (size_t i = 0; i < ARRAY_SIZE(sender->loops) && sender->loops[i]; i++) {
		struct send_loop *loop = sender->loops[i];

		if (loop->backend)
			loop->backend->method->close(loop->backend);
		fastpkt_builder_close(loop->builder);
		free(loop->reader);
		free(loop);
	}
	for (size_t i = 0; i < ARRAY_SIZE(sender->schedulers); i++)
		fastpkt_scheduler_close(sender->schedulers[i]);
	fastpkt_trips_close(sender->trips);
	fastpkt_sender_disconnect(sender);
	fastpkt_plan_release(&sender->plan);
	free(sender);
}
