/* SPDX-License-Identifier: MIT */
/*
 * Placing the gaps of a collector's log in time. The log has the numbers of the missing packets,
 * and each file has the number of its first. So a gap lies between two packets that can be found.
 */
#pragma once

#include "catalog.h"

/* Adds those that touch the window to the catalog's gaps. Returns 0 or -ENOMEM. */
int fastpkt_gaps_from_log(struct catalog *catalog, struct folder *folder);
