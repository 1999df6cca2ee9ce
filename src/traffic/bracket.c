/* SPDX-License-Identifier: MIT */
#include "traffic/bracket.h"

#define RESOLUTION 0.01

/* A path that loses frames at this rate loses them at any. */
#define LEAST_PPS 10.0
#define MAX_TRIALS 30
#define MAX_REPEATS 3

/* A trial that sent this share of its target has tested that rate. */
#define TARGET_MET 0.99

struct bracket fastpkt_bracket_make(double ceiling_pps, enum fastpkt_limit reason)
{
	return (struct bracket){ .next_pps = ceiling_pps, .limit = reason, .step = RESOLUTION };
}

/*
 * The answer is mostly near what came back from an overload, so the search starts there and
 * moves in growing steps. It halves the bracket once that is the shorter way.
 */
static double choose_next(struct bracket *bracket, const struct fastpkt_search_trial *trial,
			  bool passed)
{
	double middle = (bracket->low_pps + bracket->high_pps) / 2, step = bracket->step;
	double returned =
		trial->sent ? trial->pps * (double)(trial->sent - trial->lost) / (double)trial->sent
			    : 0;

	bracket->step *= 2;
	if (passed)
		return MIN(bracket->low_pps * (1 + step), middle);
	if (bracket->low_pps > 0)
		return MAX(returned * (1 - step), middle);
	return MAX(returned * (1 - MIN(step, 0.75)), LEAST_PPS);
}

bool fastpkt_bracket_narrow(struct bracket *bracket, const struct fastpkt_search_trial *trial)
{
	bool lossless = !trial->lost && !trial->dropped;
	bool met = bracket->next_pps > 0 && trial->pps >= bracket->next_pps * TARGET_MET;
	bool best = lossless && trial->pps > bracket->best_pps, first = !bracket->trials++;

	if (best)
		bracket->best_pps = trial->pps;
	if (lossless)
		bracket->low_pps = MAX(bracket->low_pps, met ? bracket->next_pps : trial->pps);
	bracket->most_pps = MAX(bracket->most_pps, trial->pps);
	/* A sender that has done better was only held up, which says nothing about any limit. */
	if (lossless && !met && !first && bracket->most_pps >= bracket->next_pps &&
	    bracket->repeats++ < MAX_REPEATS && bracket->trials < MAX_TRIALS)
		return best;
	bracket->repeats = 0;
	if (!lossless || !met) {
		bracket->limit = trial->lost > trial->dropped_here ? FASTPKT_LIMIT_PATH
								   : FASTPKT_LIMIT_SENDER;
		bracket->high_pps = first && !met ? trial->pps : bracket->next_pps;
	}
	bracket->closed = (first && lossless) || bracket->trials == MAX_TRIALS ||
			  bracket->high_pps <= LEAST_PPS ||
			  bracket->low_pps >= bracket->high_pps * (1 - RESOLUTION);
	bracket->next_pps = choose_next(bracket, trial, lossless && met);
	return best;
}
