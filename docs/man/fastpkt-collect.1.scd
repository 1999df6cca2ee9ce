fastpkt-collect(1)

# NAME

fastpkt-collect - store the packets that many hosts capture

# SYNOPSIS

*fastpkt-collect* *--new-key* _FILE_

*fastpkt-collect* *--dir* _DIR_ *--key-file* _FILE_ [_options_]

*fastpkt-collect* *--dir* _DIR_ *--keys* _DIR_ [_options_]

*fastpkt-collect* *--dir* _DIR_ *--source* _URL_ *--group* _NAME_ *--kafka-config* _FILE_ [_options_]

# DESCRIPTION

*fastpkt-collect* receives packets from *fastpkt-capture*(1) on other hosts, and stores them
in one place. It needs no privilege. For a first setup, create a key and start the collector:

```
fastpkt-collect --new-key site.key
fastpkt-collect --listen :7461 --key-file site.key --dir packets
```

Copy site.key to each host that will capture. Then start a sender there, with the name or the
address of the collector:

```
sudo fastpkt-capture -i eth0 --send collector:7461 --key-file site.key
```

The packets are stored as _DIR_/_ID_/_TIME_.pcapng. _ID_ is the sender's *--id*, which is its
host name by default. The collector acknowledges packets only once they are on the disk. It
stores each packet once and in order, even if the collector or a sender is killed. Packets that
a sender lost are recorded in _DIR_/_ID_/gaps.log.

On a terminal, the collector shows a table of the hosts. The column _lag_ is the age of the
oldest packet that is waiting at the sender. The column _clock_ is the sender's clock minus the
collector's clock. The column _packets_ counts every packet that was ever stored, including those
in files that a limit has deleted since. The column _disk_ is the size of the host's files, and
_history_ is the age of its oldest packet. A narrow terminal leaves those two columns out.

# OPTIONS

*libfastpkt*(7) explains how to write durations and sizes.

## Accepting senders

*--listen* _HOST:PORT_
	Listen on this address and port. _:PORT_ listens on every address. Port 0 chooses any free
	port. Default: 127.0.0.1:7461, which other hosts cannot reach. Write an IPv6 address in
	brackets, as _[ADDRESS]:PORT_.

*--new-key* _FILE_
	Create a key file with mode 0600, and exit.

*--key-file* _FILE_
	Use TLS 1.3, and accept the shared keys in _FILE_ for any id that has no file in *--keys*.
	You can repeat this option, and a file can hold up to 8 keys, one on each line. A collector
	that listens needs this option, *--keys* or *--insecure*.

	The collector reads the file again when it changes. To revoke a key, remove its line, or
	empty the file. If the file is deleted, damaged or unreadable, its earlier keys stay in
	force, and a notice says so.

*--keys* _DIR_
	Use TLS 1.3, and accept the keys in _DIR_/_ID_.key for the sender with that id alone. That id
	can then use no shared key. You can add, change and delete files while the collector runs.
	See *KEYS*.

*--insecure*
	Use plain TCP. Anyone on the path can read the packets, and anyone can send packets to the
	collector. The senders need *--insecure* too. With *--source*, this option allows a
	connection to the brokers without TLS.

## Reading from Kafka instead

*--source* kafka://_BROKER_[,_BROKER_]/_TOPIC_
	Store the packets that senders have written to this Kafka topic, and do not listen. This
	needs librdkafka at run time. It also needs *--group*, and *--kafka-config* or *--insecure*.
	It cannot be combined with *--listen*, *--key-file* or *--keys*.

*--group* _NAME_
	Join this consumer group. The collectors of one group share the senders, and take over from
	a collector that dies.

*--kafka-config* _FILE_
	Read librdkafka's properties from _FILE_, such as those for TLS and SASL.

## Storing packets

*--dir* _DIR_
	Store the packets in this directory. It is created if its parent exists. This option is
	required. A collector that listens needs a directory to itself. Collectors with *--source*
	can share one.

*-C*, *--file-size* _MB_
	Start a new file beyond this many million bytes. It cannot be more than either limit on
	size. Default: the smallest of 100, an eighth of either limit on size, and a quarter of a
	host's equal share of *--max-disk*.

*-G*, *--rotate-seconds* _TIME_
	Close each file this long after its first packet. A file is also closed when its sender
	disconnects. _TIME_ cannot be more than *--max-age*. Default: 1 hour, or an eighth of
	*--max-age* if that is shorter.

*--max-disk* _SIZE_
	Keep the files of all hosts within _SIZE_, such as 500G. The hosts that use most lose their
	oldest closed files. A host at or below its equal share of _SIZE_ loses nothing. Like the
	other limits, this one includes the files of earlier runs. Default: no limit.

	With *-z*, a file counts with the size that the program left it with, such as its compressed
	size. A file is not deleted before the program has finished with it. If the program is slow,
	the collector says so and stores above the limit. If 32 copies of the program are running as
	well, the collector begins no new file until one ends, and the senders keep their packets.

*--max-disk-per-host* _SIZE_
	Delete a host's oldest closed files to keep that host within _SIZE_. It cannot be more than
	*--max-disk*. Default: no limit.

*--max-age* _TIME_
	Delete each file this long after the collector last wrote to it, such as 7d. The packets'
	timestamps play no part. Start the collector only after the clock has been set. Default: no
	limit.

*-z*, *--postrotate-command* _PATH_
	Run this program on each file once the file is closed. The program is run without a shell.
	Its only argument is the file's name. To pass other arguments, write a wrapper script.
	At most 32 copies run at once, and later files wait for their turn. The collector waits for
	the program only when the collector ends. See *SIGNALS*.

## Watching all hosts live

*-w*, *--write* _FILE_
	Also write the packets of all hosts as one pcapng stream. See *THE LIVE STREAM*.

	If _FILE_ is *-*, the stream goes to standard output, which must not be a terminal. The
	summary then goes to standard error, no progress is shown, and *--json* is refused.

	If _FILE_ is a FIFO, the collector does not wait for a reader. Readers may come and go, one
	at a time, and each gets a stream with its own header. Any other _FILE_ is created or
	emptied, and grows without a limit.

*--live-delay* _TIME_
	Write each packet this long after its timestamp, so that the packets of different hosts can
	be sorted. A sender itself holds a packet for up to 300 ms. The limit is 1 hour. Default: 2
	seconds.

*--live-strict*
	Leave out the packets that would be out of time order. Use this option if the reader takes
	its own time from the timestamps, as an intrusion detector does.

*--live-link-type* ethernet|linux_sll|linux_sll2|all
	Write only the packets of this link type, because libpcap refuses a stream with several.
	Senders that capture with *-i any* need _linux_sll2_. Wireshark and tshark can read _all_.
	Default: ethernet.

*--live-memory* _SIZE_
	Keep at most _SIZE_ of packets that wait for their time or for the reader. It must be at
	least 2M. Default: 256M.

## Monitoring and output

*--metrics* _FILE_
	Write metrics in Prometheus's text format to _FILE_. The file is replaced every second,
	and once more when the collector ends. _output.md_ lists the metrics, and
	_examples/prometheus/alerts.yml_ has alert rules for them.

*--json*
	Print JSON Lines instead of text. _output.md_ describes every key.

*-h*, *--help*
	Print a summary of the options, and exit.

*-V*, *--version*
	Print the version, and exit.

# KEYS

A key file holds up to 8 keys, one on each line, and at most 4096 bytes. A *#* begins a comment.
Windows line ends, a byte order mark and UTF-16 are accepted. In the directory of *--keys*, the
collector ignores names that begin with a dot or do not end in .key, and follows symbolic links.

To add a sender
	Create _DIR_/_ID_.key with *--new-key*, and copy that file to the sender.

To revoke a sender
	Empty its file. The id then cannot connect with any key. Deleting the file also revokes its
	keys, but lets the id use the shared keys again.

To change a key
	Append the new key to the file, give the new key to the sender, and then remove the old
	line. The sender reconnects with the new key, and loses no packet.

A sender whose key is gone is cut off within a second. With thousands of files, a change behind a
symbolic link or on a network file system can take up to 6 seconds.

A file in _DIR_ counts as empty if it holds any other text, if it is a link that leads nowhere, or if
the collector's user may not read it. If the collector cannot read _DIR_ itself, as after _DIR_ was
removed, the keys that it read earlier stay valid. A notice reports each of these faults.

A sender's id is encrypted, so the collector finds the sender's key by trying its keys in turn.
Addresses from which an unknown key has come wait in a separate queue, and delay no other sender.
While many such senders keep trying, one of them whose key you have corrected may need several
attempts. So may a sender that shares its address with them, as behind NAT.

# THE LIVE STREAM

```
fastpkt-collect --key-file site.key --dir packets -w - | wireshark -k -i -
fastpkt-collect --key-file site.key --dir packets -w - --live-strict |
    suricata -r /dev/stdin -k none -l logs
```

The stream's header is written at once. Each interface of each host becomes a pcapng interface,
with the interface's name and the description "fastpkt sender _ID_". Interface 0 is named
fastpkt-live, and has no packets. Beyond 128 interfaces of one host, the others share one without
a name. A packet that reaches the collector twice is written once.

## Order

A packet is written when the collector's clock reaches the packet's timestamp plus *--live-delay*.
Timestamps are never changed, so keep the clocks of the senders and the collector synchronized.

A packet is _out of order_ if it arrives with a timestamp that is further than the delay from the
collector's clock, in either direction. That happens when a spool, a file or a Kafka backlog is
sent, and when a clock is wrong. Such a packet is written as soon as the earlier packets of its own
host have been written. Packets of that host that arrive together with it, or while it waits,
count as out of order too. Hosts with such packets take turns, so that none holds up the others.

While the packets that wait for their time fill a quarter of *--live-memory*, they are written
early, and more packets may be out of order. *--live-strict* turns that off.

## Missed packets

Storing never waits for the reader, and goes on when the reader has gone. When the collector ends,
the reader gets 2 seconds to take what is left. The stream misses packets for these causes:

_overflow_
	The reader was too slow, or *--live-memory* is too small. A host never takes more of that
	memory than remains free, so the busiest hosts miss packets first.

_no_reader_
	The stream had no reader.

_link_type_
	*--live-link-type* left them out.

_order_
	*--live-strict* left them out.

_upstream_
	They never reached this collector, although packets before and after them did. The sender
	dropped them, or they went to another collector. These are the only missed packets that
	this collector has not stored.

The next packet of the same interface carries the count in its epb_dropcount option, which tshark
shows as frame.drop_count. An interface statistics block gives the totals, each second while they
grow and at the end. Programs that read through libpcap, such as tcpdump and Suricata, show neither.
The counts are also in the summary, in *--json* and in *--metrics*. A notice
reports the causes _overflow_, _link_type_ and _order_ at most once a minute for each host.

# FILES

_DIR_/_ID_/_TIME_.pcapng
	The packets of one host. You may move, compress or delete closed files. The file that is
	being written is locked, so *flock -ns* _FILE COMMAND_ skips it. *--json* also reports its
	name. If another program deletes or changes the open file anyway, the collector prints a
	notice, saves what it can, and starts a new file.

	Move files away only while the collector runs, or after it has ended normally. If the
	collector was killed, the file that was open is no longer locked. If that file is missing
	at the restart, its packets are logged as _lost_. Putting the file back withdraws the gap.

_DIR_/_ID_/gaps.log
	One line for each gap in the host's packets.

_DIR_/_ID_/.state
	How much of the host's stream has been stored. If this file disagrees with the pcapng
	files, the collector keeps every whole packet. It records missing packets in gaps.log as
	_lost_.

_DIR_/.lock
	It keeps apart the collectors with *--source* that share _DIR_. Leave it in place.

# SERVICES

*fastpkt-collect.service* listens on port 7461, and uses the key in /etc/fastpkt-collect.key. To
make *fastpkt-capture@eth0.service* send to that collector, add these lines with
*systemctl edit*:

```
[Service]
LoadCredential=key:/etc/fastpkt-collect.key
RestrictAddressFamilies=AF_INET AF_INET6
ExecStart=
ExecStart=fastpkt-capture -i %I --send collector:7461 --id %H-%I \\
    --key-file %d/key --spool %S/fastpkt-capture/%I $FILTER
```

The service reads a copy of its key, which systemd makes at the start. So restart the service
after you change /etc/fastpkt-collect.key.

To give each sender its own key, and to change keys without a restart, the service must read the
key directory itself. Its user changes from start to start, so give the directory to a group:

```
groupadd --system fastpkt-keys
install -d -m 2750 -g fastpkt-keys /etc/fastpkt-keys
fastpkt-collect --new-key /etc/fastpkt-keys/web1.key
chmod 640 /etc/fastpkt-keys/web1.key
```

Then add these lines with *systemctl edit*. The service then has no shared key.

```
[Service]
SupplementaryGroups=fastpkt-keys
LoadCredential=
ExecStart=
ExecStart=fastpkt-collect --dir %S/fastpkt-collect --keys /etc/fastpkt-keys $OPTIONS
```

To make *fastpkt-collect.service* read from Kafka, put librdkafka's properties in
/etc/fastpkt-kafka.conf, and add these lines with *systemctl edit*. The service then needs no key.
Any certificate files that the properties name must be readable by the service's user.

```
[Service]
LoadCredential=
LoadCredential=kafka:/etc/fastpkt-kafka.conf
ExecStart=
ExecStart=fastpkt-collect --dir %S/fastpkt-collect --max-disk 100G \\
    --source kafka://broker:9093/packets --group archive \\
    --kafka-config %d/kafka
```

# SIGNALS

SIGINT (Ctrl-C), SIGTERM and SIGHUP end the collector normally. It then prints the table of the
hosts as its summary. SIGHUP does not reload anything. The collector notices changed keys by itself.

Before the summary, the collector waits until the program of *-z* has finished with every file.
It says so after 1 second. A second signal ends that wait with status 1, and leaves the program
running.

# EXIT STATUS

*0*
	The run ended normally.

*1*
	The run could not start, or it failed, as when Kafka refuses the login. A failed write to
	the file of *-w* also gives this status at the end. A reader that is slow or has gone does
	not.

*2*
	The command line is invalid.

# EXAMPLES

Close each file after 10 minutes, and keep at most 500 GB:

```
fastpkt-collect --key-file site.key --dir packets -G 10m --max-disk 500G
```

Keep a week of each host, and offer the live stream to one reader at a time:

```
mkfifo live
fastpkt-collect --keys keys --dir packets --max-age 7d -w live &
tcpdump -n -r live
```

# SEE ALSO

*fastpkt-capture*(1), *libfastpkt*(7)

The guide _collecting.md_ and the reference _output.md_ are installed in share/doc/libfastpkt.
