/* SPDX-License-Identifier: MIT */
/* IP addresses, prefixes, MAC addresses and UDP port ranges. */
#ifndef FASTPKT_ADDRESS_H
#define FASTPKT_ADDRESS_H

#include <fastpkt/error.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FASTPKT_ADDRESS_TEXT_SIZE 46
#define FASTPKT_MAC_TEXT_SIZE 18
#define FASTPKT_DEFAULT_UDP_PORT 40000

struct fastpkt_address {
	uint8_t bytes[16]; /* network order; IPv4 uses the first four */
	uint32_t version;  /* 4 or 6; 0 is no address */
	uint32_t scope;	   /* interface index of a link-local IPv6 address, or 0 */
};

struct fastpkt_prefix {
	struct fastpkt_address address;
	uint32_t length;
};

struct fastpkt_mac {
	uint8_t bytes[6];
};

/* Inclusive. first = 0 means FASTPKT_DEFAULT_UDP_PORT; last = 0 means first alone. */
struct fastpkt_udp_ports {
	uint16_t first;
	uint16_t last;
};

/* The parsers fail with -EINVAL. All these calls are thread-safe. */
int fastpkt_address_parse(const char *text, struct fastpkt_address *address,
			  struct fastpkt_error *error);

/* "ADDRESS/LENGTH", or an address alone. Host bits are cleared. */
int fastpkt_prefix_parse(const char *text, struct fastpkt_prefix *prefix,
			 struct fastpkt_error *error);

/* 02:00:00:00:00:01, 02-00-00-00-00-01 or 0200.0000.0001, in either case. */
int fastpkt_mac_parse(const char *text, struct fastpkt_mac *mac, struct fastpkt_error *error);

/* Both return text. */
char *fastpkt_address_format(const struct fastpkt_address *address,
			     char text[FASTPKT_ADDRESS_TEXT_SIZE]);
char *fastpkt_mac_format(const struct fastpkt_mac *mac, char text[FASTPKT_MAC_TEXT_SIZE]);

#ifdef __cplusplus
}
#endif

#endif
