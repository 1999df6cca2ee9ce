/* SPDX-License-Identifier: MIT */
/* Comparing, hashing and printing peers. */
#include "datagram/host.h"

#include <fastpkt/datagram.h>
#include <stdio.h>

_Static_assert(sizeof(struct fastpkt_udp_peer) == 96, "callers store peers, so the size is fixed");

#define IDENTITY_WORDS 6

/* All that tells one peer from another, with the peer's own address first. */
struct identity {
	uint64_t words[IDENTITY_WORDS];
};

/* IPv4 uses only the first four bytes of an address, and the others may hold anything. */
ALWAYS_INLINE uint64_t half_of(const struct fastpkt_address *address, size_t half)
{
	if (address->version == 4)
		return half ? load_be32(address->bytes) : 0;
	return load_be64(address->bytes + half * sizeof(uint64_t));
}

ALWAYS_INLINE struct identity identity_of(const struct fastpkt_udp_peer *peer)
{
	return (struct identity){ {
		(uint64_t)peer->address.version << 32 | peer->address.scope,
		half_of(&peer->address, 0),
		half_of(&peer->address, 1),
		(uint64_t)peer->port << 48 | (uint64_t)peer->local_port << 32 |
			vlan_ids_of(peer->vlan_tags),
		half_of(&peer->local_address, 0),
		half_of(&peer->local_address, 1),
	} };
}

int fastpkt_udp_peer_compare(const struct fastpkt_udp_peer *a, const struct fastpkt_udp_peer *b)
{
	const struct identity first = identity_of(a), second = identity_of(b);

	for (size_t i = 0; i < IDENTITY_WORDS; i++)
		if (first.words[i] != second.words[i])
			return first.words[i] < second.words[i] ? -1 : 1;
	return 0;
}

int fastpkt_udp_peer_equal(const struct fastpkt_udp_peer *a, const struct fastpkt_udp_peer *b)
{
	return a->port == b->port && !fastpkt_udp_peer_compare(a, b);
}

ALWAYS_INLINE uint64_t rotate_left64(uint64_t value, unsigned int bits)
{
	return value << bits | value >> (64 - bits);
}

ALWAYS_INLINE void sip_round(uint64_t v[4])
{
	v[0] += v[1];
	v[2] += v[3];
	v[1] = rotate_left64(v[1], 13) ^ v[0];
	v[3] = rotate_left64(v[3], 16) ^ v[2];
	v[0] = rotate_left64(v[0], 32) + v[3];
	v[2] += v[1];
	v[1] = rotate_left64(v[1], 17) ^ v[2];
	v[3] = rotate_left64(v[3], 21) ^ v[0];
	v[2] = rotate_left64(v[2], 32);
}

ALWAYS_INLINE void sip_absorb(uint64_t v[4], uint64_t word)
{
	v[3] ^= word;
	sip_round(v);
	v[0] ^= word;
}

/* SipHash-1-3, with the seed as both halves of its key. Strangers choose what is hashed. */
uint64_t fastpkt_udp_peer_hash(const struct fastpkt_udp_peer *peer, uint64_t seed)
{
	const struct identity identity = identity_of(peer);
	uint64_t v[4] = { seed ^ 0x736f6d6570736575, seed ^ 0x646f72616e646f6d,
			  seed ^ 0x6c7967656e657261, seed ^ 0x7465646279746573 };

	for (size_t i = 0; i < IDENTITY_WORDS; i++)
		sip_absorb(v, identity.words[i]);
	sip_absorb(v, (uint64_t)sizeof(identity) << 56);
	v[2] ^= UINT8_MAX;
	for (int i = 0; i < 3; i++)
		sip_round(v);
	return v[0] ^ v[1] ^ v[2] ^ v[3];
}

char *fastpkt_udp_peer_format(const struct fastpkt_udp_peer *peer,
			      char text[FASTPKT_UDP_PEER_TEXT_SIZE])
{
	char address[FASTPKT_ADDRESS_TEXT_SIZE];

	fastpkt_address_format(&peer->address, address);
	if (peer->address.version != 6)
		snprintf(text, FASTPKT_UDP_PEER_TEXT_SIZE, "%s:%u", address, peer->port);
	else if (peer->address.scope)
		snprintf(text, FASTPKT_UDP_PEER_TEXT_SIZE, "[%s%%%u]:%u", address,
			 peer->address.scope, peer->port);
	else
		snprintf(text, FASTPKT_UDP_PEER_TEXT_SIZE, "[%s]:%u", address, peer->port);
	return text;
}
