/* SPDX-License-Identifier: MIT */
#include "datagram/host.h"
#include "nic/nic.h"

#include <netinet/in.h>

/* A flood of announcements must not hold up the endpoint. The rest are read the next time. */
#define MAX_ANNOUNCEMENTS 256

struct address_list {
	struct array *addresses;
	int result;
};

/* An IPv6 address is not in use until duplicate address detection has passed it. */
static bool is_usable(const struct ifaddrmsg *header)
{
	return !(header->ifa_flags & IFA_F_DADFAILED) &&
	       (!(header->ifa_flags & IFA_F_TENTATIVE) || header->ifa_flags & IFA_F_OPTIMISTIC);
}

static bool is_loopback(const struct fastpkt_address *address)
{
	return address->version == 4 ? address->bytes[0] == IN_LOOPBACKNET
				     : !memcmp(address->bytes, &in6addr_loopback, 16);
}

static int on_address(const struct nlmsghdr *message, void *data)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
	struct attributes facts = fastpkt_netlink_attributes(message, sizeof(*header));
	struct host_address found = { .device = header->ifa_index };
	struct fastpkt_address *address = &found.prefix.address;
	struct address_list *list = data;

	if ((header->ifa_family != AF_INET && header->ifa_family != AF_INET6) || !is_usable(header))
		return MNL_CB_OK;
	address->version = header->ifa_family == AF_INET ? 4 : 6;
	found.prefix.length = header->ifa_prefixlen;
	/* On a point-to-point link, IFA_ADDRESS is the far end's. */
	NETLINK_COPY(address->bytes, facts.of[IFA_LOCAL] ?: facts.of[IFA_ADDRESS]);
	NETLINK_COPY(found.broadcast.bytes, facts.of[IFA_BROADCAST]);
	found.broadcast.version = facts.of[IFA_BROADCAST] ? 4 : 0;
	if (!is_loopback(address) && !ARRAY_APPEND(list->addresses, found))
		list->result = -ENOMEM;
	return MNL_CB_OK;
}

static int read_addresses(struct mnl_socket *netlink, struct array *addresses)
{
	struct address_list list = { addresses, 0 };
	struct netlink_request request;
	struct nlmsghdr *message = fastpkt_netlink_begin_dump(
		&request, RTM_GETADDR, &(struct ifaddrmsg){ 0 }, sizeof(struct ifaddrmsg));

	return fastpkt_netlink_ask(netlink, message, on_address, &list) ?: list.result;
}

static int add_link(struct mnl_socket *netlink, struct array *links, struct host_link link)
{
	struct nic device;
	int result = fastpkt_nic_peek(&(struct nic){ .netlink = netlink }, link.device, &device);

	if (result)
		return result;
	link.mtu = device.info.mtu;
	link.mac = device.info.mac;
	return ARRAY_APPEND(links, link) ? 0 : -ENOMEM;
}

static int add_vlans_on(struct mnl_socket *netlink, struct array *links, struct host_link parent,
			const struct array *listed)
{
	const struct listed_link *each;

	ARRAY_FOR_EACH(each, listed) {
		uint32_t type = each->vlan.is_8021ad ? TYPE_QINQ : TYPE_VLAN;
		struct host_link link = parent;
		int result;

		if (!each->vlan.id || each->vlan.parent != parent.device)
			continue;
		link.device = each->index;
		link.vlan_tags[parent.vlan_tags[0] != 0] = type << 16 | each->vlan.id;
		result = add_link(netlink, links, link);
		if (result && result != -ENODEV)
			return result;
	}
	return 0;
}

static int read_links(struct mnl_socket *netlink, uint32_t interface, struct array *links)
{
	struct array listed = { 0 };
	int result = add_link(netlink, links, (struct host_link){ .device = interface })
			     ?: fastpkt_nic_list(netlink, &listed);

	/* The list grows meanwhile, so that the devices on top of a VLAN device are found too. */
	for (size_t i = 0; !result && i < links->count; i++) {
		struct host_link parent = ((const struct host_link *)links->items)[i];

		if (!parent.vlan_tags[MAX_VLAN_TAGS - 1])
			result = add_vlans_on(netlink, links, parent, &listed);
	}
	free(listed.items);
	return result;
}

int fastpkt_host_read(struct host *host, struct mnl_socket *netlink, uint32_t interface)
{
	struct host fresh = { 0 };
	int result = read_links(netlink, interface, &fresh.links)
			     ?: read_addresses(netlink, &fresh.addresses);

	fastpkt_host_free(result ? &fresh : host);
	if (!result)
		*host = fresh;
	return result;
}

void fastpkt_host_free(struct host *host)
{
	free(host->addresses.items);
	free(host->links.items);
}

int fastpkt_host_subscribe(struct mnl_socket **changes, struct fastpkt_error *error)
{
	int result = fastpkt_netlink_open(changes, error);

	if (result ||
	    !mnl_socket_bind(*changes, RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR,
			     MNL_SOCKET_AUTOPID))
		return result;
	result = last_error();
	return FAIL(error, result, "cannot follow the host's addresses over netlink: %s",
		    fastpkt_strerror(result));
}

bool fastpkt_host_has_changed(struct mnl_socket *changes)
{
	int count = 0;

	/* ENOBUFS says that announcements were lost, which is a change too. */
	while (count < MAX_ANNOUNCEMENTS &&
	       (recv(mnl_socket_get_fd(changes), NULL, 0, MSG_DONTWAIT) >= 0 || errno == ENOBUFS))
		count++;
	return count > 0;
}
