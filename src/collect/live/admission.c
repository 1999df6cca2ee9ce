/* SPDX-License-Identifier: MIT */
#include "collect/live/admission.h"
#include "base/clock.h"

#include <sys/eventfd.h>

#define CHUNK_PACKETS 256U

/* The packets that are to make one chunk. */
struct selection {
	struct selected {
		const struct fastpkt_packet *packet;
		struct live_interface *interface;
		uint64_t missed_before;
	} list[CHUNK_PACKETS];
	unsigned int count;
	size_t size;
	bool is_in_time;
};

static void leave_out(struct live_state *state, struct live_interface *interface,
		      enum miss_cause cause, uint64_t packets)
{
	fastpkt_live_count_missed(&state->hosts, interface, cause, packets);
	interface->missed_at_tail = saturating_sum(interface->missed_at_tail, packets);
}

static bool has_wanted_link_type(const struct live_state *state,
				 const struct live_interface *interface,
				 const struct fastpkt_packet *packet)
{
	return packet->link_type ==
	       (state->options.all_link_types ? interface->link_type : state->options.link_type);
}

static void select_packet(struct live_state *state, struct selection *selection,
			  struct live_interface *interface, const struct fastpkt_packet *packet,
			  uint64_t now_ns)
{
	uint64_t distance_ns = MAX(packet->time_ns, now_ns) - MIN(packet->time_ns, now_ns);
	bool is_in_time = distance_ns <= state->options.delay_ns;

	if (!has_wanted_link_type(state, interface, packet)) {
		interface->host->other_link_type = packet->link_type;
		leave_out(state, interface, MISS_LINK_TYPE, 1);
	} else if (!state->has_reader) {
		leave_out(state, interface, MISS_NO_READER, 1);
	} else if (!is_in_time && state->options.strict_order) {
		leave_out(state, interface, MISS_ORDER, 1);
	} else {
		selection->list[selection->count++] =
			(struct selected){ packet, interface, interface->missed_at_tail };
		interface->missed_at_tail = 0;
		selection->size += live_record_size(packet->caplen);
		selection->is_in_time &= is_in_time;
	}
}

/* A sender's packets are nearly in order already. Equal timestamps keep their order. */
static void sort_by_time(struct selection *selection)
{
	struct selected *list = selection->list;

	for (unsigned int i = 1; i < selection->count; i++) {
		struct selected moved = list[i];
		unsigned int at = i;

		for (; at && list[at - 1].packet->time_ns > moved.packet->time_ns; at--)
			list[at] = list[at - 1];
		list[at] = moved;
	}
}

static void copy_packets(struct chunk *chunk, const struct selection *selection)
{
	size_t offset = 0;

	for (unsigned int i = 0; i < selection->count; i++) {
		const struct fastpkt_packet *packet = selection->list[i].packet;
		struct live_record *record = chunk_record(chunk, offset);

		record->interface = selection->list[i].interface;
		record->time_ns = packet->time_ns;
		record->missed_before = selection->list[i].missed_before;
		record->caplen = packet->caplen;
		record->len = packet->len;
		record->queue = packet->queue;
		record->direction = packet->direction;
		memcpy(record->data, packet->data, packet->caplen);
		offset += live_record_size(packet->caplen);
	}
}

static void enqueue(struct live_state *state, struct live_host *host, struct selection *selection)
{
	struct chunk *chunk = fastpkt_live_queue_allocate(&state->queue, host, selection->size);
	bool is_sorted = selection->is_in_time && !host->first_unsorted;

	if (!chunk) {
		for (unsigned int i = 0; i < selection->count; i++) {
			struct live_interface *interface = selection->list[i].interface;

			interface->missed_at_tail = saturating_sum(
				interface->missed_at_tail, selection->list[i].missed_before);
			leave_out(state, interface, MISS_OVERFLOW, 1);
		}
		return;
	}
	if (is_sorted)
		sort_by_time(selection);
	copy_packets(chunk, selection);
	fastpkt_live_queue_add(&state->queue, chunk, is_sorted);
	live_count_waiting(&state->hosts, host, selection->count);
}

static void admit_chunk(struct live_state *state, struct live_host *host,
			const struct fastpkt_batch_info *batch,
			const struct fastpkt_packet *packets, unsigned int count)
{
	uint64_t now_ns = clock_read(CLOCK_REALTIME);
	struct live_interface *interface = NULL;
	struct selection selection;

	selection.count = 0;
	selection.size = 0;
	selection.is_in_time = true;
	for (const struct fastpkt_packet *packet = packets; packet < packets + count; packet++) {
		if (!interface || packet->interface != packet[-1].interface ||
		    packet->link_type != packet[-1].link_type)
			interface = fastpkt_live_host_interface(host, batch, packet);
		select_packet(state, &selection, interface, packet, now_ns);
	}
	if (selection.count)
		enqueue(state, host, &selection);
}

static void admit(struct live_state *state, struct live_host *host,
		  const struct fastpkt_batch_info *batch, uint64_t number,
		  const struct fastpkt_packet *packets, unsigned int count)
{
	uint64_t unseen = fastpkt_live_host_advance(host, batch->run, number, count);

	/* Nothing tells which interface those packets were from. */
	if (unseen < number)
		leave_out(state, fastpkt_live_host_interface(host, batch, packets), MISS_UPSTREAM,
			  number - unseen);
	for (uint64_t at = subtract_or_zero(unseen, number); at < count; at += CHUNK_PACKETS)
		admit_chunk(state, host, batch, packets + at,
			    (unsigned int)MIN(count - at, CHUNK_PACKETS));
}

void fastpkt_live_admit(void *context, const struct fastpkt_batch_info *batch, uint64_t number,
			const struct fastpkt_packet *packets, unsigned int count)
{
	struct live_state *state = context;
	struct live_host *host;
	bool wakes;

	pthread_mutex_lock(&state->lock);
	host = fastpkt_live_hosts_find(&state->hosts, batch->id)
		       ?: fastpkt_live_hosts_add(&state->hosts, batch->id,
						 state->options.link_type);
	if (host)
		admit(state, host, batch, number, packets, count);
	else
		state->hosts.counts.missed[MISS_OVERFLOW] += count;
	wakes = live_due_ns(state) < state->asleep_until_ns;
	if (wakes)
		state->asleep_until_ns = 0;
	pthread_mutex_unlock(&state->lock);
	if (wakes)
		eventfd_write(state->wake_fd, 1);
}
