/* SPDX-License-Identifier: MIT */
/* How a queue's UMEM is divided, and how long its rings are. */
#pragma once

#include "base/base.h"

#include <fastpkt/port.h>

/* Receive chunks come first, then the transmit buffers, which may be several to a chunk. */
struct queue_layout {
	uint32_t chunk_size;
	uint32_t rx_buffers;
	uint32_t tx_buffers;
	uint32_t tx_stride;
	uint32_t max_rx_len;
	uint32_t max_tx_len;
	/* Every ring but RX has room for all the buffers that can reach it, so is never full. */
	uint32_t fill_ring_size;
	uint32_t rx_ring_size; /* 0: the socket has none */
	uint32_t tx_ring_size; /* likewise; the completion ring is as long */
};

/* Fills in the defaults of the ring sizes, and checks them. */
int fastpkt_layout_settle(struct fastpkt_port_options *options, struct fastpkt_error *error);

struct queue_layout fastpkt_layout_plan(const struct fastpkt_port_options *options, uint32_t mtu,
					bool zero_copy);

static inline uint64_t layout_rx_bytes(const struct queue_layout *layout)
{
	return (uint64_t)layout->rx_buffers * layout->chunk_size;
}

static inline uint64_t layout_bytes(const struct queue_layout *layout)
{
	return layout_rx_bytes(layout) + (uint64_t)layout->tx_buffers * layout->tx_stride;
}
