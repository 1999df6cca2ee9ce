"""The text for the protocols above IP, against tcpdump's for the same packets."""
import functools
import re
import struct

import lab
import protocol_samples as samples
import pytest
from frames import ipv4, udp
from tcpdump_text import assert_same, packets

FLAGS = [[], ["-e"], ["-q"], ["-v"], ["-vv"], ["-vvv"], ["-vvK"], ["-ve"]]


@functools.cache
def frames_of(protocol):
    return list(samples.SAMPLES[protocol]())


def saved(folder, frames, snapshot_lengths=(262144,)):
    path = folder / "samples.pcap"
    with path.open("wb") as file:
        file.write(struct.pack("<IHHIIII", 0xa1b2c3d4, 2, 4, 0, 0, 262144, 1))
        for frame in frames:
            for length in sorted({min(length, len(frame)) for length in snapshot_lengths}):
                file.write(struct.pack("<4I", 0, 0, length, len(frame)) + frame[:length])
    return path


def printed(folder, frame, *flags):
    text, = packets(lab.CAPTURE, saved(folder, [frame]), flags)
    return text


@pytest.mark.parametrize("protocol", samples.SAMPLES)
def test_whole_packets(tmp_path, protocol):
    path = saved(tmp_path, frames_of(protocol))
    for flags in FLAGS:
        assert_same(lab.CAPTURE, path, flags)


@pytest.mark.parametrize("protocol", samples.SAMPLES)
def test_every_snapshot_length(tmp_path, protocol):
    frames = frames_of(protocol)
    path = saved(tmp_path, frames[::len(frames) // 60], range(42, 300))
    for flags in [], ["-v"], ["-vvv"]:
        assert_same(lab.CAPTURE, path, flags)


def test_dates_in_ntp(tmp_path):
    days = [*range(800), *range(800, 49710, 97), *range(36500, 36600)]
    frames = (ipv4(udp(b"\x24" + bytes(39) + struct.pack("!II", day * 86400 + day, day), 123))
              for day in days)
    assert_same(lab.CAPTURE, saved(tmp_path, frames), ["-v"])


def test_other_protocols_are_named(tmp_path):
    for port, name in (69, "TFTP"), (162, "SNMP"), (514, "SYSLOG"), (547, "DHCPv6"), (163, "UDP"):
        assert printed(tmp_path, ipv4(udp(b"text", port))).endswith(f".{port}: {name}, length 4")
    for port, name in (21, ": FTP"), (22, ": SSH"), (179, ": BGP"), (180, ""):
        assert printed(tmp_path, samples.segment(b"SSH-2", port)).endswith(f"length 5{name}")


def test_repeated_long_names_end_the_line(tmp_path):
    first = samples.question(owner=samples.name(b".".join([b"\x80" * 62] * 4)))
    message = samples.dns_message(0, [first] + [samples.question(owner=b"\xc0\x0c")] * 10000)
    text = printed(tmp_path, ipv4(udp(message, 53)))
    assert text.endswith("<TOO MUCH TEXT> [|domain]")
    assert len(text) < 50 * len(message)
    assert re.fullmatch("[ -~]+", text)


def test_a_long_chain_of_pointers_is_not_followed(tmp_path):
    owners = [b"\1a\0\0\1\0\1"] + [struct.pack("!HI", 0xc000 | at, 0x10001)
                                   for at in [12, *range(19, 19 + 6 * 300, 6)]]
    text = printed(tmp_path, ipv4(udp(samples.dns_message(0, owners), 53)))
    assert text.endswith("A? a. A? <BAD PTR> [|domain]")


@pytest.mark.parametrize("wrap", [
    lambda frame: ipv4(udp(b"\x08" + bytes(7) + frame, 4789)),
    lambda frame: ipv4(udp(b"\0\0\x08\0" + bytes(4) + frame[14:], 6081)),
    lambda frame: ipv4(b"\0\0\x08\0" + frame[14:], 47),
    lambda frame: samples.icmp_frame(5, 0, bytes(4) + frame[14:])])
def test_nesting_is_bounded(tmp_path, wrap):
    frame = functools.reduce(lambda inner, _: wrap(inner), range(100), samples.PING)
    text = printed(tmp_path, frame, "-v")
    assert text.endswith("[nested too deeply]")
    assert text.count("ttl 64") <= 16
