/* SPDX-License-Identifier: MIT */
/* What the printers from the link layer up to TCP and UDP share. */
#pragma once

#include "print/protocols.h"

/* The layout of the Linux cooked header, version 2. */
enum {
	SLL2_PROTOCOL = 0,
	SLL2_INTERFACE = 4,
	SLL2_PACKET_TYPE = 10,
	SLL2_ADDRESS_LEN = 11,
	SLL2_ADDRESS = 12,
	SLL2_LEN = 20,
};

/* Prints a whole captured packet, and sets link_header_len. */
void print_link(struct printing *printing, uint32_t link_type, struct span frame);

print_fn print_cooked, print_cooked2;
print_fn print_ppp_link, print_directed_ppp_link, print_serial_ppp_link, print_pppoe_link;
print_fn print_arp, print_pppoe, print_ppp, print_mpls;
print_fn print_tcp, print_udp, print_esp, print_ah;

/* The MAC addresses are NULL under a link layer without them. Returns the headers' length. */
uint32_t print_llc(struct printing *printing, struct span packet, const uint8_t *source,
		   const uint8_t *destination);

/* Writes "vlan 5, p 0, ". */
void print_vlan_tag(struct line *line, uint16_t tag);

/* Writes "ethertype IPv4 (0x0800)", or the name alone with -q. */
void print_ether_type(struct printing *printing, uint16_t type);

/* Follows a link header that was written for lack of a printer, and ends in the length. */
void print_unknown_ether_payload(struct printing *printing, uint16_t type, struct span payload);

/* Writes "SOURCE > DESTINATION: ". */
void print_ip_addresses(struct printing *printing);

/* The same with the ports, which stand alone if the addresses have been written already. */
void print_ports(struct printing *printing, struct span segment);

/* Prints what follows the IP header and any IPv6 extension headers. */
void print_ip_payload(struct printing *printing, uint8_t protocol, struct span payload);

/* Returns false if the capture ends within an option. */
bool print_ipv4_options(struct printing *printing, struct span options);

/* Returns false if the text has ended. */
bool print_tcp_options(struct printing *printing, struct span options, uint32_t sack_base);

/* The value is whole and not empty. Returns false if it is malformed. */
bool print_mptcp_option(struct line *line, struct span value);

/* The last address of a source route, or else the given destination. */
const uint8_t *ipv4_final_destination(struct span options, const uint8_t *destination);

/* Prints the extension headers and the payload. The packet is all that follows the fixed header. */
void print_ipv6_chain(struct printing *printing, uint8_t next, struct span packet,
		      uint32_t stated_len);

/* Each gives NULL for a number without a name. */
const char *ether_type_name(uint16_t type);
const char *ip_protocol_name(uint8_t protocol);

const char *cooked_packet_type(uint16_t type);

static inline const char *name_or(const char *name, const char *otherwise)
{
	return name ? name : otherwise;
}

/* As print_cut(), but enclosing printers go on. tcpdump's -x shows which of the two it chose. */
static inline void print_short(struct printing *printing, const char *name)
{
	print_cut(printing, name);
	printing->is_cut = false;
}

static inline bool verifies_checksums(const struct printing *printing)
{
	return printing->options->verbosity && !printing->options->skip_checksums &&
	       !printing->ip.is_fragment;
}

/* With --reassemble, the last fragment of the outermost datagram stands for all of it. */
static inline struct span reassembled_or(const struct printing *printing, struct span packet)
{
	return printing->datagram.data && !printing->ip.version ? printing->datagram : packet;
}
