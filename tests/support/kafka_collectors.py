"""Collectors that read a topic, and the messages of senders that know only the format's page."""
import struct
import time
from pathlib import Path

import stream_peer as peer
from confluent_kafka import KafkaError, KafkaException
from lab import COLLECT, wait_until
from stream_lab import frames_of, gaps_in

UNKNOWN = 2**64 - 1
QUICK_GROUP = {"session.timeout.ms": 2000, "heartbeat.interval.ms": 100}


class Run:
    """One run of a sender. Each packet holds the run's id and its own number."""

    def __init__(self, id, run, partition=0):
        self.id, self.run, self.partition, self.next = id, run, partition, 0

    def message(self, value, previous_end):
        return dict(key=self.id.encode(), value=value, partition=self.partition,
                    headers={"fastpkt": struct.pack("<BQ", 1, previous_end)})

    def batch(self, count=10, flags=0, dropped=0, previous_end=None, claimed=None):
        first = self.next + dropped
        records = [peer.long_record(struct.pack("<QQ", self.run, number), time.time_ns())
                   for number in range(first, first + count)]
        value = peer.batch(self.id.encode(), self.run, first, records, flags, count=claimed)
        previous_end = self.next if previous_end is None else previous_end
        self.next = first + count
        return self.message(value, previous_end)

    def last(self, count=10):
        return self.batch(count, peer.LAST)

    def heartbeat(self, clock_offset=0, **fields):
        return self.message(peer.control(peer.HEARTBEAT, self.run, self.next,
                                         time.time_ns() + int(clock_offset * 1e9), **fields),
                            self.next)


def numbers(run, *limits):
    return [(run, number) for number in range(*limits)]


class Folder:
    def __init__(self, path):
        self.path = Path(path)

    def packets(self, id):
        return [struct.unpack("<QQ", frame) for path in sorted((self.path / id).glob("*.pcapng"))
                for frame in frames_of(path)]

    def lines(self, name):
        path = self.path / name
        return [line.split("\t")[1:] for line in path.read_text().splitlines()] \
            if path.exists() else []

    def gaps(self, id):
        return gaps_in(self.path / id)

    def jumps(self):
        return [(int(partition), int(first), int(count), cause)
                for _, partition, first, count, cause in self.lines(".kafka/jumps.log")]


class Topic:
    """A topic, and a group of collectors on one test host."""

    def __init__(self, kafka, host, partitions=1):
        self.kafka, self.host = kafka, host
        self.name = self.group = kafka.create_topic(partitions=partitions)
        self.link = kafka.connect(host)

    def folder(self, name="packets"):
        return Folder(self.host.folder / name)

    def produce(self, *messages):
        self.kafka.produce(self.name, messages)

    def start(self, folder, *options, group=None, settings=None):
        config = self.kafka.client_config("plain", QUICK_GROUP | (settings or {}))
        return self.host.start(COLLECT, "--json", "--source", self.kafka.url(self.name), "--group",
                               group or self.group, "--insecure", "--kafka-config", config,
                               "--dir", folder.path, *options)

    def committed(self, group=None):
        """Gives None while a new broker is still setting up its groups."""
        try:
            return self.kafka.committed(group or self.group, self.name)
        except KafkaException as failure:
            if failure.args[0].code() != KafkaError.NOT_COORDINATOR:
                raise

    def wait_until_read(self, group=None):
        ends = [end for _, end in self.kafka.offsets(self.name)]
        wait_until(lambda: self.committed(group) == ends, "the group to reach the topic's end")

    def collect(self, folder, group=None):
        """Runs a collector until it has read all."""
        collector = self.start(folder, group=group)
        collector.wait_for("the group gives")
        wait_until(lambda: figures(collector).get("lag") == 0, "the lag to reach 0")
        self.wait_until_read(group)
        return collector.stop()


def latest(collector):
    assert collector.status is None, collector.err
    return (collector.of_type("interval") or [{}])[-1]


def figures(collector):
    return latest(collector).get("kafka", {})


def shown(line, id):
    return next((host for host in line.get("hosts", ()) if host["id"] == id), {})
