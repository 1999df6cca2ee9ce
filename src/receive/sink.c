/* SPDX-License-Identifier: MIT */
#include "receive/sink.h"
#include "frame/address.h"

#include <inttypes.h>
#include <stdlib.h>

#define WATCH_NS (250 * NS_PER_MS)

/* The XDP program cannot end the run at a count, so its counters are read this often. */
#define COUNT_WATCH_NS (20 * NS_PER_MS)

/* At the end, frames on their way get this long; silence for a step means that none is. */
#define LINGER_STEP_NS (25 * NS_PER_MS)
#define LINGER_STEPS 8

static void work(void *owner, unsigned int index)
{
	struct fastpkt_sink *sink = owner;

	for (uint32_t i = index; i < sink->loop_count; i += sink->thread_count) {
		const struct fastpkt_port_stats *before = &sink->queues_at_open[i];

		sink->loops[i]->end_ns =
			clock_deadline(sink->run.start_ns, sink->options.duration_ns);
		fastpkt_backlog_watch(&sink->backlogs[i], sink->loops[i],
				      before->rx_drop_rx_ring + before->rx_drop_fill_ring);
	}
	fastpkt_receive_loop_run(sink->loops[index], &sink->run.workers.stop);
}

static uint64_t frames_seen(struct fastpkt_sink *sink)
{
	struct receive_counters counters = fastpkt_sink_count_frames(sink, FASTPKT_ALL_QUEUES);

	return counters.frames + counters.surplus;
}

/* Queues do not stop at one instant, so a stream cut in mid-flow would seem to end in gaps. */
static void linger(struct fastpkt_sink *sink)
{
	fastpkt_loss_tracker_age(sink->loss_tracker);
	sink->cut_short = true;
	for (int step = 0; step < LINGER_STEPS && sink->cut_short; step++) {
		uint64_t before = frames_seen(sink);

		clock_pause(LINGER_STEP_NS, NO_DEADLINE);
		sink->cut_short = frames_seen(sink) != before;
	}
}

static int check_sequences(struct fastpkt_sink *sink, struct fastpkt_error *error)
{
	if (!sink->loss_tracker)
		return 0;
	fastpkt_loss_tracker_age(sink->loss_tracker);
	if (fastpkt_loss_tracker_totals(sink->loss_tracker).overflowed)
		return FAIL(error, -E2BIG,
			    "more than %d sequences came at once, too many to verify: "
			    "send fewer streams, or from fewer queues",
			    FASTPKT_MAX_SEQUENCES);
	return 0;
}

static int check_links(struct fastpkt_sink *sink, struct fastpkt_error *error)
{
	struct link_state link;
	int result = fastpkt_link_monitor_check(sink->port->link, &link, error);

	if (!result && sink->output && sink->output != sink->port)
		result = fastpkt_link_monitor_check(sink->output->link, &link, error);
	return result;
}

static int check_output(struct fastpkt_sink *sink, struct fastpkt_error *error)
{
	struct fastpkt_port_stats stats;

	if (sink->reflector)
		return fastpkt_reflector_conclude(sink->reflector, error);
	if (!sink->output)
		return 0;
	stats = fastpkt_sink_count_output(sink);
	if (stats.tx_offered && !stats.tx_sent)
		return FAIL(
			error, -EIO,
			"%s took none of the %" PRIu64
			" frames: check that it and the other end are up, and that their MTUs agree",
			sink->output->link->nic.info.name, stats.tx_offered);
	return 0;
}

static void supervise(void *owner)
{
	struct fastpkt_sink *sink = owner;
	uint64_t deadline = clock_deadline(sink->run.start_ns, sink->options.duration_ns);
	bool watches_count = sink->options.count && !sink->loop_count;
	uint64_t period = watches_count ? COUNT_WATCH_NS : WATCH_NS;
	struct fastpkt_error failure;

	while (!flag_wait(&sink->run.supervisor.stop, MIN(clock_now() + period, deadline))) {
		if (clock_now() >= deadline ||
		    (watches_count && frames_seen(sink) >= sink->options.count))
			break;
		if (check_links(sink, &failure) || check_sequences(sink, &failure))
			run_fail(&sink->run, &failure);
	}
	if (sink->loss_tracker)
		linger(sink);
	fastpkt_port_stop_receiving(sink->port);
}

static void conclude(void *owner)
{
	struct fastpkt_sink *sink = owner;
	struct fastpkt_error failure;

	if (check_sequences(sink, &failure) || check_output(sink, &failure))
		run_fail(&sink->run, &failure);
	counter_set(&sink->end_ns, clock_now());
}

static const struct run_tasks tasks = { "fastpkt-rx", work, supervise, conclude };

static int check_options(const struct fastpkt_sink_options *options, struct fastpkt_error *error)
{
	bool forwards = options->action == FASTPKT_ACTION_FORWARD;
	bool has_mac = !mac_is_zero(&options->destination_mac);

	if (options->action > FASTPKT_ACTION_REFLECT)
		return FAIL(error, -EINVAL, "action %u is unknown: use enum fastpkt_action",
			    options->action);
	if ((options->expect || options->expected_stream_count) &&
	    options->action != FASTPKT_ACTION_VERIFY)
		return FAIL(error, -EINVAL,
			    "only verification can expect frames: choose that action");
	if (options->cpu_count && options->action == FASTPKT_ACTION_COUNT)
		return FAIL(error, -EINVAL,
			    "counting happens in the XDP program, with no thread: give no CPUs");
	if (options->cpu_count && options->action == FASTPKT_ACTION_REFLECT)
		return FAIL(error, -EINVAL,
			    "reflecting happens in the XDP program, with no thread: give no CPUs");
	if (forwards && (!options->output || !has_mac))
		return FAIL(
			error, -EINVAL,
			"forwarding needs an output and the next hop's MAC, which cannot be all zeros: give both");
	if (!forwards && (options->output || has_mac))
		return FAIL(
			error, -EINVAL,
			"only forwarding has an output and a destination MAC: choose that action");
	return 0;
}

static int copy_expected_streams(struct fastpkt_sink *sink, struct fastpkt_error *error)
{
	const struct fastpkt_expected_stream *given = sink->options.expected_streams;
	uint32_t count = sink->options.expected_stream_count;

	if (!count)
		return 0;
	if (!given || count > FASTPKT_MAX_STREAMS)
		return FAIL(
			error, -EINVAL,
			"expected_stream_count is %u: give that many expected_streams, and at most %d",
			count, FASTPKT_MAX_STREAMS);
	sink->expected = calloc(count, sizeof(*sink->expected));
	if (!sink->expected)
		return FAIL_NO_MEMORY(error);
	for (uint32_t i = 0; i < count; i++) {
		const char *name = given[i].name ? given[i].name : "";

		if (strlen(name) >= FASTPKT_STREAM_NAME_SIZE)
			return FAIL(error, -EINVAL,
				    "the name of stream %u has more than %d bytes: shorten it",
				    i + 1, FASTPKT_STREAM_NAME_SIZE - 1);
		memcpy(sink->expected[i].name, name, strlen(name) + 1);
		sink->expected[i].count = given[i].count;
	}
	return 0;
}

static int open_ports(struct fastpkt_sink *sink, struct fastpkt_error *error)
{
	const struct fastpkt_sink_options *options = &sink->options;
	struct placement *placement = &sink->placement;
	int result = check_options(options, error);

	if (!result)
		result = copy_expected_streams(sink, error);
	if (!result)
		result = fastpkt_placement_list(placement, options->cpus, options->cpu_count, true,
						error);
	if (!result)
		result = fastpkt_sink_connect(sink, error);
	if (result)
		return result;
	fastpkt_placement_place(placement,
				fastpkt_placement_request(sink->port, sink->port->info.queues));
	if (sink->output)
		placement->queue_count = MIN(placement->queue_count, sink->output->info.queues);
	sink->thread_count = sink->port->queues[0] ? placement->queue_count : 0;
	return 0;
}

static struct relay relay_for(const struct fastpkt_sink *sink, uint32_t index)
{
	const struct fastpkt_port *output = sink->output;

	return (struct relay){
		.output = output->queues[index % output->info.queues],
		.mtu = output->link->nic.info.mtu,
		.max_pending = fastpkt_relay_max_pending(sink->port->queues[index]),
		.echoes = sink->options.action == FASTPKT_ACTION_ECHO,
		.macs = { sink->options.destination_mac, output->link->nic.info.mac },
	};
}

static int open_loops(struct fastpkt_sink *sink, struct fastpkt_error *error)
{
	bool verifies = sink->options.action == FASTPKT_ACTION_VERIFY;

	sink->quota = (struct quota){ .limit = sink->options.count,
				      .reached = &sink->run.supervisor.stop };
	sink->loss_tracker = verifies ? fastpkt_loss_tracker_open() : NULL;
	if (verifies && !sink->loss_tracker)
		return FAIL_NO_MEMORY(error);
	if (verifies)
		sink->merge = fastpkt_nic_queue_merge(&sink->port->link->nic.info);
	while (fastpkt_port_queue(sink->port, sink->loop_count)) {
		struct receive_loop *loop = fastpkt_alloc_lines(sizeof(*loop));

		if (!loop)
			return FAIL_NO_MEMORY(error);
		loop->queue = fastpkt_port_queue(sink->port, sink->loop_count);
		loop->arrivals = fastpkt_steering_arrivals(
			&sink->port->steering, sink->port->info.first_queue + sink->loop_count);
		loop->quota = sink->quota.limit ? &sink->quota : NULL;
		loop->verifier = verifies ? fastpkt_verifier_open(sink->loss_tracker) : NULL;
		if (sink->output)
			loop->relay = relay_for(sink, sink->loop_count);
		if (sink->loop_count >= sink->thread_count)
			sink->loops[sink->loop_count - sink->thread_count]->next = loop;
		sink->loops[sink->loop_count++] = loop;
		if (verifies && !loop->verifier)
			return FAIL_NO_MEMORY(error);
	}
	return 0;
}

int fastpkt_sink_open_on(struct fastpkt_port *port, const struct fastpkt_sink_options *options,
			 struct fastpkt_sink **opened, struct fastpkt_error *error)
{
	struct fastpkt_sink *sink = fastpkt_alloc_lines(sizeof(*sink));
	int result;

	*opened = NULL;
	if (!sink)
		return FAIL_NO_MEMORY(error);
	sink->port = port;
	result = fastpkt_run_open(&sink->run, &tasks, sink, error);
	if (!result)
		result = READ_OPTIONS(&sink->options, options, "fastpkt_sink_options",
				      sink->options.reserved[0] | sink->options.reserved[1] |
					      sink->options.reserved2,
				      error);
	if (!result)
		result = open_ports(sink, error);
	if (!result)
		result = open_loops(sink, error);
	if (result) {
		fastpkt_sink_close(sink);
		return result;
	}
	*opened = sink;
	return 0;
}

int fastpkt_sink_open(const struct fastpkt_sink_options *options, struct fastpkt_sink **opened,
		      struct fastpkt_error *error)
{
	return fastpkt_sink_open_on(NULL, options, opened, error);
}

int fastpkt_sink_start(struct fastpkt_sink *sink, struct fastpkt_error *error)
{
	return fastpkt_placement_start(&sink->placement, &sink->run, sink->thread_count, error);
}

int fastpkt_sink_wait(struct fastpkt_sink *sink, int timeout_ms, struct fastpkt_error *error)
{
	return fastpkt_run_wait(&sink->run, timeout_ms, error);
}

void fastpkt_sink_stop(struct fastpkt_sink *sink)
{
	run_stop(&sink->run);
}

struct fastpkt_port *fastpkt_sink_port(struct fastpkt_sink *sink)
{
	return sink->port;
}

struct fastpkt_port *fastpkt_sink_output_port(struct fastpkt_sink *sink)
{
	return sink->output;
}

void fastpkt_sink_close(struct fastpkt_sink *sink)
{
	if (!sink || run_is_inherited(&sink->run))
		return;
	fastpkt_run_close(&sink->run);
	for (uint32_t i = 0; i < sink->loop_count; i++) {
		fastpkt_verifier_close(sink->loops[i]->verifier);
		free(sink->loops[i]);
	}
	fastpkt_loss_tracker_close(sink->loss_tracker);
	fastpkt_sink_disconnect(sink);
	free(sink->expected);
	free(sink);
}
