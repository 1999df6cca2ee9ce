/* SPDX-License-Identifier: MIT */
#include "digits.h"

#include <stdbool.h>
#include <stddef.h>

#define MAC_LEN 6
#define IPV4_LEN 4
#define IPV6_GROUPS 8
#define MAPPED_PREFIX_GROUPS 5

#define TEN_PAIRS(first)                                                                           \
	first "0" first "1" first "2" first "3" first "4" first "5" first "6" first "7" first      \
	      "8" first "9"

static const char pairs[] = TEN_PAIRS("0") TEN_PAIRS("1") TEN_PAIRS("2") TEN_PAIRS("3")
	TEN_PAIRS("4") TEN_PAIRS("5") TEN_PAIRS("6") TEN_PAIRS("7") TEN_PAIRS("8") TEN_PAIRS("9");
static const char hex_digits[] = "0123456789abcdef";

static inline char *put_pair(char *at, uint32_t number)
{
	memcpy(at, &pairs[2 * number], 2);
	return at + 2;
}

/* Below 100. A single digit is read from one place later, which needs no branch. */
static inline char *put_small(char *at, uint32_t number)
{
	bool single = number < 10;

	memcpy(at, &pairs[2 * number + single], 2);
	return at + 2 - single;
}

static inline char *put_four(char *at, uint32_t number)
{
	return put_pair(put_pair(at, number / 100), number % 100);
}

/* Below 10,000. */
static inline char *put_medium(char *at, uint32_t number)
{
	if (number < 100)
		return put_small(at, number);
	return put_pair(put_small(at, number / 100), number % 100);
}

char *put_number(char *at, uint32_t number)
{
	uint32_t high = number / 10000;

	if (!high)
		return put_medium(at, number);
	if (high < 10000)
		at = put_medium(at, high);
	else
		at = put_four(put_small(at, high / 10000), high % 10000);
	return put_four(at, number % 10000);
}

char *put_digits(char *at, uint32_t number, unsigned int digits)
{
	unsigned int left = digits;

	for (; left >= 2; left -= 2, number /= 100)
		put_pair(at + left - 2, number % 100);
	if (left)
		*at = (char)('0' + number % 10);
	return at + digits;
}

char *put_hex(char *at, uint32_t number, unsigned int min_digits)
{
	unsigned int digits = (35U - (unsigned int)__builtin_clz(number | 1)) / 4;

	if (digits < min_digits)
		digits = min_digits;
	for (unsigned int i = digits; i--; number >>= 4)
		at[i] = hex_digits[number & 0x0f];
	return at + digits;
}

char *put_mac(char *at, const uint8_t *mac)
{
	for (size_t i = 0; i < MAC_LEN; i++) {
		*at++ = hex_digits[mac[i] >> 4];
		*at++ = hex_digits[mac[i] & 0x0f];
		*at++ = ':';
	}
	return at - 1;
}

char *put_ipv4(char *at, const uint8_t *address)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < IPV4_LEN; i++) {
		at = put_medium(at, address[i]);
		*at++ = '.';
	}
	return at - 1;
}

/* As RFC 5952 has it: the first longest run of two or more zero groups becomes "::". */
char *put_ipv6(char *at, const uint8_t *address)
{
	size_t gap = IPV6_GROUPS, gap_len = 1, run = 0;

	for (size_t i = 0; i < IPV6_GROUPS; i++) {
		run = load_be16(address + 2 * i) ? 0 : run + 1;
		if (run > gap_len) {
			gap_len = run;
			gap = i + 1 - run;
		}
	}
	if (!gap && gap_len == MAPPED_PREFIX_GROUPS &&
	    load_be16(address + 2 * gap_len) == UINT16_MAX)
		return put_ipv4(put(at, "::ffff:"), address + 2 * IPV6_GROUPS - IPV4_LEN);
	if (!gap)
		*at++ = ':';
	for (size_t i = 0; i < IPV6_GROUPS; i++) {
		if (i == gap)
			i += gap_len - 1;
		else
			at = put_hex(at, load_be16(address + 2 * i), 1);
		*at++ = ':';
	}
	return gap + gap_len == IPV6_GROUPS ? at : at - 1;
}

char *put_ipv6_as_tcpdump(char *at, const uint8_t *address)
{
	static const uint8_t zeros[2 * IPV6_GROUPS - IPV4_LEN];

	if (memcmp(address, zeros, sizeof(zeros)) != 0 || !load_be16(address + sizeof(zeros)))
		return put_ipv6(at, address);
	return put_ipv4(put(at, "::"), address + sizeof(zeros));
}
