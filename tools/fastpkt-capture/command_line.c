/* SPDX-License-Identifier: MIT */
/* The table of options. */
#include "command_line.h"
#include "retention_options.h"

#include <ctype.h>
#include <string.h>

#define MAX_FILES 1000000
#define MEGABYTE 1000000
#define KIB 1024

static const struct reason_hint hints[] = {
	{ FASTPKT_REASON_DIRECTION_IN_FILTER, "or capture with -Q in or -Q out" },
	{ FASTPKT_REASON_FILE_FORMAT, "--format" },
	{ FASTPKT_REASON_FILE_COMPRESSION, "-z PROGRAM" },
	{ FASTPKT_REASON_TIME_PRECISION, "--micro" },
	{ FASTPKT_REASON_NEEDS_ROTATION, "-C SIZE or -G TIME" },
	{ FASTPKT_REASON_ROTATION_TOO_FREQUENT, "-G" },
	{ FASTPKT_REASON_DISK_LIMIT, "--max-disk" },
	{ FASTPKT_REASON_NO_KEY,
	  "--key-file with a file from `fastpkt-collect --new-key FILE`, or --insecure" },
	{ FASTPKT_REASON_KAFKA_WITHOUT_TLS, "--kafka-config FILE, or --insecure" },
	{ 0 },
};

static const char examples[] =
	"  sudo fastpkt-capture -i eth0 udp port 53\n"
	"  sudo fastpkt-capture -i eth0 -i eth1 -w both.pcapng\n"
	"  fastpkt-capture -r DIR --from 10:02 --to 10:05 -w out.pcapng port 443\n"
	"  sudo fastpkt-capture -i any -w '%H%M.pcapng.gz' -G 1h --max-disk 10G\n"
	"  sudo fastpkt-capture -i eth0 --send collector:7461 --key-file key --spool dir\n";

static const char no_lookups[] = "names are never looked up for printing, so leave it out";
static const char use_tshark[] =
	"write the packets with -w, and decode them with tshark or tcpdump";

static const struct foreign_option foreign_options[] = {
	{ NULL, 'f', no_lookups },
	{ NULL, 'N', no_lookups },
	{ NULL, 'b', use_tshark },
	{ NULL, 'E', use_tshark },
	{ NULL, 'H', use_tshark },
	{ NULL, 'm', use_tshark },
	{ NULL, 'M', use_tshark },
	{ NULL, 'T', use_tshark },
	{ NULL, 'u', use_tshark },
	{ "monitor-mode", 'I',
	  "set the mode with `iw dev NAME set type monitor`, and use --backend pcap" },
	{ "no-optimize", 'O', "filters are always optimised, so leave it out" },
	{ "debug", 'Y', "-d prints the compiled filter" },
	{ "ip-oneline", 'g', "--json prints each packet on one line" },
	{ "lengths", 0, "--json prints both lengths of each packet" },
	{ "print-sampling", 0, "use --print, and thin out the lines with awk" },
	{ "skip", 0, "`editcap` removes packets from a file by their numbers" },
	{ "since", 0, "use --from" },
	{ "until", 0, "use --to" },
	{ 0 },
};

/* A mistyped count is still a count. A filter can start with a digit only if it compares. */
static bool is_count(const char *word)
{
	uint64_t count;

	word += strspn(word, " \t\r\n");
	return !fastpkt_count_parse(word, &count, NULL) ||
	       (isdigit((unsigned char)*word) && !strpbrk(word, "<=>"));
}

static bool is_path(const char *word)
{
	return *word != '-' || !word[1];
}

int command_line_parse(struct settings *settings, struct typed *typed, int argc, char **argv,
		       struct output *output)
{
	struct fastpkt_capture_options *capture = &settings->capture;
	struct fastpkt_shipper_options *shipper = &settings->shipper;
	struct fastpkt_recorder_options *recorder = &settings->recorder;
	/* clang-format off */
	const struct tool_option options[] = {
		{ "interface", 'i', OPTION_TEXTS, &typed->interfaces, "NAME",
		  .heading = "What to capture:",
		  .help = "capture on NAME, or on `any` (default: first one up);\n"
			  "repeat it to merge several interfaces by time" },
		{ "read", 'r', OPTION_TEXTS, &settings->search.inputs, "FILE",
		  .help = "read a capture file or a folder; - is standard input;\n"
			  "repeat it to merge several by time" },
		{ "read-list", 'V', OPTION_TEXT, &settings->search.list_path, "FILE",
		  .help = "read the files that FILE names, one on each line;\n"
			  "-V without a FILE prints the version",
		  .bare_letter = &typed->version, .is_value = is_path },
		{ "filter-file", 'F', OPTION_TEXT, &typed->filter_path, "FILE",
		  .help = "read the filter expression from FILE" },
		{ "direction", 'Q', OPTION_CHOICE, &capture->direction, "inout|in|out",
		  .help = "capture only this direction (default: inout)" },
		{ "count", 'c', OPTION_COUNT, &capture->count, "N",
		  .help = "stop after N packets; --count without N prints only\n"
			  "the number of matching packets",
		  .bare_name = &settings->counts_only, .is_value = is_count },
		{ "duration", 0, OPTION_DURATION, &capture->duration_ns, "TIME",
		  .help = "stop after this long" },
		{ "snapshot-length", 's', OPTION_BYTES, &capture->snaplen, "N",
		  .help = "keep N bytes of each packet (default: 262144)" },
		SEARCH_OPTIONS(&settings->search),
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
		{ "linktype", 'y', OPTION_TEXT, &capture->link_name, "TYPE",
		  .help = "capture with this link type, from the list of -L" },
		{ "time-stamp-type", 'j', OPTION_TEXT, &capture->timestamp_type, "TYPE",
		  .help = "stamp packets by this clock, from the list of -J" },
		{ "relinquish-privileges", 'Z', OPTION_TEXT, &settings->user, "USER",
		  .help = "switch to USER once the interface is open" },
		{ "write", 'w', OPTION_TEXT, &recorder->path, "FILE",
		  .heading = "Writing files:",
		  .help = "write to FILE, or - for stdout; .zst .lz4 .gz compress" },
		{ "print", 0, OPTION_SWITCH, &typed->print,
		  .help = "print the packets too, with -w or --send" },
		{ "progress", 0, OPTION_SWITCH, &settings->shows_progress,
		  .help = "show the rate and the drops while writing" },
		{ "format", 0, OPTION_CHOICE, &typed->format, "pcap|pcapng",
		  .help = "file format (default: from the name, or else pcap)",
		  .given = &typed->has_format },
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
		RETENTION_OPTIONS(recorder),
		{ "postrotate-command", 'z', OPTION_TEXT, &recorder->hook, "PATH",
		  .help = "run this program on each closed file, without a shell" },
		{ "send", 0, OPTION_TEXTS, &settings->destinations, "HOST:PORT",
		  .heading = "Sending to a collector:",
		  .help = "stream the packets to fastpkt-collect at HOST:PORT;\n"
			  "repeat it to fail over to the next one, in order;\n"
			  "kafka://BROKER[,BROKER]/TOPIC sends to Kafka instead" },
		{ "kafka-config", 0, OPTION_TEXT, &shipper->kafka_config, "FILE",
		  .help = "librdkafka's properties, for TLS and SASL" },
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
		FLOW_OPTIONS(&settings->flows),
		PRINT_OPTIONS(&settings->print),
		{ "time-stamp-precision", 0, OPTION_CHOICE, &typed->precision, "micro|nano",
		  .help = "default: micro in text, and nano in files" },
		{ "micro", 0, OPTION_CONSTANT, &typed->precision,
		  .help = "print and write timestamps in microseconds",
		  .max = PRECISION_MICRO },
		{ "nano", 0, OPTION_CONSTANT, &typed->precision,
		  .help = "print and write timestamps in nanoseconds",
		  .max = PRECISION_NANO },
		{ "line-buffered", 'l', OPTION_SWITCH, &settings->line_buffered,
		  .help = "print each line at once instead of every 100 ms" },
		{ "numeric", 'n', OPTION_SWITCH, &typed->accepted,
		  .help = "has no effect, because names are never looked up" },
		{ "list-interfaces", 'D', OPTION_CONSTANT, &settings->listing,
		  .heading = "Information:",
		  .help = "list the interfaces and their numbers for -i",
		  .max = LIST_INTERFACES },
		{ "list-data-link-types", 'L', OPTION_CONSTANT, &settings->listing,
		  .help = "list the interface's link types for -y",
		  .max = LIST_LINK_TYPES },
		{ "list-time-stamp-types", 'J', OPTION_CONSTANT, &settings->listing,
		  .help = "list the interface's clocks for -j",
		  .max = LIST_CLOCKS },
		{ "dump-filter", 'd', OPTION_LEVEL, &settings->dump_style,
		  .help = "print the compiled filter; -dd as C, -ddd as numbers" },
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
		.foreign_options = foreign_options,
		.version = &typed->version,
		.words = &typed->words,
	};

	return options_parse(&command, argc, argv, output);
}
