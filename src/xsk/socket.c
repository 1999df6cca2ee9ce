/* SPDX-License-Identifier: MIT */
#include "xsk/socket.h"
#include "base/clock.h"
#include "base/descriptors.h"
#include "xsk/offloads.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

/* Linux 6.6 and 6.17; older headers lack the names. */
#define BIND_SEGMENTS (1 << 4)
#define OPTION_MAX_TX_SKB_BUDGET 9

/* The kernel frees a closed socket's queue and memory later, from a work item. */
#define TEARDOWN_WAIT_S 2
#define TEARDOWN_PAUSE_NS (5 * NS_PER_MS)

/* More than the largest TX ring of a NIC holds. The kernel allocates nothing for it. */
#define SEND_BUFFER_BYTES (64 << 20)

#define BUSY_POLL_US 20
#define BUSY_POLL_BUDGET 64

/* For the socket, and for the one through which libxdp looks up the interface. */
#define DESCRIPTORS_FOR_BINDING 2

#define KIB 1024

static uint64_t registered_bytes(const struct queue_layout *layout)
{
	return roundup(layout_bytes(layout), (uint64_t)getpagesize());
}

static uint64_t memlock_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	return limit.rlim_cur;
}

int fastpkt_socket_explain_umem_failure(const struct socket_request *request, int result,
					struct fastpkt_error *error)
{
	uint64_t needed = registered_bytes(request->layout) * request->port_queues / KIB;

	switch (result) {
	case -EPERM:
		return FAIL(error, result,
			    "an AF_XDP socket on %s needs CAP_NET_RAW: run as root, with sudo",
			    request->nic->info.name);
	case -EAFNOSUPPORT:
		return FAIL(error, result,
			    "AF_XDP is not available: use a kernel with CONFIG_XDP_SOCKETS, and "
			    "allow the address family in the container or service");
	case -ENOBUFS:
		return FAIL(error, result,
			    "%s%u queue(s) on %s need %" PRIu64
			    " KiB of locked memory, and the limit "
			    "for all this user's processes is %" PRIu64 " KiB: grant CAP_IPC_LOCK, "
			    "raise the limit to at least that (`ulimit -l %" PRIu64 "`), or use %s",
			    request->zero_copy ? "for zero-copy, " : "", request->port_queues,
			    request->nic->info.name, needed, memlock_limit() / KIB, needed,
			    request->layout->rx_ring_size ? "a smaller RX ring" : "fewer queues");
	default:
		return FAIL(error, result,
			    "cannot register %" PRIu64 " KiB of frame memory for %s: %s. "
			    "Try fewer queues",
			    needed, request->nic->info.name, fastpkt_strerror(result));
	}
}

/* A ring's mapping starts on the page of its indices, and ends with its last slot. */
static void unshare_mapping(uint32_t *producer, void *slots, size_t slots_bytes)
{
	char *start = (char *)producer - (uintptr_t)producer % (uintptr_t)getpagesize();

	madvise(start, (size_t)((char *)slots - start) + slots_bytes, MADV_DONTFORK);
}

#define UNSHARE_RING(queue_ring, slot_type)                                                        \
	unshare_mapping((queue_ring).producer, (queue_ring).ring,                                  \
			(queue_ring).size * sizeof(slot_type))

/* A mapped ring holds the socket open as its descriptor does, so a child must get neither. */
static void unshare_socket(struct fastpkt_queue *queue, int fd)
{
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	fastpkt_fork_unlist(&queue->unshared);
	fastpkt_fork_list(&queue->unshared, fd);
	UNSHARE_RING(queue->fill, uint64_t);
	UNSHARE_RING(queue->completion, uint64_t);
	if (queue->socket && queue->rx.ring)
		UNSHARE_RING(queue->rx, struct xdp_desc);
	if (queue->socket && queue->tx.ring)
		UNSHARE_RING(queue->tx, struct xdp_desc);
}

/* Some releases of libxdp return a positive errno. */
static int create_umem(struct fastpkt_queue *queue, uint64_t bytes,
		       const struct xsk_umem_config *config)
{
	int result;

	fastpkt_fork_lock();
	result = -abs(xsk_umem__create(&queue->umem, queue->area.base, bytes, &queue->fill,
				       &queue->completion, config));
	if (!result)
		unshare_socket(queue, xsk_umem__fd(queue->umem));
	fastpkt_fork_unlock();
	return result;
}

static int create_socket(const struct socket_request *request, struct fastpkt_queue *queue,
			 const struct xsk_socket_config *config)
{
	int result;

	fastpkt_fork_lock();
	result = -abs(xsk_socket__create_shared(
		&queue->socket, request->nic->info.name, request->queue_id, queue->umem,
		config->rx_size ? &queue->rx : NULL, config->tx_size ? &queue->tx : NULL,
		&queue->fill, &queue->completion, config));
	if (!result)
		unshare_socket(queue, xsk_socket__fd(queue->socket));
	fastpkt_fork_unlock();
	return result;
}

static int register_umem(const struct socket_request *request, struct fastpkt_queue *queue,
			 struct fastpkt_error *error)
{
	const struct queue_layout *layout = request->layout;
	const struct xsk_umem_config config = {
		.fill_size = layout->fill_ring_size,
		.comp_size = layout->completion_ring_size,
		.frame_size = layout->chunk_size,
	};
	bool fits_limit = registered_bytes(layout) * request->port_queues <= memlock_limit();
	uint64_t deadline = clock_now() + TEARDOWN_WAIT_S * NS_PER_S;
	int result;

	do
		result = create_umem(queue, registered_bytes(layout), &config);
	while (result == -ENOBUFS && fits_limit && !clock_pause(TEARDOWN_PAUSE_NS, deadline));
	if (result)
		return fastpkt_socket_explain_umem_failure(request, result, error);
	/* Drivers take a ring's worth at bind; some stop receiving for good if they find none. */
	fastpkt_queue_populate_fill_ring(queue);
	return 0;
}

static int explain_no_zero_copy(const struct socket_request *request, int result,
				struct fastpkt_error *error)
{
	const struct fastpkt_nic_info *nic = &request->nic->info;
	struct nic_features features = fastpkt_nic_features(request->nic);
	uint32_t merging = features.active & features.changeable & OFFLOADS_MERGING;

	if (merging && request->nic->kind == NIC_HARDWARE)
		return FAIL(
			error, -EOPNOTSUPP,
			"the driver of %s (%s) has no zero-copy in this kernel, or none while it "
			"merges packets (try `ethtool -K %s%s`)",
			nic->name, nic->driver, nic->name,
			fastpkt_offloads_words(merging, "off").text);
	if (request->layout->segmented)
		return FAIL(error, -EOPNOTSUPP,
			    "the driver of %s (%s) has no zero-copy at an MTU of %u in this kernel",
			    nic->name, nic->driver, nic->mtu);
	if (result == -EOPNOTSUPP)
		return FAIL(error, result, "the driver of %s (%s) has no zero-copy in this kernel",
			    nic->name, nic->driver);
	return FAIL(error, -EOPNOTSUPP, "the driver of %s (%s) refused zero-copy on queue %u: %s",
		    nic->name, nic->driver, request->queue_id, fastpkt_strerror(result));
}

/* Asks with one page of memory, so that the limit on locked memory is not blamed in vain. */
static bool driver_lacks_zero_copy(const struct socket_request *request,
				   struct fastpkt_queue *queue)
{
	const struct xsk_umem_config umem_config = { .fill_size = 1,
						     .comp_size = 1,
						     .frame_size = request->layout->chunk_size };
	const struct xsk_socket_config config = {
		.tx_size = 1,
		.libxdp_flags = XSK_LIBXDP_FLAGS__INHIBIT_PROG_LOAD,
		.bind_flags = XDP_ZEROCOPY,
	};

	return !create_umem(queue, (uint64_t)getpagesize(), &umem_config) &&
	       create_socket(request, queue, &config) == -EOPNOTSUPP;
}

static int explain_bind_failure(const struct socket_request *request, int result,
				struct fastpkt_error *error)
{
	const struct fastpkt_nic_info *nic = &request->nic->info;

	if (result == -EINTR)
		return FAIL(error, result, "interrupted while waiting for queue %u of %s",
			    request->queue_id, nic->name);
	if (result == -EBUSY)
		return FAIL(error, result,
			    "another AF_XDP socket holds queue %u of %s: stop the program that has "
			    "it (`ss --xdp -p` may name it), or use another interface",
			    request->queue_id, nic->name);
	if (request->zero_copy)
		return explain_no_zero_copy(request, result, error);
	if (request->layout->segmented && result == -EINVAL)
		return FAIL(
			error, -EMSGSIZE,
			"this kernel cannot split a frame over several buffers, as Linux 6.6 can");
	return FAIL(error, result, "cannot bind to queue %u of %s: %s. Check `ethtool -l %s`",
		    request->queue_id, nic->name, fastpkt_strerror(result), nic->name);
}

static int bind_socket(const struct socket_request *request, struct fastpkt_queue *queue,
		       struct fastpkt_error *error)
{
	const struct queue_layout *layout = request->layout;
	/* Without a mode flag, the kernel would turn any failure into copy mode silently. */
	const struct xsk_socket_config config = {
		.rx_size = layout->rx_ring_size,
		.tx_size = layout->tx_ring_size,
		.libxdp_flags = XSK_LIBXDP_FLAGS__INHIBIT_PROG_LOAD,
		.bind_flags = XDP_USE_NEED_WAKEUP | (request->zero_copy ? XDP_ZEROCOPY : XDP_COPY) |
			      (layout->segmented ? BIND_SEGMENTS : 0),
	};
	uint64_t deadline = clock_now() + TEARDOWN_WAIT_S * NS_PER_S;
	int result, pause = 0;

	do {
		result = create_socket(request, queue, &config);
		if (result == -EBUSY)
			pause = clock_pause(TEARDOWN_PAUSE_NS, deadline);
	} while (result == -EBUSY && !pause);
	if (result)
		return explain_bind_failure(request, pause == -EINTR ? pause : result, error);
	queue->zero_copy = request->zero_copy;
	queue->completes_late =
		request->zero_copy && config.tx_size && !strcmp(request->nic->info.driver, "idpf");
	queue->fd = xsk_socket__fd(queue->socket);
	return 0;
}

/* libxdp makes a later socket's fill ring and binds it in one call, so its driver found none. */
static void start_sibling(struct fastpkt_queue *queue)
{
	fastpkt_queue_populate_fill_ring(queue);
	poll(&(struct pollfd){ queue->fd, POLLIN, 0 }, 1, 0);
}

static uint32_t raise_tx_budget(const struct fastpkt_queue *queue)
{
	uint32_t budget = queue->layout.tx_ring_size;

	if (setsockopt(queue->fd, SOL_XDP, OPTION_MAX_TX_SKB_BUDGET, &budget, sizeof(budget)))
		return KERNEL_TX_BUDGET;
	return budget;
}

static int set_option(const struct fastpkt_queue *queue, int name, int value)
{
	return setsockopt(queue->fd, SOL_SOCKET, name, &value, sizeof(value));
}

/*
 * In copy mode a frame is charged to the socket until the driver frees it, and the default allows
 * about 90 full-size frames: less than a fast link sends between two interrupts. A NIC's ring is
 * limit enough. A stacked device has only this limit to keep the qdisc below from overflowing.
 */
static void raise_send_buffer(const struct fastpkt_queue *queue, const struct nic *nic)
{
	if (nic->kind != NIC_HARDWARE || nic->lower.take_native_program)
		return;
	/* Without CAP_NET_ADMIN, the second call gets what net.core.wmem_max allows. */
	if (set_option(queue, SO_SNDBUFFORCE, SEND_BUFFER_BYTES))
		set_option(queue, SO_SNDBUF, SEND_BUFFER_BYTES);
}

static int enable_busy_poll(struct fastpkt_queue *queue, struct fastpkt_error *error)
{
	int result;

	queue->busy_poll = true;
	if (!set_option(queue, SO_PREFER_BUSY_POLL, 1) &&
	    !set_option(queue, SO_BUSY_POLL, BUSY_POLL_US) &&
	    !set_option(queue, SO_BUSY_POLL_BUDGET, BUSY_POLL_BUDGET))
		return 0;
	result = last_error();
	if (result == -EPERM)
		return FAIL(error, result,
			    "busy polling needs CAP_NET_ADMIN: run as root, with sudo");
	if (result == -ENOPROTOOPT)
		return FAIL(error, result,
			    "this kernel has no busy polling for AF_XDP, which takes "
			    "CONFIG_NET_RX_BUSY_POLL: run without busy polling");
	return FAIL(error, result, "cannot turn on busy polling: %s. Run without it",
		    fastpkt_strerror(result));
}

int fastpkt_socket_open(const struct socket_request *request, struct fastpkt_queue **opened,
			struct fastpkt_error *error)
{
	struct fastpkt_queue *queue =
		request->sibling
			? fastpkt_queue_create_beside(request->layout, request->sibling)
			: fastpkt_queue_create(request->layout, request->nic->info.numa_node);
	int result;

	if (!queue)
		return FAIL_NO_MEMORY(error);
	result = descriptors_require(DESCRIPTORS_FOR_BINDING, error);
	if (!result && !request->sibling)
		result = register_umem(request, queue, error);
	if (result == -ENOBUFS && request->zero_copy && driver_lacks_zero_copy(request, queue))
		result = explain_no_zero_copy(request, -EOPNOTSUPP, error);
	if (!result)
		result = bind_socket(request, queue, error);
	if (!result && request->sibling)
		start_sibling(queue);
	if (!result && request->busy_poll)
		result = enable_busy_poll(queue, error);
	if (result)
		goto close;
	if (!queue->zero_copy && queue->layout.tx_ring_size) {
		queue->tx_budget = raise_tx_budget(queue);
		raise_send_buffer(queue, request->nic);
	}
	*opened = queue;
	return 0;

close:
	fastpkt_socket_close(queue);
	return result;
}

void fastpkt_socket_close(struct fastpkt_queue *queue)
{
	if (!queue)
		return;
	fastpkt_fork_lock();
	fastpkt_fork_unlist(&queue->unshared);
	xsk_socket__delete(queue->socket);
	if (!queue_has_siblings(queue))
		xsk_umem__delete(queue->umem);
	fastpkt_fork_unlock();
	fastpkt_queue_destroy(queue);
}

void fastpkt_socket_add_tx_stats(const struct fastpkt_queue *queue,
				 struct fastpkt_port_stats *stats)
{
	const struct queue_counters *counters = &queue->counters;
	/* Submitted is read last, so that it covers the other two. */
	uint64_t sent = counter_read(&counters->tx_sent);
	uint64_t refused = counter_read(&counters->tx_drop_kernel);
	uint64_t submitted = counter_read(&counters->tx_submitted);
	uint64_t invalid = counter_read(&counters->tx_drop_invalid);

	stats->tx_offered += submitted + invalid;
	stats->tx_sent += sent;
	stats->tx_pending += subtract_or_zero(submitted, sent + refused);
	stats->tx_drop_kernel += refused;
	stats->tx_drop_invalid += invalid;
}

void fastpkt_socket_add_rx_stats(const struct fastpkt_queue *queue,
				 struct fastpkt_port_stats *stats)
{
	const struct queue_counters *counters = &queue->counters;
	uint64_t received = counter_read(&counters->rx_frames);
	struct xdp_statistics kernel = { 0 };
	socklen_t len = sizeof(kernel);

	getsockopt(queue->fd, SOL_XDP, XDP_STATISTICS, &kernel, &len);
	stats->rx_received += received;
	stats->rx_bytes += counter_read(&counters->rx_len) + received * FASTPKT_FCS_SIZE;
	stats->rx_waiting += queue_rx_waiting(queue);
	stats->rx_drop_oversize += counter_read(&counters->rx_drop_oversize);
	stats->rx_drop_fill_ring += kernel.rx_dropped;
	stats->rx_drop_rx_ring += kernel.rx_ring_full;
}
