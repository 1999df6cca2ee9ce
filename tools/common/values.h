/* SPDX-License-Identifier: MIT */
/*
 * Values as people type them, beyond those of <fastpkt/units.h>. Each parser returns NULL, or a
 * static sentence that says what is wrong and which spellings work.
 */
#pragma once

#include <fastpkt/fastpkt.h>
#include <stdbool.h>

#define MAX_LIST 1024

struct rate {
	double value;  /* 0 is unlimited */
	uint32_t unit; /* enum fastpkt_rate_unit */
};

struct number_list {
	uint32_t count;
	uint32_t list[MAX_LIST];
};

struct prefix_list {
	uint32_t count;
	struct fastpkt_prefix list[MAX_LIST];
};

/* Adds to the list. What is wrong may stand in *scratch. */
const char *parse_prefixes(const char *text, struct prefix_list *prefixes,
			   struct fastpkt_error *scratch);

/* A number of frames, TIME, or TIME@RATE. What is wrong may stand in *scratch. */
const char *parse_rx_ring(const char *text, struct fastpkt_port_options *port,
			  struct fastpkt_error *scratch);

const char *parse_factor(const char *text, double *factor);
const char *parse_nanoseconds(const char *text, double *ns);
const char *parse_latency(const char *text, uint64_t *ns);
const char *parse_percent(const char *text, double *percent);
const char *parse_size(const char *text, uint32_t bare_unit, uint64_t *bytes);
const char *parse_udp_ports(const char *text, struct fastpkt_udp_ports *ports);
const char *parse_list(const char *text, struct number_list *numbers);

/* Up to limit + 1 bytes of a file, with a NUL after them, for free(); or NULL, with errno set. */
char *read_small_file(const char *path, size_t limit, size_t *len);
