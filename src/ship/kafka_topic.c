/* SPDX-License-Identifier: MIT */
#include "ship/kafka_topic.h"
#include "kafka/explain.h"

#include <stdio.h>
#include <stdlib.h>

/* The wait for metadata cannot be interrupted, so it starts short and grows on a slow link. */
#define FIRST_TIMEOUT_MS 200
#define LONGEST_TIMEOUT_MS 1600
#define SETTINGS_TIMEOUT_MS 1500
#define STEP_MS 50
#define LOOKUP_NS NS_PER_S

/* A number is 0 if it is unknown, as when this user may not read the topic's settings. */
struct topic_facts {
	int replicas, replicas_in_sync;
	long least_in_sync, message_bytes;
	bool is_compacted, allows_unclean_leader;
};

static void remember_brokers(struct kafka_link *link, const struct rd_kafka_metadata *metadata)
{
	uint64_t deadline = clock_now() + LOOKUP_NS;
	size_t len = 0;

	for (int i = 0; i < metadata->broker_cnt; i++) {
		struct endpoint broker = { .port = (uint16_t)metadata->brokers[i].port };
		char text[KAFKA_BROKER_TEXT_SIZE];

		snprintf(broker.host, sizeof(broker.host), "%s", metadata->brokers[i].host);
		snprintf(broker.service, sizeof(broker.service), "%u", broker.port);
		fastpkt_kafka_broker_format(&broker, text);
		/* librdkafka starts a thread for each of these. */
		if (i < KAFKA_MAX_BROKERS / 4)
			len += (size_t)snprintf(link->known_brokers + len,
						sizeof(link->known_brokers) - len, "%s%s",
						i ? "," : "", text);
		if (clock_now() < deadline && !link->shipper->options.back_pressure)
			fastpkt_kafka_link_exclude(link, &broker);
	}
}

/* A change of partition would let two collectors store one host's packets out of order. */
static void choose_partition(struct kafka_topic *topic, const struct kafka_link *link, int count)
{
	const char *id = link->shipper->info.id;

	if (topic->has_partition && topic->partition < count)
		return;
	if (topic->has_partition)
		fastpkt_notify(
			&link->shipper->options.notifier,
			"%s no longer has this sender's partition %d, so the topic was made anew: the sender chooses another",
			link->shipper->options.collector, topic->partition);
	topic->partition = link->kafka.rd.msg_partitioner_murmur2(link->topic, id, strlen(id),
								  count, NULL, NULL);
	topic->has_partition = true;
}

static int take_metadata(struct kafka_topic *topic, struct kafka_link *link,
			 const struct rd_kafka_metadata_topic *found, struct topic_facts *facts,
			 struct fastpkt_error *error)
{
	if (found->err || found->partition_cnt <= 0)
		return fastpkt_kafka_explain(&link->kafka,
					     found->err ?: RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART,
					     NULL, error);
	choose_partition(topic, link, found->partition_cnt);
	for (int i = 0; i < found->partition_cnt; i++) {
		const struct rd_kafka_metadata_partition *partition = &found->partitions[i];

		if (partition->id != topic->partition || partition->leader < 0)
			continue;
		facts->replicas = partition->replica_cnt;
		facts->replicas_in_sync = partition->isr_cnt;
		return 0;
	}
	return FAIL(error, -EAGAIN,
		    "partition %d has no leader: start a broker that holds one of its replicas",
		    topic->partition);
}

static int ask_for_metadata(struct kafka_topic *topic, struct kafka_link *link,
			    struct topic_facts *facts, struct fastpkt_error *error)
{
	const struct kafka_library *rd = &link->kafka.rd;
	const struct rd_kafka_metadata *metadata;
	int timeout_ms = MAX(topic->timeout_ms, FIRST_TIMEOUT_MS), result = -EINPROGRESS;
	rd_kafka_resp_err_t code =
		rd->metadata(link->client, false, link->topic, &metadata, timeout_ms);

	topic->timeout_ms =
		code == RD_KAFKA_RESP_ERR__TIMED_OUT ? MIN(2 * timeout_ms, LONGEST_TIMEOUT_MS) : 0;
	if (code)
		return result;
	if (metadata->topic_cnt == 1)
		result = take_metadata(topic, link, metadata->topics, facts, error);
	if (!result)
		remember_brokers(link, metadata);
	rd->metadata_destroy(metadata);
	return result;
}

static void take_settings(const struct kafka_library *rd, rd_kafka_event_t *event,
			  struct topic_facts *facts)
{
	const rd_kafka_ConfigResource_t **resources;
	const rd_kafka_ConfigEntry_t **entries;
	size_t count = 0;

	if (rd->event_error(event))
		return;
	resources = rd->DescribeConfigs_result_resources(rd->event_DescribeConfigs_result(event),
							 &count);
	entries = count ? rd->ConfigResource_configs(resources[0], &count) : NULL;
	for (size_t i = 0; entries && i < count; i++) {
		const char *name = rd->ConfigEntry_name(entries[i]);
		const char *value = rd->ConfigEntry_value(entries[i]) ?: "";

		if (!strcmp(name, "min.insync.replicas"))
			facts->least_in_sync = strtol(value, NULL, 10);
		else if (!strcmp(name, "max.message.bytes"))
			facts->message_bytes = strtol(value, NULL, 10);
		else if (!strcmp(name, "cleanup.policy"))
			facts->is_compacted = strstr(value, "compact");
		else if (!strcmp(name, "unclean.leader.election.enable"))
			facts->allows_unclean_leader = !strcmp(value, "true");
	}
}

static void ask_for_settings(struct kafka_link *link, struct topic_facts *facts)
{
	const struct kafka_library *rd = &link->kafka.rd;
	rd_kafka_queue_t *queue = rd->queue_new(link->client);
	rd_kafka_AdminOptions_t *options =
		rd->AdminOptions_new(link->client, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS);
	rd_kafka_ConfigResource_t *resource =
		rd->ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, link->kafka.address.topic);
	rd_kafka_event_t *event = NULL;

	rd->AdminOptions_set_request_timeout(options, SETTINGS_TIMEOUT_MS, NULL, 0);
	rd->DescribeConfigs(link->client, &resource, 1, options, queue);
	while (!event && !flag_is_raised(&link->shipper->pool.stop))
		event = rd->queue_poll(queue, STEP_MS);
	if (event) {
		take_settings(rd, event, facts);
		rd->event_destroy(event);
	}
	rd->ConfigResource_destroy(resource);
	rd->AdminOptions_destroy(options);
	rd->queue_destroy(queue);
}

static int check_fitness(const struct topic_facts *facts, struct fastpkt_error *error)
{
	if (facts->is_compacted)
		return FAIL(
			error, -EMEDIUMTYPE,
			"the topic is compacted, so Kafka would keep only each sender's last message: set its cleanup.policy to delete");
	if (facts->message_bytes && facts->message_bytes < KAFKA_NEEDED_MESSAGE_BYTES)
		return FAIL(
			error, -EMSGSIZE,
			"the topic takes messages of at most %ld bytes, which is too little for a batch: raise its max.message.bytes to %d or more",
			facts->message_bytes, KAFKA_NEEDED_MESSAGE_BYTES);
	/* Since version 4.0, Kafka asks for no more replicas than a partition has. */
	if (facts->replicas_in_sync < MIN(facts->least_in_sync, facts->replicas))
		return FAIL(
			error, -EAGAIN,
			"only %d of %d replicas are in sync, and the topic's min.insync.replicas is %ld: start the missing brokers",
			facts->replicas_in_sync, facts->replicas, facts->least_in_sync);
	return 0;
}

static const char *find_weakness(const struct topic_facts *facts)
{
	if (facts->replicas == 1)
		return "it has one replica. Use a replication factor of 3, and min.insync.replicas=2";
	if (facts->least_in_sync == 1)
		return "its min.insync.replicas is 1. Set that to 2, with a replication factor of 3";
	if (facts->allows_unclean_leader)
		return "a replica that is behind may take over. Set unclean.leader.election.enable=false";
	return NULL;
}

int fastpkt_kafka_topic_inspect(struct kafka_topic *topic, struct kafka_link *link,
				struct fastpkt_error *error)
{
	struct topic_facts facts = { 0 };
	int result = ask_for_metadata(topic, link, &facts, error);
	const char *weakness;

	if (result)
		return result;
	ask_for_settings(link, &facts);
	result = check_fitness(&facts, error);
	weakness = find_weakness(&facts);
	if (!result && !facts.message_bytes && !topic->has_reported_unchecked &&
	    !flag_is_raised(&link->shipper->pool.stop)) {
		fastpkt_notify(
			&link->shipper->options.notifier,
			"cannot read the settings of the topic '%s', and so cannot check that it keeps what it acknowledges: allow this user DescribeConfigs on the topic",
			link->kafka.address.topic);
		topic->has_reported_unchecked = true;
	}
	if (!result && weakness && !topic->has_reported_weakness) {
		fastpkt_notify(&link->shipper->options.notifier,
			       "the topic '%s' can lose acknowledged packets with one broker: %s",
			       link->kafka.address.topic, weakness);
		topic->has_reported_weakness = true;
	}
	return result;
}
