/* SPDX-License-Identifier: MIT */
/* A batch or a heartbeat as a Kafka message, which docs/stream-format.md specifies. */
#pragma once

#include "ship/protocol.h"

#define KAFKA_HEADER_NAME "fastpkt"
#define KAFKA_HEADER_SIZE 9

/* Kafka stores heartbeats too, so they are rarer than over TCP. */
#define KAFKA_HEARTBEAT_NS (5 * NS_PER_S)

/* A sender that has put nothing into the topic for this long is away. */
#define KAFKA_SILENCE_NS (3 * KAFKA_HEARTBEAT_NS)

#define PREVIOUS_END_UNKNOWN UINT64_MAX

/* The parts of a message as Kafka gives them. A part that is absent is NULL. */
struct kafka_parts {
	const void *key, *value, *header;
	size_t key_size, value_size, header_size;
};

struct kafka_message {
	enum message_kind kind; /* KIND_BATCH or KIND_HEARTBEAT */
	char id[FASTPKT_ID_SIZE];
	uint64_t run;
	/*
	 * The number in the run after the last packet that the sender handed on before this
	 * message, or PREVIOUS_END_UNKNOWN. It is never above a batch's first.
	 */
	uint64_t previous_end;
	struct fastpkt_batch_info batch;
	struct control heartbeat;
};

void fastpkt_kafka_header_write(uint64_t previous_end, uint8_t header[KAFKA_HEADER_SIZE]);

/*
 * Checks the key, the value's size and checksum, a batch's header and the Kafka header, but not a
 * batch's records. Fails with -EBADMSG, -EMSGSIZE or -EPROTONOSUPPORT.
 */
int fastpkt_kafka_message_read(const struct kafka_parts *parts, struct kafka_message *message,
			       struct fastpkt_error *error);
