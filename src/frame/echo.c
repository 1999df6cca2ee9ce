/* SPDX-License-Identifier: MIT */
#include "frame/echo.h"
#include "frame/offload.h"
#include "frame/stream_stamp.h"

ALWAYS_INLINE void swap_neighbours(uint8_t *at, size_t len)
{
	uint8_t first[IPV6_ADDRESS_LEN], second[IPV6_ADDRESS_LEN];

	memcpy(first, at, len);
	memcpy(second, at + len, len);
	memcpy(at, second, len);
	memcpy(at + len, first, len);
}

/* Such a datagram is for another host, whose address is the one in its UDP checksum. */
static bool ipv4_is_on_its_way(const uint8_t *option, const uint8_t *end)
{
	while (option + 2 < end && option[0] != IPV4_OPTION_END) {
		if (option[0] == IPV4_OPTION_LOOSE_ROUTE || option[0] == IPV4_OPTION_STRICT_ROUTE)
			return option[2] <= option[1];
		option += option[0] == IPV4_OPTION_NOTHING ? 1 : MAX(option[1], 2);
	}
	return false;
}

static bool ipv6_is_on_its_way(const uint8_t *ip, const uint8_t *transport)
{
	const uint8_t *header = ip + IPV6_LEN;

	for (uint8_t next = ip[IPV6_NEXT_HEADER]; header < transport;) {
		size_t len = walk_extension_len(next, header);

		if (next == NEXT_ROUTING && header[IPV6_SEGMENTS_LEFT])
			return true;
		next = header[0];
		header += len;
	}
	return false;
}

ALWAYS_INLINE enum echo_verdict turn_ipv4(uint8_t *ip, const uint8_t *transport)
{
	uint8_t *source = ip + IPV4_SOURCE;
	uint16_t sum = (uint16_t)~load16(ip + IPV4_CHECKSUM);

	if (unlikely(transport > ip + IPV4_LEN) && ipv4_is_on_its_way(ip + IPV4_LEN, transport))
		return ECHO_NOT_UDP;
	if (!source[0] || source[0] >= IPV4_FIRST_GROUP ||
	    source[IPV4_ADDRESS_LEN] >= IPV4_FIRST_GROUP)
		return ECHO_NOT_UNICAST;
	if (ip[IPV4_TTL] <= 1)
		return ECHO_EXPIRED;
	ip[IPV4_TTL]--;
	/* RFC 1624: the TTL is its word's upper byte, so the sum falls by 0x100. */
	store16(ip + IPV4_CHECKSUM, (uint16_t)~sum_add16(sum, htobe16((uint16_t)~0x100)));
	swap_neighbours(source, IPV4_ADDRESS_LEN);
	return ECHO_ANSWERED;
}

static enum echo_verdict turn_ipv6(uint8_t *ip, const uint8_t *transport)
{
	uint8_t *source = ip + IPV6_SOURCE;

	if (ipv6_is_on_its_way(ip, transport))
		return ECHO_NOT_UDP;
	if (!(load64(source) | load64(source + sizeof(uint64_t))) || source[0] == IPV6_GROUP ||
	    source[IPV6_ADDRESS_LEN] == IPV6_GROUP)
		return ECHO_NOT_UNICAST;
	if (ip[IPV6_HOP_LIMIT] <= 1)
		return ECHO_EXPIRED;
	ip[IPV6_HOP_LIMIT]--;
	swap_neighbours(source, IPV6_ADDRESS_LEN);
	return ECHO_ANSWERED;
}

ALWAYS_INLINE enum echo_verdict turn(uint8_t *frame, uint32_t len, uint8_t *ip, bool ipv4,
				     uint8_t *udp)
{
	enum echo_verdict verdict;

	if ((frame[0] | frame[MAC_LEN]) & MAC_IS_GROUP)
		return ECHO_NOT_UNICAST;
	verdict = ipv4 ? turn_ipv4(ip, udp) : turn_ipv6(ip, udp);
	if (verdict != ECHO_ANSWERED)
		return verdict;
	swap_neighbours(frame, MAC_LEN);
	swap_neighbours(udp, PORT_LEN);
	if (unlikely(udp_checksum_is_unfinished(ip, ipv4, udp)))
		fastpkt_offload_finish_udp(udp, frame + len);
	return ECHO_ANSWERED;
}

/* The type shares a word with the code, and the checksum follows that word (RFC 1624). */
static void set_icmp_type(uint8_t *icmp, uint8_t type)
{
	uint16_t sum = sum_add16((uint16_t)~load16(icmp + ICMP_CHECKSUM), (uint16_t)~load16(icmp));

	icmp[0] = type;
	store16(icmp + ICMP_CHECKSUM, (uint16_t)~sum_add16(sum, load16(icmp)));
}

/* A tunnel without ports, and any unknown protocol, is turned by its addresses alone. */
static void turn_transport(uint8_t *header, unsigned int protocol)
{
	if (protocol == NEXT_UDP || protocol == NEXT_TCP)
		swap_neighbours(header, PORT_LEN);
	else if (protocol == NEXT_ICMP && header[0] == TYPE_PING)
		set_icmp_type(header, TYPE_PING_REPLY);
	else if (protocol == NEXT_ICMPV6 && header[0] == TYPE_PING6)
		set_icmp_type(header, TYPE_PING6_REPLY);
}

static enum echo_verdict turn_packet(uint8_t *frame, struct header_walk walk, const uint8_t *stamp)
{
	bool ipv4 = walk.type == TYPE_IPV4;
	uint8_t *ip = frame + walk.at, *transport;
	enum echo_verdict verdict;

	/* stream_stamp_find() has passed this header, but only here must it end before the stamp.
	 */
	walk_ip(&walk);
	transport = frame + walk.at;
	if (transport > stamp)
		return ECHO_NOT_UDP;
	verdict = ipv4 ? turn_ipv4(ip, transport) : turn_ipv6(ip, transport);
	if (verdict == ECHO_ANSWERED && stamp - transport >= 2L * PORT_LEN)
		turn_transport(transport, walk.type);
	return verdict;
}

/* A frame with no TTL to lower is answered once, and its stamp remembers that. */
static enum echo_verdict mark_as_echoed(uint8_t *stamp)
{
	uint16_t extent = stream_stamp_extent(stamp);

	if (extent & STREAM_EXTENT_ECHOED)
		return ECHO_EXPIRED;
	store_le16(stamp + STREAM_STAMP_EXTENT, extent | STREAM_EXTENT_ECHOED);
	store_le32(stamp + STREAM_STAMP_CHECK,
		   stream_stamp_check_for(stamp, stream_stamp_id(stamp)));
	return ECHO_ANSWERED;
}

static NEVER_INLINE enum echo_verdict turn_stamped(uint8_t *frame, uint32_t len)
{
	const uint8_t *stamp = stream_stamp_find(frame, frame + len);
	struct header_walk walk = walk_begin(frame, frame + len);
	enum echo_verdict verdict = ECHO_ANSWERED;
	uint8_t *label_ttl;

	if (!stamp || !stream_stamp_is_sound(stamp))
		return ECHO_NOT_UDP;
	if ((frame[0] | frame[MAC_LEN]) & MAC_IS_GROUP)
		return ECHO_NOT_UNICAST;
	walk_link(&walk);
	label_ttl = walk.label ? frame + walk.label + WALK_LABEL_TTL : NULL;
	if (label_ttl && *label_ttl <= 1)
		return ECHO_EXPIRED;
	if (walk_ip_end(&walk, len))
		verdict = turn_packet(frame, walk, stamp);
	else if (!label_ttl)
		verdict = mark_as_echoed(frame + (stamp - frame));
	if (verdict != ECHO_ANSWERED)
		return verdict;
	if (label_ttl)
		--*label_ttl;
	swap_neighbours(frame, MAC_LEN);
	return ECHO_ANSWERED;
}

static NEVER_INLINE enum echo_verdict find_headers_and_turn(uint8_t *frame, uint32_t len)
{
	const uint8_t *udp = find_udp(frame, frame + len);
	uint8_t *ip;

	if (!udp)
		return turn_stamped(frame, len);
	ip = frame + link_header_len(frame, len);
	return turn(frame, len, ip, ip[0] >> 4 == 4, frame + (udp - frame));
}

enum echo_verdict fastpkt_echo(uint8_t *frame, uint32_t len)
{
	uint8_t *ip = frame + ETHERNET_LEN;

	/* Most frames are IPv4 with neither a tag nor options, so their headers need no search. */
	if (likely(len >= ETHERNET_LEN + IPV4_LEN + UDP_LEN &&
		   load16(frame + ETHERNET_TYPE) == htobe16(TYPE_IPV4) &&
		   ip[0] == IPV4_WITHOUT_OPTIONS && udp_in_ipv4(ip, frame + len)))
		return turn(frame, len, ip, true, ip + IPV4_LEN);
	return find_headers_and_turn(frame, len);
}
