/* SPDX-License-Identifier: MIT */
/* Turning a UDP frame, or any frame with a stream stamp, into its own answer, in place. */
#pragma once

#include "frame/echo_fields.h"
#include "frame/headers.h"
#include "frame/sums.h"

#include <fastpkt/frame.h>

enum echo_verdict {
	ECHO_ANSWERED,
	ECHO_NOT_UDP,	  /* nor stamped; also a fragment, or a packet with a source route to go */
	ECHO_NOT_UNICAST, /* to or from a group, or from no address */
	ECHO_EXPIRED,	  /* its answer would have no hop left */
	ECHO_VERDICTS,
};

/* Where the type field ends that follows a frame's VLAN tags. It has at least ETHERNET_LEN. */
ALWAYS_INLINE uint32_t link_header_len(const uint8_t *frame, uint32_t len)
{
	uint32_t header_len = ETHERNET_LEN;

	for (int i = 0; i < MAX_VLAN_TAGS && header_len + VLAN_TAG_LEN <= len; i++) {
		uint16_t type = load_be16(frame + header_len - 2);

		if (type != TYPE_VLAN && type != TYPE_QINQ)
			break;
		header_len += VLAN_TAG_LEN;
	}
	return header_len;
}

/*
 * Swaps the MACs, addresses and ports, which changes no checksum, and takes one off the TTL or
 * hop limit, so that two echoes cannot answer each other for ever. It finishes a checksum that the
 * sender left to its NIC. A frame that gets no answer is left as it was.
 *
 * Only the outermost IP header is turned. A stamped ping becomes its reply, the first MPLS label's
 * TTL is lowered too, and a frame with no TTL at all gets STREAM_EXTENT_ECHOED.
 */
enum echo_verdict fastpkt_echo(uint8_t *frame, uint32_t len);

/*
 * Does the same, faster, for the leading frames that are UDP over untagged IPv4 and have from
 * MIN_FRAME_LEN to max_len bytes. Returns how many it answered, which is 0 on a CPU that lacks
 * the vector instructions. The frames after those are left as they were.
 */
unsigned int fastpkt_echo_usual(const struct fastpkt_frame *frames, unsigned int count,
				uint32_t max_len);
