/* SPDX-License-Identifier: MIT */
/* How far each of a host's runs is stored, and so which packets are new and which are missing. */
#pragma once

#include "ship/protocol.h"

#include <fastpkt/store.h>

enum run_flag {
	RUN_ENDED = 1 << 0,
	RUN_GAP_LOGGED = 1 << 1,  /* its death, or the expiry of its rest, is in the gaps */
	RUN_END_UNKNOWN = 1 << 2, /* it may have ended, so a new run is no sign that it died */
	/*
	 * Its file is damaged at `next`, which is logged as a loss of unknown size. Whole packets
	 * follow the damage, and would reach up to `known` if it had taken none.
	 */
	RUN_DAMAGED = 1 << 3,
};

struct run_progress {
	uint64_t id;
	uint64_t next;	/* the number of the first packet that is not stored */
	uint64_t known; /* it had at least this many */
	uint64_t flags;
};

/* Where in its source a transport has last read of a host. The words are that transport's own. */
struct bookmark {
	uint64_t words[4];
};

struct host_progress {
	uint64_t packets;
	uint64_t bytes;
	uint64_t gaps;
	uint64_t missing;
	uint64_t run_count;
	struct run_progress runs[REMEMBERED_RUNS]; /* the latest first */
	uint64_t elsewhere; /* packets that went to another collector, which are not missing */
	struct bookmark bookmark;
};

struct gap {
	uint64_t run;
	uint64_t first;
	uint64_t count;
	enum fastpkt_gap_cause cause;
	bool open_ended;  /* it runs to the end of the run, which may have had more packets */
	bool is_reported; /* the sender itself says that the run died */
};

static inline bool gap_is_loss(const struct gap *gap)
{
	return gap->cause == FASTPKT_GAP_LOST;
}

/* What a transport knows of the packets that came before a host's next batch. */
struct resumption {
	uint64_t run;
	uint64_t number; /* the sender has handed on all of the run's packets before this one */
	/* Why this folder may lack some of those: lost, elsewhere or expired. */
	enum fastpkt_gap_cause absence;
	/* What has become of another run whose end is not here: died, elsewhere or expired. */
	enum fastpkt_gap_cause unfinished;
};

struct admission {
	uint32_t duplicates; /* the batch's first packets, which are stored already */
	uint32_t gap_count;
	struct gap gaps[2];
};

struct admission fastpkt_progress_admit_resumption(struct host_progress *progress,
						   const struct resumption *resumption);

/* Before a batch's packets. Those that are not duplicates then belong to runs[0]. */
struct admission fastpkt_progress_admit(struct host_progress *progress,
					const struct fastpkt_batch_info *batch);
void fastpkt_progress_store(struct host_progress *progress, const struct fastpkt_packet *packets,
			    unsigned int count);

/* After them. */
void fastpkt_progress_close_batch(struct host_progress *progress,
				  const struct fastpkt_batch_info *batch);

/* From a heartbeat. */
void fastpkt_progress_learn(struct host_progress *progress, uint64_t run, uint64_t packets);

/* Returns NULL for a run that is not remembered. */
const struct run_progress *fastpkt_progress_find(const struct host_progress *progress, uint64_t id);

/* Whether this batch could not have come from its run, had the run stopped where it is stored. */
bool fastpkt_progress_goes_on(const struct run_progress *run,
			      const struct fastpkt_batch_info *batch);

/* The rest of the latest run, if that is unfinished, has died, is elsewhere or has expired. */
struct admission fastpkt_progress_leave_run(struct host_progress *progress,
					    enum fastpkt_gap_cause cause);

/* An earlier run comes next, which says nothing about the end of the latest one. */
void fastpkt_progress_suspend_run(struct host_progress *progress);

/* Takes the run's death out of the counts. Returns false if it is not in them. */
bool fastpkt_progress_revoke_death(struct host_progress *progress, uint64_t id);

struct settlement {
	bool withdraws;	 /* the loss of unknown size, which starts at loss.first */
	struct gap loss; /* takes its place, unless the count is 0 */
};

/* For a RUN_DAMAGED run: where its sender goes on shows how much the damage has taken. */
struct settlement fastpkt_progress_settle_damage(struct host_progress *progress,
						 const struct fastpkt_batch_info *batch);

/* A heartbeat shows that this run is the one under way, if its end was not known. */
struct admission fastpkt_progress_resume(struct host_progress *progress, uint64_t id);

/* For recovery: a gap that is in the log, and packets before this number that are in the files. */
void fastpkt_progress_replay_gap(struct host_progress *progress, const struct gap *gap);
void fastpkt_progress_replay_packets(struct host_progress *progress, uint64_t id, uint64_t next,
				     enum run_flag flags);

void fastpkt_progress_replay_damage(struct host_progress *progress, uint64_t id, uint64_t first,
				    uint64_t known);

static inline bool progress_is_unfinished(const struct host_progress *progress)
{
	return progress->run_count && !progress->runs[0].flags;
}
