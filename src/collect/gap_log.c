/* SPDX-License-Identifier: MIT */
#include "collect/gap_log.h"
#include "capture/file/named.h"
#include "capture/store/file_time.h"
#include "ship/folder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAFT_NAME "." LOG_NAME ".new"
#define MOST_ATTEMPTS 3

static bool parse_line(const char *line, struct gap *gap)
{
	struct gap_line parsed;

	if (!gap_line_parse(line, &parsed))
		return false;
	*gap = (struct gap){ parsed.run, parsed.first, parsed.count, parsed.cause,
			     .open_ended = gap_line_is_open_ended(&parsed) };
	return true;
}

/* The line has the time, and then these fields. Returns -ESTALE if the log has gone meanwhile. */
static int append_line(int folder, const char *name, int fd, const char *fields)
{
	char line[MOST_LOG_FIELD_BYTES + GAP_LINE_SIZE], text[FILE_TIME_SIZE], last = '\n';
	off_t end = lseek(fd, 0, SEEK_END);
	enum file_state state;
	int len, result;

	if (end < 0 || (end && pread(fd, &last, 1, end - 1) < 0))
		return last_error();
	/* A power cut may have left half a line, which must not swallow this one. */
	len = snprintf(line, sizeof(line), "%s%s\t%s\n", last == '\n' ? "" : "\n",
		       file_time_text(file_time_now(), text), fields);
	result = fastpkt_write_at(fd, line, (size_t)len, (uint64_t)end);
	if (!result && (fdatasync(fd) || (!end && fsync(folder))))
		result = last_error();
	if (result)
		return ftruncate(fd, end) ? last_error() : result;
	state = fastpkt_file_state(fd, folder, name, (uint64_t)(end + len));
	return state == FILE_DELETED || state == FILE_TRUNCATED ? -ESTALE : 0;
}

int fastpkt_log_add(int folder, const char *name, const char *fields)
{
	int result = -ESTALE;

	for (int i = 0; result == -ESTALE && i < MOST_ATTEMPTS; i++) {
		int fd = openat(folder, name, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);

		if (fd < 0)
			return last_error();
		result = append_line(folder, name, fd, fields);
		close(fd);
	}
	return result;
}

int fastpkt_gap_log_add(int folder, const struct gap *gap)
{
	char fields[GAP_LINE_SIZE];

	snprintf(fields, sizeof(fields), "%016" PRIx64 "\t%" PRIu64 "\t%" PRIu64 "\t%s", gap->run,
		 gap->first, gap->count, fastpkt_gap_cause_name(gap->cause));
	return fastpkt_log_add(folder, LOG_NAME, fields);
}

int fastpkt_ended_log_add(int folder, uint64_t run, uint64_t packets)
{
	char fields[GAP_LINE_SIZE];

	snprintf(fields, sizeof(fields), "%016" PRIx64 "\t%" PRIu64, run, packets);
	return fastpkt_log_add(folder, ENDED_LOG_NAME, fields);
}

static bool is_within(const struct gap *gap, const struct gap_range *range)
{
	return gap->run == range->run && gap->first >= range->first && gap->first < range->end;
}

typedef bool gap_test(const struct gap *gap);

static bool is_open_ended(const struct gap *gap)
{
	return gap->open_ended;
}

static int copy_without(FILE *log, FILE *draft, const struct gap_range *range,
			gap_test *is_unwanted)
{
	char line[GAP_LINE_SIZE];
	struct stat status;
	struct gap gap;

	while (fgets(line, sizeof(line), log))
		if (!parse_line(line, &gap) || !is_within(&gap, range) || !is_unwanted(&gap))
			fputs(line, draft);
	return ferror(log) || fflush(draft) || ferror(draft) || fstat(fileno(log), &status) ||
			       fchmod(fileno(draft), status.st_mode) || fdatasync(fileno(draft))
		       ? last_error()
		       : 0;
}

static int remove_lines(int folder, const struct gap_range *range, gap_test *is_unwanted)
{
	FILE *log = fastpkt_stream_at(folder, LOG_NAME, false), *draft;
	int result;

	if (!log)
		return errno == ENOENT ? 0 : last_error();
	draft = fastpkt_stream_at(folder, DRAFT_NAME, true);
	result = draft ? copy_without(log, draft, range, is_unwanted) : last_error();
	if (!result && (renameat(folder, DRAFT_NAME, folder, LOG_NAME) || fsync(folder)))
		result = last_error();
	if (result)
		unlinkat(folder, DRAFT_NAME, 0);
	if (draft)
		fclose(draft);
	fclose(log);
	return result;
}

int fastpkt_gap_log_remove_death(int folder, uint64_t run)
{
	return remove_lines(folder, &(struct gap_range){ run, 0, UINT64_MAX }, is_open_ended);
}

int fastpkt_gap_log_remove_losses(int folder, const struct gap_range *range)
{
	return remove_lines(folder, range, gap_is_loss);
}

int fastpkt_gap_log_read(int folder, uint64_t offset, gap_visitor *visit, void *context)
{
	FILE *log = fastpkt_stream_at(folder, LOG_NAME, false);
	char line[GAP_LINE_SIZE];
	struct gap gap;
	int result;

	if (!log)
		return errno == ENOENT ? 0 : last_error();
	/* From the byte before, the first read takes the rest of the previous line. */
	if (!offset ||
	    (!fseeko(log, (off_t)offset - 1, SEEK_SET) && fgets(line, sizeof(line), log)))
		while (fgets(line, sizeof(line), log))
			if (parse_line(line, &gap))
				visit(context, &gap);
	result = ferror(log) ? last_error() : 0;
	fclose(log);
	return result;
}

struct advance {
	uint64_t run;
	uint64_t number;
	uint64_t packets; /* still to pass */
};

static void pass_drop(void *self, const struct gap *gap)
{
	struct advance *advance = self;

	if (gap->run != advance->run || gap->open_ended || gap_is_loss(gap) ||
	    gap->first < advance->number || gap->first - advance->number > advance->packets)
		return;
	advance->packets -= gap->first - advance->number;
	advance->number = gap->first + gap->count;
}

int fastpkt_gap_log_advance(int folder, uint64_t run, uint64_t packets, uint64_t *number)
{
	struct advance advance = { run, *number, packets };
	int result = fastpkt_gap_log_read(folder, 0, pass_drop, &advance);

	*number = advance.number + advance.packets;
	return result;
}

struct sum {
	const struct gap_range *range;
	struct gap_totals totals;
	struct gap last_loss;
};

static void add_to_sum(void *self, const struct gap *gap)
{
	struct sum *sum = self;

	if (!is_within(gap, sum->range) || gap->open_ended)
		return;
	*(gap_is_loss(gap) ? &sum->totals.lost : &sum->totals.dropped) += gap->count;
	sum->totals.losses += gap_is_loss(gap);
	if (gap_is_loss(gap) && gap->first >= sum->last_loss.first)
		sum->last_loss = *gap;
}

int fastpkt_gap_log_sum(int folder, const struct gap_range *range, struct gap_totals *totals)
{
	struct sum sum = { .range = range };
	int result = fastpkt_gap_log_read(folder, 0, add_to_sum, &sum);

	*totals = sum.totals;
	totals->end_of_losses = sum.last_loss.first;
	if (result || !totals->losses)
		return result;
	return fastpkt_gap_log_advance(folder, range->run, sum.last_loss.count,
				       &totals->end_of_losses);
}

uint64_t fastpkt_gap_log_size(int folder)
{
	struct stat status;

	return fstatat(folder, LOG_NAME, &status, 0) ? 0 : (uint64_t)status.st_size;
}
