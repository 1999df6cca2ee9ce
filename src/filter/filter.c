/* SPDX-License-Identifier: MIT */
/* Compiling an expression to classic BPF, and running it in user space. */
#include "filter/assembler.h"
#include "filter/compose.h"
#include "filter/terms.h"
#include "filter/wrapped_links.h"

#include <byteswap.h>
#include <endian.h>
#include <fastpkt/filter.h>
#include <pcap/pcap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PCAP_MAGIC 0xa1b2c3d4
#define LINK_TYPE_LOOPBACK 0
#define QUOTED_LEN 120

/* The instructions that choose between the programs for the two byte orders. */
#define CHOICE_LEN 3
#define CLEARING_LEN (1 + BPF_MEMWORDS)

struct fastpkt_filter {
	uint32_t count;
	uint32_t wrapper; /* a link type whose header the program does not see, or 0 */
	bool has_choice;
	struct bpf_insn code[];
};

struct expression {
	const char *text;
	const char *typed; /* for messages; the text differs from it if it has a fixed direction */
};

static struct fastpkt_filter *allocate(size_t count)
{
	struct fastpkt_filter *filter = calloc(1, sizeof(*filter) + count * sizeof(*filter->code));

	if (filter)
		filter->count = (uint32_t)count;
	return filter;
}

/*
 * `protochain` loops, which Linux refuses in a socket filter, and which a crafted packet could keep
 * libpcap in for ever. So each jump back goes on into the next copy of the program.
 */
static void unroll(struct bpf_insn *code, uint32_t count, const struct bpf_program *program)
{
	uint32_t len = program->bf_len;

	for (uint32_t i = 0; i < count; i++) {
		code[i] = program->bf_insns[i % len];
		if (!jumps_back(&code[i]))
			continue;
		if (i + len < count)
			code[i].k += len;
		else
			code[i] = (struct bpf_insn)BPF_STMT(BPF_RET | BPF_K, 0);
	}
}

/*
 * `not geneve and vlan` reads scratch memory that it has not written. libpcap's verdict would then
 * depend on its stack, and Linux would refuse the program. Returns how many instructions it wrote.
 */
static uint32_t clear_scratch(struct bpf_insn code[static CLEARING_LEN],
			      const struct bpf_program *program)
{
	uint32_t words_read = 0, count = 0;

	for (uint32_t i = 0; i < program->bf_len; i++) {
		const struct bpf_insn *from = &program->bf_insns[i];

		if (from->code == (BPF_LD | BPF_MEM) || from->code == (BPF_LDX | BPF_MEM))
			words_read |= 1U << from->k % BPF_MEMWORDS;
	}
	if (words_read)
		code[count++] = (struct bpf_insn)BPF_STMT(BPF_LD, 0);
	for (uint32_t word = 0; word < BPF_MEMWORDS; word++)
		if (words_read & 1U << word)
			code[count++] = (struct bpf_insn)BPF_STMT(BPF_ST, word);
	return count;
}

/* Makes of libpcap's program one that gives the same verdict wherever it runs. */
static struct fastpkt_filter *adopt(const struct bpf_program *program)
{
	struct bpf_insn clearing[CLEARING_LEN];
	uint32_t first = clear_scratch(clearing, program);
	struct fastpkt_filter *filter =
		allocate(first + (size_t)program->bf_len * fastpkt_program_copies(program));

	if (!filter)
		return NULL;
	memcpy(filter->code, clearing, first * sizeof(*clearing));
	unroll(filter->code + first, filter->count - first, program);
	return filter;
}

/* libpcap gives its causes only as text. */
static enum fastpkt_reason reason_of(const char *libpcap_error)
{
	return strstr(libpcap_error, "inbound/outbound") ? FASTPKT_REASON_DIRECTION_IN_FILTER
							 : FASTPKT_REASON_NONE;
}

/* Without libpcap, which refuses even an empty expression for a link type that it lacks. */
static int make_constant(bool matches, struct fastpkt_filter **filter, struct fastpkt_error *error)
{
	*filter = allocate(1);
	if (!*filter)
		return FAIL_NO_MEMORY(error);
	(*filter)->code[0] =
		(struct bpf_insn)BPF_STMT(BPF_RET | BPF_K, matches ? FILTER_SNAPLEN : 0);
	return 0;
}

static int compile_on(pcap_t *handle, struct expression expression, uint32_t link_type,
		      struct fastpkt_filter **filter, struct fastpkt_error *error)
{
	const char *link_name = pcap_datalink_val_to_name(pcap_datalink(handle));
	bool composed = fastpkt_compose_is_needed(handle, expression.text);
	char reason[PCAP_ERRBUF_SIZE];
	struct bpf_program program;
	int result =
		composed ? fastpkt_compose(handle, expression.text, &program, reason)
			 : pcap_compile(handle, &program, expression.text, true, FILTER_NETMASK);
	const char *cause = composed ? reason : pcap_geterr(handle);

	if (result == -ENOMEM)
		return FAIL_NO_MEMORY(error);
	if (result && expression.text != expression.typed && strstr(cause, "rejects all"))
		return make_constant(false, filter, error);
	if (result)
		return FAIL_BECAUSE(error, -EINVAL, reason_of(cause),
				    "cannot compile the filter '%.*s%s' for link type %u (%s): %s. "
				    "Correct it as `man pcap-filter` describes",
				    QUOTED_LEN, expression.typed,
				    strlen(expression.typed) > QUOTED_LEN ? "..." : "", link_type,
				    link_name ? link_name : "unknown", cause);
	*filter = adopt(&program);
	if (composed)
		free(program.bf_insns);
	else
		pcap_freecode(&program);
	return *filter ? 0 : FAIL_NO_MEMORY(error);
}

/*
 * The handle is that of an empty file. Unlike pcap_open_dead(), that maps the link type, knows
 * every system's AF_INET6, and refuses the words that only a Linux socket can answer.
 */
static int compile(struct expression expression, uint32_t link_type, bool swapped,
		   struct fastpkt_filter **filter, struct fastpkt_error *error)
{
	struct pcap_file_header header = {
		.magic = swapped ? bswap_32(PCAP_MAGIC) : PCAP_MAGIC,
		.version_major = swapped ? bswap_16(PCAP_VERSION_MAJOR) : PCAP_VERSION_MAJOR,
		.version_minor = swapped ? bswap_16(PCAP_VERSION_MINOR) : PCAP_VERSION_MINOR,
		.snaplen = swapped ? bswap_32(FILTER_SNAPLEN) : FILTER_SNAPLEN,
		.linktype = swapped ? bswap_32(link_type) : link_type,
	};
	FILE *file = fmemopen(&header, sizeof(header), "r");
	char reason[PCAP_ERRBUF_SIZE];
	pcap_t *handle;
	int result;

	if (!file)
		return FAIL_NO_MEMORY(error);
	handle = pcap_fopen_offline(file, reason);
	if (!handle) {
		fclose(file);
		return FAIL(error, -EINVAL,
			    "libpcap cannot filter link type %u: %s. Give no filter", link_type,
			    reason);
	}
	result = compile_on(handle, expression, link_type, filter, error);
	pcap_close(handle);
	return result;
}

/* An address family is a small number, so it starts with zeros only if it is big-endian. */
static struct fastpkt_filter *join_byte_orders(const struct fastpkt_filter *little,
					       const struct fastpkt_filter *big)
{
	const struct bpf_insn choice[CHOICE_LEN] = {
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
		BPF_STMT(BPF_JMP | BPF_JA, little->count),
	};
	struct fastpkt_filter *filter = allocate((size_t)CHOICE_LEN + little->count + big->count);
	void *next;

	if (!filter)
		return NULL;
	filter->has_choice = true;
	next = mempcpy(filter->code, choice, sizeof(choice));
	next = mempcpy(next, little->code, little->count * sizeof(*little->code));
	memcpy(next, big->code, big->count * sizeof(*big->code));
	return filter;
}

/* BSD loopback has the address family in the byte order of the machine that captured it. */
static int compile_loopback(struct expression expression, struct fastpkt_filter **filter,
			    struct fastpkt_error *error)
{
	const bool we_are_big = BYTE_ORDER == BIG_ENDIAN;
	struct fastpkt_filter *little = NULL, *big = NULL;
	int result = compile(expression, LINK_TYPE_LOOPBACK, we_are_big, &little, error);

	if (!result)
		result = compile(expression, LINK_TYPE_LOOPBACK, !we_are_big, &big, error);
	if (!result)
		*filter = join_byte_orders(little, big);
	free(little);
	free(big);
	return result || *filter ? result : FAIL_NO_MEMORY(error);
}

/* libpcap takes a few expressions, such as `link[0] = 2`, even for a link type that wraps another.
 */
static int compile_wrapped(struct expression expression, uint32_t link_type,
			   struct fastpkt_filter **filter, struct fastpkt_error *error)
{
	struct span text = { expression.text, (int)strlen(expression.text) };
	int result = compile(expression, link_type, false, filter, NULL);

	if (!result)
		return 0;
	/* Such a read would silently move from the wrapping header to the packet within. */
	if (fastpkt_terms_survey(text).reads_link)
		return FAIL(
			error, -EINVAL,
			"in link type %u, a filter with link[] can have only comparisons of link[] "
			"and len: check its syntax, and test protocols in a second pass",
			link_type);
	result = compile(expression, fastpkt_unwrapped_link_type(link_type), false, filter, error);
	if (!result)
		(*filter)->wrapper = link_type;
	return result;
}

static bool is_blank(const char *expression)
{
	return !expression || !expression[strspn(expression, " \t\r\n")];
}

static int open_filter(struct expression expression, uint32_t link_type,
		       struct fastpkt_filter **filter, struct fastpkt_error *error)
{
	*filter = NULL;
	if (is_blank(expression.text))
		return make_constant(true, filter, error);
	if (strlen(expression.typed) > FASTPKT_FILTER_MAX_LEN)
		return FAIL(error, -EINVAL,
			    "the filter has %zu bytes, and the limit is %d: shorten it, with `net` "
			    "and `portrange` in place of lists",
			    strlen(expression.typed), FASTPKT_FILTER_MAX_LEN);
	if (link_type > UINT16_MAX)
		return FAIL(error, -EINVAL,
			    "%u is no link type: give the low 16 bits of the file's field",
			    link_type);
	if (link_type == LINK_TYPE_LOOPBACK)
		return compile_loopback(expression, filter, error);
	if (fastpkt_unwrapped_link_type(link_type) != link_type)
		return compile_wrapped(expression, link_type, filter, error);
	return compile(expression, link_type, false, filter, error);
}

int fastpkt_filter_open(const char *expression, uint32_t link_type, struct fastpkt_filter **filter,
			struct fastpkt_error *error)
{
	return open_filter((struct expression){ expression, expression }, link_type, filter, error);
}

/* Marks the instructions that can follow one. Every length is at least 0. */
static void mark_successors(const struct bpf_insn *instruction, bool *next)
{
	if (instruction->code == (BPF_JMP | BPF_JA)) {
		next[instruction->k] = true;
	} else if (BPF_CLASS(instruction->code) == BPF_JMP) {
		next[instruction->jt] = true;
		next[instruction->jf] |=
			instruction->code != (BPF_JMP | BPF_JGE | BPF_K) || instruction->k;
	} else if (BPF_CLASS(instruction->code) != BPF_RET) {
		*next = true;
	}
}

/* Leaves a single instruction of a program that can reach only one of the two verdicts. */
static void fold_constant(struct fastpkt_filter *filter)
{
	bool *is_reached = calloc(filter->count, sizeof(*is_reached));
	bool can_match = false, can_refuse = false;

	if (!is_reached)
		return;
	*is_reached = true;
	for (uint32_t i = 0; i < filter->count; i++) {
		const struct bpf_insn *instruction = &filter->code[i];

		if (!is_reached[i])
			continue;
		mark_successors(instruction, is_reached + i + 1);
		if (BPF_CLASS(instruction->code) == BPF_RET)
			*(instruction->k ? &can_match : &can_refuse) = true;
	}
	free(is_reached);
	if (can_match && can_refuse)
		return;
	*filter = (struct fastpkt_filter){ .count = 1 };
	*filter->code = (struct bpf_insn)BPF_STMT(BPF_RET | BPF_K, can_match ? FILTER_SNAPLEN : 0);
}

int fastpkt_filter_open_one_way(const char *expression, uint32_t link_type,
				enum fastpkt_direction direction, struct fastpkt_filter **filter,
				struct fastpkt_error *error)
{
	const char *typed = expression ?: "";
	bool has_direction;
	char *fixed;
	int result;

	*filter = NULL;
	if (direction != FASTPKT_DIRECTION_IN && direction != FASTPKT_DIRECTION_OUT)
		return FAIL(error, -EINVAL,
			    "%u is not one direction: give FASTPKT_DIRECTION_IN or _OUT",
			    direction);
	fixed = fastpkt_terms_fix_direction(typed, direction == FASTPKT_DIRECTION_OUT);
	if (!fixed)
		return FAIL_NO_MEMORY(error);
	has_direction = strcmp(fixed, typed) != 0;
	result = open_filter((struct expression){ has_direction ? fixed : typed, typed }, link_type,
			     filter, error);
	free(fixed);
	if (!result && has_direction)
		fold_constant(*filter);
	return result;
}

/* Where the first program would match, this one refuses; where it would not, the second begins. */
static struct fastpkt_filter *join_excluding(const struct fastpkt_filter *excluded,
					     const struct fastpkt_filter *wanted)
{
	struct fastpkt_filter *filter = allocate((size_t)excluded->count + wanted->count);

	if (!filter)
		return NULL;
	filter->wrapper = excluded->wrapper;
	memcpy(filter->code + excluded->count, wanted->code, wanted->count * sizeof(*wanted->code));
	for (uint32_t i = 0; i < excluded->count; i++) {
		struct bpf_insn *instruction = &filter->code[i];

		*instruction = excluded->code[i];
		if (instruction->code == (BPF_RET | BPF_K) && instruction->k)
			instruction->k = 0;
		else if (instruction->code == (BPF_RET | BPF_K))
			*instruction = (struct bpf_insn)BPF_STMT(BPF_JMP | BPF_JA,
								 excluded->count - i - 1);
	}
	return filter;
}

static bool may_have_tags(uint32_t link_type)
{
	return link_type == DLT_EN10MB || link_type == DLT_LINUX_SLL || link_type == DLT_LINUX_SLL2;
}

int fastpkt_filter_exclude(const char *expression, uint32_t link_type,
			   struct fastpkt_filter **filter, struct fastpkt_error *error)
{
	struct fastpkt_filter *excluded = NULL, *all = NULL, *joined = NULL;
	char *tagged = NULL;
	int result;

	if (is_blank(expression))
		return FAIL(error, -EINVAL, "an empty exclusion would leave nothing: give none");
	if (strlen(expression) > FASTPKT_FILTER_MAX_EXCLUDED_LEN)
		return FAIL(error, -EINVAL,
			    "the exclusion has %zu bytes, and the limit is %d: shorten it",
			    strlen(expression), FASTPKT_FILTER_MAX_EXCLUDED_LEN);
	result = *filter ? 0 : make_constant(true, &all, error);

	if (!result && may_have_tags(link_type) &&
	    asprintf(&tagged, "(%s) or (vlan and ((%s) or (vlan and (%s))))", expression,
		     expression, expression) < 0)
		result = FAIL_NO_MEMORY(error);
	if (!result)
		result = fastpkt_filter_open(tagged ? tagged : expression, link_type, &excluded,
					     error);
	if (!result && *filter && (*filter)->count > 1 && (*filter)->wrapper != excluded->wrapper)
		result =
			FAIL(error, -EINVAL,
			     "in link type %u, the filter and the exclusion must both be about the "
			     "packet within: join them with `and not`",
			     link_type);
	if (!result)
		joined = join_excluding(excluded, all ? all : *filter);
	free(tagged);
	free(all);
	free(excluded);
	if (!joined)
		return result ? result : FAIL_NO_MEMORY(error);
	free(*filter);
	*filter = joined;
	return 0;
}

void fastpkt_filter_close(struct fastpkt_filter *filter)
{
	free(filter);
}

int fastpkt_filter_matches(const struct fastpkt_filter *filter, const uint8_t *data,
			   uint32_t caplen, uint32_t len)
{
	/* A packet too short to show its byte order may still match by its length. */
	uint32_t first = filter->has_choice && caplen < sizeof(uint16_t) ? CHOICE_LEN : 0;
	uint32_t skipped = filter->wrapper ? fastpkt_wrapper_len(filter->wrapper, data, caplen) : 0;

	return bpf_filter(filter->code + first, data + skipped, len, caplen - skipped) != 0;
}

const void *fastpkt_filter_program(const struct fastpkt_filter *filter, size_t *instructions)
{
	*instructions = filter->count;
	return filter->code;
}
