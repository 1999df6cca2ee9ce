/* SPDX-License-Identifier: MIT */
/* What xdp-client says before and after its run. */
#include "client.h"

#include <errno.h>
#include <string.h>

/* Methods that leave the Ethernet header to the kernel take only those from the third on. */
static const struct hint hints[] = {
	{ -EHOSTUNREACH, "--dst-mac" },
	{ -EADDRINUSE, "--interface and --dst-mac" },
	{ -EREMOTE, "--routed, or --gateway ADDR" },
	{ -ENETUNREACH, "--interface" },
	{ -EOPNOTSUPP, "--mode copy" },
	{ 0 },
};

/* One address of a NAT has about twice this many ports, for all the hosts behind it. */
#define FLOWS_THAT_FILL_A_NAT 32768

struct result {
	const struct settings *settings;
	struct port_facts facts;
	struct fastpkt_sender_stats stats;
	struct stream_report streams;
	struct diagnosis diagnosis;
	double pps;
	double bps;
};

double line_rate_percent(const struct port_facts *facts, double bps)
{
	return 100 * bps / (double)facts->nic.speed_bps;
}

json_t *line_rate_json(const struct port_facts *facts, double bps)
{
	return facts->nic.speed_bps ? json_real(line_rate_percent(facts, bps)) : json_null();
}

struct fastpkt_sender_stats stats_of(struct fastpkt_sender *sender, unsigned int index)
{
	struct fastpkt_sender_stats stats = { .struct_size = sizeof(stats) };

	fastpkt_sender_stats(sender, index, &stats);
	return stats;
}

int report_failure(const struct output *output, const struct settings *settings,
		   const struct fastpkt_error *error)
{
	uint32_t method = settings->traffic.sender.method;
	bool sends_whole_frames =
		method < FASTPKT_METHOD_RAW || method == FASTPKT_METHOD_PACKET_GSO;

	return output_failure(output, error, sends_whole_frames ? hints : hints + 2);
}

static int read_stream(void *sender, unsigned int index, struct fastpkt_stream_stats *stats)
{
	return fastpkt_sender_stream_stats(sender, index, stats);
}

void describe_frames(const struct fastpkt_stream *stream, double mean_size, char *text, size_t room)
{
	const struct fastpkt_range *sizes = stream->sizes.ranges;

	if (stream->size_mix)
		snprintf(text, room, "IMIX frames (mean %.1f bytes)", mean_size);
	else if (stream->sizes.count > 1)
		snprintf(text, room, "mixed frames (mean %.1f bytes)", mean_size);
	else if (stream->sizes.count && sizes->last > sizes->first)
		snprintf(text, room, "frames of %u-%u bytes", (uint32_t)sizes->first,
			 (uint32_t)sizes->last);
	else
		snprintf(text, room, "%.0f-byte frames", mean_size);
}

static void print_plan(const struct settings *settings, const struct fastpkt_sender_stats *stats,
		       const char *address, const char *mac)
{
	const char *verb = settings->check ? "would send" : "sending";
	struct text rate = stats->target_pps > 0 ? text_scaled(stats->target_pps, "pps")
						 : (struct text){ "unlimited" };
	char frames[64];

	describe_frames(settings->traffic.streams, stats->mean_frame_size, frames, sizeof(frames));
	if (settings->traffic.sender.method != FASTPKT_METHOD_AF_XDP)
		output_row("method", "%s", fastpkt_method_name(settings->traffic.sender.method));
	if (settings->traffic.replay.path && !settings->has_destination)
		output_row(verb, "%s, with its own addresses",
			   text_safe(settings->traffic.replay.path).chars);
	else if (settings->traffic.replay.path)
		output_row(verb, "%s to %s (%s)", text_safe(settings->traffic.replay.path).chars,
			   address, mac);
	else if (settings->search)
		output_row("searching", "for the highest rate to %s (%s) and back", address, mac);
	else if (settings->traffic.stream_count > 1)
		output_row(verb, "%s streams, %s", text_count(settings->traffic.stream_count).chars,
			   rate.chars);
	else if (settings->has_destination)
		output_row(verb, "%s to %s (%s), %s%s", frames, address, mac, rate.chars,
			   settings->traffic.streams->ramp_rate > 0 ? " at the top of the ramp"
								    : "");
}

static void print_flows(const struct settings *settings, uint64_t flows)
{
	if (!flows || !settings->has_destination)
		return;
	output_row("flows", "%s%s", text_count(flows).chars,
		   flows > 1 && settings->traffic.sender.method == FASTPKT_METHOD_PACKET_GSO
			   ? "; the frames of one call, up to 64, share a flow"
			   : "");
	if (flows >= FLOWS_THAT_FILL_A_NAT)
		output_row(
			"",
			"a NAT or a stateful firewall on the path may run out of ports or entries:\n%12s"
			"a longer --src prefix, such as 198.18.0.0/24, makes fewer flows",
			"");
}

/* These methods hand their frames to the driver behind the point where captures see them. */
static void warn_of_unseen_replay(const struct output *output, const struct settings *settings,
				  const struct port_facts *facts)
{
	uint32_t method = settings->traffic.sender.method;

	if (settings->traffic.replay.path &&
	    (method == FASTPKT_METHOD_AF_XDP || method == FASTPKT_METHOD_AF_PACKET ||
	     method == FASTPKT_METHOD_PACKET_RING))
		fprintf(stderr,
			"%s: tcpdump and other captures on %s do not see these frames: capture at the other end, or use --method pcap\n",
			output->tool, text_safe(facts->nic.name).chars);
}

/* What a sender knows before its start. */
struct plan {
	struct fastpkt_sender_stats stats;
	struct port_facts facts;
	struct stream_report streams;
	char address[FASTPKT_ADDRESS_TEXT_SIZE];
	char mac[FASTPKT_MAC_TEXT_SIZE];
};

static void read_plan(struct plan *plan, struct fastpkt_sender *sender,
		      const struct settings *settings)
{
	struct fastpkt_route route = { .struct_size = sizeof(route) };

	plan->stats = stats_of(sender, FASTPKT_ALL_QUEUES);
	plan->facts = sender_facts_of(sender);
	fastpkt_sender_route(sender, &route);
	stream_report_fill(&plan->streams, sender, read_stream);
	plan->address[0] = '\0';
	if (settings->has_destination)
		fastpkt_address_format(plan->streams.count
					       ? &plan->streams.streams[0].destination
					       : &settings->traffic.streams->destination,
				       plan->address);
	fastpkt_mac_format(&route.destination_mac, plan->mac);
}

json_t *sender_ready_json(struct fastpkt_sender *sender, const struct settings *settings)
{
	const struct fastpkt_sender_stats *stats;
	struct plan plan;
	json_t *ready;

	read_plan(&plan, sender, settings);
	stats = &plan.stats;
	ready = port_ready_json(&plan.facts);
	json_object_update_new(
		ready,
		json_pack("{ss? ss? so so si so}", "destination",
			  settings->has_destination ? plan.address : NULL, "dst_mac",
			  settings->has_destination ? plan.mac : NULL, "size",
			  settings->traffic.replay.path ? json_null()
							: json_size(stats->mean_frame_size),
			  "target_pps", json_real_if(stats->target_pps > 0, stats->target_pps),
			  "tx_budget", plan.facts.port.tx_budget, "flows",
			  json_count_if(stats->flows, stats->flows)));
	json_object_set_new(ready, "by_stream",
			    stream_plan_json(&plan.streams, &settings->traffic));
	return ready;
}

void report_ready(const struct output *output, struct fastpkt_sender *sender,
		  const struct settings *settings)
{
	struct plan plan;

	read_plan(&plan, sender, settings);
	warn_of_unseen_replay(output, settings, &plan.facts);
	traffic_warn_of_rate(&settings->traffic, plan.facts.nic.speed_bps,
			     plan.stats.mean_frame_size, output);
	record_line(settings, output, "ready", sender_ready_json(sender, settings));
	/* A report says whether its figures are those of a NIC. */
	json_object_update_new(json_object_get(settings->record, "ready"),
			       json_pack("{sb si}", "physical", plan.facts.nic.physical, "mtu",
					 plan.facts.nic.mtu));
	if (output->json)
		return;
	port_print(&plan.facts);
	print_plan(settings, &plan.stats, plan.address, plan.mac);
	print_flows(settings, plan.stats.flows);
	if (settings->traffic.profile_path && settings->has_destination)
		stream_plan_print(&plan.streams, &settings->traffic);
}

static json_t *summary_json(struct fastpkt_sender *sender, const struct result *result)
{
	const struct fastpkt_sender_stats *stats = &result->stats;
	json_t *summary = json_pack("{ss}", "type", "summary"), *queues = json_array();
	json_t *by_stream = stream_counts_json(&result->streams);

	for (uint32_t i = 0; i < result->facts.port.queues; i++) {
		struct fastpkt_sender_stats queue = stats_of(sender, i);

		json_array_append_new(queues, json_pack("{si si so so}", "queue", i, "cpu",
							queue.cpu, "sent", json_count(queue.sent),
							"dropped", json_count(queue.dropped)));
	}
	json_object_set_new(summary, "offered", json_count(stats->offered));
	json_object_set_new(summary, "sent", json_count(stats->sent));
	json_object_set_new(summary, "dropped", json_count(stats->dropped));
	json_object_set_new(summary, "drops",
			    json_pack("{so so}", "kernel", json_count(stats->drop_kernel),
				      "tx_ring", json_count(stats->drop_tx_ring)));
	json_object_set_new(summary, "bytes", json_count(stats->bytes));
	json_object_set_new(summary, "size", json_size(stats->mean_frame_size));
	json_object_set_new(summary, "seconds", json_real(seconds(stats->elapsed_ns)));
	json_object_set_new(summary, "pps", json_real(result->pps));
	json_object_set_new(summary, "wire_bps", json_real(result->bps));
	json_object_set_new(summary, "line_rate_percent",
			    line_rate_json(&result->facts, result->bps));
	json_object_set_new(
		summary, "method",
		json_string(fastpkt_method_name(result->settings->traffic.sender.method)));
	json_object_set_new(summary, "mode", json_string(port_mode_name(&result->facts)));
	json_object_set_new(summary, "queues", queues);
	json_object_set_new(summary, "by_stream", by_stream);
	if (result->settings->traffic.sender.latency && !has_both_ends(result->settings)) {
		latency_add_json(sender, summary);
		latency_add_stream_json(sender, by_stream);
	}
	if (result->settings->traffic.replay.path)
		replay_add_json(&result->settings->traffic.replay, summary);
	diagnosis_add_json(&result->diagnosis, summary);
	return summary;
}

static void print_text(const struct output *output, struct fastpkt_sender *sender,
		       const struct result *result)
{
	const struct fastpkt_sender_stats *stats = &result->stats;
	const struct fastpkt_nic_info *nic = &result->facts.nic;
	const struct stream_columns columns = latency_columns(sender);

	putchar('\n');
	output_row("offered", "%s frame%s in %.3f s", text_count(stats->offered).chars,
		   stats->offered == 1 ? "" : "s", seconds(stats->elapsed_ns));
	output_row("sent", "%s", text_count(stats->sent).chars);
	output_row("dropped", "%s", text_count(stats->dropped).chars);
	if (stats->drop_kernel)
		output_row(
			"  kernel",
			"%s refused or lost by the kernel: a queue was full, or there was no link",
			text_count(stats->drop_kernel).chars);
	if (stats->drop_tx_ring)
		output_row("  tx_ring", "%s still waiting when the run ended",
			   text_count(stats->drop_tx_ring).chars);
	output_row("rate", "%s, %s on the wire", text_scaled(result->pps, "pps").chars,
		   text_scaled(result->bps, "bit/s").chars);
	if (nic->speed_bps)
		output_row("line rate", "%.1f%% of %s%s",
			   line_rate_percent(&result->facts, result->bps),
			   text_scaled((double)nic->speed_bps, "bit/s").chars,
			   strcmp(nic->driver, "veth") ? "" : " (nominal: veth has no wire)");
	for (uint32_t i = 0; i < result->facts.port.queues; i++) {
		struct fastpkt_sender_stats queue = stats_of(sender, i);

		output_row(i ? "" : "queues", "%u on CPU %d: %s", i, queue.cpu,
			   text_count(queue.sent).chars);
	}
	if (result->settings->traffic.sender.latency)
		latency_print(output, sender);
	if (result->settings->traffic.replay.path)
		replay_print(&result->settings->traffic.replay);
	diagnosis_print(&result->diagnosis);
	if (result->streams.count > 1)
		stream_counts_print(&result->streams,
				    result->settings->traffic.sender.latency ? &columns : NULL);
}

void report_check(const struct output *output, struct fastpkt_sender *sender)
{
	struct diagnosis diagnosis;

	diagnosis_of_sender(&diagnosis, sender);
	diagnosis_report_check(&diagnosis, output);
}

static void gather(struct result *result, struct fastpkt_sender *sender,
		   const struct settings *settings)
{
	result->settings = settings;
	result->facts = sender_facts_of(sender);
	result->stats = stats_of(sender, FASTPKT_ALL_QUEUES);
	diagnosis_of_sender(&result->diagnosis, sender);
	stream_report_fill(&result->streams, sender, read_stream);
	result->pps = per_second(result->stats.sent, result->stats.elapsed_ns);
	result->bps = fastpkt_wire_bps(result->pps, result->stats.mean_frame_size);
}

json_t *sender_summary_json(struct fastpkt_sender *sender, const struct settings *settings)
{
	struct result result;

	gather(&result, sender, settings);
	return summary_json(sender, &result);
}

void sender_print_summary(const struct output *output, struct fastpkt_sender *sender,
			  const struct settings *settings)
{
	struct result result;

	gather(&result, sender, settings);
	print_text(output, sender, &result);
}
