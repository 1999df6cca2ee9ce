"""What the tools say about a result, on veth. The rules themselves have unit tests."""
import os
import re
import signal
import time

import pytest
from frames import stamped
from lab import CLIENT, ROOT, SERVER, cpu_seconds
from wire import wait_for_frames, write_pcap
from written import save_profile

ABOUT_QUEUES = {"few_queues", "few_cores"}


def findings(process):
    return {finding["id"]: finding for finding in process.summary["findings"]}


def test_an_unlimited_run_below_line_rate_gives_its_causes(pair):
    client = pair.client("-n", 10_000)
    assert client.summary["line_rate_percent"] < 99
    assert "says nothing about a NIC" in findings(client)["copy_mode"]["message"]


def test_a_run_that_holds_its_rate_has_nothing_to_explain(pair):
    # A busy machine may delay the end of a run. That run must say so, and another one is tried.
    for _ in range(10):
        client = pair.client("-n", 2, "-r", 1)
        if client.summary["pps"] >= 0.99:
            break
        assert "rate_missed" in findings(client)
    assert client.summary["pps"] == pytest.approx(1, rel=0.01)
    assert findings(client) == {}


def test_a_rate_that_is_out_of_reach_is_pointed_out(pair):
    assert "rate_missed" in findings(pair.client("-t", 0.6, "-r", "1000Mpps"))


@pytest.mark.parametrize("stream, is_missed", [({"rate": "1000M"}, True),
                                               ({"rate": "1k", "count": 10}, False)])
def test_a_stream_is_held_to_its_rate_beside_one_that_has_none(pair, stream, is_missed):
    client = pair.client("-t", 0.6, "--profile", save_profile(pair, [stream, {}]))
    assert ("rate_missed" in findings(client)) == is_missed


@pytest.mark.parametrize("where", ["198.19.0.2", "-i a0"])
def test_check_finds_the_same_and_sends_nothing(lab, where):
    pair = lab(queues=2)
    pair.know_neighbours()
    crowded = ["--json", "-q", 2, "--cpus", min(os.sched_getaffinity(0))]
    checked = pair.a.run(CLIENT, "--check", *crowded, *where.split())
    assert pair.a.packets("a0", "tx") == 0
    assert {"copy_mode", "shared_core"} <= findings(checked).keys()
    ran = pair.a.run(CLIENT, *crowded, "-n", 10_000, pair.B)
    assert findings(ran)["shared_core"] == findings(checked)["shared_core"]


def test_check_on_the_server_ends_and_leaves_nothing(pair):
    server = pair.b.run(SERVER, "--json", "-i", "b0", "--check", "--busy-poll")
    assert "copy_mode" in findings(server)
    # Whether a veth can be polled depends on the kernel.
    assert len({"busy_poll_idle", "busy_poll_unavailable"} & findings(server).keys()) == 1
    assert "xdp" not in pair.b.link("b0")
    assert pair.b.run("cat", "/sys/class/net/b0/napi_defer_hard_irqs").out == "0\n"


def test_busy_polling_with_nothing_to_poll_is_reported_and_does_not_spin(lab):
    pair = lab(queues=2)
    # With fewer RX queues than its peer sends on, a veth takes only a generic program.
    pair.b.run("ethtool", "-L", "b0", "rx", 1)
    server = pair.start_server("--busy-poll")
    assert server.ready["xdp"] == "generic" and "busy polling is off" in server.err
    before = cpu_seconds(server.pid)
    time.sleep(0.4)
    assert cpu_seconds(server.pid) - before < 0.1
    assert "busy_poll_unavailable" in findings(pair.client("-n", 100, "--busy-poll"))
    assert server.stop().summary["received"] == 100
    assert "busy_poll_unavailable" in findings(server) and "busy_poll_idle" not in findings(server)


@pytest.mark.parametrize("queues, shares", [(1, [100, 0]), (2, [50, 50])])
def test_the_server_shows_the_balance_and_says_when_one_queue_takes_it_all(lab, queues, shares):
    pair = lab(queues=2)
    server = pair.start_server()
    pair.client("-n", 1000, "-q", queues)
    assert [queue["percent"] for queue in server.stop().summary["queues"]] == shares
    assert ("one_queue" in findings(server)) == (queues == 1)


def test_the_drivers_drop_counters_stand_beside_the_sockets(pair):
    server = pair.start_server("--rx-ring", 64)
    server.popen.send_signal(signal.SIGSTOP)
    os.waitpid(server.pid, os.WUNTRACED)
    pair.client("-n", 1000)
    server.popen.send_signal(signal.SIGCONT)
    got = server.stop().summary
    assert f"rx_queue_0_drops: {1000 - 64}" in pair.b.run("ethtool", "-S", "b0").out
    assert got["nic_counters"] == {"rx_queue_0_drops": got["drops"]["rx_ring"]}
    assert findings(server)["ring_drops"]["command"] == "--rx-ring 2048"


def test_a_busy_cpu_is_named_in_place_of_more_queues(lab):
    pair = lab(queues=2)
    cpu = min(os.sched_getaffinity(0))
    pair.a.start("taskset", "-c", cpu, "sh", "-c", "while :; do :; done")
    found = findings(pair.client("-t", 0.6, "-q", 1, "--cpus", cpu))
    assert f"waited for CPU {cpu} " in found["busy_cpu"]["message"]
    assert not ABOUT_QUEUES & found.keys()
    assert " sh\n" in pair.a.run("sh", "-c", found["busy_cpu"]["command"]).out


def test_a_replay_is_not_told_to_use_more_queues(lab):
    pair = lab(queues=2)
    write_pcap(pair.folder / "in.pcap", [stamped(0)])
    replay = "--replay", pair.folder / "in.pcap", "--loop", 0, "-r", "10M"
    assert ABOUT_QUEUES & findings(pair.client("--check", "-q", 1, "-r", "10M")).keys()
    assert findings(pair.client("--check", *replay)).keys() == {"copy_mode", "one_thread"}
    assert not ABOUT_QUEUES & findings(pair.client("-t", 0.6, *replay)).keys()


def test_a_server_that_was_held_up_is_not_short_of_queues(pair):
    server = pair.start_server("--rx-ring", 64)
    client = pair.start_client("-r", "50k", "-t", 1)
    wait_for_frames(pair)
    server.popen.send_signal(signal.SIGSTOP)
    time.sleep(0.2)
    server.popen.send_signal(signal.SIGCONT)
    client.wait()
    found = findings(server.stop())
    assert "ring_drops" in found and not ABOUT_QUEUES & found.keys()


def test_frames_that_are_too_long_for_the_receiver_are_not_blamed_on_queues(pair):
    pair.b.ip("link set b0 mtu 500")
    server = pair.start_server("--action", "count")
    sender = findings(pair.client("-t", 0.6, "-s", "64-1518"))
    receiver = findings(server.stop())
    assert "MTU" in sender["tx_drops"]["message"] and "MTU" in receiver["nic_drops"]["message"]
    assert not ABOUT_QUEUES & (sender | receiver).keys()


@pytest.mark.parametrize("device, advice", [
    ("ip tuntap add v0 mode tap", "holds this tap open"),
    ("ip link add v0 type veth peer v1", "other end of the pair"),
], ids=["tap", "veth"])
def test_a_virtual_device_without_carrier_has_no_cable_to_check(pair, device, advice):
    pair.a.configure(f"{device}; ip link set v0 up")
    client = pair.start_client("-i", "v0", "-n", 1).wait_for("waiting up to")
    assert advice in client.err and "cable" not in client.stop(1).err


def test_a_server_that_got_nothing_says_so(pair):
    assert "no_frames" in findings(pair.start_server("-t", 0.1).wait())


def test_the_line_rate_table_agrees_with_the_link_and_names_no_address(pair):
    pair.know_neighbours()
    table = pair.a.run(ROOT / "tests/bench/line_rate.py", "--sizes", "64,1518", "--seconds", 0.3,
                       "--rate", "20k", pair.B).out
    rows = [line.split(" | ") for line in re.findall(r"^\| (\d.*) \|$", table, re.MULTILINE)]
    assert [(row[0], row[5]) for row in rows] == [("64", "copy"), ("1518", "copy")]
    assert f"\n{pair.a.packets('a0', 'tx'):,} frames were sent" in table
    assert "veth has no wire" in table and "198.1" not in table
