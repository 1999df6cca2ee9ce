/* SPDX-License-Identifier: MIT */
/* Decides which stream each of one queue's frames belongs to, and when the frame may go. */
#pragma once

#include "send/agenda.h"
#include "send/frame_stock.h"

/* More than a TX ring and a burst hold together, so it tells the lane of any frame in flight. */
#define PICK_LOG_SIZE 65536

struct lane_record {
	struct timetable timetable;
	uint32_t stream;
	uint32_t part, parts; /* the lane sends every parts-th burst, from this one on */
	uint64_t count;	      /* its share of the stream's count */
	uint64_t planned;     /* the frames that have been listed, plus the lane's remaining */
	/* These are read by any thread. */
	uint64_t dropped;
	uint64_t ended_ns; /* 0 until it has ended */
};

struct scheduler {
	struct agenda agenda; /* of the lanes that have a rate */
	uint64_t burst_entry; /* the burst that is under way, which has left the agenda */
	uint32_t burst_left;
	double burst_ns;
	uint32_t lane_count;
	struct lane *lanes;
	struct lane_record *records;
	struct frame_stock *stocks;
	uint8_t *slots; /* of all the stocks */

	uint64_t picked;  /* frames so far */
	uint64_t offered; /* of those */
	uint64_t *budget; /* the frames left to all queues together, or NULL */
	double finish_ns; /* when the lanes that have ended have had their time */

	/* The lanes without a rate take turns to fill the bursts. */
	uint32_t unlimited_left;
	uint32_t active_count;
	uint32_t turn;
	double change_ns; /* when the next of them starts or ends */
	uint16_t *active;

	/* A second, faster schedule keeps catching up after a delay from being a burst. */
	double catch_up_ns; /* when it lets the next frame go */
	double burst_slack_ns;
	double last_late_ns;
	double max_lag_ns;
	bool is_overloaded;
	double review_ns; /* when it was last on time, or gave time up */
	uint64_t picked_at_review;

	uint16_t log[PICK_LOG_SIZE];
};

/* Returns NULL without memory. */
struct scheduler *fastpkt_scheduler_open(uint32_t most_lanes, uint64_t *budget);

/* Takes the builder over. Only the first four members of the record count. */
void fastpkt_scheduler_add(struct scheduler *scheduler, struct fastpkt_builder *builder,
			   const struct lane_record *record);

/* After the last lane is added. */
int fastpkt_scheduler_begin(struct scheduler *scheduler, struct fastpkt_error *error);
void fastpkt_scheduler_close(struct scheduler *scheduler);

/* Picks up to wanted frames, unless some are still waiting. Returns how many are waiting. */
unsigned int fastpkt_scheduler_pick(struct scheduler *scheduler, uint64_t now_ns,
				    unsigned int wanted);

/*
 * Picks and writes one frame, for a sender that is never late. Its link is free from *free_ns on,
 * which moves on by the frame's time on the wire. at_ns, if given, receives the frame's time.
 * Returns the frame's stream, or -1 if the run has ended.
 */
int fastpkt_scheduler_write_ideal(struct scheduler *scheduler, double *free_ns, uint64_t link_bps,
				  struct fastpkt_frame *frame, double *at_ns);

/* Reorders the first count of the waiting frames, so that each lane's follow one another. */
void fastpkt_scheduler_group(struct scheduler *scheduler, unsigned int count);

/* Writes the first count of the waiting frames, which then count as offered. */
void fastpkt_scheduler_write(struct scheduler *scheduler, struct fastpkt_frame *frames,
			     unsigned int count);

/* When the next frame may go, or UINT64_MAX if there is none. */
uint64_t fastpkt_scheduler_next_ns(const struct scheduler *scheduler);

/* Counts an offered frame as dropped. So many frames were offered after it. */
void fastpkt_scheduler_note_drop(void *scheduler, uint32_t later_frames);

/* Counts the last frames that were offered, and not yet counted as dropped, as dropped. */
void fastpkt_scheduler_drop_last(struct scheduler *scheduler, uint64_t count);

static inline double wire_ns(const struct fastpkt_frame *frame, uint64_t link_bps)
{
	return NS_PER_S / fastpkt_line_rate_pps((double)link_bps, frame->len + FASTPKT_FCS_SIZE);
}

/* For a frame that is waiting or in flight, by its place among all that were picked. */
static inline uint32_t scheduler_lane_of(const struct scheduler *scheduler, uint64_t place)
{
	return scheduler->log[place % PICK_LOG_SIZE];
}

/* How many of a stream's first frames are in the bursts of one part. */
static inline uint64_t share_of_part(uint64_t frames, uint32_t burst, uint32_t part, uint32_t parts)
{
	uint64_t round = (uint64_t)burst * parts;

	if (frames == UINT64_MAX)
		return frames;
	return frames / round * burst +
	       MIN(subtract_or_zero(frames % round, (uint64_t)part * burst), burst);
}
