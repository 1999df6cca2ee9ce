/* SPDX-License-Identifier: MIT */
/*
 * Translates a filter, runs the result in a model of XDP, and compares with libpcap's verdict.
 * An input is a frame, then choices that build classic BPF or an expression. Expressions are made
 * of numbers and keywords alone, so no name is ever looked up.
 */
#include "base/base.h"
#include "filter/translate.h"

#include <endian.h>
#include <fastpkt/filter.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition)                                                                         \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "line %d: not %s\n", __LINE__, #condition);                \
			abort();                                                                   \
		}                                                                                  \
	} while (0)

#define MAX_PROGRAM 400
#define MAX_TERMS 5
#define STACK_SIZE 512
#define NEXT_MAP_FD 77
#define UNSET 0xdeadbeefdeadbeef
/* The model's addresses. Those of the frame fit a field of struct xdp_md. */
#define FRAME_AT 0x10000000
#define STACK_END 0x700000000000
#define CONTEXT_AT 0x600000000000

/* libpcap's interpreter. Its header and Linux's both define struct bpf_insn. */
unsigned int bpf_filter(const struct sock_filter *code, const uint8_t *data, unsigned int len,
			unsigned int caplen);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
	const uint8_t *data;
	size_t left;
};

struct frame {
	const uint8_t *data;
	uint32_t len;
	uint32_t first_len; /* of its first buffer */
};

struct machine {
	struct frame frame;
	uint64_t registers[MAX_BPF_REG];
	uint8_t stack[STACK_SIZE];
	bool written[STACK_SIZE];
};

static uint32_t take(struct input *input, size_t bytes)
{
	uint32_t value = 0;

	for (; bytes && input->left; bytes--, input->left--)
		value = value << 8 | *input->data++;
	return value;
}

#define PICK(input, choices) ((choices)[take(input, 1) % ARRAY_SIZE(choices)])

static uint32_t take_number(struct input *input)
{
	static const uint32_t edges[] = { 0,	      1,	  31,	     32,	 33,
					  0xfffb,     0xffff,	  0x10000,   0x7fffffff, 0x80000000,
					  0xfffff000, 0xfffffffc, 0xffffffff };
	uint32_t first = take(input, 1);

	if (first < 0xc0)
		return first;
	return first < 0xe0 ? PICK(input, edges) : take(input, 4);
}

static void store(struct machine *machine, uint64_t address, const void *from, size_t size)
{
	uint64_t at = address - (STACK_END - STACK_SIZE);

	REQUIRE(at <= STACK_SIZE - size && at % size == 0);
	memcpy(machine->stack + at, from, size);
	memset(machine->written + at, true, size);
}

static uint64_t load(const struct machine *machine, uint64_t address, uint8_t size_code)
{
	size_t size = size_code == BPF_W ? 4 : size_code == BPF_H ? 2 : 1;
	uint64_t at = address - (STACK_END - STACK_SIZE);
	union {
		uint32_t word;
		uint16_t half;
		uint8_t byte;
	} value = { 0 };

	if (address == CONTEXT_AT + offsetof(struct xdp_md, data))
		return FRAME_AT;
	if (address == CONTEXT_AT + offsetof(struct xdp_md, data_end))
		return FRAME_AT + machine->frame.first_len;
	if (at <= STACK_SIZE - size) {
		REQUIRE(!memchr(machine->written + at, false, size));
		memcpy(&value, machine->stack + at, size);
	} else {
		REQUIRE(address >= FRAME_AT &&
			address + size <= FRAME_AT + machine->frame.first_len);
		memcpy(&value, machine->frame.data + (address - FRAME_AT), size);
	}
	return size == 4 ? value.word : size == 2 ? value.half : value.byte;
}

/* As RFC 9669 has them. */
static uint32_t compute(const struct bpf_insn *instruction, uint32_t left, uint32_t right)
{
	switch (BPF_OP(instruction->code)) {
	case BPF_ADD:
		return left + right;
	case BPF_SUB:
		return left - right;
	case BPF_MUL:
		return left * right;
	case BPF_DIV:
		return right ? left / right : 0;
	case BPF_MOD:
		return right ? left % right : left;
	case BPF_OR:
		return left | right;
	case BPF_AND:
		return left & right;
	case BPF_XOR:
		return left ^ right;
	case BPF_LSH:
		return left << right % 32;
	case BPF_RSH:
		return left >> right % 32;
	case BPF_NEG:
		return -left;
	case BPF_MOV:
		return right;
	default:
		REQUIRE(instruction->code == (BPF_ALU | BPF_END | BPF_TO_BE));
		return instruction->imm == 16 ? htobe16((uint16_t)left) : htobe32(left);
	}
}

static uint64_t compute_wide(uint8_t code, uint64_t left, uint64_t right)
{
	if (BPF_OP(code) == BPF_MOV)
		return right;
	REQUIRE(BPF_OP(code) == BPF_ADD || BPF_OP(code) == BPF_SUB);
	return BPF_OP(code) == BPF_ADD ? left + right : left - right;
}

static bool holds(uint8_t code, uint64_t left, uint64_t right)
{
	switch (BPF_OP(code)) {
	case BPF_JEQ:
		return left == right;
	case BPF_JNE:
		return left != right;
	case BPF_JGT:
		return left > right;
	case BPF_JGE:
		return left >= right;
	case BPF_JLT:
		return left < right;
	case BPF_JLE:
		return left <= right;
	case BPF_JSET:
		return left & right;
	default:
		REQUIRE(code == (BPF_JMP | BPF_JA));
		return true;
	}
}

/* Returns whether it was the tail call. */
static bool call(struct machine *machine, int32_t helper)
{
	uint64_t *r = machine->registers;

	REQUIRE(r[1] == CONTEXT_AT);
	if (helper == BPF_FUNC_tail_call) {
		REQUIRE(r[2] == NEXT_MAP_FD && r[3] == 0);
		return true;
	}
	if (helper == BPF_FUNC_xdp_get_buff_len) {
		r[0] = machine->frame.len;
	} else {
		REQUIRE(helper == BPF_FUNC_xdp_load_bytes && r[2] <= FILTER_REACH && r[4] &&
			r[4] <= 4);
		r[0] = r[2] + r[4] > machine->frame.len ? (uint64_t)-EINVAL : 0;
		if (!r[0])
			store(machine, r[3], machine->frame.data + r[2], r[4]);
	}
	for (int i = BPF_REG_1; i <= BPF_REG_5; i++)
		r[i] = UNSET;
	return false;
}

/* Returns how many instructions to skip. */
static int step(struct machine *machine, const struct bpf_insn *now)
{
	uint64_t *left = &machine->registers[now->dst_reg],
		 source = machine->registers[now->src_reg];
	uint64_t right = BPF_SRC(now->code) == BPF_X ? source : (uint64_t)now->imm;
	uint32_t word = (uint32_t)(BPF_CLASS(now->code) == BPF_STX ? source : (uint64_t)now->imm);

	switch (BPF_CLASS(now->code)) {
	case BPF_ALU:
		*left = compute(now, (uint32_t)*left, (uint32_t)right);
		return 0;
	case BPF_ALU64:
		*left = compute_wide(now->code, *left, right);
		return 0;
	case BPF_JMP:
		return holds(now->code, *left, right) ? now->off : 0;
	case BPF_JMP32:
		return holds(now->code, (uint32_t)*left, (uint32_t)right) ? now->off : 0;
	case BPF_LDX:
		*left = load(machine, source + (uint64_t)now->off, BPF_SIZE(now->code));
		return 0;
	case BPF_LD:
		*left = (uint64_t)now->imm;
		return 1;
	default:
		store(machine, *left + (uint64_t)now->off, &word, sizeof(word));
		return 0;
	}
}

static bool is_taken(const struct bpf_insn *program, struct frame frame)
{
	struct machine machine = { .frame = frame };

	for (int i = 0; i < MAX_BPF_REG; i++)
		machine.registers[i] = UNSET;
	machine.registers[BPF_REG_1] = CONTEXT_AT;
	machine.registers[BPF_REG_10] = STACK_END;
	for (; program->code != (BPF_JMP | BPF_EXIT); program++)
		if (program->code != (BPF_JMP | BPF_CALL))
			program += step(&machine, program);
		else if (call(&machine, program->imm))
			return true;
	REQUIRE(machine.registers[BPF_REG_0] == XDP_PASS);
	return false;
}

/* What the verifier asks first: no dead code, and no jump or fall out of the program. */
static void check_flow(const struct bpf_insn *program, int count)
{
	bool *reached = calloc((size_t)count, sizeof(*reached));

	REQUIRE(reached && program[count - 1].code == (BPF_JMP | BPF_EXIT));
	reached[0] = true;
	for (int i = 0; i < count - 1; i++) {
		uint8_t code = program[i].code;

		REQUIRE(reached[i]);
		reached[i + 1] |= code != (BPF_JMP | BPF_JA);
		if (BPF_CLASS(code) != BPF_JMP && BPF_CLASS(code) != BPF_JMP32)
			continue;
		REQUIRE(program[i].off >= 0 && i + 1 + program[i].off < count);
		reached[i + 1 + program[i].off] = true;
	}
	free(reached);
}

/* Returns false if the translator refuses the program. */
static bool compare(const struct sock_filter *code, size_t count, struct frame frame)
{
	for (enum filter_access access = FILTER_DIRECT; access <= FILTER_HELPER; access++) {
		const struct filter_source source = { code, count, access, NEXT_MAP_FD };
		const struct frame whole = { frame.data, frame.len, frame.len };
		struct bpf_insn *program;
		int result = fastpkt_filter_translate(&source, &program);

		if (result == -E2BIG)
			continue;
		if (result < 0)
			return false;
		check_flow(program, result);
		REQUIRE(is_taken(program, access == FILTER_DIRECT ? whole : frame) ==
			!!bpf_filter(code, frame.data, frame.len, frame.len));
		free(program);
	}
	return true;
}

/* Most are sound, or few programs would be. */
static struct sock_filter take_instruction(struct input *input, uint32_t following)
{
	static const uint8_t codes[] = {
		0x00, 0x20, 0x28, 0x30, 0x40, 0x48, 0x50, 0x60, 0x80, 0x01, 0x61, 0x81, 0xb1,
		0x02, 0x03, 0x04, 0x0c, 0x14, 0x1c, 0x24, 0x2c, 0x34, 0x3c, 0x44, 0x4c, 0x54,
		0x5c, 0x64, 0x6c, 0x74, 0x7c, 0x84, 0x94, 0x9c, 0xa4, 0xac, 0x05, 0x15, 0x1d,
		0x25, 0x2d, 0x35, 0x3d, 0x45, 0x4d, 0x06, 0x16, 0x07, 0x87,
	};
	uint32_t choice = take(input, 1);
	struct sock_filter made = { .code = codes[choice % ARRAY_SIZE(codes)] };
	uint32_t class = BPF_CLASS(made.code);

	made.k = take_number(input);
	if (choice == UINT8_MAX) {
		made.code = (uint16_t)take(input, 2);
		made.jt = made.jf = (uint8_t)take(input, 1);
	} else if (class == BPF_JMP) {
		made.jt = (uint8_t)(take(input, 1) % following);
		made.jf = (uint8_t)(take(input, 1) % following);
		made.k = made.code == BPF_JMP ? made.k % following : made.k;
	} else if (class == BPF_ST || class == BPF_STX ||
		   (class <= BPF_LDX && BPF_MODE(made.code) == BPF_MEM)) {
		made.k %= BPF_MEMWORDS;
	}
	/* libpcap's compiler makes neither, and its interpreter does not guard against them. */
	if (made.code == (BPF_ALU | BPF_DIV) || made.code == (BPF_ALU | BPF_MOD))
		made.k = MAX(made.k, 1);
	if (made.code == (BPF_ALU | BPF_LSH) || made.code == (BPF_ALU | BPF_RSH))
		made.k %= 32;
	return made;
}

static void try_program(struct input *input, struct frame frame)
{
	struct sock_filter code[BPF_MEMWORDS + MAX_PROGRAM + 2];
	uint32_t count = 0, end = BPF_MEMWORDS + take(input, 2) % MAX_PROGRAM;

	/* libpcap leaves its scratch memory uninitialised. */
	for (; count < BPF_MEMWORDS; count++)
		code[count] = (struct sock_filter)BPF_STMT(BPF_ST, count);
	for (; count < end && input->left; count++)
		code[count] = take_instruction(input, end + 1 - count);
	while (count < end)
		code[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_A, 0);
	/* The verdict depends on one bit of the result, or on all. */
	code[count++] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND,
						     end % 2 ? UINT32_MAX : 1U << end / 2 % 32);
	code[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_A, 0);
	compare(code, count, frame);
}

/* In a pattern, # is a number, @ a byte, ~ an operator, ? a relation and $ a protocol. */
static void write_term(FILE *text, struct input *input)
{
	static const char *const patterns[] = {
		"$",
		"not $",
		"vlan",
		"vlan @",
		"mpls",
		"pppoes",
		"geneve",
		"port @",
		"less #",
		"tcp portrange @-@",
		"host 0.0.@.@",
		"src net @.0.0.0/8",
		"ip proto @",
		"broadcast",
		"ip multicast",
		"protochain @",
		"$[#] ? #",
		"$[@:2] ~ # ? len",
		"$[@:4] ? $[@:4]",
		"$[$[@] ~ $[@]] ? @",
		"-$[@:4] ~ $[@] ? #",
		"(len ~ $[@]) ~ (# ~ $[@:2]) ? #",
	};
	static const char *const operators[] = {
		"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"
	};
	static const char *const relations[] = { "=", "!=", "<", "<=", ">", ">=" };
	static const char *const protocols[] = {
		"ether", "ip", "ip6", "tcp", "udp", "icmp", "arp"
	};

	for (const char *next = PICK(input, patterns); *next; next++)
		if (*next == '#' || *next == '@')
			fprintf(text, "%u", *next == '#' ? take_number(input) : take(input, 1));
		else if (*next == '~')
			fputs(PICK(input, operators), text);
		else if (*next == '?')
			fputs(PICK(input, relations), text);
		else if (*next == '$')
			fputs(PICK(input, protocols), text);
		else
			fputc(*next, text);
}

static void try_expression(struct input *input, struct frame frame)
{
	static const char *const joints[] = { " and ", " or ", " and not ", " or not " };
	char expression[1024] = "";
	FILE *text = fmemopen(expression, sizeof(expression), "w");
	const struct sock_filter *code;
	struct fastpkt_filter *filter;
	size_t count;

	REQUIRE(text);
	write_term(text, input);
	for (int i = 1; i < MAX_TERMS && input->left; i++) {
		fputs(PICK(input, joints), text);
		write_term(text, input);
	}
	fclose(text);
	if (fastpkt_filter_open(expression, 1, &filter, NULL))
		return;
	code = fastpkt_filter_program(filter, &count);
	REQUIRE(compare(code, count, frame));
	fastpkt_filter_close(filter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = { data, size };
	uint32_t kind = take(&input, 1), split = take(&input, 1), len = take(&input, 1);
	struct frame frame = { input.data, (uint32_t)MIN(len, input.left), 0 };

	frame.first_len = MIN(split, frame.len);
	input.data += frame.len;
	input.left -= frame.len;
	if (kind % 4)
		try_program(&input, frame);
	else
		try_expression(&input, frame);
	return 0;
}
