/* SPDX-License-Identifier: MIT */
/* The two ways to write a flow table down. A limit of 0 means all entries. */
#pragma once

#include <fastpkt/flow_table.h>
#include <stdbool.h>
#include <stdio.h>

void flows_write_list(FILE *out, struct fastpkt_flow_table *table, enum fastpkt_flow_list list,
		      uint64_t limit);

/* The totals, and what a full table has left out. */
void flows_write_totals(FILE *out, struct fastpkt_flow_table *table);

/* Returns false without memory. */
bool flows_write_json(struct fastpkt_flow_table *table, uint64_t limit);

static inline struct fastpkt_flow_table_stats flow_stats(struct fastpkt_flow_table *table,
							 enum fastpkt_flow_list list)
{
	struct fastpkt_flow_table_stats stats = { .struct_size = sizeof(stats) };

	fastpkt_flow_table_stats(table, list, &stats);
	return stats;
}
