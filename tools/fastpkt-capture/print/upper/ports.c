/* SPDX-License-Identifier: MIT */
/* Which protocol a pair of ports stands for. Either port may be the well-known one. */
#include "upper.h"

enum {
	PORT_SSH = 22,
	PORT_DNS = 53,
	PORT_DHCP_SERVER = 67,
	PORT_DHCP_CLIENT = 68,
	PORT_HTTP = 80,
	PORT_NTP = 123,
	PORT_VXLAN = 4789,
	PORT_MDNS = 5353,
	PORT_GENEVE = 6081,
	PORT_HTTP_ALTERNATE = 8080,
};

/* A protocol that tcpdump takes apart, and that is only named here. */
struct service {
	uint16_t first_port;
	uint16_t last_port;
	const char *name;
};

/* Both tables are sorted by port, and end with an entry that has no name. */
/* clang-format off */
static const struct service udp_services[] = {
	{ 69, 69, "TFTP" }, { 88, 88, "Kerberos" }, { 161, 162, "SNMP" }, { 319, 320, "PTP" },
	{ 496, 496, "Auto-RP" }, { 500, 500, "ISAKMP" }, { 514, 514, "SYSLOG" },
	{ 520, 520, "RIP" }, { 521, 521, "RIPng" }, { 525, 525, "TSP" }, { 546, 547, "DHCPv6" },
	{ 646, 646, "LDP" }, { 654, 654, "AODV" }, { 698, 698, "OLSR" }, { 701, 701, "LMP" },
	{ 750, 750, "Kerberos" }, { 921, 921, "lwres" }, { 1589, 1589, "VQP" },
	{ 1645, 1646, "RADIUS" }, { 1700, 1700, "RADIUS" }, { 1701, 1701, "L2TP" },
	{ 1812, 1813, "RADIUS" }, { 1985, 1985, "HSRP" }, { 2049, 2049, "NFS" },
	{ 2103, 2104, "Zephyr" }, { 3503, 3503, "LSP-PING" }, { 3784, 3785, "BFD" },
	{ 3799, 3799, "RADIUS" }, { 4342, 4342, "LISP" }, { 4500, 4500, "UDP-encap" },
	{ 4784, 4784, "BFD" }, { 4790, 4790, "VXLAN-GPE" }, { 5060, 5060, "SIP" },
	{ 5359, 5359, "AHCP" }, { 6343, 6343, "sFlow" }, { 6635, 6635, "MPLS" },
	{ 6696, 6697, "Babel" }, { 6784, 6784, "BFD" }, { 7000, 7009, "Rx" },
	{ 8231, 8231, "HNCP" }, { 8472, 8472, "OTV" }, { 12222, 12223, "LWAPP" },
	{ 17754, 17754, "ZEP" }, { 30490, 30490, "SOMEIP" }, { 0, UINT16_MAX, NULL },
};

static const struct service tcp_services[] = {
	{ 21, 21, "FTP" }, { 25, 25, "SMTP" }, { 43, 43, "WHOIS" }, { 179, 179, "BGP" },
	{ 323, 323, "RPKI-RTR" }, { 554, 554, "RTSP" }, { 639, 639, "MSDP" }, { 646, 646, "LDP" },
	{ 1723, 1723, "PPTP" }, { 6379, 6379, "RESP" }, { 6633, 6633, "OpenFlow" },
	{ 6653, 6653, "OpenFlow" }, { 8554, 8554, "RTSP" }, { 10288, 10288, "BEEP" },
	{ 0, UINT16_MAX, NULL },
};
/* clang-format on */

/* Linux takes its clients' ports from here upwards, so most ports need no search. */
#define FIRST_EPHEMERAL_PORT 32768

static const char *name_of_port(const struct service *service, uint16_t port)
{
	if (port >= FIRST_EPHEMERAL_PORT)
		return NULL;
	while (service->last_port < port)
		service++;
	return service->first_port <= port ? service->name : NULL;
}

static const char *name_of_ports(const struct service *services, uint16_t one, uint16_t other)
{
	const char *name = name_of_port(services, MIN(one, other));

	return name ? name : name_of_port(services, MAX(one, other));
}

static void print_udp_service(struct printing *printing, struct span packet)
{
	line_text(&printing->line,
		  name_of_ports(udp_services, printing->source_port, printing->destination_port));
	line_field(&printing->line, ", length ", packet.len);
}

static void print_tcp_service(struct printing *printing, struct span packet)
{
	line_text(&printing->line, ": ");
	line_text(&printing->line,
		  name_of_ports(tcp_services, printing->source_port, printing->destination_port));
}

/* Only the first line of a connection is not encrypted. */
static void print_ssh(struct printing *printing, struct span packet)
{
	if (span_has(packet, 0, 4) && !memcmp(packet.data, "SSH-", 4))
		line_text(&printing->line, ": SSH");
}

print_fn *printer_of_udp_ports(uint16_t source, uint16_t destination)
{
	if (source == PORT_DNS || destination == PORT_DNS)
		return print_dns_over_udp;
	if (source == PORT_MDNS || destination == PORT_MDNS)
		return print_mdns;
	if (source == PORT_DHCP_SERVER || destination == PORT_DHCP_SERVER ||
	    source == PORT_DHCP_CLIENT || destination == PORT_DHCP_CLIENT)
		return print_dhcp;
	if (source == PORT_NTP || destination == PORT_NTP)
		return print_ntp;
	if (source == PORT_VXLAN || destination == PORT_VXLAN)
		return print_vxlan;
	if (source == PORT_GENEVE || destination == PORT_GENEVE)
		return print_geneve;
	return name_of_ports(udp_services, source, destination) ? print_udp_service : NULL;
}

print_fn *printer_of_tcp_ports(uint16_t source, uint16_t destination)
{
	if (source == PORT_HTTP || destination == PORT_HTTP || source == PORT_HTTP_ALTERNATE ||
	    destination == PORT_HTTP_ALTERNATE)
		return print_http;
	if (source == PORT_DNS || destination == PORT_DNS)
		return print_dns_over_tcp;
	if (source == PORT_SSH || destination == PORT_SSH)
		return print_ssh;
	return name_of_ports(tcp_services, source, destination) ? print_tcp_service : NULL;
}
