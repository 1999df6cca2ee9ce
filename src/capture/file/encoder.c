/* SPDX-License-Identifier: MIT */
/*
 * What comes from pcapng goes into pcapng block by block, in its own byte order, since unknown
 * blocks and options cannot be converted. Everything else gets headers of our own. Those also keep
 * a source file's byte order, on which link types such as USB and NFLOG depend.
 */
#include "encoder.h"
#include "block.h"
#include "record_store.h"

#include <fastpkt/reader.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#define BLOCK_ROOM 128U /* for any block of ours, without its packet and its texts */
#define FILTER_IS_TEXT 0
#define MAX_PCAP_FCS 30
/* By this much, what files repeat may exceed what is new in them. */
#define REPEAT_ALLOWANCE (UINT64_C(4) << 20)

static uint8_t *store_filter(uint8_t *at, const char *filter, bool swapped)
{
	size_t length = strnlen(filter, MAX_OPTION_TEXT);

	at = store_option_head(at, IF_FILTER, 1 + length, swapped);
	memset(at, 0, pad4(1 + length));
	at[0] = FILTER_IS_TEXT;
	memcpy(at + 1, filter, length);
	return at + pad4(1 + length);
}

static enum record_kind kind_of_block(uint32_t type)
{
	if (type == BLOCK_SECTION)
		return RECORD_HEADER;
	return type == BLOCK_STATISTICS ? RECORD_OTHER : RECORD_DESCRIPTION;
}

static void end_block(struct encoder *encoder, uint32_t type, uint8_t *at)
{
	struct output *output = encoder->output;

	output_commit(output, frame_block(output_next(output), type, at, encoder->swapped),
		      kind_of_block(type));
}

/* libpcap cuts records to the header's snaplen, so it must cover all that a file may yet give. */
static uint32_t snaplen_of(const struct encoder *encoder, const struct fastpkt_packet *packet)
{
	if (packet->origin && !packet->origin->is_live)
		return MAX(packet->origin->snaplen, packet->caplen);
	return encoder->options->snaplen;
}

static uint32_t caplen_of(const struct encoder *encoder, const struct fastpkt_packet *packet)
{
	return MIN(packet->caplen,
		   packet_is_from_file(packet) ? FASTPKT_MAX_RECORD : encoder->options->snaplen);
}

static int pcap_header(struct encoder *encoder, const struct fastpkt_packet *packet,
		       struct fastpkt_error *error)
{
	uint32_t magic = encoder->options->microseconds ? PCAP_MAGIC_MICRO : PCAP_MAGIC_NANO;
	bool swapped = packet->origin && packet->origin->swapped;
	struct link link = link_of(packet);
	uint32_t word = link.type;
	uint8_t *at = output_next(encoder->output); /* the buffer is empty */

	if (link.fcs_bytes != FCS_UNKNOWN && link.fcs_bytes <= MAX_PCAP_FCS)
		word |= PCAP_FCS_KNOWN | (uint32_t)link.fcs_bytes / 2 << PCAP_FCS_SHIFT;
	at = store_ordered32(at, magic, swapped);
	at = store_ordered16(store_ordered16(at, PCAP_MAJOR, swapped), PCAP_MINOR, swapped);
	at = store_ordered64(at, 0, swapped);
	at = store_ordered32(at, snaplen_of(encoder, packet), swapped);
	output_commit(encoder->output, store_ordered32(at, word, swapped), RECORD_HEADER);
	encoder->pcap_snaplen = snaplen_of(encoder, packet);
	encoder->swapped = swapped;
	encoder->links[0] = link;
	encoder->link_count = 1;
	return fastpkt_output_flush(encoder->output, error);
}

static NEVER_INLINE void warn_of_snaplen(struct encoder *encoder, uint32_t caplen)
{
	fastpkt_notify(&encoder->options->notifier,
		       "%s has a packet of %u bytes, but its header says at most %u, so tcpdump "
		       "will show it cut: `editcap -s 262144` mends the header",
		       encoder->output->name, caplen, encoder->pcap_snaplen);
	encoder->reported_snaplen = true;
}

static int pcap_record(struct encoder *encoder, const struct fastpkt_packet *packet,
		       struct fastpkt_error *error)
{
	uint32_t caplen = caplen_of(encoder, packet);
	int code = likely(encoder->link_count) ? 0 : pcap_header(encoder, packet, error);
	uint8_t *at;

	if (unlikely(code))
		return code;
	if (unlikely(packet->link_type != encoder->links[0].type))
		return FAIL(error, -EMEDIUMTYPE,
			    "pcap holds one link type, and %s would need %u and %u: write pcapng",
			    encoder->output->name, encoder->links[0].type, packet->link_type);
	if (unlikely(packet->time_ns > LAST_PCAP_NS))
		return FAIL(error, -ERANGE,
			    "a packet's time is after 2106, which pcap cannot hold: write pcapng");
	if (unlikely(caplen > encoder->pcap_snaplen) && !encoder->reported_snaplen)
		warn_of_snaplen(encoder, caplen);
	code = output_reserve(encoder->output, PCAP_RECORD + caplen, error);
	if (unlikely(code))
		return code;
	at = store_pcap_record(output_next(encoder->output), packet, caplen,
			       encoder->options->microseconds, encoder->swapped);
	output_commit(encoder->output, at, RECORD_PACKET);
	return 0;
}

static int own_section(struct encoder *encoder, bool swapped, struct fastpkt_error *error)
{
	int code =
		output_reserve(encoder->output, BLOCK_ROOM + encoder->section_option_size, error);
	uint8_t *at;

	if (code)
		return code;
	fastpkt_encoder_reset(encoder);
	encoder->swapped = swapped;
	encoder->output->ends_in_own_section = !swapped;
	at = store_section_head(output_next(encoder->output), swapped);
	if (encoder->section_option_size)
		at = store_option(at, encoder->section_option_code, encoder->section_option,
				  encoder->section_option_size, swapped);
	if (encoder->is_numbered)
		at = store_option32(at, SHB_NUMBERING, NUMBERING_VERSION, swapped);
	at = store_option(at, SHB_APPLICATION, APPLICATION, strlen(APPLICATION), swapped);
	end_block(encoder, BLOCK_SECTION, store_ordered32(at, OPTION_END, swapped));
	return 0;
}

static struct recorded_offset clock_offset_of(const struct encoder *encoder,
					      const struct fastpkt_packet *packet)
{
	const struct place_names *names = packet->origin ? packet->origin->names : NULL;

	return names && names->host ? names->clock_offset : encoder->clock_offset;
}

static int own_interface(struct encoder *encoder, const struct fastpkt_packet *packet,
			 struct fastpkt_error *error)
{
	const char *name = fastpkt_packet_interface(packet), *filter = encoder->options->filter;
	const char *host = fastpkt_packet_host(packet) ?: encoder->host;
	struct link link = link_of(packet);
	uint8_t resolution = TSRESOL_NANO, fcs_bits = (uint8_t)(link.fcs_bytes * CHAR_BIT), *at;
	bool swapped = encoder->swapped;
	int code = output_reserve(encoder->output,
				  BLOCK_ROOM + 2 * MAX_OPTION_TEXT + MAX_DESCRIPTION, error);

	if (code)
		return code;
	at = store_ordered16(output_next(encoder->output) + BLOCK_HEAD, (uint16_t)link.type,
			     swapped);
	at = store_ordered32(store_ordered16(at, 0, swapped), snaplen_of(encoder, packet), swapped);
	if (!name && link.interface < encoder->noted_count)
		name = encoder->noted[link.interface].name;
	if (!name && !link.interface)
		name = encoder->options->interface;
	if (name)
		at = store_option(at, IF_NAME, name, strnlen(name, MAX_OPTION_TEXT), swapped);
	if (host)
		at = store_host(at, host, swapped);
	at = fastpkt_clock_offset_store(at, clock_offset_of(encoder, packet), swapped);
	at = store_option(at, IF_TSRESOL, &resolution, 1, swapped);
	if (filter && *filter)
		at = store_filter(at, filter, swapped);
	if (link.fcs_bytes != FCS_UNKNOWN)
		at = store_option(at, IF_FCSLEN, &fcs_bits, 1, swapped);
	end_block(encoder, BLOCK_INTERFACE, store_ordered32(at, OPTION_END, swapped));
	encoder->last_link = encoder->link_count;
	encoder->links[encoder->link_count++] = link;
	return encoder->output->flushed ? 0 : fastpkt_output_flush(encoder->output, error);
}

/* Sets last_link if the section has described the packet's link. */
static bool find_link(struct encoder *encoder, const struct fastpkt_packet *packet)
{
	for (uint32_t i = 0; i < encoder->link_count; i++) {
		if (is_link_of(&encoder->links[i], packet)) {
			encoder->last_link = i;
			return true;
		}
	}
	return false;
}

static struct fastpkt_packet model_of_noted(const struct encoder *encoder, uint32_t number)
{
	return (struct fastpkt_packet){ .link_type = encoder->noted[number].link_type,
					.interface = number };
}

/* Sets last_link. When the table is full, a new section starts an empty one. */
static int choose_link(struct encoder *encoder, const struct fastpkt_packet *packet,
		       struct fastpkt_error *error)
{
	int code;

	if (find_link(encoder, packet))
		return 0;
	if (encoder->link_count && encoder->link_count < MAX_LINKS)
		return own_interface(encoder, packet, error);
	code = own_section(encoder, packet->origin && packet->origin->swapped, error);
	for (uint32_t i = 0; i < encoder->noted_count && !code; i++) {
		struct fastpkt_packet model = model_of_noted(encoder, i);

		code = own_interface(encoder, &model, error);
	}
	return code || find_link(encoder, packet) ? code : own_interface(encoder, packet, error);
}

static NEVER_INLINE uint8_t *
store_marked_packet(struct encoder *encoder, const struct fastpkt_packet *packet, uint32_t caplen)
{
	uint64_t dropped_before = encoder->dropped_before;

	encoder->dropped_before = 0;
	return store_packet_block(output_next(encoder->output), packet, encoder->annotation,
				  dropped_before, caplen, encoder->last_link, encoder->swapped);
}

static int own_packet(struct encoder *encoder, const struct fastpkt_packet *packet,
		      struct fastpkt_error *error)
{
	uint32_t caplen = caplen_of(encoder, packet);
	int code = 0;
	uint8_t *at;

	if (unlikely(!encoder->link_count ||
		     !is_link_of(&encoder->links[encoder->last_link], packet)))
		code = choose_link(encoder, packet, error);
	if (likely(!code))
		code = output_reserve(encoder->output,
				      BLOCK_ROOM + caplen + comment_size(encoder->annotation),
				      error);
	if (unlikely(code))
		return code;
	if (likely(!encoder->annotation && !encoder->dropped_before))
		at = store_packet_block(output_next(encoder->output), packet, NULL, 0, caplen,
					encoder->last_link, encoder->swapped);
	else
		at = store_marked_packet(encoder, packet, caplen);
	output_commit(encoder->output, at, RECORD_PACKET);
	return 0;
}

static int copy(struct output *output, const uint8_t *bytes, size_t size, enum record_kind kind,
		struct fastpkt_error *error)
{
	int code = output_reserve(output, size, error);

	if (likely(!code))
		output_commit(output, mempcpy(output_next(output), bytes, size), kind);
	return code;
}

/* Returns why a context's names and secrets are not to be repeated, if they are not. */
static enum fastpkt_reason why_not_repeat(const struct encoder *encoder,
					  const struct context *context)
{
	uint64_t total = encoder->output->earlier_bytes + output_size(encoder->output);
	uint64_t disk = encoder->options->max_disk_bytes;

	if (!context->extras_size)
		return FASTPKT_REASON_NONE;
	if (disk && context->size > disk / 2)
		return FASTPKT_REASON_DISK_LIMIT;
	if (2 * encoder->repeated_bytes > total + REPEAT_ALLOWANCE)
		return FASTPKT_REASON_ROTATION_TOO_FREQUENT;
	return FASTPKT_REASON_NONE;
}

static const char *explain_omission(enum fastpkt_reason reason)
{
	if (reason == FASTPKT_REASON_DISK_LIMIT)
		return "they take over half of the limit on disk use";
	return reason ? "the files are begun so often that the copies outweigh the packets"
		      : "there are over 16 MiB of them";
}

static bool may_repeat_extras(struct encoder *encoder, const struct context *context)
{
	enum fastpkt_reason reason = why_not_repeat(encoder, context);

	if ((reason || context->incomplete) && !encoder->reported_extras) {
		fastpkt_notify_because(
			&encoder->options->notifier, reason,
			"%s and later files may lack names and decryption secrets that an "
			"earlier file has, because %s: `editcap --inject-secrets` adds secrets "
			"to a file",
			encoder->output->name, explain_omission(reason));
		encoder->reported_extras = true;
	}
	return !reason;
}

/* Writes as much of the section's context as this file lacks. */
static NEVER_INLINE int copy_context(struct encoder *encoder, const struct fastpkt_origin *origin,
				     struct fastpkt_error *error)
{
	const struct context *context = origin->context;
	size_t seen = encoder->seen_id == context->id ? encoder->seen_size : 0;
	bool repeats_extras =
		encoder->context_copied >= seen || may_repeat_extras(encoder, context);
	struct output *output = encoder->output;

	while (encoder->context_copied < context->size) {
		struct block block =
			block_at(context->blocks + encoder->context_copied, origin->swapped);
		bool is_repeat = encoder->context_copied < seen;

		if (!is_repeat || repeats_extras || !block_is_extra(&block)) {
			int code = copy(output, block.bytes, block.size, kind_of_block(block.type),
					error);

			if (code)
				return code;
			encoder->repeated_bytes += is_repeat ? block.size : 0;
		}
		encoder->context_copied += block.size;
	}
	encoder->seen_id = context->id;
	encoder->seen_size = context->size;
	return output->flushed ? 0 : fastpkt_output_flush(output, error);
}

static int copy_block(struct encoder *encoder, const struct fastpkt_packet *packet,
		      struct fastpkt_error *error)
{
	const struct fastpkt_origin *origin = packet->origin;
	const struct context *context = origin->context;

	if (unlikely(encoder->context != context || encoder->context_id != context->id)) {
		fastpkt_encoder_reset(encoder);
		encoder->context = context;
		encoder->context_id = context->id;
	}
	if (unlikely(encoder->context_copied < context->size)) {
		int code = copy_context(encoder, origin, error);

		if (code)
			return code;
	}
	if (origin->in_context)
		return 0;
	return copy(encoder->output, origin->block, origin->block_size,
		    packet->data ? RECORD_PACKET : RECORD_OTHER, error);
}

static bool is_as_read(const struct fastpkt_packet *packet)
{
	const struct fastpkt_packet *read = &packet->origin->as_read;

	return packet->data == read->data && packet->time_ns == read->time_ns &&
	       packet->caplen == read->caplen && packet->len == read->len &&
	       packet->link_type == read->link_type && packet->interface == read->interface &&
	       packet->queue == read->queue && packet->direction == read->direction;
}

int fastpkt_encoder_record(struct encoder *encoder, const struct fastpkt_packet *packet,
			   struct fastpkt_error *error)
{
	if (!encoder->pcapng)
		return packet->data ? pcap_record(encoder, packet, error) : 0;
	if (packet->origin && packet->origin->context &&
	    (!packet->data || (is_as_read(packet) && !encoder->annotation)))
		return copy_block(encoder, packet, error);
	return packet->data ? own_packet(encoder, packet, error) : 0;
}

static uint64_t room_within(const struct output *output, uint64_t size_limit)
{
	return MIN(output->capacity, subtract_or_zero(size_limit, output->flushed));
}

ALWAYS_INLINE const struct fastpkt_packet *follow(struct encoder *encoder,
						  const struct fastpkt_packet *packet,
						  const struct fastpkt_packet *end,
						  uint64_t size_limit, bool pcapng)
{
	/* Copies, because a store to the buffer could alias anything. */
	struct records records = encoder->output->buffered;
	uint32_t number = pcapng ? encoder->last_link : 0, snaplen = encoder->options->snaplen;
	uint64_t room = room_within(encoder->output, size_limit);
	bool microseconds = encoder->options->microseconds;
	struct link link = encoder->links[number];

	for (; packet < end; packet++) {
		uint32_t caplen = MIN(packet->caplen, snaplen);
		uint8_t *at = records_end(&records);

		if (unlikely(!packet->data || packet_is_from_file(packet) ||
			     records.size + BLOCK_ROOM + caplen > room ||
			     (pcapng ? !is_link_of(&link, packet)
				     : packet->link_type != link.type ||
					       packet->time_ns > LAST_PCAP_NS)))
			break;
		at = pcapng ? store_packet_block(at, packet, NULL, 0, caplen, number, false)
			    : store_pcap_record(at, packet, caplen, microseconds, false);
		records_add(&records, at, RECORD_PACKET);
	}
	encoder->output->buffered = records;
	return packet;
}

unsigned int fastpkt_encoder_follow(struct encoder *encoder, const struct fastpkt_packet *packets,
				    unsigned int count, uint64_t size_limit)
{
	const struct fastpkt_packet *end = packets + count;

	if (!count || packet_is_from_file(packets) || !encoder->link_count || encoder->swapped)
		return 0;
	end = encoder->pcapng ? follow(encoder, packets, end, size_limit, true)
			      : follow(encoder, packets, end, size_limit, false);
	return (unsigned int)(end - packets);
}

int fastpkt_encoder_note_interfaces(struct encoder *encoder,
				    const struct fastpkt_recorder_interface *list,
				    struct fastpkt_error *error)
{
	for (; list && list->name; list++) {
		struct noted_interface *noted = &encoder->noted[encoder->noted_count];

		if (encoder->noted_count == ARRAY_SIZE(encoder->noted) || list->reserved ||
		    list->link_type > UINT16_MAX)
			return FAIL(
				error, -EINVAL,
				"give at most %zu interfaces, each with a LINKTYPE_ value and with reserved set to 0",
				ARRAY_SIZE(encoder->noted));
		snprintf(noted->name, sizeof(noted->name), "%s", list->name);
		noted->link_type = list->link_type;
		encoder->noted_count++;
	}
	return 0;
}

void fastpkt_encoder_reset(struct encoder *encoder)
{
	encoder->output->ends_in_own_section = false;
	encoder->link_count = 0;
	encoder->context = NULL;
	encoder->context_copied = 0;
}

int fastpkt_encoder_header(struct encoder *encoder, struct fastpkt_error *error)
{
	struct fastpkt_packet model = { .link_type = encoder->options->link_type };

	if (output_size(encoder->output))
		return 0;
	return encoder->pcapng ? choose_link(encoder, &model, error)
			       : pcap_header(encoder, &model, error);
}

static int own_statistics(struct encoder *encoder, uint32_t link,
			  const struct fastpkt_recorder_drops *drops, uint64_t start_ns,
			  uint64_t end_ns, struct fastpkt_error *error)
{
	bool swapped = encoder->swapped;
	char comment[96];
	uint8_t *at;
	int code = output_reserve(encoder->output, BLOCK_ROOM + sizeof(comment), error);

	if (code)
		return code;
	at = store_ordered32(output_next(encoder->output) + BLOCK_HEAD, link, swapped);
	at = store_time(at, end_ns, swapped);
	at = store_time(store_option_head(at, ISB_START, sizeof(start_ns), swapped), start_ns,
			swapped);
	at = store_time(store_option_head(at, ISB_END, sizeof(end_ns), swapped), end_ns, swapped);
	at = store_option64(at, ISB_RECEIVED, drops->received, swapped);
	at = store_option64(at, ISB_INTERFACE_DROPS, drops->dropped_by_interface, swapped);
	at = store_option64(at, ISB_KERNEL_DROPS, drops->dropped_by_kernel, swapped);
	if (drops->uncertain_by_interface) {
		int size = snprintf(comment, sizeof(comment),
				    "%" PRIu64 UNCERTAIN_DROPS ", and may have been captured",
				    drops->uncertain_by_interface);

		at = store_option(at, OPTION_COMMENT, comment, (size_t)size, swapped);
	}
	end_block(encoder, BLOCK_STATISTICS, store_ordered32(at, OPTION_END, swapped));
	return 0;
}

int fastpkt_encoder_statistics(struct encoder *encoder, const struct fastpkt_recorder_drops *drops,
			       uint64_t start_ns, uint64_t end_ns, struct fastpkt_error *error)
{
	int code = 0;

	/* A copied section has its own statistics. */
	if (!encoder->pcapng || !encoder->link_count)
		return 0;
	if (!encoder->noted_count)
		return own_statistics(encoder, 0, drops, start_ns, end_ns, error);
	for (uint32_t i = 0; i < encoder->noted_count && !code; i++) {
		struct fastpkt_packet model = model_of_noted(encoder, i);

		code = choose_link(encoder, &model, error)
			       ?: own_statistics(encoder, encoder->last_link,
						 &encoder->noted[i].drops, start_ns, end_ns, error);
	}
	return code;
}
