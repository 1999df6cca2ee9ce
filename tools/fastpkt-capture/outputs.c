/* SPDX-License-Identifier: MIT */
/* Opens and finishes the places that packets go to: files, a collector, and the printers. */
#include "daemon.h"
#include "kafka.h"

#include <errno.h>
#include <string.h>

static const struct hint shipping_hints[] = {
	{ -EADDRINUSE, "--id" },
	{ -ENOTCONN, "--spool" },
	{ -EPROTO, "--key-file or --insecure, alike on both sides" },
	{ 0 },
};

static const struct hint kafka_hints[] = {
	{ -ENOTCONN, "--spool" },
	{ -EPROTO, "--kafka-config" },
	{ -EKEYREJECTED, "--kafka-config" },
	{ 0 },
};

static const struct hint file_hints[] = {
	{ -EACCES,
	  "rotated files and the spool are written without privileges: -Z USER chooses who writes, and -Z root keeps them" },
	{ -ELOOP, "root follows another user's symbolic link only with -Z root" },
	{ 0 },
};

/*
 * A shipper numbers packets and drops in one sequence, and some lines depend on all packets.
 * After the last file of -G and -W, other threads would be left with packets that no file takes.
 */
bool outputs_run_in_parallel(const struct daemon *daemon)
{
	const struct fastpkt_recorder_options *files = &daemon->settings.recorder;

	return daemon->info.threads > 1 && !daemon->shipper &&
	       !(daemon->settings.prints && print_needs_one_thread(&daemon->settings.print)) &&
	       !(files->period_ns && files->file_count && !files->file_bytes);
}

static int open_printers(struct daemon *daemon)
{
	unsigned int count = outputs_run_in_parallel(daemon) ? daemon->info.threads : 1;

	daemon->settings.print.live_interface =
		daemon->info.interface[0] ? daemon->info.interface : NULL;
	for (; daemon->printer_count < count; daemon->printer_count++) {
		daemon->printers[daemon->printer_count] = printer_open(&daemon->settings.print);
		if (!daemon->printers[daemon->printer_count])
			return output_error(&daemon->output, STATUS_FAILED,
					    "out of memory: free some");
	}
	return KEEP_GOING;
}

/* A live capture's interfaces, as the recorder takes them. */
struct recorded_interfaces {
	struct fastpkt_capture_info infos[FASTPKT_MAX_CAPTURE_INTERFACES];
	struct fastpkt_recorder_interface list[FASTPKT_MAX_CAPTURE_INTERFACES + 1];
	/* The names also tell a rotation which files of earlier runs are its own. */
	char joined[FASTPKT_MAX_CAPTURE_INTERFACES * FASTPKT_NAME_SIZE];
};

static int list_interfaces(const struct daemon *daemon, struct recorded_interfaces *interfaces)
{
	char *end = interfaces->joined;

	for (uint32_t i = 0; i < daemon->info.interface_count; i++) {
		struct fastpkt_capture_info *info = &interfaces->infos[i];

		info->struct_size = sizeof(*info);
		fastpkt_capture_interface(daemon->capture, i, info, NULL);
		interfaces->list[i] =
			(struct fastpkt_recorder_interface){ .name = info->interface,
							     .link_type = info->link_type };
		end = stpcpy(stpcpy(end, i ? "," : ""), info->interface);
		/* The recorder would find out only at the first packet of the other type. */
		if (daemon->settings.recorder.format == FASTPKT_FORMAT_PCAP &&
		    info->link_type != daemon->info.link_type)
			return output_error(
				&daemon->output, STATUS_USAGE,
				"pcap holds one link type, but %s has %s and %s has %s: leave out --format pcap",
				text_safe(daemon->info.interface).chars, daemon->info.link_name,
				text_safe(info->interface).chars, info->link_name);
	}
	return KEEP_GOING;
}

static int open_recorder(struct daemon *daemon)
{
	struct fastpkt_recorder_options options = daemon->settings.recorder;
	struct recorded_interfaces interfaces = { 0 };
	struct fastpkt_error error;
	int status = list_interfaces(daemon, &interfaces);

	if (status != KEEP_GOING)
		return status;
	options.interface = *interfaces.joined ? interfaces.joined : NULL;
	options.interfaces = interfaces.list;
	options.link_type = daemon->info.link_type;
	options.snaplen = daemon->info.snaplen;
	options.context = daemon;
	options.open_file = waiting_open_file;
	options.keep_waiting = waiting_for_reader;
	if (fastpkt_recorder_open(&options, &daemon->recorder, &error))
		return output_failure(&daemon->output, &error,
				      daemon->privileges.was_root ? file_hints : NULL);
	return KEEP_GOING;
}

int outputs_open(struct daemon *daemon)
{
	const char *spool = daemon->settings.shipper.spool;
	struct fastpkt_error error;
	int status = flows_open(&daemon->flows, &daemon->settings.flows, &daemon->output);

	if (status == KEEP_GOING && daemon->settings.recorder.path)
		status = open_recorder(daemon);
	if (status != KEEP_GOING)
		return status;
	if (spool)
		privileges_make_folder(&daemon->privileges, spool);
	status = privileges_drop(&daemon->privileges, &daemon->output);
	if (status != KEEP_GOING)
		return status;
	if (daemon->shipper && fastpkt_shipper_start(daemon->shipper, &error))
		return output_failure(&daemon->output, &error,
				      daemon->privileges.was_root ? file_hints : NULL);
	return daemon->settings.prints ? open_printers(daemon) : KEEP_GOING;
}

static int finish_shipping(struct daemon *daemon, int status)
{
	struct fastpkt_error error;

	if (!fastpkt_shipper_finish(daemon->shipper, &error))
		return status;
	return output_failure(&daemon->output, &error,
			      sends_to_kafka(&daemon->settings) ? kafka_hints : shipping_hints);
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

int outputs_finish(struct daemon *daemon)
{
	int status;

	progress_clear(&daemon->progress);
	for (unsigned int i = 0; i < daemon->printer_count; i++)
		if (!printer_flush(daemon->printers[i]))
			daemon->has_lost_text = true;
	status = daemon->recorder ? finish_recording(daemon) : STATUS_DONE;
	if (daemon->has_lost_text)
		status = output_error(&daemon->output, STATUS_FAILED,
				      "out of memory for a packet's text: free some");
	status = flows_report(&daemon->flows, &daemon->output, status);
	return daemon->shipper ? finish_shipping(daemon, status) : status;
}

void outputs_close(struct daemon *daemon)
{
	for (unsigned int i = 0; i < daemon->printer_count; i++)
		printer_close(daemon->printers[i]);
	flows_close(&daemon->flows);
	fastpkt_recorder_close(daemon->recorder);
	fastpkt_shipper_close(daemon->shipper);
}
