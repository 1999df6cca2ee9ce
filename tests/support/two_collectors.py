"""Senders with two collectors, over Kafka or with failover, and a reader of all their folders.

Like the reader in stream_lab.py, this one has none of the library's code.
"""
import bisect
import collections
import dataclasses
import decimal
import functools
import os
import shutil
import signal
import struct
import tempfile
from pathlib import Path

from lab import CAPTURE, COLLECT, Host
from stream_lab import HEADERS, PORT, Sender, Site, gaps_in, payload, records_of

KIND_BATCH = 1
# The third byte of a frame's source address is its sender's index.
SENDER_INDEX = 28


def merged(stretches):
    """The union of [first, end] stretches, as few as possible and in order."""
    union = []
    for first, end in sorted(stretches):
        if union and first <= union[-1][1]:
            union[-1][1] = max(union[-1][1], end)
        else:
            union.append([first, end])
    return union


def size(stretches):
    return sum(end - first for first, end in stretches)


def holes(stretches, end):
    edges = [0, *(edge for stretch in stretches for edge in stretch), end]
    return [[first, end] for first, end in zip(edges[::2], edges[1::2]) if first < end]


def covers(stretches, part):
    return any(first <= part[0] and part[1] <= end for first, end in merged(stretches))


class Tally:
    """One host's packets from one source. Each run's must come once, in order and undamaged."""

    def __init__(self):
        self.stretches = collections.defaultdict(list)  # for each life
        self.began = {}  # the timestamp of each stretch's first packet, by life and number

    def add(self, source, time, frame):
        life, number = place = struct.unpack_from("<II", frame, HEADERS)
        assert frame[HEADERS:] == payload(*place), f"{source}: {place} is damaged"
        own = self.stretches[life]
        assert not own or number >= own[-1][1], f"{source}: {place} is repeated, or out of order"
        if own and own[-1][1] == number:
            own[-1][1] += 1
        else:
            own.append([number, number + 1])
            self.began[place] = time


@dataclasses.dataclass
class Break:
    """What a host truly lacks between two stored stretches, which may be of different runs."""
    least: int = 0
    most: int = 0
    deaths: int = 0


class FleetSender(Sender):
    def __init__(self, site, index, options, spool):
        self.link = None
        super().__init__(site, index, options, spool)
        self.link = site.cluster and site.cluster.connect(self.host)
        self.was_spooled, self.recovered, self.acknowledged = [], 0, {}
        self.union, self.empty_runs = {}, 0

    def destination(self, port):
        if self.site.cluster:
            return ["--send", self.site.url]
        return [word for each in self.site.collectors
                for word in ("--send", f"{self.hub}:{each.port}")]

    def partition(self, outward=True, inward=True):
        (self.link or super()).partition(outward, inward)

    def shelves(self):
        return [folder.seen / self.id for folder in self.site.folders]

    def start(self, *options):
        self.recovered = sum(batch.count for batch in self.spooled())
        return super().start(*options)

    def kill(self):
        super().kill()
        self.was_spooled += self.spooled()
        life = self.lives[-1]
        totals = [line["totals"]["acknowledged"] for line in life.process.of_type("interval")]
        self.acknowledged[life] = max(totals, default=0) - self.recovered

    def has_stored_beyond(self, number):
        life = self.lives[-1]
        assert life.process.status is None, life.process.err
        return self.is_known() and any(run == life.run and reached > number
                                       for run, reached in self.fronts())

    def is_delivered(self):
        life = self.lives[-1]
        assert life.process.status is None, life.process.err
        return any(line["totals"]["acknowledged"] + line["totals"]["dropped"]
                   >= life.sent + self.recovered for line in life.process.of_type("interval"))

    def read(self, shelf):
        tally = Tally()
        for path in sorted(shelf.glob("*.pcapng")):
            for time, frame in records_of(path):
                tally.add(path, time, frame)
        return tally.stretches, gaps_in(shelf)

    def audit_folders(self):
        """Each folder must account for what it lacks, and together they may lack only true gaps."""
        folders = [self.read(shelf) for shelf in self.shelves()]
        for life in self.lives:
            views = [(stretches[life.index], [gap for gap in gaps if gap.run == life.run])
                     for stretches, gaps in folders]
            where = f"{self.id}, life {life.index}, {life.sent} sent: {views}"
            union = self.union[life] = merged(each for stored, _ in views for each in stored)
            for stored, gaps in views:
                audit_folder(life, stored, gaps, union, where)
            self.audit_union(life, union, [gap for _, gaps in views for gap in gaps], where)
        runs = {life.run for life in self.lives}
        gaps = [gap for _, gaps in folders for gap in gaps]
        # A daemon that was killed while it started has a run, but no packets.
        assert all(gap[1:3] == (0, 0) for gap in gaps if gap.run not in runs), gaps
        self.empty_runs = len({gap.run for gap in gaps} - runs)
        return gaps

    def audit_union(self, life, union, gaps, where):
        logged = [[gap.first, gap.first + gap.count] for gap in gaps]
        reached = union[-1][1] if union else 0
        assert all(covers(logged, hole)
                   for hole in holes(union, reached if life.killed else life.sent)), where
        assert all(covers(union, [batch.first, batch.first + batch.count])
                   for batch in self.was_spooled if batch.run == life.run), where
        if life.killed:
            assert size(union) >= self.acknowledged[life], where
        else:
            drops = life.process.summary["drops"]
            assert size(union) + drops["ring"] + drops["memory"] == life.sent, where
        if len(self.site.folders) == 1:
            assert [gap.kind for gap in gaps if gap.kind != "dropped"] == ["died"] * life.killed, \
                where

    def breaks(self):
        """Before, between and after the stretches of all its runs."""
        found = [Break()]
        for life in self.lives:
            reached = 0
            for first, reached_next in self.union[life]:
                found[-1].least += first - reached
                found[-1].most += first - reached
                found.append(Break())
                reached = reached_next
            found[-1].least += 0 if life.killed else life.sent - reached
            found[-1].most += life.sent - reached
            found[-1].deaths += life.killed
        return found

    def may_be_unseen_death(self, line, truth):
        """Without a spool's note, neither folder can know that the other lacks the run's end."""
        return (self.site.cluster and len(self.site.folders) > 1 and not self.spool and truth.deaths
                and line["cause"] == "elsewhere" and not line["packets_complete"])

    def audit_search(self, tally, lines):
        """The search must give the union, and report each break between the right packets."""
        for life in self.lives:
            assert tally.stretches[life.index] == self.union[life], f"{self.id}, life {life.index}"
        starts = [time for _, time in sorted(tally.began.items())]
        reported = collections.defaultdict(list)
        for line in lines:
            before = line["from"] and nanoseconds(line["from"])
            reported[bisect.bisect_right(starts, before) if before else 0].append(line)
        extra_deaths = 0
        for index, truth in enumerate(self.breaks()):
            own = reported[index]
            where = f"{self.id}: break {index} is {truth}, but the search says {own}"
            assert all(line["cause"] in ("dropped", "died") or self.may_be_unseen_death(line, truth)
                       for line in own), where
            unknown = sum(not line["packets_complete"] for line in own)
            assert truth.least <= sum(line["packets"] or 0 for line in own) <= truth.most, where
            assert unknown >= truth.deaths, where
            extra_deaths += unknown - truth.deaths
            assert extra_deaths <= self.empty_runs, where


def head_of(message):
    """Its kind and its run, and for a batch the first number and the count."""
    return struct.unpack_from("<B2xQQI", message.value, 13)


def nanoseconds(time):
    return int(decimal.Decimal(time) * 10**9)


def audit_folder(life, stored, gaps, union, where):
    """Up to the last packet that it knows of, a folder's stretches and gaps tile the run."""
    assert all(gap.kind in ("dropped", "elsewhere", "died") for gap in gaps), where
    counted = [[gap.first, gap.first + gap.count] for gap in gaps if gap.count]
    reached = 0
    for first, end in sorted(stored + counted):
        assert first == reached, where
        reached = end
    assert reached <= life.sent, where
    for gap in gaps:
        assert gap.count or gap.kind != "dropped" and gap.first == reached, where
        assert gap.kind != "died" or life.killed, where
        if gap.kind == "dropped":
            assert covers(holes(union, life.sent), [gap.first, gap.first + gap.count]), where


class Folder:
    """A tmpfs, which is made full by shrinking it, so that all files can stay for the search."""

    def __init__(self, site, name):
        self.host, self.path = site.host, site.folder / name
        self.seen = Path(f"/proc/{self.host.pid}/root{self.path}")
        self.path.mkdir()
        self.host.run("mount", "-t", "tmpfs", "tmpfs", self.path)

    def fill(self, leaving):
        # The kernel refuses a size that a collector has passed since df looked.
        self.host.run("sh", "-c", 'until mount -o remount,size=$(($(df -B1 --output=used "$0" |'
                      f'tail -n 1) + {leaving + 1})) "$0"; do :; done', self.path)

    def free(self):
        self.host.run("mount", "-o", "remount,size=50%", self.path)


class Collector:
    """With Kafka it has a network of its own, so that it can be cut off from the brokers."""

    def __init__(self, site, index, folder):
        self.site, self.folder, self.port, self.process = site, folder, PORT + index, None
        self.network = site.cluster and Host(site.folder)
        self.link = site.cluster and site.cluster.connect(self.network)

    def launch(self):
        site, under, source = self.site, [], ["--listen", f":{self.port}"]
        if site.cluster:
            under = ["nsenter", "--net", "-t", self.network.pid]
            source = ["--source", site.url, "--group", site.group, "--kafka-config", site.config]
        self.process = site.host.start(*under, COLLECT, "--json", *source, "--dir",
                                       self.folder.path, *site.security, "-C", 1)
        return self.process

    def serves(self, sender):
        reports = self.process.of_type("interval")[-1:]
        return any((host["id"], host["state"]) == (sender.id, "connected")
                   for report in reports for host in report["hosts"])


class Fleet(Site):
    """Two collectors: in one group of this Kafka cluster, or else for failover over TCP."""

    sender_class = FleetSender

    def __init__(self, cluster=None, shared_folder=False):
        super().__init__(insecure=bool(cluster))
        self.cluster = cluster
        if cluster:
            copies = min(len(cluster.brokers), 3)
            self.topic = cluster.create_topic(partitions=4, replication=copies,
                                              settings={"min.insync.replicas": min(copies, 2)})
            self.url, self.group = cluster.url(self.topic), f"readers-of-{self.topic}"
            self.config = cluster.client_config("plain", {"session.timeout.ms": 2000,
                                                          "heartbeat.interval.ms": 300})
        self.folders = [Folder(self, name) for name in ("a" if shared_folder else "ab")]
        self.collectors = [Collector(self, index, self.folders[index % len(self.folders)])
                           for index in range(2)]

    def check_collectors(self):
        for process in (collector.process for collector in self.collectors):
            assert process.status in (None, -signal.SIGKILL), process.err

    def is_drained(self):
        """Whether the collectors have committed all that Kafka holds."""
        self.check_collectors()
        return not self.cluster or [end for _, end in self.cluster.offsets(self.topic)] == [
            offset or 0 for offset in self.cluster.committed(self.group, self.topic)]

    def audit(self):
        """Returns each sender's gaps."""
        gaps = [sender.audit_folders() for sender in self.senders]
        if self.cluster:
            self.audit_topic()
        self.audit_search()
        return gaps

    @functools.cached_property
    def in_topic(self):
        """The stretches of each sender's runs, from the headers of the batches."""
        stretches = collections.defaultdict(list)
        for message in self.cluster.read(self.topic):
            kind, run, first, count = head_of(message)
            if kind == KIND_BATCH and count:
                stretches[message.key.decode(), run].append([first, first + count])
        return {key: merged(each) for key, each in stretches.items()}

    def audit_topic(self):
        """No gap excuses a packet that Kafka holds."""
        stored = {(sender.id, life.run): union for sender in self.senders
                  for life, union in sender.union.items() if union}
        assert stored == self.in_topic, f"stored {stored}, but the topic has {self.in_topic}"

    def audit_search(self):
        found = self.folder / "found.pcapng"
        inputs = [word for folder in self.folders for word in ("-r", folder.path)]
        search = self.host.start(CAPTURE, "--json", *inputs, "-w", found).wait(timeout=600)
        tallies = [Tally() for _ in self.senders]
        for time, frame in records_of(found):
            tallies[frame[SENDER_INDEX]].add("the search", time, frame)
        for sender, tally in zip(self.senders, tallies):
            sender.audit_search(tally, [line for line in search.of_type("gap")
                                        if line["host"] == sender.id])

    def keep_evidence(self, target):
        for folder in self.folders:
            shutil.copytree(folder.seen, target / folder.path.name)
        hosts = {"collectors": self.host, **{each.id: each.host for each in self.senders}}
        for name, host in hosts.items():
            (target / f"{name}.txt").write_text("".join(
                f"$ {' '.join(each.command)}\n{each.err}{each.out}" for each in host.processes
                if "--json" in each.command))
        if self.cluster:
            (target / "brokers.txt").write_text("".join(
                f"$ {each.command[-1]}\n{each.err}" for each in self.cluster.host.processes))
            with (target / "topic.txt").open("w") as listing:
                for message in self.cluster.read(self.topic):
                    print(*message[:3], message.timestamp, *head_of(message), file=listing)
        print(f"The folders and the programs' output are in {target}")

    def __exit__(self, failure, *details):
        try:
            if failure and "FASTPKT_EVIDENCE" in os.environ:
                self.keep_evidence(Path(tempfile.mkdtemp(dir=os.environ["FASTPKT_EVIDENCE"])))
        finally:
            self.close()

    def close(self):
        for collector in self.collectors:
            if collector.network:
                collector.network.close()
        super().__exit__()
