/* SPDX-License-Identifier: MIT */
#pragma once

#include "options.h"
#include "print.h"
#include "progress.h"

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

struct daemon {
	struct settings settings;
	struct output output;
	struct fastpkt_capture *capture;
	struct fastpkt_capture_info info;
	struct fastpkt_recorder *recorder; /* this, */
	struct fastpkt_shipper *shipper;   /* this or both, or else */
	struct printer *printer;
	struct progress progress;
	struct fastpkt_error write_failure;
	uint64_t losses_noted; /* to the shipper */
	bool cannot_ship;
	bool ended;
};

/* These return KEEP_GOING, or the status to exit with. */
int settings_read(struct settings *settings, int argc, char **argv, struct output *output);
int privileges_drop(const struct settings *settings, const struct output *output);

/* tcpdump's -D. */
void interfaces_print(const struct output *output);

/* The one with that number in the list, or for 0 the first that is up. Returns whether found. */
bool interfaces_find(unsigned long number, char name[FASTPKT_NAME_SIZE]);

struct fastpkt_capture_stats stats_of(const struct daemon *daemon);
void report_ready(const struct daemon *daemon);
void report_progress(struct daemon *daemon, const struct fastpkt_capture_stats *stats);

/* tcpdump's counts, with between standing between them. */
void report_counts(const struct daemon *daemon, const char *between);
void report_summary(struct daemon *daemon);
