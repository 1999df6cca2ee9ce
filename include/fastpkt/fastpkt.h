/* SPDX-License-Identifier: MIT */
/*
 * libfastpkt: send and receive Ethernet frames through AF_XDP.
 *
 * This header includes all the headers of libfastpkt. To generate test traffic, start with
 * fastpkt_sender_open(). To count, verify, echo or forward traffic, start with fastpkt_sink_open().
 * To read and write frames in your own loop, start with fastpkt_port_open(). To write a UDP server,
 * start with fastpkt_udp_open(). docs/library.md is the guide. The rules below hold for every
 * function, also in the other libraries.
 *
 * Errors:
 * - A function that can fail returns a negative errno. A function whose comment lists no error
 *   cannot fail.
 * - If a function takes a struct fastpkt_error, it also writes the cause and the remedy there. The
 *   pointer to that struct may be NULL.
 * - Besides the errors that it lists, a function that opens or starts something may fail with
 *   -ENOMEM, or with the errno of a system call.
 * - An open function that fails sets its handle to NULL. There is nothing to close.
 * - A signal that has a handler ends any wait in an open function with -EINTR. To end the wait for
 *   the other end of a FIFO, the handler must be installed without SA_RESTART.
 *
 * Structs and pointers:
 * - If a struct has a struct_size field, set that field to the sizeof the struct before you pass
 *   it. Do so whether the library reads the struct or fills it in. Otherwise the call fails with
 *   -EINVAL.
 * - In an options struct, a field that is zero or NULL gets its default. A switch is off by
 *   default, and 1 turns it on.
 * - The library copies options, so they need not outlive the call. Whatever else you pass stays
 *   yours, and the library keeps no pointer to it. Any exception is stated at the function or the
 *   field.
 * - Fields named reserved must be zero. In an options struct, any other value is refused.
 * - A pointer must not be NULL unless its description allows that. Every close function accepts
 *   NULL.
 *
 * Threads:
 * - A handle is the pointer that an open function gives you, such as a struct fastpkt_sender *.
 * - A function that takes no handle is thread-safe. So are calls on different handles.
 * - Only one thread at a time may use a handle. Functions marked thread-safe are the exception:
 *   they may run beside any other call on the handle, except its close function.
 * - The library does not print, exit or handle signals. It starts threads only where a comment says
 *   so.
 *
 * Processes:
 * - A handle belongs to the process that opened it. A daemon should fork first and open its handles
 *   afterwards.
 * - A child of fork() may open handles of its own.
 * - A child may stop or close its copy of a port, sender, sink, search, comparison, load test or
 *   live capture. Doing so does not affect the parent's handle. The child must make no other call
 *   on a copied handle, and must not close a copied handle of any other kind.
 */
#ifndef FASTPKT_FASTPKT_H
#define FASTPKT_FASTPKT_H

#include <fastpkt/address.h>
#include <fastpkt/benchmark.h>
#include <fastpkt/datagram.h>
#include <fastpkt/error.h>
#include <fastpkt/filter.h>
#include <fastpkt/finding.h>
#include <fastpkt/flow.h>
#include <fastpkt/frame.h>
#include <fastpkt/frame_source.h>
#include <fastpkt/generator.h>
#include <fastpkt/inspection.h>
#include <fastpkt/lab.h>
#include <fastpkt/latency.h>
#include <fastpkt/loadtest.h>
#include <fastpkt/maps.h>
#include <fastpkt/method.h>
#include <fastpkt/nic.h>
#include <fastpkt/outcomes.h>
#include <fastpkt/port.h>
#include <fastpkt/queue.h>
#include <fastpkt/rss.h>
#include <fastpkt/search.h>
#include <fastpkt/sender.h>
#include <fastpkt/sink.h>
#include <fastpkt/stream.h>
#include <fastpkt/tester.h>
#include <fastpkt/units.h>
#include <fastpkt/version.h>

#endif
