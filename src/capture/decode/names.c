/* SPDX-License-Identifier: MIT */
/* The names of layers, tunnels and link types. */
#include "base/base.h"

#include <fastpkt/decode.h>
#include <limits.h>
#include <pcap/pcap.h>

const char *fastpkt_layer_name(unsigned int layer)
{
	static const char *const names[] = {
		[FASTPKT_LAYER_LINK] = "link",	   [FASTPKT_LAYER_VLAN] = "vlan",
		[FASTPKT_LAYER_ARP] = "arp",	   [FASTPKT_LAYER_IPV4] = "ipv4",
		[FASTPKT_LAYER_IPV6] = "ipv6",	   [FASTPKT_LAYER_TCP] = "tcp",
		[FASTPKT_LAYER_UDP] = "udp",	   [FASTPKT_LAYER_ICMP] = "icmp",
		[FASTPKT_LAYER_ICMPV6] = "icmpv6", [FASTPKT_LAYER_DNS] = "dns",
	};

	return layer < ARRAY_SIZE(names) ? names[layer] : NULL;
}

const char *fastpkt_tunnel_type_name(unsigned int type)
{
	static const char *const names[] = {
		[FASTPKT_TUNNEL_TYPE_VXLAN] = "vxlan", [FASTPKT_TUNNEL_TYPE_GENEVE] = "geneve",
		[FASTPKT_TUNNEL_TYPE_GRE] = "gre",     [FASTPKT_TUNNEL_TYPE_ERSPAN] = "erspan",
		[FASTPKT_TUNNEL_TYPE_IPIP] = "ipip",   [FASTPKT_TUNNEL_TYPE_GTPU] = "gtpu",
		[FASTPKT_TUNNEL_TYPE_MPLS] = "mpls",   [FASTPKT_TUNNEL_TYPE_PPPOE] = "pppoe",
	};

	return type < ARRAY_SIZE(names) ? names[type] : NULL;
}

const char *fastpkt_link_type_name(uint32_t link_type)
{
	/* libpcap names DLT_ values, which on Linux are the files' numbers but for a few. */
	if (link_type == FASTPKT_LINK_RAW)
		return "RAW";
	return link_type <= INT_MAX ? pcap_datalink_val_to_name((int)link_type) : NULL;
}
