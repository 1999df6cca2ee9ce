/* SPDX-License-Identifier: MIT */
/*
 * Passing over packets that another file has delivered already. A packet is known by its host, its
 * run and its number. Only a delivery counts, so a copy that is damaged or gone hides nothing.
 */
#pragma once

#include "plan.h"

struct number_range {
	uint64_t first, end;
};

/* The packets of one run that the search has returned. */
struct delivered {
	struct array ranges; /* of struct number_range, sorted, of which no two touch */
	size_t latest;	     /* the range that grew last */
	uint64_t newest_ns;
	struct delivered *next;
};

/*
 * Gives each planned file whose run may be in another planned file too a record of that run, and
 * adds the records to the list. Returns 0 or -ENOMEM.
 */
int fastpkt_repeats_prepare(struct array *plan, struct delivered **list);
void fastpkt_repeats_free(struct delivered *list);

bool fastpkt_is_repeat(const struct delivered *run, uint64_t number, uint64_t time_ns);

/* Returns 0 or -ENOMEM. */
int fastpkt_note_delivery(struct delivered *run, uint64_t number, uint64_t time_ns);

/* After the merge: counts and tells of the files whose repeats could not be recognised. */
int fastpkt_repeats_tell_doubts(struct catalog *catalog);
