/* SPDX-License-Identifier: MIT */
/* Finding the fastest way that the driver grants: zero-copy, native copy mode, or generic XDP. */
#include "xsk/offloads.h"
#include "xsk/opening.h"

/* This is mlx5's. Intel's drivers stop near 3046. */
#define LARGEST_SINGLE_BUFFER_MTU 3498

static const struct attempt native_attempts[] = {
	{ true, FASTPKT_XDP_NATIVE },
	{ false, FASTPKT_XDP_NATIVE },
};
static const struct attempt generic_attempt = { false, FASTPKT_XDP_GENERIC };

static bool is_wanted(const struct fastpkt_port *port, const struct attempt *attempt)
{
	if (attempt->zero_copy)
		return port->options.mode != FASTPKT_MODE_COPY && port_has_sockets(port);
	return port->options.mode != FASTPKT_MODE_ZERO_COPY;
}

/* Zero-copy takes more memory than copy mode and, on a sender, more capabilities. */
static bool slower_may_work(const struct attempt *attempt, int result)
{
	return result == -EOPNOTSUPP ||
	       (attempt->zero_copy && (result == -ENOBUFS || result == -EPERM));
}

/* Tries once more without segments, if the kernel lacks them or the driver may do without. */
static int try_layouts(const struct port_group *group, const struct attempt *attempt,
		       struct fastpkt_error *failure)
{
	struct fastpkt_port *port = group->ports[0], *last = group->ports[group->count - 1];
	uint32_t mtu = MAX(port->link->nic.info.mtu, last->link->nic.info.mtu);
	bool may_fit_one_buffer = mtu > JUMBO_MTU && mtu <= LARGEST_SINGLE_BUFFER_MTU;
	int result;

	memcpy(port->info.fallback, failure->message, sizeof(failure->message));
	memcpy(last->info.fallback, failure->message, sizeof(failure->message));
	result = fastpkt_group_attach(group, attempt, !port->kernel_lacks_segments, failure);
	port->kernel_lacks_segments |= result == -EMSGSIZE;
	last->kernel_lacks_segments = port->kernel_lacks_segments;
	if (result == -EMSGSIZE ||
	    (result == -EOPNOTSUPP && attempt->zero_copy && may_fit_one_buffer))
		result = fastpkt_group_attach(group, attempt, false, failure);
	return result;
}

/* Returns 0, or the last failure and in *may_go_on whether a generic program may still work. */
static int try_native(const struct port_group *group, bool *may_go_on,
		      struct fastpkt_error *failure)
{
	*failure = (struct fastpkt_error){ 0 };
	*may_go_on = true;
	for (size_t i = 0; i < ARRAY_SIZE(native_attempts) && *may_go_on; i++) {
		if (!is_wanted(group->ports[0], &native_attempts[i]))
			continue;
		if (!try_layouts(group, &native_attempts[i], failure))
			return 0;
		*may_go_on = slower_may_work(&native_attempts[i], failure->code);
	}
	*may_go_on &= is_wanted(group->ports[0], &generic_attempt);
	return failure->code;
}

/* Returns whether it turned anything off, or a negative errno. */
static int suspend_merging(const struct port_group *group, struct fastpkt_error *error)
{
	bool changed = false;

	for (unsigned int i = 0; i < group->count; i++) {
		struct fastpkt_port *port = group->ports[i];
		int result = 0;

		if (port_receives(port) && !port->options.xskmap)
			result = fastpkt_offloads_suspend(&port->link->nic, OFFLOADS_MERGING,
							  "because XDP takes no merged packets",
							  &port->merging_off,
							  &port->options.notifier, error);
		if (result)
			return result;
		changed |= port->merging_off.fd >= 0;
	}
	return changed;
}

/*
 * For a generic program the kernel would turn LRO and hardware GRO off, and leave them off. So the
 * port does that itself, and the driver, which may have refused only for them, gets another try.
 */
int fastpkt_group_attach_fastest(const struct port_group *group, struct fastpkt_error *error)
{
	struct fastpkt_error failure;
	bool may_go_on;
	int changed, result = try_native(group, &may_go_on, &failure);

	changed = result && may_go_on ? suspend_merging(group, error) : 0;
	if (changed < 0)
		return changed;
	if (changed)
		result = try_native(group, &may_go_on, &failure);
	if (result && may_go_on)
		result = try_layouts(group, &generic_attempt, &failure);
	if (result == -EOPNOTSUPP && group->ports[0]->options.mode == FASTPKT_MODE_ZERO_COPY)
		return FAIL(error, -EOPNOTSUPP,
			    "%s: use copy mode, or a NIC whose driver has zero-copy",
			    failure.message);
	return result ? FAIL_LIKE(error, result, &failure) : 0;
}
