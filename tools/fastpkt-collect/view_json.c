/* SPDX-License-Identifier: MIT */
#include "collect.h"

#include <inttypes.h>
#include <limits.h>

#define NS_PER_S 1000000000

static json_t *open_file_json(const struct view *view, const struct fastpkt_collector_host *host)
{
	char path[PATH_MAX];

	if (!host->open_file[0])
		return json_null();
	snprintf(path, sizeof(path), "%s/%s/%s", view->settings->collector.directory, host->id,
		 host->open_file);
	return json_text(path);
}

/* As the time of a packet is written, because a JSON number would lose the nanoseconds. */
static json_t *time_json(uint64_t ns)
{
	return ns ? json_sprintf("%" PRIu64 ".%09" PRIu64, ns / NS_PER_S, ns % NS_PER_S)
		  : json_null();
}

static json_t *live_json(const struct view *view, const struct fastpkt_live_stream_stats *stats)
{
	const struct misses misses = misses_of(stats);
	json_t *causes;

	if (!has_live_stream(view->settings))
		return json_null();
	causes = json_object();
	for (const struct miss *miss = misses.list; miss < misses.list + MISS_CAUSES; miss++)
		json_object_set_new(causes, miss->cause, json_count(miss->packets));
	return json_pack("{so so so so so}", "written", json_count(stats->written), "out_of_order",
			 json_count(stats->out_of_order), "waiting", json_count(stats->waiting),
			 "missed", json_count(stats->missed), "missed_by_cause", causes);
}

static json_t *host_json(const struct view *view, unsigned int index)
{
	const struct fastpkt_collector_host *host = &view->hosts[index];

	/* clang-format off */
	return json_pack("{ss ss ss? so so so so so so so sf so so so so so so so}",
		"id", host->id,
		"state", state_of(host),
		"address", host->address[0] ? host->address : NULL,
		"packets", json_count(host->packets),
		"bytes", json_count(host->bytes),
		"gaps", json_count(host->gaps),
		"missing", json_count(host->missing),
		"elsewhere", json_count(host->elsewhere),
		"duplicated", json_count(host->duplicated),
		"backlog", json_count(host->backlog),
		"lag_seconds", seconds(host->lag_ns),
		"clock_offset_seconds",
		json_real_if(host->has_clock_offset, (double)host->clock_offset_ns / 1e9),
		"open_file", open_file_json(view, host),
		"disk_bytes", json_count(host->disk_bytes),
		"oldest_packet", time_json(host->oldest_packet_ns),
		"deleted_files", json_count(host->deleted_files),
		"deleted_bytes", json_count(host->deleted_bytes),
		"live", live_json(view, &view->live_hosts[index]));
	/* clang-format on */
}

static json_t *disk_json(const struct view *view)
{
	const struct fastpkt_collector_options *options = &view->settings->collector;

	return json_pack(
		"{so so so so so}", "used_bytes", json_count(view->stats.disk_bytes), "free_bytes",
		json_count_if(view->stats.has_free_bytes, view->stats.free_bytes), "limit_bytes",
		json_count_if(options->max_disk_bytes, options->max_disk_bytes), "host_limit_bytes",
		json_count_if(options->max_host_disk_bytes, options->max_host_disk_bytes),
		"age_limit_seconds",
		json_real_if(options->max_age_ns, seconds(options->max_age_ns)));
}

static json_t *kafka_json(const struct view *view)
{
	const struct fastpkt_collector_stats *stats = &view->stats;

	if (!view->settings->collector.source)
		return json_null();
	return json_pack("{sb so so so so}", "connected", stats->kafka_connected, "partitions",
			 json_count(stats->kafka_partitions), "lag",
			 json_count_if(stats->has_kafka_lag, stats->kafka_lag), "skipped",
			 json_count(stats->kafka_skipped), "expired",
			 json_count(stats->kafka_expired));
}

void view_print_json(const struct view *view, const char *type, bool with_rates)
{
	json_t *hosts = json_array(), *live = live_json(view, &view->live);

	for (unsigned int i = 0; i < view->count; i++) {
		json_t *host = host_json(view, i);

		if (with_rates)
			json_object_set_new(host, "pps", json_real(view->pps[i]));
		json_array_append_new(hosts, host);
	}
	if (json_is_object(live))
		json_object_set_new(live, "has_reader", json_boolean(view->live.has_reader));
	output_json(json_pack("{ss sf so so so so}", "type", type, "elapsed",
			      seconds(view->elapsed_ns), "hosts", hosts, "disk", disk_json(view),
			      "kafka", kafka_json(view), "live", live));
}
