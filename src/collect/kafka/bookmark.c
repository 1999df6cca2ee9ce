/* SPDX-License-Identifier: MIT */
#include "collect/kafka/bookmark.h"

bool fastpkt_bookmark_is_repeat(const struct host_progress *progress,
				const struct kafka_message *message, const struct place *place,
				uint64_t read_end)
{
	struct place bookmark = bookmark_of(progress);
	bool is_before = place->next <= bookmark.next;

	/* A host whose folder was deleted or restored gets its messages again in a replay. */
	if (place->next <= read_end)
		return bookmark.log == place->log ? is_before : progress->run_count > 0;
	/*
	 * Beyond that, the offset may have been given to a new message. So the run's numbers decide
	 * wherever they can. They cannot for a heartbeat, or for a run that may be forgotten.
	 */
	if (bookmark.source != place->source || !is_before || place->time_ms > bookmark.time_ms)
		return false;
	return message->kind == KIND_HEARTBEAT || (progress->run_count == REMEMBERED_RUNS &&
						   !fastpkt_progress_find(progress, message->run));
}

bool fastpkt_bookmark_is_at_front(const struct host_progress *progress,
				  const struct kafka_message *message)
{
	const struct run_progress *run = fastpkt_progress_find(progress, message->run);
	bool is_batch = message->kind == KIND_BATCH;
	uint64_t reach =
		is_batch ? message->batch.first + message->batch.count : message->previous_end;

	if (reach == PREVIOUS_END_UNKNOWN)
		return false;
	/* A heartbeat of a new run comes before what the spool holds of earlier runs. */
	if (!run)
		return is_batch || reach;
	if (run->flags & RUN_ENDED)
		return false;
	return reach > run->next || (reach == run->next && run == progress->runs);
}

/*
 * A sender changes its partition only at its start. So a run has messages in two partitions only if
 * a later run sends its rest from the spool, and the first of those lacks the previous end.
 */
bool fastpkt_bookmark_may_overtake(const struct host_progress *progress,
				   const struct kafka_message *message, const struct place *place)
{
	const struct run_progress *run = fastpkt_progress_find(progress, message->run);

	if (message->kind != KIND_BATCH || message->previous_end != PREVIOUS_END_UNKNOWN)
		return false;
	if (!run)
		return message->batch.first || message->batch.flags & FASTPKT_BATCH_ABANDONED;
	return !(run->flags & RUN_ENDED) && message->batch.first > run->next &&
	       !bookmark_next_in(progress, place->log);
}
