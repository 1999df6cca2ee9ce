/* SPDX-License-Identifier: MIT */
/*
 * Damage whose packets cannot be named: a loss that recovery could not place, and a file that this
 * search could not read. It is no gap if other files have all that the damaged file can have had.
 */
#pragma once

#include "claim.h"

/* Reports the run's vague claims, and withdraws its files' failures. Returns 0 or -ENOMEM. */
int fastpkt_settle_vague_losses(struct run_evidence *run);
