/* SPDX-License-Identifier: MIT */
/* The size of a port's RX rings, which its options give in frames or as a time. */
#pragma once

#include <fastpkt/port.h>

int fastpkt_ring_size_check(const struct fastpkt_port_options *options,
			    struct fastpkt_error *error);

/*
 * Turns rx_ring_ns into rx_ring_size. *pps receives the rate that the time refers to, and stays as
 * it is if the options have no time.
 */
int fastpkt_ring_size_choose(struct fastpkt_port_options *options,
			     const struct fastpkt_nic_info *nic, double *pps,
			     struct fastpkt_error *error);

/* Tells the notifier what a time came to, and what memory a large ring takes. */
void fastpkt_ring_size_announce(const struct fastpkt_port_options *options,
				const struct fastpkt_nic_info *nic,
				const struct fastpkt_port_info *info);
