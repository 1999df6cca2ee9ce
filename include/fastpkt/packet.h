/* SPDX-License-Identifier: MIT */
/*
 * A captured packet, and the link types that the decoder knows.
 *
 * The FASTPKT_LINK_ constants are the LINKTYPE_ values that capture files store.
 */
#ifndef FASTPKT_PACKET_H
#define FASTPKT_PACKET_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most bytes that a live capture keeps of one packet. */
#define FASTPKT_MAX_SNAPLEN 262144

/* BSD loopback, with the address family in the byte order of the capturing host. */
#define FASTPKT_LINK_NULL 0

/* Ethernet. */
#define FASTPKT_LINK_ETHERNET 1

/* PPP, with or without the address and control bytes. */
#define FASTPKT_LINK_PPP 9

/* PPP in HDLC-like framing, or Cisco HDLC. */
#define FASTPKT_LINK_PPP_HDLC 50

/* PPPoE, without an Ethernet header. */
#define FASTPKT_LINK_PPP_ETHER 51

/* IPv4 or IPv6, without a link-layer header. */
#define FASTPKT_LINK_RAW 101

/* OpenBSD loopback, with the address family in network byte order. */
#define FASTPKT_LINK_LOOP 108

/* Linux cooked capture, version 1. */
#define FASTPKT_LINK_LINUX_SLL 113

/* PPP as pppd records it, with the direction in place of the address byte. */
#define FASTPKT_LINK_PPP_PPPD 166

/* PPP, after a byte that gives the direction. */
#define FASTPKT_LINK_PPP_WITH_DIR 204

/* IPv4, without a link-layer header. */
#define FASTPKT_LINK_IPV4 228

/* IPv6, without a link-layer header. */
#define FASTPKT_LINK_IPV6 229

/* A packet that Linux's netfilter has logged. */
#define FASTPKT_LINK_NFLOG 239

/* Linux cooked capture, version 2. */
#define FASTPKT_LINK_LINUX_SLL2 276

/* The direction of a packet, as seen from the capturing host. */
enum fastpkt_direction {
	/* As an option: both directions. In a packet: the direction is unknown. */
	FASTPKT_DIRECTION_ANY,
	/* The host received the packet. */
	FASTPKT_DIRECTION_IN,
	/* The host sent the packet. */
	FASTPKT_DIRECTION_OUT,
};

/*
 * Everything that a pcapng file recorded besides the bytes of a packet. A recorder uses it to
 * rewrite the file without losing anything.
 */
struct fastpkt_origin;

/* A captured packet. Its pointers belong to the capture, reader or batch that produced it. */
struct fastpkt_packet {
	/*
	 * The captured bytes. NULL means that this is not a packet but another record of a file,
	 * which is held in origin.
	 */
	const uint8_t *data;
	/* What the file recorded about the packet. It is NULL unless the packet is from a file. */
	const struct fastpkt_origin *origin;
	/* The timestamp, in nanoseconds since 1970. */
	uint64_t time_ns;
	/* The number of bytes at data. */
	uint32_t caplen;
	/*
	 * The length of the packet on the wire, in bytes. It includes the FCS only if that was
	 * captured.
	 */
	uint32_t len;
	/* The LINKTYPE_ value, which says what kind of header the packet starts with. */
	uint32_t link_type;
	/* The number of the packet's interface within its file. It is 0 in a live capture. */
	uint32_t interface;
	/* The queue that the packet came through. Packets of one queue are in order. */
	uint16_t queue;
	/* A value of enum fastpkt_direction. */
	uint8_t direction;
	/* Reserved. It must be zero. */
	uint8_t reserved[5];
};

#ifdef __cplusplus
}
#endif

#endif
