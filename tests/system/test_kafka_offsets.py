"""A collector whose offsets do not follow on: retention, replays and restores."""
import os
import shutil
import signal
import time

import pytest
from confluent_kafka import Producer
from kafka_collectors import Run, Topic, figures, latest, numbers, shown
from kafka_lab import Cluster
from lab import PATIENCE, wait_until


@pytest.fixture
def topic(kafka, host):
    return Topic(kafka, host)


@pytest.mark.parametrize("group", [None, "one-whose-offsets-have-expired"])
def test_what_retention_removed_is_a_gap(kafka, topic, group):
    web, db, folder = Run("web", 1), Run("db", 2), topic.folder()
    topic.produce(web.batch(), db.batch())
    topic.collect(folder)
    again = Run("db", 3)
    topic.produce(web.batch(), db.last(), again.batch())
    kafka.delete_records(topic.name)
    topic.produce(web.last(), again.last())
    collector = topic.collect(folder, group)
    assert folder.gaps("web") == [(1, 10, 10, "expired")]
    assert folder.gaps("db") == [(2, 10, 0, "expired"), (3, 0, 10, "expired")]
    assert folder.packets("web") == numbers(1, 10) + numbers(1, 20, 30)
    assert (folder.jumps(), collector.summary["kafka"]["expired"]) == ([(0, 2, 3, "expired")], 3)


def test_a_replay_stores_nothing_twice_and_refills_a_deleted_host(kafka, topic):
    killed, folder = Run("web", 100), topic.folder()
    topic.produce(killed.batch(), killed.heartbeat(), Run("db", 1).last(),
                  *(Run("web", run).last(2) for run in range(1, 41)))
    topic.collect(folder)
    stored = folder.packets("web")
    assert len(stored) == 90
    shutil.rmtree(folder.path / "db")
    assert shown(topic.collect(folder, "new").summary, "web")["duplicated"] == 90
    assert folder.packets("db") == numbers(1, 10)
    (folder.path / f".kafka/{topic.name}-0").write_text("damage")
    assert "is damaged, and is made again" in topic.collect(folder, "newer").err
    (folder.path / "web/.state").unlink()
    kafka.commit(topic.group, topic.name, 0)
    topic.collect(folder)
    assert (folder.packets("web"), folder.gaps("web")) == (stored, [(100, 10, 0, "died")])


@pytest.mark.parametrize("meanwhile", ["ended", "paused", "running"])
def test_a_topic_that_was_made_again_has_no_repeats(kafka, topic, meanwhile):
    web, folder = Run("web", 1), topic.folder()
    topic.produce(*(web.batch() for _ in range(3)))
    collector = topic.start(folder, settings={"topic.metadata.refresh.interval.ms": 200,
                                              "session.timeout.ms": 30000})
    topic.wait_until_read()
    if meanwhile == "ended":
        collector.stop()
    elif meanwhile == "paused":
        collector.popen.send_signal(signal.SIGSTOP)
    kafka.delete_topic(topic.name)
    web.batch()
    kafka.create_topic(topic.name)
    topic.produce(*(web.batch() for _ in range(5)))
    if meanwhile == "ended":
        collector = topic.start(folder)
    collector.popen.send_signal(signal.SIGCONT)
    topic.wait_until_read()
    assert "was made again" in collector.stop().err
    assert folder.packets("web") == numbers(1, 30) + numbers(1, 40, 90)
    assert folder.gaps("web") == [(1, 30, 10, "lost")]


def test_a_restored_directory_reads_again_what_kafka_still_has(kafka, topic):
    web, folder, backup = Run("web", 1), topic.folder(), topic.folder("backup")
    topic.produce(web.batch())
    topic.collect(folder)
    shutil.copytree(folder.path, backup.path)
    topic.produce(web.batch(), web.last())
    topic.collect(folder)
    kafka.delete_records(topic.name, 2)
    collector = topic.start(backup).wait_for("as after a restore")
    wait_until(lambda: figures(collector).get("lag") == 0, "the lag to reach 0")
    collector.stop()
    assert backup.packets("web") == numbers(1, 10) + numbers(1, 20, 30)
    assert backup.gaps("web") == [(1, 10, 10, "lost")]


def test_messages_that_an_administrator_skips_are_missing(kafka, topic):
    web, folder = Run("web", 1), topic.folder()
    topic.produce(web.batch())
    topic.collect(folder)
    topic.produce(web.batch(), web.last())
    kafka.commit(topic.group, topic.name, 2)
    collector = topic.collect(folder)
    assert "another program has moved the group's offset" in collector.err
    assert (folder.gaps("web"), folder.jumps()) == ([(1, 10, 10, "lost")], [(0, 1, 1, "lost")])
    assert shown(collector.summary, "web")["missing"] == 10


def test_retention_that_overtakes_a_running_collector_is_a_gap(kafka, topic):
    web, folder = Run("web", 1), topic.folder()
    topic.produce(web.batch())
    collector = topic.start(folder, settings={"session.timeout.ms": 30000})
    topic.wait_until_read()
    collector.popen.send_signal(signal.SIGSTOP)
    # The fetch that the broker was holding has to end empty.
    time.sleep(0.3)
    topic.produce(web.batch(), web.batch(), web.last())
    kafka.delete_records(topic.name, 3)
    collector.popen.send_signal(signal.SIGCONT)
    topic.wait_until_read()
    assert collector.stop().summary["kafka"]["expired"] == 2
    assert folder.packets("web") == numbers(1, 10) + numbers(1, 30, 40)
    assert folder.gaps("web") == [(1, 10, 20, "expired")]


if "FASTPKT_TRIALS" in os.environ:
    @pytest.fixture
    def own_kafka():
        names = "replication.factor", "min.isr", "num.partitions"
        with Cluster(settings={f"transaction.state.log.{name}": 1 for name in names}) as cluster:
            yield cluster

    def test_foreign_transactions_cause_no_gap_and_no_wait(own_kafka, host):
        kafka, topic = own_kafka, Topic(own_kafka, host)
        web, folder = Run("web", 1), topic.folder()
        foreign = kafka.client(Producer, {"transactional.id": topic.name})
        foreign.init_transactions(PATIENCE)

        def begin():
            foreign.begin_transaction()
            foreign.produce(topic.name, b"{}")
            assert not foreign.flush(PATIENCE)
        for end in foreign.commit_transaction, foreign.abort_transaction:
            topic.produce(web.batch())
            begin()
            end(PATIENCE)
        begin()
        topic.produce(web.last())
        collector = topic.start(folder)
        wait_until(lambda: shown(latest(collector), "web").get("packets") == 30, "all packets")
        foreign.commit_transaction(PATIENCE)
        wait_until(lambda: topic.committed() == [9], "the offset after the last marker")
        wait_until(lambda: figures(collector)["lag"] == 0, "the lag to reach 0")
        assert collector.stop().summary["kafka"]["skipped"] == 3
        assert collector.err.count("offsets without a message") == 1
        assert folder.packets("web") == numbers(1, 30)
        assert (folder.gaps("web"), folder.jumps()) == ([], [])

    def test_a_host_that_stays_silent_gets_its_gap_until_it_returns(kafka, topic):
        web, folder = Run("web", 1), topic.folder()
        topic.produce(Run("gone", 9).last())
        kafka.delete_records(topic.name)
        topic.produce(web.batch())
        assert "Kafka removed 1 messages" in topic.collect(folder).err
        topic.produce(web.batch())
        kafka.delete_records(topic.name)
        collector = topic.start(folder)
        wait_until(lambda: folder.gaps("web") == [(1, 10, 0, "expired")], "the gap")
        topic.produce(web.last())
        topic.wait_until_read()
        web = shown(collector.stop().summary, "web")
        assert folder.gaps("web") == [(1, 10, 10, "expired")]
        assert (web["gaps"], web["missing"]) == (1, 10)
        assert folder.jumps() == [(0, 0, 1, "expired"), (0, 2, 1, "expired")]
