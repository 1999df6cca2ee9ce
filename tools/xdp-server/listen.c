/* SPDX-License-Identifier: MIT */
/* --listen: serving the tests that clients ask for, one after the other. */
#include "server.h"

#include <errno.h>

static const struct hint hints[] = {
	{ -EOPNOTSUPP, "--mode copy" },
	{ -ENOBUFS, "--rx-ring" },
	{ -ENOMEM, "--rx-ring" },
	{ 0 },
};

struct listener {
	const struct settings *settings;
	const struct output *output;
	struct fastpkt_server *server;
	struct port_facts facts;
	struct progress progress;
	uint64_t frames_before;
	json_t *extra;
};

static struct fastpkt_server_stats stats_of(const struct listener *listener)
{
	struct fastpkt_server_stats stats = { .struct_size = sizeof(stats) };

	fastpkt_server_stats(listener->server, &stats);
	return stats;
}

static struct fastpkt_port_stats frames_of(const struct listener *listener, unsigned int index)
{
	struct fastpkt_port_stats stats = { .struct_size = sizeof(stats) };

	fastpkt_port_stats(fastpkt_server_port(listener->server), index, &stats);
	return stats;
}

static uint64_t ring_drops(const struct fastpkt_port_stats *stats)
{
	return stats->rx_drop_fill_ring + stats->rx_drop_rx_ring + stats->rx_drop_oversize +
	       stats->rx_no_socket;
}

static void report_listening(const struct listener *listener)
{
	struct fastpkt_server_stats stats = stats_of(listener);
	bool is_secure = !listener->settings->control.insecure;
	json_t *ready;

	if (!listener->output->json) {
		port_print(&listener->facts);
		output_row("ready", "listening on %s, %s, for tests of up to %s", stats.address,
			   is_secure ? "with TLS" : "open to anyone who can reach it",
			   text_time((double)stats.max_duration_ns).chars);
		return;
	}
	ready = port_add_rings_json(port_ready_json(&listener->facts), &listener->facts);
	json_object_update_new(ready, json_pack("{ss ss sb sf}", "action", "listen", "listen",
						stats.address, "tls", is_secure, "max_seconds",
						seconds(stats.max_duration_ns)));
	output_json(ready);
}

static int start(void *listener, struct fastpkt_error *error)
{
	int result = fastpkt_server_start(((struct listener *)listener)->server, error);

	if (!result)
		report_listening(listener);
	return result;
}

static int wait_for(void *listener, int timeout_ms, struct fastpkt_error *error)
{
	return fastpkt_server_wait(((struct listener *)listener)->server, timeout_ms, error);
}

static void stop(void *listener)
{
	fastpkt_server_stop(((struct listener *)listener)->server);
}

/* A server that waits for days must not fill a log, so it shows only the seconds that had frames.
 */
static void take_sample(void *self, struct sample *sample)
{
	struct listener *listener = self;
	struct fastpkt_port_stats all = frames_of(listener, FASTPKT_ALL_QUEUES);
	struct fastpkt_server_stats stats = stats_of(listener);

	sample->elapsed_ns = stats.elapsed_ns;
	sample->tallies[sample->good_tallies++] = (struct tally){ "sent", all.tx_sent };
	sample->tallies[sample->good_tallies++] = (struct tally){ "tests", stats.tests };
	sample->tallies[sample->good_tallies] = (struct tally){ "dropped", ring_drops(&all) };
	for (uint32_t i = 0; i < listener->facts.port.queues; i++) {
		struct fastpkt_port_stats queue = frames_of(listener, i);

		sample_add_queue(sample, i, queue.rx_received, queue.rx_bytes);
	}
	json_decref(listener->extra);
	sample->extra = listener->extra =
		json_pack("{ss?}", "client", stats.client[0] ? stats.client : NULL);
	listener->progress.silent = sample->frames + all.tx_sent == listener->frames_before;
	if (listener->progress.silent)
		listener->progress.last = *sample;
	listener->frames_before = sample->frames + all.tx_sent;
}

static void report_totals(const struct listener *listener)
{
	struct fastpkt_port_stats all = frames_of(listener, FASTPKT_ALL_QUEUES);
	struct fastpkt_server_stats stats = stats_of(listener);

	if (listener->output->json) {
		output_json(json_pack("{ss so so so so so so so sf}", "type", "summary", "clients",
				      json_count(stats.clients), "refused",
				      json_count(stats.refused), "tests", json_count(stats.tests),
				      "abandoned", json_count(stats.abandoned), "received",
				      json_count(all.rx_received), "dropped",
				      json_count(ring_drops(&all)), "sent", json_count(all.tx_sent),
				      "seconds", seconds(stats.elapsed_ns)));
		return;
	}
	putchar('\n');
	output_row("clients", "%s, and %s refused", text_count(stats.clients).chars,
		   text_count(stats.refused).chars);
	output_row("tests", "%s, and %s abandoned", text_count(stats.tests).chars,
		   text_count(stats.abandoned).chars);
	output_row("received", "%s", text_count(all.rx_received).chars);
	output_row("dropped", "%s", text_count(ring_drops(&all)).chars);
	output_row("sent", "%s", text_count(all.tx_sent).chars);
}

int serve_clients(const struct settings *settings, const struct output *output)
{
	struct listener listener = { .settings = settings, .output = output };
	const struct run run = { &listener, start, wait_for, stop, take_sample };
	struct output lines = *output;
	struct fastpkt_error error;
	int status;

	if (fastpkt_server_open(&settings->server, &listener.server, &error))
		return output_failure(output, &error, hints);
	listener.facts = port_facts_of(fastpkt_server_port(listener.server));
	/* Notices about clients come at any moment, and a live view would draw over them. */
	lines.live = false;
	listener.progress =
		(struct progress){ &lines, "received", .queues = listener.facts.port.queues };
	status = run_to_end(&run, &listener.progress);
	report_totals(&listener);
	fastpkt_server_close(listener.server);
	json_decref(listener.extra);
	return status;
}
