/* SPDX-License-Identifier: MIT */
/*
 * The one pcapng section into which a search merges its files. Each record is given a block of that
 * section, so that a recorder copies it as it would copy the blocks of a single file.
 */
#pragma once

#include "base/array.h"
#include "capture/file/reading.h"

struct section {
	struct context context;
	size_t context_capacity;
	struct array interfaces; /* of struct merged_interface */
	struct fastpkt_origin origin;
	uint8_t *block; /* of the latest record */
	size_t block_capacity;
	const struct fastpkt_notifier *notifier;
	bool reported_byte_order, reported_offsets;
};

/* The section's numbers for the interfaces of one reader's current section. Free `numbers`. */
struct interface_map {
	uint32_t first; /* the reader's number for the first of them */
	uint32_t count;
	uint32_t *numbers; /* one more than the section's number, or 0 */
	const char *host;  /* of interfaces that name none, or NULL */
};

/*
 * Turns the reader's latest packet into one of the section, and returns 1. If the section has to
 * describe its interface first, it gives that record and returns 0, and the call is to be repeated.
 */
int fastpkt_section_take_packet(struct section *section, struct interface_map *map,
				const struct fastpkt_reader *reader,
				const struct fastpkt_packet *packet, struct fastpkt_packet *record,
				struct fastpkt_error *error);

/* The sender of the section's interface with this number, or NULL. */
const char *fastpkt_section_host(const struct section *section, uint32_t number);

/* Returns 1 with a record if the reader's latest block has names or secrets that are new. */
int fastpkt_section_take_other(struct section *section, const struct fastpkt_reader *reader,
			       struct fastpkt_packet *record, struct fastpkt_error *error);
void fastpkt_section_free(struct section *section);
