/* SPDX-License-Identifier: MIT */
/* A host's file of what is durable. It has two slots, written in turn, so one is always whole. */
#pragma once

#include "capture/store/file_origin.h"
#include "capture/store/gap_line.h"
#include "collect/host_progress.h"

#define JOURNAL_BYTES 8192

struct checkpoint {
	uint64_t file_us;   /* names the latest capture file; 0 if there has been none */
	uint64_t file_open; /* 1 if it may have more than file_bytes */
	uint64_t file_bytes;
	uint64_t log_bytes;
	struct host_progress progress;
	struct file_origin origin; /* of the latest file; the first release leaves zeros here */
};

struct journal {
	int fd;
	uint64_t generation;
	struct checkpoint durable;
	bool was_missing;
	bool has_damaged_slot; /* the next write replaces it */
};

/*
 * Reads the journal in this folder. If there is none, it is made with the checkpoint that
 * journal->durable holds. These return 0 or a negative errno.
 */
int fastpkt_journal_open(struct journal *journal, int folder);

/* Only reads. A caller that will rely on the checkpoint after a power cut sets makes_durable. */
int fastpkt_journal_peek(const char *path, bool makes_durable, struct checkpoint *checkpoint);

/* Makes it with journal->durable, in place of whatever has its name. */
int fastpkt_journal_create(struct journal *journal, int folder);
int fastpkt_journal_write(struct journal *journal, const struct checkpoint *checkpoint);
