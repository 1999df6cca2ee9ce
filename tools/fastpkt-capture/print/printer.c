/* SPDX-License-Identifier: MIT */
/* Decodes each packet as far as the options ask, and gathers its line into a buffer. */
#include "printer.h"

#include "digits.h"
#include "view.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define FLUSH_AT 65536
#define CLOCK_LEN (sizeof("23:59:59.") - 1)
#define NS_PER_MICROSECOND 1000
#define MICROSECOND_DIGITS 6

struct printer {
	struct print_options options;
	struct examiner *examiner;
	uint64_t second; /* that clock shows */
	char clock[CLOCK_LEN];
	size_t used;
	char buffer[FLUSH_AT + LINE_ROOM];
};

struct printer *printer_open(const struct print_options *options)
{
	struct printer *printer = calloc(1, sizeof(*printer));

	if (!printer)
		return NULL;
	printer->examiner = examiner_open(options);
	if (!printer->examiner) {
		free(printer);
		return NULL;
	}
	printer->options = *options;
	printer->second = UINT64_MAX;
	tzset();
	return printer;
}

void printer_hand_over(struct printer *printer)
{
	fwrite(printer->buffer, 1, printer->used, stdout);
	printer->used = 0;
}

void printer_flush(struct printer *printer)
{
	printer_hand_over(printer);
	fflush(stdout);
}

void printer_close(struct printer *printer)
{
	if (!printer)
		return;
	printer_flush(printer);
	examiner_close(printer->examiner);
	free(printer);
}

static char *put_time(struct printer *printer, char *at, uint64_t time_ns)
{
	uint64_t second = time_ns / NS_PER_SECOND;

	if (second != printer->second) {
		time_t time = (time_t)second;
		struct tm local = { 0 };
		char *clock = printer->clock;

		localtime_r(&time, &local);
		clock = put(put_digits(clock, (uint32_t)local.tm_hour, 2), ":");
		clock = put(put_digits(clock, (uint32_t)local.tm_min, 2), ":");
		put(put_digits(clock, (uint32_t)local.tm_sec, 2), ".");
		printer->second = second;
	}
	memcpy(at, printer->clock, CLOCK_LEN);
	return put_digits(at + CLOCK_LEN, (uint32_t)(time_ns % NS_PER_SECOND) / NS_PER_MICROSECOND,
			  MICROSECOND_DIGITS);
}

static void print_one(struct printer *printer, const struct fastpkt_packet *packet)
{
	char *start = printer->buffer + printer->used, *end;
	struct view view = { .packet = packet };

	examine(printer->examiner, &view);
	if (printer->options.json)
		end = print_json(start, &view);
	else
		end = print_text(put_time(printer, start, packet->time_ns), &view);
	if (!end)
		end = put(start,
			  "{\"type\":\"error\",\"message\":\"out of memory for a packet's line\"}");
	*end++ = '\n';
	printer->used += (size_t)(end - start);
}

void printer_print(struct printer *printer, const struct fastpkt_packet *packets,
		   unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		if (!packets[i].data)
			continue;
		print_one(printer, &packets[i]);
		if (printer->used >= FLUSH_AT)
			printer_hand_over(printer);
	}
}
