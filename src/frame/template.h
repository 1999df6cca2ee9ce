/* SPDX-License-Identifier: MIT */
/*
 * The bytes that a stream's frames share, and where their lengths and checksums are. This is all
 * that a protocol or a tunnel contributes, so a new one adds nothing to the work per frame.
 */
#pragma once

#include "frame/headers.h"
#include "frame/tunnels.h"

#include <fastpkt/stream.h>

#define MAX_FRAME_LEN (FASTPKT_MAX_FRAME_SIZE - FASTPKT_FCS_SIZE)

/* More than the tags, a tunnel and the headers of a built packet take together. */
#define MAX_ADDED_HEADERS 256

/* Each IP header brings at most three lengths and two checksums, with the headers behind it. */
#define MAX_IP_HEADERS 4
#define MAX_LENGTHS (3 * MAX_IP_HEADERS + 1) /* PPPoE may stand before the first. */
#define MAX_CHECKSUMS (2 * MAX_IP_HEADERS)

/* The end of a header's data that moves with the frame's size. */
#define PACKET_END 0

enum {
	MAC_ADDRESS_LEN = 6,
	TCP_HEADER_LEN = 20,
	TCP_DATA_OFFSET_AT = 12,
	TCP_CHECKSUM_AT = 16,
	ICMP_HEADER_LEN = 8,
};

/* All offsets are from the frame's start, and 0 stands for a header that is not there. */
struct ip_header {
	uint32_t version;
	uint32_t at;
	uint32_t protocol;
	uint32_t ports_at;
	uint32_t final_destination_at; /* in a routing header */
};

/* A 16-bit field that holds the distance from start to the packet's end. */
struct length_field {
	uint32_t at;
	uint32_t start;
};

struct checksum_field {
	uint32_t at;
	uint32_t start;
	uint32_t end;		 /* or PACKET_END */
	struct ip_header pseudo; /* the header whose addresses and protocol count too, if any */
	bool is_udp;		 /* 0 would mean that there is no checksum */
};

struct frame_template {
	uint32_t len;		/* of the headers and of the user's own payload */
	uint32_t padded_len;	/* a captured frame may have bytes behind its packet */
	uint32_t payload_at;	/* behind the last header that is known */
	uint32_t tags_len;	/* of the VLAN tags behind the first MAC addresses */
	uint32_t added_tag;	/* how many of those bytes the user's offsets do not count */
	uint32_t entropy_at;	/* a tunnel's source port */
	uint32_t counter_at;	/* the sequence number of an echo request */
	struct ip_header outer; /* the first of the frame */
	struct ip_header inner; /* the one that the stream's members describe */
	bool is_resized;	/* by a size or a stamp; then a captured frame loses any padding */
	uint32_t ip_headers;
	uint32_t length_count;
	uint32_t checksum_count;
	struct length_field lengths[MAX_LENGTHS];
	struct checksum_field checksums[MAX_CHECKSUMS]; /* from the outside in */
	uint8_t bytes[MAX_FRAME_LEN + MAX_ADDED_HEADERS];
};

static inline uint32_t ip_address_len(const struct ip_header *ip)
{
	return ip->version == 4 ? 4 : 16;
}

static inline uint32_t ip_source_at(const struct ip_header *ip)
{
	return ip->at + (ip->version == 4 ? IPV4_SOURCE : IPV6_SOURCE);
}

static inline uint32_t ip_destination_at(const struct ip_header *ip)
{
	return ip_source_at(ip) + ip_address_len(ip);
}

static inline struct fastpkt_address ip_address_at(const uint8_t *at, uint32_t version)
{
	struct fastpkt_address address = { .version = version };

	memcpy(address.bytes, at, version == 4 ? 4 : 16);
	return address;
}

static inline void template_add_length(struct frame_template *template, uint32_t at, uint32_t start)
{
	template->lengths[template->length_count++] = (struct length_field){ at, start };
}

static inline void template_add_checksum(struct frame_template *template,
					 struct checksum_field checksum)
{
	template->checksums[template->checksum_count++] = checksum;
}

/* Where the type field is that follows the VLAN tags of the Ethernet frame from at to end. */
static inline uint32_t ethernet_type_at(const uint8_t *bytes, uint32_t at, uint32_t end)
{
	for (at += ETHERNET_TYPE; at + VLAN_TAG_LEN + 2 <= end; at += VLAN_TAG_LEN)
		if (load_be16(bytes + at) != TYPE_VLAN && load_be16(bytes + at) != TYPE_QINQ &&
		    load_be16(bytes + at) != TYPE_OLD_QINQ)
			break;
	return at;
}

/*
 * Finds the headers of a captured packet, which fills the template from at to its len. type is an
 * Ethernet type. Sets inner and payload_at, and moves len back to the end of an IP packet.
 */
void fastpkt_template_dissect(struct frame_template *template, uint32_t at, uint16_t type);

/*
 * Writes the headers of a stream that has its defaults, into a template that is zeros but for
 * is_resized. Addresses, ports, lengths and checksums are left for later. route_vlan is a tag that
 * the route adds, or 0.
 */
int fastpkt_template_compose(struct frame_template *template, const struct fastpkt_stream *stream,
			     uint32_t route_vlan, struct fastpkt_error *error);
