/* SPDX-License-Identifier: MIT */
#include "memory_queue.h"

#include <linux/bpf.h>
#include <stdlib.h>
#include <string.h>

/* The indices start just below their wrap, which a fast link reaches in minutes. */
#define FIRST_INDEX (UINT32_MAX - 1000)

#define CONNECT(ring, memory, ring_size, slot_type)                                                \
	do {                                                                                       \
		(memory).producer = (memory).consumer = FIRST_INDEX;                               \
		(memory).slots = fastpkt_alloc_lines(MAX(ring_size, 1) * sizeof(slot_type));       \
		(ring) = (typeof(ring)){ FIRST_INDEX,	 FIRST_INDEX,	     (ring_size)-1,        \
					 ring_size,	 &(memory).producer, &(memory).consumer,   \
					 (memory).slots, &(memory).flags };                        \
	} while (0)

static struct queue_layout plan(const struct fastpkt_port_options *options, uint32_t mtu,
				bool zero_copy)
{
	if (fastpkt_layout_check(options, NULL))
		abort();
	return fastpkt_layout_plan(
		options,
		&(struct layout_terms){ .mtu = mtu, .zero_copy = zero_copy, .may_segment = true });
}

static struct memory_queue *create(struct queue_layout layout, struct fastpkt_queue *sibling)
{
	struct memory_queue *memory = fastpkt_alloc_lines(sizeof(*memory));
	struct fastpkt_queue *queue;

	if (!memory)
		abort();
	queue = memory->queue = sibling ? fastpkt_queue_create_beside(&layout, sibling)
					: fastpkt_queue_create(&layout, -1);
	if (!queue)
		abort();
	queue->zero_copy = true;
	queue->tx_taken = FIRST_INDEX;
	CONNECT(queue->tx, memory->tx, layout.tx_ring_size, struct xdp_desc);
	CONNECT(queue->completion, memory->completion, layout.tx_ring_size, uint64_t);
	CONNECT(queue->rx, memory->rx, layout.rx_ring_size, struct xdp_desc);
	CONNECT(queue->fill, memory->fill, layout.fill_ring_size, uint64_t);
	fastpkt_queue_populate_fill_ring(queue);
	return memory;
}

struct memory_queue *memory_queue_open(struct fastpkt_port_options options, uint32_t mtu)
{
	return create(plan(&options, mtu, true), NULL);
}

struct memory_queue *memory_queue_open_as_in_copy_mode(struct fastpkt_port_options options,
						       uint32_t mtu)
{
	return create(plan(&options, mtu, false), NULL);
}

void memory_queue_open_siblings(struct fastpkt_port_options first, uint32_t first_count,
				struct fastpkt_port_options second, uint32_t mtu,
				struct memory_queue **siblings)
{
	const struct layout_group group = { { plan(&first, mtu, true), plan(&second, mtu, true) },
					    { first_count, 1 } };

	for (uint32_t i = 0; i <= first_count; i++)
		siblings[i] = create(
			fastpkt_layout_share(&group, i == first_count, i == first_count ? 0 : i),
			i ? siblings[0]->queue : NULL);
}

void memory_queue_close(struct memory_queue *memory)
{
	free(memory->tx.slots);
	free(memory->completion.slots);
	free(memory->rx.slots);
	free(memory->fill.slots);
	fastpkt_queue_destroy(memory->queue);
	free(memory);
}

unsigned int memory_queue_transmit(struct memory_queue *memory, struct fastpkt_frame *frames,
				   unsigned int count)
{
	const struct xdp_desc *descriptors = memory->tx.slots;
	uint64_t *completions = memory->completion.slots;
	uint32_t mask = memory->queue->tx.mask, first = memory->tx.consumer;

	count = MIN(count, memory->tx.producer - first);
	for (uint32_t i = 0; i < count; i++) {
		const struct xdp_desc *descriptor = &descriptors[(first + i) & mask];

		completions[(first + i) & mask] = descriptor->addr;
		if (frames)
			frames[i] =
				(struct fastpkt_frame){ memory->queue->area.base + descriptor->addr,
							descriptor->len };
	}
	memory->tx.consumer += count;
	memory->completion.producer += count;
	return count;
}

bool memory_queue_deliver(struct memory_queue *memory, const uint8_t *data, uint32_t len)
{
	const struct fastpkt_queue *queue = memory->queue;
	struct xdp_desc *descriptors = memory->rx.slots;
	const uint64_t *buffers = memory->fill.slots;
	uint64_t address;

	if (memory->fill.consumer == memory->fill.producer ||
	    memory->rx.producer - memory->rx.consumer == queue->rx.size)
		return false;
	address = buffers[memory->fill.consumer++ & queue->fill.mask];
	address += XDP_PACKET_HEADROOM - address % queue->layout.chunk_size;
	memcpy(queue->area.base + address, data, len);
	descriptors[memory->rx.producer++ & queue->rx.mask] = (struct xdp_desc){ address, len, 0 };
	return true;
}
