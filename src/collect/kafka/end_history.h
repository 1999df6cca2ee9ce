/* SPDX-License-Identifier: MIT */
/*
 * Where a partition ended at recent moments. That bounds a message's age by this host's clock
 * alone, whereas a message's own timestamp comes from its sender's clock.
 */
#pragma once

#include "base/base.h"

/* There is about one a second, and they have to reach back further than KAFKA_SILENCE_NS. */
#define END_SAMPLES 32

struct end_history {
	uint64_t count;
	struct end_sample {
		uint64_t asked_ns, end;
	} samples[END_SAMPLES];
};

static inline void end_history_add(struct end_history *history, uint64_t asked_ns, uint64_t end)
{
	history->samples[history->count++ % END_SAMPLES] = (struct end_sample){ asked_ns, end };
}

/* The message was written after this moment. It is 0 if the message may be of any age. */
static inline uint64_t end_history_written_after(const struct end_history *history, uint64_t offset)
{
	for (uint64_t back = 1; back <= MIN(history->count, END_SAMPLES); back++) {
		const struct end_sample *sample =
			&history->samples[(history->count - back) % END_SAMPLES];

		if (sample->end <= offset)
			return sample->asked_ns;
	}
	return 0;
}
