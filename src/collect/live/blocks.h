/* SPDX-License-Identifier: MIT */
/*
 * The pcapng blocks of a live stream. The recorder's encoder does not suit it: that one begins a
 * new section when its table of interfaces is full, and waits for its output. Each call stores its
 * blocks at `at`, and returns their end.
 */
#pragma once

#include "collect/live/queue.h"

/* The most that one call stores, apart from the bytes of a packet. */
#define LIVE_BLOCK_ROOM 1024U

struct live_section {
	const struct fastpkt_live_stream_options *options;
	uint64_t number; /* Each reader gets a section of its own. */
	uint32_t interface_count;
};

uint8_t *fastpkt_live_store_header(struct live_section *section, uint8_t *at);

/* These describe the interface first, if the section has not done so. */
uint8_t *fastpkt_live_store_packet(struct live_section *section, uint8_t *at,
				   const struct live_record *record, uint64_t missed_before);
uint8_t *fastpkt_live_store_statistics(struct live_section *section, uint8_t *at,
				       struct live_interface *interface, uint64_t now_ns);
