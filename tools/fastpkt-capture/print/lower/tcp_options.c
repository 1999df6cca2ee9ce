/* SPDX-License-Identifier: MIT */
/* The options of TCP. */
#include "lower.h"

#include <netinet/tcp.h>

enum {
	OPTION_ECHO = 6,
	OPTION_ECHO_REPLY = 7,
	OPTION_CC = 11,
	OPTION_CC_NEW = 12,
	OPTION_CC_ECHO = 13,
	OPTION_MD5 = 19,
	OPTION_SCPS = 20,
	OPTION_USER_TIMEOUT = 28,
	OPTION_AUTHENTICATION = 29,
	OPTION_MULTIPATH = 30,
	OPTION_FAST_OPEN = 34,
	OPTION_EXPERIMENT = 254,
	EXPERIMENT_FAST_OPEN = 0xf989,
	HEAD_LEN = 2,
	SACK_BLOCK_LEN = 8,
};

/* What a value's length must be, or at least be if it varies. */
static const struct kind {
	const char *name;
	uint8_t len;
	bool varies;
} kinds[UINT8_MAX + 1] = {
	[TCPOPT_MAXSEG] = { "mss", 2, false },
	[TCPOPT_WINDOW] = { "wscale", 1, false },
	[TCPOPT_SACK_PERMITTED] = { "sackOK", 0, false },
	[TCPOPT_SACK] = { "sack", 0, true },
	[OPTION_ECHO] = { "echo", 4, false },
	[OPTION_ECHO_REPLY] = { "echoreply", 4, false },
	[TCPOPT_TIMESTAMP] = { "TS", 8, false },
	[OPTION_CC] = { "cc", 4, false },
	[OPTION_CC_NEW] = { "ccnew", 4, false },
	[OPTION_CC_ECHO] = { "", 4, false },
	[OPTION_MD5] = { "md5", 16, false },
	[OPTION_SCPS] = { "scps", 2, false },
	[OPTION_USER_TIMEOUT] = { "uto", 2, false },
	[OPTION_AUTHENTICATION] = { "tcp-ao", 0, true },
	[OPTION_MULTIPATH] = { "mptcp", 1, true },
	[OPTION_FAST_OPEN] = { "tfo", 0, true },
	[OPTION_EXPERIMENT] = { "exp", 2, true },
};

static void print_sack(struct line *line, struct span value, uint32_t base)
{
	if (value.len % SACK_BLOCK_LEN) {
		line_text(line, " invalid sack");
		return;
	}
	line_field(line, " ", value.len / SACK_BLOCK_LEN);
	line_text(line, " ");
	for (uint32_t at = 0; span_has(value, at, SACK_BLOCK_LEN); at += SACK_BLOCK_LEN) {
		line_field(line, "{", span_u32(value, at) - base);
		line_field(line, ":", span_u32(value, at + 4) - base);
		line_text(line, "}");
	}
}

static void print_labelled_hex(struct line *line, const char *label, struct span bytes)
{
	if (bytes.captured)
		line_text(line, label);
	line_hex_bytes(line, bytes.data, bytes.captured);
}

static void print_cookie(struct line *line, struct span cookie)
{
	if (!cookie.len)
		line_text(line, " cookiereq");
	else if (cookie.len % 2 || cookie.len < 4 || cookie.len > 16)
		line_text(line, " (invalid)");
	else
		print_labelled_hex(line, " cookie ", cookie);
}

static void print_rare_value(struct line *line, uint8_t kind, struct span value)
{
	uint16_t first = span_u16(value, 0);

	if (kind == OPTION_MD5) {
		print_labelled_hex(line, " shared secret not supplied with -M, can't check - ",
				   value);
	} else if (kind == OPTION_SCPS) {
		line_format(line, " cap %02x id %u", value.data[0], value.data[1]);
	} else if (kind == OPTION_USER_TIMEOUT) {
		line_format(line, " 0x%x %u", first, (first >> 1) * (first & 1 ? 60U : 1U));
	} else if (kind == OPTION_AUTHENTICATION && value.len < 2) {
		line_text(line, " (invalid)");
	} else if (kind == OPTION_AUTHENTICATION) {
		line_format(line, " keyid %u rnextkeyid %u", value.data[0], value.data[1]);
		print_labelled_hex(line, " mac 0x", span_after(value, 2));
	} else if (kind == OPTION_FAST_OPEN) {
		line_text(line, " ");
		print_cookie(line, value);
	} else if (kind == OPTION_EXPERIMENT && first == EXPERIMENT_FAST_OPEN) {
		line_text(line, "-tfo");
		print_cookie(line, span_after(value, 2));
	} else if (kind == OPTION_EXPERIMENT) {
		line_format(line, "-%04x", first);
	} else if (kinds[kind].name) {
		line_field(line, " ", span_u32(value, 0));
	} else {
		print_labelled_hex(line, " 0x", value);
	}
}

/* Returns false if the value is malformed. */
static bool print_value(struct line *line, uint8_t kind, struct span value, uint32_t sack_base)
{
	switch (kind) {
	case TCPOPT_TIMESTAMP:
		line_field(line, " val ", span_u32(value, 0));
		line_field(line, " ecr ", span_u32(value, 4));
		break;
	case TCPOPT_MAXSEG:
		line_field(line, " ", span_u16(value, 0));
		break;
	case TCPOPT_WINDOW:
		line_field(line, " ", span_u8(value, 0));
		break;
	case TCPOPT_SACK_PERMITTED:
		break;
	case TCPOPT_SACK:
		print_sack(line, value, sack_base);
		break;
	case OPTION_MULTIPATH:
		return print_mptcp_option(line, value);
	default:
		print_rare_value(line, kind, value);
	}
	return true;
}

static void print_cut_value(struct printing *printing, uint8_t kind, struct span value,
			    uint32_t sack_base, bool is_first)
{
	struct line *line = &printing->line;

	if (!kinds[kind].name) {
		line_text(line, " 0x");
		line_hex_bytes(line, value.data, value.captured);
	}
	if (kind == TCPOPT_SACK)
		print_sack(line, value, sack_base);
	print_short(printing, "tcp");
	if (!is_first)
		line_text(line, ">");
}

static uint32_t refuse_option(struct line *line, bool is_first)
{
	line_text(line, is_first ? "[bad opt]" : "[bad opt]]");
	return 0;
}

/* Returns the option's length, or 0 if the text has ended. */
static uint32_t print_option(struct printing *printing, struct span rest, uint32_t sack_base,
			     bool is_first)
{
	const struct kind *kind = &kinds[span_u8(rest, 0)];
	uint32_t len = span_u8(rest, 1);
	struct line *line = &printing->line;
	struct span value;

	if (!span_has(rest, 0, HEAD_LEN)) {
		print_cut(printing, "tcp");
		return 0;
	}
	if (len < HEAD_LEN || len > rest.len)
		return refuse_option(line, is_first);
	value = span_after(span_first(rest, len), HEAD_LEN);
	if (kind->name)
		line_text(line, kind->name);
	else
		line_field(line, "unknown-", rest.data[0]);
	if (value.captured < value.len) {
		print_cut_value(printing, rest.data[0], value, sack_base, is_first);
		return 0;
	}
	if (value.len < kind->len || !print_value(line, rest.data[0], value, sack_base))
		return refuse_option(line, is_first);
	if (kind->name && !kind->varies && value.len != kind->len)
		line_format(line, "[len %u]", len);
	return len;
}

/* A shortcut for the layout that RFC 7323 recommends, which most segments have. */
static bool print_usual_options(struct line *line, struct span options)
{
	if (options.len != TCPOLEN_TSTAMP_APPA || options.captured != options.len ||
	    load_be32(options.data) != TCPOPT_TSTAMP_HDR)
		return false;
	line_field(line, ", options [nop,nop,TS val ", load_be32(options.data + 4));
	line_field(line, " ecr ", load_be32(options.data + 8));
	line_text(line, "]");
	return true;
}

bool print_tcp_options(struct printing *printing, struct span options, uint32_t sack_base)
{
	struct line *line = &printing->line;

	if (print_usual_options(line, options))
		return true;
	line_text(line, ", options [");
	for (uint32_t at = 0, len; at < options.len; at += len) {
		if (at)
			line_text(line, ",");
		if (span_u8(options, at) == TCPOPT_NOP) {
			line_text(line, "nop");
			len = 1;
		} else if (span_has(options, at, 1) && options.data[at] == TCPOPT_EOL) {
			line_text(line, "eol");
			break;
		} else {
			len = print_option(printing, span_after(options, at), sack_base, !at);
			if (!len)
				return false;
		}
	}
	line_text(line, "]");
	return true;
}
