"""fastpkt-capture --send kafka://, judged by what a real broker's topic holds.

FASTPKT_TRIALS=1 adds a long outage, and three brokers whose leaders change.
"""
import os
import random
import struct
import time

import pytest
from kafka_lab import Cluster
from kafka_sender_lab import (BATCH, HEARTBEAT, LAST, UNKNOWN, KafkaSender, packets_in, send_file,
                              sent_to)
from lab import wait_until
from stream_lab import added_up
from wire import write_pcap


@pytest.fixture
def sender(kafka, host):
    return KafkaSender(kafka, host)


@pytest.fixture
def capture(tmp_path):
    write_pcap(tmp_path / "in.pcap", [bytes([number % 251]) * 1000 for number in range(700)])
    return tmp_path / "in.pcap"


def test_the_example_consumer_reads_every_codec_and_passes_over_repeats(kafka, tmp_path):
    chance, topic, path = random.Random(1), kafka.create_topic(partitions=5), tmp_path / "in.pcap"
    wanted, time_us = [], 1700000000 * 10**6
    for number in range(1200):
        time_us += chance.choice([1, -3, 50000, -70000, 400 * 10**6])
        data = bytes([number % 251]) * chance.choice([60, 60, 200, 1514] + [20000] * (number < 50))
        wanted.append((number, time_us * 1000, len(data) + chance.choice([0, 0, 7]), data))
    write_pcap(path, [])
    with open(path, "ab") as file:
        for _, time_ns, length, data in wanted:
            seconds, microseconds = divmod(time_ns // 1000, 10**6)
            file.write(struct.pack("IIII", seconds, microseconds, len(data), length) + data)
    codecs = {"none": [], "zstd": ["--compress"], "lz4": ["--codec=lz4"], "zlib": ["--codec=zlib"]}
    senders = {name: send_file(kafka, path, kafka.url(topic), "--insecure", "--id", name, *options)
               for name, options in codecs.items()}
    sizes = {name: added_up(each.wait().summary)["stream_bytes"] for name, each in senders.items()}
    assert all(each.summary["acknowledged"] == len(wanted) for each in senders.values())
    assert all(sizes[name] < sizes["none"] / 4 for name in ("zstd", "lz4", "zlib"))
    assert "it has one replica" in senders["none"].err

    messages = kafka.messages(topic)
    kafka.produce(topic, [{"key": each.key, "value": each.value, "partition": each.partition}
                          for each in messages] + [{"value": b"foreign"}])
    packets = packets_in(kafka, topic)
    for name in codecs:
        assert [packet[2:] for packet in packets if packet.sender == name] == wanted


def test_a_senders_partition_is_the_one_that_java_would_choose(kafka, capture):
    # These are the hashes in Kafka's own test of murmur2.
    hashes = {"21": -973932308, "foobar": -790332482, "abc": 479470107}
    topic = kafka.create_topic(partitions=7)
    for each in [send_file(kafka, capture, kafka.url(topic), "--insecure", "--id", name)
                 for name in hashes]:
        each.wait()
    out = kafka.host.run("kcat", "-Cqe", "-b", kafka.servers(), "-t", topic, "-f", r"%k %p\n").out
    assert set(out.splitlines()) == {f"{name} {(value & 0x7fffffff) % 7}"
                                     for name, value in hashes.items()}


def test_a_failed_batch_is_never_overtaken_and_the_partition_stays(kafka, sender):
    process = sender.start("--insecure")
    sender.send(10)
    sender.wait_until("acknowledged")
    kafka.add_partitions(sender.topic, 7)
    kafka.configure_topic(sender.topic, {"max.message.bytes": 10000})

    def is_refused():
        sender.send(100)
        time.sleep(0.35)
        sender.send(1)
        return "max.message.bytes to 300000" in process.err
    wait_until(is_refused, "the new limit to apply")
    kafka.configure_topic(sender.topic, {})
    process.wait_for("is taking packets")
    sender.wait_until("acknowledged")
    assert sender.stop()["acknowledged"] == sender.sent
    assert sender.stored() == [(0, number) for number in range(sender.sent)]
    assert {message.partition for message in kafka.messages(sender.topic)} == {0}


def test_an_outage_goes_to_the_spool_and_the_next_run_sends_it(kafka, sender):
    options = "--insecure", "--spool", sender.host.folder / "spool", "--memory", "1M"
    sender.start(*options)
    sender.send(10)
    sender.wait_until("acknowledged")
    sender.link.partition()
    sender.send(2000)
    sender.wait_until("captured")
    summary = sender.stop(hurried=True)
    assert (summary["acknowledged"], summary["spooled"]) == (10, 2000)

    sender.link.partition(False, False)
    sender.start(*options)
    sender.send(5)
    sender.wait_until("acknowledged", 2005)
    assert sender.stop()["recovered"] == 2000
    assert sender.stored() == [(0, number) for number in range(2010)] + [(1, n) for n in range(5)]
    heads = sent_to(kafka, sender.topic)
    assert [(head.kind, head.first) for head in heads if head.previous_end == UNKNOWN] == \
        [(BATCH, 10)]
    assert heads[0].kind == HEARTBEAT and (heads[-1].kind, heads[-1].flags) == (BATCH, LAST)


def test_the_header_shows_which_packets_the_sender_dropped(kafka, sender):
    process = sender.start("--insecure", "--memory", "1M")
    sender.send(10)
    sender.wait_until("acknowledged")
    with kafka.brokers[0].paused():
        sender.send(2000)
        process.wait_for("packets are being dropped")
    sender.wait_until("captured")
    sender.wait_until("acknowledged", 11)
    summary = sender.stop()
    batches = [head for head in sent_to(kafka, sender.topic) if head.kind == BATCH]
    assert sum(head.first - head.previous_end for head in batches) == summary["drops"]["memory"] > 0
    assert len(sender.stored()) == summary["acknowledged"]


if "FASTPKT_TRIALS" in os.environ:
    def test_heartbeats_do_not_pile_up_in_a_long_outage(kafka, sender):
        process = sender.start("--insecure")
        sender.send(10)
        sender.wait_until("acknowledged")
        sender.link.partition()
        sender.send(10)
        process.wait_for("acknowledged nothing for 10 s")
        time.sleep(20)
        sender.link.partition(False, False)
        process.wait_for("is taking packets")
        assert sender.stop()["acknowledged"] == len(sender.stored()) == 20
        assert sum(head.kind == HEARTBEAT for head in sent_to(kafka, sender.topic)) <= 4

    def test_leaders_change_and_the_first_broker_goes_without_loss(host):
        with Cluster(brokers=3, settings={"auto.create.topics.enable": "true"}) as cluster:
            sender = KafkaSender(cluster, host, replication=3, settings={"min.insync.replicas": 2})
            leader = cluster.brokers[cluster.leaders(sender.topic)[0]]
            sender.start("--insecure", url=f"kafka://{leader.address}/absent").wait(1)
            assert not cluster.leaders("absent")

            process = sender.start("--insecure", url=f"kafka://{leader.address}/{sender.topic}",
                                   wanted="udp or tcp")
            sender.send(1000)
            sender.wait_until("acknowledged")
            # A paused leader answers nothing, so the sender begins again without its address.
            with leader.paused():
                sender.send(1000)
                sender.wait_until("acknowledged")
            cluster.wait()
            wait_until(lambda: len(cluster.metadata().topics[sender.topic].partitions[0].isrs) == 3,
                       "all replicas")
            leader = cluster.brokers[cluster.leaders(sender.topic)[0]]
            sender.send(1000)
            leader.kill()
            sender.send(1000)
            sender.wait_until("acknowledged")
            assert sender.stop()["captured"] == 4000 and "can lose" not in process.err
            assert sender.stored() == [(1, number) for number in range(4000)]
