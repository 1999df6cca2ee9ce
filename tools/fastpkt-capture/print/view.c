/* SPDX-License-Identifier: MIT */
/* Decodes a packet as far as the options ask. */
#include "view.h"

#include <errno.h>
#include <stdlib.h>

struct examiner {
	struct print_options options;
	struct fastpkt_reassembler *reassembler; /* NULL unless asked for */
	struct fastpkt_decoded outer;
	struct fastpkt_decoded whole;
	struct dns_view dns;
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

void examine(struct examiner *examiner, struct view *view)
{
	const struct fastpkt_decoded *outer = &examiner->outer;

	view->unsupported = fastpkt_decode(view->packet, &examiner->outer) == -EPROTONOSUPPORT;
	view->outer = view->upper = outer;
	if (outer->problem)
		note_malformed(view, outer->malformed_layer, outer->problem);
	if (view->packet->caplen < view->packet->len)
		view->cut = outer->cut_layer ? fastpkt_layer_name(outer->cut_layer) : "payload";
	if (examiner->reassembler)
		reassemble(examiner, view);
	if (examiner->options.check_sums)
		view->ip_sum = fastpkt_check_ip_sum(outer);
	if (!view->upper)
		return;
	if (examiner->options.check_sums)
		view->transport_sum = fastpkt_check_transport_sum(view->upper);
	/* A line of text lists the options, and so meets a fault by itself. */
	if (examiner->options.json)
		check_tcp_options(view);
	look_for_dns(&examiner->dns, view);
}
