/* SPDX-License-Identifier: MIT */
#include "values.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"
#define MAX_SIZE 1e18

struct unit {
	const char *name;
	double factor;
};

static const struct unit size_units[] = {
	{ "b", 1 },	   { "k", 1e3 },  { "kb", 1e3 },
	{ "kib", 0x1p10 }, { "m", 1e6 },  { "mb", 1e6 },
	{ "mib", 0x1p20 }, { "g", 1e9 },  { "gb", 1e9 },
	{ "gib", 0x1p30 }, { "t", 1e12 }, { "tb", 1e12 },
	{ "tib", 0x1p40 }, { 0 },
};

/* The factor of the unit, or 0. */
static double find_unit(const char *text, const struct unit *units)
{
	for (; units->name; units++)
		if (!strcasecmp(text, units->name))
			return units->factor;
	return 0;
}

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, BLANKS);
}

/* Returns the unit, or NULL. Without a unit, nothing shows whether 1.500 means 1500. */
static const char *read_amount(const char *text, double *number)
{
	const char *unit;
	int result = fastpkt_number_parse(text, number, &unit, NULL);

	return result < 0 || (result && !*unit) ? NULL : unit;
}

const char *parse_factor(const char *text, double *factor)
{
	const char *rest;

	if (fastpkt_number_parse(text, factor, &rest, NULL) < 0 ||
	    (*rest && strcasecmp(rest, "x") != 0) || !(*factor > 0))
		return "write a number above 0, as 2, 0.5 or 10x";
	return NULL;
}

const char *parse_nanoseconds(const char *text, double *ns)
{
	static const struct unit units[] = {
		{ "", 1 }, { "ns", 1 }, { "us", 1e3 }, { "ms", 1e6 }, { 0 }
	};
	double number = 0;
	const char *unit = read_amount(text, &number);

	*ns = unit ? number * find_unit(unit, units) : 0;
	return *ns > 0 && isfinite(*ns) ? NULL
					: "write nanoseconds above 0, as 50, 62.5ns or 1.2us";
}

/* People think of latency in seconds, milliseconds or microseconds, so a number alone is ambiguous.
 */
const char *parse_latency(const char *text, uint64_t *ns)
{
	static const struct unit units[] = {
		{ "ns", 1 },  { "us", 1e3 }, { "\u00b5s", 1e3 }, { "\u03bcs", 1e3 }, { "ms", 1e6 },
		{ "s", 1e9 }, { 0 }
	};
	const double hour_ns = 3600e9;
	double number = 0;
	const char *unit = read_amount(text, &number);

	number = unit ? round(number * find_unit(unit, units)) : 0;
	if (!(number >= 1 && number <= hour_ns))
		return "write a time of up to 3600s with its unit, as 500ns, 50us, 1.5ms or 2s";
	*ns = (uint64_t)number;
	return NULL;
}

const char *parse_percent(const char *text, double *percent)
{
	const char *rest;

	if (fastpkt_number_parse(text, percent, &rest, NULL) < 0 ||
	    (*rest && strcmp(rest, "%") != 0))
		return "write a percentage, as 10 or 2.5%";
	return NULL;
}

#define LEAST_BARE_BYTES 1000000

const char *parse_size(const char *text, uint32_t bare_unit, uint64_t *bytes)
{
	double number = 0;
	const char *unit = read_amount(text, &number);

	if (unit)
		number = round(number * (*unit ? find_unit(unit, size_units) : bare_unit));
	if (!unit || number < 1 || number > MAX_SIZE)
		return "write a size above 0, as 500M, 1.5GB or 10GiB";
	*bytes = (uint64_t)number;
	/* Taken for a limit in bytes, a forgotten unit would have nearly every file deleted. */
	if (!*unit && bare_unit == 1 && *bytes < LEAST_BARE_BYTES)
		return "add a unit, as 500M or 500G";
	return NULL;
}

static const char ring_advice[] = "write a power of two from 64 to 1048576, as 65536 or 64Ki, or a "
				  "time above 0 in ns, us, ms or s, as 50ms or 200ms@1Mpps";

static const char *parse_ring_time(const char *text, struct fastpkt_port_options *port,
				   struct fastpkt_error *scratch)
{
	size_t len = strcspn(text, "@");
	const char *rate = text[len] ? skip_blanks(text + len + 1) : NULL;
	double amount = 0;
	char time[64];

	while (len && strchr(BLANKS, text[len - 1]))
		len--;
	snprintf(time, sizeof(time), "%.*s", (int)len, text);
	if (len >= sizeof(time) || parse_latency(time, &port->rx_ring_ns))
		return ring_advice;
	if (!rate)
		return NULL;
	if (read_amount(rate, &amount) && amount == 0)
		return "write a rate above 0 after the @, as 200ms@1Mpps";
	if (fastpkt_rate_parse(rate, &port->rx_ring_rate, &port->rx_ring_rate_unit, scratch))
		return scratch->message;
	return NULL;
}

const char *parse_rx_ring(const char *text, struct fastpkt_port_options *port,
			  struct fastpkt_error *scratch)
{
	static const struct unit binary_units[] = { { "ki", 0x1p10 }, { "mi", 0x1p20 }, { 0 } };
	double number = 0;
	const char *unit = read_amount(text, &number);
	uint64_t count;

	port->rx_ring_size = port->rx_ring_rate_unit = 0;
	port->rx_ring_ns = 0;
	port->rx_ring_rate = 0;
	if (unit && !strcmp(unit, "m"))
		return "m could mean minutes, milliseconds or millions: write frames as 1048576 or "
		       "1Mi, or a time as 1ms or 60s";
	if (unit && !strcasecmp(unit, "k") && number == floor(number))
		return "k means 1000, and the size must be a power of two: write Ki, as 64Ki";
	if (unit && find_unit(unit, binary_units) > 0)
		number *= find_unit(unit, binary_units);
	else if (!fastpkt_count_parse(text, &count, NULL))
		number = (double)count;
	else
		return parse_ring_time(text, port, scratch);
	if (number < 1 || number > FASTPKT_MAX_RX_RING_SIZE || number != floor(number))
		return ring_advice;
	port->rx_ring_size = (uint32_t)number;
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

const char *parse_prefixes(const char *text, struct prefix_list *prefixes,
			   struct fastpkt_error *scratch)
{
	if (!text[strspn(text, ", ")])
		return "it is empty: give a prefix such as 198.19.0.0/24";
	while (*(text += strspn(text, ", "))) {
		int len = (int)strcspn(text, ", ");
		char word[80];

		if (prefixes->count == MAX_LIST)
			return "there are more than 1,024 prefixes: give shorter ones, and fewer";
		snprintf(word, sizeof(word), "%.*s", len, text);
		if (fastpkt_prefix_parse(word, &prefixes->list[prefixes->count++], scratch))
			return scratch->message;
		text += len;
	}
	return NULL;
}
