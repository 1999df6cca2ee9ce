/* SPDX-License-Identifier: MIT */
/* Writing the headers in front of a payload, and collecting the frames into bursts. */
#include "datagram/endpoint.h"
#include "datagram/payload_sum.h"
#include "nic/multicast.h"

#include <limits.h>

ALWAYS_INLINE uint32_t tags_len(const struct fastpkt_udp_peer *peer)
{
	return (peer->vlan_tags[0] ? VLAN_TAG_LEN : 0U) + (peer->vlan_tags[1] ? VLAN_TAG_LEN : 0U);
}

/* IPv4 has no use for an id if a packet is never fragmented (RFC 6864). */
struct header_template fastpkt_udp_header_template(uint8_t ttl, uint8_t traffic_class)
{
	struct header_template template = {
		.ipv4_start = { TYPE_IPV4 >> 8, TYPE_IPV4 & UINT8_MAX, IPV4_WITHOUT_OPTIONS,
				traffic_class },
		.ipv4_middle = { IPV4_DONT_FRAGMENT >> 8, 0, ttl, NEXT_UDP },
		.ipv6_start = { [IPV6_NEXT_HEADER] = NEXT_UDP, [IPV6_HOP_LIMIT] = ttl },
	};

	template.ipv4_sum = sum_fold((uint64_t)load16(template.ipv4_start + sizeof(uint16_t)) +
				     load32(template.ipv4_middle));
	store_be32(template.ipv6_start, 6U << 28 | (uint32_t)traffic_class << 20);
	return template;
}

/* These two write the EtherType and the IP header. They return the sum of the two addresses. */
ALWAYS_INLINE uint32_t write_ipv4(uint8_t *ip, const struct fastpkt_udp_peer *peer,
				  const struct header_template *template, uint32_t udp_len)
{
	uint32_t source = load32(peer->local_address.bytes);
	uint32_t destination = load32(peer->address.bytes);
	uint32_t addresses = sum_add32(source, destination);
	uint16_t len = htobe16((uint16_t)(IPV4_LEN + udp_len));

	store32(store32(ip + IPV4_SOURCE, source), destination);
	memcpy(ip - sizeof(uint16_t), template->ipv4_start, sizeof(template->ipv4_start));
	store16(ip + IPV4_TOTAL_LEN, len);
	memcpy(ip + IPV4_FRAGMENT, template->ipv4_middle, sizeof(template->ipv4_middle));
	store16(ip + IPV4_CHECKSUM,
		(uint16_t)~sum_fold32(sum_add32(addresses, template->ipv4_sum + len)));
	return addresses;
}

ALWAYS_INLINE uint32_t write_ipv6(uint8_t *ip, const struct fastpkt_udp_peer *peer,
				  const struct header_template *template, uint32_t udp_len)
{
	const uint8_t *source = peer->local_address.bytes, *destination = peer->address.bytes;
	uint64_t addresses = sum_add64(sum_add64(load64(source), load64(source + 8)),
				       sum_add64(load64(destination), load64(destination + 8)));

	store_be16(ip - sizeof(uint16_t), TYPE_IPV6);
	memcpy(ip, template->ipv6_start, sizeof(template->ipv6_start));
	store_be16(ip + IPV6_PAYLOAD_LEN, (uint16_t)udp_len);
	memcpy(ip + IPV6_SOURCE, source, 16);
	memcpy(ip + IPV6_SOURCE + 16, destination, 16);
	return sum_fold64(addresses);
}

/*
 * Returns the start of the frame. Each MAC address is copied as 8 bytes, so what follows the
 * addresses in the frame is written after them.
 */
ALWAYS_INLINE uint8_t *write_macs_and_tags(uint8_t *ip, const struct fastpkt_udp_peer *peer,
					   bool may_have_tags)
{
	uint8_t *frame = ip - ETHERNET_LEN - (may_have_tags ? tags_len(peer) : 0);
	const uint8_t *fields = (const uint8_t *)peer;
	uint8_t *tag = frame + ETHERNET_TYPE;

	store64(frame, load64(fields + offsetof(struct fastpkt_udp_peer, mac)));
	store64(frame + sizeof(peer->mac),
		load64(fields + offsetof(struct fastpkt_udp_peer, local_mac)));
	for (int i = 0; may_have_tags && i < MAX_VLAN_TAGS; i++)
		if (peer->vlan_tags[i])
			tag = store_be32(tag, peer->vlan_tags[i]);
	return frame;
}

/*
 * The payloads are summed only now. A CPU stalls if it loads a word that it has just stored in
 * other pieces, as a caller does who writes a payload field by field.
 */
static void finish_checksums(const struct open_checksum *checksums, uint32_t count)
{
	for (const struct open_checksum *each = checksums; each < checksums + count; each++) {
		uint8_t *payload = each->payload;
		uint16_t sum = sum_fold(payload_sum(each->header_sum, payload, each->len));

		store16(payload - UDP_LEN + UDP_CHECKSUM, checksum_of_sum(sum, true));
	}
}

static NEVER_INLINE int send_outgoing(struct fastpkt_udp *udp)
{
	uint32_t count = udp->outgoing_count;

	finish_checksums(udp->checksums, count);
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
 * buffer than its request did, and the payload never moves.
 */
ALWAYS_INLINE int collect(struct fastpkt_udp *udp, const struct fastpkt_udp_peer *peer,
			  const struct header_template *template, uint8_t *payload, uint32_t len,
			  bool ipv4, bool may_have_tags)
{
	uint8_t *ip = payload - packet_header_len(ipv4);
	uint8_t *frame = write_macs_and_tags(ip, peer, may_have_tags);
	uint32_t sum = ipv4 ? write_ipv4(ip, peer, template, UDP_LEN + len)
			    : write_ipv6(ip, peer, template, UDP_LEN + len);
	uint32_t ports = htobe32((uint32_t)peer->local_port << 16 | peer->port);
	uint16_t udp_len = htobe16((uint16_t)(UDP_LEN + len));
	uint32_t frame_len = (uint32_t)(payload - frame) + len;
	size_t place;

	store16(store32(payload - UDP_LEN, ports), udp_len);
	/* The length is in the pseudo-header too. */
	sum = sum_add32(sum_add32(sum, ports), 2U * udp_len + htobe16(NEXT_UDP));
	if (ipv4 && unlikely(frame_len < MIN_FRAME_LEN)) {
		memset(payload + len, 0, PADDING_LEN);
		frame_len = MIN_FRAME_LEN;
	}
	place = udp->outgoing_count++;
	udp->outgoing[place].data = frame;
	udp->outgoing[place].len = frame_len;
	udp->checksums[place] = (struct open_checksum){ payload, len, sum };
	return unlikely(place == SEND_BURST - 1) ? send_full_burst(udp) : 0;
}

static NEVER_INLINE int collect_any(struct fastpkt_udp *udp, const struct fastpkt_udp_peer *peer,
				    uint8_t *payload, uint32_t len)
{
	const struct header_template *template =
		address_is_multicast(&peer->address) ? &udp->multicast : &udp->unicast;

	return peer->address.version == 4 ? collect(udp, peer, template, payload, len, true, true)
					  : collect(udp, peer, template, payload, len, false, true);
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
	if (likely(peer->address.version == 4 && !peer->vlan_tags[0]))
		return collect(udp, peer, &udp->unicast, datagram->payload, (uint32_t)len, true,
			       false);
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
	return buffer + ETHERNET_LEN + tags_len(peer) +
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
