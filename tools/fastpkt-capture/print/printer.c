/* SPDX-License-Identifier: MIT */
/* Puts the parts of each packet's line together, and gathers the lines in a buffer. */
#include "printer.h"

#include "dump.h"
#include "json.h"
#include "place.h"
#include "print/lower/connections.h"
#include "print/lower/lower.h"
#include "remarks.h"
#include "timestamp.h"
#include "view.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define FLUSH_AT 65536

struct printer {
	struct print_options options;
	struct printing printing;
	struct examiner *examiner; /* NULL unless the options need the library's decoder */
	struct timestamps timestamps;
	struct interface_names interface_names;
	uint64_t count;
};

struct printer *printer_open(const struct print_options *options)
{
	bool examines = options->json || options->check_sums || options->reassemble;
	bool is_relative = !options->json && !options->absolute_sequences;
	struct printer *printer = calloc(1, sizeof(*printer));

	if (!printer)
		return NULL;
	printer->options = *options;
	printer->options.show_place |= options->show_interface;
	printer->printing.options = &printer->options;
	timestamps_start(&printer->timestamps);
	if (examines)
		printer->examiner = examiner_open(options);
	if (is_relative)
		printer->printing.connections = connections_open();
	if (!line_open(&printer->printing.line) || (examines && !printer->examiner) ||
	    (is_relative && !printer->printing.connections)) {
		printer_close(printer);
		return NULL;
	}
	return printer;
}

void printer_hand_over(struct printer *printer)
{
	struct line *line = &printer->printing.line;

	if (line->at != line->start && !line->out_of_memory)
		fwrite(line->start, 1, (size_t)(line->at - line->start), stdout);
	line->at = line->start;
}

bool printer_flush(struct printer *printer)
{
	printer_hand_over(printer);
	fflush(stdout);
	return !printer->printing.line.out_of_memory;
}

void printer_close(struct printer *printer)
{
	if (!printer)
		return;
	printer_flush(printer);
	examiner_close(printer->examiner);
	connections_close(printer->printing.connections);
	line_close(&printer->printing.line);
	free(printer);
}

static void print_as_json(struct printer *printer, const struct fastpkt_packet *packet)
{
	struct view view = { .packet = packet };

	examine(printer->examiner, &view);
	print_json(&printer->printing.line, &view,
		   known_interface(&printer->interface_names, &printer->options, packet));
}

static void print_examined(struct printer *printer, const struct fastpkt_packet *packet,
			   struct span frame)
{
	struct printing *printing = &printer->printing;
	struct view view = { .packet = packet };

	examine(printer->examiner, &view);
	printing->is_held = !view.upper;
	printing->datagram = (struct span){ 0 };
	if (view.upper && view.reassembled_len)
		printing->datagram = (struct span){ view.upper->network, view.reassembled_len,
						    view.reassembled_len };
	print_link(printing, packet->link_type, frame);
	print_remarks(&printing->line, &view);
}

static void print_number(struct line *line, uint64_t number)
{
	/* Only a number that needs padding, or more than 32 bits, takes the slow way. */
	if (number < 10000 || number > UINT32_MAX)
		line_format(line, "%5" PRIu64, number);
	else
		line_number(line, (uint32_t)number);
	line_text(line, "  ");
}

/* A file may state any lengths for a packet. */
static void print_impossible_lengths(struct line *line, const struct fastpkt_packet *packet)
{
	if (!packet->caplen)
		line_text(line, packet->len ? "[Invalid header: caplen==0]"
					    : "[Invalid header: caplen==0, len==0]");
	else if (!packet->len)
		line_text(line, "[Invalid header: len==0]");
	else
		line_format(line, "[Invalid header: len(%u) < caplen(%u)]", packet->len,
			    packet->caplen);
}

static void print_as_text(struct printer *printer, const struct fastpkt_packet *packet)
{
	struct span frame = { packet->data, packet->caplen, packet->len };
	const struct print_options *options = &printer->options;
	struct printing *printing = &printer->printing;

	printing->is_cut = false;
	printing->link_header_len = 0;
	if (options->numbered)
		print_number(&printing->line, ++printer->count);
	if (!packet->caplen || packet->len < packet->caplen) {
		print_impossible_lengths(&printing->line, packet);
		return;
	}
	print_timestamp(&printing->line, &printer->timestamps, options, packet->time_ns);
	if (options->show_place || packet->link_type == FASTPKT_LINK_LINUX_SLL2)
		print_place(&printing->line, &printer->interface_names, options, packet);
	if (printer->examiner)
		print_examined(printer, packet, frame);
	else
		print_link(printing, packet->link_type, frame);
	if (dumps_packets(options))
		print_dump(printing, frame);
}

void printer_print(struct printer *printer, const struct fastpkt_packet *packets,
		   unsigned int count)
{
	struct line *line = &printer->printing.line;

	for (unsigned int i = 0; i < count; i++) {
		if (!packets[i].data)
			continue;
		if (printer->options.json)
			print_as_json(printer, &packets[i]);
		else
			print_as_text(printer, &packets[i]);
		line_text(line, "\n");
		if (line->at - line->start >= FLUSH_AT)
			printer_hand_over(printer);
	}
}
