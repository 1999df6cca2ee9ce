/* SPDX-License-Identifier: MIT */
/* Writing the headers in front of a payload, and collecting the frames into bursts. */
#include "datagram/endpoint.h"
#include "datagram/payload_sum.h"
#include "nic/multicast.h"

#include <limits.h>

/* IPv4 has no use for an id if a packet is never fragmented (RFC 6864). */
ALWAYS_INLINE uint64_t write_ipv4(uint8_t *ip, const struct fastpkt_udp_peer *peer,
				  uint32_t udp_len, uint32_t traffic_class, uint32_t ttl)
{
	uint32_t source = load32(peer->local_address.bytes);
	uint32_t destination = load32(peer->address.bytes);
	uint32_t start =
		htobe32(IPV4_WITHOUT_OPTIONS << 24 | traffic_class << 16 | (IPV4_LEN + udp_len));
	uint16_t ttl_and_protocol = htobe16((uint16_t)(ttl << 8 | NEXT_UDP));
	uint64_t addresses = (uint64_t)source + destination;

	store32(ip, start);
	store_be32(ip + sizeof(start), IPV4_DONT_FRAGMENT);
	store16(ip + IPV4_TTL, ttl_and_protocol);
	store16(ip + IPV4_CHECKSUM, (uint16_t)~sum_fold(addresses + start + ttl_and_protocol +
							htobe16(IPV4_DONT_FRAGMENT)));
	store32(store32(ip + IPV4_SOURCE, source), destination);
	return addresses;
}

/* Like write_ipv4(), this returns the sum of the two addresses. */
ALWAYS_INLINE uint64_t write_ipv6(uint8_t *ip, const struct fastpkt_udp_peer *peer,
				  uint32_t udp_len, uint32_t traffic_class, uint32_t ttl)
{
	const uint8_t *source = peer->local_address.bytes, *destination = peer->address.bytes;

	store_be32(ip, 6U << 28 | traffic_class << 20);
	store_be32(ip + IPV6_PAYLOAD_LEN, udp_len << 16 | NEXT_UDP << 8 | ttl);
	memcpy(ip + IPV6_SOURCE, source, 16);
	memcpy(ip + IPV6_SOURCE + 16, destination, 16);
	return sum_add64(sum_add64(load64(source), load64(source + 8)),
			 sum_add64(load64(destination), load64(destination + 8)));
}

/* Returns the start of the frame. */
ALWAYS_INLINE uint8_t *write_link_header(uint8_t *ip, const struct fastpkt_udp_peer *peer,
					 bool ipv4, bool may_have_tags)
{
	uint8_t *at = ip - sizeof(uint16_t);

	store_be16(at, ipv4 ? TYPE_IPV4 : TYPE_IPV6);
	for (int i = MAX_VLAN_TAGS; may_have_tags && i--;)
		if (peer->vlan_tags[i])
			store_be32(at -= VLAN_TAG_LEN, peer->vlan_tags[i]);
	at -= ETHERNET_TYPE;
	memcpy(at, &peer->mac, sizeof(peer->mac));
	memcpy(at + sizeof(peer->mac), &peer->local_mac, sizeof(peer->local_mac));
	return at;
}

static NEVER_INLINE int send_outgoing(struct fastpkt_udp *udp)
{
	uint32_t count = udp->outgoing_count;

	udp->outgoing_count = 0;
	counter_add(&udp->counters.tx_datagrams, count);
	return fastpkt_queue_send_unchecked(udp->queue, udp->outgoing, count);
}

/* The frames are in the ring even if this fails, and the next flush meets a lasting failure again.
 */
static NEVER_INLINE int send_full_burst(struct fastpkt_udp *udp)
{
	send_outgoing(udp);
	return 0;
}

/*
 * The headers end at the payload. So a reply to a datagram with IP options starts later in the
 * buffer than its request did, and the payload never moves. sum is the payload's.
 */
ALWAYS_INLINE int collect(struct fastpkt_udp *udp, const struct fastpkt_udp_peer *peer,
			  uint8_t *payload, uint32_t len, uint64_t sum, uint32_t ttl, bool ipv4,
			  bool may_have_tags)
{
	uint8_t *header = payload - UDP_LEN, *ip = payload - packet_header_len(ipv4), *frame;
	uint32_t ports = htobe32((uint32_t)peer->local_port << 16 | peer->port);
	uint16_t udp_len = htobe16((uint16_t)(UDP_LEN + len));
	uint32_t frame_len;

	/* The length is in the pseudo-header too. */
	sum = sum_add64(sum, ports + 2 * (uint64_t)udp_len + htobe16(NEXT_UDP));
	sum = sum_add64(sum, ipv4 ? write_ipv4(ip, peer, UDP_LEN + len, udp->traffic_class, ttl)
				  : write_ipv6(ip, peer, UDP_LEN + len, udp->traffic_class, ttl));
	store16(store16(store32(header, ports), udp_len), checksum_of_sum(sum_fold(sum), true));
	frame = write_link_header(ip, peer, ipv4, may_have_tags);
	frame_len = (uint32_t)(payload - frame) + len;
	if (ipv4 && frame_len < MIN_FRAME_LEN) {
		memset(payload + len, 0, PADDING_LEN);
		frame_len = MIN_FRAME_LEN;
	}
	udp->outgoing[udp->outgoing_count].data = frame;
	udp->outgoing[udp->outgoing_count].len = frame_len;
	return unlikely(++udp->outgoing_count == SEND_BURST) ? send_full_burst(udp) : 0;
}

static NEVER_INLINE int collect_any(struct fastpkt_udp *udp, const struct fastpkt_udp_peer *peer,
				    uint8_t *payload, uint32_t len)
{
	uint32_t ttl = address_is_multicast(&peer->address) ? udp->multicast_ttl : udp->ttl;
	uint64_t sum = payload_sum(0, payload, len);

	return peer->address.version == 4 ? collect(udp, peer, payload, len, sum, ttl, true, true)
					  : collect(udp, peer, payload, len, sum, ttl, false, true);
}

static NEVER_INLINE int refuse_length(struct fastpkt_udp *udp)
{
	counter_add(&udp->counters.tx_drop_too_long, 1);
	return -EMSGSIZE;
}

int fastpkt_udp_reply(struct fastpkt_udp *udp, const struct fastpkt_datagram *datagram, size_t len)
{
	struct held_datagram *held = (struct held_datagram *)datagram;
	const struct fastpkt_udp_peer *peer = &datagram->peer;

	if (unlikely(!is_held(udp, datagram)))
		return -EINVAL;
	if (unlikely(!held->frame))
		return -EALREADY;
	if (unlikely(len > datagram->room))
		return refuse_length(udp);
	held->frame = NULL;
	udp->answered_count++;
	/* This case makes no call before its end, and so has few registers to save. */
	if (likely(len < LONG_PAYLOAD && peer->address.version == 4 && !peer->vlan_tags[0]))
		return collect(udp, peer, datagram->payload, (uint32_t)len,
			       short_payload_sum(0, datagram->payload, len), udp->ttl, true, false);
	return collect_any(udp, peer, datagram->payload, (uint32_t)len);
}

uint32_t fastpkt_udp_max_payload(const struct fastpkt_udp *udp, const struct fastpkt_udp_peer *peer)
{
	return max_payload(udp, peer->mtu, peer->address.version == 4);
}

static bool is_set(const struct fastpkt_udp_peer *peer)
{
	uint32_t version = peer->address.version;

	return (version == 4 || version == 6) && peer->local_address.version == version &&
	       peer->port;
}

/* A new frame starts its buffer, where the queue's longest frame fits. */
static uint8_t *payload_in(uint8_t *buffer, const struct fastpkt_udp_peer *peer)
{
	return buffer + ETHERNET_LEN +
	       VLAN_TAG_LEN * (!!peer->vlan_tags[0] + !!peer->vlan_tags[1]) +
	       packet_header_len(peer->address.version == 4);
}

static void discard_draft(struct fastpkt_udp *udp)
{
	if (likely(!udp->draft.buffer.data))
		return;
	fastpkt_queue_release(udp->queue, &udp->draft.buffer, 1);
	udp->draft.buffer.data = NULL;
}

/* The last buffers may be among the collected frames, and come back only once those are sent. */
ALWAYS_INLINE int take_buffer(struct fastpkt_udp *udp, struct fastpkt_frame *buffer)
{
	if (likely(queue_take_buffers(udp->queue, buffer, 1)))
		return 0;
	send_outgoing(udp);
	if (queue_take_buffers(udp->queue, buffer, 1))
		return 0;
	counter_add(&udp->counters.tx_drop_no_buffer, 1);
	return -ENOBUFS;
}

int fastpkt_udp_send(struct fastpkt_udp *udp, const struct fastpkt_udp_peer *peer,
		     const void *payload, size_t len)
{
	struct fastpkt_frame buffer;
	uint8_t *copy;

	discard_draft(udp);
	if (!is_set(peer))
		return -EDESTADDRREQ;
	if (len > fastpkt_udp_max_payload(udp, peer))
		return refuse_length(udp);
	if (take_buffer(udp, &buffer))
		return -ENOBUFS;
	copy = payload_in(buffer.data, peer);
	/* The payload may lie in the draft, whose buffer this has just become. */
	if (len)
		memmove(copy, payload, len);
	return collect_any(udp, peer, copy, (uint32_t)len);
}

int fastpkt_udp_reserve(struct fastpkt_udp *udp, const struct fastpkt_udp_peer *peer,
			uint8_t **payload)
{
	struct draft *draft = &udp->draft;

	*payload = NULL;
	discard_draft(udp);
	if (!is_set(peer))
		return -EDESTADDRREQ;
	if (take_buffer(udp, &draft->buffer))
		return -ENOBUFS;
	draft->peer = *peer;
	draft->room = fastpkt_udp_max_payload(udp, peer);
	*payload = payload_in(draft->buffer.data, peer);
	return (int)draft->room;
}

int fastpkt_udp_commit(struct fastpkt_udp *udp, size_t len)
{
	struct draft *draft = &udp->draft;
	uint8_t *buffer = draft->buffer.data;

	if (!buffer)
		return -EINVAL;
	if (len > draft->room)
		return refuse_length(udp);
	draft->buffer.data = NULL;
	return collect_any(udp, &draft->peer, payload_in(buffer, &draft->peer), (uint32_t)len);
}

int fastpkt_udp_flush(struct fastpkt_udp *udp)
{
	int result = udp->outgoing_count ? send_outgoing(udp) : 0;
	uint64_t pending = 0;

	for (uint32_t i = 0; i < udp->options.queues; i++) {
		if (!result && queue_pending(udp->queues[i]))
			result = fastpkt_queue_push(udp->queues[i]);
		pending += queue_pending(udp->queues[i]);
	}
	return result ?: (int)MIN(pending, INT_MAX);
}

static void release_unanswered(struct fastpkt_udp *udp)
{
	struct fastpkt_frame frames[RECEIVE_BURST];
	unsigned int count = 0;

	for (uint32_t i = 0; i < udp->held_count; i++)
		if (udp->held[i].frame)
			frames[count++].data = udp->held[i].frame;
	fastpkt_queue_release(udp->queue, frames, count);
}

int fastpkt_udp_end_burst(struct fastpkt_udp *udp)
{
	if (udp->answered_count != udp->held_count)
		release_unanswered(udp);
	udp->held_count = udp->answered_count = 0;
	discard_draft(udp);
	return udp->outgoing_count ? send_outgoing(udp) : 0;
}
