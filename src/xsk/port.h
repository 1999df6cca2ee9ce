/* SPDX-License-Identifier: MIT */
/* A port's state. open.c sets it up, port.c answers questions about it, and close.c ends it. */
#pragma once

#include "nic/link_monitor.h"
#include "xsk/queue.h"
#include "xsk/steering.h"
#include "xsk/undo.h"

#include <fastpkt/filter.h>

struct fastpkt_port {
	struct fastpkt_port_options options; /* its pointers last only while opening */
	struct fastpkt_port_info info;
	pid_t process;		       /* that opened it */
	struct fastpkt_filter *filter; /* or NULL */
	struct link_monitor *link;
	struct fastpkt_port *partner; /* the other port of a pair, or NULL */
	bool is_for_tester;
	bool kernel_lacks_segments;
	bool busy_poll_failed;	   /* already at the opening */
	bool restores_tags;	   /* its program reads the VLAN tags that the device strips */
	struct undo stripping_off; /* these two are armed while the port has those offloads off */
	struct undo merging_off;
	struct fastpkt_queue *queues[FASTPKT_MAX_QUEUES];

	pthread_mutex_t lock; /* for all below */
	struct steering steering;
	uint32_t steered_queues; /* how many of the sockets the XSKMAP holds */
	bool is_stopped;	 /* traffic is left to the kernel */
	/* lending.c keeps these. */
	unsigned int lent; /* enum port_use */
	bool was_stopped;  /* when its receiving side was lent */
	struct fastpkt_queue
		*sending_halves[FASTPKT_MAX_QUEUES]; /* NULL unless the queues are split */
};

/* The port takes only the frames that fastpkt_steering_set_test() names, and at first none. */
int fastpkt_port_open_for_tester(const struct fastpkt_port_options *options,
				 struct fastpkt_port **port, struct fastpkt_error *error);

/* Undoes an attempt at opening: all but the link monitor. */
void fastpkt_port_close_queues(struct fastpkt_port *port);

/* Does what fastpkt_port_stop_receiving() does, for a caller that holds the lock. */
void fastpkt_port_stop_locked(struct fastpkt_port *port);

/* The XDP program's counters for a queue's index, or FASTPKT_ALL_QUEUES. Thread-safe. */
struct steer_counters fastpkt_port_program_counters(struct fastpkt_port *port, unsigned int index);

/* Gives what fastpkt_port_stats() gives, less the earlier figures in *since. */
struct fastpkt_port_stats fastpkt_port_stats_since(struct fastpkt_port *port, unsigned int index,
						   const struct fastpkt_port_stats *since);

static inline bool port_receives(const struct fastpkt_port *port)
{
	return port->options.role != FASTPKT_ROLE_SEND;
}

static inline bool port_sends(const struct fastpkt_port *port)
{
	return port->options.role == FASTPKT_ROLE_SEND || port->options.role == FASTPKT_ROLE_DUPLEX;
}

static inline bool port_counts_only(const struct fastpkt_port *port)
{
	return port->options.role == FASTPKT_ROLE_COUNT;
}

static inline bool port_reflects(const struct fastpkt_port *port)
{
	return port->options.role == FASTPKT_ROLE_REFLECT;
}

static inline bool port_has_sockets(const struct fastpkt_port *port)
{
	return !port_counts_only(port) && !port_reflects(port);
}

struct queue_span {
	unsigned int first;
	unsigned int end;
};

/* Of this many queues, those that an index stands for: one, all, or none if it is out of range. */
static inline struct queue_span queue_span_of(uint32_t queues, unsigned int index)
{
	if (index == FASTPKT_ALL_QUEUES)
		return (struct queue_span){ 0, queues };
	return (struct queue_span){ index, index < queues ? index + 1 : index };
}

static inline struct queue_span port_span(const struct fastpkt_port *port, unsigned int index)
{
	return queue_span_of(port->info.queues, index);
}
