"""A reader of a collector's live stream, which knows only the pcapng specification."""
import collections
import os
import select
import struct
import time

from lab import PATIENCE

SECTION, INTERFACE, STATISTICS, PACKET = 0x0a0d0d0a, 1, 5, 6

Packet = collections.namedtuple("Packet", "host interface link_type time_ns data dropped read_ns")
Interface = collections.namedtuple("Interface", "host name link_type")
Statistics = collections.namedtuple("Statistics", "received dropped delivered")


def options_of(data):
    options = {}
    while data:
        code, size = struct.unpack_from("=HH", data)
        options[code], data = data[4:4 + size], data[4 + size + -size % 4:]
    return options


def count_in(options, code):
    return struct.unpack("=Q", options.get(code, bytes(8)))[0]


class Reader:
    """It reads only when it is asked to, so between those calls it is a stopped reader."""

    def __init__(self, fd):
        self.fd, self.rest, self.bytes = fd, b"", bytearray()
        self.interfaces, self.packets, self.statistics = [], [], {}

    def _take(self, kind, body):
        if kind == INTERFACE:
            options = {code: text.decode() for code, text in options_of(body[8:]).items()}
            self.interfaces.append(Interface(options.get(3, "").removeprefix("fastpkt sender "),
                                             options.get(2), struct.unpack_from("=H", body)[0]))
        elif kind == PACKET:
            interface, high, low, size = struct.unpack_from("=4I", body)
            options = options_of(body[20 + size + -size % 4:])
            self.packets.append(Packet(*self.interfaces[interface], high << 32 | low,
                                       body[20:20 + size], count_in(options, 4), time.time_ns()))
        elif kind == STATISTICS:
            interface, options = struct.unpack_from("=I", body)[0], options_of(body[12:])
            self.statistics[self.interfaces[interface][:2]] = \
                Statistics(*(count_in(options, code) for code in (4, 5, 8)))
        else:
            assert kind == SECTION and not self.interfaces

    def read(self, size=1 << 16):
        """Returns False at the end of the stream."""
        assert select.select([self.fd], [], [], PATIENCE)[0], "the live stream is silent"
        data = os.read(self.fd, size)
        self.bytes += data
        self.rest += data
        while len(self.rest) >= 8:
            kind, size = struct.unpack_from("=II", self.rest)
            if len(self.rest) < size:
                break
            assert self.rest[size - 4:size] == self.rest[4:8]
            self._take(kind, self.rest[8:size - 4])
            self.rest = self.rest[size:]
        return bool(data)

    def read_until(self, condition):
        while not condition():
            assert self.read(), "the live stream has ended"
        return self

    def read_header(self):
        return self.read_until(lambda: self.interfaces)

    def read_packets(self, count):
        return self.read_until(lambda: len(self.packets) >= count)

    def read_to_end(self):
        while self.read():
            pass
        assert not self.rest, "the live stream ends within a block"
        return self

    def of(self, host):
        return [packet for packet in self.packets if packet.host == host]

    def numbers(self, host):
        return [int.from_bytes(packet.data[:4], "big") for packet in self.of(host)]

    def close(self):
        if self.fd is not None:
            os.close(self.fd)
        self.fd = None
