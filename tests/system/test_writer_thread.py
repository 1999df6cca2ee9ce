"""fastpkt-capture under load, when its reading threads run at once and another thread writes."""
import contextlib
import ctypes
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from lab import CAPTURE, peak_kib, wait_until

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_FOR_THREADS_TOO = 0x40000000


@pytest.fixture
def quiet(pair):
    pair.know_neighbours()
    # Or the receiving host would answer each frame.
    pair.b.ip("addr flush dev b0")
    return pair


def start(pair, *options):
    return pair.b.start(CAPTURE, "-i", "b0", *options, "udp").wait_for("listening on")


def count(path):
    return int(subprocess.run(["tcpdump", "--count", "-r", "-"], input=path.read_bytes(),
                              check=True, capture_output=True).stdout.split()[0])


def writer_of(capture):
    return wait_until(lambda: [path.parent
                               for path in Path(f"/proc/{capture.pid}/task").glob("*/comm")
                               if path.read_text() == "fastpkt-writer\n"], "the writer")[0]


@contextlib.contextmanager
def held_still(task):
    """To the other threads, that is a disk that takes nothing."""
    def ptrace(request):
        assert not ctypes.CDLL(None).ptrace(request, int(task.name), None, None)
    ptrace(PTRACE_SEIZE)
    ptrace(PTRACE_INTERRUPT)
    os.waitpid(int(task.name), WAIT_FOR_THREADS_TOO)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH)


def test_a_stalled_disk_gives_counted_drops_and_takes_no_more_memory(quiet):
    out = quiet.folder / "out.pcapng"
    capture = start(quiet, "--json", "-w", out, "--write-buffer", "2MiB", "-B", "2048",
                    "--threads", 2)
    quiet.client("-n", 1)
    with held_still(writer_of(capture)):
        before = peak_kib(capture.pid)
        quiet.client("-n", 60_000, "--size", 1518)
        assert peak_kib(capture.pid) - before < 30_000, "the packets take 90 MB"
    summary = capture.stop().summary
    assert summary["drops"]["ring"] > 50_000 and summary["drops"]["disk"] == 0
    assert count(out) == summary["written"] == 60_001 - summary["drops"]["ring"]


def test_the_ring_is_read_while_the_disk_stalls(quiet):
    out = quiet.folder / "out.pcap"
    capture = start(quiet, "--json", "-w", out, "-B", "8192", "--immediate-mode")
    quiet.client("-n", 1)
    with held_still(writer_of(capture)):
        quiet.client("-n", 16_000, "--size", 1518, "-r", 20_000)
    # The ring alone holds about 5,000 of these packets.
    assert count(out) < 16_000
    assert capture.stop().summary["written"] == count(out) > 8_000


def test_the_writer_has_no_more_rights_than_the_readers(quiet):
    capture = start(quiet, "-w", quiet.folder / "out.pcap", "-Z", "nobody")
    quiet.client("-n", 1)
    status = (writer_of(capture) / "status").read_text()
    assert set(re.findall(r"Cap(?:Prm|Eff):\s+(\w+)", status)) == {"0" * 16}
    assert re.search(r"Uid:(\s+65534){4}", status)


@pytest.mark.needs_real_cpu("it measures a delay")
@pytest.mark.parametrize("name", ["out.pcap", "out.pcapng.gz"])
def test_packets_are_readable_within_a_second(quiet, name):
    out = quiet.folder / name
    capture, delays = start(quiet, "--json", "-w", out), []

    def readable():
        return subprocess.run(["capinfos", "-TrcM", out], text=True,
                              capture_output=True).stdout.split()[-1:]

    # A noisy machine may spoil a try.
    while len(delays) < 4 and min(delays, default=1) >= 1:
        quiet.client("-n", 5_001)
        sent = time.time()
        wait_until(lambda: readable() == [str(5_001 * (len(delays) + 1))], "the packets")
        delays.append(out.stat().st_mtime - sent)
    assert min(delays) < 1
    capture.stop(-9, signal.SIGKILL)


def test_threads_write_an_exact_count_within_a_limit_on_disk_use(quiet):
    capture = start(quiet, "--json", "-w", quiet.folder / "f.pcapng", "--threads", 3, "-c", 30_011,
                    "-C", 2, "--max-disk", "7M", "-z", "true")
    quiet.client("-n", 40_000, "--size", 500)
    summary = capture.wait().summary
    files = list(quiet.folder.glob("f.pcapng*"))
    assert summary["captured"] == summary["written"] == 30_011 and summary["files"] == 9
    assert 4e6 < sum(path.stat().st_size for path in files) <= 7e6
    assert all(count(path) for path in files)


def test_threads_print_whole_lines_in_order_for_each_source(quiet):
    capture = start(quiet, "--json", "--threads", 3, "-c", 20_011)
    quiet.client("-n", 25_000, "--src", "198.18.0.0/28")
    packets, times = capture.wait().of_type("packet"), {}
    for packet in packets:
        times.setdefault(packet["ip_src"], []).append(packet["time"])
    assert len(packets) == 20_011 and 3 < len(times) <= 16
    assert all(each == sorted(each) for each in times.values())


@pytest.mark.parametrize("options", [["--no-direct-io"],
                                     ["-r", "in", "-w", "out", "--write-buffer", "1M"]])
def test_options_for_the_disk_need_a_live_capture_to_a_file(host, options):
    assert "live capture" in host.run(CAPTURE, *options, status=2).err
