/* SPDX-License-Identifier: MIT */
/* The calls of storage.h that concern the whole directory. */
#pragma once

#include "collect/file_store.h"

/* Applies the limits on size to what earlier runs left, and takes the first figures. */
void fastpkt_file_store_begin_upkeep(struct file_store *file_store);

void fastpkt_file_store_describe_host(struct storage *storage, struct fastpkt_collector_host *host);
void fastpkt_file_store_describe(struct storage *storage, struct fastpkt_collector_stats *stats);
void fastpkt_file_store_maintain(struct storage *storage);
int fastpkt_file_store_finish(struct storage *storage, struct fastpkt_error *error);
void fastpkt_file_store_close(struct storage *storage);
