"""Several collectors and several partitions: takeovers, pauses, and senders that move."""
import os
import signal
import time
from pathlib import Path

import pytest
import stream_peer as peer
from kafka_collectors import UNKNOWN, Folder, Run, Topic, figures, latest, numbers, shown
from kafka_lab import wait_patiently
from lab import COLLECT, wait_until
from stream_lab import kill


def test_a_shared_directory_has_each_packet_once_after_a_kill(kafka, host):
    topic = Topic(kafka, host, 2)
    runs, folder = [Run(f"web{index}", 1, index % 2) for index in range(6)], topic.folder()
    first, second = topic.start(folder), topic.start(folder)
    wait_until(lambda: figures(first).get("partitions") == figures(second).get("partitions") == 1,
               "each collector to have a partition")
    topic.produce(*(run.batch(5000) for run in runs[:2]), *(run.batch() for run in runs[2:]))
    wait_until(lambda: len(list(folder.path.glob("*/*.pcapng"))) == 6, "the files")
    kill(first)
    topic.produce(*(run.last() for run in runs))
    topic.wait_until_read()
    second.stop()
    for run in runs:
        assert (folder.packets(run.id), folder.gaps(run.id)) == (numbers(1, run.next), [])
    assert not folder.jumps()


def test_a_directory_each_logs_only_what_went_elsewhere(kafka, host):
    topic = Topic(kafka, host)
    web, db, again = Run("web", 1), Run("db", 2), Run("db", 3)
    here, there = topic.folder("here"), topic.folder("there")
    topic.produce(web.batch(), db.batch())
    topic.collect(here)
    topic.produce(web.batch(), db.last())
    topic.collect(there)
    topic.produce(web.heartbeat(), web.last(), again.heartbeat(), again.last())
    summary = topic.collect(here).summary
    assert here.gaps("web") == [(1, 10, 10, "elsewhere")]
    assert here.gaps("db") == [(2, 10, 0, "elsewhere")]
    assert there.gaps("web") + there.gaps("db") == [(run, 0, 10, "elsewhere") for run in (1, 2)]
    assert sorted(here.packets("web") + there.packets("web")) == numbers(1, 30)
    assert [(each["gaps"], each["missing"]) for each in summary["hosts"]] == [(0, 0)] * 2


def test_the_late_messages_of_a_killed_sender_make_no_false_gap(kafka, host):
    topic, dead, living = Topic(kafka, host), Run("web", 1), Run("web", 2)
    here, there = topic.folder("here"), topic.folder("there")
    for folder in here, there:
        topic.produce(dead.batch())
        topic.collect(folder)
    before = {"timestamp": time.time_ns() // 10**6 - 1}
    topic.produce(living.batch(), dead.heartbeat() | before, dead.batch() | before, living.last(),
                  dead.heartbeat() | before)
    topic.collect(here)
    assert here.packets("web") == numbers(1, 10) + numbers(2, 10) + numbers(1, 20, 30) + \
        numbers(2, 10, 20)
    assert here.gaps("web") == [(1, 10, 10, "elsewhere"), (1, 30, 0, "elsewhere")]


def test_late_batches_leave_their_run_dead_and_the_next_run_alive(kafka, host):
    topic, folder = Topic(kafka, host), Folder(host.folder / "packets")
    now_ms, messages = time.time_ns() // 10**6, []
    for id in "ends-before", "ends-after", "dies":
        dead, living = Run(id, 1), Run(id, 2)
        early = [dead.batch(), dead.batch(), dead.batch(), living.batch()]
        sent = [each | {"timestamp": now_ms + index} for index, each in enumerate(early)]
        end = [(Run(id, 3).last() if id == "dies" else living.last(0)) | {"timestamp": now_ms + 9}]
        messages += [sent[0], sent[3], *(end + sent[1:3] if "before" in id else sent[1:3] + end)]
    topic.produce(*messages)
    topic.collect(folder)
    for id in "ends-before", "ends-after", "dies":
        assert folder.packets(id)[:40] == numbers(1, 10) + numbers(2, 10) + numbers(1, 10, 30)
        assert folder.gaps(id) == [(1, 30, 0, "died")] + [(2, 10, 0, "died")] * (id == "dies")


def test_a_host_that_a_stopped_collector_holds_pauses_only_its_partition(kafka, host):
    topic = Topic(kafka, host, 2)
    web, db, folder = Run("web", 1, 0), Run("db", 2, 1), topic.folder()
    topic.produce(web.batch())
    stopped = topic.start(folder)
    topic.wait_until_read()
    stopped.popen.send_signal(signal.SIGSTOP)
    topic.produce(web.last(), db.last())
    collector = topic.start(folder).wait_for("partition 0 is paused")
    wait_until(lambda: topic.committed() == [1, 1], "the other partition")
    wait_until(lambda: figures(collector)["lag"] == 1, "the lag")
    web_shown = shown(latest(collector), "web")
    assert (web_shown["state"], web_shown["packets"]) == ("unassigned", 10)
    stopped.popen.send_signal(signal.SIGCONT)
    topic.wait_until_read()
    stopped.stop()
    assert collector.stop().err.count("is paused") == 1
    assert (folder.packets("web"), folder.gaps("web")) == (numbers(1, 20), [])


def test_a_full_disk_pauses_the_partition_within_the_group(kafka, host):
    topic = Topic(kafka, host)
    web, folder = Run("web", 1), topic.folder()
    folder.path.mkdir()
    host.run("mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", folder.path)
    seen = Folder(f"/proc/{host.pid}/root{folder.path}")
    topic.produce(web.batch())
    collector = topic.start(folder, settings={"max.poll.interval.ms": 2000})
    topic.wait_until_read()
    ballast = Path(seen.path, ".ballast")
    ballast.write_bytes(bytes(os.statvfs(seen.path).f_bavail * 4096 - 8192))
    topic.produce(web.batch(2000), web.last(2000))
    collector.wait_for("No space left")
    since = len(collector.of_type("interval"))
    wait_until(lambda: len(collector.of_type("interval")) > since + 3, "several attempts")
    assert (topic.committed(), figures(collector)["lag"]) == ([1], 2)
    assert shown(latest(collector), "web")["state"] == "not_stored"
    ballast.unlink()
    topic.wait_until_read()
    said = collector.wait_for("partition 0 is being stored again").stop().err
    assert said.count("is paused") == said.count("the group gives") == 1
    assert (seen.packets("web"), seen.gaps("web")) == (numbers(1, 4010), [])


def move(id, source, target):
    """A run that is killed, and whose rest the next run sends from its spool to a new partition."""
    old, new = Run(id, 1, source), Run(id, 2, target)
    before = [old.batch(), old.batch()]
    old.partition = target
    return before, [new.heartbeat(), old.batch(previous_end=UNKNOWN), old.batch(0, peer.ABANDONED),
                    new.last()]


def test_senders_that_move_to_another_partition_lose_nothing(kafka, host):
    """Each partition has to wait for the other, so their ranks decide."""
    topic, folder = Topic(kafka, host, 2), Folder(host.folder / "packets")
    (web_before, web_after), (db_before, db_after) = move("web", 0, 1), move("db", 1, 0)
    now_ms = time.time_ns() // 10**6
    filler = Run("filler", 1, 0)
    in_order = [*(filler.batch(1) for _ in range(300)), *web_before, *web_after, *db_before,
                *db_after]
    topic.produce(*(message | {"timestamp": now_ms + index}
                    for index, message in enumerate(in_order)))
    topic.collect(folder)
    for id in ("web", "db"):
        assert folder.packets(id) == numbers(1, 30) + numbers(2, 10)
        assert folder.gaps(id) == [(1, 30, 0, "died")]


def test_a_foreign_message_makes_no_loss_of_what_another_partition_had(kafka, host):
    topic, web = Topic(kafka, host, 2), Run("web", 1)
    topic.produce(web.batch())
    topic.collect(topic.folder("there"))
    web.partition, here = 1, topic.folder("here")
    topic.produce(dict(key=b"other", value=b"{}", partition=1),
                  web.batch(flags=peer.LAST, previous_end=UNKNOWN))
    topic.collect(here)
    assert here.gaps("web") == [(1, 0, 10, "elsewhere")]


def test_a_partition_that_is_added_is_read_from_its_start(kafka, host):
    topic = Topic(kafka, host)
    (before, after), folder = move("web", 0, 1), topic.folder()
    topic.produce(before[0])
    collector = topic.start(folder, settings={"topic.metadata.refresh.interval.ms": 1000})
    topic.wait_until_read()
    kafka.add_partitions(topic.name, 2)
    topic.produce(before[1], *after, Run("db", 1, 1).last())
    topic.wait_until_read()
    assert collector.stop().summary["kafka"]["partitions"] == 2
    assert folder.packets("web") == numbers(1, 30) + numbers(2, 10)
    assert (folder.gaps("web"), folder.packets("db")) == ([(1, 30, 0, "died")], numbers(1, 10))


@pytest.mark.parametrize("count, limit, has_room", [(60, "200:200", False)] + [
    (1000, "1024:8192", True), (1000, "1024:1024", False)] * ("FASTPKT_TRIALS" in os.environ))
def test_all_hosts_are_stored_at_any_limit_on_open_files(kafka, host, count, limit, has_room):
    topic = Topic(kafka, host, 4)
    runs, folder = [Run(f"web{index}", 1, index % 4) for index in range(count)], topic.folder()
    topic.produce(*(run.batch(2) for run in 2 * runs))
    collector = host.start("prlimit", f"--nofile={limit}", COLLECT, "--source",
                           kafka.url(topic.name), "--group", topic.group, "--insecure", "--dir",
                           folder.path)
    wait_patiently(lambda: topic.committed() == [count // 2] * 4, "all messages")
    said = collector.stop().err
    assert said.count("ulimit -n") == (not has_room) and "Too many open files" not in said
    for run in runs:
        assert (folder.packets(run.id), folder.gaps(run.id)) == (numbers(1, 4), [])


if "FASTPKT_TRIALS" in os.environ:
    @pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
    def test_a_takeover_with_the_default_timeouts_loses_nothing(kafka, host, number):
        topic, web = Topic(kafka, host), Run("web", 1)
        here, there = topic.folder("here"), topic.folder("there")
        collectors = {folder: host.start(COLLECT, "--json", "--source", kafka.url(topic.name),
                                         "--group", topic.group, "--insecure", "--dir", folder.path)
                      .wait_for("the group gives") for folder in (here, there)}
        topic.produce(web.batch())
        topic.wait_until_read()
        if not here.packets("web"):
            here, there = there, here
        collectors[here].popen.send_signal(number)
        began = time.monotonic()
        topic.produce(web.batch())
        topic.wait_until_read()
        print(f"The takeover took {time.monotonic() - began:.1f} s.")
        collectors[here].popen.send_signal(signal.SIGCONT)
        topic.produce(web.last())
        topic.wait_until_read()
        collectors[there].stop()
        collectors[here].stop(None)
        assert set(here.packets("web") + there.packets("web")) == set(numbers(1, 30))
        assert {gap[3] for gap in here.gaps("web") + there.gaps("web")} == {"elsewhere"}
