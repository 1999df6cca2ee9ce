/* SPDX-License-Identifier: MIT */
#include "file_period.h"
#include "base/clock.h"

/* By this much, a capture's threads and queues may put packets out of order. */
#define DISORDER_NS NS_PER_S

/*
 * For a file whose end is out of reach. A collector's file ends where the host's next one begins.
 * Any other was written on the capturing host, and so ends before its last change.
 */
static uint64_t presume_end(const struct stored_file *file)
{
	const struct folder *folder = file->folder;
	const struct stored_file *next = file + 1, *end = folder_file(folder, folder->files.count);

	if (!file->has_collectors_name)
		return file->identity.modified_ns >= file->summary.first_ns
			       ? file->identity.modified_ns
			       : END_OF_TIME;
	while (next < end && (next->role != ROLE_CAPTURE || !next->summary.packets))
		next++;
	return next < end && next->has_collectors_name ? next->summary.first_ns : END_OF_TIME;
}

struct period fastpkt_file_period(const struct stored_file *file)
{
	const struct summary *summary = &file->summary;
	uint64_t end_ns;

	if (summary->evidence != EVIDENCE_HEAD && summary->evidence != EVIDENCE_ENDS)
		return summary->period;
	end_ns = summary->evidence == EVIDENCE_ENDS ? summary->last_ns : presume_end(file);
	end_ns = saturating_sum(end_ns, DISORDER_NS);
	/* A clock has stepped back, so the ends say nothing about the middle. */
	if (end_ns < summary->first_ns)
		return ANY_TIME;
	return (struct period){ subtract_or_zero(summary->period.earliest_ns, DISORDER_NS),
				MAX(end_ns, summary->period.latest_ns) };
}
