/* SPDX-License-Identifier: MIT */
/* The AF_PACKET ring (TPACKET_V3), one socket for each worker. */
#include "capture/source/source.h"
#include "frame/headers.h"
#include "frame/sums.h"

#include <linux/if_arp.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <pcap/sll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

/* A block must hold the longest packet with its headers. */
#define BLOCK_BYTES (2U * FASTPKT_MAX_SNAPLEN)
#define MIN_BLOCKS 2
#define RING_SPAN_IN_DELAYS 64
#define LONGEST_IN_DELAYS 8
#define PREFETCH_BYTES 2048
#define LONGEST_LINK_HEADER 128
#define ROOM_BEFORE_PACKET (SLL2_HDR_LEN + VLAN_TAG_LEN)

struct ring {
	_Alignas(CACHE_LINE) int fd;
	uint8_t *blocks;
	uint32_t block;
	bool holds_block;
	uint32_t left_in_block;
	struct tpacket3_hdr *next;
	uint64_t refused; /* by the filter here, having passed the kernel's; read by any thread */
	uint64_t seen;	  /* packets in the blocks that have been taken */
	uint64_t seen_ns; /* the time of the last of them */
	uint64_t *drops_before; /* for each block: the ring's drops, when it was last given back */
	pthread_mutex_t
		lock; /* for the totals, because the kernel's start from 0 at each reading */
	struct source_counts totals;
	uint64_t passed_drops;
};

struct af_packet {
	struct live_filter filter;
	bool kernel_judges_untagged;
	bool cooked; /* the device's own link header is replaced or removed */
	uint32_t blocks;
	uint32_t opened;
	uint64_t passed_drops; /* of all rings */
	struct ring rings[FASTPKT_MAX_CAPTURE_THREADS];
};

static int set_option(const struct ring *ring, int name, int value)
{
	return setsockopt(ring->fd, SOL_PACKET, name, &value, sizeof(value));
}

/* A block is handed over at this time however empty, so few of them must each last longer. */
static unsigned int block_delay_ms(const struct fastpkt_capture *capture, uint32_t blocks)
{
	unsigned int delay = (unsigned int)capture_delay_ms(capture);

	return capture->options.immediate ? delay
					  : MAX(delay, MIN(delay * RING_SPAN_IN_DELAYS / blocks,
							   delay * LONGEST_IN_DELAYS));
}

static int map_ring(struct fastpkt_capture *capture, struct ring *ring, struct fastpkt_error *error)
{
	const struct af_packet *state = capture->state;
	struct tpacket_req3 request = { BLOCK_BYTES,
					state->blocks,
					BLOCK_BYTES,
					state->blocks,
					block_delay_ms(capture, state->blocks),
					0,
					0 };
	void *blocks;

	if (set_option(ring, PACKET_VERSION, TPACKET_V3) ||
	    set_option(ring, PACKET_RESERVE, ROOM_BEFORE_PACKET) ||
	    setsockopt(ring->fd, SOL_PACKET, PACKET_RX_RING, &request, sizeof(request)))
		return fastpkt_capture_explain(capture, last_error(), "make a ring", error);
	blocks = mmap(NULL, (size_t)state->blocks * BLOCK_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
		      ring->fd, 0);
	if (blocks == MAP_FAILED)
		return fastpkt_capture_explain(capture, last_error(), "map the ring", error);
	ring->blocks = blocks;
	return 0;
}

/* The first socket has the kernel pick a group that is free; the others join it. */
static int join_fanout(const struct af_packet *state, const struct ring *ring)
{
	int group = PACKET_FANOUT_FLAG_UNIQUEID << 16;
	socklen_t len = sizeof(group);

	if (ring != state->rings &&
	    getsockopt(state->rings->fd, SOL_PACKET, PACKET_FANOUT, &group, &len))
		return -1;
	if (set_option(ring, PACKET_FANOUT, group | PACKET_FANOUT_CBPF << 16))
		return -1;
	return ring == state->rings ? fastpkt_fanout_by_addresses(ring->fd) : 0;
}

/* It refuses everything until all have joined, or each would get a copy of the first packets. */
static int open_ring(struct fastpkt_capture *capture, struct ring *ring,
		     struct fastpkt_error *error)
{
	struct sockaddr_ll address = { AF_PACKET, htobe16(ETH_P_ALL),
				       .sll_ifindex = (int)capture->nic.index };
	struct af_packet *state = capture->state;
	int result;

	ring->fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	if (ring->fd < 0)
		return fastpkt_capture_explain(capture, last_error(), "open a packet socket",
					       error);
	state->opened++;
	pthread_mutex_init(&ring->lock, NULL);
	ring->drops_before = calloc(state->blocks, sizeof(*ring->drops_before));
	if (!ring->drops_before)
		return FAIL_NO_MEMORY(error);
	result = map_ring(capture, ring, error);
	if (result)
		return result;
	if (fastpkt_prefilter_refuse_all(ring->fd) ||
	    bind(ring->fd, (struct sockaddr *)&address, sizeof(address)) ||
	    (capture->info.threads > 1 && join_fanout(state, ring)))
		return fastpkt_capture_explain(capture, last_error(), "bind a packet socket",
					       error);
	return 0;
}

static int open_rings(struct fastpkt_capture *capture, struct fastpkt_error *error)
{
	struct af_packet *state = capture->state = fastpkt_alloc_lines(sizeof(*state));
	uint32_t snaplen = capture->info.snaplen;
	int result;

	if (!state)
		return FAIL_NO_MEMORY(error);
	result = fastpkt_capture_choose_link_type(capture, error);
	if (result)
		return result;
	state->cooked = capture->info.link_type != FASTPKT_LINK_ETHERNET &&
			capture->info.link_type != LINK_TYPE_DOCSIS;
	state->blocks = (uint32_t)MAX(capture->options.buffer_bytes / BLOCK_BYTES, MIN_BLOCKS);
	result = fastpkt_live_filter_open(&capture->options, capture->info.link_type,
					  &state->filter, error);
	for (uint32_t i = 0; i < capture->info.threads && !result; i++)
		result = open_ring(capture, &state->rings[i], error);
	if (result)
		return result;

	if (state->cooked)
		snaplen += LONGEST_LINK_HEADER;
	state->kernel_judges_untagged = true;
	for (uint32_t i = 0; i < capture->info.threads; i++) {
		bool judges;

		result = fastpkt_prefilter_attach(capture, state->rings[i].fd, &state->filter,
						  snaplen, &judges);
		if (result)
			return fastpkt_capture_explain(capture, result, "set the filter", error);
		state->kernel_judges_untagged &= judges;
	}
	return fastpkt_capture_set_promiscuous(capture, state->rings->fd, error);
}

static void prepend(struct fastpkt_packet *packet, uint32_t bytes)
{
	packet->data -= bytes;
	packet->caplen += bytes;
	packet->len += bytes;
}

static uint16_t tag_type(const struct tpacket3_hdr *header)
{
	return htobe16(header->tp_status & TP_STATUS_VLAN_TPID_VALID ? header->hv1.tp_vlan_tpid
								     : TYPE_VLAN);
}

static void restore_tag(struct fastpkt_packet *packet, const struct tpacket3_hdr *header,
			uint8_t *data)
{
	memmove(data - VLAN_TAG_LEN, data, MIN(ETHERNET_TYPE, packet->caplen));
	if (packet->caplen >= ETHERNET_TYPE) {
		store16(data + ETHERNET_TYPE - VLAN_TAG_LEN, tag_type(header));
		store_be16(data + ETHERNET_TYPE - 2, (uint16_t)header->hv1.tp_vlan_tci);
	}
	prepend(packet, VLAN_TAG_LEN);
}

static bool has_inner_tag(const struct fastpkt_packet *packet, const struct sockaddr_ll *link)
{
	uint16_t type;

	if (link->sll_hatype != ARPHRD_ETHER || packet->caplen < ETHERNET_LEN)
		return false;
	type = load_be16(packet->data + ETHERNET_TYPE);
	return type == ETH_P_8021Q || type == ETH_P_8021AD || type == ETH_P_QINQ1;
}

/*
 * Returns the type of what is left. A SOCK_DGRAM socket would do this too, but for a frame with
 * two tags it gives a type that does not fit the bytes, and it loses the tags of outgoing frames.
 */
static uint16_t remove_link_header(struct fastpkt_packet *packet, const struct tpacket3_hdr *header,
				   const struct sockaddr_ll *link)
{
	uint32_t len = (uint32_t)subtract_or_zero(header->tp_net, header->tp_mac);
	uint16_t type = link->sll_protocol;

	if (has_inner_tag(packet, link)) {
		type = load16(packet->data + ETHERNET_TYPE);
		len = ETHERNET_LEN;
	}
	len = MIN(len, packet->caplen);
	packet->data += len;
	packet->caplen -= len;
	packet->len -= len;
	return type;
}

static void prepend_first_version(struct fastpkt_packet *packet, const struct sll2_header *second,
				  uint8_t *data)
{
	struct sll_header first = { htobe16(second->sll2_pkttype), second->sll2_hatype,
				    htobe16(second->sll2_halen),
				    .sll_protocol = second->sll2_protocol };

	memcpy(first.sll_addr, second->sll2_addr, sizeof(first.sll_addr));
	memcpy(data - SLL_HDR_LEN, &first, SLL_HDR_LEN);
	prepend(packet, SLL_HDR_LEN);
}

static void cook(struct fastpkt_packet *packet, const struct tpacket3_hdr *header,
		 const struct sockaddr_ll *link, uint8_t *data)
{
	struct sll2_header cooked = { remove_link_header(packet, header, link),
				      0,
				      htobe32((uint32_t)link->sll_ifindex),
				      htobe16(link->sll_hatype),
				      link->sll_pkttype,
				      link->sll_halen,
				      { 0 } };

	if (packet->link_type == FASTPKT_LINK_RAW)
		return;
	data += header->tp_snaplen - packet->caplen;
	memcpy(cooked.sll2_addr, link->sll_addr, MIN(link->sll_halen, sizeof(cooked.sll2_addr)));
	if (header->tp_status & TP_STATUS_VLAN_VALID) {
		data -= VLAN_TAG_LEN;
		store_be16(data, (uint16_t)header->hv1.tp_vlan_tci);
		store16(data + 2, cooked.sll2_protocol);
		cooked.sll2_protocol = tag_type(header);
		prepend(packet, VLAN_TAG_LEN);
	}
	if (packet->link_type == FASTPKT_LINK_LINUX_SLL) {
		prepend_first_version(packet, &cooked, data);
		return;
	}
	memcpy(data - SLL2_HDR_LEN, &cooked, SLL2_HDR_LEN);
	prepend(packet, SLL2_HDR_LEN);
}

/* Returns whether the packet is wanted. */
static bool take_packet(const struct fastpkt_capture *capture, struct tpacket3_hdr *header,
			struct fastpkt_packet *packet)
{
	const struct sockaddr_ll *link =
		(const void *)((uint8_t *)header +
			       roundup(sizeof(*header), (size_t)TPACKET_ALIGNMENT));
	const struct af_packet *state = capture->state;
	bool tagged = header->tp_status & TP_STATUS_VLAN_VALID;
	uint8_t *data = (uint8_t *)header + header->tp_mac;

	*packet = (struct fastpkt_packet){
		.data = data,
		.time_ns = header->tp_sec * NS_PER_S + header->tp_nsec,
		.caplen = header->tp_snaplen,
		.len = header->tp_len,
		.link_type = capture->info.link_type,
		.direction = link->sll_pkttype == PACKET_OUTGOING ? FASTPKT_DIRECTION_OUT
								  : FASTPKT_DIRECTION_IN,
	};
	if (state->cooked)
		cook(packet, header, link, data);
	else if (tagged && packet->link_type == FASTPKT_LINK_ETHERNET)
		restore_tag(packet, header, data);
	if (state->filter.inbound && (tagged || !state->kernel_judges_untagged) &&
	    !fastpkt_filter_matches(link->sll_pkttype == PACKET_OUTGOING ? state->filter.outbound
									 : state->filter.inbound,
				    packet->data, packet->caplen, packet->len))
		return false;
	packet->caplen = MIN(packet->caplen, capture->info.snaplen);
	return true;
}

static struct source_counts read_totals(struct ring *ring)
{
	struct tpacket_stats_v3 kernel = { 0 };
	socklen_t len = sizeof(kernel);
	struct source_counts totals;

	pthread_mutex_lock(&ring->lock);
	getsockopt(ring->fd, SOL_PACKET, PACKET_STATISTICS, &kernel, &len);
	ring->totals.arrived += kernel.tp_packets - kernel.tp_drops;
	ring->totals.drop_ring += kernel.tp_drops;
	totals = ring->totals;
	pthread_mutex_unlock(&ring->lock);
	return totals;
}

/*
 * The kernel drops only while it waits for the oldest block. So the drops up to that block's return
 * come after all packets in the other blocks, and before those that it gets next.
 */
static void pass_block(struct af_packet *state, struct ring *ring)
{
	uint64_t drops;

	ring->drops_before[ring->block] = read_totals(ring).drop_ring;
	ring->block = (ring->block + 1) % state->blocks;
	drops = ring->drops_before[ring->block];
	if (drops != ring->passed_drops)
		__atomic_fetch_add(&state->passed_drops, drops - ring->passed_drops,
				   __ATOMIC_RELAXED);
	ring->passed_drops = drops;
}

static uint64_t passed_drops(const struct fastpkt_capture *capture)
{
	const struct af_packet *state = capture->state;

	return __atomic_load_n(&state->passed_drops, __ATOMIC_RELAXED);
}

/* Gives back the block that has been read, and takes the next if the kernel is done with it. */
static void next_block(struct af_packet *state, struct ring *ring)
{
	struct tpacket_block_desc *block =
		(void *)(ring->blocks + (size_t)ring->block * BLOCK_BYTES);

	if (ring->holds_block) {
		__atomic_store_n(&block->hdr.bh1.block_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
		pass_block(state, ring);
		block = (void *)(ring->blocks + (size_t)ring->block * BLOCK_BYTES);
	}
	ring->holds_block =
		__atomic_load_n(&block->hdr.bh1.block_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER;
	if (!ring->holds_block)
		return;
	ring->left_in_block = block->hdr.bh1.num_pkts;
	ring->seen += ring->left_in_block;
	if (ring->left_in_block)
		ring->seen_ns = block->hdr.bh1.ts_last_pkt.ts_sec * NS_PER_S +
				block->hdr.bh1.ts_last_pkt.ts_nsec;
	ring->next = (void *)((uint8_t *)block + block->hdr.bh1.offset_to_first_pkt);
}

static int read_ring(struct fastpkt_capture *capture, unsigned int worker,
		     struct fastpkt_packet packets[CAPTURE_BATCH], struct fastpkt_error *error)
{
	struct af_packet *state = capture->state;
	struct ring *ring = &state->rings[worker];
	int count = 0;

	if (!ring->left_in_block)
		next_block(state, ring);
	for (; ring->left_in_block && count < CAPTURE_BATCH; ring->left_in_block--) {
		struct tpacket3_hdr *header = ring->next;

		ring->next = (void *)((uint8_t *)header + header->tp_next_offset);
		/* Each header leads to the next, so the hardware cannot run ahead by itself. */
		__builtin_prefetch((uint8_t *)header + PREFETCH_BYTES);
		__builtin_prefetch((uint8_t *)header + PREFETCH_BYTES + CACHE_LINE);
		if (take_packet(capture, header, &packets[count]))
			packets[count++].queue = (uint16_t)worker;
		else
			counter_add(&ring->refused, 1);
	}
	return count;
}

/* The kernel counts a packet at once, though it hands over the packet's block only later. */
static uint64_t complete_until(struct fastpkt_capture *capture, uint64_t read_ns)
{
	struct ring *ring = ((struct af_packet *)capture->state)->rings;

	return read_totals(ring).arrived == ring->seen ? read_ns - IN_FLIGHT_NS : ring->seen_ns;
}

static void wait_for_block(struct fastpkt_capture *capture, unsigned int worker, int timeout_ms)
{
	const struct ring *ring = &((struct af_packet *)capture->state)->rings[worker];
	struct pollfd fds[2] = { { ring->fd, POLLIN, 0 } };
	socklen_t len = sizeof(int);
	int cause;

	if (ring->holds_block)
		return;
	fastpkt_capture_poll(capture, fds, 1, timeout_ms);
	/* The link went down. Reading that clears it, and the socket resumes by itself. */
	if (fds->revents & POLLERR)
		getsockopt(ring->fd, SOL_SOCKET, SO_ERROR, &cause, &len);
}

static void shut_rings(struct fastpkt_capture *capture)
{
	const struct af_packet *state = capture->state;

	for (uint32_t i = 0; i < state->opened; i++)
		fastpkt_prefilter_refuse_all(state->rings[i].fd);
}

static struct source_counts count_packets(struct fastpkt_capture *capture)
{
	struct af_packet *state = capture->state;
	struct source_counts counts = { 0 };
	uint64_t refused = 0;

	for (uint32_t i = 0; i < state->opened; i++) {
		struct source_counts totals;

		refused += counter_read(&state->rings[i].refused);
		totals = read_totals(&state->rings[i]);
		counts.arrived += totals.arrived;
		counts.drop_ring += totals.drop_ring;
	}
	counts.arrived = subtract_or_zero(counts.arrived, refused);
	return counts;
}

static void close_rings(struct fastpkt_capture *capture)
{
	struct af_packet *state = capture->state;

	for (uint32_t i = 0; i < state->opened; i++) {
		if (state->rings[i].blocks)
			munmap(state->rings[i].blocks, (size_t)state->blocks * BLOCK_BYTES);
		close(state->rings[i].fd);
		free(state->rings[i].drops_before);
		pthread_mutex_destroy(&state->rings[i].lock);
	}
	fastpkt_live_filter_close(&state->filter);
}

const struct source fastpkt_source_af_packet = {
	.open = open_rings,
	.read = read_ring,
	.wait = wait_for_block,
	.shut = shut_rings,
	.count = count_packets,
	.passed_drops = passed_drops,
	.complete_until = complete_until,
	.close = close_rings,
};
