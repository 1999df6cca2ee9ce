/* SPDX-License-Identifier: MIT */
/* What a sender sends through: a port of its own, a borrowed one, or only a link that it watches.
 */
#include "send/method/packet_gso.h"
#include "send/sender.h"

#include <stdlib.h>

static uint32_t count_sending_queues(struct fastpkt_sender *sender)
{
	struct placement *placement = &sender->placement;
	const struct plan *plan = &sender->plan;
	uint32_t spare = sender->port ? sender->port->info.queues
				      : (uint32_t)subtract_or_zero(plan->nic.tx_queues,
								   plan->port.first_queue);

	if (plan->port.queues || plan->source.fill)
		return MAX(plan->port.queues, 1);
	if (plan->options.latency)
		spare = MIN(spare, plan->nic.rx_queues);
	/* A thread on a far node, or beside another on its core, would take more than it adds. */
	return MIN(MIN(spare, FASTPKT_MAX_QUEUES),
		   placement->asked || !plan->nic.physical
			   ? placement->cpu_count
			   : fastpkt_placement_best_cores(placement, plan->nic.numa_node));
}

static int open_port(struct fastpkt_sender *sender, struct fastpkt_error *error)
{
	const struct plan *plan = &sender->plan;
	struct fastpkt_port_options port = plan->port;
	char filter[ECHO_FILTER_SIZE];

	sender->owns_port = true;
	port.struct_size = sizeof(port);
	port.interface = plan->route.interface;
	port.role = FASTPKT_ROLE_SEND;
	port.queues = sender->sending;
	port.tx_buffer_len = plan->frame_size + plan->padding - FASTPKT_FCS_SIZE;
	if (plan->options.latency) {
		port.role = FASTPKT_ROLE_DUPLEX;
		/* The NIC, not the sender, picks an echo's queue. */
		if (plan->nic.rx_queues > plan->nic.tx_queues)
			return FAIL(
				error, -ERANGE,
				"echoes may come on any of the %u RX queues of %s, and timing them "
				"needs as many TX queues, not %u: even them out with `ethtool -L %s`",
				plan->nic.rx_queues, plan->nic.name, plan->nic.tx_queues,
				plan->nic.name);
		port.queues = MAX(plan->nic.rx_queues, sender->sending);
		port.tx_buffer_len = 0;
		if (plan->streams->build.stamp_format == STAMP_OF_UDP)
			port.filter = fastpkt_echo_filter(&plan->flow, filter);
		else
			port.stamped = FASTPKT_STAMPED_ONLY;
		port.timestamps = true;
	}
	return fastpkt_port_open(&port, &sender->port, error);
}

static int check_borrowed_port(const struct fastpkt_sender *sender, struct fastpkt_error *error)
{
	const struct fastpkt_port *port = sender->port;
	const struct fastpkt_nic_info *nic = &port->link->nic.info;

	if (sender->plan.options.method != FASTPKT_METHOD_AF_XDP)
		return FAIL_BECAUSE(
			error, -EINVAL, FASTPKT_REASON_WRONG_PORT,
			"only AF_XDP sends through a port: open a sender of another method without one");
	if (port->partner)
		return FAIL_BECAUSE(
			error, -EINVAL, FASTPKT_REASON_WRONG_PORT,
			"the port on %s shares its frames with another, so only a forwarding sink can borrow it: open it by itself",
			nic->name);
	if (sender->plan.nic.index != nic->index)
		return FAIL_BECAUSE(
			error, -EINVAL, FASTPKT_REASON_WRONG_PORT,
			"the frames would leave through %s, and the port is on %s: name no other interface",
			sender->plan.nic.name, nic->name);
	if (sender->sending > port->info.queues)
		return FAIL(error, -ERANGE, "the port on %s has %u queue(s), not %u: use fewer",
			    nic->name, port->info.queues, sender->sending);
	return 0;
}

static int check_frame_size(struct fastpkt_sender *sender, struct fastpkt_error *error)
{
	const struct fastpkt_port *port = sender->port;
	struct plan *plan = &sender->plan;
	uint32_t largest = port->info.max_frame_size - plan->padding;

	if (plan->source.fill)
		plan->frame_size = MIN(plan->frame_size, largest);
	if (plan->frame_size <= largest)
		return 0;
	if (!sender->owns_port && !port->kernel_lacks_segments)
		return FAIL_BECAUSE(
			error, -EMSGSIZE, FASTPKT_REASON_WRONG_PORT,
			"frame size %u is too large for the buffers of the port on %s: send at most %u, "
			"or open the port again with a larger tx_buffer_len or MTU",
			plan->frame_size, plan->nic.name, largest);
	return FAIL(
		error, -EMSGSIZE,
		"frame size %u is too large for %s in this kernel: send at most %u, or use Linux 6.6 or later",
		plan->frame_size, plan->nic.name, largest);
}

static int use_port(struct fastpkt_sender *sender, struct fastpkt_error *error)
{
	unsigned int uses = sender->plan.options.latency ? PORT_BOTH : PORT_SENDING;
	int result = sender->port ? check_borrowed_port(sender, error) : open_port(sender, error);
	struct fastpkt_port *port = sender->port;

	if (!result)
		result = fastpkt_port_lend(port, uses, error);
	if (result)
		return result;
	sender->port_uses = uses;
	sender->link = port->link;
	sender->loop_count = uses == PORT_BOTH ? port->info.queues : sender->sending;
	fastpkt_placement_place(&sender->placement,
				fastpkt_placement_request(port, sender->loop_count));
	result = check_frame_size(sender, error);
	if (result || sender->owns_port)
		return result;
	if (uses == PORT_BOTH)
		fastpkt_port_discard_received(port);
	sender->at_open = fastpkt_port_stats_since(port, FASTPKT_ALL_QUEUES, &sender->at_open);
	return uses == PORT_BOTH ? fastpkt_port_resume_receiving(port, error) : 0;
}

/*
 * fastpkt_sender_port() has always answered for every method, and programs read the link's figures
 * through it. This port serves only them. It has no mode, because it has no socket.
 */
static int present_link_as_port(struct fastpkt_sender *sender, struct fastpkt_error *error)
{
	struct fastpkt_port *port = sender->link_as_port = calloc(1, sizeof(*port));

	if (!port)
		return FAIL_NO_MEMORY(error);
	port->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	port->link = sender->link;
	port->steering = STEERING_NONE;
	port->options.role = FASTPKT_ROLE_SEND;
	port->lent = PORT_BOTH;
	port->info.queues = sender->loop_count;
	port->info.max_frame_size = FASTPKT_MAX_FRAME_SIZE;
	return 0;
}

static int watch_link(struct fastpkt_sender *sender, struct fastpkt_error *error)
{
	const struct plan *plan = &sender->plan;
	int result;

	if (sender->sending > FASTPKT_MAX_QUEUES)
		return FAIL(error, -ERANGE, "%u threads are too many: use at most %d",
			    sender->sending, FASTPKT_MAX_QUEUES);
	sender->loop_count = sender->sending;
	result = fastpkt_link_monitor_open(plan->route.interface, &sender->link, error);
	/* Before the counters are first read, because the probe may count as a drop. */
	if (!result && plan_groups_flows(plan) &&
	    fastpkt_packet_gso_probe(&sender->link->nic) == -EINVAL)
		result = fastpkt_packet_gso_explain_refusal(error);
	if (!result)
		result = fastpkt_link_monitor_start(sender->link, false, plan->port.settle_ns,
						    &plan->port.notifier, error);
	if (result)
		return result;
	fastpkt_placement_place(&sender->placement,
				(struct placement_request){ &sender->link->nic, .sends_only = true,
							    .queues = sender->loop_count });
	return present_link_as_port(sender, error);
}

int fastpkt_sender_connect(struct fastpkt_sender *sender, struct fastpkt_error *error)
{
	sender->sending = count_sending_queues(sender);
	return sender->port || sender->plan.options.method == FASTPKT_METHOD_AF_XDP
		       ? use_port(sender, error)
		       : watch_link(sender, error);
}

void fastpkt_sender_release_port(struct fastpkt_sender *sender)
{
	if (sender->port_uses)
		fastpkt_port_take_back(sender->port, sender->port_uses);
	sender->port_uses = 0;
}

void fastpkt_sender_disconnect(struct fastpkt_sender *sender)
{
	fastpkt_sender_release_port(sender);
	if (sender->owns_port)
		fastpkt_port_close(sender->port);
	if (!sender->port)
		fastpkt_link_monitor_close(sender->link);
	free(sender->link_as_port);
}
