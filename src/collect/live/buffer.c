/* SPDX-License-Identifier: MIT */
#include "collect/live/buffer.h"
#include "base/clock.h"

static void add_entry(struct live_buffer *buffer, const uint8_t *end, struct buffer_entry entry)
{
	entry.end = buffer->size = (size_t)(end - buffer->bytes);
	buffer->entries[buffer->entry_count++] = entry;
}

void fastpkt_live_buffer_begin(struct live_buffer *buffer)
{
	pthread_mutex_lock(&buffer->state->lock);
	buffer->state->has_reader = true;
	pthread_mutex_unlock(&buffer->state->lock);
	buffer->position_ns = 0;
	add_entry(buffer, fastpkt_live_store_header(&buffer->section, buffer->bytes),
		  (struct buffer_entry){ 0 });
}

/* The interface's next packet carries this miss, and those that this packet was to carry. */
static void miss(struct live_buffer *buffer, struct live_interface *interface,
		 uint64_t missed_before, enum miss_cause cause)
{
	live_count_waiting(&buffer->state->hosts, interface->host, -1);
	fastpkt_live_count_missed(&buffer->state->hosts, interface, cause, 1);
	interface->missed_at_head =
		saturating_sum(interface->missed_at_head, saturating_sum(missed_before, 1));
}

static void add_packet(struct live_buffer *buffer, const struct live_record *record,
		       bool is_out_of_order)
{
	struct live_interface *interface = record->interface;
	uint64_t missed = saturating_sum(interface->missed_at_head, record->missed_before);

	interface->missed_at_head = 0;
	add_entry(buffer,
		  fastpkt_live_store_packet(&buffer->section, buffer->bytes + buffer->size, record,
					    missed),
		  (struct buffer_entry){ .interface = interface,
					 .missed_before = missed,
					 .is_out_of_order = is_out_of_order });
}

static void add_statistics(struct live_buffer *buffer, uint64_t now_ns)
{
	while (buffer->for_statistics && buffer->size < SHARE_BYTES) {
		struct live_interface *interface = buffer->for_statistics;

		buffer->for_statistics = interface->next_for_statistics;
		interface->needs_statistics = false;
		add_entry(buffer,
			  fastpkt_live_store_statistics(&buffer->section,
							buffer->bytes + buffer->size, interface,
							now_ns),
			  (struct buffer_entry){ 0 });
	}
}

static void add_sorted(struct live_buffer *buffer, uint64_t now_ns)
{
	struct live_state *state = buffer->state;
	size_t limit = buffer->size + SHARE_BYTES;
	const struct live_record *record;

	while ((record = fastpkt_live_queue_sorted(&state->queue))) {
		bool is_out_of_order = record->time_ns < buffer->position_ns;

		if (buffer->size >= limit ||
		    (!buffer->ignores_delay && live_sorted_due_ns(state) > now_ns))
			return;
		if (is_out_of_order && state->options.strict_order)
			miss(buffer, record->interface, record->missed_before, MISS_ORDER);
		else
			add_packet(buffer, record, is_out_of_order);
		buffer->position_ns = MAX(buffer->position_ns, record->time_ns);
		fastpkt_live_queue_remove_sorted(&state->queue);
	}
	/* If the clock was set back, the order begins anew from there. */
	if (buffer->ignores_delay)
		buffer->position_ns = 0;
	buffer->ignores_delay = false;
}

static void add_unsorted(struct live_buffer *buffer)
{
	struct live_queue *queue = &buffer->state->queue;
	size_t limit = buffer->size + SHARE_BYTES;
	const struct live_record *record;

	while (buffer->size < limit && (record = fastpkt_live_queue_unsorted(queue))) {
		add_packet(buffer, record, true);
		fastpkt_live_queue_remove_unsorted(queue);
	}
	fastpkt_live_queue_pass_turn(queue);
}

void fastpkt_live_buffer_fill(struct live_buffer *buffer)
{
	uint64_t now_ns = clock_read(CLOCK_REALTIME);

	pthread_mutex_lock(&buffer->state->lock);
	add_statistics(buffer, now_ns);
	add_sorted(buffer, now_ns);
	add_unsorted(buffer);
	pthread_mutex_unlock(&buffer->state->lock);
}

static void want_all_statistics(struct live_hosts *hosts)
{
	for (struct live_host *host = hosts->first; host; host = host->next)
		for (struct live_interface *one = host->interfaces; one; one = one->next)
			if (one->counts.written || live_counts_missed(&one->counts))
				fastpkt_live_hosts_want_statistics(hosts, one);
}

void fastpkt_live_buffer_want_statistics(struct live_buffer *buffer, bool of_all)
{
	struct live_hosts *hosts = &buffer->state->hosts;
	struct live_interface **end = &buffer->for_statistics;

	pthread_mutex_lock(&buffer->state->lock);
	if (of_all)
		want_all_statistics(hosts);
	while (*end)
		end = &(*end)->next_for_statistics;
	*end = hosts->for_statistics;
	hosts->for_statistics = NULL;
	pthread_mutex_unlock(&buffer->state->lock);
}

size_t fastpkt_live_buffer_settle(struct live_buffer *buffer, enum miss_cause cause)
{
	struct live_hosts *hosts = &buffer->state->hosts;
	size_t incomplete = buffer->sent;

	pthread_mutex_lock(&buffer->state->lock);
	for (size_t i = 0; i < buffer->entry_count; i++) {
		const struct buffer_entry *entry = &buffer->entries[i];
		bool was_sent = entry->end <= buffer->sent;

		if (was_sent)
			incomplete = buffer->sent - entry->end;
		if (entry->interface && was_sent) {
			live_count_waiting(hosts, entry->interface->host, -1);
			fastpkt_live_count_written(hosts, entry->interface, entry->is_out_of_order);
		} else if (entry->interface) {
			miss(buffer, entry->interface, entry->missed_before, cause);
		}
	}
	pthread_mutex_unlock(&buffer->state->lock);
	buffer->size = buffer->sent = buffer->entry_count = 0;
	return incomplete;
}

/* Returns whether there was a packet. */
static bool discard_packet(struct live_buffer *buffer, enum miss_cause cause)
{
	struct live_queue *queue = &buffer->state->queue;
	const struct live_record *sorted = fastpkt_live_queue_sorted(queue);
	const struct live_record *record = sorted ?: fastpkt_live_queue_unsorted(queue);

	if (!record)
		return false;
	miss(buffer, record->interface, record->missed_before, cause);
	if (sorted)
		fastpkt_live_queue_remove_sorted(queue);
	else
		fastpkt_live_queue_remove_unsorted(queue);
	return true;
}

/* The queue may hold millions of packets, and the collector's threads need the lock meanwhile. */
void fastpkt_live_buffer_discard_queue(struct live_buffer *buffer, enum miss_cause cause)
{
	for (bool has_more = true; has_more;) {
		pthread_mutex_lock(&buffer->state->lock);
		buffer->state->has_reader = false;
		for (size_t i = 0; has_more && i < BUFFER_ENTRIES; i++)
			has_more = discard_packet(buffer, cause);
		pthread_mutex_unlock(&buffer->state->lock);
	}
}
