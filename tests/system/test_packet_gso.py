"""--method packet-gso, judged by tshark, the receiver and the kernel's counters."""
from collections import Counter

import pytest
from frames import stamped
from lab import Pair
from router_lab import adds_up
from wire import Capture, read_pcap, wait_for_frames, write_pcap
from written import GOOD, save_profile, write

pytestmark = pytest.mark.needs_linux("6.2", "packet sockets take UDP GSO")
GSO = "--method", "packet-gso"


@pytest.fixture
def quiet(pair):
    pair.know_neighbours()
    return pair


def in_software(pair):
    """veth would leave checksums and GSO to a NIC that is not there."""
    pair.a.run("ethtool", "-K", "a0", "tx", "off", "tx-udp-segmentation", "off")


def send(pair, *options, **more):
    summary = pair.client(*GSO, *options, **more).summary
    assert summary["method"] == "packet-gso"
    assert summary["offered"] == summary["sent"] + summary["dropped"]
    return summary


def findings(report):
    return {finding["id"]: finding for finding in report["findings"]}


def without_ipv4_id(frame):
    """The kernel numbers the frames of a call, which also changes the header's checksum."""
    at = 12
    while frame[at:at + 2] in (b"\x81\x00", b"\x88\xa8"):
        at += 4
    if frame[at:at + 2] != b"\x08\x00":
        return frame
    return frame[:at + 6] + frame[at + 8:at + 12] + frame[at + 14:]


@pytest.mark.parametrize("to", [Pair.B, Pair.B6])
def test_the_frames_are_those_of_any_other_method(lab, to):
    pair = lab(ipv6=to == Pair.B6)
    in_software(pair)
    common = ["-n", 211, "--flows", 3, "--dst-mac", Pair.B_MAC, "--src-mac", Pair.A_MAC]
    cases = ["--payload 18", "-s 101 --dscp 46 --ttl 9", "-s 1518", "-s 1522 --vlan 5 --pcp 3",
             "-s 400 --vlan 5,7", "--payload 3", "--payload 0"]
    expected = []
    for case in cases:
        expected += read_pcap(write(pair, *common, *case.split(), to).path)
    capture = Capture(pair.b, "b0", len(expected), f"ether dst {Pair.B_MAC} and not icmp6")
    for case in cases:
        assert send(pair, *common, *case.split(), to=to)["sent"] == 211
    assert Counter(map(without_ipv4_id, capture.frames())) == \
        Counter(map(without_ipv4_id, expected))
    if to == Pair.B:
        seen = capture.fields("ip.id", "ip.checksum.status", "udp.checksum.status")
        assert {row[1:] for row in seen} == {(GOOD, GOOD)}
        assert [int(row[0], 0) for row in seen[:37]] == [*range(36), 0]


def test_mixed_sizes_keep_their_order_and_checksums(quiet):
    in_software(quiet)
    options = "-n", 240, "-s", "imix", "--flows", 2, "-q", 1
    sizes = [len(frame) for frame in read_pcap(write(quiet, *options, Pair.B).path)]
    capture = Capture(quiet.b, "b0", 240, "udp")
    assert "one size" in findings(send(quiet, *options))["small_gso_calls"]["message"]
    assert capture.fields("frame.len", "ip.checksum.status", "udp.checksum.status") == [
        (str(size), GOOD, GOOD) for size in sizes]


@pytest.mark.parametrize("options, calls", [
    ("-n 1280 --flows 4", 20), ("-n 1281 --flows 1", 21), ("-n 1280 --flows 1 --batch 16", 80),
    ("-n 440 --flows 2 -s 1518", 10), ("-n 28 --flows 2 -s 9018", 4), ("-n 100", 100)])
def test_how_many_calls_a_run_takes(lab, options, calls):
    """veth counts a call as one packet while its peer has no XDP program."""
    pair = lab(mtu=9000)
    pair.know_neighbours()
    summary = send(pair, "-q", 1, *options.split())
    assert (summary["sent"], pair.a.packets("a0", "tx")) == (int(options.split()[1]), calls)
    assert ("gso_unsplit" in findings(summary)) == (calls != 100)
    assert ("small_gso_calls" in findings(summary)) == (calls == 100)


@pytest.mark.parametrize("options", ["-q 1", "-q 3", "-q 2 --order random", "-q 2 -r 400k"])
def test_every_flow_gets_an_even_share(quiet, options):
    in_software(quiet)
    capture = Capture(quiet.b, "b0", 5003, "udp")
    send(quiet, "-n", 5003, "--src", "198.18.0.1-198.18.0.7", "-p", "5000-5002", *options.split())
    shares = Counter(frame[26:38] for frame in capture.frames())
    assert Counter(shares.values()) == {238: 16, 239: 5}


@pytest.mark.needs_real_cpu("the rate must be kept")
def test_a_low_rate_sends_single_frames_and_a_burst_is_one_call(quiet):
    capture = Capture(quiet.b, "b0", 50, "udp")
    summary = send(quiet, "-n", 50, "-r", 500, "-q", 1, "--src", "198.18.0.0/24")
    assert summary["pps"] < 510 and quiet.a.packets("a0", "tx") == 50
    assert len({frame[26:30] for frame in capture.frames()}) == 50
    send(quiet, "-n", 200, "-r", 2000, "--burst", 20, "--flows", 5, "-q", 1)
    assert quiet.a.packets("a0", "tx") == 50 + 10


def test_stamps_verify_on_several_queues(lab):
    pair = lab(queues=2)
    pair.know_neighbours()
    server = pair.start_server("--action", "verify", "--rx-ring", 32768)
    for size in "64", "333", "imix":
        send(pair, "-n", 5001, "-q", 2, "--flows", 16, "-s", size, "--verify")
    summary = server.stop().summary
    assert (summary["received"], summary["streams"]) == (3 * 5001, 6)
    assert not any(summary[fault] for fault in ("lost", "duplicated", "corrupt", "reordered"))
    assert all(queue["received"] for queue in summary["queues"])


def test_streams_share_calls_with_their_own_frames(quiet):
    profile = save_profile(quiet, [{"count": 640, "flows": 2, "size": size, "port": 5000 + size}
                                   for size in (64, 200)])
    summary = send(quiet, "--profile", profile, "-q", 1)
    assert [row["sent"] for row in summary["by_stream"]] == [640, 640]
    assert quiet.a.packets("a0", "tx") == 20
    server = quiet.start_server("--action", "verify", "--rx-ring", 32768)
    send(quiet, "--profile", profile, "--verify")
    summary = server.stop().summary
    assert [row["received"] for row in summary["by_stream"]] == [640, 640] and summary["passed"]


def test_a_server_counts_what_packet_gso_sends(routed):
    lab = routed()
    path = adds_up(lab.client(*GSO, "-n", 200, "--flows", 4).summary)
    assert (path["received"], path["lost"]) == (200, 0)
    assert "af-xdp" in lab.client(*GSO, "--bidir", status=2).err


@pytest.mark.parametrize("limit, refuses", [(3000, True), (10_000_000, False)])
@pytest.mark.parametrize("offload", ["on", "off"])
@pytest.mark.needs_real_cpu("the sender must outrun the qdisc")
def test_a_call_that_a_qdisc_takes_in_part_is_counted_exactly(quiet, offload, limit, refuses):
    quiet.a.run("ethtool", "-K", "a0", "tx-udp-segmentation", offload)
    quiet.a.configure(f"tc qdisc add dev a0 root tbf rate 20mbit burst 2000 limit {limit}")
    summary = send(quiet, "-n", 3000, "-q", 2, "--flows", 2)
    # A short call fits the qdisc whole. A packet has 42 bytes of headers, and 18 for each frame.
    arrived = quiet.b.link("b0")["stats64"]["rx"]
    assert summary["sent"] * 18 == arrived["bytes"] - 42 * arrived["packets"]
    assert (summary["dropped"] > 0) == refuses and "sent_estimated" not in findings(summary)
    commands = [found["command"] for found in summary["findings"]]
    assert ("tc -s qdisc show dev a0" in commands) == refuses


def test_a_peer_that_drops_part_of_each_call(quiet):
    """A call of mixed sizes ends with a short frame, which alone fits the peer's MTU."""
    in_software(quiet)
    quiet.b.ip("link set b0 mtu 1000")
    summary = send(quiet, "-n", 1200, "-s", "imix", "--flows", 1)
    assert summary["sent"] == quiet.b.packets("b0", "rx") == 1100
    profile = save_profile(quiet, [{"count": 100, "flows": 1, "size": size} for size in (64, 1518)])
    summary = send(quiet, "--profile", profile)
    assert (summary["sent"], summary["dropped"]) == (100, 100)
    assert [row["sent"] for row in summary["by_stream"]] == [None, None]


@pytest.mark.needs_real_cpu("the sender must outrun the qdisc")
def test_a_count_that_the_device_cannot_confirm_is_called_an_estimate(quiet):
    quiet.a.configure("tc qdisc add dev a0 root handle 1: tbf rate 20mbit burst 70000 limit 1;"
                      "tc qdisc add dev a0 parent 1:1 pfifo_head_drop limit 2")
    profile = save_profile(quiet, [{"count": 3000, "flows": 1, "size": size} for size in (64, 500)])
    summary = send(quiet, "--profile", profile, "-q", 1)
    assert summary["dropped"] and "sent_estimated" in findings(summary)


@pytest.mark.parametrize("end", ["a", "b"])
def test_a_link_that_goes_down_and_returns_is_counted_exactly(quiet, end):
    server = quiet.start_server("--action", "verify", "--rx-ring", 32768)
    client = quiet.start_client(*GSO, "-r", "20k", "--burst", 32, "-t", 60, "--verify")
    wait_for_frames(quiet)
    for state in "down", "up":
        getattr(quiet, end).ip(f"link set {end}0 {state}")
    wait_for_frames(quiet)
    summary, arrived = client.stop().summary, server.stop(None).judged()
    assert summary["offered"] == summary["sent"] + summary["dropped"]
    assert (summary["sent"], arrived["duplicated"]) == (quiet.a.packets("a0", "tx"), 0)


def test_a_removed_interface_ends_the_run(quiet):
    client = quiet.start_client(*GSO, "-r", "20k", "--burst", 32, "-t", 60)
    wait_for_frames(quiet, 10)
    quiet.a.ip("link del a0")
    assert "was removed" in client.wait(1).err


@pytest.mark.parametrize("loopback", ["up", "down"])
def test_the_probe_puts_no_frame_on_any_link(quiet, loopback):
    quiet.a.ip(f"link set lo {loopback}")
    quiet.client(*GSO, "--check")
    assert quiet.a.packets("a0", "tx") == quiet.a.packets("lo", "tx") == 0
    assert "nic_drops" not in findings(send(quiet, "-n", 1))


def test_what_the_kernel_cannot_make_is_refused_with_a_remedy(quiet):
    write_pcap(quiet.folder / "in.pcap", [stamped(0)])
    for options, words in [
            ("--proto tcp", "TCP"), ("--proto icmp", "ICMP"), ("--encap vxlan:1", "tunnel"),
            (f"--template {quiet.folder}/in.pcap", "template"), ("--vary 18:2=1-9", "offset"),
            (f"--replay {quiet.folder}/in.pcap", "a file"), ("--latency", "AF_XDP alone"),
            ("--search", "AF_XDP alone")]:
        error = quiet.client(*GSO, *options.split(), status=2).err
        assert words in error and "af-xdp" in error, options
    assert quiet.a.packets("a0", "tx") == 0


def test_copy_mode_offers_it_only_where_it_would_gain(quiet):
    def offer(options=""):
        summary = quiet.client("--check", "-q", 1, *options.split()).summary
        return findings(summary).get("faster_method")

    assert offer()["command"] == offer("-r 1M -s 1518")["command"] == "--method packet-gso"
    for options in ["--mode copy", "--proto tcp", "--encap vxlan:1", "-s imix", "--payload 2",
                    "-r 10k", "-n 1000", "--batch 4", "--latency", "--busy-poll"]:
        assert not offer(options), options
    assert quiet.a.packets("a0", "tx") == 0
