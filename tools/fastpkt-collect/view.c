/* SPDX-License-Identifier: MIT */
/* The hosts: a table on a terminal, a line each second when piped, or JSON. */
#include "collect.h"

#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#define LINES_BESIDE_HOSTS 4

void view_refresh(struct view *view, struct fastpkt_collector *collector, uint64_t elapsed_ns)
{
	struct fastpkt_collector_host host = { .struct_size = sizeof(host) };
	unsigned int i = 0;

	for (; i < FASTPKT_MAX_HOSTS && !fastpkt_collector_host(collector, i, &host); i++) {
		view->pps[i] = per_second(host.packets - view->hosts[i].packets,
					  elapsed_ns - view->elapsed_ns);
		view->hosts[i] = host;
	}
	view->count = i;
	view->elapsed_ns = elapsed_ns;
}

static const char *state_of(const struct fastpkt_collector_host *host)
{
	if (host->storage_failed)
		return "not_stored";
	if (host->connected)
		return "connected";
	return host->unfinished ? "away" : "finished";
}

static json_t *host_json(const struct fastpkt_collector_host *host)
{
	return json_pack(
		"{ss ss ss? so so so so so so sf so}", "id", host->id, "state", state_of(host),
		"address", host->address[0] ? host->address : NULL, "packets",
		json_count(host->packets), "bytes", json_count(host->bytes), "gaps",
		json_count(host->gaps), "missing", json_count(host->missing), "duplicates",
		json_count(host->duplicates), "backlog", json_count(host->backlog), "lag_seconds",
		seconds(host->lag_ns), "clock_offset_seconds",
		host->heard_at_ns ? json_real((double)host->clock_offset_ns / 1e9) : json_null());
}

static void print_json(const struct view *view, const char *type, bool with_rates)
{
	json_t *hosts = json_array();

	for (unsigned int i = 0; i < view->count; i++) {
		json_t *host = host_json(&view->hosts[i]);

		if (with_rates)
			json_object_set_new(host, "pps", json_real(view->pps[i]));
		json_array_append_new(hosts, host);
	}
	output_json(json_pack("{ss sf so}", "type", type, "elapsed", seconds(view->elapsed_ns),
			      "hosts", hosts));
}

/* Returns how many lines. */
static unsigned int print_table(const struct view *view, unsigned int most)
{
	unsigned int shown = MIN(view->count, most);

	printf("%-16s %-10s %10s %13s %7s %4s %8s %8s\n", "host", "state", "rate", "packets", "lag",
	       "gaps", "missing", "clock");
	for (unsigned int i = 0; i < shown; i++) {
		const struct fastpkt_collector_host *host = &view->hosts[i];
		char offset[32] = "-";

		if (host->heard_at_ns)
			snprintf(offset, sizeof(offset), "%+.3f s",
				 (double)host->clock_offset_ns / 1e9);
		printf("%-16s %-10s %10s %13s %5.1f s %4s %8s %8s\n", host->id, state_of(host),
		       host->connected ? text_scaled(view->pps[i], "pps").chars : "-",
		       text_count(host->packets).chars, seconds(host->lag_ns),
		       text_count(host->gaps).chars, text_count(host->missing).chars, offset);
	}
	if (shown < view->count)
		printf("and %u more\n", view->count - shown);
	return 1 + shown + (shown < view->count);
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
	printf("%6.1f s  %u of %u hosts  %10s  stored %s  lag %.1f s  gaps %s\n",
	       seconds(view->elapsed_ns), connected, view->count, text_scaled(pps, "pps").chars,
	       text_count(packets).chars, seconds(lag_ns), text_count(gaps).chars);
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
		print_json(view, "interval", true);
	} else if (output->live) {
		ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
		view_clear(view);
		fputs(WRAP_OFF, stdout);
		/* The cursor cannot go back to lines that have scrolled away. */
		view->lines_drawn = print_table(
			view, window.ws_row
				      ? (unsigned int)MAX(window.ws_row - LINES_BESIDE_HOSTS, 0)
				      : UINT_MAX);
		fputs(WRAP_ON, stdout);
		fflush(stdout);
	} else {
		print_line(view);
	}
}

void view_summarise(struct view *view, const struct output *output)
{
	view_clear(view);
	if (output->json)
		print_json(view, "summary", false);
	else
		print_table(view, UINT_MAX);
}
