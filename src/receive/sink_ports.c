/* SPDX-License-Identifier: MIT */
/* The ports that a sink receives from and sends to: its own, or borrowed ones. */
#include "advise/findings.h"
#include "receive/sink.h"
#include "xsk/tags.h"

#include <stdlib.h>

static int open_duplex(struct fastpkt_sink *sink, struct fastpkt_port_options *port,
		       struct fastpkt_error *error)
{
	int result;

	port->role = FASTPKT_ROLE_DUPLEX;
	result = fastpkt_port_open(port, &sink->port, error);
	sink->output = sink->port;
	return result;
}

static int open_forwarding(struct fastpkt_sink *sink, struct fastpkt_port_options *input,
			   struct fastpkt_error *error)
{
	struct fastpkt_nic_info in = { .struct_size = sizeof(in) }, out = in;
	struct fastpkt_port_options output = {
		.struct_size = sizeof(output),
		.interface = sink->options.output,
		.role = FASTPKT_ROLE_SEND,
		.mode = input->mode,
		.tx_buffers = FASTPKT_MIN_RING_SIZE, /* it sends the input's */
		.busy_poll = input->busy_poll,
		.settle_ns = input->settle_ns,
		.notifier = input->notifier,
	};
	struct fastpkt_port *ports[2];
	int result = fastpkt_nic_query(input->interface, &in, error);

	if (!result)
		result = fastpkt_nic_query(output.interface, &out, error);
	if (result)
		return result;
	if (in.index == out.index)
		return open_duplex(sink, input, error);
	/* Further queues of the output would have nothing to send. */
	output.queues = input->queues
				? input->queues
				: (uint32_t)subtract_or_zero(in.rx_queues, input->first_queue);
	output.queues = MIN(output.queues, out.tx_queues);
	input->role = FASTPKT_ROLE_RECEIVE;
	result = fastpkt_port_open_pair(input, &output, ports, error);
	sink->port = ports[0];
	sink->output = ports[1];
	return result;
}

static int open_for_action(struct fastpkt_sink *sink, struct fastpkt_port_options *port,
			   struct fastpkt_error *error)
{
	uint32_t action = sink->options.action;
	bool answers = action == FASTPKT_ACTION_ECHO || action == FASTPKT_ACTION_REFLECT;

	if (action == FASTPKT_ACTION_FORWARD || answers ||
	    (port->filter && fastpkt_tags_are_named_in(port->filter)))
		port->keep_vlan_tags = true;
	if ((action == FASTPKT_ACTION_VERIFY || answers) && !port->filter && !port->xskmap &&
	    !port->stamped)
		port->stamped = FASTPKT_STAMPED_ALSO;
	if (action == FASTPKT_ACTION_FORWARD)
		return open_forwarding(sink, port, error);
	if (action == FASTPKT_ACTION_ECHO)
		return open_duplex(sink, port, error);
	port->role = action == FASTPKT_ACTION_COUNT ? FASTPKT_ROLE_COUNT : FASTPKT_ROLE_RECEIVE;
	if (action == FASTPKT_ACTION_REFLECT)
		port->role = FASTPKT_ROLE_REFLECT;
	return fastpkt_port_open(port, &sink->port, error);
}

static int open_own_ports(struct fastpkt_sink *sink, struct fastpkt_error *error)
{
	uint32_t action = sink->options.action;
	bool relays = action == FASTPKT_ACTION_ECHO || action == FASTPKT_ACTION_FORWARD ||
		      action == FASTPKT_ACTION_REFLECT;
	struct fastpkt_port_options port;
	int result = fastpkt_sized_read(&port, sizeof(port), sink->options.port,
					"fastpkt_port_options", error);

	sink->owns_ports = true;
	if (!result)
		result = open_for_action(sink, &port, error);
	if (!result && relays && fastpkt_port_gets_gso_whole(sink->port))
		fastpkt_notify(
			&port.notifier,
			"generic XDP on %s cannot tell a GSO or GRO packet from one frame: a "
			"long one is dropped, and a short UDP one goes on as a single "
			"datagram. " GSO_REMEDY,
			sink->port->link->nic.info.name);
	return result;
}

static int find_borrowed_output(struct fastpkt_sink *sink, struct fastpkt_error *error)
{
	struct fastpkt_port *output = sink->port->partner ?: sink->port;
	struct fastpkt_nic_info named = { .struct_size = sizeof(named) };
	int result = fastpkt_nic_query(sink->options.output, &named, error);

	if (!result && named.index != output->link->nic.info.index)
		return FAIL_BECAUSE(error, -EINVAL, FASTPKT_REASON_WRONG_PORT,
				    "the borrowed port forwards to %s, not to %s: open the two "
				    "interfaces with fastpkt_port_open_pair()",
				    output->link->nic.info.name, named.name);
	sink->output = output;
	return result;
}

static int check_borrowed_port(struct fastpkt_sink *sink, struct fastpkt_error *error)
{
	const char *name = sink->port->link->nic.info.name;
	uint32_t action = sink->options.action;

	if ((action == FASTPKT_ACTION_COUNT) != port_counts_only(sink->port))
		return FAIL_BECAUSE(
			error, -EINVAL, FASTPKT_REASON_WRONG_PORT,
			"FASTPKT_ACTION_COUNT and FASTPKT_ROLE_COUNT go together: change "
			"the action, or the role of the port on %s",
			name);
	if ((action == FASTPKT_ACTION_REFLECT) != port_reflects(sink->port))
		return FAIL_BECAUSE(
			error, -EINVAL, FASTPKT_REASON_WRONG_PORT,
			"FASTPKT_ACTION_REFLECT and FASTPKT_ROLE_REFLECT go together: change "
			"the action, or the role of the port on %s",
			name);
	if (action == FASTPKT_ACTION_FORWARD)
		return find_borrowed_output(sink, error);
	if (sink->port->partner)
		return FAIL_BECAUSE(
			error, -EINVAL, FASTPKT_REASON_WRONG_PORT,
			"the port on %s shares its frames with another, so only a forwarding sink can borrow it: open it by itself",
			name);
	sink->output = action == FASTPKT_ACTION_ECHO ? sink->port : NULL;
	return 0;
}

/* One thread serves all the queues that share frames, so the queues of a pair are never split. */
static unsigned int uses_of(const struct fastpkt_port *port, unsigned int needed)
{
	return port->partner && port->options.role == FASTPKT_ROLE_DUPLEX ? PORT_BOTH : needed;
}

static int borrow_ports(struct fastpkt_sink *sink, struct fastpkt_error *error)
{
	unsigned int uses =
		uses_of(sink->port, sink->output == sink->port ? PORT_BOTH : PORT_RECEIVING);
	int result = fastpkt_port_lend(sink->port, uses, error);

	sink->port_uses = result ? 0 : uses;
	if (result || !sink->output || sink->output == sink->port)
		return result;
	uses = uses_of(sink->output, PORT_SENDING);
	result = fastpkt_port_lend(sink->output, uses, error);
	sink->output_uses = result ? 0 : uses;
	return result;
}

/* The figures are noted after the discarding, so that the discarded frames are not the sink's. */
static int leave_earlier_tests_behind(struct fastpkt_sink *sink, struct fastpkt_error *error)
{
	const struct fastpkt_port_stats nothing = { 0 };
	struct fastpkt_port *port = sink->port;

	fastpkt_port_discard_received(port);
	for (uint32_t i = 0; i < port->info.queues; i++)
		sink->queues_at_open[i] = fastpkt_port_stats_since(port, i, &nothing);
	sink->at_open = fastpkt_port_stats_since(port, FASTPKT_ALL_QUEUES, &nothing);
	if (sink->output)
		sink->output_at_open =
			fastpkt_port_stats_since(sink->output, FASTPKT_ALL_QUEUES, &nothing);
	return fastpkt_port_resume_receiving(port, error);
}

int fastpkt_sink_connect(struct fastpkt_sink *sink, struct fastpkt_error *error)
{
	int result = sink->port ? check_borrowed_port(sink, error) : open_own_ports(sink, error);

	if (!result)
		result = borrow_ports(sink, error);
	if (!result && port_reflects(sink->port))
		result = fastpkt_reflector_open(sink->port, sink->owns_ports, &sink->reflector,
						error);
	return result || sink->owns_ports ? result : leave_earlier_tests_behind(sink, error);
}

void fastpkt_sink_disconnect(struct fastpkt_sink *sink)
{
	fastpkt_reflector_close(sink->reflector);
	if (sink->owns_ports) {
		if (sink->output != sink->port)
			fastpkt_port_close(sink->output);
		fastpkt_port_close(sink->port);
		return;
	}
	if (sink->output_uses)
		fastpkt_port_take_back(sink->output, sink->output_uses);
	if (sink->port_uses)
		fastpkt_port_take_back(sink->port, sink->port_uses);
}
