/* SPDX-License-Identifier: MIT */
#include "daemon.h"
#include "kafka.h"
#include "listings.h"
#include "run.h"
#include "stdio_queue.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static const struct hint hints[] = {
	{ -EADDRINUSE, "--take-all" },
	{ -EEXIST, "or use --backend packet" },
	{ 0 },
};

static const struct hint reading_hints[] = {
	{ -ENOENT, "-r also takes a folder" },
	{ 0 },
};

static int capture_packets(struct daemon *daemon)
{
	const struct fastpkt_capture_options *options = &daemon->settings.capture;
	struct fastpkt_error error;
	int result, status;

	daemon->progress = (struct progress){ &daemon->output, "captured", .count = options->count,
					      .duration_ns = options->duration_ns };
	waiting_begin_run(daemon);
	report_ready(daemon);
	result = handler_run(daemon, &error);
	status = outputs_finish(daemon);
	signals_call(NULL, NULL);
	status = search_finish(&daemon->search, &daemon->output, status);
	if (result)
		status = output_run_failure(&daemon->output, &error);
	report_summary(daemon);
	/* The interface is released before the wait for whoever reads the output. */
	fastpkt_capture_close(daemon->capture);
	daemon->capture = NULL;
	/* As with tcpdump, a reader that has had enough is a normal end. */
	if (stdio_queue_drain() == EPIPE &&
	    (daemon->printer_count || daemon->flows.table || daemon->write_failure.code == -EPIPE))
		return status;
	return output_finish(&daemon->output, status);
}

/* Room for a link header with tags, an IPv6 header and the ports. */
#define SNAPLEN_WITH_PORTS 68

/* Without an exclusion XDP would take the acknowledgements, and a cut packet is not recognised. */
static bool needs_exclusion(const struct fastpkt_capture_options *capture)
{
	return !capture->path && (capture->backend == FASTPKT_BACKEND_XDP ||
				  (capture->snaplen && capture->snaplen < SNAPLEN_WITH_PORTS));
}

static int refuse_closed_streams(const struct daemon *daemon)
{
	if (stdio_queue_names_closed(daemon->settings.capture.path, STDIN_FILENO))
		return output_error(&daemon->output, STATUS_FAILED,
				    "standard input is closed: redirect it from a file or a pipe");
	if (stdio_queue_names_closed(daemon->settings.recorder.path, STDOUT_FILENO))
		return output_error(&daemon->output, STATUS_FAILED,
				    "standard output is closed: redirect it to a file or a pipe");
	return KEEP_GOING;
}

static int open_capture(struct daemon *daemon)
{
	struct fastpkt_error error;
	int status;

	signals_catch_requests();
	signals_catch();
	if (refuse_closed_streams(daemon) != KEEP_GOING)
		return STATUS_FAILED;
	if (daemon->settings.shipper.collector &&
	    fastpkt_shipper_open(&daemon->settings.shipper, &daemon->shipper, &error))
		return output_failure(&daemon->output, &error, NULL);
	if (daemon->shipper && !daemon->settings.capture.path)
		daemon->settings.capture.exclude = fastpkt_shipper_exclusion(daemon->shipper);
	/* A cluster may name a new broker at any time, which the host must then be able to find. */
	daemon->settings.capture.keep_host_reachable = sends_to_kafka(&daemon->settings);
	if (daemon->shipper && !daemon->settings.capture.exclude &&
	    needs_exclusion(&daemon->settings.capture))
		return output_error(
			&daemon->output, STATUS_FAILED,
			"cannot look up '%.200s', which --backend xdp and -s below %d need from the start: give an address",
			daemon->settings.shipper.collector, SNAPLEN_WITH_PORTS);
	status = search_open(&daemon->search, &daemon->settings, &daemon->output);
	if (status != KEEP_GOING)
		return status;
	if (waiting_open_capture(daemon, &error))
		return output_failure(&daemon->output, &error,
				      daemon->settings.capture.path ? reading_hints : hints);
	daemon->info.struct_size = sizeof(daemon->info);
	fastpkt_capture_info(daemon->capture, &daemon->info);
	return privileges_lower(&daemon->privileges, &daemon->settings, &daemon->output);
}

int main(int argc, char **argv)
{
	struct daemon daemon = { 0 };
	int status = settings_read(&daemon.settings, argc, argv, &daemon.output);

	if (status == KEEP_GOING)
		status = listings_print(&daemon.settings, &daemon.output);
	if (status == KEEP_GOING)
		status = open_capture(&daemon);
	if (status == KEEP_GOING)
		status = outputs_open(&daemon);
	if (status == KEEP_GOING)
		status = capture_packets(&daemon);
	fastpkt_capture_close(daemon.capture);
	outputs_close(&daemon);
	search_close(&daemon.search);
	free(daemon.settings.filter);
	return status;
}
