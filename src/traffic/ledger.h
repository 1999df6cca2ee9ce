/* SPDX-License-Identifier: MIT */
/*
 * Which frames of each stream have arrived, on any queue. The queues' threads bring it a block of
 * sequence numbers at a time, so its lock is taken once in thousands of frames.
 */
#pragma once

#include "base/base.h"

#define BLOCK_WORDS 64
#define BLOCK_FRAMES (BLOCK_WORDS * 64ULL)

/* The window: the newest blocks, of whatever streams. 33,554,432 frames in 4 MiB. */
#define LEDGER_BLOCKS 8192

struct ledger_totals {
	uint64_t arrived;  /* each frame once */
	uint64_t missing;  /* below the highest sequence number seen */
	uint64_t overdue;  /* of missing: known of for a whole period between two settlings */
	uint64_t at_start; /* of missing: below the lowest sequence number seen */
	uint64_t duplicated;
	uint64_t beyond_window;
	uint64_t streams;
	bool overflowed; /* a stream was forgotten while it still ran */
};

struct ledger;

/* Every call but close is thread-safe. */
struct ledger *fastpkt_ledger_open(void);
void fastpkt_ledger_close(struct ledger *ledger);

/* Records the frames whose bits are set, at least one. Returns how many were duplicates. */
uint64_t fastpkt_ledger_record(struct ledger *ledger, uint32_t stream, uint64_t block,
			       const uint64_t bits[BLOCK_WORDS]);

/* Frames that were missing at the last call, and still are, become overdue. */
void fastpkt_ledger_settle(struct ledger *ledger);

struct ledger_totals fastpkt_ledger_totals(struct ledger *ledger);
