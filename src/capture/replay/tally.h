/* SPDX-License-Identifier: MIT */
/* What became of a file's packets. */
#pragma once

#include <fastpkt/replay.h>

/* The counters have one writer. */
struct tally {
	uint64_t frames;
	uint64_t padded;
	uint64_t loops;
	uint64_t skipped[FASTPKT_MAX_SKIP_REASONS];
	uint32_t unknown_link_type; /* the last one */
};

int fastpkt_tally_read(const struct tally *tally, struct fastpkt_replay_stats *stats);

/* Says why the file gave no frame, and returns -ENODATA. */
int fastpkt_tally_explain(const struct tally *tally, const char *name, struct fastpkt_error *error);
