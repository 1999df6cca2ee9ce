/* SPDX-License-Identifier: MIT */
#include "xsk/layout.h"
#include "frame/headers.h"
#include "steer.h"

#include <linux/bpf.h>

#define DEFAULT_RX_RING_SIZE 4096
#define SMALL_CHUNK 2048
#define LARGE_CHUNK 4096
#define LARGEST_BUFFER 16384

#define DEFAULT_TX_BUFFERS 2048
#define DEFAULT_JUMBO_BUFFERS 256

#define ASSUMED_DRIVER_RING 2048

static int check_ring_size(uint32_t size, const char *name, struct fastpkt_error *error)
{
	if (size &&
	    (!powerof2(size) || size < FASTPKT_MIN_RING_SIZE || size > FASTPKT_MAX_RING_SIZE))
		return FAIL(error, -EINVAL, "%s is %u: use a power of two from %d to %d", name,
			    size, FASTPKT_MIN_RING_SIZE, FASTPKT_MAX_RING_SIZE);
	return 0;
}

int fastpkt_layout_check(const struct fastpkt_port_options *options, struct fastpkt_error *error)
{
	int result = check_ring_size(options->rx_ring_size, "the RX ring's size", error);

	if (!result && options->tx_buffer_len && options->role != FASTPKT_ROLE_SEND)
		return FAIL(error, -EINVAL, "tx_buffer_len needs FASTPKT_ROLE_SEND: leave it 0");
	return result ? result
		      : check_ring_size(options->tx_buffers, "the number of TX buffers", error);
}

static uint32_t power_of_two_from(uint32_t least)
{
	uint32_t power = CACHE_LINE;

	while (power < least)
		power *= 2;
	return power;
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
		layout->rx_buffers = power_of_two_from(driver_ring);
	if (terms->zero_copy || layout->rx_ring_size)
		layout->rx_buffers += layout->rx_ring_size + SPARE_BUFFERS;
	layout->fill_ring_size = power_of_two_from(layout->rx_buffers);
}

static void plan_buffers(struct queue_layout *layout, const struct fastpkt_port_options *options,
			 uint32_t longest)
{
	layout->max_tx_len = MIN(longest, layout->segmented ? LARGEST_BUFFER : layout->chunk_size);
	layout->tx_stride =
		power_of_two_from(MIN(layout->max_tx_len + layout->stamp_len, LARGEST_BUFFER));
	layout->tx_buffers = options->tx_buffers;
	if (!layout->tx_buffers)
		layout->tx_buffers = layout->tx_stride > LARGE_CHUNK ? DEFAULT_JUMBO_BUFFERS
								     : DEFAULT_TX_BUFFERS;
}

struct queue_layout fastpkt_layout_plan(const struct fastpkt_port_options *options,
					const struct layout_terms *terms)
{
	uint32_t link_len = terms->mtu + ETHERNET_LEN + MAX_VLAN_TAGS * VLAN_TAG_LEN;
	uint32_t longest = options->tx_buffer_len && options->tx_buffer_len < link_len
				   ? MIN(power_of_two_from(options->tx_buffer_len), link_len)
				   : link_len;
	uint32_t stamp_len = options->timestamps ? sizeof(struct steer_stamp) : 0;
	struct queue_layout layout = { .stamp_len = stamp_len, .chunk_size = LARGE_CHUNK };

	/* Small chunks are for copy mode alone: igb would split frames, and ENA refuses them. */
	if (!terms->zero_copy && link_len + stamp_len + XDP_PACKET_HEADROOM <= SMALL_CHUNK)
		layout.chunk_size = SMALL_CHUNK;
	plan_receiving(&layout, options, terms);
	layout.segmented = terms->may_segment && terms->mtu > JUMBO_MTU &&
			   (layout.rx_buffers || longest > layout.chunk_size);
	layout.max_rx_len = layout.chunk_size - XDP_PACKET_HEADROOM - stamp_len;

	/* A frame that comes in segments is joined in a transmit buffer. */
	if (options->role != FASTPKT_ROLE_RECEIVE || layout.segmented)
		plan_buffers(&layout, options, longest);
	if (layout.segmented && layout.rx_ring_size)
		layout.max_rx_len = layout.tx_stride - stamp_len;
	if (options->role != FASTPKT_ROLE_RECEIVE)
		layout.tx_ring_size = power_of_two_from(
			layout.tx_buffers * MAX(layout.tx_stride / layout.chunk_size, 1) +
			(layout.rx_ring_size ? layout.rx_buffers : 0));
	return layout;
}
