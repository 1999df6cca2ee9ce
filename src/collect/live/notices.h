/* SPDX-License-Identifier: MIT */
#pragma once

#include "collect/live/state.h"

/*
 * Says which hosts have had packets left out or written out of order, at most once a minute for
 * each host. Only the writer calls it, without the lock.
 */
void fastpkt_live_notify(struct live_state *state);
