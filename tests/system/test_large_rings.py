"""RX rings of up to a million frames, rings that are given as a time, and the size to advise."""
import os
import re
import signal
import time

import pytest
from lab import CLIENT, SERVER, wait_until


def ring_finding(summary):
    return next(found for found in summary["findings"] if found["id"] == "ring_drops")


def stall(pair, server, frames):
    """The frames arrive while the server is stopped. It then has time to catch up."""
    server.popen.send_signal(signal.SIGSTOP)
    os.waitpid(server.pid, os.WUNTRACED)
    pair.client("-n", frames)
    server.popen.send_signal(signal.SIGCONT)
    time.sleep(0.2)


def test_a_ring_for_a_time_holds_what_arrives_in_that_time(pair):
    server = pair.start_server("--rx-ring", "100ms@600k")
    assert (server.ready["rx_ring_frames"], server.ready["rx_ring_pps"]) == (65536, 600e3)
    assert "65536 frames, which last 109.2 ms at 600000 frames/s" in server.err
    assert "129 MiB" in server.err
    stall(pair, server, 65536 + 10)
    got = server.stop().summary
    assert (got["received"], got["drops"]["rx_ring"]) == (65536, 10)


def test_a_long_ring_is_granted_or_refused_with_one_that_is(pair):
    """Only an older kernel refuses."""
    server = pair.b.run(SERVER, "--json", "-i", "b0", "--check", "--rx-ring", "256Ki", status=None)
    size = 262144
    if server.status:
        size = int(re.findall(r"at most (\d+) frames, or a newer kernel", server.err)[0])
        server = pair.b.run(SERVER, "--json", "-i", "b0", "--check", "--rx-ring", size)
    assert server.ready["rx_ring_frames"] == size >= 131072


def test_a_listening_server_takes_a_time_too(pair):
    server = pair.start_server("--listen", pair.B, "--insecure", "--rx-ring", "5ms")
    assert server.ready["rx_ring_frames"] == 16384 and "assumed" in server.err


@pytest.mark.parametrize("ring", [64, 1024])
def test_the_advised_size_is_for_the_longest_stall_and_is_enough(pair, ring):
    def run(size):
        server = pair.start_server("--rx-ring", size)
        for frames in 3000, 6000, 3000:
            stall(pair, server, frames)
        return server.stop().summary

    finding = ring_finding(run(ring))
    assert "was 6000 frames" in finding["message"] and finding["command"] == "--rx-ring 8192"
    assert run(8192)["received"] == 12000


def test_no_size_is_advised_to_a_receiver_that_is_too_slow(pair):
    """The server's one CPU goes to the client, but for a small share. It echoes, which is slow."""
    cpu = min(os.sched_getaffinity(0))
    pair.know_neighbours()
    server = pair.b.start("nice", "-n", 10, SERVER, "--json", "-i", "b0", "--action", "echo",
                          "--cpus", cpu, "--rx-ring", 16384).wait_for('"ready"')
    client = pair.start_client("-t", 20, "--cpus", cpu)
    wait_until(lambda: any(line["totals"]["sent"] > 50000 for line in server.of_type("interval")),
               "several ringfuls")
    client.stop()
    finding = ring_finding(server.stop().summary)
    assert "No ring size would do: for" in finding["message"] and finding["command"] is None


@pytest.mark.parametrize("ring", ["8192", "5ms@1Mpps"])
def test_the_ring_of_a_receiving_interface_does_not_concern_the_sending_method(pair, ring):
    pair.a.configure("ip link add t0 type veth peer t1; ip addr add 198.19.5.1/24 dev t0;"
                     "ip addr add 198.19.5.2/24 dev t1; ip link set t0 up; ip link set t1 up")
    summary = pair.a.run(CLIENT, "--json", "-i", "t0", "--rx-interface", "t1", "--method",
                         "af-packet", "--rx-ring", ring, "-n", 100, "-r", "5k",
                         "198.19.5.2").summary
    assert summary["received"] == 100


@pytest.mark.parametrize("value, words", [
    ("1m", "minutes, milliseconds or millions"), ("1M", "such as 1048576"),
    ("2Mi", "64 to 1048576"), ("1s", "at most 524.2 ms"), ("5ms@0", "after the @"),
    ("64k", "as 64Ki"), ("1h", "in ns, us, ms or s"),
    ("1s@10%", "at most 704.6 ms"), ("5@1M", "200ms@1Mpps")])
def test_a_ring_that_cannot_be_is_refused_with_what_works(pair, value, words):
    assert words in pair.b.run(SERVER, "-i", "b0", "--rx-ring", value, status=2).err


@pytest.mark.needs_linux("6.4", "an older kernel refuses so long a ring first")
def test_what_memory_cannot_give_is_refused_before_any_is_taken(pair):
    def refusal(*prefix):
        usage = pair.folder / "usage"
        error = pair.b.run("/usr/bin/python3", "-c", MEASURE, usage, *prefix, SERVER, "-i", "b0",
                           "--rx-ring", "1Mi", status=1).err
        assert int(usage.read_text()) < 256 << 10
        return error

    assert "ulimit -l" in refusal("prlimit", "--memlock=8388608", "setpriv", "--bounding-set",
                                  "-ipc_lock")
    (pair.folder / "meminfo").write_text("MemAvailable: 1048576 kB\n")
    pair.b.configure(f"mount --bind {pair.folder}/meminfo /proc/meminfo")
    assert "can spare 1024 MiB: use an RX ring of at most 262144 frames" in refusal()


MEASURE = """import resource, subprocess, sys
status = subprocess.call(sys.argv[2:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=open(sys.argv[1], "w"))
sys.exit(status)"""
