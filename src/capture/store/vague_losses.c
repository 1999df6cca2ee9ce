/* SPDX-License-Identifier: MIT */
#include "vague_losses.h"
#include "holdings.h"

/* A name has the microsecond of its file's making, so the same name means a copy. */
static bool is_whole_copy(const struct stored_file *copy, const struct stored_file *file)
{
	return copy != file && !strcmp(copy->name, file->name) && !copy->has_failed &&
	       copy->identity.size >= file->identity.size &&
	       copy->summary.first_number == file->summary.first_number &&
	       copy->summary.numbering.state == NUMBERING_COUNTING;
}

/* Whether a file that had the packet with this number cannot have gone on beyond the claim. */
static bool ends_file(const struct claim *claim, const struct stored_file *file, uint64_t number)
{
	if (claim->kind == CLAIM_END)
		return true;
	return claim->folder == file->folder && claim->first >= number &&
	       claim->cause != FASTPKT_GAP_DROPPED && claim->cause != FASTPKT_GAP_LOST;
}

static int compare_with_stretch(const void *key, const void *item)
{
	const struct stretch *stretch = item;
	uint64_t number = *(const uint64_t *)key;

	return number < stretch->first ? -1 : number >= stretch->end;
}

/* Where the stretch with this number ends, or the number itself if no file has that packet. */
static uint64_t end_of_stretch(const struct run_evidence *run, uint64_t number)
{
	const struct stretch *stretch = NULL;

	if (run->stretches.count)
		stretch = bsearch(&number, run->stretches.items, run->stretches.count,
				  sizeof(*stretch), compare_with_stretch);
	return stretch ? stretch->end : number;
}

/* A number that none of the file's packets reached, or NO_NUMBER. */
static uint64_t bound_of(const struct run_evidence *run, const struct stored_file *file,
			 uint64_t damage)
{
	const struct stored_file *sequel = fastpkt_sequel_of(file);
	uint64_t bound = sequel ? sequel->summary.first_number : NO_NUMBER;
	const struct claim *claim;

	ARRAY_FOR_EACH(claim, &run->claims)
		if (ends_file(claim, file, damage))
			bound = MIN(bound, claim->first);
	return bound;
}

static bool has_whole_copy(const struct run_evidence *run, const struct stored_file *file)
{
	for (size_t i = 0; i < run->file_count; i++)
		if (is_whole_copy(run->files[i], file))
			return true;
	return false;
}

/* Dropped packets were in no file, and have their own gap. The claims are sorted. */
static bool is_made_good(const struct run_evidence *run, const struct stored_file *file,
			 uint64_t damage)
{
	uint64_t bound = bound_of(run, file, damage), reached = end_of_stretch(run, damage);
	const struct claim *claim;

	ARRAY_FOR_EACH(claim, &run->claims)
		if (claim->kind == CLAIM_RANGE && claim->cause == FASTPKT_GAP_DROPPED &&
		    claim->first <= reached && reached < MIN(claim->end, bound))
			reached = end_of_stretch(run, claim->end);
	return reached >= bound || (reached > damage && has_whole_copy(run, file));
}

static void withdraw_failure(struct catalog *catalog, const struct stored_file *file)
{
	struct fastpkt_gap *gap = (struct fastpkt_gap *)catalog->gaps.items + file->failure_gap;

	fastpkt_notify(&catalog->notifier,
		       "other files have all the packets that could not be read from %s",
		       gap->path);
	gap->cause = GAP_WITHDRAWN;
	catalog->info.files_failed--;
}

/* A loss has at least one packet, even if its run is taken to have died right there. */
static bool is_loss_made_good(const struct run_evidence *run, const struct claim *claim)
{
	return claim->file && end_of_stretch(run, claim->first) > claim->first &&
	       is_made_good(run, claim->file, claim->first);
}

static bool is_same_loss(const struct claim *a, const struct claim *b)
{
	return a->kind == b->kind && a->first == b->first && a->count == b->count &&
	       a->folder != b->folder;
}

int fastpkt_settle_vague_losses(struct run_evidence *run)
{
	const struct claim *claim;

	fastpkt_claims_sort(&run->claims);
	for (size_t i = 0; i < run->file_count; i++) {
		const struct stored_file *file = run->files[i];

		if (file_is_numbered(file) && file->has_failed && file->failure_gap != NO_GAP &&
		    is_made_good(run, file, file->failed_at))
			withdraw_failure(run->catalog, file);
	}
	ARRAY_FOR_EACH(claim, &run->claims) {
		if (claim->kind != CLAIM_VAGUE || (claim_index && is_same_loss(claim - 1, claim)) ||
		    is_loss_made_good(run, claim))
			continue;
		if (fastpkt_claim_report(run->catalog, claim, claim->period, claim->count,
					 !claim->count))
			return -ENOMEM;
	}
	return 0;
}
