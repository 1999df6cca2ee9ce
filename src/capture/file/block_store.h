/* SPDX-License-Identifier: MIT */
/* Storing the parts of pcapng blocks. Each call returns the address after what it has stored. */
#pragma once

#include "origin.h"

#include <stdio.h>

#define APPLICATION "libfastpkt " FASTPKT_VERSION
#define MAX_DESCRIPTION 288U

static inline uint8_t *store_padded(uint8_t *at, const void *bytes, size_t size)
{
	memset(at + (size & ~(size_t)3), 0, 4);
	memcpy(at, bytes, size);
	return at + pad4(size);
}

static inline uint8_t *store_option_head(uint8_t *at, uint16_t code, size_t size, bool swapped)
{
	return store_ordered16(store_ordered16(at, code, swapped), (uint16_t)size, swapped);
}

static inline uint8_t *store_option(uint8_t *at, uint16_t code, const void *value, size_t size,
				    bool swapped)
{
	return store_padded(store_option_head(at, code, size, swapped), value, size);
}

static inline uint8_t *store_option32(uint8_t *at, uint16_t code, uint32_t value, bool swapped)
{
	return store_ordered32(store_option_head(at, code, sizeof(value), swapped), value, swapped);
}

static inline uint8_t *store_option64(uint8_t *at, uint16_t code, uint64_t value, bool swapped)
{
	return store_ordered64(store_option_head(at, code, sizeof(value), swapped), value, swapped);
}

static inline uint8_t *store_time(uint8_t *at, uint64_t ns, bool swapped)
{
	return store_ordered32(store_ordered32(at, (uint32_t)(ns >> 32), swapped), (uint32_t)ns,
			       swapped);
}

static inline uint8_t *store_host(uint8_t *at, const char *host, bool swapped)
{
	char text[MAX_DESCRIPTION];

	snprintf(text, sizeof(text), HOST_DESCRIPTION "%s", host);
	return store_option(at, IF_DESCRIPTION, text, strlen(text), swapped);
}

/* Frames the body that has been stored from block + BLOCK_HEAD up to `at`. */
ALWAYS_INLINE uint8_t *frame_block(uint8_t *block, uint32_t type, uint8_t *at, bool swapped)
{
	uint32_t size = (uint32_t)(at - block) + BLOCK_TAIL;

	store_ordered32(store_ordered32(block, type, swapped), size, swapped);
	return store_ordered32(at, size, swapped);
}

/* The fixed fields of a section header, whose length is "not given". */
static inline uint8_t *store_section_head(uint8_t *block, bool swapped)
{
	uint8_t *at = store_ordered32(block + BLOCK_HEAD, PCAPNG_MAGIC, swapped);

	at = store_ordered16(store_ordered16(at, PCAPNG_MAJOR, swapped), 0, swapped);
	return store_ordered64(at, UINT64_MAX, swapped);
}
