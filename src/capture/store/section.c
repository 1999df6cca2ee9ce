/* SPDX-License-Identifier: MIT */
#include "section.h"
#include "base/clock.h"
#include "base/crc32c.h"
#include "capture/file/block.h"
#include "capture/file/block_store.h"

#define MAX_INTERFACES 65536U
/* Each clock offset makes another interface, which must leave room for those that are real. */
#define MAX_INTERFACES_WITH_OFFSETS (MAX_INTERFACES / 2)
#define MAX_EXTRAS ((size_t)FASTPKT_MAX_RECORD)
#define BLOCK_ROOM 1024U /* for what is added to a block: fixed fields and a host's id */

struct merged_interface {
	struct place_names names;
	size_t offset;	   /* of its block in the context */
	uint32_t checksum; /* of that block */
	uint32_t twin;	   /* tells apart the interfaces of one file that have no names */
};

static int reserve(uint8_t **bytes, size_t *capacity, size_t size)
{
	uint8_t *larger;

	if (likely(size <= *capacity))
		return 0;
	larger = realloc(*bytes, 2 * size);
	if (!larger)
		return -ENOMEM;
	*bytes = larger;
	*capacity = 2 * size;
	return 0;
}

static uint8_t *store_section_header(uint8_t *block)
{
	uint8_t *at = store_section_head(block, false);

	at = store_option(at, SHB_APPLICATION, APPLICATION, strlen(APPLICATION), false);
	return frame_block(block, BLOCK_SECTION, store_ordered32(at, OPTION_END, false), false);
}

/* Makes the block the context's last, and gives the record that stands for it. */
static int add_to_context(struct section *section, const uint8_t *block, uint32_t size,
			  struct fastpkt_packet *record)
{
	struct context *context = &section->context;

	if (reserve(&context->blocks, &section->context_capacity,
		    context->size + size + BLOCK_ROOM))
		return -ENOMEM;
	if (!context->size) {
		context->id = clock_now();
		context->size = (size_t)(store_section_header(context->blocks) - context->blocks);
	}
	section->origin = (struct fastpkt_origin){
		.context = context,
		.block = memcpy(context->blocks + context->size, block, size),
		.block_size = size,
		.snaplen = FASTPKT_MAX_SNAPLEN,
		.fcs_bytes = FCS_UNKNOWN,
		.in_context = true,
	};
	context->size += size;
	*record = (struct fastpkt_packet){ .origin = &section->origin };
	return 0;
}

static struct block find_description(const struct fastpkt_reader *reader, uint32_t index)
{
	for (const uint8_t *at = reader->context.blocks;;) {
		struct block block = block_at(at, reader->origin.swapped);

		if (block.type == BLOCK_INTERFACE && !index--)
			return block;
		at += block.size;
	}
}

/* Only text means the same in the other byte order. */
static uint8_t *copy_interface_options(uint8_t *to, const struct block *block, bool has_new_host,
				       bool keeps_offset)
{
	struct block_option option;

	for (size_t at = INTERFACE_HEAD; block_next_option(block, &at, &option);) {
		uint16_t code = option.code;
		bool is_text = code == OPTION_COMMENT || code == IF_NAME || code == IF_DESCRIPTION;

		if (code == OPTION_COMMENT && !keeps_offset &&
		    fastpkt_clock_offset_parse(option.value, option.size).is_known)
			continue;
		if (code != IF_TSRESOL && code != IF_TSOFFSET && code != IF_FCSLEN &&
		    !(code == IF_DESCRIPTION && has_new_host) && (is_text || !block->swapped))
			to = store_option(to, code, option.value, option.size, false);
	}
	return to;
}

/* All interfaces get one snapshot length, because libpcap refuses a file in which they differ. */
static int describe(struct section *section, const struct fastpkt_reader *reader,
		    const struct fastpkt_packet *packet, const char *new_host, bool keeps_offset)
{
	uint8_t resolution = TSRESOL_NANO, fcs_bits = (uint8_t)(reader->origin.fcs_bytes * 8), *at;
	struct block source = { 0 };

	if (reader->origin.context)
		source = find_description(reader, packet->interface - reader->earlier_interfaces);
	if (reserve(&section->block, &section->block_capacity, source.size + BLOCK_ROOM))
		return -ENOMEM;
	at = store_ordered16(section->block + BLOCK_HEAD, (uint16_t)packet->link_type, false);
	at = store_ordered32(store_ordered16(at, 0, false), FASTPKT_MAX_SNAPLEN, false);
	if (source.size)
		at = copy_interface_options(at, &source, new_host, keeps_offset);
	if (new_host)
		at = store_host(at, new_host, false);
	at = store_option(at, IF_TSRESOL, &resolution, 1, false);
	if (reader->origin.fcs_bytes != FCS_UNKNOWN)
		at = store_option(at, IF_FCSLEN, &fcs_bits, 1, false);
	frame_block(section->block, BLOCK_INTERFACE, store_ordered32(at, OPTION_END, false), false);
	return 0;
}

/* Looks for the interface that has just been described, and gives the model its checksum. */
static uint32_t find_interface(const struct section *section, struct merged_interface *model)
{
	uint32_t size = block_at(section->block, false).size;
	const struct merged_interface *known;

	model->checksum = fastpkt_crc32c(section->block, size);
	ARRAY_FOR_EACH(known, &section->interfaces) {
		const uint8_t *block = section->context.blocks + known->offset;

		if (known->checksum == model->checksum && known->twin == model->twin &&
		    block_at(block, false).size == size && !memcmp(block, section->block, size))
			return (uint32_t)known_index;
	}
	return (uint32_t)section->interfaces.count;
}

static int add_interface(struct section *section, struct merged_interface *interface,
			 const char *name, const char *host, struct fastpkt_packet *record)
{
	uint32_t size = block_at(section->block, false).size;
	struct merged_interface *added;

	if (section->interfaces.count == MAX_INTERFACES ||
	    section->context.size - section->context.extras_size + size > FASTPKT_MAX_RECORD)
		return -E2BIG;
	if (add_to_context(section, section->block, size, record))
		return -ENOMEM;
	interface->offset = section->context.size - size;
	added = ARRAY_APPEND(&section->interfaces, *interface);
	if (!added)
		return -ENOMEM;
	added->names.interface = name ? strdup(name) : NULL;
	added->names.host = host ? strdup(host) : NULL;
	section->origin.names = &added->names;
	return !name == !added->names.interface && !host == !added->names.host ? 0 : -ENOMEM;
}

static int make_room_in_map(struct interface_map *map, uint32_t index)
{
	uint32_t *larger;

	if (index < map->count)
		return 0;
	larger = reallocarray(map->numbers, index + 1, sizeof(*larger));
	if (!larger)
		return -ENOMEM;
	memset(larger + map->count, 0, (index + 1 - map->count) * sizeof(*larger));
	map->numbers = larger;
	map->count = index + 1;
	return 0;
}

/* The headers of these link types, USB and NFLOG, are in the byte order of their file. */
static void check_byte_order(struct section *section, const struct fastpkt_reader *reader,
			     uint32_t link_type)
{
	if (!reader->origin.swapped || section->reported_byte_order ||
	    (link_type != 189 && link_type != 220 && link_type != 239))
		return;
	fastpkt_notify(section->notifier,
		       "%s has the other byte order, so the headers of its link type %u will be "
		       "misread: convert it with `editcap` first",
		       reader->input.name, link_type);
	section->reported_byte_order = true;
}

static void give_up_offset(struct section *section, struct recorded_offset *offset)
{
	if (!section->reported_offsets)
		fastpkt_notify(section->notifier,
			       "further clock offsets are left out, because the result has %u "
			       "interfaces already: search fewer files or a shorter time",
			       MAX_INTERFACES_WITH_OFFSETS);
	section->reported_offsets = true;
	offset->is_known = false;
}

/* Returns 1 if the section has the interface already, and 0 with a record if it is new. */
static NEVER_INLINE int map_interface(struct section *section, struct interface_map *map,
				      const struct fastpkt_reader *reader,
				      const struct fastpkt_packet *packet,
				      struct fastpkt_packet *record)
{
	const char *name = fastpkt_packet_interface(packet), *host = fastpkt_packet_host(packet);
	uint32_t index = packet->interface - reader->earlier_interfaces, number;
	struct merged_interface interface = { .twin = name ? 0 : index };
	struct recorded_offset *offset = &interface.names.clock_offset;
	const char *new_host = host ? NULL : map->host;
	int result;

	if (map->first != reader->earlier_interfaces)
		map->count = 0;
	map->first = reader->earlier_interfaces;
	offset->is_known = fastpkt_packet_clock_offset(packet, &offset->ns);
	result = make_room_in_map(map, index) ?: describe(section, reader, packet, new_host, true);
	if (result)
		return result;
	check_byte_order(section, reader, packet->link_type);
	number = find_interface(section, &interface);
	if (offset->is_known && number >= MAX_INTERFACES_WITH_OFFSETS) {
		give_up_offset(section, offset);
		if (describe(section, reader, packet, new_host, false))
			return -ENOMEM;
		number = find_interface(section, &interface);
	}
	result = number < section->interfaces.count
			 ? 1
			 : add_interface(section, &interface, name, host ?: map->host, record);
	if (result >= 0)
		map->numbers[index] = number + 1;
	record->interface = number;
	record->link_type = packet->link_type;
	return result;
}

/* Of the other byte order, only the options that are known can be converted. */
static uint8_t *convert_options(uint8_t *to, const struct block *block, size_t at)
{
	struct block_option option;

	while (block_next_option(block, &at, &option)) {
		if (option.code == OPTION_COMMENT)
			to = store_option(to, option.code, option.value, option.size, false);
		else if ((option.code == EPB_FLAGS || option.code == EPB_QUEUE) &&
			 option.size == sizeof(uint32_t))
			to = store_option32(to, option.code, load_ordered32(option.value, true),
					    false);
	}
	return store_ordered32(to, OPTION_END, false);
}

static uint8_t *copy_packet_options(uint8_t *to, const struct fastpkt_packet *packet)
{
	const struct fastpkt_origin *origin = packet->origin;
	size_t at = PACKET_HEAD + pad4(packet->caplen);
	struct block block;

	if (!origin->block || at + BLOCK_TAIL >= origin->block_size)
		return to;
	block = block_at(origin->block, origin->swapped);
	if (block.type == BLOCK_SIMPLE_PACKET)
		return to;
	return block.swapped ? convert_options(to, &block, at)
			     : mempcpy(to, block.bytes + at, block.size - BLOCK_TAIL - at);
}

static int copy_packet(struct section *section, const struct fastpkt_packet *packet,
		       uint32_t number, struct fastpkt_packet *record)
{
	const struct merged_interface *interfaces = section->interfaces.items;
	struct fastpkt_origin *origin = &section->origin;
	uint8_t *at;

	if (reserve(&section->block, &section->block_capacity,
		    MAX(packet->origin->block_size, packet->caplen) + BLOCK_ROOM))
		return -ENOMEM;
	at = store_ordered32(section->block + BLOCK_HEAD, number, false);
	at = store_time(at, packet->time_ns, false);
	at = store_ordered32(store_ordered32(at, packet->caplen, false), packet->len, false);
	at = copy_packet_options(store_padded(at, packet->data, packet->caplen), packet);
	at = frame_block(section->block, BLOCK_PACKET, at, false);

	*record = *packet;
	record->data = section->block + PACKET_HEAD;
	record->origin = origin;
	record->interface = number;
	origin->names = &interfaces[number].names;
	origin->block = section->block;
	origin->block_size = (uint32_t)(at - section->block);
	origin->fcs_bytes = packet->origin->fcs_bytes;
	origin->in_context = false;
	origin->as_read = *record;
	return 1;
}

int fastpkt_section_take_packet(struct section *section, struct interface_map *map,
				const struct fastpkt_reader *reader,
				const struct fastpkt_packet *packet, struct fastpkt_packet *record,
				struct fastpkt_error *error)
{
	uint32_t index = packet->interface - reader->earlier_interfaces;
	int result = 1;

	if (unlikely(map->first != reader->earlier_interfaces || index >= map->count ||
		     !map->numbers[index]))
		result = map_interface(section, map, reader, packet, record);
	if (likely(result > 0))
		result = copy_packet(section, packet, map->numbers[index] - 1, record);
	if (likely(result >= 0))
		return result;
	if (result == -E2BIG)
		return FAIL(error, result,
			    "the files have over %u interfaces, or over 16 MiB of their "
			    "descriptions: search fewer files or a shorter time",
			    MAX_INTERFACES);
	return FAIL_NO_MEMORY(error);
}

const char *fastpkt_section_host(const struct section *section, uint32_t number)
{
	return ((const struct merged_interface *)section->interfaces.items)[number].names.host;
}

/* Each file of a ring repeats these blocks. */
int fastpkt_section_take_other(struct section *section, const struct fastpkt_reader *reader,
			       struct fastpkt_packet *record, struct fastpkt_error *error)
{
	struct block block = block_at(reader->origin.block, reader->origin.swapped);
	struct context *context = &section->context;

	if (!block_is_extra(&block) || context->incomplete ||
	    (context->size && memmem(context->blocks, context->size, block.bytes, block.size)))
		return 0;
	if (block.swapped || context->extras_size + block.size > MAX_EXTRAS) {
		context->incomplete = !block.swapped;
		fastpkt_notify(section->notifier,
			       "names or decryption secrets of %s are left out, because %s",
			       reader->input.name,
			       block.swapped ? "it has the other byte order"
					     : "the files have over 16 MiB of them");
		return 0;
	}
	if (add_to_context(section, block.bytes, block.size, record))
		return FAIL_NO_MEMORY(error);
	context->extras_size += block.size;
	record->link_type = fastpkt_reader_link_type(reader);
	return 1;
}

void fastpkt_section_free(struct section *section)
{
	struct merged_interface *interface;

	ARRAY_FOR_EACH(interface, &section->interfaces) {
		free(interface->names.interface);
		free(interface->names.host);
	}
	free(section->interfaces.items);
	free(section->context.blocks);
	free(section->block);
}
