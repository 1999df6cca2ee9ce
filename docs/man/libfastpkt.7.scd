libfastpkt(7)

# NAME

libfastpkt - send and receive Ethernet frames through AF_XDP

# SYNOPSIS

```
#include <fastpkt/fastpkt.h>

cc program.c $(pkg-config --cflags --libs libfastpkt)
```

# DESCRIPTION

Each header states its calls' errors, ownership and thread safety, and is a man
page too: *man fastpkt_port_open*, or *man fastpkt_port.h*.

*fastpkt/port.h*, *fastpkt/queue.h*
	Sockets on an interface's queues, and bursts of frames in place.

*fastpkt/flow.h*, *fastpkt/frame.h*, *fastpkt/address.h*
	Building frames; sizes and line rates; addresses.

*fastpkt/rss.h*
	A model of the receiver's RSS.

*fastpkt/nic.h*
	Facts about an interface, and the route to a destination.

*fastpkt/sender.h*, *fastpkt/sink.h*, *fastpkt/finding.h*
	The generator and the receiver behind *xdp-client*(1) and *xdp-server*(1).

*fastpkt/method.h*, *fastpkt/frame_source.h*
	The sender's other ways into the kernel, and frames from your own code.

*fastpkt/latency.h*, *fastpkt/search.h*
	Round trips, and the highest rate without loss.

*fastpkt/loadtest.h*
	The lab behind *xdp-loadtest*(1).

*fastpkt/filter.h*
	tcpdump's filter expressions.

*fastpkt/capture.h*
	Sources, the decoder and capture files, replay, the shipper and the collector,
	behind *fastpkt-capture*(1) and *fastpkt-collect*(1). Its pkg-config name is libfastpkt-capture.

A frame's size counts its FCS: a 64-byte frame is 60 bytes in memory and takes
84 on the wire. Bit rates are on the wire.

# VALUES

The tools take these, in any letter case.

Counts
	1000000, 1M, 1e6, 1,000,000

Durations
	10 (seconds), 1.5s, 200ms, 2m, 1h, 1m30s

Rates
	Frames: 500k, 1.5M, 1.5Mpps. Bits: 10Gbit, 10 Gbps, 10Gb/s. Of the link: 80%.

Sizes
	500M, 1.5GB (powers of 1000); 10GiB (of 1024)

MAC addresses
	02:00:00:00:00:01, 02-00-00-00-00-01, 0200.0000.0001

Values that could mean two things are refused: 10G as a rate, 100MB/s, 1,5M,
1,000 and 1.000, and a limit such as *--max-disk* 500 that lacks its unit.

# PRIVILEGES

Root, or these capabilities:

*CAP_NET_RAW*
	for the sockets.

*CAP_NET_ADMIN*, *CAP_BPF*, *CAP_PERFMON*
	for the XDP program, which receiving, timing and zero-copy sending need.
	CAP_NET_ADMIN also asks a neighbour for its MAC address, and turns on busy
	polling.

*CAP_IPC_LOCK*
	for the frame memory, unless *ulimit -l* covers it.

# ENVIRONMENT

*NO_COLOR* keeps colour out of the tools' live view.

# SEE ALSO

*xdp-client*(1), *xdp-server*(1), *xdp-loadtest*(1), *fastpkt-capture*(1),
*fastpkt-collect*(1)
