/* SPDX-License-Identifier: MIT */
/* The constants and rotations are those of the xxHash specification. */
#include "xxh64.h"
#include "base/byte_order.h"

#include <string.h>

#define PRIME1 0x9e3779b185ebca87ULL
#define PRIME2 0xc2b2ae3d27d4eb4fULL
#define PRIME3 0x165667b19e3779f9ULL
#define PRIME4 0x85ebca77c2b2ae63ULL
#define PRIME5 0x27d4eb2f165667c5ULL

static uint64_t rotate(uint64_t value, unsigned int bits)
{
	return value << bits | value >> (64 - bits);
}

static uint64_t mix(uint64_t lane, uint64_t word)
{
	return rotate(lane + word * PRIME2, 31) * PRIME1;
}

static void add_stripes(struct xxh64 *hash, const uint8_t *bytes, size_t count)
{
	uint64_t a = hash->lanes[0], b = hash->lanes[1], c = hash->lanes[2], d = hash->lanes[3];

	for (; count; count--, bytes += XXH64_STRIPE) {
		a = mix(a, load_le64(bytes));
		b = mix(b, load_le64(bytes + 8));
		c = mix(c, load_le64(bytes + 16));
		d = mix(d, load_le64(bytes + 24));
	}
	hash->lanes[0] = a;
	hash->lanes[1] = b;
	hash->lanes[2] = c;
	hash->lanes[3] = d;
}

void fastpkt_xxh64_begin(struct xxh64 *hash)
{
	*hash = (struct xxh64){ .lanes = { PRIME1 + PRIME2, PRIME2, 0, -PRIME1 } };
}

void fastpkt_xxh64_add(struct xxh64 *hash, const uint8_t *bytes, size_t size)
{
	size_t held = hash->size % XXH64_STRIPE, missing = XXH64_STRIPE - held;

	hash->size += size;
	if (size < missing) {
		memcpy(hash->rest + held, bytes, size);
		return;
	}
	memcpy(hash->rest + held, bytes, missing);
	add_stripes(hash, hash->rest, 1);
	add_stripes(hash, bytes + missing, (size - missing) / XXH64_STRIPE);
	held = hash->size % XXH64_STRIPE;
	memcpy(hash->rest, bytes + size - held, held);
}

static uint64_t merge_lanes(const uint64_t lanes[static XXH64_LANES])
{
	uint64_t value = rotate(lanes[0], 1) + rotate(lanes[1], 7) + rotate(lanes[2], 12) +
			 rotate(lanes[3], 18);

	for (unsigned int i = 0; i < XXH64_LANES; i++)
		value = (value ^ mix(0, lanes[i])) * PRIME1 + PRIME4;
	return value;
}

uint64_t fastpkt_xxh64_value(const struct xxh64 *hash)
{
	uint64_t value = hash->size < XXH64_STRIPE ? PRIME5 : merge_lanes(hash->lanes);
	size_t held = hash->size % XXH64_STRIPE, at = 0;

	value += hash->size;
	for (; at + 8 <= held; at += 8)
		value = rotate(value ^ mix(0, load_le64(hash->rest + at)), 27) * PRIME1 + PRIME4;
	for (; at + 4 <= held; at += 4)
		value = rotate(value ^ load_le32(hash->rest + at) * PRIME1, 23) * PRIME2 + PRIME3;
	for (; at < held; at++)
		value = rotate(value ^ hash->rest[at] * PRIME5, 11) * PRIME1;
	value = (value ^ value >> 33) * PRIME2;
	value = (value ^ value >> 29) * PRIME3;
	return value ^ value >> 32;
}
