/* SPDX-License-Identifier: MIT */
/* The names and the printers of EtherTypes and IP protocols. */
#include "lower.h"

#include <net/ethernet.h>
#include <netinet/in.h>

struct protocol {
	const char *name;
	print_fn *print;
};

/* The search is linear, so the common types come first. */
static const struct {
	uint16_t type;
	struct protocol protocol;
} ether_types[] = {
	{ ETH_P_IP, { "IPv4", print_ipv4 } },
	{ ETH_P_IPV6, { "IPv6", print_ipv6 } },
	{ ETH_P_8021Q, { "802.1Q", NULL } },
	{ ETH_P_ARP, { "ARP", print_arp } },
	{ ETH_P_8021AD, { "802.1Q-QinQ", NULL } },
	{ ETH_P_QINQ1, { "802.1Q-9100", NULL } },
	{ ETH_P_QINQ2, { "802.1Q-9200", NULL } },
	{ ETH_P_RARP, { "Reverse ARP", print_arp } },
	{ ETH_P_MPLS_UC, { "MPLS unicast", print_mpls } },
	{ ETH_P_MPLS_MC, { "MPLS multicast", print_mpls } },
	{ ETH_P_PPP_SES, { "PPPoE S", print_pppoe } },
	{ ETH_P_PPP_DISC, { "PPPoE D", NULL } },
	{ 0x0600, { "NS", NULL } },
	{ 0x1000, { "Trail", NULL } },
	{ 0x6001, { "MOP DL", NULL } },
	{ 0x6002, { "MOP RC", NULL } },
	{ 0x6003, { "DN", NULL } },
	{ 0x6004, { "LAT", NULL } },
	{ 0x6007, { "SCA", NULL } },
	{ 0x6558, { "TEB", NULL } },
	{ 0x809b, { "Appletalk", NULL } },
	{ 0x80f3, { "Appletalk ARP", NULL } },
	{ 0x8137, { "IPX", NULL } },
	{ 0x8808, { "MPCP", NULL } },
	{ 0x8809, { "Slow Protocols", NULL } },
	{ 0x880b, { "PPP", NULL } },
	{ 0x886f, { "MS NLB heartbeat", NULL } },
	{ 0x888e, { "EAPOL", NULL } },
	{ 0x8899, { "Realtek protocols", NULL } },
	{ 0x88a2, { "AoE", NULL } },
	{ 0x88ca, { "TIPC", NULL } },
	{ 0x88cc, { "LLDP", NULL } },
	{ 0x88e5, { "802.1AE MACsec", NULL } },
	{ 0x88f7, { "PTP", NULL } },
	{ 0x8902, { "CFM", NULL } },
	{ 0x893a, { "IEEE1905.1", NULL } },
	{ 0x8947, { "GeoNet", NULL } },
	{ 0x894f, { "NSH", NULL } },
	{ 0x9000, { "Loopback", NULL } },
	{ 0xfefe, { "OSI", NULL } },
};

static const struct protocol ip_protocols[UINT8_MAX + 1] = {
	[IPPROTO_HOPOPTS] = { "Options", NULL },
	[IPPROTO_ICMP] = { "ICMP", print_icmp },
	[IPPROTO_IGMP] = { "IGMP", NULL },
	[IPPROTO_IPIP] = { "IPIP", print_ipv4 },
	[IPPROTO_TCP] = { "TCP", print_tcp },
	[IPPROTO_EGP] = { "EGP", NULL },
	[9] = { "IGRP", NULL },
	[IPPROTO_UDP] = { "UDP", print_udp },
	[IPPROTO_DCCP] = { "DCCP", NULL },
	[IPPROTO_IPV6] = { "IPv6", print_ipv6 },
	[IPPROTO_ROUTING] = { "Routing", NULL },
	[IPPROTO_FRAGMENT] = { "Fragment", NULL },
	[IPPROTO_RSVP] = { "RSVP", NULL },
	[IPPROTO_GRE] = { "GRE", print_gre },
	[IPPROTO_ESP] = { "ESP", print_esp },
	[IPPROTO_AH] = { "AH", print_ah },
	[55] = { "Mobile IP", NULL },
	[IPPROTO_ICMPV6] = { "ICMPv6", print_icmpv6 },
	[62] = { "Mobile IP (old)", NULL },
	[88] = { "EIGRP", NULL },
	[89] = { "OSPF", NULL },
	[IPPROTO_PIM] = { "PIM", NULL },
	[IPPROTO_COMP] = { "Compressed IP", NULL },
	[112] = { "VRRP", NULL },
	[113] = { "PGM", NULL },
	[IPPROTO_SCTP] = { "SCTP", NULL },
	[IPPROTO_MH] = { "Mobility", NULL },
	[143] = { "Ethernet", print_ethernet },
};

static struct protocol find_ether_type(uint16_t type)
{
	for (size_t i = 0; i < sizeof(ether_types) / sizeof(ether_types[0]); i++)
		if (ether_types[i].type == type)
			return ether_types[i].protocol;
	return (struct protocol){ 0 };
}

print_fn *printer_of_ether_type(uint16_t type)
{
	return find_ether_type(type).print;
}

const char *ether_type_name(uint16_t type)
{
	return find_ether_type(type).name;
}

print_fn *printer_of_ip_protocol(uint8_t protocol)
{
	return ip_protocols[protocol].print;
}

const char *ip_protocol_name(uint8_t protocol)
{
	return ip_protocols[protocol].name;
}

bool enter_nested(struct printing *printing)
{
	if (printing->nesting < MAX_NESTING) {
		printing->nesting++;
		return true;
	}
	line_text(&printing->line, " [nested too deeply]");
	printing->is_cut = true;
	return false;
}
