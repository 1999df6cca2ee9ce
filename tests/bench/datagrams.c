/* SPDX-License-Identifier: MIT */
/*
 * The library's own cost for a datagram, on rings in memory.
 * Usage: bench-datagrams reply|reply-unverified|send ipv4|ipv6|vlan PAYLOAD DATAGRAMS
 * A path that ends in -2k receives into buffers of 2 KiB, as copy mode does.
 * Prints how many datagrams it ran, and the nanoseconds that each took.
 *
 * A reply's time covers the RX ring, every check of the request, its peer, a change of the payload,
 * the reply's headers and checksums, the TX and completion rings, and the refill. It also covers
 * the model's completing. A whole ring arrives before any of it is read, from 256 peers, so the
 * frames have left the nearest cache.
 */
#include "base/clock.h"
#include "datagram_model.h"

#include <inttypes.h>
#include <stdio.h>

#define MTU 1500
#define PEERS 256
#define BURST 64

struct bench {
	struct memory_queue *memory;
	struct fastpkt_udp *udp;
	struct model_frame requests[PEERS];
	struct fastpkt_udp_peer peers[PEERS];
	uint8_t payload[MTU];
	uint32_t len;
};

static void require(bool condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "bench-datagrams: %s\n", what);
	exit(1);
}

static void make_requests(struct bench *bench, const char *kind)
{
	for (uint32_t i = 0; i < PEERS; i++) {
		struct model_packet packet = model_request(strcmp(kind, "ipv6") ? 4 : 6);

		packet.source_port = (uint16_t)(packet.source_port + i);
		packet.vlan_tags[0] = strcmp(kind, "vlan") ? 0 : MODEL_VLAN_TAG;
		packet.payload = bench->payload;
		packet.len = bench->len;
		model_build(&packet, &bench->requests[i]);
	}
}

static void deliver(struct bench *bench, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		require(memory_queue_deliver(bench->memory, bench->requests[i % PEERS].bytes,
					     bench->requests[i % PEERS].len),
			"a buffer went missing");
}

/* The instruction guard counts this function and the next by their names. */
static NEVER_INLINE int step_replying(struct bench *bench)
{
	const struct fastpkt_datagram *requests[BURST];
	struct fastpkt_udp *udp = bench->udp;
	int count = fastpkt_udp_receive(udp, requests, BURST, 0);

	for (int i = 0; i < count; i++) {
		requests[i]->payload[0]++;
		fastpkt_udp_reply(udp, requests[i], requests[i]->len);
	}
	return count;
}

static NEVER_INLINE void step_sending(struct bench *bench, const struct fastpkt_udp_peer *peers)
{
	for (int i = 0; i < BURST; i++)
		fastpkt_udp_send(bench->udp, &peers[i], bench->payload, bench->len);
}

static uint64_t time_replying(struct bench *bench, uint64_t datagrams)
{
	uint64_t ns = 0;

	while (bench->udp->counters.rx_datagrams < datagrams) {
		uint64_t start, before = bench->udp->counters.rx_datagrams;

		deliver(bench, bench->memory->queue->layout.rx_ring_size);
		for (start = clock_now(); step_replying(bench) > 0;)
			memory_queue_transmit(bench->memory, NULL, BURST);
		ns += clock_now() - start;
		require(bench->udp->counters.rx_datagrams > before, "the requests were dropped");
	}
	require(bench->memory->queue->counters.tx_sent == bench->udp->counters.rx_datagrams,
		"datagrams went unanswered");
	return ns;
}

static uint64_t time_sending(struct bench *bench, uint64_t datagrams)
{
	const struct fastpkt_datagram *request;
	uint64_t start;

	deliver(bench, PEERS);
	for (int i = 0; i < PEERS; i++) {
		require(fastpkt_udp_receive(bench->udp, &request, 1, 0) == 1,
			"a request was dropped");
		bench->peers[i] = request->peer;
	}
	start = clock_now();
	for (uint64_t sent = 0; sent < datagrams; sent += BURST) {
		step_sending(bench, bench->peers + sent % PEERS);
		require(memory_queue_transmit(bench->memory, NULL, BURST) == BURST,
			"datagrams went missing");
	}
	return clock_now() - start;
}

int main(int argc, char **argv)
{
	const struct fastpkt_port_options port = { 0 };
	static struct bench bench;
	uint64_t datagrams, ns;

	require(argc == 5, "give reply|reply-unverified|send ipv4|ipv6|vlan PAYLOAD DATAGRAMS");
	bench.len = (uint32_t)strtoul(argv[3], NULL, 10);
	datagrams = strtoull(argv[4], NULL, 10);
	require(bench.len && bench.len <= MTU && datagrams,
		"give a payload that fits, and a count");
	for (uint32_t i = 0; i < bench.len; i++)
		bench.payload[i] = (uint8_t)(i * 37 + 11);
	bench.memory = strstr(argv[1], "-2k") ? memory_queue_open_as_in_copy_mode(port, MTU)
					      : memory_queue_open(port, MTU);
	bench.udp = model_endpoint(&bench.memory, 1, MTU,
				   (struct fastpkt_udp_options){
					   .skip_verification = !!strstr(argv[1], "unverified") });
	make_requests(&bench, argv[2]);
	ns = !strstr(argv[1], "send") ? time_replying(&bench, datagrams)
				      : time_sending(&bench, datagrams);
	datagrams = bench.udp->counters.tx_datagrams;
	printf("%" PRIu64 " %.3f\n", datagrams, (double)ns / (double)datagrams);
	fastpkt_udp_close(bench.udp);
	memory_queue_close(bench.memory);
	return 0;
}
