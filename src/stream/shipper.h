/* SPDX-License-Identifier: MIT */
/* A shipper's state. shipper.c makes and keeps the batches; link.c takes them to the collector. */
#pragma once

#include "stream/backlog.h"
#include "stream/channel.h"
#include "stream/endpoint.h"

#include <fastpkt/address.h>
#include <fastpkt/shipper.h>

/* The collector's addresses that are remembered. The oldest makes room for a new one. */
#define MAX_COLLECTOR_ADDRESSES 16

struct fastpkt_shipper {
	struct fastpkt_shipper_options options; /* with its own copies of collector and spool */
	struct security security;
	struct endpoint endpoint;
	char *exclusion;
	struct backlog backlog;
	struct flag halt; /* the threads are to end */
	int wake_fd;	  /* there is a new batch */
	pthread_t threads[2];
	uint32_t thread_count;
	uint32_t stops;

	pthread_mutex_t lock;		/* for all below */
	pthread_cond_t changed;		/* the backlog has shrunk, or there is a failure */
	struct fastpkt_batch_info info; /* of the batch that is being filled */
	struct fastpkt_batch_cursor cursor;
	uint64_t first_packet_ns; /* when it got one */
	uint64_t numbered;	  /* the run's packets so far, lost ones too */
	uint64_t announced;	  /* how many of them the backlog's batches tell of */
	struct fastpkt_shipper_stats stats;
	struct fastpkt_error failure;
	uint32_t addresses_seen;
	uint32_t addresses_excluded; /* the first ones, which the exclusion has */
	struct fastpkt_address addresses[MAX_COLLECTOR_ADDRESSES];
	uint8_t filling[FASTPKT_MAX_BATCH_SIZE];
};

/* From now on, packets to and from the collector's port there are the stream's own. */
void fastpkt_shipper_remember(struct fastpkt_shipper *shipper, const struct sockaddr *address);

/* The thread that dials and sends, until halt or a failure. */
void *fastpkt_link_run(void *shipper);
