/* SPDX-License-Identifier: MIT */
/* The view as text: a table on a terminal, or a line each second when piped. */
#include "collect.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define LINES_BESIDE_HOSTS 4
#define COLUMNS 10
/* The last columns are left out on a screen that has no room for them. */
#define NEEDED_COLUMNS 8
#define LEAST_ID_WIDTH 8

struct row {
	struct text cells[COLUMNS];
};

static struct text text_seconds(const char *sign, double value, int decimals)
{
	struct text text;

	snprintf(text.chars, sizeof(text.chars), "%s%.*f s", sign, value < 100 ? decimals : 0,
		 value);
	return text;
}

static struct text text_age(uint64_t since_ns)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = { { "s", 1 }, { "min", 60 }, { "h", 3600 }, { "d", 86400 } };
	double age = MAX((double)time(NULL) - seconds(since_ns), 0);
	size_t unit = ARRAY_SIZE(units) - 1;
	struct text text;

	while (unit && age < 2 * units[unit].seconds)
		unit--;
	snprintf(text.chars, sizeof(text.chars), "%.0f %s", floor(age / units[unit].seconds),
		 units[unit].name);
	return text;
}

/* Line 0 is the heading. */
static struct row row_of(const struct view *view, unsigned int line)
{
	struct row row = { { { "host" },
			     { "state" },
			     { "rate" },
			     { "packets" },
			     { "lag" },
			     { "gaps" },
			     { "missing" },
			     { "clock" },
			     { "disk" },
			     { "history" } } };
	const struct fastpkt_collector_host *host;
	const struct text none = { "-" };
	double offset;

	if (!line)
		return row;
	host = &view->hosts[line - 1];
	offset = (double)(int64_t)(host->clock_offset_ns / 1000000) / 1e3;
	return (struct row){ {
		text_safe(host->id),
		text_safe(state_of(host)),
		host->connected ? text_scaled(view->pps[line - 1], "pps") : none,
		text_count(host->packets),
		host->unassigned ? none : text_seconds("", seconds(host->lag_ns), 1),
		text_count(host->gaps),
		text_count(host->missing),
		host->has_clock_offset ? text_seconds(offset < 0 ? "-" : "+", fabs(offset), 3)
				       : none,
		text_scaled((double)host->disk_bytes, "B"),
		host->oldest_packet_ns ? text_age(host->oldest_packet_ns) : none,
	} };
}

/* Each column is as wide as its cells. On a narrow screen the ids give way. Returns how many fit.
 */
static int measure(const struct view *view, unsigned int shown, int room, int widths[COLUMNS])
{
	int columns = 1;

	for (unsigned int line = 0; line <= shown; line++) {
		struct row row = row_of(view, line);

		for (int i = 0; i < COLUMNS; i++)
			widths[i] = MAX(widths[i], (int)strlen(row.cells[i].chars));
	}
	while (columns < NEEDED_COLUMNS ||
	       (columns < COLUMNS && widths[0] + widths[columns] < room))
		room -= 1 + widths[columns++];
	widths[0] = MIN(widths[0], MAX(room, LEAST_ID_WIDTH));
	return columns;
}

/* Returns how many lines. */
static unsigned int print_table(FILE *file, const struct view *view, unsigned int most, int room)
{
	/* With room for the usual values, so that the columns seldom move. */
	int widths[COLUMNS] = { 0, 10, 10, 9, 6, 5, 7, 9, 8, 7 };
	unsigned int shown = MIN(view->count, most);
	int columns = measure(view, shown, room, widths);

	for (unsigned int line = 0; line <= shown; line++) {
		struct row row = row_of(view, line);

		if ((int)strlen(row.cells[0].chars) > widths[0])
			memcpy(row.cells[0].chars + widths[0] - 1, "~", sizeof("~"));
		fprintf(file, "%-*s", widths[0], row.cells[0].chars);
		for (int i = 1; i < columns; i++)
			fprintf(file, " %*s", widths[i], row.cells[i].chars);
		fputc('\n', file);
	}
	if (shown < view->count)
		fprintf(file, "and %u more\n", view->count - shown);
	return 1 + shown + (shown < view->count);
}

static void print_disk(FILE *file, const struct view *view)
{
	uint64_t limit = view->settings->collector.max_disk_bytes;
	uint64_t deleted = VIEW_SUM(view, deleted_files), elsewhere = VIEW_SUM(view, elsewhere);

	fprintf(file, "disk: %s", text_scaled((double)view->stats.disk_bytes, "B").chars);
	if (limit)
		fprintf(file, " of %s", text_scaled((double)limit, "B").chars);
	fprintf(file, ", free %s",
		view->stats.has_free_bytes ? text_scaled((double)view->stats.free_bytes, "B").chars
					   : "unknown");
	if (deleted)
		fprintf(file, ", files deleted %s", text_count(deleted).chars);
	if (elsewhere)
		fprintf(file, ", packets at other collectors %s", text_count(elsewhere).chars);
	fputc('\n', file);
}

static struct text text_kafka_lag(const struct view *view)
{
	return view->stats.has_kafka_lag ? text_count(view->stats.kafka_lag)
					 : (struct text){ "unknown" };
}

static void print_kafka(FILE *file, const struct view *view)
{
	const struct fastpkt_collector_stats *stats = &view->stats;

	fputs("Kafka: ", file);
	if (!view->has_ended)
		fprintf(file, "%s, partitions %u, ",
			stats->kafka_connected ? "connected" : "no broker",
			stats->kafka_partitions);
	fprintf(file, "messages waiting %s, skipped %s, expired %s\n", text_kafka_lag(view).chars,
		text_count(stats->kafka_skipped).chars, text_count(stats->kafka_expired).chars);
}

static void print_live(FILE *file, const char *id, const struct fastpkt_live_stream_stats *stats)
{
	struct misses misses = misses_of(stats);

	fprintf(file, "live stream%s%s: written %s, out of order %s, missed %s", *id ? " of " : "",
		id, text_count(stats->written).chars, text_count(stats->out_of_order).chars,
		text_count(stats->missed).chars);
	for (const struct miss *miss = misses.list; miss < misses.list + MISS_CAUSES; miss++)
		if (miss->packets)
			fprintf(file, " (%s %s)", text_count(miss->packets).chars, miss->words);
	fputc('\n', file);
}

static int count_totals(const struct view *view)
{
	return 1 + (view->settings->collector.source != NULL) + has_live_stream(view->settings);
}

static void print_totals(FILE *file, const struct view *view)
{
	print_disk(file, view);
	if (view->settings->collector.source)
		print_kafka(file, view);
	if (has_live_stream(view->settings))
		print_live(file, "", &view->live);
}

static void print_line(const struct view *view)
{
	uint64_t packets = 0, gaps = 0, lag_ns = 0;
	unsigned int connected = 0;
	double pps = 0;

	for (unsigned int i = 0; i < view->count; i++) {
		connected += view->hosts[i].connected;
		packets += view->hosts[i].packets;
		gaps += view->hosts[i].gaps;
		lag_ns = MAX(lag_ns, view->hosts[i].lag_ns);
		pps += view->pps[i];
	}
	printf("%6.1f s  %u of %u hosts  %10s  stored %s  lag %.1f s  gaps %s  disk %s",
	       seconds(view->elapsed_ns), connected, view->count, text_scaled(pps, "pps").chars,
	       text_count(packets).chars, seconds(lag_ns), text_count(gaps).chars,
	       text_scaled((double)view->stats.disk_bytes, "B").chars);
	if (view->settings->collector.source)
		printf("  Kafka lag %s", text_kafka_lag(view).chars);
	if (has_live_stream(view->settings))
		printf("  live missed %s", text_count(view->live.missed).chars);
	putchar('\n');
}

void view_clear(struct view *view)
{
	output_erase_lines(&view->lines_drawn);
	fflush(stdout);
}

void view_show(struct view *view, const struct output *output)
{
	struct winsize window = { 0 };

	if (output->json) {
		view_print_json(view, "interval", true);
	} else if (output->live) {
		ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
		view_clear(view);
		fputs(WRAP_OFF, stdout);
		/* The cursor cannot go back to lines that have scrolled away. */
		view->lines_drawn = print_table(
			stdout, view,
			window.ws_row ? (unsigned int)MAX(window.ws_row - LINES_BESIDE_HOSTS -
								  count_totals(view),
							  0)
				      : UINT_MAX,
			window.ws_col ? window.ws_col - 1 : INT_MAX);
		print_totals(stdout, view);
		view->lines_drawn += (unsigned int)count_totals(view);
		fputs(WRAP_ON, stdout);
		fflush(stdout);
	} else {
		print_line(view);
	}
}

void view_summarise(struct view *view, const struct output *output)
{
	FILE *file = streams_to_stdout(view->settings) ? stderr : stdout;

	view_clear(view);
	if (output->json) {
		view_print_json(view, "summary", false);
		return;
	}
	print_table(file, view, UINT_MAX, INT_MAX);
	print_totals(file, view);
	for (unsigned int i = 0; i < view->count; i++)
		if (view->live_hosts[i].missed || view->live_hosts[i].out_of_order)
			print_live(file, view->hosts[i].id, &view->live_hosts[i]);
}
