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

/* Where a name is being read. */
struct name_walk {
	uint32_t at;
	uint32_t earliest; /* Pointers that only lead backwards cannot loop. */
	uint32_t end;	   /* behind the first pointer, or 0 before there is one */
	uint32_t pointers;
};

static bool follow_pointer(const struct dns_message *message, struct name_walk *walk)
{
	if (!span_has(message->bytes, walk->at, 2))
		return false;
	if (!walk->end)
		walk->end = walk->at + 2;
	walk->at = span_u16(message->bytes, walk->at) & POINTER_OFFSET;
	if (walk->at >= walk->earliest || ++walk->pointers > MAX_LABELS) {
		line_text(message->line, "<BAD PTR>");
		return false;
	}
	walk->earliest = walk->at;
	return true;
}

uint32_t print_dns_name(const struct dns_message *message, uint32_t at)
{
	struct name_walk walk = { .at = at, .earliest = at };
	struct span bytes = message->bytes;
	struct line *line = message->line;
	uint32_t room = MAX_NAME_LEN, len;

	if (!dns_text_fits(message))
		return 0;
	while ((len = span_u8(bytes, walk.at))) {
		if ((len & LABEL_KIND) == LABEL_POINTER) {
			if (!follow_pointer(message, &walk))
				return 0;
			continue;
		}
		if (len & LABEL_KIND) {
			print_bad_label(line, (uint8_t)len);
			return 0;
		}
		if (++walk.at == bytes.captured)
			return walk.end ? walk.end : walk.at;
		len = MIN(len, room);
		print_label(line, bytes.data + walk.at, MIN(len, bytes.captured - walk.at));
		if (!span_has(bytes, walk.at, len))
			return 0;
		if (len == room) {
			line_text(line, "<DOMAIN NAME TOO LONG>");
			return skip_dns_name(message, at);
		}
		line_text(line, ".");
		room -= len + 1;
		walk.at += len;
	}
	if (walk.at >= bytes.captured)
		return 0;
	if (walk.at == at)
		line_text(line, ".");
	return walk.end ? walk.end : walk.at + 1;
}
