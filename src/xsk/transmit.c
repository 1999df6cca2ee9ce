/* SPDX-License-Identifier: MIT */
/* A queue's sending side: the TX ring, the kicks and the completions. */
#include "base/clock.h"
#include "frame/headers.h"
#include "xsk/queue.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#define DRAIN_PAUSE_NS (20 * NS_PER_US)

/* A sender's completions all go onto the stack, so they move as at most two blocks. */
static void stack_completions(struct fastpkt_queue *queue, uint32_t index, uint32_t count)
{
	const struct xsk_ring_cons *ring = &queue->completion;
	uint32_t before_wrap = MIN(count, ring->size - (index & ring->mask));
	uint64_t *top = queue->free_buffers + queue->free_count;

	memcpy(top, xsk_ring_cons__comp_addr(ring, index), before_wrap * sizeof(*top));
	if (count > before_wrap)
		memcpy(top + before_wrap, ring->ring, (count - before_wrap) * sizeof(*top));
	queue->free_count += count;
}

static void recycle_completions(struct fastpkt_queue *queue, uint32_t index, uint32_t count)
{
	struct recycler recycler = recycle_begin(queue);
	const uint64_t *addresses = queue->completion.ring;
	uint32_t mask = queue->completion.mask;

#pragma GCC unroll 4
	for (uint32_t i = 0; i < count; i++)
		recycle(&recycler, addresses[(index + i) & mask]);
	recycle_end(&recycler);
}

static void reap(struct fastpkt_queue *queue)
{
	uint32_t index = 0, count = xsk_ring_cons__peek(&queue->completion, UINT32_MAX, &index);
	uint32_t frames = count, dropped;

	if (!count)
		return;
	if (unlikely(queue_has_siblings(queue)))
		frames = fastpkt_siblings_complete(queue, index, count);
	else if (queue->layout.segmented)
		frames = fastpkt_segments_complete(queue, index, count);
	else if (queue->layout.rx_ring_size || count > queue->layout.tx_buffers - queue->free_count)
		recycle_completions(queue, index, count);
	else
		stack_completions(queue, index, count);
	xsk_ring_cons__release(&queue->completion, count);
	dropped = MIN(frames, queue->unreported_drops);
	queue->unreported_drops -= dropped;
	counter_add(&queue->counters.tx_drop_kernel, dropped);
	counter_add(&queue->counters.tx_sent, frames - dropped);
}

static int kick(const struct fastpkt_queue *queue)
{
	return sendto(queue->fd, NULL, 0, MSG_DONTWAIT, NULL, 0) < 0 ? last_error() : 0;
}

/* Ring positions wrap, so only their difference orders them. */
static uint32_t later_of(uint32_t first, uint32_t second)
{
	return (int32_t)(first - second) > 0 ? first : second;
}

static const struct xdp_desc *descriptor_at(const struct fastpkt_queue *queue, uint32_t position)
{
	return (const struct xdp_desc *)queue->tx.ring + (position & queue->tx.mask);
}

static uint32_t completion_position(const struct fastpkt_queue *queue)
{
	return __atomic_load_n(queue->completion.producer, __ATOMIC_ACQUIRE);
}

static bool is_completed_since(const struct fastpkt_queue *queue, uint32_t since, uint64_t address)
{
	for (uint32_t index = completion_position(queue); index != since;)
		if (*xsk_ring_cons__comp_addr(&queue->completion, --index) == address)
			return true;
	return false;
}

/*
 * The dropped frame is the last that the kernel took, but the kernel's position may lag behind it
 * by a whole budget. The call that drops a frame also completes it, so it is the newest among the
 * call's completions. Some kernels from 6.6 on complete an older frame in its place while others
 * are in flight; then the best guess is the first frame that is not known to have been taken.
 */
static uint32_t find_dropped(const struct fastpkt_queue *queue, uint32_t completed_before)
{
	uint32_t position = queue_kernel_position(queue),
		 untaken = later_of(queue->tx_taken, position);
	uint32_t first = later_of(queue->tx_taken, position - 1);

	for (uint32_t at = untaken + MIN(*queue->tx.producer - untaken, KERNEL_TX_BUDGET);
	     at != first; at--)
		if (is_completed_since(queue, completed_before, descriptor_at(queue, at - 1)->addr))
			return at - 1;
	return untaken == *queue->tx.producer ? untaken - 1 : untaken;
}

static uint32_t frames_from(const struct fastpkt_queue *queue, uint32_t position)
{
	uint32_t frames = queue->tx.cached_prod - position;

	for (; queue->layout.segmented && position != queue->tx.cached_prod; position++)
		frames -= descriptor_at(queue, position)->options & DESCRIPTOR_CONTINUES;
	return frames;
}

static void note_drop(struct fastpkt_queue *queue, uint32_t completed_before)
{
	uint32_t last = find_dropped(queue, completed_before);

	while (descriptor_at(queue, last)->options & DESCRIPTOR_CONTINUES)
		last++;
	queue->tx_taken = last + 1;
	queue->unreported_drops++;
	if (queue->drop_observer.note)
		queue->drop_observer.note(queue->drop_observer.context,
					  frames_from(queue, last + 1));
	counter_add(&queue->counters.tx_drop_len,
		    queue->layout.segmented ? fastpkt_segments_len_before(queue, last + 1)
					    : descriptor_at(queue, last)->len);
}

static void publish(struct fastpkt_queue *queue, uint32_t end)
{
	__atomic_store_n(queue->tx.producer, end, __ATOMIC_RELEASE);
}

/*
 * Before Linux 6.17, the kernel tells its position only when it has run out of descriptors, and
 * gives -EAGAIN both for a spent budget and for a full device. So it is shown no more whole frames
 * than its budget covers. Then a call either ends them and says so, or the device is full.
 */
static void publish_one_budget(struct fastpkt_queue *queue, uint32_t position)
{
	uint32_t end = position + MIN(queue->tx.cached_prod - position, queue->tx_budget);

	while (descriptor_at(queue, end - 1)->options & DESCRIPTOR_CONTINUES)
		end--;
	publish(queue, later_of(end, *queue->tx.producer));
}

/* In copy mode the call itself sends. It stops at a full device, and at each frame that it drops.
 */
static int kick_until_copied(struct fastpkt_queue *queue)
{
	uint32_t position = queue_kernel_position(queue);

	while (position != queue->tx.cached_prod) {
		uint32_t before = position, completed_before = completion_position(queue);
		int result;

		queue->tx_taken = later_of(queue->tx_taken, position);
		publish_one_budget(queue, position);
		result = kick(queue);
		if (result == -EBUSY)
			note_drop(queue, completed_before);
		else if (result)
			return result;
		position = queue_kernel_position(queue);
		if (!result && position == before)
			break;
	}
	return 0;
}

/*
 * With busy polling, a kick runs the queue's receiving side and wakes nothing. A driver that
 * sends from another interrupt, as igb does, would never start; poll() wakes it regardless.
 */
static int kick_busy_polling(struct fastpkt_queue *queue)
{
	uint32_t before = queue_kernel_position(queue);
	int result = kick(queue);

	if (queue_kernel_position(queue) == before && xsk_ring_prod__needs_wakeup(&queue->tx))
		poll(&(struct pollfd){ queue->fd, POLLOUT, 0 }, 1, 0);
	return result;
}

void fastpkt_queue_reap(struct fastpkt_queue *queue)
{
	reap(queue);
}

int fastpkt_queue_push(struct fastpkt_queue *queue)
{
	int result = 0;

	if (!queue->zero_copy)
		result = kick_until_copied(queue);
	else if (queue->busy_poll)
		result = kick_busy_polling(queue);
	else if (xsk_ring_prod__needs_wakeup(&queue->tx))
		result = kick(queue);
	reap(queue);
	return result == -EAGAIN || result == -EBUSY ? 0 : result;
}

unsigned int fastpkt_queue_alloc(struct fastpkt_queue *queue, struct fastpkt_frame *frames,
				 unsigned int count)
{
	if (queue->free_count < count && queue_pending(queue))
		fastpkt_queue_push(queue);
	return queue->layout.tx_ring_size ? queue_take_buffers(queue, frames, count) : 0;
}

/* A frame's padding must not become the descriptor's options. */
static void describe(struct xdp_desc *descriptors, const struct fastpkt_frame *frames,
		     unsigned int count, uintptr_t base)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++) {
		descriptor_vector frame;

		if (FRAME_IS_LIKE_DESCRIPTOR)
			memcpy(&frame, &frames[i], sizeof(*frames));
		else
			frame = vector_of((uintptr_t)frames[i].data, frames[i].len);
		frame = (frame & vector_of(UINT64_MAX, UINT32_MAX)) - vector_of(base, 0);
		memcpy(&descriptors[i], &frame, sizeof(frame));
	}
}

/* Writes the frames' descriptors. The kernel sees them once they are published. */
static void submit(struct fastpkt_queue *queue, const struct fastpkt_frame *frames,
		   unsigned int count)
{
	struct xsk_ring_prod *ring = &queue->tx;
	uint32_t before_wrap = MIN(count, ring->size - (ring->cached_prod & ring->mask));
	uintptr_t base = (uintptr_t)queue->area.base;

	counter_add(&queue->counters.tx_submitted, count);
	if (queue->layout.segmented) {
		fastpkt_segments_submit(queue, frames, count);
		return;
	}
	describe(xsk_ring_prod__tx_desc(ring, ring->cached_prod), frames, before_wrap, base);
	if (count > before_wrap)
		describe(ring->ring, frames + before_wrap, count - before_wrap, base);
	ring->cached_prod += count;
}

int fastpkt_queue_send_unchecked(struct fastpkt_queue *queue, const struct fastpkt_frame *frames,
				 unsigned int count)
{
	submit(queue, frames, count);
	if (queue->zero_copy)
		publish(queue, queue->tx.cached_prod);
	return fastpkt_queue_push(queue);
}

/* The kernel would skip a bad descriptor without a completion, and so lose its buffer. */
ALWAYS_INLINE bool fits_buffer(const struct fastpkt_queue *queue, const uint8_t *data, uint32_t len)
{
	const struct queue_layout *layout = &queue->layout;
	uint64_t address = queue_address(queue, data);
	uint32_t size = address < layout_rx_bytes(layout) ? layout->chunk_size : layout->tx_stride;

	return address < layout_bytes(layout) && len <= layout->max_tx_len &&
	       (address & (size - 1)) + len <= size;
}

static bool pad_or_drop(struct fastpkt_queue *queue, const struct fastpkt_frame *frame)
{
	if (frame->len >= ETHERNET_LEN && frame->len < MIN_FRAME_LEN &&
	    fits_buffer(queue, frame->data, MIN_FRAME_LEN)) {
		memset(frame->data + frame->len, 0, MIN_FRAME_LEN - frame->len);
		submit(queue, &(struct fastpkt_frame){ frame->data, MIN_FRAME_LEN }, 1);
		return true;
	}
	fastpkt_queue_release(queue, frame, 1);
	counter_add(&queue->counters.tx_drop_invalid, 1);
	return false;
}

int fastpkt_queue_send(struct fastpkt_queue *queue, const struct fastpkt_frame *frames,
		       unsigned int count)
{
	unsigned int first_sound = 0;
	bool dropped = false;
	int result;

	if (!queue->layout.tx_ring_size) {
		fastpkt_queue_release(queue, frames, count);
		return -EOPNOTSUPP;
	}
	for (unsigned int i = 0; i < count; i++) {
		if (likely(frames[i].len >= MIN_FRAME_LEN &&
			   fits_buffer(queue, frames[i].data, frames[i].len)))
			continue;
		submit(queue, frames + first_sound, i - first_sound);
		first_sound = i + 1;
		dropped |= !pad_or_drop(queue, &frames[i]);
	}
	result = fastpkt_queue_send_unchecked(queue, frames + first_sound, count - first_sound);
	return !result && dropped ? -EMSGSIZE : result;
}

int fastpkt_queue_drain(struct fastpkt_queue *queue, unsigned int timeout_ms)
{
	uint64_t deadline = clock_now() + timeout_ms * NS_PER_MS;
	int result = 0;

	while (!result && queue_pending(queue)) {
		if (fastpkt_queue_push(queue) == -ENXIO)
			return -ENXIO;
		if (queue_pending(queue))
			result = clock_pause(DRAIN_PAUSE_NS, deadline);
	}
	return result;
}
