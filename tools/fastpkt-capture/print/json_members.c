/* SPDX-License-Identifier: MIT */
#include "json_members.h"

#include "digits.h"

#include <fastpkt/address.h>
#include <inttypes.h>

#define NS_PER_SECOND 1000000000U

void set_value(struct members *members, const char *key, json_t *value)
{
	members->failed |= json_object_set_new_nocheck(members->object, key, value) != 0;
}

void set_number(struct members *members, const char *key, uint64_t number)
{
	set_value(members, key, json_integer((json_int_t)number));
}

void set_string(struct members *members, const char *key, const char *text)
{
	if (text)
		set_value(members, key, json_string(text));
}

void set_time(struct members *members, const char *key, uint64_t time_ns)
{
	set_value(members, key,
		  json_sprintf("%" PRIu64 ".%09" PRIu64, time_ns / NS_PER_SECOND,
			       time_ns % NS_PER_SECOND));
}

void set_address(struct members *members, const char *key, const uint8_t *address, bool is_ipv6)
{
	char text[FASTPKT_ADDRESS_TEXT_SIZE + PUT_SLACK];

	*(is_ipv6 ? put_ipv6 : put_ipv4)(text, address) = '\0';
	set_string(members, key, text);
}

void set_tcp_flags(struct members *members, uint16_t flags)
{
	/* tcpdump's letters, from the lowest bit up. */
	static const char letters[] = "FSRP.UEWe";
	char text[sizeof(letters)] = "", *at = text;

	for (unsigned int left = flags & ((1U << (sizeof(letters) - 1)) - 1); left;
	     left &= left - 1)
		*at++ = letters[__builtin_ctz(left)];
	set_string(members, "tcp_flags", *text ? text : "none");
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
