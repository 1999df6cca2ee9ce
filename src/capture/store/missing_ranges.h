/* SPDX-License-Identifier: MIT */
/* Taking what the files hold away from what the folders lack, and placing the rest in time. */
#pragma once

#include "claim.h"

/* Adds the run's gaps that touch the window to the catalog's. Returns 0 or -ENOMEM. */
int fastpkt_add_missing_ranges(struct run_evidence *run);
