/* SPDX-License-Identifier: MIT */
/* What xdp-server says before, during and after its run. */
#include "server.h"

/* Where frames are dropped: before they are received, then on the way out, then by echo alone. */
#define RECEIVE_PLACES 5
#define KERNEL_PLACE 6
#define FORWARD_PLACES 8
#define PLACES 11
#define FAULTS 4

struct place {
	const char *name;
	uint64_t count;
	const char *meaning;
};

struct result {
	struct fastpkt_sink_stats stats;
	struct place drops[PLACES];
	size_t places; /* those that the action has */
	uint64_t dropped;
	struct tally faults[FAULTS];
	double pps;
	double bps;
};

static const char *const action_names[] = { "receive", "count",	  "verify",
					    "echo",    "forward", "reflect" };

static bool verifies(const struct server *server)
{
	return server->settings.sink.action == FASTPKT_ACTION_VERIFY;
}

static bool answers(const struct server *server)
{
	uint32_t action = server->settings.sink.action;

	return action == FASTPKT_ACTION_ECHO || action == FASTPKT_ACTION_REFLECT;
}

static bool sends(const struct server *server)
{
	return server->settings.sink.action >= FASTPKT_ACTION_ECHO;
}

static size_t places_of(const struct server *server)
{
	if (answers(server))
		return PLACES;
	return sends(server) ? FORWARD_PLACES : RECEIVE_PLACES;
}

static struct fastpkt_sink_stats stats_of(const struct server *server, unsigned int index)
{
	struct fastpkt_sink_stats stats = { .struct_size = sizeof(stats) };

	fastpkt_sink_stats(server->sink, index, &stats);
	return stats;
}

static struct result gather(const struct server *server)
{
	struct fastpkt_sink_stats stats = stats_of(server, FASTPKT_ALL_QUEUES);
	struct fastpkt_port_stats port = { .struct_size = sizeof(port) };
	struct result result;

	fastpkt_port_stats(fastpkt_sink_port(server->sink), FASTPKT_ALL_QUEUES, &port);
	result = (struct result){
		.stats = stats,
		.drops = {
			{ "nic", port.rx_drop_nic, "by the interface itself, of any traffic" },
			{ "fill_ring", port.rx_drop_fill_ring, "no free buffer" },
			{ "rx_ring", port.rx_drop_rx_ring,
			  "a thread fell behind" },
			{ "oversize", port.rx_drop_oversize, "too long for a buffer" },
			{ "no_socket", port.rx_no_socket,
			  "came on a queue that was added since the start" },
			{ "tx_ring", stats.drop_tx_ring, "the output was too slow, stalled or down" },
			{ "kernel", stats.drop_kernel, "the output was full or had no carrier, or a veth peer's MTU is too small" },
			{ "mtu", stats.drop_mtu, "too long for the output" },
			{ "not_udp", stats.drop_not_udp, "only whole UDP datagrams and stamped frames are answered" },
			{ "not_unicast", stats.drop_not_unicast, "to or from a broadcast or multicast address" },
			{ "expired", stats.drop_expired, "no hop left: is the other end an echo too?" },
		},
		.places = places_of(server),
		.faults = {
			{ "lost", stats.lost },
			{ "reordered", stats.reordered },
			{ "duplicated", stats.duplicated },
			{ "corrupt", stats.corrupt },
		},
		.pps = stats.pps,
		.bps = wire_bps(stats.pps, stats.received, stats.bytes),
	};
	if (server->settings.sink.action == FASTPKT_ACTION_REFLECT)
		result.drops[KERNEL_PLACE].meaning = "the driver did not send the answer";
	for (size_t i = 0; i < result.places; i++)
		result.dropped += result.drops[i].count;
	return result;
}

static json_t *ready_json(const struct server *server)
{
	json_t *ready = port_add_rings_json(port_ready_json(&server->facts), &server->facts), *out;
	char mac[FASTPKT_MAC_TEXT_SIZE];

	if (!server->settings.sink.output)
		return ready;
	out = port_ready_json(&server->output_facts);
	json_object_del(out, "type");
	json_object_set_new(
		out, "dst_mac",
		json_string(fastpkt_mac_format(&server->settings.sink.destination_mac, mac)));
	json_object_set_new(ready, "out", out);
	return ready;
}

static void print_ports(const struct server *server)
{
	const struct port_facts *out = &server->output_facts;
	char mac[FASTPKT_MAC_TEXT_SIZE];

	port_print(&server->facts);
	if (!server->settings.sink.output)
		return;
	output_row("output", "%s (%s), %u queue%s, %s mode, MTU %u, to %s",
		   text_safe(out->nic.name).chars, text_safe(out->nic.driver).chars,
		   out->port.queues, out->port.queues == 1 ? "" : "s", port_mode_name(out),
		   out->nic.mtu, fastpkt_mac_format(&server->settings.sink.destination_mac, mac));
	if (out->port.queues < server->facts.port.queues)
		output_row("", "as few threads serve the input: `ethtool -L %s` may add queues",
			   text_safe(out->nic.name).chars);
}

void report_ready(const struct server *server)
{
	const char *action = action_names[server->settings.sink.action];
	struct fastpkt_udp_ports ports = server->settings.port.udp_ports;
	const char *more =
		verifies(server) || answers(server) ? ", and stamped frames of any kind" : "";
	json_t *ready;

	if (server->output.json) {
		ready = ready_json(server);
		json_object_set_new(ready, "action", json_string(action));
		output_json(ready);
		return;
	}
	print_ports(server);
	if (server->settings.port.xskmap)
		output_row("ready", "to %s what the XSKMAP's program redirects", action);
	else if (server->settings.port.filter)
		output_row("ready", "to %s what the filter matches", action);
	else if (ports.first != ports.last)
		output_row("ready", "to %s UDP ports %u-%u%s", action, ports.first, ports.last,
			   more);
	else
		output_row("ready", "to %s UDP port %u%s", action,
			   ports.first ? ports.first : FASTPKT_DEFAULT_UDP_PORT, more);
}

void report_sample(void *self, struct sample *sample)
{
	const struct server *server = self;
	struct result result = gather(server);

	sample->elapsed_ns = result.stats.elapsed_ns;
	if (sends(server))
		sample->tallies[sample->good_tallies++] =
			(struct tally){ "sent", result.stats.sent };
	sample->tallies[sample->good_tallies] = (struct tally){ "dropped", result.dropped };
	for (size_t i = 0; i < FAULTS && verifies(server); i++)
		sample->tallies[1 + i] = result.faults[i];
	for (uint32_t i = 0; i < server->facts.port.queues; i++) {
		struct fastpkt_sink_stats queue = stats_of(server, i);

		sample_add_queue(sample, i, queue.received, queue.bytes);
	}
}

static double share_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100 * (double)part / (double)whole : 0;
}

static void add_verdict(json_t *summary, const struct server *server, const struct result *result)
{
	const struct fastpkt_sink_stats *stats = &result->stats;

	for (size_t i = 0; i < FAULTS; i++)
		json_object_set_new(summary, result->faults[i].name,
				    json_count(result->faults[i].count));
	json_object_set_new(summary, "unexplained", json_count(stats->unexplained));
	json_object_set_new(summary, "lost_at_start", json_count(stats->lost_at_start));
	json_object_set_new(summary, "unstamped", json_count(stats->unstamped));
	json_object_set_new(summary, "beyond_window", json_count(stats->beyond_window));
	json_object_set_new(summary, "streams", json_count(stats->streams));
	json_object_set_new(summary, "tail_checked", json_boolean(stats->tail_checked));
	json_object_set_new(summary, "passed", json_boolean(stats->passed));
	streams_add_json(summary, server->sink, stats);
}

/* What the output's NIC and link did, unless that is the input's too. */
static bool diagnose_output(struct diagnosis *diagnosis, const struct server *server)
{
	struct fastpkt_port *port = fastpkt_sink_output_port(server->sink);

	if (!port || port == fastpkt_sink_port(server->sink))
		return false;
	diagnosis_of_port(diagnosis, port);
	return true;
}

static void add_output(json_t *summary, const struct server *server)
{
	struct diagnosis diagnosis;
	json_t *out;

	if (!diagnose_output(&diagnosis, server))
		return;
	out = json_object();
	diagnosis_add_json(&diagnosis, out);
	json_object_del(out, "findings");
	json_object_set_new(summary, "out", out);
}

static void print_output(const struct server *server)
{
	struct diagnosis diagnosis;

	if (!diagnose_output(&diagnosis, server) ||
	    (!diagnosis.counter_count && !diagnosis.link_gaps))
		return;
	output_row("output", "on %s:", text_safe(server->output_facts.nic.name).chars);
	diagnosis_print(&diagnosis);
}

static void print_json(const struct server *server, const struct result *result,
		       const struct diagnosis *diagnosis)
{
	const struct fastpkt_sink_stats *stats = &result->stats;
	json_t *summary = json_pack("{ss}", "type", "summary");
	json_t *queues = json_array(), *drops = json_object();

	for (uint32_t i = 0; i < server->facts.port.queues; i++) {
		struct fastpkt_sink_stats queue = stats_of(server, i);

		json_array_append_new(
			queues, json_pack("{si so so sf}", "queue", i, "cpu",
					  queue.cpu < 0 ? json_null() : json_integer(queue.cpu),
					  "received", json_count(queue.received), "percent",
					  share_percent(queue.received, stats->received)));
	}
	for (size_t i = 0; i < result->places; i++)
		json_object_set_new(drops, result->drops[i].name,
				    json_count(result->drops[i].count));
	json_object_set_new(summary, "received", json_count(stats->received));
	if (sends(server))
		json_object_set_new(summary, "sent", json_count(stats->sent));
	if (server->settings.sink.action == FASTPKT_ACTION_REFLECT)
		json_object_set_new(summary, "sent_confirmed", json_boolean(stats->sent_confirmed));
	json_object_set_new(summary, "bytes", json_count(stats->bytes));
	json_object_set_new(summary, "surplus", json_count(stats->surplus));
	json_object_set_new(summary, "seconds", json_real(seconds(stats->active_ns)));
	json_object_set_new(summary, "elapsed", json_real(seconds(stats->elapsed_ns)));
	json_object_set_new(summary, "pps", json_real(result->pps));
	json_object_set_new(summary, "wire_bps", json_real(result->bps));
	json_object_set_new(summary, "rate_measured", json_boolean(result->pps > 0));
	json_object_set_new(summary, "mode", json_string(port_mode_name(&server->facts)));
	json_object_set_new(summary, "drops", drops);
	json_object_set_new(summary, "queues", queues);
	if (verifies(server))
		add_verdict(summary, server, result);
	diagnosis_add_json(diagnosis, summary);
	add_output(summary, server);
	output_json(summary);
}

static void print_detail(const char *label, uint64_t count, const char *meaning)
{
	if (count)
		output_row(label, "%s %s", text_count(count).chars, meaning);
}

static void print_loss(const struct server *server, const struct fastpkt_sink_stats *stats)
{
	if (stats->tail_checked)
		output_row("lost", "%s", text_count(stats->lost).chars);
	else if (!stats->streams && !stats->lost)
		output_row("lost", "unknown, because no stamped frame came");
	else
		output_row("lost",
			   "%s before the last frame seen; loss at the tail was not checked",
			   text_count(stats->lost).chars);
	if (!stats->tail_checked)
		output_row(
			"",
			server->settings.sink.expect
				? "more frames were sent than --expect says: give the sum of the clients' --count"
				: "a path that dies leaves no gap: give --expect the client's --count");
	print_detail("", stats->unexplained,
		     "that no counter here explains: dropped by the sender or on the way");
	print_detail("", stats->lost_at_start,
		     "before the first frame seen: was the server started after the client?");
}

static void print_verdict(const struct server *server, const struct fastpkt_sink_stats *stats)
{
	output_row("sequences", "%s", text_count(stats->streams).chars);
	print_loss(server, stats);
	output_row("reordered", "%s", text_count(stats->reordered).chars);
	output_row("duplicated", "%s", text_count(stats->duplicated).chars);
	print_detail("", stats->beyond_window, "came too late to tell whether they were");
	output_row("corrupt", "%s", text_count(stats->corrupt).chars);
	print_detail("", stats->unstamped, "with no stamp: does the client have --verify?");
	streams_print(server->sink, stats, server->settings.sink.expected_stream_count);
}

static void print_text(const struct server *server, const struct result *result,
		       const struct diagnosis *diagnosis)
{
	const struct fastpkt_sink_stats *stats = &result->stats;

	putchar('\n');
	if (result->pps > 0)
		output_row("received", "%s frames, %s bytes, in %.3f s",
			   text_count(stats->received).chars, text_count(stats->bytes).chars,
			   seconds(stats->active_ns));
	else
		output_row("received", "%s frames, %s bytes", text_count(stats->received).chars,
			   text_count(stats->bytes).chars);
	print_detail("", stats->surplus, "more came after the count or the duration was reached");
	if (sends(server) && stats->sent_confirmed)
		output_row("sent", "%s frames", text_count(stats->sent).chars);
	else if (sends(server))
		output_row("sent",
			   "unknown, and at most %s: the kernel did not report on every answer",
			   text_count(stats->sent).chars);
	output_row("dropped", "%s", text_count(result->dropped).chars);
	for (size_t i = 0; i < result->places; i++)
		if (result->drops[i].count)
			output_row("", "%s at %s: %s", text_count(result->drops[i].count).chars,
				   result->drops[i].name, result->drops[i].meaning);
	if (result->pps > 0)
		output_row("rate", "%s, %s on the wire", text_scaled(result->pps, "pps").chars,
			   text_scaled(result->bps, "bit/s").chars);
	else
		output_row(
			"rate",
			"unknown: it needs frames that arrive over at least 1 ms, and a server that is not held up when the last of them come");
	for (uint32_t i = 0; i < server->facts.port.queues; i++) {
		struct fastpkt_sink_stats queue = stats_of(server, i);
		char cpu[32] = "";

		if (queue.cpu >= 0)
			snprintf(cpu, sizeof(cpu), " on CPU %d", queue.cpu);
		output_row(i ? "" : "queues", "%u%s: %s (%.1f%%)", i, cpu,
			   text_count(queue.received).chars,
			   share_percent(queue.received, stats->received));
	}
	if (verifies(server))
		print_verdict(server, stats);
	diagnosis_print(diagnosis);
	print_output(server);
}

static void diagnose(struct diagnosis *diagnosis, const struct server *server)
{
	diagnosis_of_port(diagnosis, fastpkt_sink_port(server->sink));
	diagnosis->finding_count = fastpkt_sink_findings(server->sink, diagnosis->findings);
}

void report_check(const struct server *server)
{
	struct diagnosis diagnosis;

	diagnose(&diagnosis, server);
	if (server->output.json)
		output_json(ready_json(server));
	else
		print_ports(server);
	diagnosis_report_check(&diagnosis, &server->output);
}

bool report_summary(const struct server *server)
{
	struct result result = gather(server);
	struct diagnosis diagnosis;

	diagnose(&diagnosis, server);
	if (verifies(server) && !result.stats.received && !result.stats.surplus)
		fprintf(stderr,
			"%s: verification failed, because no frame came: check the path, and that the client sends to this interface and port\n",
			server->output.tool);
	if (server->output.json)
		print_json(server, &result, &diagnosis);
	else
		print_text(server, &result, &diagnosis);
	return !verifies(server) || result.stats.passed;
}
