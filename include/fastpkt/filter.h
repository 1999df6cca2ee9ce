/* SPDX-License-Identifier: MIT */
/* Packet filters, written as tcpdump expressions. */
#ifndef FASTPKT_FILTER_H
#define FASTPKT_FILTER_H

#include <fastpkt/error.h>
#include <fastpkt/packet.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The longest expression that fastpkt_filter_open() accepts, in bytes. */
#define FASTPKT_FILTER_MAX_LEN 16384

/* The longest expression that fastpkt_filter_exclude() accepts, in bytes. */
#define FASTPKT_FILTER_MAX_EXCLUDED_LEN 5000

/*
 * The most classic BPF instructions in the filter of a port. Linux has the same limit for a socket
 * filter.
 */
#define FASTPKT_FILTER_MAX_INSTRUCTIONS 4096

/*
 * The most headers that `protochain` skips in one packet. A packet with more headers does not
 * match.
 */
#define FASTPKT_FILTER_MAX_CHAIN 16

/* The deepest nesting of parentheses in an expression. */
#define FASTPKT_FILTER_MAX_NESTING 1000

/* The most words, numbers and operators in one term of an expression. */
#define FASTPKT_FILTER_MAX_TERM_TOKENS 500

/*
 * An expression that libpcap has compiled for one link type. A filter is read-only, so any thread
 * may use it.
 */
struct fastpkt_filter;

/*
 * Compiles a tcpdump expression into a filter.
 *
 * The expression means what it means to `tcpdump -r`. VLAN tags count as bytes of the frame.
 * Keywords that only a Linux socket can answer are refused. For `inbound` and `outbound`, see
 * fastpkt_filter_open_one_way().
 *
 * Linux cooked link types are the exception. There the expression looks behind the outer VLAN tag,
 * as `tcpdump -i any` does, and `vlan` tests that tag.
 *
 * Host names in the expression are resolved during this call, which may block. The rest of the work
 * takes less than a second.
 *
 * @param expression The expression, as pcap-filter(7) describes it. NULL or "" matches every
 *     packet.
 * @param link_type The LINKTYPE_ value of the packets, as capture files store it. Ethernet is 1.
 * @param filter Receives the filter. Free it with fastpkt_filter_close().
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL The expression does not compile or is too long, or the link type cannot be
 *     filtered. If the expression is refused for `inbound` or `outbound`, the reason is
 *     FASTPKT_REASON_DIRECTION_IN_FILTER.
 * @error -ENOMEM There is not enough memory.
 * @threads Thread-safe.
 */
int fastpkt_filter_open(const char *expression, uint32_t link_type, struct fastpkt_filter **filter,
			struct fastpkt_error *error);

/*
 * Compiles an expression for packets that are known to travel in one direction.
 *
 * The words `inbound` and `outbound` are then allowed on every link type: one is always true, and
 * the other is always false. If that leaves no packet to match, the call still succeeds, and the
 * program is a single instruction that returns 0. In all else, the call is like
 * fastpkt_filter_open(), and it can fail with the same errors.
 *
 * @param expression The expression, as pcap-filter(7) describes it. NULL or "" matches every
 *     packet.
 * @param link_type The LINKTYPE_ value of the packets.
 * @param direction FASTPKT_DIRECTION_IN or FASTPKT_DIRECTION_OUT.
 * @param filter Receives the filter. Free it with fastpkt_filter_close().
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL The direction is neither of the two.
 * @threads Thread-safe.
 */
int fastpkt_filter_open_one_way(const char *expression, uint32_t link_type,
				enum fastpkt_direction direction, struct fastpkt_filter **filter,
				struct fastpkt_error *error);

/*
 * Narrows a filter, so that it rejects the packets that match an expression.
 *
 * On Ethernet and Linux cooked links, the expression is also tried behind one and two VLAN tags. If
 * a packet ends before a byte that the expression reads, the packet is rejected too. Apart from
 * that, the old filter and the expression do not change each other's meaning.
 *
 * @param expression The tcpdump expression for the packets to reject.
 * @param link_type The LINKTYPE_ value of the packets.
 * @param filter Points to the old filter, or to NULL for a filter that matches every packet. On
 *     success the old filter is freed and replaced by the new one. On failure it is unchanged.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL The expression is empty or too long, or fastpkt_filter_open() refuses it.
 * @error -ENOMEM There is not enough memory.
 * @threads No other thread may use the old filter during or after the call.
 */
int fastpkt_filter_exclude(const char *expression, uint32_t link_type,
			   struct fastpkt_filter **filter, struct fastpkt_error *error);

/*
 * Frees a filter.
 *
 * @param filter The filter, or NULL to do nothing.
 * @threads No other thread may use the filter during or after the call.
 */
void fastpkt_filter_close(struct fastpkt_filter *filter);

/*
 * Tests whether a packet matches a filter.
 *
 * A packet does not match if the expression reads beyond the captured bytes.
 *
 * @param filter The filter.
 * @param data The packet, from its link-layer header on.
 * @param caplen The number of bytes at data.
 * @param len The length of the packet on the wire, in bytes.
 * @return 1 if the packet matches, or 0 if it does not.
 * @threads Thread-safe.
 */
int fastpkt_filter_matches(const struct fastpkt_filter *filter, const uint8_t *data,
			   uint32_t caplen, uint32_t len);

/*
 * Returns the classic BPF program of a filter.
 *
 * All jumps in the program go forward. The program returns 262144 for a packet that matches, and 0
 * for any other packet. For FASTPKT_LINK_NFLOG and FASTPKT_LINK_PPP_WITH_DIR, a program that tests
 * protocols expects the packet without that header, so use fastpkt_filter_matches() instead.
 *
 * @param filter The filter.
 * @param instructions Receives the number of instructions.
 * @return An array of struct sock_filter. The array is valid until the filter is closed.
 * @threads Thread-safe.
 */
const void *fastpkt_filter_program(const struct fastpkt_filter *filter, size_t *instructions);

#ifdef __cplusplus
}
#endif

#endif
