/* SPDX-License-Identifier: MIT */
/*
 * Where a capture file's packets come from. The file's section header holds this, so that the file
 * can be accounted for even if the host's state knows nothing of it.
 */
#pragma once

#include "base/byte_order.h"
#include "base/crc32c.h"

/* pcapng leaves option codes with the top bit set to local use, and readers pass over them. */
#define ORIGIN_OPTION 0x8001

struct file_origin {
	uint64_t host; /* from origin_host(); 0 if the origin is not known */
	uint64_t run;
	uint64_t first;		 /* the number of the file's first packet */
	uint64_t packets_before; /* the host's totals before that packet */
	uint64_t bytes_before;
};

#define ORIGIN_SIZE sizeof(struct file_origin)

static inline uint64_t origin_host(const char *id)
{
	return UINT64_C(1) << 32 | fastpkt_crc32c((const uint8_t *)id, strlen(id));
}

/* The checksum in the last word keeps a damaged origin from misnumbering the file's packets. */
#define STORED_ORIGIN_SIZE (ORIGIN_SIZE + 4)

static inline void origin_store(const struct file_origin *origin, uint8_t bytes[STORED_ORIGIN_SIZE])
{
	uint8_t *at =
		store_le64(store_le64(store_le64(bytes, origin->host), origin->run), origin->first);

	at = store_le64(store_le64(at, origin->packets_before), origin->bytes_before);
	store_le32(at, fastpkt_crc32c(bytes, ORIGIN_SIZE));
}

static inline struct file_origin origin_load(const uint8_t bytes[STORED_ORIGIN_SIZE])
{
	if (load_le32(bytes + ORIGIN_SIZE) != fastpkt_crc32c(bytes, ORIGIN_SIZE))
		return (struct file_origin){ 0 };
	return (struct file_origin){ load_le64(bytes), load_le64(bytes + 8), load_le64(bytes + 16),
				     load_le64(bytes + 24), load_le64(bytes + 32) };
}
