/* SPDX-License-Identifier: MIT */
/* Neighbour and router discovery (RFC 4861), with its options. */
#include "dns.h"
#include "icmpv6.h"

#include <netinet/icmp6.h>

#define OPTION_UNIT 8
#define ROUTER_ADVERTISEMENT_LEN 16

enum {
	SOURCE_LINK_ADDRESS = 1,
	TARGET_LINK_ADDRESS = 2,
	PREFIX = 3,
	REDIRECTED_HEADER = 4,
	MTU = 5,
	ADVERTISEMENT_INTERVAL = 7,
	HOME_AGENT = 8,
	ROUTE = 24,
	DNS_SERVERS = 25,
	DNS_SEARCH_LIST = 31,
};
enum {
	AT_TARGET = 8,
	AT_DESTINATION = AT_TARGET + IPV6_LEN
};

static const char *preference_name(uint8_t flags)
{
	static const char *const names[] = { "medium", "high", "rsv", "low" };

	return names[flags >> 3 & 3];
}

static void print_lifetime(struct line *line, const char *label, uint32_t seconds)
{
	line_text(line, label);
	if (seconds == UINT32_MAX) {
		line_text(line, "infinity");
		return;
	}
	line_number(line, seconds);
	line_text(line, "s");
}

static bool print_prefix(struct line *line, struct span option)
{
	static const struct flag_name flags[] = {
		{ 0x80, "onlink" }, { 0x40, "auto" }, { 0x20, "router" }, { 0 }
	};

	if (!print_ipv6_field(line, "", option, 16))
		return false;
	line_field(line, "/", option.data[2]);
	if (option.len != 4 * OPTION_UNIT)
		line_text(line, "badlen");
	line_text(line, ", Flags [");
	line_flags(line, flags, option.data[3], ", ");
	print_lifetime(line, "], valid time ", span_u32(option, 4));
	print_lifetime(line, ", pref. time ", span_u32(option, 8));
	return true;
}

static bool print_route(struct line *line, struct span option)
{
	uint8_t prefix[IPV6_LEN] = { 0 };

	if (option.len > OPTION_UNIT + IPV6_LEN)
		return false;
	memcpy(prefix, option.data + OPTION_UNIT, option.len - OPTION_UNIT);
	line_text(line, " ");
	line_ipv6(line, prefix);
	line_field(line, "/", option.data[2]);
	line_text(line, ", pref=");
	line_text(line, preference_name(option.data[3]));
	print_lifetime(line, ", lifetime=", span_u32(option, 4));
	return true;
}

static void print_dns_servers(struct line *line, struct span option)
{
	line_field(line, " lifetime ", span_u32(option, 4));
	line_text(line, "s,");
	for (uint32_t at = OPTION_UNIT; at < option.len; at += IPV6_LEN)
		print_ipv6_field(line, " addr: ", option, at);
}

/* Each name counts as a message of its own, because it must not be compressed (RFC 8106). */
static bool print_search_list(struct line *line, struct span option)
{
	struct dns_message name = { .line = line, .text_limit = SIZE_MAX };
	uint32_t len;

	line_field(line, " lifetime ", span_u32(option, 4));
	line_text(line, "s, domain(s):");
	for (name.bytes = span_after(option, OPTION_UNIT); span_u8(name.bytes, 0);
	     name.bytes = span_after(name.bytes, len)) {
		line_text(line, " ");
		len = print_dns_name(&name, 0);
		if (!len)
			return false;
	}
	return true;
}

/* The option was captured whole, and has at least OPTION_UNIT bytes. */
static bool print_value(struct line *line, struct span option)
{
	switch (option.data[0]) {
	case SOURCE_LINK_ADDRESS:
	case TARGET_LINK_ADDRESS:
		if (option.len == 2 + MAC_LEN)
			line_mac(line, option.data + 2);
		else
			line_hex_span(line, span_after(option, 2), ":");
		return true;
	case PREFIX:
		return print_prefix(line, option);
	case REDIRECTED_HEADER:
		line_hex_rows(line, "\n\t    ", option);
		return true;
	case MTU:
		line_field(line, " ", span_u32(option, 4));
		line_text(line, option.len == OPTION_UNIT ? "" : "bad option length");
		return true;
	case ADVERTISEMENT_INTERVAL:
		line_field(line, " ", span_u32(option, 4));
		line_text(line, "ms");
		return true;
	case HOME_AGENT:
		line_field(line, " preference ", span_u16(option, 4));
		line_field(line, ", lifetime ", span_u16(option, 6));
		return true;
	case ROUTE:
		return print_route(line, option);
	case DNS_SERVERS:
		print_dns_servers(line, option);
		return true;
	case DNS_SEARCH_LIST:
		return print_search_list(line, option);
	default:
		return true;
	}
}

static bool print_options(struct line *line, struct span options, uint32_t verbosity)
{
	static const char *const names[] = {
		[SOURCE_LINK_ADDRESS] = "source link-address",
		[TARGET_LINK_ADDRESS] = "destination link-address",
		[PREFIX] = "prefix info",
		[REDIRECTED_HEADER] = "redirected header",
		[MTU] = "mtu",
		[ADVERTISEMENT_INTERVAL] = "advertisement interval",
		[HOME_AGENT] = "homeagent information",
		[ROUTE] = "route info",
		[DNS_SERVERS] = "rdnss",
		[DNS_SEARCH_LIST] = "dnssl",
	};

	while (verbosity && options.captured) {
		struct span option = span_first(options, span_u8(options, 1) * OPTION_UNIT);
		const char *name = NAME_IN(names, options.data[0]);

		if (!option.len || option.captured < option.len)
			return false;
		line_text(line, "\n\t  ");
		line_text(line, name ? name : "unknown");
		line_field(line, " option (", option.data[0]);
		line_field(line, "), length ", option.len);
		line_field(line, " (", option.data[1]);
		line_text(line, "): ");
		if (!name && verbosity == 1) {
			/* With a single -v, tcpdump stops at the first option that it does not
			 * know. */
			line_hex_rows(line, "\n\t  ", span_after(option, 2));
			break;
		}
		if (!print_value(line, option))
			return false;
		if (verbosity > 1)
			line_hex_rows(line, "\n\t    ", span_after(option, 2));
		options = span_after(options, option.len);
	}
	return true;
}

static bool print_router_advertisement(struct line *line, struct span packet, uint32_t verbosity)
{
	static const struct flag_name flags[] = { { 0x80, "managed" },
						  { 0x40, "other stateful" },
						  { 0x20, "home agent" },
						  { 0x02, "ipv6 only" },
						  { 0 } };

	if (!span_has(packet, 0, ROUTER_ADVERTISEMENT_LEN))
		return false;
	line_field(line, "\n\thop limit ", packet.data[4]);
	line_text(line, ", Flags [");
	line_flags(line, flags, packet.data[5], ", ");
	line_text(line, "], pref ");
	line_text(line, preference_name(packet.data[5]));
	line_field(line, ", router lifetime ", span_u16(packet, 6));
	line_field(line, "s, reachable time ", span_u32(packet, 8));
	line_field(line, "ms, retrans timer ", span_u32(packet, 12));
	line_text(line, "ms");
	return print_options(line, span_after(packet, ROUTER_ADVERTISEMENT_LEN), verbosity);
}

bool print_discovery(struct line *line, struct span packet, uint32_t verbosity)
{
	static const struct flag_name flags[] = {
		{ 0x80, "router" }, { 0x40, "solicited" }, { 0x20, "override" }, { 0 }
	};

	switch (packet.data[0]) {
	case ND_ROUTER_SOLICIT:
		return print_options(line, span_after(packet, ICMPV6_HEADER_LEN), verbosity);
	case ND_ROUTER_ADVERT:
		return !verbosity || print_router_advertisement(line, packet, verbosity);
	case ND_NEIGHBOR_SOLICIT:
		return print_ipv6_field(line, ", who has ", packet, AT_TARGET) &&
		       print_options(line, span_after(packet, AT_TARGET + IPV6_LEN), verbosity);
	case ND_NEIGHBOR_ADVERT:
		if (!print_ipv6_field(line, ", tgt is ", packet, AT_TARGET))
			return false;
		if (verbosity) {
			line_text(line, ", Flags [");
			line_flags(line, flags, packet.data[4], ", ");
			line_text(line, "]");
		}
		return print_options(line, span_after(packet, AT_TARGET + IPV6_LEN), verbosity);
	default:
		return print_ipv6_field(line, ", ", packet, AT_DESTINATION) &&
		       print_ipv6_field(line, " to ", packet, AT_TARGET) &&
		       print_options(line, span_after(packet, AT_DESTINATION + IPV6_LEN),
				     verbosity);
	}
}
