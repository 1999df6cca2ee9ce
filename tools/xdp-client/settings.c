/* SPDX-License-Identifier: MIT */
#include "client.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_DURATION_NS 10000000000ULL

static const struct reason_hint hints[] = {
	{ FASTPKT_REASON_NO_ECHO, "`xdp-server --action echo`" },
	{ FASTPKT_REASON_MALFORMED_PACKETS, "`fastpkt-capture -r FILE`" },
	{ FASTPKT_REASON_LONG_GAP, "--max-gap, --rate or --speed" },
	{ FASTPKT_REASON_FLOWS_REPEAT, "DEST and --src" },
	{ FASTPKT_REASON_ROUTING_RULE, "--src, --port or --src-port" },
	{ FASTPKT_REASON_NO_KEY,
	  "--key-file with a file from `xdp-server --new-key FILE`, or --insecure" },
	{ FASTPKT_REASON_NO_SERVER, "`xdp-server -i INTERFACE --listen :7462 --key-file FILE`" },
	{ FASTPKT_REASON_SERVER_LIMIT,
	  "--rate, and --duration with its default of 10s; or the server's --max-rate and --max-duration" },
	{ FASTPKT_REASON_NOT_ALLOWED, "the server's --allow PREFIX" },
	{ 0 },
};

static const char examples[] =
	"  sudo xdp-client 198.19.0.2\n"
	"  sudo xdp-client --server 198.19.0.2 --key-file site.key --bidir --max-loss 0\n"
	"  sudo xdp-client -i t0 --gateway 198.19.0.1 --rx-interface t1 --rfc2544 \\\n"
	"      --report router.html 198.19.1.2\n"
	"  sudo xdp-client --rate 80% --size 1518 --duration 1m 198.19.0.2\n"
	"  sudo xdp-client --verify --count 100M --size imix --rate 1Gbit 2001:2:0:1::2\n"
	"  sudo xdp-client --proto tcp --dst 198.19.1.0/24 --port 80,443 198.19.0.2\n"
	"  xdp-client --profile qos.yaml --duration 1s --write qos.pcap\n"
	"  sudo xdp-client --replay trace.pcapng --speed 2 198.19.0.2\n";

static int parse(struct settings *settings, const char **destination, int argc, char **argv,
		 struct output *output)
{
	struct traffic *traffic = &settings->traffic;
	struct fastpkt_sender_options *sender = &traffic->sender;
	/* clang-format off */
	const struct tool_option options[] = {
		{ "interface", 'i', OPTION_TEXT, &traffic->port.interface, "NAME",
		  .heading = "Where to send:",
		  .help = "send on this interface (default: from the route)" },
		STREAM_OPTION("dst-mac", NULL),
		STREAM_OPTION("gateway", NULL),
		{ "routed", 0, OPTION_FLAG, &sender->allow_gateway,
		  .help = "allow a DEST that is reached through a gateway" },
		{ "server", 0, OPTION_TEXT, &settings->control.address, "HOST[:PORT]",
		  .heading = "Both ends from one command:",
		  .help = "test against `xdp-server --listen` on this host,\n"
			  "which is also the default DEST (default port: 7462)" },
		{ "key-file", 0, OPTION_TEXT, &settings->control.key_file, "FILE",
		  .help = "with --server: a copy of the server's key" },
		{ "insecure", 0, OPTION_FLAG, &settings->control.insecure,
		  .help = "with --server: use plain TCP, without a key" },
		{ "rx-interface", 0, OPTION_TEXT, &settings->tester.rx_interface, "NAME",
		  .help = "receive on this second interface of this host" },
		{ "rx-gateway", 0, OPTION_ADDRESS, &settings->tester.rx_gateway, "ADDR",
		  .help = "the next hop of --rx-interface (default: learned)" },
		{ "reverse", 'R', OPTION_SWITCH, &settings->reverse,
		  .help = "have the far end send, and receive here" },
		{ "bidir", 0, OPTION_SWITCH, &settings->bidir,
		  .help = "send in both directions at the same time" },
		{ "open-flows", 0, OPTION_FLAG, &settings->tester.open_flows,
		  .help = "first send each flow forward once, so that a\n"
			  "stateful firewall lets the reverse frames in" },
		STREAM_OPTIONS(traffic),
		AMOUNT_OPTIONS(traffic,
			"stop after this long, or never if 0\n"
			"(default: 10s, or no limit with --count)"),
		{ "verify", 0, OPTION_FLAG, &sender->verify,
		  .heading = "What to measure:",
		  .help = "number the frames for `xdp-server --action verify`" },
		{ "latency", 0, OPTION_FLAG, &sender->latency,
		  .help = "time round trips through --server, or through\n"
			  "`xdp-server --action echo` or `reflect`" },
		{ "search", 0, OPTION_SWITCH, &settings->search,
		  .help = "find the highest rate without loss" },
		{ "loss-tolerance", 0, OPTION_PERCENT, &settings->loss_tolerance, "PERCENT",
		  .help = "with --search: also find the highest rate that loses\n"
			  "at most this share of the frames" },
		{ "rfc2544", 0, OPTION_SWITCH, &settings->rfc2544,
		  .help = "run the throughput, latency, frame loss and\n"
			  "back-to-back tests of RFC 2544" },
		{ "compare", 0, OPTION_SWITCH, &settings->compare,
		  .help = "benchmark every --method, and rank the methods" },
		REPLAY_OPTIONS(traffic,
			"send this pcap or pcapng file, readdressed to DEST",
			"replay X times as fast as captured (default: 1)",
			"replay N times, or until stopped if 0 (default: 1)"),
		THREAD_OPTIONS(traffic,
			"send on N queues (default: all, at most one per CPU)"),
		{ "rss", 0, OPTION_TEXT, &traffic->rss_path, "FILE",
		  .help = "spread the frames evenly over the receiver's queues;\n"
			  "FILE holds the receiver's `ethtool -x` output" },
		{ "target-queue", 0, OPTION_LIST, &settings->target_queues, "LIST",
		  .help = "hit only these queues of the receiver, such as 0,2-3" },
		{ "rx-ring", 0, OPTION_RX_RING, &traffic->port, "N|TIME",
		  .help = "size of each receive ring of this host: a power of\n"
			  "two (default: 4096), or a time, as 50ms or 1s@1Mpps" },
		{ "method", 0, OPTION_CHOICE, &sender->method,
		  "af-xdp|af-packet|packet-ring|pcap|raw|udp|udp-connected|udp-gso|packet-gso",
		  .help = "how to pass frames to the kernel (default: af-xdp)",
		  .given = &settings->has_method, .once = true },
		PORT_OPTIONS(&traffic->port, &settings->check),
		{ "max-loss", 0, OPTION_PERCENT, &settings->max_loss, "PERCENT",
		  .help = "exit with status 3 if the path loses more than this",
		  .given = &settings->has_max_loss },
		{ "max-latency", 0, OPTION_LATENCY, &settings->max_latency_ns, "TIME",
		  .help = "exit with status 3 if the 99th percentile is longer",
		  .given = &settings->has_max_latency },
		{ "report", 0, OPTION_TEXT, &settings->report_path, "FILE",
		  .help = "write the results to FILE.html, FILE.md or FILE.csv" },
	};
	/* clang-format on */
	const struct command command = {
		.name = "xdp-client",
		.usage = "[options] DEST",
		.purpose =
			"Sends test frames through AF_XDP to DEST, an IP address or a host name.",
		.examples = examples,
		.hints = hints,
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.operand = destination,
	};

	return traffic_parse(traffic, &command, argc, argv, output);
}

static int read_rss(struct settings *settings, const char *path, const struct output *output)
{
	struct fastpkt_error error;
	size_t len;
	char *text;
	int result;

	signals_limit_blocking(settings->traffic.sender.duration_ns);
	text = read_small_file(path, FASTPKT_MAX_RSS_TEXT, &len);
	if (signals_end_limit() && !text)
		errno = ETIMEDOUT;
	if (!text)
		return output_error(
			output, STATUS_FAILED,
			"--rss '%.200s': %s. Save `ethtool -x IFACE` on the receiver to a file",
			path, strerror(errno));
	result = fastpkt_rss_parse(text, len, &settings->rss, &error);
	free(text);
	if (result)
		return output_error(output, STATUS_USAGE, "--rss '%.200s': %s", path,
				    error.message);
	return KEEP_GOING;
}

/* A tester without a file takes the RSS settings from its far end. */
static void aim_streams(struct settings *settings)
{
	for (unsigned int i = 0; i < settings->traffic.stream_count; i++) {
		struct fastpkt_stream *stream = &settings->traffic.streams[i];

		stream->rss = settings->rss;
		stream->target_queues = settings->target_queues.list;
		stream->target_queue_count = settings->target_queues.count;
	}
}

static void complete_tester(struct settings *settings)
{
	settings->tester.for_trials = runs_trials(settings);
	if (settings->reverse || settings->bidir)
		settings->tester.way = settings->bidir ? FASTPKT_WAY_BOTH : FASTPKT_WAY_REVERSE;
	/* With two ends, the trials that need echoes ask for them. */
	if (settings->tester.for_trials && has_both_ends(settings))
		settings->traffic.sender.latency = false;
}

static bool is_one_address(const struct fastpkt_address_set *set)
{
	return set->count == 1 &&
	       !memcmp(&set->ranges[0].first, &set->ranges[0].last, sizeof(set->ranges[0].first));
}

/* Whether the stream says by itself where its frames go, and which next hop takes them. */
static bool finds_its_way(const struct fastpkt_stream *stream)
{
	bool has_next_hop = stream->gateway.version ||
			    memcmp(&stream->destination_mac, &(struct fastpkt_mac){ 0 },
				   sizeof(stream->destination_mac)) != 0;

	if (stream->destination.version)
		return true;
	if (stream_is_tunnel(stream))
		return false;
	if (!stream->destinations.count)
		return stream->template_frame;
	return has_next_hop || is_one_address(&stream->destinations);
}

static int refuse_without_destination(const struct fastpkt_stream *stream,
				      const struct output *output)
{
	const char *why = "";

	if (stream_is_tunnel(stream))
		why = " (it is the far end of the tunnel)";
	else if (stream->destinations.count)
		why = " (it chooses the next hop for a set of destinations, as --gateway also can)";
	if (stream->name)
		return output_error(
			output, STATUS_USAGE,
			"DEST is missing%s: give it, or give the stream '%s' the key 'destination'",
			why, stream->name);
	return output_error(output, STATUS_USAGE, "DEST is missing%s: xdp-client [options] DEST",
			    why);
}

static int resolve_destination(struct traffic *traffic, const char *typed,
			       const struct output *output)
{
	struct fastpkt_address address;
	struct fastpkt_error error;

	if (traffic->replay.path && traffic->streams->destination.version)
		return output_error(
			output, STATUS_USAGE,
			"with --replay, --dst and DEST mean the same: give one of them");
	if (fastpkt_address_resolve(typed, stream_family(traffic->streams), &address, &error))
		return output_failure(output, &error, NULL);
	for (unsigned int i = 0; i < traffic->stream_count; i++)
		if (!traffic->streams[i].destination.version)
			traffic->streams[i].destination = address;
	return KEEP_GOING;
}

static int keep_replayed_addresses(struct settings *settings, const struct output *output)
{
	struct traffic *traffic = &settings->traffic;

	settings->has_destination = false;
	traffic->sender.streams = NULL;
	traffic->sender.stream_count = 0;
	if (traffic->port.interface || traffic->write_path)
		return KEEP_GOING;
	return output_error(output, STATUS_USAGE,
			    "--replay needs DEST, to rewrite the frames to go there, "
			    "or -i INTERFACE, to send them as they are");
}

static int read_destination(struct settings *settings, const char *typed,
			    const struct output *output)
{
	struct traffic *traffic = &settings->traffic;

	settings->has_destination = true;
	if (typed)
		return resolve_destination(traffic, typed, output);
	if (settings->control.address)
		return KEEP_GOING;
	if (traffic->replay.path && !traffic->streams->destination.version)
		return keep_replayed_addresses(settings, output);
	if (traffic->write_path) {
		traffic_assume_destinations(traffic->streams, traffic->stream_count);
		return KEEP_GOING;
	}
	for (unsigned int i = 0; i < traffic->stream_count; i++) {
		struct fastpkt_stream *stream = &traffic->streams[i];

		if (finds_its_way(stream) ||
		    (settings->tester.rx_interface && stream->destinations.count &&
		     !stream_is_tunnel(stream)))
			continue;
		if (!settings->check || !traffic->port.interface)
			return refuse_without_destination(stream, output);
		/* Nothing will be sent, so any address will do that needs no asking. */
		settings->has_destination = false;
		stream->destination.version = stream_family(stream) ?: 4;
		stream->gateway = (struct fastpkt_address){ 0 };
		stream->destination_mac.bytes[0] = 2;
	}
	return KEEP_GOING;
}

int settings_read(struct settings *settings, int argc, char **argv, struct output *output)
{
	struct traffic *traffic = &settings->traffic;
	const char *destination = NULL;
	int status;

	*settings = (struct settings){
		.tester = { sizeof(settings->tester), .sender = &traffic->sender },
		.control.struct_size = sizeof(settings->control),
		.record = record_begin(argc, argv),
	};
	traffic_init(traffic, output);
	status = parse(settings, &destination, argc, argv, output);
	traffic->sender.latency |= settings->has_max_latency;
	if (status == KEEP_GOING)
		status = settings_check_combination(settings, output);
	if (status != KEEP_GOING)
		return status;

	complete_tester(settings);
	traffic->default_duration_ns = DEFAULT_DURATION_NS;
	/* The other kinds of run have their own ends. */
	if (!traffic->has_duration && !traffic->sender.count && !traffic_streams_end(traffic) &&
	    !traffic->replay.path && !traffic->write_path && !runs_trials(settings) &&
	    !settings->compare)
		traffic->sender.duration_ns = DEFAULT_DURATION_NS;
	status = read_destination(settings, destination, output);
	if (status == KEEP_GOING)
		status = traffic_check(traffic, output);
	/* Not before, because a name's lookup goes on after a signal that is caught. */
	signals_catch();
	if (status == KEEP_GOING && traffic->rss_path)
		status = read_rss(settings, traffic->rss_path, output);
	aim_streams(settings);
	return status == KEEP_GOING ? replay_open(traffic, output) : status;
}
