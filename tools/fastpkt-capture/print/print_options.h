/* SPDX-License-Identifier: MIT */
/* How packets are printed. The letters are tcpdump's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct print_options {
	const char *live_interface; /* NULL if the packets come from files */
	uint32_t verbosity;	    /* the number of -v */
	uint32_t time_style;	    /* the number of -t */
	uint32_t ascii;		    /* the number of -A */
	uint32_t hex;		    /* the number of -x */
	uint32_t hex_and_ascii;	    /* the number of -X */
	bool link_header;
	bool quiet;
	bool absolute_sequences;
	bool skip_checksums;
	bool numbered;
	bool nanoseconds;
	bool json;
	bool check_sums;
	bool reassemble;
	bool show_interface; /* The user asks for show_place. */
	bool show_place;     /* The packets come from several interfaces or hosts. */
};

enum time_style {
	TIME_OF_DAY,
	TIME_NONE,
	TIME_SINCE_1970,
	TIME_SINCE_PREVIOUS,
	TIME_WITH_DATE,
	TIME_SINCE_FIRST,
};

/* Whether a line depends on packets that another thread might get. */
static inline bool print_needs_one_thread(const struct print_options *options)
{
	return options->reassemble || options->numbered ||
	       options->time_style == TIME_SINCE_PREVIOUS ||
	       options->time_style >= TIME_SINCE_FIRST;
}

/* clang-format off */
#define PRINT_OPTIONS(print) \
	{ "verbose", 'v', OPTION_LEVEL, &(print)->verbosity, \
	  .heading = "Printing:", \
	  .help = "print more of each packet; -vv and -vvv print yet more" }, \
	{ "quick", 'q', OPTION_SWITCH, &(print)->quiet, \
	  .help = "print less of each packet" }, \
	{ "link-header", 'e', OPTION_SWITCH, &(print)->link_header, \
	  .help = "print MAC addresses and VLAN tags" }, \
	{ "ascii", 'A', OPTION_LEVEL, &(print)->ascii, \
	  .help = "print each packet's bytes as text" }, \
	{ "hex", 'x', OPTION_LEVEL, &(print)->hex, \
	  .help = "print them in hex; -xx includes the link header" }, \
	{ "hex-ascii", 'X', OPTION_LEVEL, &(print)->hex_and_ascii, \
	  .help = "print them both ways; -XX includes the link header" }, \
	{ "time-style", 't', OPTION_LEVEL, &(print)->time_style, \
	  .help = "-t no time; -tt since 1970; -ttt since the last packet\n" \
		  "-tttt with the date; -ttttt since the first packet" }, \
	{ "number", '#', OPTION_SWITCH, &(print)->numbered, \
	  .help = "number the packets" }, \
	{ "show-interface", 0, OPTION_SWITCH, &(print)->show_interface, \
	  .help = "print the host and interface that saw each packet" }, \
	{ "absolute-tcp-sequence-numbers", 'S', OPTION_SWITCH, &(print)->absolute_sequences, \
	  .help = "do not count TCP's sequence numbers from the start" }, \
	{ "dont-verify-checksums", 'K', OPTION_SWITCH, &(print)->skip_checksums, \
	  .help = "do not verify checksums for -v" }, \
	{ "check-sums", 0, OPTION_SWITCH, &(print)->check_sums, \
	  .help = "verify the checksums of the printed packets" }, \
	{ "reassemble", 0, OPTION_SWITCH, &(print)->reassemble, \
	  .help = "reassemble IP fragments before printing" }
/* clang-format on */
