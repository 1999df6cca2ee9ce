/* SPDX-License-Identifier: MIT */
/* A UDP endpoint's state. open.c sets it up, receive.c and parse.c fill it, and send.c answers. */
#pragma once

#include "datagram/host.h"
#include "frame/echo_fields.h"
#include "nic/span.h"
#include "xsk/queue.h"

#include <fastpkt/datagram.h>

#define RECEIVE_BURST 64U
#define SEND_BURST 64U

/* A short frame is padded by writing this many zeros behind its payload. */
#define PADDING_LEN (MIN_FRAME_LEN - ETHERNET_LEN - IPV4_LEN - UDP_LEN)

/* Why a frame is not a datagram. */
enum drop_reason {
	NOT_DROPPED,
	DROP_NOT_UDP,
	DROP_FRAGMENT,
	DROP_MALFORMED,
	DROP_IP_OPTIONS,
	DROP_CHECKSUM,
	DROP_SOURCE,
	DROP_DESTINATION,
	DROP_GROUP,
	DROP_REASONS,
};

/* Written by the endpoint's thread, read by any. */
struct udp_counters {
	uint64_t rx_datagrams;
	uint64_t rx_drops[DROP_REASONS];
	uint64_t tx_datagrams;
	uint64_t tx_drop_too_long;
	uint64_t tx_drop_no_buffer;
};

struct held_datagram {
	_Alignas(16) struct fastpkt_datagram datagram;
	uint8_t *frame; /* NULL once the datagram is answered, and its buffer is on its way */
};

/* The parts of the IP headers that are the same for all datagrams, as they lie in a frame. */
struct header_template {
	uint8_t ipv4_start[8];	/* from the EtherType to the id, with a length of 0 */
	uint8_t ipv4_middle[4]; /* from the flags to the protocol */
	uint32_t ipv4_sum;	/* of those fields of the IP header */
	uint8_t ipv6_start[8];	/* up to the hop limit, with a length of 0 */
};

/* A UDP checksum that still lacks the sum of its payload. */
struct open_checksum {
	uint8_t *payload;
	uint32_t len;
	uint32_t header_sum;
};

/* The datagram that fastpkt_udp_reserve() has started. */
struct draft {
	struct fastpkt_frame buffer; /* its data is NULL if there is no draft */
	struct fastpkt_udp_peer peer;
	uint32_t room;
};

/*
 * The served addresses that datagrams have come to, each in the place that its last byte gives. So
 * most datagrams need no search, even on a host with many addresses.
 */
struct recent_addresses {
	uint32_t ipv4[UINT8_MAX + 1];
	uint8_t ipv6[UINT8_MAX + 1][16];
};

struct fastpkt_udp {
	struct fastpkt_queue
		*queue; /* of the latest burst. All that is held or collected is its. */
	uint32_t held_count;
	uint32_t answered_count;
	uint32_t outgoing_count;
	uint32_t mtu; /* the least of the option, the interface's, and what the buffers hold */
	uint32_t max_payloads[2]; /* what that MTU leaves for IPv6, and for IPv4 */
	struct header_template unicast;
	struct header_template multicast;
	struct draft draft;
	struct fastpkt_frame outgoing[SEND_BURST];
	struct open_checksum checksums[SEND_BURST]; /* of those frames */
	struct held_datagram held[RECEIVE_BURST];
	struct recent_addresses recent;

	struct host host;
	struct mnl_socket *netlink;
	struct mnl_socket *changes; /* NULL if the host's tables never change */
	uint64_t next_host_check_ns;
	uint64_t next_device_check_ns;
	bool host_is_stale;
	uint32_t next_queue;

	/* These do not change after the opening, so any thread may read them. */
	struct fastpkt_udp_options options; /* its addresses are the endpoint's own copy */
	uint32_t interface;
	char interface_name[FASTPKT_NAME_SIZE]; /* for messages */
	uint16_t local_port;
	struct fastpkt_queue *queues[FASTPKT_MAX_QUEUES]; /* options.queues of them */

	_Alignas(CACHE_LINE) struct udp_counters counters;
};

/*
 * An endpoint on these queues, for options that are complete. It serves nothing until its host is
 * filled in and fastpkt_udp_adopt_host() is called. Returns NULL without memory.
 */
struct fastpkt_udp *fastpkt_udp_create(struct fastpkt_queue *const *queues,
				       const struct fastpkt_udp_options *options);

/* Brings all that follows from the host's tables up to date. */
void fastpkt_udp_adopt_host(struct fastpkt_udp *udp);

/* Holds the frames that are datagrams, lists them in datagrams, and releases the other frames. */
void fastpkt_udp_parse(struct fastpkt_udp *udp, const struct fastpkt_frame *frames,
		       unsigned int count, const struct fastpkt_datagram **datagrams);

struct header_template fastpkt_udp_header_template(uint8_t ttl, uint8_t traffic_class);

/* Sends what is collected, and gives every other buffer back to the queue. */
int fastpkt_udp_end_burst(struct fastpkt_udp *udp);

/* The IP and UDP headers of a datagram that is sent. */
ALWAYS_INLINE uint32_t packet_header_len(bool ipv4)
{
	return (ipv4 ? IPV4_LEN : IPV6_LEN) + UDP_LEN;
}

ALWAYS_INLINE uint32_t max_payload(const struct fastpkt_udp *udp, uint32_t peer_mtu, bool ipv4)
{
	uint32_t longest = udp->max_payloads[ipv4];

	return peer_mtu
		       ? (uint32_t)MIN(longest, subtract_or_zero(peer_mtu, packet_header_len(ipv4)))
		       : longest;
}

static inline bool prefix_has(const struct fastpkt_prefix *prefix,
			      const struct fastpkt_address *address)
{
	return prefix->address.version == address->version &&
	       span_has(span_of_prefix(&prefix->address, prefix->length),
			address_to_number(address));
}

/* Whether the option addresses covers the address. Without that option, it covers all. */
static inline bool options_allow(const struct fastpkt_udp_options *options,
				 const struct fastpkt_address *address)
{
	for (uint32_t i = 0; i < options->address_count; i++)
		if (prefix_has(&options->addresses[i], address))
			return true;
	return !options->address_count;
}

/* Whether the pointer is to a datagram of the latest burst, and not to a copy of one. */
ALWAYS_INLINE bool is_held(const struct fastpkt_udp *udp, const struct fastpkt_datagram *datagram)
{
	return (uintptr_t)datagram - (uintptr_t)udp->held < udp->held_count * sizeof(udp->held[0]);
}
