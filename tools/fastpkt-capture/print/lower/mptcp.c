/* SPDX-License-Identifier: MIT */
/* The option of Multipath TCP (RFC 8684, and RFC 6824 for version 0). */
#include "lower.h"

#include <inttypes.h>

/* Offsets and lengths here leave out the option's kind and length. */
#define HEAD_LEN 2

enum {
	CAPABLE_CHECKSUM = 0x80,
	BACKUP = 0x01,
	DSS_ACK = 0x01,
	DSS_LONG_ACK = 0x02,
	DSS_MAPPING = 0x04,
	DSS_LONG_MAPPING = 0x08,
	DSS_FIN = 0x10,
};

static uint64_t read_number(struct span value, uint32_t at, uint32_t len)
{
	uint64_t first = span_u32(value, at);

	return len == 4 ? first : first << 32 | span_u32(value, at + 4);
}

static bool print_capable(struct line *line, struct span value)
{
	unsigned int version = value.data[0] & 0x0fU;

	if (value.len != 2 && value.len != 10 && value.len != 18 && value.len != 20 &&
	    value.len != 22)
		return false;
	if (version > 1) {
		line_format(line, " Unknown Version (%u)", version);
		return true;
	}
	line_field(line, " v", version);
	if (value.data[1] & CAPABLE_CHECKSUM)
		line_text(line, " csum");
	if (value.len == 2)
		return true;
	line_format(line, " {0x%" PRIx64, read_number(value, 2, 8));
	if (value.len >= 18)
		line_format(line, ",0x%" PRIx64, read_number(value, 10, 8));
	line_text(line, "}");
	return true;
}

static bool print_join(struct line *line, struct span value)
{
	if (value.len == 22) {
		line_text(line, " hmac 0x");
		line_hex_bytes(line, value.data + 2, value.len - 2);
		return true;
	}
	if (value.len != 10 && value.len != 14)
		return false;
	line_format(line, "%s id %u %s 0x%" PRIx64 " nonce 0x%x",
		    value.data[0] & BACKUP ? " backup" : "", value.data[1],
		    value.len == 10 ? "token" : "hmac", read_number(value, 2, value.len - 6),
		    span_u32(value, value.len - 4));
	return true;
}

static bool print_data_sequence(struct line *line, struct span value)
{
	uint8_t flags = span_u8(value, 1);
	uint32_t ack_len = flags & DSS_LONG_ACK ? 8 : 4,
		 sequence_len = flags & DSS_LONG_MAPPING ? 8 : 4;
	uint32_t at = 2;

	if (flags & DSS_FIN)
		line_text(line, " fin");
	if (flags & DSS_ACK) {
		line_format(line, " ack %" PRIu64, read_number(value, at, ack_len));
		at += ack_len;
	}
	if (flags & DSS_MAPPING) {
		line_format(line, " seq %" PRIu64 " subseq %u len %u",
			    read_number(value, at, sequence_len),
			    span_u32(value, at + sequence_len),
			    span_u16(value, at + sequence_len + 4));
		at += sequence_len + 6;
		if (span_has(value, at, 2)) {
			line_format(line, " csum 0x%x", span_u16(value, at));
			at += 2;
		}
	}
	return at == value.len;
}

static bool print_added_address(struct line *line, struct span value)
{
	static const char *const forms[] = {
		[0] = "v1", [1] = "v1-echo", [4] = "v0-ip4", [6] = "v0-ip6"
	};
	/* The address may be followed by a port of 2 bytes, and by an HMAC of 8. */
	uint32_t at = value.len >= 18 ? 18 : 6, extra = value.len - at;

	if (extra != 0 && extra != 2 && extra != 8 && extra != 10)
		return false;
	line_format(line, " %s id %u ",
		    name_or(NAME_IN(forms, value.data[0] & 0x0f), "[bad version/echo]"),
		    value.data[1]);
	if (at == 6)
		line_ipv4(line, value.data + 2);
	else
		line_ipv6(line, value.data + 2);
	if (extra % 8)
		line_field(line, ":", span_u16(value, at));
	if (extra >= 8)
		line_format(line, " hmac 0x%" PRIx64, read_number(value, value.len - 8, 8));
	return true;
}

static bool print_removed_addresses(struct line *line, struct span value)
{
	line_text(line, " id");
	for (uint32_t at = 1; at < value.len; at++)
		line_field(line, " ", value.data[at]);
	return value.len > 1;
}

static bool print_priority(struct line *line, struct span value)
{
	line_text(line, value.data[0] & BACKUP ? " backup" : " non-backup");
	if (value.len == 2)
		line_field(line, " id ", value.data[1]);
	return value.len <= 2;
}

static bool print_failure(struct line *line, struct span value)
{
	if (value.len == 10)
		line_format(line, " seq %" PRIu64, read_number(value, 2, 8));
	return value.len == 10;
}

static bool print_fast_close(struct line *line, struct span value)
{
	if (value.len == 10)
		line_format(line, " key 0x%" PRIx64, read_number(value, 2, 8));
	return value.len == 10;
}

bool print_mptcp_option(struct line *line, struct span value)
{
	static const struct {
		const char *name;
		bool (*print)(struct line *line, struct span value);
	} subtypes[] = {
		{ " capable", print_capable },
		{ " join", print_join },
		{ " dss", print_data_sequence },
		{ " add-addr", print_added_address },
		{ " rem-addr", print_removed_addresses },
		{ " prio", print_priority },
		{ " fail", print_failure },
		{ " fast-close", print_fast_close },
	};
	size_t subtype = value.data[0] >> 4;

	line_field(line, " ", value.len + HEAD_LEN);
	if (subtype >= sizeof(subtypes) / sizeof(subtypes[0])) {
		line_text(line, " unknown");
		return true;
	}
	line_text(line, subtypes[subtype].name);
	return subtypes[subtype].print(line, value);
}
