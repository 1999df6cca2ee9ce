/* SPDX-License-Identifier: MIT */
/*
 * The other senders on this host. Two senders that shipped each other's streams would feed each
 * other without end, so each one announces where it sends to, and leaves the others' streams out.
 */
#pragma once

#include "ship/destination.h"

#define MAX_LOCAL_SENDERS 256

struct local_senders {
	uint32_t count;
	struct destination destinations[MAX_LOCAL_SENDERS]; /* each one once */
};

/* The announcement lasts until the descriptor that this returns is closed. Or a negative errno. */
int fastpkt_local_senders_announce(uint64_t run, const struct destination *destination);

/* Finds what all runs but this one have announced. Returns 0 or a negative errno. */
int fastpkt_local_senders_find(uint64_t run, struct local_senders *found);

bool fastpkt_local_senders_have(const struct local_senders *local_senders,
				const struct destination *destination);
