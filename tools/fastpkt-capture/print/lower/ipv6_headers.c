/* SPDX-License-Identifier: MIT */
/* The extension headers of IPv6. */
#include "lower.h"

#include <netinet/ip6.h>

enum {
	UNIT = 8,
	ADDRESS_LEN = 16,
	HOME_ADDRESS = 0xc9,
	ROUTE_DEPRECATED = 0,
	ROUTE_TO_HOME = 2,
	ROUTE_SEGMENTS = 4,
	MORE_FRAGMENTS = 1,
	OFFSET_MASK = 0xfff8,
};

struct chain {
	struct span rest;    /* from the current header on */
	uint32_t stated_len; /* of the whole payload */
	uint32_t jumbo_len;
};

static uint32_t header_len(const struct chain *chain)
{
	return (span_u8(chain->rest, 1) + 1U) * UNIT;
}

static void take_jumbo(struct printing *printing, struct chain *chain, uint32_t len)
{
	const char *fault = "";

	if (chain->stated_len)
		fault = " - payload len != 0";
	else if (chain->jumbo_len)
		fault = " - already seen";
	else if (len <= UINT16_MAX)
		fault = " - < 65536";
	else
		chain->jumbo_len = len;
	if (printing->options->verbosity)
		line_format(&printing->line, "(jumbo: %u%s) ", len, fault);
}

/* Returns the option's name if its length is wrong. */
static const char *misfit_name(uint8_t type, uint32_t len)
{
	if (type == IP6OPT_ROUTER_ALERT && len != 2)
		return "rtalert";
	if (type == IP6OPT_JUMBO && len != 4)
		return "jumbo";
	return type == HOME_ADDRESS && len < ADDRESS_LEN ? "homeaddr" : NULL;
}

static void print_option(struct line *line, uint8_t type, struct span value)
{
	switch (type) {
	case IP6OPT_PAD1:
		line_text(line, "(pad1)");
		break;
	case IP6OPT_PADN:
		line_text(line, "(padn)");
		break;
	case IP6OPT_ROUTER_ALERT:
		line_format(line, "(rtalert: 0x%04x) ", span_u16(value, 0));
		break;
	case HOME_ADDRESS:
		line_text(line, "(homeaddr: ");
		line_ipv6(line, value.data);
		line_text(line, ")");
		break;
	default:
		line_format(line, "(opt_type 0x%02x: len=%u)", type, value.len);
	}
}

/* Returns false for a malformed option. */
static bool print_option_list(struct printing *printing, struct chain *chain, struct span list)
{
	while (list.len) {
		uint8_t type = list.data[0];
		uint32_t head_len = type == IP6OPT_PAD1 ? 1 : 2;
		uint32_t len = type == IP6OPT_PAD1 ? 0 : span_u8(list, 1);
		struct span value = span_first(span_after(list, head_len), len);

		if (!span_has(list, head_len, len))
			return false;
		if (misfit_name(type, len)) {
			line_format(&printing->line, "(%s: invalid len %u)", misfit_name(type, len),
				    len);
			return false;
		}
		if (type == IP6OPT_JUMBO)
			take_jumbo(printing, chain, span_u32(value, 0));
		else if (printing->options->verbosity)
			print_option(&printing->line, type, value);
		list = span_after(list, head_len + len);
	}
	if (printing->options->verbosity)
		line_text(&printing->line, " ");
	return true;
}

/* Like the other printers of a header, it returns the header's length, or 0 to end the text. */
static uint32_t print_options(struct printing *printing, struct chain *chain, bool is_hop_by_hop)
{
	const char *name = is_hop_by_hop ? "hbhopt" : "dstopt";
	uint32_t len = header_len(chain);

	if (!span_has(chain->rest, 0, len)) {
		(span_has(chain->rest, 0, 2) ? print_short : print_cut)(printing, name);
		return 0;
	}
	line_text(&printing->line, is_hop_by_hop ? "HBH " : "DSTOPT ");
	if ((is_hop_by_hop || printing->options->verbosity) &&
	    !print_option_list(printing, chain, span_after(span_first(chain->rest, len), 2))) {
		print_short(printing, name);
		return 0;
	}
	return len;
}

static uint32_t print_hop_by_hop(struct printing *printing, struct chain *chain)
{
	uint32_t len = print_options(printing, chain, true);

	if (!len || chain->stated_len)
		return len;
	if (!chain->jumbo_len) {
		line_text(&printing->line,
			  "[No valid Jumbo Payload Hop-by-Hop option found] (invalid)");
		return 0;
	}
	if (chain->jumbo_len > chain->rest.len)
		line_format(&printing->line, "truncated-ip6 - %u bytes missing!",
			    chain->jumbo_len - chain->rest.len);
	chain->rest = span_first(chain->rest, chain->jumbo_len);
	return len;
}

static uint32_t print_fragment(struct printing *printing, const struct chain *chain)
{
	uint32_t offset = span_u16(chain->rest, 2) & OFFSET_MASK;
	bool is_verbose = printing->options->verbosity;
	struct line *line = &printing->line;

	if (!span_has(chain->rest, 0, is_verbose ? UNIT : UNIT / 2)) {
		print_cut(printing, "frag6");
		return 0;
	}
	line_text(line, "frag (");
	if (is_verbose)
		line_format(line, "0x%08x:", span_u32(chain->rest, 4));
	line_number(line, offset);
	line_field(line, "|", chain->rest.len - UNIT);
	line_text(line, ")");
	if (offset || printing->is_held)
		return 0;
	line_text(line, " ");
	printing->ip.is_fragment = true;
	return chain->rest.captured > UNIT ? UNIT : 0;
}

/* Returns false if the capture ends within the fields that all routing headers have. */
static bool print_route_head(struct line *line, struct span header)
{
	line_text(line, "RT6");
	if (span_has(header, 1, 1))
		line_field(line, " (len=", header.data[1]);
	if (span_has(header, 2, 1)) {
		line_field(line, ", type=", header.data[2]);
		if (header.data[2] == ROUTE_DEPRECATED)
			line_text(line, " [Deprecated]");
	}
	if (span_has(header, 3, 1))
		line_field(line, ", segleft=", header.data[3]);
	return span_has(header, 3, 1);
}

static void print_route_details(struct printing *printing, struct span header)
{
	bool is_verbose = printing->options->verbosity;
	struct line *line = &printing->line;

	if (header.data[2] != ROUTE_SEGMENTS) {
		if (is_verbose || span_u32(header, 4))
			line_format(line, ", rsv=0x%x", span_u32(header, 4));
		return;
	}
	line_field(line, ", last-entry=", header.data[4]);
	if (is_verbose || header.data[5])
		line_format(line, ", flags=0x%x", header.data[5]);
	line_format(line, ", tag=%x", span_u16(header, 6));
}

static uint32_t print_route(struct printing *printing, const struct chain *chain)
{
	struct span header = chain->rest;
	uint32_t len = header_len(chain), at = UNIT;
	uint8_t type = span_u8(header, 2);
	struct line *line = &printing->line;

	if (print_route_head(line, header) && type != ROUTE_DEPRECATED && type != ROUTE_TO_HOME &&
	    type != ROUTE_SEGMENTS) {
		line_text(line, " (unknown type) (invalid)");
		return 0;
	}
	if (span_has(header, 0, UNIT)) {
		print_route_details(printing, header);
		if (header.data[1] % 2) {
			line_format(line, " (invalid length %u) (invalid)", header.data[1]);
			return 0;
		}
	}
	for (; at < len && span_has(header, at, ADDRESS_LEN); at += ADDRESS_LEN) {
		line_field(line, ", [", at / ADDRESS_LEN);
		line_text(line, "]");
		line_ipv6(line, header.data + at);
		/* A segment list is in reverse order. */
		if (type != ROUTE_SEGMENTS || at == UNIT)
			printing->ip.final_destination = header.data + at;
	}
	if (!span_has(header, 0, len)) {
		print_cut(printing, "rt6");
		return 0;
	}
	line_text(line, ") ");
	return len;
}

void print_ipv6_chain(struct printing *printing, uint8_t next, struct span packet,
		      uint32_t stated_len)
{
	struct chain chain = { .rest = packet, .stated_len = stated_len };

	for (bool is_first = true;; is_first = false) {
		uint32_t len = 0;

		if (next == IPPROTO_HOPOPTS && is_first)
			len = print_hop_by_hop(printing, &chain);
		else if (next == IPPROTO_HOPOPTS)
			line_text(&printing->line, "[The Hop-by-Hop Options header don't follow "
						   "the IPv6 header] (invalid)");
		else if (next == IPPROTO_DSTOPTS)
			len = print_options(printing, &chain, false);
		else if (next == IPPROTO_FRAGMENT)
			len = print_fragment(printing, &chain);
		else if (next == IPPROTO_ROUTING)
			len = print_route(printing, &chain);
		else
			print_ip_payload(printing, next, chain.rest);
		if (!len || chain.rest.captured < len)
			return;
		next = chain.rest.data[0];
		chain.rest = span_after(chain.rest, len);
	}
}
