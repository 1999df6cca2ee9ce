/* SPDX-License-Identifier: MIT */
/* A queue's buffers, and its receiving side. */
#include "xsk/queue.h"
#include "base/clock.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

/* poll() tells nothing of an interface that is gone, so a long wait looks up this often. */
#define DEVICE_CHECK_NS NS_PER_S
#define PUSH_PAUSE_NS NS_PER_MS

struct fastpkt_queue *fastpkt_queue_create(const struct queue_layout *layout, int numa_node)
{
	size_t times = layout->stamp_len ? layout->rx_buffers + layout->tx_buffers : 0;
	struct fastpkt_queue *queue =
		fastpkt_alloc_lines(sizeof(*queue) + times * sizeof(uint64_t) +
				    layout->tx_buffers * (sizeof(uint64_t) + 1));

	if (!queue)
		return NULL;
	if (fastpkt_umem_map(&queue->area, layout_bytes(layout), numa_node)) {
		free(queue);
		return NULL;
	}
	queue->layout = *layout;
	queue->times = queue->free_buffers + layout->tx_buffers;
	queue->segments_left = (uint8_t *)(queue->times + times);
	queue->fd = -1;
	for (uint64_t i = 0; i < layout->tx_buffers; i++)
		queue->free_buffers[i] = layout_rx_bytes(layout) + i * layout->tx_stride;
	queue->free_count = layout->tx_buffers;
	return queue;
}

void fastpkt_queue_destroy(struct fastpkt_queue *queue)
{
	fastpkt_umem_unmap(&queue->area);
	free(queue);
}

void fastpkt_queue_stock_fill_ring(struct fastpkt_queue *queue)
{
	struct recycler recycler = recycle_begin(queue);

	for (uint64_t i = 0; i < queue->layout.rx_buffers; i++)
		recycle(&recycler, i * queue->layout.chunk_size);
	recycle_end(&recycler);
}

void fastpkt_queue_release(struct fastpkt_queue *queue, const struct fastpkt_frame *frames,
			   unsigned int count)
{
	struct recycler recycler = recycle_begin(queue);

#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++)
		recycle(&recycler, queue_address(queue, frames[i].data));
	recycle_end(&recycler);
}

static int wake_receiver(const struct fastpkt_queue *queue)
{
	return recvfrom(queue->fd, NULL, 0, MSG_DONTWAIT, NULL, NULL) < 0 ? last_error() : 0;
}

/* Returns the sum of their lengths. */
static uint64_t hand_out(struct fastpkt_frame *frames, const struct xdp_desc *descriptors,
			 size_t count, uint8_t *base)
{
	uint64_t total = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++) {
		uint32_t len = descriptors[i].len;

		frames[i].data = base + descriptors[i].addr;
		frames[i].len = len;
		total += len;
	}
	return total;
}

static unsigned int receive_whole(struct fastpkt_queue *queue, struct fastpkt_frame *frames,
				  unsigned int count, uint64_t *len)
{
	struct xsk_ring_cons *ring = &queue->rx;
	uint32_t index = 0, before_wrap;

	count = xsk_ring_cons__peek(ring, count, &index);
	if (!count)
		return 0;
	before_wrap = MIN(count, ring->size - (index & ring->mask));
	*len = hand_out(frames, xsk_ring_cons__rx_desc(ring, index), before_wrap, queue->area.base);
	if (count > before_wrap)
		*len += hand_out(frames + before_wrap, ring->ring, count - before_wrap,
				 queue->area.base);
	xsk_ring_cons__release(ring, count);
	return count;
}

unsigned int fastpkt_queue_receive(struct fastpkt_queue *queue, struct fastpkt_frame *frames,
				   unsigned int count)
{
	uint64_t len = 0;

	if (!queue->layout.rx_ring_size)
		return 0;
	count = queue->layout.segmented ? fastpkt_segments_receive(queue, frames, count, &len)
					: receive_whole(queue, frames, count, &len);
	if (count) {
		if (unlikely(queue->layout.stamp_len))
			len -= fastpkt_times_strip(queue, frames, count);
		counter_add(&queue->counters.rx_len, len);
		counter_add(&queue->counters.rx_frames, count);
		return count;
	}
	/* Frames that were sent on may hold the buffers that the driver is waiting for. */
	if (queue_pending(queue))
		fastpkt_queue_push(queue);
	if (queue->busy_poll || (queue->zero_copy && xsk_ring_prod__needs_wakeup(&queue->fill)))
		wake_receiver(queue);
	return 0;
}

int fastpkt_queue_wait_or_wake(struct fastpkt_queue *queue, int wake_fd, int timeout_ms)
{
	uint64_t deadline = clock_timeout_deadline(timeout_ms);

	if (!queue->layout.rx_ring_size)
		return -EOPNOTSUPP;
	while (!xsk_cons_nb_avail(&queue->rx, 1)) {
		struct pollfd fds[] = { { wake_fd, POLLIN, 0 }, { queue->fd, POLLIN, 0 } };
		uint64_t left = subtract_or_zero(deadline, clock_now());
		struct timespec span;
		bool sending;
		int ready;

		if (queue_pending(queue))
			fastpkt_queue_push(queue);
		/* Polling the socket would send what is pending, and hide what is dropped. */
		sending = queue_pending(queue);
		span = clock_timespec(MIN(left, sending ? PUSH_PAUSE_NS : DEVICE_CHECK_NS));
		ready = ppoll(fds, sending && !queue->zero_copy ? 1 : 2, &span, NULL);
		if (ready < 0)
			return last_error();
		if (fds[1].revents & POLLIN)
			break;
		if (wake_receiver(queue) == -ENXIO)
			return -ENXIO;
		if (fds[0].revents || !left)
			return 0;
	}
	return 1;
}

int fastpkt_queue_wait(struct fastpkt_queue *queue, int timeout_ms)
{
	return fastpkt_queue_wait_or_wake(queue, -1, timeout_ms);
}

int fastpkt_queue_fd(const struct fastpkt_queue *queue)
{
	return queue->fd;
}
