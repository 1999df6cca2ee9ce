/* SPDX-License-Identifier: MIT */
/*
 * What a collector on Kafka reads and cannot trust: a message, the group's note and a position
 * file. The first byte chooses among them. Checksums are mended on the way.
 */
#include "base/crc32c.h"
#include "collect/intake.h"
#include "collect/kafka/position.h"
#include "ship/kafka_message.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void mend_checksum(uint8_t *bytes, size_t size)
{
	if (size > 8)
		store_le32(bytes + 4, fastpkt_crc32c(bytes + 8, size - 8));
}

/* The copy has the exact size, so that the sanitizer sees any overrun. */
static uint8_t *copy_of(const uint8_t *data, size_t size)
{
	return size ? memcpy(malloc(size), data, size) : NULL;
}

static void check_message(const struct kafka_parts *parts)
{
	static _Alignas(max_align_t) uint8_t workspace[FASTPKT_BATCH_WORKSPACE_SIZE];
	struct kafka_message message;
	struct opened_batch batch;
	struct fastpkt_packet packet;
	uint32_t count = 0;

	if (fastpkt_kafka_message_read(parts, &message, NULL))
		return;
	require(strlen(message.id) == parts->key_size && message.id[0] != '.' &&
		!strchr(message.id, '/'));
	require(message.previous_end == PREVIOUS_END_UNKNOWN || message.previous_end < MAX_FIRST);
	if (message.kind != KIND_BATCH ||
	    fastpkt_intake_check(parts->value, workspace, &batch, NULL))
		return;
	/* A batch that has passed must not fail while it is stored, since it would come for ever.
	 */
	while (fastpkt_batch_next(&batch.cursor, &packet, 1) > 0)
		count++;
	require(count == message.batch.count && !strcmp(batch.info.id, message.id));
}

/* Two bytes give the sizes of the key and the header. Those two follow, and then the value. */
static void read_message(const uint8_t *data, size_t size)
{
	size_t key_size, header_size, value_size;
	uint8_t *key, *header, *value;

	if (size < 2 || size < 2U + data[0] + data[1])
		return;
	key_size = data[0];
	header_size = data[1];
	value_size = size - 2 - key_size - header_size;
	key = copy_of(data + 2, key_size);
	header = copy_of(data + 2 + key_size, header_size);
	value = copy_of(data + size - value_size, value_size);
	mend_checksum(value, value_size);
	check_message(
		&(struct kafka_parts){ key, value, header, key_size, value_size, header_size });
	free(key);
	free(header);
	free(value);
}

static void read_note(const uint8_t *data, size_t size)
{
	struct group_offset first = { 0 }, second = { 0 };
	char text[GROUP_NOTE_SIZE];

	fastpkt_group_note_read(data, size, &first);
	fastpkt_group_note_write(&first, text);
	fastpkt_group_note_read(text, strlen(text), &second);
	require(first.folder == second.folder && first.hold_rank == second.hold_rank &&
		!memcmp(&first.anchor, &second.anchor, sizeof(first.anchor)));
}

static void read_position(const uint8_t *data, size_t size)
{
	uint8_t bytes[POSITION_BYTES] = { 0 };
	struct position position = { 0 };
	int result;

	memcpy(bytes, data, MIN(size, sizeof(bytes)));
	mend_checksum(bytes, sizeof(bytes));
	result = fastpkt_position_decode(bytes, &position);
	require(position.next == (result ? 0 : load_le64(bytes + 32)));
	require(fastpkt_position_cause(&position, UINT64_MAX) == NO_JUMP);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*const readers[])(const uint8_t *, size_t) = { read_message, read_note,
								    read_position };

	if (size)
		readers[data[0] % ARRAY_SIZE(readers)](data + 1, size - 1);
	return 0;
}
