/* SPDX-License-Identifier: MIT */
/* What tells one conversation or talker from another, and how that is hashed. */
#pragma once

#include "base/byte_order.h"

enum key_flag {
	KEY_IPV4 = 1,
	KEY_IPV6 = 2,
	KEY_HAS_PORTS = 4,
	KEY_HAS_TUNNEL_ID = 8,
};

/* Without IP, an address is a MAC address and then this byte, which is 1 if there is one. */
#define KEY_HAS_MAC_AT 6

/* It has no padding, and what does not apply is zero, so that it can be compared as bytes. */
struct flow_key {
	uint8_t addresses[2][16];
	uint16_t ports[2];
	uint32_t tunnel_id;
	uint32_t host;	   /* its number in the host names */
	uint16_t protocol; /* or without IP, the EtherType */
	uint16_t flags;
};

#define KEY_WORDS (sizeof(struct flow_key) / sizeof(uint32_t))

struct hash_secret {
	uint64_t words[KEY_WORDS + 1];
};

/*
 * Pair-multiply-shift is strongly universal: whoever does not know the secret cannot choose keys
 * that collide more often than chance has it. The last step breaks up the regular spacing that it
 * would give the keys of a scan.
 */
ALWAYS_INLINE uint32_t hash_key(const struct hash_secret *secret, const struct flow_key *key)
{
	const uint8_t *bytes = (const uint8_t *)key;
	uint64_t sum = secret->words[KEY_WORDS];

#pragma GCC unroll 6
	for (size_t i = 0; i < KEY_WORDS; i += 2)
		sum += (secret->words[i] + load32(bytes + 4 * i + 4)) *
		       (secret->words[i + 1] + load32(bytes + 4 * i));
	return (uint32_t)((sum ^ sum >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

ALWAYS_INLINE bool keys_are_equal(const struct flow_key *a, const struct flow_key *b)
{
	uint64_t difference = 0;

#pragma GCC unroll 6
	for (size_t at = 0; at < sizeof(*a); at += sizeof(uint64_t))
		difference |= load64((const uint8_t *)a + at) ^ load64((const uint8_t *)b + at);
	return !difference;
}

/* One packet, as one list counts it. */
struct sighting {
	struct flow_key key;
	uint64_t time_ns;
	uint32_t hash;
	uint32_t len;
	uint16_t tcp_flags;
	uint8_t side; /* which of the key's two ends sent it */
};
