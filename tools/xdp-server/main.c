/* SPDX-License-Identifier: MIT */
#include "new_key.h"
#include "server.h"

#include <errno.h>

static const struct hint hints[] = {
	{ -EEXIST, "or join its XSKMAP with --xskmap PATH" },
	{ -EOPNOTSUPP, "--mode copy" },
	{ -ENOBUFS, "--rx-ring" },
	{ -ENOMEM, "--rx-ring" },
	{ 0 },
};

static int start(void *server, struct fastpkt_error *error)
{
	int result = fastpkt_sink_start(((struct server *)server)->sink, error);

	if (!result)
		report_ready(server);
	return result;
}

static int wait_for(void *server, int timeout_ms, struct fastpkt_error *error)
{
	return fastpkt_sink_wait(((struct server *)server)->sink, timeout_ms, error);
}

static void stop(void *server)
{
	fastpkt_sink_stop(((struct server *)server)->sink);
}

static int receive_frames(struct server *server)
{
	const struct run run = { server, start, wait_for, stop, report_sample };
	struct progress progress = {
		.output = &server->output,
		.verb = "received",
		.queues = server->facts.port.queues,
		.speed_bps = server->facts.nic.speed_bps,
		.count = server->settings.sink.count ? server->settings.sink.count
						     : server->settings.sink.expect,
		.duration_ns = server->settings.sink.duration_ns,
	};
	int status = run_to_end(&run, &progress);

	return report_summary(server) || status != STATUS_DONE ? status : STATUS_CHECK_FAILED;
}

int main(int argc, char **argv)
{
	struct fastpkt_error error;
	struct server server;
	int status = settings_read(&server.settings, argc, argv, &server.output);

	if (status != KEEP_GOING)
		return status;
	if (server.settings.new_key)
		return output_finish(&server.output, make_key(server.settings.new_key,
							      "each client", &server.output));
	signals_catch();
	if (server.settings.control.address)
		return output_finish(&server.output,
				     serve_clients(&server.settings, &server.output));
	if (fastpkt_sink_open(&server.settings.sink, &server.sink, &error)) {
		signals_expect_end(server.settings.sink.duration_ns);
		return output_failure(&server.output, &error, hints);
	}
	server.facts = port_facts_of(fastpkt_sink_port(server.sink));
	if (server.settings.sink.output)
		server.output_facts = port_facts_of(fastpkt_sink_output_port(server.sink));
	status = STATUS_DONE;
	if (server.settings.check)
		report_check(&server);
	else
		status = receive_frames(&server);
	fastpkt_sink_close(server.sink);
	return output_finish(&server.output, status);
}
