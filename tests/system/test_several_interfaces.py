"""One capture on several interfaces: the order, the names, the counts, and links that fail."""
import fcntl
import itertools
import json
import signal
import socket
import struct
import time

import pytest
import stream_peer as spec
from collector_lab import PORT, Site, output_of
from frames import ipv4, packet_of, udp
from lab import CAPTURE, PATIENCE, wait_until
from test_capture import BACKENDS, tshark
from test_stream_codecs import receive_message
from test_tcpdump_options import IFF_NO_PI, IFF_TUN, TUNSETIFF

FILTER = "udp port 40000"


class Links:
    """Host b with the links b1 to b3 from host a, and a quiet tun0. b0 is left for a collector."""

    def __init__(self, pair):
        self.pair, self.path, self.sent = pair, pair.folder / "out.pcapng", []
        for host in pair.a, pair.b:
            host.configure("echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6")
        self.add(1, 2, 3)
        pair.b.configure("ip tuntap add tun0 mode tun; ip link set tun0 up")
        self.socket = spec.socket_in(pair.a, socket.AF_PACKET, socket.SOCK_RAW)

    def add(self, *numbers):
        for number in numbers:
            self.pair.a.configure(
                f"ip link add a{number} up type veth peer b{number} netns {self.pair.b.pid}")
            self.pair.b.configure(f"ip link set b{number} up")
        for number in numbers:
            self.wait_for_link(number)

    def wait_for_link(self, number):
        wait_until(lambda: self.pair.a.is_up(f"a{number}") and self.pair.b.is_up(f"b{number}"),
                   "the link")

    def start(self, names, *options, filter=FILTER):
        listed = [word for name in names.split() for word in ("-i", name)]
        return self.pair.b.start(CAPTURE, *listed, *options, filter).wait_for(
            f"listening on {names.split()[-1]}")

    def send(self, *numbers, size=4):
        for number in numbers:
            payload = struct.pack("!I", len(self.sent)).ljust(size, b"\0")
            self.socket.sendto(ipv4(udp(payload)), (f"a{number}", 0))
            self.sent.append((f"b{number}", payload.hex()))

    def stored(self, path=None):
        """Each packet's interface and UDP payload, without the time that tshark takes to start."""
        path = path or self.path
        names = [options_of(body[8:])[2].decode() for body in blocks(path, 1)]
        return [(names[body[0]], body[62:54 + int.from_bytes(body[58:60], "big")].hex())
                for body in blocks(path, 6)]


@pytest.fixture
def links(pair):
    made = Links(pair)
    with made.socket:
        yield made


def blocks(path, kind):
    data, at = path.read_bytes(), 0
    while at < len(data):
        found, size = struct.unpack_from("II", data, at)
        if found == kind:
            yield data[at + 8:at + size - 4]
        at += size


def options_of(body):
    options = {}
    while body:
        code, size = struct.unpack_from("HH", body)
        options[code], body = body[4:4 + size], body[4 + (size + 3) // 4 * 4:]
    return options


def described(path):
    """Each interface's name, link type, packets received, and packets dropped by the kernel."""
    counts = {body[0]: options_of(body[12:]) for body in blocks(path, 5)}
    return [(options_of(body[8:])[2].decode(), struct.unpack_from("H", body)[0],
             *(int.from_bytes(counts[number][code], "little") for code in (4, 7)))
            for number, body in enumerate(blocks(path, 1))]


@BACKENDS
def test_packets_are_merged_in_time_order(links, backend):
    capture = links.start("b3 b1 b2", "--backend", backend, "--json", "-w", links.path)
    # b1 fills and hands over whole blocks, while the few packets of b2 wait in an open one.
    for _ in range(3):
        links.send(2, *[1] * 400, 2, 1, 2, size=1400)
        time.sleep(0.03)
    summary = capture.stop().summary
    assert links.stored() == links.sent
    if backend == "packet":
        assert tshark(links.path, "frame.interface_name", "udp.payload") == links.sent
    assert described(links.path) == [("b3", 1, 0, 0), ("b1", 1, 1203, 0), ("b2", 1, 9, 0)]
    assert [(one["name"], one["captured"]) for one in summary["by_interface"]] == \
        [("b3", 0), ("b1", 1203), ("b2", 9)]


def test_a_quiet_interface_holds_nothing_up_and_lines_are_named(links):
    capture = links.start("b1 tun0 b2", "-l", "-t")
    links.send(2, 1)
    wait_until(lambda: capture.out.count("\n") == 2, "two lines")
    assert [line.split()[:3] for line in capture.stop().out.splitlines()] == \
        [["b2", "In", "IP"], ["b1", "In", "IP"]]


def test_each_rotated_file_describes_every_interface_with_its_link_type(links):
    capture = links.start("tun0 b1 b2", "-w", links.path, "-C", "100kB", "-c", 100)
    links.send(*[1, 2] * 60, size=1400)
    assert "b2: 50 captured" in capture.wait().err
    files = sorted(links.pair.folder.glob("out.pcapng*"))
    assert len(files) == 2 and links.stored(files[0]) + links.stored(files[1]) == links.sent[:100]
    for path in files:
        assert [one[:2] for one in described(path)] == [("tun0", 276), ("b1", 1), ("b2", 1)]


def test_drops_are_counted_on_the_interface_that_had_them(links):
    capture = links.start("b1 b2", "--json", "-B", 1024, "-w", links.path)
    capture.popen.send_signal(signal.SIGSTOP)
    wait_until(lambda: ") T " in open(f"/proc/{capture.pid}/stat").read(), "the stop")
    links.send(1, *[2] * 1500, 1, size=1400)
    capture.popen.send_signal(signal.SIGCONT)
    summary = capture.stop().summary
    stored = links.stored()
    dropped = len(links.sent) - len(stored)
    assert dropped > 0 and stored == links.sent[:len(stored) - 1] + links.sent[-1:]
    assert described(links.path) == [("b1", 1, 2, 0), ("b2", 1, 1500, dropped)]
    assert [one["drops"]["ring"] for one in summary["by_interface"]] == [0, dropped]


def test_the_capture_outlives_a_link_that_goes_down_and_one_that_is_removed(links):
    # Links are checked once a second, so the backends share that wait. XDP needs its own links.
    host, folder, firsts = links.pair.b, links.pair.folder, {"packet": 1, "pcap": 1, "xdp": 4}
    links.add(4, 5, 6)
    captures = {backend: links.start(f"b{first} b{first + 1} b{first + 2}", "--backend", backend,
                                     "-B", 4096, "--json", "--print", "-w", folder / backend)
                for backend, first in firsts.items()}

    def send(*numbers):
        links.send(*numbers, *(number + 3 for number in numbers))
        wait_until(lambda: all(len(capture.of_type("packet")) == len(links.sent) / 2
                               for capture in captures.values()), "the packets")

    send(1, 2, 3)
    host.configure("ip link set b2 down; ip link set b5 down; ip link del b3; ip link del b6")
    send(1)
    for backend, first in firsts.items():
        captures[backend].wait_for(f"the link of b{first + 1} is down")
        captures[backend].wait_for(f"b{first + 2} was removed")
    host.configure("ip link set b2 up; ip link set b5 up")
    links.wait_for_link(2)
    links.wait_for_link(5)
    send(2, 1)
    host.configure("; ".join(f"ip link del b{number}" for number in (1, 2, 4, 5)))
    for backend, capture in captures.items():
        assert "all interfaces were removed" in capture.wait(1).err
        assert links.stored(folder / backend) == [
            packet for packet in links.sent if (packet[0] > "b3") == (backend == "xdp")]
        assert [one[2] for one in described(folder / backend)] == [3, 2, 1]
        assert not capture.summary["drops_complete"]


def test_a_filter_in_user_space_that_refuses_a_busy_link_holds_nothing_up(links):
    capture = links.start("any b2", "-l", filter=f"{FILTER} and greater 200")
    links.send(2, size=300)

    def is_printed():
        links.send(*[1] * 20)
        return capture.out.count("\n") == 2
    wait_until(is_printed, "the packet, once from each interface")


def test_flows_count_the_packets_of_all_interfaces(links):
    capture = links.start("b1 b2", "--flows", "--json")
    links.send(1, 2, 2)
    assert [flow["packets"] for flow in capture.stop().of_type("flow")] == [3]


def test_a_collector_stores_the_names_also_from_the_spool(links):
    pair, codecs = links.pair, {"plain": [], "zstd": ["--compress"]}

    def run_senders(names, numbers, signals):
        senders = [links.start(names, "--json", "--send", f"{pair.B}:{PORT}", "--insecure", "--id",
                               id, "--spool", pair.folder / id, *options, filter=f"{FILTER} or tcp")
                   for id, options in codecs.items()]
        links.send(*numbers)
        for sender, number in itertools.product(senders, signals):
            sender.popen.send_signal(number)
        return [sender.wait().summary["acknowledged"] for sender in senders]

    with Site(pair) as site:
        # The second signal ends the wait for the absent collector.
        assert run_senders("b1 b2 b3", [3, 1, 3], [signal.SIGINT, signal.SIGTERM]) == [0, 0]
        site.collect()
        # The streams to the collector pass lo, and must not be captured there.
        assert run_senders("b2 b1 lo", [1, 2], [signal.SIGINT]) == [5, 5]
    for id in codecs:
        assert [packet for path in site.files(id) for packet in links.stored(path)] == links.sent
    lines = output_of(CAPTURE, "-t", "-r", site.dir).splitlines()
    assert sorted(line.split()[:3] for line in lines) == \
        sorted([f"{id}/{name}", "In", "IP"] for id in codecs for name, _ in links.sent)


def test_a_cooked_packet_is_printed_with_the_name_that_its_file_recorded(links):
    host = links.pair.b
    with spec.socket_in(host, make=lambda: open("/dev/net/tun", "wb", buffering=0)) as tun:
        fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", b"tun0", IFF_TUN | IFF_NO_PI))
        capture = links.start("b1 tun0", "-c", 1, "-w", links.path)
        tun.write(packet_of(ipv4(udp(b"u"))))
        capture.wait()
    # On host a, the index in the cooked header belongs to another interface or to none.
    line = links.pair.a.run(CAPTURE, "-t", "--show-interface", "-r", links.path).out
    assert line.split()[:3] == ["tun0", "In", "IP"]


def test_a_collector_that_does_not_announce_names_gets_none(links):
    pair = links.pair
    with spec.socket_in(pair.b) as listener:
        listener.bind((pair.B, PORT))
        listener.listen()
        sender = links.start("b1 b2", "--send", f"{pair.B}:{PORT}", "--insecure", "--id", "one")
        with listener.accept()[0] as connection, connection.makefile("rb") as stream:
            connection.settimeout(PATIENCE)
            connection.sendall(spec.control(spec.WELCOME))
            links.send(2)
            while (message := receive_message(stream))[13] != spec.BATCH or not message[32]:
                pass
            sender.wait_for("upgrade the collector").stop(-signal.SIGKILL, signal.SIGKILL)
    assert message == spec.message(spec.BATCH, message[16:])
    assert message[42:47] == b"oneb1" and len(message) == 47 + 25 + 60


def test_a_bad_table_of_names_is_refused(pair):
    def batch(table):
        return spec.batch(b"mock", 1, 0, [table, spec.long_record(bytes(60), interface=1)], 8,
                          count=1)

    with Site(pair) as site:
        site.collect()
        for table in b"\x41" + bytes(65 * 16), b"\x09", b"\1" + b"x" * 16:
            peer = site.peer().join()
            peer.send(batch(table))
            assert peer.refusal() == spec.BAD_MESSAGE
        site.peer().join().send(batch(b"\2" + bytes(16) + b"e\x1bh".ljust(16, b"\0")))
        wait_until(lambda: site.files() and site.files()[0].stat().st_size, "the file")
    line = output_of(CAPTURE, "--json", "-r", site.files()[0]).splitlines()[1]
    assert json.loads(line)["interface"] == "e?h"


def test_what_cannot_be_merged_is_refused(links):
    links.pair.b.configure("ip link property add dev b1 altname other")
    for arguments, part in [("-i b1 -i tun0 --format pcap -w /dev/null", "one link type"),
                            ("-i b1 -i b2 --threads 2", "one thread"),
                            ("-i b1 -i other", "listed twice"),
                            (" ".join(f"-i x{number}" for number in range(65)), "-i any")]:
        assert part in links.pair.b.run(CAPTURE, *arguments.split(), status=2).err
    assert "'nope'" in links.pair.b.run(CAPTURE, "-i", "b1", "-i", "nope", status=1).err
