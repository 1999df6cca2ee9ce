/* SPDX-License-Identifier: MIT */
/* Decoding a packet that lies within another: in a tunnel, or quoted by an ICMP error. */
#pragma once

#include "rest.h"

static inline struct rest payload_of(const struct fastpkt_decoded *decoded)
{
	return (struct rest){ decoded->payload, decoded->payload_caplen, decoded->payload_len };
}

static inline void decode_embedded(struct rest rest, uint32_t link_type,
				   struct fastpkt_decoded *out)
{
	const struct fastpkt_packet packet = {
		.data = rest.at, .caplen = rest.caplen, .len = rest.len, .link_type = link_type
	};

	fastpkt_decode(&packet, out);
}

/*
 * For the start of a packet whose end is elsewhere. Returns the length that its IP header states,
 * counted from rest.at. Returns rest.len if that is more, or if there is no such header.
 */
uint32_t fastpkt_embedded_len(struct rest rest, uint32_t link_type);
