/* SPDX-License-Identifier: MIT */
/* What the library's decoder finds in a packet. */
#pragma once

#include "print_options.h"

#include <fastpkt/capture.h>
#include <stdbool.h>

/* The most DNS answers or MPLS labels that a line lists. */
#define MAX_LISTED 8

/* The most tunnels and ICMP quotes that are entered, one within the other. */
#define MAX_DEPTH 8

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

	/* The rest is filled in only for JSON. */
	const struct fastpkt_tunnel_header *tunnel;  /* NULL if it is not a tunnel */
	const struct fastpkt_icmp_error *icmp_error; /* NULL if it is not one */
	const struct view
		*within;  /* the packet that the tunnel carries or the error quotes, or NULL */
	bool is_too_deep; /* There is such a packet, but beyond MAX_DEPTH. */
};

struct examiner;

/* NULL if memory is short. */
struct examiner *examiner_open(const struct print_options *options);
void examiner_close(struct examiner *examiner);

/* Fills in a view that has only its packet. The view is valid until the next call. */
void examine(struct examiner *examiner, struct view *view);
