/* SPDX-License-Identifier: MIT */
#include "run_gaps.h"
#include "file_time.h"
#include "holdings.h"
#include "logged_gaps.h"
#include "missing_ranges.h"
#include "unexplained.h"
#include "vague_losses.h"

static int by_run_and_number(const void *left, const void *right)
{
	const struct summary *a = &(*(const struct stored_file *const *)left)->summary;
	const struct summary *b = &(*(const struct stored_file *const *)right)->summary;

	return compare(a->host, b->host) ?: compare(a->run, b->run) ?: compare(a->first_number, b->first_number);
}

/* The run that a file or a claim belongs to. */
struct run_key {
	uint64_t host, run;
};

static int compare_keys(struct run_key a, struct run_key b)
{
	return compare(a.host, b.host) ?: compare(a.run, b.run);
}

static struct run_key key_of_claim(const struct claim *claim)
{
	return (struct run_key){ claim->host, claim->run };
}

static struct run_key key_of_file(const struct stored_file *file)
{
	return (struct run_key){ file->summary.host, file->summary.run };
}

static int by_run(const void *left, const void *right)
{
	return compare_keys(key_of_claim(left), key_of_claim(right));
}

/* Both lists are sorted by run, and are taken a run at a time. */
struct all_evidence {
	struct array files; /* of pointers to struct stored_file */
	struct array claims;
	size_t next_file, next_claim;
	size_t host_first, host_end; /* the files of the current host */
};

static int gather(struct catalog *catalog, struct all_evidence *all)
{
	struct stored_file *file;
	struct folder **folder;

	ARRAY_FOR_EACH(folder, &catalog->folders)
		if ((*folder)->log_path && fastpkt_claims_from_logs(catalog, *folder, &all->claims))
			return -ENOMEM;
	CATALOG_FOR_EACH_FILE(file, folder, catalog)
		if (file_names_run(file) && (file->summary.packets || file_is_numbered(file)) &&
		    !array_append(&all->files, &file, sizeof(struct stored_file *)))
			return -ENOMEM;
	if (all->files.count)
		qsort(all->files.items, all->files.count, sizeof(struct stored_file *),
		      by_run_and_number);
	if (all->claims.count)
		qsort(all->claims.items, all->claims.count, sizeof(struct claim), by_run);
	return 0;
}

static struct run_key next_key(const struct all_evidence *all)
{
	struct stored_file *const *files = all->files.items;
	const struct claim *claims = all->claims.items;
	struct run_key of_file = { UINT64_MAX, UINT64_MAX }, of_claim = of_file;

	if (all->next_file < all->files.count)
		of_file = key_of_file(files[all->next_file]);
	if (all->next_claim < all->claims.count)
		of_claim = key_of_claim(&claims[all->next_claim]);
	return compare_keys(of_file, of_claim) < 0 ? of_file : of_claim;
}

static void take_files(struct all_evidence *all, struct run_key key, struct run_evidence *run)
{
	struct stored_file **files = all->files.items;

	if (!all->files.count)
		return;
	while (all->host_first < all->files.count &&
	       files[all->host_first]->summary.host < key.host)
		all->host_first++;
	while (all->host_end < all->files.count && files[all->host_end]->summary.host <= key.host)
		all->host_end++;
	run->host_files = files + all->host_first;
	run->host_file_count = all->host_end - all->host_first;
	run->files = files + all->next_file;
	for (; all->next_file < all->host_end &&
	       !compare_keys(key_of_file(files[all->next_file]), key);
	     all->next_file++)
		run->file_count++;
}

static int take_claims(struct all_evidence *all, struct run_key key, struct run_evidence *run)
{
	const struct claim *claims = all->claims.items;

	for (; all->next_claim < all->claims.count &&
	       !compare_keys(key_of_claim(&claims[all->next_claim]), key);
	     all->next_claim++)
		if (!ARRAY_APPEND(&run->claims, claims[all->next_claim]))
			return -ENOMEM;
	return 0;
}

static bool may_have_gap_in_window(const struct run_evidence *run)
{
	const struct claim *claim;

	ARRAY_FOR_EACH(claim, &run->claims)
		if (claim->may_touch_window)
			return true;
	for (size_t i = 0; i < run->file_count; i++)
		if (fastpkt_may_show_gap(run->files[i], run->catalog->window))
			return true;
	return fastpkt_may_lack_files(run);
}

/* A file's name has the time at which the collector got its first packet. */
static uint64_t clock_lead_of(const struct run_evidence *run)
{
	uint64_t lead_ns = 0;

	for (size_t i = 0; i < run->file_count; i++) {
		const struct stored_file *file = run->files[i];

		lead_ns = MAX(lead_ns, subtract_or_zero(file->summary.first_ns,
							capture_file_time(file->name) * NS_PER_US));
	}
	return lead_ns;
}

static int settle_next_run(struct catalog *catalog, struct all_evidence *all)
{
	struct run_evidence run = { .catalog = catalog };
	struct run_key key = next_key(all);
	int result = take_claims(all, key, &run);

	take_files(all, key, &run);
	run.clock_lead_ns = run.claims.count ? clock_lead_of(&run) : 0;
	if (!result && may_have_gap_in_window(&run))
		result = fastpkt_holdings_find(&run) ?: fastpkt_settle_vague_losses(&run) ?: fastpkt_add_missing_ranges(&run);
	free(run.claims.items);
	free(run.stretches.items);
	return result;
}

int fastpkt_gaps_of_runs(struct catalog *catalog)
{
	struct all_evidence all = { 0 };
	int result = gather(catalog, &all);

	while (!result && (all.next_file < all.files.count || all.next_claim < all.claims.count))
		result = settle_next_run(catalog, &all);
	free(all.files.items);
	free(all.claims.items);
	return result;
}
