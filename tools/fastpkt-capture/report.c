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

static json_t *open_file_json(const struct daemon *daemon)
{
	const char *path = writing_of(daemon).open_path;

	return path ? json_text(path) : json_null();
}

void report_ready(const struct daemon *daemon)
{
	const struct fastpkt_capture_info *info = &daemon->info;
	const char *path = daemon->settings.capture.path;

	if (path)
		fprintf(stderr, "reading from file %s, link-type %s (%s), snapshot length %u\n",
			text_safe(path).chars, info->link_name, info->link_description,
			info->snaplen);
	else
		fprintf(stderr,
			"%s: listening on %s, link-type %s (%s), snapshot length %u bytes\n",
			daemon->output.tool, text_safe(info->interface).chars, info->link_name,
			info->link_description, info->snaplen);
	if (daemon->output.json)
		output_json(
			json_pack("{ss ss? ss si si si so}", "type", "ready", "interface",
				  path ? NULL : text_safe(info->interface).chars, "backend",
				  path ? "file" : backend_names[daemon->settings.capture.backend],
				  "link_type", info->link_type, "snaplen", info->snaplen, "threads",
				  info->threads, "open_file", open_file_json(daemon)));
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
	bool output_is_free = daemon->recorder ? strcmp(settings->recorder.path, "-") != 0
					       : daemon->shipper || daemon->output.json;
	struct fastpkt_shipper_stats shipping = shipping_of(daemon);

	if (daemon->shipper) {
		sample.tallies[sample.good_tallies++] =
			(struct tally){ "acknowledged", shipping.acknowledged };
		sample.tallies[sample.good_tallies++] =
			(struct tally){ "spooled", shipping.spooled };
	}
	sample.tallies[sample.good_tallies] =
		(struct tally){ "dropped", stats->drop_ring + stats->drop_oversize +
						   stats->drop_nic + not_shipped(&shipping) };
	if (!output_is_free || (settings->capture.path && !daemon->shipper) ||
	    stats->elapsed_ns / progress_period_ns(progress) <=
		    progress->last.elapsed_ns / progress_period_ns(progress))
		return;
	sample.extra = json_pack("{so}", "open_file", open_file_json(daemon));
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
	fputc('\n', stderr);
}

static void add_shipping(const struct daemon *daemon, json_t *summary)
{
	static const char *const codecs[] = { "none", "zlib", "zstd", "lz4" };
	struct fastpkt_shipper_stats stats = shipping_of(daemon);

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

void report_summary(struct daemon *daemon)
{
	struct fastpkt_capture_stats stats = stats_of(daemon);
	struct fastpkt_recorder_stats writing = writing_of(daemon);
	json_t *drops, *summary;

	if (!daemon->settings.capture.path || daemon->shipper)
		report_counts(daemon, "\n");
	if (!daemon->output.json)
		return;
	drops = json_pack("{so so so so}", "nic", json_count(stats.drop_nic), "ring",
			  json_count(stats.drop_ring), "oversize", json_count(stats.drop_oversize),
			  "disk", json_count(writing.lost));
	summary = json_pack(
		"{ss so so so so so so so sf so}", "type", "summary", "received",
		json_count(stats.received), "captured", json_count(stats.captured), "unread",
		json_count(stats.unread), "written", json_count(writing.written), "files",
		json_count(writing.files), "bytes", json_count(stats.bytes), "link_gaps",
		json_count(stats.link_gaps), "seconds", seconds(stats.elapsed_ns), "drops", drops);
	json_object_set_new(summary, "drops_complete", json_boolean(!stats.drop_nic_incomplete));
	json_object_set_new(summary, "nic_drops_uncertain", json_count(stats.drop_nic_uncertain));
	json_object_set_new(summary, "orphaned", json_count(writing.orphaned));
	if (daemon->shipper)
		add_shipping(daemon, summary);
	output_json(summary);
}
