/* SPDX-License-Identifier: MIT */
/*
 * The sink: a receiver that counts, verifies, echoes or forwards frames.
 *
 * A sink has one pinned thread for each queue. Call fastpkt_sink_open(), fastpkt_sink_start() and
 * fastpkt_sink_wait(). Then read the results with fastpkt_sink_stats(), and call
 * fastpkt_sink_close(). A sink runs once. To run several tests on one open port, use
 * fastpkt_sink_open_on().
 */
#ifndef FASTPKT_SINK_H
#define FASTPKT_SINK_H

#include <fastpkt/error.h>
#include <fastpkt/finding.h>
#include <fastpkt/port.h>
#include <fastpkt/stream.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * The most sequences that a sink can verify at one time. A sequence is the frames of one stream
 * from one sending queue in one run, which are numbered from 0.
 */
#define FASTPKT_MAX_SEQUENCES 4096

/* What a sink does with each frame. */
enum fastpkt_action {
	/* Receive the frame through AF_XDP, and count it. */
	FASTPKT_ACTION_RECEIVE,
	/* Count and drop the frame in the XDP program, without a socket. */
	FASTPKT_ACTION_COUNT,
	/* Receive the frame, and check the stamp that a sender's verify option wrote into it. */
	FASTPKT_ACTION_VERIFY,
	/* Send the frame back to its source, with its TTL or hop limit lowered by one. */
	FASTPKT_ACTION_ECHO,
	/* Send the frame on with new MAC addresses, and otherwise unchanged. */
	FASTPKT_ACTION_FORWARD,
	/*
	 * Answer as FASTPKT_ACTION_ECHO does, but inside the XDP program, without a socket or a
	 * thread. The answers start when the sink is opened. On a veth they arrive only while the
	 * other end has a native XDP program, or GRO under a recent kernel.
	 */
	FASTPKT_ACTION_REFLECT,
};

/* A stream that a verifying sink should get. A stamp holds its stream's number, but no name. */
struct fastpkt_expected_stream {
	/* The name in the statistics, of at most 63 bytes. Default: the stream's number. */
	const char *name;
	/* The number of frames that will be sent, or 0 if that is not known. */
	uint64_t count;
};

/* The options of fastpkt_sink_open(). */
struct fastpkt_sink_options {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/*
	 * The options of the sink's port. Required, unless the port is borrowed. The sink sets
	 * role. A sink that verifies, echoes or reflects, and has no filter and no XSKMAP, raises
	 * stamped to FASTPKT_STAMPED_ALSO.
	 */
	const struct fastpkt_port_options *port;
	/* The CPUs to pin the threads to. They are assigned in turn. Default: CPUs near the NIC. */
	const uint32_t *cpus;
	/* The number of entries in cpus. */
	uint32_t cpu_count;
	/* A value of enum fastpkt_action. Default: FASTPKT_ACTION_RECEIVE. */
	uint32_t action;
	/*
	 * The run ends after this many frames. FASTPKT_ACTION_COUNT and FASTPKT_ACTION_REFLECT may
	 * take more. Default: no limit.
	 */
	uint64_t count;
	/* The run ends after this many nanoseconds. Default: no limit. */
	uint64_t duration_ns;
	/*
	 * For FASTPKT_ACTION_VERIFY only: the number of frames that should arrive, over all
	 * streams. It lets the sink notice frames that are lost at the very end of the run.
	 */
	uint64_t expect;
	/*
	 * Required for FASTPKT_ACTION_FORWARD: the interface that frames leave by. It may be the
	 * port's own interface. If the output has fewer queues than the port, the sink has one
	 * thread for each queue of the output.
	 */
	const char *output;
	/* Required for FASTPKT_ACTION_FORWARD: the MAC address of the next hop. */
	struct fastpkt_mac destination_mac;
	/* Reserved. It must be zero. */
	uint8_t reserved[2];
	/*
	 * For FASTPKT_ACTION_VERIFY only: the sender's streams, in the sender's order. They are
	 * copied. The run does not pass unless a frame of each arrives. A stream's count lets the
	 * sink notice frames that are lost at the very end of that stream.
	 */
	const struct fastpkt_expected_stream *expected_streams;
	/* The number of entries in expected_streams, up to FASTPKT_MAX_STREAMS. */
	uint32_t expected_stream_count;
	/* Reserved. It must be zero. */
	uint32_t reserved2;
};

/*
 * The counters of a sink. Frames that were dropped before the sink could receive them are counted
 * by fastpkt_sink_port_stats().
 *
 * The fields from lost on are only set for FASTPKT_ALL_QUEUES. Those from sent to drop_expired need
 * a sink that echoes, reflects or forwards, as does sent_confirmed. The others need
 * FASTPKT_ACTION_VERIFY. For a sink that sends, received = sent + pending + all the drop_ fields.
 */
struct fastpkt_sink_stats {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* Frames that the sink received. */
	uint64_t received;
	/* The bytes in the received frames, including each FCS. */
	uint64_t bytes;
	/*
	 * Frames that arrived after the count or the duration was reached. They are verified, but
	 * are not included in received.
	 */
	uint64_t surplus;
	/* The time since the start of the run, in nanoseconds. */
	uint64_t elapsed_ns;
	/*
	 * The time from the first frame to the last frame, in nanoseconds. If the sink was held up
	 * while its last frames arrived, this time may be derived from pps, or be 0 for unknown.
	 */
	uint64_t active_ns;
	/* Frames per second during active_ns. 0 means that the rate could not be measured. */
	double pps;
	/*
	 * The CPU of the queue's thread. It is -1 for FASTPKT_ALL_QUEUES, or if there is no thread.
	 */
	int32_t cpu;
	/* Reserved. It must be zero. */
	uint32_t reserved;
	/*
	 * Frames that were sent and never reached the sink. While the run lasts, a missing frame
	 * counts once it is 250 to 500 ms overdue.
	 */
	uint64_t lost;
	/* The part of lost that the port's drop counters do not account for. */
	uint64_t unexplained;
	/* The part of lost that was sent before the first frame that arrived of the same sequence.
	 */
	uint64_t lost_at_start;
	/* Frames that arrived after a later frame of the same sequence, on the same queue. */
	uint64_t reordered;
	/* Further copies of a frame that had already arrived. */
	uint64_t duplicated;
	/* Frames that do not match their stamp, or that have no stamp. */
	uint64_t corrupt;
	/* The part of corrupt that has no trace of a stamp. */
	uint64_t unstamped;
	/* Frames that arrived so late that the sink could not tell whether they were duplicates. */
	uint64_t beyond_window;
	/* The number of sequences that the sink has seen. See FASTPKT_MAX_SEQUENCES. */
	uint64_t streams;
	/* Frames that were echoed, reflected or forwarded. See sent_confirmed. */
	uint64_t sent;
	/* Frames that are waiting in the output's TX ring. It is 0 once the run has ended. */
	uint64_t pending;
	/* Frames that the sink dropped because the output was too slow, stalled or down. */
	uint64_t drop_tx_ring;
	/*
	 * Frames that the output's device refused. The device was full or had no carrier, or it is
	 * a veth whose peer's MTU is too small.
	 */
	uint64_t drop_kernel;
	/* Frames that the sink dropped because they were too long for the output. */
	uint64_t drop_mtu;
	/*
	 * Frames that were not echoed, because they were neither a whole UDP datagram nor stamped,
	 * or had not reached their final destination.
	 */
	uint64_t drop_not_udp;
	/*
	 * Frames that were not echoed, because they were to or from a group address, or had no
	 * source address.
	 */
	uint64_t drop_not_unicast;
	/*
	 * Frames that were not echoed, because their TTL or hop limit was below 2, or because they
	 * have none and were echoes already.
	 */
	uint64_t drop_expired;
	/*
	 * 1 if lost includes the frames that were lost at the very end, which leave no gap in the
	 * sequence numbers. For that, the run must have ended, and expect must be at least the
	 * number of frames that the sink knows were sent. It is also 1 if the tail of every stream
	 * was checked.
	 */
	uint32_t tail_checked;
	/*
	 * 1 once a verifying run has ended with at least one frame, no frame was lost, reordered,
	 * duplicated or corrupt, and silent_streams is 0.
	 */
	uint32_t passed;
	/*
	 * The part of lost that belongs to no known stream. These frames left no gap: only expect
	 * or the port's drop counters show that they are missing.
	 */
	uint64_t lost_unattributed;
	/* The number of expected streams of which no frame has arrived. */
	uint64_t silent_streams;
	/*
	 * 1 if the kernel has reported what became of each frame that the sink tried to send. It
	 * can be 0 only for FASTPKT_ACTION_REFLECT, because some drivers do not report a failed
	 * XDP_TX. Then sent is only an upper limit, and drop_kernel is only a lower limit.
	 */
	uint32_t sent_confirmed;
	/* Reserved. It must be zero. */
	uint32_t reserved2;
};

/*
 * The counters of one stream of a verifying sink, over all its sequences.
 *
 * Once the run has ended, the streams add up to struct fastpkt_sink_stats. The rest of received +
 * surplus, and the rest of corrupt, is unstamped. The rest of lost is lost_unattributed.
 */
struct fastpkt_sink_stream_stats {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* The name from expected_streams, or else the number as text. */
	char name[FASTPKT_STREAM_NAME_SIZE];
	/* Frames that arrived, including duplicates, corrupt frames and surplus. */
	uint64_t received;
	/* Frames that never arrived. It is unknown if received and tail_checked are both 0. */
	uint64_t lost;
	/* Frames that arrived after a later frame of the same sequence, on the same queue. */
	uint64_t reordered;
	/* Further copies of a frame that had already arrived. */
	uint64_t duplicated;
	/* Frames with a damaged payload, or with a damaged stamp that still shows its stream. */
	uint64_t corrupt;
	/* The stream's place in the sender's list, counted from 1. */
	uint32_t number;
	/*
	 * 1 if lost includes the frames that were lost at the stream's very end. For that, the run
	 * must have ended, and the stream's count must be known and must not have been exceeded.
	 * The count comes from expected_streams, or from expect if there is no other stream.
	 */
	uint32_t tail_checked;
	/* 1 once the run has ended with at least one frame of the stream, and with no fault in it.
	 */
	uint32_t passed;
	/* Reserved. It must be zero. */
	uint32_t reserved;
};

/* A receiver, which is good for one run. */
struct fastpkt_sink;

/*
 * Creates a receiver, and opens its port and any output.
 *
 * The call can also fail with the errors of fastpkt_port_open().
 *
 * @param options Where to receive, and what to do with the frames.
 * @param sink Receives the sink. Free it with fastpkt_sink_close().
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL An option is invalid, or does not go with the action.
 * @error -ERANGE The process may not use one of the cpus.
 * @threads Thread-safe.
 */
int fastpkt_sink_open(const struct fastpkt_sink_options *options, struct fastpkt_sink **sink,
		      struct fastpkt_error *error);

/*
 * Creates a receiver that borrows an open port.
 *
 * Nothing is attached, so the NIC is not reset. The port must outlive the sink. Once the sink is
 * closed, the port can serve the next test.
 *
 * The sink discards the frames that arrived before this call. If fastpkt_port_stop_receiving() has
 * stopped the port, the sink makes the port receive again. Closing the sink then stops the port
 * again.
 *
 * The role that the port needs depends on the action:
 * - FASTPKT_ACTION_RECEIVE and FASTPKT_ACTION_VERIFY need FASTPKT_ROLE_RECEIVE or
 *   FASTPKT_ROLE_DUPLEX. A duplex port can serve a sender at the same time: see
 *   fastpkt_sender_open_on().
 * - FASTPKT_ACTION_COUNT needs FASTPKT_ROLE_COUNT.
 * - FASTPKT_ACTION_REFLECT needs FASTPKT_ROLE_REFLECT.
 * - FASTPKT_ACTION_ECHO needs FASTPKT_ROLE_DUPLEX.
 * - FASTPKT_ACTION_FORWARD needs FASTPKT_ROLE_DUPLEX if the output is the port's own interface.
 *   Otherwise it needs a port from fastpkt_port_open_pair() whose partner is on the output.
 *
 * Frames that are sent on keep their VLAN tags only if the port was opened with keep_vlan_tags.
 *
 * @param port The port to borrow. With NULL, the call is the same as fastpkt_sink_open().
 * @param options The same options as for fastpkt_sink_open(). options->port is not used, because
 *     the borrowed port already decides which frames are taken.
 * @param sink Receives the sink. Free it with fastpkt_sink_close().
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL An option is invalid. Or the port does not suit the action, and the reason is
 *     FASTPKT_REASON_WRONG_PORT.
 * @error -ERANGE The process may not use one of the cpus.
 * @error -EBUSY Another sender or sink has borrowed the port (FASTPKT_REASON_PORT_IN_USE), or the
 *     frames of an earlier test are still in a TX ring (FASTPKT_REASON_FRAMES_STUCK). That happens
 *     after a test with drop_tx_ring above 0. Close the port and open it again to discard them.
 * @threads This call counts as a use of the port, so only one thread at a time may make it on one
 *     port.
 */
int fastpkt_sink_open_on(struct fastpkt_port *port, const struct fastpkt_sink_options *options,
			 struct fastpkt_sink **sink, struct fastpkt_error *error);

/*
 * Starts receiving in background threads.
 *
 * The duration is counted from this call.
 *
 * @param sink The sink.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EALREADY The sink was started before. A sink runs only once.
 * @threads Only one thread at a time may use the sink.
 */
int fastpkt_sink_start(struct fastpkt_sink *sink, struct fastpkt_error *error);

/*
 * Waits for a sink's run to end.
 *
 * A run ends at its count, at its duration, or after fastpkt_sink_stop(). The statistics stay valid
 * after a failure.
 *
 * @param sink The sink.
 * @param timeout_ms The longest wait, in milliseconds. A negative value waits without a limit.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 if the run has ended. 1 if it is still running, because the timeout passed or a signal
 *     arrived. A negative errno on failure.
 * @error -EINVAL The sink has not been started.
 * @error -ENXIO The interface or the output was removed.
 * @error -E2BIG More than FASTPKT_MAX_SEQUENCES sequences arrived at the same time.
 * @error -EIO The output sent none of its frames.
 * @threads Only one thread at a time may use the sink.
 */
int fastpkt_sink_wait(struct fastpkt_sink *sink, int timeout_ms, struct fastpkt_error *error);

/*
 * Asks a sink to empty its rings and end its run.
 *
 * The call returns at once. Use fastpkt_sink_wait() to wait for the end.
 *
 * @param sink The sink.
 * @threads Thread-safe, and safe in a signal handler.
 */
void fastpkt_sink_stop(struct fastpkt_sink *sink);

/*
 * Reads the counters of a sink, during or after its run.
 *
 * @param sink The sink.
 * @param index The index of a queue, counted from 0, or FASTPKT_ALL_QUEUES for the totals.
 * @param stats Receives the counters. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL There is no such queue, or struct_size is not set.
 * @threads Thread-safe.
 */
int fastpkt_sink_stats(struct fastpkt_sink *sink, unsigned int index,
		       struct fastpkt_sink_stats *stats);

/*
 * Reads the counters of one stream of a verifying sink, during or after its run.
 *
 * To list the streams, try every index below FASTPKT_MAX_STREAMS. A run of one plain UDP stream has
 * the index 0. Streams with the same index count together, even if they come from several senders.
 *
 * @param sink The sink.
 * @param index The stream's place in the sender's list, counted from 0.
 * @param stats Receives the counters. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -ENOENT The stream is not among expected_streams, and none of its frames has arrived.
 * @error -EINVAL The sink does not verify, the index is too large, or struct_size is not set.
 * @threads Thread-safe.
 */
int fastpkt_sink_stream_stats(struct fastpkt_sink *sink, unsigned int index,
			      struct fastpkt_sink_stream_stats *stats);

/*
 * Reads the counters of a sink's port, since the sink was opened.
 *
 * The counters are those of fastpkt_port_stats(). They leave out earlier tests on a borrowed port,
 * so the drops belong to this test.
 *
 * @param sink The sink.
 * @param index The index of a queue, counted from 0, or FASTPKT_ALL_QUEUES for the totals.
 * @param stats Receives the counters. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL There is no such queue, or struct_size is not set.
 * @threads Thread-safe.
 */
int fastpkt_sink_port_stats(struct fastpkt_sink *sink, unsigned int index,
			    struct fastpkt_port_stats *stats);

/*
 * Explains what keeps a sink below line rate.
 *
 * Before the start, the findings say what would limit the run. After the end, they say what did
 * limit it.
 *
 * @param sink The sink.
 * @param findings Receives the findings.
 * @return The number of findings written.
 * @threads Thread-safe.
 */
unsigned int fastpkt_sink_findings(struct fastpkt_sink *sink,
				   struct fastpkt_finding findings[FASTPKT_MAX_FINDINGS]);

/*
 * Returns the port on which a sink receives.
 *
 * Use the port only to read information and statistics.
 *
 * @param sink The sink.
 * @return The port. Unless it was borrowed, it belongs to the sink and is closed with the sink.
 * @threads Thread-safe.
 */
struct fastpkt_port *fastpkt_sink_port(struct fastpkt_sink *sink);

/*
 * Returns the port through which a sink echoes or forwards.
 *
 * Use the port only to read information and statistics. It may be the same as fastpkt_sink_port().
 *
 * @param sink The sink.
 * @return The port, or NULL if the sink sends nothing through a socket. Unless it was borrowed, it
 * belongs to the sink.
 * @threads Thread-safe.
 */
struct fastpkt_port *fastpkt_sink_output_port(struct fastpkt_sink *sink);

/*
 * Stops a sink if it is running, waits for its threads and frees it.
 *
 * A borrowed port stays open. In a child of fork(), stopping and closing do nothing, and the
 * parent's run continues.
 *
 * @param sink The sink, or NULL to do nothing.
 * @threads No other thread may use the sink during or after the call.
 */
void fastpkt_sink_close(struct fastpkt_sink *sink);

#ifdef __cplusplus
}
#endif

#endif
