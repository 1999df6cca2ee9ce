/* SPDX-License-Identifier: MIT */
/* A pcapng block whose lengths have been checked, and its options. */
#pragma once

#include "format.h"

struct block {
	const uint8_t *bytes;
	uint32_t type;
	uint32_t size;
	bool swapped;
};

struct block_option {
	const uint8_t *value;
	uint16_t code;
	uint16_t size;
};

static inline struct block block_at(const uint8_t *bytes, bool swapped)
{
	return (struct block){ bytes, load_ordered32(bytes, swapped),
			       load_ordered32(bytes + 4, swapped), swapped };
}

/* Packets can be read without these blocks, though not resolved or decrypted. */
static inline bool block_is_extra(const struct block *block)
{
	return block->type == BLOCK_NAMES || block->type == BLOCK_SECRETS;
}

/* An option that overruns its block ends the list: the packet itself is still good. */
static inline bool block_next_option(const struct block *block, size_t *at,
				     struct block_option *option)
{
	size_t end = block->size - BLOCK_TAIL;

	if (*at + OPTION_HEAD > end)
		return false;
	option->code = load_ordered16(block->bytes + *at, block->swapped);
	option->size = load_ordered16(block->bytes + *at + 2, block->swapped);
	option->value = block->bytes + *at + OPTION_HEAD;
	*at += OPTION_HEAD + pad4(option->size);
	return option->code != OPTION_END && *at <= end;
}

/* For the header of a section that may lack some of the packets that it had. */
static inline void block_withdraw_numbering(uint8_t *header, bool swapped)
{
	struct block block = block_at(header, swapped);
	struct block_option option;

	for (size_t at = SECTION_HEAD; block_next_option(&block, &at, &option);)
		if (option.code == SHB_NUMBERING && option.size == sizeof(uint32_t))
			memset(header + (option.value - header), 0, option.size);
}
