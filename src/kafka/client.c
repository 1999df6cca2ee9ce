/* SPDX-License-Identifier: MIT */
#include "kafka/client.h"
#include "base/clock.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define END_TIMEOUT_NS (2 * NS_PER_S)

static const struct kafka_property shared_defaults[] = {
	{ "client.id", "fastpkt" },
	{ "reconnect.backoff.max.ms", "4000" },
	{ "socket.connection.setup.timeout.ms", "5000" },
	{ "socket.keepalive.enable", "true" },
	{ "socket.nagle.disable", "true" },
	/* Before version 2.0, librdkafka did not check the name in a certificate by default. */
	{ "ssl.endpoint.identification.algorithm", "https" },
	{ 0 },
};

static const struct kafka_property shared_fixed[] = {
	{ "allow.auto.create.topics", "false" },
	{ 0 },
};

static void discard_log(const rd_kafka_t *client, int level, const char *facility, const char *text)
{
}

static int set_all(const struct kafka *kafka, rd_kafka_conf_t *conf,
		   const struct kafka_property *properties, struct fastpkt_error *error)
{
	char cause[200];

	for (const struct kafka_property *each = properties; each && each->name; each++)
		if (kafka->rd.conf_set(conf, each->name, each->value, cause, sizeof(cause)))
			return FAIL(error, -EINVAL,
				    "librdkafka %s refuses %s: %s. It must be version 2.0 or later",
				    kafka->rd.version_str(), each->name, cause);
	return 0;
}

static const char *valid_values(const char *name)
{
	if (!strcmp(name, "security.protocol"))
		return "write SSL, SASL_SSL, SASL_PLAINTEXT or PLAINTEXT";
	if (!strcmp(name, "ssl.endpoint.identification.algorithm"))
		return "write https or none";
	return "see librdkafka's CONFIGURATION.md";
}

/* librdkafka's own message is not passed on, because it quotes the line. */
static int set_line(const struct kafka *kafka, rd_kafka_conf_t *conf,
		    const struct kafka_config_line *line, struct fastpkt_error *error)
{
	char cause[200];
	rd_kafka_conf_res_t result =
		kafka->rd.conf_set(conf, line->name, line->value, cause, sizeof(cause));

	if (result == RD_KAFKA_CONF_UNKNOWN)
		return FAIL_AT_LINE(
			error, &kafka->config, line->number,
			"sets a property that librdkafka %s does not have: check its spelling in librdkafka's CONFIGURATION.md",
			kafka->rd.version_str());
	if (result)
		return FAIL_AT_LINE(
			error, &kafka->config, line->number,
			"gives %s a value that librdkafka refuses: %s. A value takes no quotes, and no comment after it",
			line->name, valid_values(line->name));
	return 0;
}

static int set_brokers(const struct kafka *kafka, rd_kafka_conf_t *conf,
		       struct fastpkt_error *error)
{
	char list[KAFKA_MAX_BROKERS * KAFKA_BROKER_TEXT_SIZE] = "", *end = list;
	const struct kafka_property properties[] = { { "bootstrap.servers", list }, { 0 } };

	for (uint32_t i = 0; i < kafka->address.broker_count; i++) {
		if (i)
			*end++ = ',';
		fastpkt_kafka_broker_format(&kafka->address.brokers[i], end);
		end += strlen(end);
	}
	return set_all(kafka, conf, properties, error);
}

int fastpkt_kafka_configure(const struct kafka *kafka, const struct kafka_property *defaults,
			    const struct kafka_property *fixed, rd_kafka_conf_t **made,
			    struct fastpkt_error *error)
{
	rd_kafka_conf_t *conf = kafka->rd.conf_new();
	int result = set_brokers(kafka, conf, error);

	kafka->rd.conf_set_log_cb(conf, discard_log);
	result = result ?: set_all(kafka, conf, shared_defaults, error);
	result = result ?: set_all(kafka, conf, defaults, error);
	for (uint32_t i = 0; !result && i < kafka->config.count; i++)
		result = set_line(kafka, conf, &kafka->config.lines[i], error);
	result = result ?: set_all(kafka, conf, shared_fixed, error);
	result = result ?: set_all(kafka, conf, fixed, error);
	if (result)
		kafka->rd.conf_destroy(conf);
	*made = result ? NULL : conf;
	return result;
}

int fastpkt_kafka_new_client(const struct kafka *kafka, rd_kafka_conf_t *conf, rd_kafka_t **client,
			     struct fastpkt_error *error)
{
	char cause[FASTPKT_MESSAGE_SIZE] = "";

	*client =
		kafka->rd.new(kafka->role == KAFKA_PRODUCER ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER,
			      conf, cause, sizeof(cause));
	if (*client)
		return 0;
	kafka->rd.conf_destroy(conf);
	return FAIL(error, -EINVAL,
		    "librdkafka cannot start: %.300s. Check the Kafka configuration",
		    fastpkt_kafka_config_censor(&kafka->config, cause));
}

struct ending {
	__typeof__(rd_kafka_destroy_flags) *destroy;
	rd_kafka_t *client;
};

static void *destroy_client(void *self)
{
	struct ending *ending = self;

	ending->destroy(ending->client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
	free(ending);
	return NULL;
}

/*
 * librdkafka 2.0 can wait for ever here if the topic was deleted while it was being read. A worker
 * pool always joins its threads, so this thread is a plain one.
 */
void fastpkt_kafka_end_consumer(const struct kafka *kafka, rd_kafka_t *client)
{
	struct ending *ending = malloc(sizeof(*ending));
	struct timespec deadline;
	pthread_t thread;

	if (ending)
		*ending = (struct ending){ kafka->rd.destroy_flags, client };
	if (!ending || pthread_create(&thread, NULL, destroy_client, ending)) {
		free(ending);
		kafka->rd.destroy_flags(client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
		return;
	}
	deadline = clock_timespec(clock_now() + END_TIMEOUT_NS);
	if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline))
		pthread_detach(thread);
}

static bool is_set_to(const struct kafka *kafka, const char *name, const char *part)
{
	const char *value = fastpkt_kafka_config_get(&kafka->config, name);

	return value && strcasestr(value, part);
}

static int check_security(struct kafka *kafka, bool insecure, struct fastpkt_error *error)
{
	const char *verifies =
		fastpkt_kafka_config_get(&kafka->config, "enable.ssl.certificate.verification");
	bool has_mechanism = fastpkt_kafka_config_get(&kafka->config, "sasl.mechanism") ||
			     fastpkt_kafka_config_get(&kafka->config, "sasl.mechanisms");

	kafka->uses_tls = is_set_to(kafka, "security.protocol", "ssl");
	kafka->uses_sasl = is_set_to(kafka, "security.protocol", "sasl");
	if (!insecure && !kafka->uses_tls)
		return FAIL_BECAUSE(
			error, -EINVAL, FASTPKT_REASON_KAFKA_WITHOUT_TLS,
			"the connection to Kafka would have no TLS: give a Kafka configuration file with security.protocol=SSL or SASL_SSL, or the insecure option, for plain TCP that anyone can read");
	if (!insecure && verifies && !strchr("tT1", *verifies))
		return FAIL_BECAUSE(
			error, -EINVAL, FASTPKT_REASON_KAFKA_WITHOUT_TLS,
			"without enable.ssl.certificate.verification, anyone can pose as a broker: set ssl.ca.location instead, or give the insecure option");
	/* The default is Kerberos, whose failures would say nothing about the cause. */
	if (kafka->uses_sasl && !has_mechanism &&
	    fastpkt_kafka_config_get(&kafka->config, "sasl.username"))
		return FAIL(
			error, -EINVAL,
			"'%.200s' has a user but no mechanism: add sasl.mechanism=PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512",
			kafka->config.path);
	return 0;
}

static int read_config(struct kafka *kafka, const struct kafka_options *options,
		       struct fastpkt_error *error)
{
	struct kafka_config *config = &kafka->config;
	rd_kafka_conf_t *conf;
	int result = fastpkt_kafka_config_read(config, options->config_path, error);

	if (config->is_public && fastpkt_kafka_config_has_secret(config))
		fastpkt_notify(options->notifier,
			       "any user can read the secret in '%.200s': `chmod 600` it",
			       config->path);
	result =
		result ?: fastpkt_kafka_config_check(config, kafka->role, options->notifier, error);
	result = result ?: fastpkt_kafka_config_keep_files(config, options->notifier, error);
	result = result ?: fastpkt_kafka_configure(kafka, NULL, NULL, &conf, error);
	if (!result)
		kafka->rd.conf_destroy(conf);
	return result;
}

int fastpkt_kafka_open(struct kafka *kafka, const struct kafka_options *options,
		       struct fastpkt_error *error)
{
	int result = fastpkt_kafka_address_parse(options->address, &kafka->address, error);

	kafka->role = options->role;
	if (!result && options->key_file)
		return FAIL(
			error, -EINVAL,
			"Kafka does not use a key file: leave it out, and set up TLS and SASL in a Kafka configuration file");
	result = result ?: fastpkt_kafka_library_load(&kafka->rd, error);
	if (!result && options->config_path)
		result = read_config(kafka, options, error);
	return result ?: check_security(kafka, options->insecure, error);
}

void fastpkt_kafka_close(struct kafka *kafka)
{
	fastpkt_kafka_config_free(&kafka->config);
}
