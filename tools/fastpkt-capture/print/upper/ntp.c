/* SPDX-License-Identifier: MIT */
/* NTP: time messages (RFC 5905) and control messages (RFC 9327). */
#include "upper.h"

#define TIME_MESSAGE_LEN 48
#define CONTROL_HEADER_LEN 12
#define KEY_ID_LEN 4
#define MD5_LEN 16
#define SHA1_LEN 20
#define SECONDS_PER_DAY 86400

enum {
	MODE_CONTROL = 6,
	MODE_PRIVATE = 7
};
enum {
	STRATUM_LAST_SECONDARY = 15,
	STRATUM_INFO_QUERY = 62,
	STRATUM_INFO_REPLY = 63
};
enum {
	AT_REFERENCE_ID = 12,
	AT_REFERENCE = 16,
	AT_ORIGIN = 24,
	AT_RECEIVE = 32,
	AT_TRANSMIT = 40
};

static uint64_t timestamp_at(struct span packet, uint32_t at)
{
	return (uint64_t)span_u32(packet, at) << 32 | span_u32(packet, at + 4);
}

static int signed_byte(struct span packet, uint32_t at)
{
	int byte = span_u8(packet, at);

	return byte > INT8_MAX ? byte - 256 : byte;
}

static void print_seconds(struct line *line, uint64_t time)
{
	line_number(line, (uint32_t)(time >> 32));
	line_text(line, ".");
	line_digits(line, (uint32_t)((time & UINT32_MAX) * 1000000000 >> 32), 9);
}

/* gmtime() would take longer than the rest of the packet. NTP's first era ends in 2036. */
static void print_date(struct line *line, uint32_t days_since_1900)
{
	static const uint8_t month_days[] = { 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
	const uint32_t first_of_march = 59, four_years = 4 * 365 + 1;
	/* With a 29 February 1900, which did not exist, every fourth year is a leap year. */
	uint32_t day = days_since_1900 + (days_since_1900 >= first_of_march);
	uint32_t year = 1900 + day / four_years * 4, month = 0;

	day %= four_years;
	if (day > 365) {
		year += (day - 1) / 365;
		day = (day - 1) % 365;
		day += day >= first_of_march;
	}
	while (month < 11 && day >= month_days[month])
		day -= month_days[month++];
	line_number(line, year);
	line_text(line, "-");
	line_digits(line, month + 1, 2);
	line_text(line, "-");
	line_digits(line, day + 1, 2);
}

static void print_timestamp(struct line *line, uint64_t time)
{
	uint32_t seconds = (uint32_t)(time >> 32);

	print_seconds(line, time);
	if (!seconds)
		return;
	line_text(line, " (");
	print_date(line, seconds / SECONDS_PER_DAY);
	line_text(line, "T");
	line_digits(line, seconds / 3600 % 24, 2);
	line_text(line, ":");
	line_digits(line, seconds / 60 % 60, 2);
	line_text(line, ":");
	line_digits(line, seconds % 60, 2);
	line_text(line, "Z)");
}

static void print_difference(struct line *line, uint64_t origin, uint64_t time)
{
	if (!origin) {
		print_timestamp(line, time);
		return;
	}
	line_text(line, time > origin ? "+" : "-");
	print_seconds(line, time > origin ? time - origin : origin - time);
}

static bool print_timestamps(struct line *line, struct span packet)
{
	static const char *const labels[] = {
		"\n\t  Reference Timestamp:  ",
		"\n\t  Originator Timestamp: ",
		"\n\t  Receive Timestamp:    ",
		"\n\t  Transmit Timestamp:   ",
	};
	uint64_t origin = timestamp_at(packet, AT_ORIGIN);

	for (uint32_t i = 0, at = AT_REFERENCE; at < TIME_MESSAGE_LEN; i++, at += 8) {
		if (!span_has(packet, at, 8))
			return false;
		line_text(line, labels[i]);
		print_timestamp(line, timestamp_at(packet, at));
	}
	line_text(line, "\n\t    Originator - Receive Timestamp:  ");
	print_difference(line, origin, timestamp_at(packet, AT_RECEIVE));
	line_text(line, "\n\t    Originator - Transmit Timestamp: ");
	print_difference(line, origin, timestamp_at(packet, AT_TRANSMIT));
	return true;
}

static bool print_short_time(struct line *line, const char *label, struct span packet, uint32_t at)
{
	if (!span_has(packet, at, 4))
		return false;
	line_field(line, label, span_u16(packet, at));
	line_text(line, ".");
	line_digits(line, (uint32_t)((uint64_t)span_u16(packet, at + 2) * 1000000 >> 16), 6);
	return true;
}

static bool print_clock(struct line *line, struct span packet)
{
	uint8_t stratum = span_u8(packet, 1);
	int poll = signed_byte(packet, 2);

	if (!span_has(packet, 1, 1))
		return false;
	line_field(line, ", Stratum ", stratum);
	if (stratum <= 1)
		line_text(line, stratum ? " (primary reference)" : " (unspecified)");
	else if (stratum <= STRATUM_LAST_SECONDARY)
		line_text(line, " (secondary reference)");
	else
		line_text(line, " (reserved)");
	if (!span_has(packet, 2, 1))
		return false;
	line_text(line, ", poll ");
	line_signed(line, poll);
	if (poll > -32 && poll < 32) {
		line_field(line, poll < 0 ? " (1/" : " (", 1U << MAX(poll, -poll));
		line_text(line, "s)");
	}
	if (!span_has(packet, 3, 1))
		return false;
	line_text(line, ", precision ");
	line_signed(line, signed_byte(packet, 3));
	return print_short_time(line, "\n\tRoot Delay: ", packet, 4) &&
	       print_short_time(line, ", Root dispersion: ", packet, 8);
}

static bool print_authentication(struct line *line, struct span rest)
{
	if (!rest.len)
		return true;
	if (rest.len != KEY_ID_LEN && rest.len != KEY_ID_LEN + MD5_LEN &&
	    rest.len != KEY_ID_LEN + SHA1_LEN) {
		line_field(line, "\n\t(", rest.len);
		line_text(line, " more bytes after the header)");
		return true;
	}
	if (!span_has(rest, 0, KEY_ID_LEN))
		return false;
	line_field(line, "\n\tKey id: ", span_u32(rest, 0));
	if (rest.captured < rest.len)
		return false;
	if (rest.len > KEY_ID_LEN) {
		line_text(line, "\n\tAuthentication: ");
		line_hex_span(line, span_after(rest, KEY_ID_LEN), "");
	}
	return true;
}

static bool print_time_message(struct line *line, struct span packet)
{
	uint8_t stratum = span_u8(packet, 1);

	if (!print_clock(line, packet) || !span_has(packet, AT_REFERENCE_ID, 4))
		return false;
	line_text(line, ", Reference-ID: ");
	if (stratum == STRATUM_INFO_QUERY || stratum == STRATUM_INFO_REPLY) {
		line_ipv4(line, packet.data + AT_REFERENCE_ID);
		line_text(line, stratum == STRATUM_INFO_QUERY ? " INFO_QUERY" : " INFO_REPLY");
		return true;
	}
	if (stratum == 0)
		line_text(line, "(unspec)");
	else if (stratum == 1)
		line_escaped(line, packet.data + AT_REFERENCE_ID, 4);
	else
		line_hex_field(line, "0x", span_u32(packet, AT_REFERENCE_ID), 8);
	return print_timestamps(line, packet) &&
	       print_authentication(line, span_after(packet, TIME_MESSAGE_LEN));
}

static bool print_control_message(struct line *line, struct span packet)
{
	static const char *const labels[] = { "\tSequence=", ", Status=", ", Assoc.=", ", Offset=",
					      ", Count=" };
	enum {
		RESPONSE = 0x80,
		ERROR = 0x40,
		MORE = 0x20,
		OPCODE = 0x1f,
		AT_STATUS = 4
	};
	uint8_t flags = span_u8(packet, 1);
	uint32_t count = span_u16(packet, CONTROL_HEADER_LEN - 2);

	if (!span_has(packet, 1, 1))
		return false;
	line_text(line, flags & RESPONSE ? ", Response" : ", Request");
	line_text(line, flags & ERROR ? ", Error" : ", OK");
	line_text(line, flags & MORE ? ", More" : ", Last");
	line_field(line, ", OpCode=", flags & OPCODE);
	line_text(line, "\n");
	for (uint32_t i = 0, at = 2; at < CONTROL_HEADER_LEN; i++, at += 2) {
		if (!span_has(packet, at, 2))
			return false;
		line_text(line, labels[i]);
		if (at == AT_STATUS && span_u16(packet, at))
			line_hex_field(line, "0x", span_u16(packet, at), 1);
		else
			line_number(line, span_u16(packet, at));
	}
	if (CONTROL_HEADER_LEN + count > packet.len) {
		line_text(line, " (invalid)");
		return packet.captured == packet.len;
	}
	if (!span_has(packet, CONTROL_HEADER_LEN, count))
		return false;
	if (count)
		line_text(line, "\n\tTO-BE-DONE: data not interpreted");
	return true;
}

static bool print_message(struct line *line, struct span packet, bool is_verbose)
{
	static const char *const modes[] = {
		"unspecified", "symmetric active", "symmetric passive", "Client",
		"Server",      "Broadcast",	   "Control Message",	"Reserved"
	};
	static const char *const leaps[] = { " (0)", "+1s (64)", "-1s (128)",
					     "clock unsynchronized (192)" };
	uint8_t first = span_u8(packet, 0), mode = first & 7;

	if (!packet.captured)
		return false;
	line_field(line, "NTPv", first >> 3 & 7);
	line_text(line, ", ");
	line_text(line, modes[mode]);
	line_field(line, ", length ", packet.len);
	if (!is_verbose)
		return true;
	line_text(line, "\n\tLeap indicator: ");
	line_text(line, leaps[first >> 6]);
	if (mode == MODE_PRIVATE)
		return true;
	if (packet.len < (mode == MODE_CONTROL ? CONTROL_HEADER_LEN : TIME_MESSAGE_LEN)) {
		line_text(line, " (invalid)");
		return packet.captured == packet.len;
	}
	return mode == MODE_CONTROL ? print_control_message(line, packet)
				    : print_time_message(line, packet);
}

void print_ntp(struct printing *printing, struct span packet)
{
	if (!print_message(&printing->line, packet, printing->options->verbosity))
		print_cut_or_short(printing, "ntp", packet.captured >= 4);
}
