/* SPDX-License-Identifier: MIT */
#include "client.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_DURATION_NS 10000000000ULL
#define MAX_VLAN_ID 4094

/* Options that the library takes in another form. */
struct typed {
	const char *destination;
	const char *rss_path;
	struct rate rate;
	bool has_size, has_payload, has_duration, has_loop, has_rate;
};

static const char examples[] =
	"  sudo xdp-client 198.19.0.2\n"
	"  sudo xdp-client --rate 80% --size 1518 --duration 1m 198.19.0.2\n"
	"  sudo xdp-client --verify --count 100M --rate 2Mpps 2001:2:0:1::2\n"
	"  sudo xdp-client --rss receiver.txt --target-queue 0-3 198.19.0.2\n"
	"  sudo xdp-client --latency --size imix --rate 1Gbit 198.19.0.2\n"
	"  sudo xdp-client --replay trace.pcapng --speed 2 198.19.0.2\n"
	"  sudo xdp-client -i eth1 --dst-mac 02:00:00:00:00:02 --vlan 100 198.19.0.2\n";

static int parse(struct settings *settings, struct typed *typed, int argc, char **argv,
		 struct output *output)
{
	struct fastpkt_sender_options *sender = &settings->sender;
	struct fastpkt_port_options *port = &settings->port;
	struct fastpkt_flow *flow = &settings->flow;
	/* clang-format off */
	const struct tool_option options[] = {
		{ "interface", 'i', OPTION_TEXT, &port->interface, "NAME",
		  .help = "where to send (from the route)" },
		{ "port", 'p', OPTION_PORTS, &flow->destination_ports, "N|A-B",
		  .help = "destination UDP ports, stepped per frame (40000)" },
		{ "src-port", 0, OPTION_PORTS, &flow->source_ports, "N|A-B",
		  .help = "source UDP ports, stepped per frame (40000)" },
		{ "src", 0, OPTION_PREFIX, &flow->sources, "ADDR|CIDR",
		  .help = "sources, in turn (198.18.0.0/16 or 2001:2::/112)" },
		{ "dst-mac", 0, OPTION_MAC, &flow->destination_mac, "MAC",
		  .help = "the next hop (asked of the kernel)" },
		{ "routed", 0, OPTION_FLAG, &sender->allow_gateway,
		  .help = "allow a DEST beyond the gateway" },
		{ "vlan", 0, OPTION_NUMBER, &flow->vlan, "ID",
		  .help = "add an 802.1Q tag", .max = MAX_VLAN_ID },
		{ "proto", 0, OPTION_CHOICE, &flow->protocol, "udp|icmp",
		  .help = "UDP, or ICMP echo requests (udp)" },
		{ "size", 's', OPTION_FRAME_SIZES, flow, "N|A-B|imix",
		  .help = "frame size with FCS (64, or the smallest that fits)",
		  .given = &typed->has_size },
		{ "payload", 0, OPTION_BYTES, &flow->payload_len, "N",
		  .help = "payload size, instead of --size", .given = &typed->has_payload },
		{ "rate", 'r', OPTION_RATE, &typed->rate, "RATE",
		  .help = "500k, 1.5Mpps, 10Gbit or 80%, in all (unlimited)",
		  .given = &typed->has_rate },
		{ "count", 'n', OPTION_COUNT, &sender->count, "N",
		  .help = "offer exactly N frames" },
		{ "duration", 't', OPTION_DURATION, &sender->duration_ns, "TIME",
		  .help = "0 is until stopped (10s without --count)",
		  .given = &typed->has_duration },
		{ "verify", 0, OPTION_FLAG, &sender->verify,
		  .help = "stamp frames for xdp-server --action verify" },
		{ "latency", 0, OPTION_FLAG, &sender->latency,
		  .help = "time round trips through xdp-server --action echo" },
		{ "search", 0, OPTION_SWITCH, &settings->search,
		  .help = "find the highest rate that it echoes without loss" },
		{ "replay", 0, OPTION_TEXT, &settings->replay.path, "FILE",
		  .help = "send a capture; with DEST, rewritten to go there" },
		{ "speed", 0, OPTION_FACTOR, &settings->replay.speed, "X",
		  .help = "replay X times as fast as captured (1)" },
		{ "loop", 0, OPTION_TIMES, &settings->replay.loops, "N",
		  .help = "replay N times; 0 is until stopped (1)", .given = &typed->has_loop },
		{ "method", 0, OPTION_CHOICE, &sender->method,
		  "af-xdp|af-packet|packet-ring|pcap|raw|udp|udp-connected|udp-gso",
		  .help = "how frames reach the kernel (af-xdp)", .given = &settings->has_method },
		{ "compare", 0, OPTION_SWITCH, &settings->compare,
		  .help = "run every method, and rank them" },
		{ "rss", 0, OPTION_TEXT, &typed->rss_path, "FILE",
		  .help = "the receiver's `ethtool -x`: load its queues equally" },
		{ "target-queue", 0, OPTION_LIST, &settings->target_queues, "LIST",
		  .help = "with --rss: load only these queues, as 0,2-3" },
		{ "queues", 'q', OPTION_NUMBER, &port->queues, "N",
		  .help = "queues, a thread each (as many as queues and CPUs)",
		  .max = FASTPKT_MAX_QUEUES },
		{ "cpus", 0, OPTION_LIST, &settings->cpus, "LIST",
		  .help = "CPUs for the threads, as 2-5,8 (near the NIC)" },
		{ "batch", 0, OPTION_NUMBER, &sender->batch, "N",
		  .help = "the most frames in a burst (128)", .max = FASTPKT_MAX_BATCH },
		PORT_OPTIONS(port, &settings->check),
	};
	/* clang-format on */
	const struct command command = {
		.name = "xdp-client",
		.usage = "[options] DEST",
		.purpose = "Sends frames through AF_XDP to DEST, an IP address or a host name.",
		.examples = examples,
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.operand = &typed->destination,
	};

	return options_parse(&command, argc, argv, output);
}

static int read_rss(struct settings *settings, const char *path, const struct output *output)
{
	struct fastpkt_error error;
	size_t len;
	char *text = read_small_file(path, FASTPKT_MAX_RSS_TEXT, &len);
	int result;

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
	settings->flow.rss = settings->rss;
	return KEEP_GOING;
}

static int read_destination(struct settings *settings, const char *typed,
			    const struct output *output)
{
	struct fastpkt_flow *flow = &settings->flow;
	struct fastpkt_error error;

	settings->has_destination = typed;
	if (typed)
		return fastpkt_address_resolve(typed, flow->sources.address.version,
					       &flow->destination, &error)
			       ? output_failure(output, &error, NULL)
			       : KEEP_GOING;
	if (settings->replay.path) {
		settings->sender.flow = NULL;
		return settings->port.interface ? KEEP_GOING
						: output_error(
							  output, STATUS_USAGE,
							  "--replay needs DEST, to rewrite the frames to go there, "
							  "or -i INTERFACE, to send them as they are");
	}
	if (!settings->check || !settings->port.interface)
		return output_error(output, STATUS_USAGE,
				    "DEST is missing: xdp-client [options] DEST");
	/* Nothing will be sent, so any address will do that needs no asking. */
	flow->destination.version = flow->sources.address.version == 6 ? 6 : 4;
	flow->destination_mac.bytes[0] = 2;
	return KEEP_GOING;
}

/* Each of these makes the run another kind of run. */
static int check_one_job(const struct settings *settings, const struct output *output)
{
	const struct {
		const char *name;
		bool given;
	} jobs[] = {
		{ "compare", settings->compare },
		{ "search", settings->search },
		{ "replay", settings->replay.path },
		{ "latency", settings->sender.latency && !settings->search },
		{ "method", settings->has_method && settings->compare },
		{ "check", settings->check && (settings->compare || settings->search) },
	};
	const char *first = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		if (jobs[i].given && first)
			return output_error(output, STATUS_USAGE,
					    "--%s does not go with --%s: give one of them", first,
					    jobs[i].name);
		if (jobs[i].given)
			first = jobs[i].name;
	}
	return KEEP_GOING;
}

static int check_combination(const struct settings *settings, const struct typed *typed,
			     const struct output *output)
{
	const char *problem = NULL;

	if (typed->has_size && typed->has_payload)
		problem = "--size and --payload both set the size: give one of them";
	else if (settings->target_queues.count && !typed->rss_path)
		problem = "--target-queue needs --rss FILE, the receiver's `ethtool -x` output";
	else if (!settings->replay.path && (typed->has_loop || settings->replay.speed > 0))
		problem = "--speed and --loop need --replay FILE";
	else if (settings->replay.speed > 0 && typed->has_rate)
		problem = "--speed and --rate both set the pace: give one of them";
	else if ((settings->search || settings->compare) && typed->has_duration &&
		 !settings->sender.duration_ns)
		problem = "--duration '0': --search and --compare need runs that end: give a time";
	return problem ? output_error(output, STATUS_USAGE, "%s", problem)
		       : check_one_job(settings, output);
}

int settings_read(struct settings *settings, int argc, char **argv, struct output *output)
{
	static const uint8_t zeros[FASTPKT_MAX_FRAME_SIZE];
	struct fastpkt_sender_options *sender = &settings->sender;
	struct fastpkt_flow *flow = &settings->flow;
	struct typed typed = { 0 };
	int status;

	*settings = (struct settings){
		.sender = { sizeof(*sender), flow, &settings->port, .cpus = settings->cpus.list },
		.port = { .struct_size = sizeof(settings->port),
			  .notifier = output_notifier(output) },
		.flow.struct_size = sizeof(*flow),
		.replay.loops = 1,
	};
	status = parse(settings, &typed, argc, argv, output);
	if (status == KEEP_GOING)
		status = check_combination(settings, &typed, output);
	if (status != KEEP_GOING)
		return status;

	flow->payload = typed.has_payload ? zeros : NULL;
	sender->cpu_count = settings->cpus.count;
	sender->rate = typed.rate.value;
	sender->rate_unit = typed.rate.unit;
	flow->target_queues = settings->target_queues.list;
	flow->target_queue_count = settings->target_queues.count;
	settings->replay.has_rate = typed.has_rate;
	/* The other kinds of run have their own ends. */
	if (!typed.has_duration && !sender->count && !settings->replay.path && !settings->search &&
	    !settings->compare)
		sender->duration_ns = DEFAULT_DURATION_NS;
	status = read_destination(settings, typed.destination, output);
	if (status == KEEP_GOING && typed.rss_path)
		status = read_rss(settings, typed.rss_path, output);
	return status == KEEP_GOING && settings->replay.path ? replay_open(settings, output)
							     : status;
}
