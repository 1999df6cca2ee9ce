"""Several collectors on host b, and senders of numbered packets on host a."""
import socket
import struct

from lab import BUILD, wait_until
from stream_lab import DISCARD, HEADERS, added_up, frames_of, gaps_in, payload, socket_in

FIRST_PORT = 7461


class Collector:
    """It can be started again with the same port and folder."""

    def __init__(self, fleet, index, options, build):
        self.host, self.options, self.build = fleet.pair.b, options, build
        self.port = FIRST_PORT + index
        self.address = f"{fleet.pair.B}:{self.port}"
        self.directory = self.seen = fleet.folder / f"packets{index}"
        self.process = None

    def start(self):
        self.process = self.host.start(self.build / "tools/fastpkt-collect", "--json", "--listen",
                                       self.address, "--dir", self.directory, *self.options)
        self.process.wait_for('"ready"')
        return self

    def give_small_disk(self):
        self.directory.mkdir()
        self.host.run("mount", "-t", "tmpfs", "-o", "size=4M", "tmpfs", self.directory)
        self.seen = type(self.directory)(f"/proc/{self.host.pid}/root{self.directory}")
        return self

    def files(self, id="one"):
        return sorted(self.seen.glob(f"{id}/*.pcapng"))

    def numbers(self, id="one"):
        """The life and the number of each stored packet, whose bytes must be those that it had."""
        found = []
        for frame in (frame for path in self.files(id) for frame in frames_of(path)):
            found.append(struct.unpack_from("<II", frame, HEADERS))
            assert frame[HEADERS:] == payload(*found[-1])
        return found

    def gaps(self, id="one"):
        """Each as its first number, its count and its cause."""
        return [(gap.first, gap.count, gap.kind) for gap in gaps_in(self.seen / id)]


class Sender:
    """It captures TCP too, on the link of its stream, so a stream that is not left out shows."""

    def __init__(self, fleet, collectors, options, id, life, build):
        self.fleet, self.life, self.sent = fleet, life, 0
        sends = [word for each in collectors for word in ("--send", each.address)]
        self.process = fleet.pair.a.start(build / "tools/fastpkt-capture", "--json", "-i", "a0",
                                          *sends, "--id", id, *options, "udp or tcp")

    def send(self, count):
        self.process.wait_for('"ready"')
        for number in range(self.sent, self.sent + count):
            self.fleet.socket.sendto(payload(self.life, number), (self.fleet.pair.B, DISCARD))
        self.sent += count
        return self

    def wait_for_interval(self, condition, what):
        def is_met():
            assert self.process.status is None, self.process.err
            return any(map(condition, self.process.of_type("interval")[seen:]))
        seen = len(self.process.of_type("interval"))
        wait_until(is_met, what)
        return self

    def deliver(self, count):
        """Sends packets, and waits until all that were sent are acknowledged."""
        return self.send(count).wait_for_interval(
            lambda line: line["totals"]["acknowledged"] >= self.sent, "the acknowledgements")

    def wait_until_at(self, collector, times=1):
        news = f"{collector.address} is taking packets"
        wait_until(lambda: self.process.err.count(news) >= times, news)
        return self

    def stop(self):
        return added_up(self.process.stop().summary)


class Fleet:
    def __init__(self, pair):
        self.pair, self.folder, self.collector_count = pair, pair.folder, 0
        self.socket = socket_in(pair.a, socket.SOCK_DGRAM)
        self.key = self.new_key("shared.key")

    def new_key(self, name):
        (self.folder / name).parent.mkdir(mode=0o700, exist_ok=True)
        self.pair.b.run(BUILD / "tools/fastpkt-collect", "--new-key", self.folder / name)
        return self.folder / name

    def collector(self, *options, build=BUILD):
        self.collector_count += 1
        return Collector(self, self.collector_count - 1, options or ("--key-file", self.key), build)

    def sender(self, collectors, *options, key=None, id="one", life=0, build=BUILD):
        security = [] if "--insecure" in options else ["--key-file", key or self.key]
        return Sender(self, collectors, [*security, *options], id, life, build)

    def ship_file(self, collectors, key, id, status=0, build=BUILD):
        """Sends an empty capture, which is enough to be let in or turned away."""
        empty = self.folder / "empty.pcap"
        empty.write_bytes(struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1))
        sends = [word for each in collectors for word in ("--send", each.address)]
        return self.pair.a.run(build / "tools/fastpkt-capture", "-r", empty, *sends, "--key-file",
                               key, "--id", id, status=status)

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.socket.close()


def numbered(first, end, life=0):
    return [(life, number) for number in range(first, end)]
