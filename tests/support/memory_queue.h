/* SPDX-License-Identifier: MIT */
/* A real queue whose rings are plain memory, and a model of the kernel's side of them. */
#pragma once

#include "xsk/queue.h"

struct memory_ring {
	_Alignas(CACHE_LINE) uint32_t producer;
	_Alignas(CACHE_LINE) uint32_t consumer;
	_Alignas(CACHE_LINE) uint32_t flags;
	void *slots;
};

struct memory_queue {
	struct memory_ring tx, completion, rx, fill;
	struct fastpkt_queue *queue;
};

/* Laid out as for zero-copy. It never asks for a system call. */
struct memory_queue *memory_queue_open(struct fastpkt_port_options options, uint32_t mtu);
/* The same, with the smaller buffers of copy mode. */
struct memory_queue *memory_queue_open_as_in_copy_mode(struct fastpkt_port_options options,
						       uint32_t mtu);
void memory_queue_close(struct memory_queue *memory);

/* first_count queues of one port, then one of another, that share their frames. */
void memory_queue_open_siblings(struct fastpkt_port_options first, uint32_t first_count,
				struct fastpkt_port_options second, uint32_t mtu,
				struct memory_queue **siblings);

/* Completes up to count frames, and lists them in frames unless that is NULL. */
unsigned int memory_queue_transmit(struct memory_queue *memory, struct fastpkt_frame *frames,
				   unsigned int count);

/* Returns false if there is no buffer or no room for it. */
bool memory_queue_deliver(struct memory_queue *memory, const uint8_t *data, uint32_t len);
