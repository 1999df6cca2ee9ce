/* SPDX-License-Identifier: MIT */
/* The buffer that lines are written into. Every call checks its room, and the buffer grows. */
#pragma once

#include "digits.h"

#include <stdbool.h>
#include <stddef.h>

#define LINE_INLINE static inline __attribute__((always_inline))

/* The most that one reservation may ask for. */
#define LINE_STEP 256

struct line {
	char *at;
	char *limit; /* LINE_STEP bytes before the end of the buffer */
	char *start;
	bool out_of_memory; /* Text has been lost, so the owner must report that. */
};

/* Returns false without memory. */
bool line_open(struct line *line);
void line_close(struct line *line);
void line_grow(struct line *line);

/* Returns a place for LINE_STEP bytes. Store the end of what you write there in line->at. */
LINE_INLINE char *line_reserve(struct line *line)
{
	if (__builtin_expect(line->at > line->limit, 0))
		line_grow(line);
	return line->at;
}

/* For the program's own text. Bytes from a packet go through line_escaped(). */
void line_bytes(struct line *line, const char *text, size_t len);
void line_string(struct line *line, const char *text);

LINE_INLINE void line_text(struct line *line, const char *text)
{
	if (__builtin_constant_p(strlen(text)) && strlen(text) <= LINE_STEP)
		line->at = put(line_reserve(line), text);
	else
		line_string(line, text);
}

LINE_INLINE void line_number(struct line *line, uint32_t number)
{
	line->at = put_number(line_reserve(line), number);
}

LINE_INLINE void line_field(struct line *line, const char *label, uint32_t number)
{
	line_text(line, label);
	line_number(line, number);
}

/* Both write leading zeros, for at most 10 digits. */
LINE_INLINE void line_digits(struct line *line, uint32_t number, unsigned int digits)
{
	line->at = put_digits(line_reserve(line), number, digits);
}

LINE_INLINE void line_hex(struct line *line, uint32_t number, unsigned int min_digits)
{
	line->at = put_hex(line_reserve(line), number, min_digits);
}

LINE_INLINE void line_mac(struct line *line, const uint8_t *mac)
{
	line->at = put_mac(line_reserve(line), mac);
}

LINE_INLINE void line_ipv4(struct line *line, const uint8_t *address)
{
	line->at = put_ipv4(line_reserve(line), address);
}

LINE_INLINE void line_ipv6(struct line *line, const uint8_t *address)
{
	line->at = put_ipv6_as_tcpdump(line_reserve(line), address);
}

/* Two hex digits for each byte, with nothing between them. */
void line_hex_bytes(struct line *line, const uint8_t *bytes, size_t len);

/* Writes ^C for a control character, and M- before a byte above 127 that has lost its top bit. */
void line_escaped(struct line *line, const uint8_t *bytes, size_t len);

/* It is slow, so it is for rare text. It writes less than LINE_STEP bytes. */
__attribute__((format(printf, 2, 3))) void line_format(struct line *line, const char *format, ...);
