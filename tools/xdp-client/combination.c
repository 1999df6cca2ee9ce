/* SPDX-License-Identifier: MIT */
/* Which options need each other, and which do not go together. */
#include "client.h"

static const char *judge_ends(const struct settings *settings)
{
	const struct fastpkt_control_options *control = &settings->control;
	const struct traffic *traffic = &settings->traffic;

	if (control->address && settings->tester.rx_interface)
		return "--server does not go with --rx-interface: the far end is one or the other";
	if (control->address && !control->key_file == !control->insecure)
		return "--server needs either --key-file FILE, a copy of the server's key, or --insecure on both sides";
	if (!control->address && (control->key_file || control->insecure))
		return "--key-file and --insecure need --server HOST";
	if (settings->tester.rx_gateway.version && !settings->tester.rx_interface)
		return "--rx-gateway needs --rx-interface NAME";
	if (settings->tester.open_flows && !settings->reverse && !settings->bidir)
		return "--open-flows needs --reverse or --bidir";
	if (settings->reverse && settings->bidir)
		return "--reverse does not go with --bidir: give one of them";
	if (!has_both_ends(settings) && (settings->reverse || settings->bidir || settings->rfc2544))
		return "--reverse, --bidir and --rfc2544 need a far end: give --server HOST or --rx-interface NAME";
	if (has_both_ends(settings) &&
	    (traffic->replay.path || traffic->write_path || settings->compare))
		return "--server and --rx-interface do not go with --replay, --write or --compare: leave one out";
	return NULL;
}

static const char *judge_checks(const struct settings *settings)
{
	bool is_timed = settings->traffic.sender.latency;
	bool has_gates = settings->has_max_loss || settings->has_max_latency;
	bool hears_back = has_both_ends(settings) || is_timed || settings->search;

	if (has_gates && (runs_trials(settings) || settings->check))
		return "--max-loss and --max-latency judge one test, so they do not go with --search, --rfc2544 or --check";
	if (settings->max_loss > 100)
		return "--max-loss is a share of the frames: give 0% to 100%";
	if (is_timed && settings->control.address && !runs_trials(settings) &&
	    (settings->reverse || settings->bidir))
		return "two hosts have no common clock, so --latency and --max-latency time echoes of the forward frames: leave out --reverse and --bidir";
	if (settings->has_max_loss && !hears_back)
		return "--max-loss needs to know what arrived: give --server HOST, --rx-interface NAME or --latency";
	if (settings->report_path && (!hears_back || settings->check))
		return "--report needs a test that measures the path: give --server HOST, --rx-interface NAME, --latency or --search, and no --check";
	if ((settings->traffic.port.rx_ring_size || settings->traffic.port.rx_ring_ns) &&
	    !hears_back)
		return "--rx-ring needs a test that receives: give --server HOST, --rx-interface NAME, --latency or --search";
	return NULL;
}

/* Each of these makes the run another kind of run. */
static int check_one_job(const struct settings *settings, const struct output *output)
{
	const struct {
		const char *name;
		bool given;
	} jobs[] = {
		{ "compare", settings->compare },
		{ "search", settings->search },
		{ "rfc2544", settings->rfc2544 },
		{ "replay", settings->traffic.replay.path },
		{ "latency", settings->traffic.sender.latency && !runs_trials(settings) },
		{ "method", settings->has_method && settings->compare },
		{ "check", settings->check && (settings->compare || runs_trials(settings)) },
	};
	const char *first = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		if (jobs[i].given && first)
			return output_error(output, STATUS_USAGE,
					    "--%s does not go with --%s: give one of them", first,
					    jobs[i].name);
		if (jobs[i].given)
			first = jobs[i].name;
	}
	return KEEP_GOING;
}

int settings_check_combination(const struct settings *settings, const struct output *output)
{
	const char *problem = judge_ends(settings) ?: judge_checks(settings);

	if (problem)
		return output_error(output, STATUS_USAGE, "%s", problem);
	if (settings->target_queues.count && !settings->traffic.rss_path &&
	    !has_both_ends(settings))
		problem =
			"--target-queue needs --rss FILE, the receiver's `ethtool -x` output, or --server HOST";
	else if ((runs_trials(settings) || settings->compare) && settings->traffic.has_duration &&
		 !settings->traffic.sender.duration_ns)
		problem = "--duration '0': --search and --compare need runs that end: give a time";
	else if (settings->loss_tolerance > 0 && !runs_trials(settings))
		problem = "--loss-tolerance needs --search or --rfc2544";
	else if (runs_trials(settings) && has_both_ends(settings) && settings->traffic.sender.count)
		problem = "trials last for a time: give no --count";
	else if (settings->loss_tolerance >= 100)
		problem = "--loss-tolerance must be below 100%: give a share such as 0.5%";
	else if (settings->traffic.write_path &&
		 (settings->search || settings->compare || settings->check ||
		  settings->traffic.sender.latency))
		problem =
			"--write sends nothing, so it does not go with --search, --compare, --check or --latency: give one of them";
	return problem ? output_error(output, STATUS_USAGE, "%s", problem)
		       : check_one_job(settings, output);
}
