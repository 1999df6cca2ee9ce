/* SPDX-License-Identifier: MIT */
/* The gaps that a ring's ledger tells of: runs that ended without closing their last file. */
#pragma once

#include "catalog.h"

/* Adds a gap for each such run in the folder's ledgers. Returns 0 or -ENOMEM. */
int fastpkt_gaps_from_ledgers(struct catalog *catalog, const struct folder *folder);
