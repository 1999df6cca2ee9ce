/* SPDX-License-Identifier: MIT */
#include "collect/host_progress.h"

const struct run_progress *fastpkt_progress_find(const struct host_progress *progress, uint64_t id)
{
	for (uint64_t i = 0; i < progress->run_count; i++)
		if (progress->runs[i].id == id)
			return &progress->runs[i];
	return NULL;
}

static struct run_progress *find_run(struct host_progress *progress, uint64_t id)
{
	return (struct run_progress *)fastpkt_progress_find(progress, id);
}

static void count_gap(struct host_progress *progress, const struct gap *gap)
{
	if (gap->cause == FASTPKT_GAP_ELSEWHERE) {
		progress->elsewhere += gap->count;
		return;
	}
	progress->gaps++;
	progress->missing += gap->count;
}

static void add_gap(struct host_progress *progress, struct admission *admission, struct gap gap)
{
	admission->gaps[admission->gap_count++] = gap;
	count_gap(progress, &gap);
}

/* Only a death has a count, because the rest of any other run may be whole in another folder. */
static void log_gap_if_unfinished(struct host_progress *progress, struct admission *admission,
				  enum fastpkt_gap_cause cause)
{
	struct run_progress *run = progress->runs;
	bool has_died = cause == FASTPKT_GAP_DIED;

	if (!progress_is_unfinished(progress))
		return;
	run->flags = cause == FASTPKT_GAP_ELSEWHERE ? RUN_END_UNKNOWN : RUN_GAP_LOGGED;
	if (cause == FASTPKT_GAP_EXPIRED)
		run->known = run->next;
	add_gap(progress, admission,
		(struct gap){ run->id, run->next,
			      has_died ? subtract_or_zero(run->known, run->next) : 0, cause,
			      .open_ended = true });
}

struct admission fastpkt_progress_leave_run(struct host_progress *progress,
					    enum fastpkt_gap_cause cause)
{
	struct admission admission = { 0 };

	log_gap_if_unfinished(progress, &admission, cause);
	return admission;
}

void fastpkt_progress_suspend_run(struct host_progress *progress)
{
	if (progress_is_unfinished(progress))
		progress->runs[0].flags = RUN_END_UNKNOWN;
}

static void move_to_front(struct host_progress *progress, const struct run_progress *found,
			  uint64_t id)
{
	struct run_progress run = found ? *found : (struct run_progress){ .id = id };

	if (!found && progress->run_count < REMEMBERED_RUNS)
		progress->run_count++;
	memmove(progress->runs + 1, progress->runs,
		(found ? (size_t)(found - progress->runs) : progress->run_count - 1) * sizeof(run));
	progress->runs[0] = run;
}

/* Such as an acknowledged batch that a spool still had. It must not disturb the run under way. */
static bool is_already_stored(const struct run_progress *run,
			      const struct fastpkt_batch_info *batch)
{
	if (batch->flags & FASTPKT_BATCH_ABANDONED)
		return run->flags & (RUN_ENDED | RUN_GAP_LOGGED);
	return run->flags & RUN_ENDED || batch->first + batch->count <= run->next;
}

static struct admission admit(struct host_progress *progress,
			      const struct fastpkt_batch_info *batch,
			      enum fastpkt_gap_cause absence, enum fastpkt_gap_cause unfinished)
{
	struct run_progress *run = find_run(progress, batch->run);
	struct admission admission = { .duplicates = batch->count };

	if (run && is_already_stored(run, batch))
		return admission;
	if (run != progress->runs) {
		log_gap_if_unfinished(progress, &admission, unfinished);
		move_to_front(progress, run, batch->run);
		run = progress->runs;
	}
	run->flags = 0;
	if (batch->flags & FASTPKT_BATCH_ABANDONED) {
		run->known = MAX(run->known, batch->first);
		log_gap_if_unfinished(progress, &admission, FASTPKT_GAP_DIED);
		for (uint32_t i = 0; i < admission.gap_count; i++)
			admission.gaps[i].is_reported = admission.gaps[i].run == run->id;
		return admission;
	}
	if (batch->first > run->next) {
		add_gap(progress, &admission,
			(struct gap){ run->id, run->next, batch->first - run->next,
				      .cause = absence });
		run->next = batch->first;
	}
	admission.duplicates = (uint32_t)(run->next - batch->first);
	return admission;
}

struct admission fastpkt_progress_admit(struct host_progress *progress,
					const struct fastpkt_batch_info *batch)
{
	return admit(progress, batch, FASTPKT_GAP_DROPPED, FASTPKT_GAP_DIED);
}

struct admission fastpkt_progress_admit_resumption(struct host_progress *progress,
						   const struct resumption *resumption)
{
	const struct fastpkt_batch_info empty = { .run = resumption->run,
						  .first = resumption->number };

	return admit(progress, &empty, resumption->absence, resumption->unfinished);
}

void fastpkt_progress_store(struct host_progress *progress, const struct fastpkt_packet *packets,
			    unsigned int count)
{
	uint64_t bytes = 0;

	for (unsigned int i = 0; i < count; i++)
		bytes += packets[i].caplen;
	progress->bytes += bytes;
	progress->packets += count;
	progress->runs[0].next += count;
}

void fastpkt_progress_close_batch(struct host_progress *progress,
				  const struct fastpkt_batch_info *batch)
{
	struct run_progress *run = find_run(progress, batch->run);

	if (run && batch->flags & FASTPKT_BATCH_LAST)
		run->flags |= RUN_ENDED;
}

void fastpkt_progress_learn(struct host_progress *progress, uint64_t id, uint64_t packets)
{
	struct run_progress *run = find_run(progress, id);

	/* A logged death is revoked by this number, and damage is measured by it. */
	if (run && !(run->flags & (RUN_GAP_LOGGED | RUN_DAMAGED)))
		run->known = MAX(run->known, packets);
}

bool fastpkt_progress_goes_on(const struct run_progress *run,
			      const struct fastpkt_batch_info *batch)
{
	return !(batch->flags & FASTPKT_BATCH_ABANDONED) &&
	       (batch->flags & FASTPKT_BATCH_LAST || !is_already_stored(run, batch));
}

bool fastpkt_progress_revoke_death(struct host_progress *progress, uint64_t id)
{
	struct run_progress *run = find_run(progress, id);

	if (!run || run->flags != RUN_GAP_LOGGED)
		return false;
	run->flags = RUN_END_UNKNOWN;
	progress->gaps = subtract_or_zero(progress->gaps, 1);
	progress->missing =
		subtract_or_zero(progress->missing, subtract_or_zero(run->known, run->next));
	return true;
}

struct settlement fastpkt_progress_settle_damage(struct host_progress *progress,
						 const struct fastpkt_batch_info *batch)
{
	struct run_progress *run = find_run(progress, batch->run);
	struct settlement settlement = { .loss = { run->id, run->next,
						   .cause = FASTPKT_GAP_LOST } };

	run->flags = RUN_END_UNKNOWN;
	if (batch->flags & FASTPKT_BATCH_ABANDONED) {
		run->next = run->known;
		return settlement;
	}
	/* A sender that goes on among the whole packets leaves the size unknown. */
	settlement.loss.count = subtract_or_zero(batch->first, run->known);
	settlement.withdraws = settlement.loss.count || batch->first <= run->next;
	if (batch->first <= run->next)
		progress->gaps = subtract_or_zero(progress->gaps, 1);
	progress->missing += settlement.loss.count;
	run->next = MAX(run->next, batch->first);
	return settlement;
}

struct admission fastpkt_progress_resume(struct host_progress *progress, uint64_t id)
{
	const struct run_progress *run = find_run(progress, id);
	struct admission admission = { 0 };

	if (!run || run->flags != RUN_END_UNKNOWN)
		return admission;
	log_gap_if_unfinished(progress, &admission, FASTPKT_GAP_DIED);
	move_to_front(progress, run, id);
	progress->runs[0].flags = 0;
	return admission;
}

void fastpkt_progress_replay_gap(struct host_progress *progress, const struct gap *gap)
{
	struct run_progress *run = progress->runs;

	count_gap(progress, gap);
	if (gap->cause == FASTPKT_GAP_LOST) {
		if (gap->count)
			fastpkt_progress_replay_packets(
				progress, gap->run, gap->first + gap->count,
				find_run(progress, gap->run) ? 0 : RUN_END_UNKNOWN);
		return;
	}
	move_to_front(progress, find_run(progress, gap->run), gap->run);
	if (!gap->open_ended)
		run->flags = 0;
	else
		run->flags = gap->cause == FASTPKT_GAP_ELSEWHERE ? RUN_END_UNKNOWN : RUN_GAP_LOGGED;
	run->next = MAX(run->next, gap->open_ended ? gap->first : gap->first + gap->count);
	if (gap->open_ended)
		run->known = gap->first + gap->count;
}

void fastpkt_progress_replay_packets(struct host_progress *progress, uint64_t id, uint64_t next,
				     enum run_flag flags)
{
	struct run_progress *run = find_run(progress, id);

	if (!run || flags) {
		move_to_front(progress, run, id);
		run = progress->runs;
	}
	run->next = MAX(run->next, next);
	if (!run->flags)
		run->flags = flags;
}

void fastpkt_progress_replay_damage(struct host_progress *progress, uint64_t id, uint64_t first,
				    uint64_t known)
{
	move_to_front(progress, find_run(progress, id), id);
	progress->runs[0] = (struct run_progress){ id, first, known, RUN_DAMAGED };
}
