/* SPDX-License-Identifier: MIT */
#include "datagram/destination.h"
#include "nic/multicast.h"

/* The subnets of RFC 3021, and single hosts, have no broadcast address. */
#define LONGEST_PREFIX_WITH_BROADCAST 30

void fastpkt_udp_adopt_host(struct fastpkt_udp *udp)
{
	const struct host_link *interface = udp->host.links.items;

	udp->mtu = MIN(interface->mtu, udp->options.mtu ?: UINT32_MAX);
	for (uint32_t i = 0; i < udp->options.queues; i++)
		udp->mtu = MIN(udp->mtu, udp->queues[i]->layout.max_tx_len - ETHERNET_LEN -
						 MAX_VLAN_TAGS * VLAN_TAG_LEN);
	for (int ipv4 = 0; ipv4 < 2; ipv4++)
		udp->max_payloads[ipv4] =
			(uint32_t)subtract_or_zero(udp->mtu, packet_header_len(ipv4));
	/* An empty place must hold an address that belongs in another place. */
	memset(&udp->recent, 0, sizeof(udp->recent));
	udp->recent.ipv4[0] = UINT32_MAX;
	udp->recent.ipv6[0][15] = 1;
}

static bool is_broadcast_of(const struct host_address *own, uint32_t address)
{
	const struct fastpkt_prefix *prefix = &own->prefix;

	if (prefix->address.version != 4)
		return false;
	return (own->broadcast.version && load_be32(own->broadcast.bytes) == address) ||
	       (prefix->length <= LONGEST_PREFIX_WITH_BROADCAST &&
		(load_be32(prefix->address.bytes) | UINT32_MAX >> prefix->length) == address);
}

static bool is_broadcast(const struct host *host, const struct fastpkt_address *address)
{
	const struct host_address *own;

	if (address->version != 4)
		return false;
	ARRAY_FOR_EACH(own, &host->addresses)
		if (is_broadcast_of(own, load_be32(address->bytes)))
			return true;
	return load32(address->bytes) == UINT32_MAX;
}

static bool is_on_a_link(const struct host *host, const struct host_address *own)
{
	const struct host_link *link;

	ARRAY_FOR_EACH(link, &host->links)
		if (link->device == own->device)
			return true;
	return false;
}

static bool host_has(const struct host *host, const struct fastpkt_address *address)
{
	const struct host_address *own;

	ARRAY_FOR_EACH(own, &host->addresses)
		if (address_equals(&own->prefix.address, address) &&
		    (!address_needs_scope(address) || is_on_a_link(host, own)))
			return true;
	return false;
}

static bool is_served(const struct fastpkt_udp *udp, const struct fastpkt_address *address)
{
	return udp->options.address_count ? options_allow(&udp->options, address)
					  : host_has(&udp->host, address);
}

/* A wide prefix in the options may cover the clients too, so it says nothing about a source. */
static bool is_from_itself(const struct fastpkt_udp *udp, const struct fastpkt_udp_peer *peer)
{
	for (uint32_t i = 0; i < udp->options.address_count; i++) {
		const struct fastpkt_prefix *prefix = &udp->options.addresses[i];

		if (prefix->length == 8 * address_len(&prefix->address) &&
		    prefix_has(prefix, &peer->address))
			return true;
	}
	return address_equals(&peer->address, &peer->local_address) ||
	       host_has(&udp->host, &peer->address);
}

/* The best source is in the peer's subnet. The next best is link-local only if the peer is. */
static const struct host_address *choose_source(const struct fastpkt_udp *udp, uint32_t device,
						const struct fastpkt_address *peer)
{
	const struct host_address *own, *best = NULL;
	int best_rank = -1;

	ARRAY_FOR_EACH(own, &udp->host.addresses) {
		const struct fastpkt_address *address = &own->prefix.address;
		int rank;

		if (own->device != device || address->version != peer->version ||
		    !options_allow(&udp->options, address))
			continue;
		rank = prefix_has(&own->prefix, peer) +
		       (address_needs_scope(address) == address_needs_scope(peer));
		if (rank > best_rank) {
			best = own;
			best_rank = rank;
		}
	}
	return best;
}

static enum drop_reason accept_group(const struct fastpkt_udp *udp, const struct host_link *link,
				     struct fastpkt_datagram *datagram, uint16_t flag)
{
	struct fastpkt_udp_peer *peer = &datagram->peer;
	const struct host_address *source =
		link ? choose_source(udp, link->device, &peer->address) : NULL;

	if (!source)
		return DROP_GROUP;
	datagram->flags = flag;
	datagram->group = peer->local_address;
	peer->local_address = source->prefix.address;
	if (address_needs_scope(&peer->local_address))
		peer->local_address.scope = udp->interface;
	peer->local_mac = link->mac;
	return NOT_DROPPED;
}

enum drop_reason fastpkt_udp_judge_destination(struct fastpkt_udp *udp,
					       struct fastpkt_datagram *datagram)
{
	struct fastpkt_udp_peer *peer = &datagram->peer;
	const struct fastpkt_address *address = &peer->local_address;
	const struct host_link *link = host_link_of(&udp->host, peer->vlan_tags);

	if (is_from_itself(udp, peer))
		return DROP_SOURCE;
	if (address_is_multicast(address))
		return udp->options.multicast
			       ? accept_group(udp, link, datagram, FASTPKT_DATAGRAM_MULTICAST)
			       : DROP_GROUP;
	if (is_broadcast(&udp->host, address))
		return udp->options.broadcast
			       ? accept_group(udp, link, datagram, FASTPKT_DATAGRAM_BROADCAST)
			       : DROP_GROUP;
	/* A reply would come from this address, though a wide prefix in the options may cover it.
	 */
	if (!is_host_address(address->bytes, address->version == 4) || !is_served(udp, address))
		return DROP_DESTINATION;
	if (address->version == 4)
		udp->recent.ipv4[address->bytes[3]] = load32(address->bytes);
	else
		memcpy(udp->recent.ipv6[address->bytes[15]], address->bytes, 16);
	if (mac_is_group(peer->local_mac.bytes))
		peer->local_mac = (link ?: (const struct host_link *)udp->host.links.items)->mac;
	return NOT_DROPPED;
}
