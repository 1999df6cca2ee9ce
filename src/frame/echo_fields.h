/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The header fields and values that decide an answer. The XDP program includes this too. */
#pragma once

enum {
	MAC_LEN = 6,
	MAC_IS_GROUP = 1,
	PORT_LEN = 2,
	IPV4_ADDRESS_LEN = 4,
	IPV4_FIRST_GROUP = 224, /* from here on: multicast, reserved and broadcast */
	IPV4_OPTION_END = 0,
	IPV4_OPTION_NOTHING = 1,
	IPV4_OPTION_LOOSE_ROUTE = 131,
	IPV4_OPTION_STRICT_ROUTE = 137,
	IPV6_ADDRESS_LEN = 16,
	IPV6_GROUP = 0xff,
	IPV6_SEGMENTS_LEFT = 3,
	TYPE_PING = 8,
	TYPE_PING_REPLY = 0,
	TYPE_PING6 = 128,
	TYPE_PING6_REPLY = 129,
};
