/* SPDX-License-Identifier: MIT */
/*
 * How batches reach a collector: over TCP, or from a Kafka topic. A transport hands each host's
 * batches to a host writer, and confirms them to their source only after the writer's commit.
 */
#pragma once

#include "collect/collector.h"

struct transport {
	const struct transport_calls *calls;
	const char *address; /* where batches come from, as text for people */
};

struct transport_calls {
	/* Listens or subscribes, once the storage is open. */
	int (*begin)(struct transport *transport, struct fastpkt_error *error);
	/* Runs as the collector's supervisor, until that is asked to stop. */
	void (*run)(struct transport *transport);
	/* Fills in the transport's own figures, on any thread. It is NULL if there are none. */
	void (*describe)(struct transport *transport, struct fastpkt_collector_stats *stats);
	/* The collector's threads have ended. */
	void (*close)(struct transport *transport);
};

/* These check the options, and touch no storage. Close *transport unless it is NULL. */
int fastpkt_tcp_transport_open(struct fastpkt_collector *collector,
			       const struct fastpkt_collector_options *options,
			       struct transport **transport, struct fastpkt_error *error);
int fastpkt_kafka_transport_open(struct fastpkt_collector *collector,
				 const struct fastpkt_collector_options *options,
				 struct transport **transport, struct fastpkt_error *error);
