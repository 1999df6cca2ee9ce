/* SPDX-License-Identifier: MIT */
/* The fields and numbers that decoding needs beyond those that frames are built from. */
#pragma once

#include "frame/headers.h"
#include "frame/sums.h"

#include <fastpkt/decode.h>

enum {
	MAC_LEN = 6,
	IPV4_ADDRESS_LEN = 4,
	IPV6_ADDRESS_LEN = 16,
	IPV4_TOS = 1,
	IPV4_ID = 4,
	IPV4_MORE_FRAGMENTS = 0x2000,
	IPV4_OFFSET_MASK = 0x1fff,
	IPV6_FRAGMENT_OFFSET = 2,
	IPV6_FRAGMENT_ID = 4,
	IPV6_FRAGMENT_LEN = 8,
	IPV6_MORE_FRAGMENTS = 0x0001,
	IPV6_OFFSET_MASK = 0xfff8,
	FRAGMENT_UNIT = 8,
	MAX_IP_LEN = 65535,
	PORTS_LEN = 4,
	TCP_SEQUENCE = 4,
	TCP_ACKNOWLEDGEMENT = 8,
	TCP_OFFSET_AND_FLAGS = 12,
	TCP_WINDOW = 14,
	TCP_CHECKSUM = 16,
	TCP_LEN = 20,
	TCP_FLAGS_MASK = 0x0fff,
	ICMP_LEN = 8,
	ICMPV6_LEN = 4,
	OPTION_HEAD_LEN = 2,
};

enum {
	TYPE_ARP = 0x0806,
	TYPE_REVERSE_ARP = 0x8035,
	NEXT_NOTHING = 59,
	NEXT_SHIM6 = 140,
};

static inline bool is_extension(unsigned int protocol)
{
	return protocol == NEXT_HOP_OPTIONS || protocol == NEXT_ROUTING ||
	       protocol == NEXT_FRAGMENT || protocol == NEXT_AUTHENTICATION ||
	       protocol == NEXT_DESTINATION_OPTIONS || protocol == NEXT_SHIM6;
}

/* Reads the header's first two bytes. */
static inline uint32_t extension_len(unsigned int protocol, const uint8_t *header)
{
	if (protocol == NEXT_FRAGMENT)
		return IPV6_FRAGMENT_LEN;
	if (protocol == NEXT_AUTHENTICATION)
		return (header[1] + 2U) * 4;
	return (header[1] + 1U) * IPV6_EXTENSION_UNIT;
}

ALWAYS_INLINE uint32_t ipv4_header_len(const uint8_t *ip)
{
	return (ip[0] & 0x0fU) * 4;
}

static inline uint32_t address_len(const struct fastpkt_decoded *decoded)
{
	return decoded->network_layer == FASTPKT_LAYER_IPV6 ? IPV6_ADDRESS_LEN : IPV4_ADDRESS_LEN;
}
