/* SPDX-License-Identifier: MIT */
/* A queue's rings and buffers. socket.c connects them; receive.c and transmit.c run them. */
#pragma once

#include "base/clock.h"
#include "base/fork.h"
#include "xsk/drop_observer.h"
#include "xsk/layout.h"
#include "xsk/umem.h"

#include <fastpkt/queue.h>
#include <xdp/xsk.h>

/* Linux 6.6; older headers lack the name. */
#define DESCRIPTOR_CONTINUES 1U

/* The descriptors that one call sends in copy mode, unless the kernel lets a socket raise that. */
#define KERNEL_TX_BUDGET 32U

/* poll() tells nothing of an interface that is gone, so a long wait looks up this often. */
#define DEVICE_CHECK_NS NS_PER_S

/* With frames in flight, how long a sleeping thread goes without pushing them. */
#define PUSH_PAUSE_NS NS_PER_MS

#define DRAIN_TIMEOUT_MS 500U
#define LATE_DRAIN_TIMEOUT_MS 2000U

/* Written by the queue's thread, read by any. */
struct queue_counters {
	uint64_t tx_submitted;
	uint64_t tx_sent;
	uint64_t tx_drop_kernel;  /* completed, but not sent */
	uint64_t tx_drop_len;	  /* the bytes of those */
	uint64_t tx_drop_invalid; /* never submitted */
	uint64_t rx_frames;
	uint64_t rx_len;
	uint64_t rx_drop_oversize;
};

struct fastpkt_queue {
	struct xsk_ring_prod tx;
	struct xsk_ring_cons completion;
	struct xsk_ring_cons rx;
	struct xsk_ring_prod fill;
	struct umem_area area;
	struct queue_layout layout;
	struct fastpkt_queue *sibling; /* the next in a circle of those that share the UMEM */
	uint8_t *segments_left;	       /* if segmented: for each transmit buffer, those in flight */
	uint32_t free_count;
	uint32_t unreported_drops; /* refused by the kernel, completion not yet seen */
	int fd;
	bool zero_copy;
	bool busy_poll;
	bool is_split;	  /* another thread sends through the socket: see halves.c */
	bool napi_id_due; /* busy polling: whether it works shows once a frame has come */
	/*
	 * The driver completes frames only when its ring is three quarters full, or a second after
	 * the last send. That it takes descriptors is then the only timely sign of progress.
	 */
	bool completes_late;
	uint32_t tx_budget;
	uint32_t tx_taken; /* in copy mode: the kernel has taken the TX ring at least up to here */
	struct xsk_umem *umem;
	struct xsk_socket *socket;
	uint64_t *times; /* with timestamps: for each buffer, when its frame arrived */
	struct unshared_fd unshared;
	struct drop_observer drop_observer;

	_Alignas(CACHE_LINE) struct queue_counters counters;
	/* Addresses of idle transmit buffers: a stack, so that the warmest is reused first. */
	_Alignas(CACHE_LINE) uint64_t free_buffers[];
};

/* With memory of its own or with the sibling's, but no rings yet. */
struct fastpkt_queue *fastpkt_queue_create(const struct queue_layout *layout, int numa_node);
struct fastpkt_queue *fastpkt_queue_create_beside(const struct queue_layout *layout,
						  struct fastpkt_queue *sibling);
void fastpkt_queue_destroy(struct fastpkt_queue *queue);

/* Hands each of its own receive buffers to the fill ring. */
void fastpkt_queue_populate_fill_ring(struct fastpkt_queue *queue);

/* For a segmented layout. Completing returns how many frames the completions end. */
void fastpkt_segments_submit(struct fastpkt_queue *queue, const struct fastpkt_frame *frames,
			     unsigned int count);
uint32_t fastpkt_segments_complete(struct fastpkt_queue *queue, uint32_t index, uint32_t count);
uint32_t fastpkt_segments_len_before(const struct fastpkt_queue *queue, uint32_t position);
unsigned int fastpkt_segments_receive(struct fastpkt_queue *queue, struct fastpkt_frame *frames,
				      unsigned int count, uint64_t *total_len);

/* For queues that share a UMEM. Completing returns how many frames the completions end. */
void fastpkt_siblings_join(struct fastpkt_queue *queue, struct fastpkt_queue *sibling);
void fastpkt_siblings_leave(struct fastpkt_queue *queue);
void fastpkt_siblings_release(struct fastpkt_queue *queue, const struct fastpkt_frame *frames,
			      unsigned int count);
uint32_t fastpkt_siblings_complete(struct fastpkt_queue *queue, uint32_t index, uint32_t count);

/*
 * Moves the sending side of a duplex queue into a new queue, so that one thread can send while
 * another receives. No frame may be pending. Returns NULL without memory. Joining frees the half.
 */
struct fastpkt_queue *fastpkt_queue_split(struct fastpkt_queue *queue);
void fastpkt_queue_join(struct fastpkt_queue *queue, struct fastpkt_queue *sending_half);

/* Takes the timestamps off frames just received, and keeps their times. Returns the bytes taken. */
uint64_t fastpkt_timestamps_strip(struct fastpkt_queue *queue, struct fastpkt_frame *frames,
				  unsigned int count);

/* fastpkt_queue_send() for frames that are known to be sound. */
int fastpkt_queue_send_unchecked(struct fastpkt_queue *queue, const struct fastpkt_frame *frames,
				 unsigned int count);

/* Whether the socket knows its queue's NAPI instance, without which busy polling polls nothing. */
bool fastpkt_queue_has_napi_id(const struct fastpkt_queue *queue);

/* Takes back completed buffers, and sends nothing. */
void fastpkt_queue_reap(struct fastpkt_queue *queue);

/* Has the kernel work on the TX ring, and takes back completed buffers. */
int fastpkt_queue_push(struct fastpkt_queue *queue);

/* fastpkt_queue_wait() that also returns 0 when wake_fd, unless it is -1, becomes readable. */
int fastpkt_queue_wait_or_wake(struct fastpkt_queue *queue, int wake_fd, int timeout_ms);

/* For a walk from first over all that share its UMEM. NULL after the last. */
static inline struct fastpkt_queue *next_sibling(const struct fastpkt_queue *each,
						 const struct fastpkt_queue *first)
{
	return each->sibling == first ? NULL : each->sibling;
}

static inline bool queue_has_siblings(const struct fastpkt_queue *queue)
{
	return queue->sibling != queue;
}

static inline uint64_t queue_pending(const struct fastpkt_queue *queue)
{
	const struct queue_counters *counters = &queue->counters;

	return counters->tx_submitted - counters->tx_sent - counters->tx_drop_kernel;
}

/* How far the kernel has taken the TX ring. Thread-safe. */
static inline uint32_t queue_kernel_position(const struct fastpkt_queue *queue)
{
	return __atomic_load_n(queue->tx.consumer, __ATOMIC_ACQUIRE);
}

/* Changes with each sign of progress other than a completion. queue may be NULL. Thread-safe. */
static inline uint32_t queue_early_progress(const struct fastpkt_queue *queue)
{
	return queue && queue->completes_late ? queue_kernel_position(queue) : 0;
}

/* How long a drain goes on without a completion. queue may be NULL. */
static inline unsigned int queue_drain_timeout_ms(const struct fastpkt_queue *queue)
{
	return queue && queue->completes_late ? LATE_DRAIN_TIMEOUT_MS : DRAIN_TIMEOUT_MS;
}

static inline uint64_t queue_address(const struct fastpkt_queue *queue, const uint8_t *data)
{
	return (uintptr_t)data - (uintptr_t)queue->area.base;
}

/* NULL for an address in a receive chunk, whose frame is always one segment. */
static inline uint8_t *segments_left_of(struct fastpkt_queue *queue, uint64_t address)
{
	uint64_t rx_bytes = layout_rx_bytes(&queue->layout);

	return address < rx_bytes
		       ? NULL
		       : &queue->segments_left[(address - rx_bytes) / queue->layout.tx_stride];
}

/* Notes a segment's completion. */
static inline bool segment_ends_frame(struct fastpkt_queue *queue, uint64_t address)
{
	uint8_t *segments_left = segments_left_of(queue, address);

	return !segments_left || !--*segments_left;
}

/*
 * With 64-bit pointers, a frame is laid out as a descriptor is, and one vector store writes either.
 * Stores are what limits the speed of sending.
 */
#define FRAME_IS_LIKE_DESCRIPTOR (sizeof(struct fastpkt_frame) == sizeof(struct xdp_desc))
typedef uint64_t descriptor_vector __attribute__((vector_size(sizeof(struct xdp_desc))));

ALWAYS_INLINE descriptor_vector vector_of(uint64_t address, uint32_t len)
{
	return (descriptor_vector){ address,
				    (uint64_t)len << (BYTE_ORDER == LITTLE_ENDIAN ? 0 : 32) };
}

/* Does what fastpkt_queue_alloc() does, but never pushes. */
static inline unsigned int queue_take_buffers(struct fastpkt_queue *queue,
					      struct fastpkt_frame *frames, unsigned int count)
{
	uint64_t buffer_start = ~(uint64_t)(queue->layout.tx_stride - 1);
	uint32_t len = queue->layout.max_tx_len;
	uint8_t *base = queue->area.base;
	const uint64_t *taken;

	count = MIN(count, queue->free_count);
	queue->free_count -= count;
	taken = queue->free_buffers + queue->free_count;
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++) {
		descriptor_vector frame =
			(vector_of(taken[i], 0) & buffer_start) + vector_of((uintptr_t)base, len);

		if (FRAME_IS_LIKE_DESCRIPTOR)
			memcpy(&frames[i], &frame, sizeof(*frames));
		else
			frames[i] = (struct fastpkt_frame){ base + (taken[i] & buffer_start), len };
	}
	return count;
}

/* Takes buffers back: receive chunks into the fill ring, the others onto the stack. */
struct recycler {
	struct fastpkt_queue *queue;
	uint64_t rx_bytes;
	uint64_t all_bytes;
	uint64_t *fill_slots;
	uint32_t fill_mask;
	uint32_t fill_index;
};

ALWAYS_INLINE struct recycler recycle_begin(struct fastpkt_queue *queue)
{
	return (struct recycler){ queue,
				  layout_rx_bytes(&queue->layout),
				  layout_bytes(&queue->layout),
				  queue->fill.ring,
				  queue->fill.mask,
				  queue->fill.cached_prod };
}

/* The address may lie anywhere in its buffer. One that is not the queue's is ignored. */
ALWAYS_INLINE void recycle(struct recycler *recycler, uint64_t address)
{
	struct fastpkt_queue *queue = recycler->queue;

	if (likely(address < recycler->rx_bytes))
		recycler->fill_slots[recycler->fill_index++ & recycler->fill_mask] = address;
	else if (address < recycler->all_bytes && queue->free_count < queue->layout.tx_buffers)
		queue->free_buffers[queue->free_count++] = address;
}

ALWAYS_INLINE void recycle_end(const struct recycler *recycler)
{
	struct xsk_ring_prod *fill = &recycler->queue->fill;
	uint32_t count = recycler->fill_index - fill->cached_prod;

	if (!count)
		return;
	fill->cached_prod = recycler->fill_index;
	xsk_ring_prod__submit(fill, count);
}

/* The entries in the RX ring. Thread-safe. */
static inline uint32_t queue_rx_waiting(const struct fastpkt_queue *queue)
{
	uint32_t consumed;

	if (!queue->layout.rx_ring_size)
		return 0;
	consumed = __atomic_load_n(queue->rx.consumer, __ATOMIC_ACQUIRE);
	return __atomic_load_n(queue->rx.producer, __ATOMIC_ACQUIRE) - consumed;
}
