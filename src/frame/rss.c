/* SPDX-License-Identifier: MIT */
#include "frame/rss.h"
#include "frame/address.h"

#include <endian.h>
#include <stdlib.h>

uint32_t fastpkt_toeplitz(const uint8_t *key, const uint8_t *data, size_t len)
{
	uint64_t window = 0;
	uint32_t hash = 0;

	for (size_t i = 0; i < sizeof(hash); i++)
		window = window << 8 | key[i];
	for (size_t i = 0; i < len; i++) {
		window = window << 8 | key[i + sizeof(hash)];
		for (unsigned int bit = 0; bit < 8; bit++)
			if (data[i] & 0x80 >> bit)
				hash ^= (uint32_t)(window >> (8 - bit));
	}
	return hash;
}

void fastpkt_rss_set_key(struct fastpkt_rss *rss, const uint8_t key[RSS_MIN_KEY])
{
	for (size_t at = 0; at < RSS_MAX_INPUT; at++)
		for (size_t value = 0; value <= UINT8_MAX; value++)
			rss->byte_hashes[at][value] =
				fastpkt_toeplitz(key + at, &(uint8_t){ (uint8_t)value }, 1);
}

/* A source field at offset at of the input, and the destination's right after it. */
static uint32_t hash_pair(const struct fastpkt_rss *rss, size_t at, const uint8_t *source,
			  const uint8_t *destination, size_t len)
{
	uint32_t hash = 0;

	for (size_t i = 0; i < len; i++) {
		uint8_t first = source[i], second = destination[i];

		if (rss->symmetry != RSS_ASYMMETRIC) {
			second = source[i] ^ destination[i];
			first = rss->symmetry == RSS_SYMMETRIC_XOR ? second
								   : source[i] | destination[i];
		}
		hash ^= rss->byte_hashes[at + i][first] ^ rss->byte_hashes[at + len + i][second];
	}
	return hash;
}

uint32_t fastpkt_rss_queue(const struct fastpkt_rss *rss, const struct fastpkt_address *source,
			   const struct fastpkt_address *destination, const uint16_t ports[2])
{
	size_t len = address_len(destination);
	uint32_t hash = hash_pair(rss, 0, source->bytes, destination->bytes, len);

	if (ports) {
		const uint16_t wire[] = { htobe16(ports[0]), htobe16(ports[1]) };

		hash ^= hash_pair(rss, 2 * len, (const uint8_t *)&wire[0],
				  (const uint8_t *)&wire[1], sizeof(*wire));
	}
	return rss->table[hash & (rss->table_size - 1)];
}

void fastpkt_rss_close(struct fastpkt_rss *rss)
{
	free(rss);
}
