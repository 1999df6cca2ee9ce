/* SPDX-License-Identifier: MIT */
/* Which of a run's packets the files hold, exactly where that matters to the window. */
#pragma once

#include "claim.h"

/* Whether the file may show a gap in the window that no log has. */
bool fastpkt_may_show_gap(const struct stored_file *file, struct period window);

/* Fills the stretches, and adds claims for the files' drop counts. Returns 0 or -ENOMEM. */
int fastpkt_holdings_find(struct run_evidence *run);

/* The file after this one in its folder if that goes on with the same run, or else NULL. */
const struct stored_file *fastpkt_sequel_of(const struct stored_file *file);
