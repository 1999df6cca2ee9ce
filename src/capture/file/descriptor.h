/* SPDX-License-Identifier: MIT */
/* The ways of passing bytes to a descriptor: to a pipe, through the page cache, or past it. */
#pragma once

#include "base/base.h"
#include "write_process.h"

#include <fastpkt/recorder.h>

struct descriptor {
	int fd;
	/* If set, its keep_waiting decides how long a full pipe is waited for. */
	const struct fastpkt_recorder_options *patience;
	/* That direct writes need of addresses, offsets and sizes. 0 if there are none. */
	uint32_t alignment;
	/* Large writes through the page cache leave no pages behind, which is much cheaper. */
	bool spares_cache;
	/* Writes through the page cache are made by a process that outlives a kill. */
	bool survives_kill;
	struct write_process process;
	uint64_t passed; /* Each write adds the bytes that got through, also when it fails. */
};

/* Sets the alignment if the file's system has direct writes, and sets the two flags. */
void fastpkt_descriptor_avoid_cache(struct descriptor *descriptor);

/* Both return 0 or a negative errno. */
int fastpkt_descriptor_write(struct descriptor *descriptor, const uint8_t *bytes, size_t size);

/* What cannot be written directly goes through the page cache. */
int fastpkt_descriptor_write_direct(struct descriptor *descriptor, const uint8_t *bytes,
				    size_t size);
