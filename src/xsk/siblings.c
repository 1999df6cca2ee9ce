/* SPDX-License-Identifier: MIT */
/*
 * Queues that share one UMEM. Each owns a part of the buffers, and a buffer returns to its owner
 * through whichever of them it was sent or released, so traffic one way cannot starve the other.
 */
#include "xsk/queue.h"

void fastpkt_siblings_join(struct fastpkt_queue *queue, struct fastpkt_queue *sibling)
{
	queue->area = sibling->area;
	queue->umem = sibling->umem;
	queue->sibling = sibling->sibling;
	sibling->sibling = queue;
}

void fastpkt_siblings_leave(struct fastpkt_queue *queue)
{
	struct fastpkt_queue *before = queue;

	while (before->sibling != queue)
		before = before->sibling;
	before->sibling = queue->sibling;
}

ALWAYS_INLINE bool owns(const struct fastpkt_queue *queue, uint64_t address)
{
	return range_holds(queue->layout.own_rx, address) ||
	       range_holds(queue->layout.own_tx, address);
}

/* Buffers come in runs of one owner, so the recycler stays with the last. */
ALWAYS_INLINE void recycle_to_owner(struct recycler *recycler, uint64_t address)
{
	struct fastpkt_queue *owner = recycler->queue;

	while (unlikely(!owns(owner, address))) {
		owner = owner->sibling;
		if (owner == recycler->queue)
			return;
	}
	if (unlikely(owner != recycler->queue)) {
		recycle_end(recycler);
		*recycler = recycle_begin(owner);
	}
	recycle(recycler, address);
}

void fastpkt_siblings_release(struct fastpkt_queue *queue, const struct fastpkt_frame *frames,
			      unsigned int count)
{
	struct recycler recycler = recycle_begin(queue);

	for (unsigned int i = 0; i < count; i++)
		recycle_to_owner(&recycler, queue_address(queue, frames[i].data));
	recycle_end(&recycler);
}

uint32_t fastpkt_siblings_complete(struct fastpkt_queue *queue, uint32_t index, uint32_t count)
{
	struct recycler recycler = recycle_begin(queue);
	bool segmented = queue->layout.segmented;
	uint32_t frames = 0;

	for (uint32_t i = 0; i < count; i++) {
		uint64_t address = *xsk_ring_cons__comp_addr(&queue->completion, index + i);

		if (segmented && !segment_ends_frame(queue, address))
			continue;
		recycle_to_owner(&recycler, address);
		frames++;
	}
	recycle_end(&recycler);
	return frames;
}
