/* SPDX-License-Identifier: MIT */
#pragma once

#include "diagnosis.h"
#include "options.h"
#include "run.h"

/* The command line, in the library's terms. It points into itself, so it must not move. */
struct settings {
	struct fastpkt_sender_options sender;
	struct fastpkt_port_options port;
	struct fastpkt_flow flow;
	struct number_list cpus;
	struct number_list target_queues;
	struct fastpkt_rss *rss; /* the caller closes it */
	bool has_destination;
	bool check;
};

/* Returns KEEP_GOING, or the status to exit with. */
int settings_read(struct settings *settings, int argc, char **argv, struct output *output);

struct fastpkt_sender_stats stats_of(struct fastpkt_sender *sender, unsigned int index);
void report_ready(const struct output *output, struct fastpkt_sender *sender,
		  const struct settings *settings);
void report_summary(const struct output *output, struct fastpkt_sender *sender);
void report_check(const struct output *output, struct fastpkt_sender *sender);
