/* SPDX-License-Identifier: MIT */
#include "repeats.h"
#include "file_origin.h"

static const struct summary *summary_of(const void *entry)
{
	return &(*(const struct planned_file *const *)entry)->file->summary;
}

static int compare_runs(const struct summary *a, const struct summary *b)
{
	return compare(a->host, b->host) ?: compare(a->run, b->run);
}

static int by_number(const void *left, const void *right)
{
	const struct summary *a = summary_of(left), *b = summary_of(right);

	return compare_runs(a, b) ?: compare(a->first_number, b->first_number);
}

static bool ends_before(const struct summary *file, const struct summary *next)
{
	return file->evidence == EVIDENCE_WHOLE && file->numbering.state != NUMBERING_BROKEN &&
	       file->numbering.next <= next->first_number;
}

/* The files are one run's, in order. Most runs are in one folder, and then cost nothing more. */
static int prepare_run(struct planned_file **files, size_t count, struct delivered **list)
{
	struct delivered *run;
	size_t apart = 1;

	while (apart < count &&
	       ends_before(summary_of(files + apart - 1), summary_of(files + apart)))
		apart++;
	if (apart == count)
		return 0;
	run = calloc(1, sizeof(*run));
	if (!run)
		return -ENOMEM;
	run->next = *list;
	*list = run;
	for (size_t i = apart - 1; i < count; i++)
		files[i]->delivered = run;
	return 0;
}

int fastpkt_repeats_prepare(struct array *plan, struct delivered **list)
{
	struct planned_file **files = calloc(plan->count + 1, sizeof(struct planned_file *)),
			    *planned;
	size_t count = 0;
	int result = 0;

	if (!files)
		return -ENOMEM;
	ARRAY_FOR_EACH(planned, plan)
		if (file_is_numbered(planned->file))
			files[count++] = planned;
	qsort(files, count, sizeof(struct planned_file *), by_number);
	for (size_t first = 0, end = 0; !result && first < count; first = end) {
		while (end < count &&
		       !compare_runs(summary_of(files + first), summary_of(files + end)))
			end++;
		result = prepare_run(files + first, end - first, list);
	}
	free(files);
	return result;
}

void fastpkt_repeats_free(struct delivered *list)
{
	while (list) {
		struct delivered *next = list->next;

		free(list->ranges.items);
		free(list);
		list = next;
	}
}

/* The index of the first range that ends at the number or later. */
ALWAYS_INLINE size_t find_range(const struct delivered *run, uint64_t number)
{
	const struct number_range *ranges = run->ranges.items;
	size_t low = 0, high = run->ranges.count;

	if (likely(high && ranges[run->latest].first <= number &&
		   number <= ranges[run->latest].end))
		return run->latest;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges[middle].end < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool fastpkt_delivered_has(const struct delivered *run, uint64_t number)
{
	const struct number_range *ranges = run->ranges.items;
	size_t at = find_range(run, number);

	return at < run->ranges.count && ranges[at].first <= number && number < ranges[at].end;
}

static int insert_range(struct array *array, size_t at, struct number_range range)
{
	struct number_range *ranges;

	if (!ARRAY_APPEND(array, range))
		return -ENOMEM;
	ranges = array->items;
	memmove(ranges + at + 1, ranges + at, (array->count - 1 - at) * sizeof(range));
	ranges[at] = range;
	return 0;
}

int fastpkt_delivered_add(struct delivered *run, uint64_t number)
{
	struct number_range *ranges = run->ranges.items;
	size_t at = find_range(run, number), count = run->ranges.count;

	if (unlikely(at == count || ranges[at].first > number + 1)) {
		if (insert_range(&run->ranges, at, (struct number_range){ number, number + 1 }))
			return -ENOMEM;
	} else if (unlikely(at + 1 < count && ranges[at + 1].first == number + 1)) {
		ranges[at].end = ranges[at + 1].end;
		memmove(ranges + at + 1, ranges + at + 2, (count - at - 2) * sizeof(*ranges));
		run->ranges.count--;
	} else {
		ranges[at].first = MIN(ranges[at].first, number);
		ranges[at].end = MAX(ranges[at].end, number + 1);
	}
	run->latest = at;
	run->end = MAX(run->end, number + 1);
	return 0;
}

struct read_file {
	struct stored_file *file;
	uint64_t host;
	struct period period;
};

static int by_host_and_time(const void *left, const void *right)
{
	const struct read_file *a = left, *b = right;

	return compare(a->host, b->host) ?: compare(a->period.earliest_ns, b->period.earliest_ns);
}

int fastpkt_repeats_note_export(struct catalog *catalog, struct stored_file *file, const char *id)
{
	const struct exported_host *known = catalog->exported_hosts.items,
				   export = { file, origin_host(id) };

	for (size_t i = catalog->exported_hosts.count; i-- && known[i].file == file;)
		if (known[i].host == export.host)
			return 0;
	return ARRAY_APPEND(&catalog->exported_hosts, export) ? 0 : -ENOMEM;
}

static int add_read_file(struct array *files, struct stored_file *file, uint64_t host)
{
	const struct summary *summary = &file->summary;
	struct read_file item = { file, host, .period = summary->period };

	if (!host || !summary->packets)
		return 0;
	/* The index of an open file allows any time for its end. */
	if (!item.period.earliest_ns)
		item.period.earliest_ns = summary->first_ns;
	return ARRAY_APPEND(files, item) ? 0 : -ENOMEM;
}

static int list_read_files(const struct catalog *catalog, struct array *files)
{
	const struct exported_host *export;
	struct stored_file *file;
	struct folder **folder;

	CATALOG_FOR_EACH_FILE(file, folder, catalog) {
		const char *id = file->is_read ? fastpkt_catalog_host_of(file) : NULL;

		if (file->is_read &&
		    add_read_file(files, file, id ? origin_host(id) : file->summary.host))
			return -ENOMEM;
	}
	ARRAY_FOR_EACH(export, &catalog->exported_hosts)
		if (add_read_file(files, export->file, export->host))
			return -ENOMEM;
	if (files->count)
		qsort(files->items, files->count, sizeof(struct read_file), by_host_and_time);
	return 0;
}

/* A collector's own files follow each other, even where their times overlap. */
static bool are_in_one_sequence(const struct read_file *a, const struct read_file *b)
{
	const struct folder *one = a->file->folder, *other = b->file->folder;

	return a->file->has_collectors_name && b->file->has_collectors_name &&
	       one->device == other->device && one->inode == other->inode;
}

/* Compares a file with the host's later ones that begin before it ends. */
static void find_doubts(struct read_file *file, const struct read_file *end)
{
	for (struct read_file *other = file + 1; other < end && other->host == file->host &&
						 periods_overlap(file->period, other->period);
	     other++) {
		if (are_in_one_sequence(file, other))
			continue;
		file->file->may_repeat_packets |= file->file->has_unnumbered_packets;
		other->file->may_repeat_packets |= other->file->has_unnumbered_packets;
	}
}

static bool has_unnumbered_packets(const struct catalog *catalog)
{
	const struct stored_file *file;
	struct folder **folder;

	CATALOG_FOR_EACH_FILE(file, folder, catalog)
		if (file->has_unnumbered_packets)
			return true;
	return false;
}

int fastpkt_repeats_tell_doubts(struct catalog *catalog)
{
	const struct stored_file *file, *example = NULL;
	struct array files = { 0 };
	struct read_file *entry;
	struct folder **folder;
	int result = has_unnumbered_packets(catalog) ? list_read_files(catalog, &files) : 0;

	ARRAY_FOR_EACH(entry, &files)
		find_doubts(entry, (struct read_file *)files.items + files.count);
	CATALOG_FOR_EACH_FILE(file, folder, catalog)
		if (file->may_repeat_packets && !catalog->info.files_unnumbered++)
			example = file;
	if (example)
		fastpkt_notify(
			&catalog->notifier,
			"packets may appear twice, because %ju of the files, such as %s%s, "
			"overlap others of the same sender and do not number all their "
			"packets: they are from an earlier release, or were copied, edited or repaired",
			(uintmax_t)catalog->info.files_unnumbered, example->folder->path,
			example->name);
	free(files.items);
	return result;
}
