/* SPDX-License-Identifier: MIT */
/* Which of the brokers' errors to tell the user, and when it may be believed. */
#pragma once

#include "base/clock.h"
#include "kafka/explain.h"

struct kafka_trouble {
	struct fastpkt_error cause;	     /* Its code is 0 if there is none. */
	char broker[KAFKA_BROKER_TEXT_SIZE]; /* that had the error, or "" */
	uint64_t since_ns;		     /* when the code last changed by a broker's error */
};

/* Takes what librdkafka's error callback was given, unless the error is fatal. */
void fastpkt_kafka_trouble_note(struct kafka_trouble *trouble, const struct kafka *kafka,
				rd_kafka_resp_err_t code, const char *detail, bool was_let_in);

/*
 * A broker that dies closes a new connection just as one does that expects TLS or a login. Only
 * librdkafka's next attempt tells them apart. polled_ns is when the errors were last taken.
 */
static inline bool kafka_trouble_is_doubtful(const struct kafka_trouble *trouble,
					     uint64_t polled_ns)
{
	return trouble->cause.code == -EPROTO && polled_ns < trouble->since_ns + NS_PER_S;
}
