/* SPDX-License-Identifier: MIT */
/* A queue's AF_XDP socket. */
#pragma once

#include "nic/nic.h"
#include "xsk/queue.h"

struct socket_request {
	const struct nic *nic;
	const struct queue_layout *layout;
	struct fastpkt_queue *sibling; /* whose UMEM and mode it takes, or NULL */
	uint32_t queue_id;
	uint32_t port_queues; /* how many UMEMs share the limit on locked memory */
	bool zero_copy;
	bool busy_poll;
};

/* Gives -EOPNOTSUPP for any refusal of zero-copy, and -EMSGSIZE if the kernel has no segments. */
int fastpkt_socket_open(const struct socket_request *request, struct fastpkt_queue **queue,
			struct fastpkt_error *error);

/* result is what registering the request's UMEM gave, or would give. */
int fastpkt_socket_explain_umem_failure(const struct socket_request *request, int result,
					struct fastpkt_error *error);

void fastpkt_socket_close(struct fastpkt_queue *queue);

/* Adds the queue's counters, and the kernel's for its socket, to *stats. */
void fastpkt_socket_add_tx_stats(const struct fastpkt_queue *queue,
				 struct fastpkt_port_stats *stats);
void fastpkt_socket_add_rx_stats(const struct fastpkt_queue *queue,
				 struct fastpkt_port_stats *stats);
