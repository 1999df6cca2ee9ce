/* SPDX-License-Identifier: MIT */
#include "line.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#define FIRST_SIZE (128 << 10)
#define DELETE 0x7f
#define CONTROL_BIT 0x40

bool line_open(struct line *line)
{
	*line = (struct line){ .start = malloc(FIRST_SIZE) };
	if (!line->start)
		return false;
	line->at = line->start;
	line->limit = line->start + FIRST_SIZE - LINE_STEP;
	return true;
}

void line_close(struct line *line)
{
	free(line->start);
}

void line_grow(struct line *line)
{
	size_t used = (size_t)(line->at - line->start);
	size_t size = 2 * ((size_t)(line->limit - line->start) + LINE_STEP);
	char *larger = realloc(line->start, size);

	if (!larger) {
		line->out_of_memory = true;
		line->at = line->start;
		return;
	}
	line->start = larger;
	line->at = larger + used;
	line->limit = larger + size - LINE_STEP;
}

void line_hex_bytes(struct line *line, const uint8_t *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++)
		line_hex(line, bytes[i], 2);
}

void line_bytes(struct line *line, const char *text, size_t len)
{
	for (size_t done = 0; done < len; done += LINE_STEP)
		line->at = mempcpy(line_reserve(line), text + done, MIN(len - done, LINE_STEP));
}

void line_string(struct line *line, const char *text)
{
	size_t len = strlen(text);

	if (len <= LINE_STEP)
		line->at = mempcpy(line_reserve(line), text, len);
	else
		line_bytes(line, text, len);
}

void line_escaped(struct line *line, const uint8_t *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		char *at = line_reserve(line), ascii = (char)(bytes[i] & DELETE);

		if (bytes[i] > DELETE)
			at = put(at, "M-");
		if (ascii < ' ' || ascii == DELETE) {
			*at++ = '^';
			ascii ^= CONTROL_BIT;
		}
		*at++ = ascii;
		line->at = at;
	}
}

void line_format(struct line *line, const char *format, ...)
{
	va_list arguments;
	int len;

	va_start(arguments, format);
	len = vsnprintf(line_reserve(line), LINE_STEP, format, arguments);
	va_end(arguments);
	line->at += MIN(MAX(len, 0), LINE_STEP - 1);
}
