/* SPDX-License-Identifier: MIT */
#include "gaps.h"
#include "killed_runs.h"
#include "run_gaps.h"

static int by_capture(const void *left, const void *right)
{
	const struct summary *a = &(*(const struct stored_file *const *)left)->summary;
	const struct summary *b = &(*(const struct stored_file *const *)right)->summary;

	return compare(a->drops_period.earliest_ns, b->drops_period.earliest_ns)
		       ?: compare(a->drops_period.latest_ns, b->drops_period.latest_ns);
}

/* Statistics count from the start of their capture, so a file's own drops are a difference. */
static int add_drops(struct catalog *catalog, const struct stored_file *file,
		     const struct stored_file *before)
{
	const struct summary *summary = &file->summary;
	char path[PATH_MAX];
	struct fastpkt_gap gap = {
		.path = fastpkt_folder_path(file->folder, file->name, path),
		.from_ns = summary->drops_period.earliest_ns,
		.to_ns = summary->drops_period.latest_ns,
		.packets = summary->drops,
		.cause = FASTPKT_GAP_DROPPED,
	};

	if (before && before->summary.drops_period.earliest_ns == gap.from_ns &&
	    before->summary.drops <= gap.packets) {
		gap.packets -= before->summary.drops;
		gap.from_ns = before->summary.drops_period.latest_ns;
	}
	/* The statistics have the time of their writing, which may be well after the packets'. */
	if (summary->packets)
		gap.from_ns = MIN(gap.from_ns, summary->first_ns);
	return gap.packets ? fastpkt_catalog_add_gap(catalog, &gap) : 0;
}

static int add_recorded_drops(struct catalog *catalog)
{
	const struct stored_file *file, **entry;
	struct array files = { 0 };
	struct folder **folder;
	int result = 0;

	CATALOG_FOR_EACH_FILE(file, folder, catalog)
		if (file->role == ROLE_CAPTURE && file->summary.drops_period.latest_ns &&
		    !array_append(&files, &file, sizeof(const struct stored_file *)))
			result = -ENOMEM;
	if (files.count)
		qsort(files.items, files.count, sizeof(const struct stored_file *), by_capture);
	ARRAY_FOR_EACH(entry, &files)
		result = result ?: add_drops(catalog, *entry, entry_index ? entry[-1] : NULL);
	free(files.items);
	return result;
}

static int by_start(const void *left, const void *right)
{
	const struct fastpkt_gap *a = left, *b = right;

	return compare(a->from_ns, b->from_ns) ?: compare(a->to_ns, b->to_ns) ?: strcmp(a->path, b->path);
}

static void remove_withdrawn(struct array *gaps)
{
	struct fastpkt_gap *gap;
	size_t kept = 0;

	ARRAY_FOR_EACH(gap, gaps) {
		if (gap->cause == GAP_WITHDRAWN)
			free((char *)gap->path);
		else
			((struct fastpkt_gap *)gaps->items)[kept++] = *gap;
	}
	gaps->count = kept;
}

int fastpkt_gaps_collect(struct catalog *catalog)
{
	int result = add_recorded_drops(catalog) ?: fastpkt_gaps_of_runs(catalog);
	struct folder **folder;

	remove_withdrawn(&catalog->gaps);
	ARRAY_FOR_EACH(folder, &catalog->folders)
		if (!result && (*folder)->is_listed)
			result = fastpkt_gaps_from_ledgers(catalog, *folder);
	if (catalog->gaps.count)
		qsort(catalog->gaps.items, catalog->gaps.count, sizeof(struct fastpkt_gap),
		      by_start);
	return result;
}
