/* SPDX-License-Identifier: MIT */
/* A Kafka message, a partition's position and the group's note, as docs/stream-format.md has them.
 */
#include "base/crc32c.h"
#include "collect/kafka/position.h"
#include "on_disk.h"
#include "ship/kafka_message.h"

#define PATH "packets/.kafka/topic-3"

static const struct position_name name = { "packets", "topic", 3 };
static const struct position example = { 1, 2, 30, { 29, 5 }, 6, 7, 8, 9, 10 };

static int save(struct position position, uint64_t replaced_log)
{
	return fastpkt_position_save(&name, &position, replaced_log);
}

static void expect_position(const struct position *expected)
{
	struct position found;

	assert_int_equal(fastpkt_position_load(&name, &found), 0);
	assert_memory_equal(&found, expected, sizeof(found));
}

/* Changes one word of the file, and gives the file the right checksum. */
static void forge(size_t offset, uint64_t word)
{
	int fd = open(PATH, O_RDWR);
	uint8_t bytes[512];

	assert_int_equal(pread(fd, bytes, sizeof(bytes), 0), sizeof(bytes));
	store_le64(bytes + offset, word);
	store_le32(bytes + 4, fastpkt_crc32c(bytes + 8, sizeof(bytes) - 8));
	assert_int_equal(pwrite(fd, bytes, sizeof(bytes), 0), sizeof(bytes));
	close(fd);
}

TEST(a_position_has_the_documented_layout)
{
	const uint64_t words[63] = { 1, 1, 2, 30, 29, 5, 6, 7, 8, 9, 10 };
	struct position position;
	uint8_t bytes[513];
	int fd;

	assert_int_equal(fastpkt_position_load(&name, &position), -ENOENT);
	assert_int_equal(save(example, 0), 0);
	fd = open(PATH, O_RDONLY);
	assert_int_equal(pread(fd, bytes, sizeof(bytes), 0), 512);
	close(fd);
	assert_memory_equal(bytes, "FPKP", 4);
	assert_int_equal(load_le32(bytes + 4), fastpkt_crc32c(bytes + 8, 504));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		assert_int_equal(load_le64(bytes + 8 + 8 * i), words[i]);
	expect_position(&example);
}

TEST(damage_anywhere_in_a_position_is_noticed_and_a_save_mends_it)
{
	struct position position;

	assert_int_equal(save(example, 0), 0);
	for (off_t offset = 0; offset < POSITION_BYTES; offset++) {
		flip_bit(PATH, offset, (unsigned int)offset % 8);
		assert_int_equal(fastpkt_position_load(&name, &position), -EBADMSG);
		flip_bit(PATH, offset, (unsigned int)offset % 8);
	}
	assert_int_equal(truncate(PATH, 40), 0);
	assert_int_equal(fastpkt_position_load(&name, &position), -EBADMSG);
	assert_int_equal(save(example, 0), 0);
	expect_position(&example);
}

TEST(a_new_field_is_ignored_and_a_later_version_is_left_alone)
{
	struct position position;

	assert_int_equal(save(example, 0), 0);
	forge(96, 77);
	expect_position(&example);
	forge(8, 2);
	assert_int_equal(save(example, 0), -EPROTONOSUPPORT);
	assert_int_equal(fastpkt_position_load(&name, &position), -EPROTONOSUPPORT);
}

TEST(a_collector_that_is_behind_undoes_nothing)
{
	const struct position behind = { 1, 2, 20, .anchor = { 20, 4 } };
	const struct position renewed = { 1, .log = 3 };

	assert_int_equal(save(example, 0), 0);
	assert_int_equal(save(behind, 0), 0);
	expect_position(&example);
	assert_int_equal(save(renewed, example.log), 0);
	assert_int_equal(save(example, 0), -ESTALE);
	expect_position(&renewed);
}

TEST(a_jump_explains_only_what_a_host_has_not_read_past)
{
	struct position position = { 1, 2, .next = 10 };

	assert_int_equal(fastpkt_position_cause(&position, 0), NO_JUMP);
	assert_int_equal(fastpkt_position_jump(&name, &position, FASTPKT_GAP_EXPIRED, 20), 0);
	assert_int_equal(fastpkt_position_jump(&name, &position, FASTPKT_GAP_ELSEWHERE, 30), 0);
	assert_int_equal(fastpkt_position_jump(&name, &position, FASTPKT_GAP_LOST, 40), 0);
	assert_int_equal(position.next, 40);
	assert_int_equal(fastpkt_position_cause(&position, 19), FASTPKT_GAP_EXPIRED);
	assert_int_equal(fastpkt_position_cause(&position, 20), FASTPKT_GAP_ELSEWHERE);
	assert_int_equal(fastpkt_position_cause(&position, 30), FASTPKT_GAP_LOST);
	assert_int_equal(fastpkt_position_cause(&position, 40), NO_JUMP);
}

static struct group_offset note_of(const char *text)
{
	struct group_offset offset = { 0 };

	fastpkt_group_note_read(text, text ? strlen(text) : 0, &offset);
	return offset;
}

TEST(a_note_may_grow_and_a_foreign_one_names_no_directory)
{
	const char *foreign[] = { NULL, "", "fastpkt-1", "fastpkt-1 a b c", "fastpkt-12 a b c d" };
	struct group_offset offset = note_of("fastpkt-1 a b c d e");
	char text[GROUP_NOTE_SIZE];

	assert_int_equal(offset.folder, 10);
	assert_int_equal(offset.hold_rank, 13);
	fastpkt_group_note_write(&offset, text);
	assert_string_equal(text, "fastpkt-1 a b c d");
	for (size_t i = 0; i < ARRAY_SIZE(foreign); i++)
		assert_int_equal(note_of(foreign[i]).folder, 0);
}

static uint64_t previous_end_of(const char *header, size_t size)
{
	const struct test_batch batch = numbered_batch(7, 100, 2, 0);
	const struct kafka_parts parts = { HOST_ID,	    batch.bytes, header,
					   strlen(HOST_ID), batch.size,	 size };
	struct kafka_message message;

	assert_int_equal(fastpkt_kafka_message_read(&parts, &message, NULL), 0);
	assert_int_equal(message.run, 7);
	return message.previous_end;
}

TEST(a_header_that_makes_no_sense_costs_no_packets)
{
	assert_int_equal(previous_end_of("\1\x64\0\0\0\0\0\0\0", 9), 100);
	assert_int_equal(previous_end_of("\1\x63\0\0\0\0\0\0\0more", 13), 99);
	assert_int_equal(previous_end_of("\1\x65\0\0\0\0\0\0\0", 9), PREVIOUS_END_UNKNOWN);
	assert_int_equal(previous_end_of("\2\x64\0\0\0\0\0\0\0", 9), PREVIOUS_END_UNKNOWN);
	assert_int_equal(previous_end_of("\1\x64\0\0\0\0\0\0", 8), PREVIOUS_END_UNKNOWN);
	assert_int_equal(previous_end_of(NULL, 0), PREVIOUS_END_UNKNOWN);
}

static int read_message(const char *key, const uint8_t *value, size_t size)
{
	const struct kafka_parts parts = { key, value, .key_size = key ? strlen(key) : 0,
					   .value_size = size };
	struct kafka_message message;

	return fastpkt_kafka_message_read(&parts, &message, NULL);
}

TEST(a_message_with_a_wrong_key_or_size_or_any_damage_is_refused)
{
	const char *keys[] = { NULL, "", "hos", "hosts", "../host" };
	struct test_batch batch = numbered_batch(7, 100, 2, 0);

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		assert_int_equal(read_message(keys[i], batch.bytes, batch.size), -EBADMSG);
	for (size_t size = 0; size <= batch.size + 1; size++)
		assert_int_equal(read_message(HOST_ID, batch.bytes, size),
				 size == batch.size ? 0 : -EBADMSG);
	for (size_t offset = 0; offset < batch.size; offset++) {
		batch.bytes[offset] ^= 1;
		assert_true(read_message(HOST_ID, batch.bytes, batch.size) < 0);
		batch.bytes[offset] ^= 1;
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(a_position_has_the_documented_layout),
		IN_FOLDER(damage_anywhere_in_a_position_is_noticed_and_a_save_mends_it),
		IN_FOLDER(a_new_field_is_ignored_and_a_later_version_is_left_alone),
		IN_FOLDER(a_collector_that_is_behind_undoes_nothing),
		IN_FOLDER(a_jump_explains_only_what_a_host_has_not_read_past),
		cmocka_unit_test(a_note_may_grow_and_a_foreign_one_names_no_directory),
		cmocka_unit_test(a_header_that_makes_no_sense_costs_no_packets),
		cmocka_unit_test(a_message_with_a_wrong_key_or_size_or_any_damage_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
