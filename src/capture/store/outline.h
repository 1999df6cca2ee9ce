/* SPDX-License-Identifier: MIT */
/* Which times lie where in one capture file. The index stores these structs as they are. */
#pragma once

#include "capture/file/reading.h"
#include "numbering.h"

/* A set of segments is a 64-bit mask. */
#define MAX_SEGMENTS 64U
#define ALL_SEGMENTS UINT64_MAX

#define END_OF_TIME UINT64_MAX

/* Both ends belong to it. It is empty if it ends before it starts. */
struct period {
	uint64_t earliest_ns, latest_ns;
};

#define NO_TIME ((struct period){ END_OF_TIME, 0 })
#define ANY_TIME ((struct period){ 0, END_OF_TIME })

/* How much of a file a summary rests on. */
enum evidence {
	EVIDENCE_NONE,
	EVIDENCE_HEAD,	 /* its first packet */
	EVIDENCE_ENDS,	 /* its first and its last packet */
	EVIDENCE_PREFIX, /* all that a collector had written when the file was still open */
	EVIDENCE_WHOLE,
};

struct summary {
	struct period period; /* of the packets that were seen, and of any that damage hides */
	uint64_t first_ns, last_ns;	  /* in the file's order */
	uint64_t packets;		  /* that were seen */
	uint64_t context_segments;	  /* those with blocks that later packets depend on */
	uint64_t host, run, first_number; /* as in struct file_origin */
	struct numbering numbering;	  /* after the packets that were seen */
	uint64_t drops;			  /* by the statistics after the last packet */
	struct period drops_period;
	uint32_t link_type;
	uint16_t evidence;
	uint16_t segment_count;
};

/* Whole records, up to the next segment. The last segment reaches to the end of the file. */
struct segment {
	uint64_t offset; /* in the uncompressed file */
	uint64_t packets_before;
	struct period period;
	struct numbering numbering; /* before its first record */
};

struct outline {
	struct summary summary;
	struct segment segments[MAX_SEGMENTS];
	uint64_t segment_bytes, dropped_before; /* while it is being made */
};

static inline bool periods_overlap(struct period a, struct period b)
{
	return MAX(a.earliest_ns, b.earliest_ns) <= MIN(a.latest_ns, b.latest_ns);
}

static inline struct period periods_join(struct period a, struct period b)
{
	return (struct period){ MIN(a.earliest_ns, b.earliest_ns), MAX(a.latest_ns, b.latest_ns) };
}

void fastpkt_outline_begin(struct outline *outline);

/* Notes packets whose records, with any descriptions that they need, begin at the offset. */
void fastpkt_outline_add_packets(struct outline *outline, uint64_t offset,
				 const struct fastpkt_packet *packets, unsigned int count,
				 bool has_context);

/* For a writer: the first of the packets that are noted next has this drop count. */
static inline void outline_add_drops(struct outline *outline, uint64_t count)
{
	outline->dropped_before = count;
}

/* Notes any record that a reader has returned. */
void fastpkt_outline_add_record(struct outline *outline, uint64_t offset,
				const struct fastpkt_reader *reader,
				const struct fastpkt_packet *record, bool has_context);

/* Ends the outline with a part of the file that could hold packets of this period. */
void fastpkt_outline_add_unknown(struct outline *outline, uint64_t offset, struct period period);

/* The segments that may hold packets of the period. */
uint64_t fastpkt_outline_select(const struct outline *outline, struct period period);
