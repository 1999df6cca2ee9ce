/* SPDX-License-Identifier: MIT */
#include "padding.h"
#include "format.h"

/* pcapng leaves the codes from 0x8000 to each program. A block of its own would count as a frame.
 */
#define OPTION_PADDING 0x8000U
#define PACKET_CAPLEN_AT 20U

static size_t gap_after(uint64_t size, size_t least, uint32_t alignment)
{
	return least + (-(size + least) & (alignment - 1));
}

void fastpkt_pad_pcapng(struct records *records, uint64_t offset, uint32_t alignment)
{
	uint8_t *block = records->bytes + records_size(records, records->count - 1);
	uint8_t *at = records_end(records) - BLOCK_TAIL;
	bool has_options = at > block + PACKET_HEAD + pad4(load32(block + PACKET_CAPLEN_AT));
	size_t least = has_options ? OPTION_HEAD : 2 * OPTION_HEAD;
	size_t length = gap_after(offset + records->size, least, alignment) - least;
	uint32_t size;

	if (!gap_after(offset + records->size, 0, alignment))
		return;
	/* The new option takes the place of the one that ends the list. */
	at -= has_options ? OPTION_HEAD : 0;
	at = store_ordered16(store_ordered16(at, OPTION_PADDING, false), (uint16_t)length, false);
	memset(at, 0, length);
	at = store_ordered32(at + length, OPTION_END, false);
	size = (uint32_t)(at - block) + BLOCK_TAIL;
	store_ordered32(block + sizeof(uint32_t), size, false);
	records->count--;
	records->packets--;
	records_add(records, store_ordered32(at, size, false), RECORD_PACKET);
}

/* An empty member, whose comment takes up the room. */
static size_t pad_gzip(uint8_t *at, uint64_t size, uint32_t alignment)
{
	static const uint8_t head[] = { 0x1f, 0x8b, 8, 0x10, 0, 0, 0, 0, 0, 0xff };
	/* The comment's end, an empty last block, the checksum and the length. */
	static const uint8_t tail[] = { 0, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0 };
	size_t gap = gap_after(size, sizeof(head) + sizeof(tail), alignment);

	memset(at, ' ', gap);
	memcpy(at, head, sizeof(head));
	memcpy(at + gap - sizeof(tail), tail, sizeof(tail));
	return gap;
}

/* The block's size is odd, so some number of copies reaches any alignment. */
static size_t repeat_block(const uint8_t *block, size_t block_size, uint8_t *at, uint64_t size,
			   uint32_t alignment)
{
	size_t gap = 0;

	for (; gap_after(size + gap, 0, alignment); gap += block_size)
		memcpy(at + gap, block, block_size);
	return gap;
}

size_t fastpkt_pad_compressed(enum codec codec, uint8_t *at, uint64_t size, uint32_t alignment)
{
	static const uint8_t empty_zstd_block[] = { 0, 0, 0 };
	/* Its size, a sequence without literals, and the checksum that each of our blocks has. */
	static const uint8_t empty_lz4_block[] = { 1, 0, 0, 0, 0, 0x3e, 0xb0, 0x65, 0xcf };

	if (!gap_after(size, 0, alignment))
		return 0;
	if (codec == CODEC_ZSTD)
		return repeat_block(empty_zstd_block, sizeof(empty_zstd_block), at, size,
				    alignment);
	if (codec == CODEC_LZ4)
		return repeat_block(empty_lz4_block, sizeof(empty_lz4_block), at, size, alignment);
	return pad_gzip(at, size, alignment);
}
