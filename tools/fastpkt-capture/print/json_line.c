/* SPDX-License-Identifier: MIT */
#include "json_line.h"

#define NS_PER_SECOND 1000000000U
#define NANOSECOND_DIGITS 9

void line_json_string(struct line *line, const char *text)
{
	line_text(line, "\"");
	for (; *text; text++) {
		char *at = line_reserve(line);

		if (*text == '"' || *text == '\\')
			*at++ = '\\';
		*at++ = *text >= ' ' && *text <= '~' ? *text : '?';
		line->at = at;
	}
	line_text(line, "\"");
}

void line_json_time(struct line *line, uint64_t time_ns)
{
	uint64_t second = time_ns / NS_PER_SECOND;

	line_text(line, "\"");
	if (second <= UINT32_MAX)
		line_number(line, (uint32_t)second);
	else
		line_format(line, "%llu", (unsigned long long)second);
	line_text(line, ".");
	line_digits(line, (uint32_t)(time_ns % NS_PER_SECOND), NANOSECOND_DIGITS);
	line_text(line, "\"");
}

void line_json_address(struct line *line, const uint8_t *address, bool is_ipv6)
{
	line_text(line, "\"");
	if (is_ipv6)
		line_ipv6(line, address);
	else
		line_ipv4(line, address);
	line_text(line, "\"");
}

void line_json_tcp_flags(struct line *line, uint16_t flags)
{
	/* tcpdump's letters, from the lowest bit up. */
	static const char letters[] = "FSRP.UEWe";
	unsigned int left = flags & ((1U << (sizeof(letters) - 1)) - 1);
	char *at = put(line_reserve(line), KEY("tcp_flags") "\"");

	if (!left)
		at = put(at, "none");
	for (; left; left &= left - 1)
		*at++ = letters[__builtin_ctz(left)];
	line->at = put(at, "\"");
}

const char *json_protocol_name(uint8_t protocol)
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
