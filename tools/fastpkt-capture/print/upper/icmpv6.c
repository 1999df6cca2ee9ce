/* SPDX-License-Identifier: MIT */
/* ICMPv6: its checksum, errors and echoes, and the way to the other messages. */
#include "icmpv6.h"

#include <netinet/icmp6.h>

#define IPV6_HEADER_LEN 40
#define FRAGMENT_OFFSET 0xfff8

enum {
	LISTENER_REPORT_V2 = 143,
	MTRACE_RESPONSE = 200,
	MTRACE = 201
};
enum {
	AT_QUOTED_NEXT_HEADER = ICMPV6_HEADER_LEN + 6,
	AT_QUOTED_SOURCE = ICMPV6_HEADER_LEN + 8,
	AT_QUOTED_DESTINATION = AT_QUOTED_SOURCE + IPV6_LEN,
};

static const char *const type_names[] = {
	[ICMP6_DST_UNREACH] = "destination unreachable",
	[ICMP6_PACKET_TOO_BIG] = "packet too big",
	[ICMP6_TIME_EXCEEDED] = "time exceeded in-transit",
	[ICMP6_PARAM_PROB] = "parameter problem",
	[ICMP6_ECHO_REQUEST] = "echo request",
	[ICMP6_ECHO_REPLY] = "echo reply",
	[MLD_LISTENER_QUERY] = "multicast listener query",
	[MLD_LISTENER_REPORT] = "multicast listener report",
	[MLD_LISTENER_REDUCTION] = "multicast listener done",
	[ND_ROUTER_SOLICIT] = "router solicitation",
	[ND_ROUTER_ADVERT] = "router advertisement",
	[ND_NEIGHBOR_SOLICIT] = "neighbor solicitation",
	[ND_NEIGHBOR_ADVERT] = "neighbor advertisement",
	[ND_REDIRECT] = "redirect",
	[ICMP6_ROUTER_RENUMBERING] = "router renumbering",
	[139] = "who-are-you request",
	[140] = "who-are-you reply",
	[141] = "inverse neighbor solicitation",
	[142] = "inverse neighbor advertisement",
	[LISTENER_REPORT_V2] = "multicast listener report v2",
	[144] = "ha discovery request",
	[145] = "ha discovery reply",
	[146] = "mobile router solicitation",
	[147] = "mobile router advertisement",
	[155] = "RPL",
	[MTRACE_RESPONSE] = "mtrace response",
	[MTRACE] = "mtrace message",
};

/* How much of a message's text is left to write. */
enum outcome {
	CUT,
	NEEDS_LENGTH,
	NEEDS_DUMP
};

static enum outcome outcome_of(bool was_captured)
{
	return was_captured ? NEEDS_LENGTH : CUT;
}

/* Walks the quoted packet's extension headers, up to TCP or UDP. */
static bool print_closed_port(struct line *line, struct span packet)
{
	uint32_t at = ICMPV6_HEADER_LEN + IPV6_HEADER_LEN;
	uint8_t protocol = span_u8(packet, AT_QUOTED_NEXT_HEADER);

	while (protocol != IPPROTO_TCP && protocol != IPPROTO_UDP) {
		uint32_t words = span_u8(packet, at + 1), len;

		if (protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_DSTOPTS ||
		    protocol == IPPROTO_ROUTING)
			len = (words + 1) * 8;
		else if (protocol == IPPROTO_FRAGMENT &&
			 !(span_u16(packet, at + 2) & FRAGMENT_OFFSET))
			len = 8;
		else if (protocol == IPPROTO_AH)
			len = (words + 2) * 4;
		else
			return false;
		if (!span_has(packet, at, len))
			return false;
		protocol = packet.data[at];
		at += len;
	}
	if (!span_has(packet, at, 4))
		return false;
	print_ipv6_field(line, ", ", packet, AT_QUOTED_DESTINATION);
	line_transport_name(line, protocol);
	line_field(line, " port ", span_u16(packet, at + 2));
	return true;
}

static enum outcome print_unreachable(struct line *line, struct span packet, uint8_t code)
{
	static const char *const names[] = { ", unreachable route", ",  unreachable prohibited",
					     ", beyond scope", ", unreachable address",
					     ", unreachable port" };

	if (!NAME_IN(names, code)) {
		line_format(line, ", unknown unreach code (%u)", code);
		return NEEDS_DUMP;
	}
	line_text(line, names[code]);
	if (code == ICMP6_DST_UNREACH_NOPORT)
		return outcome_of(print_closed_port(line, packet));
	if (!print_ipv6_field(line, " ", packet, AT_QUOTED_DESTINATION))
		return CUT;
	if (code == ICMP6_DST_UNREACH_BEYONDSCOPE)
		print_ipv6_field(line, ", source address ", packet, AT_QUOTED_SOURCE);
	return NEEDS_LENGTH;
}

static bool print_time_exceeded(struct line *line, struct span packet, uint8_t code)
{
	if (code == ICMP6_TIME_EXCEED_TRANSIT)
		return print_ipv6_field(line, " for ", packet, AT_QUOTED_DESTINATION);
	if (code == ICMP6_TIME_EXCEED_REASSEMBLY)
		line_text(line, " (reassembly)");
	else
		line_format(line, ", unknown code (%u)", code);
	return true;
}

static bool print_parameter_problem(struct line *line, struct span packet, uint8_t code)
{
	static const char *const names[] = { ", erroneous", ", next header", ", option",
					     ", incomplete header chain" };

	if (!span_has(packet, AT_QUOTED_DESTINATION, IPV6_LEN))
		return false;
	line_name(line, NAME_IN(names, code), ", code-#", code);
	if (NAME_IN(names, code))
		line_field(line, " - octet ", span_u32(packet, 4));
	return true;
}

static bool is_discovery(uint8_t type)
{
	return type >= ND_ROUTER_SOLICIT && type <= ND_REDIRECT;
}

static bool is_unknown(uint8_t type)
{
	return !NAME_IN(type_names, type) || type == MTRACE_RESPONSE || type == MTRACE;
}

static enum outcome print_body(struct line *line, struct span packet, uint32_t verbosity)
{
	uint8_t type = packet.data[0], code = packet.data[1];

	switch (type) {
	case ICMP6_DST_UNREACH:
		return print_unreachable(line, packet, code);
	case ICMP6_PACKET_TOO_BIG:
		if (!span_has(packet, 0, ICMPV6_HEADER_LEN))
			return CUT;
		line_field(line, ", mtu ", span_u32(packet, 4));
		return NEEDS_LENGTH;
	case ICMP6_TIME_EXCEEDED:
		return outcome_of(print_time_exceeded(line, packet, code));
	case ICMP6_PARAM_PROB:
		return outcome_of(print_parameter_problem(line, packet, code));
	case ICMP6_ECHO_REQUEST:
	case ICMP6_ECHO_REPLY:
		if (!span_has(packet, 0, ICMPV6_HEADER_LEN))
			return CUT;
		line_field(line, ", id ", span_u16(packet, 4));
		line_field(line, ", seq ", span_u16(packet, 6));
		return NEEDS_LENGTH;
	case MLD_LISTENER_QUERY:
		return outcome_of(print_listener_query(line, packet, verbosity));
	case MLD_LISTENER_REPORT:
	case MLD_LISTENER_REDUCTION:
		print_listener_v1(line, packet);
		return NEEDS_LENGTH;
	case LISTENER_REPORT_V2:
		return outcome_of(print_listener_report_v2(line, packet, verbosity));
	default:
		if (is_discovery(type))
			return outcome_of(print_discovery(line, packet, verbosity));
		if (!is_unknown(type))
			return NEEDS_LENGTH;
		line_field(line, ", length ", packet.len);
		return NEEDS_DUMP;
	}
}

static void print_checksum(struct printing *printing, struct span packet)
{
	uint16_t stated = span_u16(packet, 2), sum;

	if (printing->ip.is_fragment || packet.captured < packet.len || !span_has(packet, 2, 2))
		return;
	sum = transport_checksum_error(printing, IPPROTO_ICMPV6, packet);
	if (sum)
		line_format(&printing->line, "[bad icmp6 cksum 0x%04x -> 0x%04x!] ", stated,
			    corrected_checksum(stated, sum));
	else
		line_text(&printing->line, "[icmp6 sum ok] ");
}

static enum outcome print_message(struct line *line, struct span packet, uint32_t verbosity)
{
	uint8_t type = span_u8(packet, 0);

	if (!packet.captured)
		return CUT;
	line_text(line, "ICMP6, ");
	if (NAME_IN(type_names, type))
		line_text(line, type_names[type]);
	else
		line_format(line, "unknown icmp6 type (%u)", type);
	if (verbosity && is_discovery(type))
		line_field(line, ", length ", packet.len);
	return span_has(packet, 0, 2) ? print_body(line, packet, verbosity) : CUT;
}

/* Whether tcpdump treats a cut in this message as print_short() does. */
static bool ends_short(struct span packet)
{
	static const uint8_t before_options[] = { 8, 16, 24, 24, 40 };
	uint8_t type = span_u8(packet, 0);

	if (is_discovery(type))
		return packet.captured >= before_options[type - ND_ROUTER_SOLICIT];
	return span_has(packet, 0, 2) &&
	       (type == ICMP6_PARAM_PROB ||
		(type == ICMP6_DST_UNREACH && packet.data[1] == ICMP6_DST_UNREACH_NOPORT));
}

void print_icmpv6(struct printing *printing, struct span packet)
{
	uint32_t verbosity = printing->options->verbosity;
	struct line *line = &printing->line;
	enum outcome outcome;

	if (!packet.len) {
		line_text(line, "ICMP6, length 0 (invalid)");
		return;
	}
	if (verbosity)
		print_checksum(printing, packet);
	outcome = print_message(line, packet, verbosity);
	if (outcome == CUT)
		print_cut_or_short(printing, "icmp6", ends_short(packet));
	else if (outcome == NEEDS_DUMP && verbosity < 2)
		line_hex_rows(line, "\n\t", packet);
	else if (!verbosity)
		line_field(line, ", length ", packet.len);
}
