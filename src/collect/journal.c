/* SPDX-License-Identifier: MIT */
#include "collect/journal.h"
#include "base/crc32c.h"
#include "ship/folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define JOURNAL_MAGIC "FPKS"
#define JOURNAL_VERSION 1
#define SLOTS 2
#define SLOT_BYTES (JOURNAL_BYTES / SLOTS)

/* A checkpoint is stored as its 64-bit words. */
#define WORDS (sizeof(struct checkpoint) / sizeof(uint64_t))
#define WORD_OF(member) (offsetof(struct checkpoint, member) / sizeof(uint64_t))
_Static_assert(WORDS == 147, "a word that moves or changes its meaning needs another version");

enum {
	SLOT_CHECKSUM = 4,
	SLOT_VERSION = 8,
	SLOT_GENERATION = 16,
	SLOT_WORDS = 24,
};

/* The origin follows the runs in a slot, and the rest of the progress comes after the origin. */
static size_t offset_in_slot(size_t word)
{
	const size_t rest = WORD_OF(progress.elsewhere), origin = WORD_OF(origin);

	if (word >= origin)
		word -= origin - rest;
	else if (word >= rest)
		word += WORDS - origin;
	return SLOT_WORDS + word * sizeof(uint64_t);
}

static void fill_slot(uint8_t slot[SLOT_BYTES], uint64_t generation,
		      const struct checkpoint *checkpoint)
{
	uint64_t words[WORDS];

	memcpy(words, checkpoint, sizeof(words));
	memset(slot, 0, SLOT_BYTES);
	memcpy(slot, JOURNAL_MAGIC, SLOT_CHECKSUM);
	store_le64(store_le64(slot + SLOT_VERSION, JOURNAL_VERSION), generation);
	for (size_t i = 0; i < WORDS; i++)
		store_le64(slot + offset_in_slot(i), words[i]);
	store_le32(slot + SLOT_CHECKSUM,
		   fastpkt_crc32c(slot + SLOT_VERSION, SLOT_BYTES - SLOT_VERSION));
}

static int read_slot(struct journal *journal, const uint8_t slot[SLOT_BYTES])
{
	uint64_t words[WORDS];

	if (memcmp(slot, JOURNAL_MAGIC, SLOT_CHECKSUM) != 0 ||
	    load_le32(slot + SLOT_CHECKSUM) !=
		    fastpkt_crc32c(slot + SLOT_VERSION, SLOT_BYTES - SLOT_VERSION)) {
		journal->has_damaged_slot = true;
		return 0;
	}
	if (load_le64(slot + SLOT_VERSION) != JOURNAL_VERSION)
		return -EPROTONOSUPPORT;
	if (load_le64(slot + SLOT_GENERATION) <= journal->generation)
		return 0;
	journal->generation = load_le64(slot + SLOT_GENERATION);
	for (size_t i = 0; i < WORDS; i++)
		words[i] = load_le64(slot + offset_in_slot(i));
	memcpy(&journal->durable, words, sizeof(words));
	return journal->durable.progress.run_count <= REMEMBERED_RUNS ? 0 : -EBADMSG;
}

int fastpkt_journal_write(struct journal *journal, const struct checkpoint *checkpoint)
{
	uint64_t generation = journal->generation + 1;
	uint8_t slot[SLOT_BYTES];
	int result;

	fill_slot(slot, generation, checkpoint);
	result = fastpkt_write_at(journal->fd, slot, SLOT_BYTES, generation % SLOTS * SLOT_BYTES);
	if (!result && fdatasync(journal->fd))
		result = last_error();
	if (result)
		return result;
	journal->generation = generation;
	journal->durable = *checkpoint;
	journal->has_damaged_slot = false;
	return 0;
}

/* Both slots get their room at once, so that a full disk never fails a later write. */
int fastpkt_journal_create(struct journal *journal, int folder)
{
	int result = 0;

	journal->fd =
		openat(folder, JOURNAL_NAME ".new", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0640);
	if (journal->fd < 0)
		return last_error();
	for (int i = 0; !result && i < SLOTS; i++)
		result = fastpkt_journal_write(journal, &journal->durable);
	if (!result &&
	    (renameat(folder, JOURNAL_NAME ".new", folder, JOURNAL_NAME) || fsync(folder)))
		result = last_error();
	return result;
}

static int read_slots(struct journal *journal, bool makes_durable)
{
	uint8_t slots[SLOTS][SLOT_BYTES] = { 0 };
	int result = 0;

	if (pread(journal->fd, slots, sizeof(slots), 0) < 0 ||
	    (makes_durable && fdatasync(journal->fd)))
		return last_error();
	for (size_t i = 0; !result && i < SLOTS; i++)
		result = read_slot(journal, slots[i]);
	return result || journal->generation ? result : -EBADMSG;
}

int fastpkt_journal_peek(const char *path, bool makes_durable, struct checkpoint *checkpoint)
{
	struct journal journal = { .fd = open(path, O_RDONLY | O_CLOEXEC) };
	int result;

	if (journal.fd < 0)
		return last_error();
	result = read_slots(&journal, makes_durable);
	if (!result)
		*checkpoint = journal.durable;
	close(journal.fd);
	return result;
}

int fastpkt_journal_open(struct journal *journal, int folder)
{
	journal->fd = openat(folder, JOURNAL_NAME, O_RDWR | O_CLOEXEC);
	journal->was_missing = journal->fd < 0 && errno == ENOENT;
	if (journal->fd < 0)
		return journal->was_missing ? fastpkt_journal_create(journal, folder)
					    : last_error();
	/* What a killed collector wrote may be only in the cache, and is about to be relied on. */
	return read_slots(journal, true);
}
