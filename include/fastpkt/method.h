/* SPDX-License-Identifier: MIT */
/* The ways in which a sender can hand its frames to the kernel, and their comparison. */
#ifndef FASTPKT_METHOD_H
#define FASTPKT_METHOD_H

#include <fastpkt/error.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * The first four send whole frames. The others follow the kernel's routing, so they take no MAC
 * address, VLAN id or frame source. The last three need no privilege, and send from one address of
 * the host. A sender refuses with -EINVAL what its method cannot honour.
 */
enum fastpkt_method {
	FASTPKT_METHOD_AF_XDP,
	FASTPKT_METHOD_AF_PACKET,   /* sendmmsg() on a packet socket */
	FASTPKT_METHOD_PACKET_RING, /* its memory-mapped TX ring */
	FASTPKT_METHOD_PCAP,	    /* libpcap */
	FASTPKT_METHOD_RAW,	    /* a raw socket, IP header included */
	FASTPKT_METHOD_UDP,	    /* unconnected */
	FASTPKT_METHOD_UDP_CONNECTED,
	FASTPKT_METHOD_UDP_GSO, /* connected, with up to 64 datagrams in a call */
};

/* A static name such as "af-xdp", or NULL past the last method. Thread-safe. */
const char *fastpkt_method_name(uint32_t method);

/* One method's figures: of one trial, or of all its trials. offered = sent + dropped. */
struct fastpkt_method_result {
	size_t struct_size;
	uint64_t offered;
	uint64_t sent;
	uint64_t dropped;
	uint64_t bytes;		 /* of the frames sent, with FCS */
	uint64_t device_packets; /* the interface's own count meanwhile, of any traffic */
	uint64_t elapsed_ns;
	uint64_t cpu_ns; /* of the sending threads, in user space and in the kernel */
	double pps;
	double min_pps; /* of the slowest trial and the fastest */
	double max_pps;
	double wire_bps;
	uint32_t method;	      /* enum fastpkt_method */
	uint32_t rounds;	      /* that the method has run so far */
	uint32_t unsplit;	      /* 1: a device with no wire took GSO packets whole */
	struct fastpkt_error failure; /* why the method cannot run, or go on; code 0 if it can */
};

struct fastpkt_comparison;
struct fastpkt_sender;
struct fastpkt_sender_options;

/*
 * The options are those of every method: count and duration_ns are its totals, which are divided
 * among the rounds (2.5 s if both are 0). Give no method, source or latency. What the flow, the
 * port and cpus point to must outlive the comparison. Tries each method, and keeps AF_XDP's port
 * open for all the rounds. Fails as fastpkt_sender_open() does if no method can run. The caller
 * closes *comparison.
 */
int fastpkt_comparison_open(const struct fastpkt_sender_options *options,
			    struct fastpkt_comparison **comparison, struct fastpkt_error *error);

/*
 * Runs the next trial, on a sender's threads. Returns 1 with its figures, or 0 once the comparison
 * has ended or been stopped. A method that fails gets no more trials, and the others go on. Fails
 * with -ENXIO (interface gone), -ENETDOWN, -EINTR or -EINVAL. One thread at a time may call this
 * and fastpkt_comparison_result().
 */
int fastpkt_comparison_step(struct fastpkt_comparison *comparison,
			    struct fastpkt_method_result *trial, struct fastpkt_error *error);

/* Ends the trial under way, and so the comparison. Safe in any thread and in a signal handler. */
void fastpkt_comparison_stop(struct fastpkt_comparison *comparison);

/* How many trials each method gets: 5, unless the count is smaller. Thread-safe. */
unsigned int fastpkt_comparison_rounds(const struct fastpkt_comparison *comparison);

/*
 * The totals so far. Rank 0 is the fastest, and methods with a failure come last. Fails with
 * -EINVAL past the last method.
 */
int fastpkt_comparison_result(const struct fastpkt_comparison *comparison, unsigned int rank,
			      struct fastpkt_method_result *result);

/* Of the first method that can run, for its route and port only; it belongs to the comparison. */
struct fastpkt_sender *fastpkt_comparison_sender(struct fastpkt_comparison *comparison);

/* NULL is allowed. */
void fastpkt_comparison_close(struct fastpkt_comparison *comparison);

#ifdef __cplusplus
}
#endif

#endif
