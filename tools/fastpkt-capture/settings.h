/* SPDX-License-Identifier: MIT */
#pragma once

#include "options.h"
#include "print/printer.h"

/* The command line, in the library's terms. It points into itself, so it must not move. */
struct settings {
	struct fastpkt_capture_options capture;
	struct fastpkt_recorder_options recorder; /* in use if it has a path */
	struct fastpkt_shipper_options shipper;	  /* in use if it has a collector */
	struct print_options print;
	const char *user;
	char interface[FASTPKT_NAME_SIZE];
	char *filter; /* the caller frees it */
	bool line_buffered;
};

/* Returns KEEP_GOING, or the status to exit with. */
int settings_read(struct settings *settings, int argc, char **argv, struct output *output);
