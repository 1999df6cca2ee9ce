"""Hosts that ship numbered packets to a collector, and a reader with none of the library's code."""
import collections
import concurrent.futures
import ctypes
import os
import random
import re
import signal
import socket
import struct
import tempfile
from pathlib import Path

from lab import CAPTURE, COLLECT, Host, wait_until

PORT, DISCARD = 7461, 9
HEADERS = 42
NOISE = random.Random(0).randbytes(4096)
CLONE_NEWNET = 0x40000000
MAC, NOBODYS_MAC = "02:00:00:00:00:01", "02:00:00:00:00:ff"

Gap = collections.namedtuple("Gap", "run first count kind")
Batch = collections.namedtuple("Batch", "path offset run first count")


def payload(life, number):
    """Its length and its bytes follow from the numbers, so a reader can check all of it."""
    start = (life * 31 + number * 7) % 2048
    return struct.pack("<II", life, number) + NOISE[start:start + 10 + number * 389 % 1400]


def records_of(path):
    """The timestamp and the frame of each packet in a pcapng file, which must be whole."""
    data, at = path.read_bytes(), 0
    assert data[:4] == b"\n\r\r\n", path
    while at < len(data):
        kind, size = struct.unpack_from("<II", data, at)
        assert size >= 12 and data[at + size - 4:at + size] == data[at + 4:at + 8], f"{path}: torn"
        if kind == 6:
            high, low, kept, on_wire = struct.unpack_from("<IIII", data, at + 12)
            assert kept == on_wire
            yield high << 32 | low, data[at + 28:at + 28 + kept]
        at += size


def frames_of(path):
    return (frame for _, frame in records_of(path))


def gaps_in(shelf):
    log = shelf / "gaps.log"
    lines = [line.split("\t") for line in log.read_text().splitlines()] if log.exists() else []
    return [Gap(int(run, 16), int(first), int(count), kind) for _, run, first, count, kind in lines]


def made_in(host, make):
    """Sockets and threads stay in the namespace where they were made, here by a passing thread."""
    def enter_and_make():
        with open(f"/proc/{host.pid}/ns/net") as namespace:
            assert not ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET)
        return make()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return pool.submit(enter_and_make).result()


def socket_in(host, kind):
    return made_in(host, lambda: socket.socket(socket.AF_INET, kind))


class Life:
    """One run of a daemon. Its packets have the numbers that the daemon will give them."""

    def __init__(self, index, process):
        self.index, self.process = index, process
        self.sent = 0
        self.killed = False
        self.safe = 0  # a death can take no packet before this
        self.run = None
        self.stored = []  # [first, end] of each stretch


class Sender:
    """A host that captures on the link that it sends over."""

    def __init__(self, site, index, options, spool):
        self.site, self.id, self.options = site, f"host{index}", options
        self.spool = site.folder / f"spool{index}" if spool else None
        self.shelf = site.seen / self.id
        self.host = Host(site.folder)
        self.lives, self.latest = [], (0, -1)
        self.address, self.hub = f"198.19.{index}.1", f"198.19.{index}.2"
        self.ends = [(self.host, "s0", self.address, self.hub),
                     (site.host, f"c{index}", self.hub, self.address)]
        self.host.ip(f"link add s0 type veth peer c{index} netns {site.host.pid}")
        for host, name, own, _ in self.ends:
            host.run("sh", "-ec", f"echo 1 > /proc/sys/net/ipv6/conf/{name}/disable_ipv6;"
                     f"ip addr add {own}/24 dev {name}; ip link set {name} address {MAC} up")
        wait_until(lambda: all(host.link(name)["operstate"] == "UP"
                               for host, name, _, _ in self.ends), "the link")
        self.partition(False, False)
        self.socket = socket_in(self.host, socket.SOCK_DGRAM)

    def partition(self, outward=True, inward=True):
        """Frames still leave, but for a MAC that nobody has, so neither side is told."""
        for (host, name, _, other), cut in zip(self.ends, (outward, inward)):
            host.ip(f"neigh replace {other} lladdr {NOBODYS_MAC if cut else MAC} dev {name}")

    def destination(self, port):
        return ["--send", f"{self.hub}:{port}"]

    def shelves(self):
        return [self.shelf]

    def launch(self, *options, port=PORT, **streams):
        spool = ["--spool", self.spool] if self.spool else []
        return self.host.start(CAPTURE, "--json", *self.destination(port), "--id", self.id,
                               *self.site.security, *spool, *self.options, *options, **streams)

    def start(self, *options):
        process = self.launch("-i", "s0", *options, "udp").wait_for('"ready"')
        life = Life(len(self.lives), process)
        if self.spool:
            life.run, = struct.unpack_from("<Q", (self.spool / "run").read_bytes(), 16)
        self.lives.append(life)
        return process

    def fronts(self):
        """From each slot of the collectors' states: the latest run, and its next packet."""
        states = [shelf / ".state" for shelf in self.shelves()]
        slots = [state.read_bytes() for state in states if state.exists()]
        return [struct.unpack_from("<QQ", both, at + 96) for both in slots
                for at in (0, 4096) if at + 112 <= len(both)]

    def is_known(self):
        """Whether the run's id can be told: without a spool, only the collector's state has it."""
        life = self.lives[-1]
        if not life.run:
            runs = {run for run, _ in self.fronts()}
            life.run = max(runs - {each.run for each in self.lives}, default=0)
        return bool(life.run)

    def send(self, count):
        life = self.lives[-1]
        for _ in range(count):
            self.socket.sendto(payload(life.index, life.sent), (self.hub, DISCARD))
            life.sent += 1

    def kill(self):
        life = self.lives[-1]
        life.killed = True
        kill(life.process)
        safe = [batch.first + batch.count for batch in self.spooled() if batch.run == life.run]
        if not self.spool:  # or else earlier runs' packets are counted too
            safe = [line["totals"]["acknowledged"] for line in life.process.of_type("interval")]
        life.safe = max(safe, default=0)

    def spooled(self):
        """The whole batches in the spool that have packets."""
        batches = []
        for path in sorted(self.spool.glob("*.batches")) if self.spool else ():
            data = path.read_bytes()
            for at in (found.start() for found in re.finditer(b"FPKT", data[:-36])):
                size, run, first, count = struct.unpack_from("<I4xQQI", data, at + 8)
                if count and at + size <= len(data):
                    batches.append(Batch(path, at, run, first, count))
        return batches

    def stop(self, status=0):
        """Returns the summary, which must add up."""
        life = self.lives[-1]
        wait_until(lambda: self.captured() == life.sent, "the daemon to read its ring")
        return added_up(life.process.stop(status).summary)

    def captured(self):
        process = self.lives[-1].process
        asked = process.err.count("received by filter")
        process.popen.send_signal(signal.SIGUSR1)
        wait_until(lambda: process.err.count("received by filter") > asked, "the counts")
        return int(process.err.rpartition(" captured,")[0].split()[-2])

    def files(self):
        return sorted(self.shelf.glob("*.pcapng"))

    def gaps(self):
        return gaps_in(self.shelf)

    def consume(self, paths):
        """Reads these files, and deletes them. Each packet must come after all before it."""
        for path in paths:
            for frame in frames_of(path):
                index, number = place = struct.unpack_from("<II", frame, HEADERS)
                assert place > self.latest, f"{path}: {place} is repeated, or out of order"
                assert frame[HEADERS:] == payload(*place), f"{path}: {place} is damaged"
                self.latest, stored = place, self.lives[index].stored
                if stored and stored[-1][1] == number:
                    stored[-1][1] += 1
                else:
                    stored.append([number, number + 1])
            path.unlink()

    def audit(self):
        """Stretches and gaps must tile each run's numbers exactly. Returns the gaps."""
        self.consume(self.files())
        gaps = self.gaps()
        for life in self.lives:
            own = [gap for gap in gaps if gap.run == life.run]
            where = f"{self.id}, life {life.index}, {life.sent} sent: {life.stored}, {own}"
            death = own.pop() if own and own[-1].kind == "died" else None
            assert all(gap.kind == "dropped" and gap.count for gap in own), where
            reached = 0
            for first, end in sorted(life.stored + [[g.first, g.first + g.count] for g in own]):
                assert first == reached, where
                reached = end
            assert bool(death) == life.killed, where
            if death:
                assert life.safe <= death.first == reached <= life.sent - death.count, where
            else:
                assert reached == life.sent, where
        runs = {life.run for life in self.lives}
        assert all(gap[1:] == (0, 0, "died") for gap in gaps if gap.run not in runs), gaps
        return gaps


def kill(process):
    assert process.status is None, f"{process.command} ended by itself: {process.err}"
    process.stop(-signal.SIGKILL, signal.SIGKILL)


def added_up(summary):
    drops = summary["drops"]
    assert summary["captured"] + summary["recovered"] == (
        summary["acknowledged"] + summary["spooled"] + summary["excluded"] + drops["memory"]
        + drops["spool"] + drops["too_long"]), summary
    return summary


class Site:
    """A collector's host, with a tmpfs of this size for a disk if one is given, and its senders."""

    sender_class = Sender

    def __init__(self, disk=None, insecure=False):
        self._folder = tempfile.TemporaryDirectory(prefix="fastpkt-")
        self.folder = Path(self._folder.name)
        self.host, self.senders, self.collector = Host(self.folder), [], None
        self.directory = self.folder / "packets"
        self.directory.mkdir()
        self.seen = Path(f"/proc/{self.host.pid}/root{self.directory}") if disk else self.directory
        if disk:
            self.host.run("mount", "-t", "tmpfs", "-o", f"size={disk}", "tmpfs", self.directory)
        self.security = ["--insecure"] if insecure else ["--key-file", self.folder / "key"]
        self.host.run(COLLECT, "--new-key", self.folder / "key")

    def add_sender(self, *options, spool=True):
        self.senders.append(self.sender_class(self, len(self.senders), options, spool))
        return self.senders[-1]

    def launch(self, *options, under=()):
        self.collector = self.host.start(*under, COLLECT, "--json", "--listen", f":{PORT}", "--dir",
                                         self.directory, *self.security, *options)
        return self.collector

    def start(self, *options, under=()):
        return self.launch(*options, under=under).wait_for('"ready"')

    def shown(self, sender):
        """The collector's latest figures for it."""
        hosts = [host for line in self.collector.lines for host in line.get("hosts", ())
                 if host["id"] == sender.id]
        return hosts[-1] if hosts else collections.defaultdict(int)

    def fill_disk(self, leaving=0):
        with open(self.seen / ".ballast", "ab", buffering=0) as ballast:
            try:
                while ballast.write(bytes(1 << 20)):
                    pass
            except OSError:
                ballast.truncate(max(0, os.fstat(ballast.fileno()).st_size - leaving))

    def free_disk(self):
        (self.seen / ".ballast").unlink(missing_ok=True)

    def __enter__(self):
        return self

    def __exit__(self, *details):
        for sender in self.senders:
            sender.socket.close()
            sender.host.close()
        self.host.close()
        self._folder.cleanup()
