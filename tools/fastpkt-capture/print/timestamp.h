/* SPDX-License-Identifier: MIT */
/* The time at the start of a line. */
#pragma once

#include "line.h"
#include "print_options.h"

struct timestamps {
	uint64_t second; /* that the text shows */
	char text[32];
	size_t text_len;
	uint64_t reference; /* the previous or the first packet's time, in nanoseconds */
};

void timestamps_start(struct timestamps *timestamps);

/* Writes the time and a space, or nothing with -t. */
void print_timestamp(struct line *line, struct timestamps *timestamps,
		     const struct print_options *options, uint64_t time_ns);
