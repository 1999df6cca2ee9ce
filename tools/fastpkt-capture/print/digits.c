/* SPDX-License-Identifier: MIT */
#include "digits.h"

#include <endian.h>
#include <stddef.h>
#include <sys/param.h>

#define MAC_LEN 6
#define IPV4_LEN 4
#define IPV6_GROUPS 8
#define MAPPED_PREFIX_GROUPS 5

#define EIGHT_DIGITS 100000000U
#define ZEROS 0x3030303030303030U

/* An octet's digits and a dot, with the first character in the lowest byte. */
#define OCTET_TEXT(n)                                                                              \
	((0x2e303030U | (n) / 100 | (n) / 10 % 10 << 8 | (n) % 10 << 16) >>                        \
	 8 * (((n) < 100) + ((n) < 10)))
#define OCTET(n)                                                                                   \
	{                                                                                          \
		OCTET_TEXT(n), 2 + ((n) >= 10) + ((n) >= 100)                                      \
	}
#define OCTETS_4(n) OCTET(n), OCTET((n) + 1), OCTET((n) + 2), OCTET((n) + 3)
#define OCTETS_16(n) OCTETS_4(n), OCTETS_4((n) + 4), OCTETS_4((n) + 8), OCTETS_4((n) + 12)
#define OCTETS_64(n) OCTETS_16(n), OCTETS_16((n) + 16), OCTETS_16((n) + 32), OCTETS_16((n) + 48)

static const struct octet {
	uint32_t text;
	uint32_t len;
} octets[] = { OCTETS_64(0), OCTETS_64(64), OCTETS_64(128), OCTETS_64(192) };

static const char hex_digits[] = "0123456789abcdef";

/* Stores all 8 bytes, the lowest first, of which the first len count. */
static inline char *put_word(char *at, uint64_t word, unsigned int len)
{
	word = htole64(word);
	memcpy(at, &word, sizeof(word));
	return at + len;
}

static inline char *put_octet_and_dot(char *at, uint32_t number)
{
	return put_word(at, octets[number].text, octets[number].len);
}

/*
 * Gives one decimal digit in each byte, the first digit lowest. The lengths of a packet's numbers
 * are hard to predict, so this has no branch: it splits all parts of the word at once, first by 100
 * and then by 10, with multiplications in place of the divisions.
 */
static inline uint64_t spread_decimal(uint32_t number)
{
	uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
	uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007fU;
	uint64_t twos = (fours - hundreds * 100) << 16 | hundreds;
	uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000fU;

	return (twos - tens * 10) << 8 | tens;
}

char *put_number(char *at, uint32_t number)
{
	unsigned int zeros;
	uint64_t digits;

	if (number <= UINT8_MAX)
		return put_octet_and_dot(at, number) - 1;
	if (number >= EIGHT_DIGITS) {
		at = put_octet_and_dot(at, number / EIGHT_DIGITS) - 1;
		return put_word(at, spread_decimal(number % EIGHT_DIGITS) | ZEROS, 8);
	}
	digits = spread_decimal(number);
	zeros = (unsigned int)__builtin_ctzll(digits) / 8;
	return put_word(at, (digits | ZEROS) >> 8 * zeros, 8 - zeros);
}

char *put_digits(char *at, uint32_t number, unsigned int digits)
{
	if (digits > 8) {
		at = put_word(at,
			      (spread_decimal(number / EIGHT_DIGITS) | ZEROS) >> 8 * (16 - digits),
			      digits - 8);
		digits = 8;
	}
	return put_word(at, (spread_decimal(number % EIGHT_DIGITS) | ZEROS) >> 8 * (8 - digits),
			digits);
}

/* From 1 to 8 digits. */
static inline char *put_hex_digits(char *at, uint32_t number, unsigned int digits)
{
	const uint64_t ones = 0x0101010101010101U;
	uint64_t word = number;

	word = (word | word << 16) & 0x0000ffff0000ffffU;
	word = (word | word << 8) & 0x00ff00ff00ff00ffU;
	word = (word | word << 4) & 0x0f * ones;
	word += ZEROS + ((word + 6 * ones) >> 4 & ones) * ('a' - '9' - 1);
	return put_word(at, __builtin_bswap64(word) >> 8 * (8 - digits), digits);
}

static inline unsigned int count_hex_digits(uint32_t number)
{
	return (35U - (unsigned int)__builtin_clz(number | 1)) / 4;
}

char *put_hex(char *at, uint32_t number, unsigned int min_digits)
{
	for (; min_digits > 8; min_digits--)
		*at++ = '0';
	return put_hex_digits(at, number, MAX(count_hex_digits(number), min_digits));
}

char *put_mac(char *at, const uint8_t *mac)
{
#pragma GCC unroll 6
	for (size_t i = 0; i < MAC_LEN; i++) {
		uint8_t byte = mac[i];

		*at++ = hex_digits[byte >> 4];
		*at++ = hex_digits[byte & 0x0f];
		*at++ = ':';
	}
	return at - 1;
}

char *put_ipv4(char *at, const uint8_t *address)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < IPV4_LEN; i++)
		at = put_octet_and_dot(at, address[i]);
	return at - 1;
}

/* As RFC 5952 has it: the first longest run of two or more zero groups becomes "::". */
char *put_ipv6(char *at, const uint8_t *address)
{
	size_t gap = IPV6_GROUPS, gap_len = 1;
	unsigned int zeros = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < IPV6_GROUPS; i++)
		zeros |= (unsigned int)!(address[2 * i] | address[2 * i + 1]) << i;
	/* Each step keeps the groups that start a run of one more. */
	for (; (zeros &= zeros >> 1); gap_len++)
		gap = (size_t)__builtin_ctz(zeros);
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
