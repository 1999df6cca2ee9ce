/* SPDX-License-Identifier: MIT */
/* An interface, held by index in the network namespace that it was opened in. */
#pragma once

#include "nic/netlink.h"

#include <fastpkt/nic.h>
#include <linux/if_link.h>

#define PCI_DEVICES "/sys/bus/pci/devices/"

/* What may change while the interface is in use. */
struct link_state {
	bool up;
	bool carrier;
	uint32_t carrier_losses;
	uint32_t native_program; /* ids of XDP programs, or 0 */
	uint32_t generic_program;
	struct rtnl_link_stats64 counters;
};

/* rx_dropped is left out: it also counts frames of protocols that the host does not speak. */
static inline uint64_t link_rx_drops(const struct rtnl_link_stats64 *counters)
{
	return counters->rx_missed_errors + counters->rx_fifo_errors + counters->rx_errors;
}

struct driver_facts {
	char bus[32];
	uint32_t max_combined_queues;
	uint32_t rx_ring; /* the hardware's; 0 if unknown */
	uint32_t max_rx_ring;
	bool pause;
};

/* Of a VLAN device whose parent is in the same namespace; else zero. */
struct vlan_facts {
	uint32_t parent;
	uint16_t id;
};

struct nic {
	struct mnl_socket *netlink;
	struct fastpkt_nic_info info; /* as it was at opening */
	struct driver_facts driver;
	struct vlan_facts vlan;
	struct link_state state; /* as of the last refresh */
};

/* Close the nic whatever the result. */
int fastpkt_nic_open(struct nic *nic, const char *name, struct fastpkt_error *error);
void fastpkt_nic_close(struct nic *nic);

/* Rereads state. Gives -ENODEV once the interface is gone. */
int fastpkt_nic_refresh(struct nic *nic);

/* Refuses an interface that is down or not Ethernet. */
int fastpkt_nic_check_usable(const struct fastpkt_nic_info *info, struct fastpkt_error *error);

/*
 * fastpkt_route_find() that also gives the index of the route's own interface, VLAN or not. With
 * may_knock it needs no privilege: it has the next hop asked by sending one empty datagram.
 */
int fastpkt_route_trace(const struct fastpkt_address *destination, bool may_knock,
			struct fastpkt_route *route, uint32_t *device, struct fastpkt_error *error);

/* Returns whether the driver answered. */
bool fastpkt_nic_ethtool(const struct nic *nic, void *request);
void fastpkt_nic_read_driver(struct nic *nic);
void fastpkt_nic_read_speed(struct nic *nic);

/* Waits until the carrier has held for settle_ns, or for limit_s more in vain. */
int fastpkt_nic_await_carrier(struct nic *nic, uint64_t settle_ns, unsigned int limit_s,
			      const struct fastpkt_notifier *notifier, struct fastpkt_error *error);
