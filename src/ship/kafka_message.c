/* SPDX-License-Identifier: MIT */
#include "ship/kafka_message.h"

#define HEADER_VERSION 1

void fastpkt_kafka_header_write(uint64_t previous_end, uint8_t header[KAFKA_HEADER_SIZE])
{
	header[0] = HEADER_VERSION;
	store_le64(header + 1, previous_end);
}

/* The header only refines the causes of gaps, so one that makes no sense costs no packets. */
static uint64_t read_header(const struct kafka_parts *parts, uint64_t highest)
{
	const uint8_t *header = parts->header;

	if (!header || parts->header_size < KAFKA_HEADER_SIZE || header[0] != HEADER_VERSION ||
	    load_le64(header + 1) > highest)
		return PREVIOUS_END_UNKNOWN;
	return load_le64(header + 1);
}

static int read_batch(const struct kafka_parts *parts, struct kafka_message *message,
		      struct fastpkt_error *error)
{
	int result = fastpkt_message_check(&fastpkt_batch_framing, parts->value, error);

	if (result >= 0)
		result = fastpkt_batch_header(parts->value, parts->value_size, &message->batch,
					      error);
	if (result < 0)
		return result;
	if (strcmp(message->batch.id, message->id) != 0)
		return FAIL(error, -EBADMSG, "a batch of '%s' has the key '%s'", message->batch.id,
			    message->id);
	message->run = message->batch.run;
	message->previous_end = read_header(parts, message->batch.first);
	return 0;
}

static int read_heartbeat(const struct kafka_parts *parts, struct kafka_message *message,
			  struct fastpkt_error *error)
{
	int result = fastpkt_control_read(parts->value, &message->heartbeat, error);

	if (result)
		return result;
	if (message->heartbeat.number >= MAX_FIRST)
		return FAIL(error, -EBADMSG, "a heartbeat counts more packets than a run can have");
	message->run = message->heartbeat.run;
	message->previous_end = read_header(parts, message->heartbeat.number);
	return 0;
}

int fastpkt_kafka_message_read(const struct kafka_parts *parts, struct kafka_message *message,
			       struct fastpkt_error *error)
{
	const uint8_t *value = parts->value;
	int size;

	if (!value || parts->value_size < MESSAGE_PREFIX_SIZE)
		return FAIL(error, -EBADMSG, "these bytes are not of a libfastpkt stream");
	size = fastpkt_message_size(&fastpkt_batch_framing, value, error);
	if (size < 0)
		return size;
	if ((size_t)size != parts->value_size)
		return FAIL(error, -EBADMSG, "a message has %zu bytes, and says that it has %d",
			    parts->value_size, size);
	if (!parts->key || !fastpkt_id_is_valid(parts->key, parts->key_size))
		return FAIL(error, -EBADMSG, "a message's key is not a sender's id");
	*message = (struct kafka_message){ .kind = value[AT_KIND] };
	memcpy(message->id, parts->key, parts->key_size);
	if (message->kind == KIND_BATCH)
		return read_batch(parts, message, error);
	if (message->kind == KIND_HEARTBEAT)
		return read_heartbeat(parts, message, error);
	return FAIL(error, -EBADMSG, "a message of kind %u has no place in a topic",
		    value[AT_KIND]);
}
