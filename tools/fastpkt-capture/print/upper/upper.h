/* SPDX-License-Identifier: MIT */
/*
 * The printers that ports lead to, and the pieces of text that the printers above IP share.
 *
 * In this folder, a function that prints and returns a bool returns false if the captured bytes
 * ran out. The protocol's print_fn then ends the line with print_cut() or print_short().
 */
#pragma once

#include "print/lower/lower.h"

#define IPV4_LEN 4
#define IPV6_LEN 16
#define MAC_LEN 6

/* Over UDP they follow "SOURCE > DESTINATION: ". Over TCP they follow the segment's length. */
print_fn print_dns_over_udp, print_mdns, print_dns_over_tcp, print_http, print_dhcp, print_ntp,
	print_vxlan, print_geneve;

/* A table of these ends with an empty entry. */
struct flag_name {
	uint32_t mask;
	const char *name;
};

/* Writes the names of the flags that are set, or "none". */
void line_flags(struct line *line, const struct flag_name *names, uint32_t flags,
		const char *separator);

/* Writes the name. If that is NULL, it writes the prefix and the number. */
void line_name(struct line *line, const char *name, const char *prefix, uint32_t number);

void line_signed(struct line *line, int32_t number);

/* Writes two hex digits for each captured byte, with the separator between the bytes. */
void line_hex_span(struct line *line, struct span bytes, const char *separator);

/* Writes the captured bytes in rows of 16. Each row starts with `indent` and its offset. */
void line_hex_rows(struct line *line, const char *indent, struct span bytes);

void line_quoted(struct line *line, struct span text);

/* Names the protocol of a port that was not reached, with a space before it. */
void line_transport_name(struct line *line, uint8_t protocol);

/* Writes a tunnel's ", proto IPv4 (0x0800)", for -e. */
void line_carried_type(struct line *line, uint16_t type);

static inline void line_hex_field(struct line *line, const char *label, uint32_t number,
				  unsigned int min_digits)
{
	line_text(line, label);
	line_hex(line, number, min_digits);
}

/* Which of the two tcpdump uses shows only in where -x, -X and -A begin. */
static inline void print_cut_or_short(struct printing *printing, const char *name, bool is_short)
{
	print_cut(printing, name);
	printing->is_cut = !is_short;
}

static inline struct span span_part(struct span span, uint32_t at, uint32_t len)
{
	return span_first(span_after(span, at), len);
}
