/* SPDX-License-Identifier: MIT */
#include "values.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define BLANKS " \t"
#define GROUP_DIGITS 3
#define MAX_COUNT 1e18L
#define MAX_DURATION_NS (3650 * 86400e9L)

struct unit {
	const char *name;
	long double factor;
};

static const struct unit multipliers[] = { { "k", 1e3L }, { "m", 1e6L }, { "g", 1e9L }, { 0 } };

static const struct unit time_units[] = {
	{ "us", 1e3L },	     { "ms", 1e6L },	   { "s", 1e9L },	 { "sec", 1e9L },
	{ "secs", 1e9L },    { "second", 1e9L },   { "seconds", 1e9L },	 { "m", 60e9L },
	{ "min", 60e9L },    { "minute", 60e9L },  { "minutes", 60e9L }, { "h", 3600e9L },
	{ "hour", 3600e9L }, { "hours", 3600e9L }, { "d", 86400e9L },	 { 0 },
};

static const struct unit size_units[] = {
	{ "b", 1 },	    { "k", 1e3L },  { "kb", 1e3L },
	{ "kib", 0x1p10L }, { "m", 1e6L },  { "mb", 1e6L },
	{ "mib", 0x1p20L }, { "g", 1e9L },  { "gb", 1e9L },
	{ "gib", 0x1p30L }, { "t", 1e12L }, { "tb", 1e12L },
	{ "tib", 0x1p40L }, { 0 },
};

static const char *const frame_rate_units[] = { "pps", "p/s", "fps", "pkt/s", NULL };
static const char *const bit_rate_units[] = { "b",   "bit",   "bits",	"bps",
					      "b/s", "bit/s", "bits/s", NULL };
static const char *const byte_units[] = { "", "b", "byte", "bytes", NULL };
static const char *const unlimited_words[] = { "unlimited", "max", NULL };

static bool is_one_of(const char *word, const char *const *words)
{
	for (; *words; words++)
		if (!strcasecmp(word, *words))
			return true;
	return false;
}

/* The factor of the unit whose name is the first len characters, or 0. */
static long double find_unit(const char *text, size_t len, const struct unit *units)
{
	for (; units->name; units++)
		if (strlen(units->name) == len && !strncasecmp(text, units->name, len))
			return units->factor;
	return 0;
}

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, BLANKS);
}

/* How many groups such as ",000" or "_000" stand at the start. */
static size_t count_groups(const char *text)
{
	const char *at = text;

	while (*at && *at == *text && strchr(",_ ", *at) && strspn(at + 1, DIGITS) == GROUP_DIGITS)
		at += GROUP_DIGITS + 1;
	return (size_t)(at - text) / (GROUP_DIGITS + 1);
}

/* Reads a number and the blanks after it. Returns what follows, or NULL. */
static const char *read_number(const char *text, long double *number)
{
	size_t lead = strspn(text, DIGITS);
	size_t groups = lead && lead <= GROUP_DIGITS ? count_groups(text + lead) : 0;
	char *end;

	/* strtold() would also take signs, hexadecimal and "nan". */
	if (!isdigit((unsigned char)text[text[0] == '.']) || tolower((unsigned char)text[1]) == 'x')
		return NULL;
	/* One comma may as well be a decimal comma. */
	if (groups == 1 && text[lead] == ',')
		return NULL;
	*number = strtold(text, &end);
	for (; groups; groups--)
		*number = *number * 1000 + (long double)strtoul(end + 1, &end, 10);
	return isfinite(*number) ? skip_blanks(end) : NULL;
}

/* "1.000" is one in some countries, and a thousand in others. */
static bool has_ambiguous_point(const char *text)
{
	size_t lead = strspn(text, DIGITS);

	return lead && lead <= GROUP_DIGITS && text[0] != '0' && text[lead] == '.' &&
	       strspn(text + lead + 1, DIGITS) == GROUP_DIGITS;
}

/* A number with an optional k, M or G. */
static const char *read_quantity(const char *text, long double *number, long double *multiplier)
{
	const char *rest = read_number(text, number);

	if (!rest)
		return NULL;
	*multiplier = find_unit(rest, 1, multipliers);
	if (*multiplier == 0)
		return has_ambiguous_point(text) && *rest != '%' ? NULL : rest;
	*number *= *multiplier;
	return skip_blanks(rest + 1);
}

static bool to_whole(long double number, long double limit, uint64_t *whole)
{
	if (number > limit || fabsl(number - roundl(number)) > 1e-6L)
		return false;
	*whole = (uint64_t)roundl(number);
	return true;
}

const char *parse_count(const char *text, uint64_t *count)
{
	long double number, multiplier;
	const char *rest = read_quantity(text, &number, &multiplier);

	if (!rest || *rest || !to_whole(number, MAX_COUNT, count))
		return "write a whole number up to 1e18, as 1000000, 1M, 1.5M or 1e6";
	return NULL;
}

const char *parse_bytes(const char *text, uint32_t *bytes)
{
	long double number;
	const char *rest = has_ambiguous_point(text) ? NULL : read_number(text, &number);
	uint64_t whole;

	if (!rest || !is_one_of(rest, byte_units) || !to_whole(number, UINT32_MAX, &whole))
		return "write one whole number of bytes, as 64 or 1518";
	*bytes = (uint32_t)whole;
	return NULL;
}

const char *parse_frame_sizes(const char *text, struct fastpkt_flow *flow)
{
	static const char advice[] =
		"write one whole number of bytes from 64, a range, smaller first, as 64-1518, or imix";
	const char *dash = strchr(text, '-');
	char first[32];

	flow->frame_size = flow->last_frame_size = 0;
	flow->size_mix = strcasecmp(text, "imix") ? FASTPKT_MIX_NONE : FASTPKT_MIX_IMIX;
	if (flow->size_mix)
		return NULL;
	if (dash && (size_t)(dash - text) < sizeof(first)) {
		snprintf(first, sizeof(first), "%.*s", (int)(dash - text), text);
		text = first;
		if (parse_bytes(skip_blanks(dash + 1), &flow->last_frame_size))
			return advice;
	}
	if (parse_bytes(text, &flow->frame_size) ||
	    (dash && flow->last_frame_size < flow->frame_size))
		return advice;
	return flow->frame_size ? NULL : "the smallest frame size is 64";
}

const char *parse_factor(const char *text, double *factor)
{
	long double number = 0;
	const char *rest = read_number(text, &number);

	*factor = (double)number;
	if (!rest || (*rest && strcasecmp(rest, "x") != 0) || !(*factor > 0))
		return "write a number above 0, as 2, 0.5 or 10x";
	return NULL;
}

const char *parse_nanoseconds(const char *text, double *ns)
{
	static const struct unit units[] = {
		{ "", 1 }, { "ns", 1 }, { "us", 1e3L }, { "ms", 1e6L }, { 0 }
	};
	long double number = 0;
	const char *unit = read_number(text, &number);

	if (unit && !*unit && has_ambiguous_point(text))
		unit = NULL;
	*ns = unit ? (double)(number * find_unit(unit, strlen(unit), units)) : 0;
	return *ns > 0 && isfinite(*ns) ? NULL
					: "write nanoseconds above 0, as 50, 62.5ns or 1.2us";
}

const char *parse_percent(const char *text, double *percent)
{
	long double number = 0;
	const char *rest = read_number(text, &number);

	*percent = (double)number;
	return rest && (!*rest || !strcmp(rest, "%")) ? NULL : "write a percentage, as 10 or 2.5%";
}

#define LEAST_BARE_BYTES 1000000

const char *parse_size(const char *text, uint32_t bare_unit, uint64_t *bytes)
{
	long double number = 0, factor = 0;
	const char *unit = read_number(text, &number);

	if (unit && (*unit || !has_ambiguous_point(text)))
		factor = *unit ? find_unit(unit, strlen(unit), size_units) : bare_unit;
	if (!unit || !to_whole(roundl(number * factor), MAX_COUNT, bytes) || !*bytes)
		return "write a size above 0, as 500M, 1.5GB or 10GiB";
	/* Taken for a limit in bytes, a forgotten unit would have nearly every file deleted. */
	if (!*unit && bare_unit == 1 && *bytes < LEAST_BARE_BYTES)
		return "add a unit, as 500M or 500G";
	return NULL;
}

const char *parse_duration(const char *text, uint64_t *ns)
{
	static const char advice[] =
		"write seconds, or a time up to 3650d as 1.5s, 200ms, 2m, 1h or 1m30s";
	const char *rest = text;
	long double total = 0;

	do {
		bool first = rest == text;
		long double number, factor;
		size_t len = 0;

		rest = read_number(rest, &number);
		if (!rest)
			return advice;
		while (isalpha((unsigned char)rest[len]))
			len++;
		factor = first && !*rest ? 1e9L : find_unit(rest, len, time_units);
		if (factor == 0)
			return advice;
		total += number * factor;
		rest = skip_blanks(rest + len);
	} while (*rest);
	if (total > MAX_DURATION_NS)
		return advice;
	/* Only a true 0 may come out as 0, which means no limit. */
	*ns = (uint64_t)(total > 0 ? fmaxl(roundl(total), 1) : 0);
	return NULL;
}

/* B, B/s and Bps are how bytes are written. BPS and BIT are just capitals. */
static bool may_be_bytes(const char *unit)
{
	return !strncasecmp(unit, "byte", 4) ||
	       (unit[0] == 'B' && (!unit[1] || unit[1] == '/' || unit[1] == 'p'));
}

const char *parse_rate(const char *text, struct rate *rate)
{
	static const char advice[] = "write frames per second as 500k or 1.5Mpps, bits on the wire "
				     "as 10Gbit, or a share of the link as 80%";
	long double number, multiplier;
	const char *unit = read_quantity(text, &number, &multiplier);

	*rate = (struct rate){ 0, FASTPKT_RATE_PPS };
	if (is_one_of(text, unlimited_words))
		return NULL;
	if (!unit)
		return advice;
	if (!*unit && multiplier >= 1e9L)
		return "this could be bits or frames: write 10Gbit for bits on the wire, "
		       "or 14.88Mpps for frames";
	if (may_be_bytes(unit))
		return "a capital B could be bytes or bits: write bits, as 800Mbit or 10Gb/s, "
		       "or frames, as 1.5Mpps";
	if (!strcmp(unit, "%") && multiplier == 0)
		rate->unit = FASTPKT_RATE_PERCENT;
	else if (is_one_of(unit, bit_rate_units))
		rate->unit = FASTPKT_RATE_WIRE_BPS;
	else if (*unit && !is_one_of(unit, frame_rate_units))
		return advice;
	rate->value = (double)number;
	if (rate->value == 0)
		return "nothing would be sent: give a rate above 0, or none for no limit";
	if (rate->unit == FASTPKT_RATE_PERCENT && number > 100)
		return "a link carries at most 100%";
	return NULL;
}

static const char *read_index(const char *text, unsigned long limit, uint32_t *index)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	*index = (uint32_t)number;
	return isdigit((unsigned char)*text) && number <= limit ? skip_blanks(end) : NULL;
}

/* "N" or "A-B", lower first. Returns what follows, or NULL. */
static const char *read_range(const char *text, unsigned long limit, uint32_t *first,
			      uint32_t *last)
{
	const char *rest = read_index(text, limit, first);

	*last = *first;
	if (rest && *rest == '-')
		rest = read_index(skip_blanks(rest + 1), limit, last);
	return *first <= *last ? rest : NULL;
}

const char *parse_udp_ports(const char *text, struct fastpkt_udp_ports *ports)
{
	uint32_t first, last;
	const char *rest = read_range(text, UINT16_MAX, &first, &last);

	if (!rest || *rest || !first)
		return "write a port from 1 to 65535, or a range, lower first, as 40000-40015";
	*ports = (struct fastpkt_udp_ports){ (uint16_t)first, (uint16_t)last };
	return NULL;
}

const char *parse_list(const char *text, struct number_list *numbers)
{
	static const char advice[] = "write up to 1024 numbers from 0 to 1023, as 2, 2,4 or 2-5,8";

	for (numbers->count = 0;; text = skip_blanks(text + 1)) {
		uint32_t next, last;

		text = read_range(text, MAX_LIST - 1, &next, &last);
		if (!text || last - next >= MAX_LIST - numbers->count)
			return advice;
		while (next <= last)
			numbers->list[numbers->count++] = next++;
		if (*text != ',')
			return *text ? advice : NULL;
	}
}

char *read_small_file(const char *path, size_t limit, size_t *len)
{
	FILE *file = fopen(path, "re");
	char *text = file ? calloc(1, limit + 2) : NULL;
	int cause = errno;

	*len = text ? fread(text, 1, limit + 1, file) : 0;
	if (text && ferror(file)) {
		cause = errno;
		free(text);
		text = NULL;
	}
	if (file)
		fclose(file);
	errno = cause;
	return text;
}
