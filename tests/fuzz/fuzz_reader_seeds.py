"""Capture files of every kind, built from the formats' drafts with none of the library's code.

Run with a folder, it writes them there as the reader's first fuzz inputs.
"""
import gzip
import struct
import subprocess
import sys
from pathlib import Path

from frames import ipv4, udp

MICRO, NANO, PATCHED = 0xa1b2c3d4, 0xa1b23c4d, 0xa1b2cd34
ETHERNET, RAW = 1, 101
START = 1_700_000_000


def frame(number, size=18):
    return ipv4(udp(number.to_bytes(4, "big").ljust(size, b".")))


def pcap(frames, order="<", magic=NANO, link=ETHERNET, snaplen=262144):
    extra = bytes(8 if magic == PATCHED else 0)
    return struct.pack(order + "IHHQII", magic, 2, 4, 0, snaplen, link) + b"".join(
        struct.pack(order + "IIII", START + i, 123456 + i % 1000, len(data), len(data))
        + extra + data for i, data in enumerate(frames))


def padded(data):
    return data + bytes(-len(data) % 4)


class Blocks:
    """Makes pcapng blocks in one byte order. Options are (code, bytes)."""

    def __init__(self, order="<"):
        self.order = order

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def options(self, options):
        return b"".join(self.pack("HH", code, len(value)) + padded(value)
                        for code, value in [*options, (0, b"")]) if options else b""

    def block(self, kind, body, options=()):
        body = padded(body) + self.options(options)
        return self.pack("II", kind, len(body) + 12) + body + self.pack("I", len(body) + 12)

    def section(self, *options):
        return self.block(0x0a0d0d0a, self.pack("IHHq", 0x1a2b3c4d, 1, 0, -1), options)

    def interface(self, link, *options, snaplen=0):
        return self.block(1, self.pack("HHI", link, 0, snaplen), options)

    def stamped(self, ticks, data):
        return self.pack("IIII", ticks >> 32, ticks % 2**32, len(data), len(data)) + data

    def packet(self, interface, ticks, data, *options):
        return self.block(6, self.pack("I", interface) + self.stamped(ticks, data), options)

    def obsolete(self, interface, ticks, data):
        return self.block(2, self.pack("HH", interface, 0) + self.stamped(ticks, data))

    def simple(self, data):
        return self.block(3, self.pack("I", len(data)) + data)


def rich_section(order, rounds=1):
    """Two link types, four clocks, and every kind of block."""
    make = Blocks(order)
    head = [
        make.section((1, b"about the section")),
        make.interface(ETHERNET, (2, b"micro")),
        make.interface(RAW, (2, b"pico"), (9, b"\x0c"), (14, make.pack("q", START))),
        make.interface(ETHERNET, (2, b"binary"), (9, b"\x8a")),
        make.interface(ETHERNET, (2, b"milli"), (9, b"\x03"), (14, make.pack("q", -5))),
        make.block(4, make.options([(1, bytes([198, 19, 0, 2]) + b"host-b\0")])),
        make.block(10, make.pack("II", 0x544c534b, 8) + b"# empty\n"),
    ]
    body = [make.packet(0, START * 10**6 + i, frame(i), (1, b"remark"), (2, make.pack("I", 2)),
                        (6, make.pack("I", 3)))
            + make.packet(1, 1_500_000_000_999, frame(i)[14:])
            + make.packet(2, START * 1024 + 512, frame(i, 19))
            + make.obsolete(3, START * 1000 + 7, frame(i, 20)) for i in range(rounds)]
    tail = [make.block(0x7777, b"unknown"),
            make.block(5, make.pack("III", 0, 0, 0), [(5, make.pack("Q", 9))])]
    return b"".join(head + body + tail)


def samples():
    frames = [frame(i, 18 + i) for i in range(4)]
    make = Blocks()
    plain = pcap(frames)
    return {
        "nano": plain,
        "micro-big-endian": pcap(frames, ">", MICRO),
        "patched": pcap(frames, magic=PATCHED),
        "legacy-raw": pcap([data[14:] for data in frames], link=12),
        "fcs": pcap([data + bytes(4) for data in frames], link=0x24000000 | ETHERNET),
        "gzip-members": gzip.compress(plain[:50], mtime=0) + gzip.compress(plain[50:], mtime=0),
        "sections": rich_section("<") + rich_section(">"),
        "gzip-section": gzip.compress(rich_section(">"), mtime=0),
        "joined": plain + rich_section("<") + pcap(frames, ">", MICRO) + plain[:-9] + plain,
        "joined-to-empty": pcap([]) + rich_section("<"),
        "zero-tail": plain + bytes(64),
        "simple": make.section() + make.interface(ETHERNET) + b"".join(map(make.simple, frames)),
    }


def through(command, data):
    return subprocess.check_output([*command.split(), "-qc"], input=data,
                                   stderr=subprocess.DEVNULL)


def skippable(data, kind=0):
    return struct.pack("<II", 0x184d2a50 + kind, len(data)) + data


def compressed_samples():
    """Most have no checksum, which would stop nearly every mutation."""
    plain, section = samples()["nano"], rich_section("<")
    # Small windows keep each run quick.
    zstd, lz4 = "zstd --no-check --zstd=wlog=10", "lz4 -B4 --no-frame-crc"
    return {
        "zstd": through("zstd --zstd=wlog=10", section),
        "zstd-frames": skippable(b"note") + through(zstd, plain[:50]) + through(zstd, plain[50:]),
        "lz4": through("lz4 -B4 -BX", section),
        "lz4-frames": through(lz4, plain[:50]) + skippable(bytes(9), 14) + through(lz4, plain[50:]),
        "mixed-codecs": through(lz4, plain) + through(zstd, section) + samples()["gzip-section"],
        "torn-then-zstd": plain[:-9] + through(zstd, plain),
        "lz4-zero-tail": through(lz4, plain)[:-20] + bytes(64),
    }


if __name__ == "__main__":
    for name, content in (samples() | compressed_samples()).items():
        (Path(sys.argv[1]) / name).write_bytes(content)
