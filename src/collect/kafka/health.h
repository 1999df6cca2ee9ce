/* SPDX-License-Identifier: MIT */
/* Whether the brokers and the topic can be reached, and what to say if not. For the supervisor. */
#pragma once

#include "collect/kafka/consumer.h"

/* As librdkafka's error callback. */
void fastpkt_health_take_error(struct consumer *consumer, rd_kafka_resp_err_t code,
			       const char *detail);

/*
 * Asks for the topic and the lag, and reports what is wrong. An error in the set-up ends the
 * collector's run, unless the set-up has worked before. Returns whether all is well.
 */
bool fastpkt_health_check(struct consumer *consumer);

/* Reports in the same way an error that came from the group or from a partition. */
void fastpkt_health_report_refusal(struct consumer *consumer);
