/* SPDX-License-Identifier: MIT */
/* HTTP/1: the first line of a request or response, and with -v every line of text behind it. */
#include "upper.h"

#include <strings.h>

#define MAX_WORD_LEN 128
#define STATUS_LEN 3

/* These are the methods that tcpdump knows. PATCH is not among them. */
#define METHOD(name)                                                                               \
	{                                                                                          \
		name, sizeof(name) - 1                                                             \
	}
/* clang-format off */
static const struct {
	const char *name;
	uint32_t len;
} methods[] = {
	METHOD("GET"), METHOD("POST"), METHOD("PUT"), METHOD("HEAD"), METHOD("DELETE"),
	METHOD("OPTIONS"), METHOD("CONNECT"), METHOD("TRACE"), METHOD("BASELINE-CONTROL"),
	METHOD("BCOPY"), METHOD("BDELETE"), METHOD("BMOVE"), METHOD("BPROPFIND"),
	METHOD("BPROPPATCH"), METHOD("CCM_POST"), METHOD("CHECKIN"), METHOD("CHECKOUT"),
	METHOD("COPY"), METHOD("LABEL"), METHOD("LOCK"), METHOD("MERGE"), METHOD("MKACTIVITY"),
	METHOD("MKCOL"), METHOD("MKWORKSPACE"), METHOD("MOVE"), METHOD("NOTIFY"), METHOD("POLL"),
	METHOD("PROPFIND"), METHOD("PROPPATCH"), METHOD("REPORT"), METHOD("RPC_CONNECT"),
	METHOD("SEARCH"), METHOD("SUBSCRIBE"), METHOD("UNCHECKOUT"), METHOD("UNLOCK"),
	METHOD("UNSUBSCRIBE"), METHOD("UPDATE"), METHOD("VERSION-CONTROL"),
};
/* clang-format on */

static bool is_visible(uint8_t byte)
{
	return byte > ' ' && byte <= '~';
}

static bool is_blank(uint8_t byte)
{
	return byte == ' ' || byte == '\t';
}

static bool is_line_end(uint8_t byte)
{
	return byte == '\r' || byte == '\n';
}

/* Takes a word and the blanks behind it from the text. Returns its length, or 0 if it is none. */
static uint32_t take_word(struct span *text)
{
	uint32_t len = 0, end;

	while (len <= MAX_WORD_LEN && is_visible(span_u8(*text, len)))
		len++;
	if (len > MAX_WORD_LEN || (len == text->captured && len < text->len))
		return 0;
	for (end = len; is_blank(span_u8(*text, end));)
		end++;
	if (end == len && end < text->captured && !is_line_end(text->data[end]))
		return 0;
	*text = span_after(*text, end);
	return len;
}

static bool starts_message(struct span text)
{
	const char *word = (const char *)text.data;
	uint32_t len = take_word(&text);

	if (!len)
		return false;
	for (size_t i = 0; i < sizeof(methods) / sizeof(methods[0]); i++) {
		if (methods[i].len == len && !strncasecmp(word, methods[i].name, len))
			return true;
	}
	word = (const char *)text.data;
	if (take_word(&text) != STATUS_LEN)
		return false;
	for (size_t i = 0; i < STATUS_LEN; i++) {
		if (word[i] < '0' || word[i] > '9')
			return false;
	}
	return true;
}

/* Returns the length of the line with its ending, or 0 if no more lines are to be printed. */
static uint32_t print_text_line(struct printing *printing, struct span text, const char *prefix)
{
	uint32_t len = 0, ending;

	while (len < text.captured && (is_visible(text.data[len]) || is_blank(text.data[len])))
		len++;
	ending = span_u8(text, len) == '\r' ? 2 : 1;
	if (len < text.len && !span_has(text, len, ending)) {
		if (len + ending <= text.len)
			print_cut(printing, "http");
		return 0;
	}
	if (len < text.len && text.data[len + ending - 1] != '\n')
		return 0;
	line_text(&printing->line, prefix);
	/* The loop above has let no control character through, except for tabs. */
	line_bytes(&printing->line, (const char *)text.data, len);
	if (len < text.len)
		return len + ending;
	print_short(printing, "http");
	return 0;
}

void print_http(struct printing *printing, struct span packet)
{
	uint32_t len;

	line_text(&printing->line, ": HTTP");
	if (!starts_message(packet))
		return;
	if (!printing->options->verbosity) {
		print_text_line(printing, packet, ": ");
		return;
	}
	line_field(&printing->line, ", length: ", packet.len);
	while (packet.len && (len = print_text_line(printing, packet, "\n\t")))
		packet = span_after(packet, len);
}
