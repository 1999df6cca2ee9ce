/* SPDX-License-Identifier: MIT */
/* Finding what is whole in one of the collector's capture files, or in a compressed copy. */
#pragma once

#include "capture/store/file_origin.h"
#include "capture/store/numbering.h"
#include "ship/protocol.h"

/* Where a section header has the origin's bytes. */
#define ORIGIN_AT 28U

struct scan {
	/* The caller sets these. */
	uint64_t boundary; /* the length that the host's state knows of */
	bool origin_only;  /* stop after the first block */
	bool mends;	   /* make the file readable; the descriptor is then open for writing too */
	/* If not NULL, it is given each whole block. It returns 0 or a negative errno. */
	int (*visit)(void *context, uint8_t *block, uint32_t size);
	void *context;

	struct file_origin origin;
	bool is_foreign; /* it does not begin as a capture file of the collector does */
	bool has_header; /* without one, no reader gets at the packets */
	bool is_shifted; /* bytes were put in or taken out, which cannot be repaired in place */
	uint64_t end;	 /* of the last whole block */
	uint64_t packets, bytes;	     /* whole ones, and their captured bytes */
	uint64_t known_packets, known_bytes; /* those within the boundary */
	uint64_t following_packets;	     /* those that follow the boundary without a break */
	uint64_t holes;			     /* damaged stretches with whole blocks behind them */
	uint64_t packets_before_hole;	     /* the first hole; all packets if there is none */
	struct numbering numbering;	     /* up to the block that is visited, and with it */
	/* The number after the last known packet before that hole, or less if the file cannot tell.
	 */
	uint64_t number_before_hole;
	uint64_t hole_offset;	     /* of the latest hole */
	uint64_t fillers;	     /* holes that were repaired before */
	uint64_t numbers_after_hole; /* the packets since the latest hole, and the drops between
					them */
};

/*
 * Reads the file from its start. Repairing covers each hole with a block that readers skip, and
 * cuts off an end that holds no whole block. It never touches a whole packet, or a file that has no
 * header. Returns 0 or a negative errno.
 */
int fastpkt_scan(int fd, struct scan *scan);
int fastpkt_scan_at(int folder, const char *name, struct scan *scan);

/*
 * For a file whose only hole the scan has just repaired: notes in the filler which number the next
 * packet has, so that a search can tell the rest of the file from its copies. `end` is the number
 * after the file's last packet. A failure only leaves those packets without numbers.
 */
void fastpkt_scan_number_after_hole(int folder, const char *name, const struct scan *scan,
				    uint64_t end);

/* Whether this whole block is a section header with room for an origin. */
bool fastpkt_scan_has_origin(const uint8_t *block, uint32_t size);
