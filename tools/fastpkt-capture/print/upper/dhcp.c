/* SPDX-License-Identifier: MIT */
/* The fixed part of BOOTP and DHCP (RFC 2131). */
#include "dhcp.h"

#define MAGIC_COOKIE 0x63825363
#define HARDWARE_ETHERNET 1
#define FLAG_BROADCAST 0x8000

enum {
	REQUEST = 1,
	REPLY = 2
};
enum {
	AT_HOPS = 3,
	AT_TRANSACTION = 4,
	AT_SECONDS = 8,
	AT_FLAGS = 10,
	AT_ADDRESSES = 12,
	AT_CLIENT = 28,
	AT_SERVER_NAME = 44,
	AT_FILE = 108,
	AT_COOKIE = 236,
	AT_OPTIONS = 240,
};

static bool is_ethernet(struct span packet)
{
	return span_u8(packet, 1) == HARDWARE_ETHERNET && span_u8(packet, 2) == MAC_LEN;
}

static bool print_client(struct line *line, const char *label, struct span packet)
{
	if (!is_ethernet(packet))
		return true;
	if (!span_has(packet, AT_CLIENT, MAC_LEN))
		return false;
	line_text(line, label);
	line_mac(line, packet.data + AT_CLIENT);
	return true;
}

static bool print_summary(struct line *line, struct span packet)
{
	uint8_t operation = span_u8(packet, 0);

	if (!packet.captured)
		return false;
	if (operation == REQUEST) {
		line_text(line, "BOOTP/DHCP, Request");
	} else if (operation == REPLY) {
		line_text(line, "BOOTP/DHCP, Reply");
	} else {
		line_hex_field(line, "BOOTP/DHCP, unknown (0x", operation, 2);
		line_text(line, ")");
	}
	if (!span_has(packet, 1, 2) ||
	    (operation == REQUEST && !print_client(line, " from ", packet)))
		return false;
	line_field(line, ", length ", packet.len);
	return true;
}

static bool print_numbers(struct line *line, struct span packet, uint32_t verbosity)
{
	uint16_t flags = span_u16(packet, AT_FLAGS);

	if (!span_has(packet, 0, AT_FLAGS))
		return false;
	if (packet.data[1] != HARDWARE_ETHERNET)
		line_field(line, ", htype ", packet.data[1]);
	if (!is_ethernet(packet))
		line_field(line, ", hlen ", packet.data[2]);
	if (packet.data[AT_HOPS])
		line_field(line, ", hops ", packet.data[AT_HOPS]);
	if (span_u32(packet, AT_TRANSACTION))
		line_hex_field(line, ", xid 0x", span_u32(packet, AT_TRANSACTION), 1);
	if (span_u16(packet, AT_SECONDS))
		line_field(line, ", secs ", span_u16(packet, AT_SECONDS));
	if (!span_has(packet, AT_FLAGS, 2))
		return false;
	line_text(line, flags & FLAG_BROADCAST ? ", Flags [Broadcast]" : ", Flags [none]");
	if (verbosity > 1) {
		line_hex_field(line, " (0x", flags, 4);
		line_text(line, ")");
	}
	return true;
}

static bool print_addresses(struct line *line, struct span packet)
{
	static const char *const labels[] = { "\n\t  Client-IP ", "\n\t  Your-IP ",
					      "\n\t  Server-IP ", "\n\t  Gateway-IP " };

	for (uint32_t i = 0, at = AT_ADDRESSES; at < AT_CLIENT; i++, at += IPV4_LEN) {
		if (!span_has(packet, at, IPV4_LEN))
			return false;
		if (span_u32(packet, at)) {
			line_text(line, labels[i]);
			line_ipv4(line, packet.data + at);
		}
	}
	return print_client(line, "\n\t  Client-Ethernet-Address ", packet);
}

/* A string that fills its field has no terminator, and counts as cut off. */
static bool print_string(struct line *line, const char *label, struct span field)
{
	uint32_t len = (uint32_t)strnlen((const char *)field.data, field.captured);

	if (len) {
		line_text(line, label);
		line_quoted(line, span_first(field, len));
	}
	return len < field.captured;
}

static bool print_details(struct line *line, struct span packet, uint32_t verbosity)
{
	uint32_t cookie = span_u32(packet, AT_COOKIE);

	if (!print_numbers(line, packet, verbosity) || !print_addresses(line, packet) ||
	    !print_string(line, "\n\t  sname ",
			  span_part(packet, AT_SERVER_NAME, AT_FILE - AT_SERVER_NAME)) ||
	    !print_string(line, "\n\t  file ", span_part(packet, AT_FILE, AT_COOKIE - AT_FILE)) ||
	    !span_has(packet, AT_COOKIE, 4))
		return false;
	if (cookie != MAGIC_COOKIE) {
		if (cookie)
			line_hex_field(line, "\n\t  Vendor-#0x", cookie, 1);
		return true;
	}
	line_text(line, "\n\t  Vendor-rfc1048 Extensions\n\t    Magic Cookie 0x63825363");
	return print_dhcp_options(line, span_after(packet, AT_OPTIONS), verbosity > 2);
}

void print_dhcp(struct printing *printing, struct span packet)
{
	uint32_t verbosity = printing->options->verbosity;

	if (!print_summary(&printing->line, packet) ||
	    (verbosity && !print_details(&printing->line, packet, verbosity)))
		print_cut_or_short(printing, "bootp", packet.captured > AT_FILE);
}
