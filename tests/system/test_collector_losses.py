"""Gaps have the right size, place and word, whatever became of the state and the files."""
import gzip
import os
import shutil
import signal
import struct

import pytest
import stream_peer as spec
import test_collector_files
from collector_lab import numbered, output_of
from frames import ipv4, udp
from lab import wait_until
from stream_lab import frames_of
from test_collector_files import BLOCK, counts, cut, flip, gaps, kill
from wire import inject

site = test_collector_files.site


def start_of(path, number):
    """Of the block of a packet from numbered()."""
    return path.read_bytes().index(struct.pack("<II", 1000, 1000) + number.to_bytes(4, "big")) - 20


def wipe(path, first, count):
    """Leaves the file's size and time as they were."""
    before, start = path.stat(), start_of(path, first)
    with open(path, "r+b") as file:
        file.seek(start)
        file.write(bytes(count * BLOCK))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def store_a_run(site, *options, run=1):
    site.collect(*options)
    site.peer(run=run).join().store(numbered(0, 50), flags=spec.LAST)
    site.collector.stop()


def restart(site):
    site.collect("--json")
    return counts(site)


def test_damage_is_found_in_a_file_that_looks_unchanged(site):
    store_a_run(site)
    wipe(site.files()[0], 12, 4)
    assert restart(site) == restart(site) == (46, 1, 4) and gaps(site) == [(1, 12, 4, "lost")]
    assert site.numbers("mock") == [*range(12), *range(16, 50)]


@pytest.mark.parametrize("damaged", [16, 18])
def test_a_loss_has_its_place_although_the_log_of_the_drops_was_rotated(site, damaged):
    site.collect()
    peer = site.peer().join().store(numbered(0, 5))
    peer.packets = 15
    peer.store(numbered(15, 5), flags=spec.LAST)
    site.collector.stop()
    (site.dir / "mock/gaps.log").unlink()
    wipe(*site.files(), damaged, 2)
    assert restart(site) == (8, 2, 12) and gaps(site) == [(1, damaged, 2, "lost")]


def test_a_gzipped_file_that_is_cut_is_a_gap(site):
    store_a_run(site)
    path, = site.files()
    data = path.read_bytes()
    output_of("gzip", path)
    assert restart(site) == (50, 0, 0)
    # Level 0 stores the bytes as they are, so the place of the cut is known.
    packed = gzip.compress(data, 0)
    path.with_suffix(".pcapng.gz").write_bytes(packed[:-20 * BLOCK + 500])
    assert restart(site) == restart(site) == (30, 1, 20) and gaps(site) == [(1, 30, 20, "lost")]


@pytest.mark.parametrize("then", ["nothing", "another run", "no state"])
@pytest.mark.parametrize("damage", [
    lambda path: cut(path, 9 * BLOCK), lambda path: wipe(path, 5, 9),
    lambda path: os.truncate(path, 0)], ids=["cut", "hole", "empty"])
def test_a_restored_file_has_its_loss_withdrawn(site, damage, then):
    store_a_run(site)
    path, = site.files()
    whole = path.read_bytes()
    damage(path)
    assert restart(site)[1] == 1
    if then == "another run":
        store_a_run(site, run=2)
    if then == "no state":
        site.state.unlink()
    path.write_bytes(whole)
    packets = 100 if then == "another run" else 50
    assert restart(site) == (packets, 0, 0) and "withdrawn" in site.collector.err
    assert restart(site) == (packets, 0, 0) and not gaps(site)
    assert site.collector.summary["hosts"][0]["bytes"] == 1000 * packets


def test_a_file_that_is_restored_in_part_has_a_smaller_gap(site):
    store_a_run(site)
    path, = site.files()
    whole = path.read_bytes()
    cut(path, 9 * BLOCK)
    assert restart(site) == (41, 1, 9)
    path.write_bytes(whole[:-2 * BLOCK])
    assert restart(site) == restart(site) == (48, 1, 2) and gaps(site) == [(1, 48, 2, "lost")]


def store_with_a_stale_state(site, state, *options):
    """The run has 60 numbers, of which 30 to 34 were dropped."""
    site.collect(*options)
    peer = site.peer().join().store(numbered(0, 5))
    older = site.state.read_bytes()
    peer.store(numbered(5, 25))
    peer.packets += 5
    peer.store(numbered(35, 25))
    kill(site)
    site.state.write_bytes(older) if state == "older" else site.state.unlink()


@pytest.mark.parametrize("options", [(), ("-C", "20kB")], ids=["one file", "rotated"])
@pytest.mark.parametrize("state", ["older", "missing"])
@pytest.mark.parametrize("count", [1, 4])
def test_damage_that_the_state_does_not_know_is_a_gap_of_its_size(site, count, state, options):
    store_with_a_stale_state(site, state, *options)
    path = site.files()[0]
    flip(path, start_of(path, 10) + 6) if count == 1 else wipe(path, 10, count)
    restart(site)
    site.collect("--json")
    peer = site.peer()
    peer.packets = 60
    peer.join(acknowledged=60).store(numbered(60, 5))
    assert counts(site) == restart(site) == (60 - count, 2, 5 + count)
    assert gaps(site) == [(1, 30, 5, "dropped"), (1, 10, count, "lost")]
    assert site.numbers("mock") == [*range(10), *range(10 + count, 30), *range(35, 65)]


def test_damage_among_packets_that_the_sender_repeats_is_no_gap(site):
    site.collect()
    peer = site.peer().join().store(numbered(0, 5))
    older = site.state.read_bytes()
    peer.store(numbered(5, 15))
    kill(site)
    site.state.write_bytes(older)
    wipe(site.files()[0], 10, 4)
    site.collect("--json")
    assert gaps(site) == [(1, 10, 0, "lost")]
    peer = site.peer()
    peer.packets = 5
    peer.join(acknowledged=5).store(numbered(5, 15))
    assert counts(site)[1:] == (0, 0) and not gaps(site)
    assert set(site.numbers("mock")) == set(range(20))


@pytest.mark.parametrize("state", ["older", "missing"])
def test_a_missing_file_among_those_that_the_state_does_not_know_is_named(site, state):
    store_with_a_stale_state(site, state, "-C", "20kB")
    first, gone, last = site.files()
    absent, held = (len(list(frames_of(path))) for path in (gone, last))
    held += len(list(frames_of(first))) * (state == "missing")
    gone.unlink()
    assert restart(site) == (55, 1, 5)
    assert f"{last.name} follows a hole: {absent} stored packets" in site.collector.err
    assert f"hold {held} packets" in site.collector.err


def datagrams(first, count, size=1000):
    return [ipv4(udp(number.to_bytes(4, "big").ljust(size, b"\0")))
            for number in range(first, first + count)]


def stored(site):
    return [int.from_bytes(frame[42:46], "big") for frame in site.merged("mock")]


def live_sender(site, *options):
    """It runs beside the collector, and captures what the other host injects."""
    return site.send("-i", "b0", "-Z", "root", *options, "udp", id="mock",
                     host=site.pair.b).wait_for('"ready"')


def await_acknowledged(sender, count):
    wait_until(lambda: any(line["totals"]["acknowledged"] == count
                           for line in sender.of_type("interval")), "the acknowledgement")


def test_what_a_restored_backup_lacks_is_lost_and_not_dropped(site):
    site.collect()
    sender = live_sender(site)
    inject(site.pair, datagrams(0, 10))
    await_acknowledged(sender, 10)
    shutil.copytree(site.dir, site.folder / "backup")
    inject(site.pair, datagrams(10, 20))
    await_acknowledged(sender, 30)
    kill(site)
    shutil.rmtree(site.dir)
    (site.folder / "backup").rename(site.dir)
    site.collect("--json").wait_for("has a gap")
    inject(site.pair, datagrams(30, 5))
    sender.stop()
    assert counts(site) == (15, 1, 20) and [gap[1:] for gap in gaps(site)] == [(10, 20, "lost")]


def test_a_sender_that_ends_with_a_full_spool_has_not_died(site):
    options = "--spool", site.folder / "spool", "--memory", "1M", "--spool-size", "1M"
    site.security = site.plain
    sender = live_sender(site, *options)
    inject(site.pair, datagrams(0, 3000))
    spooled = sender.stop(1).summary["spooled"]
    site.collect("--json")
    sender = live_sender(site, *options)
    await_acknowledged(sender, spooled)
    sender.stop()
    assert [gap[1:] for gap in gaps(site)] == [(spooled, 3000 - spooled, "dropped")]


@pytest.mark.parametrize("backend", ["packet", "pcap", "xdp"])
def test_a_drop_in_the_ring_follows_the_packets_that_were_in_it(site, backend):
    site.collect("--json")
    sender = live_sender(site, "--backend", backend, "-B", 1024)
    sender.popen.send_signal(signal.SIGSTOP)
    os.waitpid(sender.pid, os.WUNTRACED)
    inject(site.pair, datagrams(0, 6000, 400))
    sender.popen.send_signal(signal.SIGCONT)
    site.collector.wait_for("has a gap")
    inject(site.pair, datagrams(6000, 10, 400))
    sender.stop()
    site.collector.stop()
    (_, first, count, word), = gaps(site)
    assert word == "dropped" and first > 256
    assert stored(site) == [*range(first), *range(first + count, 6010)]


@pytest.mark.parametrize("count", [10, 3000], ids=["read to the end", "memory full"])
def test_the_duration_ends_a_file_that_waits_for_its_collector(site, count):
    site.security = site.plain
    sender = site.ship(datagrams(0, count), "--memory", "1M", "--duration", "500ms")
    summary = sender.wait(1).summary
    assert summary["drops"]["memory"] == summary["captured"] > 0
