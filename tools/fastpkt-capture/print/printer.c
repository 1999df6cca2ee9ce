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
	struct fastpkt_reassembler *reassembler; /* NULL unless asked for */
	struct fastpkt_decoded outer;
	struct fastpkt_decoded whole;
	struct dns_view dns;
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
	if (options->reassemble && fastpkt_reassembler_open(NULL, &printer->reassembler, NULL)) {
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
	fastpkt_reassembler_close(printer->reassembler);
	free(printer);
}

/* The outermost fault is the one to report. */
static void note_malformed(struct view *view, unsigned int layer, const char *problem)
{
	if (view->malformed)
		return;
	view->malformed = fastpkt_layer_name(layer);
	view->problem = problem;
}

static const char *classify_fragment(int status)
{
	switch (status) {
	case 1:
		return "complete";
	case 0:
		return "held";
	case -EILSEQ:
		return "conflict";
	case -ENOMEM:
		return "no_memory";
	default:
		return "refused";
	}
}

static void reassemble(struct printer *printer, struct view *view)
{
	struct fastpkt_packet whole;
	int status =
		fastpkt_reassembler_add(printer->reassembler, view->packet, view->outer, &whole);

	if (!view->outer->fragment)
		return;
	view->reassembly = classify_fragment(status);
	/* What the datagram carries is shown once, with the fragment that completes it. */
	if (!status)
		view->upper = NULL;
	if (status <= 0)
		return;
	view->upper = &printer->whole;
	view->reassembled_len = whole.len;
	if (fastpkt_decode(&whole, &printer->whole) == -EBADMSG)
		note_malformed(view, printer->whole.malformed_layer, printer->whole.problem);
}

/* Reads every record, to find faults, and keeps those that a line shows. */
static int read_records(struct dns_view *dns)
{
	struct fastpkt_dns_record record;
	int status;

	dns->has_question = false;
	dns->answer_count = 0;
	while ((status = fastpkt_dns_next(&dns->message, &record)) > 0) {
		if (record.section == FASTPKT_DNS_QUESTION && !dns->has_question) {
			dns->question = record;
			dns->has_question = true;
		} else if (record.section == FASTPKT_DNS_ANSWER && dns->answer_count < MAX_LISTED) {
			dns->answers[dns->answer_count++] = record;
		}
	}
	return status;
}

static void look_for_dns(struct dns_view *dns, struct view *view)
{
	int status = fastpkt_dns_find(view->upper, &dns->message);

	if (!status) {
		view->dns = dns;
		status = read_records(dns);
	}
	if (status == -EBADMSG)
		note_malformed(view, FASTPKT_LAYER_DNS, dns->message.problem);
	else if (status == -ENODATA && view->cut)
		view->cut = fastpkt_layer_name(FASTPKT_LAYER_DNS);
}

static void check_tcp_options(struct view *view)
{
	struct fastpkt_walk options;
	int status;

	fastpkt_walk_tcp(view->upper, &options);
	while ((status = fastpkt_walk_next(&options)) > 0)
		;
	if (status)
		note_malformed(view, FASTPKT_LAYER_TCP, "impossible option length");
}

static void examine(struct printer *printer, struct view *view)
{
	const struct fastpkt_decoded *outer = &printer->outer;

	view->unsupported = fastpkt_decode(view->packet, &printer->outer) == -EPROTONOSUPPORT;
	view->outer = view->upper = outer;
	if (outer->problem)
		note_malformed(view, outer->malformed_layer, outer->problem);
	if (view->packet->caplen < view->packet->len)
		view->cut = outer->cut_layer ? fastpkt_layer_name(outer->cut_layer) : "payload";
	if (printer->reassembler)
		reassemble(printer, view);
	if (printer->options.check_sums)
		view->ip_sum = fastpkt_check_ip_sum(outer);
	if (!view->upper)
		return;
	if (printer->options.check_sums)
		view->transport_sum = fastpkt_check_transport_sum(view->upper);
	/* A line of text lists the options, and so meets a fault by itself. */
	if (printer->options.json)
		check_tcp_options(view);
	look_for_dns(&printer->dns, view);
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

	examine(printer, &view);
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
