"""Streams with each kind of message and record. The target fills the checksums in."""
import struct
import subprocess
import sys
import zlib
from pathlib import Path

LONG = b"\x07" + struct.pack("<QIIIHH", 10**18, 3, 3, 0, 1, 0) + b"abc"
SHORT = (2 | 2 << 4 | 1000 << 18).to_bytes(5, "little") + b"de"
FAR_AND_CUT = (4 | 8 | 1 << 4 | 10**10 << 18).to_bytes(7, "little") + b"\xea\x05f"
COMPRESSED, LAST, ABANDONED = 1, 2, 4
ZSTD, LZ4 = 2, 3


def message(kind, body, flags=0):
    version = 2 if flags >> 8 else 1
    return b"FPKT" + struct.pack("<IIBBH", 0, 16 + len(body), version, kind, flags) + body


def compressed(data, codec):
    if not codec:
        return zlib.compress(data)
    # The legacy format of lz4 is a magic number, a size, and a bare block.
    command, skipped = (["zstd", "--no-check"], 0) if codec == ZSTD else (["lz4", "-l"], 8)
    return subprocess.check_output([*command, "-qc"], input=data)[skipped:]


def batch(run, first, records=(), flags=0):
    joined = b"".join(records)
    stored = compressed(joined, flags >> 8) if flags & COMPRESSED else joined
    return message(1, struct.pack("<QQIIBB", run, first, len(records), len(joined), 4, 2) +
                   b"hostlo" + stored, flags)


def control(kind, run, number, name=b""):
    return message(kind, struct.pack("<5Q", run, number, 0, 0, 0) + name)


RECORDS = LONG, SHORT, FAR_AND_CUT, SHORT
STREAMS = [
    control(2, 1, 0, b"host") + batch(1, 0) + batch(1, 0, RECORDS) + batch(1, 4, flags=LAST),
    batch(1, 5, RECORDS, COMPRESSED) + control(5, 1, 99) + batch(2, 0, RECORDS),
    batch(1, 0, RECORDS) + batch(1, 2, RECORDS) + batch(1, 9, flags=ABANDONED) + batch(2, 0),
    b"".join(batch(run % 35, run, [SHORT]) for run in range(40)),
    *(batch(1, 0, 9 * RECORDS, COMPRESSED | codec << 8) for codec in (ZSTD, LZ4)),
]
for number, stream in enumerate(STREAMS):
    Path(sys.argv[1], str(number)).write_bytes(stream)
