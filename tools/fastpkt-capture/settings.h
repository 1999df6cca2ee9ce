/* SPDX-License-Identifier: MIT */
#pragma once

#include "flows/flows.h"
#include "options.h"
#include "print/printer.h"
#include "search/search_options.h"

/* What to print in place of a capture. */
enum listing {
	LIST_NOTHING,
	LIST_INTERFACES,
	LIST_LINK_TYPES,
	LIST_CLOCKS,
};

struct interface_list {
	uint32_t count;
	const char *names[FASTPKT_MAX_CAPTURE_INTERFACES + 1];	       /* ended by NULL */
	char found[FASTPKT_MAX_CAPTURE_INTERFACES][FASTPKT_NAME_SIZE]; /* for numbers from -D */
};

/* The command line, in the library's terms. It points into itself, so it must not move. */
struct settings {
	struct fastpkt_capture_options capture;
	struct fastpkt_recorder_options recorder; /* in use if it has a path */
	struct fastpkt_shipper_options shipper;	  /* in use if it has a collector */
	struct text_list destinations;
	struct print_options print;
	struct flow_settings flows;
	const char *user;
	struct search_settings search;
	struct interface_list interfaces;
	char *filter; /* the caller frees it */
	uint32_t listing;
	uint32_t dump_style; /* the number of -d */
	bool prints;	     /* a line for each packet */
	bool counts_only;
	bool shows_progress;
	bool line_buffered;
};

/* Returns KEEP_GOING, or the status to exit with. */
int settings_read(struct settings *settings, int argc, char **argv, struct output *output);
