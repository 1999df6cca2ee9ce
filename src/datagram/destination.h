/* SPDX-License-Identifier: MIT */
/* Whether a datagram is for this endpoint, and which address answers it. */
#pragma once

#include "datagram/endpoint.h"

#include <netinet/in.h>

/*
 * Judges the local_address and the local_mac of the datagram's peer. For a broadcast or a
 * multicast, it puts those of the link in their place, and sets the datagram's flags and group.
 * It also refuses a datagram whose answer would come back to this host.
 */
enum drop_reason fastpkt_udp_judge_destination(struct fastpkt_udp *udp,
					       struct fastpkt_datagram *datagram);

/* Whether a datagram to these address bytes has been accepted since the host last changed. */
ALWAYS_INLINE bool is_recent_address(const struct fastpkt_udp *udp, const uint8_t *bytes, bool ipv4)
{
	return ipv4 ? udp->recent.ipv4[bytes[3]] == load32(bytes)
		    : !memcmp(udp->recent.ipv6[bytes[15]], bytes, 16);
}

ALWAYS_INLINE bool mac_is_group(const uint8_t *mac)
{
	return mac[0] & 1;
}

/*
 * Whether one host on a network can have this address. IPv6's unspecified, loopback and IPv4-mapped
 * addresses all start with 64 zeros.
 */
ALWAYS_INLINE bool is_host_address(const uint8_t *bytes, bool ipv4)
{
	if (ipv4)
		return bytes[0] && bytes[0] < IPV4_FIRST_GROUP && bytes[0] != IN_LOOPBACKNET;
	return load64(bytes) && bytes[0] != UINT8_MAX;
}
