"""Kafka messages of each kind, a group's note and a position file."""
import struct
import sys
from pathlib import Path

import stream_peer as peer

RECORDS = [peer.long_record(b"abc", 10**18), peer.short_record(b"de", 1000)]
VALUES = [peer.control(peer.HEARTBEAT, 1, 9), peer.batch(b"host", 1, 5, RECORDS),
          peer.batch(b"host", 1, 5, [], peer.ABANDONED),
          *(peer.batch(b"host", 1, 5, 9 * RECORDS, peer.COMPRESSED, codec=codec)
            for codec in (0, peer.ZSTD, peer.LZ4))]
SEEDS = [*(b"\0\4\x09host" + struct.pack("<BQ", 1, 5) + value for value in VALUES),
         b"\1fastpkt-1 ffffffffffffffff 1e 8f3a00000000beef 0",
         b"\2FPKP" + struct.pack("<I11Q", 0, *range(1, 12))]
for number, seed in enumerate(SEEDS):
    Path(sys.argv[1], str(number)).write_bytes(seed)
