/* SPDX-License-Identifier: MIT */
/* The collector's transport from a Kafka topic: its client, and its life as a member of the group.
 */
#include "base/crc32c.h"
#include "collect/kafka/assignment.h"
#include "collect/kafka/health.h"
#include "collect/kafka/open_hosts.h"
#include "collect/kafka/requests.h"

#include <stdio.h>

#define POLL_MS 100
#define CHECK_PERIOD_NS NS_PER_S
#define LEAVE_TIMEOUT_NS (2 * NS_PER_S)
#define MAX_GROUP_LENGTH 255

/* Nothing is measured while the supervisor waits for a reader, whose disk may hang. */
#define LAG_LIFE_NS (5 * NS_PER_S)

/* The partitions' queues share this, within limits for each. A queue may hold one fetch more. */
#define PREFETCH_KIB (64U << 10)
#define LEAST_QUEUE_KIB (1U << 10)
#define LARGEST_QUEUE_KIB (16U << 10)

static void take_error(rd_kafka_t *client, int code, const char *detail, void *consumer)
{
	fastpkt_health_take_error(consumer, code, detail);
}

static void rebalance(rd_kafka_t *client, rd_kafka_resp_err_t event,
		      rd_kafka_topic_partition_list_t *partitions, void *consumer)
{
	fastpkt_assignment_change(consumer, event, partitions);
}

static int configure(struct consumer *consumer, rd_kafka_conf_t **conf, struct fastpkt_error *error)
{
	uint64_t share = PREFETCH_KIB / MAX(consumer->partition_count, 1);
	char queue_kib[sizeof("4294967295")];
	const struct kafka_property defaults[] = {
		{ "session.timeout.ms", "8000" },
		{ "heartbeat.interval.ms", "1000" },
		{ "queued.max.messages.kbytes", queue_kib },
		{ "queued.min.messages", "10000" },
		/* A partition whose queue was full has to wait for the others' fetch to end. */
		{ "fetch.wait.max.ms", "50" },
		{ "fetch.error.backoff.ms", "100" },
		/* Senders use no transactions, and a foreign one that stays open must not block
		   them. */
		{ "isolation.level", "read_uncommitted" },
		{ "topic.metadata.refresh.interval.ms", "10000" },
		{ 0 },
	};
	const struct kafka_property fixed[] = {
		{ "group.id", consumer->group },	 { "enable.auto.commit", "false" },
		{ "enable.auto.offset.store", "false" }, { "auto.offset.reset", "earliest" },
		{ "enable.partition.eof", "true" },	 { 0 },
	};

	snprintf(queue_kib, sizeof(queue_kib), "%u",
		 (unsigned int)MIN(MAX(share, LEAST_QUEUE_KIB), LARGEST_QUEUE_KIB));
	return fastpkt_kafka_configure(&consumer->kafka, defaults, fixed, conf, error);
}

static int begin_client(struct consumer *consumer, struct fastpkt_error *error)
{
	const struct kafka_library *rd = &consumer->kafka.rd;
	rd_kafka_conf_t *conf;
	int result = configure(consumer, &conf, error);

	if (result)
		return result;
	rd->conf_set_opaque(conf, consumer);
	rd->conf_set_error_cb(conf, take_error);
	rd->conf_set_rebalance_cb(conf, rebalance);
	result = fastpkt_kafka_new_client(&consumer->kafka, conf, &consumer->client, error);
	if (result)
		return result;
	rd->poll_set_consumer(consumer->client);
	consumer->topic = rd->topic_new(consumer->client, consumer->kafka.address.topic, NULL);
	if (!consumer->topic)
		return FAIL(
			error, -EINVAL,
			"librdkafka refuses the topic's properties: check the Kafka configuration");
	return 0;
}

static void end_client(struct consumer *consumer)
{
	const struct kafka_library *rd = &consumer->kafka.rd;

	if (consumer->topic)
		rd->topic_destroy(consumer->topic);
	if (consumer->client)
		fastpkt_kafka_end_consumer(&consumer->kafka, consumer->client);
	consumer->topic = NULL;
	consumer->client = NULL;
}

static bool is_stopping(const struct consumer *consumer)
{
	return flag_is_raised(&consumer->collector->run.supervisor.stop);
}

/* The partitions have queues of their own, so only errors and callbacks come this way. */
static void poll_group(struct consumer *consumer)
{
	const struct kafka_library *rd = &consumer->kafka.rd;
	rd_kafka_message_t *event = rd->consumer_poll(consumer->client, POLL_MS);

	if (event && event->err == RD_KAFKA_RESP_ERR__FATAL)
		fastpkt_health_take_error(consumer, event->err, NULL);
	else if (event)
		fastpkt_kafka_note_refusal(consumer, event->err, rd->message_errstr(event));
	if (event)
		rd->message_destroy(event);
	fastpkt_health_report_refusal(consumer);
}

/* The size of the queues depends on the number of partitions, so a first client asks for that. */
static int await_topic(struct consumer *consumer, struct fastpkt_error *error)
{
	int result = begin_client(consumer, error);

	while (!result && !is_stopping(consumer) && !fastpkt_health_check(consumer))
		poll_group(consumer);
	end_client(consumer);
	return result;
}

static int subscribe(struct consumer *consumer, struct fastpkt_error *error)
{
	const struct kafka_library *rd = &consumer->kafka.rd;
	rd_kafka_topic_partition_list_t *topics =
		fastpkt_kafka_list(consumer, RD_KAFKA_PARTITION_UA, 1);
	rd_kafka_resp_err_t code = rd->subscribe(consumer->client, topics);

	rd->topic_partition_list_destroy(topics);
	return code ? FAIL(error, -EINVAL,
			   "librdkafka cannot join the group: %s. Check the Kafka configuration",
			   rd->err2str(code))
		    : 0;
}

/* Leaving lets the others take over at once. rd_kafka_consumer_close() would have no timeout. */
static void leave_group(struct consumer *consumer)
{
	const struct kafka_library *rd = &consumer->kafka.rd;
	uint64_t deadline = clock_now() + LEAVE_TIMEOUT_NS;
	rd_kafka_queue_t *queue = rd->queue_new(consumer->client);
	rd_kafka_error_t *failure = rd->consumer_close_queue(consumer->client, queue);

	while (!failure && !rd->consumer_closed(consumer->client) && clock_now() < deadline) {
		rd_kafka_message_t *event = rd->consume_queue(queue, POLL_MS / 10);

		if (event)
			rd->message_destroy(event);
	}
	if (failure)
		rd->error_destroy(failure);
	rd->queue_destroy(queue);
}

static void serve_group(struct consumer *consumer)
{
	uint64_t check_due_ns = 0;

	while (!is_stopping(consumer)) {
		poll_group(consumer);
		fastpkt_assignment_commit(consumer);
		if (clock_now() < check_due_ns || is_stopping(consumer))
			continue;
		fastpkt_health_check(consumer);
		check_due_ns = clock_now() + CHECK_PERIOD_NS;
	}
	fastpkt_assignment_give_up(consumer, NULL);
	leave_group(consumer);
}

static void run(struct transport *transport)
{
	struct consumer *consumer = (struct consumer *)transport;
	struct fastpkt_error failure;
	int result = fastpkt_sync_pool_open(&consumer->syncs, &failure)
			     ?: await_topic(consumer, &failure);

	if (!result && !is_stopping(consumer)) {
		result = begin_client(consumer, &failure) ?: subscribe(consumer, &failure);
		if (!result)
			serve_group(consumer);
		end_client(consumer);
	}
	if (result)
		run_fail(&consumer->collector->run, &failure);
	fastpkt_sync_pool_close(&consumer->syncs);
}

/* No host is this collector's before the group has given it a partition. */
static int begin(struct transport *transport, struct fastpkt_error *error)
{
	struct fastpkt_collector *collector = ((struct consumer *)transport)->collector;

	pthread_mutex_lock(&collector->lock);
	for (uint32_t i = 0; i < collector->host_count; i++)
		collector->hosts[i]->is_unassigned = true;
	pthread_mutex_unlock(&collector->lock);
	return 0;
}

static void describe(struct transport *transport, struct fastpkt_collector_stats *stats)
{
	struct consumer *consumer = (struct consumer *)transport;

	pthread_mutex_lock(&consumer->lock);
	stats->has_kafka_lag =
		consumer->stats.has_kafka_lag && clock_now() < consumer->measured_ns + LAG_LIFE_NS;
	stats->kafka_lag = stats->has_kafka_lag ? consumer->stats.kafka_lag : 0;
	stats->kafka_skipped = consumer->stats.kafka_skipped;
	stats->kafka_expired = consumer->stats.kafka_expired;
	stats->kafka_partitions = consumer->stats.kafka_partitions;
	stats->kafka_connected = consumer->stats.kafka_connected;
	pthread_mutex_unlock(&consumer->lock);
}

static void close_consumer(struct transport *transport)
{
	struct consumer *consumer = (struct consumer *)transport;

	fastpkt_kafka_close(&consumer->kafka);
	pthread_mutex_destroy(&consumer->lock);
	free(consumer->readers.items);
	free(consumer->source);
	free(consumer->group);
	free(consumer->directory);
	free(consumer);
}

static int check_options(const struct fastpkt_collector_options *options,
			 struct fastpkt_error *error)
{
	if (options->listen)
		return FAIL(
			error, -EINVAL,
			"a collector either listens or reads from Kafka: leave out the address to listen on, or the source");
	if (options->key_directory || (options->key_files && *options->key_files))
		return FAIL(
			error, -EINVAL,
			"Kafka does not use keys: leave them out, and set up TLS and SASL in a Kafka configuration file");
	if (!options->group || !*options->group || strlen(options->group) > MAX_GROUP_LENGTH)
		return FAIL(
			error, -EINVAL,
			"give the group a name of 1 to %d bytes, under which Kafka remembers how far the collectors have read",
			MAX_GROUP_LENGTH);
	return 0;
}

int fastpkt_kafka_transport_open(struct fastpkt_collector *collector,
				 const struct fastpkt_collector_options *options,
				 struct transport **transport, struct fastpkt_error *error)
{
	static const struct transport_calls calls = { begin, run, describe, close_consumer };
	const struct kafka_options kafka_options = { KAFKA_CONSUMER,	    options->source,
						     options->kafka_config, options->key_file,
						     options->insecure,	    &collector->notifier };
	struct consumer *consumer = calloc(1, sizeof(*consumer));
	const char *topic;
	int result;

	*transport = (struct transport *)consumer;
	if (!consumer)
		return FAIL_NO_MEMORY(error);
	consumer->transport.calls = &calls;
	consumer->collector = collector;
	consumer->host_limit = fastpkt_open_hosts_limit();
	pthread_mutex_init(&consumer->lock, NULL);
	result = check_options(options, error)
			 ?: fastpkt_kafka_open(&consumer->kafka, &kafka_options, error);
	if (result)
		return result;
	topic = consumer->kafka.address.topic;
	consumer->topic_checksum = fastpkt_crc32c((const uint8_t *)topic, strlen(topic));
	consumer->transport.address = consumer->source = strdup(options->source);
	consumer->group = strdup(options->group);
	consumer->directory = strdup(options->directory);
	return consumer->source && consumer->group && consumer->directory ? 0
									  : FAIL_NO_MEMORY(error);
}
