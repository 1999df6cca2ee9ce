/* SPDX-License-Identifier: MIT */
/* The options in EDNS's OPT record. */
#include "dns.h"

#define OPTION_HEADER_LEN 4
#define CLIENT_COOKIE_LEN 8
#define MIN_FULL_COOKIE_LEN 16
#define MAX_FULL_COOKIE_LEN 40

enum {
	DAU = 5,
	DHU,
	N3U,
	CLIENT_SUBNET,
	EXPIRE,
	COOKIE,
	KEEPALIVE,
	PADDING,
	CHAIN,
	KEY_TAG
};
enum {
	FAMILY_IPV4 = 1,
	FAMILY_IPV6 = 2
};

static const char *algorithm_name(uint16_t code, uint8_t algorithm)
{
	/* clang-format off */
	static const char *const signatures[] = {
		"DELETE", "RSAMD5", "DH", "DS", NULL, "RSASHA1", "DSA-NSEC3-SHA1",
		"RSASHA1-NSEC3-SHA1", "RSASHA256", NULL, "RSASHA512", NULL, "ECC-GOST",
		"ECDSAP256SHA256", "ECDSAP384SHA384", "ED25519", "ED448",
		[252] = "INDIRECT", "PRIVATEDNS", "PRIVATEOID",
	};
	/* clang-format on */
	static const char *const digests[] = { NULL, "SHA-1", "SHA-256", "GOST_R_34.11-94",
					       "SHA-384" };

	if (code == DAU)
		return NAME_IN(signatures, algorithm);
	return code == DHU || algorithm == 1 ? NAME_IN(digests, algorithm) : NULL;
}

static void print_algorithms(struct line *line, uint16_t code, struct span value)
{
	for (uint32_t i = 0; i < value.len; i++) {
		if (i)
			line_text(line, " ");
		line_name(line, algorithm_name(code, value.data[i]), "Alg_", value.data[i]);
	}
}

static bool is_valid(uint16_t code, struct span value)
{
	uint32_t family = span_u16(value, 0), address_len = (span_u8(value, 2) + 7U) / 8;

	switch (code) {
	case CLIENT_SUBNET:
		return value.len == 4 + address_len &&
		       ((family == FAMILY_IPV4 && address_len <= IPV4_LEN) ||
			(family == FAMILY_IPV6 && address_len <= IPV6_LEN));
	case EXPIRE:
		return value.len == 4;
	case COOKIE:
		return value.len == CLIENT_COOKIE_LEN ||
		       (value.len >= MIN_FULL_COOKIE_LEN && value.len <= MAX_FULL_COOKIE_LEN);
	case KEEPALIVE:
		return value.len == 2;
	case KEY_TAG:
		return value.len % 2 == 0;
	default:
		return true;
	}
}

static void print_subnet(struct line *line, struct span value)
{
	uint8_t address[IPV6_LEN] = { 0 };

	memcpy(address, value.data + 4, value.len - 4);
	if (span_u16(value, 0) == FAMILY_IPV4)
		line_ipv4(line, address);
	else
		line_ipv6(line, address);
	line_field(line, "/", value.data[2]);
	line_field(line, "/", value.data[3]);
}

static void print_value(const struct dns_message *message, uint16_t code, struct span value)
{
	struct line *line = message->line;

	switch (code) {
	case DAU:
	case DHU:
	case N3U:
		print_algorithms(line, code, value);
		break;
	case CLIENT_SUBNET:
		print_subnet(line, value);
		break;
	case EXPIRE:
		line_number(line, span_u32(value, 0));
		line_text(line, " sec");
		break;
	case COOKIE:
		line_hex_span(line, span_first(value, CLIENT_COOKIE_LEN), "");
		line_text(line, value.len > CLIENT_COOKIE_LEN ? " " : "");
		line_hex_span(line, span_after(value, CLIENT_COOKIE_LEN), "");
		break;
	case KEEPALIVE:
		line_number(line, span_u16(value, 0) / 10);
		line_field(line, ".", span_u16(value, 0) % 10);
		line_text(line, " sec");
		break;
	case PADDING:
		line_field(line, "(", value.len);
		line_text(line, ")");
		break;
	case CHAIN:
		print_dns_name(message, (uint32_t)(value.data - message->bytes.data));
		break;
	case KEY_TAG:
		for (uint32_t at = 0; at < value.len; at += 2)
			line_field(line, at ? " " : "", span_u16(value, at));
		break;
	default:
		line_hex_span(line, value, "");
	}
}

bool print_edns_options(const struct dns_message *message, struct span options)
{
	/* clang-format off */
	static const char *const names[] = {
		NULL, "LLQ", "UL", "NSID", NULL, "DAU", "DHU", "N3U", "ECS", "EXPIRE", "COOKIE",
		"KEEPALIVE", "PADDING", "CHAIN", "KEY-TAG", NULL, "CLIENT-TAG", "SERVER-TAG",
	};
	/* clang-format on */
	struct line *line = message->line;

	line_text(line, " [");
	while (span_has(options, 0, 2) && dns_text_fits(message)) {
		uint16_t code = span_u16(options, 0);
		struct span value = span_part(options, OPTION_HEADER_LEN, span_u16(options, 2));

		line_name(line, NAME_IN(names, code), "Opt", code);
		if (!span_has(options, 0, OPTION_HEADER_LEN + value.len))
			return false;
		if (value.len) {
			line_text(line, " ");
			if (is_valid(code, value))
				print_value(message, code, value);
			else
				line_text(line, " (invalid)");
		}
		options = span_after(options, OPTION_HEADER_LEN + value.len);
		line_text(line, options.len ? "," : "]");
		if (!options.len)
			return true;
	}
	return false;
}
