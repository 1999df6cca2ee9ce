/* SPDX-License-Identifier: MIT */
/*
 * How batches leave a shipper: over TCP to a collector, or into a Kafka topic. A transport takes
 * them from the backlog, and acknowledges them there once the other end has made them durable.
 */
#pragma once

#include "ship/protocol.h"

#include <fastpkt/shipper.h>

struct ship_transport {
	const struct ship_transport_calls *calls;
	/* Runs as a second thread until the pool's stop, unless it is NULL. */
	void (*probe)(struct ship_transport *transport);
};

struct ship_transport_calls {
	/* Runs as the shipper's thread, until the pool's stop or fastpkt_ship_give_up(). */
	void (*run)(struct ship_transport *transport);
	/* The thread has ended, or was never started. */
	void (*close)(struct ship_transport *transport);
};

/*
 * These check the options, read secrets while the caller still has its privileges, and add the
 * addresses that are known so far to the exclusion. Close *transport unless it is NULL.
 */
int fastpkt_ship_tcp_open(struct fastpkt_shipper *shipper, struct ship_transport **transport,
			  struct fastpkt_error *error);
int fastpkt_ship_kafka_open(struct fastpkt_shipper *shipper, struct ship_transport **transport,
			    struct fastpkt_error *error);

/* What a heartbeat says now. */
struct control fastpkt_ship_heartbeat(struct fastpkt_shipper *shipper);

/* A transport's part of the shipper's stats. */
struct ship_status {
	bool is_connected;
	uint64_t stream_bytes; /* since the start */
	enum fastpkt_batch_codec codec;
};

/* Call it after acknowledgements too, because it wakes those who wait for room or the finish. */
void fastpkt_ship_publish(struct fastpkt_shipper *shipper, struct ship_status status);

/* Makes writing and finishing fail with this cause. The transport's thread should then end. */
void fastpkt_ship_give_up(struct fastpkt_shipper *shipper, const struct fastpkt_error *cause);
void fastpkt_ship_give_up_on(struct fastpkt_shipper *shipper, const char *address,
			     const struct fastpkt_error *cause);

/* The attempts to reach one destination. Zeros mean that the last one went well. */
struct ship_retry {
	uint64_t pause_ns;
	int reported_code;
};

/* Returns when to try again after a failure. Each call gives a longer pause. */
uint64_t fastpkt_ship_next_attempt(struct ship_retry *retry);

/* Tells the user, unless the last failure had the same code. Returns when to try again. */
uint64_t fastpkt_ship_note_failure(struct fastpkt_shipper *shipper, struct ship_retry *retry,
				   const char *address, const struct fastpkt_error *cause);

/* Starts the pauses afresh. Returns whether the user was told of a failure, and so needs news. */
bool fastpkt_ship_note_success(struct ship_retry *retry);
