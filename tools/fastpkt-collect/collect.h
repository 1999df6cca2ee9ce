/* SPDX-License-Identifier: MIT */
#pragma once

#include "options.h"
#include "run.h"

#include <fastpkt/live_stream.h>
#include <string.h>

struct settings {
	struct fastpkt_collector_options collector;
	struct fastpkt_live_stream_options live; /* Its path is NULL without -w. */
	uint32_t live_link_choice;
	bool has_live_options;
	struct text_list key_files;
	bool has_max_age;
	const char *new_key;
	const char *metrics;
};

/* The collector at one moment, and how fast each host has stored since the look before. */
struct view {
	const struct settings *settings;
	uint64_t elapsed_ns;
	bool has_ended;
	struct fastpkt_collector_stats stats;
	struct fastpkt_live_stream_stats live, live_hosts[FASTPKT_MAX_HOSTS]; /* only with -w */
	unsigned int count;
	struct fastpkt_collector_host hosts[FASTPKT_MAX_HOSTS];
	double pps[FASTPKT_MAX_HOSTS];
	unsigned int lines_drawn;
};

/* Returns KEEP_GOING, or the status to exit with. */
int settings_read(struct settings *settings, int argc, char **argv, struct output *output);

static inline bool has_live_stream(const struct settings *settings)
{
	return settings->live.path;
}

static inline bool streams_to_stdout(const struct settings *settings)
{
	return has_live_stream(settings) && !strcmp(settings->live.path, "-");
}

/* The sum over all hosts of one of their counts. */
#define VIEW_SUM(view, field) view_sum(view, offsetof(struct fastpkt_collector_host, field))
uint64_t view_sum(const struct view *view, size_t offset);

/* The causes for which a live stream misses packets, as JSON and the metrics name them. */
#define MISS_CAUSES 5
struct misses {
	struct miss {
		const char *cause, *words;
		uint64_t packets;
	} list[MISS_CAUSES];
};

struct misses misses_of(const struct fastpkt_live_stream_stats *stats);
const char *state_of(const struct fastpkt_collector_host *host);

/* stream may be NULL. */
void view_refresh(struct view *view, struct fastpkt_collector *collector,
		  struct fastpkt_live_stream *stream, uint64_t elapsed_ns);
void view_print_json(const struct view *view, const char *type, bool with_rates);
void view_show(struct view *view, const struct output *output);

/* Takes the live table off the screen. */
void view_clear(struct view *view);
void view_summarise(struct view *view, const struct output *output);

/* Replaces the file in one step. Returns whether it could; errno then says why not. */
bool metrics_write(const char *path, const struct view *view);
