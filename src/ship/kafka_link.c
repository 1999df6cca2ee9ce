/* SPDX-License-Identifier: MIT */
#include "ship/kafka_link.h"
#include "kafka/explain.h"
#include "ship/kafka_message.h"

#include <stdlib.h>

#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)

static const struct kafka_property defaults[] = {
	/* A topic's limit applies to all messages of a request together. */
	{ "batch.size", TEXT(KAFKA_NEEDED_MESSAGE_BYTES) },
	{ "linger.ms", "0" },
	{ 0 },
};

/*
 * A message is tried for ever. If one fails for good, the client stops at once instead of going on
 * with the next, which a collector would take for a gap.
 */
static const struct kafka_property fixed[] = {
	{ "acks", "all" },
	{ "enable.idempotence", "true" },
	{ "enable.gapless.guarantee", "true" },
	{ "message.timeout.ms", "0" },
	/* A request then refers to its messages, and holds no second copy of them. */
	{ "message.copy.max.bytes", "0" },
	{ 0 },
};

static void report_new_address(struct kafka_link *link)
{
	if (!__atomic_exchange_n(&link->has_reported_address, true, __ATOMIC_RELAXED))
		fastpkt_notify(
			&link->shipper->options.notifier,
			"this host now reaches Kafka from an address that a capture's filter does not know: that traffic is captured but not sent, and the xdp backend may take the brokers' answers. Start this sender again");
}

/* librdkafka's threads call these two. The first returns an errno. */
static int connect_socket(int fd, const struct sockaddr *address, int size, const char *name,
			  void *self)
{
	struct kafka_link *link = self;

	fastpkt_exclusion_add(&link->shipper->exclusion, address);
	fastpkt_source_ports_bind(&link->source_ports, fd, address->sa_family);
	if (connect(fd, address, (socklen_t)size) && errno != EINPROGRESS)
		return errno;
	if (!link->shipper->options.back_pressure &&
	    !fastpkt_source_ports_cover(&link->source_ports, fd))
		report_new_address(link);
	return 0;
}

static int close_socket(int fd, void *self)
{
	struct kafka_link *link = self;

	fastpkt_source_ports_release(&link->source_ports, fd);
	return close(fd);
}

/* The first cause is the real one, and the failures of all later messages follow from it. */
static void break_link(struct kafka_link *link, rd_kafka_resp_err_t code, const char *detail)
{
	if (!link->is_broken)
		fastpkt_kafka_explain(&link->kafka, code, detail, &link->trouble.cause);
	link->is_broken = true;
}

/* These two run within fastpkt_kafka_link_poll(). */
static void take_error(rd_kafka_t *client, int code, const char *detail, void *self)
{
	struct kafka_link *link = self;
	char cause[FASTPKT_MESSAGE_SIZE] = "";

	if (code == RD_KAFKA_RESP_ERR__FATAL)
		break_link(link, link->kafka.rd.fatal_error(client, cause, sizeof(cause)), cause);
	else if (!link->is_broken)
		fastpkt_kafka_trouble_note(&link->trouble, &link->kafka, code, detail,
					   link->was_welcomed);
}

static void take_delivery(rd_kafka_t *client, const rd_kafka_message_t *message, void *self)
{
	struct kafka_link *link = self;
	struct kafka_deliveries *deliveries = &link->deliveries;

	if (message->err)
		break_link(link, message->err, NULL);
	else if ((uintptr_t)message->_private != (uintptr_t)deliveries->delivered)
		break_link(link, RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER, NULL);
	if (link->is_broken)
		return;
	if (((const uint8_t *)message->payload)[AT_KIND] == KIND_BATCH)
		deliveries->batches++;
	else
		deliveries->holds_heartbeat = false;
	deliveries->delivered++;
	deliveries->bytes_held -= message->len;
	link->trouble.cause.code = 0;
}

void fastpkt_kafka_link_poll(struct kafka_link *link)
{
	link->kafka.rd.poll(link->client, 0);
}

void fastpkt_kafka_link_send(struct kafka_link *link, int32_t partition, const uint8_t *message,
			     uint64_t previous_end)
{
	struct kafka_deliveries *deliveries = &link->deliveries;
	const char *id = link->shipper->info.id;
	size_t size = load_le32(message + AT_SIZE);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): librdkafka only hands it back. */
	void *number = (void *)(uintptr_t)deliveries->given;
	uint8_t header[KAFKA_HEADER_SIZE];
	rd_kafka_resp_err_t code;

	fastpkt_kafka_header_write(previous_end, header);
	code = link->kafka.rd.producev(
		link->client, RD_KAFKA_V_RKT(link->topic), RD_KAFKA_V_PARTITION(partition),
		RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(id, strlen(id)),
		RD_KAFKA_V_VALUE((void *)message, size),
		RD_KAFKA_V_HEADER(KAFKA_HEADER_NAME, header, KAFKA_HEADER_SIZE),
		RD_KAFKA_V_OPAQUE(number), RD_KAFKA_V_END);
	if (code) {
		fastpkt_kafka_link_poll(link);
		if (code == RD_KAFKA_RESP_ERR__FATAL)
			take_error(link->client, code, NULL, link);
		break_link(link, code, NULL);
		return;
	}
	deliveries->given++;
	deliveries->bytes_held += size;
	deliveries->holds_heartbeat |= message[AT_KIND] == KIND_HEARTBEAT;
}

int fastpkt_kafka_link_begin(struct kafka_link *link, struct fastpkt_error *error)
{
	const struct kafka_library *rd = &link->kafka.rd;
	const eventfd_t wake = 1;
	rd_kafka_queue_t *queue;
	rd_kafka_conf_t *conf;
	int result = fastpkt_kafka_configure(&link->kafka, defaults, fixed, &conf, error);

	link->deliveries = (struct kafka_deliveries){ 0 };
	link->is_broken = false;
	link->trouble = (struct kafka_trouble){ 0 };
	if (result)
		return result;
	rd->conf_set_opaque(conf, link);
	rd->conf_set_connect_cb(conf, connect_socket);
	rd->conf_set_closesocket_cb(conf, close_socket);
	rd->conf_set_error_cb(conf, take_error);
	rd->conf_set_dr_msg_cb(conf, take_delivery);
	result = fastpkt_kafka_new_client(&link->kafka, conf, &link->client, error);
	if (result)
		return result;
	queue = rd->queue_get_main(link->client);
	rd->queue_io_event_enable(queue, link->shipper->wake_fd, &wake, sizeof(wake));
	rd->queue_destroy(queue);
	if (*link->known_brokers)
		rd->brokers_add(link->client, link->known_brokers);
	link->topic = rd->topic_new(link->client, link->kafka.address.topic, NULL);
	if (!link->topic)
		return FAIL(
			error, -EINVAL,
			"librdkafka refuses the topic's properties: check the Kafka configuration");
	return 0;
}

/* What is on its way may still arrive. It is sent again all the same, and is then a repeat. */
void fastpkt_kafka_link_end(struct kafka_link *link)
{
	if (link->topic)
		link->kafka.rd.topic_destroy(link->topic);
	if (link->client)
		link->kafka.rd.destroy(link->client);
	link->topic = NULL;
	link->client = NULL;
}

static void look_up(struct kafka_link *link, const struct endpoint *broker, bool notes_route)
{
	struct addrinfo *found;

	if (fastpkt_endpoint_resolve(broker, &found, NULL))
		return;
	for (const struct addrinfo *each = found; each; each = each->ai_next) {
		fastpkt_exclusion_add_unused(&link->shipper->exclusion, each->ai_addr);
		if (notes_route)
			fastpkt_source_ports_add_route(&link->source_ports, each->ai_addr,
						       each->ai_addrlen);
	}
	freeaddrinfo(found);
}

void fastpkt_kafka_link_exclude(struct kafka_link *link, const struct endpoint *broker)
{
	look_up(link, broker, false);
}

static int check_message_limit(const struct kafka *kafka, struct fastpkt_error *error)
{
	const char *limit = fastpkt_kafka_config_get(&kafka->config, "message.max.bytes");

	if (limit && strtol(limit, NULL, 0) < KAFKA_NEEDED_MESSAGE_BYTES)
		return FAIL(
			error, -EINVAL,
			"message.max.bytes in '%.200s' is too small for a batch: remove it, or raise it to %d or more",
			kafka->config.path, KAFKA_NEEDED_MESSAGE_BYTES);
	return 0;
}

int fastpkt_kafka_link_open(struct kafka_link *link, struct fastpkt_shipper *shipper,
			    struct fastpkt_error *error)
{
	const struct fastpkt_shipper_options *given = &shipper->options;
	const struct kafka_options options = { KAFKA_PRODUCER,	    given->collector,
					       given->kafka_config, given->key_file,
					       given->insecure,	    &given->notifier };
	const struct kafka_address *address = &link->kafka.address;
	int result = fastpkt_kafka_open(&link->kafka, &options, error);

	link->shipper = shipper;
	result = result ?: check_message_limit(&link->kafka, error);
	result = result ?: fastpkt_source_ports_open(&link->source_ports, error);
	if (result)
		return result;
	for (uint32_t i = 0; i < address->broker_count; i++)
		look_up(link, &address->brokers[i], true);
	fastpkt_source_ports_add_interfaces(&link->source_ports);
	shipper->exclusion.source_ports = &link->source_ports;
	return 0;
}

void fastpkt_kafka_link_close(struct kafka_link *link)
{
	fastpkt_source_ports_close(&link->source_ports);
	fastpkt_kafka_close(&link->kafka);
}
