/* SPDX-License-Identifier: MIT */
#include "daemon.h"
#include "run.h"
#include "stdio_queue.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct hint hints[] = {
	{ -EADDRINUSE, "--take-all" },
	{ -EEXIST, "or use --backend packet" },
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
	  "rotated files and the spool are written without privileges: -Z USER chooses who writes, and -Z root keeps them" },
	{ -ELOOP, "root follows another user's symbolic link only with -Z root" },
	{ 0 },
};

static struct fastpkt_capture_stats note_drops(struct daemon *daemon)
{
	struct fastpkt_capture_stats stats = stats_of(daemon);
	const struct fastpkt_recorder_drops drops = {
		.received = stats.received,
		.dropped_by_kernel = stats.drop_ring + stats.drop_oversize,
		.dropped_by_interface = stats.drop_nic,
		.uncertain_by_interface = stats.drop_nic_uncertain,
	};

	if (daemon->recorder && !daemon->settings.capture.path)
		fastpkt_recorder_note_drops(daemon->recorder, &drops);
	return stats;
}

/* The drops take their numbers in the stream before the packets that came after them. */
static void ship_drops(struct daemon *daemon)
{
	uint64_t drops;

	if (!daemon->shipper)
		return;
	drops = fastpkt_capture_drops_before(daemon->capture);
	if (drops <= daemon->losses_noted)
		return;
	fastpkt_shipper_note_loss(daemon->shipper, drops - daemon->losses_noted);
	daemon->losses_noted = drops;
}

/* Returns whether the recorder takes no more packets. Several threads may learn that at once. */
static bool note_result(struct daemon *daemon, int result, const struct fastpkt_error *error)
{
	if (!result || atomic_exchange(&daemon->recorder_has_ended, true))
		return result;
	if (result < 0)
		daemon->write_failure = *error;
	else
		fprintf(stderr, "Maximum file limit reached: %u\n",
			daemon->settings.recorder.file_count);
	return true;
}

static int tick(struct daemon *daemon, struct fastpkt_error *error)
{
	struct fastpkt_capture_stats stats = note_drops(daemon);

	report_progress(daemon, &stats);
	if (signals_take_request(SIGUSR1)) {
		progress_clear(&daemon->progress);
		fprintf(stderr, "%s: ", daemon->output.tool);
		report_counts(daemon, ", ");
	}
	if (!daemon->recorder || !signals_take_request(SIGUSR2))
		return 0;
	return fastpkt_recorder_flush(daemon->recorder, error);
}

/* Returns whether standard output still works. */
static bool print(struct daemon *daemon, unsigned int thread, const struct fastpkt_packet *packets,
		  unsigned int count)
{
	struct printer *printer = daemon->printers[thread];

	printer_print(printer, packets, count);
	if (!count || daemon->settings.line_buffered)
		printer_flush(printer);
	else if (daemon->printer_count > 1)
		printer_hand_over(printer);
	return !ferror(stdout);
}

static int handle_on_thread(void *context, unsigned int thread,
			    const struct fastpkt_packet *packets, unsigned int count)
{
	struct daemon *daemon = context;
	struct fastpkt_error error;
	int result = 0;

	if (daemon->printer_count && !print(daemon, thread, packets, count))
		return 1;
	if (!count)
		result = tick(daemon, &error);
	ship_drops(daemon);
	/* The finish reports its failure. */
	if (daemon->shipper && fastpkt_shipper_write(daemon->shipper, packets, count, NULL))
		daemon->cannot_ship = true;
	if (daemon->recorder && !result)
		result = fastpkt_recorder_write(daemon->recorder, packets, count, &error);
	return note_result(daemon, result, &error) || daemon->cannot_ship;
}

static int handle(void *context, const struct fastpkt_packet *packets, unsigned int count)
{
	return handle_on_thread(context, 0, packets, count);
}

/*
 * A shipper numbers packets and drops in one sequence, and reassembly has one limit on memory.
 * After the last file of -G and -W, other threads would be left with packets that no file takes.
 */
static bool runs_in_parallel(const struct daemon *daemon)
{
	const struct fastpkt_recorder_options *files = &daemon->settings.recorder;

	return daemon->info.threads > 1 && !daemon->shipper && !daemon->settings.print.reassemble &&
	       !(files->period_ns && files->file_count && !files->file_bytes);
}

static int open_printers(struct daemon *daemon)
{
	unsigned int count = runs_in_parallel(daemon) ? daemon->info.threads : 1;

	for (; daemon->printer_count < count; daemon->printer_count++) {
		daemon->printers[daemon->printer_count] = printer_open(&daemon->settings.print);
		if (!daemon->printers[daemon->printer_count])
			return output_error(&daemon->output, STATUS_FAILED,
					    "out of memory: free some");
	}
	return KEEP_GOING;
}

static int open_recorder(struct daemon *daemon)
{
	struct fastpkt_recorder_options *options = &daemon->settings.recorder;
	struct fastpkt_error error;

	options->interface = daemon->info.interface[0] ? daemon->info.interface : NULL;
	options->link_type = daemon->info.link_type;
	options->snaplen = daemon->info.snaplen;
	options->context = daemon;
	options->open_file = waiting_open_file;
	options->keep_waiting = waiting_for_reader;
	if (fastpkt_recorder_open(options, &daemon->recorder, &error))
		return output_failure(&daemon->output, &error,
				      daemon->privileges.was_root ? file_hints : NULL);
	return KEEP_GOING;
}

static int open_other_outputs(struct daemon *daemon)
{
	const char *spool = daemon->settings.shipper.spool;
	struct fastpkt_error error;
	int status;

	if (spool)
		privileges_make_folder(&daemon->privileges, spool);
	status = privileges_drop(&daemon->privileges, &daemon->output);
	if (status != KEEP_GOING)
		return status;
	if (daemon->shipper && fastpkt_shipper_start(daemon->shipper, &error))
		return output_failure(&daemon->output, &error,
				      daemon->privileges.was_root ? file_hints : NULL);
	return daemon->shipper || daemon->recorder ? KEEP_GOING : open_printers(daemon);
}

static int finish_shipping(struct daemon *daemon, int status)
{
	struct fastpkt_error error;

	if (!fastpkt_shipper_finish(daemon->shipper, &error))
		return status;
	return output_failure(&daemon->output, &error, shipping_hints);
}

/* The first signal ends the capture. Only a second one ends the wait for the last hooks. */
static int finish_recording(struct daemon *daemon)
{
	struct fastpkt_error *failure = &daemon->write_failure, error;
	int result;

	do
		result = fastpkt_recorder_finish(daemon->recorder, &error);
	while (result == -EINTR && failure->code != -EINTR && daemon->stops < 2);
	if (result && !failure->code)
		*failure = error;
	if (!failure->code || failure->code == -EPIPE)
		return STATUS_DONE;
	return output_run_failure(&daemon->output, failure);
}

static int finish_output(struct daemon *daemon)
{
	note_drops(daemon);
	ship_drops(daemon);
	progress_clear(&daemon->progress);
	for (unsigned int i = 0; i < daemon->printer_count; i++)
		printer_flush(daemon->printers[i]);
	return daemon->recorder ? finish_recording(daemon) : STATUS_DONE;
}

static int capture_packets(struct daemon *daemon)
{
	const struct fastpkt_capture_options *options = &daemon->settings.capture;
	struct fastpkt_error error;
	int result, status;

	daemon->progress = (struct progress){ &daemon->output, "captured", .count = options->count,
					      .duration_ns = options->duration_ns };
	waiting_begin_run(daemon);
	report_ready(daemon);
	result = runs_in_parallel(daemon)
			 ? fastpkt_capture_run_parallel(daemon->capture, handle_on_thread, daemon,
							&error)
			 : fastpkt_capture_run(daemon->capture, handle, daemon, &error);
	daemon->ended = true;

	status = finish_output(daemon);
	if (daemon->shipper)
		status = finish_shipping(daemon, status);
	signals_call(NULL, NULL);
	if (result)
		status = output_run_failure(&daemon->output, &error);
	report_summary(daemon);
	/* The interface is released before the wait for whoever reads the output. */
	fastpkt_capture_close(daemon->capture);
	daemon->capture = NULL;
	/* As with tcpdump, a reader that has had enough is a normal end. */
	if (stdio_queue_drain() == EPIPE &&
	    (daemon->printer_count || daemon->write_failure.code == -EPIPE))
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

	signals_catch_requests();
	signals_catch();
	if (refuse_closed_streams(daemon) != KEEP_GOING)
		return STATUS_FAILED;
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
	if (waiting_open_capture(daemon, &error))
		return output_failure(&daemon->output, &error, hints);
	daemon->info.struct_size = sizeof(daemon->info);
	fastpkt_capture_info(daemon->capture, &daemon->info);
	return privileges_lower(&daemon->privileges, &daemon->settings, &daemon->output);
}

int main(int argc, char **argv)
{
	struct daemon daemon = { 0 };
	int status = settings_read(&daemon.settings, argc, argv, &daemon.output);

	if (status == KEEP_GOING)
		status = open_capture(&daemon);
	if (status == KEEP_GOING && daemon.settings.recorder.path)
		status = open_recorder(&daemon);
	if (status == KEEP_GOING)
		status = open_other_outputs(&daemon);
	if (status == KEEP_GOING)
		status = capture_packets(&daemon);
	for (unsigned int i = 0; i < daemon.printer_count; i++)
		printer_close(daemon.printers[i]);
	fastpkt_recorder_close(daemon.recorder);
	fastpkt_capture_close(daemon.capture);
	fastpkt_shipper_close(daemon.shipper);
	free(daemon.settings.filter);
	return status;
}
