/* SPDX-License-Identifier: MIT */
#include "clock_offset.h"
#include "base/clock.h"
#include "block_store.h"

#include <inttypes.h>
#include <stdlib.h>

#define PREFIX "fastpkt clock offset "
#define TEXT_SIZE sizeof(PREFIX "+9223372036.854 s")
#define MS_PER_SECOND 1000U
#define LARGEST_MS (INT64_MAX / NS_PER_MS)

/* Whole milliseconds are all that the estimate is good for, and they keep the values few. */
static size_t format(char text[TEXT_SIZE], bool is_behind, uint64_t ms)
{
	return (size_t)snprintf(text, TEXT_SIZE, PREFIX "%c%" PRIu64 ".%03u s",
				is_behind && ms ? '-' : '+', MIN(ms, LARGEST_MS) / MS_PER_SECOND,
				(unsigned int)(MIN(ms, LARGEST_MS) % MS_PER_SECOND));
}

uint8_t *fastpkt_clock_offset_store(uint8_t *at, struct recorded_offset offset, bool swapped)
{
	uint64_t ns = offset.ns < 0 ? -(uint64_t)offset.ns : (uint64_t)offset.ns;
	char text[TEXT_SIZE];
	size_t size;

	if (!offset.is_known)
		return at;
	size = format(text, offset.ns < 0, (ns + NS_PER_MS / 2) / NS_PER_MS);
	return store_option(at, OPTION_COMMENT, text, size, swapped);
}

struct recorded_offset fastpkt_clock_offset_parse(const uint8_t *comment, size_t size)
{
	const size_t sign_at = strlen(PREFIX);
	char expected[TEXT_SIZE];
	uint64_t ms = 0;
	bool is_behind;

	if (size <= sign_at || size >= TEXT_SIZE)
		return (struct recorded_offset){ 0 };
	is_behind = comment[sign_at] == '-';
	for (size_t i = sign_at; i < size; i++)
		if (comment[i] >= '0' && comment[i] <= '9')
			ms = ms * 10 + (comment[i] - '0');
	if (format(expected, is_behind, ms) != size || memcmp(expected, comment, size) != 0)
		return (struct recorded_offset){ 0 };
	return (struct recorded_offset){ (is_behind ? -1 : 1) * (int64_t)(ms * NS_PER_MS), true };
}
