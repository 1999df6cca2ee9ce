/* SPDX-License-Identifier: MIT */
/* The highest rate at which a path to an echo server loses nothing, after RFC 2544. */
#ifndef FASTPKT_SEARCH_H
#define FASTPKT_SEARCH_H

#include <fastpkt/sender.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What kept a rate from being higher. */
enum fastpkt_limit {
	FASTPKT_LIMIT_UNKNOWN,	 /* the search has not got that far */
	FASTPKT_LIMIT_PATH,	 /* frames were lost outside this host, or the link refused them */
	FASTPKT_LIMIT_SENDER,	 /* this host could not send, or take back, any more */
	FASTPKT_LIMIT_LINE_RATE, /* the link is full */
	FASTPKT_LIMIT_RATE,	 /* the options' rate was reached */
};

struct fastpkt_search_trial {
	size_t struct_size;
	double frame_size; /* with FCS; the mean of a mix */
	double target_pps; /* 0 is unlimited */
	double pps;	   /* as sent */
	uint64_t sent;
	uint64_t lost;
	uint64_t dropped;      /* refused by the device, and so not sent */
	uint64_t dropped_here; /* of lost: came back, and were dropped by this host */
	uint32_t size_index;
	uint32_t reserved;
};

struct fastpkt_search_result {
	size_t struct_size;
	double frame_size;
	double pps;	     /* the highest that a trial sent without loss, or 0 */
	uint64_t rtt_p50_ns; /* of that trial */
	uint64_t rtt_p99_ns;
	uint32_t limited_by; /* enum fastpkt_limit */
	uint32_t trials;
};

struct fastpkt_search;

/*
 * The options are those of each trial. duration_ns is a trial's (1 s), rate is the highest to try
 * (line rate), and count must be 0. A flow without a size or payload stands for those of RFC
 * 2544's sizes that fit the MTU. What the flow, cpus and notifier point to must outlive the
 * search. Opens the port for all the trials, and fails as fastpkt_sender_open() does. The caller
 * closes *search.
 */
int fastpkt_search_open(const struct fastpkt_sender_options *options,
			struct fastpkt_search **search, struct fastpkt_error *error);

/*
 * Runs the next trial, on a sender's threads. Returns 1 with its figures, or 0 once the search
 * has ended or been stopped. Fails as a sender does, and with -ENOMSG if the echo server does not
 * answer. One thread at a time may call this and fastpkt_search_result().
 */
int fastpkt_search_step(struct fastpkt_search *search, struct fastpkt_search_trial *trial,
			struct fastpkt_error *error);

/* Ends the search, discarding the trial under way. Safe in any thread and in a signal handler. */
void fastpkt_search_stop(struct fastpkt_search *search);

/* The sizes are numbered from 0, smallest first. The result so far; fails with -EINVAL. */
unsigned int fastpkt_search_size_count(const struct fastpkt_search *search);
int fastpkt_search_result(const struct fastpkt_search *search, unsigned int size_index,
			  struct fastpkt_search_result *result);

/* For its route and its port only; it belongs to the search. */
struct fastpkt_sender *fastpkt_search_sender(struct fastpkt_search *search);

/* NULL is allowed. */
void fastpkt_search_close(struct fastpkt_search *search);

#ifdef __cplusplus
}
#endif

#endif
