/* SPDX-License-Identifier: MIT */
/* Writing JSON members straight into a line. Each starts with a comma, so none can be the first. */
#pragma once

#include "line.h"

/* Keys must be literals that need no escapes. */
#define KEY(name) ",\"" name "\":"

/* Any bytes, in quotes. One that is not printable ASCII becomes a question mark. */
void line_json_string(struct line *line, const char *text);

/* Seconds since 1970 with nine decimal places, in quotes. */
void line_json_time(struct line *line, uint64_t time_ns);

/* 4 or 16 bytes, in quotes. */
void line_json_address(struct line *line, const uint8_t *address, bool is_ipv6);

/* The member tcp_flags. */
void line_json_tcp_flags(struct line *line, uint16_t flags);

/* The name that JSON gives an IP protocol, or NULL. */
const char *json_protocol_name(uint8_t protocol);

/* NULL leaves the member out. */
LINE_INLINE void line_json_text(struct line *line, const char *key, const char *text)
{
	if (!text)
		return;
	line_text(line, key);
	line_json_string(line, text);
}

LINE_INLINE void line_json_truth(struct line *line, const char *key, bool truth)
{
	line_text(line, key);
	if (truth)
		line_text(line, "true");
	else
		line_text(line, "false");
}
