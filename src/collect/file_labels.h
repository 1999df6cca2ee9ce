/* SPDX-License-Identifier: MIT */
/*
 * What a host's capture files say besides their packets: where the sender dropped packets, so that
 * a search can number the others without the gap log, and how far the sender's clock is off.
 */
#pragma once

#include "capture/file/encoder.h"
#include "capture/store/outline.h"
#include "collect/storage.h"

/* Zeros are the state before the first file. */
struct file_labels {
	uint64_t hole_run, hole_size; /* of the drops that no packet has followed yet */
	struct clock_offset latest_offset;
	/* Of the latest file. */
	uint64_t run;
	uint64_t begun_ns;
	struct clock_offset offset;
};

/* Call it before the file's first record, once the outline has the file's origin. */
void fastpkt_labels_begin_file(struct file_labels *labels, struct encoder *encoder,
			       struct outline *outline);

/* Call it before each fastpkt_encoder_record(). */
void fastpkt_labels_mark_hole(struct file_labels *labels, struct encoder *encoder,
			      struct outline *outline);

/* These return whether further packets need a new file. */
bool fastpkt_labels_note_gap(struct file_labels *labels, const struct gap *gap);
bool fastpkt_labels_note_clock(struct file_labels *labels, struct clock_offset offset);
