/* SPDX-License-Identifier: MIT */
/* Gathers the facts that a sender's findings rest on. */
#include "send/device_counts.h"
#include "send/gso_findings.h"

#include <float.h>

static void gather_facts(struct fastpkt_sender *sender, struct run_facts *facts)
{
	struct fastpkt_link_stats link = { .struct_size = sizeof(link) };
	struct fastpkt_port_stats port;

	fastpkt_sender_link_stats(sender, &link);
	fastpkt_facts_gather(facts, &sender->link->nic, &link, &sender->placement);
	if (!sender->port)
		return;
	port = fastpkt_port_stats_since(sender->port, FASTPKT_ALL_QUEUES, &sender->at_open);
	fastpkt_facts_add_port(facts, sender->port, &port, sender->trips);
	facts->ring_drops += port.tx_drop_kernel;
}

/* What streams that come and go, or ramp, should have reached on average. */
static double mean_target_pps(const struct plan *plan, uint64_t elapsed_ns)
{
	double frames = 0, end_ns = 0;

	for (uint32_t i = 0; i < plan->stream_count; i++) {
		const struct timetable *table = &plan->streams[i].timetable;

		frames += MIN(timetable_frames_until(table, (double)elapsed_ns),
			      (double)table->count);
		end_ns = MAX(end_ns, timetable_end_ns(table));
	}
	return MAX(frames, DBL_MIN) * NS_PER_S / MIN(end_ns, (double)elapsed_ns);
}

/* Each stream may be one burst short, because the streams take turns. */
static void add_paced_streams(struct fastpkt_sender *sender, uint64_t elapsed_ns,
			      struct run_facts *facts)
{
	for (uint32_t i = 0; i < sender->plan.stream_count; i++) {
		const struct timetable *table = &sender->plan.streams[i].timetable;
		struct fastpkt_stream_stats stats = { .struct_size = sizeof(stats) };
		double due = timetable_frames_until(table, (double)elapsed_ns) - table->burst;

		if (table->pps == 0)
			continue;
		fastpkt_sender_stream_stats(sender, i, &stats);
		facts->paced_frames += stats.sent;
		facts->paced_frames_due += MIN(MAX(due, 0), (double)table->count);
	}
}

unsigned int fastpkt_sender_findings(struct fastpkt_sender *sender,
				     struct fastpkt_finding findings[FASTPKT_MAX_FINDINGS])
{
	struct fastpkt_sender_stats stats = { .struct_size = sizeof(stats) };
	const struct source_reader *reader = sender->loops[0]->reader;
	struct run_facts facts;

	fastpkt_sender_stats(sender, FASTPKT_ALL_QUEUES, &stats);
	gather_facts(sender, &facts);
	facts.sending = true;
	facts.other_method = sender->plan.options.method != FASTPKT_METHOD_AF_XDP;
	facts.unsplit = fastpkt_device_took_gso_whole(sender);
	facts.firewall_dropped = fastpkt_sender_met_firewall(sender);
	facts.frame_size = MAX(stats.mean_frame_size, FASTPKT_MIN_FRAME_SIZE);
	facts.target_pps = stats.target_pps;
	if (sender->plan.is_scheduled) {
		facts.streams_bps = sender->plan.peak_bps;
		if (stats.target_pps > 0 && stats.elapsed_ns)
			facts.target_pps = mean_target_pps(&sender->plan, stats.elapsed_ns);
		else if (stats.elapsed_ns)
			add_paced_streams(sender, stats.elapsed_ns, &facts);
	}
	facts.from_source = reader;
	facts.paced_by_frames = reader && __atomic_load_n(&reader->has_waited, __ATOMIC_RELAXED);
	facts.ran = stats.elapsed_ns;
	facts.frames = stats.sent;
	if (facts.ran)
		facts.pps = (double)stats.sent * NS_PER_S / (double)stats.elapsed_ns;
	return fastpkt_gso_findings_add(sender, &facts, findings,
					fastpkt_findings_of(&facts, findings));
}
