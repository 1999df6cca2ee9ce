/* SPDX-License-Identifier: MIT */
#include "xsk/program.h"
#include "xsk/offloads.h"
#include "xsk/tags.h"

#include <string.h>

static uint32_t queue_limit(const struct fastpkt_port *port)
{
	return port->info.first_queue + port->info.queues;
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

static int attach(struct fastpkt_port *port, enum fastpkt_xdp_hook hook,
		  struct fastpkt_error *error)
{
	if (hook == FASTPKT_XDP_NATIVE && port->link->nic.info.physical)
		fastpkt_notify(
			&port->options.notifier,
			"attaching an XDP program to %s; many NICs drop their link for that, "
			"and again when it goes",
			port->link->nic.info.name);
	port->info.xdp_hook = hook;
	return fastpkt_steering_attach(&port->steering, &port->link->nic, hook, error);
}

/* Keeping tags must not make `not port 22` take a tagged SSH session. */
static bool hides_tag(const struct fastpkt_port_options *options)
{
	return options->filter && options->filter[0] && !fastpkt_tags_are_named_in(options->filter);
}

static int load(struct fastpkt_port *port, const struct queue_layout *layout,
		enum fastpkt_xdp_hook hook, int tag_reader, struct fastpkt_error *error)
{
	const struct fastpkt_port_options *options = &port->options;
	const struct steer_settings settings = {
		.max_len = layout->max_rx_len,
		.first_port = options->udp_ports.first,
		.last_port = options->udp_ports.last,
		.count_only = options->role == FASTPKT_ROLE_COUNT,
		.reflects = port_reflects(port),
		.is_generic = hook == FASTPKT_XDP_GENERIC,
		.mtu = port->link->nic.info.mtu,
		.fragments = layout->segmented,
		.filtered = port->filter != NULL,
		.timestamps = layout->timestamp_len != 0,
		.restores_tag = tag_reader != 0,
		.hides_tag = hides_tag(options),
		.tag_in_frame = port->stripping_off.fd >= 0,
		.stamped = options->stamped != FASTPKT_STAMPED_NO,
		.ignores_ports = options->stamped == FASTPKT_STAMPED_ONLY,
		.one_test = port->is_for_tester,
	};
	int result = fastpkt_steering_load(&port->steering, &settings, queue_limit(port), error);

	if (!result)
		result = fastpkt_steering_link(&port->steering, port->filter, tag_reader,
					       port->link->nic.info.index, error);
	port->restores_tags = !result && tag_reader;
	return result;
}

/*
 * A veth has no stripping to turn off: its peer hands a tag over beside the frame. Only a native
 * program can read it there, and only if the kernel can call its functions, which needs the JIT.
 */
static int load_own(struct fastpkt_port *port, const struct queue_layout *layout,
		    enum fastpkt_xdp_hook hook, struct fastpkt_error *error)
{
	bool reads_tags = port->options.keep_vlan_tags && port->link->nic.kind == NIC_VETH &&
			  hook == FASTPKT_XDP_NATIVE;
	int tag_reader = reads_tags ? fastpkt_tags_find_reader() : 0;
	int result = load(port, layout, hook, tag_reader, error);

	if (!result || !tag_reader || result == -E2BIG)
		return result;
	fastpkt_steering_close(&port->steering);
	return load(port, layout, hook, 0, error);
}

int fastpkt_program_start(struct fastpkt_port *port, const struct queue_layout *layout,
			  enum fastpkt_xdp_hook hook, struct fastpkt_error *error)
{
	const char *xskmap = port->options.xskmap;
	int result =
		xskmap ? fastpkt_steering_join(&port->steering, xskmap, queue_limit(port), error)
		       : load_own(port, layout, hook, error);

	/* It answers nothing until a sink is there to account for the answers. */
	if (!result && port_reflects(port))
		fastpkt_port_stop_receiving(port);
	if (!result)
		result = steer_to_sockets(port, error);
	return result || xskmap ? result : attach(port, hook, error);
}

/* Stopping takes the sockets out of the user's XSKMAP, but only sets a flag in the port's own
 * program. */
int fastpkt_program_resume(struct fastpkt_port *port, struct fastpkt_error *error)
{
	port->is_stopped = false;
	if (port->steering.joined_map_fd >= 0)
		return steer_to_sockets(port, error);
	fastpkt_steering_resume(&port->steering);
	return 0;
}

int fastpkt_program_start_passing(struct fastpkt_port *port, const struct queue_layout *layout,
				  struct fastpkt_error *error)
{
	const struct steer_settings settings = { .pass_all = true, .fragments = layout->segmented };
	int result = fastpkt_steering_load(&port->steering, &settings, queue_limit(port), error);

	return result ? result : attach(port, FASTPKT_XDP_NATIVE, error);
}

/* The kernel takes the tag off on the lower device, whatever the NIC does. */
static bool gets_frames_untagged(const struct nic *nic)
{
	return nic->kind == NIC_AGGREGATE || nic->kind == NIC_BRIDGE || nic->kind == NIC_CHILD ||
	       nic->lower.take_native_program;
}

int fastpkt_program_prepare_tags(struct fastpkt_port *port, struct fastpkt_error *error)
{
	const struct nic *nic = &port->link->nic;

	/* The user's own program may judge a frame differently once it has a tag. */
	if (!port->options.keep_vlan_tags || port->options.xskmap || nic->kind == NIC_VETH ||
	    gets_frames_untagged(nic))
		return 0;
	return fastpkt_offloads_suspend(nic, OFFLOADS_STRIPPING,
					"so that frames keep their VLAN tags", &port->stripping_off,
					&port->options.notifier, error);
}

void fastpkt_program_check_tags(const struct fastpkt_port *port)
{
	const struct fastpkt_notifier *notifier = &port->options.notifier;
	const struct nic *nic = &port->link->nic;
	const char *name = nic->info.name;
	struct nic_features features;
	uint32_t stripping;

	/* A VLAN device is meant to take its tag off, and puts it back on whatever it sends. */
	if (!port->options.keep_vlan_tags || port->restores_tags ||
	    strstr(nic->info.driver, "802.1Q"))
		return;
	features = fastpkt_nic_features(nic);
	stripping = features.active & OFFLOADS_STRIPPING;
	if (nic->kind == NIC_VETH)
		fastpkt_notify(
			notifier,
			"frames on %s may lose their VLAN tags: reading them on a veth takes "
			"the port's own native XDP program and Linux 6.8. If the link has "
			"VLANs, run `ethtool -K PEER txvlan off` at its other end",
			name);
	else if (gets_frames_untagged(nic))
		fastpkt_notify(
			notifier,
			"frames on %s lose their VLAN tags before XDP sees them. If the link "
			"has VLANs, use a VLAN device on top of %s, or the NIC below it",
			name, name);
	else if (port->options.xskmap && stripping & features.changeable)
		fastpkt_notify(
			notifier,
			"frames on %s lose their VLAN tags before XDP sees them. If the link "
			"has VLANs, and the XSKMAP's program can parse tags, run `ethtool -K %s%s`",
			name, name, fastpkt_offloads_words(stripping, "off").text);
	else if (stripping)
		fastpkt_notify(
			notifier,
			"frames on %s lose their VLAN tags, because its driver cannot stop "
			"stripping them. If the link has VLANs, use a VLAN device on top of %s",
			name, name);
}
