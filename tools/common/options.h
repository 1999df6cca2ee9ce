/* SPDX-License-Identifier: MIT */
/* A command line described by a table, from which both the parsing and --help come. */
#pragma once

#include "output.h"
#include "values.h"

/* What an option's value is, and so the type of its target. */
enum option_kind {
	OPTION_SWITCH,	    /* bool */
	OPTION_FLAG,	    /* uint32_t, as the library takes a switch */
	OPTION_CONSTANT,    /* uint32_t, which is set to max */
	OPTION_LEVEL,	    /* uint32_t: how often the option was given, as in -vv */
	OPTION_TEXT,	    /* const char * */
	OPTION_CHOICE,	    /* uint32_t: the word's place among the a|b|c of value_name */
	OPTION_NUMBER,	    /* uint32_t, from 1 to max */
	OPTION_BYTES,	    /* uint32_t */
	OPTION_NANOSECONDS, /* double; a number alone is nanoseconds */
	OPTION_LATENCY,	    /* uint64_t nanoseconds; it needs a unit */
	OPTION_PERCENT,	    /* double, from 0 */
	OPTION_FACTOR,	    /* double */
	OPTION_TIMES,	    /* uint64_t, from 0 */
	OPTION_SIZE,	    /* uint64_t bytes; a number alone counts units of max bytes */
	OPTION_COUNT,	    /* uint64_t, from 1 */
	OPTION_DURATION,    /* uint64_t nanoseconds */
	OPTION_WAIT,	 /* likewise, but 1 for none, because the library takes 0 for its default */
	OPTION_RATE,	 /* struct rate */
	OPTION_BITRATE,	 /* struct rate */
	OPTION_RX_RING,	 /* struct fastpkt_port_options, which gets a size or a time */
	OPTION_PORTS,	 /* struct fastpkt_udp_ports */
	OPTION_LIST,	 /* struct number_list */
	OPTION_MAC,	 /* struct fastpkt_mac */
	OPTION_ADDRESS,	 /* struct fastpkt_address */
	OPTION_PREFIXES, /* struct prefix_list, to which a comma list is added */
	OPTION_TEXTS,	 /* struct text_list, to which the value is added */
	OPTION_STREAM_KEY,  /* struct stream_keys, to which the value is added as text */
	OPTION_STREAM_HELP, /* no option, but another help text for a stream's key */
};

#define MAX_TEXTS 1024

/* The values of an option that may be repeated, in the order of the command line. */
struct text_list {
	uint32_t count;
	const char *list[MAX_TEXTS + 1]; /* ended by NULL */
};

/* Values for libfastpkt-profile, in the order of the command line. There is room for argc. */
struct stream_keys {
	size_t count;
	struct stream_key {
		const char *name, *value;
	} * list;
};

struct tool_option {
	const char *name;
	char letter;
	enum option_kind kind;
	void *target;
	const char *value_name;
	const char *help;    /* Its lines are separated by \n, and have at most 54 characters. */
	const char *heading; /* If it is set, --help starts a group with this option. */
	uint32_t max;
	bool *given; /* if the tool needs to know */
	/*
	 * A second, different value is refused for text, addresses, ports and lists, and where once
	 * is set. For any other option, the last value counts.
	 */
	bool once;
	const char
		*instead_of_repeating; /* the remedy in that refusal, if there is a special one */
	/*
	 * If one of these is set, that spelling may stand without a value, and then sets the bool.
	 * The next word is its value if is_value() says so.
	 */
	bool *bare_name, *bare_letter;
	bool (*is_value)(const char *word);
};

/* An option of another program that users may try. A list ends with a NULL message. */
struct foreign_option {
	const char *name; /* or NULL */
	char letter;
	const char *message;
};

/* The options that both tools have for their port. The modes are in the order of their enum. */
/* clang-format off */
#define PORT_OPTIONS(port, check) \
	{ "mode", 0, OPTION_CHOICE, &(port)->mode, "auto|zero-copy|copy", \
	  .help = "AF_XDP mode (default: auto, which tries zero-copy)" }, \
	{ "busy-poll", 0, OPTION_FLAG, &(port)->busy_poll, \
	  .help = "poll the driver from the threads, not by interrupts" }, \
	{ "settle", 0, OPTION_WAIT, &(port)->settle_ns, "TIME", \
	  .help = "wait until the link has been up this long\n" \
		  "(default: 2s if opening may have reset the NIC)" }, \
	{ "check", 0, OPTION_SWITCH, check, \
	  .heading = "Checks and output:", \
	  .help = "list what would limit the speed, then exit" }
/* clang-format on */

/* --json, --help and --version are added to every table, and -V unless the table has it. */
struct command {
	const char *name;
	const char *usage;
	const char *purpose;
	const char *examples;
	const struct reason_hint *hints; /* or NULL */
	const struct tool_option *options;
	size_t option_count;
	const struct foreign_option *foreign_options; /* or NULL */
	bool *version;	      /* if an option of the table can ask for the version too */
	const char **operand; /* NULL if the tool takes none; left alone if none is given */
	char ***words;	      /* instead: for any number of them, ended by NULL */
};

#define KEEP_GOING (-1)

/* Fills the targets and *output. Returns KEEP_GOING, or the status to exit with. */
int options_parse(const struct command *command, int argc, char **argv, struct output *output);
