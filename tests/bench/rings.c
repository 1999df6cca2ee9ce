/* SPDX-License-Identifier: MIT */
/*
 * The library's own cost per frame: the sender's and the sink's real loops, on rings in memory.
 * Usage: bench-rings send|send-verify|receive|receive-verify|receive-verify-streams|echo SIZE
 * FRAMES A path that ends in -2k receives into buffers of 2 KiB, as copy mode does. Prints how many
 * frames it ran, and the nanoseconds that each took.
 */
#include "memory_queue.h"
#include "receive/receive_loop.h"
#include "send/send_loop.h"
#include "xsk/port.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A NIC takes turns among its queues, so a receiver sees their streams interleaved. */
#define STREAMS 4
#define MTU 1500

struct timing {
	uint64_t frames;
	uint64_t ns;
};

static void require(bool condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "bench-rings: %s\n", what);
	exit(1);
}

/* The stamp of named streams, which a test with both ends uses too. */
static struct fastpkt_builder *open_stream_builder(uint32_t size, uint32_t index)
{
	const struct fastpkt_range sizes = { size, size };
	const struct fastpkt_stream stream = { .struct_size = sizeof(stream),
					       .destination = { { 198, 19, 0, 2 }, 4, 0 },
					       .sizes = { &sizes, 1 } };
	const struct builder_options options = { .stamp_format = STAMP_OF_STREAM,
						 .stamp_id = FASTPKT_MAX_STREAMS + index };
	struct fastpkt_builder *builder;
	struct fastpkt_error error = { 0 };

	require(!fastpkt_builder_create(&stream, &options, &builder, &error), error.message);
	return builder;
}

static struct fastpkt_builder *open_builder(uint32_t size, uint32_t stream_id)
{
	struct fastpkt_flow flow = { .struct_size = sizeof(flow),
				     .destination = { { 198, 19, 0, 2 }, 4, 0 },
				     .frame_size = size,
				     .stream_id = stream_id };
	struct fastpkt_builder *builder;
	struct fastpkt_error error = { 0 };

	require(!fastpkt_builder_open(&flow, &builder, &error), error.message);
	return builder;
}

/* As on a full link, every buffer is in flight. The model's completing is timed too. */
static struct timing time_sending(struct fastpkt_builder *builder, uint64_t frames)
{
	struct memory_queue *memory = memory_queue_open(
		(struct fastpkt_port_options){
			.role = FASTPKT_ROLE_SEND,
			.tx_buffer_len = fastpkt_builder_frame_size(builder) - FASTPKT_FCS_SIZE },
		MTU);
	static struct send_loop loop = { .batch = DEFAULT_BATCH };
	uint64_t start, now;

	require(!fastpkt_method_af_xdp.open(&(struct tx_request){ .queue = memory->queue },
					    &loop.backend, NULL),
		"out of memory");
	loop.builder = builder;
	loop.remaining = frames;
	fastpkt_method_af_xdp.prepare(loop.backend, builder);
	for (start = now = clock_now(); loop.remaining; now = clock_now()) {
		require(fastpkt_send_loop_step(&loop, now - start) > 0, "a burst was empty");
		if (!memory->queue->free_count)
			memory_queue_transmit(memory, NULL, DEFAULT_BATCH);
	}
	require(memory->queue->counters.tx_submitted == frames, "frames went missing");
	fastpkt_method_af_xdp.close(loop.backend);
	memory_queue_close(memory);
	return (struct timing){ frames, now - start };
}

static struct memory_queue *open_receiver(enum fastpkt_role role, const char *path)
{
	const struct fastpkt_port_options options = { .role = role };

	return strstr(path, "-2k") ? memory_queue_open_as_in_copy_mode(options, MTU)
				   : memory_queue_open(options, MTU);
}

static void fill_ring(struct memory_queue *memory, struct fastpkt_builder **builders)
{
	static uint8_t bytes[FASTPKT_MAX_FRAME_SIZE];
	struct fastpkt_frame frame = { bytes, sizeof(bytes) };

	for (uint32_t i = 0; i < memory->queue->layout.rx_ring_size; i++) {
		fastpkt_builder_build(builders[i % STREAMS], &frame, 1);
		require(memory_queue_deliver(memory, bytes, frame.len), "a buffer went missing");
	}
}

/* A whole ring arrives before any of it is read, so the frames have left the nearer caches. */
static struct timing time_receiving(struct fastpkt_builder **builders, uint64_t frames,
				    const char *path)
{
	struct memory_queue *memory = open_receiver(FASTPKT_ROLE_RECEIVE, path);
	bool verifies = strstr(path, "verify");
	struct loss_tracker *loss_tracker = fastpkt_loss_tracker_open();
	struct verifier_counters faults = { 0 };
	static struct receive_loop loop;
	uint64_t ns = 0;

	loop.queue = memory->queue;
	loop.verifier = verifies ? fastpkt_verifier_open(loss_tracker) : NULL;
	while (loop.counters.frames < frames) {
		uint64_t start, now;

		fill_ring(memory, builders);
		for (start = now = clock_now(); fastpkt_receive_loop_step(&loop, now);)
			now = clock_now();
		ns += now - start;
	}
	if (verifies) {
		fastpkt_verifier_flush(loop.verifier);
		fastpkt_verifier_add_counters(loop.verifier, &faults);
		require(!faults.corrupt && fastpkt_loss_tracker_totals(loss_tracker).arrived ==
						   loop.counters.frames,
			"the frames did not verify");
	}
	fastpkt_verifier_close(loop.verifier);
	fastpkt_loss_tracker_close(loss_tracker);
	memory_queue_close(memory);
	return (struct timing){ loop.counters.frames, ns };
}

/* The frames arrive as for receiving. The model's completing is timed too. */
static struct timing time_echoing(struct fastpkt_builder **builders, uint64_t frames,
				  const char *path)
{
	struct memory_queue *memory = open_receiver(FASTPKT_ROLE_DUPLEX, path);
	static struct receive_loop loop = { .relay = { .mtu = MTU, .echoes = true } };
	uint64_t ns = 0;

	loop.queue = loop.relay.output = memory->queue;
	loop.relay.max_pending = fastpkt_relay_max_pending(loop.queue);
	while (loop.counters.frames < frames) {
		uint64_t start, now;

		fill_ring(memory, builders);
		for (start = now = clock_now(); fastpkt_receive_loop_step(&loop, now);
		     now = clock_now())
			memory_queue_transmit(memory, NULL, RECEIVE_BATCH);
		ns += now - start;
	}
	require(loop.queue->counters.tx_sent == loop.counters.frames, "frames went unanswered");
	memory_queue_close(memory);
	return (struct timing){ loop.counters.frames, ns };
}

int main(int argc, char **argv)
{
	struct fastpkt_builder *builders[STREAMS];
	struct timing timing;
	uint64_t frames;
	uint32_t size;

	require(argc == 4, "give PATH SIZE FRAMES");
	size = (uint32_t)strtoul(argv[2], NULL, 10);
	for (uint32_t i = 0; i < STREAMS; i++)
		builders[i] = strstr(argv[1], "streams")
				      ? open_stream_builder(size, i)
				      : open_builder(size, strstr(argv[1], "verify") ? i + 1 : 0);
	frames = strtoull(argv[3], NULL, 10);
	if (strstr(argv[1], "send"))
		timing = time_sending(builders[0], frames);
	else if (strstr(argv[1], "echo"))
		timing = time_echoing(builders, frames, argv[1]);
	else
		timing = time_receiving(builders, frames, argv[1]);
	printf("%" PRIu64 " %.3f\n", timing.frames, (double)timing.ns / (double)timing.frames);
	for (uint32_t i = 0; i < STREAMS; i++)
		fastpkt_builder_close(builders[i]);
	return 0;
}
