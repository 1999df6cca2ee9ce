/* SPDX-License-Identifier: MIT */
/* The gaps of the senders' runs: what some folder lacks, and no folder holds. */
#pragma once

#include "claim.h"

/* Adds those that touch the window to the catalog's gaps. Returns 0 or -ENOMEM. */
int fastpkt_gaps_of_runs(struct catalog *catalog);
