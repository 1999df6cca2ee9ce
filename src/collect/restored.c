/* SPDX-License-Identifier: MIT */
/*
 * A file spans its run's numbers from its own origin to the next file's. Those that are neither
 * dropped nor in the file are lost, and the gap log must not claim more than that.
 */
#include "collect/restored.h"
#include "capture/store/file_time.h"
#include "collect/gap_log.h"

#include <inttypes.h>

struct file_span {
	uint64_t us;
	struct file_origin origin;
	struct file_origin following; /* of the next file */
	struct gap_range numbers;
};

static void note_loss(void *has_losses, const struct gap *gap)
{
	*(bool *)has_losses |= gap_is_loss(gap) && gap->count;
}

static void count_regained(struct checkpoint *state, const struct file_span *span,
			   const struct scan *scan, uint64_t packets)
{
	struct host_progress *progress = &state->progress;
	uint64_t bytes;

	if (span->us == state->file_us) {
		/* The recovery has counted them already if it has read the file. */
		packets =
			MIN(packets, subtract_or_zero(state->origin.packets_before + scan->packets,
						      progress->packets));
		bytes = subtract_or_zero(state->origin.bytes_before + scan->bytes, progress->bytes);
		state->file_bytes = scan->end;
	} else {
		bytes = subtract_or_zero(span->origin.bytes_before + scan->bytes,
					 span->following.host ? span->following.bytes_before
							      : state->origin.bytes_before);
		state->origin.packets_before += packets;
		state->origin.bytes_before += bytes;
	}
	progress->packets += packets;
	progress->bytes += bytes;
}

/* Replaces the span's losses with one of the given size, if that is not 0. */
static int shrink_losses(struct host_folder *folder, const struct file_span *span,
			 const struct surviving_copy *copy, const struct gap_totals *logged,
			 uint64_t still_lost)
{
	struct gap rest = { span->origin.run, span->origin.first, still_lost,
			    .cause = FASTPKT_GAP_LOST };
	struct checkpoint state = folder->journal.durable;
	int result = fastpkt_gap_log_remove_losses(folder->fd, &span->numbers);

	if (!result && still_lost)
		result = fastpkt_gap_log_advance(folder->fd, rest.run, copy->scan.following_packets,
						 &rest.first)
				 ?: fastpkt_gap_log_add(folder->fd, &rest);
	if (result)
		return result;
	count_regained(&state, span, &copy->scan, logged->lost - still_lost);
	state.progress.gaps = subtract_or_zero(state.progress.gaps, logged->losses) + !!still_lost;
	state.progress.missing =
		subtract_or_zero(state.progress.missing, logged->lost) + still_lost;
	state.log_bytes = fastpkt_gap_log_size(folder->fd);
	fastpkt_host_folder_notify(
		folder, copy->name,
		"again has %" PRIu64 " packets that were logged as lost: the gap is %s",
		logged->lost - still_lost, still_lost ? "made smaller" : "withdrawn");
	return fastpkt_journal_write(&folder->journal, &state);
}

static int check_span(struct host_folder *folder, struct capture_list *list,
		      const struct file_span *span)
{
	struct surviving_copy copy;
	struct gap_totals logged;
	uint64_t still_lost;
	int result = fastpkt_gap_log_sum(folder->fd, &span->numbers, &logged);

	/* A loss that reaches beyond the span is not this file's alone. */
	if (result || !logged.lost || logged.end_of_losses > span->numbers.end)
		return result;
	result =
		fastpkt_find_surviving_copy(folder->fd, list, span->us, &(struct scan){ 0 }, &copy);
	still_lost = subtract_or_zero(span->numbers.end - span->numbers.first,
				      logged.dropped + copy.scan.packets);
	if (result || !copy.scan.has_header || still_lost >= logged.lost)
		return result;
	return shrink_losses(folder, span, &copy, &logged, still_lost);
}

/* The span is empty if its end is not known. */
static struct gap_range numbers_of(const struct host_folder *folder, const struct file_span *span)
{
	const struct run_progress *run =
		fastpkt_progress_find(&folder->journal.durable.progress, span->origin.run);
	struct gap_range numbers = { span->origin.run, span->origin.first, 0 };

	if (span->following.host && span->following.run == span->origin.run)
		numbers.end = span->following.first;
	else if (run && run->flags != RUN_DAMAGED)
		numbers.end = run->next;
	return numbers;
}

int fastpkt_withdraw_restored_losses(struct host_folder *folder)
{
	struct file_span span = { 0 };
	struct capture_list list;
	bool has_losses = false;
	int result = fastpkt_gap_log_read(folder->fd, 0, note_loss, &has_losses);

	if (result || !has_losses)
		return result;
	result = fastpkt_capture_list(folder->fd, &list);
	for (size_t i = list.count; !result && i--;) {
		uint64_t us = capture_file_time(list.entries[i]->d_name);
		struct file_origin origin = fastpkt_host_folder_origin(folder, &list, i);

		if (!origin.host || us == span.us)
			continue;
		span = (struct file_span){ us, origin, .following = span.origin };
		span.numbers = numbers_of(folder, &span);
		result = check_span(folder, &list, &span);
	}
	fastpkt_capture_list_free(&list);
	return result;
}
