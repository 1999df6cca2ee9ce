/* SPDX-License-Identifier: MIT */
/* The driver's own counters, as `ethtool -S` lists them, since a starting point. */
#pragma once

#include "nic/nic.h"

#include <linux/ethtool.h>

enum counter_kind {
	COUNTER_OTHER,
	COUNTER_TROUBLE,   /* worth showing, but maybe counted elsewhere too */
	COUNTER_RX_LOSS,   /* frames lost that the interface's standard counters leave out */
	COUNTER_RX_MISSED, /* likewise in older kernels; newer ones have it in rx_missed_errors */
	COUNTER_PAUSE,
};

struct nic_counters {
	uint32_t count;
	struct ethtool_gstrings *names;
	struct ethtool_stats *at_start;
	struct ethtool_stats *latest;
	uint8_t *kinds;
};

enum counter_kind fastpkt_counter_kind(const char *driver, const char *name);

/* A driver without counters is no failure. Close whatever the result. */
int fastpkt_counters_open(struct nic_counters *counters, const struct nic *nic,
			  struct fastpkt_error *error);
void fastpkt_counters_close(struct nic_counters *counters);

/* Keeps the last values if the driver no longer gives the same list. */
void fastpkt_counters_refresh(struct nic_counters *counters, const struct nic *nic);

uint64_t fastpkt_counters_sum(const struct nic_counters *counters, enum counter_kind kind);

/* The sum of those called rx_queue_N_name or tx_queue_N_name. */
uint64_t fastpkt_counters_of_queues(const struct nic_counters *counters, const char *name);

/* Frames lost beyond those in the standard counters, whose rx_missed_errors rose by this much. */
uint64_t fastpkt_counters_extra_rx_drops(const struct nic_counters *counters,
					 uint64_t standard_missed);

/* Those of any kind but COUNTER_OTHER that have risen. Returns how many it wrote. */
unsigned int fastpkt_counters_list(const struct nic_counters *counters,
				   struct fastpkt_nic_counter *list, unsigned int room);
