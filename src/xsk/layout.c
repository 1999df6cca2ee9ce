/* SPDX-License-Identifier: MIT */
#include "xsk/layout.h"
#include "frame/headers.h"
#include "steer.h"
#include "xsk/ring_size.h"

#include <linux/bpf.h>

#define DEFAULT_RX_RING_SIZE 4096
#define SMALL_CHUNK 2048
#define LARGE_CHUNK 4096
#define LARGEST_BUFFER 16384

#define DEFAULT_TX_BUFFERS 2048
#define DEFAULT_JUMBO_BUFFERS 256

#define ASSUMED_DRIVER_RING 2048

int fastpkt_layout_check(const struct fastpkt_port_options *options, struct fastpkt_error *error)
{
	uint32_t buffers = options->tx_buffers;

	if (options->tx_buffer_len && options->role != FASTPKT_ROLE_SEND)
		return FAIL(error, -EINVAL, "tx_buffer_len needs FASTPKT_ROLE_SEND: leave it 0");
	if (buffers && (!powerof2(buffers) || buffers < FASTPKT_MIN_RING_SIZE ||
			buffers > FASTPKT_MAX_RING_SIZE))
		return FAIL(error, -EINVAL,
			    "the number of TX buffers is %u: use a power of two from %d to %d",
			    buffers, FASTPKT_MIN_RING_SIZE, FASTPKT_MAX_RING_SIZE);
	return fastpkt_ring_size_check(options, error);
}

/* For rings, and for buffers, which must not share a cache line. */
static uint32_t size_from(uint32_t least)
{
	return power_of_two_from(MAX(least, CACHE_LINE));
}

static void plan_receiving(struct queue_layout *layout, const struct fastpkt_port_options *options,
			   const struct layout_terms *terms)
{
	uint32_t driver_ring = terms->driver_ring ? terms->driver_ring : ASSUMED_DRIVER_RING;

	if (options->role != FASTPKT_ROLE_SEND)
		layout->rx_ring_size =
			options->rx_ring_size ? options->rx_ring_size : DEFAULT_RX_RING_SIZE;
	/* A zero-copy driver keeps its own ring's worth of buffers, even on a sender. */
	if (terms->zero_copy)
		layout->rx_buffers = size_from(driver_ring);
	if (terms->zero_copy || layout->rx_ring_size)
		layout->rx_buffers += layout->rx_ring_size + SPARE_BUFFERS;
	layout->fill_ring_size = size_from(layout->rx_buffers);
}

static void plan_buffers(struct queue_layout *layout, const struct fastpkt_port_options *options,
			 uint32_t longest)
{
	layout->max_tx_len = MIN(longest, layout->segmented ? LARGEST_BUFFER : layout->chunk_size);
	layout->tx_stride =
		size_from(MIN(layout->max_tx_len + layout->timestamp_len, LARGEST_BUFFER));
	layout->tx_buffers = options->tx_buffers;
	if (!layout->tx_buffers)
		layout->tx_buffers = layout->tx_stride > LARGE_CHUNK ? DEFAULT_JUMBO_BUFFERS
								     : DEFAULT_TX_BUFFERS;
}

static uint32_t link_len_at(uint32_t mtu)
{
	return mtu + ETHERNET_LEN + MAX_VLAN_TAGS * VLAN_TAG_LEN;
}

static uint32_t tx_ring_size_for(const struct queue_layout *layout, bool sends_rx_buffers)
{
	return size_from(layout->tx_buffers * MAX(layout->tx_stride / layout->chunk_size, 1) +
			 (sends_rx_buffers ? layout->rx_buffers : 0));
}

struct queue_layout fastpkt_layout_plan(const struct fastpkt_port_options *options,
					const struct layout_terms *terms)
{
	uint32_t mtu = MAX(terms->mtu, terms->partner_mtu), link_len = link_len_at(mtu);
	uint32_t longest = options->tx_buffer_len && options->tx_buffer_len < link_len
				   ? MIN(size_from(options->tx_buffer_len), link_len)
				   : link_len;
	uint32_t timestamp_len = options->timestamps ? sizeof(struct steer_timestamp) : 0;
	struct queue_layout layout = { .timestamp_len = timestamp_len, .chunk_size = LARGE_CHUNK };

	/* Small chunks are for copy mode alone: igb would split frames, and ENA refuses them. */
	if (!terms->zero_copy && link_len + timestamp_len + XDP_PACKET_HEADROOM <= SMALL_CHUNK)
		layout.chunk_size = SMALL_CHUNK;
	plan_receiving(&layout, options, terms);
	layout.segmented = terms->may_segment && mtu > JUMBO_MTU &&
			   (layout.rx_buffers || longest > layout.chunk_size);
	layout.max_rx_len = layout.chunk_size - XDP_PACKET_HEADROOM - timestamp_len;

	/* A frame that comes in segments is joined in a transmit buffer. */
	if (options->role != FASTPKT_ROLE_RECEIVE || layout.segmented)
		plan_buffers(&layout, options, longest);
	if (layout.segmented && layout.rx_ring_size)
		layout.max_rx_len = layout.tx_stride - timestamp_len;
	if (options->role != FASTPKT_ROLE_RECEIVE)
		layout.tx_ring_size = tx_ring_size_for(&layout, layout.rx_ring_size);
	layout.max_tx_len = MIN(layout.max_tx_len, link_len_at(terms->mtu));
	layout.completion_ring_size = MAX(layout.tx_ring_size, 1);
	layout.own_rx = (struct address_range){ 0, layout_rx_bytes(&layout) };
	layout.own_tx = (struct address_range){ layout.own_rx.bytes,
						layout_bytes(&layout) - layout.own_rx.bytes };
	return layout;
}

struct queue_layout fastpkt_layout_share(const struct layout_group *group, unsigned int port,
					 uint32_t place)
{
	const struct queue_layout *first = &group->plans[0], *second = &group->plans[1];
	const struct queue_layout *own = &group->plans[port];
	uint32_t first_rx = group->queues[0] * first->rx_buffers;
	uint32_t first_tx = group->queues[0] * first->tx_buffers;
	uint64_t rx_before = port * first_rx + place * own->rx_buffers;
	uint64_t tx_before = port * first_tx + place * own->tx_buffers;
	struct queue_layout layout = *own;

	layout.segmented = first->segmented || second->segmented;
	layout.chunk_size = MAX(first->chunk_size, second->chunk_size);
	layout.tx_stride = MAX(first->tx_stride, second->tx_stride);
	layout.rx_buffers = first_rx + group->queues[1] * second->rx_buffers;
	layout.tx_buffers = first_tx + group->queues[1] * second->tx_buffers;
	/* libxdp gives every socket of a UMEM fill and completion rings of the same sizes. */
	layout.fill_ring_size = MAX(first->fill_ring_size, second->fill_ring_size);
	layout.completion_ring_size = tx_ring_size_for(&layout, true);
	if (layout.tx_ring_size)
		layout.tx_ring_size = layout.completion_ring_size;
	layout.own_rx = (struct address_range){ rx_before * layout.chunk_size,
						(uint64_t)own->rx_buffers * layout.chunk_size };
	layout.own_tx =
		(struct address_range){ layout_rx_bytes(&layout) + tx_before * layout.tx_stride,
					(uint64_t)own->tx_buffers * layout.tx_stride };
	return layout;
}
