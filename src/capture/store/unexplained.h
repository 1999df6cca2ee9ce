/* SPDX-License-Identifier: MIT */
/*
 * Packets that are missing although no log says so, as when one of two collectors has deleted its
 * files of some time. What lies before a run's oldest packet has aged out, and is no gap.
 */
#pragma once

#include "claim.h"

/* Whether such packets may belong to the window. It reads no file. */
bool fastpkt_may_lack_files(const struct run_evidence *run);

/* Adds a claim to all the run's packets from its first stretch on. Returns 0 or -ENOMEM. */
int fastpkt_claim_whole_run(struct run_evidence *run);

/* Tells once if files that do not name their run may have the claimed packets of the window. */
void fastpkt_tell_of_first_release(struct catalog *catalog, const struct claim *missing);

/* Whether the claimed packets may be in a file after all, or in a gap that has no numbers. */
bool fastpkt_may_be_held_unnumbered(const struct run_evidence *run, const struct claim *missing);
