/* SPDX-License-Identifier: MIT */
#include "memory_queue.h"
#include "unit.h"

#include <sys/socket.h>

#define BUFFERS 64

/* What the kernel does at each sendto(), in turn. After the last, it is busy for ever. */
struct kick {
	unsigned int completes;
	int error;
};

static struct memory_queue *memory;
static const struct kick *script;
static unsigned int script_left, kicks;

/* The linker puts this in the place of libc's. */
ssize_t scripted_sendto(int fd, const void *data, size_t len, int flags, const void *to,
			socklen_t to_len) __asm__("__wrap_sendto");
ssize_t scripted_sendto(int fd, const void *data, size_t len, int flags, const void *to,
			socklen_t to_len)
{
	struct kick kick = { 0, EAGAIN };

	assert_int_equal(flags, MSG_DONTWAIT);
	kicks++;
	if (script_left) {
		script_left--;
		kick = *script++;
	}
	memory_queue_transmit(memory, NULL, kick.completes);
	errno = kick.error;
	return kick.error ? -1 : 0;
}

static struct fastpkt_queue *open_queue(enum fastpkt_role role, uint32_t tx_buffer_len)
{
	memory = memory_queue_open((struct fastpkt_port_options){ .role = role,
								  .rx_ring_size = BUFFERS,
								  .tx_buffers = BUFFERS,
								  .tx_buffer_len = tx_buffer_len },
				   tx_buffer_len > 1500 ? 9000 : 1500);
	script_left = kicks = 0;
	return memory->queue;
}

static int close_queue(void **state)
{
	memory_queue_close(memory);
	return 0;
}

static int send_some(struct fastpkt_queue *queue, unsigned int count)
{
	struct fastpkt_frame frames[BUFFERS];

	assert_int_equal(fastpkt_queue_alloc(queue, frames, count), count);
	return fastpkt_queue_send(queue, frames, count);
}

TEST(partial_bursts_keep_their_order_and_lose_no_buffer)
{
	struct fastpkt_queue *queue = open_queue(FASTPKT_ROLE_SEND, 64);
	struct fastpkt_frame frames[BUFFERS];
	uint64_t seed = 2, written = 0, seen = 0;

	while (seen < 50000) {
		unsigned int taken =
			fastpkt_queue_alloc(queue, frames, random_below(&seed, BUFFERS));
		unsigned int used = random_below(&seed, taken + 1), sent;

		for (unsigned int i = 0; i < used; i++, written++)
			memcpy(frames[i].data, &written, sizeof(written));
		assert_int_equal(fastpkt_queue_send(queue, frames, used), 0);
		fastpkt_queue_release(queue, frames + used, taken - used);
		sent = memory_queue_transmit(memory, frames, random_below(&seed, BUFFERS / 2));
		for (unsigned int i = 0; i < sent; i++, seen++)
			assert_memory_equal(frames[i].data, &seen, sizeof(seen));
	}
	memory_queue_transmit(memory, NULL, BUFFERS);
	assert_int_equal(fastpkt_queue_drain(queue, 0), 0);
	assert_int_equal(queue->counters.tx_sent, written);
	assert_int_equal(fastpkt_queue_alloc(queue, frames, BUFFERS), BUFFERS);
	assert_int_equal(kicks, 0);
}

TEST(a_received_frame_is_sent_from_its_own_buffer_which_then_returns)
{
	struct fastpkt_queue *queue = open_queue(FASTPKT_ROLE_DUPLEX, 0);
	uint8_t bytes[100] = { 0 };

	for (uint32_t i = 0; i < 3 * queue->layout.rx_buffers; i++) {
		struct fastpkt_frame received, sent;

		assert_true(memory_queue_deliver(memory, bytes, sizeof(bytes)));
		assert_int_equal(fastpkt_queue_receive(queue, &received, 1), 1);
		assert_int_equal(fastpkt_queue_send(queue, &received, 1), 0);
		assert_int_equal(memory_queue_transmit(memory, &sent, 1), 1);
		assert_ptr_equal(sent.data, received.data);
		assert_int_equal(sent.len, sizeof(bytes));
	}
	assert_int_equal(fastpkt_queue_drain(queue, 0), 0);
	assert_int_equal(memory->fill.producer - memory->fill.consumer, queue->layout.rx_buffers);
	assert_int_equal(queue->free_count, BUFFERS);
}

TEST(bad_frames_never_reach_the_ring_and_short_ones_are_padded)
{
	struct fastpkt_queue *queue = open_queue(FASTPKT_ROLE_SEND, 100);
	struct fastpkt_frame frames[7], sent[7];
	uint8_t foreign[64], zeros[18] = { 0 };

	assert_int_equal(fastpkt_queue_alloc(queue, frames, 6), 6);
	assert_int_equal(frames[0].len, 128);
	frames[1].len = 0;
	frames[2].len = 129;
	frames[3].data++;
	frames[4].len = 42;
	memset(frames[4].data, 0xff, 128);
	frames[6] = (struct fastpkt_frame){ foreign, sizeof(foreign) };
	assert_int_equal(fastpkt_queue_send(queue, frames, 7), -EMSGSIZE);

	assert_int_equal(memory_queue_transmit(memory, sent, 7), 3);
	assert_ptr_equal(sent[0].data, frames[0].data);
	assert_int_equal(sent[1].len, 60);
	assert_memory_equal(sent[1].data + 42, zeros, sizeof(zeros));
	assert_ptr_equal(sent[2].data, frames[5].data);
	assert_int_equal(queue->counters.tx_drop_invalid, 4);
	assert_int_equal(fastpkt_queue_drain(queue, 0), 0);
	assert_int_equal(send_some(queue, BUFFERS), 0);
}

TEST(copy_mode_kicks_past_the_budget_and_counts_what_the_kernel_drops)
{
	const struct kick kernel[] = { { 32, EAGAIN }, { 5, EBUSY }, { 1, EBUSY }, { 26, 0 } };
	struct fastpkt_queue *queue = open_queue(FASTPKT_ROLE_SEND, 64);

	queue->zero_copy = false;
	script = kernel;
	script_left = ARRAY_SIZE(kernel);
	assert_int_equal(send_some(queue, BUFFERS), 0);
	assert_int_equal(kicks, ARRAY_SIZE(kernel));
	assert_int_equal(queue->counters.tx_sent, BUFFERS - 2);
	assert_int_equal(queue->counters.tx_drop_kernel, 2);
}

TEST(a_stuck_ring_neither_spins_nor_outlasts_the_deadline)
{
	struct fastpkt_queue *queue = open_queue(FASTPKT_ROLE_SEND, 64);

	queue->zero_copy = false;
	assert_int_equal(send_some(queue, BUFFERS), 0);
	assert_int_equal(kicks, 1);
	assert_int_equal(fastpkt_queue_drain(queue, 5), -ETIMEDOUT);
	assert_int_equal(queue->counters.tx_sent, 0);
}

TEST(zero_copy_kicks_when_asked_and_also_when_the_ring_is_full)
{
	struct fastpkt_queue *queue = open_queue(FASTPKT_ROLE_SEND, 64);
	struct fastpkt_frame frame;

	memory->tx.flags = XDP_RING_NEED_WAKEUP;
	assert_int_equal(send_some(queue, BUFFERS), 0);
	assert_int_equal(kicks, 1);
	assert_int_equal(fastpkt_queue_alloc(queue, &frame, 1), 0);
	assert_int_equal(kicks, 2);
}

TEST(a_jumbo_buffer_returns_only_with_its_last_segment)
{
	struct fastpkt_queue *queue = open_queue(FASTPKT_ROLE_SEND, 9014);
	struct fastpkt_frame frame, segments[3];

	assert_int_equal(fastpkt_queue_alloc(queue, &frame, 1), 1);
	frame.len = 9014;
	assert_int_equal(fastpkt_queue_send(queue, &frame, 1), 0);
	assert_int_equal(memory_queue_transmit(memory, segments, 2), 2);
	assert_int_equal(fastpkt_queue_drain(queue, 0), -ETIMEDOUT);
	assert_int_equal(queue->free_count, BUFFERS - 1);

	assert_int_equal(memory_queue_transmit(memory, segments + 2, 9), 1);
	assert_ptr_equal(segments[2].data, frame.data + 8192);
	assert_int_equal(segments[2].len, 9014 - 8192);
	assert_int_equal(fastpkt_queue_drain(queue, 0), 0);
	assert_int_equal(queue->counters.tx_sent, 1);
	assert_int_equal(send_some(queue, BUFFERS), 0);
	assert_true(memory->tx.producer - memory->tx.consumer <= queue->tx.size);
}

TEST(the_default_layouts_feed_the_driver_and_leave_room_within_32_mib)
{
	for (uint32_t role = FASTPKT_ROLE_DUPLEX; role <= FASTPKT_ROLE_RECEIVE; role++) {
		for (uint32_t mtu = 1500; mtu <= 9000; mtu += 7500) {
			struct fastpkt_port_options options = { .role = role };
			struct layout_terms terms = { mtu, 2048, true, true, 0 };
			struct queue_layout layout = fastpkt_layout_plan(&options, &terms);

			assert_int_equal(layout.chunk_size, 4096);
			assert_true(layout.rx_buffers >= layout.rx_ring_size + terms.driver_ring);
			assert_true(layout.fill_ring_size >= layout.rx_buffers);
			assert_true(layout_bytes(&layout) <= 30 << 20);
		}
	}
}

int main(void)
{
#define WITH_QUEUE(test) cmocka_unit_test_teardown(test, close_queue)
	const struct CMUnitTest tests[] = {
		WITH_QUEUE(partial_bursts_keep_their_order_and_lose_no_buffer),
		WITH_QUEUE(a_received_frame_is_sent_from_its_own_buffer_which_then_returns),
		WITH_QUEUE(bad_frames_never_reach_the_ring_and_short_ones_are_padded),
		WITH_QUEUE(copy_mode_kicks_past_the_budget_and_counts_what_the_kernel_drops),
		WITH_QUEUE(a_stuck_ring_neither_spins_nor_outlasts_the_deadline),
		WITH_QUEUE(zero_copy_kicks_when_asked_and_also_when_the_ring_is_full),
		WITH_QUEUE(a_jumbo_buffer_returns_only_with_its_last_segment),
		cmocka_unit_test(the_default_layouts_feed_the_driver_and_leave_room_within_32_mib),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
