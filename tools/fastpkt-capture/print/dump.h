/* SPDX-License-Identifier: MIT */
/* A packet's bytes, in hex or as text. */
#pragma once

#include "protocols.h"

static inline bool dumps_packets(const struct print_options *options)
{
	return options->hex_and_ascii || options->hex || options->ascii;
}

/* What -X, -x or -A asks for. The first of these that is set wins. */
void print_dump(struct printing *printing, struct span frame);

/* The rows of -X. Each starts with a newline. */
void print_hex_and_ascii(struct line *line, struct span bytes);

/* Shows the bytes of an unknown protocol, unless -q is set or the whole packet is in hex anyway. */
void print_unknown_bytes(struct printing *printing, struct span bytes);
