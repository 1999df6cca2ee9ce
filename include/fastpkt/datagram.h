/* SPDX-License-Identifier: MIT */
/*
 * UDP datagrams on a port, for servers that talk to ordinary sockets.
 *
 * Open a port with fastpkt_port_open(), and a UDP endpoint on it with fastpkt_udp_open(). Then call
 * fastpkt_udp_receive() in a loop. To answer a datagram, write over its payload and call
 * fastpkt_udp_reply(). To send at any other time, keep a copy of the datagram's peer, and call
 * fastpkt_udp_send(). docs/datagrams.md is the guide.
 *
 * The endpoint owns every buffer, so there is nothing to release. Outgoing datagrams are collected
 * into bursts. They leave at the next fastpkt_udp_receive() or fastpkt_udp_flush(), or sooner when
 * a burst is full.
 *
 * The endpoint neither splits nor joins IP fragments. The host's firewall does not see its traffic.
 */
#ifndef FASTPKT_DATAGRAM_H
#define FASTPKT_DATAGRAM_H

#include <fastpkt/address.h>
#include <fastpkt/error.h>
#include <fastpkt/port.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The bytes needed for any peer as text, including the final NUL. */
#define FASTPKT_UDP_PEER_TEXT_SIZE 72

/*
 * The other end of a conversation, and all that is needed to send to it.
 *
 * A peer is a plain value whose size never changes. Copy it by assignment, keep it for as long as
 * you like, and use it with any endpoint on the same interface. Compare peers with
 * fastpkt_udp_peer_equal() and not with memcmp(3), because the path to one peer can change.
 */
struct fastpkt_udp_peer {
	/* The peer's IP address. */
	struct fastpkt_address address;
	/* The address of this host that the peer talks to. It is the source of what you send. */
	struct fastpkt_address local_address;
	/* The MAC address of this host, which is the source of what you send. */
	struct fastpkt_mac local_mac;
	/* The MAC address of the next hop, which is the peer or a router. */
	struct fastpkt_mac mac;
	/* The peer's UDP port, in host byte order. */
	uint16_t port;
	/* The UDP port of this host that the peer talks to, in host byte order. */
	uint16_t local_port;
	/*
	 * The VLAN tags in host byte order, the outer tag first, or 0 for no tag. The upper 16 bits
	 * are the tag's EtherType, the next 4 are its priority and DEI, and the lowest 12 are its
	 * id.
	 */
	uint32_t vlan_tags[2];
	/* The MTU towards the peer in bytes, or 0 for the endpoint's MTU. You may lower it. */
	uint32_t mtu;
	/* Reserved. It must be zero. */
	uint32_t reserved[5];
};

/* The bits of a datagram's flags. */
enum fastpkt_datagram_flag {
	/* The datagram was sent to an IPv4 broadcast address. */
	FASTPKT_DATAGRAM_BROADCAST = 1,
	/* The datagram was sent to a multicast group. */
	FASTPKT_DATAGRAM_MULTICAST = 2,
};

/*
 * A datagram that has arrived.
 *
 * The struct belongs to the endpoint, and is valid until the next fastpkt_udp_receive(). Later
 * releases may add fields at its end.
 */
struct fastpkt_datagram {
	/* The payload, in the buffer in which it arrived. You may change it. It is not aligned. */
	uint8_t *payload;
	/* The length of the payload in bytes, without any Ethernet padding. It may be 0. */
	uint32_t len;
	/*
	 * The longest reply in bytes that fits both the buffer and the MTU. You may write this many
	 * bytes at payload. It is less than len only if the datagram was longer than the MTU.
	 */
	uint32_t room;
	/* Who sent the datagram. Copy this field to remember the peer. */
	struct fastpkt_udp_peer peer;
	/* The TTL or hop limit with which the datagram arrived. */
	uint8_t ttl;
	/* The DSCP with which the datagram arrived in the upper 6 bits, and ECN in the lower 2. */
	uint8_t traffic_class;
	/* Bits of enum fastpkt_datagram_flag. It is 0 for a unicast datagram. */
	uint16_t flags;
	/* The broadcast or multicast address that it was sent to. Only valid with such a flag. */
	struct fastpkt_address group;
};

/* The options of fastpkt_udp_open(). */
struct fastpkt_udp_options {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* The index of the first queue to serve, counted within the port. Default: 0. */
	uint32_t first_queue;
	/* The number of queues to serve. Default: all the port's queues from first_queue on. */
	uint32_t queues;
	/*
	 * The local addresses to serve. They need not be assigned to the host. Default: every
	 * address of the host except the loopback addresses, also those that are added later.
	 */
	const struct fastpkt_prefix *addresses;
	/* The number of entries in addresses. */
	uint32_t address_count;
	/* 1 receives IPv4 broadcasts, and lets fastpkt_udp_find_peer() find a broadcast address. */
	uint32_t broadcast;
	/*
	 * 1 receives the datagrams of every multicast group that reaches the interface. To make a
	 * group reach the interface, join the group with an ordinary socket.
	 */
	uint32_t multicast;
	/* 1 does not verify the checksums of received datagrams. Sent datagrams always have them.
	 */
	uint32_t skip_verification;
	/* The longest IP packet to send, in bytes. At least 576. Default: the interface's MTU. */
	uint32_t mtu;
	/* The TTL or hop limit of sent datagrams. Default: 64, or 1 to a multicast group. */
	uint32_t ttl;
	/* The DSCP of sent datagrams, from 0 to 63. Default: 0. */
	uint32_t dscp;
	/* The ECN field of sent datagrams: 1 for ECT(1), or 2 for ECT(0). Default: 0, for no ECN.
	 */
	uint32_t ecn;
};

/*
 * The counters of an endpoint, since it was opened.
 *
 * Each frame that the endpoint takes from a queue counts in rx_datagrams or in one of the rx_drop_
 * fields. fastpkt_port_stats() counts the frames that were dropped before that, and the sent frames
 * that the device refused.
 */
struct fastpkt_udp_stats {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* Datagrams that fastpkt_udp_receive() has returned. */
	uint64_t rx_datagrams;
	/* Frames of another protocol, or with more than two VLAN tags. */
	uint64_t rx_drop_not_udp;
	/* IP fragments. A port that chooses frames by udp_ports leaves fragments to the kernel. */
	uint64_t rx_drop_fragment;
	/* Frames with a header that is cut short or invalid, or with a length that is untrue. */
	uint64_t rx_drop_malformed;
	/*
	 * Packets with IP options or extension headers that rule out delivery: a source route with
	 * hops to go, an unknown IPv6 option that must not be skipped, or headers that fill the
	 * buffer.
	 */
	uint64_t rx_drop_ip_options;
	/* Datagrams with a wrong IPv4 or UDP checksum, and IPv6 datagrams without a UDP checksum.
	 */
	uint64_t rx_drop_checksum;
	/*
	 * Datagrams that cannot be answered. They came from port 0, or from a zero, loopback,
	 * multicast or reserved address. Or they came from an address of this endpoint, which would
	 * then keep answering itself.
	 */
	uint64_t rx_drop_source;
	/* Unicast datagrams for an address that the endpoint does not serve. */
	uint64_t rx_drop_destination;
	/*
	 * Broadcast and multicast datagrams. Either the options do not ask for them, or their link
	 * has no served address from which to answer.
	 */
	uint64_t rx_drop_group;
	/* Replies and other datagrams that were handed to the port. */
	uint64_t tx_datagrams;
	/* Datagrams that were refused with -EMSGSIZE. */
	uint64_t tx_drop_too_long;
	/* Datagrams that were refused with -ENOBUFS. */
	uint64_t tx_drop_no_buffer;
};

/* A UDP endpoint: what one thread uses to receive and send datagrams on the queues of a port. */
struct fastpkt_udp;

/*
 * Opens a UDP endpoint on the queues of a port.
 *
 * The port decides which UDP ports are served, by its udp_ports or its filter. ARP, neighbour
 * discovery and all other traffic still reach the kernel, unless a filter takes them.
 *
 * By default one endpoint serves all the queues. To use several threads, give each thread an
 * endpoint with other queues. While an endpoint is open, do not use its queues in any other way.
 *
 * @param port A port with FASTPKT_ROLE_DUPLEX. It must stay open until the endpoint is closed.
 * @param options The options, or NULL for the defaults.
 * @param udp Receives the endpoint. Free it with fastpkt_udp_close().
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL An option is invalid, or the port has another role. Or the interface has VLAN
 *     devices, and the port was opened without keep_vlan_tags.
 * @error -ERANGE The port lacks a requested queue.
 * @error -EBUSY A sender or a sink has borrowed the port.
 * @error -ENODEV The interface was removed, or is in another network namespace than this thread.
 * @threads Thread-safe.
 */
int fastpkt_udp_open(struct fastpkt_port *port, const struct fastpkt_udp_options *options,
		     struct fastpkt_udp **udp, struct fastpkt_error *error);

/*
 * Closes an endpoint, and leaves its port open.
 *
 * The call sends the datagrams that are still collected, and waits until they have left. It waits
 * for at most 2 s on each queue.
 *
 * @param udp The endpoint, or NULL to do nothing.
 * @threads No other thread may use the endpoint during or after the call.
 */
void fastpkt_udp_close(struct fastpkt_udp *udp);

/*
 * Receives a burst of datagrams.
 *
 * The call first sends the datagrams that are collected, and takes back the previous burst. So you
 * may answer any of a burst's datagrams, in any order, and simply ignore the others.
 *
 * @param udp The endpoint.
 * @param datagrams Receives pointers to the datagrams. They are valid until the next call.
 * @param count The most datagrams to get. One call returns at most 64.
 * @param timeout_ns The longest wait for a datagram, in nanoseconds. With 0, the call does not
 *     block. A negative value waits without a limit.
 * @return The number of datagrams. 0 if the timeout passed. A negative errno on failure.
 * @error -EINTR A signal arrived during the wait.
 * @error -ENXIO The interface was removed.
 * @error -EINVAL count is 0.
 * @threads Only one thread at a time may use the endpoint.
 */
int fastpkt_udp_receive(struct fastpkt_udp *udp, const struct fastpkt_datagram **datagrams,
			unsigned int count, int64_t timeout_ns);

/*
 * Answers a datagram in its own buffer, without a copy.
 *
 * Write the reply at the datagram's payload first. Write every byte of it, because the buffer still
 * holds earlier traffic. After a successful call, do not use the payload any more.
 *
 * The reply comes from the address and the port that the datagram was sent to, and has the same
 * VLAN tags. A reply to a broadcast or multicast comes from an address of the link. A reply has no
 * IP options or extension headers. Its TTL, DSCP and ECN are those of the endpoint's options.
 *
 * @param udp The endpoint.
 * @param datagram A pointer from the latest fastpkt_udp_receive().
 * @param len The length of the reply's payload, in bytes.
 * @return 0 on success, or a negative errno on failure.
 * @error -EMSGSIZE len is greater than the datagram's room. You may try again with less.
 * @error -EALREADY The datagram has been answered. Send more answers with fastpkt_udp_send().
 * @error -EINVAL The pointer is not to a datagram of the endpoint's latest burst.
 * @threads Only one thread at a time may use the endpoint.
 */
int fastpkt_udp_reply(struct fastpkt_udp *udp, const struct fastpkt_datagram *datagram, size_t len);

/*
 * Copies a payload into a new datagram, and sends that to a peer.
 *
 * The call does not block.
 *
 * @param udp The endpoint.
 * @param peer The peer of a received datagram, or one from fastpkt_udp_find_peer().
 * @param payload The bytes to send. May be NULL if len is 0.
 * @param len The length of the payload, in bytes.
 * @return 0 on success, or a negative errno on failure.
 * @error -EMSGSIZE len is greater than fastpkt_udp_max_payload().
 * @error -ENOBUFS All send buffers are in use, because the link is full or down. Try again later.
 * @error -EDESTADDRREQ The peer is not set, or its two addresses differ in their IP version.
 * @threads Only one thread at a time may use the endpoint.
 */
int fastpkt_udp_send(struct fastpkt_udp *udp, const struct fastpkt_udp_peer *peer,
		     const void *payload, size_t len);

/*
 * Starts a new datagram to a peer, so that you can write its payload in place.
 *
 * Write the payload, and then call fastpkt_udp_commit(). If you call this function again first, or
 * fastpkt_udp_send() or fastpkt_udp_receive(), the datagram is discarded. The call does not block.
 *
 * @param udp The endpoint.
 * @param peer The peer of a received datagram, or one from fastpkt_udp_find_peer().
 * @param payload Receives the place for the payload, or NULL on failure. It is not aligned.
 * @return The most bytes that you may write there, or a negative errno on failure.
 * @error -ENOBUFS All send buffers are in use, because the link is full or down. Try again later.
 * @error -EDESTADDRREQ The peer is not set, or its two addresses differ in their IP version.
 * @threads Only one thread at a time may use the endpoint.
 */
int fastpkt_udp_reserve(struct fastpkt_udp *udp, const struct fastpkt_udp_peer *peer,
			uint8_t **payload);

/*
 * Sends the datagram that fastpkt_udp_reserve() has started.
 *
 * @param udp The endpoint.
 * @param len The length of the payload that you have written, in bytes.
 * @return 0 on success, or a negative errno on failure.
 * @error -EMSGSIZE len is greater than what was reserved. You may try again with less.
 * @error -EINVAL No datagram is reserved.
 * @threads Only one thread at a time may use the endpoint.
 */
int fastpkt_udp_commit(struct fastpkt_udp *udp, size_t len);

/*
 * Sends the datagrams that are collected.
 *
 * fastpkt_udp_receive() does this too. So you need this call only before you sleep or do lengthy
 * work. Received datagrams stay valid. The call does not block.
 *
 * @param udp The endpoint.
 * @return The number of sent datagrams that the kernel has not completed yet, or a negative errno.
 *     While the number is above 0, call again within a millisecond, or call fastpkt_udp_receive().
 * @error -ENETDOWN The interface is down. The datagrams wait in the TX ring.
 * @error -ENXIO The interface was removed.
 * @threads Only one thread at a time may use the endpoint.
 */
int fastpkt_udp_flush(struct fastpkt_udp *udp);

/*
 * Returns the longest payload that fastpkt_udp_send() can send to a peer.
 *
 * @param udp The endpoint.
 * @param peer The peer.
 * @return The length in bytes. With an MTU of 1500, it is 1472 for IPv4 and 1452 for IPv6.
 * @threads Only one thread at a time may use the endpoint.
 */
uint32_t fastpkt_udp_max_payload(const struct fastpkt_udp *udp,
				 const struct fastpkt_udp_peer *peer);

/*
 * Returns the time at which the XDP program saw a datagram.
 *
 * @param udp The endpoint.
 * @param datagram A pointer from the latest fastpkt_udp_receive().
 * @return The time in nanoseconds of CLOCK_MONOTONIC. It is 0 if the datagram has been answered, or
 *     if fastpkt_queue_frame_time() has no time for it. The port needs its timestamps option.
 * @threads Only one thread at a time may use the endpoint.
 */
uint64_t fastpkt_udp_arrival_time(const struct fastpkt_udp *udp,
				  const struct fastpkt_datagram *datagram);

/*
 * Makes a peer from an address, by the kernel's routes and neighbours.
 *
 * The route may lead through a gateway and through VLAN devices. The peer's local_address is the
 * kernel's choice, or else the first one of the endpoint's addresses. Its local_port is the first
 * of the port's udp_ports, or 40000 for a port without udp_ports. You may change both.
 *
 * The call waits up to 10 s for a carrier, and up to 3 s for the next hop to answer. So make it
 * before your loop, or in another thread. The peer does not follow later changes of the route.
 *
 * The call can also fail with the errors of fastpkt_route_find().
 *
 * @param udp The endpoint.
 * @param address The IP address of a host or of a multicast group, or a broadcast address.
 * @param port The UDP port, in host byte order.
 * @param peer Receives the peer. It is zeroed on failure.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL The address or the port is not set.
 * @error -ENETUNREACH No route to the address leaves by the port's interface.
 * @error -EADDRINUSE The address is one of this host.
 * @error -EADDRNOTAVAIL The endpoint serves no address of that IP version.
 * @error -EACCES The address is a broadcast address, and the option broadcast is not set.
 * @error -EHOSTUNREACH The next hop does not answer.
 * @threads Thread-safe.
 */
int fastpkt_udp_find_peer(const struct fastpkt_udp *udp, const struct fastpkt_address *address,
			  uint16_t port, struct fastpkt_udp_peer *peer,
			  struct fastpkt_error *error);

/*
 * Reads the counters of an endpoint.
 *
 * @param udp The endpoint.
 * @param stats Receives the counters. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL struct_size is not set.
 * @threads Thread-safe.
 */
int fastpkt_udp_stats(const struct fastpkt_udp *udp, struct fastpkt_udp_stats *stats);

/*
 * Orders two peers, for sorting and for search trees.
 *
 * A peer is identified by its address, port, local_address, local_port and VLAN ids. MAC addresses,
 * VLAN priorities and the MTU make no difference.
 *
 * @param a One peer.
 * @param b Another peer.
 * @return A negative number if a comes first, 0 if they are the same peer, or a positive number.
 * @threads Thread-safe.
 */
int fastpkt_udp_peer_compare(const struct fastpkt_udp_peer *a, const struct fastpkt_udp_peer *b);

/*
 * Tells whether two peers are the same, as fastpkt_udp_peer_compare() judges that.
 *
 * @param a One peer.
 * @param b Another peer.
 * @return 1 if they are the same peer, or else 0.
 * @threads Thread-safe.
 */
int fastpkt_udp_peer_equal(const struct fastpkt_udp_peer *a, const struct fastpkt_udp_peer *b);

/*
 * Hashes a peer, for hash tables.
 *
 * Equal peers have the same hash. The hash may change between releases, so do not store it.
 *
 * @param peer The peer.
 * @param seed A secret random number, such as one from getrandom(2). It keeps senders from choosing
 *     addresses and ports that collide in your table.
 * @return The hash. All its bits are equally good.
 * @threads Thread-safe.
 */
uint64_t fastpkt_udp_peer_hash(const struct fastpkt_udp_peer *peer, uint64_t seed);

/*
 * Writes a peer's address and port as text, such as 198.19.0.1:5000 or [2001:2::1]:5000.
 *
 * A link-local address has the index of its interface, as in [fe80::1%2]:5000.
 *
 * @param peer The peer.
 * @param text Receives the text, with a final NUL.
 * @return The pointer that was passed as text.
 * @threads Thread-safe.
 */
char *fastpkt_udp_peer_format(const struct fastpkt_udp_peer *peer,
			      char text[FASTPKT_UDP_PEER_TEXT_SIZE]);

#ifdef __cplusplus
}
#endif

#endif
