"""Packets within packets, and the rarer link types: the JSON against tshark's dissection."""
import random
import struct
import subprocess
from xml.etree import ElementTree

import frames
import lab
import pytest
from frames import ethernet, icmp, icmpv6, ipv4, ipv6, packed, packet_of
from test_decode import (ANSWER, ENDS6, EXAMPLE, FAR, FAR6, ICMP, ICMPV6, QUERY, TCP, arp, dns,
                         json_lines, patched, tcp, udp, write)

GRE = 47
# The inner packets have another source than any outer one, so that a mix-up shows.
INNER = patched(ipv4(tcp(b"data"), TCP), 26, FAR)
INNER6 = patched(ipv6(udp(QUERY, 53, ENDS6)), 22, FAR6)
IP4, IP6 = packet_of(INNER), packet_of(INNER6)
LABEL = b"\0\2\1\x40"


def vxlan(frame, network=7):
    return ipv4(frames.udp(struct.pack("!II", 8 << 24, network << 8) + frame, 4789))


def nflog(packet, order, family):
    def attribute(kind, value):
        return struct.pack(order + "HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)
    return (bytes([family, 0, 0, 1]) + attribute(1, b"\0\0\1\0") + attribute(10, b"dropped: \0")
            + attribute(8, b"\0\6\0\0\2\0\0\0\0\1\0\0") + attribute(9, packet))


TUNNELS = [
    *frames.tunnelled(INNER).values(), *frames.tunnelled(INNER6).values(),
    *frames.rarer_wrappings(INNER), vxlan(arp(1)), vxlan(ipv4(udp(), tags=[0x8100])),
    vxlan(frames.tunnelled(frames.tunnelled(INNER6)["gre"])["gtpu"], 0xfedcba),
    ipv4(b"\xb0\0\x08\0" + struct.pack("!III", 0, 0xfedcba98, 1) + IP4, GRE),
    ipv4(b"\x30\x81\x88\x0b" + struct.pack("!HHII", len(IP4) + 1, 9, 1, 1) + b"\x21" + IP4, GRE),
    ipv4(b"\0\0\x88\x47" + LABEL + IP6, GRE), ipv4(LABEL + IP4, 137),
    ipv4(frames.udp(LABEL + IP4, 6635)), ipv4(frames.udp(b"\0\0\x08\0" + IP4, 4754)),
    ipv4(b"\0\0\x08\6" + arp(1)[14:42], GRE),
    ipv4(frames.udp(b"\0\0\x81\0\0\0\7\0" + b"\0\7\x08\0" + IP4, 6081)),
    ipv4(b"\0\0\x88\x3e" + bytes(4) + IP4, GRE),
    # tshark takes it for a pseudowire only if the MAC addresses have registered prefixes.
    ethernet(0x8847, LABEL + bytes(4) + b"\0\0\x0c\0\0\1" * 2 + INNER[12:]),
]


def error(kind, code, detail, quote):
    return ipv4(frames.with_checksum(bytes([kind, code, 0, 0]) + detail + quote, 2), ICMP)


def error6(kind, detail, quote):
    return ipv6(struct.pack("!BBHI", kind, 0, 0, detail) + quote, ICMPV6)


ERRORS = [
    error(3, 3, bytes(4), IP4), error(3, 4, b"\0\0\x05\x14", IP4[:28]), error(4, 0, bytes(4), IP4),
    error(5, 1, packed("198.19.0.9"), IP4[:28]),
    error(11, 0, bytes(4), packet_of(ipv4(icmp(b""), 1))),
    error(12, 0, b"\x08\0\0\0", IP4), error(3, 4, b"\0\0\x05\x14", packet_of(vxlan(INNER))),
    error6(1, 0, IP6), error6(2, 1280, IP6[:48]), error6(3, 0, IP6), error6(4, 6, IP6),
    error6(137, 0, packed("2001:2::9") + FAR6 + b"\2\1" + bytes(6) + b"\4\7" + bytes(6) + IP6[:48]),
    vxlan(error(3, 3, bytes(4), IP4[:28])),
]

PPP = [b"\xff\3\0\x21" + IP4, b"\xff\3\0\x57" + IP6]
LINKS = {
    9: PPP + [b"\0\x21" + IP4, b"\x57" + IP6, b"\xff\3\x02\x81" + LABEL + IP4],
    50: PPP + [b"\x0f\0\x08\0" + IP4],
    51: [struct.pack("!HHH", 0x1100, 1, len(frame) - 2) + frame[2:] for frame in PPP],
    204: [b"\0" + PPP[0], b"\1" + PPP[1]],
    239: [nflog(IP4, "<", 2), nflog(IP6, "<", 10)],
}

KEYS = {
    "ip.src": "ip_src", "ip.dst": "ip_dst", "ipv6.src": "ip_src", "ipv6.dst": "ip_dst",
    "tcp.srcport": "src_port", "tcp.dstport": "dst_port", "udp.srcport": "src_port",
    "udp.dstport": "dst_port", "tcp.seq": "tcp_seq", "icmp.type": "icmp_type",
    "icmpv6.type": "icmp_type", "icmp.mtu": "icmp_mtu", "icmpv6.mtu": "icmp_mtu",
    "icmp.pointer": "icmp_pointer", "icmpv6.pointer": "icmp_pointer",
    "icmp.redir_gw": "icmp_gateway", "icmpv6.nd.rd.target_address": "icmp_gateway",
    "dns.qry.name": "dns_name", "arp.src.proto_ipv4": "arp_sender", "vxlan.vni": "tunnel_id",
    "geneve.vni": "tunnel_id", "gre.key": "tunnel_id", "gre.key.call_id": "tunnel_id",
    "gtp.teid": "tunnel_id", "erspan.spanid": "tunnel_id", "pppoe.session_id": "tunnel_id",
    "mpls.label": "mpls_labels",
}


def dissect(path):
    """For each packet, tshark's fields with their values, from the outside in."""
    result = subprocess.run(["tshark", "-n", "-r", path, "-Tpdml", "-oip.defragment:False",
                             "-otcp.relative_sequence_numbers:False"], capture_output=True,
                            check=True)
    return [[(field.get("name"), field.get("show")) for field in packet.iter("field")]
            for packet in ElementTree.fromstring(result.stdout).iter("packet")]


def levels(line):
    while line:
        yield line
        line = line.get("inner") or line.get("quoted")


def ours(line):
    found = {}
    for level in levels(line):
        for key in set(KEYS.values()) & set(level):
            if key == "mpls_labels":
                found.setdefault(key, []).extend(level[key])
            elif key != "tunnel_id" or level["tunnel"] != "mpls":
                found.setdefault(key, []).append(level[key])
    return found


def theirs(fields):
    found = {}
    for field, value in fields:
        if field == "pppoe.session_id" and "eth.src" not in dict(fields):
            continue  # As a link type, PPPoE is no tunnel.
        if field in KEYS:
            is_number = value.isdigit() or value.startswith("0x")
            found.setdefault(KEYS[field], []).append(int(value, 0) if is_number else value)
    return found


def compare(path):
    lines = json_lines(path)
    for number, (line, fields) in enumerate(zip(lines, dissect(path), strict=True), 1):
        assert ours(line) == theirs(fields), number
        assert not any("malformed" in level for level in levels(line)), number
    return lines


def test_inner_packets_are_tsharks(tmp_path):
    lines = compare(write(tmp_path, TUNNELS))
    assert {line.get("tunnel") for line in lines if "inner" in line} == set(
        "vxlan geneve gre erspan ipip gtpu mpls pppoe".split())
    assert (lines[0]["inner"]["len"], lines[0]["inner"]["payload_len"]) == (14 + len(IP4), 4)


def test_quoted_packets_are_tsharks(tmp_path):
    lines = compare(write(tmp_path, ERRORS))
    assert all("quoted" in line.get("inner", line) for line in lines)
    assert [lines[1]["quoted"][key] for key in ("caplen", "len", "cut")] == [28, len(IP4), "tcp"]


def test_extensions_are_no_part_of_a_quote_and_an_echo_quotes_nothing(tmp_path):
    long = packet_of(ipv4(udp(bytes(500))))
    extended, *echoes = json_lines(write(tmp_path, [
        error(11, 0, b"\0\x20\0\0", long[:128] + b"\x20" + bytes(11)), ipv4(icmp(IP4), ICMP),
        ipv6(icmpv6(IP6), ICMPV6)]))
    assert (extended["quoted"]["caplen"], extended["quoted"]["len"]) == (128, len(long))
    assert not any("quoted" in echo for echo in echoes)


@pytest.mark.parametrize("link_type", LINKS)
def test_link_types_are_decoded_and_filtered(tmp_path, link_type):
    lines = compare(write(tmp_path, LINKS[link_type], link_type))
    path = write(tmp_path, LINKS[link_type][:2], link_type)
    assert json_lines(path, "tcp and src host 198.19.9.9") == lines[:1]
    assert json_lines(path, "ip6 and port 53") == lines[1:2]
    assert json_lines(path, "port 54") == []


def test_a_filter_never_mistakes_the_packet_for_the_header_around_it(tmp_path):
    path = write(tmp_path, LINKS[239], 239)
    assert len(json_lines(path, "link[0] = 2")) == 1
    mixed = subprocess.run([lab.CAPTURE, "-r", path, "link[0] = 2 and tcp"], capture_output=True,
                           text=True)
    assert mixed.returncode and "second pass" in mixed.stderr


def test_nflog_from_a_big_endian_host(tmp_path):
    little, big = json_lines(write(tmp_path, [nflog(IP4, order, 2) for order in "<>"], 239), "tcp")
    assert {**little, "time": 0} == {**big, "time": 0}


def test_dns_response_codes_have_their_upper_bits(tmp_path):
    def response(code, message=ANSWER):
        header = patched(patched(message, 2, struct.pack("!H", 0x8180 | code & 15)), 10, b"\0\2")
        return ipv4(udp(header + struct.pack("!HHHIH", 0xc00c, 1, 1, 0xff000000, 4) + FAR
                        + struct.pack("!BHHIHI", 0, 41, 1232, code >> 4 << 24, 4, 12 << 16), 53))
    codes = [0, 3, 16, 23, 4095]
    packets = [response(code) for code in codes] + [response(16, dns(EXAMPLE))]
    path = write(tmp_path, packets)
    lines = json_lines(path)
    assert [line["dns_rcode"] for line in lines] == codes + [16] == [
        int(fields["dns.resp.ext_rcode"], 0) << 4 | int(fields["dns.flags.rcode"])
        for fields in map(dict, dissect(path))]
    assert all(line["dns_rcode_complete"] for line in lines)
    cuts = json_lines(write(tmp_path, [(packets[3], len(packets[3]) - cut) for cut in (2, 12)]))
    assert [(line["dns_rcode"], line["dns_rcode_complete"]) for line in cuts] == [
        (23, True), (7, False)]


@pytest.mark.parametrize("kind", ["vxlan", "gre", "ipip"])
def test_a_fragmented_tunnel(tmp_path, kind):
    whole = frames.tunnelled(ipv4(udp(bytes(900))))[kind]
    path = write(tmp_path, [ipv4(whole[34:514], whole[23], fragment=0x2000),
                            ipv4(whole[514:], whole[23], fragment=60), whole])
    first, second, unsplit = json_lines(path)
    assert first["inner"] == {**unsplit["inner"], "cut": "payload",
                              "caplen": unsplit["inner"]["len"] - len(whole[514:])}
    assert "inner" not in second
    assert [line.get("inner") for line in json_lines(path, "--reassemble")] == [
        None, unsplit["inner"], unsplit["inner"]]


def test_the_depth_is_limited(tmp_path):
    packets = [INNER]
    for _ in range(40):
        packets.append(frames.tunnelled(packets[-1])["ipip"])
    for depth, line in enumerate(json_lines(write(tmp_path, packets))):
        *outer, innermost = levels(line)
        assert (len(outer), "too_deep" in innermost) == (min(depth, 8), depth > 8)


def test_what_only_uses_a_tunnels_port_is_no_tunnel(tmp_path):
    answer = ipv4(struct.pack("!4H", 53, 4789, 8 + len(ANSWER), 0) + b"\x08\0" + ANSWER[2:])
    packets = [answer] + [ipv4(udp(b"some other protocol", port)) for port in (4789, 6081, 2152)]
    *lines, broken = json_lines(write(tmp_path, packets + [ipv4(b"\xb0\0\x08\0\0\0", GRE)]))
    assert not any("tunnel" in line or "inner" in line for line in lines)
    assert broken["tunnel_problem"] == "the packet ends inside the header"


@pytest.mark.parametrize("link_type", [1, *LINKS])
def test_cut_and_damaged_packets(tmp_path, link_type):
    packets, chance = LINKS.get(link_type, TUNNELS + ERRORS), random.Random(3)
    cuts = [(packet, caplen) for packet in packets for caplen in range(1, len(packet))]
    for line in json_lines(write(tmp_path, cuts, link_type), "--check-sums"):
        assert not any("malformed" in level or "tunnel_problem" in level
                       for level in levels(line)), line
    damaged = [patched(packet, chance.randrange(len(packet)), chance.randbytes(1))
               for packet in packets * 100]
    assert len(json_lines(write(tmp_path, damaged, link_type), "--reassemble")) == len(damaged)


def write_pcapng(folder, places, frame):
    """The frame, once for each pair of an interface's name and a sender's id."""
    def block(kind, body):
        return struct.pack("<II", kind, 12 + len(body)) + body + struct.pack("<I", 12 + len(body))

    def option(code, text):
        return struct.pack("<HH", code, len(text)) + text + bytes(-len(text) % 4) if text else b""
    blocks = [block(0x0a0d0d0a, struct.pack("<IHHq", 0x1a2b3c4d, 1, 0, -1))]
    for number, (name, host) in enumerate(places):
        blocks += [block(1, struct.pack("<HHI", 1, 0, 0) + option(2, name)
                         + option(3, host and b"fastpkt sender " + host) + bytes(4)),
                   block(6, struct.pack("<5I", number, 0, 0, len(frame), len(frame)) + frame)]
    path = folder / "named.pcapng"
    path.write_bytes(b"".join(blocks))
    return path


def test_the_names_in_a_file_stay_text(tmp_path):
    path = write_pcapng(tmp_path, [(b'e"\\\x1b[2J\xff', b'"\n'), (b"", b"")], arp(1))
    assert [(line.get("interface"), line.get("host")) for line in json_lines(path)] == [
        ('e"\\?[2J?', '"?'), (None, None)]


if lab.CAPTURES.is_dir():
    @pytest.mark.parametrize("name", ["tcpdump-vxlan.pcap", "zeek-gre-sample.pcap"])
    def test_public_tunnels_are_tsharks(name):
        assert any("inner" in line for line in compare(lab.CAPTURES / name))
