/* SPDX-License-Identifier: MIT */
#include "port_facts.h"

#include <string.h>

struct port_facts port_facts_of(const struct fastpkt_port *port)
{
	struct port_facts facts = { .has_port = true,
				    .port.struct_size = sizeof(facts.port),
				    .nic.struct_size = sizeof(facts.nic) };

	fastpkt_port_info(port, &facts.port);
	fastpkt_port_nic(port, &facts.nic);
	return facts;
}

struct port_facts sender_facts_of(struct fastpkt_sender *sender)
{
	struct fastpkt_sender_stats stats = { .struct_size = sizeof(stats) };
	struct port_facts facts = { .nic.struct_size = sizeof(facts.nic) };

	fastpkt_sender_stats(sender, FASTPKT_ALL_QUEUES, &stats);
	if (stats.method == FASTPKT_METHOD_AF_XDP)
		return port_facts_of(fastpkt_sender_port(sender));
	fastpkt_sender_nic(sender, &facts.nic);
	facts.port.queues = stats.queues;
	return facts;
}

struct port_facts end_facts_of(const struct fastpkt_end_stats *end)
{
	struct port_facts facts = {
		.has_port = end->mode != FASTPKT_MODE_AUTO,
		.port = { .mode = end->mode, .xdp_hook = end->xdp_hook, .queues = end->queues },
		.nic.speed_bps = end->speed_bps,
	};

	memcpy(facts.nic.name, end->interface, sizeof(facts.nic.name));
	memcpy(facts.nic.driver, end->driver, sizeof(facts.nic.driver));
	return facts;
}

/* The kernel copies the frames of every method other than AF_XDP. */
const char *port_mode_name(const struct port_facts *facts)
{
	static const char *const names[] = { "in-kernel", "zero-copy", "copy" };

	return facts->has_port ? names[facts->port.mode] : "copy";
}

static const char *hook_name(const struct port_facts *facts)
{
	static const char *const names[] = { NULL, "native", "generic" };

	return names[facts->port.xdp_hook];
}

json_t *port_ready_json(const struct port_facts *facts)
{
	const struct fastpkt_port_info *port = &facts->port;
	const struct fastpkt_nic_info *nic = &facts->nic;

	return json_pack("{ss ss ss so ss ss? ss? si so sb}", "type", "ready", "interface",
			 text_safe(nic->name).chars, "driver", text_safe(nic->driver).chars,
			 "speed_bps", nic->speed_bps ? json_count(nic->speed_bps) : json_null(),
			 "mode", port_mode_name(facts), "xdp", hook_name(facts), "fallback",
			 port->fallback[0] ? port->fallback : NULL, "queue_count", port->queues,
			 "umem_bytes", json_count(port->umem_bytes), "huge_pages",
			 port->huge_pages);
}

json_t *port_add_rings_json(json_t *ready, const struct port_facts *facts)
{
	const struct fastpkt_port_info *port = &facts->port;

	json_object_set_new(ready, "rx_ring_frames",
			    json_count_if(port->rx_ring_size, port->rx_ring_size));
	json_object_set_new(ready, "rx_ring_pps",
			    json_real_if(port->rx_ring_pps > 0, port->rx_ring_pps));
	return ready;
}

void port_print_as(const char *label, const struct port_facts *facts)
{
	const struct fastpkt_port_info *port = &facts->port;
	const char *hook = hook_name(facts);

	if (!facts->has_port) {
		output_row(label, "%s (%s), %u thread%s", text_safe(facts->nic.name).chars,
			   text_safe(facts->nic.driver).chars, port->queues,
			   port->queues == 1 ? "" : "s");
		return;
	}
	output_row(label, "%s (%s), %u queue%s, %s mode%s%s%s", text_safe(facts->nic.name).chars,
		   text_safe(facts->nic.driver).chars, port->queues, port->queues == 1 ? "" : "s",
		   port_mode_name(facts), hook ? ", " : "", hook ? hook : "", hook ? " XDP" : "");
	if (port->fallback[0])
		output_row("", "%s", port->fallback);
}

void port_print(const struct port_facts *facts)
{
	port_print_as("interface", facts);
}
