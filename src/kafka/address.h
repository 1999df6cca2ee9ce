/* SPDX-License-Identifier: MIT */
/* kafka://BROKER[,BROKER]/TOPIC. A build without Kafka may use this header, but not its function.
 */
#pragma once

#include "channel/endpoint.h"

#include <string.h>
#include <strings.h>

#define KAFKA_SCHEME "kafka://"
#define KAFKA_DEFAULT_PORT 9092
#define KAFKA_MAX_BROKERS 32
#define KAFKA_TOPIC_SIZE 250

#define FAIL_WITHOUT_KAFKA(error)                                                                  \
	FAIL(error, -ENOTSUP,                                                                      \
	     "this libfastpkt was built without Kafka: install librdkafka-dev, and build it "      \
	     "again with `-Dkafka=enabled`")

struct kafka_address {
	uint32_t broker_count;
	struct endpoint brokers[KAFKA_MAX_BROKERS];
	char topic[KAFKA_TOPIC_SIZE];
};

static inline bool is_kafka_address(const char *text)
{
	return !strncasecmp(text, KAFKA_SCHEME, strlen(KAFKA_SCHEME));
}

/* Fails with -EINVAL. Text that passes holds no password, so it may be shown. */
int fastpkt_kafka_address_parse(const char *text, struct kafka_address *address,
				struct fastpkt_error *error);

/* Writes HOST:PORT, with brackets around an IPv6 address. */
#define KAFKA_BROKER_TEXT_SIZE (sizeof((struct endpoint){ 0 }.host) + sizeof("[]:65535"))
void fastpkt_kafka_broker_format(const struct endpoint *broker, char text[KAFKA_BROKER_TEXT_SIZE]);
