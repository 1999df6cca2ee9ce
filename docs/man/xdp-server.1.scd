xdp-server(1)

# NAME

xdp-server - serve tests, or count, verify, echo or forward frames through AF_XDP

# SYNOPSIS

*xdp-server* *-i* _INTERFACE_ *--listen* [_HOST_]:_PORT_ *--key-file* _FILE_ [_options_]

*xdp-server* *-i* _INTERFACE_ [_options_]

*xdp-server* *--new-key* _FILE_

# DESCRIPTION

*xdp-server* is the far end of a test with *xdp-client*(1). For a first test, make a key,
and start the server on the interface that faces the client. Then copy the key to the
other host, and run the client there:

```
receiver$ xdp-server --new-key site.key
receiver$ sudo xdp-server -i eth1 --listen :7462 --key-file site.key
sender$   sudo xdp-client --server 198.19.0.2 --key-file site.key
```

With *--listen*, the server runs the tests that clients ask for, one client at a time, until
it is stopped. It receives, echoes or sends as each test needs, and the client shows the
results. The server takes only the frames of the current test, and none between tests.

Without *--listen*, the server opens no TCP port, and does what its own options say. By
default it counts the UDP frames for port 40000, and shows their rate. Press Ctrl-C
to stop it. It then prints a summary of the frames that it received, and of the
frames that this host dropped. The rate in the summary is measured from the arrival
of the first frame to the arrival of the last frame. If the server is held up while its
last frames arrive, it may report the rate as unknown. _output.md_ gives the rule.

The server attaches an XDP program that takes the frames for the chosen UDP ports,
whatever their IP addresses are. All other traffic reaches the host as usual. The
program finds the UDP header behind up to two VLAN tags, IPv4 options and four IPv6
extension headers. IP fragments go to the host.

With *--action verify*, *echo* or *reflect*, and neither *--filter* nor *--xskmap*, the server also takes
every frame that has the stamp of a stream, whatever its protocol, ports and tunnel
are. So the TCP, ICMP, tunnelled and template streams of *xdp-client --verify* and
*--latency* need no option here. Nor do the streams of a profile. A single UDP stream
from the client's command line usually has a shorter stamp, and is taken by *--port* alone.
The other actions do not look for stamps, and take other traffic only with *--filter*.

The server never replaces an XDP program that is already attached. Its own program
is detached when the server ends, even if the server is killed. Each queue of the
interface gets one socket, and one thread that is pinned to a CPU.

# OPTIONS

*libfastpkt*(7) explains how to write counts, durations and MAC addresses.

## What to receive

*-i*, *--interface* _NAME_
	Receive on this interface. This option is required.

*-p*, *--port* _N_|_A-B_
	Take the frames for this UDP destination port, or range of ports. Default: 40000.

*--filter* _EXPRESSION_
	Take the frames that match this *pcap-filter*(7) expression, in place of *--port*.
	The filter runs in the XDP program. Matching frames no longer reach the host, so
	make sure that ARP and your own login do not match. *len > 0* takes every frame.

*--xskmap* _PATH_
	Get the frames from your own XDP program. The server attaches no program. It adds
	its sockets to the XSKMAP that is pinned at _PATH_, with the queue number as the
	key. Your program then chooses the frames.

## What to do with the frames

*--action* receive|count|verify|echo|forward|reflect
	Choose what happens to each frame. Default: *receive*.

	*receive* reads the frames through AF_XDP, and counts them.

	*count* counts and drops the frames in the XDP program, with no socket or thread.

	*verify* checks the frames of *xdp-client --verify*. It counts the frames that were
	lost, reordered, duplicated or corrupted, in total and for each stream.

	*echo* sends each UDP datagram back to its source. It swaps the MAC addresses, the
	IP addresses and the ports, and lowers the TTL or hop limit by one. It does not
	answer broadcast or multicast. It answers any other stamped frame likewise: a ping
	with a reply, and a tunnel by its outer header.

	*reflect* gives the same answers as *echo*, but inside the XDP program, with no socket
	or thread. That makes a round trip shorter. On a veth, the answers arrive only while the
	other end has a native XDP program, as *xdp-client --latency* has.
	If the kernel does not report on every answer, the summary says that *sent* is unknown.

	*forward* sends each frame on with new MAC addresses. It needs *--out* and *--dst-mac*.

	*echo* and *forward* send each frame from the buffer that it arrived in. They drop
	and count a frame if the output is too slow, or if the frame exceeds the output's
	MTU. They complete any checksum that the sender left to its NIC. They also keep
	VLAN tags. For that, the server turns the NIC's tag stripping off until it ends,
	and warns if it cannot keep the tags.

	On a generic XDP hook of a device that is not hardware, *echo* and *forward* warn at the
	start that GSO and GRO packets arrive unsplit. The notice gives the remedies.

*--expect* _N_
	With *verify*, give the number of frames that all senders together will send.
	Without this option, frames that are lost at the very end cannot be noticed. The
	summary then says that the tail was not checked.

*--profile* _FILE_
	With *verify*, read the streams' names and counts from the profile that the client
	sends. The run then fails if no frame comes of one of these streams. If a stream has
	a *count* and no *duration*, frames that are lost at its very end are noticed too. So
	let the client run until each such stream has reached its count. The files that the
	profile names are not needed on this host.

*--out* _NAME_
	With *forward*, send the frames on this interface. It may be the same as the input.
	Zero-copy works only if both drivers support it. If the output has fewer queues
	than the input, the server runs one thread for each queue of the output.

*--dst-mac* _MAC_
	With *forward*, send the frames to this MAC address. Their source MAC address
	becomes that of the output. To reach a host behind the forwarder, give *xdp-client* that
	host's IP address, and set the client's own *--dst-mac* to the MAC address of the
	forwarder's input interface.

## Serving xdp-client --server

With *--listen*, each client says what is coming. So *--listen* does not go with *--port*,
*--filter*, *--xskmap*, *--check*, or the options in *What to do with the frames* and *When to stop*.

*--listen* [_HOST_]:_PORT_
	Accept control connections on this address and TCP port. *:7462* listens on every address
	of this host, at the clients' default port. The address need not be on the interface of *-i*.

*--key-file* _FILE_
	Admit only clients that have the key in _FILE_, and use TLS. *--listen* needs either this
	option or *--insecure*.

*--insecure*
	Use plain TCP, and admit anyone who can reach the port. The clients need *--insecure* too.

*--new-key* _FILE_
	Create a key file with mode 0600, and exit. An existing file is never overwritten.

*--allow* _PREFIX_
	Also send and echo to these addresses. The option may be repeated. By default, the server
	sends and echoes only to the address that the control connection comes from. For *--reverse*,
	*--bidir* and *--latency*, a client needs this option if it connects over another link, or if
	its *--src* has other addresses.

*--max-rate* _RATE_
	Send and echo at most this fast, such as *1Mpps*, *1Gbit* or *50%*. The server refuses a test
	that asks for more. A test without a rate runs at this rate. The option does not limit
	what the server only receives. Default: the speed of the link.

*--max-duration* _TIME_
	Allow each test at most this long. The server refuses a longer duration, and cuts any
	other test short at the limit. Default: 10 minutes.

The server stops sending within a second of losing the control connection. It sends only IP
packets without an MPLS label, IP options or extension headers. It tells a second client who
holds it, and disconnects a client that starts no test for 30 seconds.

## When to stop

By default the server runs until a signal arrives.

*-n*, *--count* _N_
	Stop after _N_ frames. Frames that arrive while the server is stopping are reported
	separately as _surplus_. With *--action count*, they are part of the total.

*-t*, *--duration* _TIME_
	Stop this long after the start. 0 means no limit.

## Threads and tuning

*--cpus* _LIST_
	Pin the threads to these CPUs, such as 2-5,8. The CPUs are assigned in turn.
	Default: one core for each thread, near the NIC. In a test with *--bidir*, the sending and
	the receiving threads get separate cores.

*--rx-ring* _N_|_TIME_[@_RATE_]
	Set how many frames the receive ring of each queue holds. _N_ is a power of two from
	64 to 1048576, and may be written as 64Ki or 1Mi. Each frame takes 2 or 4 KiB of locked
	memory. Default: 4096.

	A _TIME_ such as 50ms chooses the smallest ring that lasts so long while the server is held
	up. _RATE_ is what arrives on one queue, as in 200ms@1Mpps. Default: the line rate for
	64-byte frames, or 2 Mpps on a virtual device or at an unknown speed. The server prints the
	size that it chose, and the memory that this takes.

*--mode* auto|zero-copy|copy
	Choose the AF_XDP mode. *auto* tries zero-copy, then copy with native XDP, and then
	copy with generic XDP. *zero-copy* fails instead of falling back. Default: *auto*.

*--busy-poll*
	Run the driver on the cores of the receiving threads, instead of in interrupts. If
	the driver has nothing to poll, the server says so and runs without busy polling.

*--settle* _TIME_
	Wait until the link has been up for this long before starting. Default: 2 seconds
	if opening the interface may have reset the NIC.

## Checks and output

*--check*
	List what would limit the speed and how to fix it, and then exit.

*--json*
	Print JSON Lines instead of text. _output.md_ describes every key.

*-h*, *--help*
	Print a summary of the options, and exit.

*-V*, *--version*
	Print the version, and exit.

# SERVICE

The systemd unit *xdp-server@*_INTERFACE_*.service* runs a listening server without root:

```
xdp-server --new-key /etc/xdp-server.key
systemctl enable --now xdp-server@eth1
```

The file /etc/xdp-server/_INTERFACE_.conf may set *OPTIONS*, whose default is *--listen :7462*.
Each interface needs its own TCP port.

# SIGNALS

SIGINT (Ctrl-C), SIGTERM and SIGHUP end the run normally. The server reads the frames
that are still in its rings, and prints the summary. With *--listen*, it abandons a test
that is running.

# EXIT STATUS

*0*
	The run ended normally.

*1*
	The run could not start, or it failed. A client's failed test does not end a listening server.

*2*
	The command line is invalid.

*3*
	With *--action verify*: a frame was lost, reordered, duplicated or corrupt, or no
	frame arrived, or no frame arrived of a stream in the *--profile*.

# EXAMPLES

Serve tests of up to a minute, and send at no more than 1 Gbit/s:

```
xdp-server -i eth1 --listen :7462 --key-file site.key --max-rate 1Gbit --max-duration 1m
```

Check that 100 million frames of *xdp-client --verify* arrive intact and in order:

```
xdp-server -i eth1 --action verify --expect 100M --json
```

Report the loss of each stream of *xdp-client --verify --profile qos.yaml* by its name:

```
xdp-server -i eth1 --action verify --profile qos.yaml
```

Answer *xdp-client --latency* and *xdp-client --search* without a control connection:

```
xdp-server -i eth1 --action echo
```

Forward the test frames from eth1 to a host on eth2:

```
xdp-server -i eth1 --action forward --out eth2 --dst-mac 02:00:00:00:00:02
```

# SEE ALSO

*xdp-client*(1), *fastpkt-profile*(5), *pcap-filter*(7), *libfastpkt*(7)

The guides _first-test.md_ and _testing-devices.md_ and the references _receiving.md_ and
_output.md_ are installed in share/doc/libfastpkt. *libfastpkt*(7) lists the privileges that the server needs.
