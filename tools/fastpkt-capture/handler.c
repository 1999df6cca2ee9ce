/* SPDX-License-Identifier: MIT */
/* Passes the packets and the drops of a running capture to the outputs. */
#include "daemon.h"
#include "signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

static void note_drops(struct daemon *daemon)
{
	struct fastpkt_capture_stats stats = { .struct_size = sizeof(stats) };

	for (uint32_t i = 0;
	     daemon->recorder && !fastpkt_capture_interface(daemon->capture, i, NULL, &stats);
	     i++) {
		const struct fastpkt_recorder_drops drops = {
			.received = stats.received,
			.dropped_by_kernel = stats.drop_ring + stats.drop_oversize,
			.dropped_by_interface = stats.drop_nic,
			.uncertain_by_interface = stats.drop_nic_uncertain,
		};

		fastpkt_recorder_note_interface_drops(daemon->recorder, i, &drops);
	}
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
	struct fastpkt_capture_stats stats = stats_of(daemon);

	note_drops(daemon);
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
	if (!count || daemon->settings.line_buffered) {
		if (!printer_flush(printer))
			daemon->has_lost_text = true;
	} else if (daemon->printer_count > 1) {
		printer_hand_over(printer);
	}
	return !ferror(stdout) && !daemon->has_lost_text;
}

static int handle_on_thread(void *context, unsigned int thread,
			    const struct fastpkt_packet *packets, unsigned int count)
{
	struct daemon *daemon = context;
	struct fastpkt_error error;
	int result = 0;

	if (daemon->printer_count && !print(daemon, thread, packets, count))
		return 1;
	if (daemon->flows.table)
		fastpkt_flow_table_add(daemon->flows.table, packets, count);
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

int handler_run(struct daemon *daemon, struct fastpkt_error *error)
{
	int result;

	/* A file may be closed before the first tick, and should still end with counts. */
	note_drops(daemon);
	result = outputs_run_in_parallel(daemon)
			 ? fastpkt_capture_run_parallel(daemon->capture, handle_on_thread, daemon,
							error)
			 : fastpkt_capture_run(daemon->capture, handle, daemon, error);
	daemon->ended = true;
	note_drops(daemon);
	ship_drops(daemon);
	return result;
}
