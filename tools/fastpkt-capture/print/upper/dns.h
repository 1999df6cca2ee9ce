/* SPDX-License-Identifier: MIT */
/* What the files that print a DNS message share. */
#pragma once

#include "upper.h"

#define DNS_TYPE_OPT 41
#define DNS_QUESTION_FIELDS_LEN 4
#define DNS_RECORD_FIELDS_LEN 10

struct dns_message {
	struct line *line;
	struct span bytes;
	size_t text_limit; /* how long the line may grow */
	uint32_t verbosity;
	bool is_multicast;
};

/* Each takes an offset in the message, and returns the offset behind the item, or 0 on failure. */
uint32_t skip_dns_name(const struct dns_message *message, uint32_t at);
uint32_t print_dns_name(const struct dns_message *message, uint32_t at);
uint32_t print_dns_question(const struct dns_message *message, uint32_t at);
uint32_t print_dns_record(const struct dns_message *message, uint32_t at);

/* The options were captured whole. */
bool print_edns_options(const struct dns_message *message, struct span options);

/* Compression lets a few bytes repeat a long name. This says so once the text is too long. */
static inline bool dns_text_fits(const struct dns_message *message)
{
	if ((size_t)(message->line->at - message->line->start) <= message->text_limit)
		return true;
	line_text(message->line, "<TOO MUCH TEXT>");
	return false;
}
