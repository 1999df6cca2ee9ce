/* SPDX-License-Identifier: MIT */
/* What is known of a packet, and the two ways to write it down. */
#pragma once

#include "print_options.h"

#include <fastpkt/capture.h>
#include <stdbool.h>

/* Lists in a line are bounded, so that no line is longer than LINE_ROOM. */
#define MAX_LISTED 8
#define LINE_ROOM 65536
#define NS_PER_SECOND 1000000000U

struct dns_view {
	struct fastpkt_dns message;
	struct fastpkt_dns_record question;
	struct fastpkt_dns_record answers[MAX_LISTED];
	unsigned int answer_count;
	bool has_question;
};

struct view {
	const struct fastpkt_packet *packet;
	const struct fastpkt_decoded *outer; /* the packet itself */
	const struct fastpkt_decoded *upper; /* for what is above IP: it, its datagram, or NULL */
	struct dns_view *dns;		     /* NULL if it is not DNS */
	const char *cut;		     /* the layer in which the capture ends, or NULL */
	const char *malformed;		     /* a layer, or NULL */
	const char *problem;		     /* with malformed */
	const char *reassembly;		     /* what became of a fragment, or NULL */
	uint32_t reassembled_len;	     /* of the datagram that it completes */
	enum fastpkt_sum_verdict ip_sum;
	enum fastpkt_sum_verdict transport_sum;
	bool unsupported; /* its link type */
};

struct examiner;

/* NULL if memory is short. */
struct examiner *examiner_open(const struct print_options *options);
void examiner_close(struct examiner *examiner);

/* Fills in a view that has only its packet. The view is valid until the next call. */
void examine(struct examiner *examiner, struct view *view);

/* Each writes at a place with enough room, and returns the end of what it wrote. */
char *print_text(char *at, const struct view *view); /* between the time and the newline */
char *print_transport(char *at, const struct view *view);
char *print_dns(char *at, struct dns_view *dns);
char *print_dns_type(char *at, uint16_t type);
char *print_dns_data(char *at, struct fastpkt_dns *dns, const struct fastpkt_dns_record *record);
char *print_tcp_flags(char *at, uint16_t flags);
char *print_json(char *at, const struct view *view); /* NULL if memory is short */

/* NULL for a protocol without a name here. */
const char *print_protocol_name(uint8_t protocol);
