/* SPDX-License-Identifier: MIT */
/* What fastpkt-capture says before, during and after its run. Its words are tcpdump's. */
#include "daemon.h"

#include <inttypes.h>
#include <string.h>

static const char *const backend_names[] = { "packet", "pcap", "xdp" };

struct fastpkt_capture_stats stats_of(const struct daemon *daemon)
{
	struct fastpkt_capture_stats stats = { .struct_size = sizeof(stats) };

	fastpkt_capture_stats(daemon->capture, &stats);
	return stats;
}

static struct fastpkt_recorder_stats writing_of(const struct daemon *daemon)
{
	struct fastpkt_recorder_stats stats = { .struct_size = sizeof(stats) };

	if (daemon->recorder)
		fastpkt_recorder_stats(daemon->recorder, &stats);
	return stats;
}

static struct fastpkt_shipper_stats shipping_of(const struct daemon *daemon)
{
	struct fastpkt_shipper_stats stats = { .struct_size = sizeof(stats) };

	if (daemon->shipper)
		fastpkt_shipper_stats(daemon->shipper, &stats);
	return stats;
}

static uint64_t not_shipped(const struct fastpkt_shipper_stats *stats)
{
	return stats->drop_memory + stats->drop_spool + stats->drop_oversize;
}

static const char *collector_of(const struct daemon *daemon,
				const struct fastpkt_shipper_stats *stats)
{
	return daemon->settings.destinations.list[stats->collector_index];
}

static void add_collector(const struct daemon *daemon, const struct fastpkt_shipper_stats *stats,
			  bool is_known, json_t *line)
{
	json_object_set_new(line, "collector",
			    is_known ? json_text(collector_of(daemon, stats)) : json_null());
	json_object_set_new(line, "collector_changes", json_count(stats->collector_changes));
}

static json_t *open_file_json(const struct daemon *daemon)
{
	const char *path = writing_of(daemon).open_path;

	return path ? json_text(path) : json_null();
}

static void print_listening(const struct daemon *daemon)
{
	struct fastpkt_capture_info info = { .struct_size = sizeof(info) };
	const struct settings *settings = &daemon->settings;
	const char *tool = daemon->output.tool;
	bool is_brief = !settings->print.verbosity && !settings->recorder.path &&
			!settings->shipper.collector && settings->prints && !daemon->output.json;

	if (settings->capture.link_name || !strcmp(daemon->info.interface, "any"))
		fprintf(stderr, "%s: data link type %s\n", tool, daemon->info.link_name);
	if (is_brief)
		fprintf(stderr,
			"%s: verbose output suppressed, use -v[v]... for full protocol decode\n",
			tool);
	for (uint32_t i = 0; !fastpkt_capture_interface(daemon->capture, i, &info, NULL); i++)
		fprintf(stderr,
			"%s%slistening on %s, link-type %s (%s), snapshot length %u bytes\n",
			is_brief ? "" : tool, is_brief ? "" : ": ", text_safe(info.interface).chars,
			info.link_name, info.link_description, info.snaplen);
}

static json_t *interface_json(const struct fastpkt_capture_info *info)
{
	return json_pack("{ss si}", "name", text_safe(info->interface).chars, "link_type",
			 info->link_type);
}

static json_t *interfaces_json(const struct daemon *daemon)
{
	struct fastpkt_capture_info info = { .struct_size = sizeof(info) };
	json_t *list = json_array();

	for (uint32_t i = 0; !fastpkt_capture_interface(daemon->capture, i, &info, NULL); i++)
		json_array_append_new(list, interface_json(&info));
	return list;
}

void report_ready(const struct daemon *daemon)
{
	const struct fastpkt_capture_info *info = &daemon->info;
	const char *path = daemon->settings.capture.path;

	if (daemon->search.store)
		search_announce(&daemon->search, info);
	else if (path)
		fprintf(stderr, "reading from file %s, link-type %s (%s), snapshot length %u\n",
			text_safe(path).chars, info->link_name, info->link_description,
			info->snaplen);
	else
		print_listening(daemon);
	if (daemon->output.json)
		output_json(
			json_pack("{ss ss? ss si si si so so}", "type", "ready", "interface",
				  path ? NULL : text_safe(info->interface).chars, "backend",
				  path ? "file" : backend_names[daemon->settings.capture.backend],
				  "link_type", info->link_type, "snaplen", info->snaplen, "threads",
				  info->threads, "open_file", open_file_json(daemon), "interfaces",
				  interfaces_json(daemon)));
}

/* tcpdump's -v with -w. The next count, and at last the summary, overwrite the line. */
static void print_running_count(struct daemon *daemon, const struct fastpkt_capture_stats *stats)
{
	const struct settings *settings = &daemon->settings;
	uint64_t second = (uint64_t)seconds(stats->elapsed_ns);

	if (!settings->print.verbosity || !daemon->recorder || settings->prints ||
	    settings->shows_progress || settings->capture.path || second == daemon->counted_s)
		return;
	daemon->counted_s = second;
	fprintf(stderr, "Got %" PRIu64 "\r", stats->captured);
	fflush(stderr);
}

void report_progress(struct daemon *daemon, const struct fastpkt_capture_stats *stats)
{
	const struct settings *settings = &daemon->settings;
	struct progress *progress = &daemon->progress;
	struct sample sample = {
		.elapsed_ns = stats->elapsed_ns,
		.frames = stats->captured,
		.bytes = stats->bytes + stats->captured * FASTPKT_FCS_SIZE,
	};
	struct fastpkt_shipper_stats shipping = shipping_of(daemon);

	print_running_count(daemon, stats);
	if (daemon->shipper) {
		sample.tallies[sample.good_tallies++] =
			(struct tally){ "acknowledged", shipping.acknowledged };
		sample.tallies[sample.good_tallies++] =
			(struct tally){ "spooled", shipping.spooled };
	}
	sample.tallies[sample.good_tallies] =
		(struct tally){ "dropped", stats->drop_ring + stats->drop_oversize +
						   stats->drop_nic + not_shipped(&shipping) };
	if (!settings->shows_progress || (settings->capture.path && !daemon->shipper) ||
	    stats->elapsed_ns / progress_period_ns(progress) <=
		    progress->last.elapsed_ns / progress_period_ns(progress))
		return;
	sample.extra = json_pack("{so}", "open_file", open_file_json(daemon));
	if (daemon->shipper)
		add_collector(daemon, &shipping, shipping.connected, sample.extra);
	if (settings->destinations.count > 1)
		snprintf(sample.note, sizeof(sample.note), "  to %.200s  changes %" PRIu64,
			 shipping.connected ? text_safe(collector_of(daemon, &shipping)).chars
					    : "no collector",
			 shipping.collector_changes);
	sample.tables = flows_live_view(&daemon->flows, &daemon->output, stats->elapsed_ns);
	progress_show(progress, &sample);
	json_decref(sample.extra);
}

static void print_count(const char *before, uint64_t count, const char *what)
{
	fprintf(stderr, "%s%" PRIu64 " packet%s %s", before, count, count == 1 ? "" : "s", what);
}

void report_counts(const struct daemon *daemon, const char *between)
{
	uint64_t limit = daemon->settings.capture.count;
	struct fastpkt_shipper_stats shipping = shipping_of(daemon);
	struct fastpkt_capture_stats stats = stats_of(daemon);

	print_count("", stats.captured, "captured");
	print_count(between, stats.received, "received by filter");
	print_count(between, stats.drop_ring + stats.drop_oversize, "dropped by kernel");
	if (stats.drop_nic_incomplete && !stats.drop_nic)
		fprintf(stderr, "%sunknown number of packets dropped by interface", between);
	if (stats.drop_nic)
		print_count(between, stats.drop_nic,
			    stats.drop_nic_incomplete ? "dropped by interface, or more"
						      : "dropped by interface");
	if (stats.drop_nic_uncertain)
		fprintf(stderr,
			" (%" PRIu64
			" uncertain: the kernel also counts captured packets there that this host has no use for)",
			stats.drop_nic_uncertain);
	if (stats.unread && daemon->ended && (!limit || stats.captured < limit))
		print_count(between, stats.unread, "left unread");
	if (writing_of(daemon).lost)
		print_count(between, writing_of(daemon).lost, "not written");
	if (writing_of(daemon).orphaned)
		print_count(between, writing_of(daemon).orphaned,
			    "in files that were deleted or changed while open");
	if (daemon->shipper)
		print_count(between, shipping.acknowledged, "acknowledged");
	if (shipping.spooled)
		print_count(between, shipping.spooled, "in the spool");
	if (not_shipped(&shipping))
		print_count(between, not_shipped(&shipping), "not sent");
	if (daemon->settings.destinations.count > 1 && shipping.connections)
		fprintf(stderr, "%s%" PRIu64 " change%s of collector, ending at %s", between,
			shipping.collector_changes, shipping.collector_changes == 1 ? "" : "s",
			text_safe(collector_of(daemon, &shipping)).chars);
	fputc('\n', stderr);
}

static void add_shipping(const struct daemon *daemon, json_t *summary)
{
	static const char *const codecs[] = { "none", "zlib", "zstd", "lz4" };
	struct fastpkt_shipper_stats stats = shipping_of(daemon);

	add_collector(daemon, &stats, stats.connections, summary);
	json_object_set_new(summary, "codec",
			    stats.connections ? json_string(codecs[stats.codec]) : json_null());
	json_object_update_new(json_object_get(summary, "drops"),
			       json_pack("{so so so}", "memory", json_count(stats.drop_memory),
					 "spool", json_count(stats.drop_spool), "too_long",
					 json_count(stats.drop_oversize)));
	json_object_update_new(summary, json_pack("{so so so so so so}", "acknowledged",
						  json_count(stats.acknowledged), "stream_bytes",
						  json_count(stats.stream_bytes), "spooled",
						  json_count(stats.spooled), "recovered",
						  json_count(stats.recovered), "excluded",
						  json_count(stats.excluded), "connections",
						  json_count(stats.connections)));
}

static json_t *drops_json(const struct fastpkt_capture_stats *stats)
{
	return json_pack("{so so so}", "nic", json_count(stats->drop_nic), "ring",
			 json_count(stats->drop_ring), "oversize",
			 json_count(stats->drop_oversize));
}

static json_t *by_interface_json(const struct daemon *daemon)
{
	struct fastpkt_capture_stats stats = { .struct_size = sizeof(stats) };
	struct fastpkt_capture_info info = { .struct_size = sizeof(info) };
	json_t *list = json_array();

	for (uint32_t i = 0; !fastpkt_capture_interface(daemon->capture, i, &info, &stats); i++) {
		json_t *one = interface_json(&info);

		json_object_update_new(one, json_pack("{so so so so so sb}", "received",
						      json_count(stats.received), "captured",
						      json_count(stats.captured), "bytes",
						      json_count(stats.bytes), "link_gaps",
						      json_count(stats.link_gaps), "drops",
						      drops_json(&stats), "drops_complete",
						      !stats.drop_nic_incomplete));
		json_array_append_new(list, one);
	}
	return list;
}

static void print_by_interface(const struct daemon *daemon)
{
	struct fastpkt_capture_stats stats = { .struct_size = sizeof(stats) };
	struct fastpkt_capture_info info = { .struct_size = sizeof(info) };

	for (uint32_t i = 0; !fastpkt_capture_interface(daemon->capture, i, &info, &stats); i++)
		fprintf(stderr,
			"  %s: %" PRIu64 " captured, %" PRIu64 " received, %" PRIu64
			" dropped by kernel, %s%" PRIu64 " by interface\n",
			text_safe(info.interface).chars, stats.captured, stats.received,
			stats.drop_ring + stats.drop_oversize,
			stats.drop_nic_incomplete ? "at least " : "", stats.drop_nic);
}

static void print_summary(const struct daemon *daemon, uint64_t captured)
{
	/* The terminal has echoed ^C. */
	if (daemon->stops && daemon->output.live && daemon->printer_count)
		fputc('\n', stderr);
	if (daemon->settings.counts_only && !daemon->output.json)
		printf("%" PRIu64 " packet%s\n", captured, captured == 1 ? "" : "s");
	if (!daemon->settings.capture.path || daemon->shipper)
		report_counts(daemon, "\n");
	if (daemon->info.interface_count > 1)
		print_by_interface(daemon);
}

void report_summary(struct daemon *daemon)
{
	struct fastpkt_capture_stats stats = stats_of(daemon);
	struct fastpkt_recorder_stats writing = writing_of(daemon);
	json_t *drops, *summary;

	print_summary(daemon, stats.captured);
	if (!daemon->output.json)
		return;
	drops = drops_json(&stats);
	json_object_set_new(drops, "disk", json_count(writing.lost));
	summary = json_pack(
		"{ss so so so so so so so sf so}", "type", "summary", "received",
		json_count(stats.received), "captured", json_count(stats.captured), "unread",
		json_count(stats.unread), "written", json_count(writing.written), "files",
		json_count(writing.files), "bytes", json_count(stats.bytes), "link_gaps",
		json_count(stats.link_gaps), "seconds", seconds(stats.elapsed_ns), "drops", drops);
	json_object_set_new(summary, "drops_complete", json_boolean(!stats.drop_nic_incomplete));
	json_object_set_new(summary, "nic_drops_uncertain", json_count(stats.drop_nic_uncertain));
	json_object_set_new(summary, "orphaned", json_count(writing.orphaned));
	json_object_set_new(summary, "by_interface", by_interface_json(daemon));
	if (daemon->search.store)
		json_object_set_new(summary, "search", search_summary(&daemon->search));
	if (daemon->shipper)
		add_shipping(daemon, summary);
	output_json(summary);
}
