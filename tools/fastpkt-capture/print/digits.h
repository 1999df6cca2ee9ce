/* SPDX-License-Identifier: MIT */
/*
 * Formatting without printf(), which would take most of the time. Each call returns the end of
 * what it wrote, adds no terminator, and may scribble on the PUT_SLACK bytes behind that.
 */
#pragma once

#include <stdint.h>
#include <string.h>

#define PUT_SLACK 8

/* Inline, so that a literal becomes a store or two. */
static inline __attribute__((always_inline)) char *put(char *at, const char *text)
{
	size_t len = strlen(text);

	return (char *)__builtin_memcpy(at, text, len) + len;
}

char *put_number(char *at, uint32_t number);
char *put_digits(char *at, uint32_t number, unsigned int digits); /* 1 to 10, zeros first */
char *put_hex(char *at, uint32_t number, unsigned int min_digits);
char *put_mac(char *at, const uint8_t *mac);
char *put_ipv4(char *at, const uint8_t *address);
char *put_ipv6(char *at, const uint8_t *address);
char *put_ipv6_as_tcpdump(char *at, const uint8_t *address); /* with "::1.2.3.4" for "::102:304" */

static inline __attribute__((always_inline)) char *put_field(char *at, const char *label,
							     uint32_t number)
{
	return put_number(put(at, label), number);
}

static inline uint16_t load_be16(const uint8_t *at)
{
	return (uint16_t)(at[0] << 8 | at[1]);
}

static inline uint32_t load_be32(const uint8_t *at)
{
	return (uint32_t)load_be16(at) << 16 | load_be16(at + 2);
}

/* An entry of a table that is indexed by number, or NULL. */
#define NAME_IN(names, number)                                                                     \
	((size_t)(number) < sizeof(names) / sizeof((names)[0]) ? (names)[number] : NULL)
