"""Collectors that read from Kafka into one directory: who may join, and their common limit."""
import fcntl
import os
import re

from kafka_collectors import Run, Topic, figures, numbers
from lab import COLLECT, wait_until

REFUSAL = "only if all of them read from Kafka"


def test_a_directory_is_either_shared_or_one_listening_collectors(kafka, host):
    topic = Topic(kafka, host)
    shared, own, remote = (topic.folder(name) for name in ("shared", "own", "remote"))

    def listen(folder):
        return host.start(COLLECT, "--listen", "127.0.0.1:0", "--insecure", "--dir", folder.path)
    holders = [topic.start(shared).wait_for('"ready"'), listen(own).wait_for("listening on")]
    # A collector on another machine shows only through the lock file.
    remote.path.mkdir()
    with open(remote.path / ".lock", "w+") as lock:
        fcntl.lockf(lock, fcntl.LOCK_SH, 1)
        for refused in [listen(shared), topic.start(own), listen(remote)]:
            assert REFUSAL in refused.wait(1).err
    for holder in holders:
        holder.stop()
    assert not os.listdir(own.path)
    listen(shared).wait_for("listening on").stop()


def test_the_limit_covers_both_collectors_and_each_deletion_is_logged_once(kafka, host):
    topic, limit = Topic(kafka, host, 2), 200000
    folder, hook, hooked = topic.folder(), host.folder / "hook", host.folder / "hooked"
    hook.write_text(f'#!/bin/sh\necho "$1" $(wc -c < "$1") >> {hooked}\n')
    hook.chmod(0o755)
    both = [topic.start(folder, "-C", "20kB", "--max-disk", "200kB", "-z", hook) for _ in range(2)]
    wait_until(lambda: all(figures(each).get("partitions") == 1 for each in both), "the group")
    quiet = [Run(f"quiet{index}", 1, index) for index in range(2)]
    noisy = [Run(f"noisy{index}", 1, index) for index in range(2)]
    topic.produce(*(run.batch() for run in quiet), *(run.last(5000) for run in noisy))
    topic.wait_until_read()
    wait_until(lambda: any("deleted" in each.err for each in both), "a deletion")
    errors = [each.stop().err for each in both]

    sizes = dict(line.split() for line in hooked.read_text().splitlines())
    left = {str(path) for path in folder.path.glob("*/*.pcapng")}
    assert limit - 21000 < sum(map(os.path.getsize, left)) <= limit
    logged = re.findall(r"deleted (\d+) files? of noisy\d with (\d+) bytes", "".join(errors))
    assert [sum(int(line[column]) for line in logged) for column in (0, 1)] == \
        [len(sizes) - len(left), sum(int(size) for path, size in sizes.items() if path not in left)]
    for run in quiet:
        assert folder.packets(run.id) == numbers(1, 10)
    # Which files go depends on the order in which the hooks end, but each host keeps its share.
    for run in noisy:
        assert sum(map(os.path.getsize, folder.path.glob(f"{run.id}/2*"))) > limit / 4 - 21000


def test_a_killed_collectors_hosts_go_on_within_the_limits_and_without_a_gap(kafka, host):
    topic, limit = Topic(kafka, host, 2), 100000
    folder = topic.folder()
    options = "-C", "20kB", "--max-disk-per-host", "100kB"
    killed, survivor = both = [topic.start(folder, *options) for _ in range(2)]
    wait_until(lambda: all(figures(each).get("partitions") == 1 for each in both), "the group")
    gone = [Run(f"gone{index}", 1, index) for index in range(2)]
    busy = [Run(f"busy{index}", 1, index) for index in range(2)]
    topic.produce(*(run.batch() for run in gone), *(run.batch(3000) for run in busy))
    topic.wait_until_read()
    topic.produce(*(run.batch(3000) for run in busy))
    killed.stop(-9, 9)
    topic.produce(*(run.last(500) for run in busy))
    topic.wait_until_read()
    survivor.stop()
    for run in busy:
        kept = folder.packets(run.id)
        assert len(kept) > 1000 and kept == numbers(1, 6500 - len(kept), 6500)
        assert sum(map(os.path.getsize, folder.path.glob(f"{run.id}/*.pcapng"))) <= limit
    assert [folder.packets(run.id) for run in gone] == [numbers(1, 10)] * 2

    aging = topic.start(folder, "--max-age", "1ms")
    wait_until(lambda: not list(folder.path.glob("*/*.pcapng")), "the limit on age")
    aging.stop()
    hosts = topic.start(folder).wait_for('"ready"').stop().summary["hosts"]
    assert [(each["packets"], each["gaps"]) for each in hosts] == [(6500, 0)] * 2 + [(10, 0)] * 2
