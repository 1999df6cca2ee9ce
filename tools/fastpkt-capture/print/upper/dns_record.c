/* SPDX-License-Identifier: MIT */
/* DNS's questions and resource records. */
#include "dns.h"

#define CLASS_INTERNET 1
/* In multicast DNS, this bit of the class asks for a unicast reply, or flushes caches. */
#define CLASS_MDNS_FLAG 0x8000
#define EDNS_DNSSEC_OK 0x8000

enum {
	TYPE_A = 1,
	TYPE_NS = 2,
	TYPE_CNAME = 5,
	TYPE_SOA = 6,
	TYPE_PTR = 12,
	TYPE_MX = 15,
	TYPE_TXT = 16,
	TYPE_AAAA = 28,
	TYPE_SRV = 33,
	TYPE_A6 = 38,
	TYPE_DNAME = 39,
	TYPE_UNSPECA = 104,
	TYPE_TSIG = 250,
	TYPE_URI = 256,
};

static void print_type(struct line *line, uint16_t type)
{
	/* clang-format off */
	static const char *const names[] = {
		[1] = "A", "NS", "MD", "MF", "CNAME", "SOA", "MB", "MG", "MR", "NULL", "WKS", "PTR",
		"HINFO", "MINFO", "MX", "TXT", "RP", "AFSDB", "X25", "ISDN", "RT", "NSAP",
		"NSAP_PTR", "SIG", "KEY", "PX", "GPOS", "AAAA", "LOC", "NXT", "EID", "NIMLOC",
		"SRV", "ATMA", "NAPTR", "KX", "CERT", "A6", "DNAME", "SINK", "OPT", "APL", "DS",
		"SSHFP", "IPSECKEY", "RRSIG", "NSEC", "DNSKEY",
		[99] = "SPF", "UINFO", "UID", "GID", "UNSPEC", "UNSPECA",
		[249] = "TKEY", "TSIG", "IXFR", "AXFR", "MAILB", "MAILA", "ANY", "URI",
	};
	/* clang-format on */

	line_text(line, " ");
	line_name(line, NAME_IN(names, type), "Type", type);
}

static uint16_t class_of(const struct dns_message *message, uint16_t field)
{
	return message->is_multicast ? field & (CLASS_MDNS_FLAG - 1) : field;
}

static bool has_mdns_flag(const struct dns_message *message, uint16_t field)
{
	return class_of(message, field) != field;
}

/* Prints any class but the usual one. */
static void print_class(const struct dns_message *message, uint16_t field)
{
	static const char *const names[] = { [3] = " CHAOS", [4] = " HS", [255] = " ANY" };
	uint16_t class = class_of(message, field);

	if (NAME_IN(names, class)) {
		line_text(message->line, names[class]);
	} else if (class != CLASS_INTERNET) {
		line_field(message->line, " (Class ", class);
		line_text(message->line, ")");
	}
}

uint32_t print_dns_question(const struct dns_message *message, uint32_t at)
{
	uint32_t fields = skip_dns_name(message, at);
	uint16_t class = span_u16(message->bytes, fields + 2);

	if (!fields || !span_has(message->bytes, fields, DNS_QUESTION_FIELDS_LEN))
		return 0;
	print_type(message->line, span_u16(message->bytes, fields));
	print_class(message, class);
	if (message->is_multicast)
		line_text(message->line, has_mdns_flag(message, class) ? " (QU)" : " (QM)");
	line_text(message->line, "? ");
	return print_dns_name(message, at) ? fields + DNS_QUESTION_FIELDS_LEN : 0;
}

static void print_ttl(struct line *line, uint32_t seconds)
{
	static const struct {
		uint32_t seconds;
		char letter;
	} units[] = { { 365 * 86400, 'y' }, { 7 * 86400, 'w' }, { 86400, 'd' },
		      { 3600, 'h' },	    { 60, 'm' },	{ 1, 's' } };

	line_text(line, seconds ? " [" : " [0s");
	for (size_t i = 0; seconds; i++) {
		if (seconds < units[i].seconds)
			continue;
		line_number(line, seconds / units[i].seconds);
		line_bytes(line, &units[i].letter, 1);
		seconds %= units[i].seconds;
	}
	line_text(line, "]");
}

static uint32_t print_spaced_name(const struct dns_message *message, uint32_t at)
{
	line_text(message->line, " ");
	return print_dns_name(message, at);
}

static bool print_u16(const struct dns_message *message, const char *label, uint32_t at)
{
	if (!span_has(message->bytes, at, 2))
		return false;
	line_field(message->line, label, span_u16(message->bytes, at));
	return true;
}

static bool print_address(const struct dns_message *message, uint32_t at, uint32_t len)
{
	if (!span_has(message->bytes, at, len))
		return false;
	line_text(message->line, " ");
	if (len == IPV4_LEN)
		line_ipv4(message->line, message->bytes.data + at);
	else
		line_ipv6(message->line, message->bytes.data + at);
	return true;
}

static bool print_soa(const struct dns_message *message, uint32_t at)
{
	const uint32_t numbers_len = 5 * 4;

	at = print_spaced_name(message, at);
	at = at ? print_spaced_name(message, at) : 0;
	if (!at || !span_has(message->bytes, at, numbers_len))
		return false;
	for (uint32_t i = 0; i < numbers_len; i += 4)
		line_field(message->line, " ", span_u32(message->bytes, at + i));
	return true;
}

static bool print_strings(const struct dns_message *message, uint32_t at, uint32_t end)
{
	while (at < end) {
		struct span text = span_part(message->bytes, at + 1, span_u8(message->bytes, at));

		line_text(message->line, " \"");
		line_escaped(message->line, text.data, text.captured);
		if (text.captured < text.len || !dns_text_fits(message))
			return false;
		line_text(message->line, "\"");
		at += 1 + text.len;
	}
	return true;
}

/* The record holds the end of an address, and names the record with the rest (RFC 2874). */
static bool print_a6(const struct dns_message *message, uint32_t at)
{
	uint32_t prefix_bits = span_u8(message->bytes, at), len = IPV6_LEN - prefix_bits / 8;
	uint8_t address[IPV6_LEN] = { 0 };

	if (prefix_bits > 8 * IPV6_LEN) {
		line_format(message->line, " %u(bad plen)", prefix_bits);
		return true;
	}
	if (!span_has(message->bytes, at, 1 + len))
		return false;
	if (len) {
		memcpy(address + IPV6_LEN - len, message->bytes.data + at + 1, len);
		line_field(message->line, " ", prefix_bits);
		line_text(message->line, " ");
		line_ipv6(message->line, address);
	}
	return !prefix_bits || print_spaced_name(message, at + 1 + len);
}

static bool print_tsig(const struct dns_message *message, uint32_t at)
{
	const uint32_t time_len = 6;

	at = print_spaced_name(message, at);
	if (!at || !print_u16(message, " fudge=", at + time_len) ||
	    !print_u16(message, " maclen=", at + time_len + 2))
		return false;
	at += time_len + 4 + span_u16(message->bytes, at + time_len + 2);
	return print_u16(message, " origid=", at) && print_u16(message, " error=", at + 2) &&
	       print_u16(message, " otherlen=", at + 4);
}

static bool print_uri(const struct dns_message *message, uint32_t at, uint32_t len)
{
	if (len < 4 || !print_u16(message, " ", at) || !print_u16(message, " ", at + 2))
		return false;
	line_text(message->line, " ");
	line_escaped(message->line, message->bytes.data + at + 4, len - 4);
	return true;
}

/* The `len` bytes at `at` were captured. A record that is too short borrows from the next. */
static bool print_data(const struct dns_message *message, uint16_t type, uint32_t at, uint32_t len)
{
	switch (type) {
	case TYPE_A:
		return print_address(message, at, IPV4_LEN);
	case TYPE_AAAA:
		return print_address(message, at, IPV6_LEN);
	case TYPE_NS:
	case TYPE_CNAME:
	case TYPE_PTR:
	case TYPE_DNAME:
		return print_spaced_name(message, at);
	case TYPE_SOA:
		return !message->verbosity || print_soa(message, at);
	case TYPE_MX:
		return print_spaced_name(message, at + 2) && print_u16(message, " ", at);
	case TYPE_TXT:
		return print_strings(message, at, at + len);
	case TYPE_SRV:
		return print_spaced_name(message, at + 6) && print_u16(message, ":", at + 4) &&
		       print_u16(message, " ", at) && print_u16(message, " ", at + 2);
	case TYPE_A6:
		return print_a6(message, at);
	case TYPE_UNSPECA:
		line_escaped(message->line, message->bytes.data + at, len);
		return true;
	case TYPE_TSIG:
		return !message->verbosity || print_tsig(message, at);
	case TYPE_URI:
		return print_uri(message, at, len);
	default:
		return true;
	}
}

/* EDNS keeps a size in the place of the class, and flags in the place of the TTL (RFC 6891). */
static bool print_edns(const struct dns_message *message, struct span fields, struct span data)
{
	line_field(message->line, " UDPsize=", class_of(message, span_u16(fields, 2)));
	if (span_u16(fields, 6) & EDNS_DNSSEC_OK)
		line_text(message->line, " DO");
	return !data.len || print_edns_options(message, data);
}

uint32_t print_dns_record(const struct dns_message *message, uint32_t at)
{
	struct span fields, data;
	uint16_t type;

	at = message->verbosity ? print_spaced_name(message, at) : skip_dns_name(message, at);
	if (!at && message->verbosity)
		return 0;
	/* tcpdump remarks on missing fields only if another record should follow. */
	if (!at || !span_has(message->bytes, at, DNS_RECORD_FIELDS_LEN))
		return message->bytes.captured;
	fields = span_after(message->bytes, at);
	type = span_u16(fields, 0);
	data = span_part(fields, DNS_RECORD_FIELDS_LEN, span_u16(fields, 8));
	at += DNS_RECORD_FIELDS_LEN;
	if (type != DNS_TYPE_OPT)
		print_class(message, span_u16(fields, 2));
	if (has_mdns_flag(message, span_u16(fields, 2)))
		line_text(message->line, " (Cache flush)");
	if (type != DNS_TYPE_OPT && message->verbosity > 2)
		print_ttl(message->line, span_u32(fields, 4));
	print_type(message->line, type);
	if (data.captured < data.len)
		return 0;
	if (type == DNS_TYPE_OPT)
		return print_edns(message, fields, data) ? at + data.len : 0;
	return print_data(message, type, at, data.len) ? at + data.len : 0;
}
