/* SPDX-License-Identifier: MIT */
#include "missing_ranges.h"
#include "unexplained.h"

/* Packets that no file holds, for one cause. */
struct missing {
	const struct claim *claim; /* the best-founded of those that cover it */
	uint64_t first, end, count;
	size_t next_stretch; /* the index of the first one after it */
	uint64_t not_before_ns;
	uint64_t not_after_ns, noted_ns;
};

/* A walk through the run's numbers, in steps within which nothing changes. */
struct sweep {
	struct run_evidence *run;
	uint64_t number;
	size_t next_claim, next_stretch;
	struct array covering; /* of the indexes of the claims that cover the number */
	struct array missing;
};

/* A folder that saw a hole knows better than one that only knows that it was not the receiver. */
static unsigned int weight_of(const struct claim *claim)
{
	static const unsigned int weights[] = {
		[FASTPKT_GAP_UNEXPLAINED] = 0, [FASTPKT_GAP_ELSEWHERE] = 1,
		[FASTPKT_GAP_EXPIRED] = 2,     [FASTPKT_GAP_DIED] = 3,
		[FASTPKT_GAP_LOST] = 4,	       [FASTPKT_GAP_DROPPED] = 5,
	};

	return 2 * weights[claim->cause] + claim->is_logged;
}

static const struct claim *claim_at(const struct run_evidence *run, size_t index)
{
	return (const struct claim *)run->claims.items + index;
}

static const struct stretch *stretch_at(const struct run_evidence *run, size_t index)
{
	return index < run->stretches.count ? (const struct stretch *)run->stretches.items + index
					    : NULL;
}

static const struct claim *find_end(const struct run_evidence *run)
{
	const struct claim *claim;

	ARRAY_FOR_EACH(claim, &run->claims)
		if (claim->kind == CLAIM_END)
			return claim;
	return NULL;
}

/* The number after the last packet that some folder holds, or can say more of than a guess. */
static uint64_t end_of_knowledge(const struct run_evidence *run)
{
	const struct stretch *last = stretch_at(run, run->stretches.count - 1);
	uint64_t end = last ? last->end : 0;
	const struct claim *claim;

	ARRAY_FOR_EACH(claim, &run->claims)
		end = MAX(end, claim->kind == CLAIM_RANGE ? claim->end : claim->first);
	return end;
}

static bool explains_rest_better(const struct claim *claim, const struct claim *other)
{
	if (claim->cause == FASTPKT_GAP_ELSEWHERE || other->cause == FASTPKT_GAP_ELSEWHERE ||
	    claim->first == other->first)
		return weight_of(claim) > weight_of(other);
	return claim->first > other->first;
}

/*
 * Makes a range of each claim to the rest of the run, as far as the run is known to have gone on.
 * Returns whether the run's end is unknown, and then *rest is the claim to what lies beyond.
 */
static bool close_open_claims(struct run_evidence *run, struct claim *rest)
{
	uint64_t known = end_of_knowledge(run), least_end = known;
	uint64_t latest_ns = END_OF_TIME, earliest_ns = 0;
	bool is_open = false;
	struct claim *claim;

	ARRAY_FOR_EACH(claim, &run->claims) {
		if (claim->kind != CLAIM_REST)
			continue;
		if (!is_open || explains_rest_better(claim, rest))
			*rest = *claim;
		is_open = true;
		least_end = MAX(least_end, claim->end);
		earliest_ns = MAX(earliest_ns, claim->period.earliest_ns);
		latest_ns = MIN(latest_ns, claim->period.latest_ns);
		claim->kind = CLAIM_RANGE;
		claim->end = known;
		/* The run has outlived this death, so another collector had those packets. */
		if (claim->cause == FASTPKT_GAP_DIED)
			claim->cause = FASTPKT_GAP_ELSEWHERE;
	}
	rest->first = known;
	rest->end = least_end;
	rest->period = (struct period){ earliest_ns, latest_ns };
	return is_open && !find_end(run);
}

static int update_covering(struct sweep *sweep)
{
	const struct run_evidence *run = sweep->run;
	size_t *index, kept = 0;

	for (; sweep->next_claim < run->claims.count &&
	       claim_at(run, sweep->next_claim)->first <= sweep->number;
	     sweep->next_claim++)
		if (claim_at(run, sweep->next_claim)->kind == CLAIM_RANGE &&
		    !ARRAY_APPEND(&sweep->covering, sweep->next_claim))
			return -ENOMEM;
	ARRAY_FOR_EACH(index, &sweep->covering)
		if (claim_at(run, *index)->end > sweep->number)
			((size_t *)sweep->covering.items)[kept++] = *index;
	sweep->covering.count = kept;
	return 0;
}

/* Parts of one cause are one gap if they touch, or if only drops lie between parts of one loss. */
static int add_missing(struct array *list, const struct missing *part)
{
	for (size_t back = 1; back <= MIN(list->count, 2); back++) {
		struct missing *known = (struct missing *)list->items + list->count - back;

		if (known->next_stretch != part->next_stretch ||
		    known->claim->cause != part->claim->cause ||
		    (known->end != part->first &&
		     (known->claim != part->claim || part->claim->cause != FASTPKT_GAP_LOST)))
			continue;
		known->end = part->end;
		known->count += part->count;
		known->not_after_ns = part->not_after_ns;
		known->noted_ns = part->noted_ns;
		return 0;
	}
	return ARRAY_APPEND(list, *part) ? 0 : -ENOMEM;
}

/* For a number that is claimed and not held. The step ends at `limit` or before. */
static int take_missing(struct sweep *sweep, uint64_t limit)
{
	struct missing part = { claim_at(sweep->run, *(size_t *)sweep->covering.items),
				sweep->number,
				limit,
				.next_stretch = sweep->next_stretch,
				.not_after_ns = END_OF_TIME,
				.noted_ns = END_OF_TIME };
	const size_t *index;

	ARRAY_FOR_EACH(index, &sweep->covering) {
		const struct claim *claim = claim_at(sweep->run, *index);

		if (weight_of(claim) > weight_of(part.claim))
			part.claim = claim;
		part.end = MIN(part.end, claim->end);
		part.not_before_ns = MAX(part.not_before_ns, claim->period.earliest_ns);
		part.not_after_ns = MIN(part.not_after_ns, claim->period.latest_ns);
		part.noted_ns = MIN(part.noted_ns, claim->noted_ns);
	}
	part.count = part.end - part.first;
	sweep->number = part.end;
	return add_missing(&sweep->missing, &part);
}

static int step(struct sweep *sweep)
{
	const struct run_evidence *run = sweep->run;
	const struct stretch *stretch;
	uint64_t limit;

	if (update_covering(sweep))
		return -ENOMEM;
	limit = sweep->next_claim < run->claims.count ? claim_at(run, sweep->next_claim)->first
						      : NO_NUMBER;
	while ((stretch = stretch_at(run, sweep->next_stretch)) && stretch->end <= sweep->number)
		sweep->next_stretch++;
	if (!sweep->covering.count)
		sweep->number = limit;
	else if (stretch && stretch->first <= sweep->number)
		sweep->number = stretch->end;
	else
		return take_missing(sweep, stretch ? MIN(limit, stretch->first) : limit);
	return 0;
}

/*
 * The first packet of the host's next run, in any folder. The names tell which run that is, because
 * the sender's clock may have been set back before a later one.
 */
static uint64_t start_of_next_run(const struct run_evidence *run, const struct stored_file *last,
				  uint64_t from_ns)
{
	const struct stored_file *next = NULL;

	for (size_t i = 0; i < run->host_file_count; i++) {
		const struct stored_file *file = run->host_files[i];
		const struct summary *summary = &file->summary;

		if (summary->run != last->summary.run && summary->packets &&
		    summary->first_ns >= from_ns && strcmp(file->name, last->name) > 0 &&
		    (!next || strcmp(file->name, next->name) < 0))
			next = file;
	}
	return next ? next->summary.first_ns : END_OF_TIME;
}

/* A bound that lies before the start comes from a clock that was wrong, and is ignored. */
static void tighten(struct period *period, uint64_t bound_ns)
{
	if (bound_ns >= period->earliest_ns)
		period->latest_ns = MIN(period->latest_ns, bound_ns);
}

/*
 * A gap lies between the packets on both sides of it. Where their files have been deleted, the
 * nearest packets may be weeks away, so the times in the logs bound it too.
 */
static struct period place(const struct run_evidence *run, const struct missing *missing)
{
	const struct stretch *before = stretch_at(run, missing->next_stretch - 1);
	const struct stretch *after = stretch_at(run, missing->next_stretch);
	struct period period = { before ? before->last_ns : 0, END_OF_TIME };

	if (!before || before->end != missing->first)
		period.earliest_ns = MAX(period.earliest_ns, missing->not_before_ns);
	if (after && after->first == missing->end)
		return (struct period){ period.earliest_ns, after->first_ns };
	if (after)
		tighten(&period, after->first_ns);
	else if (before)
		tighten(&period, start_of_next_run(run, before->file, period.earliest_ns));
	tighten(&period, missing->not_after_ns);
	if (before || after)
		tighten(&period, by_senders_clock(run, missing->noted_ns));
	if (period.latest_ns == END_OF_TIME)
		period.latest_ns = after ? after->first_ns : missing->not_after_ns;
	return period;
}

static int report_range(const struct run_evidence *run, const struct missing *missing)
{
	struct period period = place(run, missing);
	struct claim claim = *missing->claim;

	if (claim.cause == FASTPKT_GAP_UNEXPLAINED) {
		claim.first = missing->first;
		claim.end = missing->end;
		claim.period = period;
		claim.file = stretch_at(run, missing->next_stretch - 1)->file;
		claim.folder = claim.file->folder;
		if (fastpkt_may_be_held_unnumbered(run, &claim))
			return 0;
	} else if (claim.cause == FASTPKT_GAP_ELSEWHERE) {
		claim.period = period;
		fastpkt_tell_of_first_release(run->catalog, &claim);
	}
	return fastpkt_claim_report(run->catalog, &claim, period, missing->count, false);
}

/* Backwards, because whatever was logged of later packets was logged after these were captured. */
static int report_ranges(const struct run_evidence *run, const struct array *list)
{
	uint64_t noted_ns = END_OF_TIME;
	size_t claims = run->claims.count;
	int result = 0;

	for (size_t i = list->count; !result && i--;) {
		struct missing *missing = (struct missing *)list->items + i;

		for (; claims && claim_at(run, claims - 1)->first >= missing->end; claims--)
			noted_ns = MIN(noted_ns, claim_at(run, claims - 1)->noted_ns);
		missing->noted_ns = MIN(missing->noted_ns, noted_ns);
		result = report_range(run, missing);
	}
	return result;
}

/* If the rest of the run goes on from a range of the same cause, the two are one gap. */
static int report_rest(const struct run_evidence *run, const struct claim *claim,
		       struct array *list)
{
	const struct missing *last =
		list->count ? (struct missing *)list->items + list->count - 1 : NULL;
	struct missing rest = { claim,
				claim->first,
				NO_NUMBER,
				claim->end - claim->first,
				run->stretches.count,
				claim->period.earliest_ns,
				claim->period.latest_ns,
				END_OF_TIME };

	if (last && last->end == rest.first && last->claim->cause == claim->cause) {
		rest.first = last->first;
		rest.count += last->count;
		rest.not_before_ns = last->not_before_ns;
		list->count--;
	}
	return fastpkt_claim_report(run->catalog, claim, place(run, &rest), rest.count, true);
}

int fastpkt_add_missing_ranges(struct run_evidence *run)
{
	struct sweep sweep = { .run = run };
	struct claim rest = { 0 };
	bool is_open = close_open_claims(run, &rest);
	int result = fastpkt_claim_whole_run(run);

	fastpkt_claims_sort(&run->claims);
	while (!result && sweep.number != NO_NUMBER)
		result = step(&sweep);
	if (!result && is_open)
		result = report_rest(run, &rest, &sweep.missing);
	result = result ?: report_ranges(run, &sweep.missing);
	free(sweep.covering.items);
	free(sweep.missing.items);
	return result;
}
