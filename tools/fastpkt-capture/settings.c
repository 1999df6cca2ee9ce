/* SPDX-License-Identifier: MIT */
#include "daemon.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FILTER_BYTES (1 << 20)
#define MAX_FILES 1000000
#define MEGABYTE 1000000
#define KIB 1024

/* Options that the library takes in another form, or not at all. */
struct typed {
	char **words;
	const char *filter_path;
	uint32_t format, codec;
	bool has_format, has_codec, list, accepted, page_cache;
};

static const struct reason_hint hints[] = {
	{ FASTPKT_REASON_DIRECTION_IN_FILTER, "use -Q in or -Q out" },
	{ FASTPKT_REASON_FILE_FORMAT, "--format" },
	{ FASTPKT_REASON_FILE_COMPRESSION, "-z PROGRAM" },
	{ FASTPKT_REASON_TIME_PRECISION, "--micro" },
	{ FASTPKT_REASON_NEEDS_ROTATION, "-C SIZE or -G TIME" },
	{ FASTPKT_REASON_ROTATION_TOO_FREQUENT, "-G" },
	{ FASTPKT_REASON_DISK_LIMIT, "--max-disk" },
	{ FASTPKT_REASON_NO_KEY,
	  "--key-file with a file from `fastpkt-collect --new-key FILE`, or --insecure" },
	{ 0 },
};

static const char examples[] =
	"  sudo fastpkt-capture -i eth0 udp port 53\n"
	"  sudo fastpkt-capture -i any -w '%H%M.pcapng.gz' -G 1h --max-disk 10G\n"
	"  sudo fastpkt-capture -i eth0 --send collector:7461 --key-file key --spool dir\n";

static int parse(struct settings *settings, struct typed *typed, int argc, char **argv,
		 struct output *output)
{
	struct fastpkt_capture_options *capture = &settings->capture;
	struct fastpkt_shipper_options *shipper = &settings->shipper;
	struct fastpkt_recorder_options *recorder = &settings->recorder;
	/* clang-format off */
	const struct tool_option options[] = {
		{ "interface", 'i', OPTION_TEXT, &capture->interface, "NAME",
		  .heading = "What to capture:",
		  .help = "capture on NAME, or on `any` (default: first one up)",
		  .instead_of_repeating = "use -i any, or one process for each interface" },
		{ "list-interfaces", 'D', OPTION_SWITCH, &typed->list,
		  .help = "list the interfaces and their numbers for -i" },
		{ "read", 'r', OPTION_TEXT, &capture->path, "FILE",
		  .help = "read a pcap or pcapng file; - is standard input",
		  .instead_of_repeating = "join the files with `mergecap`" },
		{ "filter-file", 'F', OPTION_TEXT, &typed->filter_path, "FILE",
		  .help = "read the filter expression from FILE" },
		{ "direction", 'Q', OPTION_CHOICE, &capture->direction, "inout|in|out",
		  .help = "capture only this direction (default: inout)" },
		{ "count", 'c', OPTION_COUNT, &capture->count, "N",
		  .help = "stop after N packets" },
		{ "duration", 0, OPTION_DURATION, &capture->duration_ns, "TIME",
		  .help = "stop after this long" },
		{ "snapshot-length", 's', OPTION_BYTES, &capture->snaplen, "N",
		  .help = "keep N bytes of each packet (default: 262144)" },
		{ "backend", 0, OPTION_CHOICE, &capture->backend, "packet|pcap|xdp",
		  .heading = "How to capture:",
		  .help = "xdp takes packets away from the host (default: packet)" },
		{ "take-all", 0, OPTION_FLAG, &capture->take_all,
		  .help = "let xdp take all traffic from an interface in use" },
		{ "threads", 0, OPTION_NUMBER, &capture->threads, "N",
		  .help = "read packets with N threads (default: 1)",
		  .max = FASTPKT_MAX_CAPTURE_THREADS },
		{ "buffer-size", 'B', OPTION_SIZE, &capture->buffer_bytes, "KIB",
		  .help = "kernel buffer per thread, in KiB (default: 32768)",
		  .max = KIB },
		{ "no-promiscuous-mode", 'p', OPTION_FLAG, &capture->not_promiscuous,
		  .help = "do not put the interface into promiscuous mode" },
		{ "immediate-mode", 0, OPTION_FLAG, &capture->immediate,
		  .help = "deliver packets within 10 ms instead of 100 ms" },
		{ "relinquish-privileges", 'Z', OPTION_TEXT, &settings->user, "USER",
		  .help = "switch to USER once the interface is open" },
		{ "write", 'w', OPTION_TEXT, &recorder->path, "FILE",
		  .heading = "Writing files:",
		  .help = "write to FILE, or - for stdout; .zst .lz4 .gz compress" },
		{ "format", 0, OPTION_CHOICE, &typed->format, "pcap|pcapng",
		  .help = "file format (default: from the name, or else pcap)",
		  .given = &typed->has_format },
		{ "micro", 0, OPTION_FLAG, &recorder->microseconds,
		  .help = "write pcap timestamps in microseconds" },
		{ "nano", 0, OPTION_SWITCH, &typed->accepted,
		  .help = "write pcap timestamps in nanoseconds (the default)" },
		{ "packet-buffered", 'U', OPTION_FLAG, &recorder->unbuffered,
		  .help = "write each packet to the file at once" },
		{ "write-buffer", 0, OPTION_SIZE, &recorder->write_buffer_bytes, "SIZE",
		  .help = "memory for unwritten packets (default: 64MiB)",
		  .max = 1 },
		{ "no-direct-io", 0, OPTION_SWITCH, &typed->page_cache,
		  .help = "write through the page cache, which absorbs bursts" },
		{ "file-size", 'C', OPTION_SIZE, &recorder->file_bytes, "MB",
		  .help = "start a new file beyond this many megabytes",
		  .max = MEGABYTE },
		{ "rotate-seconds", 'G', OPTION_DURATION, &recorder->period_ns, "TIME",
		  .help = "start a new file this often; put strftime codes in -w" },
		{ "file-count", 'W', OPTION_NUMBER, &recorder->file_count, "N",
		  .help = "with -C, reuse N files; with -G, stop after N files",
		  .max = MAX_FILES },
		{ "max-disk", 0, OPTION_SIZE, &recorder->max_disk_bytes, "SIZE",
		  .help = "delete this run's oldest files to stay within SIZE;\n"
			  "-z needs room beyond that for its output",
		  .max = 1 },
		{ "postrotate-command", 'z', OPTION_TEXT, &recorder->hook, "PATH",
		  .help = "run this program on each closed file, without a shell" },
		{ "send", 0, OPTION_TEXT, &shipper->collector, "HOST:PORT",
		  .heading = "Sending to a collector:",
		  .help = "stream the packets to fastpkt-collect at HOST:PORT" },
		{ "key-file", 0, OPTION_TEXT, &shipper->key_file, "FILE",
		  .help = "use TLS with this key from fastpkt-collect --new-key" },
		{ "insecure", 0, OPTION_FLAG, &shipper->insecure,
		  .help = "send over plain TCP, without a key" },
		{ "id", 0, OPTION_TEXT, &shipper->id, "NAME",
		  .help = "this host's name at the collector (default: hostname)" },
		{ "compress", 0, OPTION_FLAG, &shipper->compress,
		  .help = "compress the stream with zstd, or as --codec says" },
		{ "codec", 0, OPTION_CHOICE, &typed->codec, "zlib|zstd|lz4",
		  .help = "compress the stream with this codec; lz4 is fastest",
		  .given = &typed->has_codec },
		{ "memory", 0, OPTION_SIZE, &shipper->memory_bytes, "SIZE",
		  .help = "memory for packets that wait (default: 64MiB)",
		  .max = 1 },
		{ "spool", 0, OPTION_TEXT, &shipper->spool, "DIR",
		  .help = "keep waiting packets in DIR, also across restarts" },
		{ "spool-size", 0, OPTION_SIZE, &shipper->spool_bytes, "SIZE",
		  .help = "limit on the size of the spool (default: 1GiB)",
		  .max = 1 },
		PRINT_OPTIONS(&settings->print),
		{ "line-buffered", 'l', OPTION_SWITCH, &settings->line_buffered,
		  .help = "print each line at once instead of every 100 ms" },
		{ "numeric", 'n', OPTION_SWITCH, &typed->accepted,
		  .help = "has no effect, because names are never looked up" },
	};
	/* clang-format on */
	const struct command command = {
		.name = "fastpkt-capture",
		.usage = "[options] [FILTER...]",
		.purpose =
			"Captures packets, and prints or stores them. FILTER is a tcpdump expression.",
		.examples = examples,
		.hints = hints,
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.words = &typed->words,
	};

	return options_parse(&command, argc, argv, output);
}

/* As tcpdump reads it: # starts a comment. An editor's byte order mark is no part of it. */
static void clean_filter_file(char *text, size_t len)
{
	bool in_comment = false;

	if (!strncmp(text, "\xef\xbb\xbf", 3))
		memset(text, ' ', 3);
	for (size_t i = 0; i < len; i++) {
		in_comment = text[i] == '#' || (in_comment && text[i] != '\n' && text[i] != '\r');
		if (in_comment || text[i] == '\r')
			text[i] = ' ';
	}
}

static int read_filter(struct settings *settings, const struct typed *typed,
		       const struct output *output)
{
	size_t len = 0;
	FILE *joined;

	if (typed->filter_path && *typed->words)
		return output_error(output, STATUS_USAGE,
				    "there is a filter both in -F and as '%.80s': give one",
				    *typed->words);
	if (typed->filter_path) {
		settings->filter = read_small_file(typed->filter_path, MAX_FILTER_BYTES, &len);
		if (!settings->filter)
			return output_error(
				output, STATUS_FAILED,
				"-F '%.200s': %s. Give a text file that holds the filter",
				typed->filter_path, strerror(errno));
		if (len > MAX_FILTER_BYTES || strlen(settings->filter) != len)
			return output_error(
				output, STATUS_USAGE,
				"-F '%.200s' is over 1 MiB, or is UTF-16 or binary: save the filter as UTF-8",
				typed->filter_path);
		clean_filter_file(settings->filter, len);
		return KEEP_GOING;
	}
	joined = open_memstream(&settings->filter, &len);
	for (char **word = typed->words; joined && *word; word++)
		fprintf(joined, "%s%s", word == typed->words ? "" : " ", *word);
	return joined && !fclose(joined)
		       ? KEEP_GOING
		       : output_error(output, STATUS_FAILED, "out of memory: free some");
}

static int check_output(const struct settings *settings, const struct typed *typed,
			const struct output *output)
{
	const struct fastpkt_recorder_options *recorder = &settings->recorder;
	const struct fastpkt_shipper_options *shipper = &settings->shipper;

	if (!recorder->path &&
	    (recorder->file_bytes || recorder->period_ns || recorder->file_count ||
	     recorder->max_disk_bytes || recorder->hook || typed->has_format))
		return output_error(
			output, STATUS_USAGE,
			"-C, -G, -W, -z, --max-disk and --format are about files: add -w FILE");
	if ((recorder->write_buffer_bytes || typed->page_cache) &&
	    (!recorder->path || settings->capture.path))
		return output_error(
			output, STATUS_USAGE,
			"--write-buffer and --no-direct-io are about writing a live capture: use them with -w FILE and without -r");
	if (!shipper->collector && recorder->path && (shipper->compress || typed->has_codec))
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
	if (shipper->collector && !shipper->key_file == !shipper->insecure)
		return output_error(
			output, STATUS_USAGE,
			"--send needs either --key-file FILE, from `fastpkt-collect --new-key FILE`, "
			"or --insecure on both sides");
	if (shipper->spool_bytes && !shipper->spool)
		return output_error(output, STATUS_USAGE, "--spool-size needs --spool DIR");
	if ((recorder->path || shipper->collector) &&
	    (settings->print.check_sums || settings->print.reassemble))
		return output_error(
			output, STATUS_USAGE,
			"--check-sums and --reassemble are for printing, and -w and --send keep packets as they are: leave out one");
	if (recorder->path && !strcmp(recorder->path, "-") && output->json)
		return output_error(output, STATUS_USAGE,
				    "-w - and --json both take standard output: write to a file");
	return KEEP_GOING;
}

/* A name of digits alone is a number from -D, unless an interface has that name. */
static int choose_interface(struct settings *settings, const struct output *output)
{
	const char *typed = settings->capture.interface;
	struct fastpkt_nic_info nic = { .struct_size = sizeof(nic) };
	unsigned long number = typed ? strtoul(typed, NULL, 10) : 0;

	if (settings->capture.path || (typed && (!number || typed[strspn(typed, "0123456789")] ||
						 !fastpkt_nic_query(typed, &nic, NULL))))
		return KEEP_GOING;
	if (!interfaces_find(number, settings->interface))
		return output_error(output, STATUS_FAILED,
				    "there is no interface number %lu: -D lists them", number);
	settings->capture.interface = settings->interface;
	return KEEP_GOING;
}

int settings_read(struct settings *settings, int argc, char **argv, struct output *output)
{
	struct fastpkt_capture_options *capture = &settings->capture;
	struct fastpkt_recorder_options *recorder = &settings->recorder;
	struct typed typed = { 0 };
	int status;

	*settings = (struct settings){
		.capture = { .struct_size = sizeof(*capture), .notifier = output_notifier(output) },
		.shipper = { .struct_size = sizeof(settings->shipper),
			     .notifier = output_notifier(output) },
		.recorder = { .struct_size = sizeof(*recorder),
			      .notifier = output_notifier(output) },
	};
	status = parse(settings, &typed, argc, argv, output);
	if (status == KEEP_GOING && typed.list) {
		interfaces_print(output);
		return output_finish(output, STATUS_DONE);
	}
	if (status == KEEP_GOING)
		status = check_output(settings, &typed, output);
	if (status == KEEP_GOING)
		status = read_filter(settings, &typed, output);
	if (status == KEEP_GOING)
		status = choose_interface(settings, output);

	capture->filter = recorder->filter = settings->filter;
	recorder->format =
		typed.has_format ? FASTPKT_FORMAT_PCAP + typed.format : FASTPKT_FORMAT_BY_NAME;
	/* A file loses nothing by waiting, and its copy is often read next, from the page cache. */
	recorder->writer_thread = !capture->path;
	recorder->direct_io = recorder->writer_thread && !typed.page_cache;
	settings->shipper.codec = typed.has_codec ? FASTPKT_BATCH_ZLIB + typed.codec : 0;
	settings->shipper.interface = capture->interface;
	settings->shipper.back_pressure = capture->path != NULL;
	/* The shipper of a file would wait for its collector for ever. */
	settings->shipper.duration_ns = capture->path ? capture->duration_ns : 0;
	settings->print.json = output->json;
	settings->line_buffered |=
		recorder->unbuffered || output->live || (output->json && !capture->path);
	return status;
}
