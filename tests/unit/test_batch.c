/* SPDX-License-Identifier: MIT */
#include "base/crc32c.h"
#include "ship/protocol.h"
#include "unit.h"

#include <fastpkt/batch.h>

#define TIME UINT64_C(1700000000123456789)
#define MAX_PACKETS 400

/* Version 1, encoded from docs/stream-format.md by a separate script. Spools hold such bytes. */
static const uint8_t golden[] =
	"\x46\x50\x4b\x54\x1f\x48\x5f\x10\x78\x00\x00\x00\x01\x01\x02\x00\x88\x77\x66\x55"
	"\x44\x33\x22\x11\x2a\x00\x00\x00\x00\x00\x00\x00\x04\x00\x00\x00\x46\x00\x00\x00"
	"\x04\x04\x68\x6f\x73\x74\x65\x74\x68\x30\x07\x15\xcd\x85\x3d\xfe\x9c\x97\x17\x03"
	"\x00\x00\x00\x03\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x61\x62\x63\x22\x00"
	"\xa0\x0f\x00\x64\x65\x1c\x00\x00\x88\xbe\x34\xfd\xea\x05\x66\x03\x15\xcd\x85\x3d"
	"\xfe\x9c\x97\x17\x00\x00\x00\x00\x70\x11\x01\x00\x05\x00\x00\x00\x14\x01\x02\x00";
#define GOLDEN_SIZE (sizeof(golden) - 1)

static const struct fastpkt_batch_info golden_info = {
	sizeof(golden_info), 0x1122334455667788, 42, "host", "eth0", FASTPKT_BATCH_LAST, 4,
};
static const struct fastpkt_packet golden_packets[] = {
	{ (const uint8_t *)"abc", NULL, TIME, 3, 3, 1, .direction = FASTPKT_DIRECTION_IN },
	{ (const uint8_t *)"de", NULL, TIME + 1000, 2, 2, 1, .direction = FASTPKT_DIRECTION_OUT },
	{ (const uint8_t *)"f", NULL, TIME + 1000 - 3000000000, 1, 1514, .link_type = 1 },
	{ (const uint8_t *)"", NULL, TIME, 0, 70000, 276, 5, .queue = 2 },
};

static uint8_t batch[FASTPKT_MAX_BATCH_SIZE], packed[FASTPKT_MAX_BATCH_SIZE];
static _Alignas(max_align_t) uint8_t workspace[FASTPKT_BATCH_WORKSPACE_SIZE];
static uint8_t noise[FASTPKT_MAX_BATCH_SIZE];

static void fill_noise(uint64_t *seed, uint32_t values)
{
	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = (uint8_t)random_below(seed, values);
}

static void assert_holds(const uint8_t *bytes, size_t size, const struct fastpkt_packet *packets,
			 unsigned int count)
{
	struct fastpkt_batch_info info = { .struct_size = sizeof(info) };
	struct fastpkt_batch_cursor cursor;
	struct fastpkt_packet got;

	assert_int_equal(fastpkt_batch_size(bytes, NULL), size);
	assert_int_equal(fastpkt_batch_open(&cursor, bytes, size, workspace, &info, NULL), 0);
	assert_true(info.run == golden_info.run && info.first == 42 && info.count == count);
	assert_string_equal(info.id, "host");
	assert_string_equal(info.interface, "eth0");
	for (unsigned int i = 0; i < count; i++) {
		assert_int_equal(fastpkt_batch_next(&cursor, &got, 1), 1);
		assert_int_equal(got.caplen, packets[i].caplen);
		assert_memory_equal(got.data, packets[i].data, got.caplen);
		got.data = packets[i].data;
		assert_memory_equal(&got, &packets[i], sizeof(got));
	}
	assert_int_equal(fastpkt_batch_next(&cursor, &got, 1), 0);
}

static int read_all(const uint8_t *bytes, size_t size)
{
	struct fastpkt_batch_info info = { .struct_size = sizeof(info) };
	struct fastpkt_batch_cursor cursor;
	struct fastpkt_packet packets[8];
	int result = fastpkt_batch_open(&cursor, bytes, size, workspace, &info, NULL);

	while (result >= 0 &&
	       (result = fastpkt_batch_next(&cursor, packets, ARRAY_SIZE(packets))) > 0)
		continue;
	return result;
}

TEST(the_golden_bytes_are_written_and_read)
{
	struct fastpkt_batch_cursor cursor;

	assert_int_equal(fastpkt_batch_begin(&cursor, &golden_info, batch, sizeof(batch), NULL), 0);
	assert_int_equal(fastpkt_batch_add(&cursor, golden_packets, 4), 4);
	assert_int_equal(fastpkt_batch_end(&cursor), GOLDEN_SIZE);
	assert_memory_equal(batch, golden, GOLDEN_SIZE);
	assert_holds(golden, GOLDEN_SIZE, golden_packets, 4);
}

TEST(the_checksum_is_that_of_rfc_3720_with_and_without_the_instruction)
{
	uint8_t bytes[32] = { 0 };
	uint64_t seed = 1;

	assert_int_equal(fastpkt_crc32c(bytes, sizeof(bytes)), 0x8a9136aa);
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (uint8_t)i;
	assert_int_equal(fastpkt_crc32c(bytes, sizeof(bytes)), 0x46dd794e);
	fill_noise(&seed, 256);
	for (int round = 0; round < 100; round++) {
		size_t size = random_below(&seed, round % 10 ? 12000 : sizeof(noise) - 8);
		const uint8_t *start = noise + random_below(&seed, 8);

		assert_int_equal(fastpkt_crc32c(start, size), fastpkt_crc32c_plain(start, size));
	}
}

/* At or beside a power of two, where each field's short form ends. */
static uint64_t near_an_edge(uint64_t *seed, uint32_t bits)
{
	return (UINT64_C(1) << random_below(seed, bits)) - 1 + random_below(seed, 3);
}

static struct fastpkt_packet random_successor(uint64_t *seed, struct fastpkt_packet packet)
{
	uint64_t time_ns = packet.time_ns;

	packet.data = noise + random_below(seed, 1000);
	packet.time_ns += random_below(seed, 2) ? near_an_edge(seed, 64) : -near_an_edge(seed, 64);
	packet.caplen = (uint32_t)near_an_edge(seed, random_below(seed, 20) ? 8 : 18);
	packet.len = random_below(seed, 2) ? packet.caplen : (uint32_t)near_an_edge(seed, 32);
	packet.direction = (uint8_t)random_below(seed, 3);
	if (random_below(seed, 2)) {
		packet.time_ns = time_ns + near_an_edge(seed, 23);
		packet.caplen = packet.len = 40 + random_below(seed, 110);
	}
	if (!random_below(seed, 10)) {
		packet.interface = (uint32_t)near_an_edge(seed, 32);
		packet.link_type = (uint32_t)near_an_edge(seed, 16);
		packet.queue = (uint16_t)near_an_edge(seed, 16);
	}
	return packet;
}

TEST(random_packets_come_back_whole_from_any_room_and_through_zlib)
{
	static struct fastpkt_packet packets[MAX_PACKETS];
	uint64_t seed = 2;

	fill_noise(&seed, 4);
	for (int round = 0; round < 200; round++) {
		size_t room = 50 + random_below(&seed, round % 4 ? 3000 : sizeof(batch)), size,
		       smaller;
		/* Of the exact size, so that the sanitizer sees any overrun. */
		uint8_t *buffer = malloc(room);
		struct fastpkt_batch_cursor cursor;
		unsigned int count;

		for (size_t i = 0; i < MAX_PACKETS; i++)
			packets[i] = random_successor(&seed, packets[i ? i - 1 : 0]);
		assert_int_equal(fastpkt_batch_begin(&cursor, &golden_info, buffer, room, NULL), 0);
		count = fastpkt_batch_add(&cursor, packets, 3);
		count += count < 3 ? 0 : fastpkt_batch_add(&cursor, packets + 3, MAX_PACKETS - 3);
		size = fastpkt_batch_end(&cursor);
		assert_true(count == MAX_PACKETS ||
			    size + 25 + packets[count].caplen > MIN(room, sizeof(batch)));
		assert_holds(buffer, size, packets, count);
		smaller = fastpkt_batch_compress(buffer, packed, workspace);
		assert_true(smaller < size && (smaller || size < 2000));
		if (smaller)
			assert_holds(packed, smaller, packets, count);
		free(buffer);
	}
}

TEST(the_largest_packet_fits_and_one_that_cannot_be_kept_is_not_taken)
{
	struct fastpkt_packet packet = { noise, .caplen = FASTPKT_MAX_SNAPLEN + 1,
					 .len = UINT32_MAX };
	struct fastpkt_batch_cursor cursor;
	uint64_t seed = 3;

	fill_noise(&seed, 256);
	fastpkt_batch_begin(&cursor, &golden_info, batch, sizeof(batch), NULL);
	assert_int_equal(fastpkt_batch_add(&cursor, &packet, 1), 0);
	assert_int_equal(fastpkt_batch_add(&cursor, &(struct fastpkt_packet){ 0 }, 1), 0);
	assert_int_equal(fastpkt_batch_add(
				 &cursor, &(struct fastpkt_packet){ noise, .link_type = 65536 }, 1),
			 0);
	packet.caplen--;
	assert_int_equal(fastpkt_batch_add(&cursor, &packet, 1), 1);
	assert_holds(batch, fastpkt_batch_end(&cursor), &packet, 1);
	assert_int_equal(fastpkt_batch_compress(batch, packed, workspace), 0);
}

TEST(every_flipped_bit_and_every_cut_is_found)
{
	memcpy(batch, golden, GOLDEN_SIZE);
	for (size_t bit = 0; bit < 8 * GOLDEN_SIZE; bit++) {
		batch[bit / 8] ^= (uint8_t)(1 << bit % 8);
		assert_true(read_all(batch, GOLDEN_SIZE) < 0);
		batch[bit / 8] = golden[bit / 8];
	}
	for (size_t size = 0; size < GOLDEN_SIZE; size++)
		assert_int_equal(read_all(batch, size), -ENOMSG);
}

TEST(a_header_that_lies_is_refused_whatever_its_checksum)
{
	const struct {
		size_t at;
		uint8_t value;
		int result;
	} lies[] = {
		{ AT_COUNT, 3, -EBADMSG },    { AT_COUNT, 5, -EBADMSG },
		{ AT_COUNT, 0, -EBADMSG },    { AT_RECORDS_SIZE + 3, 1, -EMSGSIZE },
		{ AT_NAMES, '.', -EBADMSG },  { AT_NAMES + 1, '/', -EBADMSG },
		{ AT_ID_LEN, 200, -EBADMSG }, { AT_FLAGS, 8, -EBADMSG },
		{ AT_FLAGS, 1, -EBADMSG },    { AT_FIRST + 7, 0xff, -EBADMSG },
	};

	for (size_t i = 0; i < ARRAY_SIZE(lies); i++) {
		memcpy(batch, golden, GOLDEN_SIZE);
		batch[lies[i].at] = lies[i].value;
		fastpkt_message_seal(&fastpkt_stream_framing, batch, KIND_BATCH, GOLDEN_SIZE);
		assert_int_equal(read_all(batch, GOLDEN_SIZE), lies[i].result);
	}
	batch[AT_VERSION] = 3;
	assert_int_equal(read_all(batch, GOLDEN_SIZE), -EPROTONOSUPPORT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_golden_bytes_are_written_and_read),
		cmocka_unit_test(the_checksum_is_that_of_rfc_3720_with_and_without_the_instruction),
		cmocka_unit_test(random_packets_come_back_whole_from_any_room_and_through_zlib),
		cmocka_unit_test(the_largest_packet_fits_and_one_that_cannot_be_kept_is_not_taken),
		cmocka_unit_test(every_flipped_bit_and_every_cut_is_found),
		cmocka_unit_test(a_header_that_lies_is_refused_whatever_its_checksum),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
