/* SPDX-License-Identifier: MIT */
/* What every protocol's printer gets, and the tables through which one printer finds the next. */
#pragma once

#include "line.h"
#include "print_options.h"
#include "span.h"

/* Tunnels and ICMP errors may be nested this deep. */
#define MAX_NESTING 16

/* The innermost IP header so far. A printer that enters another packet restores it afterwards. */
struct ip_context {
	const uint8_t *source;
	const uint8_t *destination;
	const uint8_t *final_destination; /* for checksums: a routing header may name another */
	uint8_t version;
	uint8_t hop_limit;
	/* TCP or UDP follows this header directly, and writes the addresses with its ports. */
	bool awaits_ports;
	bool is_fragment; /* The rest of the datagram is in other packets. */
};

struct printing {
	struct line line;
	const struct print_options *options;
	struct ip_context ip;
	uint16_t source_port;
	uint16_t destination_port;
	bool over_tcp;
	unsigned int nesting;
	struct connections *connections; /* NULL if TCP's sequence numbers are absolute */
	uint32_t link_header_len;	 /* what -x, -X and -A leave out */
	/* With --reassemble: the datagram that this fragment completes, or that it waits for one.
	 */
	struct span datagram;
	bool is_held;
	/* Once this is set, the line has its closing remark, and enclosing printers add nothing. */
	bool is_cut;
};

/* Appends the text for a protocol's header and for all that it carries. */
typedef void print_fn(struct printing *printing, struct span packet);

/* Each gives NULL if no printer knows the number. They are in lower/tables.c. */
print_fn *printer_of_ether_type(uint16_t type);
print_fn *printer_of_ip_protocol(uint8_t protocol);

/* These are in upper/ports.c. */
print_fn *printer_of_udp_ports(uint16_t source, uint16_t destination);
print_fn *printer_of_tcp_ports(uint16_t source, uint16_t destination);

/* In lower/. Each counts the nesting, and restores the IP context. */
print_fn print_ethernet, print_ipv4, print_ipv6;

/* In upper/. The IP printer has written "SOURCE > DESTINATION: " before it calls them. */
print_fn print_icmp, print_icmpv6, print_gre;

/*
 * Both give 0 if the checksum within the bytes is right. The bytes must be captured whole. The
 * second includes the pseudo-header of the current IP context.
 */
uint16_t checksum_error(struct span bytes);
uint16_t transport_checksum_error(const struct printing *printing, uint8_t protocol,
				  struct span segment);

/* What a checksum field should hold, given what it holds and the error. */
uint16_t corrected_checksum(uint16_t stored, uint16_t error);

/* Returns false, and ends the text, at MAX_NESTING. Otherwise decrement nesting afterwards. */
bool enter_nested(struct printing *printing);

/* Ends the text with " [|NAME]", because the capture ends within that protocol's header. */
static inline void print_cut(struct printing *printing, const char *name)
{
	line_text(&printing->line, " [|");
	line_text(&printing->line, name);
	line_text(&printing->line, "]");
	printing->is_cut = true;
}
