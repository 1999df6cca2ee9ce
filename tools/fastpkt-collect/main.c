/* SPDX-License-Identifier: MIT */
#include "collect.h"
#include "new_key.h"
#include "stdio_queue.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#define PERIOD_MS 1000
#define NS_PER_MS 1000000

struct screen {
	pthread_mutex_t lock; /* the collector's threads print too */
	struct output output;
	struct view view;
};

/* Only a live table needs the lock. */
static void notify(void *self, const char *message)
{
	struct screen *screen = self;
	bool has_table = screen->output.live && !screen->output.json;

	if (has_table) {
		pthread_mutex_lock(&screen->lock);
		view_clear(&screen->view);
	}
	fprintf(stderr, "%s: %s\n", screen->output.tool, message);
	if (has_table)
		pthread_mutex_unlock(&screen->lock);
}

static volatile sig_atomic_t stops;

static void stop(void *collector)
{
	stops++;
	fastpkt_collector_stop(collector);
}

static void report_listening(const struct fastpkt_collector_options *options, const char *address,
			     const struct output *output)
{
	fprintf(stderr, "%s: listening on %s, %s\n", output->tool, address,
		options->insecure ? "in plain TCP" : "with TLS");
	if (output->json)
		output_json(json_pack("{ss ss so sb}", "type", "ready", "listen", address, "dir",
				      json_text(options->directory), "tls", !options->insecure));
}

/* With --insecure, a file of properties may or may not turn TLS on. */
static void report_reading(const struct fastpkt_collector_options *options,
			   const struct output *output)
{
	bool is_tls_known = !options->insecure || !options->kafka_config;

	fprintf(stderr, "%s: reading %s in the group %s\n", output->tool, options->source,
		text_safe(options->group).chars);
	if (output->json)
		output_json(json_pack("{ss sn so so so so}", "type", "ready", "listen", "dir",
				      json_text(options->directory), "tls",
				      is_tls_known ? json_boolean(!options->insecure) : json_null(),
				      "source", json_text(options->source), "group",
				      json_text(options->group)));
}

static void report_ready(const struct settings *settings, const struct fastpkt_collector *collector,
			 const struct output *output)
{
	if (settings->collector.source)
		report_reading(&settings->collector, output);
	else
		report_listening(&settings->collector, fastpkt_collector_address(collector),
				 output);
}

static int refuse_metrics(const struct settings *settings, const struct output *output)
{
	return output_error(output, STATUS_FAILED,
			    "--metrics '%.200s': %s. Name a file in a folder that can be written",
			    settings->metrics, strerror(errno));
}

/*
 * Returns as fastpkt_collector_wait() does at the end. Metrics that cannot be written are no reason
 * to stop storing packets.
 */
static int follow(const struct settings *settings, struct fastpkt_collector *collector,
		  struct screen *screen, struct fastpkt_error *error)
{
	int64_t start_ms = run_clock_ms(), due_ms = start_ms + PERIOD_MS;
	bool metrics_work = true;
	int result = 0;

	for (bool going = true; going;) {
		int64_t now_ms = run_clock_ms();
		bool worked = metrics_work;

		result = fastpkt_collector_wait(
			collector, due_ms > now_ms ? (int)(due_ms - now_ms) : 0, error);
		going = result > 0;
		now_ms = run_clock_ms();
		if (going && now_ms < due_ms)
			continue;
		due_ms = now_ms + PERIOD_MS;
		view_refresh(&screen->view, collector, (uint64_t)(now_ms - start_ms) * NS_PER_MS);
		metrics_work =
			!settings->metrics || metrics_write(settings->metrics, &screen->view);
		if (worked && !metrics_work)
			notify(screen,
			       "the metrics cannot be written, and are going stale: check their disk");
		pthread_mutex_lock(&screen->lock);
		if (going && !stdio_queue_is_backed_up())
			view_show(&screen->view, &screen->output);
		pthread_mutex_unlock(&screen->lock);
	}
	return result;
}

/* The first signal has ended the run. Only a second one ends this wait. */
static int await_hooks(struct fastpkt_collector *collector, const struct output *output)
{
	struct fastpkt_error error;
	int result;

	do
		result = fastpkt_collector_finish(collector, &error);
	while (result == -EINTR && stops < 2);
	return result ? output_run_failure(output, &error) : STATUS_DONE;
}

static int collect(struct settings *settings, struct screen *screen)
{
	const struct output *output = &screen->output;
	struct fastpkt_collector *collector;
	struct fastpkt_error error;
	int status = STATUS_DONE;

	settings->collector.notifier = (struct fastpkt_notifier){ notify, screen };
	if (fastpkt_collector_open(&settings->collector, &collector, &error))
		return output_failure(output, &error, NULL);
	screen->view.directory = settings->collector.directory;
	view_refresh(&screen->view, collector, 0);
	signals_call(stop, collector);
	if (settings->metrics && !metrics_write(settings->metrics, &screen->view))
		status = refuse_metrics(settings, output);
	else if (fastpkt_collector_start(collector, &error))
		status = output_failure(output, &error, NULL);
	if (status == STATUS_DONE) {
		report_ready(settings, collector, output);
		if (follow(settings, collector, screen, &error)) {
			view_clear(&screen->view);
			status = output_run_failure(output, &error);
		} else {
			status = await_hooks(collector, output);
		}
		view_summarise(&screen->view, output);
	}
	signals_call(NULL, NULL);
	fastpkt_collector_close(collector);
	return status;
}

int main(int argc, char **argv)
{
	static struct screen screen = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct settings settings;
	struct rlimit files;
	int status = settings_read(&settings, argc, argv, &screen.output);

	if (status != KEEP_GOING)
		return status;
	if (settings.new_key)
		return output_finish(&screen.output,
				     make_key(settings.new_key, "each sender", &screen.output));
	signals_catch();
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	return output_finish(&screen.output, collect(&settings, &screen));
}
