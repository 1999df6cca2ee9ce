/* SPDX-License-Identifier: MIT */
#include "claim.h"

static int by_first(const void *left, const void *right)
{
	const struct claim *a = left, *b = right;

	return compare(a->first, b->first) ?: compare(a->kind, b->kind) ?: compare(a->count, b->count) ?: compare(a->folder->input, b->folder->input) ?: strcmp(a->folder->path, b->folder->path);
}

void fastpkt_claims_sort(struct array *claims)
{
	if (claims->count)
		qsort(claims->items, claims->count, sizeof(struct claim), by_first);
}

int fastpkt_claim_report(struct catalog *catalog, const struct claim *claim, struct period period,
			 uint64_t packets, bool is_lower_bound)
{
	const struct folder *folder = claim->folder;
	char path[PATH_MAX];
	const struct fastpkt_gap gap = {
		.host = claim->is_logged ? folder->host : fastpkt_catalog_host_of(claim->file),
		.path = claim->is_logged ? folder->log_path
					 : fastpkt_folder_path(folder, claim->file->name, path),
		.from_ns = MIN(period.earliest_ns, period.latest_ns),
		.to_ns = MAX(period.earliest_ns, period.latest_ns),
		.packets = packets,
		.cause = claim->cause,
		.packets_incomplete = is_lower_bound,
	};

	return fastpkt_catalog_add_gap(catalog, &gap);
}
