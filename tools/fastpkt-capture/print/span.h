/* SPDX-License-Identifier: MIT */
/* A part of a packet. Nothing here reads beyond the captured bytes. */
#pragma once

#include "digits.h"

#include <stdbool.h>
#include <sys/param.h>

struct span {
	const uint8_t *data;
	uint32_t captured; /* the bytes at data */
	uint32_t len;	   /* as the enclosing header states it; never less than captured */
};

static inline bool span_has(struct span span, uint32_t at, uint32_t count)
{
	return (uint64_t)at + count <= span.captured;
}

/* What follows the first bytes. It is empty if the span is shorter than that. */
static inline struct span span_after(struct span span, uint32_t count)
{
	uint32_t passed = MIN(count, span.captured);

	return (struct span){ span.data + passed, span.captured - passed,
			      span.len - MIN(count, span.len) };
}

/* For a header that states its own length. */
static inline struct span span_first(struct span span, uint32_t len)
{
	return (struct span){ span.data, MIN(len, span.captured), len };
}

/* These read big-endian numbers, and give 0 for one that was not captured whole. */
static inline uint8_t span_u8(struct span span, uint32_t at)
{
	return span_has(span, at, 1) ? span.data[at] : 0;
}

static inline uint16_t span_u16(struct span span, uint32_t at)
{
	return span_has(span, at, 2) ? load_be16(span.data + at) : 0;
}

static inline uint32_t span_u32(struct span span, uint32_t at)
{
	return span_has(span, at, 4) ? load_be32(span.data + at) : 0;
}
