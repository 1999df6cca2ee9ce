fastpkt-capture(1)

# NAME

fastpkt-capture - capture packets, and print, store or send them

# SYNOPSIS

*fastpkt-capture* [_options_] [_FILTER_...]

# DESCRIPTION

*fastpkt-capture* captures packets from an interface, or reads them from a file. To see
the DNS packets on eth0, with one line for each packet, run:

```
sudo fastpkt-capture -i eth0 udp port 53
```

Press Ctrl-C to stop. The tool then prints how many packets it captured, and how many
were dropped. Add *-w* _FILE_ to store the packets instead of printing them. Add *--send* to
stream them to *fastpkt-collect*(1) on another host.

_FILTER_ is a *pcap-filter*(7) expression. On every backend, it means what it means for a
file: a VLAN tag counts as part of the frame. The interface *any* and Linux cooked files
are the exception. There the filter looks behind the outer VLAN tag, and *vlan* tests
that tag. A live capture also takes *inbound* and *outbound*.

The options, the printed lines and the final counts are those of *tcpdump*(8) with *-n*.
*DIFFERENCES FROM TCPDUMP* lists the exceptions. Unlike tcpdump, *fastpkt-capture* reads the packets that are left in the
kernel's buffer before it ends. It also rotates files while the link is idle, and it
fails if a write fails.

# OPTIONS

*libfastpkt*(7) explains how to write counts, durations and sizes.

## What to capture

*-i*, *--interface* _NAME_
	Capture on this interface. _NAME_ can also be a number from *-D*, or *any* for all
	interfaces. Default: the first interface that is up.

	Repeat the option to capture on up to 64 interfaces. Their packets are merged in time
	order by one thread, and *-w* writes pcapng unless *--format* says otherwise. The capture
	goes on until the last of the interfaces is removed.

*-r*, *--read* _FILE_
	Read a pcap or pcapng file, which may be compressed with gzip, zstd or lz4. *-* reads
	standard input. _FILE_ can also be the directory of a ring or of a collector. Repeat the
	option to read several files or directories. Their packets are merged in time order.

	A packet that the directories of several collectors hold is read once, and a gap is
	reported only if none of the directories holds its packets. With *-V*, every copy is read.

*-V*, *--read-list* _FILE_
	Read the files that _FILE_ names, one on each line. They are read one after the other.
	*-* reads the list from standard input. *-V* without a _FILE_ prints the version.

*-F*, *--filter-file* _FILE_
	Read the filter from a file of up to 1 MiB. In the file, # starts a comment.

*-Q*, *--direction* inout|in|out
	Capture both directions, only incoming packets, or only outgoing packets.
	Default: *inout*.

*-c*, *--count* _N_
	Stop after _N_ packets. Default: no limit.

*--count*
	Without a number, print only how many packets matched. So *--count tcp* counts the TCP
	packets, and *--count 5 tcp* prints the first five of them.

*--duration* _TIME_
	Stop after this long. When a file is sent to a collector, the tool then waits at most
	5 seconds more for acknowledgements. Default: no limit.

*-s*, *--snapshot-length* _N_
	Keep only the first _N_ bytes of each live packet. 0 means the default.
	Default: 262144.

## Searching files and directories

_searching.md_ is the guide to these options.

*--from* _TIME_
	Leave out the packets before _TIME_. Give a local time such as 10:02 or '2027-01-01 10:02',
	an RFC 3339 time such as 2027-01-01T09:02:00Z, a time before now such as -10m, *now*, or @
	and the seconds since 1970. A time without a date is today's if it has passed and the files
	have packets from today. Otherwise it is the last such time before the newest packet.

	The chosen window, and any gap in it, are printed on standard error. If a file that might
	hold packets of the window cannot be read, the rest is still read, and the status is 1.

*--to* _TIME_
	Leave out the packets from _TIME_ on.

*--exhaustive*
	Read every file that no index describes yet, even one that seems to lie outside the
	time window.

*--no-index*
	Neither use nor write an index. An index is the file .fastpkt-index in a searched
	directory, or a file in $XDG_CACHE_HOME/fastpkt, by default ~/.cache/fastpkt. You may
	delete either at any time.

## How to capture

*--backend* packet|pcap|xdp
	Choose how packets are read from the kernel. *packet* uses an AF_PACKET ring, and
	*pcap* uses libpcap. Default: *packet*.

	*xdp* uses AF_XDP on every queue, and is meant for mirror ports. It sees only
	incoming packets. With *xdp*, matching packets no longer reach the host.

*--take-all*
	Allow the *xdp* backend to run without a filter on an interface that has an address.
	The host then receives nothing on that interface.

*--threads* _N_
	Read packets with _N_ threads, up to 64. The packets between two IP addresses stay in
	order, in both directions. All packets that are not IP stay in order too. With *xdp*,
	the packets of all queues are merged in their order of arrival. Default: 1.

	With the *packet* backend, the threads also decode, print and encode packets at the same
	time. They take turns with *--send*, *--reassemble*, *-#*, *-ttt* and *-ttttt*, and when
	*-G* and *-W* end the run.

*-B*, *--buffer-size* _KIB_
	Set the size of the kernel's buffer for each thread, in KiB, up to 2 GiB. In a
	buffer that is smaller than the default, packets may wait for up to 800 ms.
	Default: 32768.

*-p*, *--no-promiscuous-mode*
	Do not put the interface into promiscuous mode.

*--immediate-mode*
	Deliver each packet after at most 10 ms in the kernel. By default, a packet may wait
	for 100 ms.

*-y*, *--linktype* _TYPE_
	Capture with this link type, such as LINUX_SLL on *any*, or RAW on a tun device. *-L*
	lists the choices. Default: EN10MB on Ethernet and loopback, and otherwise LINUX_SLL2.
	The *pcap* backend has libpcap's defaults.

*-j*, *--time-stamp-type* _TYPE_
	Stamp the packets by this clock. *-J* lists the choices. *adapter* and *adapter_unsynced*
	need *--backend pcap* and a single interface. If the interface lacks the clock, a notice
	says so, and the host's clock is used. Default: *host*.

*-Z*, *--relinquish-privileges* _USER_
	Switch to _USER_ once the interface is open. *PRIVILEGES* describes the default.

## Writing files

*-w*, *--write* _FILE_
	Write the packets to _FILE_ instead of printing them. *-* writes to standard output. A
	name that ends in .zst, .lz4 or .gz is compressed with zstd, lz4 or gzip. A name that ends
	in the suffix of another compression or format, such as .xz, is refused. See also
	*THE OPEN FILE*.

*--print*
	Print the packets as well, with *-w*, *--send* or *--flows*.

*--progress*
	Show the rate and the drops on standard output while writing. Without this option, *--print*,
	*--count* or *--json*, a capture to a file prints nothing there. With *-v*, it prints
	"Got _N_" on standard error each second.

*--format* pcap|pcapng
	Choose the file format. Default: pcapng if the name ends in .pcapng, before any .zst,
	.lz4 or .gz, and pcap otherwise. When a pcapng file is rewritten as pcap, a notice lists
	what was left out, such as comments and decryption secrets.

*-U*, *--packet-buffered*
	Write each packet to the file as soon as it arrives. The reading threads then compress
	and write the packets themselves, through the page cache.

*--write-buffer* _SIZE_
	Set how much memory can hold the packets of a live capture that wait for the disk, from
	512 KiB to 16 GiB. When this memory and the kernel's buffer are both full, packets are
	dropped and counted. Default: 64 MiB, or *--max-disk* / 16 if that is smaller.

*--no-direct-io*
	Write a live capture through the page cache. Free memory then absorbs a burst that is
	faster than the disk. Writing takes more CPU time, and SIGKILL is more likely to leave an
	incomplete last record. By default, large writes use O_DIRECT where the file system has it.

*-C*, *--file-size* _MB_
	Start a new file beyond this many million bytes. You can also give a size with a unit,
	such as 1GiB. Each pcapng file repeats the interfaces, names and secrets of the
	capture. If these are large, a file may grow to twice their size. Default: no limit.

	The file's number goes before .zst or .lz4, as in f.pcapng1.zst. Otherwise it goes at the
	very end of the name, as in f.pcapng.gz1, and *gunzip*(1) refuses such a name. For gzip,
	use *-z gzip* and leave .gz out of the name.

*-G*, *--rotate-seconds* _TIME_
	Start a new file this often. The name of *-w* is then expanded by *strftime*(3), so put
	the time into it, such as %H%M.

*-W*, *--file-count* _N_
	With *-C*, reuse _N_ files in a ring, overwriting the oldest. With *-G* alone, stop
	after _N_ files. A ring also overwrites the files of an earlier run. With *-z*, that
	includes their compressed forms, such as f.pcapng0.gz. After a restart, a live capture's
	ring goes on after its newest file.

*--numbered*
	Put a number before the ending of each rotated file's name, so that the names keep their
	ending and sort in order. f.pcapng.zst becomes f-0000000000.pcapng.zst. With *-G*, the
	number has 6 digits and starts at 0 in each period. A restart continues the numbers.
	Default: tcpdump's names, such as f.pcapng1.

*--max-disk* _SIZE_
	Delete this capture's oldest files to stay within _SIZE_, such as 10G or 10GiB. This
	needs *-C* or *-G*. Without *-C*, a new file is also started when the open file reaches
	half of _SIZE_. Default: no limit.

	The limit covers earlier runs that had the same *-w*, the same interface, and *--max-disk*
	or *--max-age*. The hidden file .fastpkt-ring-_HASH_ in the output directory lists their
	files. No other file is counted, deleted or overwritten.

	With *-r*, that holds only together with *--numbered* or *--max-age*. Any other conversion
	starts at the first name, overwrites what is there, and limits only the files of this run.

	The output of *-z* counts only once that program has ended. Beyond _SIZE_, leave room for
	one more file for each such program that is running. That is one file if the program
	finishes before the next file closes.

*--max-age* _TIME_
	Delete each of this capture's files _TIME_ after it was closed, such as 12h or 7d, also
	while no packets arrive. This covers the same files as *--max-disk*, and needs *-C* or
	*-G*. The open file is closed once it has held a packet for _TIME_. Setting the clock
	changes no file's age. Default: no limit.

*-z*, *--postrotate-command* _PATH_
	Run this program on each file once the file is closed, including the last file. The
	program is run without a shell.
	Its only argument is the file's name. To pass other arguments, write a wrapper script.

## Sending to a collector

*--send* _HOST:PORT_
	Stream the packets to *fastpkt-collect*(1) instead of printing them. You can give *-w* as
	well. The stream itself is never captured, and neither are the streams of other senders
	on this host. Write an IPv6 address in brackets, as _[ADDRESS]:PORT_.

	With *-r*, the file is read only as fast as the collector acknowledges the packets. The
	run ends when all packets are acknowledged.

	If the *xdp* backend captures on the link that carries the stream, give _HOST_ as an IP
	address. Also give a filter that leaves ARP and neighbour discovery to the host.

	If the collector refuses a sender that it has accepted before, the sender keeps
	capturing, prints the reason and tries again. Being accepted in an earlier run with the
	same *--spool* counts too.

	Give *--send* up to 16 times to fail over. The sender uses the first collector that takes
	packets. It moves to the next one if a collector refuses it or cannot be reached, or if
	the collector is silent or acknowledges nothing for 5 s. The sender goes back to an
	earlier collector once that one has answered probes for 3 s. That time doubles, up to 5
	minutes, whenever the collector fails again within a minute. A refusal ends the sender
	only if every collector refuses its first contact. To read each packet once, give all the
	collectors' directories to *-r*.

*--send* kafka://_BROKER_[,_BROKER_]/_TOPIC_
	Send the packets to a Kafka topic. The default port is 9092, and an IPv6 address with a
	port needs brackets. The topic must exist, must not be compacted, and must allow messages
	of 300000 bytes. A packet counts as acknowledged once all in-sync replicas have it.
	Without TLS from *--kafka-config*, this needs *--insecure*. Kafka takes no *--key-file*
	and no second *--send*. It needs librdkafka 2.0 or later, which is loaded only then. One
	eighth of *--memory*, but at least 300 kB and at most 4 MiB, is kept for librdkafka. With
	*--backend xdp*, ARP, neighbor discovery and the host's own DNS answers are left to the
	host.

*--kafka-config* _FILE_
	librdkafka's properties for TLS and SASL, one _NAME_=_VALUE_ on each line. The file, and
	the certificates and keys that it names, are read once, before privileges are dropped. A
	relative name is looked for beside _FILE_ first. Properties on which the delivery depends,
	such as acks, are refused.

*--key-file* _FILE_
	Encrypt the stream with TLS. _FILE_ holds a key that the collector accepts: a shared key,
	or the key for this sender's id. If it holds several keys, they are tried from the last to
	the first. Sending to a collector needs either this option or *--insecure*.

	The file is read again for each connection, so you can change the key while the sender
	runs. If the user of *-Z* may not open the file, write the new key into the existing file,
	as *cp* does. The sender keeps that file open.

*--insecure*
	Send over plain TCP, without a key.

*--id* _NAME_
	Set the name of this host's directory at the collector. An id has up to 63 letters,
	digits, dots, dashes and underscores, and starts with a letter or a digit.
	Default: the host name.

*--compress*
	Compress each batch of packets with zstd. A collector of the first release cannot read
	zstd. It gets zlib instead, and a notice says so.

*--codec* *zlib*|*zstd*|*lz4*
	Compress each batch with this codec. You need not give *--compress* as well. lz4 takes
	the least CPU time, and zstd usually gives the smallest stream. A collector that cannot
	read the codec gets zlib.

*--memory* _SIZE_
	Set how much memory can hold packets that wait for the collector. Default: 64 MiB.

*--spool* _DIR_
	Move packets to _DIR_ once they have waited 2 seconds for the collector, or as soon as
	half of *--memory* is used. The next run sends whatever is
	left there. Without *-Z*, the process switches to the user who owns _DIR_.
	Default: no spool.

*--spool-size* _SIZE_
	Limit the size of the spool. Default: 1 GiB.

## Printing

The text is that of tcpdump 4.99 with *-n*.

*-v*, *--verbose*
	Print more of each packet. *-vv* and *-vvv* print yet more.

*-q*, *--quick*
	Print less of each packet.

*-e*, *--link-header*
	Print the link-layer header, with MAC addresses and VLAN tags.

*-A*, *--ascii*
	Print each packet's bytes as text. Tabs and newlines are the only control characters
	that are kept.

*-x*, *--hex*
	Print each packet's bytes in hex. *-xx* includes the link-layer header.

*-X*, *--hex-ascii*
	Print each packet's bytes in hex and as text. *-XX* includes the link-layer header.

*-t*, *--time-style*
	Print no time. *-tt* prints the seconds since 1970, *-ttt* the time since the previous
	packet, *-tttt* the date and time, and *-ttttt* the time since the first packet.

*-#*, *--number*
	Number the packets.

*--show-interface*
	Print the host and the interface that saw each packet, and its direction. This is the
	default with several interfaces or files.

*-S*, *--absolute-tcp-sequence-numbers*
	Print TCP's sequence numbers as they are, not counted from the start of the connection.

*-K*, *--dont-verify-checksums*
	With *-v*, do not verify the checksums of IPv4, TCP and UDP.

*--check-sums*
	Verify the checksums of the printed packets.

*--reassemble*
	Reassemble IPv4 and IPv6 fragments before printing.

*--time-stamp-precision* micro|nano
	Set the precision of timestamps, both in text and in a pcap file. A pcapng file always
	has nanoseconds. Default: *micro* in text, and *nano* in files.

*--micro*, *--nano*
	The same as *--time-stamp-precision* with that value. The last of these options counts.

*-l*, *--line-buffered*
	Print each line at once. By default, lines are flushed every 100 ms.

*-n*, *--numeric*
	This option has no effect, because names are never looked up for printing.

*--json*
	Print JSON Lines instead of text. _output.md_ describes every key.

## Conversations and top talkers

*--flows*
	Count the packets by conversation and by IP address, and print the heaviest of each at the end.
	A terminal also shows them during a live capture. Packets are not printed unless *--print* is given.

*--top* _N_|*all*
	Show the _N_ heaviest conversations and talkers. Default: 20, or all with *--json*.

*--flow-order* *bytes*|*packets*
	The figure by which *--flows* sorts. Default: bytes.

*--flow-inner*
	Count a packet in a tunnel by its innermost headers. The filter still tests the outermost ones.

*--flow-memory* _SIZE_
	The memory for the counters of *--flows*, from 1MiB to 64GiB. Default: 64MiB, which
	holds 314,572 conversations.
	Beyond that, the lightest are forgotten. The totals stay exact, and a figure that is only
	a lower bound is marked with >=.

## Information

Each of these options prints its answer, and exits without capturing.

*-D*, *--list-interfaces*
	List the interfaces with their numbers for *-i*.

*-L*, *--list-data-link-types*
	List the link types of the interface for *-y*, on standard error.

*-J*, *--list-time-stamp-types*
	List the clocks of the interface for *-j*, on standard error.

*-d*, *--dump-filter*
	Print the compiled filter as BPF assembly. *-dd* prints it as C, and *-ddd* as numbers.
	The link type comes from *-r*, *-y* or *-i*. Default: Ethernet.

*-h*, *--help*
	Print a summary of the options, and exit.

*--version*
	Print the version, and exit. So does *-V* without a file.

# DIFFERENCES FROM TCPDUMP

- Addresses and ports are always printed as numbers. _printing.md_ lists the protocols.
- A pcap file has timestamps in nanoseconds, unless you give *--micro*.
- *-D* numbers the interfaces in the kernel's order, and lists only network interfaces.
- *-V* announces all its files in one line on standard error.
- *-d* prints another program for a Linux cooked link, for a very long filter, and for
  *inbound* and *outbound*.
- These options are refused with a message: *-b*, *-E*, *-f*, *-H*, *-I*, *-m*, *-M*, *-N*,
  *-O*, *-T* and *-u*.

# PRIVILEGES

When root runs *fastpkt-capture* without *-Z*, the process switches to another user once the
interface is open:

- If it writes files, it becomes the owner of their directory, even if the owner is root.
- If everyone may write to that directory, it becomes the user who called sudo.
- If it writes no file, it becomes *nobody*.

If that user may not open the first file, the file is opened with root's rights. It is never
opened that way through another user's symbolic link. Rotation and the spool need a directory
that the user may write to.

The process keeps no capability, with one exception. Without *-Z*, it keeps
CAP_DAC_READ_SEARCH if the owner of a directory could not otherwise reach that directory.
*-Z root* keeps all privileges.

# THE OPEN FILE

The file that is being written is locked with *flock*(2). So the command
*flock -ns* _FILE_ *gzip* _FILE_ compresses a closed file, and skips the open one. *--json*
also reports the path of the open file.

If another program deletes, replaces or truncates the open file, its packets no longer count
as written. A live or rotating capture prints a notice, and continues in a new file. Any other
run fails, and so does a run that cannot create a new file.

# SIGNALS

*SIGINT*, *SIGTERM*, *SIGHUP*
	End the capture normally. A reader that closes the output pipe has the same effect. A
	second signal also ends the wait for the last programs of *-z*.

*SIGUSR1*
	Print the counts so far.

*SIGUSR2*
	Flush the open file.

After a signal, or at the end of *--duration*, the tool does not wait forever for a reader of
its output. If the reader takes nothing for 2 seconds, the tool exits with status 1.

# EXIT STATUS

*0*
	The run ended normally.

*1*
	The run could not start, or it failed.

*2*
	The command line is invalid.

# EXAMPLES

Print the TCP packets of a file as JSON:

```
fastpkt-capture -r trace.pcap --json tcp
```

Record all interfaces into one compressed file for each hour, and keep at most 10 GB:

```
fastpkt-capture -i any -w 'all-%H%M.pcapng.gz' -G 1h --max-disk 10G
```

Record two interfaces into one file:

```
fastpkt-capture -i eth0 -i eth1 -w both.pcapng
```

Record eth0 permanently, as a systemd service:

```
systemctl enable --now fastpkt-capture@eth0
```

# SEE ALSO

*fastpkt-collect*(1), *pcap-filter*(7), *tcpdump*(8), *libfastpkt*(7)

The guides _capture.md_, _printing.md_, _searching.md_, _flows.md_ and _collecting.md_
and the reference _output.md_ are installed in
share/doc/libfastpkt.
