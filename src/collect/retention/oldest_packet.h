/* SPDX-License-Identifier: MIT */
/* The timestamp of the first packet in each host's oldest file, which is read once for each file.
 */
#pragma once

#include "collect/retention/disk_usage.h"

/* Reads files until the deadline. *next_host is where the next call goes on. */
void fastpkt_oldest_packets_read(struct disk_usage *usage, size_t *next_host, uint64_t deadline);

/* Needs the usage's lock. It is 0 if there is no file, or if the timestamp is unknown. */
uint64_t fastpkt_oldest_packet(const struct host_account *account);
