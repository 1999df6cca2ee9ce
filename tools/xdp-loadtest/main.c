/* SPDX-License-Identifier: MIT */
#include "loadtest.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* The most that a live test's offline run takes of a count. */
#define MAX_SIDE_FRAMES 1000000

static int start(void *test, struct fastpkt_error *error)
{
	return fastpkt_loadtest_start(test, error);
}

static int wait_for(void *test, int timeout_ms, struct fastpkt_error *error)
{
	return fastpkt_loadtest_wait(test, timeout_ms, error);
}

static void stop(void *test)
{
	fastpkt_loadtest_stop(test);
}

static struct fastpkt_loadtest_stats stats_of(struct fastpkt_loadtest *test, unsigned int index)
{
	struct fastpkt_loadtest_stats stats = { .struct_size = sizeof(stats) };

	fastpkt_loadtest_stats(test, index, &stats);
	return stats;
}

static void take_sample(void *test, struct sample *sample)
{
	struct fastpkt_loadtest_stats stats = stats_of(test, FASTPKT_ALL_SIZES);

	sample->elapsed_ns = stats.elapsed_ns;
	sample->frames = stats.offered;
	sample->bytes = stats.bytes;
	/* Only aborting is a fault, so it comes last. */
	for (uint32_t i = 0; i < FASTPKT_VERDICTS; i++) {
		uint32_t verdict = (i + 1) % FASTPKT_VERDICTS;

		sample->tallies[i] =
			(struct tally){ fastpkt_verdict_name(verdict), stats.verdicts[verdict] };
	}
	sample->good_tallies = FASTPKT_VERDICTS - 1;
}

static void keep_result(struct run_result *result, struct fastpkt_loadtest *test,
			uint32_t size_count)
{
	result->ran = true;
	result->all = stats_of(test, FASTPKT_ALL_SIZES);
	for (uint32_t i = 0; i < MIN(size_count, MAX_SIZES); i++) {
		result->sizes[result->size_count] = stats_of(test, i);
		result->size_count += result->sizes[result->size_count].offered > 0;
	}
	result->point_count = fastpkt_loadtest_timeline(test, result->points);
}

static int open_failure(const struct output *output, const struct fastpkt_error *error)
{
	const struct hint choose[] = { { -EINVAL, "--program, or --baseline-program" }, { 0 } };

	return output_failure(output, error, strstr(error->message, "name one of") ? choose : NULL);
}

static int run_test(struct settings *settings, struct fastpkt_loadtest_options options,
		    struct fastpkt_sender_options traffic, struct results *results,
		    const struct output *output)
{
	struct fastpkt_loadtest_info info = { .struct_size = sizeof(info) };
	struct progress progress = { output, "offered", .count = traffic.count,
				     .duration_ns = traffic.duration_ns % UINT64_MAX };
	struct run run = { NULL, start, wait_for, stop, take_sample };
	struct fastpkt_loadtest *test;
	struct fastpkt_error error;
	int status = replay_open(&settings->traffic, output);

	if (status != KEEP_GOING)
		return status;
	traffic.source = settings->traffic.sender.source;
	options.traffic = &traffic;
	if (fastpkt_loadtest_open(&options, &test, &error))
		return open_failure(output, &error);
	fastpkt_loadtest_info(test, &info);
	if (!results->program) {
		results->program = strdup(info.program);
		results->baseline_program =
			info.baseline_program ? strdup(info.baseline_program) : NULL;
		results->instructions = info.instructions;
		status = results->program ? changes_open(&results->changes, settings, output)
					  : output_error(output, STATUS_FAILED, "out of memory");
		if (status == STATUS_DONE)
			report_ready(output, settings, results);
	}
	run.self = test;
	/* A live test's offline run is not what the user is watching. */
	progress.silent = options.offline != settings->test.offline;
	if (status <= STATUS_DONE) {
		status = run_to_end(&run, &progress);
		keep_result(options.offline ? &results->offline : &results->live, test,
			    info.size_count);
	}
	fastpkt_loadtest_close(test);
	return status;
}

static int run_offline(struct settings *settings, struct results *results,
		       const struct output *output)
{
	struct fastpkt_loadtest_options options = settings->test;
	struct fastpkt_sender_options traffic = settings->traffic.sender;
	const struct replay *replay = &settings->traffic.replay;

	if (!options.offline) {
		traffic.port = NULL;
		traffic.rate = traffic.batch = 0;
		traffic.count = MIN(traffic.count, MAX_SIDE_FRAMES);
		/* The time may be all that ends a replay. */
		if (!replay->path)
			traffic.duration_ns = 0;
		if (!traffic.count && !replay->loops)
			traffic.count = MAX_SIDE_FRAMES;
	}
	options.offline = true;
	options.on_change = changes_note;
	options.context = &results->changes;
	return run_test(settings, options, traffic, results, output);
}

static int run_tests(struct settings *settings, struct results *results,
		     const struct output *output)
{
	struct fastpkt_loadtest_options live = settings->test;
	int status = STATUS_DONE;

	if (live.offline || live.baseline || settings->report_path)
		status = run_offline(settings, results, output);
	if (changes_close(&results->changes, output) != STATUS_DONE)
		return STATUS_FAILED;
	if (status != STATUS_DONE || live.offline ||
	    (results->offline.ran && run_was_interrupted()))
		return status;
	live.baseline = live.baseline_program = NULL;
	return run_test(settings, live, settings->traffic.sender, results, output);
}

static int refuse_page(const char *path, const struct output *output)
{
	return output_error(output, STATUS_FAILED,
			    "--report '%.200s': %s. Name a file in a folder that can be written",
			    path, strerror(errno));
}

/* Before the run, and without touching a report that is there. */
static bool can_write(const char *path)
{
	char folder[PATH_MAX];
	struct stat file;

	if (!stat(path, &file) && S_ISDIR(file.st_mode)) {
		errno = EISDIR;
		return false;
	}
	snprintf(folder, sizeof(folder), "%s", path);
	return !access(path, W_OK) || (errno == ENOENT && !access(dirname(folder), W_OK | X_OK));
}

static int write_page(const struct settings *settings, const struct results *results,
		      const struct output *output)
{
	FILE *page = fopen(settings->report_path, "we");
	bool failed;

	if (!page)
		return refuse_page(settings->report_path, output);
	report_html(page, settings, results);
	failed = ferror(page);
	return fclose(page) || failed ? refuse_page(settings->report_path, output) : STATUS_DONE;
}

static bool runs_until_stopped(const struct traffic *traffic)
{
	uint64_t duration_ns = traffic->sender.duration_ns;

	if (traffic->sender.count)
		return false;
	return duration_ns == UINT64_MAX || (!duration_ns && !traffic->replay.loops);
}

static int conclude(const struct settings *settings, struct results *results, int status,
		    const struct output *output)
{
	results->cut_short =
		run_was_interrupted() && (!runs_until_stopped(&settings->traffic) ||
					  !(settings->test.offline || results->live.ran));
	if (!gates_judge(results, settings) && status == STATUS_DONE)
		status = STATUS_CHECK_FAILED;
	if (settings->report_path && write_page(settings, results, output) != STATUS_DONE)
		status = STATUS_FAILED;
	if (output->json)
		report_json(settings, results);
	else
		report_text(output, settings, results);
	return status;
}

int main(int argc, char **argv)
{
	static struct results results;
	struct settings settings;
	struct output output;
	int status = settings_read(&settings, argc, argv, &output);

	if (status != KEEP_GOING)
		return status;
	if (settings.report_path && !can_write(settings.report_path))
		return refuse_page(settings.report_path, &output);
	run_catch_signals();
	status = run_tests(&settings, &results, &output);
	if (main_run(&results)->ran)
		status = conclude(&settings, &results, status, &output);
	replay_close(&settings.traffic.replay);
	free(results.program);
	free(results.baseline_program);
	return output_finish(&output, status);
}
