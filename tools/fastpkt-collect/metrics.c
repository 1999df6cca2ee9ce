/* SPDX-License-Identifier: MIT */
/* Prometheus's text format, for node_exporter's textfile collector. */
#include "collect.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define PREFIX "fastpkt_collect_"
#define MAX_METRICS 24

/* Its name says its type. A value of NAN was not measured, and is left out. */
struct metric {
	const char *name, *help;
	double value;
};

/* A list ends with a NULL name. */
struct metrics {
	struct metric list[MAX_METRICS];
};

static double only_if(bool is_known, double value)
{
	return is_known ? value : NAN;
}

static double limit(double value)
{
	return only_if(value > 0, value);
}

static struct metrics of_collector(const struct view *view)
{
	const struct fastpkt_collector_options *options = &view->settings->collector;
	const struct fastpkt_collector_stats *stats = &view->stats;
	bool has_kafka = options->source, runs = !view->has_ended;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (struct metrics){ {
		{ "running", "1 while the collector runs, and 0 once it has ended.", runs },
		{ "updated_timestamp_seconds", "When the collector wrote these metrics.",
		  (double)now.tv_sec + seconds((uint64_t)now.tv_nsec) },
		{ "disk_used_bytes", "The size of the capture files of all hosts.",
		  (double)stats->disk_bytes },
		{ "disk_free_bytes", "The room that is left in the directory's file system.",
		  only_if(stats->has_free_bytes, (double)stats->free_bytes) },
		{ "disk_limit_bytes", "The limit on the size of all capture files.",
		  limit((double)options->max_disk_bytes) },
		{ "host_disk_limit_bytes", "The limit on the size of each host's capture files.",
		  limit((double)options->max_host_disk_bytes) },
		{ "age_limit_seconds", "The age at which a capture file is deleted.",
		  limit(seconds(options->max_age_ns)) },
		{ "kafka_connected", "1 while the collector can reach a broker.",
		  only_if(has_kafka, runs && stats->kafka_connected) },
		{ "kafka_partitions", "Partitions that this collector reads.",
		  only_if(has_kafka, runs ? stats->kafka_partitions : 0) },
		{ "kafka_lag_messages", "Messages in those partitions that are not stored yet.",
		  only_if(has_kafka && runs && stats->has_kafka_lag, (double)stats->kafka_lag) },
		{ "kafka_skipped_messages_total",
		  "Foreign or damaged messages, which were skipped.",
		  only_if(has_kafka, (double)stats->kafka_skipped) },
		{ "kafka_expired_messages_total",
		  "Messages that Kafka removed before they were read.",
		  only_if(has_kafka, (double)stats->kafka_expired) },
		{ "live_reader_connected", "1 while the live stream has a reader.",
		  only_if(has_live_stream(view->settings), view->live.has_reader) },
	} };
}

static struct metrics of_host(const struct view *view, unsigned int index)
{
	const struct fastpkt_live_stream_stats *live = &view->live_hosts[index];
	const struct fastpkt_collector_host *host = &view->hosts[index];
	bool has_live = has_live_stream(view->settings);
	/* Only the collector that reads a host knows how its sender is doing. */
	bool is_read = !host->unassigned;

	return (struct metrics){ {
		{ "packets_total", "Packets that are durably stored.", (double)host->packets },
		{ "bytes_total", "Their captured bytes.", (double)host->bytes },
		{ "gaps_total", "Places at which packets are missing.", (double)host->gaps },
		{ "missing_packets_total", "Packets that are known to be in the gaps.",
		  (double)host->missing },
		{ "duplicated_packets_total", "Packets that came again, and were not stored again.",
		  (double)host->duplicated },
		{ "elsewhere_packets_total", "Packets that went to another collector.",
		  (double)host->elsewhere },
		{ "connected", "1 while the sender is connected.",
		  only_if(is_read, !view->has_ended && host->connected) },
		{ "unfinished", "1 if the end of the sender's last run has not been seen.",
		  only_if(is_read, host->unfinished) },
		{ "storage_failed", "1 while its packets cannot be stored.", host->storage_failed },
		{ "backlog_packets", "Packets that wait at the sender.",
		  only_if(is_read, (double)host->backlog) },
		{ "lag_seconds", "For how long the oldest of them has waited.",
		  only_if(is_read, seconds(host->lag_ns)) },
		{ "clock_offset_seconds", "The sender's clock less the collector's.",
		  only_if(host->has_clock_offset, (double)host->clock_offset_ns / 1e9) },
		{ "last_heard_timestamp_seconds",
		  "When the sender was last heard; 0 if not in this run.",
		  seconds(host->heard_at_ns) },
		{ "host_disk_used_bytes", "The size of the host's capture files.",
		  (double)host->disk_bytes },
		{ "oldest_packet_timestamp_seconds",
		  "The timestamp of the first packet in the host's oldest file.",
		  only_if(host->oldest_packet_ns, seconds(host->oldest_packet_ns)) },
		{ "deleted_files_total", "Files that were deleted to meet a limit.",
		  (double)host->deleted_files },
		{ "deleted_bytes_total", "The size of those files.", (double)host->deleted_bytes },
		{ "live_written_packets_total", "Packets that were written to the live stream.",
		  only_if(has_live, (double)live->written) },
		{ "live_out_of_order_packets_total", "Those of them that were not sorted by time.",
		  only_if(has_live, (double)live->out_of_order) },
		{ "live_waiting_packets", "Packets that wait to be written to the live stream.",
		  only_if(has_live, (double)live->waiting) },
	} };
}

static void print_heading(FILE *file, const struct metric *metric)
{
	fprintf(file, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", metric->name,
		metric->help, metric->name, strstr(metric->name, "_total") ? "counter" : "gauge");
}

/* The name of the metrics' file tells apart the collectors that share one node_exporter. */
static void print_label(FILE *file, const char *path)
{
	const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;

	fputs("{file=\"", file);
	for (; *name; name++)
		fputc(*name < ' ' || *name > '~' || strchr("\"\\", *name) ? '?' : *name, file);
	fputs("\"}", file);
}

static void print_collector(FILE *file, const struct view *view)
{
	const struct metrics metrics = of_collector(view);

	for (const struct metric *metric = metrics.list; metric->name; metric++) {
		if (isnan(metric->value))
			continue;
		print_heading(file, metric);
		fprintf(file, PREFIX "%s", metric->name);
		print_label(file, view->settings->metrics);
		fprintf(file, " %.16g\n", metric->value);
	}
}

/* An id has nothing that a label would need to escape. */
static void print_hosts(FILE *file, const struct view *view)
{
	const struct metrics names = of_host(view, 0);

	for (size_t metric = 0; names.list[metric].name; metric++) {
		print_heading(file, &names.list[metric]);
		for (unsigned int i = 0; i < view->count; i++) {
			double value = of_host(view, i).list[metric].value;

			if (!isnan(value))
				fprintf(file, PREFIX "%s{id=\"%s\"} %.16g\n",
					names.list[metric].name, view->hosts[i].id, value);
		}
	}
}

static void print_misses(FILE *file, const struct view *view)
{
	const struct metric metric = { .name = "live_missed_packets_total",
				       .help = "Packets that were left out of the live stream." };

	print_heading(file, &metric);
	for (unsigned int i = 0; i < view->count; i++) {
		const struct misses misses = misses_of(&view->live_hosts[i]);

		for (const struct miss *miss = misses.list; miss < misses.list + MISS_CAUSES;
		     miss++)
			fprintf(file, PREFIX "%s{id=\"%s\",cause=\"%s\"} %" PRIu64 "\n",
				metric.name, view->hosts[i].id, miss->cause, miss->packets);
	}
}

static void print_metrics(FILE *file, const struct view *view)
{
	print_collector(file, view);
	print_hosts(file, view);
	if (has_live_stream(view->settings))
		print_misses(file, view);
}

bool metrics_write(const char *path, const struct view *view)
{
	char draft[PATH_MAX];
	struct stat status;
	FILE *file;
	bool failed;
	int fd, cause;

	/* The rename would replace a device or a link. */
	if (!lstat(path, &status) && !S_ISREG(status.st_mode)) {
		errno = EINVAL;
		return false;
	}
	snprintf(draft, sizeof(draft), "%s.XXXXXX", path);
	fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return false;
	file = fchmod(fd, 0644) ? NULL : fdopen(fd, "w");
	if (file)
		print_metrics(file, view);
	failed = !file || ferror(file);
	if (!(file ? fclose(file) : close(fd)) && !failed && !rename(draft, path))
		return true;
	cause = errno;
	unlink(draft);
	errno = cause;
	return false;
}
