/* SPDX-License-Identifier: MIT */
/* Checking the checksums of a decoded packet. */
#include "wire.h"

#include <fastpkt/frame.h>

enum {
	OPTION_LOOSE_ROUTE = 131,
	OPTION_STRICT_ROUTE = 137,
	OPTION_PAD1 = 0,
	OPTION_HOME_ADDRESS = 201,
	/* In a routing header, behind its first two bytes. */
	ROUTING_TYPE = 0,
	ROUTING_SEGMENTS_LEFT = 1,
	ROUTING_ADDRESSES = 6,
	ROUTING_SOURCE = 0,
	ROUTING_MOBILE = 2,
	ROUTING_SEGMENT = 4,
	SUM_OF_SOUND_DATA = 0xffff,
};

/* The pseudo-header has the two ends, which under a source route are not the IP header's. */
struct ends {
	const uint8_t *source;
	const uint8_t *destination; /* NULL: in a routing header of unknown form */
};

static uint16_t sum_of(const void *data, size_t len)
{
	return (uint16_t)~fastpkt_checksum(data, len);
}

static void follow_source_route(const struct fastpkt_walk *option, struct ends *ends)
{
	/* The pointer counts from 1 at the option's start, and passes its end at the last hop. */
	if (option->len > IPV4_ADDRESS_LEN && option->data[0] <= option->len + OPTION_HEAD_LEN)
		ends->destination = option->data + option->len - IPV4_ADDRESS_LEN;
}

static void follow_routing_header(const struct fastpkt_walk *header, struct ends *ends)
{
	uint32_t count = (header->len - ROUTING_ADDRESSES) / IPV6_ADDRESS_LEN;
	const uint8_t *addresses = header->data + ROUTING_ADDRESSES;
	uint8_t type = header->data[ROUTING_TYPE];

	if (!header->data[ROUTING_SEGMENTS_LEFT])
		return;
	if (count && (type == ROUTING_SOURCE || type == ROUTING_MOBILE))
		ends->destination = addresses + (count - 1) * IPV6_ADDRESS_LEN;
	else
		ends->destination = count && type == ROUTING_SEGMENT ? addresses : NULL;
}

static void find_home_address(const struct fastpkt_walk *header, struct ends *ends)
{
	uint32_t at = 0;

	while (at + OPTION_HEAD_LEN + IPV6_ADDRESS_LEN <= header->len) {
		const uint8_t *option = header->data + at;

		if (option[0] == OPTION_HOME_ADDRESS && option[1] == IPV6_ADDRESS_LEN)
			ends->source = option + OPTION_HEAD_LEN;
		at += option[0] == OPTION_PAD1 ? 1U : OPTION_HEAD_LEN + (uint32_t)option[1];
	}
}

static struct ends find_ends(const struct fastpkt_decoded *decoded)
{
	struct ends ends = { decoded->source, decoded->destination };
	struct fastpkt_walk walk;

	fastpkt_walk_ip(decoded, &walk);
	while (fastpkt_walk_next(&walk) > 0) {
		if (!walk.is_chain) {
			if (walk.kind == OPTION_LOOSE_ROUTE || walk.kind == OPTION_STRICT_ROUTE)
				follow_source_route(&walk, &ends);
		} else if (walk.kind == NEXT_ROUTING) {
			follow_routing_header(&walk, &ends);
		} else if (walk.kind == NEXT_DESTINATION_OPTIONS) {
			find_home_address(&walk, &ends);
		}
	}
	return ends;
}

enum fastpkt_sum_verdict fastpkt_check_ip_sum(const struct fastpkt_decoded *decoded)
{
	uint32_t len;

	if (decoded->network_layer != FASTPKT_LAYER_IPV4)
		return FASTPKT_SUM_NONE;
	len = ipv4_header_len(decoded->network);
	if (len < IPV4_LEN || len > decoded->ip_header_len)
		return FASTPKT_SUM_UNCHECKED;
	return sum_of(decoded->network, len) == SUM_OF_SOUND_DATA ? FASTPKT_SUM_GOOD
								  : FASTPKT_SUM_BAD;
}

static enum fastpkt_sum_verdict check_with_pseudo_header(const struct fastpkt_decoded *decoded,
							 uint32_t len, uint16_t field)
{
	struct ends ends = find_ends(decoded);
	uint16_t without_len, pseudo;

	if (!ends.destination)
		return FASTPKT_SUM_UNCHECKED;
	without_len = sum_add16(sum_add16(sum_of(ends.source, address_len(decoded)),
					  sum_of(ends.destination, address_len(decoded))),
				htobe16(decoded->protocol));
	pseudo = sum_add16(without_len, sum_fold32(htobe32(len)));
	/* Where a zero is no "none", it is forbidden: UDP sends 0xffff for it. */
	if (decoded->transport_layer == FASTPKT_LAYER_UDP && !field)
		return FASTPKT_SUM_BAD;
	if (sum_add16(pseudo, sum_of(decoded->transport, len)) == SUM_OF_SOUND_DATA)
		return FASTPKT_SUM_GOOD;
	/* For segmentation offload, some stacks leave the length out too. */
	return field == pseudo || field == without_len ? FASTPKT_SUM_OFFLOADED : FASTPKT_SUM_BAD;
}

enum fastpkt_sum_verdict fastpkt_check_transport_sum(const struct fastpkt_decoded *decoded)
{
	const uint8_t *header = decoded->transport;
	uint8_t layer = decoded->transport_layer;
	uint16_t field;
	uint32_t len;

	if (!header) {
		bool has_sum = decoded->protocol == NEXT_TCP || decoded->protocol == NEXT_UDP ||
			       decoded->protocol == NEXT_ICMP || decoded->protocol == NEXT_ICMPV6;

		return has_sum ? FASTPKT_SUM_UNCHECKED : FASTPKT_SUM_NONE;
	}
	field = load16(header + (layer == FASTPKT_LAYER_TCP   ? TCP_CHECKSUM
				 : layer == FASTPKT_LAYER_UDP ? UDP_CHECKSUM
							      : ICMP_CHECKSUM));
	if (layer == FASTPKT_LAYER_UDP && !field && decoded->network_layer == FASTPKT_LAYER_IPV4)
		return FASTPKT_SUM_NONE;
	if (decoded->fragment || decoded->problem || decoded->payload_caplen < decoded->payload_len)
		return FASTPKT_SUM_UNCHECKED;
	len = (uint32_t)(decoded->payload - header) + decoded->payload_len;
	if (layer != FASTPKT_LAYER_ICMP)
		return check_with_pseudo_header(decoded, len, field);
	return sum_of(header, len) == SUM_OF_SOUND_DATA ? FASTPKT_SUM_GOOD : FASTPKT_SUM_BAD;
}
