/* SPDX-License-Identifier: MIT */
/*
 * Several interfaces as one source, merged in time order. Packets stay in their rings until it is
 * their turn. A packet's turn comes once no other interface can still deliver an older one.
 */
#include "capture/file/origin.h"
#include "capture/source/source.h"

#include <stdlib.h>
#include <string.h>

/* The rings are looked at this often: while packets wait for their turn, and while none do. */
#define HOLDING_PAUSE_MS 2
#define IDLE_PAUSE_MS 10

/* A member that announces packets and makes no progress for this long is no longer waited for. */
#define STUCK_NS (2 * NS_PER_S)

/* Reads in a row that may give nothing because the filter refused all that they found. */
#define MAX_EMPTY_READS 256

/* The packets of a member's last read. Those from next on are still to be given. */
struct lane {
	struct fastpkt_capture *member;
	char name[FASTPKT_NAME_SIZE];
	struct place_names names;
	struct fastpkt_origin origin;
	uint64_t reported_ns; /* the last result of the source's complete_until() */
	uint64_t progress_ns; /* of CLOCK_MONOTONIC: when that last changed */
	uint64_t complete_ns; /* no packet that is still to be read is older */
	bool has_failed;
	int next, count;
	struct fastpkt_packet packets[CAPTURE_BATCH];
};

struct group {
	bool is_holding;
	struct lane lanes[];
};

static int refuse_repeat(const struct fastpkt_capture *capture, const char *name,
			 struct fastpkt_error *error)
{
	struct fastpkt_nic_info nic;
	int result = fastpkt_capture_query_nic(name, &nic, error);

	for (uint32_t i = 0; i < capture->member_count && !result; i++)
		if (capture->members[i]->nic.index == nic.index)
			return FAIL(error, -EINVAL, "%s is listed twice: leave one out", nic.name);
	return result;
}

static void name_lane(struct lane *lane)
{
	const char *name = lane->member->info.interface;

	for (size_t i = 0; name[i]; i++)
		lane->name[i] = (char)(name[i] < ' ' || name[i] > '~' ? '?' : name[i]);
	lane->names.interface = lane->name;
	lane->origin = origin_of_live_interface(&lane->names);
}

static int open_members(struct fastpkt_capture *capture, struct fastpkt_error *error)
{
	struct fastpkt_capture_options options = capture->options;
	const char *const *names = options.interfaces;
	struct group *group;
	size_t count = 0;

	while (names[count])
		count++;
	group = capture->state = calloc(1, sizeof(*group) + count * sizeof(*group->lanes));
	if (!group)
		return FAIL_NO_MEMORY(error);
	options.interfaces = NULL;
	for (struct lane *lane = group->lanes; *names; lane++) {
		int result;

		options.interface = *names++;
		result =
			refuse_repeat(capture, options.interface, error)
				?: fastpkt_capture_make(&options, NULL, true, &lane->member, error);
		if (result)
			return result;
		capture->members[capture->member_count++] = lane->member;
		name_lane(lane);
	}
	capture->info = capture->members[0]->info;
	capture->info.interface_count = count;
	return 0;
}

static void note_progress(struct lane *lane, uint64_t reported_ns)
{
	uint64_t now = clock_now();

	if (reported_ns != lane->reported_ns || !lane->progress_ns)
		lane->progress_ns = now;
	lane->reported_ns = reported_ns;
	/* What was complete stays so, though the source has since got packets that it cannot date.
	 */
	lane->complete_ns = now - lane->progress_ns > STUCK_NS
				    ? UINT64_MAX
				    : MAX(lane->complete_ns, reported_ns);
}

/* libpcap fails once its interface has been removed, which must not end the others. */
static void read_member(struct lane *lane, uint64_t now)
{
	struct fastpkt_capture *member = lane->member;
	struct fastpkt_error failure;
	int count = member->source->read(member, 0, lane->packets, &failure);

	lane->next = 0;
	lane->count = MAX(count, 0);
	lane->has_failed = count < 0;
	if (count < 0)
		fastpkt_notify(&member->options.notifier, "%s", failure.message);
	if (count > 0)
		lane->complete_ns = lane->packets[count - 1].time_ns;
	else if (!count)
		note_progress(lane, member->source->complete_until(member, now));
}

static void refill(struct lane *lane, uint64_t now)
{
	/* The clock was set back, or the member had been given up. */
	if (lane->complete_ns > now)
		lane->complete_ns = 0;
	/* Asking a quiet member again takes a system call, and would tell little more. */
	if (!lane->count && lane->complete_ns > now - IN_FLIGHT_NS - NS_PER_MS)
		return;
	for (int i = 0; i < MAX_EMPTY_READS && lane->next == lane->count && !lane->has_failed;
	     i++) {
		uint64_t before = lane->reported_ns;

		read_member(lane, now);
		if (lane->reported_ns == before)
			return;
	}
}

/* The time of the lane's next packet, or else the earliest that it can have. */
static uint64_t earliest(const struct lane *lane)
{
	if (lane->next < lane->count)
		return lane->packets[lane->next].time_ns;
	return lane->has_failed ? UINT64_MAX : lane->complete_ns;
}

/*
 * Finds the lane whose turn it is, and the time up to which it keeps its turn. A packet from the
 * future was stamped before the clock was set back, and so comes first.
 */
static struct lane *find_turn(struct lane *lanes, uint32_t count, uint64_t now, uint64_t *until)
{
	struct lane *first = NULL;
	uint64_t first_ns = UINT64_MAX;

	*until = UINT64_MAX;
	for (struct lane *lane = lanes; lane < lanes + count; lane++) {
		bool has_packet = lane->next < lane->count;
		uint64_t time_ns = earliest(lane);

		if (has_packet && time_ns > now) {
			*until = time_ns;
			return lane;
		}
		if (has_packet && (!first || time_ns < first_ns)) {
			*until = MIN(*until, first_ns);
			first = lane;
			first_ns = time_ns;
		} else {
			*until = MIN(*until, time_ns);
		}
	}
	return first_ns <= *until ? first : NULL;
}

static int read_merged(struct fastpkt_capture *capture, unsigned int worker,
		       struct fastpkt_packet packets[CAPTURE_BATCH], struct fastpkt_error *error)
{
	struct group *group = capture->state;
	uint64_t now = clock_read(CLOCK_REALTIME), until;
	struct lane *lane;
	int count = 0;

	for (uint32_t i = 0; i < capture->member_count; i++)
		refill(&group->lanes[i], now);
	now = clock_read(CLOCK_REALTIME);
	while (count < CAPTURE_BATCH &&
	       (lane = find_turn(group->lanes, capture->member_count, now, &until))) {
		while (count < CAPTURE_BATCH && lane->next < lane->count &&
		       lane->packets[lane->next].time_ns <= until) {
			packets[count] = lane->packets[lane->next++];
			packets[count].interface = (uint32_t)(lane - group->lanes);
			packets[count++].origin = &lane->origin;
		}
	}
	group->is_holding = false;
	for (uint32_t i = 0; i < capture->member_count; i++)
		group->is_holding |= group->lanes[i].count > 0;
	return count;
}

/* A ring whose packets wait for their turn is always ready, so polling it would never sleep. */
static void pause_briefly(struct fastpkt_capture *capture, unsigned int worker, int timeout_ms)
{
	const struct group *group = capture->state;
	struct pollfd stop;

	fastpkt_capture_poll(capture, &stop, 0,
			     MIN(timeout_ms, group->is_holding ? HOLDING_PAUSE_MS : IDLE_PAUSE_MS));
}

static void shut_members(struct fastpkt_capture *capture)
{
	for (uint32_t i = 0; i < capture->member_count; i++)
		capture->members[i]->source->shut(capture->members[i]);
}

static struct source_counts count_members(struct fastpkt_capture *capture)
{
	struct source_counts sum = { 0 };

	for (uint32_t i = 0; i < capture->member_count; i++) {
		struct fastpkt_capture *member = capture->members[i];
		struct source_counts counts = member->source->count(member);

		sum.arrived += counts.arrived;
		sum.drop_ring += counts.drop_ring;
		sum.drop_oversize += counts.drop_oversize;
	}
	return sum;
}

static void close_members(struct fastpkt_capture *capture)
{
	for (uint32_t i = 0; i < capture->member_count; i++)
		fastpkt_capture_free(capture->members[i]);
}

const struct source fastpkt_source_group = {
	.open = open_members,
	.read = read_merged,
	.wait = pause_briefly,
	.shut = shut_members,
	.count = count_members,
	.close = close_members,
};
