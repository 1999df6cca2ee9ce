/* SPDX-License-Identifier: MIT */
#include "xsk/room.h"

uint32_t fastpkt_queue_frame_room(const struct fastpkt_queue *queue,
				  const struct fastpkt_frame *frame)
{
	if (!queue->layout.tx_ring_size ||
	    queue_address(queue, frame->data) >= layout_bytes(&queue->layout))
		return 0;
	return MIN(buffer_space(queue, frame->data), queue->layout.max_tx_len);
}
