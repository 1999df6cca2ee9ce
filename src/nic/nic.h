/* SPDX-License-Identifier: MIT */
/* An interface, held by index in the network namespace that it was opened in. */
#pragma once

#include "base/array.h"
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

struct driver_facts {
	char bus[32];
	uint32_t max_combined_queues;
	uint32_t rx_ring; /* the hardware's; 0 if unknown */
	uint32_t max_rx_ring;
	bool pause;
	char version[32];	   /* the driver's own, or else the kernel's */
	uint32_t max_split_queues; /* of a driver that has RX and TX channels, and no combined ones
				    */
};

/* Of a VLAN device whose parent is in the same namespace; else zero. */
struct vlan_facts {
	uint32_t parent;
	uint16_t id;
	bool is_8021ad;
};

/* Of a VRF device, and of an interface in one; else zero. */
struct vrf_facts {
	uint32_t index;
	uint32_t table;
};

enum nic_kind {
	NIC_HARDWARE,  /* also one that a hypervisor provides */
	NIC_AGGREGATE, /* a bond or a team */
	NIC_CHILD,     /* a VLAN, macvlan or ipvlan device, on top of a parent */
	NIC_BRIDGE,
	NIC_VETH,
	NIC_TAP,
	NIC_OTHER_VIRTUAL,
};

#define MAX_LOWER_DEVICES 64

/*
 * The devices that receive and send for this one: the members of a bond or a team, or the VF
 * of hv_netvsc. A bridge's ports are not among them.
 */
struct lower_devices {
	uint32_t count;
	uint32_t indexes[MAX_LOWER_DEVICES];
	/*
	 * The driver hands a native XDP program down to its lower devices, also to those that come
	 * later. The program then runs on their queues, and the kernel refuses each of their frames
	 * to a socket that is bound to this device. A generic program runs on this device itself.
	 */
	bool take_native_program;
};

struct nic {
	struct mnl_socket *netlink;
	enum nic_kind kind;
	uint32_t parent; /* the index of a NIC_CHILD's parent, if that is in this namespace; else 0
			  */
	struct lower_devices lower;
	struct fastpkt_nic_info
		info; /* as it was at opening; rx_drops is left 0 (see counters.h) */
	struct driver_facts driver;
	struct vlan_facts vlan;
	struct vrf_facts vrf;
	struct link_state state; /* as of the last refresh */
};

static inline bool nic_is_vrf(const struct nic *nic)
{
	return nic->vrf.index && nic->vrf.index == nic->info.index;
}

/* Close the nic whatever the result. */
int fastpkt_nic_open(struct nic *nic, const char *name, struct fastpkt_error *error);
void fastpkt_nic_close(struct nic *nic);

/*
 * Reads the facts of a lower device or a parent. *other borrows the socket of nic, so it must not
 * be closed. Gives -ENODEV if that device is gone.
 */
int fastpkt_nic_peek(const struct nic *nic, uint32_t index, struct nic *other);

/* Whether frames from several receive queues of a device below meet in one queue of this one. */
struct queue_merge {
	uint32_t lower_queues; /* 0 if no parent, member or bridge port has more queues */
	char lower_name[sizeof((struct fastpkt_nic_info){ 0 }.name)];
	bool parent_is_hidden; /* a parent is in another namespace, so its queues are unknown */
};

struct queue_merge fastpkt_nic_queue_merge(const struct fastpkt_nic_info *info);

/* Rereads state. Gives -ENODEV once the interface is gone. */
int fastpkt_nic_refresh(struct nic *nic);

/* Refuses an interface that is down or not Ethernet. */
int fastpkt_nic_check_usable(const struct fastpkt_nic_info *info, struct fastpkt_error *error);

struct listed_link {
	uint32_t index;
	struct vlan_facts vlan;
};

/* Appends a listed_link for each Ethernet interface that is up. Returns 0 or a negative errno. */
int fastpkt_nic_list(struct mnl_socket *netlink, struct array *links);

/* Returns whether the driver answered. */
bool fastpkt_nic_ethtool(const struct nic *nic, void *request);
void fastpkt_nic_read_driver(struct nic *nic);
void fastpkt_nic_read_speed(struct nic *nic);

/* Sets the queue counts in info, given how many queues the kernel allocated for the device. */
void fastpkt_nic_count_queues(struct nic *nic, uint32_t allocated_rx, uint32_t allocated_tx);

/* Whether /sys/class/net/NAME is this interface, and not its namesake in another namespace. */
bool fastpkt_nic_is_in_sysfs(const struct fastpkt_nic_info *info);

enum nic_feature {
	NIC_FEATURE_LRO,
	NIC_FEATURE_HARDWARE_GRO,
	NIC_FEATURE_RX_VLAN,	  /* the NIC strips 802.1Q tags */
	NIC_FEATURE_RX_VLAN_STAG, /* the NIC strips 802.1ad tags */
	NIC_FEATURE_RX_VLAN_FILTER,
	NIC_FEATURE_UDP_SEGMENTATION,
	NIC_FEATURE_GSO_ROBUST, /* the device checks a GSO packet from user space by itself */
	NIC_FEATURE_COUNT,
};

/* Each mask has the bit 1 << feature. */
struct nic_features {
	uint32_t active;
	uint32_t changeable;
};

static inline bool nic_feature_in(uint32_t mask, enum nic_feature feature)
{
	return mask >> feature & 1;
}

/* The features as they are now. */
struct nic_features fastpkt_nic_features(const struct nic *nic);

/* The feature's name for `ethtool -K`. */
const char *fastpkt_nic_feature_name(enum nic_feature feature);

/*
 * Fails with -EPERM without CAP_NET_ADMIN, and with -EOPNOTSUPP if the feature stays as it was.
 * Turning LRO off also turns it off on the lower devices, and turning it on does not undo that.
 */
int fastpkt_nic_set_feature(const struct nic *nic, enum nic_feature feature, bool on);

/* Whether this is Amazon's own ENA driver, of this release or a later one, and not that of Linux.
 */
bool fastpkt_nic_is_amazon_ena(const struct fastpkt_nic_info *info,
			       const struct driver_facts *driver, const char *release);

/* The most queues that `ethtool -L` can set and still leave native XDP possible; 0 if unknown. */
uint32_t fastpkt_nic_most_xdp_queues(const struct fastpkt_nic_info *info,
				     const struct driver_facts *driver);

/* False for a virtual device, and for a NIC that a hypervisor or a cloud provides. */
bool fastpkt_nic_has_cable(const struct fastpkt_nic_info *info);

/* What to check when this kind of device has no carrier, as a clause: "check the cable, and...". */
const char *fastpkt_nic_carrier_advice(const struct nic *nic);

/* Waits until the carrier has held for settle_ns, or for limit_s more in vain. */
int fastpkt_nic_await_carrier(struct nic *nic, uint64_t settle_ns, unsigned int limit_s,
			      const struct fastpkt_notifier *notifier, struct fastpkt_error *error);
