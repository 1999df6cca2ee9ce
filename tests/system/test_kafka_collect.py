"""One collector on a topic: what it stores, skips and shows, and what it says of a wrong set-up."""
import os
import shutil
import signal
import struct

import pytest
import stream_peer as peer
from kafka_collectors import Folder, Run, Topic, figures, latest, numbers, shown
from kafka_lab import PASSWORD, Cluster
from kafka_sender_lab import ACL_SETTINGS, DESCRIBE, GROUP, READ, allow, send_file
from lab import CAPTURE, COLLECT, ROOT, wait_until
from releases import RELEASES, STEP, numbered
from stream_lab import frames_of
from wire import write_pcap


@pytest.fixture
def topic(kafka, host):
    return Topic(kafka, host)


def test_a_shipped_file_arrives_whole(kafka, host, topic):
    frames = [struct.pack("<Q", number) * (8 + number % 50) for number in range(20000)]
    capture = host.folder / "sent.pcap"
    capture.write_bytes(struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1) + b"".join(
        struct.pack("<IIII", 1, 0, len(frame), len(frame)) + frame for frame in frames))
    host.run(CAPTURE, "-r", capture, "--send", kafka.url(topic.name), "--insecure", "--id", "web",
             "--compress")
    folder = topic.folder()
    summary = topic.collect(folder).summary
    assert [frame for path in sorted(folder.path.glob("web/*.pcapng"))
            for frame in frames_of(path)] == frames
    assert (shown(summary, "web")["state"], shown(summary, "web")["gaps"]) == ("finished", 0)
    assert [int(line[1]) for line in folder.lines("web/ended.log")] == [20000]


@pytest.mark.parametrize("commit", RELEASES)
def test_a_releases_directory_and_spool_go_on_through_kafka(kafka, host, topic, commit):
    stored = shutil.copytree(ROOT / "tests/golden" / commit, host.folder / "stored")
    write_pcap(stored / "new.pcap", numbered(2 * STEP))
    host.run(CAPTURE, "-r", stored / "new.pcap", "--send", kafka.url(topic.name), "--insecure",
             "--id", "one", "--spool", stored / "spool")
    one = shown(topic.collect(Folder(stored / "packets")).summary, "one")
    assert (one["packets"], one["gaps"]) == (3 * STEP, 0)
    assert [frame for path in sorted(stored.glob("packets/one/*.pcapng"))
            for frame in frames_of(path)] == numbered(0, 3 * STEP)


def test_foreign_and_damaged_messages_are_counted_and_skipped(kafka, topic):
    run = Run("web", 1)
    first, flipped, torn = run.batch(), run.batch(), run.batch(600, claimed=601)
    flipped["value"] = flipped["value"][:-1] + b"!"
    later = run.message(peer.message(peer.BATCH, bytes(40), version=9), 0)
    hostile = [Run(id, 1).batch() for id in ("../up", "..", ".kafka", "a/b", "a\0b", "\x1b[2J",
                                             "x" * 64)]
    foreign = [dict(value=None, key=b"web"), dict(value=b"", key=b"web"), dict(value=b"{}"),
               first | {"key": b"other"}, first | {"key": None}, *hostile, later,
               first | {"value": first["value"] + bytes(20 << 20)},
               run.message(peer.control(peer.ACK), 0)]
    kafka.configure_topic(topic.name, {"max.message.bytes": 30 << 20})
    topic.produce(first, *foreign, flipped, torn, run.batch(dropped=5), run.last())
    folder = topic.folder()
    collector = topic.collect(folder)
    assert folder.packets("web") == numbers(1, 10) + numbers(1, 625, 645)
    assert folder.gaps("web") == [(1, 10, 610, "lost"), (1, 620, 5, "dropped")]
    assert collector.summary["kafka"]["skipped"] == len(foreign) + 2
    assert {path.name for path in folder.path.iterdir()} == {".kafka", ".lock", "web"}
    assert [host["id"] for host in collector.summary["hosts"]] == ["web"]
    assert collector.err.count("skipped the message") == 1
    assert collector.err.count("PACKETS ARE BEING LOST") == 1


def test_only_new_heartbeats_tell_of_life_and_of_the_clock(topic):
    run = Run("web", 1)
    topic.produce(run.batch(), run.heartbeat(-3600, backlog=7))
    collector = topic.start(topic.folder())
    topic.wait_until_read()
    wait_until(lambda: shown(latest(collector), "web").get("packets"), "the packets")
    web = shown(latest(collector), "web")
    assert (web["state"], web["backlog"], web["clock_offset_seconds"]) == ("away", 0, None)

    def is_measured():
        topic.produce(run.heartbeat(100, backlog=3))
        topic.wait_until_read()
        return shown(latest(collector), "web")["clock_offset_seconds"]
    wait_until(is_measured, "the clock's offset")
    web = shown(latest(collector), "web")
    assert (web["state"], web["backlog"]) == ("connected", 3)
    assert 95 < web["clock_offset_seconds"] <= 100
    state = (topic.folder().path / "web/.state").read_bytes()
    topic.produce(run.heartbeat(100))
    topic.wait_until_read()
    assert (topic.folder().path / "web/.state").read_bytes() == state
    collector.stop()


def test_the_lag_is_unknown_while_the_brokers_are_out_of_reach(topic):
    run, folder = Run("web", 1), topic.folder()
    topic.produce(run.batch())
    collector = topic.start(folder)
    wait_until(lambda: figures(collector).get("lag") == 0, "the lag")
    topic.link.partition()
    wait_until(lambda: not figures(collector)["connected"], "the loss of the brokers")
    assert figures(collector)["lag"] is None
    topic.produce(run.last())
    collector.wait_for("keeps trying")
    topic.link.partition(False, False)
    topic.wait_until_read()
    collector.wait_for("can be read again").stop()
    assert (folder.packets("web"), folder.gaps("web")) == (numbers(1, 20), [])


def test_a_wrong_set_up_ends_the_run_with_the_remedy(kafka, host, topic):
    def start(name, url, *options):
        return host.start(COLLECT, "--source", url, "--group", name, "--dir", host.folder / name,
                          *options)
    wrong = kafka.client_config("sasl", {"sasl.password": "not-the-password"})
    missing = start("missing", kafka.url("no-such-topic"), "--insecure")
    refused = start("refused", kafka.url(topic.name, "sasl"), "--kafka-config", wrong)
    away = start("away", f"kafka://{kafka.brokers[0].address}:9/{topic.name}", "--insecure")
    right = start("right", kafka.url(topic.name, "sasl"), "--kafka-config",
                  kafka.client_config("sasl"))
    plain = start("plain", kafka.url(topic.name))
    mismatches = [(start(f"mismatch{index}", kafka.url(topic.name, listener), "--insecure",
                         "--kafka-config", kafka.client_config(expected)), remedy)
                  for index, (listener, expected, remedy) in enumerate([
                      ("tls", "plain", "may expect TLS"), ("plain", "tls", "does not answer TLS"),
                      ("sasl", "tls", "expects a login")])]
    assert "or --insecure for a plain connection" in plain.wait(2).err
    for process, remedy in mismatches:
        assert remedy in process.wait(1).err
    assert "kafka-topics.sh --create" in missing.wait(1).err
    assert "refused the login" in refused.wait(1).err and "not-the-password" not in refused.err
    assert "check its address and port" in away.wait_for("keeps trying").stop().err
    right.wait_for("gives this collector 1 of").stop()
    assert PASSWORD not in right.err + right.out


if "FASTPKT_TRIALS" in os.environ:
    def test_a_missing_permission_is_named(host):
        with Cluster(secure=True, settings=ACL_SETTINGS) as kafka:
            topic = Topic(kafka, host)
            topic.produce(Run("web", 1).last())

            def start():
                return host.start(COLLECT, "--source", kafka.url(topic.name, "sasl"), "--group",
                                  topic.group, "--kafka-config", kafka.client_config("sasl"),
                                  "--dir", topic.folder().path)
            allow(kafka, topic.name, DESCRIBE)
            assert "Read on the group" in start().wait(1).err
            allow(kafka, topic.group, READ, GROUP)
            assert "Read and Describe on the topic" in start().wait(1).err
            allow(kafka, topic.name, READ)
            collector = start()
            topic.wait_until_read()
            collector.stop()
            assert topic.folder().packets("web") == numbers(1, 10)

    def test_a_broker_that_dies_at_first_contact_is_not_taken_for_a_wrong_set_up(tmp_path):
        write_pcap(tmp_path / "sent.pcap", numbered(0))
        with Cluster() as kafka:
            url, broker = kafka.url(kafka.create_topic()), kafka.brokers[0]
            broker.process.popen.send_signal(signal.SIGSTOP)
            clients = [send_file(kafka, tmp_path / "sent.pcap", url, "--insecure"),
                       kafka.host.start(COLLECT, "--source", url, "--group", "new", "--insecure",
                                        "--dir", tmp_path / "packets")]
            wait_until(lambda: all(f"pid={client.pid}," in kafka.host.run("ss", "-tnp").out
                                   for client in clients), "both connections")
            broker.kill()
            for client in clients:
                assert "TLS" not in client.wait_for("cannot be reached").err
                assert client.status is None

    def test_a_group_without_a_coordinator_is_reported(host):
        with Cluster(settings={"offsets.topic.replication.factor": 3}) as kafka:
            topic = Topic(kafka, host)
            collector = topic.start(topic.folder()).wait_for("__consumer_offsets")
            assert (figures(collector)["connected"], figures(collector)["lag"]) == (True, None)
            collector.stop()
