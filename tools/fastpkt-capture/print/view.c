/* SPDX-License-Identifier: MIT */
/* Decodes a packet as far as the options ask. */
#include "view.h"

#include <errno.h>
#include <stdlib.h>

/* The memory for the view of a packet within another. */
struct level {
	struct fastpkt_tunnel_header tunnel;
	struct fastpkt_icmp_error icmp_error;
	struct fastpkt_packet packet;
	struct fastpkt_decoded decoded;
	struct dns_view dns;
	struct view view;
};

struct examiner {
	struct print_options options;
	struct fastpkt_reassembler *reassembler; /* NULL unless asked for */
	struct fastpkt_decoded outer;
	struct fastpkt_decoded whole;
	struct dns_view dns;
	struct level levels[MAX_DEPTH + 1]; /* The last only finds out whether there is more. */
};

struct examiner *examiner_open(const struct print_options *options)
{
	struct examiner *examiner = calloc(1, sizeof(*examiner));

	if (!examiner)
		return NULL;
	if (options->reassemble && fastpkt_reassembler_open(NULL, &examiner->reassembler, NULL)) {
		free(examiner);
		return NULL;
	}
	examiner->options = *options;
	return examiner;
}

void examiner_close(struct examiner *examiner)
{
	if (!examiner)
		return;
	fastpkt_reassembler_close(examiner->reassembler);
	free(examiner);
}

/* The outermost fault is the one to report. */
static void note_malformed(struct view *view, unsigned int layer, const char *problem)
{
	if (view->malformed)
		return;
	view->malformed = fastpkt_layer_name(layer);
	view->problem = problem;
}

static const char *classify_fragment(int status)
{
	switch (status) {
	case 1:
		return "complete";
	case 0:
		return "held";
	case -EILSEQ:
		return "conflict";
	case -ENOMEM:
		return "no_memory";
	default:
		return "refused";
	}
}

static void reassemble(struct examiner *examiner, struct view *view)
{
	struct fastpkt_packet whole;
	int status =
		fastpkt_reassembler_add(examiner->reassembler, view->packet, view->outer, &whole);

	if (!view->outer->fragment)
		return;
	view->reassembly = classify_fragment(status);
	/* What the datagram carries is shown once, with the fragment that completes it. */
	if (!status)
		view->upper = NULL;
	if (status <= 0)
		return;
	view->upper = &examiner->whole;
	view->reassembled_len = whole.len;
	if (fastpkt_decode(&whole, &examiner->whole) == -EBADMSG)
		note_malformed(view, examiner->whole.malformed_layer, examiner->whole.problem);
}

/* Reads every record, to find faults, and keeps those that a line shows. */
static int read_records(struct dns_view *dns)
{
	struct fastpkt_dns_record record;
	int status;

	dns->has_question = false;
	dns->answer_count = 0;
	while ((status = fastpkt_dns_next(&dns->message, &record)) > 0) {
		if (record.section == FASTPKT_DNS_QUESTION && !dns->has_question) {
			dns->question = record;
			dns->has_question = true;
		} else if (record.section == FASTPKT_DNS_ANSWER && dns->answer_count < MAX_LISTED) {
			dns->answers[dns->answer_count++] = record;
		}
	}
	return status;
}

static void look_for_dns(struct dns_view *dns, struct view *view)
{
	int status = fastpkt_dns_find(view->upper, &dns->message);

	if (!status) {
		view->dns = dns;
		status = read_records(dns);
	}
	if (status == -EBADMSG)
		note_malformed(view, FASTPKT_LAYER_DNS, dns->message.problem);
	else if (status == -ENODATA && view->cut)
		view->cut = fastpkt_layer_name(FASTPKT_LAYER_DNS);
}

static void check_tcp_options(struct view *view)
{
	struct fastpkt_walk options;
	int status;

	fastpkt_walk_tcp(view->upper, &options);
	while ((status = fastpkt_walk_next(&options)) > 0)
		;
	if (status)
		note_malformed(view, FASTPKT_LAYER_TCP, "impossible option length");
}

static void note_faults(struct view *view)
{
	const struct fastpkt_decoded *outer = view->outer;

	if (outer->problem)
		note_malformed(view, outer->malformed_layer, outer->problem);
	if (view->packet->caplen < view->packet->len)
		view->cut = outer->cut_layer ? fastpkt_layer_name(outer->cut_layer) : "payload";
}

static void look_above_ip(const struct print_options *options, struct dns_view *dns,
			  struct view *view)
{
	if (options->check_sums)
		view->ip_sum = fastpkt_check_ip_sum(view->outer);
	if (!view->upper)
		return;
	if (options->check_sums)
		view->transport_sum = fastpkt_check_transport_sum(view->upper);
	/* A line of text lists the options, and so meets a fault by itself. */
	if (options->json)
		check_tcp_options(view);
	look_for_dns(dns, view);
}

/* Returns whether the viewed packet has another within it, which it then decodes into level. */
static bool enter(struct view *view, struct level *level)
{
	const struct fastpkt_tunnel_header *tunnel = &level->tunnel;
	const struct fastpkt_icmp_error *error = &level->icmp_error;
	int status = fastpkt_decode_quoted(view->upper, &level->icmp_error, &level->decoded);

	if (status != -ENOMSG) {
		view->icmp_error = error;
		level->packet =
			(struct fastpkt_packet){ .caplen = error->caplen, .len = error->len };
		return !status;
	}
	status = fastpkt_decode_inner(view->upper, &level->tunnel, &level->decoded);
	if (!tunnel->type)
		return false;
	view->tunnel = tunnel;
	level->packet = (struct fastpkt_packet){ .caplen = tunnel->caplen, .len = tunnel->len };
	return !status;
}

static void look_within(struct examiner *examiner, struct view *view)
{
	for (struct level *level = examiner->levels; view->upper && enter(view, level); level++) {
		view->is_too_deep = level == examiner->levels + MAX_DEPTH;
		if (view->is_too_deep)
			return;
		level->view = (struct view){ .packet = &level->packet,
					     .outer = &level->decoded,
					     .upper = &level->decoded };
		view->within = &level->view;
		view = &level->view;
		note_faults(view);
		look_above_ip(&examiner->options, &level->dns, view);
	}
}

void examine(struct examiner *examiner, struct view *view)
{
	view->unsupported = fastpkt_decode(view->packet, &examiner->outer) == -EPROTONOSUPPORT;
	view->outer = view->upper = &examiner->outer;
	note_faults(view);
	if (examiner->reassembler)
		reassemble(examiner, view);
	look_above_ip(&examiner->options, &examiner->dns, view);
	if (examiner->options.json)
		look_within(examiner, view);
}
