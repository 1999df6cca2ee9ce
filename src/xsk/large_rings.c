/* SPDX-License-Identifier: MIT */
#include "xsk/large_rings.h"
#include "base/clock.h"
#include "xsk/memory_room.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define MIB (1ULL << 20)
#define LARGE_BYTES (256 * MIB)

/* The kernel's record of a buffer, and the buffer's slots in the four rings. */
#define OVERHEAD_PER_BUFFER 256

/* For the rest of this process, and so that the machine is not left with nothing. */
#define HEADROOM_BYTES (64 * MIB)

/* The memory of a socket that was just closed comes back from a work item. */
#define RELEASE_WAIT_NS (200 * NS_PER_MS)
#define RELEASE_PAUSE_NS (20 * NS_PER_MS)

bool fastpkt_rings_are_large(const struct socket_request *request)
{
	return request->layout->rx_ring_size > FASTPKT_MAX_RING_SIZE ||
	       layout_bytes(request->layout) * request->port_queues >= LARGE_BYTES;
}

static bool kernel_lacks_memory_for_ring(uint32_t descriptors)
{
	int fd = socket(AF_XDP, SOCK_RAW | SOCK_CLOEXEC, 0);
	bool lacks;

	if (fd < 0)
		return false;
	lacks = setsockopt(fd, SOL_XDP, XDP_RX_RING, &descriptors, sizeof(descriptors)) &&
		errno == ENOMEM;
	close(fd);
	return lacks;
}

/* An older kernel wants each ring in one piece of physical memory, which is at most 4 MiB. */
static int check_kernel(const struct socket_request *request, struct fastpkt_error *error)
{
	const struct queue_layout *layout = request->layout;
	uint32_t longest = MAX(layout->rx_ring_size, layout->tx_ring_size);
	uint32_t size = layout->rx_ring_size;

	for (; size > FASTPKT_MAX_RING_SIZE && kernel_lacks_memory_for_ring(longest); size /= 2)
		longest /= 2;
	if (size == layout->rx_ring_size)
		return 0;
	return FAIL(error, -ENOMEM,
		    "this kernel cannot allocate the rings for %u frames on %s: use an RX ring of "
		    "at most %u frames, or a newer kernel",
		    layout->rx_ring_size, request->nic->info.name, size);
}

/* What the port would take from ordinary memory, if its RX rings had this size. */
static uint64_t bytes_needed(const struct socket_request *request, uint32_t ring_size,
			     const struct memory_room *room)
{
	const struct queue_layout *layout = request->layout;
	uint64_t fewer = layout->rx_ring_size - ring_size;
	uint64_t umem = layout_bytes(layout) - fewer * layout->chunk_size;
	uint64_t on_huge_pages = MIN(room->huge_bytes / umem, request->port_queues);

	return (request->port_queues - on_huge_pages) * umem + HEADROOM_BYTES +
	       (layout->rx_buffers - fewer) * OVERHEAD_PER_BUFFER * request->port_queues;
}

static int explain_shortage(const struct socket_request *request, const struct memory_room *room,
			    struct fastpkt_error *error)
{
	uint32_t asked = request->layout->rx_ring_size, size = asked;
	char remedy[sizeof("an RX ring of at most 4294967295 frames")] = "fewer queues";

	while (size >= FASTPKT_MIN_RING_SIZE && bytes_needed(request, size, room) > room->bytes)
		size /= 2;
	if (size >= FASTPKT_MIN_RING_SIZE)
		snprintf(remedy, sizeof(remedy), "an RX ring of at most %u frames", size);
	return FAIL(error, -ENOMEM,
		    "%u queue(s) on %s need %" PRIu64 " MiB of memory, and %s %" PRIu64
		    " MiB: use %s, or %s",
		    request->port_queues, request->nic->info.name,
		    (uint64_t)howmany(bytes_needed(request, asked, room), MIB),
		    room->is_of_cgroup ? "the limit of this process's control group leaves"
				       : "this machine can spare",
		    (uint64_t)(room->bytes / MIB), remedy,
		    room->is_of_cgroup ? "raise that limit" : "free some memory");
}

static int check_memory(const struct socket_request *request, struct fastpkt_error *error)
{
	uint64_t deadline = clock_now() + RELEASE_WAIT_NS;
	struct memory_room room;

	do {
		room = fastpkt_memory_room("");
		if (bytes_needed(request, request->layout->rx_ring_size, &room) <= room.bytes)
			return 0;
	} while (!clock_pause(RELEASE_PAUSE_NS, deadline));
	return explain_shortage(request, &room, error);
}

int fastpkt_large_rings_check(const struct socket_request *request, struct fastpkt_error *error)
{
	int result = check_kernel(request, error);

	if (!result &&
	    !fastpkt_memory_may_lock(layout_bytes(request->layout) * request->port_queues))
		result = fastpkt_socket_explain_umem_failure(request, -ENOBUFS, error);
	return result ? result : check_memory(request, error);
}
