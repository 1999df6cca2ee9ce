/* SPDX-License-Identifier: MIT */
/*
 * Reading one file of a store. With an outline from the index, a cursor reads only the chosen
 * segments. Without one, it reads the whole file and makes the outline.
 */
#pragma once

#include "snapshot.h"

struct cursor {
	struct stored_file *file;
	struct snapshot snapshot;
	struct fastpkt_reader *reader;
	struct outline outline;
	bool makes_outline;
	uint64_t opened_ns;
	uint64_t wanted;	   /* segments */
	uint64_t boundary;	   /* the offset of the next segment that is not wanted */
	unsigned int next_segment; /* and its index */
	uint64_t pcap_start;	   /* of the joined file that is being read */
	uint64_t packets;	   /* that the file has up to and including the current one */
	/* Plain packets are added only when cursor_numbering() is asked, to keep reading quick. */
	struct numbering numbering;
	uint64_t numbered_packets;
	struct period unread; /* after a failure: the times that it may have cost */
};

/* The numbering up to and including the current packet. */
static inline struct numbering *cursor_numbering(struct cursor *cursor)
{
	if (cursor->packets != cursor->numbered_packets)
		numbering_take_packets(&cursor->numbering,
				       cursor->packets - cursor->numbered_packets, 0);
	cursor->numbered_packets = cursor->packets;
	return &cursor->numbering;
}

/* Loads the file's outline, and wants all of it. The file is opened by the first read. */
void fastpkt_cursor_init(struct cursor *cursor, struct stored_file *file, uint64_t *bytes_read);

/* Passes over the other segments, as far as the wanted ones do not depend on them. */
void fastpkt_cursor_want(struct cursor *cursor, uint64_t segments);

/* As fastpkt_reader_next(). Only -EAGAIN and -EINTR can be repeated. */
int fastpkt_cursor_next(struct cursor *cursor, struct fastpkt_packet *record,
			struct fastpkt_error *error);
void fastpkt_cursor_close(struct cursor *cursor);

/* Reads the whole file for its summary, unless that is known. A failure is left to the search. */
void fastpkt_cursor_survey(struct stored_file *file, uint64_t *bytes_read);
