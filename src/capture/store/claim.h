/* SPDX-License-Identifier: MIT */
/* What one folder says about packets of a run, before the other folders have been heard. */
#pragma once

#include "catalog.h"

#define NO_NUMBER UINT64_MAX

enum claim_kind {
	CLAIM_RANGE, /* it lacks the packets from first to end */
	CLAIM_REST,  /* it lacks the rest of the run, which reached at least to end */
	CLAIM_VAGUE, /* it lacks some packets from first on, but cannot tell which */
	CLAIM_END,   /* the run had `first` packets in all */
};

struct claim {
	uint64_t host, run; /* as in struct file_origin */
	uint64_t first, end;
	uint64_t count; /* of a vague claim, or 0 if that is unknown */
	enum claim_kind kind;
	enum fastpkt_gap_cause cause;
	const struct folder *folder;
	const struct stored_file *file; /* that it is in or after, or NULL */
	bool is_logged;			/* otherwise that file is its source */
	bool may_touch_window;
	struct period period; /* it lies within this, as far as its own folder shows */
	uint64_t noted_ns;    /* by the collector's clock, or END_OF_TIME */
};

/* All that the folders have and say of one run. */
struct run_evidence {
	struct catalog *catalog;
	struct stored_file **host_files; /* those of all the host's runs */
	size_t host_file_count;
	struct stored_file **files; /* those of this run, by their first numbers */
	size_t file_count;
	uint64_t clock_lead_ns;
	struct array claims;	/* of struct claim */
	struct array stretches; /* of struct stretch, sorted, of which no two touch */
};

/* Turns a time in a log into the latest that the sender's clock can have shown then. */
static inline uint64_t by_senders_clock(const struct run_evidence *run, uint64_t noted_ns)
{
	return saturating_sum(noted_ns, run->clock_lead_ns);
}

/* Sorts them by their first numbers. */
void fastpkt_claims_sort(struct array *claims);

/* Adds a gap with the claim's cause and source, if it touches the window. Returns 0 or -ENOMEM. */
int fastpkt_claim_report(struct catalog *catalog, const struct claim *claim, struct period period,
			 uint64_t packets, bool is_lower_bound);

/* Consecutive packets that some file holds. */
struct stretch {
	uint64_t first, end;
	uint64_t first_ns, last_ns;
	const struct stored_file *file; /* that has the last of them */
};
