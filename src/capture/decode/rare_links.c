/* SPDX-License-Identifier: MIT */
#include "rare_links.h"

#include "frame/tunnels.h"

#include <linux/netfilter/nfnetlink_log.h>
#include <linux/ppp_defs.h>
#include <sys/socket.h>

enum {
	HDLC_ADDRESS_AND_CONTROL_LEN = 2,
	CISCO_UNICAST = 0x0f,
	CISCO_BROADCAST = 0x8f,
	CISCO_LEN = 4,
	NFLOG_LEN = 4,
	ATTRIBUTE_TYPE = 2,
	ATTRIBUTE_HEAD_LEN = 4,
	ATTRIBUTE_ALIGNMENT = 4,
	ATTRIBUTE_TYPE_MASK = 0x3fff,
	HARDWARE_ADDRESS = 4,
};

static struct link_step nothing_known(struct rest rest)
{
	return (struct link_step){ rest, 0 };
}

static int type_of_ppp_protocol(uint16_t protocol)
{
	switch (protocol) {
	case PPP_IP:
		return TYPE_IPV4;
	case PPP_IPV6:
		return TYPE_IPV6;
	case PPP_MPLS_UC:
		return TYPE_MPLS;
	case PPP_MPLS_MC:
		return TYPE_MPLS_GROUP;
	default:
		return 0;
	}
}

/* Peers may agree to leave out the address and control bytes, and the protocol's leading zero. */
static struct link_step step_ppp(struct fastpkt_decoded *out, struct rest rest)
{
	uint32_t len;

	if (rest.caplen >= HDLC_ADDRESS_AND_CONTROL_LEN && rest.at[0] == PPP_ALLSTATIONS)
		rest = behind(rest, HDLC_ADDRESS_AND_CONTROL_LEN);
	len = rest.caplen && rest.at[0] & 1 && rest.at[0] != PPP_ALLSTATIONS ? 1 : 2;
	if (!has(out, rest, rest.caplen ? len : 1, FASTPKT_LAYER_LINK))
		return nothing_known(rest);
	return (struct link_step){
		behind(rest, len), type_of_ppp_protocol(len == 1 ? rest.at[0] : load_be16(rest.at))
	};
}

static struct link_step step_hdlc(struct fastpkt_decoded *out, struct rest rest)
{
	if (!rest.caplen || (rest.at[0] != CISCO_UNICAST && rest.at[0] != CISCO_BROADCAST))
		return step_ppp(out, rest);
	if (!has(out, rest, CISCO_LEN, FASTPKT_LAYER_LINK))
		return nothing_known(rest);
	return (struct link_step){ behind(rest, CISCO_LEN),
				   load_be16(rest.at + HDLC_ADDRESS_AND_CONTROL_LEN) };
}

static struct link_step step_pppoe(struct fastpkt_decoded *out, struct rest rest)
{
	if (!has(out, rest, PPPOE_LEN, FASTPKT_LAYER_LINK) || rest.at[PPPOE_CODE])
		return nothing_known(rest);
	return step_ppp(out, behind(rest, PPPOE_LEN));
}

/* The first of len bytes before the PPP header is 0 in a packet that was received. */
static struct link_step step_direction(struct fastpkt_decoded *out, struct rest rest, uint32_t len)
{
	if (!has(out, rest, len, FASTPKT_LAYER_LINK))
		return nothing_known(rest);
	out->direction = rest.at[0] ? FASTPKT_DIRECTION_OUT : FASTPKT_DIRECTION_IN;
	return step_ppp(out, behind(rest, len));
}

/* Returns the EtherType, which only this attribute gives for bridges and ARP. */
static int read_nflog_attribute(struct fastpkt_decoded *out, uint16_t kind, struct rest value)
{
	if (kind == NFULA_HWADDR && value.caplen >= HARDWARE_ADDRESS + MAC_LEN &&
	    load_be16(value.at) == MAC_LEN)
		out->source_mac = value.at + HARDWARE_ADDRESS;
	return kind == NFULA_PACKET_HDR && value.caplen >= sizeof(uint16_t) ? load_be16(value.at)
									    : 0;
}

static struct link_step step_nflog(struct fastpkt_decoded *out, struct rest rest)
{
	int type;

	if (!has(out, rest, NFLOG_LEN, FASTPKT_LAYER_LINK))
		return nothing_known(rest);
	type = rest.at[0] == AF_INET ? TYPE_IPV4 : rest.at[0] == AF_INET6 ? TYPE_IPV6 : 0;
	rest = behind(rest, NFLOG_LEN);
	while (rest.len && has(out, rest, ATTRIBUTE_HEAD_LEN, FASTPKT_LAYER_LINK)) {
		/* They are in the writer's byte order, which shows because types are small. */
		bool swapped = (load16(rest.at + ATTRIBUTE_TYPE) & ATTRIBUTE_TYPE_MASK) > UINT8_MAX;
		uint16_t kind = load_ordered16(rest.at + ATTRIBUTE_TYPE, swapped);
		uint32_t len = load_ordered16(rest.at, swapped);
		struct rest value;
		int stated_type;

		if (len < ATTRIBUTE_HEAD_LEN || (len > rest.len && kind != NFULA_PAYLOAD)) {
			malformed(out, FASTPKT_LAYER_LINK, "impossible attribute length");
			break;
		}
		value = behind(limited(rest, MIN(len, rest.len)), ATTRIBUTE_HEAD_LEN);
		if (kind == NFULA_PAYLOAD)
			return (struct link_step){ value, type };
		stated_type = read_nflog_attribute(out, kind, value);
		type = type ? type : stated_type;
		len = MIN(roundup(len, (uint32_t)ATTRIBUTE_ALIGNMENT), rest.len);
		if (!has(out, rest, len, FASTPKT_LAYER_LINK))
			break;
		rest = behind(rest, len);
	}
	return nothing_known(rest);
}

struct link_step fastpkt_step_rare_link(struct fastpkt_decoded *out, struct rest rest,
					uint32_t link_type)
{
	switch (link_type) {
	case FASTPKT_LINK_PPP:
	case FASTPKT_LINK_PPP_HDLC:
		return step_hdlc(out, rest);
	case FASTPKT_LINK_PPP_ETHER:
		return step_pppoe(out, rest);
	case FASTPKT_LINK_PPP_PPPD:
		return step_direction(out, rest, HDLC_ADDRESS_AND_CONTROL_LEN);
	case FASTPKT_LINK_PPP_WITH_DIR:
		return step_direction(out, rest, 1);
	case FASTPKT_LINK_NFLOG:
		return step_nflog(out, rest);
	default:
		return (struct link_step){ rest, link_type >> 16 == LINK_OF_ETHER_TYPE >> 16
							 ? (uint16_t)link_type
							 : -1 };
	}
}
