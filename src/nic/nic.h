/* SPDX-License-Identifier: MIT */
/* An interface, held by index in the network namespace that it was opened in. */
#pragma once

#include "nic/netlink.h"

#include <fastpkt/nic.h>
#include <linux/if_link.h>

/* What may change while the interface is in use. */
struct link_state {
	bool up;
	bool carrier;
	uint32_t native_program; /* ids of XDP programs, or 0 */
	uint32_t generic_program;
	struct rtnl_link_stats64 counters;
};

struct nic {
	struct mnl_socket *netlink;
	struct fastpkt_nic_info info; /* as it was at opening */
	struct link_state state;      /* as of the last refresh */
};

/* Close the nic whatever the result. */
int fastpkt_nic_open(struct nic *nic, const char *name, struct fastpkt_error *error);
void fastpkt_nic_close(struct nic *nic);

/* Rereads state. Gives -ENODEV once the interface is gone. */
int fastpkt_nic_refresh(struct nic *nic);

/* Refuses an interface that is down or not Ethernet. */
int fastpkt_nic_check_usable(const struct fastpkt_nic_info *info, struct fastpkt_error *error);
