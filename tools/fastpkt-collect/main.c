/* SPDX-License-Identifier: MIT */
#include "collect.h"
#include "new_key.h"
#include "stdio_queue.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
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

struct service {
	const struct settings *settings;
	struct screen *screen;
	struct fastpkt_collector *collector;
	struct fastpkt_live_stream *stream; /* or NULL */
	int64_t start_ms;
	bool metrics_fail;
};

/* Metrics that cannot be written are no reason to stop storing packets. */
static void take_figures(struct service *service)
{
	const char *path = service->settings->metrics;
	struct view *view = &service->screen->view;
	bool have_failed = service->metrics_fail;

	view_refresh(view, service->collector, service->stream,
		     (uint64_t)(run_clock_ms() - service->start_ms) * NS_PER_MS);
	service->metrics_fail = path && !metrics_write(path, view);
	if (service->metrics_fail && !have_failed)
		notify(service->screen,
		       "the metrics cannot be written, and are going stale: check their disk");
}

/* Returns as fastpkt_collector_wait() does at the end of the run. */
static int follow(struct service *service, struct fastpkt_error *error)
{
	struct screen *screen = service->screen;

	for (int64_t due_ms = service->start_ms + PERIOD_MS;;) {
		int wait_ms = (int)MAX(due_ms - run_clock_ms(), 0);
		int result = fastpkt_collector_wait(service->collector, wait_ms, error);

		if (result <= 0)
			return result;
		if (run_clock_ms() < due_ms)
			continue;
		due_ms = run_clock_ms() + PERIOD_MS;
		take_figures(service);
		pthread_mutex_lock(&screen->lock);
		if (!streams_to_stdout(service->settings) && !stdio_queue_is_backed_up())
			view_show(&screen->view, &screen->output);
		pthread_mutex_unlock(&screen->lock);
	}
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

static int fail(struct screen *screen, const struct fastpkt_error *error)
{
	pthread_mutex_lock(&screen->lock);
	view_clear(&screen->view);
	pthread_mutex_unlock(&screen->lock);
	return output_run_failure(&screen->output, error);
}

/* The last metrics are written before the wait for hooks, which may be long. */
static int serve(struct service *service)
{
	struct screen *screen = service->screen;
	struct fastpkt_error error;
	int status;
	bool has_failed;

	service->start_ms = run_clock_ms();
	has_failed = follow(service, &error);
	status = has_failed ? fail(screen, &error) : STATUS_DONE;
	if (service->stream && fastpkt_live_stream_finish(service->stream, &error))
		status = fail(screen, &error);
	screen->view.has_ended = true;
	take_figures(service);
	if (!has_failed)
		status = await_hooks(service->collector, &screen->output) ?: status;
	/* The hooks, and the deletions that waited for them, have changed the disk use. */
	take_figures(service);
	view_summarise(&screen->view, &screen->output);
	return status;
}

static int start(struct service *service)
{
	const struct settings *settings = service->settings;
	const struct output *output = &service->screen->output;
	struct view *view = &service->screen->view;
	struct fastpkt_error error;

	if (has_live_stream(settings) &&
	    fastpkt_live_stream_open(service->collector, &settings->live, &service->stream, &error))
		return output_failure(output, &error, NULL);
	view_refresh(view, service->collector, service->stream, 0);
	if (settings->metrics && !metrics_write(settings->metrics, view))
		return refuse_metrics(settings, output);
	if (fastpkt_collector_start(service->collector, &error))
		return output_failure(output, &error, NULL);
	report_ready(settings, service->collector, output);
	return STATUS_DONE;
}

static int collect(struct settings *settings, struct screen *screen)
{
	struct service service = { .settings = settings, .screen = screen };
	struct fastpkt_error error;
	int status;

	settings->collector.notifier = (struct fastpkt_notifier){ notify, screen };
	screen->view.settings = settings;
	if (fastpkt_collector_open(&settings->collector, &service.collector, &error))
		return output_failure(&screen->output, &error, NULL);
	signals_call(stop, service.collector);
	status = start(&service) ?: serve(&service);
	signals_call(NULL, NULL);
	fastpkt_collector_close(service.collector);
	fastpkt_live_stream_close(service.stream);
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
				     make_key(settings.new_key, "each sender that is to use it",
					      &screen.output));
	signals_catch();
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	return output_finish(&screen.output, collect(&settings, &screen));
}
