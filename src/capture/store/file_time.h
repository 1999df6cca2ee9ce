/* SPDX-License-Identifier: MIT */
/* Times as the collector writes them in file names and in gaps.log: 20261225T150700.123456Z. */
#pragma once

#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FILE_TIME_SIZE 32
#define US_PER_S 1000000
#define CAPTURE_ENDING ".pcapng"
#define CAPTURE_NAME_SIZE (FILE_TIME_SIZE + sizeof(CAPTURE_ENDING))

static inline uint64_t file_time_now(void)
{
	return clock_read(CLOCK_REALTIME) / NS_PER_US;
}

static inline const char *file_time_text(uint64_t us, char text[FILE_TIME_SIZE])
{
	time_t seconds = (time_t)(us / US_PER_S);
	struct tm time = { 0 };
	size_t len;

	gmtime_r(&seconds, &time);
	len = strftime(text, FILE_TIME_SIZE, "%Y%m%dT%H%M%S", &time);
	snprintf(text + len, FILE_TIME_SIZE - len, ".%06uZ", (unsigned int)(us % US_PER_S));
	return text;
}

static inline const char *capture_name(uint64_t us, char name[CAPTURE_NAME_SIZE])
{
	char text[FILE_TIME_SIZE];

	snprintf(name, CAPTURE_NAME_SIZE, "%s" CAPTURE_ENDING, file_time_text(us, text));
	return name;
}

/* The time that the text begins with, or 0. */
static inline uint64_t file_time_parse(const char *text)
{
	struct tm time = { 0 };
	const char *fraction = strptime(text, "%Y%m%dT%H%M%S.", &time);

	return fraction ? (uint64_t)timegm(&time) * US_PER_S + strtoul(fraction, NULL, 10) : 0;
}

/* The time in a capture file's name, whatever further ending it has got. 0 for any other name. */
static inline uint64_t capture_file_time(const char *name)
{
	char expected[CAPTURE_NAME_SIZE];
	uint64_t us = file_time_parse(name);

	if (!us)
		return 0;
	capture_name(us, expected);
	return strncmp(name, expected, strlen(expected)) != 0 ? 0 : us;
}
