/* SPDX-License-Identifier: MIT */
/* Sixteen bytes are converted at a time, with the compiler's portable vectors. */
#include "dump.h"

#define ROW 16
#define HEX_WIDTH (ROW / 2 * 5)

typedef uint8_t row_t __attribute__((vector_size(ROW)));

LINE_INLINE row_t load_row(const uint8_t *bytes, uint32_t count)
{
	row_t row = { 0 };

	if (count == ROW)
		memcpy(&row, bytes, ROW);
	else
		memcpy(&row, bytes, count);
	return row;
}

LINE_INLINE row_t dot_others(row_t row, row_t kept)
{
	return (row & kept) | ('.' & ~kept);
}

LINE_INLINE row_t hex_digits_of(row_t nibbles)
{
	return nibbles + '0' + ((row_t)(nibbles > 9) & ('a' - '9' - 1));
}

/* Writes a whole row's HEX_WIDTH characters, and returns the end of those for count bytes. */
LINE_INLINE char *put_hex_row(char *at, row_t row, uint32_t count)
{
	row_t high = hex_digits_of(row >> 4), low = hex_digits_of(row & 0x0f);
	row_t digits[2] = {
		__builtin_shufflevector(high, low, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22,
					7, 23),
		__builtin_shufflevector(high, low, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14,
					30, 15, 31),
	};

	memset(at, ' ', HEX_WIDTH + 2);
#pragma GCC unroll 8
	for (size_t i = 0; i < ROW / 2; i++)
		memcpy(at + 5 * i + 1, (const char *)digits + 4 * i, 4);
	return at + 2 * count + (count + 1) / 2;
}

LINE_INLINE char *put_offset(char *at, uint32_t offset)
{
	static const char digits[] = "0123456789abcdef";

	if (offset > UINT16_MAX)
		return put_hex(at, offset, 4);
	at[0] = digits[offset >> 12];
	at[1] = digits[offset >> 8 & 0x0f];
	at[2] = digits[offset >> 4 & 0x0f];
	return put(at + 3, "0");
}

LINE_INLINE void print_row(struct line *line, const uint8_t *bytes, uint32_t offset, uint32_t count,
			   bool with_ascii)
{
	row_t row = load_row(bytes + offset, count);
	char *hex = put(put_offset(put(line_reserve(line), "\n\t0x"), offset), ": ");
	char *end = put_hex_row(hex, row, count);

	if (with_ascii) {
		row_t text = dot_others(row, (row_t)(row > ' ') & (row_t)(row <= '~'));

		memset(end, ' ', (size_t)(hex + HEX_WIDTH - end));
		memcpy(hex + HEX_WIDTH + 2, &text, ROW);
		end = hex + HEX_WIDTH + 2 + count;
	}
	line->at = end;
}

LINE_INLINE void print_rows(struct line *line, struct span bytes, bool with_ascii)
{
	uint32_t offset = 0;

	for (; bytes.captured - offset >= ROW; offset += ROW)
		print_row(line, bytes.data, offset, ROW, with_ascii);
	if (offset < bytes.captured)
		print_row(line, bytes.data, offset, bytes.captured - offset, with_ascii);
}

void print_hex_and_ascii(struct line *line, struct span bytes)
{
	print_rows(line, bytes, true);
}

/* Tabs and newlines stay, so that a text protocol's lines are lines. */
static void print_text_run(struct line *line, const uint8_t *bytes, uint32_t len)
{
	for (uint32_t done = 0; done < len; done += ROW) {
		uint32_t count = MIN(len - done, ROW);
		row_t row = load_row(bytes + done, count);
		row_t text = dot_others(row, ((row_t)(row >= ' ') & (row_t)(row <= '~')) |
						     (row_t)(row == '\t') | (row_t)(row == '\n'));

		line->at = (char *)memcpy(line_reserve(line), &text, ROW) + count;
	}
}

/* A carriage return is left out before a newline and in the last two bytes. Any other is a dot. */
static void print_ascii(struct line *line, struct span bytes)
{
	const uint8_t *at = bytes.data, *end = at + bytes.captured, *found;

	line_text(line, "\n");
	for (; (found = memchr(at, '\r', (size_t)(end - at))); at = found + 1) {
		bool ends_line = end - found <= 2 || found[1] == '\n';

		print_text_run(line, at, (uint32_t)(found - at) + !ends_line);
	}
	print_text_run(line, at, (uint32_t)(end - at));
}

void print_dump(struct printing *printing, struct span frame)
{
	const struct print_options *options = printing->options;
	uint32_t level = options->hex ? options->hex : options->ascii;

	if (options->hex_and_ascii)
		level = options->hex_and_ascii;
	if (level == 1)
		frame = span_after(frame, printing->link_header_len);
	if (!frame.captured)
		return;
	if (options->hex_and_ascii)
		print_hex_and_ascii(&printing->line, frame);
	else if (options->hex)
		print_rows(&printing->line, frame, false);
	else
		print_ascii(&printing->line, frame);
}

void print_unknown_bytes(struct printing *printing, struct span bytes)
{
	const struct print_options *options = printing->options;

	if (!options->quiet && !options->hex && !options->hex_and_ascii)
		print_hex_and_ascii(&printing->line, bytes);
}
