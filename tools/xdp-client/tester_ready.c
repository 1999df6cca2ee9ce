/* SPDX-License-Identifier: MIT */
/* What xdp-client says before a test between two ends. */
#include "path.h"

#include <string.h>

/* Such as "UDP/IPv4, TCP/IPv6 in VXLAN". Each kind of packet stands once. */
static json_t *protocols_json(const struct traffic *traffic, unsigned int default_version)
{
	static const char *const protocols[] = { "UDP", "ICMP", "TCP" };
	static const char *const encaps[] = { "",	 " in VXLAN", " in Geneve", " in GTP-U",
					      " in GRE", " in IP",    " in MPLS" };
	char all[1024] = "";

	for (unsigned int i = 0; i < traffic->stream_count; i++) {
		const struct fastpkt_stream *stream = &traffic->streams[i];
		const struct fastpkt_address_set *set =
			stream->destinations.count ? &stream->destinations : &stream->sources;
		size_t used = strlen(all);
		char kind[32] = "a template, ";

		if (!stream->template_frame)
			snprintf(kind, sizeof(kind), "%s/IPv%u%s, ", protocols[stream->protocol],
				 set->count ? set->ranges->first.version
					    : stream->destination.version ?: default_version,
				 encaps[stream->encap]);
		if (!strstr(all, kind))
			snprintf(all + used, sizeof(all) - used, "%s", kind);
	}
	return json_stringn(all, strlen(all) - strlen(", "));
}

/* The far end has found the destinations of these streams, so they are unknown here. */
static int read_reverse_stream(void *tester, unsigned int index, struct fastpkt_stream_stats *stats)
{
	struct path path = path_of(tester, FASTPKT_WAY_REVERSE, index);

	*stats = (struct fastpkt_stream_stats){ .flows = path.stats.flows,
						.target_pps = path.stats.target_pps,
						.mean_frame_size = path.stats.mean_frame_size };
	memcpy(stats->name, path.stats.name, sizeof(stats->name));
	return !path.is_used;
}

static json_t *reverse_plan_json(struct fastpkt_tester *tester, const struct settings *settings)
{
	struct fastpkt_path_stats plan =
		path_of(tester, FASTPKT_WAY_REVERSE, FASTPKT_ALL_STREAMS).stats;
	struct stream_report streams;
	json_t *by_stream;

	stream_report_fill(&streams, tester, read_reverse_stream);
	by_stream = stream_plan_json(&streams, &settings->traffic);
	return json_pack("{so so so so}", "size", json_size(plan.mean_frame_size), "target_pps",
			 json_real_if(plan.target_pps > 0, plan.target_pps), "flows",
			 json_count_if(plan.flows <= INT64_MAX, plan.flows), "by_stream",
			 by_stream);
}

static json_t *tester_ready_json(struct fastpkt_tester *tester, const struct settings *settings)
{
	struct fastpkt_sender *sender = fastpkt_tester_sender(tester);
	struct fastpkt_tester_info info = info_of(tester);
	char address[FASTPKT_ADDRESS_TEXT_SIZE];
	json_t *ready;

	if (sender) {
		ready = sender_ready_json(sender, settings);
	} else {
		struct port_facts facts = port_facts_of(fastpkt_tester_port(tester));

		ready = port_ready_json(&facts);
		json_object_update_new(ready, reverse_plan_json(tester, settings));
		json_object_update_new(ready,
				       json_pack("{ss sn si}", "destination",
						 fastpkt_address_format(&info.destination, address),
						 "dst_mac", "tx_budget", facts.port.tx_budget));
	}
	if (info.way != FASTPKT_WAY_FORWARD)
		json_object_set_new(ready, "reverse", reverse_plan_json(tester, settings));
	json_object_update_new(
		ready,
		json_pack("{ss? sb sb so}", "server_address", info.has_server ? info.server : NULL,
			  "behind_nat", info.behind_nat, "rss", info.uses_rss, "protocol",
			  protocols_json(&settings->traffic, info.destination.version)));
	ends_add_json(tester, ready);
	return ready;
}

static void print_end(struct fastpkt_tester *tester, unsigned int end)
{
	struct fastpkt_end_stats stats = end_of(tester, end);
	struct fastpkt_tester_info info = info_of(tester);
	struct port_facts facts = end_facts_of(&stats);

	if (end == FASTPKT_END_NEAR)
		facts = fastpkt_tester_port(tester)
				? port_facts_of(fastpkt_tester_port(tester))
				: sender_facts_of(fastpkt_tester_sender(tester));
	port_print_as(end == FASTPKT_END_NEAR ? "interface"
		      : info.has_server	      ? "server"
					      : "receiver",
		      &facts);
	if (end == FASTPKT_END_FAR && info.has_server)
		output_row("", "at %s, version %s%s", info.server, stats.version,
			   info.behind_nat ? ", through a NAT" : "");
}

static void print_plan(struct fastpkt_tester *tester, const struct settings *settings,
		       unsigned int way)
{
	struct path path = path_of(tester, way, FASTPKT_ALL_STREAMS);
	const struct fastpkt_path_stats *plan = &path.stats;
	struct fastpkt_tester_info info = info_of(tester);
	char address[FASTPKT_ADDRESS_TEXT_SIZE], what[128];
	struct text rate = plan->target_pps > 0 ? text_scaled(plan->target_pps, "pps")
						: (struct text){ "unlimited" };

	if (!path.is_used)
		return;
	if (runs_trials(settings))
		rate = (struct text){ "at several rates" };
	if (runs_trials(settings))
		snprintf(what, sizeof(what), "trials");
	else if (info.streams > 1)
		snprintf(what, sizeof(what), "%s streams", text_count(info.streams).chars);
	else
		describe_frames(settings->traffic.streams, plan->mean_frame_size, what,
				sizeof(what));
	output_row(way_name(way), "%s %s %s, %s, %s flow%s", what,
		   way == FASTPKT_WAY_FORWARD ? "to" : "back from",
		   fastpkt_address_format(&info.destination, address), rate.chars,
		   text_flows(plan->flows).chars, plan->flows == 1 ? "" : "s");
}

void tester_report_ready(struct fastpkt_tester *tester, const struct settings *settings,
			 const struct output *output)
{
	struct fastpkt_tester_info info = info_of(tester);

	traffic_warn_of_rate(&settings->traffic, info.speed_bps, info.mean_frame_size, output);
	record_line(settings, output, "ready", tester_ready_json(tester, settings));
	if (output->json)
		return;
	print_end(tester, FASTPKT_END_NEAR);
	print_end(tester, FASTPKT_END_FAR);
	print_plan(tester, settings, FASTPKT_WAY_FORWARD);
	if (settings->traffic.sender.method == FASTPKT_METHOD_PACKET_GSO)
		output_row("method", "packet-gso: the frames of one call, up to 64, share a flow");
	print_plan(tester, settings, FASTPKT_WAY_REVERSE);
	if (info.uses_rss)
		output_row("RSS", "the flows are chosen by the receiver's own settings");
}
