/* SPDX-License-Identifier: MIT */
/* The shipper's connection to one collector: sending the backlog, and hearing what is durable. */
#pragma once

#include "ship/collectors.h"
#include "ship/compress.h"
#include "ship/dialer.h"

/* Whether the batches that were sent are being acknowledged. */
struct ack_watch {
	uint64_t sent, acknowledged; /* batches */
	uint64_t progress_ns;
	uint64_t look_ns;	     /* when the socket is next asked */
	uint64_t delivered;	     /* the bytes that the other host had at the last look */
	uint64_t written_when_moved; /* the bytes written when the count last rose */
};

/* It is used for one connection after another. */
struct collector_connection {
	struct collector_list *collectors;
	struct dialer dialer;
	bool was_welcomed;  /* by any collector: in this run, or in an earlier one with the spool */
	uint32_t last_used; /* the latest collector that has taken packets, or the first */
	enum fastpkt_batch_codec codec;
	struct batch_compressor compressor;

	/* These are about the latest connection. */
	struct known_collector *collector;
	uint64_t began_ns;
	uint64_t taking_since_ns; /* when it first took packets, or 0 */
	bool reads_names, knows_failover;
	struct ack_watch acks;
	uint64_t heartbeat_ns; /* when the next is due */
	const uint8_t *unsent;
	size_t unsent_size;
	uint8_t batch[FASTPKT_MAX_BATCH_SIZE];
	uint8_t packed[FASTPKT_MAX_BATCH_SIZE];
};

/*
 * Connects and sends until a failure. Returns 0 after the shipper's stop, or once an earlier
 * collector has recovered and all that was sent to this one is acknowledged.
 */
int fastpkt_connection_run(struct collector_connection *connection, uint32_t index,
			   uint64_t patience_ns, struct fastpkt_error *error);
