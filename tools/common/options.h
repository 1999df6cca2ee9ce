/* SPDX-License-Identifier: MIT */
/* A command line described by a table, from which both the parsing and --help come. */
#pragma once

#include "output.h"
#include "values.h"

/* What an option's value is, and so the type of its target. */
enum option_kind {
	OPTION_SWITCH,	 /* bool */
	OPTION_TEXT,	 /* const char * */
	OPTION_CHOICE,	 /* uint32_t: the word's place among the a|b|c of value_name */
	OPTION_NUMBER,	 /* uint32_t, from 1 to max */
	OPTION_BYTES,	 /* uint32_t */
	OPTION_COUNT,	 /* uint64_t, from 1 */
	OPTION_DURATION, /* uint64_t nanoseconds */
	OPTION_RATE,	 /* struct rate */
	OPTION_PORTS,	 /* struct fastpkt_udp_ports */
	OPTION_CPUS,	 /* struct cpus */
	OPTION_PREFIX,	 /* struct fastpkt_prefix */
	OPTION_MAC,	 /* struct fastpkt_mac */
};

struct tool_option {
	const char *name;
	char letter;
	enum option_kind kind;
	void *target;
	const char *value_name;
	const char *help;
	uint32_t max;
	bool *given; /* if the tool needs to know */
};

/* In the order of enum fastpkt_mode. */
#define MODE_CHOICES "auto|zero-copy|copy"

/* --json, --help and --version are added to every table. */
struct command {
	const char *name;
	const char *usage;
	const char *purpose;
	const char *examples;
	const struct tool_option *options;
	size_t option_count;
	const char *operand_name; /* NULL if the tool takes none */
	const char **operand;
};

#define KEEP_GOING (-1)

/* Fills the targets and *output. Returns KEEP_GOING, or the status to exit with. */
int options_parse(const struct command *command, int argc, char **argv, struct output *output);
