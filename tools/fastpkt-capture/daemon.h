/* SPDX-License-Identifier: MIT */
#pragma once

#include "privileges.h"
#include "progress.h"

struct daemon {
	struct settings settings;
	struct output output;
	struct privileges privileges;
	struct fastpkt_capture *capture;
	struct fastpkt_capture_info info;
	struct fastpkt_recorder *recorder;		       /* this, */
	struct fastpkt_shipper *shipper;		       /* this or both, or else */
	struct printer *printers[FASTPKT_MAX_CAPTURE_THREADS]; /* one for each thread that prints */
	unsigned int printer_count;
	struct progress progress;
	struct fastpkt_error write_failure;
	uint64_t losses_noted;	    /* to the shipper */
	int64_t ends_ms;	    /* when the duration is over, or a signal was noticed */
	_Atomic unsigned int stops; /* how many signals have asked for the end */
	bool cannot_ship;
	_Atomic bool recorder_has_ended; /* Only the thread that sets it touches write_failure. */
	_Atomic bool ended;
};

/* From here on a signal stops the capture and the shipper, and the duration runs. */
void waiting_begin_run(struct daemon *daemon);

/* As fastpkt_capture_open(), but an input that stays silent is given up after the duration. */
int waiting_open_capture(struct daemon *daemon, struct fastpkt_error *error);

/* The recorder's open_file and keep_waiting. The context is the daemon. */
int waiting_open_file(void *context, const char *path, int flags);
int waiting_for_reader(void *context, uint64_t stalled_ns);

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
