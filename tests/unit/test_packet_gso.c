/* SPDX-License-Identifier: MIT */
/* Builders that give each flow several frames in a row, judged by plain builders. */
#include "frame/flow_groups.h"
#include "send/method/gso_call.h"
#include "unit.h"

#define SOURCE_PORT_AT (ETHERNET_LEN + IPV4_LEN)
#define PAYLOAD_AT (SOURCE_PORT_AT + UDP_LEN)
#define FIRST_PORT 2000
#define MAX_FLOWS 300

static struct fastpkt_builder *open_builder(uint32_t flows, uint64_t skip, bool is_random,
					    struct fastpkt_range size)
{
	const struct fastpkt_range ports = { FIRST_PORT, FIRST_PORT + flows - 1 };
	struct fastpkt_address_range source;
	struct fastpkt_stream stream = {
		.struct_size = sizeof(stream),
		.destination = flow_to("198.19.0.2").destination,
		.sources = { &source, 1 },
		.source_ports = { &ports, 1 },
		.sizes = { &size, 1 },
		.order = is_random ? FASTPKT_ORDER_RANDOM : 0,
	};
	const struct builder_options options = { .skip = skip,
						 .stamp_format = STAMP_OF_UDP,
						 .stamp_id = 7 };
	struct fastpkt_builder *builder;

	source.first = source.last = flow_to("198.19.0.1").destination;
	assert_int_equal(fastpkt_builder_create(&stream, &options, &builder, NULL), 0);
	return builder;
}

static uint32_t build_one(struct fastpkt_builder *builder, struct fastpkt_frame *frame)
{
	frame->len = MAX_FRAME_LEN;
	assert_int_equal(fastpkt_builder_build(builder, frame, 1), 0);
	return load_be16(frame->data + SOURCE_PORT_AT) - FIRST_PORT;
}

static void compare_with_plain(uint64_t *seed)
{
	static uint8_t bytes[2][MAX_FRAME_LEN];
	struct fastpkt_frame ours = { .data = bytes[0] }, theirs = { .data = bytes[1] };
	uint32_t flows = 1 + random_below(seed, random_below(seed, 2) ? 9 : MAX_FLOWS);
	struct flow_grouping grouping = { 1 + random_below(seed, GSO_MAX_FRAMES),
					  1 + random_below(seed, 3000) };
	struct fastpkt_range size = { 64, 64 + 5 * random_below(seed, 2) };
	uint32_t skip = random_below(seed, flows), is_random = random_below(seed, 2);
	struct fastpkt_builder *plain = open_builder(flows, skip, is_random, size);
	struct fastpkt_builder *grouped = open_builder(flows, skip, is_random, size);
	uint32_t shares[2][MAX_FLOWS] = { 0 }, reached = 0, last = UINT32_MAX, in_a_row = 0;

	assert_int_equal(fastpkt_builder_group_flows(&grouped, grouping, NULL), 0);
	for (uint64_t made = 1; made <= grouping.expected; made++) {
		uint32_t flow = build_one(grouped, &ours);

		reached += !shares[0][flow]++;
		shares[1][build_one(plain, &theirs)]++;
		in_a_row = flow == last ? in_a_row + 1 : 1;
		last = flow;
		assert_true(flows == 1 || in_a_row <= grouping.most_frames);
		assert_int_equal(fastpkt_flows_reached(grouping, flows, made), reached);
		assert_int_equal(ours.len, theirs.len);
		assert_memory_equal(ours.data + PAYLOAD_AT, theirs.data + PAYLOAD_AT,
				    ours.len - PAYLOAD_AT);
	}
	assert_memory_equal(shares[0], shares[1], sizeof(*shares));
	fastpkt_builder_close(plain);
	fastpkt_builder_close(grouped);
}

TEST(groups_change_neither_a_flows_share_nor_the_sizes_and_stamps)
{
	uint64_t seed = 1;

	for (int i = 0; i < 300; i++)
		compare_with_plain(&seed);
}

TEST(a_run_without_an_end_has_full_groups)
{
	static uint8_t bytes[MAX_FRAME_LEN];
	struct fastpkt_frame frame = { .data = bytes };
	struct fastpkt_builder *builder =
		open_builder(200, 0, false, (struct fastpkt_range){ 64, 64 });

	assert_int_equal(fastpkt_builder_group_flows(
				 &builder, (struct flow_grouping){ 44, UINT64_MAX }, NULL),
			 0);
	for (uint32_t made = 0; made < 20000; made++)
		assert_int_equal(build_one(builder, &frame), made / 44 % 200);
	fastpkt_builder_close(builder);
}

TEST(a_call_stays_within_the_limits_of_the_kernel_at_every_size)
{
	static uint8_t bytes[MAX_FRAME_LEN];
	static struct gso_call call;
	struct fastpkt_frame frames[2 * GSO_MAX_FRAMES] = { { .data = bytes } };

	for (uint32_t size = 64; size <= 9018; size += size < 1100 ? 1 : 37) {
		struct fastpkt_builder *builder =
			open_builder(1, 0, false, (struct fastpkt_range){ size, size });
		size_t len = 0, payload = size - FASTPKT_FCS_SIZE - PAYLOAD_AT;

		build_one(builder, frames);
		for (size_t i = 1; i < ARRAY_SIZE(frames); i++)
			frames[i] = frames[0];
		fastpkt_gso_call_gather(&call, frames, ARRAY_SIZE(frames));
		for (uint32_t i = 0; i < call.piece_count; i++)
			len += call.pieces[i].iov_len;
		len -= sizeof(call.offload);
		assert_int_equal(len, PAYLOAD_AT + call.frames * payload);
		assert_true(len <= 65535 && (call.frames == 64 || len + payload > 65535));
		assert_in_range(call.frames, gso_frames_that_fit(frames->len), 64);
		fastpkt_builder_close(builder);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(groups_change_neither_a_flows_share_nor_the_sizes_and_stamps),
		cmocka_unit_test(a_run_without_an_end_has_full_groups),
		cmocka_unit_test(a_call_stays_within_the_limits_of_the_kernel_at_every_size),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
