/* SPDX-License-Identifier: MIT */
/* The receiving side's vector code must give what its portable code gives, for any frame. */
#include "frame/builder.h"
#include "frame/echo.h"
#include "measure/tracks.h"
#include "unit.h"

#define SEQUENCES 6
#define BURST 64
#define AT_UDP (ETHERNET_LEN + IPV4_LEN)

static struct fastpkt_builder *open_builder(enum stamp_format format, uint32_t id)
{
	const struct fastpkt_stream stream = { .struct_size = sizeof(stream),
					       .destination = { { 198, 19, 0, 2 }, 4, 0 } };
	const struct builder_options options = { .stamp_format = format, .stamp_id = id };
	struct fastpkt_builder *builder;

	assert_int_equal(fastpkt_builder_create(&stream, &options, &builder, NULL), 0);
	return builder;
}

/* Of the exact length, so that the sanitizer sees any overrun. */
static struct fastpkt_frame copy_of(const uint8_t *bytes, uint32_t len)
{
	return (struct fastpkt_frame){ memcpy(malloc(len), bytes, len), len };
}

static struct fastpkt_frame next_frame(struct fastpkt_builder *builder, uint64_t *seed)
{
	uint8_t bytes[2 * MIN_FRAME_LEN] = { 0 };
	struct fastpkt_frame frame = { bytes, sizeof(bytes) };

	if (!random_below(seed, 40))
		builder->sequence += random_below(seed, 9) - 3ULL * (builder->sequence > 3);
	fastpkt_builder_build(builder, &frame, 1);
	assert_int_equal(frame.len, MIN_FRAME_LEN);
	if (!random_below(seed, 30))
		bytes[random_below(seed, frame.len)] ^= (uint8_t)(1U << random_below(seed, 8));
	if (!random_below(seed, 200))
		frame.len = 1 + random_below(seed, sizeof(bytes));
	return copy_of(bytes, frame.len);
}

struct outcome {
	struct verifier_counters counters;
	struct loss_tracker_totals totals;
};

static struct outcome verify_with(take_smallest_fn *take_smallest, uint64_t seed)
{
	struct loss_tracker *loss_tracker = fastpkt_loss_tracker_open();
	struct verifier *verifier = fastpkt_verifier_open(loss_tracker);
	struct fastpkt_builder *builders[SEQUENCES];
	struct fastpkt_frame frames[BURST];
	struct outcome outcome = { 0 };

	verifier->take_smallest = take_smallest;
	/* Some ids share their hint, and each id is used by both kinds of stamp. */
	for (uint32_t i = 0; i < SEQUENCES; i++)
		builders[i] =
			open_builder(i % 2 ? STAMP_OF_STREAM : STAMP_OF_UDP,
				     HINTS + i / 2 * HINTS / 2 + (uint32_t)seed % 2 * (i % 2));
	for (int round = 0; round < 3000; round++) {
		uint32_t count = 1 + random_below(&seed, BURST), kind = random_below(&seed, 2);

		for (uint32_t i = 0; i < count; i++)
			frames[i] = next_frame(
				builders[random_below(&seed, SEQUENCES / 2) * 2 + kind], &seed);
		fastpkt_verifier_check(verifier, frames, count);
		while (count)
			free(frames[--count].data);
	}
	fastpkt_verifier_flush(verifier);
	fastpkt_verifier_add_counters(verifier, &outcome.counters);
	outcome.totals = fastpkt_loss_tracker_totals(loss_tracker);
	for (uint32_t i = 0; i < SEQUENCES; i++)
		fastpkt_builder_close(builders[i]);
	fastpkt_verifier_close(verifier);
	fastpkt_loss_tracker_close(loss_tracker);
	return outcome;
}

TEST(both_verifiers_agree_on_damaged_lost_and_repeated_frames)
{
	for (uint64_t seed = 1; seed <= 4; seed++) {
		struct outcome portable = verify_with(fastpkt_take_smallest_portably, seed);
		struct outcome fastest = verify_with(fastpkt_fastest_take_smallest(), seed);

		assert_memory_equal(&portable, &fastest, sizeof(portable));
		assert_true(portable.counters.corrupt && portable.counters.duplicated &&
			    portable.counters.reordered && portable.totals.missing);
	}
}

/* Returns whether the vector code took the frame. */
static bool echo_both_ways(const uint8_t *bytes, uint32_t len)
{
	struct fastpkt_frame vector = copy_of(bytes, len), portable = copy_of(bytes, len);
	bool taken = fastpkt_echo_usual(&vector, 1, MIN_FRAME_LEN + 1);

	if (taken) {
		assert_in_range(len, MIN_FRAME_LEN, MIN_FRAME_LEN + 1);
		assert_int_equal(fastpkt_echo(portable.data, len), ECHO_ANSWERED);
	}
	assert_memory_equal(vector.data, portable.data, len);
	free(vector.data);
	free(portable.data);
	return taken;
}

static bool has_vector_echo(void)
{
#ifdef __x86_64__
	return __builtin_cpu_supports("avx2");
#else
	return false;
#endif
}

static void build_plain(uint8_t bytes[2 * MIN_FRAME_LEN])
{
	struct fastpkt_builder *builder = open_builder(STAMP_OF_UDP, 1);

	fastpkt_builder_build(builder, &(struct fastpkt_frame){ bytes, 2 * MIN_FRAME_LEN }, 1);
	fastpkt_builder_close(builder);
}

TEST(both_echoes_agree_on_every_value_of_every_byte_and_on_every_length)
{
	uint8_t bytes[2 * MIN_FRAME_LEN] = { 0 };

	build_plain(bytes);
	assert_int_equal(echo_both_ways(bytes, MIN_FRAME_LEN), has_vector_echo());
	for (uint32_t len = 1; len <= sizeof(bytes); len++)
		echo_both_ways(bytes, len);
	for (size_t at = 0; at < MIN_FRAME_LEN; at++)
		for (int value = 0; value <= UINT8_MAX; value++) {
			bytes[at]++;
			echo_both_ways(bytes, MIN_FRAME_LEN);
		}
}

TEST(both_echoes_agree_on_every_checksum)
{
	uint8_t bytes[2 * MIN_FRAME_LEN] = { 0 };
	uint32_t taken = 0;

	build_plain(bytes);
	for (uint32_t checksum = 0; checksum <= UINT16_MAX; checksum++) {
		store16(bytes + AT_UDP + UDP_CHECKSUM, (uint16_t)checksum);
		store16(bytes + ETHERNET_LEN + IPV4_CHECKSUM, (uint16_t)checksum);
		taken += echo_both_ways(bytes, MIN_FRAME_LEN);
	}
	/* One of the UDP checksums is the unfinished one, which is left to the portable code. */
	assert_int_equal(taken, has_vector_echo() ? UINT16_MAX : 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_verifiers_agree_on_damaged_lost_and_repeated_frames),
		cmocka_unit_test(
			both_echoes_agree_on_every_value_of_every_byte_and_on_every_length),
		cmocka_unit_test(both_echoes_agree_on_every_checksum),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
