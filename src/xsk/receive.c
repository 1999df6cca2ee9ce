/* SPDX-License-Identifier: MIT */
/* A queue's receiving side: the RX ring, and waiting for frames. */
#include "base/clock.h"
#include "xsk/queue.h"

#include <poll.h>
#include <sys/socket.h>

/* All the queues of one port, and one of the other. */
#define MAX_SIBLINGS (FASTPKT_MAX_QUEUES + 1)

static int wake_receiver(const struct fastpkt_queue *queue)
{
	return recvfrom(queue->fd, NULL, 0, MSG_DONTWAIT, NULL, NULL) < 0 ? last_error() : 0;
}

/* Frames that were sent on may hold the buffers that the driver is waiting for. */
static void push_pending(struct fastpkt_queue *queue)
{
	for (struct fastpkt_queue *each = queue; each; each = next_sibling(each, queue))
		if (queue_pending(each))
			fastpkt_queue_push(each);
}

/* Returns the sum of their lengths. */
static uint64_t hand_out(struct fastpkt_frame *frames, const struct xdp_desc *descriptors,
			 size_t count, uint8_t *base)
{
	descriptor_vector total = { 0 };
	struct xdp_desc sum;

#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++) {
		descriptor_vector frame;

		memcpy(&frame, &descriptors[i], sizeof(frame));
		frame += vector_of((uintptr_t)base, 0);
		total += frame;
		if (FRAME_IS_LIKE_DESCRIPTOR)
			memcpy(&frames[i], &frame, sizeof(*frames));
		else
			frames[i] = (struct fastpkt_frame){ base + descriptors[i].addr,
							    descriptors[i].len };
	}
	/* The largest ring has less than 4 GiB of frames, so the sum fits. */
	memcpy(&sum, &total, sizeof(sum));
	return sum.len;
}

bool fastpkt_queue_has_napi_id(const struct fastpkt_queue *queue)
{
	unsigned int napi_id = 0;
	socklen_t len = sizeof(napi_id);

	getsockopt(queue->fd, SOL_SOCKET, SO_INCOMING_NAPI_ID, &napi_id, &len);
	return napi_id != 0;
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
		if (unlikely(queue->layout.timestamp_len))
			len -= fastpkt_timestamps_strip(queue, frames, count);
		counter_add(&queue->counters.rx_len, len);
		counter_add(&queue->counters.rx_frames, count);
		return count;
	}
	push_pending(queue);
	if (unlikely(queue->napi_id_due) && queue->counters.rx_frames) {
		queue->napi_id_due = false;
		queue->busy_poll = fastpkt_queue_has_napi_id(queue);
	}
	if (queue->busy_poll || (queue->zero_copy && xsk_ring_prod__needs_wakeup(&queue->fill)))
		wake_receiver(queue);
	return 0;
}

/* 1 if the queue or a sibling has a frame, else 0; or -EOPNOTSUPP if none of them receives. */
static int look_for_frames(struct fastpkt_queue *queue)
{
	int result = -EOPNOTSUPP;

	for (struct fastpkt_queue *each = queue; each; each = next_sibling(each, queue))
		if (each->layout.rx_ring_size && (result = !!xsk_cons_nb_avail(&each->rx, 1)))
			break;
	return result;
}

/* Returns whether wake_fd is readable, or a negative errno. */
static int sleep_on_sockets(struct fastpkt_queue *queue, int wake_fd, uint64_t longest_ns)
{
	struct pollfd fds[1 + MAX_SIBLINGS];
	struct timespec span;
	nfds_t count = 0;

	fds[count++] = (struct pollfd){ wake_fd, POLLIN, 0 };
	for (struct fastpkt_queue *each = queue; each; each = next_sibling(each, queue)) {
		bool may_send = queue_pending(each) || (each->is_split && !each->zero_copy);

		if (may_send)
			longest_ns = MIN(longest_ns, PUSH_PAUSE_NS);
		/* Polling the socket would send what is pending, and hide what is dropped. */
		if (each->layout.rx_ring_size && (each->zero_copy || !may_send))
			fds[count++] = (struct pollfd){ each->fd, POLLIN, 0 };
	}
	span = clock_timespec(longest_ns);
	return ppoll(fds, count, &span, NULL) < 0 ? last_error() : fds[0].revents != 0;
}

int fastpkt_queue_wait_or_wake(struct fastpkt_queue *queue, int wake_fd, int timeout_ms)
{
	uint64_t deadline = clock_timeout_deadline(timeout_ms);
	int result = look_for_frames(queue);

	while (!result) {
		uint64_t left = subtract_or_zero(deadline, clock_now());
		int woken;

		push_pending(queue);
		woken = sleep_on_sockets(queue, wake_fd, MIN(left, DEVICE_CHECK_NS));
		if (woken < 0)
			return woken;
		if (look_for_frames(queue))
			return 1;
		for (struct fastpkt_queue *each = queue; each; each = next_sibling(each, queue))
			if (wake_receiver(each) == -ENXIO)
				return -ENXIO;
		if (woken || !left)
			return 0;
		result = look_for_frames(queue);
	}
	return result;
}

int fastpkt_queue_wait(struct fastpkt_queue *queue, int timeout_ms)
{
	return fastpkt_queue_wait_or_wake(queue, -1, timeout_ms);
}

int fastpkt_queue_fd(const struct fastpkt_queue *queue)
{
	return queue->fd;
}
