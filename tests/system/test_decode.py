"""What fastpkt-capture prints of a file, against tshark's reading of the same file."""
import ipaddress
import json
import os
import random
import re
import struct
import subprocess

import lab
import pytest
from frames import checksum, ethernet, ipv4, ipv6, packed
from lab import Pair

ICMP, TCP, UDP, FRAGMENT, AH, ICMPV6 = 1, 6, 17, 44, 51, 58
ENDS, ENDS6 = packed(Pair.A, Pair.B), packed(Pair.A6, Pair.B6)
FAR, FAR6 = packed("198.19.9.9"), packed("2001:2::99")
START = 1_700_000_000


def summed(ends, protocol, at, segment):
    pseudo = ends + struct.pack("!HH", protocol, len(segment)) if ends else b""
    return segment[:at] + checksum(pseudo + segment) + segment[at + 2:]


def udp(payload=b"hello", port=40001, ends=ENDS):
    return summed(ends, UDP, 6, struct.pack("!HHHH", 40000, port, 8 + len(payload), 0) + payload)


def tcp(payload=b"", port=40001, ends=ENDS, flags=0x18, options=b""):
    word = (20 + len(options)) // 4 << 12 | flags
    return summed(ends, TCP, 16, struct.pack("!HHIIHHI", 40000, port, 4_000_000_000, 7, word, 512,
                                             0) + options + payload)


def name(*labels):
    return b"".join(bytes([len(label)]) + label for label in labels) + b"\0"


def dns(question, *answers, flags=0x0100):
    """Each answer is a type and its data, and is named by a pointer to the question."""
    header = struct.pack("!6H", 4660, 0x8180 if answers else flags, 1, len(answers), 0, 0)
    return header + question + struct.pack("!HH", 1, 1) + b"".join(
        struct.pack("!HHHIH", 0xc00c, kind, 1, 60, len(data)) + data for kind, data in answers)


def arp(operation):
    return ethernet(0x0806, struct.pack("!HHBBH", 1, 0x0800, 6, 4, operation) + b"\2\0\0\0\0\1"
                    + ENDS[:4] + bytes(6) + ENDS[4:])


def fragments(segment, size, version):
    for at in range(0, len(segment), size):
        piece, more = segment[at:at + size], at + size < len(segment)
        if version == 4:
            yield ipv4(piece, fragment=more << 13 | at // 8)
        else:
            yield ipv6(struct.pack("!BBHI", UDP, 0, at | more, 9) + piece, FRAGMENT, [0])


def patched(frame, at, new):
    return frame[:at] + new + frame[at + len(new):]


EXAMPLE = name(b"www", b"example", b"org")
QUERY = dns(EXAMPLE)
ANSWER = dns(EXAMPLE, (5, b"\3cdn\xc0\x10"), (1, FAR), (28, FAR6), (15, b"\0\12\xc0\x10"))
LONG_ANSWER = dns(EXAMPLE, *[(1, FAR)] * 100)
SYN_OPTIONS = bytes.fromhex("020405b4 0402 080a0000000100000000 01 030307")
AUTHENTICATION = struct.pack("!BBHII", TCP, 4, 0, 256, 1) + bytes(12)
ECHO = struct.pack("!BBHHH", 8, 0, 0, 5, 6) + b"ping"
IP4, IP6 = ipv4(udp(QUERY, 53))[14:], ipv6(tcp(b"data", ends=ENDS6), TCP)[14:]
TYPED = [(0x0800, IP4), (0x86dd, IP6), (0x0806, arp(1)[14:]), (0x8100, b"\0\7\x08\0" + IP4)]

# Sound packets, by link type.
SAMPLES = {
    1: [
        arp(1), arp(2), ethernet(0x88b5, b"other"), ipv4(udp()), ipv4(udp(), tags=[0x8100]),
        ipv6(udp(ends=ENDS6), tags=[0x88a8, 0x8100]), ipv4(udp(), tags=[0x9100, 0x8100, 0x8100]),
        ethernet(8 + len(IP4), bytes.fromhex("aaaa030000000800") + IP4),
        ipv4(tcp(flags=2, options=SYN_OPTIONS), TCP), ipv4(tcp(b"odd"), TCP),
        ipv4(tcp(options=bytes.fromhex("0101050a0000000100000002")), TCP),
        ipv4(udp(), options=b"\x94\4\0\0"), ipv4(udp(), options=b"\1\7\7\4" + bytes(4)),
        ipv4(AUTHENTICATION + tcp(), AH), ipv6(AUTHENTICATION + tcp(ends=ENDS6), AH, [0, 60]),
        ipv6(struct.pack("!BBHI", UDP, 0, 0, 1) + udp(ends=ENDS6), FRAGMENT),
        *(ipv6(struct.pack("!BBBBI", UDP, 2, kind, 1, 0) + FAR6 + udp(ends=ENDS6[:16] + FAR6), 43)
          for kind in (0, 2, 4)),
        ipv6(bytes([UDP, 2, 1, 2, 0, 0, 201, 16]) + FAR6 + udp(ends=FAR6 + ENDS6[16:]), 60),
        ipv4(summed(b"", ICMP, 2, ECHO), ICMP),
        ipv4(summed(b"", ICMP, 2, b"\3\3" + bytes(6) + IP4), ICMP),
        ipv6(summed(ENDS6, ICMPV6, 2, b"\x80" + ECHO[1:]), ICMPV6),
        ipv6(summed(ENDS6, ICMPV6, 2, b"\x87" + bytes(7) + FAR6), ICMPV6),
        ipv4(udp(QUERY, 53)), ipv4(udp(ANSWER, 53)), ipv4(udp(dns(name()), 53)),
        ipv6(udp(dns(name(b"My Printer", b"_ipp", b"local")), 5353, ENDS6)),
        ipv4(tcp(struct.pack("!H", len(ANSWER)) + ANSWER, 53), TCP),
        patched(ipv4(tcp(), TCP), 16, bytes(2)) + bytes(70000),
        patched(ipv4(udp()), 24, b"\1\2"), patched(ipv4(udp()), 42, b"j"),
        patched(ipv6(tcp(b"data", ends=ENDS6), TCP), 74, b"x"), patched(ipv4(udp()), 40, bytes(2)),
        *fragments(udp(LONG_ANSWER, 53), 600, 4),
        *reversed(list(fragments(udp(LONG_ANSWER, 53, ENDS6), 600, 6))),
    ],
    0: [struct.pack(order + "I", family) + packet for order in "<>"
        for family, packet in [(2, IP4), (24, IP6), (28, IP6), (30, IP6)]],
    108: [b"\0\0\0\2" + IP4, b"\0\0\0\x18" + IP6],
    12: [IP4, IP6], 14: [IP4, IP6], 101: [IP4, IP6], 228: [IP4], 229: [IP6],
    113: [struct.pack("!HHH8sH", 4, 1, 6, b"\2", kind) + packet for kind, packet in TYPED],
    276: [struct.pack("!HHIHBB8s", kind, 0, 2, 1, 0, 6, b"\2") + packet for kind, packet in TYPED],
}


def write(folder, packets, link_type=1, step_ns=1001):
    """A packet is its bytes, or those and how many of them were captured."""
    records = [struct.pack("<IHHiIII", 0xa1b23c4d, 2, 4, 0, 0, 262144, link_type)]
    for number, packet in enumerate(packets):
        data, caplen = packet if isinstance(packet, tuple) else (packet, len(packet))
        seconds, ns = divmod(number * step_ns, 10**9)
        records += [struct.pack("<IIII", START + seconds, ns, caplen, len(data)), data[:caplen]]
    path = folder / f"link-{link_type}.pcap"
    path.write_bytes(b"".join(records))
    return path


def text_lines(path, *options):
    result = subprocess.run([lab.CAPTURE, "-r", path, *options], capture_output=True,
                            timeout=lab.PATIENCE, env={**os.environ, "TZ": "UTC"})
    assert result.returncode == 0 and b"runtime error" not in result.stderr, result.stderr
    assert set(result.stdout) <= {*b"\t\n", *range(ord(" "), ord("~") + 1)}
    return result.stdout.decode().splitlines()


def json_lines(path, *options):
    lines = map(json.loads, text_lines(path, "--json", *options))
    return [line for line in lines if line["type"] == "packet"]


def count_printed(path, *options):
    """The text of one packet may go on in further lines."""
    return sum(bool(re.match(r"\d\d:\d\d:\d\d\.\d{6} ", line))
               for line in text_lines(path, *options))


FIELDS = """frame.time_epoch frame.cap_len frame.len frame.protocols frame.encap_type vlan.id
    ieee8021ad.id ip.src ip.dst ip.cur_rt ipv6.src ipv6.dst tcp.srcport tcp.dstport udp.srcport
    udp.dstport tcp.seq_raw tcp.len icmp.type icmp.code icmpv6.type icmpv6.code dns.qry.name
    arp.opcode arp.src.proto_ipv4 arp.dst.proto_ipv4 ip.checksum.status tcp.checksum.status
    udp.checksum.status icmp.checksum.status icmpv6.checksum.status""".split()
LINK_LAYERS = {"eth", "ethertype", "vlan", "ieee8021ad", "sll", "null", "raw", "llc"}
VERDICTS = {"0": ["bad", "offloaded"], "1": ["good"]}
COMPARED = """time caplen len vlans ip_src ip_dst src_port dst_port dns_name tcp_seq icmp_type
    icmp_code arp_operation arp_sender arp_target""".split()


def tshark(path, reassemble):
    settings = [f"{layer}.defragment:{reassemble}" for layer in ("ip", "ipv6")]
    settings += [f"{layer}.check_checksum:True" for layer in ("ip", "tcp", "udp")]
    settings += ["tcp.desegment_tcp_streams:False", "tcp.analyze_sequence_numbers:False"]
    output = subprocess.run(["tshark", "-n", "-r", path, "-Tjson", *(f"-o{s}" for s in settings),
                             *(f"-e{field}" for field in FIELDS)], capture_output=True, check=True)
    rows = [row["_source"]["layers"] for row in json.loads(output.stdout)]
    # It also lists a pcapng file's custom blocks, which have no link type.
    return [row for row in rows if "frame.encap_type" in row]


def expected_transport(row, layers):
    transport, above = (layers + [None, None])[:2]
    wanted = {}
    if transport in ("tcp", "udp"):
        wanted["src_port"] = int(row[f"{transport}.srcport"][0])
        wanted["dst_port"] = int(row[f"{transport}.dstport"][0])
        if above in ("dns", "mdns", "llmnr") and "dns.qry.name" in row:
            wanted["dns_name"] = row["dns.qry.name"][0].replace("<Root>", "")
    if transport == "tcp":
        wanted["tcp_seq"] = int(row["tcp.seq_raw"][0])
    if transport in ("icmp", "icmpv6"):
        wanted["icmp_type"] = int(row[f"{transport}.type"][0])
        wanted["icmp_code"] = int(row[f"{transport}.code"][0])
    return wanted


def expected(row):
    """The keys that tshark's outermost headers call for."""
    wanted = {"caplen": int(row["frame.cap_len"][0]), "len": int(row["frame.len"][0]),
              "time": row.get("frame.time_epoch", ["0.000000000"])[0]}
    layers = row["frame.protocols"][0].split(":")
    while layers and layers[0] in LINK_LAYERS:
        if (layer := layers.pop(0)) in ("vlan", "ieee8021ad"):
            wanted.setdefault("vlans", []).append(int(row[f"{layer}.id"].pop(0)))
    network, *layers = layers or [None]
    if network == "ip" and layers[:1] == ["ipv6"] and "ip.src" not in row:
        network = layers.pop(0)
    if network == "arp":
        wanted.update(arp_operation=int(row["arp.opcode"][0]),
                      arp_sender=row["arp.src.proto_ipv4"][0],
                      arp_target=row["arp.dst.proto_ipv4"][0])
    if network in ("ip", "ipv6"):
        # Under a source route, its ip.dst is the last hop and not the header's field.
        wanted.update(ip_src=row[f"{network}.src"][0],
                      ip_dst=row.get("ip.cur_rt", row[f"{network}.dst"])[0])
        layers = [layer for layer in layers if layer != "ah" and not layer.startswith("ipv6.")]
        wanted.update(expected_transport(row, layers))
    return wanted


def compare_sums(line, row):
    """Returns how many of the packet's checksums tshark has judged."""
    keys = {line.get("protocol"): "transport_checksum"}
    if ":" not in line["ip_src"]:
        keys["ip"] = "ip_checksum"
    verdicts = {key: VERDICTS[status] for layer, key in keys.items()
                if (status := row.get(f"{layer}.checksum.status", [None])[0]) in VERDICTS}
    for key, allowed in verdicts.items():
        assert line[key] in allowed, line
    return len(verdicts)


def compare(path, reassemble, least_sums=0):
    lines = json_lines(path, "--check-sums", *["--reassemble"] * reassemble)
    rows = tshark(path, reassemble)
    assert len(lines) == len(rows) > 0
    sums = 0
    for number, (line, row) in enumerate(zip(lines, rows), 1):
        assert {key: line[key] for key in COMPARED if key in line} == expected(row), number
        if line.get("protocol") == "tcp" and "tcp.len" in row and "fragment" not in line:
            assert line["payload_len"] == int(row["tcp.len"][0]), number
        if "ip_src" in line and "fragment" not in line:
            sums += compare_sums(line, row)
    assert sums >= least_sums
    return lines


@pytest.mark.parametrize("link_type", SAMPLES)
def test_fields_are_tsharks(tmp_path, link_type):
    packets = SAMPLES[link_type]
    lines = compare(write(tmp_path, packets, link_type), reassemble=False, least_sums=len(packets))
    assert not [line for line in lines if "malformed" in line or "cut" in line]


def test_reassembled_fields_are_tsharks(tmp_path):
    lines = compare(write(tmp_path, SAMPLES[1]), reassemble=True)
    assert [line["reassembly"] for line in lines if "fragment" in line] == \
        ["held", "held", "complete"] * 2
    for line in lines[-4], lines[-1]:
        assert (line["dns_name"], line["transport_checksum"]) == ("www.example.org", "good")


if lab.CAPTURES.is_dir():
    @pytest.mark.parametrize("path", sorted(lab.CAPTURES.glob("*.pcap*")), ids=lambda p: p.name)
    def test_public_captures_decode_as_in_tshark(path):
        lines = compare(path, reassemble=False)
        assert count_printed(path) == len(lines)
        if any("fragment" in line for line in lines):
            compare(path, reassemble=True)


def test_addresses_and_numbers_are_written_in_their_usual_form(tmp_path):
    chance = random.Random(1)
    groups = [1, 0x20, 0x3a0, 0xfffe]
    addresses = [b"".join(struct.pack("!H", (mask >> i & 1) * chance.choice(groups))
                          for i in range(8)) for mask in range(256)]
    addresses += [bytes([byte] * 4) for byte in range(256)]
    numbers = [max(10**power + step, 0) for power in range(10) for step in (-1, 0, 1)] + [2**32 - 1]
    packets = [patched(ipv6(udp()), 22, address) if len(address) == 16
               else patched(ipv4(udp()), 26, address) for address in addresses]
    assert [line["ip_src"] for line in json_lines(write(tmp_path, packets))] == \
        [str(ipaddress.ip_address(address)) for address in addresses]
    packets = [patched(ipv4(tcp(), TCP), 42, struct.pack("!I", number)) for number in numbers]
    assert [line["tcp_ack"] for line in json_lines(write(tmp_path, packets))] == numbers


def test_a_packet_cut_anywhere_is_cut_and_not_malformed(tmp_path):
    cuts = [(packet, caplen) for packet in SAMPLES[1] for caplen in range(1, min(len(packet), 150))]
    lines = json_lines(write(tmp_path, cuts), "--check-sums")
    assert len(lines) == len(cuts)
    assert not [line for line in lines if "cut" not in line or "malformed" in line]
    assert {line["cut"] for line in lines} == set(
        "link vlan arp ipv4 ipv6 tcp udp icmp icmpv6 dns payload".split())


def test_malformed_packets_name_the_layer(tmp_path):
    cases = [("link", bytes(5)), ("ipv4", patched(ipv4(udp()), 14, b"\x44")),
             ("ipv6", ipv6(udp())[:-1]), ("tcp", ipv4(tcp(options=b"\2\0\0\0"), TCP)),
             ("udp", patched(ipv4(udp()), 38, b"\1\0")), ("dns", ipv4(udp(dns(b"\xc0\x0c"), 53)))]
    path = write(tmp_path, [packet for _, packet in cases])
    for (layer, _), line in zip(cases, json_lines(path), strict=True):
        assert line["malformed"] == layer and line["problem"] and "cut" not in line


def test_names_cannot_steer_a_terminal_or_break_the_json(tmp_path):
    hostile = name(b'\x1b[2J"\n\0\x9b\xff', b"a.b\\ c")
    longest = name(*[b"\1" * 63] * 3, b"\1" * 61)
    path = write(tmp_path, [ipv4(udp(dns(hostile), 53)),
                            ipv4(udp(dns(longest, *[(5, b"\xc0\x0c")] * 50), 53))])
    first, second = json_lines(path)
    assert first["dns_name"] == r'\027[2J"\010\000\155\255.a\.b\\ c'
    assert [len(answer["data"]) for answer in second["dns_answers"]] == [1003] * 8
    assert len(text_lines(path)) == 2


def test_damaged_packets_give_a_clean_line_each(tmp_path):
    chance = random.Random(2)
    packets = []
    for packet in chance.choices([p for p in SAMPLES[1] if len(p) < 2000], k=10000):
        for _ in range(chance.randint(1, 4)):
            packet = patched(packet, chance.randrange(12, len(packet)), chance.randbytes(1))
        packets.append(packet)
    path = write(tmp_path, packets)
    assert len(json_lines(path, "--check-sums", "--reassemble")) == len(packets)
    assert count_printed(path, "--check-sums", "--reassemble") == len(packets)


def test_fragments_time_out_and_conflict(tmp_path):
    first, second, third = fragments(udp(LONG_ANSWER, 53), 600, 4)
    lines = json_lines(write(tmp_path, [first, second, third], step_ns=16 * 10**9), "--reassemble")
    assert [line["reassembly"] for line in lines] == ["held"] * 3
    packets = [first, patched(first, 100, b"?"), (second, 100), third]
    assert [line["reassembly"] for line in json_lines(write(tmp_path, packets), "--reassemble")] \
        == ["held", "conflict", "refused", "held"]


def test_an_unsupported_link_type_is_named(tmp_path):
    path = write(tmp_path, [bytes(30)], 105)
    assert text_lines(path)[0].endswith(" unsupported link type 105 (IEEE802_11), length 30")
    line, = json_lines(path)
    assert (line["unsupported_link_type"], line["link_type_name"]) == (105, "IEEE802_11")
