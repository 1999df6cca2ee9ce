/* SPDX-License-Identifier: MIT */
/* What a send method provides. A backend is one thread's way out through it. */
#pragma once

#include "base/base.h"
#include "xsk/drop_observer.h"

#include <fastpkt/flow.h>
#include <fastpkt/method.h>
#include <fastpkt/port.h>

#define METHOD_COUNT (FASTPKT_METHOD_PACKET_GSO + 1)

/* Where a method hands its frames over. Each leaves more to the kernel than the one before. */
enum method_layer {
	LAYER_XDP,
	LAYER_LINK,
	LAYER_IP,
	LAYER_UDP,
	LAYER_CONNECTED,
};

/* Since the backend was opened. The frames that are neither sent nor dropped are pending. */
struct tx_counts {
	uint64_t offered;
	uint64_t sent;
	uint64_t dropped;
	uint64_t dropped_len;
};

/* A method's own state starts with this. */
struct tx_backend {
	const struct send_method *method;
	const struct fastpkt_queue *queue; /* or NULL, for a method other than AF_XDP */
	uint64_t cpu_ns;		   /* of its thread, once that has ended */
};

struct tx_request {
	const struct fastpkt_nic_info *nic;
	struct fastpkt_queue *queue;	 /* for AF_XDP */
	const struct fastpkt_flow *flow; /* as completed; of no use if a source gives the frames */
	uint32_t batch;			 /* the most frames that are asked for at once */
	uint32_t max_len;
	uint32_t method;		 /* enum fastpkt_method */
	const struct send_method *calls; /* that method's */
	uint32_t device; /* the index of the route's interface, which may be a VLAN on the port's */
	struct fastpkt_address next_hop; /* the gateway or the destination; zeros if unknown */
	struct drop_observer drop_observer;
};

/*
 * Every method takes whole Ethernet frames of 60 to max_len bytes. They are sent in the order in
 * which alloc gave them, all before the next alloc. A buffer keeps its bytes from use to use.
 */
struct send_method {
	/* Close *backend whatever the result, unless it is NULL. */
	int (*open)(const struct tx_request *request, struct tx_backend **backend,
		    struct fastpkt_error *error);
	void (*close)(struct tx_backend *backend);
	/* Has the builder prepare every buffer. */
	void (*prepare)(struct tx_backend *backend, const struct fastpkt_builder *builder);
	/* Returns how many buffers it gave; 0 while all are pending. */
	unsigned int (*alloc)(struct tx_backend *backend, struct fastpkt_frame *frames,
			      unsigned int count);
	/* Takes every frame. Any error but -ENETDOWN ends the run; -ENXIO: the interface is gone.
	 */
	int (*send)(struct tx_backend *backend, const struct fastpkt_frame *frames,
		    unsigned int count);
	/* Works on the pending frames without blocking. Fails as send does. */
	int (*push)(struct tx_backend *backend);
	/* Thread-safe. */
	struct tx_counts (*count)(const struct tx_backend *backend);
};

extern const struct send_method fastpkt_method_af_xdp;
extern const struct send_method fastpkt_method_af_packet;
extern const struct send_method fastpkt_method_packet_ring;
extern const struct send_method fastpkt_method_pcap;
extern const struct send_method fastpkt_method_raw;
extern const struct send_method fastpkt_method_udp;
extern const struct send_method fastpkt_method_udp_connected;
extern const struct send_method fastpkt_method_udp_gso;
extern const struct send_method fastpkt_method_packet_gso;

/* NULL if there is no such enum fastpkt_method. */
const struct send_method *fastpkt_method_find(uint32_t method);

/* The method must exist. */
enum method_layer fastpkt_method_layer(uint32_t method);

static inline uint64_t counts_pending(struct tx_counts counts)
{
	return subtract_or_zero(counts.offered, counts.sent + counts.dropped);
}

static inline uint64_t backend_pending(const struct tx_backend *backend)
{
	return counts_pending(backend->method->count(backend));
}
