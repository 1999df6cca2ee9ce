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
	uint64_t end;	     /* of the last range, or 0 */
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

bool fastpkt_delivered_has(const struct delivered *run, uint64_t number);
int fastpkt_delivered_add(struct delivered *run, uint64_t number);

/* A copy has its original's time, so a newer packet is new whatever its file claims. */
static inline bool is_repeat(const struct delivered *run, uint64_t number, uint64_t time_ns)
{
	return number < run->end && time_ns <= run->newest_ns && fastpkt_delivered_has(run, number);
}

/* Returns 0 or -ENOMEM. */
static inline int note_delivery(struct delivered *run, uint64_t number, uint64_t time_ns)
{
	run->newest_ns = MAX(run->newest_ns, time_ns);
	if (unlikely(number != run->end || !number))
		return fastpkt_delivered_add(run, number);
	((struct number_range *)run->ranges.items)[run->ranges.count - 1].end = ++run->end;
	return 0;
}

/* Notes that a file which no collector wrote has packets of this sender. Returns 0 or -ENOMEM. */
int fastpkt_repeats_note_export(struct catalog *catalog, struct stored_file *file, const char *id);

/* After the merge: counts and tells of the files whose repeats could not be recognised. */
int fastpkt_repeats_tell_doubts(struct catalog *catalog);
