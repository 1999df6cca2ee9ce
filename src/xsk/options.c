/* SPDX-License-Identifier: MIT */
/* Checking a port's options, and choosing its queues. */
#include "frame/address.h"
#include "xsk/opening.h"

static int check_program_options(const struct fastpkt_port_options *options,
				 struct fastpkt_error *error)
{
	bool has_program = options->role != FASTPKT_ROLE_SEND && !options->xskmap;

	if (options->exclude && !options->filter)
		return FAIL(error, -EINVAL,
			    "only a filter can exclude frames: give one, if only \"\"");
	if (options->filter && !has_program)
		return FAIL(error, -EINVAL,
			    "a filter runs in the port's own XDP program, and a port that only "
			    "sends or joins an XSKMAP has none: give no filter");
	if (options->filter && (options->udp_ports.first || options->udp_ports.last))
		return FAIL(error, -EINVAL,
			    "a filter chooses the frames in place of the UDP ports: give no ports, "
			    "and put `udp dst port N` into the filter");
	if (options->stamped > FASTPKT_STAMPED_ONLY)
		return FAIL(error, -EINVAL,
			    "stamped is %u, which is unknown: use enum fastpkt_stamped",
			    options->stamped);
	if (options->stamped && (!has_program || options->filter))
		return FAIL(
			error, -EINVAL,
			"stamped frames are chosen by the port's own XDP program, in place of a "
			"filter: leave stamped 0 with a filter or an XSKMAP, or when only sending");
	if (options->keep_vlan_tags && options->role == FASTPKT_ROLE_SEND)
		return FAIL(error, -EINVAL,
			    "a port that only sends receives no VLAN tags: leave keep_vlan_tags 0");
	if (options->timestamps && (!has_program || options->role == FASTPKT_ROLE_COUNT))
		return FAIL(
			error, -EINVAL,
			"timestamps come with the frames that the port's own XDP program hands "
			"to a socket: ask for none when only sending, counting or joining an XSKMAP");
	return 0;
}

int fastpkt_port_complete_options(struct fastpkt_port_options *options, struct fastpkt_error *error)
{
	int result;

	if (options->role > FASTPKT_ROLE_REFLECT || options->mode > FASTPKT_MODE_COPY)
		return FAIL(error, -EINVAL,
			    "role %u or mode %u is unknown: use enum fastpkt_role and fastpkt_mode",
			    options->role, options->mode);
	if (options->role == FASTPKT_ROLE_COUNT && options->first_queue)
		return FAIL(error, -EINVAL, "counting covers every queue: leave first_queue 0");
	if (options->role == FASTPKT_ROLE_COUNT &&
	    (options->xskmap || options->mode || options->busy_poll))
		return FAIL(error, -EINVAL,
			    "counting happens in the XDP program, with no socket: "
			    "give no XSKMAP, mode or busy polling");
	if (options->role == FASTPKT_ROLE_REFLECT &&
	    (options->xskmap || options->mode || options->busy_poll || options->timestamps ||
	     options->first_queue || options->rx_ring_size || options->rx_ring_ns))
		return FAIL(error, -EINVAL,
			    "reflecting happens in the XDP program, on every queue and with no "
			    "socket: give no XSKMAP, mode, busy polling, RX ring, timestamps or "
			    "first queue");
	if (options->xskmap && options->role == FASTPKT_ROLE_SEND)
		return FAIL(error, -EINVAL,
			    "a port that only sends has no use for an XSKMAP: give none");
	if (options->xskmap && options->udp_ports.first)
		return FAIL(
			error, -EINVAL,
			"with an XSKMAP, its own program chooses the frames: give no UDP ports");
	result = check_program_options(options, error);
	if (!result)
		result = fastpkt_udp_ports_complete(&options->udp_ports, error);
	return result ? result : fastpkt_layout_check(options, error);
}

int fastpkt_port_choose_queues(struct fastpkt_port *port, struct fastpkt_error *error)
{
	const struct fastpkt_port_options *options = &port->options;
	const struct fastpkt_nic_info *nic = &port->link->nic.info;
	uint32_t available = port_receives(port) ? nic->rx_queues : nic->tx_queues;
	uint64_t end;

	if (options->role == FASTPKT_ROLE_DUPLEX)
		available = MIN(available, nic->tx_queues);
	end = options->queues ? (uint64_t)options->first_queue + options->queues
			      : MAX(available, options->first_queue + 1ULL);
	if (end > available)
		return FAIL(
			error, -ERANGE,
			"%s has %u queue(s), not %llu: use fewer, or add some with `ethtool -L %s`",
			nic->name, available, (unsigned long long)end, nic->name);
	port->info.first_queue = options->first_queue;
	port->info.queues = (uint32_t)end - options->first_queue;
	if (port->info.queues > FASTPKT_MAX_QUEUES)
		return FAIL(
			error, -ERANGE,
			"a port takes at most %d queues, not %u: remove some with `ethtool -L %s`",
			FASTPKT_MAX_QUEUES, port->info.queues, nic->name);
	return 0;
}
