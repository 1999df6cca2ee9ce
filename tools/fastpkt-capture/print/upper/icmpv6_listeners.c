/* SPDX-License-Identifier: MIT */
/* Multicast Listener Discovery, versions 1 (RFC 2710) and 2 (RFC 3810). */
#include "icmpv6.h"

#define V1_LEN 24
#define V2_QUERY_LEN 28
#define RECORD_LEN 20
#define SUPPRESS_FLAG 8

enum {
	AT_DELAY = 4,
	AT_GROUP = 8,
	AT_FLAGS = 24,
	AT_INTERVAL = 25,
	AT_SOURCE_COUNT = 26
};

void print_listener_v1(struct line *line, struct span packet)
{
	if (!span_has(packet, 0, V1_LEN))
		return;
	line_field(line, "max resp delay: ", span_u16(packet, AT_DELAY));
	print_ipv6_field(line, " addr: ", packet, AT_GROUP);
}

/* A code with its top bit set has three bits of exponent above the mantissa. */
static uint32_t value_of_code(uint32_t code, uint32_t mantissa_bits)
{
	uint32_t one = 1U << mantissa_bits;

	return code < one << 3 ? code
			       : (one | (code & (one - 1))) << ((code >> mantissa_bits & 7) + 3);
}

static bool print_sources(struct line *line, struct span sources, uint32_t count,
			  uint32_t verbosity)
{
	if (verbosity < 2) {
		line_field(line, ", ", count);
		line_text(line, " source(s)");
		return true;
	}
	line_text(line, " {");
	for (uint32_t i = 0; i < count; i++) {
		if (!print_ipv6_field(line, " ", sources, i * IPV6_LEN))
			return false;
	}
	line_text(line, " }");
	return true;
}

static bool print_query_settings(struct line *line, struct span packet)
{
	uint8_t flags = span_u8(packet, AT_FLAGS);

	if (flags & SUPPRESS_FLAG)
		line_text(line, " sflag");
	if (flags & 7)
		line_field(line, " robustness=", flags & 7);
	if (!span_has(packet, AT_INTERVAL, 1))
		return false;
	line_field(line, " qqi=", value_of_code(packet.data[AT_INTERVAL], 4));
	return true;
}

bool print_listener_query(struct line *line, struct span packet, uint32_t verbosity)
{
	uint32_t count = span_u16(packet, AT_SOURCE_COUNT);

	if (packet.len < V2_QUERY_LEN) {
		if (packet.len == V1_LEN)
			print_listener_v1(line, packet);
		else
			line_format(line, " unknown-version (len %u) ", packet.len);
		return true;
	}
	line_text(line, " v2");
	if (verbosity && span_has(packet, AT_DELAY, 2)) {
		line_field(line,
			   " [max resp delay=", value_of_code(span_u16(packet, AT_DELAY), 12));
		line_text(line, "]");
	}
	if (!print_ipv6_field(line, " [gaddr ", packet, AT_GROUP) ||
	    (verbosity && !print_query_settings(line, packet)) ||
	    !span_has(packet, 0, V2_QUERY_LEN))
		return false;
	if (packet.len < V2_QUERY_LEN + count * IPV6_LEN)
		line_text(line, " [invalid number of sources]");
	else if (count && !print_sources(line, span_after(packet, V2_QUERY_LEN), count, verbosity))
		return false;
	line_text(line, "]");
	return true;
}

bool print_listener_report_v2(struct line *line, struct span packet, uint32_t verbosity)
{
	static const char *const kinds[] = { NULL,     " is_in", " is_ex", " to_in",
					     " to_ex", " allow", " block" };
	struct span record = span_after(packet, ICMPV6_HEADER_LEN);
	uint32_t groups = span_u16(packet, 6);

	if (packet.len < ICMPV6_HEADER_LEN) {
		line_format(line, " [invalid len %u]", packet.len);
		return true;
	}
	if (!span_has(packet, 0, ICMPV6_HEADER_LEN))
		return false;
	line_field(line, ", ", groups);
	line_text(line, " group record(s)");
	for (uint32_t i = 0; verbosity && i < groups; i++) {
		uint32_t count = span_u16(record, 2), len = RECORD_LEN + count * IPV6_LEN;

		if (record.len < RECORD_LEN) {
			line_text(line, " [invalid number of groups]");
			break;
		}
		if (!print_ipv6_field(line, " [gaddr ", record, 4))
			return false;
		if (NAME_IN(kinds, record.data[0]))
			line_text(line, kinds[record.data[0]]);
		else
			line_format(line, "  [v2-report-#%u]", record.data[0]);
		if (record.len < len) {
			line_format(line, " [invalid number of sources %u]", count);
			break;
		}
		if (!print_sources(line, span_after(record, RECORD_LEN), count, verbosity))
			return false;
		line_text(line, "]");
		record = span_after(record, len);
	}
	return true;
}
