/* SPDX-License-Identifier: MIT */
#include "client.h"

#define DEFAULT_DURATION_NS 10000000000ULL
#define MAX_VLAN_ID 4094

/* Options that the library takes in another form. */
struct typed {
	const char *destination;
	struct rate rate;
	bool has_size, has_payload, has_duration, routed, verify;
};

static const char examples[] =
	"  sudo xdp-client 198.19.0.2\n"
	"  sudo xdp-client --rate 80% --size 1518 --duration 1m 198.19.0.2\n"
	"  sudo xdp-client --verify --count 100M --rate 2Mpps 2001:2:0:1::2\n"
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
		{ "routed", 0, OPTION_SWITCH, &typed->routed,
		  .help = "allow a DEST beyond the gateway" },
		{ "vlan", 0, OPTION_NUMBER, &flow->vlan, "ID",
		  .help = "add an 802.1Q tag", .max = MAX_VLAN_ID },
		{ "proto", 0, OPTION_CHOICE, &flow->protocol, "udp|icmp",
		  .help = "UDP, or ICMP echo requests (udp)" },
		{ "size", 's', OPTION_BYTES, &flow->frame_size, "N",
		  .help = "frame size with FCS (64, or the smallest that fits)",
		  .given = &typed->has_size },
		{ "payload", 0, OPTION_BYTES, &flow->payload_len, "N",
		  .help = "payload size, instead of --size", .given = &typed->has_payload },
		{ "rate", 'r', OPTION_RATE, &typed->rate, "RATE",
		  .help = "500k, 1.5Mpps, 10Gbit or 80%, in all (unlimited)" },
		{ "count", 'n', OPTION_COUNT, &sender->count, "N",
		  .help = "offer exactly N frames" },
		{ "duration", 't', OPTION_DURATION, &sender->duration_ns, "TIME",
		  .help = "0 is until stopped (10s without --count)",
		  .given = &typed->has_duration },
		{ "verify", 0, OPTION_SWITCH, &typed->verify,
		  .help = "stamp frames for xdp-server --action verify" },
		{ "queues", 'q', OPTION_NUMBER, &port->queues, "N",
		  .help = "queues, a thread each (as many as queues and CPUs)",
		  .max = FASTPKT_MAX_QUEUES },
		{ "cpus", 0, OPTION_CPUS, &settings->cpus, "LIST",
		  .help = "CPUs for the threads, as 2-5,8 (those allowed)" },
		{ "batch", 0, OPTION_NUMBER, &sender->batch, "N",
		  .help = "the most frames in a burst (128)", .max = FASTPKT_MAX_BATCH },
		{ "mode", 0, OPTION_CHOICE, &port->mode, MODE_CHOICES,
		  .help = "zero-copy fails rather than fall back (auto)" },
	};
	/* clang-format on */
	const struct command command = {
		.name = "xdp-client",
		.usage = "[options] DEST",
		.purpose = "Sends frames through AF_XDP to DEST, an IP address or a host name.",
		.examples = examples,
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.operand_name = "DEST",
		.operand = &typed->destination,
	};

	return options_parse(&command, argc, argv, output);
}

int settings_read(struct settings *settings, int argc, char **argv, struct output *output)
{
	static const uint8_t zeros[FASTPKT_MAX_FRAME_SIZE];
	struct fastpkt_sender_options *sender = &settings->sender;
	struct fastpkt_flow *flow = &settings->flow;
	struct typed typed = { 0 };
	struct fastpkt_error error;
	int status;

	*settings = (struct settings){
		.sender = { sizeof(*sender), flow, &settings->port, .cpus = settings->cpus.list },
		.port.struct_size = sizeof(settings->port),
		.flow.struct_size = sizeof(*flow),
	};
	status = parse(settings, &typed, argc, argv, output);
	if (status != KEEP_GOING)
		return status;
	if (typed.has_size && typed.has_payload)
		return output_error(output, STATUS_USAGE,
				    "--size and --payload both set the size: give one of them");
	if (typed.has_size && !flow->frame_size)
		return output_error(output, STATUS_USAGE,
				    "--size '0': the smallest frame size is %d",
				    FASTPKT_MIN_FRAME_SIZE);
	if (fastpkt_address_resolve(typed.destination, flow->sources.address.version,
				    &flow->destination, &error))
		return output_failure(output, &error, NULL);

	flow->payload = typed.has_payload ? zeros : NULL;
	sender->cpu_count = settings->cpus.count;
	sender->rate = typed.rate.value;
	sender->rate_unit = typed.rate.unit;
	sender->verify = typed.verify;
	sender->allow_gateway = typed.routed;
	if (!typed.has_duration && !sender->count)
		sender->duration_ns = DEFAULT_DURATION_NS;
	return KEEP_GOING;
}
