/* SPDX-License-Identifier: MIT */
/* Which properties a user may set, and which are fixed because the library's promises rest on them.
 */
#pragma once

#include "kafka/config.h"

enum kafka_role {
	KAFKA_PRODUCER = 1,
	KAFKA_CONSUMER = 2,
};

/*
 * Refuses Java's properties, and other values for the fixed ones. It removes the lines that only
 * repeat a fixed value or that concern the other role, so that both roles can share one file.
 */
int fastpkt_kafka_config_check(struct kafka_config *config, enum kafka_role role,
			       const struct fastpkt_notifier *notifier,
			       struct fastpkt_error *error);
