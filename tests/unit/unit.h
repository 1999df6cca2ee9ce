/* SPDX-License-Identifier: MIT */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fastpkt/fastpkt.h>
#include <stdlib.h>
#include <string.h>

#define TEST(name) static void name(void **state)
#define assert_contains(text, part)                                                                \
	do {                                                                                       \
		if (!strstr(text, part))                                                           \
			fail_msg("'%s' lacks '%s'", text, part);                                   \
	} while (0)

/* Seeded, so that a failure comes again. */
static inline uint32_t random_below(uint64_t *seed, uint32_t limit)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (uint32_t)((*seed >> 32) * limit >> 32);
}

static inline struct fastpkt_flow flow_to(const char *destination)
{
	struct fastpkt_flow flow = { .struct_size = sizeof(flow) };

	assert_int_equal(fastpkt_address_parse(destination, &flow.destination, NULL), 0);
	return flow;
}

static inline struct fastpkt_builder *builder_of(const struct fastpkt_flow *flow)
{
	struct fastpkt_builder *builder;
	struct fastpkt_error error;

	if (fastpkt_builder_open(flow, &builder, &error))
		fail_msg("%s", error.message);
	return builder;
}
