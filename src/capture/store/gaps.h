/* SPDX-License-Identifier: MIT */
/* Finding the recorded gaps that touch a search's window. */
#pragma once

#include "catalog.h"

/* Adds them to the catalog's gaps, and sorts those. Returns 0 or -ENOMEM. */
int fastpkt_gaps_collect(struct catalog *catalog);
