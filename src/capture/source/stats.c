/* SPDX-License-Identifier: MIT */
/* The counters of a capture, and of each of its interfaces. */
#include "capture/source/source.h"

static void add_counters(struct fastpkt_capture_stats *stats, struct fastpkt_capture *capture)
{
	struct source_counts counts = capture->source->count(capture);
	bool source_counts_nic = capture->source->counts_nic_drops;
	uint64_t arrived = MAX(counts.arrived, capture->captured);
	uint64_t drop_nic = source_counts_nic ? counts.drop_nic : capture->nic_drops.total;

	stats->received += arrived + counts.drop_ring + counts.drop_oversize;
	stats->captured += capture->captured;
	stats->bytes += capture->bytes;
	stats->unread += arrived - capture->captured;
	stats->drop_ring += counts.drop_ring;
	stats->drop_oversize += counts.drop_oversize;
	stats->drop_nic += drop_nic;
	stats->drop_nic_uncertain += MIN(drop_nic, capture->nic_drops.uncertain);
	stats->drop_nic_incomplete |=
		(capture->nic_drops.incomplete && !source_counts_nic) || capture->link_is_unread;
	stats->link_gaps += capture->nic.carrier_losses - capture->nic_at_open.carrier_losses;
}

static int give_sum(const struct fastpkt_capture *capture, struct fastpkt_capture *const *parts,
		    uint32_t count, struct fastpkt_capture_stats *given)
{
	struct fastpkt_capture_stats stats = { 0 };

	for (uint32_t i = 0; i < count; i++)
		add_counters(&stats, parts[i]);
	if (capture->start_ns)
		stats.elapsed_ns = (capture->end_ns ?: clock_now()) - capture->start_ns;
	return fastpkt_sized_write(given, &stats, sizeof(stats));
}

int fastpkt_capture_stats(struct fastpkt_capture *capture, struct fastpkt_capture_stats *stats)
{
	return capture->member_count
		       ? give_sum(capture, capture->members, capture->member_count, stats)
		       : give_sum(capture, &capture, 1, stats);
}

int fastpkt_capture_interface(struct fastpkt_capture *capture, uint32_t number,
			      struct fastpkt_capture_info *info,
			      struct fastpkt_capture_stats *stats)
{
	struct fastpkt_capture *part;
	int result;

	if (number >= capture->info.interface_count)
		return -ENOENT;
	part = capture->member_count ? capture->members[number] : capture;
	result = info ? fastpkt_sized_write(info, &part->info, sizeof(part->info)) : 0;
	return result || !stats ? result : give_sum(capture, &part, 1, stats);
}
