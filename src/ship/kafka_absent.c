/* SPDX-License-Identifier: MIT */
/* Takes the place of the Kafka transport in a build without it. */
#include "kafka/address.h"
#include "ship/transport.h"

int fastpkt_ship_kafka_open(struct fastpkt_shipper *shipper, struct ship_transport **transport,
			    struct fastpkt_error *error)
{
	return FAIL_WITHOUT_KAFKA(error);
}
