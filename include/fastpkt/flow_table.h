/* SPDX-License-Identifier: MIT */
/*
 * Counting packets by conversation and by IP address, in bounded memory.
 *
 * Start with fastpkt_flow_table_open(). A conversation is the traffic in both directions between
 * two addresses, with one IP protocol and one pair of ports. Frames without IP are grouped by their
 * MAC addresses and their EtherType. A talker is one IP address, with all that it sent and
 * received. Packets that different hosts captured are counted apart, so a packet that two hosts saw
 * does not double any conversation or talker. See fastpkt_packet_host().
 *
 * Every figure is exact until the table is full. The table then forgets the lighter half of its
 * entries. An entry that begins after that states how much it may have missed. The totals stay
 * exact, and a heavy conversation is found however late it starts.
 */
#ifndef FASTPKT_FLOW_TABLE_H
#define FASTPKT_FLOW_TABLE_H

#include <fastpkt/address.h>
#include <fastpkt/error.h>
#include <fastpkt/packet.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The smallest value of max_bytes. */
#define FASTPKT_FLOW_TABLE_MIN_BYTES (UINT64_C(1) << 20)

/* The largest value of max_bytes. */
#define FASTPKT_FLOW_TABLE_MAX_BYTES (UINT64_C(64) << 30)

/* The figure that makes one entry heavier than another. */
enum fastpkt_flow_order {
	FASTPKT_FLOW_ORDER_BYTES,   /* The bytes in both directions. */
	FASTPKT_FLOW_ORDER_PACKETS, /* The packets in both directions. */
};

/* The two lists that a flow table keeps. */
enum fastpkt_flow_list {
	FASTPKT_FLOW_LIST_CONVERSATIONS, /* One entry for each conversation. */
	FASTPKT_FLOW_LIST_TALKERS,	 /* One entry for each IP address. */
};

/* The options of fastpkt_flow_table_open(). */
struct fastpkt_flow_table_options {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/*
	 * The most memory for the entries, in bytes. The table takes it only as it fills. It needs
	 * up to 2 MiB more for fragments and for the names of hosts. Default: 64 MiB.
	 */
	uint64_t max_bytes;
	/*
	 * A value of enum fastpkt_flow_order. It sorts the lists, and decides which entries a full
	 * table keeps. Default: FASTPKT_FLOW_ORDER_BYTES.
	 */
	uint32_t order;
	/*
	 * If this is 1, a packet in a tunnel is counted by its innermost headers, through at most 8
	 * tunnels. Its bytes are still those of the whole frame. Default: by its outermost headers.
	 */
	uint32_t enter_tunnels;
};

/* One end of a conversation, or a talker. */
struct fastpkt_flow_end {
	/* The IP address. Its version is 0 in a conversation without IP. */
	struct fastpkt_address address;
	/* In a conversation without IP: the MAC address, if has_mac is 1. */
	struct fastpkt_mac mac;
	/* The port, if the entry's has_ports is 1. */
	uint16_t port;
	/* The packets that this end sent. */
	uint64_t packets;
	/* The bytes that this end sent, as the sum of the len fields of its packets. */
	uint64_t bytes;
	/* 1 if mac is set. */
	uint8_t has_mac;
	/* Reserved. It must be zero. */
	uint8_t reserved[15];
};

/* A conversation or a talker. The library provides this struct, and may add fields at its end. */
struct fastpkt_flow_entry {
	/* The size of the struct, as the library knows it. */
	size_t struct_size;
	/* The end that sent the earliest packet of the conversation, or the talker. */
	struct fastpkt_flow_end source;
	/* The other end. For a talker it has no address, and counts what was sent to the talker. */
	struct fastpkt_flow_end destination;
	/*
	 * The id of the host that captured the packets, or NULL if none was recorded. The hosts
	 * after the first 4,096 share the id "(others)". It is valid until the table is closed.
	 */
	const char *host;
	/* The timestamp of the earliest packet that was counted, in nanoseconds since 1970. */
	uint64_t first_ns;
	/* The timestamp of the latest packet that was counted. */
	uint64_t last_ns;
	/*
	 * The most packets that may have come before this entry began, and are not in its figures.
	 * If it is 0, the entry is exact.
	 */
	uint64_t max_missed_packets;
	/* The most bytes that may be missing in the same way. */
	uint64_t max_missed_bytes;
	/*
	 * With enter_tunnels: the network id of the innermost VXLAN, Geneve or NVGRE tunnel, if
	 * has_tunnel_id is 1. It keeps apart virtual networks that use the same addresses.
	 */
	uint32_t tunnel_id;
	/* In a conversation without IP: the EtherType, or 0 if there is none. */
	uint16_t ether_type;
	/* Every TCP flag that occurred in the conversation. FIN is 0x01. */
	uint16_t tcp_flags;
	/* In a conversation with IP: the protocol number, after any extension headers. */
	uint8_t protocol;
	/* 1 if the ends have ports, as in TCP, UDP, UDP-Lite, SCTP and DCCP. */
	uint8_t has_ports;
	/* 1 if tunnel_id is set. */
	uint8_t has_tunnel_id;
	/* Reserved. It must be zero. */
	uint8_t reserved[5];
};

/* The totals of one list. */
struct fastpkt_flow_table_stats {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* All packets that were added to the table. It is exact, and the same for both lists. */
	uint64_t packets;
	/* The sum of their len fields. It is exact, and the same for both lists. */
	uint64_t bytes;
	/* The entries that the list holds now. */
	uint64_t entries;
	/* The most entries that the list can hold. */
	uint64_t max_entries;
	/* How often an entry was forgotten. If it is 0, the list is complete and exact. */
	uint64_t forgotten;
	/* The sum of the packets in the forgotten entries. */
	uint64_t forgotten_packets;
	/* The sum of the bytes in the forgotten entries. */
	uint64_t forgotten_bytes;
	/* No conversation or talker that the list lacks has more packets than this. */
	uint64_t max_missed_packets;
	/* No conversation or talker that the list lacks has more bytes than this. */
	uint64_t max_missed_bytes;
};

/* A table of conversations and talkers. */
struct fastpkt_flow_table;

/*
 * Receives one entry of a list. It must not call any function on the same table.
 *
 * @param context The context that was passed to fastpkt_flow_table_list().
 * @param entry The entry. It is valid until the function returns.
 * @return 0 to go on. Any other value ends the listing.
 * @threads It runs on the thread that called fastpkt_flow_table_list().
 */
typedef int fastpkt_flow_visitor(void *context, const struct fastpkt_flow_entry *entry);

/*
 * Creates an empty flow table.
 *
 * @param options The options. May be NULL for the defaults.
 * @param table Receives the table. Release it with fastpkt_flow_table_close().
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL An option is out of range.
 * @error -ENOMEM There is not enough memory.
 * @threads Thread-safe.
 */
int fastpkt_flow_table_open(const struct fastpkt_flow_table_options *options,
			    struct fastpkt_flow_table **table, struct fastpkt_error *error);

/*
 * Counts packets.
 *
 * Every packet goes into exactly one conversation, even if it is truncated or malformed. A later
 * fragment goes with its first fragment, if that came at most 2 seconds before it. Otherwise it
 * goes into a conversation without ports. Records whose data is NULL are passed over.
 *
 * @param table The table.
 * @param packets The packets. The table keeps no pointer into them.
 * @param count The number of packets.
 * @threads Thread-safe. Threads decode in parallel, and take turns to update each list.
 */
void fastpkt_flow_table_add(struct fastpkt_flow_table *table, const struct fastpkt_packet *packets,
			    unsigned int count);

/*
 * Passes the heaviest entries of a list to a function, the heaviest first.
 *
 * Entries of equal weight come in the order in which they began.
 *
 * @param table The table.
 * @param list A value of enum fastpkt_flow_list.
 * @param limit The most entries to pass, or 0 for all.
 * @param visit The function to call for each entry.
 * @param context Passed to visit.
 * @return 0 on success, the value with which visit ended the listing, or a negative errno.
 * @error -EINVAL The list is unknown.
 * @threads Thread-safe. fastpkt_flow_table_add() waits until the listing has ended.
 */
int fastpkt_flow_table_list(struct fastpkt_flow_table *table, unsigned int list, uint64_t limit,
			    fastpkt_flow_visitor *visit, void *context);

/*
 * Reads the totals of a list.
 *
 * @param table The table.
 * @param list A value of enum fastpkt_flow_list.
 * @param stats Receives the totals. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL The list is unknown, or struct_size is not set.
 * @threads Thread-safe.
 */
int fastpkt_flow_table_stats(struct fastpkt_flow_table *table, unsigned int list,
			     struct fastpkt_flow_table_stats *stats);

/*
 * Frees a flow table.
 *
 * @param table The table. May be NULL.
 * @threads No other thread may be using the table.
 */
void fastpkt_flow_table_close(struct fastpkt_flow_table *table);

#ifdef __cplusplus
}
#endif

#endif
