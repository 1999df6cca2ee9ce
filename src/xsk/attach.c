/* SPDX-License-Identifier: MIT */
/* One attempt at opening: binding the sockets, and attaching the program that feeds them. */
#include "xsk/large_rings.h"
#include "xsk/opening.h"
#include "xsk/program.h"
#include "xsk/socket.h"

/* Binds a socket with the smallest ring, so that no large one is filled for a driver that refuses.
 */
static int try_small_socket(const struct fastpkt_port *port, struct socket_request request,
			    struct fastpkt_error *error)
{
	const struct layout_terms terms = { request.nic->info.mtu, request.nic->driver.rx_ring,
					    request.zero_copy, request.layout->segmented, 0 };
	struct fastpkt_port_options options = port->options;
	struct fastpkt_queue *queue = NULL;
	struct queue_layout layout;
	int result;

	options.rx_ring_size = options.tx_buffers = FASTPKT_MIN_RING_SIZE;
	layout = fastpkt_layout_plan(&options, &terms);
	request.layout = &layout;
	request.queue_id = port->info.first_queue;
	result = fastpkt_socket_open(&request, &queue, error);
	fastpkt_socket_close(queue);
	return result;
}

/* The first port of a group allocates the memory of both. */
static int check_large_rings(const struct port_group *group, const struct queue_layout *plans,
			     struct socket_request request, struct fastpkt_error *error)
{
	struct queue_layout layout = fastpkt_group_layout(group, plans, 0, 0);
	int result = 0;

	request.layout = &layout;
	if (!fastpkt_rings_are_large(&request))
		return 0;
	for (unsigned int i = 0; request.zero_copy && i < group->count && !result; i++) {
		struct socket_request small = request;

		small.nic = &group->ports[i]->link->nic;
		result = try_small_socket(group->ports[i], small, error);
	}
	return result ? result : fastpkt_large_rings_check(&request, error);
}

static int open_sockets(const struct port_group *group, const struct queue_layout *plans,
			unsigned int side, bool zero_copy, struct fastpkt_error *error)
{
	struct fastpkt_port *port = group->ports[side];
	struct fastpkt_port_info *info = &port->info;
	struct queue_layout layout = plans[side];
	struct socket_request request = { .nic = &port->link->nic,
					  .layout = &layout,
					  .port_queues = umem_count(group),
					  .zero_copy = zero_copy,
					  .busy_poll = port->options.busy_poll };
	int result = side ? 0 : check_large_rings(group, plans, request, error);

	if (result)
		return result;
	info->huge_pages = true;
	for (uint32_t i = 0; i < info->queues; i++) {
		layout = fastpkt_group_layout(group, plans, side, i);
		request.sibling = group->ports[0]->queues[i % umem_count(group)];
		request.queue_id = info->first_queue + i;
		result = fastpkt_socket_open(&request, &port->queues[i], error);
		if (result)
			return result;
		info->huge_pages &= port->queues[i]->area.huge_pages;
		info->tx_budget = port->queues[i]->tx_budget;
	}
	info->mode = zero_copy ? FASTPKT_MODE_ZERO_COPY : FASTPKT_MODE_COPY;
	info->rx_ring_size = layout.rx_ring_size;
	info->umem_bytes = layout.own_rx.bytes + layout.own_tx.bytes;
	info->max_frame_size =
		FASTPKT_FCS_SIZE + MIN(layout.tx_ring_size ? layout.max_tx_len : UINT16_MAX,
				       layout.rx_ring_size ? layout.max_rx_len : UINT16_MAX);
	return 0;
}

static enum fastpkt_xdp_hook present_hook(const struct nic *nic)
{
	if (nic->state.native_program)
		return FASTPKT_XDP_NATIVE;
	return nic->state.generic_program ? FASTPKT_XDP_GENERIC : FASTPKT_XDP_NONE;
}

/* The kernel gives a socket only the frames whose program ran on the socket's own device. */
static int check_hook_reaches_sockets(const struct fastpkt_port *port,
				      const struct attempt *attempt, struct fastpkt_error *error)
{
	const struct nic *nic = &port->link->nic;

	if (!port_receives(port) || !nic->lower.take_native_program)
		return 0;
	if (port->options.xskmap && nic->state.native_program)
		return FAIL(error, -EXDEV,
			    "%s (%s) runs its native XDP program on the devices below it, where no "
			    "socket of its own gets a frame: attach that program in generic mode",
			    nic->info.name, nic->info.driver);
	if (!port->options.xskmap && attempt->hook == FASTPKT_XDP_NATIVE)
		return FAIL(error, -EOPNOTSUPP,
			    "%s (%s) would run a native XDP program on the devices below it, where "
			    "no socket of its own gets a frame; only those devices have native XDP",
			    nic->info.name, nic->info.driver);
	return 0;
}

static int note_present_hook(struct fastpkt_port *port, bool zero_copy, struct fastpkt_error *error)
{
	port->info.xdp_hook = port_receives(port) || zero_copy ? present_hook(&port->link->nic) : 0;
	if (zero_copy && port->info.xdp_hook == FASTPKT_XDP_GENERIC)
		return FAIL(error, -EOPNOTSUPP,
			    "zero-copy needs a native XDP program, and %s has a generic one",
			    port->link->nic.info.name);
	return 0;
}

static void close_queues(const struct port_group *group)
{
	for (unsigned int i = group->count; i--;)
		fastpkt_port_close_queues(group->ports[i]);
}

/*
 * Sockets come before the program. Attaching resets many NICs, and that way it happens once,
 * and only if the sockets were granted.
 */
int fastpkt_group_attach(const struct port_group *group, const struct attempt *attempt,
			 bool may_segment, struct fastpkt_error *error)
{
	struct queue_layout plans[ARRAY_SIZE(group->ports)];
	int result = 0;

	for (unsigned int i = 0; i < group->count && !result; i++) {
		plans[i] = fastpkt_group_plan(group, i, attempt->zero_copy, may_segment);
		result = check_hook_reaches_sockets(group->ports[i], attempt, error);
		if (!result)
			result = note_present_hook(group->ports[i], attempt->zero_copy, error);
	}
	for (unsigned int i = 0; i < group->count && !result; i++)
		if (port_has_sockets(group->ports[i]))
			result = open_sockets(group, plans, i, attempt->zero_copy, error);
	for (unsigned int i = 0; i < group->count && !result; i++) {
		struct queue_layout layout = fastpkt_group_layout(group, plans, i, 0);
		struct fastpkt_port *port = group->ports[i];

		if (port_receives(port))
			result = fastpkt_program_start(port, &layout, attempt->hook, error);
		else if (attempt->zero_copy && !port->info.xdp_hook)
			result = fastpkt_program_start_passing(port, &layout, error);
	}
	if (result)
		close_queues(group);
	return result;
}
