/* SPDX-License-Identifier: MIT */
/* Which of the brokers' errors to tell the user, and when it may be believed. */
#pragma once

#include "base/clock.h"
#include "kafka/explain.h"

struct kafka_trouble {
	struct fastpkt_error cause;	     /* Its code is 0 if there is none. */
	char broker[KAFKA_BROKER_TEXT_SIZE]; /* that had the error, or "" */
	uint64_t doubt_end_ns;		     /* see kafka_trouble_is_doubtful() */
	bool has_had_answer; /* from any broker, so this side speaks the right protocol */
};

/* Takes what librdkafka's error callback was given, unless the error is fatal. */
void fastpkt_kafka_trouble_note(struct kafka_trouble *trouble, const struct kafka *kafka,
				rd_kafka_resp_err_t code, const char *detail, bool was_let_in);

static inline void kafka_trouble_note_answer(struct kafka_trouble *trouble)
{
	trouble->has_had_answer = true;
	if (trouble->cause.code == -EPROTO)
		trouble->cause.code = 0;
}

/*
 * A broker that dies closes a new connection just as one does that expects TLS or a login. Only
 * librdkafka's next attempt tells them apart. polled_ns is when the errors were last taken.
 */
static inline bool kafka_trouble_is_doubtful(const struct kafka_trouble *trouble,
					     uint64_t polled_ns)
{
	return trouble->cause.code == -EPROTO && polled_ns < trouble->doubt_end_ns;
}
