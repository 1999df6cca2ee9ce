"""What the sender and the collector promise each other, one fault at a time."""
import contextlib
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import threading
import time
from pathlib import Path

import pytest
from frames import ipv4, udp
from lab import COLLECT, wait_until
from stream_lab import DISCARD, PORT, Gap, Site, added_up, frames_of, kill, payload, socket_in
from wire import read_pcap, write_pcap

SMALL = "--memory", "1M"


@pytest.fixture
def site():
    with Site() as made:
        yield made


def recording(site, count):
    frames = [ipv4(udp(payload(0, number))) for number in range(count)]
    write_pcap(site.folder / "in.pcap", frames)
    return site.folder / "in.pcap", frames


def stored(sender):
    return [frame for path in sender.files() for frame in frames_of(path)]


def figure(process, file, name):
    return int(re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{process.pid}/{file}").read_text(),
                         re.M)[1])


def await_stored(sender, count):
    wait_until(lambda: sender.site.shown(sender)["packets"] == count, f"{count} stored packets")


def stop_at_once(sender, status=0):
    """With a second signal, it does not wait for the collector."""
    life = sender.lives[-1]
    wait_until(lambda: sender.captured() == life.sent, "the daemon to read its ring")
    life.process.popen.send_signal(signal.SIGTERM)
    return added_up(life.process.stop(status).summary)


def fill_spool(sender, count):
    sender.start("--immediate-mode")
    sender.send(count)
    summary = stop_at_once(sender)
    assert summary["spooled"] - summary["recovered"] == count


def drain_spool(sender):
    """Returns the summary of a run that captures nothing."""
    sender.start()
    wait_until(lambda: not list(sender.spool.glob("*.batches")), "an empty spool")
    return sender.stop()


@pytest.mark.plain_only
def test_a_file_waits_in_flat_memory_for_a_collector_that_starts_late(site):
    path, _ = recording(site, 1000)
    whole = path.read_bytes()
    path.write_bytes(whole + whole[24:] * 99)
    sender = site.add_sender("--memory", "4M")
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as source:
        process = sender.launch("-r", "-", stdin=source.stdout).wait_for("tries to reconnect")
        time.sleep(0.5)
        assert source.poll() is None and figure(process, "io", "rchar") < 8e6
        site.start()
        peak = 0
        with contextlib.suppress(TypeError):  # a process that has ended has no such figure
            while True:
                peak = figure(process, "status", "VmHWM")
                time.sleep(0.01)
        summary = added_up(process.wait().summary)
    assert 0 < peak * 1024 < path.stat().st_size / 4
    assert summary["acknowledged"] == len(stored(sender)) == 100000
    assert not sender.gaps() and not sender.spooled()


def test_a_file_arrives_whole_through_collectors_that_are_killed(site):
    path, frames = recording(site, 20000)
    sender = site.add_sender(*SMALL, spool=False)
    process = sender.launch("-r", path)
    # Each dies at another step of a commit, or of beginning or closing a file.
    for call, nth in [("fdatasync", n) for n in (4, 5, 6, 7, 8)] + [("write", 6), ("fsync", 1)]:
        site.launch("-C", 1, under=["strace", "-Df", "-o", "/dev/null", "-e", f"trace={call}",
                                    "-e", f"inject={call}:signal=KILL:when={nth}"])
        site.collector.wait(-signal.SIGKILL)
        assert process.status is None
    site.start("-C", 1)
    assert added_up(process.wait().summary)["acknowledged"] == len(frames)
    kill(site.collector)
    assert stored(sender) == frames and not sender.gaps()


def test_an_acknowledgement_follows_the_sync_of_the_file_and_then_of_the_state():
    with Site(insecure=True) as site:
        path, frames = recording(site, 5000)
        sender, trace = site.add_sender(*SMALL, spool=False), site.folder / "trace"
        site.start("-C", 1, under=["strace", "-Dfyx", "-s", 32, "-o", trace, "-e",
                                   "trace=write,pwrite64,fdatasync"])
        sender.launch("-r", path).wait()
        kill(site.collector)
        wait_until(lambda: "killed by" in trace.read_text(), "the end of the trace")
        unsynced, written, owed, fresh, acknowledged = set(), set(), False, 0, 0
        for call, name, text in re.findall(r'(\w+)\(\d+<(.*?)>(?:, "(.*?)")?', trace.read_text()):
            if call == "fdatasync":
                unsynced.discard(name)
            elif name.endswith(".pcapng"):
                unsynced.add(name)
                written.add(Path(name).name)
                owed = True
            elif name.endswith(".state"):
                assert not unsynced
                unsynced.add(name)
                owed = False
                fresh += 1
            elif name.startswith("socket") and text.split("\\x")[14:15] == ["06"]:
                assert not unsynced and not owed
                acknowledged += bool(fresh)
                fresh = 0
        assert written == {file.name for file in sender.files()}
        assert acknowledged >= 3 and stored(sender) == frames


def test_nothing_is_written_at_the_sender_while_the_collector_keeps_up():
    with Site(disk="16m") as site:
        site.start()
        sender = site.add_sender()
        sender.start()
        site.collector.wait_for("has connected")

        def spool():
            return {path.name: path.stat().st_mtime_ns for path in sender.spool.iterdir()}
        before = spool(), sender.spool.stat().st_mtime_ns
        for _ in range(15):
            sender.send(100)
            time.sleep(0.16)
        assert (spool(), sender.spool.stat().st_mtime_ns) == before
        assert sender.stop()["acknowledged"] == 1500
        assert not sender.audit()


def test_a_quiet_link_flushes_within_a_second():
    with Site(disk="1m") as site:
        site.start()
        sender, delays = site.add_sender(), []
        sender.start()
        site.collector.wait_for("has connected")
        # The best of a few, because the machine may be busy.
        while len(delays) < 5 and min(delays, default=1) >= 1:
            began = time.monotonic()
            sender.send(1)
            wait_until(lambda: any(payload(0, len(delays)) in path.read_bytes()
                                   for path in sender.files()), "the packet")
            delays.append(time.monotonic() - began)
        assert min(delays) < 1


@pytest.mark.slow
def test_both_sides_find_a_dead_link_and_lose_nothing(site):
    site.start()
    sender = site.add_sender()
    process = sender.start()
    # The collector reports a connection before it welcomes the sender. Packets come only after.
    sender.send(100)
    await_stored(sender, 100)
    sender.partition()
    began = time.monotonic()
    sender.send(100)
    site.collector.wait_for("silent")
    sender.partition(outward=False)
    process.wait_for("silent")
    assert time.monotonic() - began < 15
    sender.partition(False, False)
    await_stored(sender, 200)
    assert sender.stop()["connections"] == 2
    assert not sender.audit()


def test_the_spool_survives_a_restart_and_a_kill(site):
    sender = site.add_sender()
    fill_spool(sender, 500)
    sender.start()
    sender.send(700)
    wait_until(lambda: sum(batch.count for batch in sender.spooled()) == 1200, "the spool")
    sender.kill()
    site.start()
    summary = drain_spool(sender)
    assert summary["recovered"] == summary["acknowledged"] == 1200
    assert sender.audit() == [Gap(sender.lives[1].run, 700, 0, "died")]


@pytest.mark.parametrize("victim, offset", [(1, 1000), (1, 0), (1, 9), (1, 32), (1, 43), (0, 43),
                                            (0, 12)],
                         ids=["record", "magic", "size", "count", "id", "first id", "version"])
def test_damage_in_the_spool_costs_one_batch_which_is_a_gap(site, victim, offset):
    sender = site.add_sender()
    fill_spool(sender, 2000)
    path, at, _, first, count = sender.spooled()[victim]
    data = bytearray(path.read_bytes())
    if not victim:  # as in each file but a run's first, no empty batch comes before it
        del data[:at]
        at = 0
    if offset == 9:
        struct.pack_into("<I", data, at + 8, 294912)
    else:
        data[at + offset] ^= 2
    path.write_bytes(data)
    site.start()
    assert drain_spool(sender)["acknowledged"] == 2000 - count
    assert sender.audit() == [Gap(sender.lives[0].run, first, count, "dropped")]


def test_a_torn_spool_file_gives_its_whole_batches(site):
    sender = site.add_sender()
    fill_spool(sender, 1000)
    path, at, *_, count = sender.spooled()[-1]
    path.write_bytes(path.read_bytes()[:at + 60])
    site.start()
    assert drain_spool(sender)["acknowledged"] == 1000 - count
    assert "torn" in sender.lives[-1].process.err
    assert sender.audit() == [Gap(sender.lives[0].run, 1000 - count, count, "dropped")]


@pytest.mark.parametrize("disturb, loses", [
    (lambda spool: max(spool.glob("*.batches")).unlink(), False),
    (lambda spool: spool.rename(spool.with_name("away")), False),
    (lambda spool: min(spool.glob("*.batches")).unlink(), True),
    (lambda spool: os.truncate(max(spool.glob("*.batches")), 0), True), (shutil.rmtree, True)],
    ids=["rm open file", "mv folder", "rm closed file", "truncate", "rm folder"])
def test_only_what_the_next_run_will_find_counts_as_spooled(site, disturb, loses):
    sender = site.add_sender(*SMALL, "--spool-size", "8M")
    process = sender.start("--immediate-mode")
    sender.send(3000)
    wait_until(lambda: len(list(sender.spool.glob("*.batches"))) > 1, "a second spool file")
    process.popen.send_signal(signal.SIGSTOP)
    disturb(sender.spool)
    process.popen.send_signal(signal.SIGCONT)
    sender.send(1000)
    summary = stop_at_once(sender)
    lost = summary["drops"]["spool"]
    assert summary["spooled"] == sum(batch.count for batch in sender.spooled()) == 4000 - lost
    assert bool(lost) == loses and re.search("was deleted|were deleted", process.err)
    site.start()
    assert drain_spool(sender)["acknowledged"] == 4000 - lost
    assert sum(gap.count for gap in sender.audit()) == lost


def test_a_spool_that_is_deleted_between_runs_but_for_its_note_is_a_gap(site):
    sender = site.add_sender()
    fill_spool(sender, 1000)
    for path in sender.spool.glob("*.batches"):
        path.unlink()
    site.start()
    drain_spool(sender)
    assert sender.audit() == [Gap(sender.lives[0].run, 0, 1000, "dropped")]


def test_a_burst_far_larger_than_memory_is_spooled_whole():
    with Site() as site:
        sender = site.add_sender(*SMALL)
        sender.spool.mkdir()
        sender.host.run("mount", "-t", "tmpfs", "tmpfs", sender.spool)
        process = sender.launch("-i", "s0", "-B", 65536, "udp").wait_for('"ready"')
        # From a full ring, the packets come as fast as the sender can take them.
        process.popen.send_signal(signal.SIGSTOP)
        for _ in range(10000):
            sender.socket.sendto(bytes(1000), (sender.hub, DISCARD))
        process.popen.send_signal(signal.SIGCONT)
        process.popen.send_signal(signal.SIGTERM)
        assert added_up(process.wait().summary)["spooled"] == 10000


@pytest.mark.parametrize("change", ["key", "mode"])
def test_a_sender_that_has_worked_outlasts_a_refusal(site, change):
    site.host.run(COLLECT, "--new-key", site.folder / "other")
    right, sender, local = site.security, site.add_sender(), site.folder / "local.pcap"
    wrong = ["--key-file", site.folder / "other"] if change == "key" else ["--insecure"]
    says = "it has another key" if change == "key" else "that the collector has a key file"

    def restart_collector(security):
        site.collector.stop()
        site.security = security
        site.start()
        site.security = right
    site.start()
    process = sender.start("--immediate-mode", "-w", local)
    wait_until(lambda: site.shown(sender)["state"] == "connected", "the welcome")
    restart_collector(wrong)
    process.wait_for(says)
    sender.send(100)
    assert stop_at_once(sender)["spooled"] == len(read_pcap(local)) == 100
    # The spool remembers that the sender has worked.
    sender.start().wait_for(says)
    sender.send(50)
    restart_collector(right)
    wait_until(lambda: len(sender.files()) == 2, "both runs")
    assert sender.stop()["acknowledged"] == 150 and not sender.audit()


def test_a_spool_does_not_make_a_sender_that_never_worked_outlast_a_refusal(site):
    site.start()
    sender, site.security = site.add_sender(), ["--insecure"]
    for _ in range(2):
        assert "takes only TLS" in sender.launch("-i", "s0", "udp").wait(1).err


def test_another_ids_spool_is_refused_and_kept(site):
    sender = site.add_sender()
    fill_spool(sender, 10)
    own, sender.id = sender.id, "other"
    assert f"holds packets of the id '{own}'" in sender.launch("-i", "s0").wait(1).err
    sender.id = own
    site.start()
    assert drain_spool(sender)["acknowledged"] == 10
    assert not sender.audit()


@pytest.mark.parametrize("spool", [False, True], ids=["memory", "spool"])
def test_what_finds_no_room_is_a_gap_of_the_exact_size(site, spool):
    sender = site.add_sender(*SMALL, *["--spool-size", "1M"] * spool, spool=spool)
    process = sender.start()
    sender.send(6000)
    process.wait_for("packets are being dropped")
    if spool:
        process.wait_for("reached its limit")
        assert 0 < sum(path.stat().st_size for path in sender.spool.iterdir()) <= 1e6
    site.start()
    wait_until(lambda: sender.is_known() and sender.gaps(), "the gap")
    sender.send(10)
    lost = sender.stop()["drops"]["memory"]
    assert 0 < lost == sum(gap.count for gap in sender.audit())


def test_runs_that_die_beside_a_full_spool_are_all_reported(site):
    sender = site.add_sender("--spool-size", "1M")
    sender.start("--immediate-mode")
    sender.send(3000)
    assert stop_at_once(sender, status=1)["drops"]["memory"]
    # Ever smaller batches take what room is left.
    for count in 50, 7, 1:
        while True:
            sender.start("--immediate-mode")
            sender.send(count)
            dropped = stop_at_once(sender, status=None)["drops"]["memory"]
            assert sender.lives[-1].process.status == (1 if dropped else 0)
            if dropped:
                break
    for _ in range(3):
        sender.start("--immediate-mode")
        sender.send(5)
        sender.kill()
    site.start()
    drain_spool(sender)
    first = sender.audit()[0]
    assert first.first + first.count == 3000


def test_what_dies_in_memory_is_a_gap_once_the_next_run_connects(site):
    site.start()
    sender = site.add_sender(spool=False)
    sender.start()
    sender.send(100)
    await_stored(sender, 100)
    assert sender.is_known()
    sender.partition()
    sender.send(50)
    sender.kill()
    sender.partition(False, False)
    sender.start()
    sender.send(20)
    await_stored(sender, 120)
    assert sender.is_known() and sender.stop()
    assert sender.audit() == [Gap(sender.lives[0].run, 100, 0, "died")]
    assert "has a gap: it died" in site.collector.err


def test_packets_with_nowhere_to_wait_fail_the_run(site):
    sender = site.add_sender(spool=False)
    process = sender.start()
    sender.send(30)
    assert stop_at_once(sender, status=1)["drops"]["memory"] == 30
    assert "30 packets were given up" in process.err and "--spool" in process.err


def relay_all_but_acknowledgements(listener, upstream):
    with listener, upstream, listener.accept()[0] as downstream:
        upstream.connect(("127.0.0.1", PORT))
        upstream.sendall(downstream.recv(4096))
        downstream.sendall(upstream.recv(56, socket.MSG_WAITALL))
        with contextlib.suppress(ConnectionError):
            while data := downstream.recv(65536):
                upstream.sendall(data)


@pytest.mark.slow
def test_a_spool_of_more_runs_than_the_collector_remembers_is_stored_once():
    with Site(insecure=True) as site:
        sender = site.add_sender()
        for _ in range(33):
            fill_spool(sender, 1)
        site.start()
        listener, upstream = (socket_in(site.host, socket.SOCK_STREAM) for _ in range(2))
        listener.bind((sender.hub, PORT + 1))
        listener.listen()
        relay = threading.Thread(target=relay_all_but_acknowledgements, args=(listener, upstream),
                                 daemon=True)
        relay.start()
        process = sender.launch("-i", "s0", "udp", port=PORT + 1)
        wait_until(lambda: site.shown(sender)["packets"], "packets that are not acknowledged")
        kill(process)
        relay.join()
        assert drain_spool(sender)["acknowledged"] == 33
        sender.audit()
        assert site.collector.stop() and site.shown(sender)["duplicated"]


def test_a_full_disk_stops_acknowledgements_until_there_is_room():
    with Site(disk="8m") as site:
        site.start()
        sender = site.add_sender()
        process = sender.start()
        sender.send(100)
        await_stored(sender, 100)
        site.fill_disk(leaving=20000)
        sender.send(1000)
        site.collector.wait_for("not acknowledging host0").wait_for("No space left")
        process.wait_for("its disk is full")
        wait_until(lambda: site.shown(sender)["state"] == "not_stored", "the state")
        assert sender.captured() == 1100 and "100 packets acknowledged" in process.err
        assert site.shown(sender)["packets"] == 100
        site.free_disk()
        site.collector.wait_for("being stored again")
        assert sender.stop()["acknowledged"] == 1100
        assert not sender.audit()


def test_other_programs_read_the_files_after_a_crash(site):
    site.start("-C", 1)
    sender = site.add_sender()
    sender.start()
    sender.send(2000)
    await_stored(sender, 2000)
    kill(site.collector)
    torn = sender.files()[-1]
    torn.write_bytes(torn.read_bytes() + struct.pack("<II", 6, 1000) + bytes(50))
    sender.send(500)
    site.start("-C", 1)
    assert sender.stop()["acknowledged"] == 2500

    def lines(*command):
        return subprocess.run(command, check=True, text=True, capture_output=True).stdout.split()
    files, merged = sender.files(), site.folder / "all.pcapng"
    lengths = [str(len(payload(0, number))) for number in range(2500)]
    assert len(files) >= 3
    words = [word for path in files
             for word in site.host.run("tcpdump", "-Z", "root", "-nqr", path).out.split()]
    assert [after for word, after in zip(words, words[1:]) if word == "length"] == lengths
    lines("mergecap", "-w", merged, *files)
    assert [int(length) - 8 for length in lines("tshark", "-nr", merged, "-Tfields", "-e",
                                                "udp.length")] == list(map(int, lengths))
    assert not sender.audit()


def test_deleting_a_damaged_state_keeps_the_files_and_the_gaps(site):
    site.start()
    sender = site.add_sender()
    sender.start()
    sender.kill()
    sender.start()
    sender.send(10)
    sender.stop()
    site.collector.stop()
    gaps = sender.gaps()
    (sender.shelf / ".state").write_bytes(bytes(8192))
    assert "delete .state" in site.launch().wait(1).err
    (sender.shelf / ".state").unlink()
    site.start()
    drain_spool(sender)
    assert gaps and sender.audit() == gaps


def test_what_the_capture_ring_drops_is_a_gap_of_the_same_size(site):
    site.start()
    sender = site.add_sender(spool=False)
    process = sender.start("-B", 1024)
    process.popen.send_signal(signal.SIGSTOP)
    sender.send(5000)
    process.popen.send_signal(signal.SIGCONT)
    summary = process.stop().summary
    assert 0 < summary["drops"]["ring"] == sum(gap.count for gap in sender.gaps())
    assert summary["acknowledged"] + summary["drops"]["ring"] == 5000
