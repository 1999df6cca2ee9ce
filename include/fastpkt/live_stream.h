/* SPDX-License-Identifier: MIT */
/*
 * A collector's live stream: the packets of all its hosts as one pcapng stream, in time order.
 *
 * The stream is for a reader such as Wireshark or tcpdump. Call fastpkt_live_stream_open() between
 * fastpkt_collector_open() and fastpkt_collector_start(). When the collector's run has ended, call
 * fastpkt_live_stream_finish(). Close the collector first, and the stream last.
 *
 * Each packet is written when the collector's clock reaches the packet's timestamp plus a delay. A
 * packet is out of order if it arrives with a timestamp that is further than the delay from the
 * collector's clock, in either direction. Such a packet is written as soon as the earlier packets
 * of its own host have been written. Timestamps are never changed.
 *
 * The collector never waits for the reader. Packets that the reader misses are counted, and the
 * stream itself carries those counts in epb_dropcount options and in interface statistics blocks.
 * A missed packet is stored all the same. docs/collecting.md is the guide.
 */
#ifndef FASTPKT_LIVE_STREAM_H
#define FASTPKT_LIVE_STREAM_H

#include <fastpkt/collector.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The options of fastpkt_live_stream_open(). */
struct fastpkt_live_stream_options {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/*
	 * Where to write: "-" for standard output, the path of a FIFO, or the path of a file, which
	 * is created or emptied. Readers of a FIFO may come and go, one at a time, and each gets a
	 * stream with its own header. Required.
	 */
	const char *path;
	/*
	 * How long after its timestamp a packet is written, in nanoseconds. It is at most 1 hour.
	 * Default: 2 seconds.
	 */
	uint64_t delay_ns;
	/*
	 * The limit on the memory for waiting packets, in bytes. It is at least 2 MB. A host never
	 * takes more of it than remains free. While the packets that wait for their time fill a
	 * quarter of it, they are written before their time, unless strict_order is set. Default:
	 * 256 MB.
	 */
	uint64_t memory_bytes;
	/*
	 * The stream's LINKTYPE_ value. Packets of other link types are left out, because libpcap
	 * refuses a stream with more than one. Default: FASTPKT_LINK_ETHERNET.
	 */
	uint32_t link_type;
	/* 1 writes the packets of every link type. Wireshark reads that, and libpcap does not. */
	uint32_t all_link_types;
	/* 1 leaves out the packets that would be out of order. */
	uint32_t strict_order;
	/* Reserved. It must be zero. */
	uint32_t reserved;
};

/*
 * The packets of one host or of all hosts, since the stream was opened. Each packet counts in
 * exactly one of written, waiting and missed. A packet that arrives twice counts once.
 */
struct fastpkt_live_stream_stats {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* Packets that were written. A reader that ends early may not have read the last ones. */
	uint64_t written;
	/* The written packets that were not sorted by time. All the others are in time order. */
	uint64_t out_of_order;
	/* Packets that wait for their time, or for the reader. */
	uint64_t waiting;
	/* Packets that were left out. This is the sum of the next five fields. */
	uint64_t missed;
	/* Missed because memory_bytes was used up, or the reader had not taken them by the end. */
	uint64_t missed_overflow;
	/* Missed while the stream had no reader. */
	uint64_t missed_no_reader;
	/* Missed because they have another link type than the stream. */
	uint64_t missed_link_type;
	/* Missed because of strict_order. */
	uint64_t missed_order;
	/* Missed because they never reached this collector, between two packets that did. */
	uint64_t missed_upstream;
	/* 1 if the stream has a reader now, or is being written to a file. */
	uint32_t has_reader;
	/* Reserved. It must be zero. */
	uint32_t reserved;
};

/* A live stream. */
struct fastpkt_live_stream;

/*
 * Gives a collector a live stream, and starts a thread that writes it.
 *
 * The stream's header is written at once. The call does not wait for the reader of a FIFO. Notices
 * go to the collector's notifier. The call can also fail with the errors of open(2).
 *
 * @param collector A collector that has not been started.
 * @param options Where to write the stream, and how.
 * @param stream Receives the stream. Free it with fastpkt_live_stream_close().
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL An option is invalid, or the path is a terminal.
 * @error -EALREADY The collector has been started, or already has a live stream.
 * @error -EBADF Standard output is not open for writing.
 * @error -EBUSY The file is being read or written by another capture.
 * @threads Only one thread at a time may use the collector.
 */
int fastpkt_live_stream_open(struct fastpkt_collector *collector,
			     const struct fastpkt_live_stream_options *options,
			     struct fastpkt_live_stream **stream, struct fastpkt_error *error);

/*
 * Reads the counts of a live stream.
 *
 * @param stream The stream.
 * @param id The id of a host, or NULL for all hosts together. The counts of a host that has sent
 *     nothing are 0.
 * @param stats Receives the counts. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL struct_size is not set.
 * @threads Thread-safe.
 */
int fastpkt_live_stream_stats(struct fastpkt_live_stream *stream, const char *id,
			      struct fastpkt_live_stream_stats *stats);

/*
 * Writes the waiting packets and each interface's final statistics, and ends the stream.
 *
 * Call this function once the collector's run has ended. The reader gets 2 seconds, and the packets
 * that it has not taken by then are missed. A reader that is slow or has gone is no failure.
 *
 * @param stream The stream.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or the negative errno of a write that failed at any time, such as -ENOSPC.
 * @threads Only one thread at a time may finish or close the stream.
 */
int fastpkt_live_stream_finish(struct fastpkt_live_stream *stream, struct fastpkt_error *error);

/*
 * Finishes a live stream if that has not been done, and frees it.
 *
 * Call this function only after fastpkt_collector_close().
 *
 * @param stream The stream, or NULL to do nothing.
 * @threads No other thread may use the stream during or after the call.
 */
void fastpkt_live_stream_close(struct fastpkt_live_stream *stream);

#ifdef __cplusplus
}
#endif

#endif
