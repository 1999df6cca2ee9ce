/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Turning a frame into its own answer inside an XDP program. The answers, and the reasons for
 * giving none, are those of fastpkt_echo(); tests/system/test_reflect.py compares the two.
 *
 * Headers are held by their offsets, which opaque() hides from the verifier. It then checks each
 * step once, and not once for each way that leads there.
 */
#pragma once

#include "frame/echo_fields.h"
#include "frame/stream_stamp.h"
#include "steer.h"

enum {
	SHORTEST_FRAME_LEN = 60,
	IPV4_MAX_OPTIONS_LEN = 40,
	SUM_BLOCK_LEN = 128,
};

/* Where a frame's headers lie. An offset of 0 means that the frame has no such header. */
struct reflection {
	struct header_walk bytes; /* only its frame and its end are used */
	unsigned long len;	  /* with the frame's other buffers */
	unsigned long label;
	unsigned long ip;
	unsigned long transport;
	unsigned long stamp; /* 0 for a UDP datagram, which needs none */
	unsigned long protocol;
	unsigned long unfinished_len; /* of a datagram whose checksum is still to be finished */
};

/* Like walk_blur(), for a value that is known to be small. It has no branch, so it adds no path. */
static __always_inline unsigned long opaque(unsigned long value)
{
	return (value ^ unknown_zero) & WALK_MAX_OFFSET;
}

/* The verifier tells pointers apart by how far they have been checked, so these are read anew. */
static __always_inline struct header_walk bytes_of(const struct xdp_md *context)
{
	const volatile struct xdp_md *fields = context;

	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the verifier makes these fields pointers */
	return walk_begin((const __u8 *)(long)fields->data, (const __u8 *)(long)fields->data_end);
}

static __always_inline __u8 *bytes_at(const struct reflection *frame, unsigned long at,
				      unsigned long len)
{
	struct header_walk walk = frame->bytes;

	walk.at = at;
	return (__u8 *)walk_peek(&walk, len);
}

static __always_inline void put_be16(__u8 *at, __u32 value)
{
	at[0] = (__u8)(value >> 8);
	at[1] = (__u8)value;
}

static __always_inline __u32 fold_sum(__u32 sum)
{
	sum = (sum & 0xffff) + (sum >> 16);
	return (sum & 0xffff) + (sum >> 16);
}

/* RFC 1624, for a word of the checksummed bytes that has changed. */
static __always_inline void update_checksum(__u8 *checksum, __u16 before, __u16 after)
{
	put_be16(checksum, ~fold_sum((__u16)~load_be16(checksum) + (__u16)~before + after));
}

/* All these lengths are even, and so are the headers' offsets. */
static __always_inline void swap_neighbours(__u8 *at, const int len)
{
	__u16 *words = (__u16 *)at;

#pragma unroll
	for (int i = 0; i < len / 2; i++) {
		__u16 first = words[i];

		words[i] = words[len / 2 + i];
		words[len / 2 + i] = first;
	}
}

/* Such a datagram is for another host, whose address is the one in its UDP checksum. */
static __always_inline bool ipv4_is_on_its_way(const struct reflection *frame)
{
	unsigned long at = frame->ip + IPV4_LEN;

#pragma nounroll
	for (int i = 0; i < IPV4_MAX_OPTIONS_LEN && at + 2 < frame->transport; i++) {
		const __u8 *option = bytes_at(frame, at, 3);

		if (!option || option[0] == IPV4_OPTION_END)
			break;
		if (option[0] == IPV4_OPTION_LOOSE_ROUTE || option[0] == IPV4_OPTION_STRICT_ROUTE)
			return option[2] <= option[1];
		at = opaque(at + (option[0] == IPV4_OPTION_NOTHING ? 1
				  : option[1] < 2		   ? 2
								   : option[1]));
	}
	return false;
}

static __always_inline bool ipv6_is_on_its_way(const struct reflection *frame, __u8 next)
{
	unsigned long at = frame->ip + IPV6_LEN;

#pragma nounroll
	for (int i = 0; i < WALK_MAX_EXTENSIONS && at < frame->transport; i++) {
		const __u8 *header = bytes_at(frame, at, IPV6_EXTENSION_UNIT);

		if (!header)
			break;
		if (next == NEXT_ROUTING && header[IPV6_SEGMENTS_LEFT])
			return true;
		at = opaque(at + walk_extension_len(next, header));
		next = header[0];
	}
	return false;
}

/* These two also add the addresses to *sum, for the pseudo-header. */
static __always_inline enum steer_answer turn_ipv4(const struct reflection *frame, __u32 *sum)
{
	__u8 *ip, *source;

	if (ipv4_is_on_its_way(frame) || !(ip = bytes_at(frame, frame->ip, IPV4_LEN)))
		return STEER_NOT_UDP;
	source = ip + IPV4_SOURCE;
	if (!source[0] || source[0] >= IPV4_FIRST_GROUP ||
	    source[IPV4_ADDRESS_LEN] >= IPV4_FIRST_GROUP)
		return STEER_NOT_UNICAST;
	if (ip[IPV4_TTL] <= 1)
		return STEER_EXPIRED;
	ip[IPV4_TTL]--;
	update_checksum(ip + IPV4_CHECKSUM, 0x100, 0);
	swap_neighbours(source, IPV4_ADDRESS_LEN);
#pragma unroll
	for (int i = 0; i < IPV4_ADDRESS_LEN; i++)
		*sum += ((const __u16 *)source)[i];
	return STEER_ANSWERED;
}

static __always_inline enum steer_answer turn_ipv6(const struct reflection *frame, __u32 *sum)
{
	__u8 *ip = bytes_at(frame, frame->ip, IPV6_LEN), *source;
	__u32 source_sum = 0;

	if (!ip || ipv6_is_on_its_way(frame, ip[IPV6_NEXT_HEADER]))
		return STEER_NOT_UDP;
	source = ip + IPV6_SOURCE;
#pragma unroll
	for (int i = 0; i < IPV6_ADDRESS_LEN / 2; i++)
		source_sum += ((const __u16 *)source)[i];
	if (!source_sum || source[0] == IPV6_GROUP || source[IPV6_ADDRESS_LEN] == IPV6_GROUP)
		return STEER_NOT_UNICAST;
	if (ip[IPV6_HOP_LIMIT] <= 1)
		return STEER_EXPIRED;
	ip[IPV6_HOP_LIMIT]--;
	swap_neighbours(source, IPV6_ADDRESS_LEN);
	*sum += source_sum;
#pragma unroll
	for (int i = 0; i < IPV6_ADDRESS_LEN / 2; i++)
		*sum += ((const __u16 *)source)[i];
	return STEER_ANSWERED;
}

/* The sum of len bytes, in network order. They may lie in any of the frame's buffers. */
static __always_inline __u32 sum_bytes(struct xdp_md *context, unsigned long at, unsigned long len)
{
	__u32 block[SUM_BLOCK_LEN / sizeof(__u32)], sum = 0;
	unsigned long rest = len % SUM_BLOCK_LEN, last = rest - 1;

	/* The odd part comes from the end, and goes first, while the block is still all zeros. */
	__builtin_memset(block, 0, sizeof(block));
	/* An older verifier does not learn from a comparison with 0 that a length is positive. */
	__asm__ volatile("" : "+r"(last));
	if (last < SUM_BLOCK_LEN)
		bpf_xdp_load_bytes(context, at + len - rest, block, last + 1);
	/* If the compiler knew that len is small, it would drop the bound that the verifier needs.
	 */
	__asm__ volatile("" : "+r"(len));
#pragma nounroll
	for (unsigned long done = 0; done <= WALK_MAX_OFFSET; done += SUM_BLOCK_LEN) {
		sum = (__u32)bpf_csum_diff(0, 0, block, sizeof(block), sum);
		if (done + SUM_BLOCK_LEN > len ||
		    bpf_xdp_load_bytes(context, at + done, block, sizeof(block)))
			break;
	}
	return fold_sum(sum);
}

/* A checksum that the sender left to its NIC holds the pseudo-header's sum: see frame/offload.h. */
static __always_inline void turn_udp(struct reflection *frame, __u32 address_sum)
{
	__u8 *udp = bytes_at(frame, frame->transport, UDP_LEN);
	__u16 len;

	if (!udp)
		return;
	swap_neighbours(udp, PORT_LEN);
	len = load_be16(udp + UDP_TOTAL_LEN);
	if (*(const __u16 *)(udp + UDP_CHECKSUM) ==
		    fold_sum(address_sum + bpf_htons(NEXT_UDP) + bpf_htons(len)) &&
	    len >= UDP_LEN && frame->transport + len <= frame->len)
		frame->unfinished_len = len;
}

/* This comes last, where all paths have joined, so that the verifier unrolls its loop only once. */
static __always_inline void finish_checksum(struct xdp_md *context, const struct reflection *frame)
{
	unsigned long at = opaque(frame->transport), len = opaque(frame->unfinished_len);
	__u16 checksum;

	if (!len)
		return;
	/* To UDP, a zero means that there is no checksum. */
	checksum = (__u16)~sum_bytes(context, at, len) ?: 0xffff;
	bpf_xdp_store_bytes(context, at + UDP_CHECKSUM, &checksum, sizeof(checksum));
}

/* A tunnel without ports, and any unknown protocol, is turned by its addresses alone. */
static __always_inline void turn_stamped_transport(const struct reflection *frame)
{
	__u8 *header = bytes_at(frame, frame->transport, 2L * PORT_LEN);
	__u16 before;

	if (!header || frame->transport + 2L * PORT_LEN > frame->stamp)
		return;
	before = load_be16(header);
	if (frame->protocol == NEXT_UDP || frame->protocol == NEXT_TCP) {
		swap_neighbours(header, PORT_LEN);
		return;
	}
	if (frame->protocol == NEXT_ICMP && header[0] == TYPE_PING)
		header[0] = TYPE_PING_REPLY;
	else if (frame->protocol == NEXT_ICMPV6 && header[0] == TYPE_PING6)
		header[0] = TYPE_PING6_REPLY;
	else
		return;
	update_checksum(header + ICMP_CHECKSUM, before, load_be16(header));
}

static __always_inline enum steer_answer turn_packet(struct reflection *frame)
{
	const __u8 *ip = bytes_at(frame, frame->ip, 1);
	enum steer_answer answer;
	__u32 address_sum = 0;

	if (!ip || (frame->stamp && frame->transport > frame->stamp))
		return STEER_NOT_UDP;
	answer = ip[0] >> 4 == 4 ? turn_ipv4(frame, &address_sum) : turn_ipv6(frame, &address_sum);
	if (answer != STEER_ANSWERED)
		return answer;
	if (frame->stamp)
		turn_stamped_transport(frame);
	else
		turn_udp(frame, address_sum ^ unknown_zero);
	return STEER_ANSWERED;
}

/* A frame with no TTL to lower is answered once, and its stamp remembers that. */
static __always_inline enum steer_answer mark_as_echoed(struct xdp_md *context, unsigned long at)
{
	__u8 stamp[STREAM_STAMP_LEN];
	__u32 check;

	if (bpf_xdp_load_bytes(context, at, stamp, sizeof(stamp)))
		return STEER_NOT_UDP;
	if (stream_stamp_extent(stamp) & STREAM_EXTENT_ECHOED)
		return STEER_EXPIRED;
	stamp[STREAM_STAMP_EXTENT + 1] |= STREAM_EXTENT_ECHOED >> 8;
	check = stream_stamp_check_for(stamp, stream_stamp_id(stamp));
#pragma unroll
	for (int i = 0; i < (int)sizeof(check); i++)
		stamp[STREAM_STAMP_CHECK + i] = (__u8)(check >> 8 * i);
	return bpf_xdp_store_bytes(context, at, stamp, sizeof(stamp)) ? STEER_NOT_UDP
								      : STEER_ANSWERED;
}

/* Where the type field ends that follows a frame's VLAN tags. */
static __always_inline unsigned long link_header_len(struct header_walk walk)
{
	walk_typed_header(&walk, ETHERNET_LEN);
	for (int i = 0; i < MAX_VLAN_TAGS && (walk.type == TYPE_VLAN || walk.type == TYPE_QINQ);
	     i++)
		walk_typed_header(&walk, VLAN_TAG_LEN);
	return opaque(walk.at);
}

static __always_inline void find_stamped_headers(struct reflection *frame)
{
	struct header_walk walk = frame->bytes;

	walk_link(&walk);
	walk.at = walk_blur(walk.at);
	frame->label = opaque(walk.label);
	if (!walk_ip_end(&walk, frame->len))
		return;
	frame->ip = walk.at;
	walk_ip(&walk);
	frame->transport = walk.at;
	frame->protocol = walk.type;
}

/* The frame is a UDP datagram with its transport set, or else has its stamp set. */
static __always_inline enum steer_answer turn_frame(struct xdp_md *context,
						    struct reflection *frame)
{
	enum steer_answer answer = STEER_ANSWERED;
	__u8 *macs, *label;

	if (frame->stamp)
		find_stamped_headers(frame);
	else
		frame->ip = link_header_len(frame->bytes);
	frame->label = opaque(frame->label);
	frame->ip = opaque(frame->ip);
	frame->transport = opaque(frame->transport);
	frame->stamp = opaque(frame->stamp);
	frame->protocol = opaque(frame->protocol);
	frame->bytes = bytes_of(context);

	macs = bytes_at(frame, 0, 2L * MAC_LEN);
	if (!macs || (macs[0] | macs[MAC_LEN]) & MAC_IS_GROUP)
		return STEER_NOT_UNICAST;
	label = frame->label ? bytes_at(frame, frame->label, WALK_WORD) : 0;
	if (label && label[WALK_LABEL_TTL] <= 1)
		return STEER_EXPIRED;
	if (frame->ip)
		answer = turn_packet(frame);
	else if (!frame->label)
		answer = mark_as_echoed(context, frame->stamp);
	if (answer != STEER_ANSWERED)
		return answer;
	label = frame->label ? bytes_at(frame, frame->label, WALK_WORD) : 0;
	if (label)
		label[WALK_LABEL_TTL]--;
	macs = bytes_at(frame, 0, 2L * MAC_LEN);
	if (macs)
		swap_neighbours(macs, MAC_LEN);
	return STEER_ANSWERED;
}
