/* SPDX-License-Identifier: MIT */
/* Findings about frames that were dropped, never came, or came on one queue alone. */
#include "advise/finding_report.h"
#include "base/clock.h"

#include <inttypes.h>

/* Few virtual devices have counters of their own. */
static void suggest_counters(struct report *report)
{
	if (is_virtual(report->facts))
		advise_command(report, "ip -s -s link show %s", report->name);
	else
		advise_command(report, "ethtool -S %s", report->device);
}

/* A device also counts the frames that came while its link was down. */
static const char *nic_drops_hint(const struct run_facts *facts)
{
	if (facts->link_gaps)
		return ", possibly while the link was down";
	if (!is_virtual(facts) || facts->sending)
		return "";
	return ": they may be too large for its MTU, or of a VLAN or protocol that this host lacks";
}

#define RING_DROPS "the threads fell behind, and %" PRIu64 " frames found no room"

static void explain_overload(struct report *report)
{
	const struct ring_overload *overload = &report->facts->rings.overload;
	double seconds = (double)overload->ns / NS_PER_S;

	add_finding(report, "ring_drops",
		    RING_DROPS ". No ring size would do: for %.1f s a thread read %.0f frames/s "
			       "while %.0f came. Spread the frames over more queues, or send fewer",
		    report->facts->ring_drops, seconds, (double)overload->read / seconds,
		    (double)(overload->read + overload->dropped) / seconds);
}

/* A larger ring also takes longer to empty, so the advice has a quarter to spare. */
static void explain_ring_drops(struct report *report)
{
	const struct run_facts *facts = report->facts;
	uint64_t backlog = facts->rings.longest_backlog;
	uint64_t needed = MAX(backlog + backlog / 4, FASTPKT_MIN_RING_SIZE);
	uint32_t enough = power_of_two_from((uint32_t)MIN(needed, FASTPKT_MAX_RX_RING_SIZE));

	if (facts->rings.overload.ns) {
		explain_overload(report);
	} else if (!backlog) {
		add_finding(report, "ring_drops", RING_DROPS, facts->ring_drops);
	} else if (backlog > FASTPKT_MAX_RX_RING_SIZE) {
		add_finding(report, "ring_drops",
			    RING_DROPS ". No ring size would do: the longest backlog on one queue "
				       "was %" PRIu64 " frames, and the largest ring holds %d. Use "
				       "more queues, or CPUs that nothing else uses",
			    facts->ring_drops, backlog, FASTPKT_MAX_RX_RING_SIZE);
	} else {
		add_finding(report, "ring_drops",
			    RING_DROPS ". The longest backlog on one queue was %" PRIu64
				       " frames, so a ring of %u would have been enough",
			    facts->ring_drops, backlog, enough);
		advise_number(report, FASTPKT_SETTING_RX_RING_SIZE, enough);
	}
}

static void check_drops(struct report *report)
{
	const struct run_facts *facts = report->facts;

	if (facts->nic_drops) {
		add_finding(report, "nic_drops", "%s dropped %" PRIu64 " frame(s) itself%s",
			    report->name, facts->nic_drops, nic_drops_hint(facts));
		if (!facts->sending && facts->driver.rx_ring < facts->driver.max_rx_ring)
			advise_command(report, "ethtool -G %s rx %u", report->name,
				       facts->driver.max_rx_ring);
		else
			suggest_counters(report);
	}
	if (facts->nic_errors) {
		add_finding(report, "nic_errors",
			    "%" PRIu64
			    " frame(s) reached %s damaged, or of a wrong length: check %sboth MTUs",
			    facts->nic_errors, report->name,
			    fastpkt_nic_has_cable(&facts->nic) ? "the cable and " : "");
		suggest_counters(report);
	}
	if (device_refused_many(facts) && !facts->link_gaps) {
		add_finding(report, "tx_drops", "%s refused %" PRIu64 " frame(s): %s", report->name,
			    facts->ring_drops,
			    is_virtual(facts)
				    ? "the other end is full or down, or its MTU is too small"
				    : "its queue was full, or it had no carrier");
		advise_command(report, "ip -s -s link show %s", report->name);
	}
	if (facts->ring_drops && !facts->sending)
		explain_ring_drops(report);
	if (facts->link_gaps) {
		add_finding(report, "link_gaps", "the link went down %" PRIu64 " time(s)",
			    facts->link_gaps);
		advise_command(report, "dmesg | grep %s", report->name);
	}
}

static void check_arrivals(struct report *report)
{
	const struct run_facts *facts = report->facts;
	double busiest = (double)facts->busiest_queue_frames / (double)MAX(facts->frames, 1);

	if (!facts->frames && !facts->ring_drops && (facts->nic_drops || facts->nic_errors)) {
		add_finding(
			report, "no_frames",
			"no frame came, but %s dropped some. If those were not the sender's, check its "
			"UDP port and MAC address",
			report->name);
	} else if (!facts->frames && !facts->ring_drops) {
		add_finding(report, "no_frames",
			    "no frame came: check the sender's UDP port and MAC address%s",
			    is_virtual(facts)
				    ? ""
				    : ". The NIC may be filtering a VLAN tag, or a multicast "
				      "group that this host has not joined");
		if (!is_virtual(facts))
			advise_command(report, "ethtool -K %s rx-vlan-filter off", report->device);
	}
	if (!one_queue_took_all(facts))
		return;
	add_finding(
		report, "one_queue", "one of %u queues took %.0f%% of the frames: %s",
		facts->port.queues, 100 * busiest,
		is_virtual(facts)
			? "here frames arrive on the queue that they were sent on, so send on more queues. "
			  "If the sender already does, a router or a bridge chooses the queue by the flow, "
			  "so send more flows"
			: "vary the source addresses; varying ports helps only if the NIC hashes them (`ethtool -n`)");
	if (is_virtual(facts))
		advise_number(report, FASTPKT_SETTING_PEER_QUEUES, facts->port.queues);
	else
		advise_setting(report, FASTPKT_SETTING_PEER_SOURCES, "");
}

static void check_firewall(struct report *report)
{
	if (!report->facts->firewall_dropped)
		return;
	add_finding(
		report, "firewall_drops",
		"this host's firewall dropped frames on their way out. They count as dropped by "
		"the kernel, and the frames after them were sent one to a system call");
	advise_command(report, "nft list ruleset");
}

static void check_reflections(struct report *report)
{
	const struct run_facts *facts = report->facts;

	if (!facts->failed_reflections)
		return;
	add_finding(report, "reflect_drops", "%s did not send %" PRIu64 " answer(s): %s",
		    report->name, facts->failed_reflections,
		    facts->reflects_on_veth ? VETH_REFLECTION_RULE
			    ". If it had one, it was full, or its MTU is too small"
					    : "its TX ring was full, or it had no carrier");
	if (facts->reflects_on_veth)
		advise_setting(report, FASTPKT_SETTING_PEER_PROGRAM, "");
	else
		suggest_counters(report);
}

static void check_lengths(struct report *report)
{
	const struct run_facts *facts = report->facts;

	if (facts->gets_gso_whole && facts->corrupt && !facts->too_long)
		add_finding(report, "gso_packets",
			    "%" PRIu64
			    " frame(s) failed verification. They may be GSO or GRO packets, "
			    "which generic XDP on %s gets unsplit, and whose frames then count as "
			    "lost. " GSO_REMEDY,
			    facts->corrupt, report->name);
	if (!facts->too_long || !facts->gets_gso_whole)
		return;
	add_finding(report, "gso_packets",
		    "%" PRIu64
		    " frame(s) were too long. %s GSO or GRO packets, which generic XDP on "
		    "%s gets unsplit. " GSO_REMEDY,
		    facts->too_long,
		    facts->output_mtu && facts->output_mtu < facts->nic.mtu
			    ? "Either the output's smaller MTU is the cause, or they are"
			    : "Most likely they are",
		    report->name);
}

static void check_order(struct report *report)
{
	const struct run_facts *facts = report->facts;
	const struct queue_merge *merge = &facts->merge;

	if (facts->reordered && merge->lower_queues)
		add_finding(
			report, "merged_queues",
			"%s merges the %u receive queues of %s into %u, which reorders frames of "
			"different flows, so the path may not be at fault. Receive on %s itself, "
			"or send one flow: one source address and port, from one queue",
			report->name, merge->lower_queues, merge->lower_name, facts->nic.rx_queues,
			merge->lower_name);
	else if (facts->reordered && merge->parent_is_hidden)
		add_finding(
			report, "merged_queues",
			"the parent of %s is in another namespace. If it has more than %u receive "
			"queue(s), merging them reorders frames of different flows. Receive on the "
			"parent itself, or send one flow: one source address and port, from one queue",
			report->name, facts->nic.rx_queues);
}

void fastpkt_findings_add_losses(struct report *report)
{
	check_drops(report);
	check_firewall(report);
	check_reflections(report);
	check_lengths(report);
	check_order(report);
	if (report->facts->ran && !report->facts->sending)
		check_arrivals(report);
}
