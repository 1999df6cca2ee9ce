/* SPDX-License-Identifier: MIT */
/*
 * Measuring by BPF test runs. Each is of one frame, once: a repeated run would keep the program's
 * edits. The programs take turns on the same frames, so that noise falls on all alike.
 */
#include "frame/builder.h"
#include "frame/headers.h"
#include "loadtest/loadtest.h"
#include "traffic/feed.h"
#include <bpf/bpf.h>
#include <stdlib.h>

/* Whole rounds of IMIX, and too short for most rounds to meet an interrupt. */
#define ROUND_FRAMES 120
#define DEFAULT_FRAMES 420000
#define PUBLISH_NS (5 * NS_PER_MS)
#define SOURCE_PAUSE_NS NS_PER_MS

/* Fewer would let the noise pass for a difference. */
#define LEAST_COMPARED_FRAMES 50000

static const uint32_t class_limits[SIZE_CLASSES] = { RFC_2544_SIZES, UINT32_MAX };

struct offline {
	struct outlet buffers_outlet; /* for the feed to take buffers from */
	struct plan plan;
	struct feed *feed;
	struct fastpkt_builder *builders[SIZE_CLASSES - 1];
	uint32_t builder_count;
	uint32_t max_len;
	uint64_t turn;
	uint64_t timed; /* frames */
	uint64_t run_ns;
	struct fastpkt_loadtest_stats all;
	struct fastpkt_loadtest_stats sizes[SIZE_CLASSES];
	struct rounds rounds[SIZE_CLASSES];
	/* The round under way. */
	struct fastpkt_frame *frames;
	struct fastpkt_frame built[ROUND_FRAMES];
	uint32_t verdicts[RUNNERS][ROUND_FRAMES];
	uint32_t ns[RUNNERS][ROUND_FRAMES];
	uint8_t buffers[ROUND_FRAMES * FASTPKT_MAX_FRAME_SIZE];
};

static unsigned int lend_buffers(struct outlet *outlet, struct fastpkt_frame *frames,
				 unsigned int count)
{
	struct offline *offline = (struct offline *)outlet;

	for (size_t i = 0; i < count; i++)
		frames[i] = (struct fastpkt_frame){ offline->buffers + i * offline->max_len,
						    offline->max_len };
	return count;
}

static const struct send_method lending = { .alloc = lend_buffers };

static int open_feed(struct offline *offline, struct fastpkt_error *error)
{
	offline->buffers_outlet.method = &lending;
	offline->feed = fastpkt_feed_open(&offline->plan.source, offline->max_len, 0);
	return offline->feed ? fastpkt_source_prepare(&offline->plan, error)
			     : FAIL_NO_MEMORY(error);
}

static int open_builders(struct offline *offline, struct fastpkt_error *error)
{
	const struct plan *plan = &offline->plan;
	struct fastpkt_flow flow = plan->flow;
	int result = 0;

	if (flow_has_size(&flow))
		return fastpkt_builder_open(&flow, &offline->builders[offline->builder_count++],
					    error);
	for (size_t i = 0; !result && i < SIZE_CLASSES - 1; i++) {
		flow.frame_size = MAX(class_limits[i], plan->frame_size);
		if (flow.frame_size <= plan->nic.mtu + ETHERNET_LEN + FASTPKT_FCS_SIZE)
			result = fastpkt_builder_open(
				&flow, &offline->builders[offline->builder_count++], error);
	}
	return result;
}

static int offline_open(struct fastpkt_loadtest *test, const struct fastpkt_sender_options *traffic,
			struct fastpkt_error *error)
{
	struct offline *offline = test->state = calloc(1, sizeof(*offline));
	struct placement *placement = &test->crew.placement;
	struct plan *plan;
	int result;

	if (!offline)
		return FAIL_NO_MEMORY(error);
	if (traffic->rate > 0 || traffic->batch || traffic->port->queues > 1)
		return FAIL(
			error, -EINVAL,
			"test runs go one frame at a time: offline, give no rate, batch or queues");
	plan = &offline->plan;
	result = fastpkt_cpus_list(placement, traffic->cpus, traffic->cpu_count, false, error);
	placement->queues[0].cpu = placement->cpus[0];
	if (!result)
		result = fastpkt_lab_enter(test->tested.lab.outside, error);
	if (!result)
		result = fastpkt_plan_read(plan, traffic, error);
	if (!result)
		result = fastpkt_plan_complete(plan, error);
	if (result)
		return result;
	offline->max_len = plan->nic.mtu + ETHERNET_LEN + VLAN_TAG_LEN;
	if (plan->source.fill)
		return open_feed(offline, error);
	if (!plan->options.count && !plan->options.duration_ns)
		plan->options.count = DEFAULT_FRAMES;
	return open_builders(offline, error);
}

static int fetch_frames(struct offline *offline, uint64_t left, struct fastpkt_error *error)
{
	struct feed *feed = offline->feed;
	int result = fastpkt_feed_fetch(feed, &offline->buffers_outlet,
					(uint32_t)MIN(left, ROUND_FRAMES));
	uint32_t count;

	if (result)
		return FAIL(error, result, "%s", feed->failure.message);
	count = fastpkt_feed_take(feed, UINT64_MAX, ROUND_FRAMES, &offline->frames);
	return count || feed->ended ? (int)count : -EAGAIN;
}

/* The sizes that have not had this turn yet share what is left. */
static int build_frames(struct offline *offline, uint64_t left)
{
	uint32_t builder = (uint32_t)(offline->turn % offline->builder_count);
	uint32_t count =
		(uint32_t)MIN((left - 1) / (offline->builder_count - builder) + 1, ROUND_FRAMES);

	offline->frames = offline->built;
	lend_buffers(&offline->buffers_outlet, offline->frames, count);
	fastpkt_builder_build(offline->builders[builder], offline->frames, count);
	return (int)count;
}

static uint64_t left_to_offer(const struct offline *offline)
{
	uint64_t count = offline->plan.options.count;

	return count ? count - offline->all.offered : UINT64_MAX;
}

/* Returns how many frames, 0 at the end, -EAGAIN or another negative errno. */
static int make_frames(struct fastpkt_loadtest *test, struct fastpkt_error *error)
{
	struct offline *offline = test->state;
	uint64_t left = left_to_offer(offline);

	if (!left && !offline->feed && test->baseline.object.program)
		left = subtract_or_zero(LEAST_COMPARED_FRAMES, offline->timed);
	if (!left)
		return 0;
	return offline->feed ? fetch_frames(offline, left, error) : build_frames(offline, left);
}

static int run_frames(struct fastpkt_loadtest *test, enum runner runner, uint32_t count,
		      struct fastpkt_error *error)
{
	const struct subject *subject = runner == RUNNER_BASELINE ? &test->baseline : &test->tested;
	struct offline *offline = test->state;
	int fd = copies_pick(&test->copies, runner, offline->turn,
			     runner == RUNNER_EMPTY ? test->fixtures.empty_fd : subject->fd);
	int result = fastpkt_lab_enter(subject->lab.inside, error);

	for (uint32_t i = 0; !result && i < count; i++) {
		const struct fastpkt_frame *frame = &offline->frames[i];
		struct xdp_md context = { .data_end = frame->len,
					  .ingress_ifindex = LAB_INPUT_INDEX };
		LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = frame->data,
			    .data_size_in = frame->len, .ctx_in = &context,
			    .ctx_size_in = sizeof(context), .repeat = 1);

		result = bpf_prog_test_run_opts(fd, &run);
		if (result)
			return FAIL(error, result,
				    "the kernel refuses a test run on a frame of %u bytes: %s. "
				    "Try smaller frames, or a live test",
				    frame->len + FASTPKT_FCS_SIZE, fastpkt_strerror(result));
		offline->verdicts[runner][i] =
			run.retval < FASTPKT_VERDICTS ? run.retval : XDP_ABORTED;
		offline->ns[runner][i] = run.duration;
	}
	return result;
}

static void count_frame(struct fastpkt_loadtest_stats *stats,
			const struct fastpkt_verdict_change *frame)
{
	stats->offered++;
	stats->bytes += frame->len + FASTPKT_FCS_SIZE;
	stats->verdicts[frame->after]++;
	stats->changed += frame->before != frame->after;
}

static size_t class_of(const struct fastpkt_frame *frame)
{
	size_t class = 0;

	while (frame->len + FASTPKT_FCS_SIZE > class_limits[class])
		class ++;
	return class;
}

static void note_times(struct offline *offline, uint32_t index, uint32_t runners)
{
	struct rounds *rounds = &offline->rounds[class_of(&offline->frames[index])];

	for (uint32_t runner = 0; runner < runners; runner++)
		rounds->ns[runner] += offline->ns[runner][index];
	if (++rounds->frames == ROUND_FRAMES)
		fastpkt_rounds_end_one(rounds);
	offline->timed++;
}

static void note_verdicts(struct fastpkt_loadtest *test, uint32_t index, uint32_t runners)
{
	struct offline *offline = test->state;
	const struct fastpkt_frame *frame = &offline->frames[index];
	const struct fastpkt_verdict_change change = {
		.data = frame->data,
		.number = offline->all.offered + 1,
		.len = frame->len,
		.index = index,
		.before = offline->verdicts[runners == RUNNERS ? RUNNER_BASELINE : RUNNER_TESTED]
					   [index],
		.after = offline->verdicts[RUNNER_TESTED][index],
	};

	count_frame(&offline->all, &change);
	count_frame(&offline->sizes[class_of(frame)], &change);
	offline->run_ns += offline->ns[RUNNER_TESTED][index];
	if (change.before != change.after && test->options.on_change)
		test->options.on_change(test->options.context, &change);
}

/* Whichever goes first meets colder caches, so each goes first in turn. */
static int run_round(struct fastpkt_loadtest *test, uint32_t count, struct fastpkt_error *error)
{
	uint32_t runners = test->baseline.object.program ? RUNNERS : RUNNER_BASELINE;
	struct offline *offline = test->state;
	uint64_t pass = offline->turn++ / MAX(offline->builder_count, 1);
	uint64_t stride = pass / runners % 2 ? runners - 1 : 1;
	int result = 0;

	for (uint32_t i = 0; !result && i < runners; i++)
		result = run_frames(test, (enum runner)((pass + i * stride) % runners), count,
				    error);
	for (uint32_t i = 0; !result && i < count; i++) {
		note_times(offline, i, runners);
		if (left_to_offer(offline))
			note_verdicts(test, i, runners);
	}
	return result;
}

static void estimate_rate(struct fastpkt_loadtest_stats *stats)
{
	stats->net_ns = MAX(stats->net_ns, 0);
	stats->pps = stats->offered ? NS_PER_S / MAX(stats->net_ns, FASTPKT_COST_RESOLUTION_NS) : 0;
}

/* The whole run's costs are the classes', weighted by their frames. */
static void judge(struct fastpkt_loadtest *test)
{
	struct offline *offline = test->state;
	struct fastpkt_loadtest_stats *all = &offline->all;

	for (size_t class = 0; class < SIZE_CLASSES; class ++) {
		struct fastpkt_loadtest_stats *size = &offline->sizes[class];
		double share = (double)size->offered / (double)MAX(all->offered, 1);

		if (!offline->rounds[class].count)
			fastpkt_rounds_end_one(&offline->rounds[class]);
		fastpkt_rounds_judge(&offline->rounds[class], test->baseline.object.program, size);

		size->elapsed_ns = all->elapsed_ns;
		all->ns_per_packet += share * size->ns_per_packet;
		all->ns_low += share * size->ns_low;
		all->ns_high += share * size->ns_high;
		all->overhead_ns += share * size->overhead_ns;
		all->net_ns += share * size->net_ns;
		all->baseline_ns += share * size->baseline_ns;
		all->difference_ns += share * size->difference_ns;
		all->difference_low_ns += share * size->difference_low_ns;
		estimate_rate(size);
	}
	estimate_rate(all);
}

static int offline_run(struct fastpkt_loadtest *test, struct fastpkt_error *error)
{
	struct offline *offline = test->state;
	uint64_t limit_ns = clock_deadline(0, offline->plan.options.duration_ns), publish_ns = 0;
	int result = 1;

	while (result > 0 && !flag_is_raised(&test->crew.halt)) {
		int count = make_frames(test, error);

		if (count > 0)
			result = run_round(test, (uint32_t)count, error) ?: 1;
		else if (count == -EAGAIN)
			flag_wait(&test->crew.halt, clock_now() + SOURCE_PAUSE_NS);
		else
			result = count;
		offline->all.elapsed_ns = clock_now() - test->crew.start_ns;
		/* As a count, so that a comparison is still timed for long enough. */
		if (offline->all.elapsed_ns >= limit_ns) {
			offline->plan.options.count = offline->all.offered;
			if (!offline->all.offered)
				break;
		}
		if (offline->all.elapsed_ns >= publish_ns) {
			fastpkt_loadtest_publish(test, &offline->all, offline->sizes,
						 offline->run_ns);
			publish_ns = offline->all.elapsed_ns + PUBLISH_NS;
		}
	}
	judge(test);
	fastpkt_loadtest_publish(test, &offline->all, offline->sizes, offline->run_ns);
	return MIN(result, 0);
}

static void offline_close(struct fastpkt_loadtest *test)
{
	struct offline *offline = test->state;

	if (!offline)
		return;
	for (uint32_t i = 0; i < offline->builder_count; i++)
		fastpkt_builder_close(offline->builders[i]);
	free(offline->feed);
	free(offline);
}

const struct engine fastpkt_offline_engine = { offline_open, offline_run, offline_close };
