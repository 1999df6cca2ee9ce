/* SPDX-License-Identifier: MIT */
/* A host's file of what is durable. It has two slots, written in turn, so one is always whole. */
#pragma once

#include "stream/progress.h"

#define JOURNAL_NAME ".state"
#define LOG_NAME "gaps.log"

struct checkpoint {
	uint64_t file_us;   /* names the latest capture file; 0 if there has been none */
	uint64_t file_open; /* 1 if it may have more than file_bytes */
	uint64_t file_bytes;
	uint64_t log_bytes;
	struct progress progress;
};

struct journal {
	int fd;
	uint64_t generation;
	struct checkpoint durable;
};

/* In this folder; made if need be. These return 0 or a negative errno. */
int fastpkt_journal_open(struct journal *journal, int folder);
int fastpkt_journal_write(struct journal *journal, const struct checkpoint *checkpoint);
