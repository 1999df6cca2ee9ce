/* SPDX-License-Identifier: MIT */
#include "client.h"

#include <errno.h>

static const struct hint hints[] = {
	{ -EREMOTE, "--routed" },	 { -EHOSTUNREACH, "--dst-mac" },
	{ -ENETUNREACH, "--interface" }, { -EADDRINUSE, "--interface and --dst-mac" },
	{ -EOPNOTSUPP, "--mode copy" },	 { 0 },
};

static int start(void *sender, struct fastpkt_error *error)
{
	return fastpkt_sender_start(sender, error);
}

static int wait_for(void *sender, int timeout_ms, struct fastpkt_error *error)
{
	return fastpkt_sender_wait(sender, timeout_ms, error);
}

static void stop(void *sender)
{
	fastpkt_sender_stop(sender);
}

static void take_sample(void *sender, struct sample *sample)
{
	struct fastpkt_sender_stats stats = stats_of(sender, FASTPKT_ALL_QUEUES);
	uint32_t queues = port_facts_of(fastpkt_sender_port(sender)).port.queues;

	sample->elapsed_ns = stats.elapsed_ns;
	sample->tallies[0] = (struct tally){ "dropped", stats.dropped };
	for (uint32_t i = 0; i < queues; i++) {
		uint64_t sent = stats_of(sender, i).sent;

		sample_add_queue(sample, i, sent, sent * stats.frame_size);
	}
}

static int send_frames(struct fastpkt_sender *sender, const struct settings *settings,
		       const struct output *output)
{
	struct port_facts facts = port_facts_of(fastpkt_sender_port(sender));
	const struct run run = { sender, start, wait_for, stop, take_sample };
	struct progress progress = {
		.output = output,
		.verb = "sent",
		.queues = facts.port.queues,
		.speed_bps = facts.nic.speed_bps,
		.count = settings->sender.count,
		.duration_ns = settings->sender.duration_ns,
	};
	int status;

	report_ready(output, sender, settings);
	if (settings->check) {
		report_check(output, sender);
		return STATUS_DONE;
	}
	status = run_to_end(&run, &progress);
	report_summary(output, sender);
	return status;
}

int main(int argc, char **argv)
{
	struct fastpkt_sender *sender;
	struct fastpkt_error error;
	struct settings settings;
	struct output output;
	int status = settings_read(&settings, argc, argv, &output);

	if (status != KEEP_GOING)
		return status;
	run_catch_signals();
	if (fastpkt_sender_open(&settings.sender, &sender, &error))
		status = output_failure(&output, &error, hints);
	else
		status = send_frames(sender, &settings, &output);
	fastpkt_sender_close(sender);
	fastpkt_rss_close(settings.rss);
	return output_finish(&output, status);
}
