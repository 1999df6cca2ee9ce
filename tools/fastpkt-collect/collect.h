/* SPDX-License-Identifier: MIT */
#pragma once

#include "options.h"
#include "run.h"

#include <fastpkt/collector.h>

struct settings {
	struct fastpkt_collector_options collector;
	struct text_list key_files;
	bool has_max_age;
	const char *new_key;
	const char *metrics;
};

/* The hosts at one moment, and how fast each has stored since the look before. */
struct view {
	const char *directory;
	uint64_t elapsed_ns;
	unsigned int count;
	struct fastpkt_collector_host hosts[FASTPKT_MAX_HOSTS];
	double pps[FASTPKT_MAX_HOSTS];
	unsigned int lines_drawn;
};

/* Returns KEEP_GOING, or the status to exit with. */
int settings_read(struct settings *settings, int argc, char **argv, struct output *output);

void view_refresh(struct view *view, struct fastpkt_collector *collector, uint64_t elapsed_ns);
void view_show(struct view *view, const struct output *output);

/* Takes the live table off the screen. */
void view_clear(struct view *view);
void view_summarise(struct view *view, const struct output *output);

/* Replaces the file in one step. Returns whether it could; errno then says why not. */
bool metrics_write(const char *path, const struct view *view);
