/* SPDX-License-Identifier: MIT */
/*
 * The methods by which a sender passes frames to the kernel, and a benchmark that compares them.
 *
 * A comparison runs in rounds. In each round, every method sends for one trial. Call
 * fastpkt_comparison_step() until it returns 0, and then read the ranking with
 * fastpkt_comparison_result().
 */
#ifndef FASTPKT_METHOD_H
#define FASTPKT_METHOD_H

#include <fastpkt/error.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * How a sender passes its frames to the kernel.
 *
 * AF_XDP, AF_PACKET, PACKET_RING, PACKET_GSO and PCAP send whole Ethernet frames. RAW and the three
 * UDP methods follow the kernel's routing, so they accept no MAC address, VLAN id or frame source.
 * The UDP methods need no privilege, and send from one of the host's own addresses.
 * fastpkt_sender_open() fails with -EINVAL if the method cannot honour an option.
 */
enum fastpkt_method {
	/* AF_XDP sockets. This is the default. */
	FASTPKT_METHOD_AF_XDP,
	/* sendmmsg() on a packet socket. */
	FASTPKT_METHOD_AF_PACKET,
	/* The memory-mapped TX ring of a packet socket. */
	FASTPKT_METHOD_PACKET_RING,
	/* libpcap. */
	FASTPKT_METHOD_PCAP,
	/* A raw IP socket. The sender supplies the IP header. */
	FASTPKT_METHOD_RAW,
	/* An unconnected UDP socket. */
	FASTPKT_METHOD_UDP,
	/* A connected UDP socket. */
	FASTPKT_METHOD_UDP_CONNECTED,
	/*
	 * A connected UDP socket with segmentation offload (GSO). One call sends up to 64
	 * datagrams.
	 */
	FASTPKT_METHOD_UDP_GSO,
	/*
	 * A packet socket with segmentation offload. One call sends up to 64 UDP datagrams under
	 * the sender's own Ethernet and IP headers. The frames of one call share a flow, so each
	 * flow gets several frames in a row. The method needs Linux 6.2. It sends only UDP, and
	 * accepts no tunnel, template, field or frame source.
	 */
	FASTPKT_METHOD_PACKET_GSO,
};

/*
 * Returns the name of a send method.
 *
 * @param method A value of enum fastpkt_method.
 * @return A static string such as "af-xdp", or NULL if there is no such method.
 * @threads Thread-safe.
 */
const char *fastpkt_method_name(uint32_t method);

/* The results of one method, either for one trial or for all its trials together. */
struct fastpkt_method_result {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* Frames that the sender passed to the kernel. It equals sent + dropped. */
	uint64_t offered;
	/* Frames that the device sent. */
	uint64_t sent;
	/* Frames that were dropped on this host instead of being sent. */
	uint64_t dropped;
	/* The bytes in the sent frames, including each FCS. */
	uint64_t bytes;
	/* Packets that the interface itself counted as sent meanwhile, including other traffic. */
	uint64_t device_packets;
	/* The time spent sending, in nanoseconds. */
	uint64_t elapsed_ns;
	/* The CPU time of the sending threads in user space and in the kernel, in nanoseconds. */
	uint64_t cpu_ns;
	/* The rate, in sent frames per second. */
	double pps;
	/* The rate of the slowest trial, in frames per second. */
	double min_pps;
	/* The rate of the fastest trial, in frames per second. */
	double max_pps;
	/* The rate in bits per second on the wire. */
	double wire_bps;
	/* The method, as a value of enum fastpkt_method. */
	uint32_t method;
	/* The number of rounds that the method has run so far. */
	uint32_t rounds;
	/* 1 if a virtual device accepted GSO packets without splitting them into frames. */
	uint32_t unsplit;
	/* Why the method cannot run or cannot continue. Its code is 0 if the method works. */
	struct fastpkt_error failure;
};

/* A comparison of all send methods on the same traffic. */
struct fastpkt_comparison;

/* A traffic generator. sender.h describes it. */
struct fastpkt_sender;

/* The options of a sender. sender.h describes them. */
struct fastpkt_sender_options;

/*
 * Prepares a comparison of all send methods.
 *
 * The call checks which methods can run. It opens the port for AF_XDP, and keeps it open for all
 * rounds. If no method can run, the call fails with the error that fastpkt_sender_open() gave for
 * AF_XDP.
 *
 * @param options The sender options, which all methods use. count and duration_ns are totals for
 *     each method, and are divided among the rounds. If both are 0, each method sends for 2.5 s.
 *     Whatever flow, streams, port and cpus point to must outlive the comparison.
 * @param comparison Receives the comparison. Free it with fastpkt_comparison_close().
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL The options set a method, a frame source or latency.
 * @threads Thread-safe.
 */
int fastpkt_comparison_open(const struct fastpkt_sender_options *options,
			    struct fastpkt_comparison **comparison, struct fastpkt_error *error);

/*
 * Runs the next trial of a comparison.
 *
 * The trial runs on a sender's threads, and the call blocks until it has ended. A method that fails
 * gets no more trials, and the other methods continue. Such a failure is reported in the failure
 * field of the trial, not in the return value.
 *
 * @param comparison The comparison.
 * @param trial Receives the results of the trial. Set its struct_size first.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 1 if a trial ran. 0 if the comparison has ended or was stopped. A negative errno on
 *     failure.
 * @error -ENXIO The interface was removed.
 * @error -ENETDOWN The link went down.
 * @error -EINTR A signal interrupted the opening of the trial's sender.
 * @error -EINVAL struct_size is not set.
 * @threads Only one thread at a time may use the comparison.
 */
int fastpkt_comparison_step(struct fastpkt_comparison *comparison,
			    struct fastpkt_method_result *trial, struct fastpkt_error *error);

/*
 * Ends the current trial, and with it the comparison.
 *
 * @param comparison The comparison.
 * @threads Thread-safe, and safe in a signal handler.
 */
void fastpkt_comparison_stop(struct fastpkt_comparison *comparison);

/*
 * Returns the number of trials that each method gets.
 *
 * @param comparison The comparison.
 * @return 5, or fewer if the count in the options is less than 5.
 * @threads Thread-safe.
 */
unsigned int fastpkt_comparison_rounds(const struct fastpkt_comparison *comparison);

/*
 * Reads the totals so far of the method that has a given rank.
 *
 * @param comparison The comparison.
 * @param rank The rank, where 0 is the fastest method. Methods that have failed come last.
 * @param result Receives the totals. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL The rank is beyond the last method, or struct_size is not set.
 * @threads Only one thread at a time may use the comparison.
 */
int fastpkt_comparison_result(const struct fastpkt_comparison *comparison, unsigned int rank,
			      struct fastpkt_method_result *result);

/*
 * Returns a sender that describes the route and the port of a comparison.
 *
 * Use the sender only to read its route and its port. Do not start or close it.
 *
 * @param comparison The comparison.
 * @return The sender of the first method that can run. It is valid until the comparison is closed.
 * @threads Only one thread at a time may use the comparison.
 */
struct fastpkt_sender *fastpkt_comparison_sender(struct fastpkt_comparison *comparison);

/*
 * Closes the port of a comparison, and frees the comparison.
 *
 * @param comparison The comparison, or NULL to do nothing.
 * @threads No other thread may use the comparison during or after the call.
 */
void fastpkt_comparison_close(struct fastpkt_comparison *comparison);

#ifdef __cplusplus
}
#endif

#endif
