/* SPDX-License-Identifier: MIT */
/* From the network header to the transport header. The usual path has no calls. */
#include "link.h"

enum {
	ARP_PROTOCOL = 2,
	ARP_HARDWARE_LEN = 4,
	ARP_PROTOCOL_LEN = 5,
	ARP_OPERATION = 6,
	ARP_LEN = 8,
};

_Static_assert(sizeof(void *) != 8 || sizeof(struct fastpkt_decoded) == 192, "part of the ABI");

ALWAYS_INLINE void read_ports(struct fastpkt_decoded *out, struct rest rest)
{
	if (unlikely(rest.caplen < PORTS_LEN))
		return;
	out->source_port = load_be16(rest.at);
	out->destination_port = load_be16(rest.at + UDP_DESTINATION);
	out->has_ports = true;
}

ALWAYS_INLINE void decode_tcp(struct fastpkt_decoded *out, struct rest rest)
{
	uint32_t header_len;
	uint16_t word;

	read_ports(out, rest);
	if (!has(out, rest, TCP_LEN, FASTPKT_LAYER_TCP))
		return;
	word = load_be16(rest.at + TCP_OFFSET_AND_FLAGS);
	header_len = (word >> 12) * 4U;
	out->tcp_sequence = load_be32(rest.at + TCP_SEQUENCE);
	out->tcp_acknowledgement = load_be32(rest.at + TCP_ACKNOWLEDGEMENT);
	out->tcp_flags = word & TCP_FLAGS_MASK;
	out->tcp_window = load_be16(rest.at + TCP_WINDOW);
	if (unlikely(header_len < TCP_LEN)) {
		malformed(out, FASTPKT_LAYER_TCP, "header length below 20");
		return;
	}
	if (!has(out, rest, header_len, FASTPKT_LAYER_TCP))
		return;
	out->transport = rest.at;
	out->transport_layer = FASTPKT_LAYER_TCP;
	set_payload(out, behind(rest, header_len));
}

/* The length to go by, when UDP and IP disagree. */
static uint32_t complete_udp_len(struct fastpkt_decoded *out, uint32_t stated, uint32_t room)
{
	/* A jumbogram or an offload aggregate, whose length does not fit the field. */
	if (!stated && room > MAX_IP_LEN)
		return room;
	if (stated < UDP_LEN) {
		malformed(out, FASTPKT_LAYER_UDP, "length below 8");
		return room;
	}
	if (stated > room && !out->more_fragments) {
		malformed(out, FASTPKT_LAYER_UDP, "length beyond the IP packet");
		return room;
	}
	return stated;
}

ALWAYS_INLINE void decode_udp(struct fastpkt_decoded *out, struct rest rest)
{
	uint32_t len;

	read_ports(out, rest);
	if (!has(out, rest, UDP_LEN, FASTPKT_LAYER_UDP))
		return;
	len = load_be16(rest.at + UDP_TOTAL_LEN);
	if (unlikely(len != rest.len))
		rest = limited(rest, complete_udp_len(out, len, rest.len));
	out->transport = rest.at;
	out->transport_layer = FASTPKT_LAYER_UDP;
	set_payload(out, behind(rest, UDP_LEN));
}

static void decode_icmp(struct fastpkt_decoded *out, struct rest rest, enum fastpkt_layer layer)
{
	/* ICMPv6 promises only type, code and checksum; every known message has four bytes more. */
	uint32_t len = layer == FASTPKT_LAYER_ICMPV6 && rest.len < ICMP_LEN && !out->more_fragments
			       ? ICMPV6_LEN
			       : ICMP_LEN;

	if (!has(out, rest, len, layer))
		return;
	out->transport = rest.at;
	out->transport_layer = (uint8_t)layer;
	out->icmp_type = rest.at[0];
	out->icmp_code = rest.at[1];
	set_payload(out, behind(rest, len));
}

ALWAYS_INLINE void decode_transport(struct fastpkt_decoded *out, struct rest rest, uint8_t protocol)
{
	set_payload(out, rest);
	if (protocol == NEXT_TCP)
		decode_tcp(out, rest);
	else if (protocol == NEXT_UDP)
		decode_udp(out, rest);
	else if (protocol == NEXT_ICMP)
		decode_icmp(out, rest, FASTPKT_LAYER_ICMP);
	else if (protocol == NEXT_ICMPV6)
		decode_icmp(out, rest, FASTPKT_LAYER_ICMPV6);
}

/* missing is how much more the IP header states than the frame holds. */
static void set_fragment(struct fastpkt_decoded *out, struct rest rest, uint32_t missing)
{
	out->fragment = rest.at;
	out->fragment_caplen = rest.caplen;
	out->fragment_len = rest.len + missing;
}

static void read_fragment_header(struct fastpkt_decoded *out, struct rest rest, uint32_t missing)
{
	uint16_t word = load_be16(rest.at + IPV6_FRAGMENT_OFFSET);

	if (out->fragment) {
		malformed(out, FASTPKT_LAYER_IPV6, "a fragment header inside a fragment");
		return;
	}
	out->fragment_id = load_be32(rest.at + IPV6_FRAGMENT_ID);
	out->fragment_offset = word & IPV6_OFFSET_MASK;
	out->more_fragments = word & IPV6_MORE_FRAGMENTS;
	/* With neither, it is an atomic fragment: a whole datagram (RFC 6946). */
	if (out->fragment_offset || out->more_fragments)
		set_fragment(out, behind(rest, IPV6_FRAGMENT_LEN), missing);
}

/* Goes on behind the IP header, through the extension headers. IPv4 has one of them: AH. */
NEVER_INLINE static void decode_extensions(struct fastpkt_decoded *out, struct rest rest,
					   uint32_t missing)
{
	enum fastpkt_layer layer = out->network_layer;

	while (!out->fragment_offset &&
	       (layer == FASTPKT_LAYER_IPV6 ? is_extension(out->protocol)
					    : out->protocol == NEXT_AUTHENTICATION)) {
		uint32_t len;

		set_payload(out, rest);
		if (!has(out, rest, IPV6_EXTENSION_UNIT, layer))
			return;
		len = extension_len(out->protocol, rest.at);
		if (!has(out, rest, len, layer))
			return;
		if (out->protocol == NEXT_FRAGMENT)
			read_fragment_header(out, rest, missing);
		out->protocol = rest.at[0];
		out->ip_header_len += len;
		rest = behind(rest, len);
	}
	if (out->fragment_offset)
		set_payload(out, rest);
	else
		decode_transport(out, rest, out->protocol);
}

/* IPv4 with options, as a fragment, with AH, or with a length that is zero or wrong. */
NEVER_INLINE static void decode_unusual_ipv4(struct fastpkt_decoded *out, struct rest rest)
{
	uint32_t header_len = ipv4_header_len(rest.at);
	uint32_t len = load_be16(rest.at + IPV4_TOTAL_LEN);
	uint16_t word = load_be16(rest.at + IPV4_FRAGMENT);
	struct fastpkt_walk options;
	uint32_t missing;
	int status;

	/* Segmentation offload and BIG TCP leave it zero. */
	if (!len)
		len = rest.len;
	if (header_len < IPV4_LEN || len < header_len) {
		malformed(out, FASTPKT_LAYER_IPV4,
			  header_len < IPV4_LEN ? "header length below 20"
						: "total length below the header length");
		return;
	}
	missing = (uint32_t)subtract_or_zero(len, rest.len);
	if (missing)
		malformed(out, FASTPKT_LAYER_IPV4, "total length beyond the frame");
	rest = limited(rest, len - missing);
	if (!has(out, rest, header_len, FASTPKT_LAYER_IPV4))
		return;
	out->ip_header_len = header_len;
	fastpkt_walk_ip(out, &options);
	while ((status = fastpkt_walk_next(&options)) > 0)
		;
	if (status)
		malformed(out, FASTPKT_LAYER_IPV4, "impossible option length");
	rest = behind(rest, header_len);
	if (word & IPV4_IS_FRAGMENT) {
		out->fragment_offset = (word & IPV4_OFFSET_MASK) * (uint32_t)FRAGMENT_UNIT;
		out->more_fragments = (word & IPV4_MORE_FRAGMENTS) != 0;
		set_fragment(out, rest, missing);
	}
	decode_extensions(out, rest, missing);
}

ALWAYS_INLINE void decode_ipv4(struct fastpkt_decoded *out, struct rest rest)
{
	const uint8_t *ip = rest.at;
	uint8_t protocol;
	uint32_t len;

	if (!has(out, rest, IPV4_LEN, FASTPKT_LAYER_IPV4))
		return;
	if (unlikely(ip[0] >> 4 != 4)) {
		malformed(out, FASTPKT_LAYER_IPV4, "wrong version");
		return;
	}
	protocol = ip[IPV4_PROTOCOL];
	len = load_be16(ip + IPV4_TOTAL_LEN);
	out->network = ip;
	out->network_layer = FASTPKT_LAYER_IPV4;
	out->source = ip + IPV4_SOURCE;
	out->destination = ip + IPV4_SOURCE + IPV4_ADDRESS_LEN;
	out->ip_header_len = IPV4_LEN;
	out->fragment_id = load_be16(ip + IPV4_ID);
	out->protocol = protocol;
	out->hop_limit = ip[IPV4_TTL];
	out->traffic_class = ip[IPV4_TOS];
	if (unlikely(ipv4_header_len(ip) != IPV4_LEN || len < IPV4_LEN || len > rest.len ||
		     (load_be16(ip + IPV4_FRAGMENT) & IPV4_IS_FRAGMENT) ||
		     protocol == NEXT_AUTHENTICATION))
		decode_unusual_ipv4(out, rest);
	else
		decode_transport(out, behind(limited(rest, len), IPV4_LEN), protocol);
}

ALWAYS_INLINE void decode_ipv6(struct fastpkt_decoded *out, struct rest rest)
{
	const uint8_t *ip = rest.at;
	uint32_t len, missing = 0;
	uint8_t protocol;

	if (!has(out, rest, IPV6_LEN, FASTPKT_LAYER_IPV6))
		return;
	if (unlikely(ip[0] >> 4 != 6)) {
		malformed(out, FASTPKT_LAYER_IPV6, "wrong version");
		return;
	}
	protocol = ip[IPV6_NEXT_HEADER];
	len = load_be16(ip + IPV6_PAYLOAD_LEN);
	out->network = ip;
	out->network_layer = FASTPKT_LAYER_IPV6;
	out->source = ip + IPV6_SOURCE;
	out->destination = ip + IPV6_SOURCE + IPV6_ADDRESS_LEN;
	out->ip_header_len = IPV6_LEN;
	out->protocol = protocol;
	out->hop_limit = ip[IPV6_HOP_LIMIT];
	out->traffic_class = (uint8_t)(load_be16(ip) >> 4);
	rest = behind(rest, IPV6_LEN);
	if (unlikely(len > rest.len)) {
		malformed(out, FASTPKT_LAYER_IPV6, "payload length beyond the frame");
		missing = len - rest.len;
	} else if (likely(len) || protocol == NEXT_NOTHING) {
		/* Otherwise it is a jumbogram or BIG TCP, and as long as the frame. */
		rest = limited(rest, len);
	}
	if (likely(protocol == NEXT_TCP || protocol == NEXT_UDP))
		decode_transport(out, rest, protocol);
	else
		decode_extensions(out, rest, missing);
}

static void decode_arp(struct fastpkt_decoded *out, struct rest rest)
{
	const uint8_t *arp = rest.at;
	uint32_t mac_len, pair_len;

	if (!has(out, rest, ARP_LEN, FASTPKT_LAYER_ARP))
		return;
	mac_len = arp[ARP_HARDWARE_LEN];
	pair_len = mac_len + arp[ARP_PROTOCOL_LEN];
	if (!has(out, rest, ARP_LEN + 2 * pair_len, FASTPKT_LAYER_ARP))
		return;
	out->network = arp;
	out->network_layer = FASTPKT_LAYER_ARP;
	out->arp_operation = load_be16(arp + ARP_OPERATION);
	out->source_mac = mac_len == MAC_LEN ? arp + ARP_LEN : NULL;
	set_payload(out, limited(behind(rest, ARP_LEN + 2 * pair_len), 0));
	if (load_be16(arp + ARP_PROTOCOL) != TYPE_IPV4)
		return;
	if (arp[ARP_PROTOCOL_LEN] != IPV4_ADDRESS_LEN) {
		malformed(out, FASTPKT_LAYER_ARP, "IPv4 address length other than 4");
		return;
	}
	out->source = arp + ARP_LEN + mac_len;
	out->destination = out->source + pair_len;
}

/* In pieces: for the whole, gcc would use "rep stos", which is slower than all the decoding. */
ALWAYS_INLINE void clear(struct fastpkt_decoded *out)
{
#pragma GCC unroll 4
	for (size_t at = 0; at < sizeof(*out); at += CACHE_LINE)
		memset((uint8_t *)out + at, 0, MIN(CACHE_LINE, sizeof(*out) - at));
}

int fastpkt_decode(const struct fastpkt_packet *packet, struct fastpkt_decoded *decoded)
{
	struct rest rest = { packet->data, packet->caplen, MAX(packet->len, packet->caplen) };
	int type;

	clear(decoded);
	if (unlikely(!rest.at))
		rest.caplen = 0;
	decoded->direction = packet->direction;
	type = step_link(decoded, &rest, packet->link_type);
	if (type > 0 && type != TYPE_IPV4 && type != TYPE_IPV6)
		type = step_tags(decoded, &rest, (uint16_t)type);
	set_payload(decoded, rest);
	if (unlikely(type < 0))
		return -EPROTONOSUPPORT;
	decoded->ether_type = (uint16_t)type;
	if (type == TYPE_IPV4)
		decode_ipv4(decoded, rest);
	else if (type == TYPE_IPV6)
		decode_ipv6(decoded, rest);
	else if (type == TYPE_ARP || type == TYPE_REVERSE_ARP)
		decode_arp(decoded, rest);
	if (unlikely(decoded->problem))
		return -EBADMSG;
	return decoded->cut_layer ? -ENODATA : 0;
}
