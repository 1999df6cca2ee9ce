/* SPDX-License-Identifier: MIT */
/* When to offer packet-gso, and what kept a run with GSO from its speed or from an exact count. */
#include "send/gso_findings.h"
#include "advise/finding_report.h"
#include "advise/plain_name.h"
#include "nic/xps.h"
#include "send/device_counts.h"
#include "send/method/packet_gso.h"

#include <inttypes.h>

#define CPUS_PER_MASK_WORD 32

static bool has_finding(const struct report *report, const char *id)
{
	for (unsigned int i = 0; i < report->count; i++)
		if (!strcmp(report->findings[i].id, id))
			return true;
	return false;
}

/* A port that also receives, and the far end of a test, have only AF_XDP. */
static bool would_gain(const struct fastpkt_sender *sender)
{
	struct plan changed = sender->plan;

	changed.options.method = FASTPKT_METHOD_PACKET_GSO;
	return sender->port->options.role == FASTPKT_ROLE_SEND && !changed.terms.sends_answers &&
	       !fastpkt_plan_check_method(&changed, NULL) &&
	       fastpkt_plan_gains_by_gso(&changed, sender->sending) &&
	       !fastpkt_packet_gso_probe(NULL);
}

static void offer_packet_gso(const struct fastpkt_sender *sender, struct report *report)
{
	if (report->facts->copy_was_asked ||
	    !(has_finding(report, "copy_mode") || has_finding(report, "generic_xdp")) ||
	    !would_gain(sender))
		return;
	add_finding(report, "faster_method",
		    "packet-gso usually sends this traffic faster than copy mode. It hands over up "
		    "to 64 frames in one call, and the frames of one call share a flow. "
		    "Unlike af-xdp, it passes through the qdisc");
	advise_setting(report, FASTPKT_SETTING_METHOD,
		       fastpkt_method_name(FASTPKT_METHOD_PACKET_GSO));
}

/* Returns NULL if the traffic allows large calls. */
static const char *cause_of_small_calls(const struct fastpkt_sender *sender)
{
	const struct plan *plan = &sender->plan;

	if (sender->loops[0]->batch / plan->stream_count < GSO_FRAMES_THAT_GAIN)
		return "a batch has only a few frames of each stream. Use a larger batch";
	for (uint32_t i = 0; i < plan->stream_count; i++) {
		const struct planned_stream *stream = &plan->streams[i];
		struct flow_grouping grouping =
			fastpkt_plan_grouping(plan, stream, 0, sender->sending);

		if (stream->mean_size != stream->frame_size)
			return "only frames of one size share a call. Send each size as a stream of "
			       "its own, or use af-xdp";
		if (stream->is_padded)
			return "a frame that needs padding goes by itself. Use a longer payload, or "
			       "af-xdp";
		if (grouping.most_frames >= GSO_FRAMES_THAT_GAIN &&
		    fastpkt_first_group_size(grouping, stream->flows) < GSO_FRAMES_THAT_GAIN)
			return "the frames of one call share a flow, and each flow has only a few "
			       "frames. Use fewer flows, or send more frames";
	}
	return NULL;
}

static void check_call_size(const struct fastpkt_sender *sender, struct report *report)
{
	uint64_t calls = fastpkt_sender_gso_calls(sender);
	const char *cause = cause_of_small_calls(sender);
	/* One of these two is there whenever the causes of slowness are of interest. */
	bool was_slow = has_finding(report, "slow_method") || has_finding(report, "no_wire");

	if (was_slow && cause && (!calls || report->facts->frames < calls * GSO_FRAMES_THAT_GAIN))
		add_finding(report, "small_gso_calls", "packet-gso gains little here, because %s",
			    cause);
}

/* Gives each thread's CPU a queue of its own, if the command for that is short and safe. */
static void advise_xps(const struct fastpkt_sender *sender, struct report *report)
{
	const struct fastpkt_nic_info *nic = &report->facts->nic;
	char masks[sizeof(report->findings->command) / 2] = "";
	size_t len = 0;

	for (uint32_t i = 0; i < sender->sending && len < sizeof(masks); i++) {
		uint32_t cpu = sender->placement.queues[i].cpu.number;

		len += (size_t)snprintf(masks + len, sizeof(masks) - len, " %x",
					1U << cpu % CPUS_PER_MASK_WORD);
		for (uint32_t words = cpu / CPUS_PER_MASK_WORD; words && len < sizeof(masks);
		     words--)
			len += (size_t)snprintf(masks + len, sizeof(masks) - len, ",00000000");
	}
	if (len < sizeof(masks) && sender->sending <= nic->tx_queues && name_is_plain(nic->name))
		advise_command(report,
			       "set --%s; for q in /sys/class/net/%s/queues/tx-*; do "
			       "echo ${1:-0} > $q/xps_cpus; shift $(($# > 0)); done",
			       masks, nic->name);
}

/* A thread numbers its frames in one sequence, whose order only one TX queue can keep. */
static void check_tx_queues(const struct fastpkt_sender *sender, struct report *report)
{
	const struct fastpkt_nic_info *nic = &report->facts->nic;
	const struct plan *plan = &sender->plan;
	bool has_several_flows = false, is_spread = false;

	for (uint32_t i = 0; i < plan->stream_count; i++)
		has_several_flows |= plan->streams[i].flows > 1;
	if (!has_several_flows || !plan->streams->build.stamp_format || !nic->physical ||
	    nic->tx_queues == 1)
		return;
	for (uint32_t i = 0; !is_spread && i < sender->sending; i++) {
		int queues = fastpkt_xps_queues_of(nic, sender->placement.queues[i].cpu.number);

		is_spread = queues == 0 || queues > 1;
	}
	if (!is_spread)
		return;
	add_finding(
		report, "shared_tx_queues",
		"the kernel spreads a thread's flows over several TX queues. When the link is "
		"full, one call can overtake another, and the receiver counts reordered frames. "
		"To prevent that, give each thread's CPU one TX queue with XPS");
	advise_xps(sender, report);
}

/* Whoever comes from af-xdp, which bypasses the qdisc, may not know that there is a shaper. */
static void check_qdisc(const struct fastpkt_sender *sender, struct report *report)
{
	struct tx_counts counts = sender_count(sender, FASTPKT_ALL_QUEUES);

	if (report->facts->link_gaps ||
	    (double)counts.dropped <= (1 - REACHED) * (double)counts.offered)
		return;
	add_finding(
		report, "tx_drops",
		"%" PRIu64 " frame(s) did not leave %s. packet-gso passes through the qdisc, where "
		"a shaper such as tbf drops what exceeds its rate. If the qdisc dropped nothing, "
		"the device or its other end was full",
		counts.dropped, report->name);
	advise_command(report, "tc -s qdisc show dev %s", report->name);
}

unsigned int fastpkt_gso_findings_add(const struct fastpkt_sender *sender,
				      const struct run_facts *facts,
				      struct fastpkt_finding *findings, unsigned int count)
{
	struct report report = { .facts = facts,
				 .name = name_is_plain(facts->nic.name) ? facts->nic.name
									: "INTERFACE",
				 .findings = findings,
				 .count = count };

	if (sender->port) {
		offer_packet_gso(sender, &report);
	} else if (plan_groups_flows(&sender->plan)) {
		check_call_size(sender, &report);
		check_tx_queues(sender, &report);
		check_qdisc(sender, &report);
	}
	if (__atomic_load_n(&sender->sent_is_estimate, __ATOMIC_RELAXED))
		add_finding(
			&report, "sent_estimated",
			"frames were lost on this host, and the device may count a GSO packet as "
			"one, so the numbers of sent and dropped frames are estimated from its "
			"bytes. For exact numbers, turn its tx-udp-segmentation off with ethtool -K");
	return report.count;
}
