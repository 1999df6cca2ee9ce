/* SPDX-License-Identifier: MIT */
/* What an endpoint knows of its host: the addresses, and the VLAN devices on its interface. */
#pragma once

#include "base/array.h"
#include "frame/headers.h"
#include "nic/netlink.h"

#include <fastpkt/address.h>

#define VLAN_ID_MASK 0xfffU

struct host_address {
	struct fastpkt_prefix prefix;	  /* with its host bits */
	struct fastpkt_address broadcast; /* the one that was configured, or zeros */
	uint32_t device;
};

/* The port's interface, or a VLAN device on top of it. */
struct host_link {
	uint32_t device;
	uint32_t mtu;
	uint32_t vlan_tags[MAX_VLAN_TAGS]; /* as in a peer, with no priority */
	struct fastpkt_mac mac;
};

struct host {
	struct array addresses; /* struct host_address; no loopback addresses */
	struct array links;	/* struct host_link; the port's interface comes first */
};

/* Reads the tables anew. After a failure they are as they were. */
int fastpkt_host_read(struct host *host, struct mnl_socket *netlink, uint32_t interface);
void fastpkt_host_free(struct host *host);

/* Opens a socket on which the kernel announces each change to those tables. */
int fastpkt_host_subscribe(struct mnl_socket **changes, struct fastpkt_error *error);

/* Whether a change was announced since the last call. It never blocks. */
bool fastpkt_host_has_changed(struct mnl_socket *changes);

/* The VLAN ids as one number. A tag with the id 0 carries only a priority, and is left out. */
static inline uint32_t vlan_ids_of(const uint32_t tags[MAX_VLAN_TAGS])
{
	uint32_t outer = tags[0] & VLAN_ID_MASK, inner = tags[1] & VLAN_ID_MASK;

	return outer ? outer | inner << 16 : inner;
}

/* The link that frames with these tags belong to, or NULL if their VLAN has no device. */
static inline const struct host_link *host_link_of(const struct host *host,
						   const uint32_t tags[MAX_VLAN_TAGS])
{
	uint32_t ids = vlan_ids_of(tags);
	const struct host_link *link;

	ARRAY_FOR_EACH(link, &host->links)
		if (vlan_ids_of(link->vlan_tags) == ids)
			return link;
	return NULL;
}
