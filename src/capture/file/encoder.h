/* SPDX-License-Identifier: MIT */
/* Turning packets into the records of pcap or pcapng. */
#pragma once

#include "origin.h"
#include "output.h"

#include <fastpkt/capture_source.h>
#include <fastpkt/recorder.h>

#define MAX_LINKS 256U

/* An interface of the file. pcap has one. */
struct link {
	uint32_t type;
	uint32_t interface;
	int fcs_bytes;
};

static inline struct link link_of(const struct fastpkt_packet *packet)
{
	return (struct link){
		.type = packet->link_type,
		.interface = packet->interface,
		.fcs_bytes = packet->origin ? packet->origin->fcs_bytes : FCS_UNKNOWN,
	};
}

static inline bool is_link_of(const struct link *link, const struct fastpkt_packet *packet)
{
	return link->type == packet->link_type && link->interface == packet->interface &&
	       link->fcs_bytes == link_of(packet).fcs_bytes;
}

/* An interface of a live capture, which each file describes whether or not it has packets. */
struct noted_interface {
	char name[FASTPKT_NAME_SIZE];
	uint32_t link_type;
	struct fastpkt_recorder_drops drops;
};

struct encoder {
	struct output *output;
	const struct fastpkt_recorder_options *options;
	bool pcapng;
	/* One more option for each section header of our own, if the size is not 0. */
	uint16_t section_option_code, section_option_size;
	const void *section_option;
	const char *host;		     /* of packets that do not name their own, or NULL */
	struct recorded_offset clock_offset; /* of that host */
	/* The caller sets dropped_before wherever it leaves packets out, and the header says so. */
	bool is_numbered;
	uint64_t dropped_before; /* the next fastpkt_encoder_record() stores this, and clears it */
	const struct fastpkt_annotation *annotation; /* of the packet being written, or NULL */

	bool swapped;
	uint32_t link_count; /* 0 unless a header of our own is in force */
	uint32_t last_link;
	/* The section being copied from a reader, if any. The pointer is only compared. */
	const struct context *context;
	uint64_t context_id;
	size_t context_copied;
	/* How much of which section's context has been written before, in any file. */
	uint64_t seen_id;
	size_t seen_size;
	uint64_t repeated_bytes; /* of contexts, over all files */
	uint32_t pcap_snaplen;
	bool reported_snaplen, reported_extras;
	struct link links[MAX_LINKS];
	uint32_t noted_count;
	struct noted_interface noted[FASTPKT_MAX_CAPTURE_INTERFACES];
};

/* Copies the list, which may be NULL. */
int fastpkt_encoder_note_interfaces(struct encoder *encoder,
				    const struct fastpkt_recorder_interface *list,
				    struct fastpkt_error *error);

/* The output has moved on to a new file. */
void fastpkt_encoder_reset(struct encoder *encoder);

/* Gives a file that is still empty the header that the options describe. */
int fastpkt_encoder_header(struct encoder *encoder, struct fastpkt_error *error);

/* A packet for which this fails is not in the output's counts. */
int fastpkt_encoder_record(struct encoder *encoder, const struct fastpkt_packet *packet,
			   struct fastpkt_error *error);

/*
 * The short way for live packets of the last record's link. It stops where the buffer or the file
 * is nearly full, and returns how many it took.
 */
unsigned int fastpkt_encoder_follow(struct encoder *encoder, const struct fastpkt_packet *packets,
				    unsigned int count, uint64_t size_limit);

/* The drops are those of the first interface, unless interfaces have been noted. */
int fastpkt_encoder_statistics(struct encoder *encoder, const struct fastpkt_recorder_drops *drops,
			       uint64_t start_ns, uint64_t end_ns, struct fastpkt_error *error);
