/* SPDX-License-Identifier: MIT */
/* Link headers and VLAN tags. Inline, as part of fastpkt_decode(). */
#pragma once

#include "rare_links.h"

#include <linux/if_packet.h>

enum {
	/* DLT_RAW, which old writers put into files: 14 on OpenBSD, 12 elsewhere. */
	LINK_OLD_RAW = 12,
	LINK_OLD_RAW_OPENBSD = 14,
	FIRST_ETHER_TYPE = 0x0600,
	SNAP_LEN = 8,
	COOKED_PACKET_TYPE = 1,
	COOKED_ADDRESS_LEN = 5,
	COOKED_ADDRESS = 6,
	COOKED_TYPE = 14,
	COOKED_LEN = 16,
	COOKED2_PACKET_TYPE = 10,
	COOKED2_ADDRESS_LEN = 11,
	COOKED2_ADDRESS = 12,
	COOKED2_LEN = 20,
	LOOPBACK_LEN = 4,
};

/* A loopback header holds the address family of the system that wrote it. */
enum {
	FAMILY_IPV4 = 2,
	FAMILY_IPV6_LINUX = 10,
	FAMILY_IPV6_WINDOWS = 23,
	FAMILY_IPV6_NETBSD = 24,
	FAMILY_IPV6_FREEBSD = 28,
	FAMILY_IPV6_DARWIN = 30,
};

/*
 * Each link function steps over its header and returns the EtherType of what follows, or 0 if
 * there is nothing more to decode.
 */

ALWAYS_INLINE uint16_t step_ethernet(struct fastpkt_decoded *out, struct rest *rest)
{
	const uint8_t *header = rest->at;

	if (!has(out, *rest, ETHERNET_LEN, FASTPKT_LAYER_LINK))
		return 0;
	out->destination_mac = header;
	out->source_mac = header + MAC_LEN;
	*rest = behind(*rest, ETHERNET_LEN);
	return load_be16(header + ETHERNET_TYPE);
}

ALWAYS_INLINE uint16_t step_cooked(struct fastpkt_decoded *out, struct rest *rest, bool second)
{
	uint32_t len = second ? COOKED2_LEN : COOKED_LEN;
	const uint8_t *header = rest->at;
	uint16_t type;

	if (!has(out, *rest, len, FASTPKT_LAYER_LINK))
		return 0;
	out->direction =
		header[second ? COOKED2_PACKET_TYPE : COOKED_PACKET_TYPE] == PACKET_OUTGOING
			? FASTPKT_DIRECTION_OUT
			: FASTPKT_DIRECTION_IN;
	if (header[second ? COOKED2_ADDRESS_LEN : COOKED_ADDRESS_LEN] == MAC_LEN)
		out->source_mac = header + (second ? COOKED2_ADDRESS : COOKED_ADDRESS);
	*rest = behind(*rest, len);
	type = load_be16(header + (second ? 0 : COOKED_TYPE));
	/* Lower numbers are Linux's own, such as netlink families. */
	return type >= FIRST_ETHER_TYPE ? type : 0;
}

ALWAYS_INLINE uint16_t step_loopback(struct fastpkt_decoded *out, struct rest *rest)
{
	uint32_t family;

	if (!has(out, *rest, LOOPBACK_LEN, FASTPKT_LAYER_LINK))
		return 0;
	family = load32(rest->at);
	*rest = behind(*rest, LOOPBACK_LEN);
	/* It is in the writer's byte order, which shows because families are small. */
	switch (family > UINT16_MAX ? __builtin_bswap32(family) : family) {
	case FAMILY_IPV4:
		return TYPE_IPV4;
	case FAMILY_IPV6_LINUX:
	case FAMILY_IPV6_WINDOWS:
	case FAMILY_IPV6_NETBSD:
	case FAMILY_IPV6_FREEBSD:
	case FAMILY_IPV6_DARWIN:
		return TYPE_IPV6;
	default:
		return 0;
	}
}

ALWAYS_INLINE uint16_t step_raw(struct fastpkt_decoded *out, struct rest rest)
{
	if (!has(out, rest, 1, FASTPKT_LAYER_LINK))
		return 0;
	return rest.at[0] >> 4 == 6 ? TYPE_IPV6 : TYPE_IPV4;
}

/* Returns -1 for an unknown link type. */
ALWAYS_INLINE int step_link(struct fastpkt_decoded *out, struct rest *rest, uint32_t link_type)
{
	struct link_step step;

	if (likely(link_type == FASTPKT_LINK_ETHERNET))
		return step_ethernet(out, rest);
	switch (link_type) {
	case FASTPKT_LINK_LINUX_SLL:
	case FASTPKT_LINK_LINUX_SLL2:
		return step_cooked(out, rest, link_type == FASTPKT_LINK_LINUX_SLL2);
	case FASTPKT_LINK_NULL:
	case FASTPKT_LINK_LOOP:
		return step_loopback(out, rest);
	case FASTPKT_LINK_RAW:
	case LINK_OLD_RAW:
	case LINK_OLD_RAW_OPENBSD:
		return step_raw(out, *rest);
	case FASTPKT_LINK_IPV4:
		return TYPE_IPV4;
	case FASTPKT_LINK_IPV6:
		return TYPE_IPV6;
	default:
		step = fastpkt_step_rare_link(out, *rest, link_type);
		*rest = step.rest;
		return step.type;
	}
}

/* Steps over VLAN tags, and over an 802.3 length if a SNAP header gives the type. */
ALWAYS_INLINE uint16_t step_tags(struct fastpkt_decoded *out, struct rest *rest, uint16_t type)
{
	static const uint8_t snap[] = { 0xaa, 0xaa, 0x03, 0, 0, 0 };

	while (type == TYPE_VLAN || type == TYPE_QINQ || type == TYPE_OLD_QINQ) {
		if (!has(out, *rest, VLAN_TAG_LEN, FASTPKT_LAYER_VLAN))
			return type;
		if (unlikely(out->vlan_count == FASTPKT_MAX_VLANS)) {
			malformed(out, FASTPKT_LAYER_VLAN, "more than 8 tags");
			return type;
		}
		out->vlans[out->vlan_count++] = load_be16(rest->at);
		type = load_be16(rest->at + 2);
		*rest = behind(*rest, VLAN_TAG_LEN);
	}
	if (likely(type >= FIRST_ETHER_TYPE))
		return type;
	if (type < SNAP_LEN || rest->caplen < SNAP_LEN || memcmp(rest->at, snap, sizeof(snap)) != 0)
		return 0;
	type = load_be16(rest->at + sizeof(snap));
	*rest = behind(*rest, SNAP_LEN);
	return type;
}
