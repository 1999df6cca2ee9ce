/* SPDX-License-Identifier: MIT */
/* What a sender learns about its topic before it sends: its partition, and whether the topic is
 * fit. */
#pragma once

#include "ship/kafka_link.h"

/* It starts as zeros, and lasts for the whole run. */
struct kafka_topic {
	int32_t partition;
	bool has_partition;
	bool has_reported_weakness, has_reported_unchecked;
	int timeout_ms; /* for the cluster's answer */
};

/*
 * Asks the cluster once. Returns 0 if messages can be sent, and -EINPROGRESS if no broker has
 * answered yet. Otherwise it fails as fastpkt_kafka_explain() does, or with -EMEDIUMTYPE if the
 * topic would not keep the messages.
 */
int fastpkt_kafka_topic_inspect(struct kafka_topic *topic, struct kafka_link *link,
				struct fastpkt_error *error);
