/* SPDX-License-Identifier: MIT */
/* Batches on disk, one after another in numbered files. Not thread-safe. */
#pragma once

#include "stream/message.h"

struct segment;

struct spool_place {
	struct segment *segment;
	uint32_t offset;
};

/* Called for each batch that is found, oldest first. Returns 0 or a negative errno. */
typedef int spool_visitor(void *context, const struct fastpkt_batch_info *info, uint32_t size,
			  struct spool_place place);

struct spool {
	const char *path;
	int folder; /* -1 if there is no spool */
	int run_fd;
	uint64_t limit;
	uint64_t used;
	uint64_t next_number;
	struct segment *writing; /* or NULL */
	int write_fd;
	bool unsynced;
	struct segment *reading; /* or NULL */
	int read_fd;
};

#define SPOOL_NONE ((struct spool){ .folder = -1, .run_fd = -1, .write_fd = -1, .read_fd = -1 })

/* The path must last. Close it whatever the result, once every place is released or forgotten. */
int fastpkt_spool_open(struct spool *spool, const char *id, spool_visitor *visit, void *context,
		       const struct fastpkt_notifier *notifier, struct fastpkt_error *error);
void fastpkt_spool_close(struct spool *spool);

/* These return 0 or a negative errno; -EDQUOT at the spool's own limit. */
int fastpkt_spool_append(struct spool *spool, const uint8_t *batch, uint32_t size,
			 struct spool_place *place);
int fastpkt_spool_load(struct spool *spool, struct spool_place place, uint8_t *batch,
		       uint32_t size);
void fastpkt_spool_sync(struct spool *spool);

/* A file goes once all its batches are released. One that is kept is for the next run. */
void fastpkt_spool_release(struct spool *spool, struct spool_place place, bool keep);

/*
 * The spool's note of the run under way is an empty batch, which tells the collector of it if it
 * dies. A size of 0 clears it. The second call returns the size of the note that is there, or 0.
 */
void fastpkt_spool_note_run(const struct spool *spool, const uint8_t *batch, size_t size);
size_t fastpkt_spool_read_note(const struct spool *spool, uint8_t batch[MAX_BATCH_HEADER]);
