/* SPDX-License-Identifier: MIT */
/* Running a sender, and watching over it. */
#include "send/sender.h"
#include "send/device_counts.h"
#include "send/method/packet_gso.h"

#include <inttypes.h>

#define WATCH_NS (100 * NS_PER_MS)
#define STALL_S 5
#define LINK_DOWN_S 30

static const char *interface(const struct fastpkt_sender *sender)
{
	return sender->link->nic.info.name;
}

static uint32_t queue_id(const struct fastpkt_sender *sender, uint32_t index)
{
	return sender->port ? sender->port->info.first_queue + index : index;
}

static void report_failure(struct fastpkt_sender *sender, unsigned int index, int result)
{
	const struct source_reader *reader = sender->loops[index]->reader;
	struct fastpkt_error failure;

	if (reader && reader->failure.code)
		failure = reader->failure;
	else if (result == -ENXIO)
		fastpkt_link_monitor_explain_removal(sender->link, &failure);
	else if (result == -EIO && sender->plan.options.method == FASTPKT_METHOD_UDP_GSO)
		fastpkt_error_set(
			&failure, result,
			"the kernel refuses UDP GSO on %s. Older kernels need checksum "
			"offload for it, and a route without IPsec: run `ethtool -K %s tx "
			"on`, or use udp-connected",
			interface(sender), interface(sender));
	else if (result == -EINVAL && plan_groups_flows(&sender->plan))
		fastpkt_packet_gso_explain_refusal(&failure);
	else if (sender->plan.options.method != FASTPKT_METHOD_AF_XDP)
		fastpkt_error_set(
			&failure, result,
			"sending on %s by %s failed: %s. Check the route and the firewall",
			interface(sender), fastpkt_method_name(sender->plan.options.method),
			fastpkt_strerror(result));
	else
		fastpkt_error_set(&failure, result,
				  "the driver of %s refused to send on queue %u: %s. Try copy mode",
				  interface(sender), queue_id(sender, index),
				  fastpkt_strerror(result));
	run_fail(&sender->run, &failure);
}

static void work(void *owner, unsigned int index)
{
	struct fastpkt_sender *sender = owner;
	struct send_loop *loop = sender->loops[index];
	uint64_t cpu_before_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
	int result = fastpkt_send_loop_run(loop, sender->run.start_ns, &sender->run.workers.stop);

	loop->backend->cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;

	if (result)
		report_failure(sender, index, result);
	if (loop->probe)
		fastpkt_probe_finish(loop->probe, sender_count(sender, index).sent,
				     &sender->run.workers.stop);
}

/* When a queue last completed a frame, had none to complete, or had no link to do it on. */
struct queue_activity {
	uint64_t completed;
	uint64_t at_ns;
};

static int check_queues(const struct fastpkt_sender *sender, struct queue_activity *queues,
			bool linked, struct fastpkt_error *error)
{
	uint64_t now = clock_now();

	for (unsigned int i = 0; i < sender->loop_count; i++) {
		struct tx_counts counts = sender_count(sender, i);
		uint64_t pending = counts_pending(counts);
		uint64_t completed = counts.sent + counts.dropped +
				     queue_early_progress(sender->loops[i]->backend->queue);

		if (!linked || !pending || completed != queues[i].completed || !queues[i].at_ns)
			queues[i] = (struct queue_activity){ completed, now };
		if (now - queues[i].at_ns > STALL_S * NS_PER_S)
			return FAIL_BECAUSE(
				error, -ETIMEDOUT, FASTPKT_REASON_FRAMES_STUCK,
				"queue %u of %s has stalled: none of %" PRIu64
				" frames left in %d s. "
				"Look for pause frames (`ethtool -a %s`), a stopped qdisc (`tc -s qdisc`) "
				"and driver errors (`dmesg`)",
				queue_id(sender, i), interface(sender), pending, STALL_S,
				interface(sender));
	}
	return 0;
}

static void supervise(void *owner)
{
	struct fastpkt_sender *sender = owner;
	struct queue_activity queues[FASTPKT_MAX_QUEUES] = { 0 };
	uint64_t linked_ns = clock_now();
	struct fastpkt_error failure;
	struct link_state link;

	while (!flag_wait(&sender->run.supervisor.stop, clock_now() + WATCH_NS)) {
		int result = fastpkt_link_monitor_check(sender->link, &link, &failure);

		if (link.carrier)
			linked_ns = clock_now();
		if (!result && clock_now() - linked_ns > LINK_DOWN_S * NS_PER_S)
			result =
				FAIL(&failure, -ENETDOWN,
				     "the link of %s has been down for %d s: %s", interface(sender),
				     LINK_DOWN_S, fastpkt_nic_carrier_advice(&sender->link->nic));
		if (!result)
			result = check_queues(sender, queues, link.carrier, &failure);
		if (result)
			run_fail(&sender->run, &failure);
	}
}

static void conclude(void *owner)
{
	struct fastpkt_sender *sender = owner;
	struct fastpkt_error failure;
	struct tx_counts counts;

	if (sender->plan.options.method != FASTPKT_METHOD_AF_XDP)
		fastpkt_device_reconcile(sender);
	fastpkt_sender_settle_streams(sender);
	counts = sender_count(sender, FASTPKT_ALL_QUEUES);

	if (sender->trips)
		fastpkt_trips_conclude(sender->trips);
	if (counts.sent || !counts.offered)
		return;
	if (fastpkt_sender_met_firewall(sender))
		fastpkt_error_set(&failure, -EPERM,
				  "this host's firewall let none of the %" PRIu64
				  " frames out: look for the rule with `nft list ruleset`",
				  counts.offered);
	else
		fastpkt_error_set(&failure, -EIO,
				  "%s took none of the %" PRIu64
				  " frames: check that the other end is up, and "
				  "that its MTU admits a frame size of %u",
				  interface(sender), counts.offered, sender->plan.frame_size);
	run_fail(&sender->run, &failure);
}

const struct run_tasks fastpkt_sender_tasks = { "fastpkt-tx", work, supervise, conclude };

void fastpkt_sender_limit_lag(struct fastpkt_sender *sender, double max_lag_ns)
{
	for (uint32_t i = 0; i < sender->sending; i++) {
		sender->loops[i]->pacer.max_lag_ns = max_lag_ns;
		if (sender->schedulers[i])
			sender->schedulers[i]->max_lag_ns = max_lag_ns;
	}
}

int fastpkt_sender_start(struct fastpkt_sender *sender, struct fastpkt_error *error)
{
	return fastpkt_placement_start(&sender->placement, &sender->run, sender->loop_count, error);
}

int fastpkt_sender_wait(struct fastpkt_sender *sender, int timeout_ms, struct fastpkt_error *error)
{
	return fastpkt_run_wait(&sender->run, timeout_ms, error);
}

void fastpkt_sender_stop(struct fastpkt_sender *sender)
{
	run_stop(&sender->run);
}
