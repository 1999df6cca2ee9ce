/* SPDX-License-Identifier: MIT */
/* Taking bursts from an endpoint's queues in turn, and waiting for them. */
#include "base/clock.h"
#include "datagram/endpoint.h"

#include <poll.h>

#define HOST_CHECK_NS (100 * NS_PER_MS)

static NEVER_INLINE void follow_host(struct fastpkt_udp *udp, uint64_t now)
{
	udp->next_host_check_ns = now + HOST_CHECK_NS;
	udp->host_is_stale |= udp->changes && fastpkt_host_has_changed(udp->changes);
	if (!udp->host_is_stale || fastpkt_host_read(&udp->host, udp->netlink, udp->interface))
		return;
	udp->host_is_stale = false;
	fastpkt_udp_adopt_host(udp);
}

/* Asks each queue at most once, until one has datagrams. Returns whether any had frames. */
static bool take_burst(struct fastpkt_udp *udp, const struct fastpkt_datagram **datagrams,
		       unsigned int count)
{
	struct fastpkt_frame frames[RECEIVE_BURST];
	bool had_frames = false;

	for (uint32_t i = 0; i < udp->options.queues && !udp->held_count; i++) {
		struct fastpkt_queue *queue = udp->queues[udp->next_queue];
		unsigned int received = fastpkt_queue_receive(queue, frames, count);
		uint64_t now;

		if (++udp->next_queue == udp->options.queues)
			udp->next_queue = 0;
		if (!received)
			continue;
		now = clock_read(CLOCK_MONOTONIC_COARSE);
		if (unlikely(now >= udp->next_host_check_ns))
			follow_host(udp, now);
		udp->queue = queue;
		fastpkt_udp_parse(udp, frames, received, datagrams);
		had_frames = true;
	}
	return had_frames;
}

/* Returns 0 when it is time to ask the queues again, or a negative errno. */
static int sleep_on_queues(struct fastpkt_udp *udp, uint64_t longest_ns)
{
	struct pollfd fds[FASTPKT_MAX_QUEUES];
	struct timespec span;
	nfds_t count = 0;
	int result;

	for (uint32_t i = 0; i < udp->options.queues; i++) {
		const struct fastpkt_queue *queue = udp->queues[i];
		bool is_unsent = queue_pending(queue) && !queue->zero_copy &&
				 queue_kernel_position(queue) != queue->tx.cached_prod;

		if (queue_pending(queue))
			longest_ns = MIN(longest_ns, PUSH_PAUSE_NS);
		/* Polling the socket would send what is left in its ring, and hide what is dropped.
		 */
		if (!is_unsent)
			fds[count++] = (struct pollfd){ queue->fd, POLLIN, 0 };
	}
	span = clock_timespec(MIN(longest_ns, DEVICE_CHECK_NS));
	result = ppoll(fds, count, &span, NULL);
	return result < 0 ? last_error() : 0;
}

/* A caller that never sleeps must learn of it too, so this goes by the clock. */
static bool interface_is_gone(struct fastpkt_udp *udp, uint64_t now)
{
	if (now < udp->next_device_check_ns)
		return false;
	if (recv(udp->queue->fd, NULL, 0, MSG_DONTWAIT) < 0 && errno == ENXIO)
		return true;
	udp->next_device_check_ns = now + DEVICE_CHECK_NS / 2;
	return false;
}

int fastpkt_udp_receive(struct fastpkt_udp *udp, const struct fastpkt_datagram **datagrams,
			unsigned int count, int64_t timeout_ns)
{
	uint64_t deadline = 0;

	if (!count)
		return -EINVAL;
	if (fastpkt_udp_end_burst(udp) == -ENXIO)
		return -ENXIO;
	for (;;) {
		bool had_frames = take_burst(udp, datagrams, MIN(count, RECEIVE_BURST));
		uint64_t now;
		int result;

		if (udp->held_count)
			return (int)udp->held_count;
		now = clock_now();
		if (interface_is_gone(udp, now))
			return -ENXIO;
		if (!deadline)
			deadline = timeout_ns < 0 ? NO_DEADLINE : now + (uint64_t)timeout_ns;
		if (now >= deadline)
			return 0;
		if (!had_frames && (result = sleep_on_queues(udp, deadline - now)))
			return result;
	}
}

uint64_t fastpkt_udp_arrival_time(const struct fastpkt_udp *udp,
				  const struct fastpkt_datagram *datagram)
{
	const struct held_datagram *held = (const struct held_datagram *)datagram;

	if (!is_held(udp, datagram) || !held->frame)
		return 0;
	return fastpkt_queue_frame_time(udp->queue, &(struct fastpkt_frame){ held->frame, 0 });
}
