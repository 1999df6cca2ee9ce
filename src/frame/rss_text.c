/* SPDX-License-Identifier: MIT */
/* Reads ethtool's account of a NIC's RSS settings. */
#include "frame/rss.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAX_LINE 1024
#define MAX_KEY 256
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define REMEDY "save the whole output of `ethtool -x IFACE` on the receiver"

enum section {
	IN_NONE,
	IN_KEY,
	IN_FUNCTION,
	IN_TRANSFORMATION,
	IN_UDP4,
	IN_UDP6
};

enum field {
	FIELD_SECTION = 1 << 0, /* the list of fields is in the text */
	FIELD_ADDRESSES = 1 << 1 | 1 << 2,
	FIELD_PORTS = 1 << 3 | 1 << 4,
};

/* In the order of enum field's bits, from the second. */
static const char *const field_lines[] = { "ip sa", "ip da",	"l4 bytes 0", "l4 bytes 2",
					   "l2da",  "vlan tag", "l3 proto",   "ipv6 flow label" };

struct reader {
	struct fastpkt_rss *rss;
	struct fastpkt_error *error;
	unsigned int line_number;
	enum section section;
	unsigned int udp_fields[2];
	size_t key_digits;
	uint8_t key[MAX_KEY];
};

static bool starts_with(const char *line, const char *start)
{
	return !strncmp(line, start, strlen(start));
}

static size_t end_of_colour_code(const char *text, size_t at, size_t len)
{
	while (at + 1 < len && !isalpha((unsigned char)text[at]))
		at++;
	return at;
}

/* In lower case, with single spaces between its words. What is not printable ASCII is a space. */
static void tidy(char line[MAX_LINE], const char *text, size_t len)
{
	size_t used = 0;

	for (size_t i = 0; i < len && used < MAX_LINE - 1; i++) {
		if (text[i] == '\033')
			i = end_of_colour_code(text, i, len);
		else if (text[i] > ' ' && text[i] <= '~')
			line[used++] = (char)tolower(text[i]);
		else if (used && line[used - 1] != ' ')
			line[used++] = ' ';
	}
	line[used && line[used - 1] == ' ' ? used - 1 : used] = '\0';
}

static bool is_table_row(const char *line)
{
	size_t digits = strspn(line, DIGITS);

	return digits && starts_with(line + digits, ": ") &&
	       !line[digits + 1 + strspn(line + digits + 1, DIGITS " ")];
}

static int read_table_row(struct reader *reader, const char *line)
{
	struct fastpkt_rss *rss = reader->rss;
	char *at;
	unsigned long first = strtoul(line, &at, 10);

	if (!first && rss->table_size)
		return FAIL(reader->error, -EINVAL,
			    "line %u starts a second table: keep one interface's output",
			    reader->line_number);
	if (first != rss->table_size)
		return FAIL(reader->error, -EINVAL,
			    "line %u starts at entry %lu of the table, where %u is due: " REMEDY,
			    reader->line_number, first, rss->table_size);
	for (at++; *at;) {
		unsigned long queue = strtoul(at, &at, 10);

		if (queue > UINT16_MAX || rss->table_size == RSS_MAX_TABLE)
			return FAIL(reader->error, -EINVAL,
				    "line %u goes beyond %d entries or queues: " REMEDY,
				    reader->line_number, RSS_MAX_TABLE);
		rss->table[rss->table_size++] = (uint16_t)queue;
	}
	return 0;
}

/* A terminal may have broken the key anywhere, so it is read digit by digit. */
static void read_key(struct reader *reader, const char *line)
{
	if (line[strspn(line, HEX_DIGITS ": ")]) {
		reader->section = IN_NONE;
		return;
	}
	for (; *line && reader->key_digits < 2 * MAX_KEY; line++) {
		uint8_t *byte = &reader->key[reader->key_digits / 2];

		if (!isxdigit(*line))
			continue;
		*byte = (uint8_t)(*byte << 4 | (isdigit(*line) ? *line - '0' : *line - 'a' + 10));
		reader->key_digits++;
	}
}

static int read_switch(struct reader *reader, const char *line)
{
	const char *state = strrchr(line, ':');

	/* The list's lines are one word and its state; whatever follows is another command's. */
	if (*line && (!state || memchr(line, ' ', (size_t)(state - line)) ||
		      (strcmp(state, ": on") != 0 && strcmp(state, ": off") != 0)))
		reader->section = IN_NONE;
	if (reader->section == IN_NONE || !state || strcmp(state, ": on") != 0 ||
	    !strcmp(line, "toeplitz: on"))
		return 0;
	if (!strcmp(line, "symmetric-xor: on"))
		reader->rss->symmetry = RSS_SYMMETRIC_XOR;
	else if (!strcmp(line, "symmetric-or-xor: on"))
		reader->rss->symmetry = RSS_SYMMETRIC_OR_XOR;
	else
		return FAIL(
			reader->error, -EINVAL,
			"line %u has '%.40s', and only Toeplitz can be modelled: on the receiver, "
			"run `ethtool -X IFACE %s`",
			reader->line_number, line,
			reader->section == IN_FUNCTION ? "hfunc toeplitz" : "xfrm none");
	return 0;
}

static void read_field(struct reader *reader, const char *line)
{
	for (size_t i = 0; i < ARRAY_SIZE(field_lines); i++)
		if (starts_with(line, field_lines[i]))
			reader->udp_fields[reader->section == IN_UDP6] |= 2U << i;
}

static bool read_heading(struct reader *reader, const char *line)
{
	if (starts_with(line, "rss hash key:")) {
		reader->section = IN_KEY;
		read_key(reader, line + strlen("rss hash key:"));
	} else if (starts_with(line, "rss hash function")) {
		reader->section = IN_FUNCTION;
	} else if (starts_with(line, "rss input transformation")) {
		reader->section = IN_TRANSFORMATION;
	} else if (starts_with(line, "udp over ipv")) {
		reader->section = starts_with(line, "udp over ipv6") ? IN_UDP6 : IN_UDP4;
		reader->udp_fields[reader->section == IN_UDP6] = FIELD_SECTION;
	} else if (strstr(line, "flows use these fields")) {
		reader->section = IN_NONE;
	} else {
		return false;
	}
	return true;
}

static int read_line(struct reader *reader, const char *line)
{
	if (is_table_row(line))
		return read_table_row(reader, line);
	if (read_heading(reader, line))
		return 0;
	if (reader->section == IN_FUNCTION || reader->section == IN_TRANSFORMATION)
		return read_switch(reader, line);
	if (reader->section == IN_KEY)
		read_key(reader, line);
	else if (reader->section != IN_NONE)
		read_field(reader, line);
	return 0;
}

static enum rss_fields fields_of(unsigned int bits)
{
	if (!bits)
		return RSS_FIELDS_UNKNOWN;
	if (bits == (FIELD_SECTION | FIELD_ADDRESSES))
		return RSS_FIELDS_ADDRESSES;
	return bits == (FIELD_SECTION | FIELD_ADDRESSES | FIELD_PORTS) ? RSS_FIELDS_PORTS
								       : RSS_FIELDS_OTHER;
}

static int finish(struct reader *reader)
{
	struct fastpkt_rss *rss = reader->rss;

	if (!rss->table_size)
		return FAIL(reader->error, -EINVAL,
			    "there is no indirection table: " REMEDY
			    ", as text and without --json");
	if (!powerof2(rss->table_size))
		return FAIL(reader->error, -EINVAL,
			    "the table has %u entries, which is no power of two: " REMEDY,
			    rss->table_size);
	if (!reader->key_digits)
		return FAIL(reader->error, -EINVAL,
			    "there is no hash key: " REMEDY
			    ". If its driver does not show the key, "
			    "send without a model");
	if (reader->key_digits < 2 * RSS_MIN_KEY || reader->key_digits % 2)
		return FAIL(reader->error, -EINVAL,
			    "the hash key has %zu digits, not %d bytes or more: " REMEDY,
			    reader->key_digits, RSS_MIN_KEY);
	fastpkt_rss_set_key(rss, reader->key);
	for (size_t i = 0; i < ARRAY_SIZE(rss->udp_fields); i++)
		rss->udp_fields[i] = fields_of(reader->udp_fields[i]);
	return 0;
}

int fastpkt_rss_parse(const char *text, size_t len, struct fastpkt_rss **parsed,
		      struct fastpkt_error *error)
{
	struct reader reader = { .error = error };
	int result = 0;

	*parsed = NULL;
	if (len > FASTPKT_MAX_RSS_TEXT)
		return FAIL(error, -EINVAL, "this is over %d bytes, too long for it: " REMEDY,
			    FASTPKT_MAX_RSS_TEXT);
	if (memchr(text, '\0', len))
		return FAIL(error, -EINVAL,
			    "this has NUL bytes, as UTF-16 and binary files do: save it as UTF-8");
	reader.rss = calloc(1, sizeof(*reader.rss));
	if (!reader.rss)
		return FAIL_NO_MEMORY(error);
	for (size_t start = 0, end = 0; start < len && !result; start = ++end) {
		char line[MAX_LINE] = "";

		while (end < len && text[end] != '\n' && text[end] != '\r')
			end++;
		reader.line_number += !start || text[start - 1] != '\r' || text[start] != '\n';
		tidy(line, text + start, end - start);
		result = read_line(&reader, line);
	}
	if (!result)
		result = finish(&reader);
	if (result)
		fastpkt_rss_close(reader.rss);
	else
		*parsed = reader.rss;
	return result;
}
