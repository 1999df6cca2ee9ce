/* SPDX-License-Identifier: MIT */
#include "client.h"
#include "gates.h"
#include "report_file.h"
#include "write_frames.h"

struct sending {
	struct fastpkt_sender *sender;
	json_t *extra; /* of the latest sample */
};

static int start(void *sending, struct fastpkt_error *error)
{
	return fastpkt_sender_start(((struct sending *)sending)->sender, error);
}

static int wait_for(void *sending, int timeout_ms, struct fastpkt_error *error)
{
	return fastpkt_sender_wait(((struct sending *)sending)->sender, timeout_ms, error);
}

static void stop(void *sending)
{
	fastpkt_sender_stop(((struct sending *)sending)->sender);
}

static void sample_echoes(struct sending *sending, struct sample *sample)
{
	struct fastpkt_times times = { .struct_size = sizeof(times) };

	if (fastpkt_sender_recent_times(sending->sender, &times))
		return;
	sample->tallies[sample->good_tallies++] =
		(struct tally){ "received", latency_of(sending->sender).received };
	if (times.count)
		snprintf(sample->note, sizeof(sample->note), "  p50 %s  p99 %s",
			 text_time((double)times.p50_ns).chars,
			 text_time((double)times.p99_ns).chars);
	json_decref(sending->extra);
	sample->extra = sending->extra = json_pack("{so}", "rtt_ns", json_times(&times));
}

static void take_sample(void *self, struct sample *sample)
{
	struct sending *sending = self;
	struct fastpkt_sender_stats stats = stats_of(sending->sender, FASTPKT_ALL_QUEUES);
	uint32_t queues = stats.queues;

	sample->elapsed_ns = stats.elapsed_ns;
	sample_echoes(sending, sample);
	sample->tallies[sample->good_tallies] = (struct tally){ "dropped", stats.dropped };
	for (uint32_t i = 0; i < queues; i++) {
		stats = stats_of(sending->sender, i);
		sample_add_queue(sample, i, stats.sent, stats.bytes);
	}
}

/* Without a control connection, the echo server's own drops cannot be told from the path's. */
static void check_echoes(struct fastpkt_sender *sender, const struct settings *settings, int status,
			 json_t *summary)
{
	struct fastpkt_sender_stats sent = stats_of(sender, FASTPKT_ALL_QUEUES);
	struct fastpkt_latency_stats echoes = latency_of(sender);
	struct fastpkt_finding findings[FASTPKT_MAX_FINDINGS];
	struct evidence evidence = {
		.way = "round_trip",
		.missed_rate = findings_include(findings, fastpkt_sender_findings(sender, findings),
						"rate_missed"),
		.pps = per_second(sent.sent, sent.elapsed_ns),
		.includes_echo_server = true,
		.sent = sent.sent,
		.never_sent = sent.dropped,
		.lost_on_path = echoes.lost - echoes.dropped_here,
		.lost_by_tester = echoes.dropped_here,
		.timed = echoes.received,
		.p99_ns = fastpkt_sender_rtt_percentile(sender, 99),
	};

	if (status != STATUS_DONE)
		evidence.doubt = "the run failed";
	else if (echoes.cut_short)
		evidence.doubt = "the wait for echoes was cut short";
	gates_check(settings, &evidence, summary);
}

static int conclude(struct fastpkt_sender *sender, const struct settings *settings, int status,
		    const struct output *output)
{
	json_t *summary = sender_summary_json(sender, settings);

	if (status == STATUS_DONE && settings->traffic.sender.latency &&
	    !latency_of(sender).received && stats_of(sender, FASTPKT_ALL_QUEUES).sent)
		status = output_error(
			output, STATUS_FAILED,
			"no frame came back: run `xdp-server --action echo` at DEST, on "
			"the same port, and see that any router has a route back to --src. If the "
			"server has --action reflect, see whether it says that it sent its answers");
	if (settings->traffic.sender.latency)
		check_echoes(sender, settings, status, summary);
	if (!output->json)
		sender_print_summary(output, sender, settings);
	status = gates_conclude(summary, status, output);
	record_line(settings, output, "summary", summary);
	return status;
}

static int send_frames(struct fastpkt_sender *sender, const struct settings *settings,
		       const struct output *output)
{
	struct port_facts facts = sender_facts_of(sender);
	struct sending sending = { sender, NULL };
	const struct run run = { &sending, start, wait_for, stop, take_sample };
	struct progress progress = {
		.output = output,
		.verb = "sent",
		.queues = facts.port.queues,
		.speed_bps = facts.nic.speed_bps,
		.count = settings->traffic.sender.count,
		.duration_ns = settings->traffic.sender.duration_ns,
		.history = record_intervals(settings),
	};
	int status;

	report_ready(output, sender, settings);
	if (settings->check) {
		report_check(output, sender);
		return STATUS_DONE;
	}
	status = run_to_end(&run, &progress);
	json_decref(sending.extra);
	return conclude(sender, settings, status, output);
}

static int open_and_send(const struct settings *settings, const struct output *output)
{
	struct fastpkt_sender *sender;
	struct fastpkt_error error;
	int status;

	if (fastpkt_sender_open(&settings->traffic.sender, &sender, &error))
		return report_failure(output, settings, &error);
	status = send_frames(sender, settings, output);
	fastpkt_sender_close(sender);
	return status;
}

static int do_job(const struct settings *settings, const struct output *output)
{
	json_t *summary = NULL;
	int status;

	if (settings->traffic.write_path)
		return write_frames(&settings->traffic, output);
	if (has_both_ends(settings))
		return test_both_ends(settings, output);
	if (settings->compare)
		return compare_methods(settings, output);
	if (!settings->search)
		return open_and_send(settings, output);
	status = search_throughput(settings, output, &summary);
	json_object_set_new(settings->record, "summary", summary);
	return status;
}

/* A run that failed still gets its report, if it came as far as a summary. */
static int do_job_and_report(const struct settings *settings, const struct output *output)
{
	struct report_file *file = NULL;
	int status = settings->report_path ? report_file_open(&file, settings->report_path, output)
					   : KEEP_GOING;

	if (status == KEEP_GOING)
		status = do_job(settings, output);
	if (file && json_object_get(settings->record, "summary")) {
		if (status == STATUS_FAILED)
			json_object_set_new(settings->record, "error",
					    json_text(output_last_error()));
		json_object_set_new(settings->record, "interrupted",
				    json_boolean(signals_interrupted()));
		status = report_file_write(file, settings->record, output) ?: status;
	}
	report_file_close(file);
	return status;
}

int main(int argc, char **argv)
{
	struct settings settings;
	struct output output;
	int status = settings_read(&settings, argc, argv, &output);
	bool runs = status == KEEP_GOING;

	if (runs)
		status = do_job_and_report(&settings, &output);
	/* This is for a failure before the run, whose message may be waiting for its reader. */
	if (status == STATUS_FAILED)
		signals_expect_end(settings.traffic.sender.duration_ns);
	if (runs)
		status = output_finish(&output, status);
	json_decref(settings.record);
	traffic_close(&settings.traffic);
	fastpkt_rss_close(settings.rss);
	return status;
}
