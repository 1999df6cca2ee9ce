/* SPDX-License-Identifier: MIT */
#include "xsk/layout.h"
#include "frame/headers.h"

#include <linux/bpf.h>

#define DEFAULT_RX_RING_SIZE 4096
#define DEFAULT_TX_BUFFERS 2048
#define SMALL_CHUNK 2048
#define LARGE_CHUNK 4096

/* A zero-copy driver keeps a hardware ring's worth of buffers to itself, even on a sender. */
#define DRIVER_BUFFERS 2048

static int settle_ring_size(uint32_t *size, uint32_t otherwise, const char *name,
			    struct fastpkt_error *error)
{
	if (!*size)
		*size = otherwise;
	if (!powerof2(*size) || *size < FASTPKT_MIN_RING_SIZE || *size > FASTPKT_MAX_RING_SIZE)
		return FAIL(error, -EINVAL, "%s is %u: use a power of two from %d to %d", name,
			    *size, FASTPKT_MIN_RING_SIZE, FASTPKT_MAX_RING_SIZE);
	return 0;
}

int fastpkt_layout_settle(struct fastpkt_port_options *options, struct fastpkt_error *error)
{
	int result = settle_ring_size(&options->rx_ring_size, DEFAULT_RX_RING_SIZE,
				      "the RX ring's size", error);

	if (result)
		return result;
	if (options->tx_buffer_len && options->role != FASTPKT_ROLE_SEND)
		return FAIL(error, -EINVAL, "tx_buffer_len needs FASTPKT_ROLE_SEND: leave it 0");
	return settle_ring_size(&options->tx_buffers, DEFAULT_TX_BUFFERS,
				"the number of TX buffers", error);
}

static uint32_t power_of_two_from(uint32_t least)
{
	uint32_t power = CACHE_LINE;

	while (power < least)
		power *= 2;
	return power;
}

struct queue_layout fastpkt_layout_plan(const struct fastpkt_port_options *options, uint32_t mtu,
					bool zero_copy)
{
	bool receives = options->role != FASTPKT_ROLE_SEND;
	bool sends = options->role != FASTPKT_ROLE_RECEIVE;
	uint32_t link_len = mtu + ETHERNET_LEN + MAX_VLAN_TAGS * VLAN_TAG_LEN;
	struct queue_layout layout = { 0 };

	/* With small chunks igb splits frames, and ENA refuses zero-copy. */
	layout.chunk_size = zero_copy || link_len + XDP_PACKET_HEADROOM > SMALL_CHUNK ? LARGE_CHUNK
										      : SMALL_CHUNK;
	layout.rx_ring_size = receives ? options->rx_ring_size : 0;
	layout.rx_buffers = receives || zero_copy ? layout.rx_ring_size + DRIVER_BUFFERS : 0;
	layout.fill_ring_size = power_of_two_from(layout.rx_buffers);
	layout.max_rx_len = layout.chunk_size - XDP_PACKET_HEADROOM;
	if (!sends)
		return layout;

	layout.max_tx_len = MIN(link_len, layout.chunk_size);
	if (options->tx_buffer_len)
		layout.max_tx_len =
			MIN(layout.max_tx_len, power_of_two_from(options->tx_buffer_len));
	layout.tx_stride = power_of_two_from(layout.max_tx_len);
	layout.tx_buffers = options->tx_buffers;
	layout.tx_ring_size =
		power_of_two_from(layout.tx_buffers + (receives ? layout.rx_buffers : 0));
	return layout;
}
