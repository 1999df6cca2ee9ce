/* SPDX-License-Identifier: MIT */
/* Tunnel headers: from an outer packet's payload to the packet within. */
#include "embedded.h"
#include "frame/tunnels.h"
#include "rare_links.h"

enum {
	PORT_DNS = 53,
	PORT_NTP = 123,
	PORT_VXLAN_GPE = 4790,
	PORT_GRE = 4754,
	NEXT_MPLS = 137,
	TYPE_PPP = 0x880b,
	TYPE_WCCP = 0x883e,
	TYPE_PPPOE_SESSION = 0x8864,
	TYPE_ERSPAN_2 = 0x88be,
	TYPE_ERSPAN_3 = 0x22eb,

	TUNNEL_ID = 4,	     /* in VXLAN, Geneve and GTP-U */
	TUNNEL_PROTOCOL = 2, /* in Geneve and GRE */
	WORD_LEN = 4,
	GPE_HAS_PROTOCOL = 0x04,
	GPE_PROTOCOL = 3,
	GTPU_VERSION_MASK = 0xf0,
	GRE_PPTP = 1,
	GRE_HAS_ACKNOWLEDGEMENT = 0x80,
	ERSPAN_SESSION = 2,
	ERSPAN_SESSION_MASK = 0x03ff,
	ERSPAN_2_LEN = 8,
	ERSPAN_3_FLAGS = 10,
	ERSPAN_3_LEN = 12,
	ERSPAN_3_FRAME_TYPE = 0x7c00,
	ERSPAN_3_FRAME_IS_IP = 0x0800,
	ERSPAN_3_HAS_SUBHEADER = 0x0001,
	ERSPAN_3_SUBHEADER_LEN = 8,
	PPPOE_VERSION_AND_TYPE = 0x11,
};

_Static_assert(sizeof(void *) != 8 || sizeof(struct fastpkt_tunnel_header) == 64,
	       "part of the ABI");

/*
 * Each step_ function moves the rest behind a header, and returns the link type of the inner
 * packet or a negative errno.
 */
struct cursor {
	struct fastpkt_tunnel_header *tunnel;
	struct rest rest;
	bool continues; /* in another fragment, so rest.len is not the end */
};

static int refuse(struct cursor *cursor, const char *problem)
{
	cursor->tunnel->problem = problem;
	return -EBADMSG;
}

static int need(struct cursor *cursor, uint32_t len)
{
	if (len <= cursor->rest.caplen)
		return 0;
	if (len <= cursor->rest.len || cursor->continues)
		return -ENODATA;
	return refuse(cursor, "the packet ends inside the header");
}

static int skip(struct cursor *cursor, uint32_t len)
{
	int status = need(cursor, len);

	if (!status)
		cursor->rest = behind(cursor->rest, len);
	return status;
}

static void identify(struct cursor *cursor, enum fastpkt_tunnel_type type, uint32_t id)
{
	cursor->tunnel->type = (uint8_t)type;
	cursor->tunnel->id = id;
	cursor->tunnel->has_id = true;
}

/* Labels do not say what they carry, so the first bits behind them have to (RFC 4928). */
static int step_labelled(struct cursor *cursor)
{
	if (!cursor->rest.len)
		return -ENOMSG;
	if (!cursor->rest.caplen)
		return -ENODATA;
	if (cursor->rest.at[0] >> 4 == 4 || cursor->rest.at[0] >> 4 == 6)
		return FASTPKT_LINK_RAW;
	/* An Ethernet pseudowire's control word starts with zeros (RFC 4448). */
	if (cursor->rest.len < WORD_LEN + ETHERNET_LEN || cursor->rest.at[0])
		return -ENOMSG;
	return skip(cursor, WORD_LEN) ?: FASTPKT_LINK_ETHERNET;
}

static int step_labels(struct cursor *cursor)
{
	struct fastpkt_tunnel_header *tunnel = cursor->tunnel;
	uint32_t entry;

	if (!tunnel->type)
		tunnel->type = FASTPKT_TUNNEL_TYPE_MPLS;
	tunnel->labels = cursor->rest.at;
	do {
		int status = skip(cursor, LABEL_LEN);

		if (status)
			return status;
		entry = load_be32(cursor->rest.at - LABEL_LEN);
		if (!tunnel->label_count++ && tunnel->type == FASTPKT_TUNNEL_TYPE_MPLS)
			identify(cursor, FASTPKT_TUNNEL_TYPE_MPLS, entry >> LABEL_SHIFT);
	} while (!(entry & LABEL_IS_LAST));
	return step_labelled(cursor);
}

static int step_ether_type(struct cursor *cursor, uint16_t type)
{
	switch (type) {
	case TYPE_IPV4:
		return FASTPKT_LINK_IPV4;
	case TYPE_IPV6:
		return FASTPKT_LINK_IPV6;
	case TYPE_BRIDGED:
		return FASTPKT_LINK_ETHERNET;
	case TYPE_ARP:
	case TYPE_VLAN:
	case TYPE_QINQ:
		return LINK_OF_ETHER_TYPE + type;
	case TYPE_PPP:
		return cursor->rest.len ? FASTPKT_LINK_PPP : -ENOMSG;
	case TYPE_MPLS:
	case TYPE_MPLS_GROUP:
		return step_labels(cursor);
	default:
		return -ENOMSG;
	}
}

/* A port is only a hint, so a datagram that does not look like its tunnel is not malformed. */
static int need_udp_header(struct cursor *cursor)
{
	return cursor->rest.len < TUNNEL_HEADER_LEN ? -ENOMSG : need(cursor, TUNNEL_HEADER_LEN);
}

static int step_vxlan(struct cursor *cursor, bool is_gpe)
{
	static const uint16_t gpe_types[] = {
		[1] = TYPE_IPV4, [2] = TYPE_IPV6, [3] = TYPE_BRIDGED, [5] = TYPE_MPLS
	};
	const uint8_t *header = cursor->rest.at;
	int status = need_udp_header(cursor);

	if (status || !(header[0] & VXLAN_HAS_VNI))
		return status ?: -ENOMSG;
	identify(cursor, FASTPKT_TUNNEL_TYPE_VXLAN, load_be32(header + TUNNEL_ID) >> 8);
	cursor->rest = behind(cursor->rest, TUNNEL_HEADER_LEN);
	if (!is_gpe || !(header[0] & GPE_HAS_PROTOCOL))
		return FASTPKT_LINK_ETHERNET;
	if (header[GPE_PROTOCOL] >= ARRAY_SIZE(gpe_types))
		return -ENOMSG;
	return step_ether_type(cursor, gpe_types[header[GPE_PROTOCOL]]);
}

static int step_geneve(struct cursor *cursor)
{
	const uint8_t *header = cursor->rest.at;
	int status = need_udp_header(cursor);

	if (status || header[0] > GENEVE_OPTION_WORDS ||
	    load_be16(header + TUNNEL_PROTOCOL) < TYPE_IPV4)
		return status ?: -ENOMSG;
	identify(cursor, FASTPKT_TUNNEL_TYPE_GENEVE, load_be32(header + TUNNEL_ID) >> 8);
	return skip(cursor, TUNNEL_HEADER_LEN + header[0] * (uint32_t)WORD_LEN)
		       ?: step_ether_type(cursor, load_be16(header + TUNNEL_PROTOCOL));
}

/* Each extension starts with its length in words, and ends with the type of the next. */
static int skip_gtpu_extensions(struct cursor *cursor)
{
	int status = 0;

	while (!status && cursor->rest.at[-1]) {
		status = need(cursor, 1);
		if (status)
			break;
		status = cursor->rest.at[0] ? skip(cursor, cursor->rest.at[0] * (uint32_t)WORD_LEN)
					    : refuse(cursor, "an extension header of length 0");
	}
	return status;
}

static int step_gtpu(struct cursor *cursor)
{
	const uint8_t *header = cursor->rest.at;
	int status = need_udp_header(cursor);

	if (status || (header[0] & GTPU_VERSION_MASK) != GTPU_VERSION_1 || header[1] != GTPU_PACKET)
		return status ?: -ENOMSG;
	identify(cursor, FASTPKT_TUNNEL_TYPE_GTPU, load_be32(header + TUNNEL_ID));
	status = skip(cursor, TUNNEL_HEADER_LEN + (header[0] & GTPU_HAS_OPTIONS ? WORD_LEN : 0));
	if (!status && header[0] & GTPU_HAS_EXTENSION)
		status = skip_gtpu_extensions(cursor);
	if (status || !cursor->rest.caplen)
		return status ?: cursor->rest.len ? -ENODATA : -ENOMSG;
	return cursor->rest.at[0] >> 4 == 4 || cursor->rest.at[0] >> 4 == 6 ? FASTPKT_LINK_RAW
									    : -ENOMSG;
}

static int step_erspan(struct cursor *cursor, uint16_t type, bool has_sequence)
{
	const uint8_t *header = cursor->rest.at;
	uint16_t flags;
	int status;

	*cursor->tunnel = (struct fastpkt_tunnel_header){ .type = FASTPKT_TUNNEL_TYPE_ERSPAN };
	/* Type I has no header of its own. */
	if (type == TYPE_ERSPAN_2 && !has_sequence)
		return FASTPKT_LINK_ETHERNET;
	status = skip(cursor, type == TYPE_ERSPAN_2 ? ERSPAN_2_LEN : ERSPAN_3_LEN);
	if (status)
		return status;
	identify(cursor, FASTPKT_TUNNEL_TYPE_ERSPAN,
		 load_be16(header + ERSPAN_SESSION) & ERSPAN_SESSION_MASK);
	flags = type == TYPE_ERSPAN_3 ? load_be16(header + ERSPAN_3_FLAGS) : 0;
	status = skip(cursor, flags & ERSPAN_3_HAS_SUBHEADER ? ERSPAN_3_SUBHEADER_LEN : 0);
	if (status || !(flags & ERSPAN_3_FRAME_TYPE))
		return status ?: FASTPKT_LINK_ETHERNET;
	return (flags & ERSPAN_3_FRAME_TYPE) == ERSPAN_3_FRAME_IS_IP ? FASTPKT_LINK_RAW : -ENOMSG;
}

/* WCCP version 2 puts a word before the packet, and version 1 does not. */
static int step_wccp(struct cursor *cursor)
{
	return need(cursor, 1) ?: skip(cursor, cursor->rest.at[0] >> 4 == 4 ? 0 : WORD_LEN) ?: FASTPKT_LINK_RAW;
}

static int step_gre(struct cursor *cursor)
{
	const uint8_t *header = cursor->rest.at;
	uint32_t key_at, len, version;
	uint16_t type;
	int status;

	cursor->tunnel->type = FASTPKT_TUNNEL_TYPE_GRE;
	status = need(cursor, GRE_HEADER_LEN);
	if (status)
		return status;
	version = header[1] & GRE_VERSION;
	if (version > GRE_PPTP || header[0] & GRE_HAS_ROUTING)
		return -ENOMSG;
	key_at = GRE_HEADER_LEN + (header[0] & GRE_HAS_CHECKSUM ? WORD_LEN : 0);
	len = key_at + (header[0] & GRE_HAS_KEY ? WORD_LEN : 0) +
	      (header[0] & GRE_HAS_SEQUENCE ? WORD_LEN : 0) +
	      (version == GRE_PPTP && header[1] & GRE_HAS_ACKNOWLEDGEMENT ? WORD_LEN : 0);
	status = skip(cursor, len);
	if (status)
		return status;
	if (header[0] & GRE_HAS_KEY)
		identify(cursor, FASTPKT_TUNNEL_TYPE_GRE,
			 load_be32(header + key_at) &
				 (version == GRE_PPTP ? UINT16_MAX : UINT32_MAX));
	type = load_be16(header + TUNNEL_PROTOCOL);
	if (type == TYPE_ERSPAN_2 || type == TYPE_ERSPAN_3)
		return step_erspan(cursor, type, header[0] & GRE_HAS_SEQUENCE);
	return type == TYPE_WCCP ? step_wccp(cursor) : step_ether_type(cursor, type);
}

static int step_pppoe(struct cursor *cursor)
{
	const uint8_t *header = cursor->rest.at;
	int status;

	cursor->tunnel->type = FASTPKT_TUNNEL_TYPE_PPPOE;
	status = skip(cursor, PPPOE_LEN);
	if (status || header[0] != PPPOE_VERSION_AND_TYPE || header[PPPOE_CODE])
		return status ?: -ENOMSG;
	identify(cursor, FASTPKT_TUNNEL_TYPE_PPPOE, load_be16(header + PPPOE_SESSION));
	cursor->rest =
		limited(cursor->rest, MIN(cursor->rest.len, load_be16(header + PPPOE_PAYLOAD_LEN)));
	return FASTPKT_LINK_PPP;
}

static int step_udp(struct cursor *cursor, const struct fastpkt_decoded *outer)
{
	/* A DNS or NTP client may pick a tunnel's port, and the answer then goes to that port. */
	if (outer->source_port == PORT_DNS || outer->source_port == PORT_NTP)
		return -ENOMSG;
	switch (outer->destination_port) {
	case PORT_VXLAN:
	case PORT_LINUX_VXLAN:
	case PORT_VXLAN_GPE:
		return step_vxlan(cursor, outer->destination_port == PORT_VXLAN_GPE);
	case PORT_GENEVE:
		return step_geneve(cursor);
	case PORT_GTPU:
		return step_gtpu(cursor);
	case PORT_MPLS:
		return need_udp_header(cursor) ?: step_labels(cursor);
	case PORT_GRE:
		return need_udp_header(cursor) ?: step_gre(cursor);
	default:
		return outer->source_port == PORT_GTPU ? step_gtpu(cursor) : -ENOMSG;
	}
}

static int step_ip(struct cursor *cursor, const struct fastpkt_decoded *outer)
{
	if (outer->transport_layer == FASTPKT_LAYER_UDP)
		return step_udp(cursor, outer);
	/* After a fault in the IP header, the payload may still start with that header. */
	if (outer->fragment_offset || outer->payload != outer->network + outer->ip_header_len)
		return -ENOMSG;
	switch (outer->protocol) {
	case NEXT_IPV4:
	case NEXT_IPV6:
		cursor->tunnel->type = FASTPKT_TUNNEL_TYPE_IPIP;
		return outer->protocol == NEXT_IPV4 ? FASTPKT_LINK_IPV4 : FASTPKT_LINK_IPV6;
	case NEXT_GRE:
		return step_gre(cursor);
	case NEXT_MPLS:
		return step_labels(cursor);
	default:
		return -ENOMSG;
	}
}

static int step_tunnel(struct cursor *cursor, const struct fastpkt_decoded *outer)
{
	if (outer->network_layer == FASTPKT_LAYER_IPV4 ||
	    outer->network_layer == FASTPKT_LAYER_IPV6)
		return step_ip(cursor, outer);
	if (outer->ether_type == TYPE_MPLS || outer->ether_type == TYPE_MPLS_GROUP)
		return step_labels(cursor);
	return outer->ether_type == TYPE_PPPOE_SESSION ? step_pppoe(cursor) : -ENOMSG;
}

int fastpkt_decode_inner(const struct fastpkt_decoded *outer, struct fastpkt_tunnel_header *tunnel,
			 struct fastpkt_decoded *inner)
{
	/* UDP states the whole length even in a first fragment. */
	struct cursor cursor = { tunnel, payload_of(outer),
				 outer->more_fragments && !outer->transport };
	int link_type;

	*tunnel = (struct fastpkt_tunnel_header){ 0 };
	link_type = step_tunnel(&cursor, outer);
	if (link_type < 0)
		return link_type;
	if (cursor.continues) {
		uint32_t len = fastpkt_embedded_len(cursor.rest, (uint32_t)link_type);

		/* Without its length, the inner packet would seem to end too early. */
		if (len == cursor.rest.len)
			return -ENODATA;
		cursor.rest.len = len;
	}
	if (!cursor.rest.caplen && cursor.rest.len)
		return -ENODATA;
	tunnel->data = cursor.rest.at;
	tunnel->caplen = cursor.rest.caplen;
	tunnel->len = cursor.rest.len;
	decode_embedded(cursor.rest, (uint32_t)link_type, inner);
	return 0;
}
