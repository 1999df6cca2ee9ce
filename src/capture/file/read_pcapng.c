/* SPDX-License-Identifier: MIT */
/* Reading pcapng. A block is taken only once it has been understood, so an error repeats. */
#include "base/clock.h"
#include "block.h"
#include "reading.h"

#include <limits.h>
#include <stdlib.h>

#define MAX_INTERFACES 65536U
#define MAX_DESCRIPTIONS ((size_t)FASTPKT_MAX_RECORD) /* of a section and its interfaces */
#define MAX_EXTRAS ((size_t)FASTPKT_MAX_RECORD)	      /* its names and secrets */
#define MAX_NAME 255U
#define LEAST_ZERO_RUN 32U	 /* fewer zeros may be one damaged field */
#define MAX_DECIMAL_EXPONENT 19U /* of a power of ten in 64 bits */

static uint32_t least_size(uint32_t type)
{
	switch (type) {
	case BLOCK_PACKET:
	case BLOCK_OBSOLETE_PACKET:
		return PACKET_HEAD + BLOCK_TAIL;
	case BLOCK_SIMPLE_PACKET:
		return SIMPLE_PACKET_HEAD + BLOCK_TAIL;
	case BLOCK_SECTION:
		return SECTION_HEAD + BLOCK_TAIL;
	case BLOCK_INTERFACE:
		return INTERFACE_HEAD + BLOCK_TAIL;
	default:
		return BLOCK_HEAD + BLOCK_TAIL;
	}
}

/* Brings in the block that is `ahead` bytes on; block->swapped is the order so far. */
ALWAYS_INLINE int peek_block(struct fastpkt_reader *reader, size_t ahead, struct block *block,
			     struct fastpkt_error *error)
{
	struct input *input = &reader->input;
	int code = input_need(input, ahead + BLOCK_HEAD + BLOCK_TAIL, error);
	const uint8_t *bytes;

	if (unlikely(code <= 0))
		return fastpkt_damage_ran_out(input, code, error);
	bytes = input_bytes(input) + ahead;
	block->type = load_ordered32(bytes, block->swapped);
	if (unlikely(block->type == BLOCK_SECTION)) {
		block->swapped = load_ordered32(bytes + BLOCK_HEAD, false) != PCAPNG_MAGIC;
		if (load_ordered32(bytes + BLOCK_HEAD, block->swapped) != PCAPNG_MAGIC)
			return fastpkt_damage_report(&reader->input, "a section has no byte order",
						     error);
	}
	block->size = load_ordered32(bytes + 4, block->swapped);
	if (unlikely(block->size % 4 || block->size < least_size(block->type)))
		return fastpkt_damage_report(&reader->input, "a block has an impossible length",
					     error);
	if (unlikely(block->size > FASTPKT_MAX_RECORD))
		return fastpkt_damage_over_limit(&reader->input, "a block of more than 16 MiB",
						 error);
	code = input_need(input, ahead + block->size, error);
	if (unlikely(code <= 0))
		return fastpkt_damage_ran_out(input, code, error);
	block->bytes = input_bytes(input) + ahead;
	if (unlikely(load_ordered32(block->bytes + block->size - BLOCK_TAIL, block->swapped) !=
		     block->size))
		return fastpkt_damage_report(&reader->input, "a block's two lengths differ", error);
	return 1;
}

static uint64_t power_of_ten(unsigned int exponent)
{
	uint64_t power = 1;

	while (exponent--)
		power *= 10;
	return power;
}

static struct interface parse_interface(const struct block *block)
{
	struct interface interface = {
		.link_type = portable_link_type(load_ordered16(block->bytes + 8, block->swapped)),
		.snaplen = load_ordered32(block->bytes + 12, block->swapped),
		.fcs_bytes = FCS_UNKNOWN,
		.resolution = TSRESOL_MICRO,
	};
	struct block_option option;

	for (size_t at = INTERFACE_HEAD; block_next_option(block, &at, &option);) {
		const uint8_t *value = option.value;

		if (option.code == IF_TSRESOL && option.size == 1)
			interface.resolution = *value;
		else if (option.code == IF_TSOFFSET && option.size == sizeof(uint64_t))
			interface.offset_s = (int64_t)load_ordered64(value, block->swapped);
		else if (option.code == IF_FCSLEN && option.size == 1) /* in bits, or in bytes */
			interface.fcs_bytes = *value < CHAR_BIT ? *value : *value / CHAR_BIT;
	}
	if (interface.resolution <= TSRESOL_NANO)
		interface.tick_ns = power_of_ten(TSRESOL_NANO - interface.resolution);
	return interface;
}

/* Keeps the first name that is not empty. Returns false if there is no memory. */
static bool take_name(char **name, const uint8_t *text, size_t size)
{
	if (*name || !size || !*text)
		return true;
	*name = strndup((const char *)text, MIN(size, MAX_NAME));
	for (char *at = *name; at && *at; at++)
		if (*at < ' ' || *at > '~')
			*at = '?';
	return *name;
}

static bool parse_names(const struct block *block, struct place_names *names)
{
	const size_t prefix = strlen(HOST_DESCRIPTION);
	struct block_option option;
	bool is_done = true;

	for (size_t at = INTERFACE_HEAD; block_next_option(block, &at, &option);) {
		if (option.code == IF_NAME)
			is_done &= take_name(&names->interface, option.value, option.size);
		else if (option.code == IF_DESCRIPTION && option.size > prefix &&
			 !memcmp(option.value, HOST_DESCRIPTION, prefix))
			is_done &= take_name(&names->host, option.value + prefix,
					     option.size - prefix);
		else if (option.code == OPTION_COMMENT && !names->clock_offset.is_known)
			names->clock_offset = fastpkt_clock_offset_parse(option.value, option.size);
	}
	return is_done;
}

static void free_names(struct place_names *names)
{
	free(names->interface);
	free(names->host);
}

void fastpkt_pcapng_forget_interfaces(struct fastpkt_reader *reader)
{
	while (reader->interface_count)
		free_names(&reader->interfaces[--reader->interface_count].names);
}

/* Rounds down. Times before 1970 or after 2554 stop at those bounds. */
static uint64_t ticks_to_ns(const struct interface *interface, uint64_t ticks)
{
	unsigned int exponent = interface->resolution & ~TSRESOL_BINARY;
	__int128 ns = 0;

	if (likely(interface->tick_ns))
		ns = (__int128)ticks * interface->tick_ns;
	else if (interface->resolution & TSRESOL_BINARY)
		ns = (__int128)ticks * NS_PER_S >> exponent;
	else if (exponent - TSRESOL_NANO <= MAX_DECIMAL_EXPONENT)
		ns = ticks / power_of_ten(exponent - TSRESOL_NANO);
	ns += (__int128)interface->offset_s * NS_PER_S;
	return ns < 0 ? 0 : (uint64_t)MIN(ns, (__int128)UINT64_MAX);
}

uint64_t fastpkt_pcapng_time(const struct fastpkt_reader *reader, const struct block *block,
			     const uint8_t *at)
{
	uint32_t number = load_ordered32(block->bytes + BLOCK_HEAD, block->swapped);
	uint64_t high = load_ordered32(at, block->swapped);

	if (number >= reader->interface_count)
		return 0;
	return ticks_to_ns(&reader->interfaces[number],
			   high << 32 | load_ordered32(at + 4, block->swapped));
}

static int add_to_context(struct fastpkt_reader *reader, const struct block *block,
			  struct fastpkt_error *error)
{
	struct context *context = &reader->context;
	size_t size = context->size + block->size;

	if (size - reader->context.extras_size > MAX_DESCRIPTIONS)
		return fastpkt_damage_over_limit(&reader->input, "more than 16 MiB of interfaces",
						 error);
	if (size > reader->context_capacity) {
		size_t capacity = MIN(2 * size, MAX_DESCRIPTIONS + MAX_EXTRAS);
		uint8_t *larger = realloc(context->blocks, capacity);

		if (!larger)
			return FAIL_NO_MEMORY(error);
		context->blocks = larger;
		reader->context_capacity = capacity;
	}
	memcpy(context->blocks + context->size, block->bytes, block->size);
	context->size = size;
	reader->origin.in_context = true;
	return 0;
}

static int read_section(struct fastpkt_reader *reader, const struct block *block,
			struct fastpkt_error *error)
{
	uint64_t now = clock_now();
	int code;

	if (load_ordered16(block->bytes + 12, block->swapped) != PCAPNG_MAJOR)
		return fastpkt_damage_report(&reader->input, "its pcapng version is not 1", error);
	reader->context.id = MAX(now, reader->context.id + 1);
	reader->context.size = 0;
	reader->context.incomplete = false;
	reader->context.extras_size = 0;
	reader->earlier_interfaces += reader->interface_count;
	fastpkt_pcapng_forget_interfaces(reader);
	reader->origin.swapped = block->swapped;
	code = add_to_context(reader, block, error);
	if (code)
		return code;
	/* A copy may be filtered or split, so neither its length nor its numbers are given. */
	store_ordered64(reader->context.blocks + SECTION_LENGTH_AT, UINT64_MAX, false);
	block_withdraw_numbering(reader->context.blocks, block->swapped);
	return 0;
}

static int read_interface(struct fastpkt_reader *reader, const struct block *block,
			  struct fastpkt_packet *packet, struct fastpkt_error *error)
{
	uint32_t count = reader->interface_count;
	int code;

	if (count == MAX_INTERFACES)
		return fastpkt_damage_over_limit(&reader->input, "more than 65536 interfaces",
						 error);
	if (count == reader->interface_capacity) {
		uint32_t capacity = count ? 2 * count : 1;
		struct interface *larger =
			reallocarray(reader->interfaces, capacity, sizeof(*larger));

		if (!larger)
			return FAIL_NO_MEMORY(error);
		reader->interfaces = larger;
		reader->interface_capacity = capacity;
	}
	reader->interfaces[count] = parse_interface(block);
	code = parse_names(block, &reader->interfaces[count].names)
		       ? add_to_context(reader, block, error)
		       : FAIL_NO_MEMORY(error);
	if (code) {
		free_names(&reader->interfaces[count].names);
		return code;
	}
	reader->origin.names = &reader->interfaces[count].names;
	reader->interface_count++;
	packet->link_type = reader->interfaces[count].link_type;
	packet->interface = reader->earlier_interfaces + count;
	return 0;
}

/* Beyond the bound they pass as any other block does, so that memory does not follow the file. */
static int read_extras(struct fastpkt_reader *reader, const struct block *block,
		       struct fastpkt_error *error)
{
	if (reader->context.extras_size + block->size > MAX_EXTRAS) {
		reader->context.incomplete = true;
		return 0;
	}
	reader->context.extras_size += block->size;
	return add_to_context(reader, block, error);
}

static void read_packet_options(const struct block *block, struct fastpkt_packet *packet,
				struct fastpkt_origin *origin)
{
	struct block_option option;

	for (size_t at = PACKET_HEAD + pad4(packet->caplen);
	     block_next_option(block, &at, &option);) {
		uint32_t value;

		if (option.size != sizeof(value)) {
			if (option.code == EPB_DROP_COUNT && option.size == sizeof(uint64_t))
				origin->dropped_before =
					load_ordered64(option.value, block->swapped);
			continue;
		}
		value = load_ordered32(option.value, block->swapped);
		if (option.code == EPB_FLAGS && (value & EPB_DIRECTION_MASK) != EPB_DIRECTION_MASK)
			packet->direction = value & EPB_DIRECTION_MASK;
		else if (option.code == EPB_QUEUE)
			packet->queue = (uint16_t)MIN(value, UINT16_MAX);
	}
}

static int read_packet(struct fastpkt_reader *reader, const struct block *block,
		       struct fastpkt_packet *packet, struct fastpkt_error *error)
{
	const uint8_t *bytes = block->bytes;
	const struct interface *interface;
	bool swapped = block->swapped, simple = block->type == BLOCK_SIMPLE_PACKET;
	uint32_t head = simple ? SIMPLE_PACKET_HEAD : PACKET_HEAD, number = 0;

	if (likely(block->type == BLOCK_PACKET))
		number = load_ordered32(bytes + 8, swapped);
	else if (!simple)
		number = load_ordered16(bytes + 8, swapped);
	if (unlikely(number >= reader->interface_count))
		return fastpkt_damage_report(&reader->input,
					     "a packet's interface is not described", error);
	interface = &reader->interfaces[number];

	packet->len = load_ordered32(bytes + head - 4, swapped);
	if (unlikely(simple)) {
		packet->caplen =
			interface->snaplen ? MIN(packet->len, interface->snaplen) : packet->len;
	} else {
		uint64_t high = load_ordered32(bytes + 12, swapped);

		packet->time_ns =
			ticks_to_ns(interface, high << 32 | load_ordered32(bytes + 16, swapped));
		packet->caplen = load_ordered32(bytes + 20, swapped);
	}
	if (unlikely(packet->caplen > block->size - head - BLOCK_TAIL))
		return fastpkt_damage_report(&reader->input, "a packet is longer than its block",
					     error);
	reader->origin.dropped_before = 0;
	if (likely(!simple))
		read_packet_options(block, packet, &reader->origin);
	packet->data = bytes + head;
	packet->link_type = interface->link_type;
	packet->interface = reader->earlier_interfaces + number;
	reader->origin.names = &interface->names;
	reader->origin.fcs_bytes = interface->fcs_bytes;
	reader->origin.as_read = *packet;
	return 0;
}

/* Looks for the cause of a block that makes no sense, and otherwise returns the code as it is. */
static NEVER_INLINE int examine_block(struct fastpkt_reader *reader, int code,
				      struct fastpkt_error *error)
{
	struct input *input = &reader->input;
	const uint8_t *bytes;
	size_t size, span, length_at = 4;

	if (code != -EBADMSG && code != -EMSGSIZE && code != -ENOMSG)
		return code;
	if (input_held(input) < BLOCK_HEAD + BLOCK_TAIL)
		return code;
	fastpkt_input_look_ahead(input, BLOCK_HEAD + FILE_START_BYTES);
	if (input_held(input) >= FILE_START_BYTES &&
	    load_ordered32(input_bytes(input), false) != BLOCK_SECTION &&
	    fastpkt_is_file_start(input_bytes(input)))
		return NEXT_IS_FILE;
	bytes = input_bytes(input);
	size = load_ordered32(bytes + length_at, reader->origin.swapped);
	if (size > BLOCK_HEAD && size <= input_held(input))
		length_at = size - BLOCK_TAIL;
	if (fastpkt_damage_find_join(
		    input, size > FASTPKT_MAX_RECORD ? BLOCK_HEAD : MAX(size, BLOCK_HEAD), error))
		return -EBADMSG;
	bytes = input_bytes(input);
	span = MIN(input_held(input) - length_at, LEAST_ZERO_RUN);
	if (count_zeros(bytes + length_at, span) < span)
		return code;
	fastpkt_damage_begin_zeros(input, &reader->zeros,
				   load_ordered32(bytes, false) ? length_at : 0);
	return fastpkt_damage_measure_zeros(input, &reader->zeros, error);
}

int fastpkt_pcapng_next(struct fastpkt_reader *reader, struct fastpkt_packet *packet,
			struct fastpkt_error *error)
{
	struct block block = { .swapped = reader->origin.swapped };
	int code = peek_block(reader, 0, &block, error);

	if (unlikely(code <= 0 || !block.bytes))
		return examine_block(reader, code, error);
	*packet = (struct fastpkt_packet){ .origin = &reader->origin,
					   .link_type = reader->first.link_type };
	reader->origin.block = block.bytes;
	reader->origin.block_size = block.size;
	reader->origin.in_context = false;
	reader->origin.names = NULL;
	switch (block.type) {
	case BLOCK_PACKET:
	case BLOCK_OBSOLETE_PACKET:
	case BLOCK_SIMPLE_PACKET:
		code = read_packet(reader, &block, packet, error);
		break;
	case BLOCK_SECTION:
		code = read_section(reader, &block, error);
		break;
	case BLOCK_INTERFACE:
		code = read_interface(reader, &block, packet, error);
		break;
	case BLOCK_NAMES:
	case BLOCK_SECRETS:
		code = read_extras(reader, &block, error);
		break;
	default:
		code = 0;
	}
	if (unlikely(code))
		return code;
	input_take(&reader->input, block.size);
	return 1;
}

void fastpkt_pcapng_enter(struct fastpkt_reader *reader)
{
	reader->record_head = 0;
	reader->origin = (struct fastpkt_origin){ .context = &reader->context,
						  .snaplen = FASTPKT_MAX_SNAPLEN };
}

/* Looks ahead for the first interface, and takes nothing: every block is a record. */
int fastpkt_pcapng_start(struct fastpkt_reader *reader, struct fastpkt_error *error)
{
	struct block block = { 0 };

	if (load_ordered32(input_bytes(&reader->input), false) != BLOCK_SECTION)
		return 1;
	reader->first.link_type = FASTPKT_LINK_ETHERNET;
	fastpkt_pcapng_enter(reader);
	for (size_t ahead = 0; ahead < FASTPKT_MAX_RECORD; ahead += block.size) {
		int code = peek_block(reader, ahead, &block, error);

		/* A fault further on is reported when its turn comes, with its own offset. */
		if (code <= 0 || !block.bytes)
			return !ahead || code == -EINTR ? code : 0;
		if (block.type == BLOCK_INTERFACE) {
			reader->first = parse_interface(&block);
			break;
		}
	}
	return 0;
}
