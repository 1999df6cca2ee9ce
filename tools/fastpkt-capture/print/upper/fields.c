/* SPDX-License-Identifier: MIT */
#include "upper.h"

#include <netinet/in.h>

#define ROW_LEN 16

void line_flags(struct line *line, const struct flag_name *names, uint32_t flags,
		const char *separator)
{
	bool is_first = true;

	for (; names->name; names++) {
		if (!(flags & names->mask))
			continue;
		if (!is_first)
			line_text(line, separator);
		line_text(line, names->name);
		is_first = false;
	}
	if (is_first)
		line_text(line, "none");
}

void line_name(struct line *line, const char *name, const char *prefix, uint32_t number)
{
	if (name)
		line_text(line, name);
	else
		line_field(line, prefix, number);
}

void line_signed(struct line *line, int32_t number)
{
	if (number < 0)
		line_field(line, "-", -(uint32_t)number);
	else
		line_number(line, (uint32_t)number);
}

void line_hex_span(struct line *line, struct span bytes, const char *separator)
{
	for (uint32_t i = 0; i < bytes.captured; i++) {
		if (i && *separator)
			line_text(line, separator);
		line_hex(line, bytes.data[i], 2);
	}
}

void line_hex_rows(struct line *line, const char *indent, struct span bytes)
{
	for (uint32_t i = 0; i < bytes.captured; i++) {
		if (i % ROW_LEN == 0) {
			line_text(line, indent);
			line_hex_field(line, "0x", i, 4);
			line_text(line, ": ");
		}
		if (i % 2 == 0)
			line_text(line, " ");
		line_hex(line, bytes.data[i], 2);
	}
}

void line_quoted(struct line *line, struct span text)
{
	line_text(line, "\"");
	line_escaped(line, text.data, text.captured);
	line_text(line, "\"");
}

void line_transport_name(struct line *line, uint8_t protocol)
{
	if (protocol == IPPROTO_TCP)
		line_text(line, " tcp");
	else if (protocol == IPPROTO_UDP)
		line_text(line, " udp");
	else
		line_field(line, " protocol ", protocol);
}

void line_carried_type(struct line *line, uint16_t type)
{
	line_text(line, ", proto ");
	line_text(line, name_or(ether_type_name(type), "unknown"));
	line_hex_field(line, " (0x", type, 4);
	line_text(line, ")");
}
