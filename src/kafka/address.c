/* SPDX-License-Identifier: MIT */
#include "kafka/address.h"

#include <stdio.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define EXAMPLE "write kafka://broker1:9092,broker2:9092/TOPIC"

/* No message quotes the text, since a mistyped address may have a password anywhere. */
static int add_broker(struct kafka_address *address, const char *text, size_t len,
		      struct fastpkt_error *error)
{
	char typed[KAFKA_BROKER_TEXT_SIZE];
	struct endpoint *broker;
	const char *start = typed;

	if (address->broker_count == KAFKA_MAX_BROKERS)
		return FAIL(
			error, -EINVAL,
			"the Kafka address has more than %d brokers: a few are enough, because they name the others",
			KAFKA_MAX_BROKERS);
	broker = &address->brokers[address->broker_count++];
	snprintf(typed, sizeof(typed), "%.*s", (int)len, text);
	start += strspn(typed, " ");
	if (fastpkt_endpoint_parse_or(start, KAFKA_DEFAULT_PORT, broker, NULL) || !*broker->host ||
	    !broker->port || broker->host[strspn(broker->host, NAME_CHARACTERS ":%")])
		return FAIL(
			error, -EINVAL,
			"broker %u in the Kafka address is not HOST, HOST:PORT or [IPV6]:PORT: " EXAMPLE,
			address->broker_count);
	return 0;
}

static int take_topic(struct kafka_address *address, const char *topic, struct fastpkt_error *error)
{
	size_t len = strspn(topic, NAME_CHARACTERS);

	if (!*topic)
		return FAIL(error, -EINVAL, "the Kafka address names no topic: " EXAMPLE);
	if (strchr(topic, '?'))
		return FAIL(
			error, -EINVAL,
			"a Kafka address takes no parameters: put them into the Kafka configuration file");
	if (topic[len] || len >= sizeof(address->topic) || !strcmp(topic, ".") ||
	    !strcmp(topic, ".."))
		return FAIL(
			error, -EINVAL,
			"the topic in the Kafka address is not a valid name: use up to %d letters, digits, dots, dashes and underscores",
			KAFKA_TOPIC_SIZE - 1);
	memcpy(address->topic, topic, len + 1);
	return 0;
}

int fastpkt_kafka_address_parse(const char *text, struct kafka_address *address,
				struct fastpkt_error *error)
{
	const char *at;

	if (!is_kafka_address(text))
		return FAIL(error, -EINVAL,
			    "the address does not start with " KAFKA_SCHEME ": " EXAMPLE);
	if (strchr(text, '@'))
		return FAIL(
			error, -EINVAL,
			"a Kafka address takes no user or password, because every user of a host can read a command line: set sasl.username and sasl.password in the Kafka configuration file");
	address->broker_count = 0;
	at = text + strlen(KAFKA_SCHEME);
	for (;; at++) {
		size_t len = strcspn(at, ",/");
		int result = add_broker(address, at, len, error);

		if (result)
			return result;
		at += len;
		if (*at != ',')
			return take_topic(address, *at ? at + 1 : at, error);
	}
}

void fastpkt_kafka_broker_format(const struct endpoint *broker, char text[KAFKA_BROKER_TEXT_SIZE])
{
	snprintf(text, KAFKA_BROKER_TEXT_SIZE, strchr(broker->host, ':') ? "[%s]:%u" : "%s:%u",
		 broker->host, broker->port);
}
