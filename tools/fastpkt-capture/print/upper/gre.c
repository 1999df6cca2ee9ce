/* SPDX-License-Identifier: MIT */
/* GRE: version 0 (RFC 1701, RFC 2890), and version 1, which PPTP uses (RFC 2637). */
#include "upper.h"

#include <linux/if_ether.h>

#define HEADER_LEN 4
#define ROUTE_HEADER_LEN 4
#define FAMILY_AUTONOMOUS_SYSTEMS 0xfffe
#define TYPE_PPP 0x880b

enum {
	HAS_CHECKSUM = 0x8000,
	HAS_ROUTING = 0x4000,
	HAS_KEY = 0x2000,
	HAS_SEQUENCE = 0x1000,
	STRICT_ROUTE = 0x800,
	HAS_ACK = 0x80,
	VERSION = 7,
};

static bool take_number(struct line *line, const char *label, struct span *rest)
{
	if (!span_has(*rest, 0, 4))
		return false;
	line_field(line, label, span_u32(*rest, 0));
	*rest = span_after(*rest, 4);
	return true;
}

static bool take_hex(struct line *line, const char *label, struct span *rest, uint32_t len)
{
	if (!span_has(*rest, 0, len))
		return false;
	if (label)
		line_hex_field(line, label, len == 2 ? span_u16(*rest, 0) : span_u32(*rest, 0), 1);
	*rest = span_after(*rest, len);
	return true;
}

/* A star marks the hop that comes next. */
static void print_route(struct line *line, uint16_t family, uint8_t next, struct span hops)
{
	uint32_t size = family == ETH_P_IP ? IPV4_LEN : 2;

	if (family != ETH_P_IP && family != FAMILY_AUTONOMOUS_SYSTEMS) {
		line_format(line, ", (rtaf=0x%x)", family);
		return;
	}
	line_text(line, family == ETH_P_IP ? ", (rtaf=ip" : ", (rtaf=asn");
	if (next % size) {
		line_field(line, ", badoffset=", next);
	} else if (hops.len % size) {
		line_field(line, ", badlength=", hops.len);
	} else if (next >= hops.len) {
		line_format(line, ", badoff/len=%u/%u", next, hops.len);
	} else {
		for (uint32_t at = 0; span_has(hops, at, size); at += size) {
			line_text(line, at == next ? " *" : " ");
			if (family == ETH_P_IP)
				line_ipv4(line, hops.data + at);
			else
				line_hex(line, span_u16(hops, at), 1);
		}
	}
	line_text(line, ")");
}

static bool take_routes(struct line *line, struct span *rest)
{
	while (span_has(*rest, 0, ROUTE_HEADER_LEN)) {
		struct span hops = span_part(*rest, ROUTE_HEADER_LEN, rest->data[3]);
		uint16_t family = span_u16(*rest, 0);
		uint8_t next = rest->data[2];

		*rest = span_after(*rest, ROUTE_HEADER_LEN + hops.len);
		if (!family && !hops.len)
			return true;
		print_route(line, family, next, hops);
	}
	return false;
}

static bool take_v0_fields(struct line *line, uint16_t flags, struct span *rest, bool is_verbose)
{
	if ((flags & (HAS_CHECKSUM | HAS_ROUTING)) &&
	    !(take_hex(line, is_verbose ? ", sum 0x" : NULL, rest, 2) &&
	      take_hex(line, ", off 0x", rest, 2)))
		return false;
	if ((flags & HAS_KEY) && !take_hex(line, ", key=0x", rest, 4))
		return false;
	if ((flags & HAS_SEQUENCE) && !take_number(line, ", seq ", rest))
		return false;
	return !(flags & HAS_ROUTING) || take_routes(line, rest);
}

static bool take_v1_fields(struct line *line, uint16_t flags, struct span *rest)
{
	if (flags & HAS_KEY) {
		if (!span_has(*rest, 0, 4))
			return false;
		line_field(line, ", call ", span_u16(*rest, 2));
		*rest = span_after(*rest, 4);
	}
	if ((flags & HAS_SEQUENCE) && !take_number(line, ", seq ", rest))
		return false;
	if ((flags & HAS_ACK) && !take_number(line, ", ack ", rest))
		return false;
	if (!(flags & HAS_SEQUENCE))
		line_text(line, ", no-payload");
	return true;
}

static print_fn *printer_of_payload(uint16_t flags, uint16_t type)
{
	if (flags & VERSION)
		return type == TYPE_PPP ? print_ppp : NULL;
	if (type == ETH_P_TEB)
		return print_ethernet;
	if (type == ETH_P_IP || type == ETH_P_IPV6 || type == ETH_P_MPLS_UC)
		return printer_of_ether_type(type);
	return NULL;
}

static bool print_known_version(struct printing *printing, struct span packet)
{
	static const struct flag_name names[] = {
		{ HAS_CHECKSUM, "checksum present" },
		{ HAS_ROUTING, "routing present" },
		{ HAS_KEY, "key present" },
		{ HAS_SEQUENCE, "sequence# present" },
		{ STRICT_ROUTE, "source routing present" },
		{ HAS_ACK, "ack present" },
		{ 0 },
	};
	uint16_t flags = span_u16(packet, 0), type = span_u16(packet, 2);
	print_fn *print = printer_of_payload(flags, type);
	struct span rest = span_after(packet, HEADER_LEN);
	bool is_verbose = printing->options->verbosity;
	struct line *line = &printing->line;

	if (is_verbose) {
		line_text(line, ", Flags [");
		line_flags(line, names, flags, ", ");
		line_text(line, "]");
	}
	if (!span_has(packet, 0, HEADER_LEN) ||
	    !(flags & VERSION ? take_v1_fields(line, flags, &rest)
			      : take_v0_fields(line, flags, &rest, is_verbose)))
		return false;
	if (printing->options->link_header)
		line_carried_type(line, type);
	line_field(line, ", length ", packet.len);
	if ((flags & VERSION) && !(flags & HAS_SEQUENCE))
		return true;
	line_text(line, is_verbose ? "\n\t" : ": ");
	if (print)
		print(printing, rest);
	else
		line_hex_field(line, "gre-proto-0x", type, 1);
	return true;
}

void print_gre(struct printing *printing, struct span packet)
{
	uint32_t version = span_u16(packet, 0) & VERSION;

	if (!span_has(packet, 0, 2)) {
		print_short(printing, "gre");
		return;
	}
	line_field(&printing->line, "GREv", version);
	if (version > 1)
		line_text(&printing->line, " ERROR: unknown-version");
	else if (!print_known_version(printing, packet))
		print_short(printing, "gre");
}
