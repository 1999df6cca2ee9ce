"""fastpkt-collect -w: one stream of all hosts, its order, and readers that are slow or gone."""
import os
import pty
import re
import resource
import socket
import time

import pytest
from collector_lab import Site, numbered, output_of
from frames import ipv4, udp
from lab import CAPTURE, COLLECT, peak_kib, wait_until
from live_reader import Reader
from stream_peer import STORAGE, batch, long_record
from wire import inject

SECOND = 10**9
YEAR = 365 * 86400 * SECOND
SLL2 = 276
# With this delay no packet is late on a busy machine, and none is due before the collector ends.
PATIENT = "--live-delay", "10m"


class LiveSite(Site):
    def watch(self, *options, ends=None, **keywords):
        readable, writable = ends or os.pipe()
        self.reader = Reader(readable)
        self.collect("-w", "-", *options, stdout=writable, **keywords)
        os.close(writable)
        return self.reader.read_header()

    def end(self):
        """Reads the rest while the collector ends."""
        self.collector.popen.terminate()
        self.reader.read_to_end()
        self.collector.wait()
        path = self.folder / "live.pcapng"
        path.write_bytes(self.reader.bytes)
        return path

    def told(self, id):
        """What the summary says of a host: written, out of order and missed."""
        line = re.search(rf"live stream of {id}: written (\S+), out of order (\S+), missed (\S+)",
                         self.collector.err)
        return line and tuple(int(count.replace(",", "")) for count in line.groups())


@pytest.fixture
def site(pair):
    with LiveSite(pair) as made:
        yield made
    if hasattr(made, "reader"):
        made.reader.close()


def timed(times, first=0, size=60, **details):
    return [long_record(number.to_bytes(4, "big").ljust(size, b"\0"), time_ns, **details)
            for number, time_ns in enumerate(times, first)]


def fields(path, *names):
    out = output_of("tshark", "-n", "-r", path, "-T", "fields", *(f"-e{name}" for name in names))
    return [tuple(line.split("\t")) for line in out.splitlines()]


def count_by_tcpdump(path):
    return int(output_of("tcpdump", "--count", "-r", path).split()[0])


def test_hosts_are_merged_by_time_and_labelled_as_a_search_labels_them(site):
    reader, now = site.watch(*PATIENT), time.time_ns()
    site.peer("web").join().store(timed([now + 1, now + 7, now + 4], direction=1), name=b"eth0")
    site.peer("db").join().store(timed([now + 2, now + 5], length=99), name=b"bond0") \
        .store(timed([now, now + 6], 2), name=b"bond0")
    path = site.end()
    assert [(packet.host, packet.interface, packet.time_ns - now) for packet in reader.packets] == [
        ("db", "bond0", 0), ("web", "eth0", 1), ("db", "bond0", 2), ("web", "eth0", 4),
        ("db", "bond0", 5), ("db", "bond0", 6), ("web", "eth0", 7)]
    assert reader.statistics == {("web", "eth0"): (3, 0, 3), ("db", "bond0"): (4, 0, 4)}
    site.pair.b.run(CAPTURE, "-r", site.dir, "-w", site.folder / "found.pcapng")
    shown = "frame.time_epoch", "frame.interface_name", "frame.interface_description", \
        "frame.len", "frame.cap_len", "frame.packet_flags_direction"
    assert fields(path, *shown) == sorted(fields(site.folder / "found.pcapng", *shown))
    assert "written 7, out of order 0, missed 0" in site.collector.err


@pytest.mark.parametrize("command", [
    ("tcpdump", "-l", "-n", "-r", "-"), ("tshark", "-l", "-n", "-i", "-")], ids=lambda c: c[0])
def test_real_readers_show_each_packet_of_real_senders_while_all_run(site, command):
    readable, writable = os.pipe()
    reader = site.pair.b.start(*command, stdin=readable)
    site.collect("-w", "-", "--live-delay", "500ms", stdout=writable)
    os.close(readable)
    os.close(writable)
    reader.wait_for("reading from file" if command[0] == "tcpdump" else "Capture started")
    senders = [site.send("-i", "b0", "-s", snaplen, "udp", id=f"s{snaplen}", host=site.pair.b)
               for snaplen in (96, 0)]
    for sender in senders:
        sender.wait_for('"ready"')
    inject(site.pair, [ipv4(udp(b"x" * 200, 9))])
    wait_until(lambda: reader.out.count("UDP") == 2, "the packet from both senders")
    for sender in senders:
        sender.stop()
    site.collector.stop()
    reader.wait()


def test_packets_from_kafka_are_merged_too(site, kafka):
    kafka.connect(site.pair.b)
    topic, now = kafka.create_topic(partitions=2), time.time_ns()
    kafka.produce(topic, [
        {"key": id, "partition": partition,
         "value": batch(id, 1, 0, timed([now + partition, now + partition + 2]), name=b"eth0")}
        for partition, id in 2 * [(0, b"web"), (1, b"db")]])
    readable, writable = os.pipe()
    site.reader = Reader(readable)
    site.collector = site.pair.b.start(COLLECT, "--source", kafka.url(topic), "--group", topic,
                                       "--insecure", "--dir", site.dir, "-w", "-", *PATIENT,
                                       stdout=writable)
    os.close(writable)
    wait_until(lambda: kafka.committed(topic, topic) == [2, 2], "the commits")
    assert fields(site.end(), "frame.interface_description", "frame.interface_name") == \
        2 * [("fastpkt sender web", "eth0"), ("fastpkt sender db", "eth0")]


def test_a_packet_waits_for_the_delay_and_no_longer(site):
    reader = site.watch("--live-delay", "1500ms")
    site.peer().join().store(timed([time.time_ns()]))
    packet, = reader.read_packets(1).packets
    assert 1.5 * SECOND <= packet.read_ns - packet.time_ns < 10 * SECOND


@pytest.mark.parametrize("strict", [False, True])
def test_wrong_clocks_disturb_no_other_host(site, strict):
    reader, now = site.watch(*PATIENT, *["--live-strict"] * strict), time.time_ns()
    site.peer("right").join().store(timed([now + 2, now + 3]))
    wrong = {"past": [0, now - YEAR], "future": [now + 5 * YEAR, 2**63 - 1]}
    for id, times in wrong.items():
        site.peer(id).join().store(timed(times))
    site.peer("near").join().store(timed([now - 60 * SECOND, now + 60 * SECOND]))
    site.collector.wait_for("packets of past").wait_for("packets of future")
    reader.read_packets(0 if strict else 4)
    assert not reader.of("right")
    site.end()
    assert [packet.host for packet in reader.packets[-4:]] == ["near", "right", "right", "near"]
    for id, times in wrong.items():
        assert [packet.time_ns for packet in reader.of(id)] == ([] if strict else times)
        assert site.told(id) == ((0, 0, 2) if strict else (2, 2, 0))
        assert reader.statistics[id, None].dropped == 2 * strict
    assert not site.told("right") and not site.told("near")


def test_packets_of_one_host_do_not_overtake_each_other(site):
    reader, now = site.watch(*PATIENT), time.time_ns()
    site.peer().join().store(timed([now])).store(timed([now + YEAR], 1)).store(timed([now + 1], 2))
    site.end()
    assert reader.numbers("mock") == [0, 1, 2] and site.told("mock") == (3, 2, 0)


def test_packets_that_come_again_after_a_failed_commit_are_written_once(site):
    reader = site.watch()
    peer = site.peer().join()
    unlimited = resource.prlimit(site.collector.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(site.collector.pid, resource.RLIMIT_FSIZE, (9000, unlimited[1]))
    peer.send(batch(peer.id, peer.run, 0, numbered(0, 3, 9000)))
    assert peer.refusal() == STORAGE
    reader.read_packets(3)
    resource.prlimit(site.collector.pid, resource.RLIMIT_FSIZE, unlimited)
    again = site.peer()
    again.join().store(numbered(0, 5))
    again.packets += 10
    again.store(numbered(15, 2))
    path = site.end()
    assert reader.numbers("mock") == [0, 1, 2, 3, 4, 15, 16]
    assert [count for count, in fields(path, "frame.drop_count")] == [""] * 5 + ["10", ""]
    assert "(10 never received)" in site.collector.err


@pytest.mark.parametrize("choice, kept", [("ethernet", ["wire"]), ("linux_sll2", ["any"]),
                                          ("all", ["wire", "any"])])
def test_other_link_types_do_not_end_the_reader(site, choice, kept):
    reader, now = site.watch(*PATIENT, "--live-link-type", choice), time.time_ns()
    site.peer("wire").join().store(timed([now]))
    site.peer("any").join().store(timed([now + 1], link_type=SLL2))
    path = site.end()
    assert [(packet.host, packet.link_type) for packet in reader.packets] == \
        [(id, SLL2 if id == "any" else 1) for id in kept]
    count = len(fields(path, "frame.len")) if choice == "all" else count_by_tcpdump(path)
    assert count == len(kept)
    for id in {"wire", "any"} - set(kept):
        assert reader.statistics[id, None] == (1, 1, 0) and site.told(id) == (0, 0, 1)


def test_a_host_with_very_many_interfaces_loses_no_packet(site):
    reader = site.watch()
    site.peer().join().store([long_record(bytes(14), interface=number) for number in range(999)])
    assert count_by_tcpdump(site.end()) == 999 and len(reader.interfaces) == 1 + 128 + 1


def flood(site, id, megabytes):
    frames = [number.to_bytes(4, "big") + bytes(9996) for number in range(100 * megabytes)]
    assert site.ship(frames, id=id).wait().summary["acknowledged"] == len(frames)
    return len(frames)


def socket_ends():
    return tuple(end.detach() for end in socket.socketpair())


@pytest.mark.parametrize("make_ends", [os.pipe, socket_ends])
@pytest.mark.both_builds
def test_a_stopped_reader_holds_up_nothing_and_finds_a_whole_stream(site, make_ends):
    reader = site.watch("--live-memory", "2M", ends=make_ends())
    flood(site, "warm", 2)
    before = peak_kib(site.collector.pid)
    sent = flood(site, "noisy", 30)
    assert peak_kib(site.collector.pid) - before < 20_000 or "sanitized" in str(COLLECT)
    site.collector.wait_for("packets of noisy so far: its reader is too slow").stop()
    reader.read_to_end()
    for id, count in ("warm", 200), ("noisy", sent):
        written = len(reader.of(id))
        assert reader.statistics[id, None] == (count, count - written, written)
        assert site.told(id) == (written, written, count - written)
    assert reader.of("warm")


def test_a_slow_reader_is_told_where_it_missed_and_a_quiet_host_gets_through(site):
    reader = site.watch("--live-memory", "8M", "--live-delay", "1ms")
    sent = flood(site, "noisy", 10)
    site.peer("quiet").join().store(numbered(0, 5))
    reader.read_until(lambda: len(reader.of("quiet")) == 5)
    assert len(reader.of("noisy")) < 50
    reader.read_until(lambda: len(reader.of("noisy")) > 300)
    flood(site, "noisy", 1)
    site.end()
    position = 0
    for packet, number in zip(reader.of("noisy"), reader.numbers("noisy")):
        position += packet.dropped
        assert position % sent == number
        position += 1
    assert position > sent and site.told("noisy")[2] == sent + 100 - len(reader.of("noisy")) > 0


def test_too_little_memory_shortens_the_delay(site):
    reader = site.watch(*PATIENT, "--live-memory", "2M")
    peer, now = site.peer().join(), time.time_ns()
    for first in range(0, 120, 10):
        peer.store(timed(range(now + first, now + first + 10), first, size=10_000))
        reader.read_packets(first - 50)
    site.end()
    assert reader.numbers("mock") == list(range(120)) and not site.told("mock")


def test_storing_goes_on_when_the_reader_has_gone(site):
    site.watch().close()
    site.collector.wait_for("reader has gone")
    site.peer().join().store(numbered(0, 3))
    site.collector.stop()
    assert site.numbers("mock") == [0, 1, 2] and "(3 without a reader)" in site.collector.err


def test_readers_of_a_fifo_come_and_go(site):
    fifo = site.folder / "fifo"
    os.mkfifo(fifo)
    site.collect("--json", "-w", fifo)
    peer = site.peer().join()
    for turn in range(2):
        peer.store(numbered(peer.packets, 3))
        site.reader = Reader(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)).read_header()
        peer.store(numbered(peer.packets, 1))
        assert site.reader.read_packets(1).numbers("mock") == [4 * turn + 3]
        assert site.reader.packets[0].dropped == 3
        site.reader.close()
        wait_until(lambda: site.collector.err.count("reader has gone") > turn, "the notice")
    summary = site.collector.stop().summary
    assert summary["live"] == summary["hosts"][0]["live"] | {"has_reader": False}
    assert summary["hosts"][0]["live"] == {
        "written": 2, "out_of_order": 2, "waiting": 0, "missed": 6, "missed_by_cause": {
            "overflow": 0, "no_reader": 6, "link_type": 0, "order": 0, "upstream": 0}}


def test_a_file_that_cannot_grow_keeps_whole_packets_and_fails_the_run(site):
    path = site.folder / "live.pcapng"
    site.collect("--json", "-w", path, preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_FSIZE, (50_000, 50_000)))
    for id in "abc":
        site.peer(id).join().store(numbered(0, 30))
    live = site.collector.wait_for("Storing goes on").stop(1).summary["live"]
    assert 30 < count_by_tcpdump(path) == live["written"] == 90 - live["missed"] < 50
    assert all(site.numbers(id) == list(range(30)) for id in "abc")


@pytest.mark.parametrize("options, status, words", [
    ("-w - --json", 2, "both take standard output"), ("-w /dev/stdout --json", 2, "both take"),
    ("-w /dev/stderr", 2, "standard error"), ("--live-delay 1s", 2, "add -w"),
    ("-w - --live-delay 2h", 2, "1 hour"), ("-w - --live-memory 1k", 2, "2 MB"),
    ("-w missing/file", 1, "missing/file"), ("--group g", 2, "--source"),
    ("--source kafka://b/t", 2, "--group"), ("--source kafka://b/t --listen :1", 2, "either"),
    ("--source kafka://b/t --keys k", 2, "--kafka-config"), ("--max-age 0", 2, "--max-age"),
    ("--max-disk 1G --max-disk-per-host 2G", 2, "more than --max-disk")])
def test_refusals(pair, options, status, words):
    run = pair.b.run(COLLECT, "--insecure", "--dir", "d", *options.split(), status=status,
                     cwd=pair.folder)
    assert words in run.err


def test_a_terminal_and_a_closed_output_are_refused(site):
    screen, terminal = pty.openpty()
    command = site.command("-w", "-")
    assert "is a terminal" in site.pair.b.run(*command, stdout=terminal, status=2).err
    os.close(screen)
    os.close(terminal)
    closed = site.pair.b.run("sh", "-c", 'exec "$@" >&-', "sh", *command, status=1)
    assert "not open for writing" in closed.err
