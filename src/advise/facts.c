/* SPDX-License-Identifier: MIT */
#include "advise/findings.h"
#include "base/sysfs.h"
#include "xsk/busy_poll.h"

#include <string.h>
#include <sys/sysinfo.h>

void fastpkt_facts_gather(struct run_facts *facts, const struct nic *nic,
			  const struct fastpkt_link_stats *link, const struct placement *placement)
{
	cpu_set_t allowed;

	memset(facts, 0, sizeof(*facts));
	facts->nic = nic->info;
	facts->driver = nic->driver;
	facts->has_members = nic->kind == NIC_AGGREGATE;
	facts->placement = placement;
	facts->frame_size = FASTPKT_MIN_FRAME_SIZE;
	facts->nic_drops = link->tx_drop_nic;
	facts->pause_frames = link->pause_frames;
	facts->link_gaps = link->link_gaps;

	facts->online_cpu_count = (uint32_t)get_nprocs();
	CPU_ZERO(&allowed);
	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (uint32_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			facts->allowed_cpus[facts->allowed_cpu_count++] =
				fastpkt_cpu_describe(cpu, facts->nic.numa_node);
}

/*
 * A generic program turns GRO off on its own device only, and is given the packets that a local
 * sender or a lower device has not split. Nothing shows the program that such a packet is several.
 */
bool fastpkt_port_gets_gso_whole(const struct fastpkt_port *port)
{
	return port->info.xdp_hook == FASTPKT_XDP_GENERIC && port->link->nic.kind != NIC_HARDWARE;
}

void fastpkt_facts_add_port(struct run_facts *facts, const struct fastpkt_port *port,
			    const struct fastpkt_port_stats *stats, bool receives)
{
	const char *name = facts->nic.name;

	facts->port = port->info;
	facts->port.queues = MAX(facts->placement->queue_count, receives ? port->info.queues : 0);
	facts->rx_ring_size = port->info.rx_ring_size;
	facts->copy_was_asked = port->options.mode == FASTPKT_MODE_COPY;
	facts->busy_poll_failed = fastpkt_busy_poll_has_failed(port);
	facts->busy_poll = port->options.busy_poll && !facts->busy_poll_failed;
	facts->interrupts_deferred =
		fastpkt_sysfs_number("/sys/class/net/%s/napi_defer_hard_irqs", name) > 0 &&
		fastpkt_sysfs_number("/sys/class/net/%s/gro_flush_timeout", name) > 0;
	if (!receives)
		return;
	facts->ring_drops = stats->rx_drop_rx_ring + stats->rx_drop_fill_ring;
	facts->too_long = stats->rx_drop_oversize;
	facts->gets_gso_whole = fastpkt_port_gets_gso_whole(port);
	facts->nic_errors = stats->rx_nic_errors;
	facts->nic_drops = subtract_or_zero(stats->rx_drop_nic, stats->rx_nic_errors);
}
