/* SPDX-License-Identifier: MIT */
/* --flows: its options, and the report on standard output. */
#pragma once

#include "options.h"

#include <fastpkt/capture.h>

struct flow_settings {
	struct fastpkt_flow_table_options table;
	const char *top_text;
	uint64_t top; /* 0 for all */
	bool enabled;
	bool has_order;
};

/* clang-format off */
#define FLOW_OPTIONS(flows) \
	{ "flows", 0, OPTION_SWITCH, &(flows)->enabled, \
	  .heading = "Conversations and top talkers:", \
	  .help = "count packets by conversation and by address" }, \
	{ "top", 0, OPTION_TEXT, &(flows)->top_text, "N|all", \
	  .help = "show the N heaviest (default: 20; with --json, all)" }, \
	{ "flow-order", 0, OPTION_CHOICE, &(flows)->table.order, "bytes|packets", \
	  .help = "what makes one heavier than another (default: bytes)", \
	  .given = &(flows)->has_order }, \
	{ "flow-inner", 0, OPTION_FLAG, &(flows)->table.enter_tunnels, \
	  .help = "count the conversations inside tunnels" }, \
	{ "flow-memory", 0, OPTION_SIZE, &(flows)->table.max_bytes, "SIZE", \
	  .help = "memory for the counters (default: 64MiB)", \
	  .max = 1 }
/* clang-format on */

/* Room for the live view's rows, even with IPv6 addresses and hosts. */
#define FLOW_VIEW_SIZE 32768

/* It starts as zeros, and has no table without --flows. */
struct flows {
	const struct flow_settings *settings;
	struct fastpkt_flow_table *table;
	uint64_t view_due_ns;
	char view[FLOW_VIEW_SIZE];
};

/* Both return KEEP_GOING, or the status to exit with. */
int flows_check_settings(struct flow_settings *settings, const char *written_path,
			 const struct output *output);
int flows_open(struct flows *flows, const struct flow_settings *settings,
	       const struct output *output);

/* Whole lines for the end of a live view, or NULL if there is none. */
const char *flows_live_view(struct flows *flows, const struct output *output, uint64_t elapsed_ns);

/* Returns status, or STATUS_FAILED. */
int flows_report(const struct flows *flows, const struct output *output, int status);

void flows_close(struct flows *flows);
