/* SPDX-License-Identifier: MIT */
#include "daemon.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SIGNALS_TO_GIVE_UP 4
#define GIVE_UP_S 3

static const struct hint hints[] = {
	{ -EADDRINUSE, "--take-all" },
	{ -EEXIST, "or use --backend packet" },
	{ 0 },
};

static const struct hint direction_hints[] = {
	{ -EINVAL, "use -Q in or -Q out" },
	{ 0 },
};

static const struct hint shipping_hints[] = {
	{ -EADDRINUSE, "--id" },
	{ -ENOTCONN, "--spool" },
	{ -EPROTO, "--key-file or --insecure, alike on both sides" },
	{ 0 },
};

static const struct hint file_hints[] = {
	{ -EACCES,
	  "privileges are dropped first: -Z USER chooses who writes, and -Z root keeps them" },
	{ 0 },
};

static struct fastpkt_capture *volatile running;
static struct fastpkt_shipper *volatile shipping;
static volatile sig_atomic_t interrupted, wants_counts, wants_flush;

static void on_request(int number)
{
	*(number == SIGUSR1 ? &wants_counts : &wants_flush) = 1;
}

/*
 * The first two let a write go on. Later ones interrupt it, in case its reader has stalled. If
 * another thread is the one that is stuck, only the alarm ends it.
 */
static void on_stop(int number)
{
	struct fastpkt_capture *capture = running;
	struct fastpkt_shipper *shipper = shipping;

	if (interrupted)
		sigaction(number, &(struct sigaction){ .sa_handler = on_stop }, NULL);
	if (++interrupted == SIGNALS_TO_GIVE_UP)
		alarm(GIVE_UP_S);
	if (capture)
		fastpkt_capture_stop(capture);
	if (shipper)
		fastpkt_shipper_stop(shipper);
}

/* Without SA_RESTART at first, because opening a FIFO may block. */
static void catch_signals(int stop_flags)
{
	const struct sigaction request = { .sa_handler = on_request, .sa_flags = SA_RESTART };
	struct sigaction action = { .sa_handler = on_stop, .sa_flags = stop_flags }, before;

	sigaction(SIGUSR1, &request, NULL);
	sigaction(SIGUSR2, &request, NULL);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* Under nohup it stays ignored. */
	if (!sigaction(SIGHUP, NULL, &before) && before.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

static struct fastpkt_capture_stats note_drops(struct daemon *daemon)
{
	struct fastpkt_capture_stats stats = stats_of(daemon);
	const struct fastpkt_recorder_drops drops = {
		.received = stats.received,
		.dropped_by_kernel = stats.drop_ring + stats.drop_oversize,
		.dropped_by_interface = stats.drop_nic,
	};

	if (daemon->recorder && !daemon->settings.capture.path)
		fastpkt_recorder_note_drops(daemon->recorder, &drops);
	if (daemon->shipper)
		fastpkt_shipper_note_loss(daemon->shipper,
					  drops.dropped_by_kernel - daemon->losses_noted);
	daemon->losses_noted = drops.dropped_by_kernel;
	return stats;
}

static int tick(struct daemon *daemon)
{
	struct fastpkt_capture_stats stats = note_drops(daemon);

	report_progress(daemon, &stats);
	if (wants_counts) {
		wants_counts = 0;
		progress_clear(&daemon->progress);
		fprintf(stderr, "%s: ", daemon->output.tool);
		report_counts(daemon, ", ");
	}
	if (!wants_flush || !daemon->recorder)
		return 0;
	wants_flush = 0;
	return fastpkt_recorder_flush(daemon->recorder, &daemon->write_failure);
}

static int handle(void *context, const struct fastpkt_packet *packets, unsigned int count)
{
	struct daemon *daemon = context;
	int result = 0;

	if (daemon->printer) {
		printer_print(daemon->printer, packets, count);
		if (!count || daemon->settings.line_buffered)
			printer_flush(daemon->printer);
		if (ferror(stdout)) {
			daemon->write_failure.code = -errno;
			return 1;
		}
	}
	if (!count)
		result = tick(daemon);
	/* The finish reports its failure. */
	if (daemon->shipper && fastpkt_shipper_write(daemon->shipper, packets, count, NULL))
		daemon->cannot_ship = true;
	if (daemon->recorder && !result)
		result = fastpkt_recorder_write(daemon->recorder, packets, count,
						&daemon->write_failure);
	if (result > 0)
		fprintf(stderr, "Maximum file limit reached: %u\n",
			daemon->settings.recorder.file_count);
	return result || daemon->cannot_ship;
}

static int open_output(struct daemon *daemon)
{
	struct fastpkt_recorder_options *options = &daemon->settings.recorder;
	struct fastpkt_error error;

	if (daemon->shipper && fastpkt_shipper_start(daemon->shipper, &error))
		return output_failure(&daemon->output, &error, file_hints);
	if (daemon->shipper && !options->path)
		return KEEP_GOING;
	if (!options->path) {
		daemon->printer = printer_open(&daemon->settings.print);
		return daemon->printer ? KEEP_GOING
				       : output_error(&daemon->output, STATUS_FAILED,
						      "out of memory: free some");
	}
	options->interface = daemon->info.interface[0] ? daemon->info.interface : NULL;
	options->link_type = daemon->info.link_type;
	options->snaplen = daemon->info.snaplen;
	if (fastpkt_recorder_open(options, &daemon->recorder, &error))
		return output_failure(&daemon->output, &error,
				      daemon->settings.capture.path ? NULL : file_hints);
	return KEEP_GOING;
}

static int finish_shipping(struct daemon *daemon, int status)
{
	struct fastpkt_error error;

	if (!fastpkt_shipper_finish(daemon->shipper, &error))
		return status;
	return output_failure(&daemon->output, &error, shipping_hints);
}

static int finish_output(struct daemon *daemon)
{
	struct fastpkt_error *failure = &daemon->write_failure;

	note_drops(daemon);
	progress_clear(&daemon->progress);
	if (daemon->recorder)
		fastpkt_recorder_finish(daemon->recorder, failure->code ? NULL : failure);
	if (daemon->printer)
		printer_flush(daemon->printer);
	if (daemon->printer && ferror(stdout) && !failure->code)
		failure->code = -errno;
	/* As with tcpdump, a reader that has had enough is a normal end. */
	if (failure->code && failure->code != -EPIPE && daemon->recorder)
		return output_error(&daemon->output, STATUS_FAILED, "%s", failure->message);
	return STATUS_DONE;
}

static int capture_packets(struct daemon *daemon)
{
	const struct fastpkt_capture_options *options = &daemon->settings.capture;
	struct fastpkt_error error;
	int result, status;

	daemon->progress = (struct progress){ &daemon->output, "captured", .count = options->count,
					      .duration_ns = options->duration_ns };
	catch_signals(SA_RESTART);
	report_ready(daemon);
	running = daemon->capture;
	shipping = daemon->shipper;
	if (interrupted)
		fastpkt_capture_stop(daemon->capture);
	if (interrupted && daemon->shipper)
		fastpkt_shipper_stop(daemon->shipper);
	result = fastpkt_capture_run(daemon->capture, handle, daemon, &error);
	running = NULL;
	daemon->ended = true;

	status = finish_output(daemon);
	if (daemon->shipper)
		status = finish_shipping(daemon, status);
	shipping = NULL;
	if (result)
		status = output_error(&daemon->output, STATUS_FAILED, "%s", error.message);
	report_summary(daemon);
	return daemon->write_failure.code == -EPIPE ? status
						    : output_finish(&daemon->output, status);
}

/* Room for a link header with tags, an IPv6 header and the ports. */
#define SNAPLEN_WITH_PORTS 68

/* Without an exclusion XDP would take the acknowledgements, and a cut packet is not recognised. */
static bool needs_exclusion(const struct fastpkt_capture_options *capture)
{
	return !capture->path && (capture->backend == FASTPKT_BACKEND_XDP ||
				  (capture->snaplen && capture->snaplen < SNAPLEN_WITH_PORTS));
}

static int open_capture(struct daemon *daemon)
{
	struct fastpkt_error error;

	catch_signals(0);
	if (daemon->settings.shipper.collector &&
	    fastpkt_shipper_open(&daemon->settings.shipper, &daemon->shipper, &error))
		return output_failure(&daemon->output, &error, NULL);
	if (daemon->shipper && !daemon->settings.capture.path)
		daemon->settings.capture.exclude = fastpkt_shipper_exclusion(daemon->shipper);
	if (daemon->shipper && !daemon->settings.capture.exclude &&
	    needs_exclusion(&daemon->settings.capture))
		return output_error(
			&daemon->output, STATUS_FAILED,
			"cannot look up '%.200s', which --backend xdp and -s below %d need from the start: give an address",
			daemon->settings.shipper.collector, SNAPLEN_WITH_PORTS);
	if (fastpkt_capture_open(&daemon->settings.capture, &daemon->capture, &error))
		return output_failure(&daemon->output, &error,
				      strstr(error.message, "inbound/outbound") ? direction_hints
										: hints);
	daemon->info.struct_size = sizeof(daemon->info);
	fastpkt_capture_info(daemon->capture, &daemon->info);
	return privileges_drop(&daemon->settings, &daemon->output);
}

int main(int argc, char **argv)
{
	struct daemon daemon = { 0 };
	int status = settings_read(&daemon.settings, argc, argv, &daemon.output);

	if (status == KEEP_GOING)
		status = open_capture(&daemon);
	if (status == KEEP_GOING)
		status = open_output(&daemon);
	if (status == KEEP_GOING)
		status = capture_packets(&daemon);
	if (daemon.printer)
		printer_close(daemon.printer);
	fastpkt_recorder_close(daemon.recorder);
	fastpkt_capture_close(daemon.capture);
	fastpkt_shipper_close(daemon.shipper);
	free(daemon.settings.filter);
	return status;
}
