/* SPDX-License-Identifier: MIT */
#include "server.h"

#include <fastpkt/profile.h>

static const struct reason_hint hints[] = {
	{ FASTPKT_REASON_NO_KEY,
	  "--key-file with a file from `xdp-server --new-key FILE`, or --insecure" },
	{ 0 },
};

static const char examples[] =
	"  xdp-server --new-key site.key\n"
	"  sudo xdp-server -i eth1 --listen :7462 --key-file site.key\n"
	"  sudo xdp-server -i eth1\n"
	"  sudo xdp-server -i eth1 --action count --port 40000-40015\n"
	"  sudo xdp-server -i eth1 --action verify --expect 100M --json\n"
	"  sudo xdp-server -i eth1 --action verify --profile qos.yaml\n"
	"  sudo xdp-server -i eth1 --action echo\n"
	"  sudo xdp-server -i eth1 --action reflect\n"
	"  sudo xdp-server -i eth1 --action forward --out eth2 --dst-mac 0200.0000.0002\n"
	"  sudo xdp-server -i eth1 --xskmap /sys/fs/bpf/my_sockets\n";

static int parse(struct settings *settings, int argc, char **argv, struct output *output)
{
	struct fastpkt_sink_options *sink = &settings->sink;
	struct fastpkt_port_options *port = &settings->port;
	/* clang-format off */
	const struct tool_option options[] = {
		{ "interface", 'i', OPTION_TEXT, &port->interface, "NAME",
		  .heading = "What to receive:",
		  .help = "receive on all queues of this interface (required)",
		  .instead_of_repeating = "start one server for each interface" },
		{ "port", 'p', OPTION_PORTS, &port->udp_ports, "N|A-B",
		  .help = "take the frames for these UDP ports (default: 40000);\n"
			  "all other traffic still reaches the host" },
		{ "filter", 0, OPTION_TEXT, &port->filter, "EXPRESSION",
		  .help = "take the frames that match this tcpdump filter, in\n"
			  "place of --port; they no longer reach the host",
		  .instead_of_repeating = "join them with 'or'" },
		{ "xskmap", 0, OPTION_TEXT, &port->xskmap, "PATH",
		  .help = "attach no XDP program, and get the frames from your\n"
			  "own program through its pinned XSKMAP" },
		{ "action", 0, OPTION_CHOICE, &sink->action, "receive|count|verify|echo|forward|reflect",
		  .heading = "What to do with the frames:",
		  .help = "receive: count them through AF_XDP (the default)\n"
			  "count: count and drop them in the XDP program\n"
			  "verify: check the frames of `xdp-client --verify`\n"
			  "echo: send them back to their source\n"
			  "forward: send them on through --out\n"
			  "reflect: echo them inside the XDP program",
		  .given = &settings->has_action, .once = true },
		{ "expect", 0, OPTION_COUNT, &sink->expect, "N",
		  .help = "with verify: the number of frames that will be sent,\n"
			  "so that loss at the very end is noticed",
		  .once = true,
		  .instead_of_repeating = "give the sum over all senders" },
		{ "profile", 0, OPTION_TEXT, &settings->profile, "FILE",
		  .help = "with verify: the client's profile, which gives the\n"
			  "name and the count of each stream" },
		{ "out", 0, OPTION_TEXT, &sink->output, "NAME",
		  .help = "with forward: the interface to send the frames on" },
		{ "dst-mac", 0, OPTION_MAC, &sink->destination_mac, "MAC",
		  .help = "with forward: the MAC address of the next hop",
		  .given = &settings->has_destination },
		{ "listen", 0, OPTION_TEXT, &settings->control.address, "HOST:PORT",
		  .heading = "Serving `xdp-client --server`:",
		  .help = "run the tests that clients ask for; :7462 listens\n"
			  "on every address of this host" },
		{ "key-file", 0, OPTION_TEXT, &settings->control.key_file, "FILE",
		  .help = "admit only clients that have this key, over TLS" },
		{ "insecure", 0, OPTION_FLAG, &settings->control.insecure,
		  .help = "admit anyone, over plain TCP" },
		{ "new-key", 0, OPTION_TEXT, &settings->new_key, "FILE",
		  .help = "write a new key to FILE, then exit" },
		{ "allow", 0, OPTION_PREFIXES, &settings->allowed, "PREFIX",
		  .help = "also send to these addresses, and not only to the\n"
			  "client's own; it may be repeated" },
		{ "max-rate", 0, OPTION_RATE, &settings->max_rate, "RATE",
		  .help = "send and echo at most this fast, such as 1Mpps,\n"
			  "1Gbit or 50% (default: the link's speed)",
		  .given = &settings->has_max_rate },
		{ "max-duration", 0, OPTION_DURATION, &settings->server.max_duration_ns, "TIME",
		  .help = "end each test after this long (default: 10m)",
		  .given = &settings->has_max_duration },
		{ "count", 'n', OPTION_COUNT, &sink->count, "N",
		  .heading = "When to stop:",
		  .help = "stop after N frames" },
		{ "duration", 't', OPTION_DURATION, &sink->duration_ns, "TIME",
		  .help = "stop after this long (default: run until Ctrl-C)" },
		{ "cpus", 0, OPTION_LIST, &settings->cpus, "LIST",
		  .heading = "Threads and tuning:",
		  .help = "pin the threads to these CPUs, such as 2-5,8\n"
			  "(default: CPUs near the NIC)" },
		{ "rx-ring", 0, OPTION_RX_RING, port, "N|TIME[@RATE]",
		  .help = "frames that each receive ring holds: a power of two\n"
			  "up to 1048576 (default: 4096), or enough for a time\n"
			  "at line rate or at RATE, as 50ms or 200ms@1Mpps" },
		PORT_OPTIONS(port, &settings->check),
	};
	/* clang-format on */
	const struct command command = {
		.name = "xdp-server",
		.usage = "-i INTERFACE [options]",
		.purpose =
			"Receives frames through AF_XDP, to count, verify, echo or forward them.",
		.examples = examples,
		.hints = hints,
		.options = options,
		.option_count = ARRAY_SIZE(options),
	};

	return options_parse(&command, argc, argv, output);
}

static void expect_streams(struct settings *settings, const struct fastpkt_profile *profile)
{
	settings->sink.expected_streams = settings->streams;
	settings->sink.expected_stream_count = fastpkt_profile_stream_count(profile);
	for (unsigned int i = 0; i < settings->sink.expected_stream_count; i++) {
		struct fastpkt_stream stream = { .struct_size = sizeof(stream) };

		fastpkt_profile_stream(profile, i, &stream);
		snprintf(settings->names[i], sizeof(settings->names[i]), "%s", stream.name);
		settings->streams[i].name = settings->names[i];
		/* A duration may end the stream before its count is reached. */
		settings->streams[i].count = stream.duration_ns ? 0 : stream.count;
	}
}

static int read_profile(struct settings *settings, const struct output *output)
{
	const struct fastpkt_profile_options options = { sizeof(options), .skip_files = 1 };
	struct fastpkt_profile *profile = NULL;
	struct fastpkt_error error;
	int result = fastpkt_profile_open(&options, &profile, &error);

	if (!result)
		result = fastpkt_profile_read(profile, settings->profile, &error);
	if (!result)
		expect_streams(settings, profile);
	fastpkt_profile_close(profile);
	return result ? output_failure(output, &error, NULL) : KEEP_GOING;
}

static const char *judge_listening(const struct settings *settings)
{
	const struct fastpkt_control_options *control = &settings->control;
	const struct fastpkt_sink_options *sink = &settings->sink;
	const struct fastpkt_port_options *port = &settings->port;
	bool has_limits =
		settings->allowed.count || settings->has_max_rate || settings->has_max_duration;

	if (settings->new_key)
		return control->address || control->key_file || port->interface ? "--new-key only makes the key: run it alone, then give --key-file"
										: NULL;
	if (!control->address)
		return control->key_file || control->insecure || has_limits
			       ? "--key-file, --insecure, --allow, --max-rate and --max-duration need --listen :7462"
			       : NULL;
	if (!control->key_file == !control->insecure)
		return "--listen needs either --key-file FILE, from --new-key FILE, or --insecure on both sides";
	if (port->udp_ports.first || port->filter || port->xskmap || settings->has_action ||
	    sink->expect || settings->profile || sink->output || settings->has_destination)
		return "with --listen each client says what is coming: give no --port, --filter, --xskmap, --action, --expect, --profile, --out or --dst-mac";
	if (sink->count || sink->duration_ns)
		return "with --listen the server runs until it is stopped: give no --count or --duration. --max-duration limits each test";
	if (settings->check)
		return "--check does not go with --listen: `xdp-client --server HOST --check` shows the findings of both ends";
	if (settings->has_max_duration && !settings->server.max_duration_ns)
		return "--max-duration '0': every test needs a limit: give a time, such as 24h";
	if (settings->has_max_rate && settings->max_rate.value == 0)
		return "--max-rate '0' would be no limit: give a rate, or leave the option out";
	return NULL;
}

/* Returns the first option given that needs a socket or a thread, or NULL. */
static const char *option_for_sockets(const struct settings *settings)
{
	const struct fastpkt_port_options *port = &settings->port;

	if (port->rx_ring_size || port->rx_ring_ns)
		return "--rx-ring";
	if (port->mode)
		return "--mode";
	if (port->busy_poll)
		return "--busy-poll";
	if (port->xskmap)
		return "--xskmap";
	return settings->cpus.count ? "--cpus" : NULL;
}

static void complete_server(struct settings *settings)
{
	struct fastpkt_server_options *server = &settings->server;

	server->cpus = settings->cpus.list;
	server->cpu_count = settings->cpus.count;
	server->allowed = settings->allowed.list;
	server->allowed_count = settings->allowed.count;
	server->max_rate = settings->max_rate.value;
	server->max_rate_unit = settings->max_rate.unit;
}

int settings_read(struct settings *settings, int argc, char **argv, struct output *output)
{
	const char *problem;
	bool forwards;
	int status;

	*settings = (struct settings){
		.sink = { sizeof(settings->sink), &settings->port, .cpus = settings->cpus.list },
		.port = { .struct_size = sizeof(settings->port),
			  .notifier = output_notifier(output) },
		.server = { sizeof(settings->server), &settings->control, .port = &settings->port },
		.control.struct_size = sizeof(settings->control),
	};
	status = parse(settings, argc, argv, output);
	if (status != KEEP_GOING)
		return status;
	problem = judge_listening(settings);
	if (problem)
		return output_error(output, STATUS_USAGE, "%s", problem);
	complete_server(settings);
	if (!settings->port.interface && !settings->new_key)
		return output_error(output, STATUS_USAGE,
				    "name the interface with -i: `ip -br link` lists them");
	if (settings->sink.expect && settings->sink.action != FASTPKT_ACTION_VERIFY)
		return output_error(output, STATUS_USAGE, "--expect needs --action verify");
	if (settings->profile && settings->sink.action != FASTPKT_ACTION_VERIFY)
		return output_error(output, STATUS_USAGE, "--profile needs --action verify");
	if (settings->sink.action == FASTPKT_ACTION_REFLECT && option_for_sockets(settings))
		return output_error(
			output, STATUS_USAGE,
			"reflecting happens in the XDP program, with no socket or thread: "
			"leave out %s",
			option_for_sockets(settings));
	forwards = settings->sink.action == FASTPKT_ACTION_FORWARD;
	if (forwards && (!settings->sink.output || !settings->has_destination))
		return output_error(
			output, STATUS_USAGE,
			"--action forward needs --out INTERFACE and --dst-mac MAC: `ip neigh` lists the next hops");
	if (!forwards && (settings->sink.output || settings->has_destination))
		return output_error(output, STATUS_USAGE,
				    "--out and --dst-mac need --action forward");
	settings->sink.cpu_count = settings->cpus.count;
	return settings->profile ? read_profile(settings, output) : KEEP_GOING;
}
