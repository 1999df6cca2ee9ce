/* SPDX-License-Identifier: MIT */
/*
 * Ports: AF_XDP sockets on the queues of an interface.
 *
 * A port has one AF_XDP socket for each queue that it uses, and an XDP program that directs the
 * chosen frames to those sockets. All other traffic goes to the kernel as usual. Each queue keeps
 * its frames in a UMEM, which is memory shared with the kernel.
 *
 * Open a port with fastpkt_port_open(), get its queues with fastpkt_port_queue(), and send and
 * receive with the functions in queue.h.
 */
#ifndef FASTPKT_PORT_H
#define FASTPKT_PORT_H

#include <fastpkt/address.h>
#include <fastpkt/error.h>
#include <fastpkt/nic.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most queues that one port can have. */
#define FASTPKT_MAX_QUEUES 256

/* The smallest value of rx_ring_size and tx_buffers. */
#define FASTPKT_MIN_RING_SIZE 64

/* The largest value of tx_buffers. Every supported kernel also grants an RX ring of this size. */
#define FASTPKT_MAX_RING_SIZE 32768

/* The largest value of rx_ring_size. */
#define FASTPKT_MAX_RX_RING_SIZE 1048576

/* Pass this in place of a queue index to get statistics for all queues together. */
#define FASTPKT_ALL_QUEUES UINT32_MAX

/* What a port is used for. */
enum fastpkt_role {
	/* The port sends and receives. */
	FASTPKT_ROLE_DUPLEX,
	/* The port only sends. All incoming traffic still reaches the host. */
	FASTPKT_ROLE_SEND,
	/* The port only receives. */
	FASTPKT_ROLE_RECEIVE,
	/* The port has no sockets. Its XDP program counts the chosen frames and drops them. */
	FASTPKT_ROLE_COUNT,
	/*
	 * The port has no sockets. Its XDP program sends the chosen frames back while a sink with
	 * FASTPKT_ACTION_REFLECT has borrowed it, and otherwise leaves them to the kernel.
	 */
	FASTPKT_ROLE_REFLECT,
};

/* How frames move between the driver and the UMEM. */
enum fastpkt_mode {
	/*
	 * As an option: try zero-copy, then copy. As a result: the port has no socket, so it has no
	 * mode.
	 */
	FASTPKT_MODE_AUTO,
	/* The NIC reads and writes the UMEM directly. The driver must support this. */
	FASTPKT_MODE_ZERO_COPY,
	/* The kernel copies each frame. */
	FASTPKT_MODE_COPY,
};

/* Where an XDP program runs. */
enum fastpkt_xdp_hook {
	/* The port needs no XDP program. */
	FASTPKT_XDP_NONE,
	/* The program runs in the driver. */
	FASTPKT_XDP_NATIVE,
	/* The program runs in the network stack. This works on any interface, but is slower. */
	FASTPKT_XDP_GENERIC,
};

/*
 * Whether a port takes frames by the stream stamp that a verifying sender writes into them. Such a
 * frame may have any protocol, ports and tunnel. IP fragments, and ICMP errors that quote a stamped
 * packet, do not count as stamped. A run of one plain UDP stream has another stamp, and is taken by
 * its UDP port alone.
 */
enum fastpkt_stamped {
	/* Stamps make no difference. */
	FASTPKT_STAMPED_NO,
	/* The port takes stamped frames, and the frames for udp_ports. */
	FASTPKT_STAMPED_ALSO,
	/* The port takes only stamped frames. It does not use udp_ports. */
	FASTPKT_STAMPED_ONLY,
};

/* The options of fastpkt_port_open(). */
struct fastpkt_port_options {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* The name of the interface. Required. */
	const char *interface;
	/*
	 * The path of a pinned XSKMAP that belongs to your own XDP program. The port then attaches
	 * no program, and adds its sockets to this map with the queue number as the key.
	 */
	const char *xskmap;
	/* A value of enum fastpkt_role. Default: FASTPKT_ROLE_DUPLEX. */
	uint32_t role;
	/* A value of enum fastpkt_mode. Default: try zero-copy, then copy. */
	uint32_t mode;
	/* The number of the first queue of the interface to use. Default: 0. */
	uint32_t first_queue;
	/* The number of queues to use. Default: all queues from first_queue on. */
	uint32_t queues;
	/*
	 * The port receives the frames for these UDP destination ports. All other traffic goes to
	 * the kernel, and so do IP fragments. Default: 40000.
	 */
	struct fastpkt_udp_ports udp_ports;
	/*
	 * The number of entries in each RX ring. It must be a power of two. Each entry locks 2 KiB
	 * of memory in copy mode, or 4 KiB with zero-copy or an MTU above 1750. Default: 4096.
	 */
	uint32_t rx_ring_size;
	/*
	 * The number of send buffers of each queue. It must be a power of two. Default: 2048, or
	 * 256 for jumbo frames.
	 */
	uint32_t tx_buffers;
	/*
	 * For FASTPKT_ROLE_SEND only: the bytes needed in each send buffer. Small buffers are
	 * packed more densely in memory. Default: enough for the MTU.
	 */
	uint32_t tx_buffer_len;
	/*
	 * 1 turns on busy polling. The driver then runs inside the calls on a queue, instead of in
	 * interrupts, so you must keep making those calls.
	 */
	uint32_t busy_poll;
	/* Reserved. It must be zero. */
	uint32_t reserved;
	/*
	 * How long the carrier must stay up before the port counts as open, in nanoseconds.
	 * Default: 2 s if opening the port may reset the NIC.
	 */
	uint64_t settle_ns;
	/* Receives notices about waits, and about changes to the settings of the NIC. */
	struct fastpkt_notifier notifier;
	/*
	 * A tcpdump expression that chooses the frames to receive, in place of udp_ports. The
	 * expression "" takes every frame away from the host.
	 */
	const char *filter;
	/* 1 records the arrival time of each frame, for fastpkt_queue_frame_time(). */
	uint32_t timestamps;
	/* Reserved. It must be zero. */
	uint32_t reserved2;
	/*
	 * A tcpdump expression for frames that the port must leave to the kernel, even if they
	 * match filter. It needs filter, and works as in fastpkt_filter_exclude().
	 */
	const char *exclude;
	/*
	 * 1 delivers frames with their VLAN tags, even if the device would strip the tags. The port
	 * reads the stripped tag, or turns stripping off while it is open. If neither works, the
	 * port sends a notice. A filter that uses `vlan` sees these tags too. Any other filter
	 * takes the same frames as it does without this option.
	 */
	uint32_t keep_vlan_tags;
	/*
	 * A value of enum fastpkt_stamped. It needs the port's own XDP program, and does not go
	 * with filter. Default: FASTPKT_STAMPED_NO.
	 */
	uint32_t stamped;
	/*
	 * In place of rx_ring_size: how long each RX ring must last while nothing reads it, in
	 * nanoseconds. The port takes the smallest ring that lasts so long at rx_ring_rate, and
	 * sends a notice with its size and its memory.
	 */
	uint64_t rx_ring_ns;
	/*
	 * For rx_ring_ns: the rate at which frames arrive on one queue. Bits and percentages are
	 * counted in 64-byte frames. Default: the line rate, because one flow can bring all of it
	 * to one queue; or 2 million frames a second on a virtual device or at an unknown speed.
	 */
	double rx_ring_rate;
	/* The unit of rx_ring_rate, as a value of enum fastpkt_rate_unit. Default: frames/s. */
	uint32_t rx_ring_rate_unit;
	/* Reserved. It must be zero. */
	uint32_t reserved3;
};

/* How a port was set up. */
struct fastpkt_port_info {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* The size of each queue's UMEM, in bytes. This memory is locked. */
	uint64_t umem_bytes;
	/* The mode that the kernel granted, as a value of enum fastpkt_mode. */
	uint32_t mode;
	/*
	 * Where the XDP program that the port relies on runs, as a value of enum fastpkt_xdp_hook.
	 */
	uint32_t xdp_hook;
	/* The interface's number for the first queue of the port. */
	uint32_t first_queue;
	/* The number of queues of the port. */
	uint32_t queues;
	/* The largest frame that the port can handle, in bytes, including the FCS. */
	uint32_t max_frame_size;
	/* The most frames that one system call sends in copy mode, or 0 if that does not apply. */
	uint32_t tx_budget;
	/* 1 if every UMEM is on huge pages. */
	uint32_t huge_pages;
	/* Reserved. It must be zero. */
	uint32_t reserved;
	/* Why the port fell back to a slower mode or XDP hook, or "" if it did not. */
	char fallback[FASTPKT_MESSAGE_SIZE];
	/* The frames a second that the option rx_ring_ns referred to, or 0 without that option. */
	double rx_ring_pps;
	/* The number of entries in each RX ring, or 0 if the port has none. */
	uint32_t rx_ring_size;
	/* Reserved. It must be zero. */
	uint32_t reserved2;
};

/* The counters of a port, since the port was opened. */
struct fastpkt_port_stats {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/*
	 * Frames that were submitted for sending. It equals tx_sent + tx_pending + tx_drop_kernel +
	 * tx_drop_invalid.
	 */
	uint64_t tx_offered;
	/* Frames that the kernel has reported as sent. */
	uint64_t tx_sent;
	/* Frames that were submitted, and that the kernel has not completed yet. */
	uint64_t tx_pending;
	/*
	 * Frames that the device refused. It had no carrier, its queue was full, or it is a veth
	 * whose peer's MTU is too small.
	 */
	uint64_t tx_drop_kernel;
	/* Frames that were not sent, because their length or their buffer was invalid. */
	uint64_t tx_drop_invalid;
	/* Frames that the port has received. */
	uint64_t rx_received;
	/* The bytes in the received frames, including each FCS. */
	uint64_t rx_bytes;
	/* Entries that are waiting in the RX rings. A jumbo frame takes several entries. */
	uint64_t rx_waiting;
	/*
	 * Incoming frames that the interface itself dropped, including other traffic. Only set for
	 * FASTPKT_ALL_QUEUES.
	 */
	uint64_t rx_drop_nic;
	/*
	 * Incoming frames that were dropped because no buffer was free. The application holds too
	 * many frames.
	 */
	uint64_t rx_drop_fill_ring;
	/*
	 * Incoming frames that were dropped because the RX ring was full. The application reads too
	 * slowly.
	 */
	uint64_t rx_drop_rx_ring;
	/* Incoming frames that were dropped because they were longer than max_frame_size. */
	uint64_t rx_drop_oversize;
	/* Matching frames that arrived on a queue outside the port. They went to the kernel. */
	uint64_t rx_no_socket;
	/* The part of rx_drop_nic that was damaged on arrival. Only set for FASTPKT_ALL_QUEUES. */
	uint64_t rx_nic_errors;
	/*
	 * Transmit errors that the interface itself counted, including other traffic. Frames of
	 * this port among them still count in tx_sent. Only set for FASTPKT_ALL_QUEUES.
	 */
	uint64_t tx_drop_nic;
	/* Pause frames that the interface sent or received. Only set for FASTPKT_ALL_QUEUES. */
	uint64_t pause_frames;
	/* How often the link went down. Only set for FASTPKT_ALL_QUEUES. */
	uint64_t link_gaps;
	/*
	 * How long the link was seen to be down, in nanoseconds. The link is checked by a running
	 * sender or sink, and by each call for statistics. Only set for FASTPKT_ALL_QUEUES.
	 */
	uint64_t link_down_ns;
};

/* An open port. */
struct fastpkt_port;

/* One queue of a port. queue.h describes it. */
struct fastpkt_queue;

/*
 * Opens AF_XDP sockets on an interface, and attaches the XDP program that feeds them.
 *
 * The call never replaces an XDP program that is already attached. The port's own program is
 * detached when the process ends, even if the process is killed.
 *
 * A port may turn offloads off while it is open. It turns VLAN stripping off for keep_vlan_tags. It
 * turns LRO and hardware GRO off if they prevent its program from running in the driver. In these
 * cases the port sends a notice, and starts a small process named fastpkt-undo. That process turns
 * the offloads on again when the port is closed or its process ends. Your wait() calls and your
 * SIGCHLD handler never see that process.
 *
 * With some drivers, modes and kernels, busy polling has nothing to poll. The port then runs
 * without busy polling. It sends a notice, unless the problem only shows when the first frame
 * arrives.
 *
 * A child of fork() does not inherit the port's sockets, its frames or its XDP program. So the
 * child keeps no queue busy and no program attached. In the child, fastpkt_port_close() and
 * fastpkt_port_stop_receiving() do nothing, and no other call on the port is allowed. A child of
 * _Fork() or clone() runs no fork handlers, so it holds the queues and the program until it execs
 * or exits.
 *
 * @param options The interface, and how to use it.
 * @param port Receives the port. Free it with fastpkt_port_close().
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL An option or the filter is invalid, or no RX ring lasts for rx_ring_ns.
 * @error -E2BIG The filter is too large for an XDP program, or the XSKMAP has too few entries.
 * @error -ENODEV There is no such interface.
 * @error -ENETDOWN The interface is down, or its link has not settled after 30 s.
 * @error -EMEDIUMTYPE The interface is not an Ethernet interface.
 * @error -ERANGE The interface lacks a requested queue, or the port would have more than
 *     FASTPKT_MAX_QUEUES queues.
 * @error -EPERM The process lacks a capability. libfastpkt(7) lists the capabilities.
 * @error -ENOBUFS The limit on locked memory is too low.
 * @error -ENOMEM The machine, the control group or the kernel has no room for RX rings of this
 *     size. The message names the largest size that fits.
 * @error -EMFILE The limit on open files is too low.
 * @error -ENOPROTOOPT busy_poll is set, and the kernel was built without busy polling.
 * @error -ENOENT Nothing is pinned at the path in xskmap.
 * @error -EACCES The pinned map cannot be opened.
 * @error -EBADF The pinned object is not an XSKMAP.
 * @error -EXDEV The program of the XSKMAP runs on the members of a bond, where it cannot reach the
 *     sockets.
 * @error -EEXIST Another XDP program is attached to the interface.
 * @error -EBUSY Another socket still holds a queue after 2 s, or holds the queue's entry in the
 *     XSKMAP.
 * @error -EOPNOTSUPP FASTPKT_MODE_ZERO_COPY was requested, and is not available.
 * @threads Thread-safe.
 */
int fastpkt_port_open(const struct fastpkt_port_options *options, struct fastpkt_port **port,
		      struct fastpkt_error *error);

/*
 * Opens two ports that share their frames, for forwarding without a copy.
 *
 * A frame that one port receives can be sent by the other port. Queues that share frames are called
 * siblings, and queue.h gives the rules for using them. If the smaller port has n queues, all
 * queues whose indexes are equal modulo n are siblings.
 *
 * Both ports get the same mode, so zero-copy works only if both drivers support it. Close both
 * ports with fastpkt_port_close(), in either order. After you close one port, do not use the other
 * port except to close it.
 *
 * The call can also fail with the errors of fastpkt_port_open().
 *
 * @param first The options of the first port.
 * @param second The options of the second port.
 * @param ports Receives the two ports, in the same order.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL Both options name the same interface, or ask for different modes. Or one of them
 *     sets FASTPKT_ROLE_COUNT, FASTPKT_ROLE_REFLECT or tx_buffer_len.
 * @threads Thread-safe.
 */
int fastpkt_port_open_pair(const struct fastpkt_port_options *first,
			   const struct fastpkt_port_options *second, struct fastpkt_port *ports[2],
			   struct fastpkt_error *error);

/*
 * Closes a port, and frees its queues and their frames.
 *
 * Call fastpkt_queue_drain() on each sending queue first, so that no pending frame is lost.
 *
 * @param port The port, or NULL to do nothing.
 * @threads No other thread may use the port, its queues or their frames during or after the call.
 */
void fastpkt_port_close(struct fastpkt_port *port);

/*
 * Returns one queue of a port.
 *
 * @param port The port.
 * @param index The index of the queue within the port, counted from 0.
 * @return The queue, or NULL if the port has no such queue. The queue is valid until the port is
 *     closed.
 * @threads Thread-safe.
 */
struct fastpkt_queue *fastpkt_port_queue(struct fastpkt_port *port, unsigned int index);

/*
 * Stops taking frames, so that all further traffic goes to the kernel.
 *
 * Frames that are already in the RX rings can still be received.
 *
 * @param port The port.
 * @threads Thread-safe.
 */
void fastpkt_port_stop_receiving(struct fastpkt_port *port);

/*
 * Reads how a port was set up when it was opened.
 *
 * @param port The port.
 * @param info Receives the description. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL struct_size is not set.
 * @threads Thread-safe, also while other threads use the queues.
 */
int fastpkt_port_info(const struct fastpkt_port *port, struct fastpkt_port_info *info);

/*
 * Describes the interface of a port, as it was when the port was opened.
 *
 * To read the current state, use fastpkt_nic_query().
 *
 * @param port The port.
 * @param info Receives the description. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL struct_size is not set.
 * @threads Thread-safe, also while other threads use the queues.
 */
int fastpkt_port_nic(const struct fastpkt_port *port, struct fastpkt_nic_info *info);

/*
 * Reads the counters of a port.
 *
 * @param port The port.
 * @param index The index of a queue, counted from 0, or FASTPKT_ALL_QUEUES for the totals.
 * @param stats Receives the counters. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL There is no such queue, or struct_size is not set.
 * @threads Thread-safe, also while other threads use the queues.
 */
int fastpkt_port_stats(struct fastpkt_port *port, unsigned int index,
		       struct fastpkt_port_stats *stats);

/*
 * Lists the driver's counters of drops, errors and pause frames that have risen.
 *
 * The call compares each counter with its value when the port was opened. A driver may count one
 * frame in several counters, so do not add them up.
 *
 * @param port The port.
 * @param counters Receives the counters.
 * @param room The capacity of counters, in entries.
 * @return The number of counters written.
 * @threads Thread-safe.
 */
unsigned int fastpkt_port_nic_counters(struct fastpkt_port *port,
				       struct fastpkt_nic_counter *counters, unsigned int room);

#ifdef __cplusplus
}
#endif

#endif
