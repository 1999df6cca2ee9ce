/* SPDX-License-Identifier: MIT */
#include "timestamp.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define NANOSECONDS 1000000000U
#define MICROSECONDS 1000000U

void timestamps_start(struct timestamps *timestamps)
{
	*timestamps = (struct timestamps){ .second = UINT64_MAX };
	tzset();
}

static void format_second(struct timestamps *timestamps, uint32_t style, uint64_t second)
{
	char *text = timestamps->text;
	size_t size = sizeof(timestamps->text);
	time_t time = (time_t)second;
	struct tm parts = { 0 };

	timestamps->second = second;
	if (style == TIME_SINCE_1970) {
		timestamps->text_len = (size_t)snprintf(text, size, "%" PRIu64 ".", second);
		return;
	}
	if (style == TIME_OF_DAY || style == TIME_WITH_DATE)
		localtime_r(&time, &parts);
	else
		gmtime_r(&time, &parts);
	timestamps->text_len =
		strftime(text, size, style == TIME_WITH_DATE ? "%F %T." : "%T.", &parts);
}

/* Writes the sign, and returns the distance. */
static uint64_t measure_from_reference(struct line *line, struct timestamps *timestamps,
				       uint32_t style, uint64_t time)
{
	uint64_t reference = timestamps->reference ? timestamps->reference : time;

	timestamps->reference = style == TIME_SINCE_PREVIOUS ? time : reference;
	line_text(line, time < reference ? "-" : " ");
	return time < reference ? reference - time : time - reference;
}

void print_timestamp(struct line *line, struct timestamps *timestamps,
		     const struct print_options *options, uint64_t time_ns)
{
	const uint32_t ns_per_us = NANOSECONDS / MICROSECONDS;
	uint32_t style = options->time_style, fraction;
	char *at;

	if (style == TIME_NONE)
		return;
	/* Differences are taken between the times as they would be printed. */
	if (style == TIME_SINCE_PREVIOUS || style >= TIME_SINCE_FIRST)
		time_ns = measure_from_reference(
			line, timestamps, style,
			options->nanoseconds ? time_ns : time_ns - time_ns % ns_per_us);
	if (time_ns / NANOSECONDS != timestamps->second)
		format_second(timestamps, style, time_ns / NANOSECONDS);
	fraction = (uint32_t)(time_ns % NANOSECONDS);
	at = memcpy(line_reserve(line), timestamps->text, sizeof(timestamps->text));
	at += timestamps->text_len;
	at = options->nanoseconds ? put_digits(at, fraction, 9)
				  : put_digits(at, fraction / ns_per_us, 6);
	line->at = put(at, " ");
}
