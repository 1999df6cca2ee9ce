/* SPDX-License-Identifier: MIT */
#include "logged_gaps.h"
#include "cursor.h"
#include "file_origin.h"
#include "file_period.h"
#include "file_time.h"
#include "gap_line.h"

#include <fcntl.h>
#include <unistd.h>

struct logged_gap {
	struct gap_line line;
	uint64_t noted_us;	  /* by the collector's clock */
	struct stored_file *file; /* that the gap is in or after, if its run has such a file */
	uint64_t position;	  /* how many of that file's packets come before the gap */
	struct period period;
};

typedef bool line_parser(const char *line, struct gap_line *gap);

static struct identity identity_of_log(const struct folder *folder, const char *name)
{
	char path[PATH_MAX];
	struct stat status;

	return stat(fastpkt_folder_path(folder, name, path), &status) ? (struct identity){ 0 }
								      : identity_of(&status);
}

void fastpkt_logs_note_lengths(struct catalog *catalog)
{
	struct folder **folder;

	ARRAY_FOR_EACH(folder, &catalog->folders) {
		if (!(*folder)->log_path)
			continue;
		(*folder)->gap_log = identity_of_log(*folder, LOG_NAME);
		(*folder)->ended_log = identity_of_log(*folder, ENDED_LOG_NAME);
	}
}

/* A log that has been rewritten has its lines in other places, so all of it is read. */
static uint64_t length_to_read(int fd, const struct identity *at_start)
{
	struct stat status;

	if (at_start->inode &&
	    (fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_ino != at_start->inode))
		return UINT64_MAX;
	return at_start->size;
}

static int read_lines(const char *path, const struct identity *at_start, line_parser *parse,
		      struct array *gaps)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), result = 0;
	FILE *log = fd < 0 ? NULL : fdopen(fd, "r");
	char line[GAP_LINE_SIZE];

	if (!log) {
		result = errno == ENOENT ? 0 : last_error();
		if (fd >= 0)
			close(fd);
		return result;
	}
	for (uint64_t left = length_to_read(fd, at_start);
	     !result && left && fgets(line, sizeof(line), log);
	     left = subtract_or_zero(left, strlen(line))) {
		struct logged_gap gap = { .noted_us = file_time_parse(line) };

		if (parse(line, &gap.line) && gap.line.first < NUMBER_LIMIT &&
		    gap.line.count < NUMBER_LIMIT && !ARRAY_APPEND(gaps, gap))
			result = -ENOMEM;
	}
	result = result ?: ferror(log) ? last_error() : 0;
	fclose(log);
	return result;
}

/* Gives the run, and the number of its packets as the first number. */
static bool parse_end(const char *line, struct gap_line *end)
{
	char *at = strchr(line, '\t');

	if (!at)
		return false;
	end->run = strtoull(at + 1, &at, 16);
	if (at[0] != '\t' || at[1] < '0' || at[1] > '9')
		return false;
	end->first = strtoull(at + 1, &at, 10);
	return *at == '\n';
}

static int read_log(struct catalog *catalog, const struct folder *folder, const char *name,
		    const struct identity *at_start, line_parser *parse, struct array *lines)
{
	struct fastpkt_error cause;
	char path[PATH_MAX];
	int result = read_lines(fastpkt_folder_path(folder, name, path), at_start, parse, lines);

	if (!result)
		return 0;
	fastpkt_error_set(&cause, result, "cannot read %s: %s; gaps may go untold", path,
			  fastpkt_strerror(result));
	return fastpkt_catalog_note_failure(catalog, path, folder->host, ANY_TIME, &cause);
}

static int by_number(const void *left, const void *right)
{
	const struct gap_line *a = &((const struct logged_gap *)left)->line;
	const struct gap_line *b = &((const struct logged_gap *)right)->line;

	if (a->run != b->run)
		return a->run < b->run ? -1 : 1;
	return (a->first > b->first) - (a->first < b->first);
}

static bool is_of_run(const struct stored_file *file, uint64_t run)
{
	return file->role == ROLE_CAPTURE && file->summary.host && file->summary.run == run;
}

static bool starts_before(const struct stored_file *file, const struct gap_line *gap)
{
	return is_of_run(file, gap->run) && file->summary.packets &&
	       file->summary.first_number < gap->first;
}

/* The gap before it in the sorted log tells where to look, and what the same file lacks so far. */
static void find_file(const struct folder *folder, struct logged_gap *gap,
		      const struct logged_gap *before)
{
	bool follows = before && before->file && before->line.run == gap->line.run;

	for (size_t i = follows ? (size_t)(before->file - folder_file(folder, 0)) : 0;
	     i < folder->files.count; i++) {
		struct stored_file *file = folder_file(folder, i);

		if (starts_before(file, &gap->line))
			gap->file = file;
		else if (gap->file && is_of_run(file, gap->line.run))
			break;
	}
	if (!gap->file)
		return;
	gap->position = gap->line.first - gap->file->summary.first_number;
	if (before && before->file == gap->file) {
		uint64_t skipped = before->line.cause == FASTPKT_GAP_DIED ? 0 : before->line.count;

		gap->position = before->position +
				subtract_or_zero(gap->line.first - before->line.first, skipped);
	}
}

static uint64_t noted_ns(const struct logged_gap *gap)
{
	return gap->noted_us ? gap->noted_us * NS_PER_US : END_OF_TIME;
}

/* A gap with no packet after it was over when it was logged, unless the two clocks disagree. */
static uint64_t end_after(const struct logged_gap *gap, const struct stored_file *file)
{
	const struct stored_file *next = fastpkt_folder_neighbour(file, 1);

	if (next)
		return next->summary.first_ns;
	return noted_ns(gap) >= file->summary.last_ns ? noted_ns(gap) : END_OF_TIME;
}

/* The gap comes before all of its run's files, or the files are too old to name their run. */
static struct period place_roughly(const struct folder *folder, const struct logged_gap *gap)
{
	const struct stored_file *file, *last = NULL, *before;

	ARRAY_FOR_EACH(file, &folder->files) {
		if (!fastpkt_is_hosts_file(file))
			continue;
		if (is_of_run(file, gap->line.run)) {
			before = fastpkt_folder_neighbour(file, -1);
			return (struct period){ before ? before->summary.last_ns : 0,
						file->summary.first_ns };
		}
		if (capture_file_time(file->name) <= gap->noted_us)
			last = file;
	}
	if (!last)
		return (struct period){ 0, noted_ns(gap) };
	if (gap->line.cause == FASTPKT_GAP_LOST && !last->summary.host)
		return (struct period){ 0, end_after(gap, last) };
	/* A file that names another run is over before the gap. Any other may have the gap in it.
	 */
	return (struct period){ last->summary.host || gap->line.cause == FASTPKT_GAP_DIED
					? last->summary.last_ns
					: last->summary.first_ns,
				end_after(gap, last) };
}

static struct period in_order(struct period period)
{
	return (struct period){ MIN(period.earliest_ns, period.latest_ns),
				MAX(period.earliest_ns, period.latest_ns) };
}

/* The segment of the packet that has this many before it in the file. */
static unsigned int segment_of(const struct outline *outline, uint64_t packets_before)
{
	unsigned int i = 0;

	while (i + 1U < outline->summary.segment_count &&
	       outline->segments[i + 1].packets_before <= packets_before)
		i++;
	return i;
}

/* Bounds the gap by the outline. Returns the segments to read, if it may touch the window. */
static uint64_t place_by_outline(const struct outline *outline, struct logged_gap *gap,
				 struct period window)
{
	const struct summary *summary = &outline->summary;
	uint64_t position = gap->position, end_ns = end_after(gap, gap->file);
	unsigned int first = segment_of(outline, position - 1),
		     last = segment_of(outline, position);

	if (summary->evidence == EVIDENCE_WHOLE && position >= summary->packets) {
		gap->period = in_order((struct period){ summary->last_ns, end_ns });
		return 0;
	}
	gap->period = periods_join(outline->segments[first].period, outline->segments[last].period);
	if (gap->period.latest_ns == END_OF_TIME)
		gap->period = periods_join(fastpkt_file_period(gap->file),
					   (struct period){ end_ns, end_ns });
	return periods_overlap(gap->period, window) ? UINT64_C(1) << first | UINT64_C(1) << last
						    : 0;
}

/* For all the gaps of one file, in one pass over the segments that matter. */
static void place_exactly(struct catalog *catalog, struct logged_gap *gap,
			  const struct logged_gap *end)
{
	uint64_t wanted = 0, previous_ns = 0, previous_count = 0;
	struct fastpkt_packet record;
	struct cursor cursor;
	int code = 1;

	fastpkt_cursor_init(&cursor, gap->file, &catalog->info.bytes_read);
	for (struct logged_gap *each = gap; each < end; each++)
		wanted |= place_by_outline(&cursor.outline, each, catalog->window);
	fastpkt_cursor_want(&cursor, wanted);
	while (wanted && gap < end && (code = fastpkt_cursor_next(&cursor, &record, NULL)) > 0) {
		if (!record.data)
			continue;
		for (; gap < end && gap->position < cursor.packets; gap++)
			if (gap->position == previous_count && cursor.packets == previous_count + 1)
				gap->period =
					in_order((struct period){ previous_ns, record.time_ns });
		previous_ns = record.time_ns;
		previous_count = cursor.packets;
	}
	/* The remaining gaps follow the file's last packet, if the cursor has come that far. */
	for (; !code && cursor.boundary == UINT64_MAX && previous_count == cursor.packets &&
	       gap < end;
	     gap++)
		gap->period = in_order((struct period){ previous_ns, end_after(gap, gap->file) });
	fastpkt_cursor_close(&cursor);
}

static bool numbers_all_packets(const struct stored_file *file)
{
	return file_is_numbered(file) && file->summary.numbering.state == NUMBERING_COUNTING;
}

static bool may_touch(const struct logged_gap *gap, struct period window)
{
	struct period period = in_order(gap->period);

	if (gap->file && numbers_all_packets(gap->file))
		period = periods_join(period, fastpkt_file_period(gap->file));
	return periods_overlap(period, window);
}

/* Where a file numbers its packets, its holdings give the exact times later. */
static void place_in_file(struct catalog *catalog, struct logged_gap *first,
			  const struct logged_gap *end)
{
	struct stored_file *file = first->file;
	bool is_damaged = false;

	for (struct logged_gap *gap = first; gap < end; gap++) {
		gap->period = (struct period){ fastpkt_file_period(file).earliest_ns,
					       end_after(gap, file) };
		is_damaged |=
			gap->line.cause == FASTPKT_GAP_LOST && may_touch(gap, catalog->window);
	}
	/* The index of a file that was open does not know what recovery has done to it. */
	if (is_damaged && file_is_numbered(file))
		fastpkt_cursor_survey(file, &catalog->info.bytes_read);
	if (is_damaged || !numbers_all_packets(file))
		place_exactly(catalog, first, end);
}

static void place_all(struct catalog *catalog, const struct folder *folder, struct array *gaps)
{
	struct logged_gap *gap, *first = gaps->items;

	if (gaps->count)
		qsort(gaps->items, gaps->count, sizeof(*gap), by_number);
	ARRAY_FOR_EACH(gap, gaps)
		find_file(folder, gap, gap_index ? gap - 1 : NULL);
	ARRAY_FOR_EACH(gap, gaps) {
		if (gap->file && gap_index + 1 < gaps->count && gap[1].file == gap->file)
			continue;
		if (gap->file)
			place_in_file(catalog, first, gap + 1);
		else
			gap->period = place_roughly(folder, gap);
		first = gap + 1;
	}
}

/* Of a file that was named alone, only the gaps in it or right at its end are of interest. */
static bool is_relevant(const struct folder *folder, const struct logged_gap *gap)
{
	return folder->is_listed || (gap->file && gap->position <= gap->file->summary.packets);
}

/* A copy of a host's folder may have another name, and then its files tell whose it is. */
static uint64_t host_of(const struct folder *folder)
{
	uint64_t named = origin_host(folder->host), found = named;
	const struct stored_file *file;

	ARRAY_FOR_EACH(file, &folder->files) {
		if (file->summary.host == named)
			return named;
		found = file->summary.host ?: found;
	}
	return found;
}

/* Several holes in a file are logged as one loss, whose numbers are then not those of the holes. */
static enum claim_kind kind_of(const struct logged_gap *gap)
{
	if (gap_line_is_open_ended(&gap->line))
		return CLAIM_REST;
	if (gap->line.cause == FASTPKT_GAP_LOST &&
	    (!gap->line.count ||
	     (gap->file && gap->file->summary.numbering.state < NUMBERING_GIVEN)))
		return CLAIM_VAGUE;
	return CLAIM_RANGE;
}

/* A loss counts stored packets, so it reaches over the drops that lay between them. */
static uint64_t end_of(const struct logged_gap *gap, const struct logged_gap *last)
{
	const struct gap_line *line = &gap->line;
	uint64_t end = line->first + line->count;

	while (line->cause == FASTPKT_GAP_LOST && gap++ < last && gap->line.run == line->run &&
	       gap->line.first < end)
		if (gap->line.cause == FASTPKT_GAP_DROPPED)
			end = MIN(end + gap->line.count, NUMBER_LIMIT);
	return end;
}

static struct claim claim_of(const struct folder *folder, uint64_t host,
			     const struct logged_gap *gap, enum claim_kind kind)
{
	return (struct claim){
		.host = host,
		.run = gap->line.run,
		.first = gap->line.first,
		.count = gap->line.count,
		.kind = kind,
		.cause = gap->line.cause,
		.folder = folder,
		.file = gap->file,
		.is_logged = true,
		.period = gap->period,
		.noted_ns = noted_ns(gap),
	};
}

int fastpkt_claims_from_logs(struct catalog *catalog, struct folder *folder, struct array *claims)
{
	struct array gaps = { 0 }, ends = { 0 };
	uint64_t host = host_of(folder);
	const struct logged_gap *gap;
	int result = read_log(catalog, folder, LOG_NAME, &folder->gap_log, gap_line_parse, &gaps)
			     ?: read_log(catalog, folder, ENDED_LOG_NAME, &folder->ended_log,
					 parse_end, &ends);

	place_all(catalog, folder, &gaps);
	ARRAY_FOR_EACH(gap, &gaps) {
		struct claim claim = claim_of(folder, host, gap, kind_of(gap));

		claim.end = end_of(gap, (struct logged_gap *)gaps.items + gaps.count - 1);
		claim.may_touch_window = may_touch(gap, catalog->window);
		if (!result && is_relevant(folder, gap) && !ARRAY_APPEND(claims, claim))
			result = -ENOMEM;
	}
	ARRAY_FOR_EACH(gap, &ends) {
		struct claim claim = claim_of(folder, host, gap, CLAIM_END);

		if (!result && !ARRAY_APPEND(claims, claim))
			result = -ENOMEM;
	}
	free(gaps.items);
	free(ends.items);
	return result;
}
