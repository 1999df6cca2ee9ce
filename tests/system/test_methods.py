"""--method and --compare, judged by tshark and the kernel's counters."""
import os
import time
from collections import Counter
from pathlib import Path

import pytest
from frames import stamped
from lab import BUILD, CLIENT, Pair, wait_until
from limits import version
from wire import Capture, wait_for_frames, write_pcap

LINK = ["af-packet", "packet-ring", "pcap"]
UDP = ["udp", "udp-connected", "udp-gso"]
OTHERS = [*LINK, "raw", *UDP]
# test_packet_gso.py has the tests of that method. A comparison lists it on every kernel.
ALL = ["af-xdp", *OTHERS, "packet-gso"]
RUNNING = ALL if version(os.uname().release) >= version("6.2") else ALL[:-1]
GOOD = "1"
OUTRUNS = pytest.mark.needs_real_cpu("the sender must outrun the qdisc")
# Older kernels refuse UDP GSO on a device without checksum offload.
GSO_NEEDS_OFFLOAD = version(os.uname().release) < version("6.11")
WITH_SOFTWARE_CHECKSUMS = OTHERS[:-1] if GSO_NEEDS_OFFLOAD else OTHERS


@pytest.fixture
def quiet(pair):
    pair.know_neighbours()
    return pair


def in_software(pair, checksums=not GSO_NEEDS_OFFLOAD):
    """veth would leave checksums and GSO to a NIC that is not there."""
    pair.a.run("ethtool", "-K", "a0", "tx", "off" if checksums else "on", "tx-udp-segmentation",
               "off")


def remove_link(pair):
    """Linux 6.12 divides by zero if a send that bypasses the qdisc is under way at the removal."""
    pair.a.ip("link set a0 down")
    time.sleep(0.3)
    pair.a.ip("link del a0")


def send(pair, method, *options, **more):
    summary = pair.client("--method", method, *options, **more).summary
    assert summary["method"] == method
    assert summary["offered"] == summary["sent"] + summary["dropped"]
    return summary


def as_nobody(pair, *options, status=0):
    """By descriptors, as the way to the build may be closed to other users."""
    program, libraries = (os.open(path, os.O_RDONLY) for path in (CLIENT, BUILD / "src"))
    search = f"/proc/self/fd/{libraries}:/proc/self/fd/{libraries}/capture"
    try:
        return pair.a.run("setpriv", "--reuid", 65534, "--regid", 65534, "--clear-groups",
                          "--pdeathsig", "KILL", "env",
                          f"LD_LIBRARY_PATH={search}", f"/proc/self/fd/{program}",
                          "--json", *options, status=status, pass_fds=(program, libraries))
    finally:
        os.close(program)
        os.close(libraries)


def shape(pair, settings):
    pair.a.run("tc", "qdisc", "replace", "dev", "a0", *settings.split())


def rows(client):
    return {row["method"]: row for row in client.summary["methods"]}


@pytest.mark.parametrize("to", [Pair.B, Pair.B6])
def test_frames_on_the_wire(lab, to):
    pair = lab(ipv6=to == Pair.B6)
    in_software(pair, checksums=True)
    ip, own, smallest = ("ip", Pair.A, 64) if to == Pair.B else ("ipv6", Pair.A6, 66)
    cases = [(("-s", 1518), {1518: 120}), (("-s", "100-109"), dict.fromkeys(range(100, 110), 12)),
             (("-s", "imix"), {smallest: 70, 594: 40, 1518: 10})]
    runs = list(enumerate(((method, *case) for method in WITH_SOFTWARE_CHECKSUMS for case in cases),
                          5000))
    capture = Capture(pair.b, "b0", 120 * len(runs), "udp")
    for port, (method, options, sizes) in runs:
        summary = send(pair, method, "-n", 120, "-p", port, *options, to=to)
        assert (summary["sent"], summary["bytes"]) == (120, sum(s * n for s, n in sizes.items()))
    seen = capture.fields("udp.dstport", "frame.len", f"{ip}.src", f"{ip}.dst", "eth.dst",
                          "udp.checksum.status")
    assert {row[3:] for row in seen} == {(to, Pair.B_MAC, GOOD)}
    for port, (method, _, sizes) in runs:
        mine = [row for row in seen if row[0] == str(port)]
        assert Counter(int(row[1]) + 4 for row in mine) == sizes, method
        sources = {row[2] for row in mine}
        assert sources == {own} if method in UDP else len(sources) == 120, method


def test_ports_sources_and_short_payloads(quiet):
    in_software(quiet, checksums=True)
    capture = Capture(quiet.b, "b0", 8 * len(OTHERS), "udp")
    expected = []
    for number, method in enumerate(OTHERS):
        ports = [7000] if method in UDP[1:] else [7000, 7001]
        payload = 0 if method == "udp-gso" else number
        send(quiet, method, "-n", 8, "-q", 2, "--payload", payload, "--src", Pair.A, "--src-port",
             6000 + number, "-p", f"{ports[0]}-{ports[-1]}")
        expected += [(Pair.A, str(6000 + number), str(port), str(28 + payload), GOOD)
                     for port in ports * (8 // len(ports))]
    assert sorted(capture.fields("ip.src", "udp.srcport", "udp.dstport", "ip.len",
                                 "udp.checksum.status")) == sorted(expected)


@pytest.mark.needs_real_cpu("veth's ring overflows at this rate")
@pytest.mark.parametrize("to", [Pair.B, Pair.B6])
def test_three_streams_on_one_queue_verify_and_keep_the_rate(lab, to):
    pair = lab(ipv6=to == Pair.B6)
    server = pair.start_server("--action", "verify", "--rx-ring", 32768)
    for method in OTHERS:
        summary = send(pair, method, "-n", 2100, "-q", 3, "-r", "50k", "--batch", 32, "--verify",
                       "-s", "imix", to=to)
        assert [queue["sent"] for queue in summary["queues"]] == [700] * 3, method
        assert summary["pps"] < 51_000, method
    summary = server.stop().summary
    assert (summary["received"], summary["streams"]) == (2100 * len(OTHERS), 3 * len(OTHERS))
    assert not any(summary[fault] for fault in ("lost", "duplicated", "corrupt"))


@pytest.mark.parametrize("method", UDP)
@pytest.mark.parametrize("to", [Pair.B, Pair.B6])
def test_udp_needs_no_privilege_and_no_known_neighbour(lab, method, to):
    pair = lab(ipv6=to == Pair.B6)
    server = pair.start_server("--action", "verify", "--expect", 2000)
    pair.a.ip("neigh flush all")
    assert to not in pair.a.ip("neigh")
    assert as_nobody(pair, "--method", method, "-n", 2000, "--verify", to).summary["sent"] == 2000
    assert server.stop().summary["received"] == 2000


def test_a_file_goes_through_the_link_level_methods_alone(quiet):
    frames = [stamped(number, length=18 + number) for number in range(1200)]
    write_pcap(quiet.folder / "in.pcap", frames)
    replay = ["--replay", quiet.folder / "in.pcap", "-i", "a0"]
    capture = Capture(quiet.b, "b0", len(frames) * len(LINK), "udp")
    for method in OTHERS:
        client = quiet.a.run(CLIENT, "--method", method, *replay, status=0 if method in LINK else 2)
        assert ("a source or a file" in client.err) == (method not in LINK)
    assert capture.frames() == frames * len(LINK)


def test_port_unreachable_does_not_stop_a_socket(quiet):
    quiet.b.run("sh", "-c", "echo 0 > /proc/sys/net/ipv4/icmp_ratemask")
    for method in UDP:
        replies = quiet.a.packets("a0", "rx")
        assert send(quiet, method, "-n", 1000)["sent"] == 1000
        assert quiet.a.packets("a0", "rx") > replies


def test_gso_packets_that_veth_counts_as_one(quiet):
    summary = send(quiet, "udp-gso", "-n", 1280)
    assert (summary["sent"], quiet.a.packets("a0", "tx")) == (1280, 20)
    assert [finding["id"] for finding in summary["findings"]] == ["no_wire", "gso_unsplit"]


def test_jumbo_frames_and_the_largest_batch(lab):
    pair = lab(mtu=9000)
    pair.know_neighbours()
    in_software(pair)
    for number, method in enumerate(OTHERS, 1):
        assert send(pair, method, "-n", 2500, "-s", 9018, "--batch", 1024)["sent"] == 2500
        assert pair.b.link("b0")["stats64"]["rx"]["bytes"] == number * 2500 * 9014


def test_frames_that_the_device_refuses_are_dropped(quiet):
    in_software(quiet)
    quiet.b.ip("link set b0 mtu 1000")
    for method in OTHERS:
        before = quiet.b.packets("b0", "rx")
        summary = send(quiet, method, "-n", 1200, "-s", "imix")
        assert summary["sent"] == quiet.b.packets("b0", "rx") - before == 1100, method


def test_a_flood_is_counted_as_the_device_counts_it(quiet):
    quiet.start_server("--action", "count")
    for method in OTHERS:
        before = quiet.a.packets("a0", "tx")
        summary = send(quiet, method, "-n", 40_000, "-q", 2)
        assert (summary["offered"], summary["sent"]) == (
            40_000, quiet.a.packets("a0", "tx") - before), method


@pytest.mark.parametrize("qdisc", ["holds", pytest.param("refuses", marks=OUTRUNS),
                                   pytest.param("drops in silence", marks=OUTRUNS)])
def test_only_what_leaves_a_qdisc_is_sent(quiet, qdisc):
    in_software(quiet)
    limit = 3000 if qdisc == "refuses" else 10_000_000
    shape(quiet, f"root handle 1: tbf rate 20mbit burst 2000 limit {limit}")
    if qdisc == "drops in silence":
        shape(quiet, "parent 1:1 pfifo_head_drop limit 20")
    for method in ["pcap", "raw", *UDP]:
        before = quiet.b.packets("b0", "rx")
        summary = send(quiet, method, "-n", 2000, "-q", 2)
        assert summary["sent"] == quiet.b.packets("b0", "rx") - before, method
        assert (summary["dropped"] == 0) == (qdisc == "holds"), method


@pytest.mark.parametrize("method", ["pcap", "udp"])
def test_a_stalled_qdisc_does_not_hold_the_run(quiet, method):
    shape(quiet, "root tbf rate 8bit burst 1600 limit 10000000")
    summary = send(quiet, method, "-t", "200ms")
    assert summary["sent"] == quiet.b.packets("b0", "rx")
    assert summary["drops"]["tx_ring"] > 0


@pytest.mark.parametrize("fault", ["link set a0 down", "link del a0", "no carrier"])
def test_losing_the_link_blocks_no_method(quiet, fault):
    clients = [quiet.start_client("--method", method, "-r", 2000, "-t", 60) for method in OTHERS]
    for client in clients:
        client.wait_for('"ready"')
    wait_for_frames(quiet, 4000)
    if fault == "link del a0":
        remove_link(quiet)
    else:
        quiet.b.ip("link set b0 down") if fault == "no carrier" else quiet.a.ip(fault)
    for client in clients * (fault != "link del a0"):
        client.popen.terminate()
    for client in clients:
        summary = client.wait(1 if fault == "link del a0" else 0).summary
        assert summary["offered"] == summary["sent"] + summary["dropped"]
        assert ("was removed" in client.err) == (fault == "link del a0"), client.command


def test_frames_for_a_neighbour_that_has_gone_are_not_sent(quiet):
    client = quiet.start_client("--method", "udp", "-r", "20k", "-t", 60)
    wait_for_frames(quiet)
    quiet.b.ip("addr flush dev b0")
    quiet.a.ip(f"neigh del {Pair.B} dev a0")
    wait_until(lambda: Pair.B in quiet.a.ip("neigh show nud incomplete nud failed"), "ARP")
    summary = client.stop().summary
    assert summary["dropped"] > 0
    assert 0 < summary["sent"] <= quiet.b.packets("b0", "rx")


def test_packet_sockets_receive_nothing(quiet):
    for method in LINK:
        quiet.start_client("--method", method, "--src", Pair.A, "-r", 1000, "-q", 2,
                           "-t", 60).wait_for('"ready"')
    wait_until(lambda: quiet.a.packets("a0", "rx"), "ICMP errors")
    sockets = [line.split() for line in
               Path(f"/proc/{quiet.a.pid}/net/packet").read_text().splitlines()[1:]]
    assert Counter(row[3] for row in sockets) == {"0000": 4, "0003": 2}
    assert quiet.a.run("ss", "-0", "--bpf").out.count("bpf filter (1):  0x06 0 0 0,") == 2


@pytest.mark.parametrize("options, refusing, words", [
    ("--mode zero-copy", OTHERS, "zero-copy"), ("--busy-poll", OTHERS, "busy-poll"),
    ("--latency", OTHERS, "AF_XDP alone"), ("--vlan 5", ["raw", *UDP], "VLAN"),
    (f"--dst-mac {Pair.B_MAC}", ["raw", *UDP], "MAC"), ("--proto icmp", UDP, "ICMP"),
    ("--src 198.18.0.0/24", UDP, "source address"), ("--src-port 5-6", UDP, "source port"),
    ("-p 5-6", UDP[1:], "destination port")])
def test_what_a_method_cannot_honour_is_refused(pair, options, refusing, words):
    for method in refusing:
        assert words in pair.client("--method", method, "-n", 1, *options.split(), status=2).err
    assert pair.a.packets("a0", "tx") == 0


def test_what_the_kernel_would_not_send_as_asked_is_refused(quiet):
    assert "own address" in quiet.client("--method", "udp", "--src", "198.18.0.9", status=1).err
    quiet.a.ip(f"route add {Pair.B} dev a0 mtu 1000")
    for method in ["raw", *UDP]:
        assert "at most 1018" in quiet.client("--method", method, "-s", 1019, status=1).err
    assert quiet.a.packets("a0", "tx") == 0


def test_a_comparison_interleaves_counts_and_ranks(quiet):
    server = quiet.start_server("--action", "verify", "--rx-ring", 32768)
    client = quiet.client("--compare", "-n", 1003, "--verify")
    trials = client.of_type("interval")
    assert [trial["round"] for trial in trials] == sorted([1, 2, 3, 4, 5] * len(RUNNING))
    assert len({trial["method"] for trial in trials[::len(RUNNING)]}) == 5
    ranked = client.summary["methods"][:len(RUNNING)]
    assert sorted(rows(client)) == sorted(ALL)
    assert [row["pps"] for row in ranked] == sorted((row["pps"] for row in ranked), reverse=True)
    for row in ranked:
        assert (row["sent"], row["device_packets"], row["error"]) == (1003, 1003, None)
        assert row["wire_bps"] == pytest.approx(row["pps"] * 84 * 8)
        assert row["min_pps"] <= row["pps"] <= row["max_pps"]
        assert 0 < row["cpu_ns_per_packet"] * row["sent"] < row["seconds"] * 1.1e9 + 1e6
    assert server.stop().summary["received"] == len(RUNNING) * 1003


def test_other_traffic_adds_nothing_to_a_comparison(quiet):
    quiet.start_client("--method", "af-packet", "-r", "20k", "-t", 60)
    wait_for_frames(quiet)
    found = quiet.client("--compare", "-n", 50, "-r", "5k").summary["methods"][:len(RUNNING)]
    assert {row["sent"] for row in found} == {50}
    assert sum(row["device_packets"] for row in found) > len(RUNNING) * 50


def test_a_comparison_lists_what_cannot_run(pair):
    found = rows(as_nobody(pair, "--compare", "-t", "50ms", "-r", "10k", "-p", "5000-5001", Pair.B))
    assert list(found)[0] == "udp" and found["udp"]["sent"] > 0
    assert all("CAP_NET_RAW" in found[method]["error"] for method in [*ALL[:5], "packet-gso"])
    assert all("destination port" in found[method]["error"] for method in UDP[1:])
    tagged = "--compare", "--vlan", 5, Pair.B
    assert "needs CAP_NET_RAW" in as_nobody(pair, *tagged, status=1).err
    assert "no method can run" in as_nobody(pair, "--dst-mac", Pair.B_MAC, *tagged, status=1).err


def test_the_table(quiet):
    text = quiet.a.run(CLIENT, "--compare", "-n", 1, "--proto", "icmp", Pair.B).out
    table = text[text.index("\nmethod "):].splitlines()[2:11]
    assert "[" + "#" * 30 + "]" in table[0] and all("bit/s" in line for line in table[:5])
    assert ["cannot run" in line and "ICMP" in line for line in table[5:]] == [True] * 4


@pytest.mark.parametrize("status", [0, 1], ids=["stopped", "interface removed"])
def test_a_comparison_that_is_cut_short_reports(quiet, status):
    client = quiet.start_client("--compare", "-r", "10k", "-t", "5m")
    wait_for_frames(quiet)
    remove_link(quiet) if status else client.popen.terminate()
    found = rows(client.wait(status))
    assert [method for method, row in found.items() if row["sent"]] == ["af-xdp"]


def firewall(pair, rule):
    """Returns a function that tells how many packets the rule has dropped."""
    pair.a.run("nft", "add table inet t; add chain inet t out { type filter hook output priority 0;"
               f" }}; add rule inet t out meta l4proto udp {rule} counter drop")
    return lambda: int(pair.a.run("nft", "list", "ruleset").out.split("packets ")[1].split()[0])


@pytest.mark.parametrize("method", ["raw", "udp", "udp-connected"])
@pytest.mark.parametrize("rule, drops", [
    ("numgen inc mod 2 0", 150), ("numgen inc mod 2 1", 150), ("numgen inc mod 100 70", 3)])
def test_what_the_firewall_drops_is_dropped_and_not_sent_again(quiet, method, rule, drops):
    dropped = firewall(quiet, rule)
    # The server takes the frames, so that no ICMP error comes back.
    server = quiet.start_server()
    summary = send(quiet, method, "-n", 300)
    assert summary["dropped"] == summary["drops"]["kernel"] == dropped() == drops
    assert server.stop().summary["received"] == summary["sent"] == 300 - drops
    if drops == 150:
        assert "firewall_drops" in [finding["id"] for finding in summary["findings"]]


@pytest.mark.parametrize("method", ["raw", *UDP])
def test_a_firewall_that_drops_everything_is_named(quiet, method):
    firewall(quiet, "")
    client = quiet.client("--method", method, "-n", 100, status=1)
    assert client.summary["dropped"] == 100 and "firewall" in client.err


@pytest.mark.parametrize("method", ["udp", "udp-connected"])
def test_icmp_errors_about_earlier_frames_drop_nothing(quiet, method):
    quiet.b.configure("echo 0 > /proc/sys/net/ipv4/icmp_ratemask")
    assert send(quiet, method, "-n", 2000)["sent"] == quiet.a.packets("a0", "tx") == 2000
    assert quiet.a.packets("a0", "rx") > 100
