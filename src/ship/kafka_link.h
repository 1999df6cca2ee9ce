/* SPDX-License-Identifier: MIT */
/* A sender's librdkafka client: its settings, its sockets, and what it reports. */
#pragma once

#include "kafka/trouble.h"
#include "ship/shipper.h"

/* The messages that the present client was given. */
struct kafka_deliveries {
	uint64_t given, delivered;
	uint64_t batches; /* of the delivered ones */
	size_t bytes_held;
	bool holds_heartbeat;
};

struct kafka_link {
	struct fastpkt_shipper *shipper;
	struct kafka kafka;
	struct source_ports source_ports;
	bool has_reported_address;
	bool was_welcomed; /* in this run, or in an earlier one with the same spool */
	/* As the cluster last listed them, because those in the address may have gone since. */
	char known_brokers[4096];

	rd_kafka_t *client; /* or NULL */
	rd_kafka_topic_t *topic;
	struct kafka_deliveries deliveries;
	bool is_broken; /* a message has failed, so no later one may count */
	/* The latest error since the last delivery. It may concern a broker that is not needed. */
	struct kafka_trouble trouble;
};

/* *link starts as zeros. Close it whatever the result. */
int fastpkt_kafka_link_open(struct kafka_link *link, struct fastpkt_shipper *shipper,
			    struct fastpkt_error *error);
void fastpkt_kafka_link_close(struct kafka_link *link);

/* Makes a client, which signals its news on the shipper's wake_fd. End it whatever the result. */
int fastpkt_kafka_link_begin(struct kafka_link *link, struct fastpkt_error *error);
void fastpkt_kafka_link_end(struct kafka_link *link);

/* Copies a batch or a heartbeat for the client. A failure breaks the link. */
void fastpkt_kafka_link_send(struct kafka_link *link, int32_t partition, const uint8_t *message,
			     uint64_t previous_end);

/* Brings deliveries, is_broken and trouble up to date, without waiting. */
void fastpkt_kafka_link_poll(struct kafka_link *link);

/* Leaves a broker's traffic out, although this sender may never connect to it. It may block. */
void fastpkt_kafka_link_exclude(struct kafka_link *link, const struct endpoint *broker);
