/* SPDX-License-Identifier: MIT */
/*
 * Decoding the headers of a packet, from the link layer up to DNS.
 *
 * Start with fastpkt_decode(). No function here allocates memory, copies the packet or reads beyond
 * its captured bytes. The results point into the packet, so they are valid as long as the packet's
 * bytes are. The structs have no struct_size, because later releases add fields only in their
 * reserved space.
 */
#ifndef FASTPKT_DECODE_H
#define FASTPKT_DECODE_H

#include <fastpkt/packet.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most VLAN tags that are decoded in one packet. */
#define FASTPKT_MAX_VLANS 8

/* Extracts the VLAN id from an entry of the vlans array. */
#define FASTPKT_VLAN_ID(tag) ((tag)&0x0fffU)

/* Extracts the priority, from 0 to 7, from an entry of the vlans array. */
#define FASTPKT_VLAN_PRIORITY(tag) ((unsigned int)(tag) >> 13)

/* The size of a buffer that holds the longest DNS name, even if every byte is escaped. */
#define FASTPKT_DNS_NAME_SIZE 1024

/* A kind of header. */
enum fastpkt_layer {
	FASTPKT_LAYER_NONE,   /* No header. */
	FASTPKT_LAYER_LINK,   /* The link-layer header, such as Ethernet. */
	FASTPKT_LAYER_VLAN,   /* A VLAN tag. */
	FASTPKT_LAYER_ARP,    /* An ARP or reverse ARP message. */
	FASTPKT_LAYER_IPV4,   /* An IPv4 header. */
	FASTPKT_LAYER_IPV6,   /* An IPv6 header, with its extension headers. */
	FASTPKT_LAYER_TCP,    /* A TCP header. */
	FASTPKT_LAYER_UDP,    /* A UDP header. */
	FASTPKT_LAYER_ICMP,   /* An ICMP header. */
	FASTPKT_LAYER_ICMPV6, /* An ICMPv6 header. */
	FASTPKT_LAYER_DNS,    /* A DNS message. */
};

/*
 * The outermost headers of a packet. To enter a tunnel, call fastpkt_decode_inner(). Numbers are in
 * host byte order, and lengths are in bytes. A field that the packet lacks is zero or NULL.
 */
struct fastpkt_decoded {
	/* The 6 bytes of the source MAC address. In ARP, this is the sender's address. */
	const uint8_t *source_mac;
	/* The 6 bytes of the destination MAC address. */
	const uint8_t *destination_mac;
	/* The start of the ARP or IP header. */
	const uint8_t *network;
	/*
	 * The source IP address: 16 bytes in IPv6, or else 4. In ARP, this is the sender's address.
	 */
	const uint8_t *source;
	/* The destination IP address, of the same size. In ARP, this is the target's address. */
	const uint8_t *destination;
	/* The start of the TCP, UDP or ICMP header. */
	const uint8_t *transport;
	/* The bytes that follow the last whole header. Link-layer padding is not included. */
	const uint8_t *payload;
	/* If the packet is an IP fragment: its part of the datagram. */
	const uint8_t *fragment;
	/* If the packet is malformed: the explanation, as static text in printable ASCII. */
	const char *problem;
	/* The length of the payload, as the headers state it. */
	uint32_t payload_len;
	/*
	 * The number of bytes at payload. It is less than payload_len in a truncated packet or in a
	 * first fragment.
	 */
	uint32_t payload_caplen;
	/*
	 * The length of the IP header, including the options or extension headers that are whole.
	 */
	uint32_t ip_header_len;
	/* The IP identification. In IPv4 it is also set if the packet is not a fragment. */
	uint32_t fragment_id;
	/* The offset of the fragment within its datagram, in bytes. */
	uint32_t fragment_offset;
	/* The length of the fragment's data, as the IP header states it. */
	uint32_t fragment_len;
	/* The number of bytes at fragment. */
	uint32_t fragment_caplen;
	/* The TCP sequence number. */
	uint32_t tcp_sequence;
	/* The TCP acknowledgement number. */
	uint32_t tcp_acknowledgement;
	/* The TCP or UDP source port. */
	uint16_t source_port;
	/* The TCP or UDP destination port. */
	uint16_t destination_port;
	/* The TCP flags, as in the header. FIN is 0x01. */
	uint16_t tcp_flags;
	/* The TCP window, without scaling. */
	uint16_t tcp_window;
	/*
	 * The EtherType after any VLAN tags. It is 0 if the link layer has none, as in 802.2 LLC.
	 */
	uint16_t ether_type;
	/* The ARP operation, such as 1 for a request. */
	uint16_t arp_operation;
	/*
	 * The VLAN tags, outermost first. Read them with FASTPKT_VLAN_ID and FASTPKT_VLAN_PRIORITY.
	 */
	uint16_t vlans[FASTPKT_MAX_VLANS];
	/* The number of entries in vlans. */
	uint8_t vlan_count;
	/*
	 * The kind of header at network: FASTPKT_LAYER_ARP, FASTPKT_LAYER_IPV4 or
	 * FASTPKT_LAYER_IPV6.
	 */
	uint8_t network_layer;
	/* The kind of header at transport: the enum fastpkt_layer for TCP, UDP, ICMP or ICMPv6. */
	uint8_t transport_layer;
	/* In a truncated packet: the enum fastpkt_layer of the header in which the capture ends. */
	uint8_t cut_layer;
	/* In a malformed packet: the enum fastpkt_layer of the first invalid header. */
	uint8_t malformed_layer;
	/* The IP protocol number, after any extension headers. */
	uint8_t protocol;
	/* The IPv6 hop limit, or the IPv4 TTL. */
	uint8_t hop_limit;
	/* The IPv6 traffic class, or the IPv4 TOS. */
	uint8_t traffic_class;
	/* 1 if further fragments of the datagram follow. */
	uint8_t more_fragments;
	/*
	 * 1 if both ports are set. They can be set even if the rest of the TCP or UDP header is
	 * truncated or malformed.
	 */
	uint8_t has_ports;
	/* The ICMP or ICMPv6 type. */
	uint8_t icmp_type;
	/* The ICMP or ICMPv6 code. */
	uint8_t icmp_code;
	/*
	 * A value of enum fastpkt_direction. It comes from the link-layer header if that states
	 * one, or else from the struct fastpkt_packet.
	 */
	uint8_t direction;
	/* Reserved. It must be zero. */
	uint8_t reserved[43];
};

/*
 * Finds the headers and the payload of a packet.
 *
 * An unknown protocol is not an error: its bytes count as payload. A truncated payload is not an
 * error either.
 *
 * @param packet The packet.
 * @param decoded Receives the headers. It is filled in as far as the packet allows, even if the
 *     call fails.
 * @return 0 on success, or a negative errno on failure.
 * @error -ENODATA The packet is truncated: a header was on the wire, but not all of it was
 *     captured. cut_layer names the header.
 * @error -EBADMSG The packet is malformed, and may also be truncated. problem has the explanation.
 * @error -EPROTONOSUPPORT The link type is not one of those in packet.h.
 * @threads Thread-safe.
 */
int fastpkt_decode(const struct fastpkt_packet *packet, struct fastpkt_decoded *decoded);

/* A kind of tunnel. */
enum fastpkt_tunnel_type {
	FASTPKT_TUNNEL_TYPE_NONE,   /* No tunnel. */
	FASTPKT_TUNNEL_TYPE_VXLAN,  /* VXLAN or VXLAN-GPE. The id is the VNI. */
	FASTPKT_TUNNEL_TYPE_GENEVE, /* Geneve. The id is the VNI. */
	FASTPKT_TUNNEL_TYPE_GRE,    /* GRE. The id is the key, or PPTP's call id. */
	FASTPKT_TUNNEL_TYPE_ERSPAN, /* ERSPAN of type I, II or III. The id is the session id. */
	FASTPKT_TUNNEL_TYPE_IPIP,   /* IPv4 or IPv6 directly within IPv4 or IPv6. It has no id. */
	FASTPKT_TUNNEL_TYPE_GTPU,   /* GTP-U. The id is the TEID. */
	FASTPKT_TUNNEL_TYPE_MPLS,   /* A stack of MPLS labels. The id is the outermost label. */
	FASTPKT_TUNNEL_TYPE_PPPOE,  /* A PPPoE session. The id is the session id. */
};

/* A tunnel's header, and the place of the packet within the tunnel. */
struct fastpkt_tunnel_header {
	/* The first byte of the inner packet. It is NULL if the inner packet was not reached. */
	const uint8_t *data;
	/* The MPLS label stack directly before data, as on the wire, with 4 bytes for each label.
	 */
	const uint8_t *labels;
	/* If the tunnel's header is malformed: the explanation, as static text in printable ASCII.
	 */
	const char *problem;
	/* The number of bytes at data. */
	uint32_t caplen;
	/* The length of the inner packet, in bytes. In a first fragment, it includes what follows.
	 */
	uint32_t len;
	/* The number of labels at labels. */
	uint32_t label_count;
	/* The number that tells this tunnel from others. See enum fastpkt_tunnel_type. */
	uint32_t id;
	/* A value of enum fastpkt_tunnel_type. */
	uint8_t type;
	/* 1 if id is set. */
	uint8_t has_id;
	/* Reserved. It must be zero. */
	uint8_t reserved[22];
};

/*
 * Decodes the packet within a tunnel.
 *
 * Each call enters one tunnel. For a tunnel within a tunnel, call it again with the result. The
 * first fragment of a datagram is entered too, and its inner packet counts as truncated.
 *
 * @param outer A packet that has been decoded.
 * @param tunnel Receives the tunnel's header, as far as it could be read.
 * @param inner Receives the headers of the inner packet if the call succeeds. Its cut_layer and
 *     problem say whether that packet is truncated or malformed. It may be the same as outer.
 * @return 0 on success, or a negative errno on failure.
 * @error -ENOMSG The packet is not a tunnel, or the tunnel carries no packet of a known kind.
 * @error -ENODATA The captured bytes end before the inner packet begins.
 * @error -EBADMSG The tunnel's header is malformed. tunnel->problem has the explanation.
 * @threads Thread-safe.
 */
int fastpkt_decode_inner(const struct fastpkt_decoded *outer, struct fastpkt_tunnel_header *tunnel,
			 struct fastpkt_decoded *inner);

/*
 * Returns the name of a kind of tunnel.
 *
 * @param type A value of enum fastpkt_tunnel_type.
 * @return A static string such as "vxlan". It is NULL for FASTPKT_TUNNEL_TYPE_NONE and for an
 *     unknown value.
 * @threads Thread-safe.
 */
const char *fastpkt_tunnel_type_name(unsigned int type);

/* What an ICMP or ICMPv6 error says about the packet that caused it. */
struct fastpkt_icmp_error {
	/* The first byte of the quoted packet. It is NULL if the message quotes nothing. */
	const uint8_t *data;
	/* In a redirect: the address of the better next hop. It has 16 bytes in ICMPv6, or else 4.
	 */
	const uint8_t *gateway;
	/* The number of bytes at data. */
	uint32_t caplen;
	/* The length of the original packet in bytes, as its IP header states it. */
	uint32_t len;
	/* In "fragmentation needed" and "packet too big": the next hop's MTU, or 0 if not stated.
	 */
	uint32_t mtu;
	/* In "parameter problem": the offset of the faulty byte in the original packet. */
	uint32_t pointer;
	/* 1 if pointer is set. */
	uint8_t has_pointer;
	/* Reserved. It must be zero. */
	uint8_t reserved[31];
};

/*
 * Decodes the packet that an ICMP or ICMPv6 error or redirect is about.
 *
 * A message often quotes only the start of the packet, which then counts as truncated. The first 8
 * bytes of a TCP header are enough to set the ports and tcp_sequence.
 *
 * @param outer A packet that has been decoded.
 * @param error Receives what the message says, even if it quotes no packet.
 * @param quoted Receives the headers of the quoted packet if the call succeeds. Its cut_layer and
 *     problem say whether that packet is truncated or malformed. It may be the same as outer.
 * @return 0 on success, or a negative errno on failure.
 * @error -ENOMSG The packet is not an ICMP or ICMPv6 error or redirect.
 * @error -ENODATA No byte of the quoted packet is present.
 * @threads Thread-safe.
 */
int fastpkt_decode_quoted(const struct fastpkt_decoded *outer, struct fastpkt_icmp_error *error,
			  struct fastpkt_decoded *quoted);

/*
 * Returns the name of a kind of header.
 *
 * @param layer A value of enum fastpkt_layer.
 * @return A static string such as "tcp". It is NULL for FASTPKT_LAYER_NONE and for an unknown
 *     value.
 * @threads Thread-safe.
 */
const char *fastpkt_layer_name(unsigned int layer);

/*
 * Returns the name of a link type.
 *
 * @param link_type A LINKTYPE_ value, as capture files store it.
 * @return A static string such as "IEEE802_11", or NULL for an unknown value.
 * @threads Thread-safe.
 */
const char *fastpkt_link_type_name(uint32_t link_type);

/*
 * An iterator over IPv4 options, TCP options or IPv6 extension headers. After a successful
 * fastpkt_walk_next(), the first three fields describe the current item.
 */
struct fastpkt_walk {
	/* The item's data, which follows its kind or next-header byte and its length byte. */
	const uint8_t *data;
	/* The number of bytes at data. */
	uint32_t len;
	/* The number of the option, or the protocol number of the extension header. */
	uint32_t kind;
	/* Private: the next item. */
	const uint8_t *next;
	/* Private: the end of the items. */
	const uint8_t *end;
	/* Private: the protocol number of the next extension header. */
	uint32_t next_kind;
	/* Private: whether the items are extension headers. */
	uint32_t is_chain;
	/* Private: room for later releases. */
	uint64_t reserved[3];
};

/*
 * Starts iterating over the IPv4 options or the IPv6 extension headers of a packet.
 *
 * Call fastpkt_walk_next() to get the first item. A packet without an IP header has no items.
 *
 * @param decoded A packet that fastpkt_decode() has decoded.
 * @param walk Receives the iterator.
 * @threads Thread-safe.
 */
void fastpkt_walk_ip(const struct fastpkt_decoded *decoded, struct fastpkt_walk *walk);

/*
 * Starts iterating over the TCP options of a packet.
 *
 * Call fastpkt_walk_next() to get the first item. A packet without a TCP header has no items.
 *
 * @param decoded A packet that fastpkt_decode() has decoded.
 * @param walk Receives the iterator.
 * @threads Thread-safe.
 */
void fastpkt_walk_tcp(const struct fastpkt_decoded *decoded, struct fastpkt_walk *walk);

/*
 * Advances an iterator to the next option or extension header.
 *
 * @param walk An iterator from fastpkt_walk_ip() or fastpkt_walk_tcp().
 * @return 1 if the iterator now describes an item. 0 at the end. A negative errno on failure.
 * @error -EBADMSG The next option has an impossible length.
 * @threads Thread-safe, as long as each thread uses its own iterator.
 */
int fastpkt_walk_next(struct fastpkt_walk *walk);

/* The result of checking a checksum. */
enum fastpkt_sum_verdict {
	/* The packet has no such header, or the header carries no checksum. */
	FASTPKT_SUM_NONE,
	/*
	 * The checksum cannot be checked, because the packet is truncated, malformed or a fragment.
	 */
	FASTPKT_SUM_UNCHECKED,
	/* The checksum is correct. */
	FASTPKT_SUM_GOOD,
	/* The checksum is wrong. */
	FASTPKT_SUM_BAD,
	/* The checksum covers only the pseudo-header. The sender left the rest to its NIC. */
	FASTPKT_SUM_OFFLOADED,
};

/*
 * Checks the checksum of a packet's IPv4 header.
 *
 * @param decoded A packet that fastpkt_decode() has decoded.
 * @return A value of enum fastpkt_sum_verdict. It is FASTPKT_SUM_NONE if the packet is not IPv4.
 * @threads Thread-safe.
 */
enum fastpkt_sum_verdict fastpkt_check_ip_sum(const struct fastpkt_decoded *decoded);

/*
 * Checks the TCP, UDP, ICMP or ICMPv6 checksum of a packet.
 *
 * @param decoded A packet that fastpkt_decode() has decoded.
 * @return A value of enum fastpkt_sum_verdict.
 * @threads Thread-safe.
 */
enum fastpkt_sum_verdict fastpkt_check_transport_sum(const struct fastpkt_decoded *decoded);

/* The sections of a DNS message. */
enum fastpkt_dns_section {
	FASTPKT_DNS_QUESTION,	/* The question section. */
	FASTPKT_DNS_ANSWER,	/* The answer section. */
	FASTPKT_DNS_AUTHORITY,	/* The authority section. */
	FASTPKT_DNS_ADDITIONAL, /* The additional section. */
	FASTPKT_DNS_SECTIONS,	/* The number of sections. */
};

/* Tests whether the flags of a DNS message mark it as a response. */
#define FASTPKT_DNS_IS_RESPONSE(flags) (((flags)&0x8000U) != 0)

/* Extracts the opcode from the flags of a DNS message. */
#define FASTPKT_DNS_OPCODE(flags) ((flags) >> 11 & 0x0fU)

/*
 * Extracts the lowest 4 bits of the response code from the flags of a DNS message. For the whole
 * code, call fastpkt_dns_rcode().
 */
#define FASTPKT_DNS_RCODE(flags) ((flags)&0x0fU)

/* The header of a DNS message, and an iterator over its questions and records. */
struct fastpkt_dns {
	/* The first byte of the message. */
	const uint8_t *message;
	/*
	 * After a call has failed with -EBADMSG: the explanation, as static text in printable
	 * ASCII.
	 */
	const char *problem;
	/* The length of the whole message, in bytes. */
	uint32_t len;
	/*
	 * The number of bytes at message. It is less than len if the packet holds only part of it.
	 */
	uint32_t caplen;
	/* The transaction id. */
	uint16_t id;
	/* The flags word of the header. */
	uint16_t flags;
	/* The number of entries that the header states for each enum fastpkt_dns_section. */
	uint16_t counts[FASTPKT_DNS_SECTIONS];
	/* Private: the offset of the next entry. */
	uint32_t next;
	/* Private: the current section. */
	uint32_t section;
	/* Private: the entries read from the current section. */
	uint32_t taken;
	/* Private: room for later releases. */
	uint64_t reserved[2];
};

/* A DNS question or resource record. Offsets are in bytes from the start of the message. */
struct fastpkt_dns_record {
	/* The record's data (RDATA). It is NULL in a question. */
	const uint8_t *data;
	/* The offset of the record's data. */
	uint32_t data_offset;
	/* The offset of the owner name. Pass it to fastpkt_dns_name(). */
	uint32_t name_offset;
	/*
	 * The offset of the name in the data of an NS, CNAME, SOA, PTR, MX, SRV or DNAME record. It
	 * is 0 for other types.
	 */
	uint32_t target_offset;
	/* The time to live, in seconds. */
	uint32_t ttl;
	/* The number of bytes at data. */
	uint16_t data_len;
	/* The record type, such as 1 for A. */
	uint16_t type;
	/* The class. It includes the top bit, which mDNS uses as a flag. */
	uint16_t record_class;
	/* The section that holds this entry, as a value of enum fastpkt_dns_section. */
	uint16_t section;
	/* Reserved. It must be zero. */
	uint64_t reserved[2];
};

/*
 * Finds the DNS message in a packet, and reads its header.
 *
 * The call looks in UDP and TCP packets to or from port 53, 5353 (mDNS) or 5355 (LLMNR). In TCP, it
 * finds the message at the start of the segment.
 *
 * @param decoded A packet that fastpkt_decode() has decoded.
 * @param dns Receives the header, and an iterator for fastpkt_dns_next().
 * @return 0 on success, or a negative errno on failure.
 * @error -ENOMSG The packet holds no DNS message.
 * @error -ENODATA The needed bytes are not in this packet, because it is truncated or the message
 *     continues in another packet.
 * @error -EBADMSG The message is malformed. dns->problem has the explanation.
 * @threads Thread-safe.
 */
int fastpkt_dns_find(const struct fastpkt_decoded *decoded, struct fastpkt_dns *dns);

/*
 * Reads the header of bytes that are known to be a DNS message.
 *
 * @param message The message.
 * @param len The number of bytes at message.
 * @param dns Receives the header, and an iterator for fastpkt_dns_next().
 * @return 0 on success, or a negative errno on failure.
 * @error -EBADMSG The message is malformed. dns->problem has the explanation.
 * @threads Thread-safe.
 */
int fastpkt_dns_start(const uint8_t *message, uint32_t len, struct fastpkt_dns *dns);

/*
 * Reads the next question or resource record of a DNS message.
 *
 * The names in the entry have been checked, so fastpkt_dns_name() can read them.
 *
 * @param dns A message from fastpkt_dns_find() or fastpkt_dns_start().
 * @param record Receives the question or the record.
 * @return 1 if an entry was read. 0 at the end of the message. A negative errno on failure.
 * @error -ENODATA The needed bytes are not in this packet, because it is truncated or the message
 *     continues in another packet.
 * @error -EBADMSG The message is malformed. dns->problem has the explanation.
 * @threads Thread-safe, as long as each thread uses its own struct fastpkt_dns.
 */
int fastpkt_dns_next(struct fastpkt_dns *dns, struct fastpkt_dns_record *record);

/*
 * Returns the response code of a DNS message, including the upper 8 bits from its OPT record.
 *
 * The call does not move the iterator, and gives the same result wherever the iterator stands.
 *
 * @param dns A message from fastpkt_dns_find() or fastpkt_dns_start().
 * @return The code, from 0 to 4095, or a negative errno if the upper bits are unknown.
 * @error -ENODATA The message may have an OPT record in bytes that are not in this packet.
 * @error -EBADMSG The message is malformed before the place where an OPT record may be.
 * @threads Thread-safe.
 */
int fastpkt_dns_rcode(const struct fastpkt_dns *dns);

/*
 * Writes a name from a DNS message as text.
 *
 * The text is printable ASCII, and has no final dot. Any other byte is written as \DDD in decimal.
 * A dot or a backslash within a label gets a backslash before it.
 *
 * @param dns A message from fastpkt_dns_find() or fastpkt_dns_start().
 * @param offset The offset of the name, such as the name_offset or target_offset of a record.
 * @param text Receives the name. It is empty if the call fails.
 * @return The length of the text, or a negative errno on failure.
 * @error -ENODATA The needed bytes are not in this packet, because it is truncated or the message
 *     continues in another packet.
 * @error -EBADMSG The message is malformed. dns->problem has the explanation.
 * @threads Thread-safe, as long as each thread uses its own struct fastpkt_dns.
 */
int fastpkt_dns_name(struct fastpkt_dns *dns, uint32_t offset, char text[FASTPKT_DNS_NAME_SIZE]);

#ifdef __cplusplus
}
#endif

#endif
