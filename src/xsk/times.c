/* SPDX-License-Identifier: MIT */
/* The time of each frame's arrival, which the XDP program leaves in front of it. */
#include "steer.h"
#include "xsk/queue.h"

#include <string.h>

/* Chunks and strides are powers of two. */
static uint64_t buffer_index(const struct queue_layout *layout, uint64_t address)
{
	uint64_t rx_bytes = layout_rx_bytes(layout);

	if (address < rx_bytes)
		return address >> __builtin_ctz(layout->chunk_size);
	return layout->rx_buffers + ((address - rx_bytes) >> __builtin_ctz(layout->tx_stride));
}

void fastpkt_times_keep(struct fastpkt_queue *queue, uint64_t arrived_at,
			const struct fastpkt_frame *frame)
{
	struct steer_stamp stamp = { 0 };

	if ((arrived_at & (queue->layout.chunk_size - 1)) >= sizeof(stamp)) {
		uint8_t *metadata = queue->area.base + arrived_at - sizeof(stamp);

		/* Nothing says whether a frame has metadata, so none may stay for the next. */
		memcpy(&stamp, metadata, sizeof(stamp));
		memset(metadata, 0, sizeof(stamp));
	}
	queue->times[buffer_index(&queue->layout, queue_address(queue, frame->data))] =
		stamp.check == steer_stamp_check(stamp.ns, frame->len) ? stamp.ns : 0;
}

uint64_t fastpkt_queue_frame_time(const struct fastpkt_queue *queue,
				  const struct fastpkt_frame *frame)
{
	uint64_t address = queue_address(queue, frame->data);

	if (!queue->layout.timestamps || address >= layout_bytes(&queue->layout))
		return 0;
	return queue->times[buffer_index(&queue->layout, address)];
}
