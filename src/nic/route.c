/* SPDX-License-Identifier: MIT */
/* Asks the kernel for the interface and the next hop that lead to an address. */
#include "base/clock.h"
#include "frame/address.h"
#include "nic/nic.h"
#include "nic/sockets.h"

#include <linux/neighbour.h>
#include <net/if.h>

#define CARRIER_WAIT_S 10
#define DISCARD_PORT 9
#define NEIGHBOUR_WAIT_S 3
#define NEIGHBOUR_PAUSE_NS (2 * NS_PER_MS)
#define NEIGHBOUR_SURE (NUD_PERMANENT | NUD_NOARP | NUD_REACHABLE)
#define NEIGHBOUR_DOUBTFUL (NUD_STALE | NUD_DELAY | NUD_PROBE)

struct neighbour {
	uint16_t state;
	struct fastpkt_mac mac;
};

struct kernel_route {
	uint32_t type; /* RTN_UNSPEC if there is none */
	uint32_t interface;
	struct fastpkt_address gateway;
};

static int on_route(const struct nlmsghdr *message, void *data)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(message);
	struct attributes facts = fastpkt_netlink_attributes(message, sizeof(*header));
	struct kernel_route *route = data;
	/* As struct rtvia: a gateway of the other family. */
	struct {
		uint16_t family;
		uint8_t bytes[16];
	} via = { facts.of[RTA_GATEWAY] ? header->rtm_family : AF_UNSPEC, { 0 } };

	route->type = header->rtm_type;
	NETLINK_COPY(route->interface, facts.of[RTA_OIF]);
	NETLINK_COPY(via.bytes, facts.of[RTA_GATEWAY]);
	NETLINK_COPY(via, facts.of[RTA_VIA]);
	if (via.family != AF_UNSPEC)
		route->gateway.version = via.family == AF_INET ? 4 : 6;
	memcpy(route->gateway.bytes, via.bytes, sizeof(via.bytes));
	return MNL_CB_OK;
}

static struct kernel_route ask_route(struct mnl_socket *netlink, const struct fastpkt_address *to,
				     uint32_t interface)
{
	struct rtmsg header = { .rtm_family = address_family(to),
				.rtm_dst_len = (uint8_t)(8 * address_len(to)) };
	struct kernel_route route = { .type = RTN_UNSPEC };
	struct netlink_request request;
	struct nlmsghdr *message;

	message = fastpkt_netlink_begin(&request, RTM_GETROUTE, &header, sizeof(header));
	mnl_attr_put(message, RTA_DST, address_len(to), to->bytes);
	if (interface)
		mnl_attr_put_u32(message, RTA_OIF, interface);
	fastpkt_netlink_ask(netlink, message, on_route, &route);
	return route;
}

static int on_neighbour(const struct nlmsghdr *message, void *data)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(message);
	struct attributes facts = fastpkt_netlink_attributes(message, sizeof(*header));
	struct neighbour *neighbour = data;

	neighbour->state = header->ndm_state;
	NETLINK_COPY(neighbour->mac, facts.of[NDA_LLADDR]);
	return MNL_CB_OK;
}

/* RTM_GETNEIGH reads the kernel's table; RTM_NEWNEIGH has the kernel ask the neighbour. */
static int ask_neighbour(struct nic *nic, uint16_t type, const struct fastpkt_address *hop,
			 struct neighbour *neighbour)
{
	struct ndmsg header = { .ndm_family = address_family(hop),
				.ndm_ifindex = (int)nic->info.index,
				.ndm_flags = type == RTM_NEWNEIGH ? NTF_USE : 0 };
	struct netlink_request request;
	struct nlmsghdr *message = fastpkt_netlink_begin(&request, type, &header, sizeof(header));

	if (type == RTM_NEWNEIGH)
		message->nlmsg_flags |= NLM_F_CREATE;
	mnl_attr_put(message, NDA_DST, address_len(hop), hop->bytes);
	return fastpkt_netlink_ask(nic->netlink, message, on_neighbour, neighbour);
}

/*
 * Our frames never make the kernel check an old entry, and a switch floods those to a MAC address
 * that has gone. So such an entry is dropped, or used only if it may not be.
 */
static bool look_up_mac(struct nic *nic, const struct fastpkt_address *hop, struct fastpkt_mac *mac)
{
	struct neighbour neighbour = { 0 };

	ask_neighbour(nic, RTM_GETNEIGH, hop, &neighbour);
	if (neighbour.state & NEIGHBOUR_SURE ||
	    (neighbour.state & NEIGHBOUR_DOUBTFUL &&
	     ask_neighbour(nic, RTM_DELNEIGH, hop, &neighbour) == -EPERM))
		*mac = neighbour.mac;
	return !mac_is_zero(mac);
}

/* Anyone can make the kernel ask a neighbour, by sending it something. */
static bool knock(const struct nic *nic, const struct fastpkt_address *hop)
{
	union socket_address to = socket_address(hop, DISCARD_PORT);
	int fd = socket_open_on(nic->info.index, hop, SOCK_DGRAM);
	bool sent = fd >= 0 && !sendto(fd, "", 0, 0, &to.any, sizeof(to));

	if (fd >= 0)
		close(fd);
	return sent;
}

static int find_mac(struct nic *nic, const struct fastpkt_address *hop, bool may_knock,
		    struct fastpkt_mac *mac, struct fastpkt_error *error)
{
	uint64_t deadline = clock_now() + NEIGHBOUR_WAIT_S * NS_PER_S;
	char text[FASTPKT_ADDRESS_TEXT_SIZE];
	bool knocked = false;
	int result = 0;

	fastpkt_address_format(hop, text);
	while (!result) {
		if (look_up_mac(nic, hop, mac))
			return 0;
		result = knocked ? 0
				 : ask_neighbour(nic, RTM_NEWNEIGH, hop, &(struct neighbour){ 0 });
		if (result == -EPERM && may_knock)
			knocked = knock(nic, hop);
		if (result == -EPERM && !knocked)
			return FAIL(error, -EPERM,
				    "asking %s for its MAC address needs CAP_NET_ADMIN: "
				    "run as root, with sudo",
				    text);
		result = clock_pause(NEIGHBOUR_PAUSE_NS, deadline);
	}
	if (result == -EINTR)
		return FAIL(error, result, "interrupted while waiting for %s to answer", text);
	return FAIL(error, -EHOSTUNREACH,
		    "%s did not answer %s on %s within %d s: check the address and that the host "
		    "is up, or give its MAC address",
		    text, hop->version == 4 ? "ARP" : "neighbour discovery", nic->info.name,
		    NEIGHBOUR_WAIT_S);
}

static int find_next_hop(struct nic *nic, const struct fastpkt_address *to, bool may_knock,
			 struct fastpkt_route *route, struct fastpkt_error *error)
{
	struct kernel_route found = ask_route(nic->netlink, to, nic->info.index);
	char text[FASTPKT_ADDRESS_TEXT_SIZE], gateway[FASTPKT_ADDRESS_TEXT_SIZE];

	fastpkt_address_format(to, text);
	if (found.type == RTN_BROADCAST || found.type == RTN_MULTICAST)
		return FAIL(error, -EHOSTUNREACH,
			    "%s is a broadcast or multicast address, which would flood the link: "
			    "give one host's address, or the MAC address to send to",
			    text);
	/* With no route on the interface that was named, the host can only be on its link. */
	if (!found.gateway.version)
		return find_mac(nic, to, may_knock, &route->destination_mac, error);
	if (!route->allow_gateway)
		return FAIL(
			error, -EREMOTE,
			"%s is not on the link of %s, so frames would go through the gateway %s: "
			"check the address, or allow routing",
			text, nic->info.name, fastpkt_address_format(&found.gateway, gateway));
	return find_mac(nic, &found.gateway, may_knock, &route->destination_mac, error);
}

static int find_interface(const struct fastpkt_address *to, struct fastpkt_route *route,
			  struct fastpkt_error *error)
{
	bool named = route->interface[0];
	char text[FASTPKT_ADDRESS_TEXT_SIZE];
	struct mnl_socket *netlink;
	struct kernel_route found;
	int result;

	/* Two ports of one host may well be wired to each other. */
	if (named && !mac_is_zero(&route->destination_mac))
		return 0;
	result = fastpkt_netlink_open(&netlink, error);
	if (result)
		return result;
	found = ask_route(netlink, to, to->scope);
	mnl_socket_close(netlink);

	fastpkt_address_format(to, text);
	if (found.type == RTN_LOCAL)
		return FAIL(
			error, -EADDRINUSE,
			"%s is this host's own address: give the receiver's. To send to another "
			"port of this host, give the interface and that port's MAC address",
			text);
	if (!named && !if_indextoname(found.interface, route->interface))
		return FAIL(
			error, -ENETUNREACH,
			"there is no route to %s: check the address, and with `ip -br addr` that "
			"the interface is up and has one in the same subnet; or name the interface",
			text);
	return 0;
}

/* A VLAN device has no queues of its own, and AF_XDP on its parent adds no tag. */
static void take_interface(struct fastpkt_route *route, const struct nic *nic)
{
	route->source_mac = nic->info.mac;
	route->vlan = nic->vlan.id && if_indextoname(nic->vlan.parent, route->interface)
			      ? nic->vlan.id
			      : 0;
}

int fastpkt_route_trace(const struct fastpkt_address *destination, bool may_knock,
			struct fastpkt_route *given, uint32_t *device, struct fastpkt_error *error)
{
	struct fastpkt_route route;
	struct nic nic;
	int result;

	result = READ_OPTIONS(&route, given, "fastpkt_route", route.reserved, error);
	if (result)
		return result;
	route.interface[sizeof(route.interface) - 1] = '\0';
	result = find_interface(destination, &route, error);
	if (result)
		return result;

	result = fastpkt_nic_open(&nic, route.interface, error);
	if (!result)
		result = fastpkt_nic_check_usable(&nic.info, error);
	if (!result)
		result = fastpkt_nic_await_carrier(&nic, 0, CARRIER_WAIT_S, &route.notifier, error);
	if (!result && mac_is_zero(&route.destination_mac))
		result = find_next_hop(&nic, destination, may_knock, &route, error);
	if (!result) {
		*device = nic.info.index;
		take_interface(&route, &nic);
		fastpkt_sized_write(given, &route, sizeof(route));
	}
	fastpkt_nic_close(&nic);
	return result;
}

int fastpkt_route_find(const struct fastpkt_address *destination, struct fastpkt_route *route,
		       struct fastpkt_error *error)
{
	return fastpkt_route_trace(destination, false, route, &(uint32_t){ 0 }, error);
}
