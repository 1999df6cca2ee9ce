/* SPDX-License-Identifier: MIT */
/*
 * What a collector does with a sender's bytes, into a host store that only checks. Checksums are
 * mended on the way, or the fuzzer would never get past them.
 */
#include "base/crc32c.h"
#include "collect/intake.h"
#include "ship/kafka_message.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct host_store {
	uint64_t packets;
	uint64_t gaps;
	uint32_t room; /* until the next commit */
	uint32_t sum;
};

static void require(bool condition)
{
	if (!condition)
		abort();
}

static int append(struct host_store *store, const struct fastpkt_batch_info *batch,
		  const struct fastpkt_packet *packets, unsigned int count,
		  struct fastpkt_error *error)
{
	count = MIN(count, store->room);
	for (unsigned int i = 0; i < count; i++) {
		require(packets[i].caplen <= FASTPKT_MAX_SNAPLEN);
		require(packets[i].direction <= FASTPKT_DIRECTION_OUT);
		store->sum ^= fastpkt_crc32c(packets[i].data, packets[i].caplen);
	}
	store->room -= count;
	store->packets += count;
	return (int)count;
}

static int note_gap(struct host_store *store, const struct gap *gap, struct fastpkt_error *error)
{
	require(gap->count || gap->open_ended);
	store->gaps++;
	return 0;
}

static int revoke_death(struct host_store *store, uint64_t run, struct fastpkt_error *error)
{
	require(store->gaps--);
	return 0;
}

static int commit(struct host_store *store, const struct host_progress *progress,
		  struct fastpkt_error *error)
{
	require(progress->packets == store->packets && progress->gaps == store->gaps);
	require(progress->run_count <= REMEMBERED_RUNS);
	store->room = 3;
	return 0;
}

/* A batch that comes again must add nothing. */
static int take_batch(struct intake *intake, const uint8_t *message)
{
	int result = fastpkt_intake_batch(intake, message, NULL);
	struct host_store before = *intake->store;

	if (result)
		return result;
	require(!fastpkt_intake_batch(intake, message, NULL));
	require(intake->store->packets == before.packets && intake->store->gaps == before.gaps);
	return fastpkt_intake_commit(intake, NULL);
}

/* The message's own last bytes serve as Kafka's header. */
static void read_as_kafka_message(const uint8_t *bytes, size_t size)
{
	size_t header_size = bytes[size - 1] % MESSAGE_PREFIX_SIZE;
	const struct kafka_parts parts = { "host",	   bytes, bytes + size - header_size,
					   strlen("host"), size,  header_size };
	struct kafka_message message;

	if (fastpkt_kafka_message_read(&parts, &message, NULL))
		return;
	require(message.previous_end == PREVIOUS_END_UNKNOWN ||
		message.previous_end <= (message.kind == KIND_BATCH ? message.batch.first
								    : message.heartbeat.number));
}

static int take_message(struct intake *intake, const uint8_t *data, size_t size)
{
	/* Of the exact size, so that the sanitizer sees any overrun. */
	uint8_t *message = memcpy(malloc(size), data, size);
	struct control control;
	int result;

	fastpkt_message_seal(message[AT_VERSION] == CODEC_VERSION ? &fastpkt_batch_framing
								  : &fastpkt_stream_framing,
			     message, message[AT_KIND], size);
	read_as_kafka_message(message, size);
	if (message[AT_KIND] == KIND_BATCH) {
		result = take_batch(intake, message);
	} else {
		result = fastpkt_control_read(message, &control, NULL);
		require(result || (control.id[0] != '.' && !strchr(control.id, '/')));
		if (!result)
			result = fastpkt_intake_heartbeat(intake, &control, NULL);
	}
	free(message);
	return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct storage_calls calls = { .append = append,
						    .note_gap = note_gap,
						    .revoke_death = revoke_death,
						    .commit = commit };
	static const struct fastpkt_notifier nobody;
	struct host_store store = { 0 };
	struct intake intake = { &calls, &store, &nobody, .id = "host" };

	while (size >= FASTPKT_BATCH_PREFIX_SIZE) {
		int length = fastpkt_message_size(&fastpkt_batch_framing, data, NULL);

		if (length < 0 || (size_t)length > size ||
		    take_message(&intake, data, (size_t)length))
			break;
		data += length;
		size -= (size_t)length;
	}
	free(intake.workspace);
	return 0;
}
