"""What xdp-client puts on the wire, as tcpdump and tshark see it."""
import collections
import ipaddress
import os

import frames
import pytest
from lab import CLIENT, Pair
from wire import Capture

GOOD = "1"


def send_and_capture(pair, count, *options, to=Pair.B, expression="udp or (vlan and udp)"):
    capture = Capture(pair.b, "b0", count, expression)
    summary = pair.client("-n", count, *options, to=to).summary
    assert (summary["sent"], summary["dropped"]) == (count, 0)
    return capture


def test_an_address_alone_is_enough(pair):
    capture = Capture(pair.b, "b0", 300, "udp")
    client = pair.a.start(CLIENT, pair.B)
    seen = capture.fields("ip.src", "frame.len", "eth.src", "eth.dst", "ip.dst", "udp.srcport",
                          "udp.dstport", "udp.length", "ip.checksum.status", "udp.checksum.status")
    client.stop()
    assert [row[0] for row in seen] == [str(ipaddress.ip_address("198.18.0.0") + i)
                                        for i in range(300)]
    assert {row[1:] for row in seen} == {
        ("60", pair.A_MAC, pair.B_MAC, pair.B, "40000", "40000", "26", GOOD, GOOD)}


@pytest.mark.parametrize("options, to, length, udp_length, vlan", [
    ("--size 1518", Pair.B, 1514, 1480, ""),
    ("--size 65 --verify", Pair.B, 61, 27, ""),
    ("--payload 0", Pair.B, 60, 8, ""),
    ("--payload 101", Pair.B, 143, 109, ""),
    ("--vlan 4094 --verify", Pair.B, 60, 22, "4094"),
    ("--vlan 7 --size 1522", Pair.B, 1518, 1480, "7"),
    ("", Pair.B6, 62, 8, ""),
    ("--verify --vlan 7 --src-port 1-9", Pair.B6, 80, 22, "7"),
    ("--size 1517 --src 2001:2::/64", Pair.B6, 1513, 1459, ""),
])
def test_sizes_tags_and_checksums(lab, options, to, length, udp_length, vlan):
    capture = send_and_capture(lab(ipv6=True), 200, *options.split(), to=to)
    seen = capture.fields("frame.len", "udp.length", "vlan.id", "udp.checksum.status",
                          "ip.checksum.status", "_ws.malformed")
    assert set(seen) == {(str(length), str(udp_length), vlan, GOOD, GOOD * (to == Pair.B), "")}


@pytest.mark.parametrize("options, to, sizes", [
    ("--size imix", Pair.B, {64: 140, 594: 80, 1518: 20}),
    ("--size IMIX --verify --vlan 7", Pair.B6, {84: 140, 594: 80, 1518: 20}),
    ("--size 100-159 --verify", Pair.B, dict.fromkeys(range(100, 160), 4)),
])
def test_mixes_and_their_bit_rates(lab, options, to, sizes):
    pair = lab(ipv6=True)
    capture = Capture(pair.b, "b0", 240, "udp or (vlan and udp)")
    client = pair.client("-n", 240, "-r", "10Mbit", *options.split(), to=to)
    seen = capture.fields("frame.len", "udp.checksum.status", "ip.checksum.status", "_ws.malformed")
    assert collections.Counter(int(row[0]) + 4 for row in seen) == sizes
    assert {row[1:] for row in seen} == {(GOOD, GOOD * (to == Pair.B), "")}
    total = sum(size * count for size, count in sizes.items())
    wire_bits, summary = 8 * (total + 20 * 240), client.summary
    assert summary["bytes"] == total
    assert client.ready["target_pps"] == pytest.approx(240 * 10e6 / wire_bits)
    assert summary["wire_bps"] == pytest.approx(wire_bits / summary["seconds"])


@pytest.mark.parametrize("mtu, size", [(1500, "imix"), (9000, "64-9018")])
def test_frames_that_the_link_refuses_are_no_part_of_the_bytes_sent(lab, mtu, size):
    pair = lab(mtu=mtu)
    pair.know_neighbours()
    pair.b.ip("link set b0 mtu 1000")
    summary = pair.client("-n", 1200, "-s", size).summary
    device = pair.a.link("a0")["stats64"]["tx"]
    assert summary["dropped"] == device["dropped"] > 0
    assert summary["bytes"] == device["bytes"] + 4 * device["packets"]


@pytest.mark.parametrize("to, source, icmp, expression", [
    (Pair.B, Pair.A, "icmp", "icmp[0] == 0"),
    (Pair.B6, Pair.A6, "icmpv6", "icmp6 and ip6[40] == 129"),
])
def test_the_kernel_answers_echo_requests(lab, to, source, icmp, expression):
    pair = lab(ipv6=True)
    replies = Capture(pair.a, "a0", 20, expression)
    pair.client("--proto", "ICMP", "--src", source, "-n", 20, "-r", 1000, "-s", 101, to=to)
    number = "icmp.seq" if icmp == "icmp" else "icmpv6.echo.sequence_number"
    assert replies.fields(number, "frame.len") == [(str(i), "97") for i in range(20)]


@pytest.mark.parametrize("queues", [1, 3])
def test_the_queues_together_send_every_combination_once(lab, queues):
    capture = send_and_capture(lab(queues=queues), 16 * 4 * 2, "-q", queues, "--batch", 7,
                               "--src", "198.18.9.37/28", "-p", "5000-5003", "--src-port", "7-8")
    assert sorted(capture.fields("ip.src", "udp.dstport", "udp.srcport", "udp.checksum.status")) \
        == sorted((f"198.18.9.{host}", str(to), str(origin), GOOD) for host in range(32, 48)
                  for to in range(5000, 5004) for origin in (7, 8))


def test_stamps_are_as_documented_and_each_queue_is_a_stream(lab):
    capture = send_and_capture(lab(queues=2), 101, "-q", 2, "--verify", "--payload", 77)
    streams = collections.defaultdict(list)
    for frame in capture.frames():
        streams[int.from_bytes(frame[42:46], "little")].append(frame[42:])
    assert sorted(map(len, streams.values())) == [50, 51]
    for stream, payloads in streams.items():
        assert payloads == [frames.stamp(stream, i, 77) for i in range(len(payloads))]


def test_a_host_name_and_a_link_local_address_are_destinations(lab):
    pair = lab(ipv6=True)
    (pair.folder / "hosts").write_text(f"{pair.B} receiver\n")
    pair.a.run("mount", "--bind", pair.folder / "hosts", "/etc/hosts")
    assert send_and_capture(pair, 1, to="receiver").fields("ip.dst") == [(pair.B,)]
    assert send_and_capture(pair, 1, to="fe80::ff:fe00:2%a0").fields("ipv6.dst", "eth.dst") == [
        ("fe80::ff:fe00:2", pair.B_MAC)]


@pytest.mark.parametrize("options", ["--routed", "--dst-mac 0200.0000.0002"])
def test_a_routed_destination_goes_to_the_gateway_when_allowed(pair, options):
    pair.b.ip("addr add 198.19.9.9/32 dev lo")
    pair.a.ip(f"route add 198.19.9.0/24 via {pair.B}")
    capture = send_and_capture(pair, 1, *options.split(), to="198.19.9.9")
    assert capture.fields("ip.dst", "eth.dst") == [("198.19.9.9", pair.B_MAC)]


def test_a_stale_neighbour_is_asked_again(pair):
    pair.a.ip(f"neigh add {pair.B} lladdr 02:00:00:00:00:99 dev a0 nud stale")
    assert send_and_capture(pair, 1).fields("eth.dst") == [(pair.B_MAC,)]


def test_a_named_interface_needs_no_address(pair):
    pair.a.ip("addr flush dev a0")
    assert send_and_capture(pair, 1, "-i", "a0").fields("eth.dst") == [(pair.B_MAC,)]


@pytest.mark.parametrize("rate, size, pps", [
    ("500", 64, 500), ("672 kbit/s", 64, 1000), ("0.1%", 1230, 1000)])
def test_a_paced_run_is_never_ahead_of_its_rate(lab, rate, size, pps):
    pair = lab(queues=2)
    capture = Capture(pair.b, "b0", 200, "udp")
    client = pair.client("-r", rate, "-s", size, "-n", 200, "-q", 2)
    assert client.ready["target_pps"] == pytest.approx(pps)
    assert client.summary["seconds"] >= 200 / pps
    assert float(capture.fields("frame.time_relative")[-1][0]) > 0.5 * 200 / pps


def test_threads_are_pinned_as_asked(lab):
    pair = lab(queues=3)
    cpus = sorted(os.sched_getaffinity(0))[:2]
    client = pair.start_client("-q", 3, "--cpus", ",".join(map(str, reversed(cpus))), "-r", 100)
    client.wait_for('"interval"')
    expected = [cpus[::-1][i % len(cpus)] for i in range(3)]
    threads = {open(f"/proc/{client.pid}/task/{task}/comm").read().strip():
               os.sched_getaffinity(int(task)) for task in os.listdir(f"/proc/{client.pid}/task")}
    assert [threads[f"fastpkt-tx{i}"] for i in range(3)] == [{cpu} for cpu in expected]
    assert [queue["cpu"] for queue in client.stop().summary["queues"]] == expected
