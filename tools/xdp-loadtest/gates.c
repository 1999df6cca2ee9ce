/* SPDX-License-Identifier: MIT */
/* The checks that decide the exit status. None passes on a run without frames, or cut short. */
#include "loadtest.h"

#include <sys/param.h>

/* A capture cannot be drawn out as a flow is, and fewer than this show mostly cold caches. */
#define LEAST_COMPARED_FRAMES 5000

double slowdown_percent(const struct fastpkt_loadtest_stats *stats)
{
	return 100 * stats->difference_ns /
	       MAX(stats->baseline_ns - stats->overhead_ns, FASTPKT_COST_RESOLUTION_NS);
}

static void PRINTF_LIKE(4)
	add_gate(struct results *results, const char *option, bool passed, const char *format, ...)
{
	struct gate *gate = &results->gates[results->gate_count++];
	va_list arguments;

	gate->option = option;
	gate->passed = passed && main_run(results)->all.offered && !results->cut_short;
	va_start(arguments, format);
	vsnprintf(gate->message, sizeof(gate->message), format, arguments);
	va_end(arguments);
	if (results->cut_short)
		snprintf(
			gate->message, sizeof(gate->message),
			"a signal ended the test early: let it finish, or give --duration 0 to stop it yourself");
}

static void judge_slowdown(struct results *results, const struct settings *settings)
{
	const struct fastpkt_loadtest_stats *stats = &results->offline.all;
	bool over = slowdown_percent(stats) > settings->max_slowdown;
	/* A slow path may spare a quarter of the rounds, but noise does not move the median far. */
	bool noise = stats->difference_low_ns < FASTPKT_COST_RESOLUTION_NS &&
		     stats->difference_ns < stats->overhead_ns;

	if (settings->traffic.replay.path && stats->offered < LEAST_COMPARED_FRAMES)
		add_gate(results, "max-slowdown", false,
			 "%s frames are too few to compare costs: --loop the capture to %s or more",
			 text_count(stats->offered).chars, text_count(LEAST_COMPARED_FRAMES).chars);
	else
		add_gate(results, "max-slowdown", !over || noise,
			 "%+.1f ns, or %+.1f%%; the limit is %g%%%s", stats->difference_ns,
			 slowdown_percent(stats), settings->max_slowdown,
			 over && noise ? ", but this is within the noise" : "");
}

bool gates_judge(struct results *results, const struct settings *settings)
{
	const struct fastpkt_loadtest_stats *stats = &main_run(results)->all;
	uint64_t as_expected = stats->verdicts[settings->expected];
	bool passed = true;

	if (settings->has_expected)
		add_gate(results, "expect", as_expected == stats->offered, "%s of %s frames got %s",
			 text_count(as_expected).chars, text_count(stats->offered).chars,
			 fastpkt_verdict_name(settings->expected));
	if (settings->max_ns > 0)
		add_gate(results, "max-ns", stats->ns_per_packet <= settings->max_ns,
			 "a packet costs %.1f ns; the limit is %g", stats->ns_per_packet,
			 settings->max_ns);
	if (settings->has_max_slowdown)
		judge_slowdown(results, settings);
	for (unsigned int i = 0; i < results->gate_count; i++)
		passed &= results->gates[i].passed;
	return passed;
}
