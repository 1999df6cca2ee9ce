/* SPDX-License-Identifier: MIT */
/*
 * From frames to datagrams. The checks are written once, and compiled several times: for plain IPv4
 * and plain IPv6, whose headers lie at fixed offsets, and for frames with tags or options.
 */
#include "datagram/destination.h"
#include "datagram/ip_options.h"
#include "datagram/payload_sum.h"
#include "frame/offload.h"
#include "xsk/room.h"

#include <linux/if_ether.h>

/* A reply's padding is written behind a payload that is shorter than the padding. */
#define MIN_PAYLOAD_SPACE (2 * PADDING_LEN)

/* Where a frame's headers are, once the lengths in its IP header have been checked. */
struct packet {
	uint8_t *frame;
	uint8_t *ip;
	uint32_t header_len; /* of IP, with its options or extension headers */
	uint32_t len;	     /* of the IP packet */
	bool ipv4;
	uint32_t vlan_tags[MAX_VLAN_TAGS];
	uint32_t mtu;	/* of the VLAN device, or 0 */
	uint32_t space; /* from the start of the frame to the end of its buffer */
};

ALWAYS_INLINE bool ipv4_checksum_is_right(const uint8_t *ip, uint32_t header_len)
{
	uint64_t sum = sum_add64(load64(ip), load64(ip + 8));

	for (uint32_t at = 16; at < header_len; at += sizeof(uint32_t))
		sum = sum_add64(sum, load32(ip + at));
	return sum_is_zero(sum);
}

/* IPv4 may have no checksum. frame/offload.h explains why one may be unfinished. */
static NEVER_INLINE bool checksum_was_left_out(const uint8_t *ip, bool ipv4, const uint8_t *header)
{
	return !load16(header + UDP_CHECKSUM) || udp_checksum_is_unfinished(ip, ipv4, header);
}

ALWAYS_INLINE bool udp_checksum_is_acceptable(const struct packet *packet, const uint8_t *header,
					      uint32_t payload_len)
{
	uint64_t sum = (uint64_t)htobe16(NEXT_UDP) + load16(header + UDP_TOTAL_LEN);

	if (packet->ipv4)
		sum = sum_add64(sum, load64(packet->ip + IPV4_SOURCE));
	else
#pragma GCC unroll 4
		for (size_t at = IPV6_SOURCE; at < IPV6_LEN; at += sizeof(sum))
			sum = sum_add64(sum, load64(packet->ip + at));
	sum = payload_sum(sum_add64(sum, load64(header)), header + UDP_LEN, payload_len);
	return likely(sum_is_zero(sum)) || checksum_was_left_out(packet->ip, packet->ipv4, header);
}

ALWAYS_INLINE bool can_be_answered(const struct packet *packet, const uint8_t *header)
{
	const uint8_t *source = packet->ip + (packet->ipv4 ? IPV4_SOURCE : IPV6_SOURCE);

	return is_host_address(source, packet->ipv4) && load16(header) &&
	       !mac_is_group(packet->frame + sizeof(struct fastpkt_mac));
}

ALWAYS_INLINE void read_address(const struct fastpkt_udp *udp, struct fastpkt_address *address,
				const uint8_t *bytes, bool ipv4)
{
	typedef uint32_t words __attribute__((vector_size(sizeof(address->bytes))));

	if (ipv4)
		memcpy(address->bytes, &(words){ load32(bytes) }, sizeof(address->bytes));
	else
		memcpy(address->bytes, bytes, sizeof(address->bytes));
	address->version = ipv4 ? 4 : 6;
	/* Only fe80::/10 has a scope. */
	address->scope = !ipv4 && load_be16(bytes) >> 6 == 0xfe80 >> 6 ? udp->interface : 0;
}

ALWAYS_INLINE void describe(const struct fastpkt_udp *udp, const struct packet *packet,
			    struct fastpkt_datagram *datagram)
{
	const uint8_t *ip = packet->ip, *header = ip + packet->header_len;
	const uint8_t *source = ip + (packet->ipv4 ? IPV4_SOURCE : IPV6_SOURCE);
	struct fastpkt_udp_peer *peer = &datagram->peer;

	read_address(udp, &peer->address, source, packet->ipv4);
	read_address(udp, &peer->local_address, source + (packet->ipv4 ? 4 : 16), packet->ipv4);
	/* The two MAC addresses lie in a peer as they do in the frame. */
	memcpy((uint8_t *)peer + offsetof(struct fastpkt_udp_peer, local_mac), packet->frame,
	       ETHERNET_TYPE);
	/* One swap turns both ports, and the rotation puts them back in their order. */
	store32((uint8_t *)peer + offsetof(struct fastpkt_udp_peer, port),
		BYTE_ORDER == LITTLE_ENDIAN ? rotate_left32(load_be32(header), 16)
					    : load32(header));
	peer->vlan_tags[0] = packet->vlan_tags[0];
	peer->vlan_tags[1] = packet->vlan_tags[1];
	peer->mtu = packet->mtu;
	datagram->ttl = ip[packet->ipv4 ? IPV4_TTL : IPV6_HOP_LIMIT];
	datagram->traffic_class = packet->ipv4 ? ip[1] : (uint8_t)(load_be16(ip) >> 4);
	datagram->flags = 0;
}

/*
 * A reply that comes back to this endpoint has a source that was a destination a moment ago. Such a
 * datagram needs the full judgement, or the endpoint would answer itself for ever.
 */
ALWAYS_INLINE bool has_usual_addresses(const struct fastpkt_udp *udp, const struct packet *packet)
{
	const uint8_t *source = packet->ip + (packet->ipv4 ? IPV4_SOURCE : IPV6_SOURCE);

	return is_recent_address(udp, source + (packet->ipv4 ? 4 : 16), packet->ipv4) &&
	       !is_recent_address(udp, source, packet->ipv4) && !mac_is_group(packet->frame);
}

ALWAYS_INLINE enum drop_reason parse_udp(struct fastpkt_udp *udp, const struct packet *packet,
					 struct fastpkt_datagram *datagram)
{
	uint8_t *header = packet->ip + packet->header_len;
	uint32_t len, space;

	if (unlikely(packet->len < packet->header_len + UDP_LEN))
		return DROP_MALFORMED;
	/* A length below that of the header wraps, and so is too long as well. */
	len = load_be16(header + UDP_TOTAL_LEN) - (uint32_t)UDP_LEN;
	if (unlikely(len > packet->len - packet->header_len - UDP_LEN))
		return DROP_MALFORMED;
	if (unlikely(!packet->ipv4 && !load16(header + UDP_CHECKSUM)))
		return DROP_CHECKSUM;
	if (!udp->options.skip_verification &&
	    unlikely((packet->ipv4 && !ipv4_checksum_is_right(packet->ip, packet->header_len)) ||
		     !udp_checksum_is_acceptable(packet, header, len)))
		return DROP_CHECKSUM;
	if (unlikely(!can_be_answered(packet, header)))
		return DROP_SOURCE;
	space = packet->space - (uint32_t)(header + UDP_LEN - packet->frame);
	if (unlikely(space < MIN_PAYLOAD_SPACE))
		return DROP_IP_OPTIONS;
	datagram->payload = header + UDP_LEN;
	datagram->len = len;
	datagram->room = MIN(space, max_payload(udp, packet->mtu, packet->ipv4));
	describe(udp, packet, datagram);
	if (likely(has_usual_addresses(udp, packet)))
		return NOT_DROPPED;
	return fastpkt_udp_judge_destination(udp, datagram);
}

/* These two get the number of bytes from the IP header to the end of the frame. */
ALWAYS_INLINE enum drop_reason parse_ipv4(struct fastpkt_udp *udp, struct packet packet,
					  uint32_t available, bool is_plain,
					  struct fastpkt_datagram *datagram)
{
	const uint8_t *ip = packet.ip;
	enum drop_reason reason;

	if (!is_plain && (available < IPV4_LEN || ip[0] >> 4 != 4))
		return DROP_MALFORMED;
	packet.ipv4 = true;
	packet.header_len = is_plain ? IPV4_LEN : (ip[0] & 0x0fU) * 4;
	packet.len = load_be16(ip + IPV4_TOTAL_LEN);
	if (unlikely(packet.len > available) ||
	    (!is_plain && (packet.header_len < IPV4_LEN || packet.header_len > packet.len)))
		return DROP_MALFORMED;
	if (unlikely(ip[IPV4_PROTOCOL] != NEXT_UDP))
		return DROP_NOT_UDP;
	if (unlikely(load16(ip + IPV4_FRAGMENT) & htobe16(IPV4_IS_FRAGMENT)))
		return DROP_FRAGMENT;
	if (packet.header_len > IPV4_LEN &&
	    (reason = fastpkt_judge_ipv4_options(ip + IPV4_LEN, ip + packet.header_len)))
		return reason;
	return parse_udp(udp, &packet, datagram);
}

ALWAYS_INLINE enum drop_reason parse_ipv6(struct fastpkt_udp *udp, struct packet packet,
					  uint32_t available, bool is_plain,
					  struct fastpkt_datagram *datagram)
{
	const uint8_t *ip = packet.ip;
	uint32_t header_len = IPV6_LEN;
	enum drop_reason reason;

	if (unlikely(available < IPV6_LEN || ip[0] >> 4 != 6))
		return DROP_MALFORMED;
	packet.len = IPV6_LEN + load_be16(ip + IPV6_PAYLOAD_LEN);
	if (unlikely(packet.len > available))
		return DROP_MALFORMED;
	if (!is_plain && (reason = fastpkt_pass_ipv6_extensions(ip, ip + packet.len, &header_len)))
		return reason;
	packet.header_len = header_len;
	return parse_udp(udp, &packet, datagram);
}

static NEVER_INLINE enum drop_reason parse_any(struct fastpkt_udp *udp, uint8_t *frame,
					       uint32_t len, struct fastpkt_datagram *datagram)
{
	struct packet packet = { .frame = frame, .space = buffer_space(udp->queue, frame) };
	uint32_t at = ETHERNET_LEN;
	uint16_t type;

	for (int tags = 0;; tags++, at += VLAN_TAG_LEN) {
		if (at > len)
			return DROP_MALFORMED;
		type = load_be16(frame + at - sizeof(type));
		if (tags == MAX_VLAN_TAGS || (type != TYPE_VLAN && type != TYPE_QINQ))
			break;
		if (at + VLAN_TAG_LEN <= len)
			packet.vlan_tags[tags] = load_be32(frame + at - sizeof(type));
	}
	if (packet.vlan_tags[0]) {
		const struct host_link *link = host_link_of(&udp->host, packet.vlan_tags);

		packet.mtu = link && link->mtu < udp->mtu ? link->mtu : 0;
	}
	packet.ip = frame + at;
	if (type == TYPE_IPV4)
		return parse_ipv4(udp, packet, len - at, false, datagram);
	return type == TYPE_IPV6 ? parse_ipv6(udp, packet, len - at, false, datagram)
				 : DROP_NOT_UDP;
}

/* A frame that is short enough for one chunk lies in one. Chunks are aligned to their size. */
ALWAYS_INLINE enum drop_reason parse_frame(struct fastpkt_udp *udp, uint8_t *frame, uint32_t len,
					   uint32_t chunk_mask, struct fastpkt_datagram *datagram)
{
	if (likely(len >= ETHERNET_LEN + IPV4_LEN && len <= ETH_FRAME_LEN)) {
		const struct packet packet = { .frame = frame,
					       .ip = frame + ETHERNET_LEN,
					       .space = (~(uint32_t)(uintptr_t)frame & chunk_mask) +
							1 };
		uint16_t type = load16(frame + ETHERNET_TYPE);

		if (likely(type == htobe16(TYPE_IPV4) && packet.ip[0] == IPV4_WITHOUT_OPTIONS))
			return parse_ipv4(udp, packet, len - ETHERNET_LEN, true, datagram);
		if (type == htobe16(TYPE_IPV6) && packet.ip[IPV6_NEXT_HEADER] == NEXT_UDP)
			return parse_ipv6(udp, packet, len - ETHERNET_LEN, true, datagram);
	}
	return parse_any(udp, frame, len, datagram);
}

void fastpkt_udp_parse(struct fastpkt_udp *udp, const struct fastpkt_frame *frames,
		       unsigned int count, const struct fastpkt_datagram **datagrams)
{
	const uint32_t chunk_mask = udp->queue->layout.chunk_size - 1;
	const struct fastpkt_frame *end = frames + count;
	struct held_datagram *held = udp->held;

	for (const struct fastpkt_frame *frame = frames; frame < end; frame++) {
		enum drop_reason reason;

		held->frame = frame->data;
		reason = parse_frame(udp, frame->data, frame->len, chunk_mask, &held->datagram);
		if (likely(!reason)) {
			*datagrams++ = &held++->datagram;
			continue;
		}
		counter_add(&udp->counters.rx_drops[reason], 1);
		fastpkt_queue_release(udp->queue, frame, 1);
	}
	udp->held_count = (uint32_t)(held - udp->held);
	counter_add(&udp->counters.rx_datagrams, udp->held_count);
}
