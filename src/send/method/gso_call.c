/* SPDX-License-Identifier: MIT */
#include "send/method/gso_call.h"
#include "frame/sums.h"

_Static_assert(offsetof(struct gso_call, packet) ==
		       offsetof(struct gso_call, offload) + sizeof(struct virtio_net_hdr),
	       "the offload header and the packet are one piece");

/* From half this length up to all of it, two overlapping copies are quicker than memcpy(). */
#define SHORT_COPY 32

/* Frames are compared up to the UDP checksum, which comes this early over untagged IPv4. */
#define LEAST_COMPARED (ETHERNET_LEN + IPV4_LEN + UDP_CHECKSUM)
_Static_assert(LEAST_COMPARED % sizeof(uint64_t) == 0, "they are compared in whole words");

struct layout {
	uint32_t ip_at;
	uint32_t udp_at;
	bool is_ipv4;
};

static struct layout layout_of(const struct fastpkt_frame *frame)
{
	uint32_t type_at = ethernet_type_at(frame->data, 0, frame->len), ip_at = type_at + 2;
	bool is_ipv4 = load_be16(frame->data + type_at) == TYPE_IPV4;

	return (struct layout){ ip_at, ip_at + (is_ipv4 ? IPV4_LEN : IPV6_LEN), is_ipv4 };
}

/* The kernel pads none of the frames that it makes, so a padded frame must go by itself. */
static bool is_padded(const struct fastpkt_frame *frame, struct layout layout)
{
	return layout.udp_at + load_be16(frame->data + layout.udp_at + UDP_TOTAL_LEN) != frame->len;
}

/* The loop has a fixed length for the shortest headers, so that the compiler unrolls it. */
ALWAYS_INLINE bool same_headers(const uint8_t *a, const uint8_t *b, size_t len)
{
	uint64_t difference = 0;

#pragma GCC unroll 5
	for (size_t at = 0; at < LEAST_COMPARED; at += sizeof(uint64_t))
		difference |= load64(a + at) ^ load64(b + at);
	return !difference &&
	       (len == LEAST_COMPARED ||
		!memcmp(a + LEAST_COMPARED, b + LEAST_COMPARED, len - LEAST_COMPARED));
}

/* Whether only the lengths, the checksums that cover them, and the payloads differ. */
static bool same_but_for_length(const uint8_t *first, const uint8_t *other, struct layout layout)
{
	uint32_t length_at = layout.ip_at + (layout.is_ipv4 ? IPV4_TOTAL_LEN : IPV6_PAYLOAD_LEN);
	uint8_t headers[GSO_MAX_HEADERS_LEN];

	memcpy(headers, other, layout.udp_at + UDP_TOTAL_LEN);
	store16(headers + length_at, load16(first + length_at));
	if (layout.is_ipv4)
		store16(headers + layout.ip_at + IPV4_CHECKSUM,
			load16(first + layout.ip_at + IPV4_CHECKSUM));
	return !memcmp(first, headers, layout.udp_at + UDP_TOTAL_LEN);
}

/* The kernel cuts the payload into equal parts, so only the last frame may be shorter. */
static uint32_t count_alike(const struct fastpkt_frame *frames, uint32_t count,
			    struct layout layout)
{
	uint32_t headers_len = layout.udp_at + UDP_LEN, len = frames->len, alike = 1;
	const struct fastpkt_frame *next;

	if (len == headers_len || is_padded(frames, layout))
		return 1;
	count = MIN(count, MIN((GSO_MAX_LEN - headers_len) / (len - headers_len), GSO_MAX_FRAMES));
	while (alike < count && frames[alike].len == len &&
	       same_headers(frames->data, frames[alike].data, layout.udp_at + UDP_CHECKSUM))
		alike++;
	next = frames + alike;
	return alike + (alike < count && next->len < len && next->len > headers_len &&
			same_but_for_length(frames->data, next->data, layout) &&
			!is_padded(next, layout));
}

static void add_piece(struct gso_call *call, void *data, size_t len)
{
	call->pieces[call->piece_count++] = (struct iovec){ data, len };
}

static void copy_payloads(struct gso_call *call, const struct fastpkt_frame *frames)
{
	size_t headers_len = call->headers_len, count = call->frames;
	uint8_t *start = call->packet + headers_len, *to = start;

	for (size_t i = 0; i < count; i++) {
		const uint8_t *from = frames[i].data + headers_len;
		size_t len = frames[i].len - headers_len;

		if (len >= SHORT_COPY / 2 && len <= SHORT_COPY) {
			memcpy(to, from, SHORT_COPY / 2);
			memcpy(to + len - SHORT_COPY / 2, from + len - SHORT_COPY / 2,
			       SHORT_COPY / 2);
		} else {
			memcpy(to, from, len);
		}
		to += len;
	}
	call->payload_len = (uint32_t)(to - start);
	call->pieces->iov_len += call->payload_len;
	/* The kernel then keeps all in one buffer, and need not count references to pages. */
	call->offload.hdr_len += (uint16_t)call->payload_len;
}

static void list_payloads(struct gso_call *call, const struct fastpkt_frame *frames)
{
	call->payload_len = 0;
	for (uint32_t i = 0; i < call->frames; i++) {
		add_piece(call, frames[i].data + call->headers_len,
			  frames[i].len - call->headers_len);
		call->payload_len += frames[i].len - call->headers_len;
	}
}

/*
 * The headers describe one long datagram. In place of the UDP checksum they hold the sum of the
 * pseudo-header, which the kernel or the NIC corrects and completes for each frame.
 */
static void describe_whole(struct gso_call *call, struct layout layout)
{
	uint8_t *ip = call->packet + layout.ip_at, *udp = call->packet + layout.udp_at;
	uint8_t *addresses = ip + (layout.is_ipv4 ? IPV4_SOURCE : IPV6_SOURCE);
	uint16_t udp_len = (uint16_t)(UDP_LEN + call->payload_len);

	if (layout.is_ipv4) {
		store_be16(ip + IPV4_TOTAL_LEN, IPV4_LEN + udp_len);
		store16(ip + IPV4_CHECKSUM, 0);
		store16(ip + IPV4_CHECKSUM, checksum_of_sum(fastpkt_sum(ip, IPV4_LEN), false));
	} else {
		store_be16(ip + IPV6_PAYLOAD_LEN, udp_len);
	}
	store_be16(udp + UDP_TOTAL_LEN, udp_len);
	store16(udp + UDP_CHECKSUM, sum_add16(fastpkt_sum(addresses, (size_t)(udp - addresses)),
					      sum_add16(htobe16(NEXT_UDP), htobe16(udp_len))));
}

void fastpkt_gso_call_gather(struct gso_call *call, const struct fastpkt_frame *frames,
			     unsigned int count)
{
	struct layout layout = layout_of(frames);

	call->headers_len = layout.udp_at + UDP_LEN;
	call->payload_len = frames->len - call->headers_len;
	call->frames = count_alike(frames, count, layout);
	call->piece_count = 0;
	add_piece(call, &call->offload, sizeof(call->offload));
	if (call->frames == 1) {
		call->offload = (struct virtio_net_hdr){ 0 };
		add_piece(call, frames->data, frames->len);
		return;
	}
	/* A packet socket reads these fields in the host's byte order. */
	call->offload = (struct virtio_net_hdr){
		.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
		.gso_type = VIRTIO_NET_HDR_GSO_UDP_L4,
		.hdr_len = (uint16_t)call->headers_len,
		.gso_size = (uint16_t)call->payload_len,
		.csum_start = (uint16_t)layout.udp_at,
		.csum_offset = UDP_CHECKSUM,
	};
	memcpy(call->packet, frames->data, call->headers_len);
	call->pieces->iov_len += call->headers_len;
	if (call->offload.gso_size <= GSO_MAX_COPIED_PAYLOAD)
		copy_payloads(call, frames);
	else
		list_payloads(call, frames);
	describe_whole(call, layout);
}
