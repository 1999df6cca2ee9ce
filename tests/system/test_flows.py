"""fastpkt-capture --flows, against tshark's conversations and endpoints."""
import collections
import json
import os
import pty
import random
import re
import select
import struct
import subprocess

import frames
import lab
import pytest
from frames import ethernet, ipv4, ipv6, packed
from test_decode import (ICMP, ICMPV6, START, TCP, UDP, arp, fragments, patched, tcp, text_lines,
                         udp, write)
from test_tunnels import vxlan, write_pcapng
from wire import inject

A, B = lab.Pair.A, lab.Pair.B


def between(source, destination, ports=(40000, 53), size=0, protocol=UDP):
    segment = (tcp(bytes(size)) if protocol == TCP else udp(bytes(size)))[4:]
    segment = struct.pack("!HH", *ports) + segment
    if ":" in source:
        return patched(ipv6(segment, protocol), 22, packed(source, destination))
    return patched(ipv4(segment, protocol), 26, packed(source, destination))


def report(path, *options):
    lines = collections.defaultdict(list)
    for line in map(json.loads, text_lines(path, "--json", "--flows", *options)):
        lines[line["type"]].append(line)
    totals, = lines["flow_totals"]
    assert "packet" not in lines and totals["packets"] == lines["summary"][0]["captured"]
    return lines["flow"], lines["talker"], totals


def tshark_tables(path):
    """The rows of each table, as words. A byte count is exact only below 10,000."""
    names = ["conv,tcp", "conv,udp", "endpoints,ip", "endpoints,ipv6"]
    out = subprocess.run(["tshark", "-nq", "-r", path, *(f"-z{name}" for name in names)],
                         check=True, capture_output=True, text=True).stdout
    out = re.sub(r"(\d+) [kM]B", "-1", out).replace(" bytes", "").replace(",", "")
    return {title: [row.split() for row in body.splitlines() if "|" not in row]
            for title, body in re.findall(r"^(\w+) \w+\nFilter:.*?\n(.*?)^=", out, re.M | re.S)}


def compare(path):
    flows, talkers, totals = report(path)
    tables = tshark_tables(path)
    assert sum(flow["bytes"] for flow in flows) == totals["bytes"]
    assert [flow["bytes"] for flow in flows] == sorted((f["bytes"] for f in flows), reverse=True)
    for protocol in "tcp", "udp":
        ours = {(f"{flow['ip_src']}:{flow['src_port']}", f"{flow['ip_dst']}:{flow['dst_port']}"):
                flow for flow in flows if flow["protocol"] == protocol}
        assert len(ours) == len(tables[protocol.upper()])
        for source, _, destination, *figures in tables[protocol.upper()]:
            flow = ours[source, destination]
            for key, figure in zip(["received_packets", "received_bytes", "sent_packets",
                                    "sent_bytes", "packets", "bytes"], map(int, figures)):
                assert figure in (flow[key], -1), (flow, key)
            assert float(flow["last"]) - float(flow["first"]) == \
                pytest.approx(float(figures[7]), abs=1e-4)
    keys = "packets bytes sent_packets sent_bytes received_packets received_bytes".split()
    assert {talker["ip"]: [talker[key] for key in keys] for talker in talkers} == {
        address: list(map(int, figures)) for address, *figures in tables["IPv4"] + tables["IPv6"]}
    return flows


def test_conversations_and_talkers_are_tsharks(tmp_path):
    chance = random.Random(1)
    packets = []
    for _ in range(3000):
        prefix = chance.choice(["198.19.0.", "2001:2::"])
        ends = [f"{prefix}{chance.randint(1, 5)}" for _ in range(2)]
        packets.append(between(*ends, chance.sample([40000, 40001, 40002], 2),
                               chance.randrange(200), chance.choice([TCP, UDP])))
    assert len(compare(write(tmp_path, packets, step_ns=10**7))) == 300


if lab.CAPTURES.is_dir():
    @pytest.mark.parametrize("name", ["pcpp-four_ipv6_http_streams", "pcpp-DnsPackets", "zeek-tcp"])
    def test_public_captures_count_as_in_tshark(name):
        assert compare(lab.CAPTURES / f"{name}.pcap")


def test_every_frame_goes_into_one_conversation(tmp_path):
    pieces = [*fragments(udp(bytes(1400)), 600, 4)]
    packets = [*pieces, *fragments(udp(bytes(1400)), 600, 6), patched(pieces[1], 18, b"\7\7"),
               ipv4(frames.icmp(b""), ICMP), ipv6(frames.icmpv6(b""), ICMPV6), arp(1), arp(1),
               ethernet(0x88b5, b""), bytes(5), (ipv4(tcp(), TCP), 36), ipv4(udp(), 132)]
    flows, _, totals = report(write(tmp_path, packets))
    assert collections.Counter((f["protocol"], f["dst_port"], f["packets"]) for f in flows) == {
        ("udp", 40001, 3): 2, ("udp", None, 1): 1, ("icmp", None, 1): 1, ("icmpv6", None, 1): 1,
        ("arp", None, 2): 1, ("other", None, 1): 2, ("tcp", None, 1): 1, ("sctp", 40001, 1): 1}
    assert totals["bytes"] == sum(len(p[0] if isinstance(p, tuple) else p) for p in packets)
    assert [f["mac_src"] for f in flows if f["protocol"] == "arp"] == [lab.Pair.A_MAC]
    late, _, _ = report(write(tmp_path, pieces[:2], step_ns=3 * 10**9))
    assert [flow["dst_port"] for flow in late] == [40001, None]


def test_tunnels_are_entered_on_request(tmp_path):
    inner = between("198.19.7.1", "198.19.7.2", size=900)
    whole = vxlan(inner, 1)
    packets = [whole, vxlan(inner, 2), ipv4(whole[34:514], fragment=0x2000),
               ipv4(whole[514:], fragment=60), frames.tunnelled(inner)["gtpu"]]
    path = write(tmp_path, packets)
    assert [(f["dst_port"], f["packets"]) for f in report(path)[0]] == [(4789, 4), (2152, 1)]
    flows, talkers, _ = report(path, "--flow-inner")
    assert [(f["ip_src"], f.get("tunnel_id"), f["packets"]) for f in flows] == [
        ("198.19.7.1", 1, 3), ("198.19.7.1", 2, 1), ("198.19.7.1", None, 1)]
    assert sum(f["bytes"] for f in flows) == sum(map(len, packets)) and len(talkers) == 6


def test_a_heavy_flow_is_found_in_the_middle_of_a_scan(tmp_path):
    probe, heavy = between(A, "198.18.0.0"), between(A, B, size=1000)
    scan = [patched(probe, 32, struct.pack("!H", number)) for number in range(40000)]
    early = between(B, "198.19.0.3", size=1000)
    packets = [early] * 30 + scan[:30000] + [heavy] * 50 + scan[30000:]
    path = write(tmp_path, packets)
    flows, _, totals = report(path, "--flow-memory", "1MiB")
    assert (totals["packets"], totals["bytes"]) == (len(packets), sum(map(len, packets)))
    assert [(flow["packets"], flow["exact"]) for flow in flows[:2]] == [(50, False), (30, True)]
    assert sum(f["bytes"] for f in flows) + totals["flows"]["forgotten_bytes"] == totals["bytes"]
    assert totals["flows"]["count"] is None and not totals["talkers"]["exact"]
    text = text_lines(path, "--flows", "--flow-memory", "1MiB", "--top", "2")
    assert ">=52,100" in text[2] and ">=" not in text[3] and "forgotten" in text[-1]
    flows, _, totals = report(path, "--top", "1")
    assert [flow["exact"] for flow in flows] == [True] and totals["flows"]["count"] == 40002


def test_each_host_has_its_own_count_of_a_packet(tmp_path):
    path = write_pcapng(tmp_path, [(b"eth0", b"web"), (b"eth0", b"db"), (b"eth1", b"web")],
                        between(A, B))
    flows, talkers, totals = report(path)
    assert [(flow["host"], flow["packets"]) for flow in flows] == [("web", 2), ("db", 1)]
    assert (len(talkers), totals["packets"]) == (4, 3)
    assert [row.split()[-1] for row in text_lines(path, "--flows")[1:4]] == ["host", "web", "db"]


def test_text_order_and_filter(tmp_path):
    packets = [between(B, A, (53, 40000), 1000), between(A, B), arp(1),
               *[between("2001:2::1", "2001:2::2", protocol=TCP)] * 3]
    path = write(tmp_path, packets, step_ns=10**9)
    assert text_lines(path, "--flows", "--top", "2") == """\
Conversations: the top 2 of 3
protocol  source             destination       packets  bytes  bytes >  bytes <     first  seconds
udp       198.19.0.2:53      198.19.0.1:40000        2  1,102    1,042       60  22:13:20    1.000
tcp       [2001:2::1]:40000  [2001:2::2]:53          3    222      222        0  22:13:23    2.000

Talkers: the top 2 of 4
address     packets  bytes   sent  received     first  seconds
198.19.0.2        2  1,102  1,042        60  22:13:20    1.000
198.19.0.1        2  1,102     60     1,042  22:13:20    1.000

Total: 6 packets, 1,384 bytes""".splitlines()
    flows, _, _ = report(path, "--flow-order", "packets", "not arp")
    assert [(f["packets"], f["first"]) for f in flows] == [(3, f"{START + 3}.000000000"),
                                                           (2, f"{START}.000000000")]
    assert text_lines(path, "--flows", "port 1")[-1] == "Total: 0 packets, 0 bytes"


@pytest.mark.parametrize("options, remedy", [
    ("--top 3", "add --flows"), ("--flows --top 0", "`all`"), ("--flows -w -", "write to a file"),
    ("--flows --flow-memory 1k", "1MiB")])
def test_bad_usage(tmp_path, options, remedy):
    result = subprocess.run([lab.CAPTURE, "-r", write(tmp_path, []), *options.split()],
                            capture_output=True, text=True, timeout=lab.PATIENCE)
    assert result.returncode == 2 and remedy in result.stderr and not result.stdout


def test_threads_count_a_live_capture_as_its_file_is_counted(pair):
    path = pair.folder / "out.pcap"
    pair.know_neighbours()
    capture = pair.b.start(lab.CAPTURE, "-i", "b0", "--json", "--flows", "--threads", 2, "-w", path,
                           "-c", 300, "-Q", "in", "udp").wait_for("listening on")
    inject(pair, [between(A, B, (40000 + number % 30, 9), number) for number in range(300)])
    capture.wait()
    assert len(capture.of_type("flow")) == 30 and capture.of_type("flow") == compare(path)


def test_a_redirected_report_has_no_lines_of_progress(pair):
    capture = pair.b.run(lab.CAPTURE, "-i", "b0", "--flows", "--duration", "1.15s")
    assert capture.out.startswith("Conversations: ")


def test_a_terminal_shows_conversations_while_they_happen(pair):
    pair.know_neighbours()
    ours, theirs = pty.openpty()
    screen = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 65536))
        return text in screen
    try:
        capture = pair.b.start(lab.CAPTURE, "-i", "b0", "--flows", "udp", stdout=theirs,
                               env={**os.environ, "TERM": "xterm"}).wait_for("listening on")
        inject(pair, [between(A, B, (40000, 9))])
        lab.wait_until(lambda: shows(b"198.19.0.1:40000  198.19.0.2:9"), "the live view")
        assert not shows(b"Total")
        capture.stop()
        lab.wait_until(lambda: shows(b"Total: 1 packet, 60 bytes"), "the report")
    finally:
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize("interface", ["b0", "any"])
def test_a_live_packet_names_its_interface(pair, interface):
    pair.know_neighbours()
    capture = pair.b.start(lab.CAPTURE, "-i", interface, "--json", "-c", 1,
                           "udp").wait_for("listening on")
    inject(pair, [between(A, B, (40000, 9))])
    assert [line["interface"] for line in capture.wait().of_type("packet")] == ["b0"]
