/* SPDX-License-Identifier: MIT */
#include "xsk/port.h"
#include "xsk/socket.h"

struct fastpkt_queue *fastpkt_port_queue(struct fastpkt_port *port, unsigned int index)
{
	return index < port->info.queues ? port->queues[index] : NULL;
}

int fastpkt_port_info(const struct fastpkt_port *port, struct fastpkt_port_info *info)
{
	return fastpkt_sized_write(info, &port->info, sizeof(port->info));
}

struct steer_counters fastpkt_port_program_counters(struct fastpkt_port *port, unsigned int index)
{
	uint32_t first = port->info.first_queue + index, last = first;
	struct steer_counters sum = { 0 };

	if (index == FASTPKT_ALL_QUEUES) {
		first = 0;
		last = port->steering.queue_limit;
	}
	pthread_mutex_lock(&port->lock);
	for (uint32_t id = first; id <= last; id++)
		fastpkt_steering_add_counters(&port->steering, id, &sum);
	pthread_mutex_unlock(&port->lock);
	sum.bytes += sum.frames * FASTPKT_FCS_SIZE;
	return sum;
}

/* Frames that the port has counted, and that the driver saw its XDP program drop or fail on. */
static uint64_t dropped_in_driver_hook(const struct fastpkt_port *port,
				       const struct fastpkt_port_stats *stats,
				       const struct steer_counters *program)
{
	if (port->info.xdp_hook != FASTPKT_XDP_NATIVE)
		return 0;
	return subtract_or_zero(program->frames, program->answers[STEER_ANSWERED]) +
	       program->oversize + stats->rx_drop_fill_ring + stats->rx_drop_rx_ring;
}

int fastpkt_port_nic(const struct fastpkt_port *port, struct fastpkt_nic_info *info)
{
	return fastpkt_link_monitor_nic(port->link, info);
}

unsigned int fastpkt_port_nic_counters(struct fastpkt_port *port,
				       struct fastpkt_nic_counter *counters, unsigned int room)
{
	return fastpkt_link_monitor_counters(port->link, counters, room);
}

/* The lock keeps a queue's counters from moving to its sending half meanwhile. */
static void add_queue_stats(struct fastpkt_port *port, struct queue_span span,
			    struct fastpkt_port_stats *stats)
{
	pthread_mutex_lock(&port->lock);
	for (unsigned int i = span.first; i < span.end && port->queues[i]; i++) {
		fastpkt_socket_add_rx_stats(port->queues[i], stats);
		fastpkt_socket_add_tx_stats(port->sending_halves[i] ?: port->queues[i], stats);
	}
	pthread_mutex_unlock(&port->lock);
}

static struct fastpkt_port_stats read_stats(struct fastpkt_port *port, unsigned int index)
{
	struct fastpkt_port_stats stats = { .struct_size = sizeof(stats) };
	struct fastpkt_link_stats link = { 0 };
	struct steer_counters program;
	struct rx_drops drops = { 0 };

	/* This comes first, so that the port's counts cover all that the driver has counted. */
	if (index == FASTPKT_ALL_QUEUES)
		link = fastpkt_link_monitor_read(port->link);
	add_queue_stats(port, port_span(port, index), &stats);
	program = fastpkt_port_program_counters(port, index);
	stats.rx_received += program.frames;
	stats.rx_bytes += program.bytes;
	stats.rx_drop_oversize += program.oversize;
	stats.rx_no_socket = program.no_socket;
	if (index == FASTPKT_ALL_QUEUES)
		drops = fastpkt_link_monitor_rx_drops(
			port->link, dropped_in_driver_hook(port, &stats, &program));
	stats.rx_drop_nic = drops.discarded + drops.damaged;
	stats.rx_nic_errors = drops.damaged;
	stats.tx_drop_nic = link.tx_drop_nic;
	stats.pause_frames = link.pause_frames;
	stats.link_gaps = link.link_gaps;
	stats.link_down_ns = link.link_down_ns;
	return stats;
}

int fastpkt_port_stats(struct fastpkt_port *port, unsigned int index,
		       struct fastpkt_port_stats *given)
{
	struct queue_span span = port_span(port, index);
	struct fastpkt_port_stats stats;

	if (span.first == span.end)
		return -EINVAL;
	stats = read_stats(port, index);
	return fastpkt_sized_write(given, &stats, sizeof(stats));
}

/* tx_pending and rx_waiting are levels, not totals, so they stay as they are. */
struct fastpkt_port_stats fastpkt_port_stats_since(struct fastpkt_port *port, unsigned int index,
						   const struct fastpkt_port_stats *since)
{
	struct fastpkt_port_stats stats = read_stats(port, index);

#define SUBTRACT(field) stats.field = subtract_or_zero(stats.field, since->field)
	SUBTRACT(tx_offered);
	SUBTRACT(tx_sent);
	SUBTRACT(tx_drop_kernel);
	SUBTRACT(tx_drop_invalid);
	SUBTRACT(rx_received);
	SUBTRACT(rx_bytes);
	SUBTRACT(rx_drop_nic);
	SUBTRACT(rx_drop_fill_ring);
	SUBTRACT(rx_drop_rx_ring);
	SUBTRACT(rx_drop_oversize);
	SUBTRACT(rx_no_socket);
	SUBTRACT(rx_nic_errors);
	SUBTRACT(tx_drop_nic);
	SUBTRACT(pause_frames);
	SUBTRACT(link_gaps);
	SUBTRACT(link_down_ns);
#undef SUBTRACT
	return stats;
}
