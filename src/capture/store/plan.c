/* SPDX-License-Identifier: MIT */
#include "plan.h"
#include "capture/file/notices.h"
#include "cursor.h"
#include "file_period.h"
#include "gap_line.h"
#include "sample.h"

/*
 * A search reads this much of the files that it presumes to lie outside the window, the nearest
 * first. So it is exact on a small store, and repeated searches complete the index of a large one.
 */
#define CHECKED_BYTES (UINT64_C(128) << 20)
#define COST_OF_COMPRESSION 8

struct doubt {
	struct stored_file *file;
	uint64_t distance_ns;
};

static bool is_compressed(const struct stored_file *file)
{
	return file->name[fastpkt_stem_length(file->name)];
}

/* Returns the one that need not be read, or NULL if they are different captures. */
static struct stored_file *choose_copy(struct stored_file *a, struct stored_file *b,
				       uint64_t *bytes_read)
{
	/* Names sort so that only `a` can be uncompressed. A compressor's output is never older. */
	bool a_is_source = !is_compressed(a) && a->identity.modified_ns <= b->identity.modified_ns;

	if (a_is_source && a->summary.evidence && !b->summary.evidence)
		return b;
	if (!a->summary.packets || !b->summary.packets ||
	    a->summary.first_ns != b->summary.first_ns)
		return NULL;
	if (a_is_source)
		return b;
	fastpkt_cursor_survey(a, bytes_read);
	fastpkt_cursor_survey(b, bytes_read);
	return b->summary.packets > a->summary.packets ? a : b;
}

static void find_compressed_copies(struct folder *folder, uint64_t *bytes_read)
{
	struct stored_file *file;

	ARRAY_FOR_EACH(file, &folder->files) {
		for (size_t i = file_index + 1; fastpkt_folder_has_stem_at(folder, i, file->name);
		     i++) {
			struct stored_file *other = folder_file(folder, i), *copy;

			if (file->role != ROLE_CAPTURE || other->role == ROLE_COPY)
				continue;
			copy = choose_copy(file, other, bytes_read);
			if (copy)
				copy->role = ROLE_COPY;
		}
	}
}

static int by_inode(const void *left, const void *right)
{
	const struct stored_file *a = ((const struct doubt *)left)->file;
	const struct stored_file *b = ((const struct doubt *)right)->file;

	return compare(a->device, b->device)
		       ?: compare(a->identity.inode, b->identity.inode)
		       ?: compare(b->folder->is_listed, a->folder->is_listed);
}

/* A file may have been named twice, or be reached through a link as well. */
static int find_second_names(struct catalog *catalog)
{
	struct array all = { 0 };
	struct stored_file *file;
	struct folder **folder;
	struct doubt *entry;

	CATALOG_FOR_EACH_FILE(file, folder, catalog) {
		const struct doubt item = { .file = file };

		if (file->role != ROLE_IGNORED && file->identity.inode &&
		    !ARRAY_APPEND(&all, item)) {
			free(all.items);
			return -ENOMEM;
		}
	}
	if (all.count)
		qsort(all.items, all.count, sizeof(*entry), by_inode);
	ARRAY_FOR_EACH(entry, &all) {
		const struct stored_file *before = entry_index ? entry[-1].file : NULL;

		/* A file that was deleted during the listing may have passed its inode on. */
		if (before && before->device == entry->file->device &&
		    before->identity.inode == entry->file->identity.inode &&
		    before->summary.first_ns == entry->file->summary.first_ns)
			entry->file->role = ROLE_COPY;
	}
	free(all.items);
	return 0;
}

static int open_stream(struct catalog *catalog, struct stored_file *file,
		       struct fastpkt_error *error)
{
	char path[PATH_MAX];
	int result = fastpkt_reader_open(fastpkt_folder_path(file->folder, file->name, path),
					 &file->stream_reader, error);

	if (result)
		return result;
	fastpkt_reader_set_notifier(file->stream_reader, &catalog->notifier);
	file->summary.link_type = fastpkt_reader_link_type(file->stream_reader);
	return 0;
}

static bool is_gap_log(const struct stored_file *file)
{
	return file->folder->is_listed &&
	       (!strncmp(file->name, LOG_NAME, strlen(LOG_NAME)) ||
		!strncmp(file->name, ENDED_LOG_NAME, strlen(ENDED_LOG_NAME)));
}

static int count_files(struct catalog *catalog, const char *first_path, struct fastpkt_error *error)
{
	const struct stored_file *file, *ignored = NULL;
	struct fastpkt_store_info *info = &catalog->info;
	struct folder **folder;
	bool has_logs = false;

	CATALOG_FOR_EACH_FILE(file, folder, catalog) {
		has_logs |= is_gap_log(file);
		info->files += file->role == ROLE_CAPTURE;
		if (file->role == ROLE_IGNORED && !is_gap_log(file) && !info->files_ignored++)
			ignored = file;
	}
	if (ignored && info->files_ignored == 1)
		fastpkt_notify(&catalog->notifier, "passing over %s%s, which is %s",
			       ignored->folder->path, ignored->name,
			       ignored->identity.size ? "not a capture" : "empty");
	else if (ignored)
		fastpkt_notify(
			&catalog->notifier,
			"passing over %ju files that are empty or are not captures, such as %s%s",
			(uintmax_t)info->files_ignored, ignored->folder->path, ignored->name);
	if (info->files || info->files_failed || has_logs)
		return 0;
	return FAIL(error, -ENOENT,
		    "there is no capture in %s: name pcap or pcapng files, or a folder of them",
		    first_path);
}

int fastpkt_plan_examine(struct catalog *catalog, const struct fastpkt_store_options *options,
			 struct fastpkt_error *error)
{
	bool has_window = options->from || options->to || options->from_ns || options->to_ns;
	uint64_t *bytes_read = &catalog->info.bytes_read;
	struct stored_file *file;
	struct folder **folder;

	CATALOG_FOR_EACH_FILE(file, folder, catalog) {
		if (is_gap_log(file))
			file->role = ROLE_IGNORED;
		else if (!file->is_stream && !file->summary.evidence)
			fastpkt_sample_file(file, has_window, bytes_read);
	}
	ARRAY_FOR_EACH(folder, &catalog->folders)
		find_compressed_copies(*folder, bytes_read);
	if (!options->in_given_order && find_second_names(catalog))
		return FAIL_NO_MEMORY(error);
	CATALOG_FOR_EACH_FILE(file, folder, catalog) {
		int result = file->is_stream && file->role == ROLE_CAPTURE
				     ? open_stream(catalog, file, error)
				     : 0;

		if (result)
			return result;
	}
	return count_files(catalog, options->paths[0], error);
}

struct period fastpkt_plan_extent(struct catalog *catalog, bool reads_newest)
{
	struct stored_file *file, *newest = NULL;
	struct period extent = NO_TIME;
	struct folder **folder;

	CATALOG_FOR_EACH_FILE(file, folder, catalog) {
		const struct summary *summary = &file->summary;

		if (file->role != ROLE_CAPTURE || !summary->packets)
			continue;
		if (!newest || summary->last_ns > extent.latest_ns)
			newest = file;
		extent = periods_join(extent,
				      (struct period){ summary->first_ns, summary->last_ns });
	}
	if (reads_newest && newest && newest->summary.evidence < EVIDENCE_WHOLE &&
	    newest->summary.evidence != EVIDENCE_ENDS) {
		fastpkt_cursor_survey(newest, &catalog->info.bytes_read);
		extent.latest_ns = MAX(extent.latest_ns, newest->summary.last_ns);
	}
	return extent;
}

static int by_distance(const void *left, const void *right)
{
	return compare(((const struct doubt *)left)->distance_ns,
		       ((const struct doubt *)right)->distance_ns);
}

static int by_opening(const void *left, const void *right)
{
	const struct planned_file *a = left, *b = right;

	return compare(a->turn, b->turn)
		       ?: compare(a->due_ns, b->due_ns)
		       ?: compare(a->file->summary.first_ns, b->file->summary.first_ns)
		       ?: compare(a->file->folder->input, b->file->folder->input)
		       ?: strcmp(a->file->folder->path, b->file->folder->path)
		       ?: strverscmp(a->file->name, b->file->name);
}

static int add_to_plan(struct array *plan, struct stored_file *file, uint64_t due_ns,
		       const struct fastpkt_store_options *options)
{
	const struct planned_file planned = { file,
					      options->in_given_order ? file->folder->input : 0,
					      .due_ns = due_ns };

	return ARRAY_APPEND(plan, planned) ? 0 : -ENOMEM;
}

static int check_nearest(struct catalog *catalog, const struct fastpkt_store_options *options,
			 const struct array *doubts, struct array *plan)
{
	uint64_t allowance = options->exhaustive ? UINT64_MAX : CHECKED_BYTES;
	const struct doubt *doubt;

	if (doubts->count)
		qsort(doubts->items, doubts->count, sizeof(*doubt), by_distance);
	ARRAY_FOR_EACH(doubt, doubts) {
		uint64_t cost = doubt->file->identity.size *
				(is_compressed(doubt->file) ? COST_OF_COMPRESSION : 1);

		if (cost > allowance) {
			catalog->info.files_presumed++;
			continue;
		}
		allowance -= cost;
		if (add_to_plan(plan, doubt->file, catalog->window.earliest_ns, options))
			return -ENOMEM;
	}
	return 0;
}

int fastpkt_plan_make(struct catalog *catalog, const struct fastpkt_store_options *options,
		      struct array *plan)
{
	struct period window = catalog->window;
	struct array doubts = { 0 };
	struct stored_file *file;
	struct folder **folder;
	int result = 0;

	CATALOG_FOR_EACH_FILE(file, folder, catalog) {
		struct period period = fastpkt_file_period(file);
		const struct doubt doubt = {
			file, MAX(subtract_or_zero(window.earliest_ns, period.latest_ns),
				  subtract_or_zero(period.earliest_ns, window.latest_ns))
		};

		if (result || file->role != ROLE_CAPTURE)
			continue;
		if (periods_overlap(period, window))
			result = add_to_plan(plan, file,
					     MAX(period.earliest_ns, window.earliest_ns), options);
		else if (file->summary.evidence < EVIDENCE_PREFIX && !ARRAY_APPEND(&doubts, doubt))
			result = -ENOMEM;
	}
	result = result ?: check_nearest(catalog, options, &doubts, plan);
	free(doubts.items);
	if (plan->count)
		qsort(plan->items, plan->count, sizeof(struct planned_file), by_opening);
	return result;
}
