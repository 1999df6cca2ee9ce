/* SPDX-License-Identifier: MIT */
/* Takes the place of the Kafka transport in a build without it. */
#include "collect/transport.h"
#include "kafka/address.h"

int fastpkt_kafka_transport_open(struct fastpkt_collector *collector,
				 const struct fastpkt_collector_options *options,
				 struct transport **transport, struct fastpkt_error *error)
{
	return FAIL_WITHOUT_KAFKA(error);
}
