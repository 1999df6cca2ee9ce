/* SPDX-License-Identifier: MIT */
/* A sender's figures. */
#include "send/device_counts.h"

static uint64_t elapsed_ns(const struct fastpkt_sender *sender, struct queue_span span)
{
	uint64_t start = counter_read(&sender->run.start_ns), end = start;

	for (unsigned int i = span.first; start && i < span.end; i++) {
		uint64_t ended = counter_read(&sender->loops[i]->end_ns);

		end = MAX(end, ended ? ended : clock_now());
	}
	return end - start;
}

/* Exact but for the frames that are pending, which are taken to be of the mean size. */
static uint64_t sent_bytes(const struct fastpkt_sender *sender, struct queue_span span,
			   struct tx_counts counts)
{
	uint64_t len = 0, pending = counts_pending(counts);

	if (!sender->loops[0]->sizes_vary || !counts.sent)
		return counts.sent * sender->plan.frame_size;
	for (unsigned int i = span.first; i < span.end; i++)
		len += counter_read(&sender->loops[i]->offered_len);
	len = subtract_or_zero(len, counts.dropped_len);
	return len - len / (counts.sent + pending) * pending + counts.sent * FASTPKT_FCS_SIZE;
}

static uint64_t count_ports(const struct fastpkt_sender *sender)
{
	const struct send_loop *loop = sender->loops[0];

	return (loop->builder ?: loop->scheduler->stocks->builder)->flows.port_count;
}

/* A flow has several frames in a row, so a run that is ended by its time may not reach them all. */
static uint64_t count_flows_reached(const struct fastpkt_sender *sender)
{
	const struct plan *plan = &sender->plan;
	uint64_t flows = 0;

	for (uint32_t i = 0; i < sender->sending; i++)
		flows = saturating_sum(
			flows,
			fastpkt_flows_reached(
				fastpkt_plan_grouping(plan, plan->streams, i, sender->sending),
				plan->streams->flows, sender_count(sender, i).offered));
	return flows;
}

static uint64_t count_flows(const struct fastpkt_sender *sender, bool ended)
{
	const struct plan *plan = &sender->plan;
	uint64_t flows = 0;

	for (uint32_t i = 0; i < plan_stream_count(plan); i++)
		flows = saturating_sum(
			flows, MIN(plan->streams[i].flows, plan->streams[i].timetable.count));
	/* A UDP socket sends from this host's own address, and by default from a port of its own.
	 */
	if (fastpkt_method_layer(plan->options.method) >= LAYER_UDP)
		flows = count_ports(sender) * (plan->flow.source_ports.first ? 1 : sender->sending);
	if (ended && plan_groups_flows(plan) && plan->stream_count == 1)
		flows = MIN(flows, count_flows_reached(sender));
	return plan->options.count ? MIN(flows, plan->options.count) : flows;
}

int fastpkt_sender_stats(struct fastpkt_sender *sender, unsigned int index,
			 struct fastpkt_sender_stats *given)
{
	bool ended = flag_is_raised(&sender->run.done);
	struct queue_span span = queue_span_of(sender->loop_count, index);
	struct tx_counts counts = sender_count(sender, index);
	const struct plan *plan = &sender->plan;
	struct fastpkt_sender_stats stats = {
		.offered = counts.offered,
		.sent = counts.sent,
		.drop_kernel = counts.dropped,
		.drop_tx_ring = ended ? counts_pending(counts) : 0,
		.elapsed_ns = elapsed_ns(sender, span),
		.target_pps = plan->target_pps,
		.frame_size = plan->source.fill ? 0 : plan->frame_size,
		.cpu = -1,
		.bytes = sent_bytes(sender, span, counts),
		.flows = count_flows(sender, ended),
		.queues = sender->loop_count,
		.method = plan->options.method,
	};

	if (span.first == span.end)
		return -EINVAL;
	if (index != FASTPKT_ALL_QUEUES) {
		stats.target_pps = index < sender->sending ? plan->target_pps / sender->sending : 0;
		stats.cpu = (int32_t)sender->placement.queues[index].cpu.number;
	}
	stats.dropped = stats.drop_kernel + stats.drop_tx_ring;
	stats.mean_frame_size =
		stats.sent ? (double)stats.bytes / (double)stats.sent : plan->mean_frame_size;
	return fastpkt_sized_write(given, &stats, sizeof(stats));
}

int fastpkt_sender_link_stats(struct fastpkt_sender *sender, struct fastpkt_link_stats *given)
{
	struct fastpkt_link_stats stats = fastpkt_link_monitor_read(sender->link);
	const struct fastpkt_port_stats *before = &sender->at_open;

	stats.tx_drop_nic = subtract_or_zero(stats.tx_drop_nic, before->tx_drop_nic);
	stats.pause_frames = subtract_or_zero(stats.pause_frames, before->pause_frames);
	stats.link_gaps -= before->link_gaps;
	stats.link_down_ns -= before->link_down_ns;
	return fastpkt_sized_write(given, &stats, sizeof(stats));
}

int fastpkt_sender_nic(const struct fastpkt_sender *sender, struct fastpkt_nic_info *info)
{
	return fastpkt_link_monitor_nic(sender->link, info);
}

unsigned int fastpkt_sender_nic_counters(struct fastpkt_sender *sender,
					 struct fastpkt_nic_counter *counters, unsigned int room)
{
	return fastpkt_link_monitor_counters(sender->link, counters, room);
}

int fastpkt_sender_route(const struct fastpkt_sender *sender, struct fastpkt_route *route)
{
	return fastpkt_sized_write(route, &sender->plan.route, sizeof(sender->plan.route));
}

struct fastpkt_port *fastpkt_sender_port(struct fastpkt_sender *sender)
{
	return sender->port ?: sender->link_as_port;
}
