/* SPDX-License-Identifier: MIT */
/* Transmit packet steering (XPS), by which the kernel chooses a TX queue for the sending CPU. */
#pragma once

#include <fastpkt/nic.h>

/* How many TX queues are assigned to the CPU, or -1 if that is unknown. With 0 it may use all. */
int fastpkt_xps_queues_of(const struct fastpkt_nic_info *nic, uint32_t cpu);
