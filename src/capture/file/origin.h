/* SPDX-License-Identifier: MIT */
/* What the reader hands to the recorder with each record. */
#pragma once

#include "clock_offset.h"
#include "format.h"

#include <fastpkt/packet.h>

/*
 * The blocks of a pcapng section that later ones depend on: its header, interfaces, names and
 * secrets, in the file's order. Every file that holds a part of the section repeats them.
 */
struct context {
	uint64_t id; /* with the address, it tells one section from any other */
	uint8_t *blocks;
	size_t size;
	size_t extras_size; /* the part that is names and secrets */
	bool incomplete;    /* the section has more names and secrets than it can hold */
};

/* Where packets were captured. Each name is printable ASCII, or NULL if it is not known. */
struct place_names {
	char *interface;
	char *host;
	struct recorded_offset clock_offset; /* of that host */
};

/* pcapng has no option for the host of an interface, so its description is this and the host. */
#define HOST_DESCRIPTION "fastpkt sender "

struct fastpkt_origin {
	const struct place_names *names; /* may be NULL */
	const struct context *context;	 /* NULL in pcap */
	const uint8_t *block;		 /* NULL in pcap */
	uint64_t dropped_before;	 /* by the packet's drop count */
	uint32_t block_size;
	uint32_t snaplen;
	int fcs_bytes;
	bool swapped;
	bool is_live;		       /* the origin only names the interface of a live capture */
	bool in_context;	       /* the block is the context's last */
	struct fastpkt_packet as_read; /* the block stands for the packet only while they agree */
};

/* For the packets of one of several live interfaces. The names must outlast the packets. */
static inline struct fastpkt_origin origin_of_live_interface(const struct place_names *names)
{
	return (struct fastpkt_origin){ .names = names, .fcs_bytes = FCS_UNKNOWN, .is_live = true };
}

static inline bool packet_is_from_file(const struct fastpkt_packet *packet)
{
	return packet->origin && !packet->origin->is_live;
}
