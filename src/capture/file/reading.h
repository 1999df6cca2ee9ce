/* SPDX-License-Identifier: MIT */
/* The reader's state, shared by its two formats. */
#pragma once

#include "block.h"
#include "damage.h"
#include "origin.h"

#include <fastpkt/reader.h>

struct interface {
	struct place_names names; /* only in the table of a section */
	int64_t offset_s;
	uint64_t tick_ns; /* 0 if a tick is no whole number of nanoseconds */
	uint32_t link_type;
	uint32_t snaplen;
	int fcs_bytes;
	uint8_t resolution;
};

struct fastpkt_reader {
	struct input input;
	struct fastpkt_origin origin;
	struct interface first;
	struct zero_run zeros;
	struct fastpkt_notifier notifier;
	bool has_joins;
	bool reported_padding;

	/* Of the pcap file, or of the current one where several were joined. */
	struct interface pcap;
	uint64_t first_record; /* its offset */
	uint32_t record_head;  /* 0 in pcapng, which the rest is for */

	struct context context;
	size_t context_capacity;
	struct interface *interfaces;
	uint32_t interface_count, interface_capacity;
	uint32_t earlier_interfaces; /* in the sections and files before this one */
};

/* As fastpkt_reader_open(). The name is only for messages, and no lock is taken. */
int fastpkt_reader_open_source(const struct byte_source *source, const char *name,
			       struct fastpkt_reader **reader, struct fastpkt_error *error);

/* Whether a file that begins so may hold a capture, in a form that the reader lacks. */
bool fastpkt_is_foreign_capture(const uint8_t *bytes, size_t size);

/* A timestamp in a block that begins with an interface's number, or 0 if there is no such one. */
uint64_t fastpkt_pcapng_time(const struct fastpkt_reader *reader, const struct block *block,
			     const uint8_t *at);

/* A next gives this, and takes nothing, if another file begins where a record should. */
#define NEXT_IS_FILE 2

/* Each start looks at the input's first four bytes, and returns 1 if the format is another. */
int fastpkt_pcap_start(struct fastpkt_reader *reader, struct fastpkt_error *error);
int fastpkt_pcap_next(struct fastpkt_reader *reader, struct fastpkt_packet *packet,
		      struct fastpkt_error *error);
int fastpkt_pcapng_start(struct fastpkt_reader *reader, struct fastpkt_error *error);
void fastpkt_pcapng_forget_interfaces(struct fastpkt_reader *reader);
void fastpkt_pcapng_enter(struct fastpkt_reader *reader);
int fastpkt_pcapng_next(struct fastpkt_reader *reader, struct fastpkt_packet *packet,
			struct fastpkt_error *error);

/* Some writers stored their system's DLT_RAW in place of the portable number. */
#define LINK_RAW_LEGACY 12U

static inline uint32_t portable_link_type(uint32_t stored)
{
	return stored == LINK_RAW_LEGACY ? FASTPKT_LINK_RAW : stored;
}
