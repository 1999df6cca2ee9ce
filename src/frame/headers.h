/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Where the headers' fields lie, and how to find a frame's UDP header. The XDP program includes
 * this too, so it reads bytes only, each after a check that the verifier can follow.
 */
#pragma once

#include <linux/types.h>

enum {
	ETHERNET_TYPE = 12,
	ETHERNET_LEN = 14,
	VLAN_TAG_LEN = 4,
	IPV4_TOTAL_LEN = 2,
	IPV4_FRAGMENT = 6,
	IPV4_TTL = 8,
	IPV4_PROTOCOL = 9,
	IPV4_CHECKSUM = 10,
	IPV4_SOURCE = 12,
	IPV4_LEN = 20,
	IPV6_PAYLOAD_LEN = 4,
	IPV6_NEXT_HEADER = 6,
	IPV6_HOP_LIMIT = 7,
	IPV6_SOURCE = 8,
	IPV6_LEN = 40,
	IPV6_EXTENSION_UNIT = 8,
	UDP_DESTINATION = 2,
	UDP_TOTAL_LEN = 4,
	UDP_CHECKSUM = 6,
	UDP_LEN = 8,
	ICMP_CHECKSUM = 2,
	ICMP_ECHO_ID = 4,
	ICMP_ECHO_SEQUENCE = 6,
};

enum {
	TYPE_IPV4 = 0x0800,
	TYPE_IPV6 = 0x86dd,
	TYPE_VLAN = 0x8100,
	TYPE_QINQ = 0x88a8,
	TYPE_OLD_QINQ = 0x9100,
	TYPE_BRIDGED = 0x6558,
	TYPE_MPLS = 0x8847,
	TYPE_MPLS_GROUP = 0x8848,
	IPV4_WITHOUT_OPTIONS = 0x45, /* the header's first byte */
	IPV4_DONT_FRAGMENT = 0x4000,
	IPV4_IS_FRAGMENT = 0x3fff,
	NEXT_HOP_OPTIONS = 0,
	NEXT_ICMP = 1,
	NEXT_IPV4 = 4,
	NEXT_TCP = 6,
	NEXT_UDP = 17,
	NEXT_IPV6 = 41,
	NEXT_ROUTING = 43,
	NEXT_FRAGMENT = 44,
	NEXT_GRE = 47,
	NEXT_AUTHENTICATION = 51,
	NEXT_ICMPV6 = 58,
	NEXT_DESTINATION_OPTIONS = 60,
	MAX_VLAN_TAGS = 2,
	MAX_IPV6_EXTENSIONS = 4,
};

#define HEADERS_INLINE static inline __attribute__((always_inline))

/* An XDP program has no libc. */
#ifdef __bpf__
HEADERS_INLINE __u16 load_be16(const __u8 *at)
{
	return (__u16)(at[0] << 8 | at[1]);
}
#else
#include "base/byte_order.h"

#include <fastpkt/frame.h>

/* The shortest Ethernet frame as it lies in a buffer, without its FCS. */
#define MIN_FRAME_LEN (FASTPKT_MIN_FRAME_SIZE - FASTPKT_FCS_SIZE)
#endif

/* Fragments give no header: the kernel needs all of them to reassemble the datagram. */
HEADERS_INLINE const __u8 *udp_in_ipv4(const __u8 *ip, const __u8 *end)
{
	unsigned int header_len;

	if (ip + IPV4_LEN > end)
		return 0;
	header_len = (ip[0] & 0x0fU) * 4;
	if (ip[0] >> 4 != 4 || header_len < IPV4_LEN || ip[IPV4_PROTOCOL] != NEXT_UDP ||
	    (load_be16(ip + IPV4_FRAGMENT) & IPV4_IS_FRAGMENT))
		return 0;
	return ip + header_len;
}

HEADERS_INLINE const __u8 *udp_in_ipv6(const __u8 *ip, const __u8 *end)
{
	const __u8 *header = ip + IPV6_LEN;
	__u8 next;

	if (header > end || ip[0] >> 4 != 6)
		return 0;
	next = ip[IPV6_NEXT_HEADER];
	for (int i = 0; i < MAX_IPV6_EXTENSIONS && next != NEXT_UDP; i++) {
		if (next != NEXT_HOP_OPTIONS && next != NEXT_ROUTING &&
		    next != NEXT_DESTINATION_OPTIONS)
			return 0;
		if (header + IPV6_EXTENSION_UNIT > end)
			return 0;
		next = header[0];
		header += (header[1] + 1UL) * IPV6_EXTENSION_UNIT;
	}
	return next == NEXT_UDP ? header : 0;
}

/* The UDP header, whole before end, or null. */
HEADERS_INLINE const __u8 *find_udp(const __u8 *frame, const __u8 *end)
{
	const __u8 *ip = frame + ETHERNET_LEN;
	const __u8 *udp = 0;
	__u16 type;

	if (ip > end)
		return 0;
	type = load_be16(ip - 2);
	for (int i = 0; i < MAX_VLAN_TAGS && (type == TYPE_VLAN || type == TYPE_QINQ); i++) {
		ip += VLAN_TAG_LEN;
		if (ip > end)
			return 0;
		type = load_be16(ip - 2);
	}
	if (type == TYPE_IPV4)
		udp = udp_in_ipv4(ip, end);
	else if (type == TYPE_IPV6)
		udp = udp_in_ipv6(ip, end);
	return udp && udp + UDP_LEN <= end ? udp : 0;
}
