/* SPDX-License-Identifier: MIT */
#include "collect.h"

#include <sys/stat.h>
#include <unistd.h>

#define MEGABYTE 1000000

/* These are in the order of the words of --live-link-type, whose last word is "all". */
static const uint32_t link_types[] = { FASTPKT_LINK_ETHERNET, FASTPKT_LINK_LINUX_SLL,
				       FASTPKT_LINK_LINUX_SLL2 };

static const struct reason_hint hints[] = {
	{ FASTPKT_REASON_NO_KEY,
	  "--key-file with a file from `fastpkt-collect --new-key FILE`, or --insecure" },
	{ FASTPKT_REASON_KAFKA_WITHOUT_TLS, "--kafka-config FILE, or --insecure" },
	{ 0 },
};

static const char examples[] =
	"  fastpkt-collect --new-key site.key\n"
	"  fastpkt-collect --listen :7461 --key-file site.key --dir packets\n"
	"  fastpkt-collect --key-file site.key --dir packets -G 10m --max-disk 500G\n"
	"  fastpkt-collect --listen :7461 --keys keys --dir packets --max-age 7d\n"
	"  fastpkt-collect --source kafka://broker:9093/packets --group archive \\\n"
	"      --kafka-config kafka.conf --dir packets\n"
	"  fastpkt-collect --key-file site.key --dir packets -w - | wireshark -k -i -\n";

static int parse(struct settings *settings, int argc, char **argv, struct output *output)
{
	struct fastpkt_collector_options *collector = &settings->collector;
	struct fastpkt_live_stream_options *live = &settings->live;
	/* clang-format off */
	const struct tool_option options[] = {
		{ "listen", 0, OPTION_TEXT, &collector->listen, "HOST:PORT",
		  .heading = "Accepting senders:",
		  .help = "listen here; :PORT listens on every address\n"
			  "(default: 127.0.0.1:7461)" },
		{ "new-key", 0, OPTION_TEXT, &settings->new_key, "FILE",
		  .help = "create a key file to share with the senders, and exit" },
		{ "key-file", 0, OPTION_TEXTS, &settings->key_files, "FILE",
		  .help = "use TLS with this key, which the senders need too;\n"
			  "repeat the option to accept several keys" },
		{ "keys", 0, OPTION_TEXT, &collector->key_directory, "DIR",
		  .help = "use TLS with a key for each sender, in DIR/ID.key" },
		{ "insecure", 0, OPTION_FLAG, &collector->insecure,
		  .help = "use plain TCP, which anyone can read and send to" },
		{ "source", 0, OPTION_TEXT, &collector->source, "URL",
		  .heading = "Reading from Kafka instead:",
		  .help = "read the topic kafka://BROKER[,BROKER]/TOPIC" },
		{ "group", 0, OPTION_TEXT, &collector->group, "NAME",
		  .help = "join this consumer group, whose collectors share the\n"
			  "senders (required with --source)" },
		{ "kafka-config", 0, OPTION_TEXT, &collector->kafka_config, "FILE",
		  .help = "read librdkafka's properties for TLS and SASL here" },
		{ "dir", 0, OPTION_TEXT, &collector->directory, "DIR",
		  .heading = "Storing packets:",
		  .help = "store the packets as DIR/ID/TIME.pcapng (required)" },
		{ "file-size", 'C', OPTION_SIZE, &collector->file_bytes, "MB",
		  .help = "start a new file beyond this size (default: 100 MB,\n"
			  "or less to suit the disk limits)",
		  .max = MEGABYTE },
		{ "rotate-seconds", 'G', OPTION_DURATION, &collector->period_ns, "TIME",
		  .help = "close each file this long after its first packet\n"
			  "(default: 1h, or less to suit --max-age)" },
		{ "max-disk", 0, OPTION_SIZE, &collector->max_disk_bytes, "SIZE",
		  .help = "delete the largest hosts' oldest files to stay within\n"
			  "SIZE, such as 500G (default: no limit)",
		  .max = 1 },
		{ "max-disk-per-host", 0, OPTION_SIZE, &collector->max_host_disk_bytes, "SIZE",
		  .help = "delete a host's oldest files to keep that host within\n"
			  "SIZE (default: no limit)",
		  .max = 1 },
		{ "max-age", 0, OPTION_DURATION, &collector->max_age_ns, "TIME",
		  .help = "delete a file this long after it was last written,\n"
			  "such as 7d (default: no limit)",
		  .given = &settings->has_max_age },
		{ "postrotate-command", 'z', OPTION_TEXT, &collector->hook, "PATH",
		  .help = "run this program on each closed file, without a shell" },
		{ "write", 'w', OPTION_TEXT, &live->path, "FILE",
		  .heading = "Watching all hosts live:",
		  .help = "also write one pcapng stream of all hosts to a FIFO or\n"
			  "a file; - is standard output" },
		{ "live-delay", 0, OPTION_WAIT, &live->delay_ns, "TIME",
		  .help = "hold packets this long, to sort them (default: 2s)",
		  .given = &settings->has_live_options },
		{ "live-strict", 0, OPTION_FLAG, &live->strict_order,
		  .help = "leave out packets that would be out of time order",
		  .given = &settings->has_live_options },
		{ "live-link-type", 0, OPTION_CHOICE, &settings->live_link_choice,
		  "ethernet|linux_sll|linux_sll2|all",
		  .help = "leave out packets of other link types; libpcap cannot\n"
			  "read a mix (default: ethernet)",
		  .given = &settings->has_live_options },
		{ "live-memory", 0, OPTION_SIZE, &live->memory_bytes, "SIZE",
		  .help = "keep at most SIZE of packets for the stream\n"
			  "(default: 256M)",
		  .max = 1, .given = &settings->has_live_options },
		{ "metrics", 0, OPTION_TEXT, &settings->metrics, "FILE",
		  .heading = "Monitoring and output:",
		  .help = "write Prometheus metrics to FILE every second" },
	};
	/* clang-format on */
	const struct command command = {
		.name = "fastpkt-collect",
		.usage = "--dir DIR --key-file FILE [options]",
		.purpose =
			"Stores the packets that `fastpkt-capture --send` streams from many hosts.",
		.examples = examples,
		.hints = hints,
		.options = options,
		.option_count = ARRAY_SIZE(options),
	};

	return options_parse(&command, argc, argv, output);
}

static bool has_keys(const struct settings *settings)
{
	return settings->key_files.count || settings->collector.key_directory;
}

static bool has_run_options(const struct settings *settings)
{
	const struct fastpkt_collector_options *collector = &settings->collector;

	return collector->listen || collector->directory || has_keys(settings) ||
	       collector->insecure || collector->file_bytes || collector->period_ns ||
	       collector->max_disk_bytes || collector->max_host_disk_bytes ||
	       settings->has_max_age || collector->source || collector->group ||
	       collector->kafka_config || collector->hook || settings->metrics ||
	       has_live_stream(settings) || settings->has_live_options;
}

/* Each check returns what is wrong, or NULL. */
static const char *check_listening(const struct settings *settings)
{
	const struct fastpkt_collector_options *collector = &settings->collector;

	if (collector->group || collector->kafka_config)
		return "--group and --kafka-config are for reading from Kafka: add --source kafka://BROKER/TOPIC, or leave them out";
	if (has_keys(settings) == !!collector->insecure)
		return "give either --key-file FILE, from --new-key FILE, or --keys DIR, or else --insecure on both sides";
	for (uint32_t i = 0; i < settings->key_files.count; i++)
		if (!settings->key_files.list[i][0])
			return "--key-file is empty: give a file from --new-key FILE";
	return NULL;
}

static const char *check_kafka(const struct settings *settings)
{
	const struct fastpkt_collector_options *collector = &settings->collector;

	if (collector->listen)
		return "a collector either listens or reads from Kafka: leave out --listen or --source, or run two collectors";
	if (has_keys(settings))
		return "Kafka does not use --key-file or --keys: set up TLS and SASL with --kafka-config FILE";
	if (!collector->group)
		return "--source needs --group NAME, under which Kafka remembers how far the collectors have read";
	if (!collector->kafka_config && !collector->insecure)
		return "--source needs --kafka-config FILE for TLS and SASL, or --insecure for a plain connection";
	return NULL;
}

static const char *check_storing(const struct settings *settings)
{
	const struct fastpkt_collector_options *collector = &settings->collector;

	if (!collector->directory)
		return "say where to store the packets, with --dir DIR";
	if (settings->has_max_age && !collector->max_age_ns)
		return "--max-age 0 would delete every file at once: give a time such as 7d, or leave it out for no limit";
	if (collector->max_disk_bytes && collector->max_host_disk_bytes > collector->max_disk_bytes)
		return "--max-disk-per-host is more than --max-disk, which limits all hosts together: lower it";
	return NULL;
}

/* Text that goes to a device, such as /dev/null, spoils no stream. */
static bool is_same_file(const char *path, int fd)
{
	struct stat named, opened;

	if (strcmp(path, "-") ? stat(path, &named) : fstat(STDOUT_FILENO, &named))
		return false;
	return !fstat(fd, &opened) && !S_ISCHR(named.st_mode) && named.st_dev == opened.st_dev &&
	       named.st_ino == opened.st_ino;
}

static const char *check_live(const struct settings *settings, const struct output *output)
{
	if (!has_live_stream(settings))
		return settings->has_live_options
			       ? "--live-delay, --live-strict, --live-link-type and --live-memory are about the live stream: add -w -"
			       : NULL;
	if (streams_to_stdout(settings) && output->json)
		return "-w - and --json both take standard output: write the stream to a FIFO, or use --metrics";
	if (is_same_file(settings->live.path, STDERR_FILENO))
		return "standard error goes to the same place as -w, and its messages would damage the stream: send it elsewhere";
	return NULL;
}

static const char *check(const struct settings *settings, const struct output *output)
{
	const char *problem;

	if (settings->new_key)
		return has_run_options(settings)
			       ? "--new-key only makes the key: run it alone, then give --key-file"
			       : NULL;
	problem = settings->collector.source ? check_kafka(settings) : check_listening(settings);
	return problem ?: check_storing(settings) ?: check_live(settings, output);
}

int settings_read(struct settings *settings, int argc, char **argv, struct output *output)
{
	struct fastpkt_collector_options *collector = &settings->collector;
	const char *problem;
	int status;

	*settings = (struct settings){ .collector.struct_size = sizeof(*collector),
				       .live.struct_size = sizeof(settings->live) };
	status = parse(settings, argc, argv, output);
	if (status != KEEP_GOING)
		return status;
	/* A name such as /dev/stdout takes standard output from the text too. */
	if (has_live_stream(settings) && is_same_file(settings->live.path, STDOUT_FILENO))
		settings->live.path = "-";
	problem = check(settings, output);
	if (problem)
		return output_error(output, STATUS_USAGE, "%s", problem);
	/* The first key goes into key_file, and any others into key_files. */
	collector->key_file = settings->key_files.list[0];
	if (settings->key_files.count > 1)
		collector->key_files = settings->key_files.list + 1;
	if (settings->live_link_choice < ARRAY_SIZE(link_types))
		settings->live.link_type = link_types[settings->live_link_choice];
	else
		settings->live.all_link_types = 1;
	return KEEP_GOING;
}
