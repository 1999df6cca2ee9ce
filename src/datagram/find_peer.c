/* SPDX-License-Identifier: MIT */
/*
 * A peer from an address. Any thread may ask for one, so this reads the host's tables for itself,
 * and uses only the fields of the endpoint that never change.
 */
#include "datagram/endpoint.h"
#include "nic/multicast.h"
#include "nic/route.h"

struct search {
	const struct fastpkt_udp *udp;
	struct route_request request;
	struct host host;
	char text[FASTPKT_ADDRESS_TEXT_SIZE];
	const struct host_link *link; /* that the route leaves by */
	bool is_broadcast;
};

static const struct host_link *link_with_index(const struct host *host, uint32_t device)
{
	const struct host_link *link;

	ARRAY_FOR_EACH(link, &host->links)
		if (link->device == device)
			return link;
	return NULL;
}

/* Every link has such an address, so the routing table's choice of a link says little. */
static bool is_on_every_link(const struct fastpkt_address *address)
{
	return address_is_multicast(address) || address_needs_scope(address) ||
	       (address->version == 4 && load32(address->bytes) == UINT32_MAX);
}

/* The kernel's best route is taken if it leaves by the port. Otherwise any that does so is. */
static struct kernel_route find_route(const struct search *search, struct mnl_socket *netlink)
{
	struct route_key key = search->request.key;
	const struct host_link *link;
	struct kernel_route found;

	key.device = key.destination.scope;
	if (!key.device && address_needs_scope(&key.destination))
		key.device = search->udp->interface;
	found = fastpkt_fib_ask(netlink, &key, false);
	if (key.device || found.type == RTN_LOCAL ||
	    link_with_index(&search->host, found.interface))
		return found;
	ARRAY_FOR_EACH(link, &search->host.links) {
		key.device = link->device;
		found = fastpkt_fib_ask(netlink, &key, !is_on_every_link(&key.destination));
		if (found.type != RTN_UNSPEC && found.interface == link->device)
			return found;
	}
	return (struct kernel_route){ .type = RTN_UNSPEC };
}

static int choose_link(struct search *search, struct mnl_socket *netlink,
		       struct fastpkt_error *error)
{
	struct kernel_route found = find_route(search, netlink);

	if (found.type == RTN_LOCAL)
		return FAIL(
			error, -EADDRINUSE,
			"%s is this host's own address, which a port cannot reach: use a socket",
			search->text);
	search->link = link_with_index(&search->host, found.interface);
	if (!search->link)
		return FAIL(
			error, -ENETUNREACH,
			"no route to %s leaves by %s: see `ip route get %s`, and add a route or "
			"open the port on another interface",
			search->text, search->udp->interface_name, search->text);
	search->is_broadcast = found.type == RTN_BROADCAST;
	if (search->is_broadcast && !search->udp->options.broadcast)
		return FAIL(
			error, -EACCES,
			"%s is a broadcast address: give one host's, or set the option broadcast",
			search->text);
	return 0;
}

/* Answers come back to the source, so it must be an address that the endpoint serves. */
static int choose_source(const struct search *search, struct fastpkt_address preferred,
			 struct fastpkt_udp_peer *peer, struct fastpkt_error *error)
{
	const struct fastpkt_udp_options *options = &search->udp->options;
	const struct host_address *own;

	peer->local_address = preferred;
	if (preferred.version && options_allow(options, &preferred))
		return 0;
	for (uint32_t i = 0; i < options->address_count; i++) {
		const struct fastpkt_prefix *prefix = &options->addresses[i];

		peer->local_address = prefix->address;
		if (prefix->address.version != peer->address.version)
			continue;
		ARRAY_FOR_EACH(own, &search->host.addresses)
			if (prefix_has(prefix, &own->prefix.address)) {
				peer->local_address = own->prefix.address;
				return 0;
			}
		if (prefix->length)
			return 0;
	}
	return FAIL(error, -EADDRNOTAVAIL,
		    "the endpoint has no IPv%u address from which to send to %s: add one to %s, or "
		    "to the option addresses",
		    peer->address.version, search->text, search->udp->interface_name);
}

/* Makes an address the same as it is in a received datagram, so that the peers are equal. */
static void normalise(struct fastpkt_address *address, uint32_t interface)
{
	memset(address->bytes + address_len(address), 0,
	       sizeof(address->bytes) - address_len(address));
	address->scope = address_needs_scope(address) ? interface : 0;
}

static int ask_next_hop(struct search *search, struct fastpkt_udp_peer *peer,
			struct fastpkt_error *error)
{
	const struct host_link *link = search->link, *interface = search->host.links.items;
	struct fastpkt_route route = { .struct_size = sizeof(route), .allow_gateway = 1 };
	struct route_details details;
	struct nic device;
	int result;

	if (!fastpkt_route_cache_nic(search->request.cache, link->device, &device))
		return FAIL(error, -ENODEV,
			    "the interface of the route to %s has just been removed: try again",
			    search->text);
	memcpy(route.interface, device.info.name, sizeof(route.interface));
	if (search->is_broadcast)
		memset(&route.destination_mac, UINT8_MAX, sizeof(route.destination_mac));
	result = fastpkt_route_trace(&search->request, &route, &details, error);
	if (result)
		return result;
	peer->mac = route.destination_mac;
	peer->local_mac = link->mac;
	peer->mtu = link->mtu < interface->mtu ? link->mtu : 0;
	memcpy(peer->vlan_tags, link->vlan_tags, sizeof(peer->vlan_tags));
	return choose_source(search, details.own_address, peer, error);
}

static int search_for(struct search *search, struct fastpkt_udp_peer *peer,
		      struct fastpkt_error *error)
{
	struct route_cache *cache = search->request.cache;
	int result = fastpkt_route_cache_open(cache, error);

	if (result)
		return result;
	result = fastpkt_host_read(&search->host, cache->netlink, search->udp->interface);
	if (result)
		return FAIL(error, result,
			    "cannot read the addresses of %s: %s. Check that it is still in this "
			    "network namespace",
			    search->udp->interface_name, fastpkt_strerror(result));
	return choose_link(search, cache->netlink, error) ?: ask_next_hop(search, peer, error);
}

int fastpkt_udp_find_peer(const struct fastpkt_udp *udp, const struct fastpkt_address *address,
			  uint16_t port, struct fastpkt_udp_peer *given,
			  struct fastpkt_error *error)
{
	struct fastpkt_udp_peer peer = { *address, .port = port, .local_port = udp->local_port };
	struct route_cache cache = { 0 };
	struct search search = { udp,
				 .request = { .key = { .destination = *address,
						       .protocol = NEXT_UDP,
						       .tos = (uint8_t)(udp->options.dscp << 2),
						       .source_port = udp->local_port,
						       .destination_port = port },
					      .may_trigger_resolution = true,
					      .cache = &cache } };
	int result;

	*given = (struct fastpkt_udp_peer){ 0 };
	if ((peer.address.version != 4 && peer.address.version != 6) ||
	    !address_to_number(&peer.address) || !port)
		return FAIL(error, -EINVAL, "a peer needs an IP address and a UDP port: give both");
	fastpkt_address_format(&peer.address, search.text);
	result = search_for(&search, &peer, error);
	fastpkt_host_free(&search.host);
	fastpkt_route_cache_clear(&cache);
	if (result)
		return result;
	normalise(&peer.address, udp->interface);
	normalise(&peer.local_address, udp->interface);
	*given = peer;
	return 0;
}
