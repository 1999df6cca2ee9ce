"""Capture files with chosen timestamps, and searches of them."""
import json
import os
import struct
import subprocess

from lab import CAPTURE, PATIENCE

S = 10**9
# 2026-12-01 00:00:00 UTC.
EPOCH = 1796083200 * S
INDEX = ".fastpkt-index"


def frame(number, size=60):
    """An Ethernet frame of a local EtherType that ends in its number."""
    return (bytes(12) + b"\x88\xb5").ljust(size - 8, b"\xaa") + number.to_bytes(8, "big")


def pcap(packets, link_type=1, order="<"):
    """The packets are pairs of a time in nanoseconds and the bytes."""
    return struct.pack(order + "IHHiIII", 0xa1b23c4d, 2, 4, 0, 0, 262144, link_type) + b"".join(
        struct.pack(order + "4I", *divmod(ns, S), len(data), len(data)) + data
        for ns, data in packets)


def padded(data):
    return data + bytes(-len(data) % 4)


def option(code, value, order="<"):
    return struct.pack(order + "HH", code, len(value)) + padded(value)


def block(kind, body, order="<"):
    size = struct.pack(order + "I", 12 + len(body))
    return struct.pack(order + "I", kind) + size + body + size


def section(order="<"):
    return block(0x0a0d0d0a, struct.pack(order + "IHHq", 0x1a2b3c4d, 1, 0, -1), order)


def interface(name, link_type=1, order="<"):
    return block(1, struct.pack(order + "HHI", link_type, 0, 262144) + option(2, name, order) +
                 option(9, b"\x09", order) + bytes(4), order)


def packet(ns, data, number=0, order="<", options=b""):
    return block(6, struct.pack(order + "5I", number, ns >> 32, ns % 2**32, len(data), len(data)) +
                 padded(data) + options, order)


def pcapng(packets, link_type=1, order="<", name=b"eth0"):
    return section(order) + interface(name, link_type, order) + b"".join(
        packet(ns, data, order=order) for ns, data in packets)


def steady(first, count, size=60, step=S, start=EPOCH):
    """Packet number N has the time start + N * step."""
    return [(start + n * step, frame(n, size)) for n in range(first, first + count)]


def packets_of(data):
    """From a little-endian pcap with nanoseconds."""
    assert data[:4] == struct.pack("<I", 0xa1b23c4d)
    at, packets = 24, []
    while at < len(data):
        seconds, ns, size = struct.unpack_from("<3I", data, at)
        packets.append((seconds * S + ns, data[at + 16:at + 16 + size]))
        at += 16 + size
    return packets


def numbers_of(packets):
    return [int.from_bytes(data[-8:], "big") for _, data in packets]


def seconds_text(ns):
    return "%d.%09d" % divmod(ns, S)


def window(start, end):
    return "--from", "@" + seconds_text(start), "--to", "@" + seconds_text(end)


def tshark_fields(path, *fields):
    out = subprocess.run(["tshark", "-n", "-r", path, "-T", "fields",
                          *(f"-e{field}" for field in fields)],
                         check=True, text=True, capture_output=True).stdout
    return [tuple(line.split("\t")) for line in out.splitlines()]


class Search:
    """One run of the tool, which writes the result into a scratch folder."""

    def __init__(self, scratch, *words, name="result.pcap", status=0, env=(), **options):
        self.path = scratch / name
        done = subprocess.run(
            [CAPTURE, "--json", "-w", self.path, *map(str, words)], text=True, timeout=PATIENCE,
            capture_output=True,
            env={**os.environ, "XDG_CACHE_HOME": str(scratch), "TZ": "UTC", **dict(env)}, **options)
        self.err = done.stderr
        assert done.returncode in ((0, 1) if status is None else (status,)), done.stderr
        lines = [json.loads(line) for line in done.stdout.splitlines()]
        self.gaps = [line for line in lines if line["type"] == "gap"]
        self.summary = lines[-1].get("search") if lines else None

    @property
    def packets(self):
        return packets_of(self.path.read_bytes())

    @property
    def numbers(self):
        return numbers_of(self.packets)
