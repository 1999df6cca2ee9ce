/* SPDX-License-Identifier: MIT */
/*
 * When a sender's packets are made durable and acknowledged. A sync is slow, so one commit covers
 * many batches. It comes after a pause in the stream, or once the uncommitted batches are old or
 * large. An idle connection commits once for each heartbeat, which shows that the collector lives.
 */
#pragma once

#include "ship/protocol.h"

#define COMMIT_PAUSE_NS (5 * NS_PER_MS)
#define COMMIT_AGE_NS (200 * NS_PER_MS)
#define COMMIT_BYTES (8U << 20)

struct commit_policy {
	uint64_t uncommitted_bytes;
	uint64_t due_ns;
};

static inline void commit_note_done(struct commit_policy *policy, uint64_t now)
{
	*policy = (struct commit_policy){ .due_ns = now + HEARTBEAT_NS };
}

static inline void commit_note_batch(struct commit_policy *policy, uint32_t size, uint64_t now)
{
	policy->uncommitted_bytes += size;
	policy->due_ns = MIN(policy->due_ns, now + COMMIT_AGE_NS);
}

static inline bool commit_is_due(const struct commit_policy *policy, uint64_t now)
{
	return policy->uncommitted_bytes >= COMMIT_BYTES || now >= policy->due_ns;
}

/* How long to wait for more input before a commit. A wait within a batch is no pause. */
static inline uint64_t commit_deadline(const struct commit_policy *policy, bool is_within_batch,
				       uint64_t now)
{
	return policy->uncommitted_bytes && !is_within_batch ? now + COMMIT_PAUSE_NS
							     : policy->due_ns;
}
