"""Writes lists of fragments into a folder, as fuzz_reassembler.c reads them."""
import struct
import sys
from pathlib import Path

import frames

IPV6, MORE, OPTIONS, RAW = 8, 16, 32, 128


def step(flags, offset, length, time=0):
    return struct.pack("!BBHH", flags, time, offset, length)


def raw(frame):
    return step(RAW, 0, len(frame) - 14) + frame[14:]


SEEDS = [step(kind | MORE, 0, size) + step(kind, 2 * size, 5) + step(kind | MORE, size, size)
         for kind in (0, IPV6, OPTIONS, IPV6 | OPTIONS) for size in (8, 1480, 32752)]
SEEDS += [
    b"".join(step(MORE | number, 60000, 8, 20 * number) for number in range(8)),
    raw(frames.ipv4(bytes(16), fragment=0x2000)) + raw(frames.ipv4(bytes(16), fragment=2)),
    b"".join(raw(frames.ipv6(struct.pack("!BBHI", 17, 0, word, 1) + bytes(16), 44, [0, 43]))
             for word in (1, 16)),
]
for number, seed in enumerate(SEEDS):
    Path(sys.argv[1], f"seed-{number}").write_bytes(seed)
