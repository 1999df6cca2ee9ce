/* SPDX-License-Identifier: MIT */
#include "filter/terms.h"

#include <ctype.h>
#include <fastpkt/filter.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"
#define LONGEST_KEYWORD 31

/* Enough for a balanced tree over all the terms that the longest expression can have. */
#define MAX_PENDING 16

struct parser {
	pcap_t *handle;
	struct terms *terms;
	struct span token;	/* empty at the end */
	struct span qualifiers; /* those that a bare number, address or name would inherit */
	uint32_t nesting;
	int result;
};

static bool is_in_word(char character)
{
	return isalnum((unsigned char)character) || (character && strchr("-_.:$", character));
}

static struct span token_at(const char *text)
{
	size_t len = 0;

	text += strspn(text, SPACES);
	if (*text == '\\')
		len = strcspn(text, " !()\n\t");
	else if (!strncmp(text, "&&", 2) || !strncmp(text, "||", 2) || !strncmp(text, "!=", 2))
		len = 2;
	else if (!is_in_word(*text))
		len = *text != '\0';
	else
		while (is_in_word(text[len]))
			len++;
	return (struct span){ text, (int)len };
}

static struct span token_after(struct span token)
{
	return token_at(token.start + token.len);
}

/* The words are separated by single spaces. */
static bool is_one_of(struct span token, const char *words)
{
	while (*words) {
		size_t len = strcspn(words, " ");

		if (len == (size_t)token.len && !memcmp(words, token.start, len))
			return true;
		words += len + (words[len] == ' ');
	}
	return false;
}

static bool is_operator(struct span token)
{
	return is_one_of(token, "and or && ||");
}

static bool ends_operand(struct span token)
{
	return !token.len || *token.start == ')' || is_operator(token);
}

static bool is_qualifier(struct span token)
{
	return is_one_of(token, "src dst host net port portrange proto protochain gateway ra ta "
				"addr1 addr2 addr3 addr4 address1 address2 address3 address4");
}

struct text_survey fastpkt_terms_survey(struct span text)
{
	struct text_survey survey = { 0 };

	for (struct span token = token_at(text.start);
	     token.len && token.start < text.start + text.len; token = token_after(token)) {
		survey.tokens++;
		survey.operators += is_operator(token);
		survey.reads += *token.start == '[';
		survey.reads_link |= is_one_of(token, "link ether fddi tr wlan ppp slip") &&
				     *token_after(token).start == '[';
		survey.compares |= is_one_of(token, "< > = !=");
		survey.has_vlan |= is_one_of(token, "vlan");
		survey.moves_offsets |= is_one_of(token, "vlan mpls pppoes geneve vxlan lane llc");
	}
	return survey;
}

char *fastpkt_terms_fix_direction(const char *expression, bool is_outbound)
{
	char *fixed = malloc(2 * strlen(expression) + 1), *at = fixed;
	const char *copied = expression;

	if (!fixed)
		return NULL;
	for (struct span token = token_at(expression); token.len; token = token_after(token)) {
		bool holds = is_one_of(token, "outbound") == is_outbound;

		if (!is_one_of(token, "inbound outbound"))
			continue;
		at = mempcpy(at, copied, (size_t)(token.start - copied));
		at = stpcpy(at, holds ? "greater 0" : "not greater 0");
		copied = token.start + token.len;
	}
	stpcpy(at, copied);
	return fixed;
}

static void advance(struct parser *parser)
{
	parser->token = token_after(parser->token);
}

static uint32_t fail(struct parser *parser, int result)
{
	if (!parser->result)
		parser->result = result;
	return 0;
}

static uint32_t add(struct parser *parser, struct term term)
{
	if (parser->result)
		return 0;
	parser->terms->list[parser->terms->count] = term;
	return parser->terms->count++;
}

/* Takes a head such as `tcp dst port` or `src or dst net`. The span is empty if there is none. */
static struct span take_qualifiers(struct parser *parser)
{
	struct span token = parser->token, head = { token.start, 0 };

	if (!is_qualifier(token) && isalpha((unsigned char)*token.start) && !is_operator(token))
		token = token_after(token);
	while (is_qualifier(token)) {
		struct span next = token_after(token);

		head.len = (int)(token.start - head.start) + token.len;
		parser->token = next;
		if (is_one_of(token, "src dst") && is_operator(next) &&
		    is_one_of(token_after(next), "src dst"))
			next = token_after(next);
		token = next;
	}
	return head;
}

/* Takes all up to the next operator that is outside parentheses. */
static struct span take_text(struct parser *parser)
{
	struct span text = { parser->token.start, 0 };

	for (int open = 0; parser->token.len && (open || !ends_operand(parser->token));
	     advance(parser)) {
		open += (*parser->token.start == '(') - (*parser->token.start == ')');
		text.len = (int)(parser->token.start - text.start) + parser->token.len;
	}
	return text;
}

/* Alone, a name is a syntax error, which libpcap finds without looking the name up. */
static bool is_keyword(pcap_t *handle, struct span word)
{
	char text[LONGEST_KEYWORD + 1];
	struct bpf_program program;

	if (word.len > LONGEST_KEYWORD)
		return false;
	snprintf(text, sizeof(text), "%.*s", word.len, word.start);
	if (pcap_compile(handle, &program, text, false, 0))
		return !strstr(pcap_geterr(handle), "syntax error");
	pcap_freecode(&program);
	return true;
}

/* Whether the text is only a number, an address or a name. */
static bool is_bare_value(const struct parser *parser, struct span text)
{
	struct span first = token_at(text.start);

	if (fastpkt_terms_survey(text).compares)
		return false;
	if (!isalpha((unsigned char)*first.start) || memchr(first.start, ':', (size_t)first.len))
		return true;
	return first.len == text.len && !is_keyword(parser->handle, first);
}

static uint32_t parse_primitive(struct parser *parser, bool is_value)
{
	struct span text = take_text(parser);

	if (!text.len)
		return fail(parser, -EINVAL);
	if (!is_value && !is_bare_value(parser, text))
		parser->qualifiers.len = 0;
	else if (!parser->qualifiers.len)
		return fail(parser, -EINVAL);
	return add(parser, (struct term){ .qualifiers = parser->qualifiers, .text = text });
}

/* A parenthesis may also begin arithmetic, as in `(len - 14) > 60`. */
static bool starts_group(struct span token)
{
	const char *next = token.start;
	int open = 0;

	if (*next != '(')
		return false;
	do
		open += (*next == '(') - (*next == ')');
	while (*++next && open);
	return ends_operand(token_at(next));
}

/* NOLINTBEGIN(misc-no-recursion): FASTPKT_FILTER_MAX_NESTING bounds the depth */
static uint32_t parse_list(struct parser *parser, bool of_values);

/* The qualifiers inside parentheses do not reach what follows them. */
static uint32_t parse_group(struct parser *parser, bool of_values)
{
	struct span outer = parser->qualifiers;
	uint32_t term;

	if (++parser->nesting > FASTPKT_FILTER_MAX_NESTING)
		return fail(parser, -E2BIG);
	advance(parser);
	term = parse_list(parser, of_values);
	if (*parser->token.start != ')')
		return fail(parser, -EINVAL);
	advance(parser);
	parser->nesting--;
	parser->qualifiers = outer;
	return term;
}

/* Behind qualifiers, as in `port not (1 or 2)`, there can be only values. */
static uint32_t parse_operand(struct parser *parser, bool is_value)
{
	struct span head = { 0 };
	bool negated = false;
	uint32_t term;

	for (; is_one_of(parser->token, "not !"); advance(parser))
		negated = !negated;
	if (!is_value)
		head = take_qualifiers(parser);
	if (head.len) {
		parser->qualifiers = head;
		term = parse_operand(parser, true);
	} else if (starts_group(parser->token)) {
		term = parse_group(parser, is_value);
	} else {
		term = parse_primitive(parser, is_value);
	}
	return negated ? add(parser, (struct term){ .kind = TERM_NOT, .left = term }) : term;
}

/* Operands that one kind of operator joins. They form a balanced tree, which merges quickly. */
struct run {
	enum term_kind kind;
	uint32_t operands;
	uint32_t pending;
	uint32_t trees[MAX_PENDING];
};

static void join_last_two(struct parser *parser, struct run *run)
{
	uint32_t *last = &run->trees[--run->pending];

	last[-1] =
		add(parser, (struct term){ .kind = run->kind, .left = last[-1], .right = *last });
}

static void extend_run(struct parser *parser, struct run *run, uint32_t operand)
{
	run->trees[run->pending++] = operand;
	for (uint32_t count = ++run->operands; count % 2 == 0; count /= 2)
		join_last_two(parser, run);
}

static void end_run(struct parser *parser, struct run *run)
{
	while (run->pending > 1)
		join_last_two(parser, run);
	run->operands = 1;
}

/* `and` and `or` bind equally, from left to right. */
static uint32_t parse_list(struct parser *parser, bool of_values)
{
	struct run run = { 0 };

	extend_run(parser, &run, parse_operand(parser, of_values));
	while (!parser->result && is_operator(parser->token)) {
		enum term_kind kind = is_one_of(parser->token, "and &&") ? TERM_AND : TERM_OR;

		if (kind != run.kind)
			end_run(parser, &run);
		run.kind = kind;
		advance(parser);
		extend_run(parser, &run, parse_operand(parser, of_values));
	}
	end_run(parser, &run);
	return run.trees[0];
}
/* NOLINTEND(misc-no-recursion) */

int fastpkt_terms_split(pcap_t *handle, const char *expression, struct terms *terms)
{
	struct parser parser = { handle, terms, token_at(expression), .qualifiers = { "", 0 } };

	/* Each term takes at least one character. */
	*terms = (struct terms){ calloc(strlen(expression) + 1, sizeof(*terms->list)), 0 };
	if (!terms->list)
		return -ENOMEM;
	parse_list(&parser, false);
	if (parser.token.len)
		fail(&parser, -EINVAL);
	return parser.result;
}
