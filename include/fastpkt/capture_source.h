/* SPDX-License-Identifier: MIT */
/*
 * Capturing packets from an interface, or reading them from a file, with the same functions.
 *
 * Open a capture with fastpkt_capture_open(). Then call fastpkt_capture_run(), which passes the
 * packets to your handler. docs/capture.md is the guide.
 */
#ifndef FASTPKT_CAPTURE_SOURCE_H
#define FASTPKT_CAPTURE_SOURCE_H

#include <fastpkt/error.h>
#include <fastpkt/nic.h>
#include <fastpkt/packet.h>
#include <fastpkt/store.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most threads that a capture can use. */
#define FASTPKT_MAX_CAPTURE_THREADS 64

/* The most interfaces that one capture can list. */
#define FASTPKT_MAX_CAPTURE_INTERFACES 64

/* The most link types, and the most timestamp types, that an interface offers. */
#define FASTPKT_MAX_CAPTURE_CHOICES 32

/* The largest value of buffer_bytes, which is 2 GiB. */
#define FASTPKT_MAX_CAPTURE_BUFFER (UINT64_C(2) << 30)

/* How a live capture gets its packets from the kernel. */
enum fastpkt_backend {
	/* An AF_PACKET ring. It sees both directions, and the host still gets every packet. */
	FASTPKT_BACKEND_PACKET,
	/* libpcap. It captures on one thread only. */
	FASTPKT_BACKEND_PCAP,
	/* AF_XDP. It sees only incoming packets, and matching packets no longer reach the host. */
	FASTPKT_BACKEND_XDP,
};

/* The options of fastpkt_capture_open(). Set one of interface, interfaces, path and store. */
struct fastpkt_capture_options {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* The interface to capture on, or "any" for all interfaces. */
	const char *interface;
	/*
	 * The capture file to read, or "-" for standard input. With a file, set no backend, threads
	 * or direction.
	 */
	const char *path;
	/*
	 * A tcpdump expression that chooses the packets. On every backend it means what it means
	 * for a file, as fastpkt_filter_open() describes. A live capture also takes `inbound` and
	 * `outbound`. Default: every packet.
	 */
	const char *filter;
	/* The size of the kernel's buffer for each thread, in bytes. Default: 32 MiB. */
	uint64_t buffer_bytes;
	/* The run ends after this many packets. Default: no limit. */
	uint64_t count;
	/* The run ends after this many nanoseconds. Default: no limit. */
	uint64_t duration_ns;
	/* A value of enum fastpkt_backend. Default: FASTPKT_BACKEND_PACKET. */
	uint32_t backend;
	/*
	 * The number of threads that read packets. The packets between any two IP addresses stay in
	 * order. Default: 1.
	 */
	uint32_t threads;
	/*
	 * The most bytes to keep of each live packet. It is not applied to a file. Default:
	 * FASTPKT_MAX_SNAPLEN.
	 */
	uint32_t snaplen;
	/*
	 * Which packets to capture, as a value of enum fastpkt_direction. Default: both directions.
	 */
	uint32_t direction;
	/* 1 keeps the capture from putting the interface into promiscuous mode. */
	uint32_t not_promiscuous;
	/* 1 delivers packets after at most 10 ms in the kernel. By default they may wait 100 ms. */
	uint32_t immediate;
	/*
	 * 1 lets the XDP backend run without a filter on an interface that has an address. The host
	 * then gets no packet from that interface.
	 */
	uint32_t take_all;
	/* Reserved. It must be zero. */
	uint32_t reserved;
	/*
	 * Receives notices. During the run it also receives notices about the link, on the thread
	 * that runs the capture.
	 */
	struct fastpkt_notifier notifier;
	/*
	 * Live only: a tcpdump expression for packets that must never be captured. It works as in
	 * fastpkt_filter_exclude().
	 */
	const char *exclude;
	/*
	 * An open store to read in place of a path, from fastpkt_store_open(). The capture does not
	 * close it, so close the store after the capture. With a store, set no backend, threads or
	 * direction.
	 */
	struct fastpkt_store *store;
	/*
	 * The names of several interfaces to capture on, ended by NULL. The other options apply to
	 * each of them, and threads must be at most 1. Their packets are merged in time order. The
	 * `interface` of a packet is its place in this list, from 0, and fastpkt_packet_interface()
	 * gives the name. A list of one name is the same as setting interface.
	 */
	const char *const *interfaces;
	/*
	 * Live only: the name of the link type to capture with, such as "LINUX_SLL".
	 * fastpkt_capture_link_types() lists the choices. Default: the interface's own.
	 */
	const char *link_name;
	/*
	 * Live only: the name of the clock that stamps the packets, as in pcap-tstamp(7).
	 * fastpkt_capture_timestamp_types() lists the choices. A NIC's clock needs
	 * FASTPKT_BACKEND_PCAP and a single interface. If the interface lacks the clock, a notice
	 * says so, and the default is used. Default: "host".
	 */
	const char *timestamp_type;
	/*
	 * 1 makes the XDP backend leave ARP, IPv6 neighbor discovery and this host's DNS answers to
	 * the host, whatever the filter says, so that the host can still open connections. It has
	 * no effect on an interface without an address and without a device on top of it.
	 */
	uint32_t keep_host_reachable;
	/* Reserved. It must be zero. */
	uint32_t reserved2;
};

/* A link type or a timestamp type that an interface offers. */
struct fastpkt_capture_choice {
	/* The name to give in the options, such as "EN10MB" or "host". */
	char name[32];
	/* The description as tcpdump prints it, such as "Ethernet". */
	char description[64];
	/* The LINKTYPE_ value of a link type. It is 0 for a timestamp type. */
	uint32_t link_type;
	/* 1 for the choice that is used if the options name none. */
	uint32_t is_default;
	/* Reserved. It is zero. */
	uint32_t reserved[6];
};

/* A description of an open capture. With several interfaces, it describes the first. */
struct fastpkt_capture_info {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* The name of the interface, or "" for a file. */
	char interface[FASTPKT_NAME_SIZE];
	/* The name of the link type as tcpdump prints it, such as "EN10MB". */
	char link_name[32];
	/* The description of the link type as tcpdump prints it, such as "Ethernet". */
	char link_description[64];
	/*
	 * The LINKTYPE_ value of the packets. For a file, it is that of the file's first interface.
	 */
	uint32_t link_type;
	/* The most bytes that are kept of each packet. */
	uint32_t snaplen;
	/* The number of threads that read packets. */
	uint32_t threads;
	/* Reserved. It must be zero. */
	uint32_t reserved;
	/* The number of interfaces in the capture. It is 1 for "any", and 0 for a file. */
	uint64_t interface_count;
};

/*
 * The counters of a capture. Once a live run has ended, received = captured + drop_ring +
 * drop_oversize + unread.
 */
struct fastpkt_capture_stats {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/*
	 * Packets that passed the filter, or that were dropped before the filter could be applied.
	 */
	uint64_t received;
	/* Packets that were passed to the handler. */
	uint64_t captured;
	/* The total length on the wire of the captured packets, in bytes. */
	uint64_t bytes;
	/* Packets that are still waiting to be read, for example because the count was reached. */
	uint64_t unread;
	/* Packets that the kernel dropped because the capture's ring was full. */
	uint64_t drop_ring;
	/* Packets that were dropped because they were too long for an AF_XDP buffer. */
	uint64_t drop_oversize;
	/*
	 * Packets that the interface itself dropped, whether or not they match the filter. On
	 * "any", this is the sum over all interfaces.
	 */
	uint64_t drop_nic;
	/* How often the link went down. */
	uint64_t link_gaps;
	/* The duration of the run so far, in nanoseconds. */
	uint64_t elapsed_ns;
	/* 1 if drop_nic is only a lower bound, because an interface was removed or reset. */
	uint64_t drop_nic_incomplete;
	/*
	 * The part of drop_nic that may have arrived all the same, and may have been captured. See
	 * rx_drops_uncertain in struct fastpkt_nic_info.
	 */
	uint64_t drop_nic_uncertain;
};

/*
 * The callback to which fastpkt_capture_run() passes the packets.
 *
 * The handler is also called without packets every 100 ms, so that it can run timers.
 *
 * @param context The context that was passed to fastpkt_capture_run().
 * @param packets The packets. They are valid until the handler returns.
 * @param count The number of packets, which may be 0.
 * @return 0 to continue. Any other value ends the run at once.
 * @threads The handler may be called on any of the capture's threads, but only on one at a time.
 */
typedef int fastpkt_capture_handler(void *context, const struct fastpkt_packet *packets,
				    unsigned int count);

/*
 * The callback to which fastpkt_capture_run_parallel() passes the packets.
 *
 * Calls with different thread numbers may run at the same time, so keep your state for each number
 * apart. Calls with the same number never overlap, and their packets are in order. All packets
 * between two IP addresses get the same number. Only FASTPKT_BACKEND_PACKET uses numbers above 0.
 *
 * Every 100 ms the handler is called without packets, with the number 0. No other call runs during
 * that one, so it may read or change the state of all threads.
 *
 * @param context The context that was passed to fastpkt_capture_run_parallel().
 * @param thread A number from 0 to one less than `threads` in struct fastpkt_capture_info.
 * @param packets The packets. They are valid until the handler returns.
 * @param count The number of packets, which may be 0.
 * @return 0 to continue. Any other value ends the run, once the calls that have begun return.
 * @threads The handler is called on several of the capture's threads at once.
 */
typedef int fastpkt_capture_parallel_handler(void *context, unsigned int thread,
					     const struct fastpkt_packet *packets,
					     unsigned int count);

/* An open capture, which is good for one run. */
struct fastpkt_capture;

/*
 * Opens an interface or a file for capturing.
 *
 * The kernel buffers packets from this call on. No later call on the capture needs a privilege, so
 * the program may drop its privileges now.
 *
 * With the XDP backend, the call can also fail with the errors of fastpkt_port_open(). With a file,
 * it can fail with those of fastpkt_reader_open().
 *
 * @param options Where to capture, and which packets.
 * @param capture Receives the capture. Free it with fastpkt_capture_close().
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL An option or the filter is invalid. If the source cannot answer the filter's
 *     `inbound` or `outbound`, the reason is FASTPKT_REASON_DIRECTION_IN_FILTER.
 * @error -ENODEV There is no such interface.
 * @error -ENETDOWN The interface is down.
 * @error -EPERM The process lacks CAP_NET_RAW.
 * @error -EADDRINUSE The XDP backend has no filter, and would take all traffic from an interface
 *     that the host uses. Set a filter or take_all.
 * @error -EIO libpcap cannot capture on the interface.
 * @threads Thread-safe.
 */
int fastpkt_capture_open(const struct fastpkt_capture_options *options,
			 struct fastpkt_capture **capture, struct fastpkt_error *error);

/*
 * Lists the link types that an interface offers, as `tcpdump -L` does.
 *
 * The call needs CAP_NET_RAW only with FASTPKT_BACKEND_PCAP.
 *
 * @param options The options of a capture. Only interface and backend are used.
 * @param choices Receives the link types.
 * @param error Receives the cause of a failure. May be NULL.
 * @return The number of link types, or a negative errno on failure.
 * @error -EINVAL The options name no interface, or an unknown backend.
 * @error -ENODEV There is no such interface.
 * @error -EIO libpcap cannot open the interface.
 * @threads Thread-safe.
 */
int fastpkt_capture_link_types(const struct fastpkt_capture_options *options,
			       struct fastpkt_capture_choice choices[FASTPKT_MAX_CAPTURE_CHOICES],
			       struct fastpkt_error *error);

/*
 * Lists the clocks that can stamp the packets of an interface, as `tcpdump -J` does.
 *
 * @param options The options of a capture. Only interface is used.
 * @param choices Receives the timestamp types.
 * @param error Receives the cause of a failure. May be NULL.
 * @return The number of timestamp types, or a negative errno on failure.
 * @error -EINVAL The options name no interface.
 * @error -ENODEV There is no such interface.
 * @error -EIO libpcap cannot open the interface.
 * @threads Thread-safe.
 */
int fastpkt_capture_timestamp_types(
	const struct fastpkt_capture_options *options,
	struct fastpkt_capture_choice choices[FASTPKT_MAX_CAPTURE_CHOICES],
	struct fastpkt_error *error);

/*
 * Passes packets to a handler until the capture ends.
 *
 * The run ends at the count, at the duration, at the end of the file, or after
 * fastpkt_capture_stop(). The call then empties the ring before it returns. A link that goes down
 * does not end the run.
 *
 * The calling thread is the first of the capture's threads, and the call starts the others. With a
 * file, the call can also fail with the errors of fastpkt_reader_next(). The statistics stay valid
 * after a failure.
 *
 * @param capture The capture.
 * @param handler The callback that gets the packets.
 * @param context Is passed to the handler.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -ENXIO The interface was removed. With several interfaces, all of them were: until then,
 *     a notice tells of each removal, and the run goes on.
 * @error -EALREADY The capture has run before. A capture runs only once.
 * @error -EINVAL The filter does not compile for one of the file's link types.
 * @error -E2BIG There is a filter, and the file has more than 64 link types.
 * @threads Only one thread at a time may use the capture.
 */
int fastpkt_capture_run(struct fastpkt_capture *capture, fastpkt_capture_handler *handler,
			void *context, struct fastpkt_error *error);

/*
 * Passes packets to a handler that runs on all of the capture's threads at once.
 *
 * In all else, the call is like fastpkt_capture_run(), and it can fail with the same errors. The
 * count option stays exact: the calls of the handler get that many packets together.
 *
 * The handler may call fastpkt_capture_stats() and fastpkt_capture_drops_before() only when it is
 * called without packets. To write the packets, give all threads one recorder that has the
 * writer_thread option.
 *
 * @param capture The capture.
 * @param handler The callback that gets the packets.
 * @param context Is passed to the handler.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @threads Only one thread at a time may use the capture.
 */
int fastpkt_capture_run_parallel(struct fastpkt_capture *capture,
				 fastpkt_capture_parallel_handler *handler, void *context,
				 struct fastpkt_error *error);

/*
 * Asks a capture to end its run.
 *
 * The call returns at once, and fastpkt_capture_run() returns soon after.
 *
 * @param capture The capture.
 * @threads Thread-safe, and safe in a signal handler.
 */
void fastpkt_capture_stop(struct fastpkt_capture *capture);

/*
 * Describes the interface and the link type of a capture.
 *
 * @param capture The capture.
 * @param info Receives the description. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL struct_size is not set.
 * @threads During a run, call this function only from the handler.
 */
int fastpkt_capture_info(const struct fastpkt_capture *capture, struct fastpkt_capture_info *info);

/*
 * Reads the counters of a capture.
 *
 * @param capture The capture.
 * @param stats Receives the counters. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL struct_size is not set.
 * @threads During a run, call this function only from the handler.
 */
int fastpkt_capture_stats(struct fastpkt_capture *capture, struct fastpkt_capture_stats *stats);

/*
 * Describes one interface of a live capture, and reads its counters.
 *
 * The counters of fastpkt_capture_stats() are the sums of these.
 *
 * @param capture The capture.
 * @param number The place of the interface in the options, from 0.
 * @param info Receives the description. Set its struct_size first. May be NULL.
 * @param stats Receives the counters. Set its struct_size first. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -ENOENT The capture has no interface with this number.
 * @error -EINVAL A struct_size is not set.
 * @threads During a run, call this function only from the handler.
 */
int fastpkt_capture_interface(struct fastpkt_capture *capture, uint32_t number,
			      struct fastpkt_capture_info *info,
			      struct fastpkt_capture_stats *stats);

/*
 * Tells where the capture's drops belong among its packets.
 *
 * Packets that were in the ring when it overflowed come before that drop. During a run this makes
 * no system call, so the handler may call it each time.
 *
 * @param capture The capture.
 * @return How many of drop_ring + drop_oversize came before the packets that the handler has just
 * been given. After the run, all of them.
 * @threads During a run, call it from the handler only.
 */
uint64_t fastpkt_capture_drops_before(struct fastpkt_capture *capture);

/*
 * Closes the interface or the file, and frees the capture.
 *
 * @param capture The capture, or NULL to do nothing.
 * @threads No other thread may use the capture during or after the call.
 */
void fastpkt_capture_close(struct fastpkt_capture *capture);

#ifdef __cplusplus
}
#endif

#endif
