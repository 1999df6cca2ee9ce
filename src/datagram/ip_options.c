/* SPDX-License-Identifier: MIT */
#include "datagram/ip_options.h"
#include "frame/header_walk.h"

enum {
	OPTION_HEADER_LEN = 2, /* the type and the length, in both versions of IP */
	IPV4_ROUTE_POINTER = 2,
	IPV6_OPTION_PAD_BYTE = 0,
	IPV6_OPTION_MUST_BE_KNOWN = 0xc0, /* RFC 8200, section 4.2 */
};

enum drop_reason fastpkt_judge_ipv4_options(const uint8_t *option, const uint8_t *end)
{
	while (option < end && option[0] != IPV4_OPTION_END) {
		if (option[0] == IPV4_OPTION_NOTHING) {
			option++;
			continue;
		}
		if (end - option < OPTION_HEADER_LEN || option[1] < OPTION_HEADER_LEN ||
		    option[1] > end - option)
			return DROP_MALFORMED;
		if ((option[0] == IPV4_OPTION_LOOSE_ROUTE ||
		     option[0] == IPV4_OPTION_STRICT_ROUTE) &&
		    (option[1] <= IPV4_ROUTE_POINTER || option[IPV4_ROUTE_POINTER] <= option[1]))
			return DROP_IP_OPTIONS;
		option += option[1];
	}
	return NOT_DROPPED;
}

static enum drop_reason judge_ipv6_options(const uint8_t *option, const uint8_t *end)
{
	while (option < end) {
		if (option[0] == IPV6_OPTION_PAD_BYTE) {
			option++;
			continue;
		}
		if (end - option < OPTION_HEADER_LEN ||
		    OPTION_HEADER_LEN + option[1] > end - option)
			return DROP_MALFORMED;
		if (option[0] & IPV6_OPTION_MUST_BE_KNOWN)
			return DROP_IP_OPTIONS;
		option += OPTION_HEADER_LEN + option[1];
	}
	return NOT_DROPPED;
}

/* A fragment header that stands for a whole packet is passed, as RFC 6946 asks. */
static enum drop_reason judge_extension(uint8_t type, const uint8_t *header, size_t len)
{
	if (type == NEXT_FRAGMENT)
		return load_be16(header + WALK_FRAGMENT_PLACE) & WALK_IS_FRAGMENT ? DROP_FRAGMENT
										  : NOT_DROPPED;
	if (type == NEXT_ROUTING)
		return header[IPV6_SEGMENTS_LEFT] ? DROP_IP_OPTIONS : NOT_DROPPED;
	return judge_ipv6_options(header + OPTION_HEADER_LEN, header + len);
}

enum drop_reason fastpkt_pass_ipv6_extensions(const uint8_t *ip, const uint8_t *end,
					      uint32_t *offset)
{
	const uint8_t *header = ip + IPV6_LEN;

	for (uint8_t type = ip[IPV6_NEXT_HEADER]; type != NEXT_UDP;) {
		enum drop_reason reason;
		size_t len;

		if (type != NEXT_HOP_OPTIONS && type != NEXT_ROUTING && type != NEXT_FRAGMENT &&
		    type != NEXT_DESTINATION_OPTIONS)
			return DROP_NOT_UDP;
		if (end - header < IPV6_EXTENSION_UNIT ||
		    (type == NEXT_HOP_OPTIONS && header != ip + IPV6_LEN))
			return DROP_MALFORMED;
		len = walk_extension_len(type, header);
		reason = len > (size_t)(end - header) ? DROP_MALFORMED
						      : judge_extension(type, header, len);
		if (reason)
			return reason;
		type = header[0];
		header += len;
	}
	*offset = (uint32_t)(header - ip);
	return NOT_DROPPED;
}
