/* SPDX-License-Identifier: MIT */
/* Domain names, with compression (RFC 1035, section 4.1.4). */
#include "dns.h"

#define MAX_NAME_LEN 255
/* No valid name has more labels, or needs more pointers. */
#define MAX_LABELS 128

enum {
	LABEL_KIND = 0xc0,
	LABEL_EXTENDED = 0x40,
	LABEL_POINTER = 0xc0,
	POINTER_OFFSET = 0x3fff
};

uint32_t skip_dns_name(const struct dns_message *message, uint32_t at)
{
	for (int labels = 0; labels <= MAX_LABELS && at < message->bytes.captured; labels++) {
		uint8_t len = message->bytes.data[at];

		if (!len)
			return at + 1;
		if (len & LABEL_KIND)
			return (len & LABEL_KIND) == LABEL_POINTER ? at + 2 : 0;
		at += 1U + len;
	}
	return 0;
}

/* Nearly every label is plain text, so it is copied first and escaped only if that was wrong. */
static void print_label(struct line *line, const uint8_t *label, uint32_t len)
{
	char *text = line_reserve(line);

	for (uint32_t i = 0; i < len; i++) {
		if (label[i] < ' ' || label[i] > '~') {
			line_escaped(line, label, len);
			return;
		}
		text[i] = (char)label[i];
	}
	line->at += len;
}

static void print_bad_label(struct line *line, uint8_t first)
{
	if ((first & LABEL_KIND) == LABEL_EXTENDED)
		line_format(line, "<ELT %d>", first & ~LABEL_KIND);
	else
		line_text(line, "<BAD LABEL TYPE>");
}

uint32_t print_dns_name(const struct dns_message *message, uint32_t at)
{
	struct span bytes = message->bytes;
	struct line *line = message->line;
	uint32_t start = at, earliest = at, end = 0, room = MAX_NAME_LEN, pointers = 0, len;

	if (!dns_text_fits(message))
		return 0;
	while ((len = span_u8(bytes, at))) {
		if ((len & LABEL_KIND) == LABEL_POINTER) {
			if (!span_has(bytes, at, 2))
				return 0;
			end = end ? end : at + 2;
			at = span_u16(bytes, at) & POINTER_OFFSET;
			/* Pointers that only lead backwards cannot loop. */
			if (at >= earliest || ++pointers > MAX_LABELS) {
				line_text(line, "<BAD PTR>");
				return 0;
			}
			earliest = at;
			continue;
		}
		if (len & LABEL_KIND) {
			print_bad_label(line, (uint8_t)len);
			return 0;
		}
		if (++at == bytes.captured)
			return end ? end : at;
		print_label(line, bytes.data + at, MIN(MIN(len, room), bytes.captured - at));
		if (!span_has(bytes, at, MIN(len, room)))
			return 0;
		if (len >= room) {
			line_text(line, "<DOMAIN NAME TOO LONG>");
			return skip_dns_name(message, start);
		}
		line_text(line, ".");
		room -= len + 1;
		at += len;
	}
	if (at >= bytes.captured)
		return 0;
	if (at == start)
		line_text(line, ".");
	return end ? end : at + 1;
}
