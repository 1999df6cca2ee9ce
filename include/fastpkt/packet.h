/* SPDX-License-Identifier: MIT */
/* A captured packet. */
#ifndef FASTPKT_PACKET_H
#define FASTPKT_PACKET_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FASTPKT_MAX_SNAPLEN 262144

/* The LINKTYPE_ values of capture files that the decoder knows. */
#define FASTPKT_LINK_NULL 0
#define FASTPKT_LINK_ETHERNET 1
#define FASTPKT_LINK_RAW 101
#define FASTPKT_LINK_LOOP 108
#define FASTPKT_LINK_LINUX_SLL 113
#define FASTPKT_LINK_IPV4 228
#define FASTPKT_LINK_IPV6 229
#define FASTPKT_LINK_LINUX_SLL2 276

enum fastpkt_direction {
	FASTPKT_DIRECTION_ANY, /* of a packet: unknown */
	FASTPKT_DIRECTION_IN,
	FASTPKT_DIRECTION_OUT,
};

/* What a pcapng file said beyond a packet's bytes, so that rewriting it loses nothing. */
struct fastpkt_origin;

/* Its pointers belong to whatever gave it. */
struct fastpkt_packet {
	const uint8_t *data; /* NULL: no packet, but another of a file's records, in origin */
	const struct fastpkt_origin *origin; /* NULL unless it is from a file */
	uint64_t time_ns;		     /* since 1970 */
	uint32_t caplen;		     /* at data */
	uint32_t len; /* on the wire; with the FCS only if that was captured */
	uint32_t link_type;
	uint32_t interface; /* its number among a file's interfaces; 0 in a live capture */
	uint16_t queue;	    /* order holds within one */
	uint8_t direction;  /* enum fastpkt_direction */
	uint8_t reserved[5];
};

#ifdef __cplusplus
}
#endif

#endif
