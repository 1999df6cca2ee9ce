"""Zero-copy, RSS and placement against real drivers, on Debian's newest kernel."""
import contextlib
import ctypes
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from borrower import VERIFY, Borrower
from frames import stamped
from lab import BUILD, CAPTURE, CLIENT, SERVER, accounted, wait_until
from wire import Capture, inject, read_pcap, wait_for_frames
from written import save_profile

FRAMES = 4000
NEAR_CPUS = {2, 3}
KEY = ("6d:5a:56:da:25:5b:0e:c2:41:67:25:3d:43:a3:8f:b0:d0:ca:2b:cb:ae:7b:30:b4:77:cb:2d:a3:"
       "80:30:f2:0c:6a:42:b7:3b:be:ac:01:fa")


def transfer(pair, *options, server_options=(), frames=FRAMES):
    """A verified run that must lose nothing. Returns the client and the server."""
    server = pair.start_server("--action", "verify", "-n", frames, *server_options)
    client = pair.client("--verify", "-n", frames, *options)
    assert client.summary["sent"] == server.wait().summary["received"] == frames
    return client, server


def per_queue(process, verb="received"):
    return [queue[verb] for queue in process.summary["queues"]]


def busy_queues(process):
    return sum(count > 0 for count in per_queue(process))


@contextlib.contextmanager
def setting(host, change, undo):
    host.run("sh", "-ec", change)
    try:
        yield
    finally:
        host.run("sh", "-ec", undo)


@pytest.mark.parametrize("mode, size", [("zero-copy", 64), ("zero-copy", 1518), ("copy", 1518)])
def test_igb_carries_verified_frames_on_four_queues(igb, mode, size):
    forced = ["--mode", "copy"] * (mode == "copy")
    before = igb.b.packets("b0", "rx")
    client, server = transfer(igb, "-s", size, "-q", 4, *forced, server_options=forced)
    assert client.summary["mode"] == server.summary["mode"] == mode
    assert server.summary["bytes"] == FRAMES * size
    assert per_queue(client, "sent") == [FRAMES // 4] * 4 and busy_queues(server) == 4
    assert igb.b.packets("b0", "rx") - before == FRAMES
    assert client.ready["xdp"] == ("native" if mode == "zero-copy" else None)


def test_a_sender_waits_out_its_reset_and_leaves_the_hosts_traffic_alone(igb):
    client = igb.a.start(CLIENT, "--json", "-r", 200, "-t", 0, "--src", igb.A, igb.B)
    client.wait_for('"ready"')
    assert "attaching an XDP program to a0" in client.err and "waiting up to" in client.err
    assert igb.a.link("a0")["xdp"]["prog"]["name"] == "fastpkt_pass"
    server = igb.start_server()
    # More than the driver has buffers for, so they must come back to it.
    assert " 1500 received" in igb.a.run("ping", "-q", "-A", "-l", 50, "-c", 1500, igb.B).out
    assert {queue["cpu"] for queue in client.stop().summary["queues"]} == NEAR_CPUS
    assert client.summary["mode"] == "zero-copy" and client.summary["dropped"] == 0
    assert "one_queue" in [finding["id"] for finding in server.stop().summary["findings"]]


def test_zero_copy_frames_go_back_out_of_their_own_buffers(igb):
    reflector = igb.b.start(BUILD / "tests/reflect", "b0", 200).wait_for("ready")
    returned = Capture(igb.a, "a0", 200, "udp")
    frames = [stamped(i, length=18 + 7 * i) for i in range(200)]
    inject(igb, frames, linger=2)
    assert reflector.wait().out == "200 200\n"
    assert returned.frames() == [f[6:12] + f[:6] + f[12:] for f in frames]


def test_echo_in_zero_copy_answers_on_every_queue(igb):
    echo = igb.start_server("--action", "echo", "--rx-ring", 1024)
    counter = igb.a.start(SERVER, "--json", "-i", "a0", "--action", "count", "-n", FRAMES,
                          *igb.options).wait_for('"ready"')
    # Closing a zero-copy socket would restart a queue that answers are still coming in on.
    igb.client("-n", FRAMES, "-r", 3000, "-q", 1, "-s", 1518, "--mode", "copy")
    counter.wait()
    got = echo.stop().summary
    assert got["mode"] == "zero-copy" and accounted(got) == {} and busy_queues(echo) == 4
    assert got["sent"] == counter.summary["received"] == FRAMES


def test_round_trips_in_zero_copy_come_back_on_queues_that_do_not_send(igb):
    igb.start_server("--action", "echo", "--rx-ring", 1024)
    got = igb.client("--latency", "-n", 1200, "-r", 1000, "-q", 1, "-s", "imix").summary
    assert (got["mode"], got["received"], got["lost"]) == ("zero-copy", 1200, 0)
    assert [queue["sent"] for queue in got["queues"]] == [1200, 0, 0, 0]


def test_forwarding_shares_frames_between_two_drivers_or_falls_back(igb):
    def forward(out, far_end, *options):
        return igb.start_server("--action", "forward", "--out", out, "--dst-mac",
                                igb.b.link(far_end)["address"], "--rx-ring", 1024, *options)

    igb.b.ip("link add v0 up type veth peer v1")
    igb.b.ip("link set v1 up")
    ready = forward("v0", "v1", "--check").wait().ready
    assert ready["mode"] == ready["out"]["mode"] == "copy" and "v0 (veth)" in ready["fallback"]
    igb.b.ip("link del v0")

    for name in "virtio0", "virtio1":
        subprocess.run(f"ip link set {name} netns {igb.b.pid} up".split(), check=True)
    with setting(igb.b, "true", "ip link set virtio0 netns 1; ip link set virtio1 netns 1"):
        verifier = igb.b.start(SERVER, "--json", "-i", "virtio1", "--action", "verify", "-n", 2000,
                               *igb.options).wait_for('"ready"')
        forwarder = forward("virtio0", "virtio1")
        assert forwarder.ready["mode"] == forwarder.ready["out"]["mode"] == "zero-copy"
        assert igb.b.link("virtio0")["xdp"]["prog"]["name"] == "fastpkt_pass"
        igb.client("--verify", "-n", 2000, "-r", 1000, "-q", 1, "-s", 1518)
        # Four queues that merge into one keep no order between them.
        got = verifier.wait(None).judged()
        assert (got["received"], got["lost"], got["corrupt"], got["duplicated"]) == (2000, 0, 0, 0)
        assert accounted(forwarder.stop().summary) == {} and busy_queues(forwarder) == 4


def test_a_zero_copy_run_carries_on_when_its_link_returns(igb):
    server = igb.start_server("--action", "verify")
    client = igb.start_client("--verify", "-r", 500, "-t", 0, "-q", 2)
    wait_for_frames(igb)
    igb.a.ip("link set a0 down")
    time.sleep(1)
    igb.a.ip("link set a0 up")
    igb.know_neighbours()
    wait_for_frames(igb, 1500)
    sent, got = client.stop().summary, server.stop(None).judged()
    assert sent["link_gaps"] == 1 and sent["link_down_seconds"] > 0.5
    assert got["received"] + got["lost"] == sent["offered"]
    assert got["received"] > 1000 and got["corrupt"] == got["duplicated"] == 0


def test_a_full_ring_outlasts_a_link_that_goes_down(igb):
    before = igb.a.packets("a0", "tx")
    client = igb.start_client("-n", 600_000, "-q", 1)
    wait_for_frames(igb)
    igb.a.run("sh", "-ec", "ip link set a0 down; ip link set a0 up")
    igb.know_neighbours()
    sent = client.wait().summary
    assert sent["link_gaps"] == 1 and sent["sent"] + sent["dropped"] == 600_000
    assert sent["sent"] == pytest.approx(igb.a.packets("a0", "tx") - before, abs=256)


def test_busy_polling_sends_and_receives(igb):
    def polled():
        names, values = igb.b.run("cat", "/proc/net/netstat").out.splitlines()[:2]
        return int(dict(zip(names.split(), values.split()))["BusyPollRxPackets"])

    defer = "cd /sys/class/net/b0; echo {} > napi_defer_hard_irqs; echo {} > gro_flush_timeout"
    # After its first interrupt a queue stays silent for 2 s, so only polling finds the next frames.
    with setting(igb.b, defer.format(2, 2_000_000_000), defer.format(0, 0)):
        transfer(igb, "--busy-poll", "-q", 1, "-r", 300, server_options=["--busy-poll"],
                 frames=1000)
    assert polled() > 0


def test_the_command_of_busy_poll_idle_mends_it(igb):
    def findings():
        server = igb.start_server("--check", "--busy-poll", "--rx-ring", 256).wait()
        return {finding["id"]: finding["command"] for finding in server.summary["findings"]}

    undo = "cd /sys/class/net/b0; echo 0 > napi_defer_hard_irqs; echo 0 > gro_flush_timeout"
    with setting(igb.b, findings()["busy_poll_idle"], undo):
        assert not {"busy_poll_idle", "busy_poll_unavailable"} & set(findings())


def test_threads_and_memory_are_on_the_nics_node_away_from_the_interrupt(igb):
    client = igb.start_client("-q", 1, "-r", 100, "-t", 0).wait_for('"ready"')
    interrupt = re.search(r"(\d+):.* a0-tx-0", Path("/proc/interrupts").read_text())[1]
    interrupt_cpu = int(Path(f"/proc/irq/{interrupt}/effective_affinity_list").read_text())
    umem, = [line for line in Path(f"/proc/{client.pid}/numa_maps").read_text().splitlines()
             if "prefer" in line]
    assert "prefer:1" in umem and "N1=" in umem and "N0=" not in umem
    assert client.stop().summary["queues"][0]["cpu"] in NEAR_CPUS - {interrupt_cpu}


def test_reserved_huge_pages_are_used(igb):
    pool = "echo {} > /proc/sys/vm/nr_hugepages"
    with setting(igb.a, pool.format(16), pool.format(0)):
        client = igb.start_client("-q", 1, "-r", 100, "-t", 0).wait_for('"ready"')
        assert client.ready["huge_pages"]
        assert re.search(r"HugetlbPages:\s+[1-9]", Path(f"/proc/{client.pid}/status").read_text())
        client.stop()


def test_check_reads_the_nic_and_changes_none_of_its_settings(igb):
    def settings():
        return [igb.ethtool(f"{option} b0") for option in ["-l", "-g", "-a", "-x", "-k", "-c"]]

    before = settings()
    check = igb.b.run(SERVER, "--json", "-i", "b0", "--check", "--cpus", "0-1", *igb.options)
    commands = {finding["id"]: finding["command"] for finding in check.summary["findings"]}
    assert commands["wrong_numa_node"] == commands["shared_core"] == "ethtool -L b0 combined 2"
    assert commands["pause_frames"].startswith("ethtool -A b0")
    assert "shared_interrupt_core" in commands
    assert settings() == before


def test_the_default_sources_give_each_queue_its_share(igb):
    with setting(igb.b, f"ethtool -X b0 hkey {KEY} equal 4", "ethtool -X b0 default"):
        server = igb.start_server("--action", "count")
        igb.client("-n", 65536, "-r", "20k", "-q", 1)
        assert per_queue(server.stop()) == pytest.approx([65536 / 4] * 4, rel=0.02)


@pytest.mark.parametrize("fields, stated", [("sd", False), ("sdfn", False), ("sdfn", True)])
def test_the_rss_model_agrees_with_the_nic_under_a_weighted_table(igb, fields, stated):
    with setting(igb.b, f"ethtool -X b0 weight 1 2 0 5; ethtool -N b0 rx-flow-hash udp4 {fields}",
                 "ethtool -X b0 default; ethtool -N b0 rx-flow-hash udp4 sd"):
        server = igb.start_server("-p", "40000-40007")
        saved = igb.folder / "rss.txt"
        saved.write_text("root@b:~# ethtool -x b0\n" + igb.ethtool("-x b0")
                         + igb.ethtool("-n b0 rx-flow-hash udp4") * stated, newline="\r\n")
        ranges = ["-p", "40000-40007", "--src-port", "7-11"] * stated
        igb.client("--rss", saved, "-n", 3000, "-q", 2, *ranges)
        igb.client("--rss", saved, "-n", 1000, "-q", 1, "--target-queue", "0,3", "--mode", "copy")
        assert per_queue(server.stop()) == [1500, 1000, 0, 1500]


def test_packet_gso_on_igb_is_verified_and_loads_the_queues_equally(igb):
    saved = igb.folder / "rss.txt"
    saved.write_text(igb.ethtool("-x b0"))
    # The driver offers UDP segmentation, which QEMU's model of the NIC lacks.
    with setting(igb.a, "ethtool -K a0 tx-udp-segmentation off",
                 "ethtool -K a0 tx-udp-segmentation on"):
        before = igb.b.packets("b0", "rx")
        _, server = transfer(igb, "--method", "packet-gso", "--rss", saved, "--flows", 16, "-q", 1,
                             frames=800)
    assert per_queue(server) == [200] * 4
    assert igb.b.packets("b0", "rx") - before == 800


def test_the_advised_xps_gives_each_thread_of_packet_gso_one_tx_queue(igb):
    def advice(*more):
        summary = igb.client("--method", "packet-gso", "--verify", "--flows", 16, "-q", 2,
                             "-n", 320, *more).summary
        return [row["command"] for row in summary["findings"] if row["id"] == "shared_tx_queues"]

    def sent_by_queue():
        counters = igb.a.run("ethtool", "-S", "a0").out
        return [int(count) for count in re.findall(r"tx_queue_\d_packets: (\d+)", counters)]

    command, = advice("--check")
    with setting(igb.a, f"ethtool -K a0 tx-udp-segmentation off; {command}",
                 "ethtool -K a0 tx-udp-segmentation on;"
                 "for q in /sys/class/net/a0/queues/tx-*; do echo 0 > $q/xps_cpus; done"):
        igb.start_server("--action", "count")
        before = sent_by_queue()
        assert not advice()
        assert [now - then for now, then in zip(sent_by_queue(), before)] == [160, 160, 0, 0]


def test_a_server_on_igb_tests_both_ways_in_zero_copy_and_shares_its_rss_settings(igb):
    def test(*options):
        return igb.a.run(CLIENT, "--json", *igb.options, "--server", igb.B, "--insecure",
                         "-r", 1000, "--max-loss", 0, *options).summary

    def received_by_queue(end):
        return [queue["received"] for queue in end["queues"]]

    # The server is started before its table changes, and must still tell the new one.
    with setting(igb.a, "ethtool -G a0 rx 4096", "ethtool -G a0 rx 256"), \
            contextlib.closing(igb.start_server("--listen", ":7462", "--insecure")) as server, \
            setting(igb.b, "ethtool -X b0 weight 1 2 0 5", "ethtool -X b0 default"):
        both = test("--bidir", "-n", 1200)
        assert both["client"]["mode"] == both["server"]["mode"] == "zero-copy"
        assert received_by_queue(both["server"]) == [400, 400, 0, 400]
        assert received_by_queue(both["client"]) == [300] * 4
        assert both["jitter_ns"] > 0 and both["reverse"]["jitter_ns"] > 0
        assert received_by_queue(test("-n", 300, "--target-queue", 3)["server"]) == [0, 0, 0, 300]
        assert test("-n", 300, "--latency")["timed"] == 300
        server.stop()


def test_capturing_in_zero_copy_filters_in_the_driver_and_stamps_each_packet(igb):
    out = igb.folder / "out.pcap"
    capture = igb.b.start(CAPTURE, "--json", "-i", "b0", "--backend", "xdp", "--threads", 2, "-c",
                          1000, "-w", out, "udp dst port 5001").wait_for("listening on")
    assert " 1 received" in igb.a.run("ping", "-c", 1, igb.B).out
    igb.client("-n", 2000, "-p", "5000-5001", "-r", 2000, "-q", 1)
    assert capture.wait().summary["written"] == 1000
    assert {frame[36:38] for frame in read_pcap(out)} == {(5001).to_bytes(2, "big")}
    times = igb.b.run("tcpdump", "-Z", "root", "--nano", "-ttnr", out).out.splitlines()
    assert len({line.split()[0] for line in times}) == 1000


def test_jumbo_frames_fall_back_to_copy_mode_with_the_reason(igb):
    with setting(igb.a, "ip link set a0 mtu 9000", "ip link set a0 mtu 1500"), \
            setting(igb.b, "ip link set b0 mtu 9000", "ip link set b0 mtu 1500"):
        client, server = transfer(igb, "-s", 9018, "-q", 1, "-r", 500, frames=500)
    assert "no zero-copy at an MTU of 9000" in client.ready["fallback"]
    assert server.ready["xdp"] == "generic" and "mtu 1500" in server.ready["fallback"]
    assert server.summary["bytes"] == 500 * 9018


def test_an_mtu_that_fits_one_buffer_keeps_zero_copy(igb):
    with setting(igb.a, "ip link set a0 mtu 3020", "ip link set a0 mtu 1500"):
        assert igb.client("-n", 10, "-q", 1).summary["mode"] == "zero-copy"


def test_a_route_through_a_vlan_device_gives_tagged_frames_on_its_parent(pair):
    for host, name, number in [(pair.a, "a0", 1), (pair.b, "b0", 2)]:
        host.ip(f"link add {name}.7 link {name} up type vlan id 7")
        host.ip(f"addr add 198.19.7.{number}/24 dev {name}.7")
    capture = Capture(pair.b, "b0", 1, "vlan 7 and udp")
    assert pair.client("-n", 1, to="198.19.7.2").ready["interface"] == "a0"
    assert capture.frames()[0][12:18] == bytes.fromhex("8100 0007 0800")


TAGGED = stamped(0)[:12] + bytes.fromhex("8100 a064") + stamped(0)[12:]


@pytest.mark.parametrize("mtu, hook, end", [(1500, "native", signal.SIGINT),
                                            (9000, "generic", signal.SIGKILL)])
def test_an_echo_keeps_the_tag_that_igb_would_strip_and_the_nic_is_restored(igb, mtu, hook, end):
    with setting(igb.b, f"ip link set b0 mtu {mtu}; ip link add v link b0 up type vlan id 100",
                 "ip link set b0 mtu 1500; ip link del v"):
        before = igb.ethtool("-k b0")
        # The filter does not name VLANs, and matches the tagged frame as it does with stripping.
        server = igb.start_server("--action", "echo", "--rx-ring", 256, "--filter", "udp")
        assert server.ready["xdp"] == hook and "rx-vlan-hw-parse off" in server.err
        igb.wait_for_link()
        with setting(igb.a, "ip link add v link a0 up type vlan id 100", "ip link del v"):
            echo = Capture(igb.a, "a0", 1, "udp or (vlan and udp)")
            igb.a.run("/usr/bin/python3", "-Sc", "import _socket as s; p = s.socket(s.AF_PACKET, "
                      f"s.SOCK_RAW); p.bind(('a0', 0)); p.send({TAGGED})")
            assert echo.frames()[0][12:18] == TAGGED[12:18]
        server.stop(None, end)
        wait_until(lambda: igb.ethtool("-k b0") == before, "the NIC's settings to return")


def test_a_capture_without_privileges_keeps_tags_and_still_restores_the_nic(igb):
    before = igb.ethtool("-k b0")
    capture = igb.b.start(CAPTURE, "--json", "-i", "b0", "--backend", "xdp", "-Z", "nobody",
                          "-c", 5, "vlan 100").wait_for("listening on")
    igb.client("-n", 5, "-q", 1, "--mode", "copy", "--vlan", 100, "--dst-mac", igb.B_MAC)
    assert capture.wait().summary["captured"] == 5
    assert igb.ethtool("-k b0") == before


def test_copy_mode_may_have_a_whole_ring_of_full_size_frames_in_flight(igb):
    client = igb.start_client("--mode", "copy", "-q", 1, "-r", 10, "-t", 0).wait_for('"ready"')
    pidfd_getfd, process, buffers = 438, os.pidfd_open(client.pid), {}
    for path in Path(f"/proc/{client.pid}/fd").iterdir():
        if os.readlink(path).startswith("socket:"):
            copy = ctypes.CDLL(None).syscall(pidfd_getfd, process, int(path.name), 0)
            with socket.socket(socket.AF_UNIX, fileno=copy) as one:
                family = one.getsockopt(socket.SOL_SOCKET, socket.SO_DOMAIN)
                buffers[family] = one.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)
    os.close(process)
    af_xdp, charge_of_a_frame = 44, 2304
    assert buffers[af_xdp] >= 4096 * charge_of_a_frame


def test_virtio_net_carries_verified_frames_in_zero_copy(virtio):
    # QEMU's hub reorders what it has to queue, so this stays within the receiver's ring.
    for size in 64, 1518:
        client, server = transfer(virtio, "-s", size, "-r", 1000, frames=2000)
        assert client.summary["mode"] == server.summary["mode"] == "zero-copy"
        assert client.summary["line_rate_percent"] is None
    assert "speed of a0 is unknown" in virtio.client("-r", "50%", status=1).err


def test_zero_copy_ports_send_and_verify_both_ways_test_after_test(igb):
    with Borrower(igb.a, "a0") as a, Borrower(igb.b, "b0") as b:
        igb.wait_for_link()
        resets = igb.a.sysfs("a0", "carrier_changes")
        for size in 1518, 64:
            for end in a, b:
                end.sink(VERIFY, 1000)
            a.send(1000, igb.B, rate=1000, size=size)
            b.send(1000, igb.A, rate=1000, size=size)
            for end in a, b:
                assert (end.ask("end-send")["sent"], end.ask("end-sink")["passed"]) == (1000, 1)
        assert igb.a.sysfs("a0", "carrier_changes") == resets


def test_a_profile_goes_out_in_zero_copy_and_each_stream_verifies(igb):
    streams = [{"name": "voice", "dscp": "ef", "size": 200, "rate": 1000, "count": 500},
               {"name": "syn", "proto": "tcp", "size": "90-1518", "rate": 600, "count": 301},
               {"name": "ping", "proto": "icmp", "burst": 10, "rate": 400, "count": 202},
               {"name": "tunnel", "encap": "vxlan:7", "dst": igb.B, "count": 1003}]
    profile = save_profile(igb, streams)
    total = sum(stream["count"] for stream in streams)
    before = igb.b.packets("b0", "rx")
    client, server = transfer(igb, "--profile", profile, "-q", 2, frames=total,
                              server_options=["--profile", profile])
    assert client.summary["mode"] == server.summary["mode"] == "zero-copy"
    assert [(row["name"], row["received"], row["tail_checked"])
            for row in server.summary["by_stream"]] == [
        (stream["name"], stream["count"], True) for stream in streams]
    assert igb.b.packets("b0", "rx") - before == total
