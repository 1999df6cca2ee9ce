/* SPDX-License-Identifier: MIT */
#include "advise/findings.h"
#include "receive/sink.h"
#include "xsk/socket.h"

/* Less than this may be no more than the time it took to empty a ring. */
#define SHORTEST_TIMED_NS NS_PER_MS

/* A thread that reads a frame later than this after its arrival was held up. */
#define HELD_UP_NS NS_PER_MS

/* A rate that may be wrong by more than this share is unknown. */
#define RATE_TOLERANCE 0.05

static const struct fastpkt_port_stats *at_open(const struct fastpkt_sink *sink, unsigned int index)
{
	return index == FASTPKT_ALL_QUEUES ? &sink->at_open : &sink->queues_at_open[index];
}

static struct fastpkt_port_stats port_stats(struct fastpkt_sink *sink, unsigned int index)
{
	return fastpkt_port_stats_since(sink->port, index, at_open(sink, index));
}

int fastpkt_sink_port_stats(struct fastpkt_sink *sink, unsigned int index,
			    struct fastpkt_port_stats *given)
{
	struct queue_span span = port_span(sink->port, index);
	struct fastpkt_port_stats stats;

	if (span.first == span.end)
		return -EINVAL;
	stats = port_stats(sink, index);
	return fastpkt_sized_write(given, &stats, sizeof(stats));
}

struct fastpkt_port_stats fastpkt_sink_count_output(const struct fastpkt_sink *sink)
{
	const struct fastpkt_port_stats *before = &sink->output_at_open;
	struct fastpkt_port_stats stats = { 0 };

	for (uint32_t i = 0; i < sink->output->info.queues; i++)
		fastpkt_socket_add_tx_stats(sink->output->queues[i], &stats);
	stats.tx_offered -= before->tx_offered;
	stats.tx_sent -= before->tx_sent;
	stats.tx_drop_kernel -= before->tx_drop_kernel;
	stats.tx_drop_invalid -= before->tx_drop_invalid;
	return stats;
}

/* Where the thread was held up, the XDP program's times of arrival replace the thread's own. */
static struct receive_counters read_counters(const struct receive_loop *loop, uint64_t start_ns)
{
	const struct receive_counters *live = &loop->counters;
	struct receive_counters counters = { .frames = counter_read(&live->frames) };
	uint64_t first_ns, last_ns;

	counters.bytes = counter_read(&live->bytes);
	counters.surplus = counter_read(&live->surplus);
	counters.first_ns = counter_read(&live->first_ns);
	counters.last_ns = counter_read(&live->last_ns);
	counters.first_burst = counter_read(&live->first_burst);
	if (!loop->arrivals)
		return counters;
	first_ns = __atomic_load_n(&loop->arrivals->first_ns, __ATOMIC_RELAXED);
	last_ns = __atomic_load_n(&loop->arrivals->last_ns, __ATOMIC_RELAXED);
	/* The rate is that of the run, so frames that waited for its start are left out of it. */
	if (first_ns >= start_ns && first_ns + HELD_UP_NS < counters.first_ns) {
		counters.first_ns = first_ns;
		counters.first_burst = 1;
	}
	if (last_ns && last_ns + LONGEST_JIFFY_NS < counters.last_ns)
		counters.last_ns = last_ns;
	return counters;
}

struct receive_counters fastpkt_sink_count_frames(struct fastpkt_sink *sink, unsigned int index)
{
	struct queue_span span = port_span(sink->port, index);
	uint64_t start_ns = counter_read(&sink->run.start_ns);
	struct receive_counters sum = { 0 };

	if (!sink->loop_count) {
		struct steer_counters counted = fastpkt_port_program_counters(sink->port, index);

		return (struct receive_counters){ counted.frames -
							  at_open(sink, index)->rx_received,
						  counted.bytes - at_open(sink, index)->rx_bytes,
						  0,
						  counted.first_ns,
						  counted.last_ns,
						  1 };
	}
	for (unsigned int i = span.first; i < span.end; i++) {
		struct receive_counters counters = read_counters(sink->loops[i], start_ns);

		sum.surplus += counters.surplus;
		if (!counters.frames)
			continue;
		/* Of what a further queue had at its first look, only the newest frame has a known
		 * time. */
		sum.first_burst += counters.first_burst - (sum.frames > 0);
		sum.first_ns =
			sum.frames ? MIN(sum.first_ns, counters.first_ns) : counters.first_ns;
		sum.last_ns = MAX(sum.last_ns, counters.last_ns);
		sum.frames += counters.frames;
		sum.bytes += counters.bytes;
	}
	return sum;
}

static double rate_of(uint64_t frames, uint64_t first_burst, uint64_t span_ns)
{
	return span_ns < SHORTEST_TIMED_NS
		       ? 0
		       : (double)subtract_or_zero(frames, first_burst) * NS_PER_S / (double)span_ns;
}

/* What is known of the end of a run whose last frames had to wait for their threads. */
struct late_end {
	uint64_t doubt_ns;	  /* the longest such wait, or 0 */
	uint64_t last_arrival_ns; /* of any frame, surplus too; 0 if unknown */
	double pps_before;	  /* of the frames that did not wait */
};

static struct late_end find_late_end(const struct fastpkt_sink *sink, struct queue_span span)
{
	uint64_t start_ns = counter_read(&sink->run.start_ns);
	struct late_end end = { 0 };

	for (unsigned int i = span.first; sink->loop_count && i < span.end; i++) {
		const struct receive_loop *loop = sink->loops[i];
		struct receive_counters timed = read_counters(loop, start_ns);

		if (timed.frames && timed.frames <= counter_read(&loop->hold_up.backlog_end)) {
			end.doubt_ns = MAX(end.doubt_ns, counter_read(&loop->hold_up.span_ns));
			timed.frames = counter_read(&loop->hold_up.frames_before);
			timed.last_ns = counter_read(&loop->hold_up.last_ns_before);
		}
		end.pps_before += rate_of(timed.frames, timed.first_burst,
					  subtract_or_zero(timed.last_ns, timed.first_ns));
		if (loop->arrivals)
			end.last_arrival_ns =
				MAX(end.last_arrival_ns,
				    __atomic_load_n(&loop->arrivals->last_ns, __ATOMIC_RELAXED));
	}
	return end;
}

/*
 * If the last counted frame had to wait, only the XDP program knows when it came, and only if no
 * surplus followed. But a stream whose rate with the surplus is what it was before the wait is
 * steady, and so the counted frames had that rate too. In any other case the rate is unknown.
 */
static void add_rate(const struct fastpkt_sink *sink, struct queue_span span,
		     const struct receive_counters *counters, struct fastpkt_sink_stats *stats)
{
	struct late_end end = find_late_end(sink, span);
	double pps;

	stats->active_ns = subtract_or_zero(counters->last_ns, counters->first_ns);
	stats->pps = rate_of(counters->frames, counters->first_burst, stats->active_ns);
	if ((double)end.doubt_ns <= RATE_TOLERANCE * (double)stats->active_ns ||
	    (end.last_arrival_ns && !counters->surplus))
		return;
	pps = rate_of(counters->frames + counters->surplus, counters->first_burst,
		      subtract_or_zero(end.last_arrival_ns, counters->first_ns));
	stats->active_ns = 0;
	stats->pps = 0;
	if (pps == 0 || MIN(pps, end.pps_before) < (1 - RATE_TOLERANCE) * MAX(pps, end.pps_before))
		return;
	stats->pps = pps;
	stats->active_ns =
		(uint64_t)((double)subtract_or_zero(counters->frames, counters->first_burst) *
			   NS_PER_S / pps);
}

static void gather_evidence(struct fastpkt_sink *sink, struct verdict_evidence *evidence)
{
	*evidence = (struct verdict_evidence){
		.loss_tracker = sink->loss_tracker,
		.verifier_count = sink->loop_count,
		.expected_count = sink->options.expected_stream_count,
		.expected = sink->expected,
		.expect = sink->options.expect,
		.ended = flag_is_raised(&sink->run.done),
	};
	evidence->cut_short = evidence->ended && sink->cut_short;
	for (uint32_t i = 0; i < sink->loop_count; i++)
		evidence->verifiers[i] = sink->loops[i]->verifier;
}

static void add_verdict(struct fastpkt_sink *sink, struct fastpkt_sink_stats *stats)
{
	struct verdict_evidence evidence;
	struct fastpkt_port_stats port;

	gather_evidence(sink, &evidence);
	port = port_stats(sink, FASTPKT_ALL_QUEUES);
	fastpkt_verdict_of_run(&evidence, &port, stats);
}

int fastpkt_sink_stream_stats(struct fastpkt_sink *sink, unsigned int index,
			      struct fastpkt_sink_stream_stats *given)
{
	struct fastpkt_sink_stream_stats stats;
	struct verdict_evidence evidence;

	if (!sink->loss_tracker || index >= FASTPKT_MAX_STREAMS)
		return -EINVAL;
	gather_evidence(sink, &evidence);
	if (!fastpkt_verdict_of_stream(&evidence, index, &stats))
		return -ENOENT;
	return fastpkt_sized_write(given, &stats, sizeof(stats));
}

static void add_relayed(struct fastpkt_sink *sink, struct fastpkt_sink_stats *stats)
{
	bool ended = counter_read(&sink->end_ns);
	struct fastpkt_port_stats output = fastpkt_sink_count_output(sink);

	stats->sent_confirmed = true;
	stats->sent = output.tx_sent;
	stats->pending = ended ? 0 : output.tx_pending;
	stats->drop_tx_ring = ended ? output.tx_pending : 0;
	stats->drop_kernel = output.tx_drop_kernel;
	stats->drop_mtu = output.tx_drop_invalid;
	for (uint32_t i = 0; i < sink->loop_count; i++) {
		const struct relay_counters *counters = &sink->loops[i]->relay.counters;

		stats->drop_tx_ring += counter_read(&counters->backlog);
		stats->drop_mtu += counter_read(&counters->too_long);
		stats->drop_not_udp += counter_read(&counters->unanswered[ECHO_NOT_UDP]);
		stats->drop_not_unicast += counter_read(&counters->unanswered[ECHO_NOT_UNICAST]);
		stats->drop_expired += counter_read(&counters->unanswered[ECHO_EXPIRED]);
	}
}

int fastpkt_sink_stats(struct fastpkt_sink *sink, unsigned int index,
		       struct fastpkt_sink_stats *given)
{
	uint64_t start_ns = counter_read(&sink->run.start_ns), end_ns = counter_read(&sink->end_ns);
	struct queue_span span = port_span(sink->port, index);
	struct fastpkt_sink_stats stats = { .cpu = -1 };
	struct receive_counters counters;

	if (span.first == span.end)
		return -EINVAL;
	/* First, so that received covers all that has become of the frames. */
	if (index == FASTPKT_ALL_QUEUES && sink->output)
		add_relayed(sink, &stats);
	if (index == FASTPKT_ALL_QUEUES && sink->reflector)
		fastpkt_reflector_add_stats(sink->reflector, end_ns, &stats);
	counters = fastpkt_sink_count_frames(sink, index);
	stats.received = counters.frames;
	stats.bytes = counters.bytes;
	stats.surplus = counters.surplus;
	add_rate(sink, span, &counters, &stats);
	if (start_ns)
		stats.elapsed_ns = (end_ns ? end_ns : clock_now()) - start_ns;
	if (index != FASTPKT_ALL_QUEUES && sink->loop_count)
		stats.cpu = (int32_t)sink->placement.queues[index % sink->thread_count].cpu.number;
	if (index == FASTPKT_ALL_QUEUES && sink->loss_tracker)
		add_verdict(sink, &stats);
	return fastpkt_sized_write(given, &stats, sizeof(stats));
}

unsigned int fastpkt_sink_findings(struct fastpkt_sink *sink,
				   struct fastpkt_finding findings[FASTPKT_MAX_FINDINGS])
{
	struct fastpkt_sink_stats stats = { .struct_size = sizeof(stats) };
	struct fastpkt_port_stats port = port_stats(sink, FASTPKT_ALL_QUEUES);
	const struct fastpkt_link_stats link = { .pause_frames = port.pause_frames,
						 .link_gaps = port.link_gaps };
	struct run_facts facts;

	fastpkt_sink_stats(sink, FASTPKT_ALL_QUEUES, &stats);
	fastpkt_facts_gather(&facts, &sink->port->link->nic, &link, &sink->placement);
	fastpkt_facts_add_port(&facts, sink->port, &port, true);
	facts.ran = stats.elapsed_ns;
	facts.frames = stats.received;
	facts.pps = stats.pps;
	facts.too_long += stats.drop_mtu;
	facts.output_mtu = sink->output ? sink->output->link->nic.info.mtu : 0;
	facts.failed_reflections = sink->reflector ? stats.drop_kernel : 0;
	facts.reflects_on_veth = sink->reflector && port_reflects_natively_on_veth(sink->port);
	facts.corrupt = stats.corrupt;
	facts.reordered = stats.reordered;
	facts.merge = sink->merge;
	if (stats.received)
		facts.frame_size = (double)stats.bytes / (double)stats.received;
	for (unsigned int i = 0; i < facts.port.queues; i++) {
		uint64_t frames = fastpkt_sink_count_frames(sink, i).frames;

		facts.busiest_queue_frames = MAX(facts.busiest_queue_frames, frames);
	}
	for (uint32_t i = 0; counter_read(&sink->end_ns) && i < sink->loop_count; i++)
		fastpkt_backlog_add_evidence(&sink->backlogs[i], sink->loops[i]->queue,
					     &facts.rings);
	return fastpkt_findings_of(&facts, findings);
}
