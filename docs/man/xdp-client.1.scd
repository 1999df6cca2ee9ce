xdp-client(1)

# NAME

xdp-client - test a link or a device with traffic sent through AF_XDP

# SYNOPSIS

*xdp-client* *--server* _HOST_ *--key-file* _FILE_ [_options_] [_DEST_]

*xdp-client* *-i* _NAME_ *--rx-interface* _NAME_ [_options_] _DEST_

*xdp-client* [_options_] _DEST_

*xdp-client* *--profile* _FILE_ [_options_] [_DEST_]

*xdp-client* *--write* _FILE_ [_options_] [_DEST_]

*xdp-client* *--replay* _FILE_ [_options_] _DEST_|*-i* _NAME_

# DESCRIPTION

*xdp-client* sends UDP, TCP, ICMP or any other frames at a high rate, to test a network,
a device or a receiver. For a first test, start *xdp-server*(1) on the receiving host. Then
give the client that host's address, and a copy of its key:

```
receiver$ xdp-server --new-key site.key
receiver$ sudo xdp-server -i eth1 --listen :7462 --key-file site.key
sender$   sudo xdp-client --server 198.19.0.2 --key-file site.key
```

The client sends 64-byte UDP frames to port 40000 for 10 seconds, as fast as it
can. It shows the rate while it runs, and prints a summary at the end. The summary says
how many frames were sent, received, lost, reordered, duplicated and corrupt, and where
the lost frames were lost. With *--rx-interface*, a second interface of this host takes
the place of the server.

Without *--server* or *--rx-interface*, the summary shows only the sender's side. In that
summary, _offered_ frames were passed to the kernel, _sent_ frames left through the
device, and _dropped_ frames were dropped on this host. Offered always equals sent
plus dropped.

_DEST_ is an IPv4 address, an IPv6 address or a host name. The client uses the
interface and the next hop that the kernel would choose, as *ROUTING* explains. To
keep test traffic from leaving the link by mistake, the client refuses a _DEST_
behind a gateway unless you give *--routed*, *--gateway* or *--dst-mac*.

_DEST_ may be left out with *--server*. It may also be left out if *--dst* is one address, if *--dst* comes with *--gateway* or
*--dst-mac*, or if there is a *--template*. In a profile, that must hold for each stream
that has no _destination_. A tunnel always needs its far end, except with *--write*.

The client runs one thread for each queue, and pins each thread to a CPU.

# OPTIONS

*libfastpkt*(7) explains how to write counts, durations and rates.

A second, different value is a usage error for an option that names an interface, a file,
an address or a port, and for *--vlan*, *--proto*, *--tcp-flags*, *--payload-hex*, *--encap*,
*--method*, *--cpus* and *--target-queue*. Each *--vary* adds a field. For the other options,
such as *--size*, rates, counts and times, the last value counts.

A _SET_ is one value, a range _A-B_, or a comma list of those, such as *80,8000-8080*. A set of
IP addresses may also have prefixes, such as *198.18.0.0/24*. At most 2^32 values of a set
are used.

## Where to send

*-i*, *--interface* _NAME_
	Send on this interface. If _NAME_ is a VRF, look up the route in that VRF.
	Default: the interface of the route to _DEST_.

*--dst-mac* _MAC_
	Send the frames to this MAC address. By default the client asks the kernel for
	the address of the next hop, and waits up to 3 seconds for it. A stale entry in
	the kernel's neighbour table is deleted first, so that the kernel asks again.
	A multicast _DEST_ gets the MAC address of its group.

*--gateway* _ADDR_
	Send the frames to the next hop with this IP address, which must be on the link.
	Any destination is then allowed.

*--routed*
	Allow a _DEST_ that is reached through a gateway.

## Both ends from one command

With *--server* or *--rx-interface*, the client also runs the far end of the test, and every
frame is verified. These options do not go with *--replay*, *--write* or *--compare*.
_testing-devices.md_ is the guide.

*--server* _HOST_[:_PORT_]
	Test against *xdp-server --listen* on this host. _HOST_ is also the default _DEST_, and
	frames to _HOST_ need no *--routed*. Write an IPv6 address with a port in brackets.
	Default port: 7462.

	The control connection is TCP, marked with the DSCP CS6. If the test frames crowd it
	out, the server stops sending and echoing, and the run fails. To avoid that, give a
	_HOST_ on another link, and the server's test address as _DEST_. The server then needs
	*--allow* to send or echo to this client.

*--key-file* _FILE_
	Use TLS with the key in _FILE_, which is a copy of the server's key. *--server* needs
	either this option or *--insecure*.

*--insecure*
	Use plain TCP without a key. The server needs *--insecure* too.

*--rx-interface* _NAME_
	Receive the frames on this second interface of this host, and measure their one-way
	latency. _DEST_ may be the address of that interface. Then name the sending interface
	with *-i*, and a router between the two with *--gateway*.

*--rx-gateway* _ADDR_
	Send the reverse frames of *--rx-interface* to the next hop with this IP address.
	By default, the client learns that next hop from three forward frames of each stream.

*-R*, *--reverse*
	Have the far end send, and receive the frames here. The other options still describe
	the forward frames. Their source and destination addresses change places, and so do
	their ports. Through a NAT, only plain UDP can be sent back, as one flow for each stream.

*--bidir*
	Send in both directions at the same time. *--rate* and *--count* apply to each direction.

*--open-flows*
	Before a test with *--reverse* or *--bidir*, send one frame of each flow forward, so that a
	stateful firewall lets the reverse frames in. The streams may have up to 100,000 flows.

## What to send

*--proto* udp|icmp|tcp
	Send UDP datagrams, ICMP echo requests or TCP segments. The segments are stateless:
	the client opens no connection, and ignores any answer. Default: *udp*.

*--tcp-flags* _LIST_
	Set the TCP flags, as a comma list of *fin*, *syn*, *rst*, *psh*, *ack*, *urg*, *ece* and
	*cwr*, as a number, or as *none*. Default: *syn*.

*--src* _SET_
	Set the source addresses. Default: 198.18.0.0/16 for IPv4, 2001:2::/112 for IPv6.

	The default makes 65,536 flows, which can use up the ports of a NAT on the path.
	Give a longer prefix or *--flows* in that case.

	With *--server* or *--rx-interface*, frames that go through a gateway or a NAT, or that a
	server echoes, have another default. They come from the sending interface's own address,
	and from the source ports 40000 to 40255.

*--dst* _SET_
	Set the destination addresses. _DEST_ then only chooses the next hop. Default: _DEST_.

*-p*, *--port* _SET_
	Set the destination ports, from 1 to 65535. Default: 40000.

*--src-port* _SET_
	Set the source ports. Default: 40000, or as many more as *--flows* needs.

*-s*, *--size* _SET_|imix
	Set the frame size in bytes. The size includes the 4-byte frame check sequence
	(FCS), any VLAN tag and any tunnel. Default: 64, or the smallest size that fits the
	headers. That is 66 for UDP over IPv6, and 80 with *--verify*.

	A set sends each of its sizes equally often, and a size that stands twice comes twice
	as often. *imix* sends the smallest size, 594 and 1518 in the ratio 7:4:1. The sizes
	come in shuffled rounds. A rate in bits per second is computed from the mean size.

*--payload* _N_
	Set the payload size in bytes, in place of *--size*. Short frames are padded to
	64 bytes.

*--payload-hex* _HEX_
	Set the bytes of the payload, with two hex digits for each. Spaces or colons may
	stand between the bytes. With *--size*, zeros follow up to that size.

*--payload-file* _FILE_
	Take the bytes of the payload from this file, in place of *--payload-hex*.

*--template* _FILE_
	Send the first packet of this pcap or pcapng file, in place of a built packet. It must
	have been captured in full. A packet from *tcpdump -i any* gets an Ethernet header.

	The frame gets the MAC addresses of the route. With _DEST_ or *--dst*, it gets that
	destination address, and without them it keeps its own. It keeps all else, unless an
	option such as *--src*, *--port* or *--ttl* changes it. Lengths and checksums stay right.
	With *--encap*, _DEST_ is the far end of the tunnel, and does not change the packet inside.

## Marks, tags and tunnels

*--dscp* _N_|_NAME_
	Set the DSCP, as a number from 0 to 63 or as *be*, *le*, *va*, *ef*, *cs0* to *cs7*, or
	*af11* to *af43*. Default: 0.

*--ecn* _N_
	Set the ECN bits, as a number from 0 to 3 or as *not-ect*, *ect1*, *ect0* or *ce*.
	Default: 0.

*--ttl* _N_
	Set the TTL or the hop limit, from 1 to 255. Default: 64.

*--src-mac* _SET_
	Set the source MAC addresses. Write a range with colons, as in
	02:00:00:00:00:01-02:00:00:00:00:ff. Default: the address of the interface.

*--vlan* _ID_[,_INNER_]
	Add a VLAN tag with this id, from 1 to 4094. A second id adds an inner tag. The next hop
	is looked up on that VLAN, as *ROUTING* explains. If the route goes through a VLAN
	device, its tag is added without this option.

*--vlan-proto* 802.1q|802.1ad
	Set the type of the outer tag. Default: *802.1q*.

*--pcp* _N_
	Set the priority in the tags, from 0 to 7. Without *--vlan*, a priority above 0 adds
	a tag with the id 0. Default: 0.

*--encap* _TUNNEL_
	Wrap each packet in *vxlan:*_VNI_, *geneve:*_VNI_, *gtpu:*_TEID_, *gre*, *ipip* or
	*mpls:*_LABEL_. _DEST_ is the far end of the tunnel, and the options in *What to send*
	describe the inner packet. Each of the two may be IPv4 or IPv6. The outer header copies
	the DSCP and the ECN bits, and the outer UDP source port follows the inner flow.
	Default: *none*.

*--outer-src* _SET_
	Set the source addresses of the tunnel. Default: this host's address on the route, or
	else 198.18.0.1 or 2001:2::1.

*--inner-dst-mac* _MAC_
	Set the destination MAC address inside VXLAN or Geneve. Default: 02:00:00:00:00:02.

## Flows and their timing

A flow is one combination of addresses, ports, source MAC address and varied fields. Every
flow is sent once before any flow repeats. The client prints the number of flows.

*--vary* _OFFSET_:_BYTES_=_SET_
	Give 1 to 8 bytes of the frame the values of a set, in network byte order. _OFFSET_
	counts from the start of the Ethernet header, and includes any tags and tunnel. Write
	values as decimal numbers, as hex with 0x, or as IPv4 or MAC addresses. Repeat the
	option for up to 16 fields. Checksums stay right, unless the field is the checksum.

*--flows* _N_
	Use exactly _N_ flows. Default: every combination.

*--order* step|random
	With *step*, every field moves on to its next value with every frame, and the first
	frames try every port of every destination. With *random*, the flows are shuffled.
	Default: *step*.

*--seed* _N_
	Choose the shuffle of *--order random*. The same seed gives the same frames. Default: 0.

*--burst* _N_
	Send _N_ frames back to back, and then pause, so that the mean rate stays the same.
	Default: 1.

*--ramp* _RATE_
	Change the rate evenly from *--rate* to this rate, over the duration or the count.

*--profile* _FILE_
	Send the streams of this YAML or JSON file, which *fastpkt-profile*(5) describes. *-*
	stands for standard input. The options from *--dst-mac* to *--ramp* are then defaults for
	each stream. The options in *How much to send* apply to the whole run.

## How much to send

*-r*, *--rate* _RATE_
	Set the rate of all queues together. Give frames per second (*500k*, *1.5Mpps*),
	bits per second on the wire (*10Gbit*), or a percentage of the link's speed (*80%*).
	*100M* means frames per second, so write *100Mbit* for bits. The lowest rate is
	0.001 frames per second. A rate that leaves 3 seconds or more between frames gets a
	notice. Default: unlimited.

	If the client is held up, it catches up on at most 250 ms of frames. It does so at
	twice the rate, or faster if a queue sends more than 10,000 frames per second.

*-b*, *--bitrate* _RATE_
	Set the rate in bits per second on the wire, in place of *--rate*. As in iperf3,
	*100M* means bits, and 0 means no limit.

*-n*, *--count* _N_
	Offer exactly _N_ frames, divided evenly among the queues. While the link is
	down, the client waits for the link, unless *--duration* ends the run. Default: no limit.

*-t*, *--duration* _TIME_
	Stop after this long. 0 sends until a signal arrives. Default: 10 seconds. With
	*--count* or *--replay*, there is no default limit. Nor is there if every stream of a
	profile has a count or a duration.

*--write* _FILE_
	Send nothing, but write the frames to a capture file. This needs no root, interface
	or route. The file is pcapng if its name ends in .pcapng, and pcap otherwise. *-*
	stands for standard output. A file that the run reads is never overwritten.

	Each timestamp is the frame's planned time in nanoseconds, counted from 0. Frames
	without a rate follow each other at the speed of the link. That is the speed of *-i* if
	it is known, or else 10 Gbit/s. If no count or duration ends the run, its first 1,000
	frames are written.

	The default _DEST_ is 198.19.0.2, or 2001:2:0:1::2 for IPv6. The default MAC addresses are
	02:00:00:00:00:01 for the source and 02:00:00:00:00:02 for the destination.

## What to measure

*--verify*
	Write a sequence number into each frame. *xdp-server --action verify* can then
	count lost, reordered, duplicated and corrupt frames. This needs 14 bytes of payload in
	a plain UDP run, and 18 bytes in any other stream. Behind a payload of your own or
	a template, it adds 22 bytes. *--server* and *--rx-interface* always verify.

*--latency*
	Measure round-trip times. With *--server*, the server echoes the frames, and the option
	does not go with *--reverse* or *--bidir*. With *--rx-interface*, the option is not needed,
	because the client always measures the one-way latency. In both cases the client times
	every frame at a rate of up to 100,000 frames per second, and otherwise an even sample.

	Without those two options, _DEST_ must run *xdp-server --action echo*. The client then
	times every frame. The summary shows the loss, percentiles and a histogram, and the loss
	and percentiles of each stream. This needs the same payload as *--verify*.

*--search*
	Find the highest rate at which no frame is lost. The search covers each frame size of
	RFC 2544, or each size in a list such as *--size 64,512,1518*. A range of sizes or *imix*
	is searched as one mix. *--rate* sets the highest rate to try. Short trials find the rate,
	and a trial of the full *--duration* confirms it. The default duration is then 1 second.

	With *--server* or *--rx-interface*, the search tells the path's loss from the drops of
	the two ends, and also works with *--reverse* and *--bidir*. Without them, _DEST_ must run
	*xdp-server --action echo*, whose own drops count as the path's loss.

*--loss-tolerance* _PERCENT_
	With *--search* or *--rfc2544*, also find the highest rate that loses at most this share
	of the frames, such as *0.5%*.

*--rfc2544*
	Run the throughput, latency, frame loss rate and back-to-back tests of RFC 2544. This
	needs *--server* or *--rx-interface*. *--size* and *--rate* work as with *--search*. With the
	default trial length of 60 seconds, the run takes over an hour for each frame size. A
	shorter *--duration* scales it down. The result lists each way in which the run departed
	from the RFC. _rfc2544.md_ describes the method.

*--compare*
	Benchmark every *--method*, and rank the methods by what the device sent. The
	methods take turns in several rounds. *--duration* and *--count* are totals for each
	method over all rounds. The default duration is then 2.5 seconds.

## Replaying a capture file

*--replay* _FILE_
	Send the packets of a pcap or pcapng file. By default the file is sent once,
	with its original timing. *--rate* sets an even rate instead, and *--rate max* sends
	as fast as possible.

	With _DEST_, the addresses and checksums are rewritten so that every packet goes
	to _DEST_. Without _DEST_, the frames leave the interface of *-i* unchanged. A
	capture on the sending interface sees the frames only with *--method pcap*.

*--speed* _X_
	Replay _X_ times as fast as the packets were captured. Default: 1.

*--loop* _N_
	Replay the file _N_ times. 0 repeats it until a signal arrives. Default: 1.

*--new-flows*
	Give each pass after the first new flows. With _DEST_, each pair of addresses gets
	the next unused address of *--src*. Without _DEST_, no address changes: the client of
	each TCP or UDP conversation gets an unused port, and each ICMP echo an unused
	identifier, in both directions. A notice says when flows have to repeat.

*--loop-pause* _TIME_
	Wait _TIME_ between the last frame of a pass and the first frame of the next.
	It works with *--speed* and with *--rate max*, but with no other rate.

*--max-gap* _TIME_
	Wait at most _TIME_ between two packets, after *--speed* has been applied.
	It does not go with *--rate*. Default: no limit.

## Threads and tuning

*-q*, *--queues* _N_
	Send on _N_ queues, up to 256. Default: all queues of the interface, but no more
	than the number of CPUs that the client may use. On a NIC, and without *--cpus*,
	only the physical cores on the NIC's NUMA node count.

*--cpus* _LIST_
	Pin the threads to these CPUs, such as 2-5,8. The CPUs are assigned in turn.
	Default: one core for each thread, near the NIC. If this host both sends and receives,
	the sending and the receiving threads get separate cores.

*--batch* _N_
	Send at most _N_ frames in one burst, up to 1024. With *--rate*, a burst also holds
	no more than the frames that are due within 100 microseconds. Default: 128.

*--rss* _FILE_
	Spread the frames evenly over the receiver's queues, by using only flows
	that hash evenly. _FILE_ holds the receiver's output of *ethtool -x*
	_IFACE_. It is best to append the output of *ethtool -n* _IFACE_ *rx-flow-hash udp4*.
	With *--server* or *--rx-interface*, the client gets those settings by itself.

*--target-queue* _LIST_
	Send only to these queues of the receiver, such as 0,2-3. This needs *--server*,
	*--rx-interface* or *--rss*. Default: all queues in the receiver's RSS table.

*--rx-ring* _N_|_TIME_[@_RATE_]
	Set how many frames each receive ring of this host holds, in a test that receives.
	_N_ is a power of two from 64 to 1048576. A _TIME_ such as 50ms or 200ms@1Mpps
	chooses the smallest ring that lasts so long, as in *xdp-server*(1). A server has
	its own option. Default: 4096.

*--method* _NAME_
	Choose how frames are passed to the kernel: *af-xdp*, *af-packet*, *packet-ring*,
	*pcap*, *raw*, *udp*, *udp-connected*, *udp-gso* or *packet-gso*. The three UDP
	methods need no root, and send from the host's own address. The client refuses any
	option that the method cannot honour. Default: *af-xdp*.

	*packet-gso* is usually the fastest method where AF_XDP has only copy mode. It hands
	up to 64 UDP frames to the kernel in one call. The frames of one call share a flow,
	so each flow gets several frames in a row. The method needs Linux 6.2.

*--mode* auto|zero-copy|copy
	Choose the AF_XDP mode. *auto* tries zero-copy, and falls back to copy.
	*zero-copy* fails instead of falling back. Default: *auto*.

*--busy-poll*
	Run the driver on the cores of the sending threads, instead of in interrupts.

*--settle* _TIME_
	Wait until the link has been up for this long before sending. Default: 2 seconds
	if opening the interface may have reset the NIC.

## Checks and output

*--check*
	List what would limit the speed and how to fix it, and then exit. No test frame
	is sent. With *-i*, no _DEST_ is needed. With *--server* or *--rx-interface*, the list
	covers both ends.

*--max-loss* _PERCENT_
	Exit with status 3 if the path loses or damages more than this share of the frames
	in a direction. Frames that the receiving end itself dropped do not count. The check
	also fails if the limit is exceeded once the frames that the sender's link refused are
	added. This needs *--server*, *--rx-interface* or *--latency*.

*--max-latency* _TIME_
	Exit with status 3 if the 99th percentile of the latency in a direction is longer than
	this, such as *50us* or *2ms*. The option implies *--latency*, so it judges the round trip
	unless you give *--rx-interface*.

	Both checks judge the total of all streams, and fail if their figure is unknown. They
	do not go with *--search* or *--rfc2544*.

*--report* _FILE_
	Also write the results to _FILE_. A name that ends in .html gives one page with plots,
	.md gives Markdown, and .csv gives one line for each value. This needs *--server*,
	*--rx-interface*, *--latency* or *--search*.

*--json*
	Print JSON Lines instead of text. _output.md_ describes every key.

*-h*, *--help*
	Print a summary of the options, and exit.

*-V*, *--version*
	Print the version, and exit.

# ROUTING

The client looks up the route once. It uses the source address, the protocol and
the ports of its frames for that, so policy rules (*ip rule*) apply. A replay uses
the source address of *--src*, and ignores the protocols and ports in the file. To
use a VRF, name it with *-i*, or run the client under *ip vrf exec*. If a rule rejects
the flow, the error message says that a rule is the cause.

All frames of a run go to one next hop, which is that of the first source address
and the first ports. The client warns if the last address and ports have another
route. With a multipath route and an IPv4 source address that is not the host's
own, the kernel does not tell which path it would take. The client then uses any
one of the paths.

With *--vlan*, the client uses the route and the neighbour table of that VLAN's
device, if the host has such a device. Otherwise the client sends tagged ARP
requests or neighbour solicitations itself. A NIC that filters VLANs is put into
promiscuous mode meanwhile. If nothing answers within 0.6 seconds, the client also
asks without a tag, and says so if it uses that answer. This helps because
*xdp-server* receives tagged frames even on a host that has no VLAN device.

Some destinations need more options:

- A multicast _DEST_ needs a route or *-i*. The receiver must have joined the group,
  or else its NIC and the switches may drop the frames.
- A link-local IPv6 _DEST_ needs *-i* or a scope, as in fe80::2%eth1, if the host has
  several links.
- A broadcast _DEST_ needs *--dst-mac ff:ff:ff:ff:ff:ff*.

# SIGNALS

SIGINT (Ctrl-C), SIGTERM and SIGHUP end the run normally. The client waits for the
frames in its rings to leave, and prints the summary.

# EXIT STATUS

*0*
	The run ended normally.

*1*
	The run could not start, or it failed. That includes a test that the server refused or
	cut short. Lost frames alone do not give this status.

*2*
	The command line or the profile is invalid.

*3*
	The test ran, but *--max-loss* or *--max-latency* did not pass.

# EXAMPLES

Test both directions against a server, and fail if the path loses a frame:

```
xdp-client --server 198.19.0.2 --key-file site.key --bidir --rate 10k -t 2s --max-loss 0
```

Run a short RFC 2544 through a router between two ports, and write a report:

```
xdp-client -i t0 --gateway 198.19.0.1 --rx-interface t1 --rfc2544 -t 1s \\
    --report router.html 198.19.1.2
```

Send 1518-byte frames at 80% of the link's speed for one minute:

```
xdp-client --rate 80% --size 1518 --duration 1m 198.19.0.2
```

Measure the latency under a load of 1 Gbit/s, with an echo server at the far end:

```
xdp-client --latency --size imix --rate 1Gbit 198.19.0.2
```

Send TCP SYNs to two ports of 256 hosts behind the router 198.19.0.2:

```
xdp-client --proto tcp --dst 198.19.1.0/24 --port 80,443 198.19.0.2
```

Look at three VXLAN frames without sending them:

```
xdp-client --encap vxlan:100 --dscp ef --count 3 --write - | tshark -V -r -
```

Send a captured DNS query, with another transaction id each time:

```
xdp-client --template query.pcap --vary 42:2=0-65535 --dst 198.19.0.2
```

Replay a capture at twice its original speed:

```
xdp-client --replay trace.pcapng --speed 2 198.19.0.2
```

# SEE ALSO

*xdp-server*(1), *fastpkt-profile*(5), *libfastpkt*(7)

The guides _first-test.md_, _testing-devices.md_, _rfc2544.md_ and _streams.md_ and the reference
_output.md_ are installed in share/doc/libfastpkt. *libfastpkt*(7) lists the privileges that the client needs.
