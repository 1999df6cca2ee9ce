/* SPDX-License-Identifier: MIT */
#include "numbering.h"
#include "file_origin.h"

#define FILLER_CHECKED_SIZE 12U

static struct numbering begin(const struct block *header)
{
	struct file_origin origin = { 0 };
	struct block_option option;
	uint32_t version = 0;

	for (size_t at = SECTION_HEAD; block_next_option(header, &at, &option);) {
		if (option.code == ORIGIN_OPTION && option.size == STORED_ORIGIN_SIZE)
			origin = origin_load(option.value);
		else if (option.code == SHB_NUMBERING && option.size == sizeof(version))
			version = load_ordered32(option.value, header->swapped);
	}
	if (!origin.host || origin.first >= NUMBER_LIMIT || version != NUMBERING_VERSION)
		return (struct numbering){ 0 };
	return (struct numbering){ origin.first, .state = NUMBERING_GIVEN };
}

void fastpkt_numbering_store_in_filler(uint8_t body[FILLER_NUMBER_SIZE], uint64_t number)
{
	uint8_t *at = store_le64(store_le32(body, NUMBERING_VERSION), number);

	store_le32(at, fastpkt_crc32c(body, FILLER_CHECKED_SIZE));
}

static void pass_filler(struct numbering *numbering, const struct block *filler)
{
	const uint8_t *body = filler->bytes + BLOCK_HEAD;
	uint8_t expected[FILLER_NUMBER_SIZE];
	uint64_t number;

	numbering->holes++;
	numbering->state = NUMBERING_BROKEN;
	if (filler->size < BLOCK_HEAD + FILLER_NUMBER_SIZE + BLOCK_TAIL)
		return;
	number = load_le64(body + sizeof(uint32_t));
	fastpkt_numbering_store_in_filler(expected, number);
	if (memcmp(body, expected, sizeof(expected)) != 0 || number < numbering->next ||
	    number >= NUMBER_LIMIT)
		return;
	numbering->next = number;
	numbering->state = NUMBERING_GIVEN;
}

void fastpkt_numbering_take_block(struct numbering *numbering, const struct block *block,
				  uint64_t offset)
{
	if (block->type == BLOCK_SECTION && !offset) {
		*numbering = begin(block);
	} else if (numbering->state == NUMBERING_NONE || block->type == BLOCK_INTERFACE) {
		return;
	} else if (block->type == BLOCK_FILLER) {
		pass_filler(numbering, block);
	} else {
		/* Another file was joined to this one, or a packet's type is damaged. */
		numbering_break(numbering);
	}
}
