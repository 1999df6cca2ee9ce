/* SPDX-License-Identifier: MIT */
/* Storing one packet's record. Each call returns the address after what it has stored. */
#pragma once

#include "base/clock.h"
#include "block_store.h"

#include <fastpkt/recorder.h>

#define MAX_OPTION_TEXT 65000U
#define LAST_PCAP_NS ((UINT32_MAX + UINT64_C(1)) * NS_PER_S - 1)

ALWAYS_INLINE uint8_t *store_pcap_record(uint8_t *at, const struct fastpkt_packet *packet,
					 uint32_t caplen, bool microseconds, bool swapped)
{
	uint32_t seconds = (uint32_t)(packet->time_ns / NS_PER_S);
	uint32_t fraction = (uint32_t)(packet->time_ns % NS_PER_S);

	at = store_ordered32(at, seconds, swapped);
	at = store_ordered32(at, microseconds ? fraction / (uint32_t)NS_PER_US : fraction, swapped);
	at = store_ordered32(store_ordered32(at, caplen, swapped), packet->len, swapped);
	return mempcpy(at, packet->data, caplen);
}

static inline size_t comment_size(const struct fastpkt_annotation *annotation)
{
	return annotation && annotation->comment ? strnlen(annotation->comment, MAX_OPTION_TEXT)
						 : 0;
}

static inline uint8_t *store_annotation(uint8_t *at, const struct fastpkt_annotation *annotation,
					bool swapped)
{
	uint8_t verdict[1 + sizeof(uint64_t)] = { EPB_VERDICT_XDP };

	store_ordered64(verdict + 1, annotation->xdp_verdict, swapped);
	if (annotation->has_xdp_verdict)
		at = store_option(at, EPB_VERDICT, verdict, sizeof(verdict), swapped);
	if (comment_size(annotation))
		at = store_option(at, OPTION_COMMENT, annotation->comment, comment_size(annotation),
				  swapped);
	return at;
}

ALWAYS_INLINE uint8_t *store_packet_block(uint8_t *block, const struct fastpkt_packet *packet,
					  const struct fastpkt_annotation *annotation,
					  uint64_t dropped_before, uint32_t caplen, uint32_t link,
					  bool swapped)
{
	uint32_t direction = packet->direction & EPB_DIRECTION_MASK;
	uint8_t *at = store_ordered32(block + BLOCK_HEAD, link, swapped);

	at = store_time(at, packet->time_ns, swapped);
	at = store_ordered32(store_ordered32(at, caplen, swapped), packet->len, swapped);
	at = store_padded(at, packet->data, caplen);
	if (direction)
		at = store_option32(at, EPB_FLAGS, direction, swapped);
	if (packet->queue)
		at = store_option32(at, EPB_QUEUE, packet->queue, swapped);
	if (dropped_before)
		at = store_option64(at, EPB_DROP_COUNT, dropped_before, swapped);
	if (annotation)
		at = store_annotation(at, annotation, swapped);
	if (direction || packet->queue || dropped_before || annotation)
		at = store_ordered32(at, OPTION_END, swapped);
	return frame_block(block, BLOCK_PACKET, at, swapped);
}

/* The size of what store_packet_block() stores without an annotation or a drop count. */
ALWAYS_INLINE size_t packet_block_size(const struct fastpkt_packet *packet, uint32_t caplen)
{
	size_t options =
		(size_t)((packet->direction & EPB_DIRECTION_MASK) != 0) + (packet->queue != 0);

	return PACKET_HEAD + pad4(caplen) + options * (OPTION_HEAD + sizeof(uint32_t)) +
	       (options ? OPTION_HEAD : 0) + BLOCK_TAIL;
}
