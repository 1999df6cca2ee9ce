/* SPDX-License-Identifier: MIT */
#include "send/scheduler.h"
#include "send/pacer.h"

#include <stdlib.h>

#define DROPPED_LANE UINT16_MAX

/* While a queue cannot keep up, it gives up lost time this often. */
#define OVERLOADED_LAG_NS (2.0 * NS_PER_MS)

/* The stocks of this many lanes stay in a near cache. More lanes get smaller stocks. */
#define CACHED_LANES 64
#define STOCK_BYTES 4096
#define SMALL_STOCK_BYTES 1024

/* Rounding must not add a frame to a whole number of them. */
#define FRAME_TOLERANCE 1e-6

/* When the next frame of the lanes with a rate is due; INFINITY if there is none. */
static double next_due_ns(const struct scheduler *scheduler)
{
	return scheduler->burst_left ? scheduler->burst_ns : agenda_next_ns(&scheduler->agenda);
}

static bool has_rate(const struct scheduler *scheduler, uint32_t index)
{
	return scheduler->records[index].timetable.pps > 0;
}

/* Sets what the lane has left to send, from its present place in the timetable. */
static void count_remaining(struct lane *lane, struct lane_record *record)
{
	uint64_t picked = record->planned - lane->remaining, in_time = UINT64_MAX;
	const struct timetable *table = &record->timetable;

	if (table->pps > 0 && !isinf(table->end_ns)) {
		double frames =
			ceil(timetable_frames_until(table, table->end_ns) - FRAME_TOLERANCE);

		in_time = subtract_or_zero(share_of_part((uint64_t)MIN(MAX(frames, 1), LATEST_NS),
							 table->burst, record->part, record->parts),
					   share_of_part((uint64_t)lane->frame, table->burst,
							 record->part, record->parts));
	}
	lane->remaining = MIN(in_time, record->count - picked);
	record->planned = picked + lane->remaining;
}

static void end_lane(struct scheduler *scheduler, size_t index, double at_ns)
{
	scheduler->lanes[index].remaining = 0;
	scheduler->finish_ns = MAX(scheduler->finish_ns, at_ns);
	counter_set(&scheduler->records[index].ended_ns, (uint64_t)MAX(at_ns, 1));
}

/* N frames take N intervals, so the last burst is followed by its share of time. */
static void end_paced_lane(struct scheduler *scheduler, size_t index, double now_ns)
{
	const struct lane *lane = &scheduler->lanes[index];
	const struct timetable *table = lane->timetable;
	double after_ns = timetable_due_ns(table, lane->frame - lane->stride + lane->last_burst);
	double late_ns = MAX(now_ns - scheduler->burst_ns, 0);

	end_lane(scheduler, index, MIN(after_ns - table->phase_ns, table->end_ns) + late_ns);
}

static void begin_burst(struct scheduler *scheduler)
{
	uint64_t entry = *scheduler->agenda.next;

	scheduler->burst_entry = entry;
	scheduler->burst_left = entry_frames(&scheduler->lanes[entry & ENTRY_LANE_MASK], entry);
	scheduler->burst_ns = agenda_next_ns(&scheduler->agenda);
	scheduler->agenda.next++;
}

static void pick_from_burst(struct scheduler *scheduler, uint64_t end, double now_ns)
{
	uint16_t index = scheduler->burst_entry & ENTRY_LANE_MASK;

	for (; scheduler->burst_left && scheduler->picked < end; scheduler->burst_left--)
		scheduler->log[scheduler->picked++ % PICK_LOG_SIZE] = index;
	if (!scheduler->burst_left && scheduler->burst_entry & ENTRY_IS_LAST)
		end_paced_lane(scheduler, index, now_ns);
}

/* Takes the next entry, and those that follow it up to the horizon or to one with a flag. */
static void pick_single_frames(struct scheduler *scheduler, uint64_t end, double horizon_ns)
{
	uint64_t last = agenda_entry_at(&scheduler->agenda, horizon_ns) | ~ENTRY_TIME_MASK;
	size_t at = scheduler->picked % PICK_LOG_SIZE, count = 0;
	size_t room = MIN(end - scheduler->picked, PICK_LOG_SIZE - at);
	const uint64_t *entries = scheduler->agenda.next;
	uint16_t *log = scheduler->log + at;
	uint64_t entry = *entries;

	do {
		log[count++] = entry & ENTRY_LANE_MASK;
		entry = entries[count];
	} while (count < room && entry <= last && !(entry & (ENTRY_IS_BURST | ENTRY_IS_LAST)));
	scheduler->agenda.next += count;
	scheduler->picked += count;
}

static unsigned int pick_paced(struct scheduler *scheduler, double horizon_ns, double now_ns,
			       unsigned int wanted)
{
	uint64_t first = scheduler->picked, end = first + wanted;

	while (scheduler->picked < end && next_due_ns(scheduler) <= horizon_ns) {
		if (scheduler->burst_left)
			pick_from_burst(scheduler, end, now_ns);
		else if (agenda_is_used_up(&scheduler->agenda))
			fastpkt_agenda_list_window(&scheduler->agenda);
		else if (*scheduler->agenda.next & (ENTRY_IS_BURST | ENTRY_IS_LAST))
			begin_burst(scheduler);
		else
			pick_single_frames(scheduler, end, horizon_ns);
	}
	return (unsigned int)(scheduler->picked - first);
}

static void list_active_lanes(struct scheduler *scheduler, double now_ns)
{
	scheduler->unlimited_left = scheduler->active_count = scheduler->turn = 0;
	scheduler->change_ns = INFINITY;
	for (uint32_t i = 0; i < scheduler->lane_count; i++) {
		const struct timetable *table = &scheduler->records[i].timetable;

		if (has_rate(scheduler, i) || !scheduler->lanes[i].remaining)
			continue;
		if (now_ns >= table->end_ns) {
			end_lane(scheduler, i, table->end_ns);
			continue;
		}
		scheduler->unlimited_left++;
		if (now_ns >= table->start_ns)
			scheduler->active[scheduler->active_count++] = (uint16_t)i;
		scheduler->change_ns =
			MIN(scheduler->change_ns,
			    now_ns >= table->start_ns ? table->end_ns : table->start_ns);
	}
}

static unsigned int pick_unlimited(struct scheduler *scheduler, double now_ns, unsigned int wanted)
{
	unsigned int count = 0;

	if (now_ns >= scheduler->change_ns)
		list_active_lanes(scheduler, now_ns);
	for (; count < wanted && scheduler->active_count; count++) {
		uint16_t index = scheduler->active[scheduler->turn++];

		scheduler->log[scheduler->picked++ % PICK_LOG_SIZE] = index;
		if (scheduler->turn == scheduler->active_count)
			scheduler->turn = 0;
		if (unlikely(!--scheduler->lanes[index].remaining)) {
			end_lane(scheduler, index, now_ns);
			list_active_lanes(scheduler, now_ns);
		}
	}
	return count;
}

static unsigned int claim_budget(struct scheduler *scheduler, unsigned int count)
{
	uint64_t left, granted;

	if (!scheduler->budget || !count)
		return count;
	left = __atomic_load_n(scheduler->budget, __ATOMIC_RELAXED);
	do
		granted = MIN(left, count);
	while (!__atomic_compare_exchange_n(scheduler->budget, &left, left - granted, false,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED));
	scheduler->picked -= count - granted;
	return (unsigned int)granted;
}

static bool is_spent(const struct scheduler *scheduler)
{
	return scheduler->budget && !__atomic_load_n(scheduler->budget, __ATOMIC_RELAXED);
}

static void skip_lane_to(struct scheduler *scheduler, uint32_t index, double ns)
{
	struct lane_record *record = &scheduler->records[index];
	struct lane *lane = &scheduler->lanes[index];
	double behind = timetable_frames_until(&record->timetable, ns) - lane->frame;

	if (behind <= 0)
		return;
	lane->frame += ceil(behind / lane->stride) * lane->stride;
	lane->earliest_ns = ns;
	count_remaining(lane, record);
	if (!lane->remaining)
		end_lane(scheduler, index, MIN(ns, record->timetable.end_ns));
}

/*
 * A queue that cannot keep up leaves frames out, so that starts and durations stay true. Lanes that
 * ask for well under an equal share of what the queue achieves are spared, and keep their rates.
 */
static NEVER_INLINE void give_up_lost_time(struct scheduler *scheduler, double now_ns)
{
	double achieved_pps = (double)(scheduler->picked - scheduler->picked_at_review) * NS_PER_S /
			      (now_ns - scheduler->review_ns);

	fastpkt_agenda_withdraw(&scheduler->agenda);
	for (uint32_t i = 0; i < scheduler->lane_count; i++) {
		const struct lane_record *record = &scheduler->records[i];
		double pps = timetable_pps_at(&record->timetable, now_ns) / record->parts;
		bool is_spared = 2 * pps * scheduler->lane_count <= achieved_pps;

		if (has_rate(scheduler, i) && scheduler->lanes[i].remaining)
			skip_lane_to(scheduler, i,
				     now_ns - (is_spared ? 2 * scheduler->max_lag_ns
							 : OVERLOADED_LAG_NS / 2));
	}
	fastpkt_agenda_resume(&scheduler->agenda);
	scheduler->is_overloaded = true;
	scheduler->review_ns = now_ns;
	scheduler->picked_at_review = scheduler->picked;
}

/* The same rules as in pacer.c, for frames that are not evenly spaced. */
static unsigned int pick_catching_up(struct scheduler *scheduler, double now_ns,
				     unsigned int wanted)
{
	double first_ns = next_due_ns(scheduler), speed = CATCH_UP_SPEED, late_ns, horizon_ns;
	double max_lag_ns = scheduler->is_overloaded ? OVERLOADED_LAG_NS : scheduler->max_lag_ns;
	unsigned int count;

	if (unlikely(now_ns - MAX(first_ns, scheduler->review_ns) > max_lag_ns)) {
		give_up_lost_time(scheduler, now_ns);
		first_ns = next_due_ns(scheduler);
	}
	if (first_ns > now_ns) {
		/* The wait is the best time for this. */
		if (agenda_is_used_up(&scheduler->agenda) && !isinf(first_ns))
			fastpkt_agenda_list_window(&scheduler->agenda);
		return 0;
	}
	if (scheduler->burst_slack_ns > 0)
		speed += (now_ns - first_ns) / LAG_STEP_NS;
	late_ns = MAX(now_ns - MAX(first_ns, scheduler->catch_up_ns), 0);
	scheduler->catch_up_ns =
		MAX(scheduler->catch_up_ns, now_ns - MAX(scheduler->burst_slack_ns / speed,
							 MIN(late_ns, scheduler->last_late_ns)));
	scheduler->last_late_ns = late_ns;
	if (scheduler->catch_up_ns > now_ns)
		return 0;
	horizon_ns = MIN(now_ns, first_ns + (now_ns - scheduler->catch_up_ns) * speed);
	count = pick_paced(scheduler, horizon_ns, now_ns, wanted);
	if (!isinf(next_due_ns(scheduler)))
		scheduler->catch_up_ns += (next_due_ns(scheduler) - first_ns) / speed;
	if (next_due_ns(scheduler) > now_ns) {
		scheduler->is_overloaded = false;
		scheduler->review_ns = now_ns;
		scheduler->picked_at_review = scheduler->picked;
	}
	return count;
}

unsigned int fastpkt_scheduler_pick(struct scheduler *scheduler, uint64_t now_ns,
				    unsigned int wanted)
{
	unsigned int count = (unsigned int)(scheduler->picked - scheduler->offered);

	if (count || is_spent(scheduler))
		return count;
	count = pick_catching_up(scheduler, (double)now_ns, wanted);
	if (scheduler->unlimited_left)
		count += pick_unlimited(scheduler, (double)now_ns, wanted - count);
	return claim_budget(scheduler, count);
}

/* On entry, *at_ns is when the link is free. */
static bool pick_ideal(struct scheduler *scheduler, double *at_ns)
{
	while (fastpkt_scheduler_next_ns(scheduler) != UINT64_MAX) {
		double first_ns = next_due_ns(scheduler);

		if (first_ns <= *at_ns) {
			*at_ns = first_ns;
			return claim_budget(scheduler,
					    pick_paced(scheduler, first_ns, first_ns, 1));
		}
		if (pick_unlimited(scheduler, *at_ns, 1))
			return claim_budget(scheduler, 1);
		*at_ns = MIN(first_ns, scheduler->change_ns);
	}
	return false;
}

/* The lanes keep the order of their first frames, so that none is always the last. */
void fastpkt_scheduler_group(struct scheduler *scheduler, unsigned int count)
{
	uint16_t frames_of[FASTPKT_MAX_STREAMS] = { 0 }, lanes[FASTPKT_MAX_STREAMS];
	uint64_t place = scheduler->offered;
	uint32_t lane_count = 0;

	for (unsigned int i = 0; i < count; i++) {
		uint16_t lane = (uint16_t)scheduler_lane_of(scheduler, place + i);

		if (!frames_of[lane]++)
			lanes[lane_count++] = lane;
	}
	for (uint32_t i = 0; i < lane_count; i++)
		for (uint32_t left = frames_of[lanes[i]]; left; left--)
			scheduler->log[place++ % PICK_LOG_SIZE] = lanes[i];
}

void fastpkt_scheduler_write(struct scheduler *scheduler, struct fastpkt_frame *frames,
			     unsigned int count)
{
	struct frame_stock *stocks = scheduler->stocks;
	uint64_t place = scheduler->offered;

	scheduler->offered += count;
	for (unsigned int i = 0; scheduler->lane_count > CACHED_LANES && i < count; i++)
		__builtin_prefetch(
			stock_next_slot(&stocks[scheduler_lane_of(scheduler, place + i)]));
	for (unsigned int i = 0; i < count; i++)
		stock_take(&stocks[scheduler_lane_of(scheduler, place + i)], &frames[i]);
}

int fastpkt_scheduler_write_ideal(struct scheduler *scheduler, double *free_ns, uint64_t link_bps,
				  struct fastpkt_frame *frame, double *at_ns)
{
	double picked_ns = *free_ns;

	scheduler->agenda.tolerance_ns = 0;
	if (!pick_ideal(scheduler, &picked_ns))
		return -1;
	fastpkt_scheduler_write(scheduler, frame, 1);
	*free_ns = MAX(*free_ns, picked_ns) + wire_ns(frame, link_bps);
	if (at_ns)
		*at_ns = picked_ns;
	return (int)scheduler->records[scheduler_lane_of(scheduler, scheduler->offered - 1)].stream;
}

uint64_t fastpkt_scheduler_next_ns(const struct scheduler *scheduler)
{
	double next_ns =
		MIN(MAX(next_due_ns(scheduler), scheduler->catch_up_ns), scheduler->change_ns);

	if (scheduler->picked > scheduler->offered)
		return 0;
	if (is_spent(scheduler) || (isinf(next_due_ns(scheduler)) && !scheduler->unlimited_left))
		return UINT64_MAX;
	return scheduler->active_count ? 0 : (uint64_t)MIN(ceil(next_ns), LATEST_NS);
}

static bool drop_at(struct scheduler *scheduler, uint64_t place)
{
	uint16_t *lane = &scheduler->log[place % PICK_LOG_SIZE];

	if (*lane == DROPPED_LANE)
		return false;
	counter_add(&scheduler->records[*lane].dropped, 1);
	*lane = DROPPED_LANE;
	return true;
}

void fastpkt_scheduler_note_drop(void *context, uint32_t later_frames)
{
	struct scheduler *scheduler = context;

	drop_at(scheduler, scheduler->offered - 1 - later_frames);
}

void fastpkt_scheduler_drop_last(struct scheduler *scheduler, uint64_t count)
{
	for (uint64_t back = 1; count && back <= MIN(scheduler->offered, PICK_LOG_SIZE); back++)
		count -= drop_at(scheduler, scheduler->offered - back);
}

struct scheduler *fastpkt_scheduler_open(uint32_t most_lanes, uint64_t *budget)
{
	struct scheduler *scheduler = fastpkt_alloc_lines(sizeof(*scheduler));

	if (!scheduler)
		return NULL;
	scheduler->budget = budget;
	scheduler->max_lag_ns = MAX_LAG_NS;
	scheduler->lanes = fastpkt_alloc_lines(most_lanes * sizeof(*scheduler->lanes));
	scheduler->records = fastpkt_alloc_lines(most_lanes * sizeof(*scheduler->records));
	scheduler->active = fastpkt_alloc_lines(most_lanes * sizeof(*scheduler->active));
	scheduler->stocks = fastpkt_alloc_lines(most_lanes * sizeof(*scheduler->stocks));
	if (scheduler->lanes && scheduler->records && scheduler->active && scheduler->stocks)
		return scheduler;
	fastpkt_scheduler_close(scheduler);
	return NULL;
}

void fastpkt_scheduler_add(struct scheduler *scheduler, struct fastpkt_builder *builder,
			   const struct lane_record *given)
{
	struct lane_record *record = &scheduler->records[scheduler->lane_count];
	struct lane *lane = &scheduler->lanes[scheduler->lane_count++];
	const struct timetable *table = &given->timetable;
	bool is_even = table->pps > 0 && table->ramp_ns == 0 && table->burst == 1;
	double stride = (double)table->burst * given->parts;

	scheduler->stocks[scheduler->lane_count - 1].builder = builder;
	*record = *given;
	record->count = share_of_part(table->count, table->burst, given->part, given->parts);
	*lane = (struct lane){
		.timetable = &record->timetable,
		.frame = (double)table->burst * given->part,
		.stride = stride,
		.earliest_ns = table->start_ns,
		.origin_ns = table->start_ns + table->phase_ns,
		.interval_ns = is_even ? NS_PER_S / table->pps : 0,
		.most_bursts_per_ns = MAX(table->pps, table->last_pps) / stride / NS_PER_S,
	};
	count_remaining(lane, record);
	if (!lane->remaining)
		record->ended_ns = 1;
}

static int fill_stocks(struct scheduler *scheduler, struct fastpkt_error *error)
{
	size_t most = scheduler->lane_count > CACHED_LANES ? SMALL_STOCK_BYTES : STOCK_BYTES;
	size_t starts[FASTPKT_MAX_STREAMS], total = CACHE_LINE;
	struct frame_stock *stocks = scheduler->stocks;

	/* The spare line keeps stocks that are equally far on out of one set of the cache. */
	for (uint32_t i = 0; i < scheduler->lane_count; i++) {
		starts[i] = total;
		total += fastpkt_stock_plan(&stocks[i], stocks[i].builder, most) + CACHE_LINE;
	}
	scheduler->slots = fastpkt_alloc_lines(total);
	if (!scheduler->slots)
		return FAIL_NO_MEMORY(error);
	for (uint32_t i = 0; i < scheduler->lane_count; i++)
		fastpkt_stock_open(&stocks[i], scheduler->slots + starts[i]);
	return 0;
}

int fastpkt_scheduler_begin(struct scheduler *scheduler, struct fastpkt_error *error)
{
	double pps = 0;

	for (uint32_t i = 0; i < scheduler->lane_count; i++) {
		const struct lane_record *record = &scheduler->records[i];

		pps += MAX(record->timetable.pps, record->timetable.last_pps) / record->parts;
	}
	scheduler->burst_slack_ns = pps > 0 ? MAX(BURST_NS - NS_PER_S / pps, 0) : 0;
	if (fastpkt_agenda_open(&scheduler->agenda, scheduler->lanes, scheduler->lane_count))
		return FAIL_NO_MEMORY(error);
	list_active_lanes(scheduler, 0);
	return fill_stocks(scheduler, error);
}

void fastpkt_scheduler_close(struct scheduler *scheduler)
{
	if (!scheduler)
		return;
	for (uint32_t i = 0; scheduler->stocks && i < scheduler->lane_count; i++)
		fastpkt_builder_close(scheduler->stocks[i].builder);
	fastpkt_agenda_close(&scheduler->agenda);
	free(scheduler->lanes);
	free(scheduler->records);
	free(scheduler->active);
	free(scheduler->stocks);
	free(scheduler->slots);
	free(scheduler);
}
