/* SPDX-License-Identifier: MIT */
#include "advise/finding_report.h"
#include "advise/plain_name.h"
#include "base/clock.h"

#include <fastpkt/frame.h>
#include <inttypes.h>
#include <linux/if_ether.h>
#include <string.h>

#define SECONDS_TO_JUDGE 0.5 /* a shorter run is too little to judge a rate by */
#define CROWDED 0.1 /* of the time that a thread was ready to run, spent waiting for its CPU */

/* What one queue is reported to carry on common NICs; used until a run has measured it. */
#define ZERO_COPY_TX_PPS 10e6
#define ZERO_COPY_RX_PPS 7e6
#define COPY_PPS 1.5e6

static uint32_t threads_of(const struct run_facts *facts)
{
	return facts->port.mode == FASTPKT_MODE_AUTO && !facts->other_method
		       ? 0
		       : facts->placement->queue_count;
}

static double active_seconds(const struct run_facts *facts)
{
	return facts->ran && facts->pps > 0 ? (double)facts->frames / facts->pps : 0;
}

/* Of the time that the thread was ready to run, the share in which it had no CPU. */
static double waiting_share(const struct run_facts *facts, uint32_t index)
{
	const struct thread_time *time = &facts->placement->queues[index].time;
	double waited_ns = (double)counter_read(&time->waited_ns);

	return waited_ns / MAX(waited_ns + (double)counter_read(&time->ran_ns), 1);
}

/* A short run is mostly its start. The other causes hold a run back however many queues it has. */
static bool rate_shows_capacity(const struct run_facts *facts)
{
	for (uint32_t i = 0; i < threads_of(facts); i++)
		if (waiting_share(facts, i) > CROWDED)
			return false;
	return active_seconds(facts) >= SECONDS_TO_JUDGE && !facts->link_gaps &&
	       !(facts->sending && facts->pause_frames) && !device_refused_many(facts) &&
	       !one_queue_took_all(facts);
}

/*
 * The receiver's drops that more queues would have prevented. Where even the busiest thread was
 * not running for a like share of the time, a burst or a hold-up lost the frames. A virtual
 * device has no ring of its own to overrun.
 */
static uint64_t overload_drops(const struct run_facts *facts)
{
	double lost_share = (double)facts->ring_drops / (double)(facts->frames + facts->ring_drops);
	uint64_t ran_ns = 0;

	for (uint32_t i = 0; i < threads_of(facts); i++)
		ran_ns = MAX(ran_ns, counter_read(&facts->placement->queues[i].time.ran_ns));
	if (ran_ns && facts->ring_drops &&
	    1 - (double)ran_ns / NS_PER_S / active_seconds(facts) > lost_share / 2)
		return 0;
	return facts->ring_drops + (is_virtual(facts) ? 0 : facts->nic_drops);
}

static void check_mode(struct report *report)
{
	const struct run_facts *facts = report->facts;
	bool mtu_is_cause = facts->nic.mtu > ETH_DATA_LEN && !is_virtual(facts) &&
			    strstr(facts->port.fallback, "MTU");

	if (facts->port.xdp_hook == FASTPKT_XDP_GENERIC)
		add_finding(report, "generic_xdp",
			    "XDP runs in the network stack, not in the driver. %.300s",
			    facts->port.fallback);
	else if (facts->port.mode != FASTPKT_MODE_COPY)
		return;
	else if (is_virtual(facts))
		add_finding(
			report, "copy_mode",
			"%s has only copy mode and no wire, so its rate says nothing about a NIC",
			facts->nic.driver);
	else
		add_finding(report, "copy_mode",
			    "copy mode is several times slower than zero-copy: %.300s",
			    facts->copy_was_asked ? "it was asked for" : facts->port.fallback);

	/* Drivers differ in the largest MTU that they take with XDP, but all take the usual one. */
	if (facts->copy_was_asked && !is_virtual(facts))
		advise_setting(report, FASTPKT_SETTING_MODE, "auto");
	else if (mtu_is_cause)
		advise_command(report, "ip link set %s mtu %d", report->name, ETH_DATA_LEN);
}

static void check_method(struct report *report)
{
	if (is_virtual(report->facts)) {
		add_finding(report, "no_wire",
			    "%s has no wire, so its rate says nothing about a NIC",
			    report->facts->nic.driver);
		return;
	}
	add_finding(report, "slow_method",
		    "this method takes each frame through the kernel; another may be faster");
	advise_setting(report, FASTPKT_SETTING_METHOD, "");
}

static bool core_has_thread(const struct run_facts *facts, int core, uint32_t threads)
{
	for (uint32_t i = 0; i < threads; i++)
		if (facts->placement->queues[i].cpu.core == core)
			return true;
	return false;
}

static uint32_t count_cores(const struct run_facts *facts, bool near_only)
{
	return fastpkt_cores_among(facts->allowed_cpus, facts->allowed_cpu_count, near_only);
}

/* A CPU of each near core, for as many threads as there are. */
static void suggest_cpus(struct report *report, uint32_t threads)
{
	const struct run_facts *facts = report->facts;
	char list[SETTING_VALUE_SIZE] = "";
	int len = 0;

	for (uint32_t i = 0; threads && i < facts->allowed_cpu_count; i++) {
		if (!facts->allowed_cpus[i].near ||
		    !fastpkt_cpu_is_first_of_core(facts->allowed_cpus, i) ||
		    (size_t)len + sizeof(",1023") > sizeof(list))
			continue;
		len += sprintf(list + len, "%s%u", len ? "," : "", facts->allowed_cpus[i].number);
		threads--;
	}
	advise_setting(report, FASTPKT_SETTING_CPUS, list);
}

static void suggest_queues(struct report *report, uint32_t queues)
{
	const struct run_facts *facts = report->facts;

	if (facts->sending && (queues <= facts->nic.tx_queues || facts->other_method))
		advise_number(report, FASTPKT_SETTING_QUEUES, queues);
	else if (facts->driver.max_combined_queues)
		advise_command(report, "ethtool -L %s combined %u", report->name, queues);
	else if (facts->driver.max_split_queues)
		advise_command(report, "ethtool -L %s rx %u tx %u", report->name, queues, queues);
}

/* Better CPUs if there are enough, else as many queues as there are cores. */
static void suggest_placement(struct report *report)
{
	uint32_t threads = threads_of(report->facts), cores = count_cores(report->facts, true);

	if (cores >= threads)
		suggest_cpus(report, threads);
	else if (cores)
		suggest_queues(report, cores);
}

static uint32_t queues_needed(const struct report *report)
{
	const struct run_facts *facts = report->facts;
	double wanted = facts->target_pps > 0 ? facts->target_pps : report->line_pps;
	double each = facts->sending ? ZERO_COPY_TX_PPS : ZERO_COPY_RX_PPS;

	if (facts->port.mode == FASTPKT_MODE_COPY)
		each = COPY_PPS;
	if (report->line_pps > 0)
		wanted = MIN(wanted, report->line_pps);
	if (facts->ran)
		each = facts->pps / facts->port.queues;
	/* A receiver has to keep up only with what came. */
	if (facts->ran && !facts->sending && !facts->pause_frames)
		wanted = facts->pps *
			 (1 + (double)overload_drops(facts) / (double)MAX(facts->frames, 1));
	return (uint32_t)MIN(wanted / each + REACHED, FASTPKT_MAX_QUEUES);
}

static void check_queues(struct report *report)
{
	const struct run_facts *facts = report->facts;
	uint32_t most = MAX(fastpkt_nic_most_xdp_queues(&facts->nic, &facts->driver),
			    facts->sending ? facts->nic.tx_queues : facts->nic.rx_queues);
	/* More threads than near cores would only bring the opposite advice. */
	uint32_t cores = count_cores(facts, count_cores(facts, true)), used = facts->port.queues;
	uint32_t needed = !facts->ran || rate_shows_capacity(facts) ? queues_needed(report) : 0;
	uint32_t best = MIN(needed, MIN(most, cores));
	const char *about = needed < FASTPKT_MAX_QUEUES ? "about" : "at least";

	if (needed <= used)
		return;
	if (facts->from_source) {
		add_finding(
			report, "one_thread",
			"frames from a file or a source keep their order, so one thread reads and sends "
			"them all, and more queues would not help");
	} else if (best > used) {
		add_finding(report, "few_queues", "%u queue(s) in use, and %s %u are needed", used,
			    about, needed);
		suggest_queues(report, best);
	} else if (cores < most) {
		add_finding(report, "few_cores",
			    "%s %u queues are needed, and this process has %u core(s) for them",
			    about, needed, cores);
		if (facts->allowed_cpu_count < facts->online_cpu_count)
			advise_command(report, "taskset -c 0-%u COMMAND",
				       facts->online_cpu_count - 1);
	} else {
		add_finding(report, "few_queues",
			    "%s %u queues are needed, and %s has at most %u for XDP", about, needed,
			    report->name, most);
	}
}

/* Threads that share a CPU wait for each other, which shared_core reports. */
static void check_other_work(struct report *report)
{
	const struct run_facts *facts = report->facts;
	bool long_enough = active_seconds(facts) >= SECONDS_TO_JUDGE;
	double worst = 0;
	uint32_t cpu = 0;

	for (uint32_t i = 0; long_enough && i < threads_of(facts); i++) {
		if (queue_shares_cpu(facts->placement, i) || waiting_share(facts, i) <= worst)
			continue;
		worst = waiting_share(facts, i);
		cpu = facts->placement->queues[i].cpu.number;
	}
	if (worst <= CROWDED)
		return;
	add_finding(
		report, "busy_cpu",
		"a thread waited for CPU %u during %.0f%% of the time that it had work: other work "
		"runs there, or a CPU quota holds this process back. Free that CPU, or choose idle "
		"CPUs for the threads",
		cpu, 100 * worst);
	advise_command(report, "ps -eLo psr,pcpu,pid,comm --sort=-pcpu | awk '$1 == %u' | head",
		       cpu);
}

static void check_cores(struct report *report)
{
	const struct run_facts *facts = report->facts;
	uint32_t threads = threads_of(facts), sharing = 0, far = 0;

	for (uint32_t i = 0; i < threads; i++) {
		sharing += core_has_thread(facts, facts->placement->queues[i].cpu.core, i);
		far += !facts->placement->queues[i].cpu.near;
	}
	if (sharing) {
		add_finding(report, "shared_core", "%u threads run on only %u core(s)", threads,
			    threads - sharing);
		suggest_placement(report);
	}
	if (far) {
		add_finding(report, "wrong_numa_node",
			    "%u of %u threads run outside NUMA node %d, where %s is", far, threads,
			    facts->nic.numa_node, report->name);
		suggest_placement(report);
		if (!count_cores(facts, true))
			advise_command(report, "numactl --cpunodebind %d COMMAND",
				       facts->nic.numa_node);
	}
}

static const struct cpu *find_idle_cpu(const struct run_facts *facts)
{
	for (uint32_t i = 0; i < facts->allowed_cpu_count; i++) {
		const struct cpu *cpu = &facts->allowed_cpus[i];
		bool idle = cpu->near && !core_has_thread(facts, cpu->core, threads_of(facts));

		for (uint32_t queue = 0; queue < facts->placement->queue_count; queue++)
			idle &= facts->placement->queues[queue].interrupt_core != cpu->core;
		if (idle)
			return cpu;
	}
	return NULL;
}

static bool interrupt_shares_core(const struct run_facts *facts, uint32_t index)
{
	const struct placed_queue *queues = facts->placement->queues;

	for (uint32_t i = 0; i < index; i++)
		if (queues[i].interrupt.cpu == queues[index].interrupt.cpu)
			return true;
	return core_has_thread(facts, queues[index].interrupt_core, threads_of(facts));
}

static void check_interrupts(struct report *report)
{
	const struct run_facts *facts = report->facts;
	const struct cpu *idle = find_idle_cpu(facts);
	const struct placed_queue *first = NULL;
	uint32_t shared = 0;

	for (uint32_t i = 0; i < facts->placement->queue_count && !facts->busy_poll; i++)
		if (facts->placement->queues[i].interrupt.cpu >= 0 &&
		    interrupt_shares_core(facts, i) && !shared++)
			first = &facts->placement->queues[i];
	if (!first)
		return;
	add_finding(
		report, "shared_interrupt_core",
		"%u queue(s) interrupt a core that a thread or another queue needs; the first is "
		"interrupt %d, on CPU %d. Stop irqbalance before moving any",
		shared, first->interrupt.number, first->interrupt.cpu);
	if (idle)
		advise_command(report, "echo %u > /proc/irq/%d/smp_affinity_list", idle->number,
			       first->interrupt.number);
	else if (threads_of(facts) && !facts->busy_poll_failed)
		advise_setting(report, FASTPKT_SETTING_BUSY_POLL, "");
}

static void check_busy_poll(struct report *report)
{
	if (!report->facts->busy_poll || report->facts->interrupts_deferred)
		return;
	add_finding(
		report, "busy_poll_idle",
		"busy polling gains little until %s defers its interrupts; that setting outlasts the run",
		report->name);
	advise_command(report,
		       "echo 2 > /sys/class/net/%s/napi_defer_hard_irqs; "
		       "echo 200000 > /sys/class/net/%s/gro_flush_timeout",
		       report->name, report->name);
}

static void check_pause(struct report *report)
{
	const struct run_facts *facts = report->facts;

	if (facts->pause_frames)
		add_finding(report, "pause_frames", "%" PRIu64 " pause frames held the sender back",
			    facts->pause_frames);
	else if (!facts->ran && facts->driver.pause)
		add_finding(report, "pause_frames",
			    "pause frames are on, so a slow receiver would hold the sender back");
	else
		return;
	/* These two refuse to change autonegotiation here. */
	advise_command(report, "ethtool -A %s%s rx off tx off", report->device,
		       strcmp(facts->nic.driver, "i40e") != 0 &&
				       strcmp(facts->nic.driver, "ice") != 0
			       ? " autoneg off"
			       : "");
}

static bool is_too_short_to_judge(const struct run_facts *facts)
{
	return (double)facts->frames < SECONDS_TO_JUDGE * facts->pps;
}

/* If one stream has no rate, the run has no target rate, but the other streams still have theirs.
 */
static void judge_paced_streams(struct report *report)
{
	const struct run_facts *facts = report->facts;

	if ((double)facts->paced_frames < REACHED * facts->paced_frames_due &&
	    !is_too_short_to_judge(facts))
		add_finding(report, "rate_missed",
			    "the streams that have a rate reached %.1f%% of what was asked for",
			    100 * (double)facts->paced_frames / facts->paced_frames_due);
}

/* Returns whether the causes of slowness are of interest. */
static bool judge_rate(struct report *report)
{
	const struct run_facts *facts = report->facts;
	bool dropped = facts->ring_drops || facts->nic_drops;

	judge_paced_streams(report);
	if (report->line_pps > 0 && facts->pps >= REACHED * report->line_pps) {
		add_finding(report, "line_rate",
			    "this is line rate: the wire carries no more frames of this size");
		return dropped && !facts->sending;
	}
	if (!facts->sending)
		return dropped || facts->pause_frames;
	if (facts->target_pps == 0)
		return !facts->paced_by_frames;
	if (facts->pps >= REACHED * facts->target_pps || is_too_short_to_judge(facts))
		return false;
	add_finding(report, "rate_missed", "the rate was %.1f%% of what was asked for",
		    100 * facts->pps / facts->target_pps);
	return true;
}

unsigned int fastpkt_findings_of(const struct run_facts *facts,
				 struct fastpkt_finding findings[FASTPKT_MAX_FINDINGS])
{
	const char *name = facts->nic.name;
	struct report report = {
		.facts = facts,
		.name = name_is_plain(name) ? name : "INTERFACE",
		.line_pps = is_virtual(facts) ? 0
					      : fastpkt_line_rate_pps((double)facts->nic.speed_bps,
								      facts->frame_size),
		.findings = findings,
	};

	report.device = facts->has_members ? "MEMBER" : report.name;
	if (facts->nic.speed_bps && REACHED * facts->streams_bps > (double)facts->nic.speed_bps) {
		add_finding(
			&report, "rate_above_link",
			"the rates of the streams add up to %.0f%% of what the link carries, so "
			"the fastest will fall short. Lower them",
			100 * facts->streams_bps / (double)facts->nic.speed_bps);
	} else if (report.line_pps > 0 && REACHED * facts->target_pps > report.line_pps) {
		add_finding(&report, "rate_above_link",
			    "the rate asked for is %.0f%% of what the link carries",
			    100 * facts->target_pps / report.line_pps);
		advise_setting(&report, FASTPKT_SETTING_RATE, "100%");
	}
	if (!facts->ran || judge_rate(&report)) {
		if (facts->other_method) {
			check_method(&report);
			check_cores(&report);
		} else {
			check_mode(&report);
			check_queues(&report);
			check_cores(&report);
			check_interrupts(&report);
		}
		check_other_work(&report);
		check_busy_poll(&report);
		check_pause(&report);
		if (facts->ran && facts->sending && !report.count && !facts->nic_drops &&
		    !facts->link_gaps && !facts->firewall_dropped && !device_refused_many(facts))
			add_finding(&report, "unexplained",
				    "no cause was found for a rate below the link's");
	}
	if (facts->busy_poll_failed)
		add_finding(
			&report, "busy_poll_unavailable",
			"busy polling has nothing to poll on %s, whose sockets get no NAPI id in this "
			"mode and kernel. Run without it",
			report.name);
	if (facts->unsplit) {
		add_finding(
			&report, "gso_unsplit",
			"%s passed the GSO packets on whole, so it counts fewer packets than frames were sent. "
			"A receiver on a generic XDP hook then sees each packet as one frame",
			report.name);
		advise_command(&report, "ethtool -K %s tx-udp-segmentation off", report.name);
	}
	fastpkt_findings_add_losses(&report);
	return report.count;
}

uint32_t fastpkt_finding_setting(const struct fastpkt_finding *finding, const char **value)
{
	uint8_t setting =
		finding->command[0] ? FASTPKT_SETTING_NONE : (uint8_t)finding->command[SETTING_AT];

	*value = setting ? finding->command + SETTING_VALUE_AT : "";
	return setting;
}
