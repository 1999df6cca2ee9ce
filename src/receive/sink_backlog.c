/* SPDX-License-Identifier: MIT */
#include "receive/sink_backlog.h"
#include "base/clock.h"
#include "xsk/socket.h"

#include <linux/bpf.h>

/* A thread takes less than this for one burst. After a longer gap it was idle, or stalled anew. */
#define LONGEST_BURST_NS (500 * NS_PER_US)

/* A receiver is too slow if it lost this share while it was reading, for this long. */
#define OVERLOAD_SHARE 0.01
#define OVERLOAD_NS (250 * NS_PER_MS)

static struct backlog_mark mark_now(const struct fastpkt_queue *queue)
{
	struct fastpkt_port_stats stats = { 0 };

	fastpkt_socket_add_rx_stats(queue, &stats);
	return (struct backlog_mark){ clock_now(), stats.rx_received,
				      stats.rx_drop_rx_ring + stats.rx_drop_fill_ring };
}

static void end_backlog(struct backlog_watch *watch, uint32_t ring_size)
{
	const struct ring_overload overload = { watch->latest.ns - watch->beginning.ns,
						watch->latest.read - watch->beginning.read,
						watch->latest.dropped - watch->beginning.dropped };

	watch->most_dropped =
		MAX(watch->most_dropped, watch->latest.dropped - watch->dropped_before);
	watch->dropped_before = watch->latest.dropped;
	if (overload.ns >= OVERLOAD_NS && overload.read > ring_size &&
	    (double)overload.dropped > OVERLOAD_SHARE * (double)overload.read &&
	    overload.read + overload.dropped > watch->worst.read + watch->worst.dropped)
		watch->worst = overload;
	watch->is_behind = watch->ring_was_emptied = false;
}

/* One burst empties a small ring however slow the thread is, so the next burst has the last word.
 */
static NEVER_INLINE void follow_backlog(struct backlog_watch *watch,
					const struct fastpkt_queue *queue, uint32_t found)
{
	uint32_t ring_size = queue->layout.rx_ring_size;

	if (watch->ring_was_emptied &&
	    (found < ring_size || clock_now() - watch->latest.ns > LONGEST_BURST_NS))
		end_backlog(watch, ring_size);
	if (!watch->is_behind && found < ring_size / 2)
		return;
	if (!watch->is_behind)
		watch->beginning = mark_now(queue);
	watch->is_behind = true;
	watch->ring_was_emptied = !queue_rx_waiting(queue);
	if (watch->ring_was_emptied)
		watch->latest = mark_now(queue);
}

/* The cached indices tell how full the ring was, and share no cache line with the kernel. */
static void observe(void *context, const struct fastpkt_queue *queue,
		    const struct fastpkt_frame *frames, unsigned int count)
{
	struct backlog_watch *watch = context;
	uint32_t found = queue->rx.cached_prod - queue->rx.cached_cons + count;

	if (unlikely(watch->is_behind || found >= queue->layout.rx_ring_size / 2))
		follow_backlog(watch, queue, found);
	if (watch->next.observe)
		watch->next.observe(watch->next.context, queue, frames, count);
}

void fastpkt_backlog_watch(struct backlog_watch *watch, struct receive_loop *loop, uint64_t dropped)
{
	*watch = (struct backlog_watch){
		.next = loop->observer,
		.at_start = { .read = loop->queue->counters.rx_frames, .dropped = dropped },
		.dropped_before = dropped,
	};
	loop->observer = (struct burst_observer){ observe, watch };
}

/* A jumbo frame takes several entries of the ring. */
static uint64_t entries_per_frame(const struct fastpkt_queue *queue)
{
	uint64_t mean_len = queue->counters.rx_len / MAX(queue->counters.rx_frames, 1);
	uint32_t room = queue->layout.chunk_size - XDP_PACKET_HEADROOM;

	return queue->layout.segmented ? MAX(howmany(mean_len, room), 1) : 1;
}

void fastpkt_backlog_add_evidence(const struct backlog_watch *watch,
				  const struct fastpkt_queue *queue, struct ring_evidence *evidence)
{
	uint32_t ring_size = queue->layout.rx_ring_size;
	struct backlog_mark end = mark_now(queue);
	struct backlog_watch ended = *watch;
	uint64_t offered = end.read - watch->at_start.read + end.dropped - watch->at_start.dropped;

	if (ended.is_behind && !ended.ring_was_emptied)
		ended.latest = end;
	if (ended.is_behind)
		end_backlog(&ended, ring_size);
	ended.most_dropped = MAX(ended.most_dropped, end.dropped - ended.dropped_before);
	if (ended.most_dropped)
		evidence->longest_backlog =
			MAX(evidence->longest_backlog,
			    ring_size + ended.most_dropped * entries_per_frame(queue));
	/* An overload that was the lesser part of the run is a burst, which a ring can hold. */
	if (2 * (ended.worst.read + ended.worst.dropped) > offered &&
	    ended.worst.dropped > evidence->overload.dropped)
		evidence->overload = ended.worst;
}
