/* SPDX-License-Identifier: MIT */
/* A DNS message's header, and the order of its sections. */
#include "dns.h"

#define HEADER_LEN 12
#define TCP_PREFIX_LEN 2
#define OPCODE_INVERSE_QUERY 1

/* A record of 14 bytes with two names of the greatest length stays within this. */
#define TEXT_PER_BYTE 48
#define TEXT_FOR_ANY_MESSAGE 2048

enum {
	RESPONSE = 0x8000,
	AUTHORITATIVE = 0x400,
	TRUNCATED = 0x200,
	RECURSION_DESIRED = 0x100,
	RECURSION_AVAILABLE = 0x80,
	RESERVED = 0x40,
	AUTHENTIC_DATA = 0x20,
	CHECKING_DISABLED = 0x10,
	RESPONSE_CODE = 0xf,
	ODD_IN_QUERY = AUTHORITATIVE | TRUNCATED | RECURSION_AVAILABLE | RESERVED | RESPONSE_CODE,
};

enum section {
	QUESTIONS,
	ANSWERS,
	AUTHORITIES,
	ADDITIONALS
};

static uint32_t count_of(const struct dns_message *message, enum section section)
{
	return load_be16(message->bytes.data + 4 + (size_t)2 * section);
}

static uint32_t opcode_of(uint16_t flags)
{
	return flags >> 11 & 0xf;
}

static uint32_t skip_question(const struct dns_message *message, uint32_t at)
{
	at = skip_dns_name(message, at);
	return at ? at + DNS_QUESTION_FIELDS_LEN : 0;
}

/* The upper eight bits of the response code are in the OPT record, if there is one. */
static uint32_t extended_code(const struct dns_message *message)
{
	uint32_t before = count_of(message, ANSWERS) + count_of(message, AUTHORITIES);
	uint32_t at = HEADER_LEN;

	if (!count_of(message, ADDITIONALS))
		return 0;
	for (uint32_t i = 0; at && i < count_of(message, QUESTIONS); i++)
		at = skip_question(message, at);
	for (uint32_t i = 0; at && i < before + count_of(message, ADDITIONALS); i++) {
		at = skip_dns_name(message, at);
		if (!at)
			break;
		if (i >= before && span_u16(message->bytes, at) == DNS_TYPE_OPT)
			return (uint32_t)span_u8(message->bytes, at + 4) << 4;
		at += DNS_RECORD_FIELDS_LEN + span_u16(message->bytes, at + 8);
	}
	return 0;
}

static void print_response_code(struct line *line, uint32_t code)
{
	/* tcpdump writes 17 and 21 without a space before them. */
	/* clang-format off */
	static const char *const names[] = {
		"", " FormErr", " ServFail", " NXDomain", " NotImp", " Refused", " YXDomain",
		" YXRRSet", " NXRRSet", " NotAuth", " NotZone",
		[15] = " NoChange", " BadVers", "Resp17", [21] = "Resp21", [23] = " BadCookie",
	};
	/* clang-format on */

	if (code)
		line_name(line, NAME_IN(names, code), " Resp", code);
}

static void print_count(const struct dns_message *message, enum section section, uint32_t usual)
{
	static const char *const endings[] = { "q]", "a]", "n]", "au]" };

	if (count_of(message, section) == usual)
		return;
	line_field(message->line, " [", count_of(message, section));
	line_text(message->line, endings[section]);
}

static uint32_t print_section(const struct dns_message *message, enum section section, uint32_t at)
{
	static const char *const labels[] = { [AUTHORITIES] = " ns:", [ADDITIONALS] = " ar:" };

	for (uint32_t i = 0; at && i < count_of(message, section); i++) {
		if (at >= message->bytes.captured && (i || section != ANSWERS))
			return 0;
		if (i)
			line_text(message->line, ",");
		else if (labels[section])
			line_text(message->line, labels[section]);
		at = print_dns_record(message, at);
	}
	return at;
}

static bool print_records(const struct dns_message *message, uint32_t at)
{
	at = print_section(message, ANSWERS, at);
	if (message->verbosity > 1)
		at = print_section(message, ADDITIONALS, print_section(message, AUTHORITIES, at));
	return at;
}

static bool print_response(const struct dns_message *message, uint16_t flags)
{
	struct line *line = message->line;
	uint32_t at = HEADER_LEN;

	print_response_code(line, extended_code(message) | (flags & RESPONSE_CODE));
	if (flags & AUTHORITATIVE)
		line_text(line, "*");
	if (!(flags & RECURSION_AVAILABLE))
		line_text(line, "-");
	if (flags & TRUNCATED)
		line_text(line, "|");
	if (flags & AUTHENTIC_DATA)
		line_text(line, "$");
	print_count(message, QUESTIONS, 1);
	for (uint32_t i = 0; i < count_of(message, QUESTIONS); i++) {
		if (i)
			line_text(line, ",");
		if (message->verbosity > 1) {
			line_text(line, " q:");
			at = print_dns_question(message, at);
		} else {
			at = skip_question(message, at);
		}
		if (!at)
			return false;
	}
	line_field(line, " ", count_of(message, ANSWERS));
	line_field(line, "/", count_of(message, AUTHORITIES));
	line_field(line, "/", count_of(message, ADDITIONALS));
	return print_records(message, at);
}

static bool print_query(const struct dns_message *message, uint16_t flags)
{
	uint32_t at = HEADER_LEN;

	if (flags & RECURSION_DESIRED)
		line_text(message->line, "+");
	if (flags & CHECKING_DISABLED)
		line_text(message->line, "%");
	if (flags & ODD_IN_QUERY) {
		line_hex_field(message->line, " [b2&3=0x", flags, 1);
		line_text(message->line, "]");
	}
	if (opcode_of(flags) == OPCODE_INVERSE_QUERY) {
		print_count(message, QUESTIONS, 0);
		print_count(message, ANSWERS, 1);
	} else {
		print_count(message, ANSWERS, 0);
		print_count(message, QUESTIONS, 1);
	}
	print_count(message, AUTHORITIES, 0);
	print_count(message, ADDITIONALS, 0);
	for (uint32_t i = 0; at && i < count_of(message, QUESTIONS); i++)
		at = print_dns_question(message, at);
	return message->verbosity > 1 ? print_records(message, at) : at;
}

static bool print_sections(const struct dns_message *message)
{
	/* clang-format off */
	static const char *const opcodes[] = {
		"", " inv_q", " stat", " op3", " notify", " update", " op6", " op7", " op8",
		" updateA", " updateD", " updateDA", " updateM", " updateMA", " zoneInit",
		" zoneRef",
	};
	/* clang-format on */
	uint16_t flags = span_u16(message->bytes, 2);

	if (!span_has(message->bytes, 0, HEADER_LEN))
		return false;
	line_number(message->line, span_u16(message->bytes, 0));
	if (opcode_of(flags))
		line_text(message->line, opcodes[opcode_of(flags)]);
	return flags & RESPONSE ? print_response(message, flags) : print_query(message, flags);
}

static void print_message(struct printing *printing, struct span packet, bool is_multicast)
{
	struct line *line = &printing->line;
	const struct dns_message message = {
		.line = line,
		.bytes = packet,
		.text_limit = (size_t)(line->at - line->start) + TEXT_FOR_ANY_MESSAGE +
			      (size_t)TEXT_PER_BYTE * packet.captured,
		.verbosity = printing->options->verbosity,
		.is_multicast = is_multicast,
	};

	if (packet.len < HEADER_LEN) {
		line_format(line, "domain [length %u < %d] (invalid)", packet.len, HEADER_LEN);
	} else if (print_sections(&message)) {
		line_field(line, " (", packet.len);
		line_text(line, ")");
	} else {
		print_short(printing, "domain");
	}
}

void print_dns_over_udp(struct printing *printing, struct span packet)
{
	print_message(printing, packet, false);
}

void print_mdns(struct printing *printing, struct span packet)
{
	print_message(printing, packet, true);
}

/* Segments are not reassembled, so only a segment that holds exactly one message is printed. */
void print_dns_over_tcp(struct printing *printing, struct span packet)
{
	struct span message = span_after(packet, TCP_PREFIX_LEN);
	struct line *line = &printing->line;

	if (packet.len < TCP_PREFIX_LEN) {
		line_format(line, " [DNS over TCP: length %u < 2] (invalid)", packet.len);
	} else if (!span_has(packet, 0, TCP_PREFIX_LEN)) {
		print_cut(printing, "domain");
	} else if (span_u16(packet, 0) != message.len) {
		line_field(line, " [prefix length(", span_u16(packet, 0));
		line_field(line, ") != length(", message.len);
		line_text(line, ")] (invalid)");
	} else {
		line_text(line, " ");
		print_message(printing, message, false);
	}
}
