/* SPDX-License-Identifier: MIT */
#pragma once

#include "privileges.h"
#include "progress.h"
#include "search/search.h"

struct daemon {
	struct settings settings;
	struct output output;
	struct privileges privileges;
	struct search search;
	struct fastpkt_capture *capture;
	struct fastpkt_capture_info info;
	struct fastpkt_recorder *recorder;		       /* or NULL */
	struct fastpkt_shipper *shipper;		       /* or NULL */
	struct printer *printers[FASTPKT_MAX_CAPTURE_THREADS]; /* one for each thread that prints */
	unsigned int printer_count;
	struct flows flows;
	struct progress progress;
	struct fastpkt_error write_failure;
	uint64_t losses_noted;	    /* to the shipper */
	int64_t ends_ms;	    /* when the duration is over, or a signal was noticed */
	_Atomic unsigned int stops; /* how many signals have asked for the end */
	uint64_t counted_s;	    /* the second of the run in which -v last told the count */
	bool cannot_ship;
	_Atomic bool recorder_has_ended; /* Only the thread that sets it touches write_failure. */
	_Atomic bool has_lost_text;
	_Atomic bool ended;
};

/* From here on a signal stops the capture and the shipper, and the duration runs. */
void waiting_begin_run(struct daemon *daemon);

/* As fastpkt_capture_open(), but an input that stays silent is given up after the duration. */
int waiting_open_capture(struct daemon *daemon, struct fastpkt_error *error);

/* The recorder's open_file and keep_waiting. The context is the daemon. */
int waiting_open_file(void *context, const char *path, int flags);
int waiting_for_reader(void *context, uint64_t stalled_ns);

/* Returns KEEP_GOING, or the status to exit with. */
int outputs_open(struct daemon *daemon);

/* Returns the status to exit with. */
int outputs_finish(struct daemon *daemon);
void outputs_close(struct daemon *daemon);

/* Whether the outputs can take packets from all of the capture's threads at once. */
bool outputs_run_in_parallel(const struct daemon *daemon);

/* Runs the capture, and passes its packets and its drops to the outputs. Fails as the run does. */
int handler_run(struct daemon *daemon, struct fastpkt_error *error);

struct fastpkt_capture_stats stats_of(const struct daemon *daemon);
void report_ready(const struct daemon *daemon);
void report_progress(struct daemon *daemon, const struct fastpkt_capture_stats *stats);

/* tcpdump's counts, with between standing between them. */
void report_counts(const struct daemon *daemon, const char *between);
void report_summary(struct daemon *daemon);
