/* SPDX-License-Identifier: MIT */
/* Options that need each other, or that do not go together. */
#include "command_line.h"
#include "kafka.h"
#include "retention_options.h"

#include <string.h>

static int check_files(const struct settings *settings, const struct typed *typed,
		       const struct output *output)
{
	const struct fastpkt_recorder_options *recorder = &settings->recorder;

	if (!recorder->path &&
	    (recorder->file_bytes || recorder->period_ns || recorder->file_count ||
	     retention_is_asked_for(recorder) || recorder->hook || typed->has_format))
		return output_error(
			output, STATUS_USAGE,
			"-C, -G, -W, -z, --numbered, --max-disk, --max-age and --format are about files: add -w FILE");
	if ((recorder->write_buffer_bytes || typed->page_cache) &&
	    (!recorder->path || settings->capture.path))
		return output_error(
			output, STATUS_USAGE,
			"--write-buffer and --no-direct-io are about writing a live capture: use them with -w FILE and without -r");
	return KEEP_GOING;
}

static int check_shipping(const struct settings *settings, const struct typed *typed,
			  const struct output *output)
{
	const struct fastpkt_shipper_options *shipper = &settings->shipper;

	if (!shipper->collector && settings->recorder.path &&
	    (shipper->compress || typed->has_codec))
		return output_error(
			output, STATUS_USAGE,
			"--compress and --codec are for the stream of --send: to compress a file, "
			"leave them out and end its name in .zst, .lz4 or .gz");
	if (!shipper->collector &&
	    (shipper->id || shipper->key_file || shipper->insecure || shipper->compress ||
	     typed->has_codec || shipper->spool || shipper->memory_bytes))
		return output_error(
			output, STATUS_USAGE,
			"--id, --key-file, --insecure, --compress, --codec, --spool and --memory "
			"are about a collector: add --send HOST:PORT");
	if (!shipper->collector && shipper->kafka_config)
		return output_error(output, STATUS_USAGE,
				    "--kafka-config needs --send kafka://BROKER/TOPIC");
	if (sends_to_kafka(settings) && shipper->key_file)
		return output_error(
			output, STATUS_USAGE,
			"--key-file is for a collector: Kafka takes its TLS and SASL from --kafka-config FILE");
	if (shipper->collector && !sends_to_kafka(settings) && !shipper->kafka_config &&
	    !shipper->key_file == !shipper->insecure)
		return output_error(
			output, STATUS_USAGE,
			"--send needs either --key-file FILE, from `fastpkt-collect --new-key FILE`, "
			"or --insecure on both sides");
	if (shipper->spool_bytes && !shipper->spool)
		return output_error(output, STATUS_USAGE, "--spool-size needs --spool DIR");
	return KEEP_GOING;
}

/* The option that asks for text on standard output, if there is one. */
static const char *text_option(const struct settings *settings, const struct typed *typed,
			       const struct output *output)
{
	if (output->json)
		return "--json";
	if (typed->print)
		return "--print";
	if (settings->counts_only)
		return "--count";
	return settings->shows_progress ? "--progress" : NULL;
}

static int check_printing(const struct settings *settings, const struct typed *typed,
			  const struct output *output)
{
	const char *path = settings->recorder.path, *text = text_option(settings, typed, output);
	bool stores = path || settings->shipper.collector;

	if (stores && !typed->print && (settings->print.check_sums || settings->print.reassemble))
		return output_error(
			output, STATUS_USAGE,
			"--check-sums and --reassemble are for printing, and -w and --send keep packets as they are: leave out one, or add --print");
	if (path && !strcmp(path, "-") && text)
		return output_error(output, STATUS_USAGE,
				    "-w - and %s both take standard output: write to a file", text);
	if (typed->print && settings->counts_only)
		return output_error(
			output, STATUS_USAGE,
			"--count without a number prints no packets: leave out --print, or give -c N");
	if (settings->shows_progress && (!stores || typed->print))
		return output_error(
			output, STATUS_USAGE,
			"--progress takes the place of the packets' lines: use it with -w or --send, and without --print");
	return KEEP_GOING;
}

static int check_input(const struct settings *settings, const struct typed *typed,
		       const struct output *output)
{
	for (uint32_t i = 0; i < typed->interfaces.count; i++)
		if (!*typed->interfaces.list[i])
			return output_error(output, STATUS_USAGE,
					    "--interface '': it is empty: give a value");
	if (settings->capture.path &&
	    (settings->listing == LIST_LINK_TYPES || settings->listing == LIST_CLOCKS))
		return output_error(
			output, STATUS_USAGE,
			"-L and -J are about an interface: give -i NAME in place of a file");
	return KEEP_GOING;
}

int command_line_check(const struct settings *settings, const struct typed *typed,
		       const struct output *output)
{
	int status = check_input(settings, typed, output);

	if (status == KEEP_GOING)
		status = check_files(settings, typed, output);
	if (status == KEEP_GOING)
		status = check_shipping(settings, typed, output);
	return status == KEEP_GOING ? check_printing(settings, typed, output) : status;
}
