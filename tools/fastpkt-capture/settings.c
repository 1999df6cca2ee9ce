/* SPDX-License-Identifier: MIT */
/* Turns the command line into the library's options. */
#include "command_line.h"
#include "interfaces.h"
#include "retention_options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A name of digits alone is a number from -D, unless an interface has that name. */
static bool is_number(const char *typed)
{
	struct fastpkt_nic_info nic = { .struct_size = sizeof(nic) };

	return strtoul(typed, NULL, 10) && !typed[strspn(typed, "0123456789")] &&
	       fastpkt_nic_query(typed, &nic, NULL);
}

/* NULL adds the default interface. One that is already there is not added again. */
static int add_interface(struct interface_list *list, const char *name, const struct output *output)
{
	unsigned long number = name ? strtoul(name, NULL, 10) : 0;

	if (list->count == FASTPKT_MAX_CAPTURE_INTERFACES)
		return output_error(output, STATUS_USAGE,
				    "-i is given more than %d times: use -i any",
				    FASTPKT_MAX_CAPTURE_INTERFACES);
	if (!name || is_number(name)) {
		if (!interfaces_find(number, list->found[list->count]))
			return output_error(output, STATUS_FAILED,
					    "there is no interface number %lu: -D lists them",
					    number);
		name = list->found[list->count];
	}
	for (uint32_t i = 0; i < list->count; i++)
		if (!strcmp(list->names[i], name))
			return KEEP_GOING;
	list->names[list->count++] = name;
	return KEEP_GOING;
}

static int choose_interfaces(struct settings *settings, const struct typed *typed,
			     const struct output *output)
{
	struct interface_list *list = &settings->interfaces;
	int status = KEEP_GOING;

	for (uint32_t i = 0; i < typed->interfaces.count && status == KEEP_GOING; i++)
		status = add_interface(list, typed->interfaces.list[i], output);
	if (!typed->interfaces.count && !settings->capture.path && !settings->dump_style)
		status = add_interface(list, NULL, output);
	if (list->count > 1)
		settings->capture.interfaces = list->names;
	else
		settings->capture.interface = list->names[0];
	return status;
}

/* One that is given again is not added again. */
static int choose_destinations(struct settings *settings, const struct output *output)
{
	struct text_list *destinations = &settings->destinations;
	uint32_t count = 0;

	for (uint32_t i = 0; i < destinations->count; i++) {
		uint32_t first = 0;

		while (strcmp(destinations->list[first], destinations->list[i]) != 0)
			first++;
		if (first >= count)
			destinations->list[count++] = destinations->list[i];
	}
	if (count > FASTPKT_MAX_COLLECTORS)
		return output_error(output, STATUS_USAGE,
				    "--send is given more than %d times: give fewer",
				    FASTPKT_MAX_COLLECTORS);
	destinations->count = count;
	destinations->list[count] = NULL;
	settings->shipper.collector = destinations->list[0];
	settings->shipper.fallback_collectors = destinations->list + 1;
	return KEEP_GOING;
}

static void set_up_recorder(struct settings *settings, const struct typed *typed,
			    const struct output *output)
{
	struct fastpkt_recorder_options *recorder = &settings->recorder;

	recorder->filter = settings->filter;
	recorder->microseconds = typed->precision == PRECISION_MICRO;
	recorder->format =
		typed->has_format ? FASTPKT_FORMAT_PCAP + typed->format : FASTPKT_FORMAT_BY_NAME;
	if (recorder->path && settings->interfaces.count > 1 && !typed->has_format) {
		recorder->format = FASTPKT_FORMAT_PCAPNG;
		if (!strstr(recorder->path, ".pcapng") && strcmp(recorder->path, "-") != 0)
			fprintf(stderr,
				"%s: the file is pcapng, because pcap cannot tell interfaces apart\n",
				output->tool);
	}
	/* A file loses nothing by waiting, and its copy is often read next, from the page cache. */
	recorder->writer_thread = !settings->capture.path;
	recorder->resume = retention_resumes(recorder, recorder->writer_thread);
	recorder->direct_io = recorder->writer_thread && !typed->page_cache;
}

static void set_up_shipper(struct settings *settings, const struct typed *typed)
{
	const struct fastpkt_capture_options *capture = &settings->capture;

	settings->shipper.codec = typed->has_codec ? FASTPKT_BATCH_ZLIB + typed->codec : 0;
	settings->shipper.interface = settings->interfaces.names[0];
	settings->shipper.back_pressure = capture->path != NULL;
	/* The shipper of a file would wait for its collector for ever. */
	settings->shipper.duration_ns = capture->path ? capture->duration_ns : 0;
}

static void set_up_printing(struct settings *settings, const struct typed *typed,
			    const struct output *output)
{
	bool writes = settings->recorder.path, ships = settings->shipper.collector;

	settings->prints = typed->print ||
			   !(writes || ships || settings->counts_only || settings->flows.enabled);
	settings->shows_progress |= settings->flows.enabled && !settings->prints && output->live;
	settings->shows_progress |=
		output->json || (ships && !writes && !settings->prints && !settings->counts_only);
	settings->print.json = output->json;
	settings->print.show_place = settings->interfaces.count > 1;
	settings->print.nanoseconds = typed->precision == PRECISION_NANO;
	settings->line_buffered |= settings->recorder.unbuffered || output->live ||
				   (output->json && !settings->capture.path);
}

int settings_read(struct settings *settings, int argc, char **argv, struct output *output)
{
	struct fastpkt_notifier notifier = output_notifier(output);
	struct typed typed = { .precision = PRECISION_DEFAULT };
	int status;

	*settings = (struct settings){
		.capture = { .struct_size = sizeof(settings->capture), .notifier = notifier },
		.shipper = { .struct_size = sizeof(settings->shipper), .notifier = notifier },
		.recorder = { .struct_size = sizeof(settings->recorder), .notifier = notifier },
	};
	status = command_line_parse(settings, &typed, argc, argv, output);
	if (status != KEEP_GOING || settings->listing == LIST_INTERFACES)
		return status;
	settings->capture.path = search_input_name(&settings->search);
	status = choose_destinations(settings, output);
	if (status == KEEP_GOING)
		status = search_check(&settings->search, typed.interfaces.count, output);
	if (status == KEEP_GOING)
		status = command_line_check(settings, &typed, output);
	if (status == KEEP_GOING)
		status = flows_check_settings(&settings->flows, settings->recorder.path, output);
	if (status == KEEP_GOING)
		status = command_line_read_filter(settings, &typed, output);
	if (status == KEEP_GOING)
		status = choose_interfaces(settings, &typed, output);
	if (status != KEEP_GOING)
		return status;

	settings->capture.filter = settings->filter;
	set_up_recorder(settings, &typed, output);
	set_up_shipper(settings, &typed);
	set_up_printing(settings, &typed, output);
	return KEEP_GOING;
}
