/* SPDX-License-Identifier: MIT */
/* How far a frame may grow in its buffer. */
#pragma once

#include "xsk/queue.h"

/* The bytes from data to the end of its buffer. data must lie in the queue's UMEM. */
ALWAYS_INLINE uint32_t buffer_space(const struct fastpkt_queue *queue, const uint8_t *data)
{
	const struct queue_layout *layout = &queue->layout;
	uint64_t address = queue_address(queue, data);
	uint32_t size = address < layout_rx_bytes(layout) ? layout->chunk_size : layout->tx_stride;

	return size - ((uint32_t)address & (size - 1));
}
