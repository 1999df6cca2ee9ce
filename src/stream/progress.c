/* SPDX-License-Identifier: MIT */
#include "stream/progress.h"

static struct run_progress *find_run(struct progress *progress, uint64_t id)
{
	for (uint64_t i = 0; i < progress->run_count; i++)
		if (progress->runs[i].id == id)
			return &progress->runs[i];
	return NULL;
}

static void add_gap(struct progress *progress, struct admission *admission, struct gap gap)
{
	admission->gaps[admission->gap_count++] = gap;
	progress->gaps++;
	progress->missing += gap.count;
}

static void mourn_if_unfinished(struct progress *progress, struct admission *admission)
{
	struct run_progress *run = progress->runs;

	if (!progress_is_unfinished(progress))
		return;
	run->flags |= RUN_MOURNED;
	add_gap(progress, admission,
		(struct gap){ run->id, run->next, subtract_or_zero(run->known, run->next), true });
}

static void move_to_front(struct progress *progress, const struct run_progress *found, uint64_t id)
{
	struct run_progress run = found ? *found : (struct run_progress){ .id = id };

	if (!found && progress->run_count < REMEMBERED_RUNS)
		progress->run_count++;
	memmove(progress->runs + 1, progress->runs,
		(found ? (size_t)(found - progress->runs) : progress->run_count - 1) * sizeof(run));
	progress->runs[0] = run;
}

/* Such as an acknowledged batch that a spool still had. It must not disturb the run under way. */
static bool is_old_news(const struct run_progress *run, const struct fastpkt_batch_info *batch)
{
	if (batch->flags & FASTPKT_BATCH_ABANDONED)
		return run->flags;
	return run->flags & RUN_ENDED || batch->first + batch->count <= run->next;
}

struct admission fastpkt_progress_admit(struct progress *progress,
					const struct fastpkt_batch_info *batch)
{
	struct run_progress *run = find_run(progress, batch->run);
	struct admission admission = { .duplicates = batch->count };

	if (run && is_old_news(run, batch))
		return admission;
	if (run != progress->runs) {
		mourn_if_unfinished(progress, &admission);
		move_to_front(progress, run, batch->run);
		run = progress->runs;
	}
	if (batch->flags & FASTPKT_BATCH_ABANDONED) {
		run->known = MAX(run->known, batch->first);
		mourn_if_unfinished(progress, &admission);
		return admission;
	}
	run->flags = 0;
	if (batch->first > run->next) {
		add_gap(progress, &admission,
			(struct gap){ run->id, run->next, batch->first - run->next, false });
		run->next = batch->first;
	}
	admission.duplicates = (uint32_t)(run->next - batch->first);
	return admission;
}

void fastpkt_progress_store(struct progress *progress, const struct fastpkt_packet *packets,
			    unsigned int count)
{
	uint64_t bytes = 0;

	for (unsigned int i = 0; i < count; i++)
		bytes += packets[i].caplen;
	progress->bytes += bytes;
	progress->packets += count;
	progress->runs[0].next += count;
}

void fastpkt_progress_close_batch(struct progress *progress, const struct fastpkt_batch_info *batch)
{
	struct run_progress *run = find_run(progress, batch->run);

	if (run && batch->flags & FASTPKT_BATCH_LAST)
		run->flags |= RUN_ENDED;
}

void fastpkt_progress_learn(struct progress *progress, uint64_t id, uint64_t packets)
{
	struct run_progress *run = find_run(progress, id);

	if (run)
		run->known = MAX(run->known, packets);
}
