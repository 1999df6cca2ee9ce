/* SPDX-License-Identifier: MIT */
/*
 * The sender: a traffic generator with one pinned thread for each queue.
 *
 * Call fastpkt_sender_open(), fastpkt_sender_start() and fastpkt_sender_wait(). Then read the
 * results with fastpkt_sender_stats(), and call fastpkt_sender_close(). A sender runs once. To run
 * several tests on one open port, use fastpkt_sender_open_on().
 */
#ifndef FASTPKT_SENDER_H
#define FASTPKT_SENDER_H

#include <fastpkt/error.h>
#include <fastpkt/finding.h>
#include <fastpkt/flow.h>
#include <fastpkt/frame_source.h>
#include <fastpkt/method.h>
#include <fastpkt/port.h>
#include <fastpkt/stream.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most frames in one burst, and so the largest value of batch. */
#define FASTPKT_MAX_BURST 1024

/* The options of fastpkt_sender_open(). */
struct fastpkt_sender_options {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/*
	 * The frames to send. Required unless streams or source is set. MAC addresses that are zero
	 * are taken from the route.
	 */
	const struct fastpkt_flow *flow;
	/*
	 * The options of the sender's port. May be NULL. The sender sets role and tx_buffer_len
	 * itself.
	 *
	 * The default interface is that of the route. By default the sender uses as many queues as
	 * the interface has, but no more than there are CPUs. On a NIC, and without cpus, only the
	 * physical cores on the NIC's NUMA node count.
	 */
	const struct fastpkt_port_options *port;
	/* The CPUs to pin the threads to. They are assigned in turn. Default: CPUs near the NIC. */
	const uint32_t *cpus;
	/* The number of entries in cpus. */
	uint32_t cpu_count;
	/* The most frames in one burst, up to FASTPKT_MAX_BURST. Default: 128. */
	uint32_t batch;
	/* The number of frames to offer, over all queues together. Default: no limit. */
	uint64_t count;
	/* How long to send, in nanoseconds. Default: no limit. */
	uint64_t duration_ns;
	/*
	 * The rate of all queues together, in the unit rate_unit. Streams without a rate share
	 * equally what the other streams leave of it. If every stream has a rate, the rates are
	 * scaled so that they add up to this one. A stream with a rate and a ramp counts with the
	 * higher of the two. Default: as fast as possible.
	 */
	double rate;
	/* A value of enum fastpkt_rate_unit. Default: frames per second. */
	uint32_t rate_unit;
	/*
	 * 1 writes a stamp into each frame, for a sink with FASTPKT_ACTION_VERIFY. Each queue
	 * numbers the frames of each of its streams from 0, under a random id.
	 */
	uint32_t verify;
	/* 1 allows a destination that is reached through a gateway. */
	uint32_t allow_gateway;
	/*
	 * A value of enum fastpkt_method. Options that the method cannot honour are refused.
	 * Default: AF_XDP.
	 */
	uint32_t method;
	/*
	 * A source of frames to send in place of the flow's frames. They are sent in order, on one
	 * queue. A flow or one stream is then used only to find the route. Without either, the port
	 * options must name the interface.
	 */
	const struct fastpkt_frame_source *source;
	/*
	 * 1 measures round-trip times through an echo server, as latency.h describes. Echoes are
	 * received on all queues. The queues field of the port options sets how many of them also
	 * send.
	 */
	uint32_t latency;
	/* Reserved. It must be zero. */
	uint32_t reserved;
	/*
	 * An array of streams to send in place of a flow. They share the queues, and must all leave
	 * by one interface. The run ends when every stream has ended, or at its own count or
	 * duration.
	 */
	const struct fastpkt_stream *streams;
	/* The number of entries in streams, up to FASTPKT_MAX_STREAMS. */
	size_t stream_count;
};

/* The counters of a sender, for one queue or for all queues together. */
struct fastpkt_sender_stats {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/*
	 * Frames that the sender passed to the kernel. Once the run has ended, it equals sent +
	 * dropped.
	 */
	uint64_t offered;
	/* Frames that the device sent. */
	uint64_t sent;
	/* Frames that were dropped on this host. It equals drop_kernel + drop_tx_ring. */
	uint64_t dropped;
	/*
	 * Frames that the device or a qdisc refused or lost, because there was no carrier or a
	 * queue was full.
	 */
	uint64_t drop_kernel;
	/*
	 * Frames that were still in the TX ring when the run had to end. They stay there until the
	 * port is closed, and a driver in zero-copy mode sends them if its link returns before
	 * that.
	 */
	uint64_t drop_tx_ring;
	/* The time spent sending, in nanoseconds. */
	uint64_t elapsed_ns;
	/*
	 * The rate that the sender aims for, in frames per second. It is 0 if the rate is
	 * unlimited, or if a frame source sets the times.
	 */
	double target_pps;
	/*
	 * The frame size in bytes, including the FCS. For a mix, this is the largest size. It is 0
	 * with a frame source.
	 */
	uint32_t frame_size;
	/* The CPU of the queue's thread. It is -1 for FASTPKT_ALL_QUEUES. */
	int32_t cpu;
	/* The bytes in the sent frames, including each FCS. */
	uint64_t bytes;
	/*
	 * The mean size of the sent frames, in bytes. Until a frame is sent, it is the flow's mean.
	 */
	double mean_frame_size;
	/*
	 * The number of combinations of source address and ports that the whole run uses. It is
	 * never more than the count option. With FASTPKT_METHOD_PACKET_GSO, once the run has ended,
	 * it leaves out the flows that the run was too short to reach. With a frame source it is
	 * unknown, and given as 0.
	 */
	uint64_t flows;
	/* The number of the sender's threads, and so the number of valid queue indexes. */
	uint32_t queues;
	/* The method that the sender uses, as a value of enum fastpkt_method. */
	uint32_t method;
};

/* The plan and the counters of one stream, over all queues. */
struct fastpkt_stream_stats {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* The stream's name, or its number if it has none. */
	char name[FASTPKT_STREAM_NAME_SIZE];
	/* Frames that the sender passed to the kernel. */
	uint64_t offered;
	/* Frames that the device sent. Until the run has ended, it includes frames in the rings. */
	uint64_t sent;
	/* Frames that were dropped on this host. */
	uint64_t dropped;
	/* The number of flows that the stream uses, or UINT64_MAX if it is at least that. */
	uint64_t flows;
	/* For how long the stream has been running, in nanoseconds. */
	uint64_t elapsed_ns;
	/*
	 * The rate that the stream aims for, in frames per second. For a ramp it is the mean. It is
	 * 0 if the rate is unlimited.
	 */
	double target_pps;
	/* The mean size of the stream's frames in bytes, including the FCS. */
	double mean_frame_size;
	/* The size of the stream's largest frame in bytes, including the FCS. */
	uint32_t frame_size;
	/*
	 * 1 if the kernel dropped frames without showing which. Then sent and dropped are unknown
	 * for the single streams. That can only happen with a method other than AF_XDP.
	 */
	uint32_t drops_unknown;
	/* The stream's destination, which chose its next hop. */
	struct fastpkt_address destination;
	/* The destination MAC address of the stream's frames. */
	struct fastpkt_mac destination_mac;
	/* Reserved. It must be zero. */
	uint8_t reserved[2];
};

/* A traffic generator, which is good for one run. */
struct fastpkt_sender;

/*
 * Creates a traffic generator.
 *
 * The call finds the route, opens a port and builds the frames. No test frame is sent until you
 * call fastpkt_sender_start().
 *
 * The call can also fail with the errors of fastpkt_route_find(), of fastpkt_port_open() and of a
 * frame source's prepare callback.
 *
 * @param options What to send, where, and how fast.
 * @param sender Receives the sender. Free it with fastpkt_sender_close().
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL An option is invalid, two options conflict, or the method cannot honour an option.
 * @error -EMSGSIZE The frames are too long for the interface.
 * @error -EOPNOTSUPP The method is FASTPKT_METHOD_PACKET_GSO, and the kernel is too old for it.
 * @error -ENODATA The rate is a percentage, and the speed of the link is unknown.
 * @error -ERANGE The process may not use one of the cpus. Or latency is set, and the interface has
 *     fewer TX queues than RX queues.
 * @threads Thread-safe.
 */
int fastpkt_sender_open(const struct fastpkt_sender_options *options,
			struct fastpkt_sender **sender, struct fastpkt_error *error);

/*
 * Creates a traffic generator that borrows an open port.
 *
 * Nothing is attached, so the NIC is not reset. The port must outlive the sender. Once the sender
 * is closed, the port can serve the next test. While the port is borrowed, do not call the
 * functions of queue.h on its queues.
 *
 * The role of the port must be FASTPKT_ROLE_SEND or FASTPKT_ROLE_DUPLEX. A duplex port can serve
 * one sender and one sink at the same time. But a sender with the latency option needs the port for
 * itself, and so does a sink that echoes or forwards. To measure latency, the port must take the
 * echoes on all RX queues, and should have timestamps.
 *
 * The call can also fail with the errors of fastpkt_sender_open().
 *
 * @param port The port to borrow. With NULL, the call is the same as fastpkt_sender_open().
 * @param options The same options as for fastpkt_sender_open(). options->port may be NULL, and only
 *     three of its fields are used. queues is the number of the port's queues that send. notifier
 *     receives notices about waits. interface may name a VLAN device on top of the port's
 *     interface.
 * @param sender Receives the sender. Free it with fastpkt_sender_close().
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL The port has the wrong role or interface, the port is one of a pair, or the method
 *     is not AF_XDP. The reason is FASTPKT_REASON_WRONG_PORT.
 * @error -EMSGSIZE The frames are too long for the port's buffers (FASTPKT_REASON_WRONG_PORT), or
 *     for the interface's MTU (no reason).
 * @error -ERANGE The port has fewer queues than were requested.
 * @error -EBUSY Another sender or sink has borrowed the port (FASTPKT_REASON_PORT_IN_USE), or the
 *     frames of an earlier test are still in a TX ring (FASTPKT_REASON_FRAMES_STUCK). That happens
 *     after a test with drop_tx_ring above 0. Close the port and open it again to discard them.
 * @threads This call counts as a use of the port, so only one thread at a time may make it on one
 *     port.
 */
int fastpkt_sender_open_on(struct fastpkt_port *port, const struct fastpkt_sender_options *options,
			   struct fastpkt_sender **sender, struct fastpkt_error *error);

/*
 * Starts sending in background threads.
 *
 * The duration is counted from this call.
 *
 * @param sender The sender.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EALREADY The sender was started before. A sender runs only once.
 * @threads Only one thread at a time may use the sender.
 */
int fastpkt_sender_start(struct fastpkt_sender *sender, struct fastpkt_error *error);

/*
 * Waits for a sender's run to end.
 *
 * A run ends at its count, at its duration, at the end of its frame source, or after
 * fastpkt_sender_stop(). A run can also fail with an errno from the driver or from the frame
 * source. The statistics stay valid after a failure.
 *
 * @param sender The sender.
 * @param timeout_ms The longest wait, in milliseconds. A negative value waits without a limit.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 if the run has ended. 1 if it is still running, because the timeout passed or a signal
 *     arrived. A negative errno on failure.
 * @error -EINVAL The sender has not been started.
 * @error -ENXIO The interface was removed.
 * @error -ETIMEDOUT A TX ring has stalled. The reason is FASTPKT_REASON_FRAMES_STUCK.
 * @error -ENETDOWN The link was down for 30 s.
 * @error -EIO The device accepted no frame at all.
 * @threads Only one thread at a time may use the sender.
 */
int fastpkt_sender_wait(struct fastpkt_sender *sender, int timeout_ms, struct fastpkt_error *error);

/*
 * Asks a sender to drain its rings and end its run.
 *
 * The call returns at once. Use fastpkt_sender_wait() to wait for the end.
 *
 * @param sender The sender.
 * @threads Thread-safe, and safe in a signal handler.
 */
void fastpkt_sender_stop(struct fastpkt_sender *sender);

/*
 * Reads the counters of a sender, during or after its run.
 *
 * @param sender The sender.
 * @param index The index of a queue, counted from 0, or FASTPKT_ALL_QUEUES for the totals.
 * @param stats Receives the counters. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL There is no such queue, or struct_size is not set.
 * @threads Thread-safe.
 */
int fastpkt_sender_stats(struct fastpkt_sender *sender, unsigned int index,
			 struct fastpkt_sender_stats *stats);

/*
 * Reads the counters of one stream, during or after the run.
 *
 * @param sender The sender.
 * @param index The index of a stream, counted from 0. A flow is one stream, and a frame source is
 *     none.
 * @param stats Receives the counters. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL There is no such stream, or struct_size is not set.
 * @threads Thread-safe.
 */
int fastpkt_sender_stream_stats(struct fastpkt_sender *sender, unsigned int index,
				struct fastpkt_stream_stats *stats);

/*
 * Reads the route that a sender found when it was opened. With streams, it is the first stream's.
 *
 * @param sender The sender.
 * @param route Receives the route. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL struct_size is not set.
 * @threads Thread-safe.
 */
int fastpkt_sender_route(const struct fastpkt_sender *sender, struct fastpkt_route *route);

/*
 * Explains what keeps a sender below line rate.
 *
 * Before the start, the findings say what would limit the run. After the end, they say what did
 * limit it.
 *
 * @param sender The sender.
 * @param findings Receives the findings.
 * @return The number of findings written.
 * @threads Thread-safe.
 */
unsigned int fastpkt_sender_findings(struct fastpkt_sender *sender,
				     struct fastpkt_finding findings[FASTPKT_MAX_FINDINGS]);

/*
 * Describes the interface of a sender.
 *
 * The call gives what fastpkt_port_nic() gives, but works with every method.
 *
 * @param sender The sender.
 * @param info Receives the description. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL struct_size is not set.
 * @threads Thread-safe.
 */
int fastpkt_sender_nic(const struct fastpkt_sender *sender, struct fastpkt_nic_info *info);

/*
 * Reads what the interface and its link have done since a sender was opened.
 *
 * The call works with every method.
 *
 * @param sender The sender.
 * @param stats Receives the counters. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL struct_size is not set.
 * @threads Thread-safe.
 */
int fastpkt_sender_link_stats(struct fastpkt_sender *sender, struct fastpkt_link_stats *stats);

/*
 * Lists the driver's counters of drops, errors and pause frames that have risen.
 *
 * The call gives what fastpkt_port_nic_counters() gives, but works with every method. So on a
 * borrowed port, the counters include earlier tests.
 *
 * @param sender The sender.
 * @param counters Receives the counters.
 * @param room The capacity of counters, in entries.
 * @return The number of counters written.
 * @threads Thread-safe.
 */
unsigned int fastpkt_sender_nic_counters(struct fastpkt_sender *sender,
					 struct fastpkt_nic_counter *counters, unsigned int room);

/*
 * Returns the port of a sender.
 *
 * Use the port only to read information and statistics.
 *
 * A method other than AF_XDP has no AF_XDP sockets. Its port has the mode FASTPKT_MODE_AUTO and
 * counts no frames. That port only repeats what fastpkt_sender_nic(), fastpkt_sender_link_stats()
 * and fastpkt_sender_nic_counters() give.
 *
 * @param sender The sender.
 * @return The port. Unless it was borrowed, it belongs to the sender and is closed with the sender.
 * @threads Thread-safe.
 */
struct fastpkt_port *fastpkt_sender_port(struct fastpkt_sender *sender);

/*
 * Stops a sender if it is running, waits for its threads and frees it.
 *
 * A borrowed port stays open. In a child of fork(), stopping and closing do nothing, and the
 * parent's run continues.
 *
 * @param sender The sender, or NULL to do nothing.
 * @threads No other thread may use the sender during or after the call.
 */
void fastpkt_sender_close(struct fastpkt_sender *sender);

#ifdef __cplusplus
}
#endif

#endif
