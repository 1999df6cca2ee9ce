/* SPDX-License-Identifier: MIT */
/* librdkafka's errors, as sentences with the remedy and without secrets. */
#pragma once

#include "kafka/client.h"

/*
 * detail is librdkafka's text, or NULL. The sentence fits after "cannot send to ADDRESS: ". Returns
 * 0 for an error that only sums up earlier ones, and otherwise:
 *
 * -ENOTCONN      a broker cannot be reached
 * -EAGAIN        the cluster has another trouble, which may pass
 * -EPROTO        only one side uses TLS or SASL, or what answers is no broker
 * -EKEYREJECTED  a certificate or the login is refused
 * -EACCES        a permission is missing
 * -ENOENT        the topic does not exist
 * -EMSGSIZE      a limit on the size of messages is too small
 *
 * A broker that closes connections because it is starting or ending can also give -EPROTO.
 */
int fastpkt_kafka_explain(const struct kafka *kafka, rd_kafka_resp_err_t code, const char *detail,
			  struct fastpkt_error *error);

/* Gives the HOST:PORT that librdkafka's text begins with, or "". Returns the rest of the text. */
const char *fastpkt_kafka_find_broker(const char *detail, char broker[KAFKA_BROKER_TEXT_SIZE]);

/* Whether a result of fastpkt_kafka_explain() lasts until somebody changes a setting. */
static inline bool kafka_is_setup_error(int result)
{
	return result && result != -ENOTCONN && result != -EAGAIN;
}

/* The largest batch, with room for its key, its header and Kafka's own framing. */
#define KAFKA_NEEDED_MESSAGE_BYTES 300000
