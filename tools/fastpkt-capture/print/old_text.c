/* SPDX-License-Identifier: MIT */
/* A packet's line of text, up to IP, and the remarks at its end. */
#include "digits.h"
#include "view.h"

#include <net/if_arp.h>
#include <netinet/in.h>
#include <netinet/ip.h>

const char *print_protocol_name(uint8_t protocol)
{
	static const char *const names[] = {
		[0] = "hop-by-hop",   [1] = "icmp",	 [2] = "igmp",	  [4] = "ipip",
		[6] = "tcp",	      [17] = "udp",	 [33] = "dccp",	  [41] = "ipv6",
		[43] = "routing",     [44] = "fragment", [46] = "rsvp",	  [47] = "gre",
		[50] = "esp",	      [51] = "ah",	 [58] = "icmpv6", [59] = "none",
		[60] = "destination", [88] = "eigrp",	 [89] = "ospf",	  [103] = "pim",
		[112] = "vrrp",	      [115] = "l2tp",	 [132] = "sctp",  [135] = "mobility",
		[136] = "udplite",    [140] = "shim6",
	};

	return NAME_IN(names, protocol);
}

static char *put_ip_option(char *at, const struct fastpkt_walk *option, bool ipv6)
{
	static const char *const names[] = {
		[IPOPT_NOP] = "nop",	      [IPOPT_RR] = "record-route",
		[IPOPT_TS] = "timestamp",     [IPOPT_SECURITY] = "security",
		[IPOPT_LSRR] = "loose-route", [IPOPT_SSRR] = "strict-route",
		[IPOPT_RA] = "router-alert",
	};
	const char *name =
		ipv6 ? print_protocol_name((uint8_t)option->kind) : NAME_IN(names, option->kind);

	return name ? put(at, name) : put_number(at, option->kind);
}

static char *put_ip_options(char *at, const struct fastpkt_decoded *ip)
{
	bool ipv6 = ip->network_layer == FASTPKT_LAYER_IPV6;
	struct fastpkt_walk walk;
	unsigned int count = 0;

	fastpkt_walk_ip(ip, &walk);
	for (; fastpkt_walk_next(&walk) > 0; count++) {
		if (count == MAX_LISTED)
			return put(at, ",...]");
		at = put(at, count ? "," : ipv6 ? " [headers " : " [options ");
		at = put_ip_option(at, &walk, ipv6);
	}
	return count ? put(at, "]") : at;
}

static char *put_fragment(char *at, const struct view *view)
{
	const struct fastpkt_decoded *ip = view->outer;

	at = put_field(at, " [fragment ", ip->fragment_id);
	at = put_field(at, ": ", ip->fragment_len);
	at = put_field(at, "@", ip->fragment_offset);
	if (ip->more_fragments)
		at = put(at, "+");
	if (view->reassembly)
		at = put(put(at, ", "), view->reassembly);
	if (view->reassembled_len)
		at = put(put_field(at, ", ", view->reassembled_len), " bytes");
	return put(at, "]");
}

static char *put_ip(char *at, const struct view *view)
{
	const struct fastpkt_decoded *ip = view->outer, *upper = view->upper;
	bool ipv6 = ip->network_layer == FASTPKT_LAYER_IPV6;
	bool ports = upper && upper->has_ports;

	at = ipv6 ? put_ipv6(put(at, " IP6 "), ip->source) : put_ipv4(put(at, " IP "), ip->source);
	if (ports)
		at = put_field(at, ".", upper->source_port);
	at = put(at, " > ");
	at = ipv6 ? put_ipv6(at, ip->destination) : put_ipv4(at, ip->destination);
	if (ports)
		at = put_field(at, ".", upper->destination_port);
	at = put(at, ": ");
	if (upper && upper->transport) {
		at = print_transport(at, view);
	} else {
		const struct fastpkt_decoded *known = upper ? upper : ip;
		const char *name = print_protocol_name(known->protocol);

		at = name ? put(at, name) : put_field(at, "protocol ", known->protocol);
		at = put_field(at, ", length ", upper ? upper->payload_len : ip->fragment_len);
	}
	if (ip->ip_header_len > (ipv6 ? 2 : 1) * sizeof(struct iphdr))
		at = put_ip_options(at, ip);
	return ip->fragment ? put_fragment(at, view) : at;
}

static char *put_arp(char *at, const struct fastpkt_decoded *arp)
{
	if (arp->source && arp->arp_operation == ARPOP_REQUEST) {
		at = put_ipv4(put(at, " ARP, Request who-has "), arp->destination);
		return put_ipv4(put(at, " tell "), arp->source);
	}
	if (arp->source && arp->source_mac && arp->arp_operation == ARPOP_REPLY) {
		at = put_ipv4(put(at, " ARP, Reply "), arp->source);
		return put_mac(put(at, " is-at "), arp->source_mac);
	}
	return put_field(at, " ARP, operation ", arp->arp_operation);
}

static char *put_link(char *at, const struct view *view)
{
	const struct fastpkt_decoded *link = view->outer;

	if (view->unsupported) {
		const char *name = fastpkt_link_type_name(view->packet->link_type);

		at = put_field(at, " unsupported link type ", view->packet->link_type);
		if (name)
			at = put(put(put(at, " ("), name), ")");
		return put_field(at, ", length ", view->packet->len);
	}
	if (link->source_mac)
		at = put_mac(put(at, " "), link->source_mac);
	if (link->destination_mac)
		at = put_mac(put(at, " > "), link->destination_mac);
	if (link->source_mac)
		at = put(at, ",");
	if (link->ether_type)
		at = put(put_hex(put(at, " ethertype 0x"), link->ether_type, 4), ",");
	else if (link->destination_mac)
		at = put(at, " 802.3,");
	return put_field(at, " length ", view->packet->len);
}

static char *put_remarks(char *at, const struct view *view)
{
	if (view->ip_sum == FASTPKT_SUM_BAD)
		at = put(at, " [bad ipv4 checksum]");
	if (view->transport_sum == FASTPKT_SUM_BAD) {
		at = put(put(at, " [bad "), fastpkt_layer_name(view->upper->transport_layer));
		at = put(at, " checksum]");
	} else if (view->transport_sum == FASTPKT_SUM_OFFLOADED) {
		at = put(at, " [checksum offloaded]");
	}
	if (view->malformed) {
		at = put(put(at, " [malformed "), view->malformed);
		at = put(put(put(at, ": "), view->problem), "]");
	}
	if (view->cut) {
		at = put_field(put(put(at, " [cut in "), view->cut), ": ", view->packet->caplen);
		at = put(put_field(at, " of ", view->packet->len), " bytes]");
	}
	return at;
}

char *print_text(char *at, const struct view *view)
{
	const struct fastpkt_decoded *outer = view->outer;
	uint32_t link_type = view->packet->link_type;

	if (outer->direction &&
	    (link_type == FASTPKT_LINK_LINUX_SLL || link_type == FASTPKT_LINK_LINUX_SLL2))
		at = outer->direction == FASTPKT_DIRECTION_OUT ? put(at, " Out") : put(at, " In ");
	for (unsigned int i = 0; i < outer->vlan_count; i++)
		at = put(put_field(at, " vlan ", FASTPKT_VLAN_ID(outer->vlans[i])), ",");
	if (!outer->network)
		at = put_link(at, view);
	else if (outer->network_layer == FASTPKT_LAYER_ARP)
		at = put_arp(at, outer);
	else
		at = put_ip(at, view);
	return put_remarks(at, view);
}
