/* SPDX-License-Identifier: MIT */
#pragma once

#include "options.h"
#include "run.h"

/* The command line, in the library's terms. It points into itself, so it must not move. */
struct settings {
	struct fastpkt_sender_options sender;
	struct fastpkt_port_options port;
	struct fastpkt_flow flow;
	struct cpus cpus;
};

/* Returns KEEP_GOING, or the status to exit with. */
int settings_read(struct settings *settings, int argc, char **argv, struct output *output);

struct fastpkt_sender_stats stats_of(struct fastpkt_sender *sender, unsigned int index);
void report_ready(const struct output *output, struct fastpkt_sender *sender,
		  const struct settings *settings);
void report_summary(const struct output *output, struct fastpkt_sender *sender);
