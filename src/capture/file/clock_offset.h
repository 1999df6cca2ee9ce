/* SPDX-License-Identifier: MIT */
/* A sender's clock offset, which pcapng files hold as a comment on each of its interfaces. */
#pragma once

#include "base/base.h"

/* How far a file says that its sender's clock was ahead of the collector's. */
struct recorded_offset {
	int64_t ns;
	bool is_known;
};

/* Stores the option unless the offset is unknown, and returns the address after it. */
uint8_t *fastpkt_clock_offset_store(uint8_t *at, struct recorded_offset offset, bool swapped);

/* The result is unknown for any other comment. */
struct recorded_offset fastpkt_clock_offset_parse(const uint8_t *comment, size_t size);
