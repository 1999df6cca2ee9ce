/* SPDX-License-Identifier: MIT */
/* What packet-gso hands to the kernel in one call: one set of headers, and several payloads. */
#pragma once

#include "frame/template.h"

#include <fastpkt/frame.h>
#include <linux/virtio_net.h>
#include <sys/uio.h>

/* Linux 6.2 added this, so older headers lack it. */
#ifndef VIRTIO_NET_HDR_GSO_UDP_L4
#define VIRTIO_NET_HDR_GSO_UDP_L4 5
#endif

/* What every kernel takes in one call. A NIC splits only packets that are shorter than 64 KiB. */
#define GSO_MAX_FRAMES 64
#define GSO_MAX_LEN UINT16_MAX

#define GSO_MAX_HEADERS_LEN (ETHERNET_LEN + MAX_VLAN_TAGS * VLAN_TAG_LEN + IPV6_LEN + UDP_LEN)

/* The kernel takes longer to begin on a piece than it takes here to copy this many bytes. */
#define GSO_MAX_COPIED_PAYLOAD 256

struct gso_call {
	uint32_t frames;
	uint32_t headers_len; /* of each frame */
	uint32_t payload_len; /* of all frames together */
	uint32_t piece_count;
	struct iovec pieces[1 + GSO_MAX_FRAMES];
	/* These two are the first piece. */
	struct virtio_net_hdr offload;
	uint8_t packet[GSO_MAX_HEADERS_LEN + GSO_MAX_FRAMES * GSO_MAX_COPIED_PAYLOAD];
};

/*
 * Takes the first of count frames, and as many of the next as the kernel can make from the same
 * headers. The frames must be plain UDP from a builder, and must last until the call is made.
 */
void fastpkt_gso_call_gather(struct gso_call *call, const struct fastpkt_frame *frames,
			     unsigned int count);

/* How many frames of this length fit into a call, whatever their headers are. */
static inline uint32_t gso_frames_that_fit(uint32_t frame_len)
{
	return MIN((GSO_MAX_LEN - GSO_MAX_HEADERS_LEN) /
			   (frame_len - ETHERNET_LEN - IPV4_LEN - UDP_LEN),
		   GSO_MAX_FRAMES);
}
