libfastpkt(7)

# NAME

libfastpkt - send, receive and capture Ethernet frames through AF_XDP

# SYNOPSIS

```
#include <fastpkt/fastpkt.h>

cc program.c $(pkg-config --cflags --libs libfastpkt)
```

# DESCRIPTION

libfastpkt is a C library for fast packet I/O on Linux, with five tools that are built on it.
Start from your task:

Test a link or a device, with both ends from one place
	Run *xdp-client*(1) with *--server* or *--rx-interface*, or call *fastpkt_tester_connect*(3)
	or *fastpkt_tester_open*(3).

Find the highest rate without loss, or run RFC 2544
	Run *xdp-client*(1) with *--search* or *--rfc2544*, or call *fastpkt_benchmark_open*(3).

Serve the tests of other hosts
	Run *xdp-server*(1) with *--listen*, or call *fastpkt_server_open*(3).

Send test traffic
	Run *xdp-client*(1), or call *fastpkt_sender_open*(3).

Count, verify, echo or forward traffic
	Run *xdp-server*(1), or call *fastpkt_sink_open*(3).

Write a UDP server
	Call *fastpkt_udp_open*(3), then *fastpkt_udp_receive*(3) and *fastpkt_udp_reply*(3).

Send and receive frames in your own loop
	Call *fastpkt_port_open*(3), then *fastpkt_queue_send*(3) and *fastpkt_queue_receive*(3).

Measure an XDP program
	Run *xdp-loadtest*(1), or call *fastpkt_loadtest_open*(3).

Capture packets, or read a capture file
	Run *fastpkt-capture*(1), or call *fastpkt_capture_open*(3).

Store the captures of many hosts in one place
	Run *fastpkt-collect*(1), or call *fastpkt_collector_open*(3).

Every function has its own man page. Every header has a page too, such as
*fastpkt_port.h*(3), which describes its structs and constants. *fastpkt.h*(3) lists the headers.
It also gives the rules for errors, structs, threads and fork() that hold for all functions.

Capturing, decoding, capture files, replay, the shipper and the collector are in a second
library. To use them, include <fastpkt/capture.h>, and use the pkg-config name
*libfastpkt-capture*. *fastpkt_capture.h*(3) lists those headers.

A third library, *libfastpkt-profile*, reads streams from the files of *fastpkt-profile*(5).
It also reads the maps files of a load test. *fastpkt_profile.h*(3) and
*fastpkt_map_file.h*(3) describe it.

A fourth library, *libfastpkt-control*, holds the test server and the connection to it.
*fastpkt_control.h*(3) describes it.

# EXAMPLE

This program sends 1000 UDP frames to 198.19.0.2. Run it as root.

```
#include <fastpkt/fastpkt.h>
#include <stdio.h>

int main(void)
{
    struct fastpkt_flow flow = { .struct_size = sizeof(flow) };
    struct fastpkt_sender_options options = {
        .struct_size = sizeof(options), .flow = &flow, .count = 1000,
    };
    struct fastpkt_sender *sender = NULL;
    struct fastpkt_error error;
    int result;

    result = fastpkt_address_parse("198.19.0.2", &flow.destination,
                                   &error);
    if (!result)
        result = fastpkt_sender_open(&options, &sender, &error);
    if (!result)
        result = fastpkt_sender_start(sender, &error);
    if (!result)
        result = fastpkt_sender_wait(sender, -1, &error);
    if (result < 0)
        fprintf(stderr, "%s\\n", error.message);
    fastpkt_sender_close(sender);
    return result != 0;
}
```

# FRAME SIZES AND RATES

The size of a frame includes its 4-byte frame check sequence (FCS). So a 64-byte frame has 60
bytes in memory. With its preamble and the inter-frame gap, it takes 84 bytes on the wire. Bit
rates count the bytes on the wire.

# VALUES

The tools accept values in these forms, in upper or lower case.

Counts
	*1000000*, *1M*, *1e6* or *1,000,000*.

Durations
	*1.5s*, *200ms*, *2m*, *1h* or *1m30s*. A number alone is seconds.

Rates
	In frames per second: *500k*, *1.5M* or *1.5Mpps*. In bits per second: *10Gbit*, *10 Gbps* or
	*10Gb/s*. As a share of the link's speed: *80%*.

Sizes
	*500M* and *1.5GB* use powers of 1000. *10GiB* uses powers of 1024.

MAC addresses
	*02:00:00:00:00:01*, *02-00-00-00-00-01* or *0200.0000.0001*.

The tools refuse a value that could mean two things. Examples are the rates *10G* and *100MB/s*,
the numbers *1,5M*, *1,000* and *1.000*, and a limit without a unit, such as *--max-disk 500*.

# PRIVILEGES

Sending and receiving through AF_XDP needs root, or these capabilities:

*CAP_NET_RAW*
	Is needed to open the sockets.

*CAP_NET_ADMIN*, *CAP_BPF*, *CAP_PERFMON*
	Are needed to load the XDP program. Receiving, measuring latency and sending in zero-copy mode
	all use that program. CAP_NET_ADMIN is also needed to ask a neighbour for its MAC address, and
	to turn on busy polling.

*CAP_IPC_LOCK*
	Is needed to lock the memory for the frames, unless *ulimit -l* allows enough.

# ENVIRONMENT

*NO_COLOR*
	If this variable is set and not empty, the tools use no colour in their live view.

# SEE ALSO

*xdp-client*(1), *xdp-server*(1), *xdp-loadtest*(1), *fastpkt-capture*(1), *fastpkt-collect*(1),
*fastpkt.h*(3), *fastpkt_capture.h*(3)

The guides _first-test.md_, _testing-devices.md_, _library.md_ and _datagrams.md_ are installed in
share/doc/libfastpkt. So is _glossary.md_, which explains the terms.
