/* SPDX-License-Identifier: MIT */
/* A host's .state file, which docs/stream-format.md specifies. */
#include "base/crc32c.h"
#include "collect/journal.h"
#include "on_disk.h"

#define SLOT_BYTES 4096
#define AT_SLOT_VERSION 8
#define AT_GENERATION 16
#define AT_CHECKPOINT 24

static struct journal journal = { .fd = -1 };

/* Every word depends on the number, so a mix of two checkpoints is neither of them. */
static struct checkpoint numbered_checkpoint(uint64_t number)
{
	uint64_t words[sizeof(struct checkpoint) / sizeof(uint64_t)];
	struct checkpoint checkpoint;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = (number * 1000 + i) * UINT64_C(0x9e3779b97f4a7c15);
	memcpy(&checkpoint, words, sizeof(checkpoint));
	checkpoint.progress.run_count = REMEMBERED_RUNS - number % 2;
	return checkpoint;
}

/* A journal that has to be made starts with checkpoint 0. */
static int reopen(void)
{
	int folder = open(".", O_RDONLY | O_DIRECTORY), result;

	if (journal.fd >= 0)
		close(journal.fd);
	journal = (struct journal){ .fd = -1, .durable = numbered_checkpoint(0) };
	result = fastpkt_journal_open(&journal, folder);
	close(folder);
	return result;
}

static void write_checkpoint(uint64_t number)
{
	struct checkpoint checkpoint = numbered_checkpoint(number);

	assert_int_equal(fastpkt_journal_write(&journal, &checkpoint), 0);
}

static void expect_checkpoint(uint64_t number, bool has_damaged_slot)
{
	struct checkpoint expected = numbered_checkpoint(number);

	assert_int_equal(reopen(), 0);
	assert_memory_equal(&journal.durable, &expected, sizeof(expected));
	assert_int_equal(journal.has_damaged_slot, has_damaged_slot);
	assert_false(journal.was_missing);
}

static void read_file(uint8_t bytes[JOURNAL_BYTES])
{
	assert_int_equal(size_of(JOURNAL_NAME), JOURNAL_BYTES);
	assert_int_equal(pread(journal.fd, bytes, JOURNAL_BYTES, 0), JOURNAL_BYTES);
}

static off_t newer_slot(void)
{
	uint8_t bytes[JOURNAL_BYTES];

	read_file(bytes);
	return load_le64(bytes + AT_GENERATION) > load_le64(bytes + SLOT_BYTES + AT_GENERATION)
		       ? 0
		       : SLOT_BYTES;
}

TEST(a_missing_journal_is_made_with_two_sound_slots)
{
	assert_int_equal(reopen(), 0);
	assert_true(journal.was_missing);
	assert_int_equal(size_of(JOURNAL_NAME), JOURNAL_BYTES);
	assert_int_equal(usage_of(JOURNAL_NAME "*").files, 1);
	expect_checkpoint(0, false);
}

TEST(the_last_write_is_read_back_from_either_slot)
{
	assert_int_equal(reopen(), 0);
	for (uint64_t number = 1; number <= 4; number++) {
		off_t before = newer_slot();

		write_checkpoint(number);
		assert_int_equal(newer_slot(), SLOT_BYTES - before);
		expect_checkpoint(number, false);
	}
}

TEST(a_flipped_bit_in_either_slot_leaves_the_other_slots_checkpoint)
{
	/* The magic, the checksum, the version, the generation, the checkpoint and the padding. */
	const off_t offsets[] = {
		0,    4,    AT_SLOT_VERSION, AT_GENERATION, AT_CHECKPOINT - 1, AT_CHECKPOINT, 600,
		1159, 1160, SLOT_BYTES - 1
	};
	uint64_t seed = 1;

	assert_int_equal(reopen(), 0);
	write_checkpoint(1);
	for (uint64_t newest = 2; newest <= 3; newest++) {
		off_t newer;

		write_checkpoint(newest);
		newer = newer_slot();
		for (size_t i = 0; i < 2 * ARRAY_SIZE(offsets); i++) {
			off_t slot = i % 2 ? SLOT_BYTES : 0;
			unsigned int bit = random_below(&seed, 8);

			flip_bit(JOURNAL_NAME, slot + offsets[i / 2], bit);
			expect_checkpoint(slot == newer ? newest - 1 : newest, true);
			flip_bit(JOURNAL_NAME, slot + offsets[i / 2], bit);
		}
		expect_checkpoint(newest, false);
	}
}

TEST(the_next_write_replaces_the_damaged_slot_and_not_the_sound_one)
{
	assert_int_equal(reopen(), 0);
	for (off_t slot = 0; slot < JOURNAL_BYTES; slot += SLOT_BYTES) {
		write_checkpoint(1);
		write_checkpoint(1);
		flip_bit(JOURNAL_NAME, slot + AT_CHECKPOINT, 0);
		expect_checkpoint(1, true);
		write_checkpoint(2);
		expect_checkpoint(2, false);
	}
}

TEST(a_write_that_fails_half_way_leaves_the_checkpoint_before_it)
{
	assert_int_equal(reopen(), 0);
	for (uint64_t number = 1; number <= 2; number++) {
		struct checkpoint durable = numbered_checkpoint(number),
				  torn = numbered_checkpoint(9);
		rlim_t before;
		int result;

		write_checkpoint(number);
		before = limit_file_size((rlim_t)(SLOT_BYTES - newer_slot() + 512));
		result = fastpkt_journal_write(&journal, &torn);
		limit_file_size(before);
		assert_int_equal(result, -EFBIG);
		assert_memory_equal(&journal.durable, &durable, sizeof(durable));
		expect_checkpoint(number, true);
	}
}

TEST(a_journal_without_a_sound_slot_is_refused_and_left_as_it_is)
{
	uint8_t before[JOURNAL_BYTES], after[JOURNAL_BYTES];

	assert_int_equal(reopen(), 0);
	flip_bit(JOURNAL_NAME, AT_CHECKPOINT, 0);
	flip_bit(JOURNAL_NAME, SLOT_BYTES + AT_CHECKPOINT, 0);
	read_file(before);
	assert_int_equal(reopen(), -EBADMSG);
	read_file(after);
	assert_memory_equal(after, before, JOURNAL_BYTES);
	assert_int_equal(truncate(JOURNAL_NAME, 0), 0);
	assert_int_equal(reopen(), -EBADMSG);
}

/* Changes a field of the newer slot, and gives the slot the right checksum. */
static void forge(size_t offset, uint64_t value)
{
	uint8_t bytes[JOURNAL_BYTES], *slot = bytes + newer_slot();

	read_file(bytes);
	store_le64(slot + offset, value);
	store_le32(slot + 4, fastpkt_crc32c(slot + AT_SLOT_VERSION, SLOT_BYTES - AT_SLOT_VERSION));
	assert_int_equal(pwrite(journal.fd, bytes, JOURNAL_BYTES, 0), JOURNAL_BYTES);
}

TEST(a_later_version_and_too_many_runs_are_refused_despite_a_right_checksum)
{
	assert_int_equal(reopen(), 0);
	forge(AT_SLOT_VERSION, 2);
	assert_int_equal(reopen(), -EPROTONOSUPPORT);
	forge(AT_SLOT_VERSION, 1);
	expect_checkpoint(0, false);
	forge(AT_CHECKPOINT + offsetof(struct checkpoint, progress.run_count), REMEMBERED_RUNS + 1);
	assert_int_equal(reopen(), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(a_missing_journal_is_made_with_two_sound_slots),
		IN_FOLDER(the_last_write_is_read_back_from_either_slot),
		IN_FOLDER(a_flipped_bit_in_either_slot_leaves_the_other_slots_checkpoint),
		IN_FOLDER(the_next_write_replaces_the_damaged_slot_and_not_the_sound_one),
		IN_FOLDER(a_write_that_fails_half_way_leaves_the_checkpoint_before_it),
		IN_FOLDER(a_journal_without_a_sound_slot_is_refused_and_left_as_it_is),
		IN_FOLDER(a_later_version_and_too_many_runs_are_refused_despite_a_right_checksum),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
