"""The collector's limits on size and age, judged by the files that are left."""
import fcntl
import os
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from collector_lab import Site, numbered, output_of
from lab import wait_until
from stream_peer import long_record

PER_FILE = 20  # packets from numbered(), with -C 20kB
HOUR = 3600
DELETION = r"deleted (\d+) files? of (\S+) with (\d+) bytes to meet the limit on (.*?): (.*)"


@pytest.fixture
def site(lab):
    with Site(lab()) as made:
        yield made


def disk_use(site, id="*"):
    try:
        return sum(path.stat().st_size for path in site.dir.glob(f"{id}/2*"))
    except FileNotFoundError:
        return float("inf")


def script(site, text):
    path = site.folder / "hook"
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def backdate(path, begun_hours, written_hours):
    """Makes the file look as if it had been begun and last written so long ago."""
    name = time.strftime("%Y%m%dT%H%M%S.000000Z", time.gmtime(time.time() - begun_hours * HOUR))
    path = path.rename(path.with_name(name + path.name.partition("Z")[2]))
    os.utime(path, (time.time() - written_hours * HOUR,) * 2)
    return path


def test_a_noisy_host_leaves_a_quiet_one_alone_and_each_deletion_is_logged(site):
    site.collect("-C", "20kB", "--max-disk", "200kB")
    site.peer("quiet").join().store(numbered(0, 5)).socket.close()
    noisy, sizes = site.peer("noisy").join(), {}
    for index in range(25):
        noisy.store(numbered(index * PER_FILE, PER_FILE))
        sizes.update((path.name, path.stat().st_size) for path in site.files("noisy"))
        assert disk_use(site) <= 200000
    logged = re.findall(DELETION, site.collector.stop().err)
    assert site.numbers("quiet") == list(range(5))
    assert site.numbers("noisy") == list(range(16 * PER_FILE, 25 * PER_FILE))
    gone = sorted(sizes)[:16]
    assert {(id, limit) for _, id, _, limit, _ in logged} == {("noisy", "all hosts' disk use")}
    assert sum(int(line[0]) for line in logged) == len(gone)
    assert sum(int(line[2]) for line in logged) == sum(sizes[name] for name in gone)
    assert logged[0][4].startswith(gone[0]) and logged[-1][4].endswith(gone[-1])


def test_hosts_that_write_at_once_each_keep_their_newest_packets(site):
    site.collect("--max-disk", "1200kB")
    peers = [site.peer(f"host{index}").join() for index in range(6)]

    def fill(peer):
        for first in range(0, 400, 20):
            peer.store(numbered(first, 20))
    with ThreadPoolExecutor(len(peers)) as threads:
        list(threads.map(fill, peers))
    site.collector.stop()
    assert 1000000 < disk_use(site) <= 1200000
    for peer in peers:
        kept = site.numbers(peer.id.decode())
        assert len(kept) > 90 and kept == list(range(400 - len(kept), 400))


def test_an_open_file_beyond_its_share_is_closed_and_deleted(site):
    site.collect("-C", "100kB", "--max-disk", "100kB")
    site.peer("quiet").join().store(numbered(0, 30)).socket.close()
    site.collector.wait_for("disconnected")
    site.peer("noisy").join().store(numbered(0, 80))
    assert disk_use(site) <= 100000 and site.numbers("quiet") == list(range(30))


def test_each_host_has_its_own_limit_and_only_own_files_are_deleted(site):
    site.collect("--max-disk-per-host", "160kB")
    site.peer("small").join().store(numbered(0, 100))
    big = site.peer("big").join().store(numbered(0, PER_FILE))
    first, = site.files("big")
    mine = [first.with_suffix(".pcapng.keep"), first.with_name("notes.pcapng")]
    for path in mine:
        path.write_bytes(first.read_bytes())
    link = first.with_name("20200101T000000.000000Z.pcapng.gz")
    link.symlink_to(mine[0])
    site.collector.stop()
    site.collect("--max-disk-per-host", "160kB")
    again = site.peer("big")
    again.packets = big.packets
    again.join().store(numbered(PER_FILE, 260))
    assert "each host's disk use" in site.collector.stop().err
    for path in link, *mine:
        path.unlink()
    assert 130000 < disk_use(site, "big") <= 160000 and site.numbers("big")[-1] == 279
    assert site.numbers("small") == list(range(100))


def test_an_idle_collector_deletes_by_age_whatever_the_senders_clock_says(site):
    site.collect("--max-age", "1s")
    began = time.monotonic()
    site.peer("gone").join().store([long_record(b"from 1970")]).socket.close()
    idle = site.peer("idle", clock_offset=1000 * HOUR).join()
    idle.store([long_record(b"from the future", idle.now())])
    wait_until(lambda: idle.heartbeat() or len(site.files()) < 2, "the first deletion")
    assert time.monotonic() - began >= 1
    wait_until(lambda: idle.heartbeat() or not site.files(), "the second deletion")
    assert site.collector.stop().err.count("the limit on age") == 2


def test_after_a_restart_the_age_counts_from_the_last_write(site):
    site.collect("-C", "20kB")
    site.peer().join().store(numbered(0, 5 * PER_FILE))
    site.collector.stop()
    files = site.files()
    backdate(files[0], 9, 8)
    # Some compressors give their output the time of the compression, and some a time long past.
    backdate(files[1].rename(f"{files[1]}.gz"), 8, 0)
    ancient = backdate(files[3].rename(f"{files[3]}.gz"), 2, 1000)
    kept = [backdate(files[2], 7, 2), ancient, files[4]]
    site.collect("--max-age", "3h").wait_for("deleted 2 files")
    site.collector.stop()
    assert sorted(site.dir.glob("mock/2*")) == kept


def test_hosts_that_are_long_gone_keep_their_share_and_are_mentioned(site):
    site.collect()
    site.peer("gone").join().store(numbered(0, 40))
    site.collector.stop()
    backdate(*site.files(), 200, 200)
    site.collect("--max-disk", "100kB")
    site.peer().join().store(numbered(0, 100))
    site.collector.wait_for("have stored nothing for 7 days")
    assert site.numbers("gone") == list(range(40))


@pytest.mark.parametrize("command", ['mv "$1" "$1.gpg"', 'mv "$1" "${1%.pcapng}.done"',
                                     'cp "$1" "$1.gpg" && rm "$1"'])
def test_files_count_under_the_names_that_the_hook_gives_them(site, command):
    site.collect("-C", "20kB", "--max-disk", "100kB", "-z", script(site, command))
    site.peer().join().store(numbered(0, 10 * PER_FILE))
    site.collector.stop()
    assert len(list(site.dir.glob("mock/2*"))) == 4 and not site.files()


def test_a_hook_of_a_killed_collector_keeps_its_file(site):
    with open(site.folder / "gate", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        site.collect("-C", "20kB", "-z", script(site, f"exec flock -s {gate.name} true"))
        site.peer().join().store(numbered(0, PER_FILE + 1))
        site.collector.stop(-9, 9)
        hooked, _ = site.files()
        site.collect("--max-age", "1ms").wait_for("deleted 1 file")
        assert site.files() == [hooked]
    wait_until(lambda: not site.files(), "the deletion after the hook's end")
    assert not list(site.dir.glob(".*"))


@pytest.mark.parametrize("options, remedy", [("--max-age 1h -G 2h", "shorter period"),
                                             ("--max-disk-per-host 1M -C 2M", "smaller file size")])
def test_a_file_that_could_not_meet_a_limit_is_refused(site, options, remedy):
    assert remedy in site.pair.b.run(*site.command(*options.split()), status=2).err


@pytest.mark.parametrize("noise", ["open file", "slow hook", "closed files"])
def test_a_quiet_hosts_only_file_outlasts_the_noise_even_beyond_its_share(site, noise):
    site.collect()
    site.peer("quiet").join().store(numbered(0, 110))
    site.peer("tiny").join().store(numbered(0, 1))
    site.collector.stop()
    with open(site.folder / "gate", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        site.collect("--max-disk", "300kB", *{
            "open file": ["-C", "250kB"], "closed files": ["-C", "20kB"],
            "slow hook": ["-C", "50kB", "-z", script(site, f"exec flock -s {gate.name} true")],
        }[noise])
        noisy = [site.peer(f"noisy{index}").join() for index in range(1 + ("closed" in noise))]
        for first in range(0, 400, 20):
            for peer in noisy:
                peer.store(numbered(first, 20))
    site.collector.stop()
    assert disk_use(site) <= 300000
    assert site.numbers("quiet") == list(range(110)) and site.numbers("tiny") == [0]


def test_the_limit_holds_from_the_start_even_if_each_host_has_only_one_file(site):
    site.collect()
    for count in 10, 60, 40, 20:
        site.peer(f"host{count}").join().store(numbered(0, count))
    site.collector.stop()
    site.collect("--max-disk", "50kB")
    assert [path.parent.name for path in site.files()] == ["host10", "host20"]


def test_a_copy_of_a_hosts_directory_and_a_link_to_it_are_no_hosts(site):
    site.collect("-C", "20kB")
    site.peer().join().store(numbered(0, 3 * PER_FILE))
    site.collector.stop()
    shutil.copytree(site.dir / "mock", site.dir / "mock.bak")
    (site.dir / "latest").symlink_to("mock")
    site.collect("--json", "--max-disk", "100kB")
    assert [host["id"] for host in site.collector.stop().summary["hosts"]] == ["mock"]
    assert site.collector.err.count("left alone") == 2 and len(site.files("mock")) == 3
    site.collect("--max-age", "1ms").wait_for("deleted 3 files of mock ").stop()
    assert site.numbers("mock.bak") == list(range(3 * PER_FILE))
    site.collect("--max-age", "1ms")
    site.peer("mock.bak").join()
    site.collector.wait_for("deleted 3 files of mock.bak")


@pytest.mark.parametrize("limit", ["--max-age 200ms", "--max-disk 50kB",
                                   "--max-disk-per-host 50kB"])
def test_each_limit_waits_for_the_hook_and_says_so(site, limit):
    with open(site.folder / "gate", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        site.collect("-C", "20kB", *limit.split(), "-z",
                     script(site, f'exec flock -s {gate.name} cp "$1" {site.folder}'))
        site.peer().join().store(numbered(0, 5 * PER_FILE))
        site.collector.wait_for("has not finished with them")
        assert site.numbers("mock") == list(range(5 * PER_FILE))
        names = [path.name for path in site.files()]
    wait_until(lambda: len(site.files()) <= (0 if "age" in limit else 2), "the deletions")
    assert sorted(path.name for path in site.folder.glob("2*")) == names


def test_deletions_are_logged_at_once_and_are_no_gaps_after_a_kill(site):
    site.collect("--max-age", "200ms")
    peer = site.peer().join()
    for count in 1, 2, 3:
        peer.store(numbered(peer.packets, 5))
        wait_until(lambda: peer.heartbeat() or site.collector.err.count("deleted 1 file") == count,
                   "the line in the log")
    site.collector.stop(-9, 9)
    assert not site.files()
    site.collect("--json")
    again = site.peer()
    again.packets = 15
    again.join(acknowledged=15).store(numbered(15, 5))
    host, = site.collector.stop().summary["hosts"]
    assert (host["packets"], host["gaps"]) == (20, 0) and not list(site.dir.glob("*/gaps.log"))


def test_the_figures_agree_with_du_and_capinfos_as_a_user_changes_the_files(site):
    def figures_agree():
        files = sorted(site.dir.glob("mock/2*"))
        first = output_of("capinfos", "-TrSa", files[0]).split()[1]
        size = int(output_of("du", "-cb", *files).split()[-2])
        host = site.collector.of_type("interval")[-1]["hosts"][0]
        return (host["disk_bytes"], host["oldest_packet"]) == (size, first)

    site.collect("--json", "-C", "20kB", "--max-disk-per-host", "100kB")
    site.peer().join().store([long_record(bytes(1000), 10**18 + index) for index in range(200)])
    site.collector.wait_for('"oldest_packet"')
    wait_until(figures_agree, "the figures after deletions")
    moved, deleted, *compressed = site.files()
    moved.rename(site.folder / "moved")
    deleted.unlink()
    output_of("gzip", *compressed)
    wait_until(figures_agree, "the figures after a user's changes")
    (site.folder / "moved").rename(moved)
    wait_until(figures_agree, "the figures with a file that is back")


def test_a_file_that_cannot_be_deleted_is_named_and_still_counts(site):
    site.collect("-C", "20kB", "--max-disk", "100kB")
    peer = site.peer().join().store(numbered(0, PER_FILE))
    stuck, = site.files()
    # Not even root can delete a mount point.
    site.pair.b.configure(f"mount --bind {stuck} {stuck}")
    peer.store(numbered(PER_FILE, 9 * PER_FILE))
    assert f"cannot delete {stuck}" in site.collector.stop().err
    assert site.numbers("mock") == [*range(PER_FILE), *range(7 * PER_FILE, 10 * PER_FILE)]


def test_the_summary_has_the_sizes_that_the_last_hooks_left(site):
    site.collect("--json", "-z", "gzip")
    site.peer().join().store(numbered(0, 100))
    host, = site.collector.stop().summary["hosts"]
    assert host["disk_bytes"] == disk_use(site)
