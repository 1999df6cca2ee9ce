/* SPDX-License-Identifier: MIT */
/* An expression, split at its `and`, `or` and `not` as libpcap's grammar would split it. */
#pragma once

#include "base/base.h"

#include <pcap/pcap.h>

/* A part of the expression's text. */
struct span {
	const char *start;
	int len;
};

enum term_kind {
	TERM_PRIMITIVE,
	TERM_NOT,
	TERM_AND,
	TERM_OR,
};

struct term {
	enum term_kind kind;
	uint32_t left; /* the operands, by their place in the list; `not` has only this one */
	uint32_t right;
	/* A primitive is these two in a row. In `port 1 or 2`, both have the qualifier `port`. */
	struct span qualifiers;
	struct span text;
};

/* Operands come before their operator, and primitives in the order of the text. */
struct terms {
	struct term *list;
	uint32_t count;
};

/* What a piece of text holds. */
struct text_survey {
	uint32_t tokens;
	uint32_t operators; /* `and` and `or` */
	uint32_t reads;	    /* such as ip[8] */
	bool reads_link;    /* it has link[] or ether[] */
	bool compares;
	bool has_vlan;
	bool moves_offsets; /* it has a word such as `vlan`, which changes all that follows */
};

struct text_survey fastpkt_terms_survey(struct span text);

/*
 * Copies an expression, with a test that always holds in place of one of the words `inbound` and
 * `outbound`, and its opposite in place of the other. Returns NULL if out of memory.
 */
char *fastpkt_terms_fix_direction(const char *expression, bool is_outbound);

/*
 * The last term is the whole expression. The handle is only asked which words are keywords.
 * Fails with -ENOMEM, -EINVAL for a syntax error, and -E2BIG if parentheses nest too deeply.
 * The caller frees terms->list, also after a failure.
 */
int fastpkt_terms_split(pcap_t *handle, const char *expression, struct terms *terms);
