/* SPDX-License-Identifier: MIT */
#include "kafka/config_rules.h"

#include <string.h>
#include <strings.h>

#define BOTH_ROLES (KAFKA_PRODUCER | KAFKA_CONSUMER)

/* In each list, spaces separate the words. */
static const struct fixed_property {
	const char *names;
	unsigned int roles;
	const char *harmless_values;
	const char *reason;
} fixed_properties[] = {
	{ "acks request.required.acks", KAFKA_PRODUCER, "all -1",
	  "a packet counts as acknowledged only when all in-sync replicas have it" },
	{ "enable.idempotence enable.gapless.guarantee", KAFKA_PRODUCER, "true",
	  "batches must reach the topic in order" },
	{ "transactional.id queuing.strategy", KAFKA_PRODUCER, "",
	  "batches must reach the topic in order, without transactions" },
	{ "message.timeout.ms delivery.timeout.ms retries message.send.max.retries", KAFKA_PRODUCER,
	  "", "a batch is tried until Kafka has it" },
	{ "delivery.report.only.error", KAFKA_PRODUCER, "false",
	  "the sender must hear of each batch that Kafka has" },
	{ "partitioner", KAFKA_PRODUCER, "murmur2 murmur2_random",
	  "a sender's id decides its partition" },
	{ "queue.buffering.max.messages queue.buffering.max.kbytes message.copy.max.bytes",
	  KAFKA_PRODUCER, "", "the sender's own memory limit applies" },
	{ "compression.codec compression.type", KAFKA_PRODUCER, "none",
	  "the sender has its own option to compress batches" },
	{ "enable.auto.commit auto.commit.enable enable.auto.offset.store", KAFKA_CONSUMER, "false",
	  "an offset is committed only when its packets are on disk" },
	{ "auto.offset.reset", KAFKA_CONSUMER, "earliest smallest beginning",
	  "a collector starts at the oldest message, and logs what Kafka has removed" },
	{ "group.id", KAFKA_CONSUMER, "", "the collector's own option names the group" },
	{ "enable.partition.eof offset.store.method", KAFKA_CONSUMER, "",
	  "the collector keeps track of its offsets itself" },
	{ "allow.auto.create.topics", BOTH_ROLES, "false",
	  "a mistyped name must not create a topic" },
	{ "internal.termination.signal", BOTH_ROLES, "0", "signals belong to the program" },
	{ "debug log.queue log.connection.close enabled_events statistics.interval.ms", BOTH_ROLES,
	  "",
	  "librdkafka's log and statistics are never shown. To debug a connection, give the file to `kcat -L -d broker,security -F`" },
};

static const struct java_property {
	const char *prefix;
	const char *remedy;
} java_properties[] = {
	{ "sasl.jaas.config",
	  "write the lines sasl.username=NAME and sasl.password=PASSWORD instead, without quotes" },
	{ "ssl.truststore.",
	  "export the authority with `keytool -exportcert -rfc`, and write ssl.ca.location=FILE.pem instead" },
	{ "ssl.keystore.type",
	  "remove it, and give ssl.keystore.location a PKCS #12 file, or write ssl.certificate.location and ssl.key.location for PEM files" },
	{ "ssl.keystore.key", "write ssl.key.location=FILE.pem instead" },
	{ "ssl.keystore.certificate.chain", "write ssl.certificate.location=FILE.pem instead" },
	{ "sasl.login.", "remove it. For OAuth, write sasl.oauthbearer.method=oidc" },
	{ "sasl.client.callback.", "remove it, since librdkafka loads no Java classes" },
	{ "max.request.size", "write message.max.bytes instead" },
	{ "ssl.enabled.protocols", "remove it" },
	{ "ssl.protocol", "remove it" },
	{ "client.dns.lookup", "remove it" },
	{ "key.serializer", "remove it" },
	{ "key.deserializer", "remove it" },
	{ "value.serializer", "remove it" },
	{ "value.deserializer", "remove it" },
};

static bool is_listed(const char *list, const char *word)
{
	for (size_t len; *list; list += len + (list[len] == ' ')) {
		len = strcspn(list, " ");
		if (len == strlen(word) && !strncasecmp(list, word, len))
			return true;
	}
	return false;
}

static const struct fixed_property *find_fixed(const char *name)
{
	/* librdkafka takes a topic's property with this prefix too. */
	if (!strncmp(name, "topic.", strlen("topic.")))
		name += strlen("topic.");
	for (size_t i = 0; i < ARRAY_SIZE(fixed_properties); i++)
		if (is_listed(fixed_properties[i].names, name))
			return &fixed_properties[i];
	return NULL;
}

static int refuse_java(const struct kafka_config *config, const struct kafka_config_line *line,
		       struct fastpkt_error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(java_properties); i++) {
		const struct java_property *java = &java_properties[i];
		size_t len = strlen(java->prefix);

		if (!strncmp(line->name, java->prefix, len))
			return FAIL_AT_LINE(
				error, config, line->number,
				"sets %s%s, which is for Java's client and not for librdkafka: %s",
				java->prefix, java->prefix[len - 1] == '.' ? "*" : "",
				java->remedy);
	}
	return 0;
}

int fastpkt_kafka_config_check(struct kafka_config *config, enum kafka_role role,
			       const struct fastpkt_notifier *notifier, struct fastpkt_error *error)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < config->count; i++) {
		const struct kafka_config_line *line = &config->lines[i];
		const struct fixed_property *fixed = find_fixed(line->name);
		int result = refuse_java(config, line, error);

		if (result)
			return result;
		if (fixed && fixed->roles & role && !is_listed(fixed->harmless_values, line->value))
			return FAIL_AT_LINE(error, config, line->number,
					    "sets %s: remove the line, because %s", line->name,
					    fixed->reason);
		if (is_listed("bootstrap.servers metadata.broker.list", line->name))
			fastpkt_notify(
				notifier,
				"%s in '%.200s' is ignored, because the kafka:// address names the brokers",
				line->name, config->path);
		else if (!fixed)
			config->lines[kept++] = *line;
	}
	config->count = kept;
	return 0;
}
