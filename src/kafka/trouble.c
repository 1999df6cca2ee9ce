/* SPDX-License-Identifier: MIT */
#include "kafka/trouble.h"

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
	struct kafka_trouble next;

	if (!fastpkt_kafka_explain(kafka, code, detail, &next.cause))
		return;
	fastpkt_kafka_find_broker(detail ? detail : "", next.broker);
	next.since_ns = next.cause.code == trouble->cause.code ? trouble->since_ns : clock_now();
	if (was_let_in || replaces(&next, trouble, detail))
		*trouble = next;
}
