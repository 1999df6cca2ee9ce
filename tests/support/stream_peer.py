"""A sender in plain TCP that knows only docs/stream-format.md, and so checks it."""
import ctypes
import socket
import struct
import subprocess
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

from lab import PATIENCE

BATCH, HELLO, WELCOME, REFUSAL, HEARTBEAT, ACK, PROBE = range(1, 8)
NEEDS_TLS, HAS_NO_TLS, VERSION, ID_IN_USE, STORAGE, BUSY, BAD_MESSAGE = range(1, 8)
COMPRESSED, LAST, ABANDONED = 1, 2, 4
ZLIB, ZSTD, LZ4 = 1, 2, 3
ALL_CODECS = 1 << ZLIB | 1 << ZSTD | 1 << LZ4
READS_NAMES, KNOWS_FAILOVER = 1, 2
SEVERAL, OWN_DEATHS = 1, 2
MAX_MESSAGE = 294912
CLONE_NEWNET = 0x40000000


def crc_of_byte(value):
    for _ in range(8):
        value = value >> 1 ^ (0x82f63b78 if value & 1 else 0)
    return value


CRC_TABLE = [crc_of_byte(byte) for byte in range(256)]


def crc32c(data):
    crc = 0xffffffff
    for byte in data:
        crc = CRC_TABLE[crc & 255 ^ byte] ^ crc >> 8
    return crc ^ 0xffffffff


def message(kind, body, flags=0, version=1, size=None):
    checked = struct.pack("<IBBH", size or 16 + len(body), version, kind, flags) + body
    return b"FPKT" + struct.pack("<I", crc32c(checked)) + checked


def control(kind, run=0, number=0, time_ns=0, backlog=0, lag=0, id=b"", **header):
    return message(kind, struct.pack("<5Q", run, number, time_ns, backlog, lag) + id, **header)


def long_record(data, time_ns=0, length=None, direction=0, interface=0, link_type=1, queue=0):
    return struct.pack("<BQIIIHH", 3 + 4 * direction, time_ns, len(data), length or len(data),
                       interface, link_type, queue) + data


def short_record(data, step=0, length=None, direction=0):
    far = not -2**21 <= step < 2**21
    head = direction | bool(length) << 2 | far << 3 | len(data) << 4 | step % 2**38 << 18
    return head.to_bytes(7, "little")[:7 if far else 5] + \
        (struct.pack("<H", length) if length else b"") + data


def compressed(data, codec):
    if codec in (0, ZLIB):
        return zlib.compress(data)
    # The legacy format of lz4 is a magic number, a size, and a bare block.
    command, skipped = (["zstd"], 0) if codec == ZSTD else (["lz4", "-l"], 8)
    return subprocess.check_output([*command, "-qc"], input=data)[skipped:]


def batch(id, run, first, records, flags=0, name=b"", count=None, records_size=None, codec=0,
          change=bytes):
    joined = b"".join(records)
    head = struct.pack("<QQIIBB", run, first, count or len(records), records_size or len(joined),
                       len(id), len(name))
    stored = change(compressed(joined, codec) if flags & COMPRESSED else joined)
    return message(BATCH, head + id + name + stored, flags | codec << 8, 2 if codec else 1)


def socket_in(host, *details, make=socket.socket):
    """A socket of the test host's network. The thread that enters it ends here."""
    def enter():
        with open(f"/proc/{host.pid}/ns/net") as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) == 0
        return make(*details)
    with ThreadPoolExecutor(1) as thread:
        made = thread.submit(enter).result()
    if make is socket.socket:
        made.settimeout(PATIENCE)
    return made


class Peer:
    def __init__(self, host, address, id="mock", run=1, clock_offset=0):
        self.id, self.run, self.clock_offset = id.encode(), run, clock_offset
        self.batches = self.packets = 0
        self.abilities = READS_NAMES
        self.socket = socket_in(host)
        self.socket.connect(address)
        self.send = self.socket.sendall

    def now(self):
        return time.time_ns() + int(self.clock_offset * 1e9)

    def hear(self):
        """The next message's kind and number, or None at the end."""
        data = b""
        while len(data) < 56:
            if not (more := self.socket.recv(56 - len(data))):
                return None
            data += more
        kind, number = data[13], int.from_bytes(data[24:32], "little")
        assert data == control(kind, number=number, backlog=self.abilities * (kind == WELCOME))
        return kind, number

    def hello(self, **header):
        self.abilities |= KNOWS_FAILOVER if header.get("backlog", 0) & SEVERAL else 0
        self.send(control(HELLO, self.run, time_ns=self.now(), id=self.id, **header))
        return self.hear()

    def join(self, acknowledged=0):
        assert self.hello(number=acknowledged) == (WELCOME, ALL_CODECS)
        return self.store([])

    def heartbeat(self, **fields):
        self.send(control(HEARTBEAT, self.run, self.packets, self.now(), **fields))

    def store(self, records, **options):
        """Sends a batch, and waits until it is durable."""
        self.send(batch(self.id, self.run, self.packets, records, **options))
        self.batches += 1
        self.packets += len(records)
        while (heard := self.hear()) != (ACK, self.batches):
            assert heard and heard[0] == ACK and heard[1] < self.batches
        return self

    def refusal(self):
        """The reason with which the collector ends the connection, or None."""
        while (heard := self.hear()) and heard[0] == ACK:
            pass
        assert heard is None or (heard[0] == REFUSAL and self.hear() is None)
        return heard and heard[1]
