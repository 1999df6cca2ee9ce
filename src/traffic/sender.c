/* SPDX-License-Identifier: MIT */
/* Running a sender, watching over it, and its figures. */
#include "traffic/sender.h"
#include "traffic/findings.h"
#include "xsk/socket.h"

#include <inttypes.h>

#define WATCH_NS (100 * NS_PER_MS)
#define STALL_S 5
#define LINK_DOWN_S 30

static const char *interface(const struct fastpkt_sender *sender)
{
	return sender->port->nic.info.name;
}

static struct fastpkt_port_stats count_frames(const struct fastpkt_sender *sender,
					      unsigned int index)
{
	struct queue_span span = port_span(sender->port, index);
	struct fastpkt_port_stats stats = { 0 };

	for (unsigned int i = span.first; i < span.end; i++)
		fastpkt_socket_add_stats(sender->port->queues[i], &stats);
	return stats;
}

static void work(void *owner, unsigned int index)
{
	struct fastpkt_sender *sender = owner;
	struct crew *crew = &sender->crew;
	int result = fastpkt_send_loop_run(sender->loops[index], crew->start_ns, &crew->halt);
	struct fastpkt_error failure;

	if (!result)
		return;
	if (result == -ENXIO)
		fastpkt_port_explain_removal(sender->port, &failure);
	else
		fastpkt_error_set(&failure, result,
				  "the driver of %s refused to send on queue %u: %s. Try copy mode",
				  interface(sender), sender->port->info.first_queue + index,
				  fastpkt_strerror(result));
	fastpkt_crew_fail(crew, &failure);
}

/* When a queue last completed a frame, had none to complete, or had no link to do it on. */
struct progress {
	uint64_t completed;
	uint64_t at_ns;
};

static int check_queues(const struct fastpkt_sender *sender, struct progress *queues, bool linked,
			struct fastpkt_error *error)
{
	uint64_t now = clock_now();

	for (unsigned int i = 0; i < sender->port->info.queues; i++) {
		struct fastpkt_port_stats stats = count_frames(sender, i);
		uint64_t completed = stats.tx_offered - stats.tx_pending;

		if (!linked || !stats.tx_pending || completed != queues[i].completed ||
		    !queues[i].at_ns)
			queues[i] = (struct progress){ completed, now };
		if (now - queues[i].at_ns > STALL_S * NS_PER_S)
			return FAIL(
				error, -ETIMEDOUT,
				"queue %u of %s has stalled: none of %" PRIu64
				" frames left in %d s. "
				"Look for pause frames (`ethtool -a %s`) and driver errors (`dmesg`)",
				sender->port->info.first_queue + i, interface(sender),
				stats.tx_pending, STALL_S, interface(sender));
	}
	return 0;
}

static void oversee(void *owner)
{
	struct fastpkt_sender *sender = owner;
	struct progress queues[FASTPKT_MAX_QUEUES] = { 0 };
	uint64_t linked_ns = clock_now();
	struct fastpkt_error failure;
	struct link_state link;

	while (!flag_wait(&sender->crew.stop, clock_now() + WATCH_NS)) {
		int result = fastpkt_port_link(sender->port, &link, &failure);

		if (link.carrier)
			linked_ns = clock_now();
		if (!result && clock_now() - linked_ns > LINK_DOWN_S * NS_PER_S)
			result = FAIL(
				&failure, -ENETDOWN,
				"the link of %s has been down for %d s: check the cable and both ends",
				interface(sender), LINK_DOWN_S);
		if (!result)
			result = check_queues(sender, queues, link.carrier, &failure);
		if (result)
			fastpkt_crew_fail(&sender->crew, &failure);
	}
}

static void conclude(void *owner)
{
	struct fastpkt_sender *sender = owner;
	struct fastpkt_port_stats stats = count_frames(sender, FASTPKT_ALL_QUEUES);
	struct fastpkt_error failure;

	if (stats.tx_sent || !stats.tx_offered)
		return;
	fastpkt_error_set(&failure, -EIO,
			  "%s took none of the %" PRIu64
			  " frames: check that the other end is up, and "
			  "that its MTU admits a frame size of %u",
			  interface(sender), stats.tx_offered, sender->frame_size);
	fastpkt_crew_fail(&sender->crew, &failure);
}

const struct crew_tasks fastpkt_sender_tasks = { "fastpkt-tx", work, oversee, conclude };

int fastpkt_sender_start(struct fastpkt_sender *sender, struct fastpkt_error *error)
{
	return fastpkt_crew_start(&sender->crew, sender->port->info.queues, error);
}

int fastpkt_sender_wait(struct fastpkt_sender *sender, int timeout_ms, struct fastpkt_error *error)
{
	return fastpkt_crew_wait(&sender->crew, timeout_ms, error);
}

void fastpkt_sender_stop(struct fastpkt_sender *sender)
{
	flag_raise(&sender->crew.stop);
}

static uint64_t elapsed_ns(const struct fastpkt_sender *sender, struct queue_span span)
{
	uint64_t start = counter_read(&sender->crew.start_ns), end = start;

	for (unsigned int i = span.first; start && i < span.end; i++) {
		uint64_t ended = counter_read(&sender->loops[i]->end_ns);

		end = MAX(end, ended ? ended : clock_now());
	}
	return end - start;
}

int fastpkt_sender_stats(struct fastpkt_sender *sender, unsigned int index,
			 struct fastpkt_sender_stats *given)
{
	bool ended = flag_is_raised(&sender->crew.done), all = index == FASTPKT_ALL_QUEUES;
	struct queue_span span = port_span(sender->port, index);
	struct fastpkt_port_stats frames = count_frames(sender, index);
	struct fastpkt_sender_stats stats = {
		.offered = frames.tx_offered,
		.sent = frames.tx_sent,
		.drop_kernel = frames.tx_drop_kernel,
		.drop_tx_ring = ended ? frames.tx_pending : 0,
		.elapsed_ns = elapsed_ns(sender, span),
		.target_pps = sender->target_pps / (all ? 1 : sender->port->info.queues),
		.frame_size = sender->frame_size,
		.cpu = all || span.first == span.end
			       ? -1
			       : (int32_t)sender->crew.placement.queues[index].cpu.number,
	};

	if (span.first == span.end)
		return -EINVAL;
	stats.dropped = stats.drop_kernel + stats.drop_tx_ring;
	return fastpkt_sized_write(given, &stats, sizeof(stats));
}

unsigned int fastpkt_sender_findings(struct fastpkt_sender *sender,
				     struct fastpkt_finding findings[FASTPKT_MAX_FINDINGS])
{
	struct fastpkt_sender_stats stats = { .struct_size = sizeof(stats) };
	struct run_facts facts;

	fastpkt_sender_stats(sender, FASTPKT_ALL_QUEUES, &stats);
	fastpkt_facts_gather(&facts, sender->port, &sender->crew.placement);
	facts.frame_size = stats.frame_size;
	facts.target_pps = stats.target_pps;
	facts.ran = stats.elapsed_ns;
	facts.frames = stats.sent;
	if (facts.ran)
		facts.pps = (double)stats.sent * NS_PER_S / (double)stats.elapsed_ns;
	return fastpkt_findings_of(&facts, findings);
}

int fastpkt_sender_route(const struct fastpkt_sender *sender, struct fastpkt_route *route)
{
	return fastpkt_sized_write(route, &sender->route, sizeof(sender->route));
}

struct fastpkt_port *fastpkt_sender_port(struct fastpkt_sender *sender)
{
	return sender->port;
}
