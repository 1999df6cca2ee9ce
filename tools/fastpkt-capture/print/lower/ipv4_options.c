/* SPDX-License-Identifier: MIT */
/* The options of IPv4, which -v shows. */
#include "lower.h"

#include <netinet/ip.h>

enum {
	TRACEROUTE = 82,
	ADDRESS_LEN = 4,
	POINTER = 2, /* It counts from 1. */
	ROUTE_START = 3,
	STAMP_FLAGS = 3,
	STAMPS_START = 4,
};

static void print_route(struct line *line, struct span option)
{
	uint32_t pointer = span_u8(option, POINTER);

	if (option.len < ROUTE_START || (option.len - ROUTE_START) % ADDRESS_LEN)
		line_format(line, " [bad length %u]", option.len);
	if (option.len < ROUTE_START)
		return;
	if (pointer <= ROUTE_START || pointer % ADDRESS_LEN || pointer > option.len + 2)
		line_format(line, " [bad ptr %u]", pointer);
	for (uint32_t at = ROUTE_START; span_has(option, at, ADDRESS_LEN); at += ADDRESS_LEN) {
		line_text(line, " ");
		line_ipv4(line, option.data + at);
		if (at + 1 < pointer)
			line_text(line, ",");
	}
}

static void print_stamps(struct line *line, struct span option, uint32_t step, uint32_t next)
{
	for (uint32_t at = STAMPS_START; span_has(option, at, step); at += step) {
		line_format(line, "%s %u@", at == next ? " ^" : "",
			    span_u32(option, at + step - 4));
		if (step > ADDRESS_LEN)
			line_ipv4(line, option.data + at);
	}
	if (next == option.len)
		line_text(line, " ^ ");
}

static void print_timestamps(struct line *line, struct span option)
{
	static const char *const kinds[] = {
		[IPOPT_TS_TSONLY] = "TSONLY",
		[IPOPT_TS_TSANDADDR] = "TS+ADDR",
		[IPOPT_TS_PRESPEC] = "PRESPEC",
	};
	uint32_t kind = span_u8(option, STAMP_FLAGS) & 0x0fU,
		 missed = span_u8(option, STAMP_FLAGS) >> 4;
	uint32_t step = kind == IPOPT_TS_TSONLY ? 4 : 8, next = span_u8(option, POINTER) - 1U;

	if (option.len < STAMPS_START) {
		line_format(line, "[bad length %u]", option.len);
		return;
	}
	line_text(line, " TS{");
	if ((option.len - STAMPS_START) % step)
		line_format(line, "[bad length %u]", option.len);
	if (next < STAMPS_START || (next - STAMPS_START) % step || next > option.len + 1)
		line_format(line, "[bad ptr %u]", option.data[POINTER]);
	if (NAME_IN(kinds, kind)) {
		line_text(line, kinds[kind]);
		print_stamps(line, option, step, next);
	} else {
		line_format(line, "[bad ts type %u]", kind);
	}
	if (missed)
		line_format(line, " [%u hops not recorded]} ", missed);
	else
		line_text(line, "}");
}

static void print_value(struct line *line, struct span option)
{
	switch (option.data[0]) {
	case IPOPT_RR:
	case IPOPT_LSRR:
	case IPOPT_SSRR:
		print_route(line, option);
		break;
	case IPOPT_TS:
		print_timestamps(line, option);
		break;
	case IPOPT_RA:
		if (option.len < 4)
			line_format(line, " [bad length %u]", option.len);
		else if (span_u16(option, 2))
			line_field(line, " value ", span_u16(option, 2));
		break;
	default:
		break;
	}
}

static void print_name(struct line *line, uint8_t kind)
{
	static const char *const names[] = {
		[IPOPT_EOL] = "EOL",	     [IPOPT_NOP] = "NOP",
		[IPOPT_RR] = "RR",	     [IPOPT_TS] = "timestamp",
		[TRACEROUTE] = "traceroute", [IPOPT_SECURITY] = "security",
		[IPOPT_LSRR] = "LSRR",	     [IPOPT_SSRR] = "SSRR",
		[IPOPT_RA] = "RA",
	};

	if (NAME_IN(names, kind))
		line_text(line, names[kind]);
	else
		line_field(line, "unknown ", kind);
}

bool print_ipv4_options(struct printing *printing, struct span options)
{
	struct line *line = &printing->line;

	for (uint32_t at = 0, len; at < options.len; at += len) {
		uint8_t kind = span_u8(options, at);
		bool is_single = kind == IPOPT_EOL || kind == IPOPT_NOP;

		if (at)
			line_text(line, ",");
		if (span_has(options, at, 1))
			print_name(line, kind);
		if (options.captured < options.len && !span_has(options, at, is_single ? 1 : 2)) {
			print_cut(printing, "ip");
			return false;
		}
		len = is_single ? 1 : span_u8(options, at + 1);
		if (!is_single && (len < 2 || len > options.len - at)) {
			line_format(line, " [bad length %u]", len);
			break;
		}
		if (!span_has(options, at, len))
			return false;
		if (kind == IPOPT_EOL)
			break;
		print_value(line, span_first(span_after(options, at), len));
	}
	return true;
}

const uint8_t *ipv4_final_destination(struct span options, const uint8_t *destination)
{
	for (uint32_t at = 0, len; span_u8(options, at) != IPOPT_EOL; at += len) {
		uint8_t kind = options.data[at];

		len = kind == IPOPT_NOP ? 1 : span_u8(options, at + 1);
		if ((kind != IPOPT_NOP && len < 2) || !span_has(options, at, len))
			break;
		if ((kind == IPOPT_LSRR || kind == IPOPT_SSRR) && len >= ROUTE_START + ADDRESS_LEN)
			return options.data + at + len - ADDRESS_LEN;
	}
	return destination;
}
