/* SPDX-License-Identifier: MIT */
/* The RSS model's state. rss_text.c fills it in; rss.c and spread.c use it. */
#pragma once

#include "base/base.h"

#include <fastpkt/rss.h>

#define RSS_MAX_INPUT 36 /* two IPv6 addresses and two ports */
#define RSS_MIN_KEY (RSS_MAX_INPUT + 4)
#define RSS_MAX_TABLE 65536

enum rss_fields {
	RSS_FIELDS_UNKNOWN,
	RSS_FIELDS_ADDRESSES,
	RSS_FIELDS_PORTS, /* and addresses */
	RSS_FIELDS_OTHER,
};

enum rss_symmetry {
	RSS_ASYMMETRIC,
	RSS_SYMMETRIC_XOR,
	RSS_SYMMETRIC_OR_XOR,
};

struct fastpkt_rss {
	enum rss_fields udp_fields[2]; /* IPv4, IPv6 */
	enum rss_symmetry symmetry;
	uint32_t table_size;
	uint16_t table[RSS_MAX_TABLE];
	/* The hash is linear, so it is the XOR of each input byte's own. */
	uint32_t byte_hashes[RSS_MAX_INPUT][256];
};

void fastpkt_rss_set_key(struct fastpkt_rss *rss, const uint8_t key[RSS_MIN_KEY]);
