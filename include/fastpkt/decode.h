/* SPDX-License-Identifier: MIT */
/*
 * Finding a packet's headers, in place. No call here allocates, copies the packet or reads past
 * its captured bytes, and all are thread-safe. Results point into the packet, so they are valid
 * for as long as its bytes are. The structs keep their size: they grow into their reserved room.
 */
#ifndef FASTPKT_DECODE_H
#define FASTPKT_DECODE_H

#include <fastpkt/packet.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FASTPKT_MAX_VLANS 8
#define FASTPKT_VLAN_ID(tag) ((tag)&0x0fffU)
#define FASTPKT_VLAN_PRIORITY(tag) ((unsigned int)(tag) >> 13)

/* Holds the longest name with every byte escaped. */
#define FASTPKT_DNS_NAME_SIZE 1024

enum fastpkt_layer {
	FASTPKT_LAYER_NONE,
	FASTPKT_LAYER_LINK,
	FASTPKT_LAYER_VLAN,
	FASTPKT_LAYER_ARP,
	FASTPKT_LAYER_IPV4,
	FASTPKT_LAYER_IPV6,
	FASTPKT_LAYER_TCP,
	FASTPKT_LAYER_UDP,
	FASTPKT_LAYER_ICMP,
	FASTPKT_LAYER_ICMPV6,
	FASTPKT_LAYER_DNS,
};

/* The outermost headers. Numbers are in host order. What a packet lacks is zero or NULL. */
struct fastpkt_decoded {
	const uint8_t *source_mac;	/* 6 bytes; in ARP, the sender's */
	const uint8_t *destination_mac; /* 6 bytes */
	const uint8_t *network;		/* the ARP or IP header */
	const uint8_t *source;		/* 16 bytes in IPv6, else 4; in ARP, the sender */
	const uint8_t *destination;	/* likewise; in ARP, the target */
	const uint8_t *transport;	/* the TCP, UDP or ICMP header */
	const uint8_t *payload;		/* what follows the last whole header, without padding */
	const uint8_t *fragment;	/* a fragment's share of its datagram */
	const char *problem;		/* why it is malformed: static, printable ASCII */

	uint32_t payload_len;	  /* as the headers state it */
	uint32_t payload_caplen;  /* at payload; less in a cut packet or a first fragment */
	uint32_t ip_header_len;	  /* with the options or extension headers that are whole */
	uint32_t fragment_id;	  /* also of IPv4 that is no fragment */
	uint32_t fragment_offset; /* in bytes */
	uint32_t fragment_len;	  /* as the IP header states it */
	uint32_t fragment_caplen; /* at fragment */
	uint32_t tcp_sequence;
	uint32_t tcp_acknowledgement;
	uint16_t source_port;
	uint16_t destination_port;
	uint16_t tcp_flags; /* FIN is 0x01 */
	uint16_t tcp_window;
	uint16_t ether_type; /* behind the tags; 0 if the link gives none, as in 802.2 LLC */
	uint16_t arp_operation;
	uint16_t vlans[FASTPKT_MAX_VLANS]; /* id and priority, outermost first */
	uint8_t vlan_count;
	uint8_t network_layer;	 /* enum fastpkt_layer: ARP, IPV4 or IPV6, if network is set */
	uint8_t transport_layer; /* TCP, UDP, ICMP or ICMPV6, if transport is set */
	uint8_t cut_layer;	 /* the header in which the captured bytes end */
	uint8_t malformed_layer; /* the first header that breaks its rules */
	uint8_t protocol;	 /* the IP protocol number, behind any extension headers */
	uint8_t hop_limit;	 /* or TTL */
	uint8_t traffic_class;	 /* or TOS */
	uint8_t more_fragments;
	uint8_t has_ports; /* set even if the rest of the TCP or UDP header is cut or malformed */
	uint8_t icmp_type;
	uint8_t icmp_code;
	uint8_t direction; /* enum fastpkt_direction, from a cooked header or else the packet */
	uint8_t reserved[43];
};

/*
 * Fills *decoded as far as the packet allows, even when it fails:
 *   -ENODATA          cut: a header was on the wire, but not all of it was captured
 *   -EBADMSG          malformed, and perhaps cut too: see problem
 *   -EPROTONOSUPPORT  the link type is not one of packet.h's
 * An unknown protocol is no failure, but payload. Nor is a payload that is cut.
 */
int fastpkt_decode(const struct fastpkt_packet *packet, struct fastpkt_decoded *decoded);

/* Static names, such as "tcp" and "IEEE802_11". Both give NULL for an unknown number. */
const char *fastpkt_layer_name(unsigned int layer);
const char *fastpkt_link_type_name(uint32_t link_type);

/* A place among IPv4 options, TCP options or IPv6 extension headers. */
struct fastpkt_walk {
	const uint8_t *data; /* what follows the two bytes of kind or next header, and length */
	uint32_t len;	     /* at data */
	uint32_t kind;	     /* the option's number, or the extension header's protocol number */
	/* The rest is the library's. */
	const uint8_t *next;
	const uint8_t *end;
	uint32_t next_kind;
	uint32_t is_chain;
	uint64_t reserved[3];
};

/* These stand before the first item, and cannot fail: a packet without the header has none. */
void fastpkt_walk_ip(const struct fastpkt_decoded *decoded, struct fastpkt_walk *walk);
void fastpkt_walk_tcp(const struct fastpkt_decoded *decoded, struct fastpkt_walk *walk);

/* Returns 1 at the next item, 0 at the end, or -EBADMSG at an impossible length. */
int fastpkt_walk_next(struct fastpkt_walk *walk);

enum fastpkt_sum_verdict {
	FASTPKT_SUM_NONE,      /* no such header, or one that carries no checksum */
	FASTPKT_SUM_UNCHECKED, /* bytes are missing: cut, malformed or a fragment */
	FASTPKT_SUM_GOOD,
	FASTPKT_SUM_BAD,
	FASTPKT_SUM_OFFLOADED, /* covers the pseudo-header only: the NIC was to finish it */
};

/* The IPv4 header's checksum, and that of TCP, UDP, ICMP or ICMPv6. They cannot fail. */
enum fastpkt_sum_verdict fastpkt_check_ip_sum(const struct fastpkt_decoded *decoded);
enum fastpkt_sum_verdict fastpkt_check_transport_sum(const struct fastpkt_decoded *decoded);

enum fastpkt_dns_section {
	FASTPKT_DNS_QUESTION,
	FASTPKT_DNS_ANSWER,
	FASTPKT_DNS_AUTHORITY,
	FASTPKT_DNS_ADDITIONAL,
	FASTPKT_DNS_SECTIONS,
};

#define FASTPKT_DNS_IS_RESPONSE(flags) (((flags)&0x8000U) != 0)
#define FASTPKT_DNS_OPCODE(flags) ((flags) >> 11 & 0x0fU)
#define FASTPKT_DNS_RCODE(flags) ((flags)&0x0fU)

/* A DNS message, and a place in it. */
struct fastpkt_dns {
	const uint8_t *message;
	const char *problem; /* after -EBADMSG: static, printable ASCII */
	uint32_t len;
	uint32_t caplen; /* at message */
	uint16_t id;
	uint16_t flags;
	uint16_t counts[FASTPKT_DNS_SECTIONS];
	/* The rest is the library's. */
	uint32_t next;
	uint32_t section;
	uint32_t taken;
	uint64_t reserved[2];
};

/* A question or a resource record. Offsets count from the message's start. */
struct fastpkt_dns_record {
	const uint8_t *data; /* NULL in a question */
	uint32_t data_offset;
	uint32_t name_offset;
	uint32_t target_offset; /* of the name in NS, CNAME, SOA, PTR, MX, SRV, DNAME data; or 0 */
	uint32_t ttl;
	uint16_t data_len;
	uint16_t type;
	uint16_t record_class; /* with the top bit that mDNS uses as a flag */
	uint16_t section;      /* enum fastpkt_dns_section */
	uint64_t reserved[2];
};

/*
 * The DNS calls fail with -ENODATA if the bytes are not in this packet, because it is cut or the
 * message goes on in another, and with -EBADMSG if the message is malformed.
 *
 * This finds the message in UDP or TCP to or from port 53, 5353 (mDNS) or 5355 (LLMNR); in TCP,
 * the one that starts the segment. It fails with -ENOMSG if there is none.
 */
int fastpkt_dns_find(const struct fastpkt_decoded *decoded, struct fastpkt_dns *dns);

/* The same for len bytes that are known to be DNS. */
int fastpkt_dns_start(const uint8_t *message, uint32_t len, struct fastpkt_dns *dns);

/* Returns 1 with the next question or record, whose names are sound; 0 at the end. */
int fastpkt_dns_next(struct fastpkt_dns *dns, struct fastpkt_dns_record *record);

/*
 * Writes the name at offset, without a final dot, and returns its length; on failure text is
 * empty. It is printable ASCII: other bytes become \DDD, and a label's dot or backslash \. or \\.
 */
int fastpkt_dns_name(struct fastpkt_dns *dns, uint32_t offset, char text[FASTPKT_DNS_NAME_SIZE]);

#ifdef __cplusplus
}
#endif

#endif
