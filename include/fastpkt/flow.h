/* SPDX-License-Identifier: MIT */
/* Building Ethernet/IP frames: once in full, then only the fields that change. */
#ifndef FASTPKT_FLOW_H
#define FASTPKT_FLOW_H

#include <fastpkt/address.h>
#include <fastpkt/error.h>
#include <fastpkt/frame.h>
#include <fastpkt/rss.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The smallest UDP payload that holds a verification stamp. */
#define FASTPKT_STAMP_SIZE 14

enum fastpkt_protocol {
	FASTPKT_PROTOCOL_UDP,
	FASTPKT_PROTOCOL_ICMP, /* echo requests; ICMPv6 for an IPv6 destination */
};

enum fastpkt_size_mix {
	FASTPKT_MIX_NONE,
	FASTPKT_MIX_IMIX, /* 64 (or the smallest that fits), 594 and 1518 bytes, as 7:4:1 */
};

/*
 * What the frames look like. The source address and both ports step on every frame, and every
 * combination comes up once before any repeats. At most the low 32 bits of an address vary.
 */
struct fastpkt_flow {
	size_t struct_size;
	struct fastpkt_address destination; /* required */
	struct fastpkt_prefix sources;	    /* 198.18.0.0/16 or 2001:2::/112 */
	struct fastpkt_mac destination_mac;
	struct fastpkt_mac source_mac;
	struct fastpkt_udp_ports destination_ports;
	struct fastpkt_udp_ports source_ports;
	const void *payload;  /* NULL: zeros, as many as frame_size leaves room for */
	uint32_t payload_len; /* with payload; the frame is padded to 64 bytes if need be */
	uint32_t frame_size;  /* without payload; 64, or the smallest that fits */
	uint32_t vlan;	      /* 802.1Q id, 1 to 4094; 0 is untagged */
	uint32_t protocol;    /* enum fastpkt_protocol */
	uint64_t skip;	      /* start this many steps into the sources and ports */
	uint32_t stream_id;   /* not 0: replace the payload's bytes by a verification stamp */
	uint32_t target_queue_count;
	const uint32_t *target_queues; /* with rss: load only these; all in its table */
	/*
	 * Use only sources and ports that load the receiver's queues equally, in turn. If it does
	 * not say whether ports are hashed, and source_ports is not set, they may vary from 40000
	 * to 41024 so that it does not matter.
	 */
	const struct fastpkt_rss *rss;
	/* Sizes that vary come in shuffled rounds, each of which holds the whole mix. */
	uint32_t last_frame_size; /* with frame_size: every size from that one to this */
	uint32_t size_mix;	  /* enum fastpkt_size_mix, in place of any size */
};

/* Makes the frames of one flow in turn. One thread at a time may use it. */
struct fastpkt_builder;

/* Fails with -EINVAL or -ENOMEM. The caller closes *builder. */
int fastpkt_builder_open(const struct fastpkt_flow *flow, struct fastpkt_builder **builder,
			 struct fastpkt_error *error);
void fastpkt_builder_close(struct fastpkt_builder *builder);

/* The size of the largest frame, with its FCS. Buffers need FASTPKT_FCS_SIZE bytes less. */
uint32_t fastpkt_builder_frame_size(const struct fastpkt_builder *builder);
double fastpkt_builder_mean_frame_size(const struct fastpkt_builder *builder);

/*
 * Writes the next count frames: prepare, then patch. Each len is the buffer's room on entry, and
 * the frame's length on return. Fails with -EMSGSIZE, having written nothing, if one is too small.
 */
int fastpkt_builder_build(struct fastpkt_builder *builder, struct fastpkt_frame *frames,
			  unsigned int count);

/* Writes the bytes that all the flow's frames share. Takes len and fails as above. */
int fastpkt_builder_prepare(const struct fastpkt_builder *builder, struct fastpkt_frame *frames,
			    unsigned int count);

/* Turns buffers that this builder has prepared or built before into the next count frames. */
void fastpkt_builder_patch(struct fastpkt_builder *builder, struct fastpkt_frame *frames,
			   unsigned int count);

#ifdef __cplusplus
}
#endif

#endif
