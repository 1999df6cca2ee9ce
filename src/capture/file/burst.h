/* SPDX-License-Identifier: MIT */
/* Encoding packets in several threads at once, each into its own part of one output. */
#pragma once

#include "encoder.h"

/* Live packets of one link, which a thread encodes while other threads use the encoder. */
struct burst {
	const struct fastpkt_packet *packets;
	unsigned int count;
	uint32_t link;
	size_t size; /* of their records, or 0 if the packets cannot be written as a burst */
};

/* This and fastpkt_encoder_fill() read only what never changes, and so need no lock. */
struct burst fastpkt_encoder_measure(const struct encoder *encoder,
				     const struct fastpkt_packet *packets, unsigned int count);

/* Sets the burst's link. Returns false if the file has to describe that first. */
bool fastpkt_encoder_place(const struct encoder *encoder, struct burst *burst);

/* Adds the burst to the records that output_claim() gave. */
void fastpkt_encoder_fill(const struct encoder *encoder, const struct burst *burst,
			  const struct records *claimed);
