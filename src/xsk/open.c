/* SPDX-License-Identifier: MIT */
/* Opening a port: checks the options, then tries each way from the fastest down. */
#include "base/clock.h"
#include "frame/address.h"
#include "xsk/port.h"
#include "xsk/socket.h"

#include <stdlib.h>

/* ixgbe may drop its link a second or more after the call that reset it. */
#define DEFAULT_SETTLE_NS (2 * NS_PER_S)
#define CARRIER_WAIT_S 30
#define OPTIONAL_WAIT_S 10
#define LINK_TYPE_ETHERNET 1

/* mlx5's; Intel's drivers stop near 3046. */
#define LARGEST_SINGLE_BUFFER_MTU 3498

struct attempt {
	bool zero_copy;
	enum fastpkt_hook hook;
};

static const struct attempt attempts[] = {
	{ true, FASTPKT_HOOK_NATIVE },
	{ false, FASTPKT_HOOK_NATIVE },
	{ false, FASTPKT_HOOK_GENERIC },
};

static bool receives(const struct fastpkt_port *port)
{
	return port->options.role != FASTPKT_ROLE_SEND;
}

static bool counts_only(const struct fastpkt_port *port)
{
	return port->options.role == FASTPKT_ROLE_COUNT;
}

static uint32_t queue_limit(const struct fastpkt_port *port)
{
	return port->info.first_queue + port->info.queues;
}

static int check_program_options(const struct fastpkt_port_options *options,
				 struct fastpkt_error *error)
{
	bool has_program = options->role != FASTPKT_ROLE_SEND && !options->xskmap;

	if (options->filter && !has_program)
		return FAIL(error, -EINVAL,
			    "a filter runs in the port's own XDP program, and a port that only "
			    "sends or joins an XSKMAP has none: give no filter");
	if (options->filter && (options->udp_ports.first || options->udp_ports.last))
		return FAIL(error, -EINVAL,
			    "a filter chooses the frames in place of the UDP ports: give no ports, "
			    "and put `udp dst port N` into the filter");
	if (options->timestamps && (!has_program || options->role == FASTPKT_ROLE_COUNT))
		return FAIL(
			error, -EINVAL,
			"timestamps come with the frames that the port's own XDP program hands "
			"to a socket: ask for none when only sending, counting or joining an XSKMAP");
	return 0;
}

static int settle_options(struct fastpkt_port_options *options, struct fastpkt_error *error)
{
	int result;

	if (options->role > FASTPKT_ROLE_COUNT || options->mode > FASTPKT_MODE_COPY)
		return FAIL(error, -EINVAL,
			    "role %u or mode %u is unknown: use enum fastpkt_role and fastpkt_mode",
			    options->role, options->mode);
	if (options->role == FASTPKT_ROLE_COUNT &&
	    (options->xskmap || options->mode || options->first_queue || options->busy_poll))
		return FAIL(error, -EINVAL,
			    "counting happens in the XDP program, with no socket: "
			    "give no XSKMAP, mode, first queue or busy polling");
	if (options->xskmap && options->role == FASTPKT_ROLE_SEND)
		return FAIL(error, -EINVAL,
			    "a port that only sends has no use for an XSKMAP: give none");
	if (options->xskmap && options->udp_ports.first)
		return FAIL(
			error, -EINVAL,
			"with an XSKMAP, its own program chooses the frames: give no UDP ports");
	result = check_program_options(options, error);
	if (!result)
		result = fastpkt_udp_ports_settle(&options->udp_ports, error);
	return result ? result : fastpkt_layout_check(options, error);
}

static int settle_queues(struct fastpkt_port *port, struct fastpkt_error *error)
{
	const struct fastpkt_port_options *options = &port->options;
	const struct fastpkt_nic_info *nic = &port->nic.info;
	uint32_t available = receives(port) ? nic->rx_queues : nic->tx_queues;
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

static enum fastpkt_hook present_hook(const struct nic *nic)
{
	if (nic->state.native_program)
		return FASTPKT_HOOK_NATIVE;
	return nic->state.generic_program ? FASTPKT_HOOK_GENERIC : FASTPKT_HOOK_NONE;
}

static int open_sockets(struct fastpkt_port *port, const struct queue_layout *layout,
			bool zero_copy, struct fastpkt_error *error)
{
	struct socket_request request = { &port->nic.info,   layout,	0,
					  port->info.queues, zero_copy, port->options.busy_poll };
	struct fastpkt_port_info *info = &port->info;

	info->huge_pages = true;
	for (uint32_t i = 0; i < info->queues; i++) {
		int result;

		request.queue_id = info->first_queue + i;
		result = fastpkt_socket_open(&request, &port->queues[i], error);
		if (result)
			return result;
		info->huge_pages &= port->queues[i]->area.huge_pages;
		info->tx_budget = port->queues[i]->tx_budget;
	}
	info->mode = zero_copy ? FASTPKT_MODE_ZERO_COPY : FASTPKT_MODE_COPY;
	info->umem_bytes = layout_bytes(layout);
	info->max_frame_size =
		FASTPKT_FCS_SIZE + MIN(layout->tx_ring_size ? layout->max_tx_len : UINT16_MAX,
				       layout->rx_ring_size ? layout->max_rx_len : UINT16_MAX);
	return 0;
}

static int steer_to_sockets(struct fastpkt_port *port, struct fastpkt_error *error)
{
	while (port->queues[0] && port->steered_queues < port->info.queues) {
		uint32_t i = port->steered_queues;
		int result = fastpkt_steering_add_socket(
			&port->steering, port->info.first_queue + i, port->queues[i]->fd, error);

		if (result)
			return result;
		port->steered_queues++;
	}
	return 0;
}

static int attach(struct fastpkt_port *port, enum fastpkt_hook hook, struct fastpkt_error *error)
{
	if (hook == FASTPKT_HOOK_NATIVE && port->nic.info.physical)
		fastpkt_notify(
			&port->options.notifier,
			"attaching an XDP program to %s; many NICs drop their link for that, "
			"and again when it goes",
			port->nic.info.name);
	port->info.hook = hook;
	return fastpkt_steering_attach(&port->steering, &port->nic, hook, error);
}

static int load_filter(struct fastpkt_port *port, struct fastpkt_error *error)
{
	size_t count;
	const struct sock_filter *code = fastpkt_filter_program(port->filter, &count);

	return fastpkt_steering_filter(&port->steering, code, count, error);
}

static int set_up_receiving(struct fastpkt_port *port, const struct queue_layout *layout,
			    enum fastpkt_hook hook, struct fastpkt_error *error)
{
	const struct steer_settings settings = {
		.max_len = layout->max_rx_len,
		.first_port = port->options.udp_ports.first,
		.last_port = port->options.udp_ports.last,
		.count_only = counts_only(port),
		.fragments = layout->segmented,
		.filtered = port->filter != NULL,
		.timestamps = layout->stamp_len != 0,
	};
	const char *xskmap = port->options.xskmap;
	int result;

	if (xskmap)
		result = fastpkt_steering_join(&port->steering, xskmap, queue_limit(port), error);
	else
		result =
			fastpkt_steering_load(&port->steering, &settings, queue_limit(port), error);
	if (!result && port->filter)
		result = load_filter(port, error);
	if (!result)
		result = steer_to_sockets(port, error);
	return result || xskmap ? result : attach(port, hook, error);
}

static int attach_pass_program(struct fastpkt_port *port, const struct queue_layout *layout,
			       struct fastpkt_error *error)
{
	const struct steer_settings settings = { .pass_all = true, .fragments = layout->segmented };
	int result = fastpkt_steering_load(&port->steering, &settings, queue_limit(port), error);

	return result ? result : attach(port, FASTPKT_HOOK_NATIVE, error);
}

/*
 * Sockets come before the program. Attaching resets many NICs, and that way it happens once,
 * and only if the sockets were granted.
 */
static int try_attempt(struct fastpkt_port *port, const struct attempt *attempt, bool may_segment,
		       struct fastpkt_error *error)
{
	const struct layout_terms terms = { port->nic.info.mtu, port->nic.driver.rx_ring,
					    attempt->zero_copy, may_segment };
	struct queue_layout layout = fastpkt_layout_plan(&port->options, &terms);
	int result = 0;

	port->info.hook = receives(port) || attempt->zero_copy ? present_hook(&port->nic) : 0;
	if (attempt->zero_copy && port->info.hook == FASTPKT_HOOK_GENERIC)
		return FAIL(error, -EOPNOTSUPP,
			    "zero-copy needs a native XDP program, and %s has a generic one",
			    port->nic.info.name);
	if (!counts_only(port))
		result = open_sockets(port, &layout, attempt->zero_copy, error);
	if (!result && receives(port))
		return set_up_receiving(port, &layout, attempt->hook, error);
	if (!result && attempt->zero_copy && !port->info.hook)
		return attach_pass_program(port, &layout, error);
	return result;
}

static bool is_wanted(const struct fastpkt_port *port, const struct attempt *attempt)
{
	if (attempt->zero_copy)
		return port->options.mode != FASTPKT_MODE_COPY && !counts_only(port);
	return port->options.mode != FASTPKT_MODE_ZERO_COPY;
}

/* Zero-copy takes more memory than copy mode and, on a sender, more capabilities. */
static bool slower_may_work(const struct attempt *attempt, int result)
{
	return result == -EOPNOTSUPP ||
	       (attempt->zero_copy && (result == -ENOBUFS || result == -EPERM));
}

static int try_attempts(struct fastpkt_port *port, struct fastpkt_error *error)
{
	bool may_fit_one_buffer =
		port->nic.info.mtu > JUMBO_MTU && port->nic.info.mtu <= LARGEST_SINGLE_BUFFER_MTU;
	struct fastpkt_error failure = { 0 };
	int result;

	for (size_t i = 0; i < ARRAY_SIZE(attempts); i++) {
		if (!is_wanted(port, &attempts[i]))
			continue;
		memcpy(port->info.fallback, failure.message, sizeof(failure.message));
		result = try_attempt(port, &attempts[i], !port->kernel_lacks_segments, &failure);
		port->kernel_lacks_segments |= result == -EMSGSIZE;
		if (result == -EMSGSIZE ||
		    (result == -EOPNOTSUPP && attempts[i].zero_copy && may_fit_one_buffer)) {
			fastpkt_port_close_queues(port);
			result = try_attempt(port, &attempts[i], false, &failure);
		}
		if (!result)
			return 0;
		fastpkt_port_close_queues(port);
		if (!slower_may_work(&attempts[i], failure.code))
			break;
	}
	if (failure.code == -EOPNOTSUPP && port->options.mode == FASTPKT_MODE_ZERO_COPY)
		return FAIL(error, -EOPNOTSUPP,
			    "%s: use copy mode, or a NIC whose driver has zero-copy",
			    failure.message);
	return FAIL(error, failure.code, "%s", failure.message);
}

static int await_link(struct fastpkt_port *port, struct fastpkt_error *error)
{
	const struct fastpkt_notifier *notifier = &port->options.notifier;
	bool disturbed = port->nic.info.physical && (port->info.mode == FASTPKT_MODE_ZERO_COPY ||
						     port->info.hook == FASTPKT_HOOK_NATIVE);
	/* A receiver whose link was down before need not fail: frames come when they come. */
	bool optional = receives(port) && !port->nic.info.carrier;
	uint64_t settle_ns = port->options.settle_ns;
	int result = -ENETDOWN;

	if (!settle_ns && disturbed)
		settle_ns = DEFAULT_SETTLE_NS;
	if (!optional || settle_ns)
		result = fastpkt_nic_await_carrier(&port->nic, settle_ns,
						   optional ? OPTIONAL_WAIT_S : CARRIER_WAIT_S,
						   notifier, optional ? NULL : error);
	if (!optional || !result)
		return result;
	if (result != -ENETDOWN)
		return FAIL(error, result, "the wait for the link of %s was cut short: %s",
			    port->nic.info.name, fastpkt_strerror(result));
	fastpkt_notify(notifier, "%s has no carrier yet", port->nic.info.name);
	return 0;
}

static int begin_counting(struct fastpkt_port *port, struct fastpkt_error *error)
{
	int result = fastpkt_counters_open(&port->nic_counters, &port->nic, error);

	fastpkt_nic_refresh(&port->nic);
	port->at_open = port->nic.state;
	port->gaps.checked_ns = clock_now();
	if (port->kernel_lacks_segments && receives(port))
		fastpkt_notify(&port->options.notifier,
			       "frames above %u bytes will be dropped: jumbo frames need Linux 6.6",
			       port->info.max_frame_size);
	return result;
}

static int take_queues(struct fastpkt_port *port, struct fastpkt_error *error)
{
	int result = settle_queues(port, error);

	if (!result && receives(port) && !port->options.xskmap)
		result = fastpkt_steering_check_free(&port->nic, error);
	return result ? result : try_attempts(port, error);
}

static int take_no_queues(struct fastpkt_port *port, struct fastpkt_error *error)
{
	if (port->options.queues > FASTPKT_MAX_QUEUES)
		return FAIL(error, -ERANGE, "%u threads are too many: use at most %d",
			    port->options.queues, FASTPKT_MAX_QUEUES);
	port->info.queues = port->options.queues;
	port->info.mode = FASTPKT_MODE_COPY;
	port->info.max_frame_size = FASTPKT_MAX_FRAME_SIZE;
	return 0;
}

static int open_port(const struct fastpkt_port_options *options,
		     int (*take)(struct fastpkt_port *, struct fastpkt_error *),
		     struct fastpkt_port **opened, struct fastpkt_error *error)
{
	struct fastpkt_port *port = calloc(1, sizeof(*port));
	int result;

	*opened = NULL;
	if (!port)
		return FAIL_NO_MEMORY(error);
	pthread_mutex_init(&port->lock, NULL);
	port->steering = STEERING_NONE;

	result = fastpkt_sized_read(&port->options, sizeof(port->options), options,
				    "fastpkt_port_options", error);
	if (!result)
		result = settle_options(&port->options, error);
	if (!result && port->options.filter)
		result = fastpkt_filter_open(port->options.filter, LINK_TYPE_ETHERNET,
					     &port->filter, error);
	if (!result)
		result = fastpkt_nic_open(&port->nic, port->options.interface, error);
	if (!result)
		result = fastpkt_nic_check_usable(&port->nic.info, error);
	if (!result)
		result = take(port, error);
	if (!result)
		result = await_link(port, error);
	if (!result)
		result = begin_counting(port, error);
	if (result) {
		fastpkt_port_close(port);
		return result;
	}
	*opened = port;
	return 0;
}

int fastpkt_port_open(const struct fastpkt_port_options *options, struct fastpkt_port **opened,
		      struct fastpkt_error *error)
{
	return open_port(options, take_queues, opened, error);
}

int fastpkt_port_open_bare(const struct fastpkt_port_options *options, struct fastpkt_port **opened,
			   struct fastpkt_error *error)
{
	return open_port(options, take_no_queues, opened, error);
}
