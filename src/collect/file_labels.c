/* SPDX-License-Identifier: MIT */
#include "collect/file_labels.h"
#include "base/clock.h"

/* A clock that drifts, or an estimate that wavers, begins a new file at most once a minute. */
#define DRIFT_NS (10 * NS_PER_MS)
#define DRIFT_PERIOD_NS (60 * NS_PER_S)
#define STEP_NS NS_PER_S

void fastpkt_labels_begin_file(struct file_labels *labels, struct encoder *encoder,
			       struct outline *outline)
{
	struct summary *summary = &outline->summary;

	labels->run = summary->run;
	labels->begun_ns = clock_now();
	labels->offset = labels->latest_offset;
	encoder->clock_offset =
		(struct recorded_offset){ labels->offset.ns, labels->offset.is_known };
	encoder->is_numbered = true;
	summary->numbering = (struct numbering){ summary->first_number, .state = NUMBERING_GIVEN };
}

void fastpkt_labels_mark_hole(struct file_labels *labels, struct encoder *encoder,
			      struct outline *outline)
{
	encoder->dropped_before = labels->hole_run == labels->run ? labels->hole_size : 0;
	outline_add_drops(outline, encoder->dropped_before);
	labels->hole_size = 0;
}

bool fastpkt_labels_note_gap(struct file_labels *labels, const struct gap *gap)
{
	if (gap->cause == FASTPKT_GAP_DIED)
		return false;
	if (gap->cause != FASTPKT_GAP_DROPPED || gap->run != labels->hole_run)
		labels->hole_size = 0;
	/* Another folder may have these packets, so the next file's header tells where they end. */
	if (gap->cause != FASTPKT_GAP_DROPPED)
		return true;
	labels->hole_run = gap->run;
	labels->hole_size += gap->count;
	/* Only one run's hole is remembered, so the file must not go on without its own. */
	return gap->run != labels->run;
}

bool fastpkt_labels_note_clock(struct file_labels *labels, struct clock_offset offset)
{
	const struct clock_offset *stored = &labels->offset;
	uint64_t change_ns = offset.is_known == stored->is_known ? 0 : DRIFT_NS;

	labels->latest_offset = offset;
	if (offset.is_known && stored->is_known)
		change_ns =
			(uint64_t)MAX(offset.ns, stored->ns) - (uint64_t)MIN(offset.ns, stored->ns);
	return change_ns >= STEP_NS ||
	       (change_ns >= DRIFT_NS && clock_now() - labels->begun_ns >= DRIFT_PERIOD_NS);
}
