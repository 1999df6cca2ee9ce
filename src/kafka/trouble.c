/* SPDX-License-Identifier: MIT */
#include "kafka/trouble.h"

/* With several brokers, librdkafka may wait for its longest backoff before it tries one again. */
#define DOUBT_NS NS_PER_S
#define DOUBT_AMONG_SEVERAL_NS (5 * NS_PER_S)

/* At first contact, one broker that is down must not hide that the others refuse us. */
static bool replaces(const struct kafka_trouble *next, const struct kafka_trouble *known,
		     const char *detail)
{
	if (kafka_is_setup_error(next->cause.code) || !kafka_is_setup_error(known->cause.code))
		return true;
	return known->cause.code == -EPROTO && !strcmp(next->broker, known->broker) && detail &&
	       strstr(detail, "Connect to ");
}

void fastpkt_kafka_trouble_note(struct kafka_trouble *trouble, const struct kafka *kafka,
				rd_kafka_resp_err_t code, const char *detail, bool was_let_in)
{
	struct kafka_trouble next = *trouble;

	if (!fastpkt_kafka_explain(kafka, code, detail, &next.cause))
		return;
	fastpkt_kafka_find_broker(detail ? detail : "", next.broker);
	if (next.cause.code == -EPROTO && next.has_had_answer)
		fastpkt_error_set(
			&next.cause, -ENOTCONN,
			"%s%.80s has closed a new connection: check that it runs, and that its listener still matches security.protocol",
			*next.broker ? "the broker " : "a broker", next.broker);
	if (next.cause.code != trouble->cause.code)
		next.doubt_end_ns =
			clock_now() +
			(kafka->address.broker_count > 1 ? DOUBT_AMONG_SEVERAL_NS : DOUBT_NS);
	if (was_let_in || replaces(&next, trouble, detail))
		*trouble = next;
}
