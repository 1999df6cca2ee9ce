/* SPDX-License-Identifier: MIT */
/* The first sequence numbers of recent TCP connections, in a fixed amount of memory. */
#pragma once

#include "print/protocols.h"

/* What is subtracted from a segment's numbers. */
struct sequence_bases {
	uint32_t sequence;
	uint32_t acknowledgement;
};

/* NULL if memory is short. */
struct connections *connections_open(void);
void connections_close(struct connections *connections);

/*
 * Looks up the connection of the addresses and ports being printed, and returns whether it was
 * known. If it was not, or if it restarts, it is remembered with the bases passed in. Otherwise
 * the bases receive those that were remembered.
 */
bool connections_find(const struct printing *printing, bool restarts, struct sequence_bases *bases);
