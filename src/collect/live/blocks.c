/* SPDX-License-Identifier: MIT */
#include "collect/live/blocks.h"
#include "capture/file/record_store.h"

#include <inttypes.h>

#define ISB_DELIVERED 8

static uint8_t *end_block(uint8_t *block, uint32_t type, uint8_t *at)
{
	return frame_block(block, type, store_ordered32(at, OPTION_END, false), false);
}

static uint8_t *store_text(uint8_t *at, uint16_t code, const char *text)
{
	return store_option(at, code, text, strlen(text), false);
}

/* libpcap refuses an interface whose snapshot length differs from that of the first. */
static uint8_t *begin_interface(uint8_t *block, uint32_t link_type)
{
	const uint8_t resolution = TSRESOL_NANO;
	uint8_t *at = store_ordered16(block + BLOCK_HEAD, (uint16_t)link_type, false);

	at = store_ordered32(store_ordered16(at, 0, false), FASTPKT_MAX_SNAPLEN, false);
	return store_option(at, IF_TSRESOL, &resolution, 1, false);
}

/* libpcap's open returns only once it has read an interface, so one without packets comes first. */
uint8_t *fastpkt_live_store_header(struct live_section *section, uint8_t *at)
{
	uint8_t *block =
		end_block(at, BLOCK_SECTION,
			  store_text(store_section_head(at, false), SHB_APPLICATION, APPLICATION));

	section->number++;
	section->interface_count = 1;
	at = begin_interface(block, section->options->link_type);
	return end_block(block, BLOCK_INTERFACE, store_text(at, IF_NAME, "fastpkt-live"));
}

/* An interface whose packets are left out for their link type still needs a block for its counts.
 */
static uint8_t *describe(struct live_section *section, uint8_t *block,
			 struct live_interface *interface)
{
	const struct fastpkt_live_stream_options *options = section->options;
	uint8_t *at;

	if (interface->section == section->number)
		return block;
	interface->section = section->number;
	interface->id = section->interface_count++;
	at = begin_interface(block,
			     options->all_link_types ? interface->link_type : options->link_type);
	if (interface->name[0])
		at = store_text(at, IF_NAME, interface->name);
	return end_block(block, BLOCK_INTERFACE, store_host(at, interface->host->id, false));
}

uint8_t *fastpkt_live_store_packet(struct live_section *section, uint8_t *at,
				   const struct live_record *record, uint64_t missed_before)
{
	const struct fastpkt_packet packet = { .data = record->data,
					       .time_ns = record->time_ns,
					       .len = record->len,
					       .queue = record->queue,
					       .direction = record->direction };
	uint8_t *block = describe(section, at, record->interface);

	return store_packet_block(block, &packet, NULL, missed_before, record->caplen,
				  record->interface->id, false);
}

static uint8_t *store_causes(uint8_t *at, const uint64_t missed[MISS_CAUSES])
{
	char text[LIVE_BLOCK_ROOM / 4];

	snprintf(text, sizeof(text),
		 "missed: overflow %" PRIu64 ", no_reader %" PRIu64 ", link_type %" PRIu64
		 ", order %" PRIu64 ", upstream %" PRIu64,
		 missed[MISS_OVERFLOW], missed[MISS_NO_READER], missed[MISS_LINK_TYPE],
		 missed[MISS_ORDER], missed[MISS_UPSTREAM]);
	return store_text(at, OPTION_COMMENT, text);
}

uint8_t *fastpkt_live_store_statistics(struct live_section *section, uint8_t *at,
				       struct live_interface *interface, uint64_t now_ns)
{
	uint64_t missed = live_counts_missed(&interface->counts);
	uint64_t written = interface->counts.written;
	uint8_t *block = describe(section, at, interface);

	at = store_time(store_ordered32(block + BLOCK_HEAD, interface->id, false), now_ns, false);
	at = store_option64(at, ISB_RECEIVED, saturating_sum(written, missed), false);
	at = store_option64(at, ISB_INTERFACE_DROPS, missed, false);
	at = store_option64(at, ISB_DELIVERED, written, false);
	if (missed)
		at = store_causes(at, interface->counts.missed);
	return end_block(block, BLOCK_STATISTICS, at);
}
