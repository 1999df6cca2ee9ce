/* SPDX-License-Identifier: MIT */
/* From a sender's options to a port, and a loop for each of its queues. */
#include "frame/address.h"
#include "frame/headers.h"
#include "traffic/sender.h"

#include <stdlib.h>

#define MIN_PPS 1e-3
#define MAX_PPS 1e10

/* Without a count, queues start this far apart, which spreads them over a prefix of any length. */
#define QUEUE_SKIP 0x9e3779b9U

/* The caller's structs, copied and completed. */
struct plan {
	struct fastpkt_sender_options options;
	struct fastpkt_port_options port;
	struct fastpkt_flow flow;
	struct fastpkt_nic_info nic;
};

static int read_plan(struct plan *plan, const struct fastpkt_sender_options *given,
		     struct fastpkt_error *error)
{
	struct fastpkt_sender_options *options = &plan->options;
	int result;

	result = fastpkt_sized_read(options, sizeof(*options), given, "fastpkt_sender_options",
				    error);
	if (!result)
		result = fastpkt_sized_read(&plan->flow, sizeof(plan->flow), options->flow,
					    "fastpkt_flow", error);
	if (!result && options->port)
		result = fastpkt_sized_read(&plan->port, sizeof(plan->port), options->port,
					    "fastpkt_port_options", error);
	if (result)
		return result;
	if (options->batch > FASTPKT_MAX_BATCH)
		return FAIL(error, -EINVAL, "a batch of %u is too large: use 1 to %d",
			    options->batch, FASTPKT_MAX_BATCH);
	if (!(options->rate >= 0) || options->rate_unit > FASTPKT_RATE_PERCENT)
		return FAIL(
			error, -EINVAL,
			"rate %g in unit %u is not valid: give 0 or more, in an enum fastpkt_rate_unit",
			options->rate, options->rate_unit);
	if (options->verify && !plan->flow.stream_id)
		plan->flow.stream_id = 1 + arc4random_uniform(UINT32_MAX);
	return 0;
}

/* A builder judges the flow, so that a bad one is refused before the network is touched. */
static int measure_frames(struct fastpkt_sender *sender, const struct plan *plan,
			  struct fastpkt_error *error)
{
	struct fastpkt_builder *builder;
	int result = fastpkt_builder_open(&plan->flow, &builder, error);

	if (!result)
		sender->frame_size = fastpkt_builder_frame_size(builder);
	fastpkt_builder_close(builder);
	return result;
}

static int find_route(struct fastpkt_sender *sender, struct plan *plan, struct fastpkt_error *error)
{
	struct fastpkt_route *route = &sender->route;
	int result = 0;

	*route = (struct fastpkt_route){ .struct_size = sizeof(*route),
					 .destination_mac = plan->flow.destination_mac,
					 .allow_gateway = plan->options.allow_gateway,
					 .notifier = plan->port.notifier };
	plan->nic.struct_size = sizeof(plan->nic);
	/* The name given may be an alternative one, too long for the route. */
	if (plan->port.interface)
		result = fastpkt_nic_query(plan->port.interface, &plan->nic, error);
	memcpy(route->interface, plan->nic.name, sizeof(route->interface));
	if (!result)
		result = fastpkt_route_find(&plan->flow.destination, route, error);
	if (result)
		return result;
	if (route->vlan && plan->flow.vlan && route->vlan != plan->flow.vlan)
		return FAIL(
			error, -EINVAL,
			"the route goes through VLAN %u of %s, not VLAN %u: leave the tag to the route, or name %s and the MAC address",
			route->vlan, route->interface, plan->flow.vlan, route->interface);
	if (route->vlan)
		plan->flow.vlan = route->vlan;
	plan->flow.destination_mac = route->destination_mac;
	if (mac_is_zero(&plan->flow.source_mac))
		plan->flow.source_mac = route->source_mac;
	return fastpkt_nic_query(route->interface, &plan->nic, error);
}

static int check_mtu(const struct fastpkt_sender *sender, const struct plan *plan,
		     struct fastpkt_error *error)
{
	const struct fastpkt_nic_info *nic = &plan->nic;
	uint32_t framing = ETHERNET_LEN + (plan->flow.vlan ? VLAN_TAG_LEN : 0) + FASTPKT_FCS_SIZE;

	if (sender->frame_size > nic->mtu + framing)
		return FAIL(
			error, -EMSGSIZE,
			"frame size %u is too large for the MTU of %s, %u: send at most %u, or raise "
			"it on both ends with `ip link set %s mtu %u`",
			sender->frame_size, nic->name, nic->mtu, nic->mtu + framing, nic->name,
			sender->frame_size - framing);
	return 0;
}

static int settle_rate(struct fastpkt_sender *sender, const struct plan *plan,
		       struct fastpkt_error *error)
{
	double rate = plan->options.rate;

	if (rate == 0)
		return 0;
	if (plan->options.rate_unit == FASTPKT_RATE_PERCENT && !plan->nic.speed_bps)
		return FAIL(
			error, -ENODATA,
			"the speed of %s is unknown, so %g%% of it is too: give the rate in frames "
			"or bits per second",
			plan->nic.name, rate);
	if (plan->options.rate_unit == FASTPKT_RATE_PERCENT)
		rate *= (double)plan->nic.speed_bps / 100;
	if (plan->options.rate_unit != FASTPKT_RATE_PPS)
		rate = fastpkt_line_rate_pps(rate, sender->frame_size);
	if (rate < MIN_PPS || rate > MAX_PPS)
		return FAIL(error, -EINVAL, "a rate of %g frames/s is out of range: use %g to %g",
			    rate, MIN_PPS, MAX_PPS);
	sender->target_pps = rate;
	return 0;
}

static int open_port(struct fastpkt_sender *sender, struct plan *plan, struct fastpkt_error *error)
{
	struct placement *placement = &sender->crew.placement;
	struct fastpkt_port_options *port = &plan->port;
	uint32_t spare_queues = (uint32_t)subtract_or_zero(plan->nic.tx_queues, port->first_queue);
	int result;

	port->struct_size = sizeof(*port);
	port->interface = sender->route.interface;
	port->role = FASTPKT_ROLE_SEND;
	port->tx_buffer_len = sender->frame_size - FASTPKT_FCS_SIZE;
	/* A thread on a far node, or beside another on its core, would take more than it adds. */
	if (!port->queues)
		port->queues =
			MIN(MIN(spare_queues, FASTPKT_MAX_QUEUES),
			    placement->asked || !plan->nic.physical
				    ? placement->cpu_count
				    : fastpkt_cpus_best_cores(placement, plan->nic.numa_node));
	result = fastpkt_port_open(port, &sender->port, error);
	if (result)
		return result;
	fastpkt_cpus_place(placement, sender->port);
	if (sender->frame_size > sender->port->info.max_frame_size)
		return FAIL(
			error, -EMSGSIZE,
			"frame size %u is too large for %s in this kernel: send at most %u, or use Linux 6.6 or later",
			sender->frame_size, plan->nic.name, sender->port->info.max_frame_size);
	return 0;
}

static int open_loops(struct fastpkt_sender *sender, const struct plan *plan,
		      struct fastpkt_error *error)
{
	const struct fastpkt_sender_options *options = &plan->options;
	uint32_t queues = sender->port->info.queues;
	struct fastpkt_flow flow = plan->flow;

	for (uint32_t i = 0; i < queues; i++) {
		struct send_loop *loop = sender->loops[i] = fastpkt_alloc_lines(sizeof(*loop));
		uint64_t share = options->count / queues + (i < options->count % queues);
		int result;

		if (!loop)
			return FAIL_NO_MEMORY(error);
		result = fastpkt_builder_open(&flow, &loop->builder, error);
		if (result)
			return result;
		loop->queue = sender->port->queues[i];
		loop->pacer = fastpkt_pacer_make(sender->target_pps, i, queues);
		loop->remaining = options->count ? share : UINT64_MAX;
		loop->duration_ns = options->duration_ns;
		loop->tail_ns = (uint64_t)(loop->pacer.interval_ns / queues);
		loop->shares_cpu = queue_shares_cpu(&sender->crew.placement, i);
		loop->batch = options->batch ? options->batch : DEFAULT_BATCH;
		fastpkt_send_loop_prepare(loop);

		/* With a count, the queues together send what one queue would. */
		flow.skip += options->count ? share : QUEUE_SKIP;
		if (flow.stream_id)
			flow.stream_id = flow.stream_id % UINT32_MAX + 1;
	}
	return 0;
}

int fastpkt_sender_open(const struct fastpkt_sender_options *options,
			struct fastpkt_sender **opened, struct fastpkt_error *error)
{
	struct fastpkt_sender *sender = calloc(1, sizeof(*sender));
	struct plan plan = { 0 };
	int result;

	*opened = NULL;
	if (!sender)
		return FAIL_NO_MEMORY(error);
	result = fastpkt_crew_open(&sender->crew, &fastpkt_sender_tasks, sender, error);
	if (!result)
		result = read_plan(&plan, options, error);
	if (!result)
		result = measure_frames(sender, &plan, error);
	if (!result)
		result = fastpkt_cpus_list(&sender->crew.placement, plan.options.cpus,
					   plan.options.cpu_count, false, error);
	if (!result)
		result = find_route(sender, &plan, error);
	if (!result && sender->route.vlan)
		result = measure_frames(sender, &plan, error);
	if (!result)
		result = check_mtu(sender, &plan, error);
	if (!result)
		result = settle_rate(sender, &plan, error);
	if (!result)
		result = open_port(sender, &plan, error);
	if (!result)
		result = open_loops(sender, &plan, error);
	if (result) {
		fastpkt_sender_close(sender);
		return result;
	}
	*opened = sender;
	return 0;
}

void fastpkt_sender_close(struct fastpkt_sender *sender)
{
	if (!sender)
		return;
	fastpkt_crew_close(&sender->crew);
	for (size_t i = 0; i < ARRAY_SIZE(sender->loops) && sender->loops[i]; i++) {
		fastpkt_builder_close(sender->loops[i]->builder);
		free(sender->loops[i]);
	}
	fastpkt_port_close(sender->port);
	free(sender);
}
