"""The text of the lower layers and the frame of the line, against tcpdump's for the same file."""
import os
import random
import re
import socket
import struct
import subprocess

import pytest
from frames import checksum, ethernet, ipv4, ipv6, packed
from lab import CAPTURE, CAPTURES, Pair
from tcpdump_text import assert_same, output, packets
from wire import inject

TCP, UDP, ESP, AH = 6, 17, 50, 51
SYN, RST, ACK = 0x02, 0x04, 0x10
START_NS = 1_700_000_000 * 10**9
ENDS = packed(Pair.A, Pair.B)
ETHERNET_LEN = 14
hexed = bytes.fromhex


def summed(segment, protocol, at, ends):
    pseudo = ends + struct.pack("!HH", protocol, len(segment))
    return segment[:at] + checksum(pseudo + segment) + segment[at + 2:]


def udp(data=b"hello", length=None, ends=ENDS):
    length = 8 + len(data) if length is None else length
    return summed(struct.pack("!4H", 40000, 40001, length, 0) + data, UDP, 6, ends)


def tcp(options="", data=b"", flags=SYN, numbers=(100, 200), ports=(40000, 40001), words=None):
    listed = hexed(options)
    listed += b"\1" * (-len(listed) % 4)
    return summed(struct.pack("!HHIIBBHHH", *ports, *numbers, (words or 5 + len(listed) // 4) << 4,
                              flags, 512, 0, 7) + listed + data, TCP, 16, ENDS)


def patched(frame, at, new):
    return frame[:at] + hexed(new) + frame[at + len(hexed(new)):]


def arp(operation, formats="000108000604"):
    return ethernet(0x0806, hexed(f"{formats}{operation:04x}020000000001") + ENDS[:4]
                    + hexed("020000000002") + ENDS[4:])


def llc(content, tags=()):
    return ethernet(len(content), content, tags)


def write(folder, frames, link_type=1, times=None):
    """A frame may be a pair of the captured bytes and the length on the wire."""
    path = folder / "packets.pcap"
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xa1b23c4d, 2, 4, 0, 0, 262144, link_type))
        for number, frame in enumerate(frames):
            data, length = frame if isinstance(frame, tuple) else (frame, len(frame))
            time = divmod(times[number] if times else START_NS + number * 1001, 10**9)
            file.write(struct.pack("<4I", *time, len(data), length) + data)
    return path


def cuts(frames):
    return [(frame[:at], len(frame)) for frame in frames for at in range(1, len(frame))]


IP = ipv4(udp())[ETHERNET_LEN:][:33]
IP6 = ipv6(udp(ends=packed(Pair.A6, Pair.B6)))[ETHERNET_LEN:]
FAR6 = packed("2001:2::99")
USUAL = [
    arp(1), ipv4(udp()), ethernet(0x86dd, IP6), ipv6(tcp(), TCP), ipv4(IP, 4), ipv4(IP6, 41),
    ipv4(udp(), tags=[0x88a8, 0x8100]), ipv4(udp(), options=hexed("94040000")),
    ipv4(tcp("020405b4 0402 080a0000000100000002 01 030307", b"ab", SYN | ACK), TCP),
    ipv4(tcp("0101 080a ffffffff 05f5e100", bytes(range(256)), ACK), TCP),
    ipv4(tcp("0101 050a 00000100 00000200", flags=ACK), TCP), ipv4(tcp("4d06aabbccdd"), TCP),
    ipv4(tcp(data=b"go\n\x1b\x80away" * 5, flags=RST), TCP), ipv6(udp(), extensions=[0, 60]),
    ipv4(udp(length=2000), fragment=0x2000), ipv4(udp(), fragment=185), ipv6(udp(), ESP),
    ipv6(hexed("1100000100000009") + udp(length=2000), 44), ethernet(0x1234, b"unknown"),
    llc(hexed("aaaa030000000800") + IP), ethernet(0x8847, hexed("00010040 00011340") + IP)]
TCP_OPTIONS = [
    "00", "060601020304", "1312" + "ab" * 16, "14040102", "1c040103", "1d0601020304", "2202",
    "220601020304", "2203aa", "fe04f989", "fe060102aabb", "05040102", "0200", "01 0209", "08040102",
    "1e040181", "1e0c1102" + "34" * 8]
MULTIPATH_OPTIONS = [
    "1e140001" + "12" * 16, "1e181000" + "78" * 20, "1e142015" + "9a" * 16, "1e1a200f" + "bc" * 22,
    "1e0a3401" + "de" * 6, "1e1c3001" + "f0" * 24, "1e04400a", "1e0351", "1e0c6000" + "11" * 8,
    "1e0c7000" + "22" * 8]
IP_OPTIONS = ["94040001", "0183070401010101", "070b0801010101000000 0000", "44080900aaaaaaaa",
              "440c0d13aaaaaaaabbbbbbbb", "82040000", "99040000", "82090000", "01014400"]
RARE = [
    *(arp(operation) for operation in range(12)), arp(1, "004d00050604"), arp(2, "000108000404"),
    *(ipv4(tcp(options), TCP) for options in TCP_OPTIONS),
    *(ipv4(tcp(options, flags=ACK), TCP) for options in MULTIPATH_OPTIONS),
    ipv4(tcp("1e101002" + "56" * 12, flags=SYN | ACK), TCP),
    *(ipv4(udp(), options=hexed(options)) for options in IP_OPTIONS),
    *(ipv4(tcp(flags=flags, data=b"x" * (flags % 3)), TCP) for flags in range(256)),
    *(ipv6(hexed(route) + FAR6 + udp(), 43) for route in
      ["1102000100000000", "1102020100000000", "1102040100050007", "1102030100000000"]),
    *(llc(hexed(content)) for content in
      ["121203aabb", "1214f300", "1212af810102", "12120204aa", "12130105", "aaaa03123456000100"]),
    ipv6(hexed("1100050200000000") + udp(), 0), ipv6(hexed("1102c910") + FAR6 + bytes(4), 60),
    ipv6(hexed("1100000800000009") + udp(), 44), ipv6(udp(), 59), ipv4(udp(), 253),
    ipv4(hexed("1102000000000001000000020a0b0c0d") + udp(), AH), llc(hexed("121203aa"), [0x8100]),
    ethernet(0x8864, hexed("1100001100230021") + IP), patched(ipv4(udp(), tags=[0x8100]), 14, "f0"),
    patched(ipv4(udp()), 15, "b9"), patched(ipv4(udp()), 20, "c00000"),
    patched(ipv6(udp()), 14, "6b812345")]
LYING = [
    *(patched(ipv4(udp()), 16, f"{length:04x}") for length in [0, 10, 21, 24, 999]),
    *(patched(ipv4(udp()), 14, first) for first in ["44", "65", "35"]),
    *(patched(ipv6(udp()), 18, f"{length:04x}") for length in [0, 5, 999]),
    *(ipv4(udp(length=length)) for length in [0, 3, 9, 999]),
    *(patched(ipv6(hexed("1100c204" + length) + udp(), 0), 18, "0000")
      for length in ["00010000", "00000015"]),
    ipv4(tcp(words=3), TCP), ipv4(tcp(words=9), TCP), patched(ipv6(udp()), 14, "40"),
    ipv6(udp(), extensions=[60, 0]), ipv6(hexed("1100050300000000") + udp(), 0),
    (ipv4(udp()), 5), (b"", 60)]
LINKS = {
    0: [hexed("02000000") + IP, hexed("0000001e") + IP6, hexed("63000000aabb")],
    108: [hexed("00000002") + IP], 101: [IP, IP6, b"\x10ab"], 228: [IP], 229: [IP6],
    9: [hexed("ff030021") + IP, b"\x21" + IP, hexed("0057") + IP6, hexed("01030021") + IP],
    50: [hexed("ff030021") + IP, hexed("0f000800") + IP], 51: [hexed("1100001100230021") + IP],
    113: [struct.pack("!HHH8sH", kind, 1, 6 * (kind != 1), b"abcdefgh", protocol) + payload
          for kind, (protocol, payload) in enumerate([
              (0x0800, IP), (0x86dd, IP6), (0x8100, hexed("00050800") + IP),
              (4, hexed("121203aa")), (0x1234, b"ab"), (0x0806, arp(1)[ETHERNET_LEN:])])],
    276: [struct.pack("!HHIHBB8s", 0x0800, 0, index, 1, kind, 6, b"abcdefgh") + IP
          for kind, index in enumerate([1, 1 + 256 * 999, 1, 0, socket.if_nameindex()[-1][0], 1])],
    239: [hexed("02000014") + struct.pack("=HHIHH", 8, 1, 0, 4 + len(IP), 9) + IP + bytes(3)]}
FLAGS = ["", "-e", "-q", "-eq", "-v", "-vv", "-evvv", "-vvK", "-S", "-x", "-xx", "-X", "-XX", "-A",
         "-AA", "-xA", "-#"]


@pytest.mark.parametrize("flags", FLAGS)
def test_whole_cut_and_lying_packets_print_as_in_tcpdump(tmp_path, flags):
    assert_same(CAPTURE, write(tmp_path, USUAL + RARE + LYING + cuts(USUAL)), flags.split())


@pytest.mark.parametrize("link_type", LINKS)
def test_link_types_print_as_in_tcpdump(tmp_path, link_type):
    path = write(tmp_path, LINKS[link_type], link_type)
    for flags in [[], ["-e"], ["-eq"], ["-x"]]:
        assert_same(CAPTURE, path, flags)


@pytest.mark.parametrize("precision", [[], ["--nano"]])
@pytest.mark.parametrize("style", ["-n", "-t", "-tt", "-ttt", "-tttt", "-ttttt"])
def test_times_are_tcpdumps(tmp_path, style, precision):
    steps = [999, 1001, 10**9, 5, 90_000 * 10**9 + 123_456_789, -7 * 10**9, 200 * 86_400 * 10**9]
    path = write(tmp_path, [arp(1)] * len(steps), times=[START_NS + step for step in steps])
    expected, printed = (output(program, path, [style, *precision], "EST5EDT,M3.2.0,M11.1.0")
                         for program in ["tcpdump", CAPTURE])
    assert printed == expected and expected.count("\n") == len(steps)


def test_numbers_and_addresses_of_every_width_are_tcpdumps(tmp_path):
    chance = random.Random(1)
    edges = [10**power + step for power in range(10) for step in (-1, 0)] + [255, 256, 2**32 - 1]
    frames = [ipv4(tcp(flags=SYN | ACK, numbers=(number, chance.getrandbits(1 + bits % 32))), TCP)
              for bits, number in enumerate(edges * 40)]
    frames += [patched(ipv4(udp()), 26, f"{octet:02x}" * 4) for octet in range(256)]
    frames += [patched(ipv6(udp()), 22, "".join(
        f"{chance.choice([1, 0xffff, chance.getrandbits(12)]) * (zeros >> bit & 1):04x}"
        for bit in range(8))) for zeros in list(range(256)) * 3]
    assert_same(CAPTURE, write(tmp_path, frames * 6), ["-#v"])


def segment(number, is_reply, flags, numbers, options=""):
    """Connections differ in the client's address and port."""
    ports = (61000 + number % 999, 40001)
    frame = ipv4(tcp(options, b"", flags, numbers, ports[::-1] if is_reply else ports), TCP)
    return patched(frame, 30 if is_reply else 26, f"0a{number // 999:06x}")


def test_sequence_numbers_are_relative_for_many_connections_at_once(tmp_path):
    chance = random.Random(2)
    starts = [(chance.getrandbits(32), 2**32 - 1 - chance.randrange(500)) for _ in range(4000)]
    frames = []
    for _ in range(20_000):
        number, is_reply = chance.randrange(len(starts)), chance.random() < 0.5
        own, other = ((start + chance.randrange(1000)) % 2**32
                      for start in starts[number][::-1 if is_reply else 1])
        frames.append(segment(number, is_reply, chance.choice([SYN, SYN | ACK, *[ACK | 1] * 9]),
                              (own, other), f"050a{other:08x}{other:08x}"))
    assert_same(CAPTURE, write(tmp_path, frames))


def test_a_flood_of_connections_evicts_idle_ones_and_keeps_a_busy_one(tmp_path):
    idle, busy = (segment(number, False, ACK, (100, 200)) for number in range(2))
    front, back = idle[:26], idle[30:]
    frames = [idle]
    for start in range(0, 560_000, 4000):
        frames += [busy, *(front + (11 << 24 | number).to_bytes(4, "big") + back
                           for number in range(start, start + 4000))]
    text = subprocess.run([CAPTURE, "-r", write(tmp_path, frames + [idle]), "-t"], check=True,
                          capture_output=True).stdout
    assert text.count(b", ack 1, ") == 560_000 // 4000 - 1
    assert text.endswith(b", ack 200, win 512, length 0\n")


def test_text_dumps_keep_lines_and_tabs_only(tmp_path):
    path = write(tmp_path, [ipv4(udp(b"\nHost: a\tb\r\nc\rd\x1b[2J\x9b\x7f\0 the end\r"))])
    assert_same(CAPTURE, path, ["-A"])
    assert output(CAPTURE, path, ["-A"]).endswith("\nHost: a\tb\nc.d.[2J... the end\n")


@pytest.mark.parametrize("link_type", [1, 9, 50, 113, 204, 239, 276])
def test_damaged_packets_give_printable_text_each(tmp_path, link_type):
    chance = random.Random(link_type)
    sources = USUAL + RARE[:70] + RARE[-25:] if link_type == 1 else LINKS.get(link_type, LINKS[9])
    frames = []
    for _ in range(6000 if link_type == 1 else 500):
        frame = bytearray(chance.choice(sources))
        for _ in range(chance.randrange(1, 4)):
            frame[chance.randrange(len(frame))] = chance.choice([0, 1, 255, chance.randrange(256)])
        frames.append((bytes(frame[:chance.randrange(1, 2 * len(frame))]), len(frame)))
    printed = packets(CAPTURE, write(tmp_path, frames, link_type),
                      ["-evvA", "--check-sums", "--reassemble"])
    assert len(printed) == len(frames)
    assert not re.search(r"[^ -~\t\n]", "".join(printed))


def test_the_largest_packet_is_dumped_whole(tmp_path):
    frame = ethernet(0x1234, random.Random(3).randbytes(262144 - ETHERNET_LEN))
    assert_same(CAPTURE, write(tmp_path, [frame] * 2), ["-XX"])


def test_nesting_is_bounded(tmp_path):
    frame = ipv4(udp())
    for _ in range(1000):
        frame = ipv4(frame[ETHERNET_LEN:], 4)
    assert packets(CAPTURE, write(tmp_path, [frame]))[0].endswith(" [nested too deeply]")


def test_big_tcp_is_printed_although_its_length_field_is_zero(tmp_path):
    frame = patched(ipv4(tcp(flags=ACK) + bytes(6), TCP), 16, "0000") + bytes(80_000)
    assert packets(CAPTURE, write(tmp_path, [frame]))[0].endswith(", win 512, length 80006")


def test_other_protocols_get_their_name_addresses_and_length(tmp_path):
    frames = [ipv4(bytes(40), 89), ethernet(0x88cc, b""), llc(hexed("424203") + bytes(35))]
    macs = f"{Pair.A_MAC} > {Pair.B_MAC}"
    assert packets(CAPTURE, write(tmp_path, frames), ["-t"]) == [
        f"IP {Pair.A} > {Pair.B}: OSPF, length 40",
        f"{macs}, ethertype LLDP (0x88cc), length 60: ",
        f"{macs} STP Unnumbered, ui, Flags [Command], length 38"]


@pytest.mark.parametrize("version", [4, 6])
def test_a_reassembled_datagram_prints_as_tcpdump_prints_the_whole(tmp_path, version):
    whole = udp(bytes(40), ends=ENDS if version == 4 else packed(Pair.A6, Pair.B6))
    pieces = [ipv4(whole[at:at + 24], fragment=(not at) << 13 | at // 8) if version == 4 else
              ipv6(struct.pack("!BBHI", UDP, 0, at | (not at), 0) + whole[at:at + 24], 44)
              for at in (24, 0)]
    held, complete = packets(CAPTURE, write(tmp_path, pieces), ["-tvv", "--reassemble"])
    expected, = packets("tcpdump", write(tmp_path, [(ipv4 if version == 4 else ipv6)(whole)]),
                        ["-tvv"])
    assert held.endswith(" [fragment 0: 24@24, held]")
    assert complete.startswith(expected + " [fragment 0: 24@0+, complete, ")


def test_check_sums_adds_a_remark_to_wrong_checksums_only(tmp_path):
    good = ipv4(udp())
    path = write(tmp_path, [good, patched(good, 24, "0001"), patched(good, 40, "0001")])
    remarks = ["", " [bad ipv4 checksum]", " [bad udp checksum]"]
    assert packets(CAPTURE, path, ["--check-sums"]) == [
        text + remark for text, remark in zip(packets("tcpdump", path), remarks)]


def block(kind, body):
    body += bytes(-len(body) % 4)
    return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)


def test_a_file_shows_its_interfaces_only_on_request(tmp_path):
    path, frame = tmp_path / "named.pcapng", arp(1)
    names = [b"b0", b"my \x1b[2Jport"]
    path.write_bytes(block(0x0a0d0d0a, struct.pack("<IHHq", 0x1a2b3c4d, 1, 0, -1)) + b"".join(
        block(1, struct.pack("<HHIHH", 1, 0, 0, 2, len(name)) + name)
        + block(6, struct.pack("<5I", number, 0, 0, len(frame), len(frame)) + frame
                + struct.pack("<HHI", 2, 4, number + 1)) for number, name in enumerate(names)))
    assert_same(CAPTURE, path)
    text = packets("tcpdump", path, ["-t"])[0]
    assert packets(CAPTURE, path, ["-t", "--show-interface"]) == [
        f"b0    In  {text}", f"my_?[2Jport Out {text}"]


def test_a_live_interface_shows_its_name_on_request(pair):
    capture = pair.b.start(CAPTURE, "-i", "b0", "-c", 1, "-t", "--show-interface", "udp")
    capture.wait_for("listening on")
    pair.a.run("bash", "-c", f"echo > /dev/udp/{pair.B}/9")
    assert capture.wait().out.startswith("b0    In  IP ")


@pytest.mark.parametrize("flags", [["-X"], ["-X", "-#"]])
def test_the_packets_of_several_threads_stay_whole(pair, flags):
    frames = [patched(ipv4(udp(bytes([number % 256]) * 300)), 34, f"{61000 + number % 64:04x}")
              for number in range(2000)]
    with (pair.folder / "text").open("w+") as out:
        capture = pair.b.start(CAPTURE, "-i", "b0", "--threads", 4, "-B", 65536, "-t", *flags,
                               "udp", stdout=out).wait_for("listening on")
        inject(pair, frames)
        capture.stop()
    printed = (pair.folder / "text").read_text()
    expected = output("tcpdump", write(pair.folder, frames), ["-t", *flags])
    for part in [r"IP .*\n(?:\t.*\n)*", r"(?m)^ *\d*  (?=IP)|^\t"]:
        assert sorted(re.findall(part, printed)) == sorted(re.findall(part, expected))


if "FASTPKT_CAPTURES" in os.environ:
    @pytest.mark.parametrize("path", sorted(CAPTURES.glob("*.pcap")), ids=lambda path: path.name)
    def test_public_tcp_and_udp_print_as_in_tcpdump(path):
        expected, printed = (packets(program, path, ["-qeX"]) for program in ["tcpdump", CAPTURE])
        assert len(printed) == len(expected)
        for ours, theirs in zip(printed, expected):
            assert ours == theirs or not re.search(r": (tcp|UDP, length) \d+\n", theirs)
