/* SPDX-License-Identifier: MIT */
/* Which packets enter a live stream's queue. Each of the others is a repeat, or is counted. */
#pragma once

#include "collect/live/state.h"

/* The `take` of a packet_tap, whose context is a struct live_state. */
void fastpkt_live_admit(void *context, const struct fastpkt_batch_info *batch, uint64_t number,
			const struct fastpkt_packet *packets, unsigned int count);
