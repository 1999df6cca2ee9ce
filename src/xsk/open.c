/* SPDX-License-Identifier: MIT */
/* Opening a port, or a pair of them. */
#include "xsk/busy_poll.h"
#include "xsk/opening.h"
#include "xsk/program.h"
#include "xsk/ring_size.h"

#include <linux/filter.h>
#include <stdlib.h>
#include <unistd.h>

/* ixgbe may drop its link a second or more after the call that reset it. */
#define DEFAULT_SETTLE_NS (2 * NS_PER_S)
#define LINK_TYPE_ETHERNET 1

static int start_watching_link(struct fastpkt_port *port, struct fastpkt_error *error)
{
	bool may_reset =
		port->link->nic.info.physical && (port->info.mode == FASTPKT_MODE_ZERO_COPY ||
						  port->info.xdp_hook == FASTPKT_XDP_NATIVE);
	uint64_t settle_ns = port->options.settle_ns;

	if (!settle_ns && may_reset)
		settle_ns = DEFAULT_SETTLE_NS;
	return fastpkt_link_monitor_start(port->link, port_receives(port), settle_ns,
					  &port->options.notifier, error);
}

static void report_shortfalls(struct fastpkt_port *port)
{
	if (port->kernel_lacks_segments && port_receives(port))
		fastpkt_notify(&port->options.notifier,
			       "frames above %u bytes will be dropped: jumbo frames need Linux 6.6",
			       port->info.max_frame_size);
	fastpkt_ring_size_announce(&port->options, &port->link->nic.info, &port->info);
	fastpkt_program_check_tags(port);
	fastpkt_busy_poll_check(port);
}

static int take_queues(const struct port_group *group, struct fastpkt_error *error)
{
	int result = group->count > 1
			     ? fastpkt_port_check_pair(group->ports[0], group->ports[1], error)
			     : 0;

	for (unsigned int i = 0; i < group->count && !result; i++) {
		struct fastpkt_port *port = group->ports[i];

		result = fastpkt_port_choose_queues(port, error);
		if (!result && port_receives(port) && port_has_sockets(port))
			result = fastpkt_ring_size_choose(&port->options, &port->link->nic.info,
							  &port->info.rx_ring_pps, error);
		if (!result && port_receives(port) && !port->options.xskmap)
			result = fastpkt_steering_check_free(&port->link->nic, error);
		if (!result)
			result = fastpkt_program_prepare_tags(port, error);
	}
	return result ? result : fastpkt_group_attach_fastest(group, error);
}

/* XDP sees only incoming packets. */
static int open_filter(struct fastpkt_port *port, struct fastpkt_error *error)
{
	int result = fastpkt_filter_open_one_way(port->options.filter, LINK_TYPE_ETHERNET,
						 FASTPKT_DIRECTION_IN, &port->filter, error);
	const struct sock_filter *program;
	size_t count;

	if (result)
		return result;
	program = fastpkt_filter_program(port->filter, &count);
	if (count > 1 || program->k)
		return 0;
	return FAIL_BECAUSE(error, -EINVAL, FASTPKT_REASON_DIRECTION_IN_FILTER,
			    "the filter matches no inbound packet, and XDP sees no others: "
			    "leave `outbound` out");
}

/* Close the port whatever the result. */
static int create_port(const struct fastpkt_port_options *options, struct fastpkt_port **created,
		       struct fastpkt_error *error)
{
	struct fastpkt_port *port = *created = calloc(1, sizeof(*port));
	int result;

	if (!port)
		return FAIL_NO_MEMORY(error);
	pthread_mutex_init(&port->lock, NULL);
	port->process = getpid();
	port->steering = STEERING_NONE;
	port->stripping_off = port->merging_off = UNDO_NONE;

	result = READ_OPTIONS(
		&port->options, options, "fastpkt_port_options",
		port->options.reserved | port->options.reserved2 | port->options.reserved3, error);
	if (!result)
		result = fastpkt_port_complete_options(&port->options, error);
	if (!result && port->options.filter)
		result = open_filter(port, error);
	if (!result && port->options.exclude)
		result = fastpkt_filter_exclude(port->options.exclude, LINK_TYPE_ETHERNET,
						&port->filter, error);
	return result ? result
		      : fastpkt_link_monitor_open(port->options.interface, &port->link, error);
}

static int open_ports(const struct fastpkt_port_options *const *options, unsigned int count,
		      bool is_for_tester, struct fastpkt_port **opened, struct fastpkt_error *error)
{
	struct port_group group = { .count = count };
	int result = 0;

	for (unsigned int i = 0; i < count && !result; i++)
		result = create_port(options[i], &group.ports[i], error);
	if (!result) {
		group.ports[0]->is_for_tester = is_for_tester;
		result = take_queues(&group, error);
	}
	for (unsigned int i = 0; i < count && !result; i++)
		result = start_watching_link(group.ports[i], error);
	for (unsigned int i = 0; i < count && !result; i++)
		report_shortfalls(group.ports[i]);
	for (unsigned int i = 0; i < count && !result; i++)
		group.ports[i]->partner = count > 1 ? group.ports[1 - i] : NULL;
	for (unsigned int i = 0; i < count; i++) {
		opened[i] = result ? NULL : group.ports[i];
		if (result)
			fastpkt_port_close(group.ports[i]);
	}
	return result;
}

int fastpkt_port_open(const struct fastpkt_port_options *options, struct fastpkt_port **opened,
		      struct fastpkt_error *error)
{
	return open_ports(&options, 1, false, opened, error);
}

int fastpkt_port_open_for_tester(const struct fastpkt_port_options *options,
				 struct fastpkt_port **opened, struct fastpkt_error *error)
{
	return open_ports(&options, 1, true, opened, error);
}

int fastpkt_port_open_pair(const struct fastpkt_port_options *first,
			   const struct fastpkt_port_options *second,
			   struct fastpkt_port *opened[2], struct fastpkt_error *error)
{
	const struct fastpkt_port_options *options[] = { first, second };

	return open_ports(options, ARRAY_SIZE(options), false, opened, error);
}
