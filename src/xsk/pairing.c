/* SPDX-License-Identifier: MIT */
/* Two ports whose queues share their frames. */
#include "xsk/opening.h"

int fastpkt_port_check_pair(const struct fastpkt_port *first, const struct fastpkt_port *second,
			    struct fastpkt_error *error)
{
	if (first->link->nic.info.index == second->link->nic.info.index)
		return FAIL(
			error, -EINVAL,
			"both ports of the pair are on %s: open one port that sends and receives",
			first->link->nic.info.name);
	if (first->options.mode != second->options.mode)
		return FAIL(error, -EINVAL,
			    "ports that share frames have one mode: ask for the same on both");
	if (!port_has_sockets(first) || !port_has_sockets(second))
		return FAIL(
			error, -EINVAL,
			"a port that only counts or reflects has no frames to share: give it another role");
	if (first->options.tx_buffer_len || second->options.tx_buffer_len)
		return FAIL(
			error, -EINVAL,
			"ports that share frames have buffers of one size: leave tx_buffer_len 0");
	return 0;
}

struct queue_layout fastpkt_group_plan(const struct port_group *group, unsigned int side,
				       bool zero_copy, bool may_segment)
{
	const struct fastpkt_port *port = group->ports[side];
	const struct layout_terms terms = {
		port->link->nic.info.mtu, port->link->nic.driver.rx_ring, zero_copy, may_segment,
		group->ports[group->count - 1 - side]->link->nic.info.mtu
	};

	return fastpkt_layout_plan(&port->options, &terms);
}

struct queue_layout fastpkt_group_layout(const struct port_group *group,
					 const struct queue_layout *plans, unsigned int side,
					 uint32_t index)
{
	uint32_t umems = umem_count(group);
	struct layout_group shared;

	if (group->count == 1)
		return plans[0];
	for (unsigned int i = 0; i < group->count; i++) {
		shared.plans[i] = plans[i];
		shared.queues[i] = howmany(group->ports[i]->info.queues - index % umems, umems);
	}
	return fastpkt_layout_share(&shared, side, index / umems);
}
