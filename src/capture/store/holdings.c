/* SPDX-License-Identifier: MIT */
#include "holdings.h"
#include "cursor.h"
#include "file_period.h"

const struct stored_file *fastpkt_sequel_of(const struct stored_file *file)
{
	const struct stored_file *next = fastpkt_folder_neighbour(file, 1);
	const struct summary *summary = &file->summary;

	return next && next->summary.host == summary->host && next->summary.run == summary->run &&
			       next->summary.first_number > summary->first_number
		       ? next
		       : NULL;
}

static struct period instant(uint64_t ns)
{
	return (struct period){ ns, ns };
}

/* The drop count of a file's first packet tells of the time since the file before it. */
static bool is_near_window(const struct stored_file *file, struct period window)
{
	const struct stored_file *before = fastpkt_folder_neighbour(file, -1);
	struct period period = fastpkt_file_period(file);

	return periods_overlap(
		before ? periods_join(period, instant(before->summary.last_ns)) : period, window);
}

static bool has_holes(const struct stored_file *file)
{
	return file->has_holes || file->summary.numbering.holes;
}

bool fastpkt_may_show_gap(const struct stored_file *file, struct period window)
{
	return file_is_numbered(file) &&
	       (file->has_failed || (has_holes(file) && is_near_window(file, window)));
}

/* Each segment with a hole that may touch the window, and the segment before it. */
static uint64_t select_holes(const struct outline *outline, struct period window)
{
	const struct summary *summary = &outline->summary;
	uint64_t selected = 0;

	for (unsigned int i = 1; i < summary->segment_count; i++) {
		const struct segment *segment = &outline->segments[i];
		bool is_last = i + 1U == summary->segment_count;
		uint32_t holes = is_last ? summary->numbering.holes : segment[1].numbering.holes;

		if ((is_last && summary->evidence != EVIDENCE_WHOLE) ||
		    (holes != segment->numbering.holes &&
		     periods_overlap(periods_join(segment[-1].period, segment->period), window)))
			selected |= UINT64_C(3) << (i - 1);
	}
	return selected;
}

/* What the search failed to read is not held, whatever the index says. */
static int add_stretch(struct run_evidence *run, const struct stored_file *file,
		       struct stretch stretch)
{
	stretch.file = file;
	if (file->has_failed)
		stretch.end = MIN(stretch.end, file->failed_at);
	return stretch.end <= stretch.first || ARRAY_APPEND(&run->stretches, stretch) ? 0 : -ENOMEM;
}

static int add_drops(struct run_evidence *run, const struct cursor *cursor, uint64_t from_ns,
		     const struct fastpkt_packet *packet)
{
	const struct stored_file *file = cursor->file;
	uint64_t number = cursor->numbering.next - 1;
	const struct claim claim = {
		.host = file->summary.host,
		.run = file->summary.run,
		.first = subtract_or_zero(number, packet->origin->dropped_before),
		.end = number,
		.kind = CLAIM_RANGE,
		.cause = FASTPKT_GAP_DROPPED,
		.folder = file->folder,
		.file = file,
		.period = { from_ns, packet->time_ns },
		.noted_ns = END_OF_TIME,
	};

	/* The gap before a file that was named alone is not that file's. */
	if (claim.first == claim.end || (cursor->packets == 1 && !file->folder->is_listed))
		return 0;
	return ARRAY_APPEND(&run->claims, claim) ? 0 : -ENOMEM;
}

static int take_packet(struct run_evidence *run, const struct cursor *cursor,
		       const struct fastpkt_packet *packet, bool follows, struct stretch *stretch)
{
	uint64_t number = cursor->numbering.next - 1;
	int result = 0;

	/* A hole after a segment that was passed over lies outside the window. */
	if (follows)
		result = add_drops(run, cursor, stretch->last_ns, packet);
	if (!result && follows && number != stretch->end) {
		result = add_stretch(run, cursor->file, *stretch);
		*stretch = (struct stretch){ number, .first_ns = packet->time_ns };
	}
	stretch->end = number + 1;
	stretch->last_ns = packet->time_ns;
	return result;
}

/* A backup's log may be older than the file, so the logs of all the file's copies count. */
static bool is_logged_for(const struct claim *claim, const struct stored_file *file)
{
	return claim->is_logged && claim->kind != CLAIM_END &&
	       (claim->folder == file->folder ||
		(claim->file && !strcmp(claim->file->name, file->name)));
}

/*
 * For a file whose own numbers are not to be had: its packets are consecutive except where the log
 * has drops. If the log was rotated, the stretches lie too early, but they are never too long.
 */
static int count_by_log(struct run_evidence *run, const struct stored_file *file, uint64_t packets,
			uint64_t end)
{
	const struct summary *summary = &file->summary;
	struct stretch stretch = { summary->first_number, .first_ns = summary->first_ns };
	const struct claim *claim;

	ARRAY_FOR_EACH(claim, &run->claims) {
		if (claim->first < stretch.first || !is_logged_for(claim, file))
			continue;
		if (claim->first >= end || claim->first - stretch.first >= packets)
			break;
		stretch.end = claim->first;
		stretch.last_ns = claim->period.earliest_ns;
		if (add_stretch(run, file, stretch))
			return -ENOMEM;
		if (claim->kind != CLAIM_RANGE || claim->cause != FASTPKT_GAP_DROPPED)
			return 0;
		packets -= stretch.end - stretch.first;
		stretch = (struct stretch){ claim->end, .first_ns = claim->period.latest_ns };
	}
	stretch.end = MIN(saturating_sum(stretch.first, packets), end);
	stretch.last_ns = summary->last_ns;
	return add_stretch(run, file, stretch);
}

static int read_holdings(struct run_evidence *run, struct stored_file *file)
{
	const struct summary *summary = &file->summary;
	struct stretch stretch = { summary->first_number, summary->first_number,
				   .first_ns = summary->first_ns };
	struct fastpkt_packet record;
	struct cursor cursor;
	uint64_t packets = 0;
	int code = 0, result = 0;

	fastpkt_cursor_init(&cursor, file, &run->catalog->info.bytes_read);
	fastpkt_cursor_want(&cursor, select_holes(&cursor.outline, run->catalog->window));
	while (!result && (code = fastpkt_cursor_next(&cursor, &record, NULL)) > 0) {
		if (record.data && cursor_numbering(&cursor)->state == NUMBERING_COUNTING)
			result = take_packet(run, &cursor, &record, cursor.packets == packets + 1,
					     &stretch);
		packets = record.data ? cursor.packets : packets;
	}
	if (!code && packets < summary->packets && summary->numbering.next > stretch.end) {
		stretch.end = summary->numbering.next;
		stretch.last_ns = summary->last_ns;
	}
	fastpkt_cursor_close(&cursor);
	/* Retention may have deleted the file since the search delivered its packets. */
	if (code < 0 && !packets && !file->has_failed)
		return count_by_log(run, file, summary->packets, NO_NUMBER);
	return result ?: add_stretch(run, file, stretch);
}

/* The file after it, if no time up to that file's start is in the window. Otherwise NULL. */
static const struct stored_file *distant_sequel_of(const struct stored_file *file,
						   struct period window)
{
	const struct stored_file *sequel = fastpkt_sequel_of(file);

	return sequel && !periods_overlap(periods_join(fastpkt_file_period(file),
						       instant(sequel->summary.first_ns)),
					  window)
		       ? sequel
		       : NULL;
}

static bool is_claimed_by_others(const struct run_evidence *run, const struct stored_file *file)
{
	const struct claim *claim;

	ARRAY_FOR_EACH(claim, &run->claims)
		if (claim->folder != file->folder && claim->kind != CLAIM_END)
			return true;
	return false;
}

/* A collector of an earlier release may have what another folder lacks. */
static int add_unnumbered_holdings(struct run_evidence *run, struct stored_file *file)
{
	const struct stored_file *sequel;

	if (file->has_failed || !is_claimed_by_others(run, file))
		return 0;
	sequel = distant_sequel_of(file, run->catalog->window);
	if (sequel && file->summary.evidence != EVIDENCE_WHOLE)
		return count_by_log(run, file, NUMBER_LIMIT, sequel->summary.first_number);
	fastpkt_cursor_survey(file, &run->catalog->info.bytes_read);
	return count_by_log(run, file, file->summary.packets, NO_NUMBER);
}

/* Far from the window a file is taken to have no holes, and to reach to its folder's next file. */
static int add_holdings(struct run_evidence *run, struct stored_file *file)
{
	const struct summary *summary = &file->summary;
	const struct stored_file *sequel;
	struct stretch whole = { summary->first_number, summary->numbering.next, summary->first_ns,
				 summary->last_ns, file };
	struct period window = run->catalog->window;

	if (has_holes(file) && is_near_window(file, window))
		return read_holdings(run, file);
	if (summary->evidence == EVIDENCE_WHOLE)
		return add_stretch(run, file, whole);
	sequel = distant_sequel_of(file, window);
	if (!sequel)
		return read_holdings(run, file);
	whole.end = sequel->summary.first_number;
	return add_stretch(run, file, whole);
}

static int by_first(const void *left, const void *right)
{
	return compare(((const struct stretch *)left)->first,
		       ((const struct stretch *)right)->first);
}

static void join_stretches(struct array *array)
{
	struct stretch *stretches = array->items;
	size_t last = 0;

	if (!array->count)
		return;
	qsort(stretches, array->count, sizeof(*stretches), by_first);
	for (size_t i = 1; i < array->count; i++) {
		if (stretches[i].first > stretches[last].end) {
			stretches[++last] = stretches[i];
		} else if (stretches[i].end > stretches[last].end) {
			stretches[last].end = stretches[i].end;
			stretches[last].last_ns = stretches[i].last_ns;
			stretches[last].file = stretches[i].file;
		}
	}
	array->count = last + 1;
}

int fastpkt_holdings_find(struct run_evidence *run)
{
	int result = 0;

	/* The claims that the files add after this are not logged ones, and need no order. */
	fastpkt_claims_sort(&run->claims);
	for (size_t i = 0; !result && i < run->file_count; i++)
		result = file_is_numbered(run->files[i])
				 ? add_holdings(run, run->files[i])
				 : add_unnumbered_holdings(run, run->files[i]);
	join_stretches(&run->stretches);
	return result;
}
