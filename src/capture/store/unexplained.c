/* SPDX-License-Identifier: MIT */
#include "unexplained.h"
#include "file_origin.h"
#include "file_period.h"
#include "holdings.h"

/* Whoever names single files leaves the others out on purpose. */
static bool has_whole_folders(const struct run_evidence *run)
{
	for (size_t i = 0; i < run->file_count; i++)
		if (!run->files[i]->folder->is_listed)
			return false;
	return run->file_count;
}

/*
 * Whether the claim shows that the run had packets beyond this file. A folder's newest file may
 * have grown between the search's look at it and at the folder's logs.
 */
static bool goes_beyond(const struct claim *claim, const struct stored_file *file, uint64_t end)
{
	return claim->first > end &&
	       (claim->folder != file->folder || fastpkt_folder_neighbour(file, 1));
}

/* The file's packets reach at least to this number. */
static uint64_t least_end(const struct stored_file *file)
{
	return MAX(file->summary.numbering.next, file->summary.first_number);
}

static bool lies_in_window(const struct run_evidence *run, uint64_t one_ns, uint64_t other_ns)
{
	return periods_overlap((struct period){ MIN(one_ns, other_ns), MAX(one_ns, other_ns) },
			       run->catalog->window);
}

bool fastpkt_may_lack_files(const struct run_evidence *run)
{
	const struct stored_file *furthest;
	const struct claim *claim;

	if (!has_whole_folders(run))
		return false;
	furthest = run->files[0];
	for (size_t i = 1; i < run->file_count; i++) {
		const struct stored_file *file = run->files[i];

		if (file_is_numbered(furthest) &&
		    least_end(furthest) < file->summary.first_number &&
		    lies_in_window(run, furthest->summary.last_ns, file->summary.first_ns))
			return true;
		if (least_end(file) >= least_end(furthest))
			furthest = file;
	}
	ARRAY_FOR_EACH(claim, &run->claims)
		if (file_is_numbered(furthest) &&
		    goes_beyond(claim, furthest, least_end(furthest)) &&
		    lies_in_window(run, furthest->summary.last_ns,
				   by_senders_clock(run, claim->noted_ns)))
			return true;
	return false;
}

int fastpkt_claim_whole_run(struct run_evidence *run)
{
	const struct stretch *first = run->stretches.items, *last;
	struct claim whole = { .kind = CLAIM_RANGE,
			       .cause = FASTPKT_GAP_UNEXPLAINED,
			       .period = ANY_TIME,
			       .noted_ns = END_OF_TIME };
	const struct claim *claim;

	if (!run->stretches.count || !has_whole_folders(run))
		return 0;
	last = first + run->stretches.count - 1;
	whole.folder = first->file->folder;
	whole.first = first->end;
	whole.end = last->end;
	ARRAY_FOR_EACH(claim, &run->claims)
		if (goes_beyond(claim, last->file, whole.end))
			whole.end = claim->first;
	return ARRAY_APPEND(&run->claims, whole) ? 0 : -ENOMEM;
}

static bool may_hold_more(const struct stored_file *file, const struct claim *missing)
{
	const struct stored_file *sequel;

	if (file->summary.first_number >= missing->end ||
	    (!file->has_failed && !file->has_unnumbered_packets &&
	     file->summary.numbering.state >= NUMBERING_GIVEN))
		return false;
	sequel = fastpkt_sequel_of(file);
	return !sequel || sequel->summary.first_number > missing->first;
}

/* Such a file is from the first release, or its header is damaged. Returns NULL if there is none.
 */
static const struct stored_file *find_file_without_origin(const struct catalog *catalog,
							  uint64_t host, struct period period)
{
	const struct stored_file *file;
	struct folder **folder;

	period = periods_join(period, (struct period){ period.latest_ns, period.earliest_ns });
	ARRAY_FOR_EACH(folder, &catalog->folders) {
		if (!(*folder)->host || origin_host((*folder)->host) != host)
			continue;
		ARRAY_FOR_EACH(file, &(*folder)->files)
			if (file->role == ROLE_CAPTURE && file->has_collectors_name &&
			    !file->summary.host &&
			    periods_overlap(fastpkt_file_period(file), period))
				return file;
	}
	return NULL;
}

void fastpkt_tell_of_first_release(struct catalog *catalog, const struct claim *missing)
{
	const struct stored_file *file;

	if (catalog->reported_first_release || !periods_overlap(missing->period, catalog->window))
		return;
	file = find_file_without_origin(catalog, missing->host, missing->period);
	if (!file || !file->summary.packets || file->folder == missing->folder)
		return;
	fastpkt_notify(
		&catalog->notifier,
		"packets that went to another collector may be in %s%s although they are reported as a gap, because files of the first release do not name their run: upgrade that collector",
		file->folder->path, file->name);
	catalog->reported_first_release = true;
}

bool fastpkt_may_be_held_unnumbered(const struct run_evidence *run, const struct claim *missing)
{
	const struct claim *claim;

	for (size_t i = 0; i < run->file_count; i++)
		if (may_hold_more(run->files[i], missing))
			return true;
	ARRAY_FOR_EACH(claim, &run->claims)
		if (claim->kind == CLAIM_VAGUE && claim->first >= missing->first &&
		    claim->first < missing->end)
			return true;
	return find_file_without_origin(run->catalog, missing->file->summary.host, missing->period);
}
