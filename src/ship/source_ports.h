/* SPDX-License-Identifier: MIT */
/*
 * A range of this host's TCP ports, from which a sender makes all its connections. A capture's
 * filter cannot change once it runs, and Kafka's brokers come and go. With its own end of every
 * connection known from the start, the filter also leaves out brokers that are found later.
 */
#pragma once

#include "ship/destination.h"

#include <pthread.h>

#define SOURCE_PORT_COUNT 16
#define MAX_SOURCE_ADDRESSES 16

struct source_ports {
	uint16_t first; /* 0 until the ports are reserved */
	int holders[SOURCE_PORT_COUNT];
	uint32_t address_count;
	struct fastpkt_address addresses[MAX_SOURCE_ADDRESSES]; /* this host's, at the start */

	pthread_mutex_t lock; /* for all below */
	uint32_t connections[SOURCE_PORT_COUNT];
	uint32_t next;
};

/* *ports starts as zeros. Close it whatever the result. */
int fastpkt_source_ports_open(struct source_ports *ports, struct fastpkt_error *error);
void fastpkt_source_ports_close(struct source_ports *ports);

/* These two add to the addresses, while there is room. The first sends nothing to the peer. */
void fastpkt_source_ports_add_route(struct source_ports *ports, const struct sockaddr *peer,
				    socklen_t size);
void fastpkt_source_ports_add_interfaces(struct source_ports *ports);

/* Binds a new socket to one of the ports, and releases the port before the socket is closed. */
void fastpkt_source_ports_bind(struct source_ports *ports, int fd, sa_family_t family);
void fastpkt_source_ports_release(struct source_ports *ports, int fd);

/* Whether a connected socket has one of the addresses and one of the ports. */
bool fastpkt_source_ports_cover(const struct source_ports *ports, int fd);
