/* SPDX-License-Identifier: MIT */
#include "classifier.h"

#include "capture/decode/wire.h"

#include <fastpkt/reader.h>
#include <netinet/in.h>

#define MAX_TUNNELS 8

/* Fragments follow each other closely, and a busy sender soon uses an identification again. */
#define FRAGMENT_TIMEOUT_NS (2 * NS_PER_S)

ALWAYS_INLINE bool is_ip(const struct fastpkt_decoded *decoded)
{
	return decoded->network_layer == FASTPKT_LAYER_IPV4 ||
	       decoded->network_layer == FASTPKT_LAYER_IPV6;
}

ALWAYS_INLINE void set_addresses(struct flow_key *key, const struct fastpkt_decoded *ip)
{
	if (ip->network_layer == FASTPKT_LAYER_IPV4) {
		memcpy(key->addresses[0], ip->source, IPV4_ADDRESS_LEN);
		memcpy(key->addresses[1], ip->destination, IPV4_ADDRESS_LEN);
		key->flags |= KEY_IPV4;
	} else {
		memcpy(key->addresses, ip->source, sizeof(key->addresses));
		key->flags |= KEY_IPV6;
	}
}

static void set_mac(uint8_t *address, const uint8_t *mac)
{
	if (!mac)
		return;
	memcpy(address, mac, MAC_LEN);
	address[KEY_HAS_MAC_AT] = true;
}

/* The decoder does not read these protocols, but their headers start with the ports too. */
static bool payload_starts_with_ports(const struct fastpkt_decoded *ip)
{
	return (ip->protocol == IPPROTO_SCTP || ip->protocol == IPPROTO_DCCP ||
		ip->protocol == IPPROTO_UDPLITE) &&
	       !ip->fragment_offset && ip->payload == ip->network + ip->ip_header_len &&
	       ip->payload_caplen >= PORTS_LEN;
}

ALWAYS_INLINE void set_ends(struct flow_key *key, const struct fastpkt_decoded *decoded)
{
	if (unlikely(!is_ip(decoded))) {
		set_mac(key->addresses[0], decoded->source_mac);
		set_mac(key->addresses[1], decoded->destination_mac);
		key->protocol = decoded->ether_type;
		return;
	}
	set_addresses(key, decoded);
	key->protocol = decoded->protocol;
	if (likely(decoded->has_ports)) {
		key->ports[0] = decoded->source_port;
		key->ports[1] = decoded->destination_port;
		key->flags |= KEY_HAS_PORTS;
	} else if (payload_starts_with_ports(decoded)) {
		key->ports[0] = load_be16(decoded->payload);
		key->ports[1] = load_be16(decoded->payload + UDP_DESTINATION);
		key->flags |= KEY_HAS_PORTS;
	}
}

/* key has only its host and its tunnel so far. */
static struct flow_key datagram_of(struct flow_key key, const struct fastpkt_decoded *fragment)
{
	set_addresses(&key, fragment);
	memcpy(key.ports, &fragment->fragment_id, sizeof(key.ports));
	if (fragment->network_layer == FASTPKT_LAYER_IPV4)
		key.protocol = fragment->network[IPV4_PROTOCOL];
	return key;
}

static struct first_fragment *set_of(struct classifier *classifier, const struct flow_key *datagram)
{
	return classifier->fragments[hash_key(&classifier->secret, datagram) % FRAGMENT_SETS];
}

static void remember(struct classifier *classifier, const struct flow_key *datagram,
		     const struct sighting *sighting)
{
	struct first_fragment *set = set_of(classifier, datagram);

	pthread_mutex_lock(&classifier->fragment_lock);
	memmove(set + 1, set, (FRAGMENT_WAYS - 1) * sizeof(*set));
	*set = (struct first_fragment){ *datagram, sighting->key, sighting->time_ns };
	pthread_mutex_unlock(&classifier->fragment_lock);
}

static bool recall(struct classifier *classifier, const struct flow_key *datagram,
		   struct sighting *sighting)
{
	const struct first_fragment *first = set_of(classifier, datagram);
	const struct first_fragment *end = first + FRAGMENT_WAYS;
	bool is_known;

	pthread_mutex_lock(&classifier->fragment_lock);
	while (first < end && !keys_are_equal(&first->datagram, datagram))
		first++;
	is_known = first < end && MAX(first->time_ns, sighting->time_ns) -
						  MIN(first->time_ns, sighting->time_ns) <=
					  FRAGMENT_TIMEOUT_NS;
	if (is_known)
		sighting->key = first->conversation;
	pthread_mutex_unlock(&classifier->fragment_lock);
	return is_known;
}

/* Replaces decoded by the packet within it, unless that has no addresses to be counted by. */
static bool enter_tunnel(struct fastpkt_decoded *decoded, struct flow_key *key)
{
	struct fastpkt_tunnel_header tunnel;
	struct fastpkt_decoded inner;

	if (fastpkt_decode_inner(decoded, &tunnel, &inner) ||
	    (!is_ip(&inner) && (!inner.destination_mac || inner.cut_layer)))
		return false;
	*decoded = inner;
	/* The ids of the other tunnels differ between the two directions of a conversation. */
	if (tunnel.type == FASTPKT_TUNNEL_TYPE_VXLAN || tunnel.type == FASTPKT_TUNNEL_TYPE_GENEVE ||
	    (tunnel.type == FASTPKT_TUNNEL_TYPE_GRE && tunnel.has_id && inner.destination_mac)) {
		/* NVGRE has its network's number in the upper 24 bits, and entropy in the rest. */
		key->tunnel_id =
			tunnel.type == FASTPKT_TUNNEL_TYPE_GRE ? tunnel.id >> 8 : tunnel.id;
		key->flags |= KEY_HAS_TUNNEL_ID;
	}
	return true;
}

/* Fragments may occur at each depth: a tunnel's packet may be split, and so may the one within. */
NEVER_INLINE static void classify_in_depth(struct classifier *classifier,
					   struct fastpkt_decoded *decoded,
					   struct sighting *sighting)
{
	struct flow_key begun[MAX_TUNNELS + 1];
	unsigned int begun_count = 0;

	for (unsigned int depth = 0;; depth++) {
		if (decoded->fragment) {
			begun[begun_count] = datagram_of(sighting->key, decoded);
			if (!decoded->fragment_offset)
				begun_count++;
			else if (recall(classifier, &begun[begun_count], sighting))
				break;
		}
		if (!classifier->enter_tunnels || depth == MAX_TUNNELS ||
		    !enter_tunnel(decoded, &sighting->key)) {
			set_ends(&sighting->key, decoded);
			break;
		}
	}
	while (begun_count--)
		remember(classifier, &begun[begun_count], sighting);
}

void fastpkt_classify(struct classifier *classifier, const struct fastpkt_packet *packet,
		      struct sighting *sighting)
{
	const char *host = packet->origin ? fastpkt_packet_host(packet) : NULL;
	struct fastpkt_decoded decoded;

	fastpkt_decode(packet, &decoded);
	sighting->key =
		(struct flow_key){ .host = host ? fastpkt_host_number(&classifier->hosts, host)
						: 0 };
	sighting->time_ns = packet->time_ns;
	sighting->len = packet->len;
	if (unlikely(decoded.fragment || classifier->enter_tunnels))
		classify_in_depth(classifier, &decoded, sighting);
	else
		set_ends(&sighting->key, &decoded);
	sighting->tcp_flags = decoded.tcp_flags;
}
