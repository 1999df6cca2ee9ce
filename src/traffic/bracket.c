/* SPDX-License-Identifier: MIT */
#include "traffic/bracket.h"

#define RESOLUTION 0.01

/* A path that loses frames at this rate loses them at any. */
#define LEAST_PPS 10.0
#define MAX_TRIALS 30
#define MAX_REPEATS 3

/* A trial that sent this share of its target has tested that rate. */
#define TARGET_MET 0.99

/* Two trials that fall short, and are this close, show what the sender can do. */
#define AGREEMENT 0.97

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

/* One trial that fell short without loss may only have been held up. */
static bool needs_repeating(const struct bracket *bracket, double pps)
{
	bool has_done_better = bracket->next_pps > 0 && bracket->most_pps >= bracket->next_pps;
	bool agrees = bracket->repeats &&
		      MIN(pps, bracket->last_pps) >= MAX(pps, bracket->last_pps) * AGREEMENT;

	return (has_done_better || !agrees) && bracket->repeats < MAX_REPEATS &&
	       bracket->trials < MAX_TRIALS;
}

bool fastpkt_bracket_narrow(struct bracket *bracket, const struct fastpkt_search_trial *trial)
{
	bool lossless = !trial->lost && !trial->dropped;
	bool met = bracket->next_pps > 0 && trial->pps >= bracket->next_pps * TARGET_MET;
	bool best = lossless && trial->pps > bracket->best_pps, repeats;

	bracket->trials++;
	if (best)
		bracket->best_pps = trial->pps;
	if (lossless)
		bracket->low_pps = MAX(bracket->low_pps, met ? bracket->next_pps : trial->pps);
	bracket->most_pps = MAX(bracket->most_pps, trial->pps);
	repeats = lossless && !met && needs_repeating(bracket, trial->pps);
	bracket->last_pps = trial->pps;
	bracket->repeats = repeats ? bracket->repeats + 1 : 0;
	if (repeats)
		return best;
	if (!lossless) {
		bracket->limit = trial->dropped || trial->lost > trial->dropped_here
					 ? FASTPKT_LIMIT_PATH
					 : FASTPKT_LIMIT_SENDER;
		/* Top speed may be higher another time. */
		bracket->high_pps =
			bracket->next_pps > 0 ? bracket->next_pps : 2 * bracket->most_pps;
	} else if (!met) {
		bracket->limit = FASTPKT_LIMIT_SENDER;
		bracket->high_pps = bracket->low_pps;
	}
	/* high_pps is still 0 if the ceiling itself has passed. */
	bracket->closed = bracket->trials >= MAX_TRIALS || bracket->high_pps <= LEAST_PPS ||
			  bracket->low_pps >= bracket->high_pps * (1 - RESOLUTION);
	bracket->next_pps = choose_next(bracket, trial, lossless);
	return best;
}
