/* SPDX-License-Identifier: MIT */
/* Finds out, without sending packets, whether a collector that is not in use would take them. */
#pragma once

#include "ship/collectors.h"
#include "ship/dialer.h"

/*
 * Runs as a thread until the shipper's stop. While a later collector is in use, it probes the
 * earlier ones, and names the first that has passed its probation in collectors->recovered.
 */
void fastpkt_prober_run(struct collector_list *collectors, struct dialer *dialer);
